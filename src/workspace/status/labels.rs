//! `label: value` within one line, and the separators between several of them.

use std::ops::Range;

use super::keys::{LabelMatch, MAX_LABEL_BYTES, StatusKey};

const EMPHASIS_CHARS: [char; 5] = ['*', '_', '`', '"', '\''];
const SEPARATORS: [char; 3] = ['|', '·', '•'];
/// Punctuation that also occurs in prose, so it separates only two fields with known labels.
const WEAK_SEPARATORS: [&str; 9] = ["—", "–", ",", ";", "<br>", "<br/>", "<br />", "- ", "/ "];

/// A `label: value` pair. Its ranges are offsets into the document.
#[derive(Clone, Debug)]
pub(super) struct LabelledText<'a> {
    pub label: &'a str,
    pub label_span: Range<usize>,
    pub value_span: Range<usize>,
    pub is_emphasized: bool,
    pub key: Option<(StatusKey, LabelMatch)>,
}

impl<'a> LabelledText<'a> {
    /// Parses `source[span]`, which may start with a list marker, an emoji or emphasis.
    pub fn parse(source: &'a str, span: Range<usize>) -> Option<Self> {
        let text = source[span.clone()].trim_end();
        let colon = text.bytes().take(MAX_LABEL_BYTES).position(|byte| byte == b':')?;
        let (head, mut value) = (&text[..colon], &text[colon + 1..]);
        let label_start = head.find(char::is_alphabetic)?;
        let label = head[label_start..].trim_end().trim_end_matches(EMPHASIS_CHARS).trim_end();
        let prefix = head[..label_start].trim_start_matches([' ', '\t', '>']);
        let prefix = prefix.strip_prefix("* ").unwrap_or(prefix);
        let opening_markup = prefix.trim_matches(|c| !EMPHASIS_CHARS.contains(&c));
        let is_label_char = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || " _-/&'(),".contains(c);
        if value.starts_with("//") || opening_markup.contains("``") || !label.chars().all(is_label_char) {
            return None;
        }
        // Emphasis may close before the colon, after it, or after the value.
        let mut end = span.start + text.len();
        if !head.trim_end().ends_with(opening_markup) {
            if let Some(rest) = value.strip_prefix(opening_markup) {
                value = rest;
            } else if let Some(rest) = value.strip_suffix(opening_markup) {
                (value, end) = (rest, end - opening_markup.len());
            }
        }
        Some(Self {
            label,
            label_span: span.start + label_start..span.start + label_start + label.len(),
            value_span: end - value.trim_start().len()..end,
            is_emphasized: opening_markup.starts_with("**") || opening_markup.starts_with("__"),
            key: StatusKey::from_label(label),
        })
    }

    /// Whether this is a field, as opposed to a sentence that contains a colon.
    pub fn is_field(&self) -> bool {
        let max_words = if self.label.starts_with(char::is_lowercase) { 1 } else { 3 };
        self.is_emphasized || self.key.is_some() || self.label.split_whitespace().count() <= max_words
    }
}

/// The separators in `text` that a field follows, including escaped ones and excluding those in a code span.
fn find_separators(text: &str) -> Vec<(usize, &str)> {
    let starts_field = |(offset, separator): &(usize, &str)| {
        let start = offset + separator.len();
        let end = text.floor_char_boundary(start + MAX_LABEL_BYTES + 4);
        let end = text[start..end].find(SEPARATORS).map_or(end, |length| start + length);
        LabelledText::parse(text, start..end).is_some_and(|next| {
            next.is_field() && (next.key.is_some() || text[..next.value_span.start].ends_with([' ', '*', '_']))
        })
    };
    let mut candidates: Vec<_> = text.match_indices(SEPARATORS).filter(starts_field).collect();
    candidates.extend(find_weak_separators(text));
    candidates.sort_unstable();
    let has_unpaired_backtick = |span: Range<usize>| text[span].matches('`').count() % 2 == 1;
    let is_outside_code = |index: &usize| {
        let start = index.checked_sub(1).map_or(0, |previous| candidates[previous].0);
        let (offset, end) = (candidates[*index].0, candidates.get(index + 1).map_or(text.len(), |next| next.0));
        !(has_unpaired_backtick(start..offset) && has_unpaired_backtick(offset..end))
    };
    (0..candidates.len()).filter(is_outside_code).map(|index| candidates[index]).collect()
}

