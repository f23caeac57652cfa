//! The lines of a state file, with its headings and the dated entries that they start.

use super::dates::{self, DateInterpretations, EntryAge};
use super::keys::{LabelMatch, StatusKey, contains_any_word, is_history_heading, is_superseded_heading};
use super::labels::LabelledText;
use crate::document::fields;
use crate::document::lines::{self, Line, LineKind};

/// The level of a line in bold that acts as a heading.
const BOLD_LEVEL: u8 = 7;

/// How the fields of a section relate to the current state, by descending relevance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SectionRelevance {
    #[default]
    Normal,
    /// A plan whose date is not in the future. Its fields apply only if no other section has them.
    Fallback,
    /// A plan for a future date, or a superseded status. Its fields never apply.
    Inactive,
}

#[derive(Debug)]
pub struct Heading<'a> {
    /// The index of its line.
    pub line_index: usize,
    /// The index of the first line after the heading and its underline.
    pub body_index: usize,
    pub level: u8,
    pub text: &'a str,
    pub is_title: bool,
    /// Whether it or an enclosing heading introduces a log or finished work.
    pub is_history: bool,
    /// The age of the innermost dated entry that contains it, which may be its own.
    pub entry_age: Option<EntryAge>,
    pub is_dated: bool,
    pub(super) relevance: SectionRelevance,
}

pub struct Outline<'a> {
    pub source: &'a str,
    pub lines: Vec<Line<'a>>,
    pub headings: Vec<Heading<'a>>,
}

impl<'a> Outline<'a> {
    pub fn parse(source: &'a str) -> Self {
        let lines: Vec<Line> = lines::scan_lines(source).collect();
        let (mut headings, mut dates): (Vec<Heading>, Vec<_>) = scan_headings(lines.iter().cloned()).unzip();
        // A dated title is an entry only if another top-level heading is dated.
        let dated_count = headings.iter().zip(&dates).filter(|(heading, date)| heading.level == 1 && date.is_some());
        if dated_count.count() < 2 && headings.first().is_some_and(|heading| heading.is_title) {
            dates[0] = None;
        }
        let mut ancestors: Vec<(u8, SectionRelevance)> = Vec::new();
        for (heading, date) in headings.iter_mut().zip(&mut dates) {
            heading.is_dated = date.is_some();
            ancestors.retain(|(ancestor_level, _)| *ancestor_level < heading.get_nesting_level());
            let (_, inherited_relevance) = ancestors.last().copied().unwrap_or_default();
            heading.relevance = heading.classify_relevance(*date).max(inherited_relevance);
            ancestors.push((heading.get_nesting_level(), heading.relevance));
            date.take_if(|_| heading.relevance != SectionRelevance::Normal);
        }
        let mut ages = dates::compute_ages(&dates.iter().flatten().copied().collect::<Vec<_>>()).into_iter();
        let mut ancestors: Vec<(u8, bool, Option<EntryAge>)> = Vec::new();
        for (heading, date) in headings.iter_mut().zip(dates) {
            let level = heading.get_nesting_level();
            ancestors.retain(|(ancestor_level, ..)| *ancestor_level < level);
            let (_, is_history, entry_age) = ancestors.last().copied().unwrap_or_default();
            heading.is_history = is_history
                || (!heading.is_title && !heading.is_dated && is_history_heading(heading.text) && !heading.has_key());
            let entry_age = entry_age.filter(|_| heading.relevance == SectionRelevance::Normal);
            heading.entry_age = date.and_then(|_| ages.next()).or(entry_age);
            ancestors.push((level, heading.is_history, heading.entry_age));
        }
        Self { source, lines, headings }
    }

    /// The last heading that starts at or before the line `line_index`.
    pub fn find_heading(&self, line_index: usize) -> Option<&Heading<'a>> {
        self.headings[..self.headings.partition_point(|heading| heading.line_index <= line_index)].last()
    }

    /// The heading that starts on the line `line_index`.
    pub fn get_heading(&self, line_index: usize) -> Option<&Heading<'a>> {
        self.find_heading(line_index).filter(|heading| heading.line_index == line_index)
    }
}

impl<'a> Heading<'a> {
    /// The text before a colon or a dash, and the text after it.
    pub(super) fn split_label(&self) -> (&'a str, &'a str) {
        let splits = [":", " — ", " – ", " - "].into_iter().filter_map(|separator| self.text.split_once(separator));
        splits.min_by_key(|(label, _)| label.len()).unwrap_or((self.text, ""))
    }

    /// An entry that starts with a line in bold contains the undated lines in bold after it.
    fn get_nesting_level(&self) -> u8 {
        self.level + u8::from(self.level == BOLD_LEVEL && !self.is_dated)
    }

    fn has_key(&self) -> bool {
        self.find_key().is_some_and(|(_, label_match)| label_match < LabelMatch::Related)
    }

    /// The relevance that the heading's own text and its `date` indicate.
    fn classify_relevance(&self, date: Option<DateInterpretations>) -> SectionRelevance {
        // In "2027-01-04: removed the old parser", the words after the date describe the entry.
        let name = self.text.split(|c: char| date.is_some() && c.is_ascii_digit()).next().unwrap_or_default();
        let is_log_entry = || dates::is_only_date(self.text) || contains_any_word(name, "status session update");
        let is_plan = || contains_any_word(name, "plan planned upcoming scheduled deadline due target roadmap launch");
        match date {
            _ if self.is_title => SectionRelevance::Normal,
            _ if is_superseded_heading(name) && !self.has_key() => SectionRelevance::Inactive,
            Some(_) if self.has_key() || is_log_entry() => SectionRelevance::Normal,
            Some(date) if dates::is_future_date(date) => SectionRelevance::Inactive,
            Some(_) if is_plan() => SectionRelevance::Fallback,
            _ => SectionRelevance::Normal,
        }
    }