/// Splits `source[span]` before each field that follows a separator.
pub(super) fn split_segments(source: &str, span: Range<usize>) -> Vec<Range<usize>> {
    let (text, mut start, mut segments) = (&source[span.clone()], span.start, Vec::new());
    for (offset, separator) in find_separators(text) {
        let is_between_fields = || {
            let previous = LabelledText::parse(source, start..span.start + offset);
            let next = LabelledText::parse(text, offset + separator.len()..text.len());
            // In `Next: ask Bo, owner: billing`, the lowercase label is part of the sentence.
            previous.zip(next).is_some_and(|(previous, next)| {
                previous.key.is_some()
                    && previous.key != next.key
                    && (previous.label.starts_with(char::is_lowercase) || !next.label.starts_with(char::is_lowercase))
            })
        };
        if !text[..offset].ends_with('\\') && (separator.starts_with(SEPARATORS) || is_between_fields()) {
            segments.push(start..span.start + offset);
            start = span.start + offset + separator.len();
        }
    }
    segments.push(start..span.end);
    segments
}

/// Escapes each separator in `value` that would start another field.
pub(super) fn escape_separators(value: &str) -> String {
    let (mut text, mut start) = (String::new(), 0);
    for (offset, _) in find_separators(value) {
        text.extend([&value[start..offset], "\\"]);
        start = offset;
    }
    text + &value[start..]
}

/// The inverse of [`escape_separators`].
pub(super) fn unescape_separators(value: &str) -> String {
    let (mut text, mut start) = (String::new(), 0);
    for (offset, _) in find_separators(value) {
        text.push_str(value[start..offset].strip_suffix('\\').unwrap_or(&value[start..offset]));
        start = offset;
    }
    text + &value[start..]
}

/// The cells of the table row `source[span]`, without their padding.
pub(super) fn split_cells(source: &str, span: Range<usize>) -> Vec<Range<usize>> {
    let text = &source[span.clone()];
    let pipes = text.match_indices('|').map(|(offset, _)| offset).filter(|offset| !text[..*offset].ends_with('\\'));
    let mut start = 0;
    let mut cells = Vec::new();
    for end in pipes.chain([text.len()]) {
        let cell = &text[start..end];
        if !(cell.trim().is_empty() && (start == 0 || end == text.len())) {
            let padding = if cell.trim().is_empty() { cell.len() / 2 } else { cell.len() - cell.trim_start().len() };
            let cell_start = span.start + text.floor_char_boundary(start + padding);
            cells.push(cell_start..cell_start + cell.trim().len());
        }
        start = end + 1;
    }
    cells
}

/// The occurrences of [`WEAK_SEPARATORS`] in `text` that the label of one of the five keys follows.
fn find_weak_separators(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let text = &text[..text.rfind(':').map_or(0, |colon| text.ceil_char_boundary(colon + 3))];
    text.match_indices(['—', '–', ',', ';', '<', '-', '/']).filter_map(move |(offset, _)| {
        let separator = WEAK_SEPARATORS.into_iter().find(|separator| text[offset..].starts_with(separator))?;
        let is_in_word = separator.ends_with(' ') && offset > 0 && !text[..offset].ends_with([' ', '\\']);
        let start = offset + separator.len();
        let next = LabelledText::parse(text, start..text.len())?;
        let is_adjacent = !WEAK_SEPARATORS.iter().any(|other| text[start..next.label_span.end].contains(other))
            && !text[start..next.label_span.end].contains(SEPARATORS);
        (!is_in_word && is_adjacent && next.key?.1 < LabelMatch::Related).then_some((offset, separator))
    })
}

/// Whether a colon in `text` follows the label of one of the five keys.
pub(super) fn contains_known_label(text: &str) -> bool {
    text.match_indices(':').any(|(colon, _)| {
        let words = text[..colon].rsplit(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        words.take(2).filter_map(StatusKey::from_label).any(|(_, label_match)| label_match < LabelMatch::Related)
    })
}