    pub fn find_key(&self) -> Option<(StatusKey, LabelMatch)> {
        StatusKey::from_label(self.split_label().0)
    }
}

/// The headings in `lines`, whether marked by `#`, underlined, or a line in bold, each with the date that it contains.
/// Their ancestry is not resolved.
pub(super) fn scan_headings<'a>(
    lines: impl Iterator<Item = Line<'a>>,
) -> impl Iterator<Item = (Heading<'a>, Option<DateInterpretations>)> {
    let mut lines = lines.filter(|line| is_content(line) && line.kind != LineKind::FrontMatter).peekable();
    let (mut is_first, mut previous_heading) = (true, None);
    std::iter::from_fn(move || {
        loop {
            let line = lines.next()?;
            let underline = lines.peek().filter(|next| next.number == line.number + 1).and_then(parse_underline);
            // A line in bold directly under `## Updated` or `## Next` is that field's value.
            let is_value = |heading: &str| {
                StatusKey::from_label(heading).is_some_and(|(_, label_match)| label_match < LabelMatch::Related)
            };
            let heading = line
                .parse_heading()
                .or_else(|| parse_plain_heading(&line, underline).filter(|_| !previous_heading.is_some_and(is_value)));
            previous_heading = line.parse_heading().map(|(_, text)| text);
            let is_title = std::mem::take(&mut is_first) && heading.is_some_and(|(level, _)| level == 1);
            let Some((level, text)) = heading else { continue };
            let is_underlined = line.kind == LineKind::Text && underline.is_some() && lines.next().is_some();
            let heading = Heading {
                line_index: line.number - 1,
                body_index: line.number + usize::from(is_underlined),
                level,
                text,
                is_title,
                is_history: false,
                entry_age: None,
                is_dated: false,
                relevance: SectionRelevance::Normal,
            };
            return Some((heading, dates::find_date(text)));
        }
    })
}

/// The headings after the title that contain a date, lazily.
pub fn find_dated_headings(status: &str) -> impl Iterator<Item = Heading<'_>> {
    let headings = scan_headings(lines::scan_lines(status));
    headings.filter(|(heading, date)| date.is_some() && !heading.is_title).map(|(heading, _)| heading)
}

/// Whether `line` is neither blank, a comment nor a front matter delimiter.
pub fn is_content(line: &Line) -> bool {
    !line.text.is_empty() && line.kind != LineKind::FrontMatterDelimiter
}

/// The heading level that `line` gives the line above it.
fn parse_underline(line: &Line) -> Option<u8> {
    let consists_of = |marker: char| line.text.trim_start().trim_start_matches(marker).is_empty();
    let level = [(1, '='), (2, '-')].into_iter().find(|(_, marker)| consists_of(*marker))?.0;
    (line.kind == LineKind::Text && line.text.len() >= 3).then_some(level)
}

/// The level and text of a line that acts as a heading without a `#`. A field qualifies only if its key contains a date.
fn parse_plain_heading<'a>(line: &Line<'a>, underline_level: Option<u8>) -> Option<(u8, &'a str)> {
    if line.kind != LineKind::Text || line.get_indent() > 0 || line.parse_list_item().is_some() || is_rule(line) {
        return None;
    }
    let strip_marker = |marker: &str| line.text.trim_end_matches(':').strip_circumfix(marker, marker);
    let bold_text =
        ["**", "__"].into_iter().find_map(|marker| strip_marker(marker).filter(|text| !text.contains(marker)));
    let text = bold_text.or(underline_level.map(|_| line.text))?.trim_matches(['*', '_', ':', ' ']);
    let label = LabelledText::parse(line.text, 0..line.text.len()).filter(|label| label.key.is_some());
    let key = label.map(|label| label.label).or_else(|| Some(fields::parse_field_line(line)?.key));
    (key.is_none_or(|key| dates::find_date(key).is_some()) && !line.text.starts_with('|'))
        .then_some((underline_level.unwrap_or(BOLD_LEVEL), text))
}

/// Whether `line` is a thematic break or an underline.
pub fn is_rule(line: &Line) -> bool {
    line.kind == LineKind::Text && line.text.len() >= 3 && line.text.chars().all(|c| "-=*_ ".contains(c))
}

/// Whether `line` is the row between the header and the body of a table.
pub fn is_table_delimiter(line: &Line) -> bool {
    line.kind == LineKind::Text
        && line.text.chars().all(|c| "|-: \t".contains(c))
        && line.text.contains('|')
        && line.text.contains('-')
}

/// Whether `text` ends in a comma or a word that cannot end a sentence.
pub fn ends_mid_sentence(text: &str) -> bool {
    const CONNECTIVES: &str = "a an the and or but then to of in on at by for with from into that is are so if";
    let last_word = text.rsplit(' ').next().unwrap_or_default();
    text.ends_with([',', ';', '(', '—', '→', '+'])
        || (last_word.chars().all(char::is_lowercase) && contains_any_word(last_word, CONNECTIVES))
}

const LINK_PREFIX: &str = "Earlier text is in [";

/// The line that `tidy` leaves in STATUS.md, which is part of no value.
pub fn format_journal_link(journal: &str) -> String {
    format!("{LINK_PREFIX}{journal}]({journal}).")
}

pub fn is_journal_link(line: &Line) -> bool {
    line.text.starts_with(LINK_PREFIX) && line.text.ends_with(".md).")
}
