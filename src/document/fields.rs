//! Parsing and editing `key: value` lines: bare, bold, bulleted, quoted or in front matter, in any letter case. Lines
//! in a comment or a code fence are ignored.

use std::borrow::Cow;
use std::ops::Range;

use super::lines::{self, Line, LineKind, strip_list_marker};
use super::{insert_lines, yaml};

const NO_BREAK_SPACE: char = '\u{a0}';

#[derive(Clone, Debug)]
pub struct Field<'a> {
    pub key: &'a str,
    pub line: usize,
    /// The byte range of the field's whole lines.
    pub span: Range<usize>,
    pub in_front_matter: bool,
    /// The unparsed value. `value_span` is its byte range.
    raw_value: &'a str,
    value_span: Range<usize>,
    /// The text before the key: indentation, a bullet or a quote marker.
    line_prefix: &'a str,
    /// The markup directly before and after the key, such as `**` and `:**`.
    emphasis: (&'a str, &'a str),
}

impl<'a> Field<'a> {
    /// Escapes `value` for the syntax of this field: YAML or Markdown.
    fn format_value(&self, value: &str) -> String {
        if self.in_front_matter { yaml::format_scalar(value) } else { escape_value(value) }
    }

    /// Whether the field's key matches `key`, which must be in lower case with underscores.
    pub fn has_key(&self, key: &str) -> bool {
        let normalize_char =
            |c: char| if matches!(c, ' ' | '-' | NO_BREAK_SPACE) { '_' } else { c.to_ascii_lowercase() };
        self.key.chars().map(normalize_char).eq(key.chars())
    }

    pub fn get_raw_value(&self) -> &'a str {
        self.raw_value
    }

    /// The value on one line, without enclosing quotes. Empty if the field has no value.
    pub fn parse_value(&self) -> Cow<'a, str> {
        if self.in_front_matter
            && let Some(text) = parse_yaml_scalar(self.raw_value)
        {
            return text.trim_matches(NO_BREAK_SPACE).to_owned().into();
        }
        if !self.raw_value.contains('\n') {
            return strip_quotes(self.raw_value).trim_matches(NO_BREAK_SPACE).into();
        }
        let mut joined_text = String::new();
        for part in lines::split_lines(self.raw_value)
            .map(str::trim)
            .filter(|part| !matches!(*part, "" | "|" | "|-" | ">" | ">-"))
        {
            let item = strip_list_marker(part);
            if !joined_text.is_empty() {
                joined_text.push_str(if item.is_some() { "; " } else { " " });
            }
            joined_text.push_str(item.unwrap_or(part));
        }
        joined_text.into()
    }

    /// The field without its continuation lines, for a value that is never a list or a paragraph.
    #[must_use]
    pub fn into_first_line(mut self) -> Self {
        if let Some(end) = self.raw_value.find('\n').filter(|_| !self.in_front_matter) {
            self.raw_value = self.raw_value[..end].split("<!--").next().unwrap_or_default().trim_end();
            self.value_span.end = self.value_span.start + self.raw_value.len();
        }
        self
    }

    /// The value of an id, path or boolean: as [`Self::parse_value`], without a trailing `# comment`.
    pub fn parse_token(&self) -> String {
        if self.in_front_matter || self.raw_value.trim_start_matches([' ', '\t']).starts_with('\n') {
            return self.parse_value().into_owned();
        }
        if self.raw_value.contains('\n') {
            return self.clone().into_first_line().parse_token();
        }
        let starts_comment = |offset: &usize| {
            self.raw_value[offset + 1..].starts_with(' ') || self.raw_value[..*offset].ends_with([' ', '\t'])
        };
        let comment_offset = self.raw_value.match_indices('#').map(|(offset, _)| offset).find(starts_comment);
        let is_quoted = strip_quotes(self.raw_value).len() < self.raw_value.len();
        let bare_value = if is_quoted {
            self.raw_value
        } else {
            self.raw_value[..comment_offset.unwrap_or(self.raw_value.len())].trim()
        };
        if matches!(bare_value, "null" | "~") {
            String::new()
        } else {
            strip_quotes(bare_value).trim_matches(NO_BREAK_SPACE).to_owned()
        }
    }
}

fn parse_yaml_scalar(raw_value: &str) -> Option<String> {
    // Only scalars are passed to the parser, so its input has neither aliases nor nesting.
    if raw_value.starts_with(['"', '\'']) {
        let (scalar, rest) = raw_value.split_at(find_closing_quote(raw_value)? + 1);
        let is_whole_value = rest.trim_start().chars().next().is_none_or(|next| next == '#');
        return is_whole_value.then(|| serde_yaml::from_str(scalar).ok())?;
    }
    let plain_scalar = (!raw_value.contains('\n'))
        .then(|| raw_value[..find_yaml_comment(raw_value).unwrap_or(raw_value.len())].trim())?;
    Some(if matches!(plain_scalar, "null" | "~") { "" } else { plain_scalar }.to_owned())
}

/// The offset of the closing quote of the YAML scalar whose opening quote starts `raw_value`.
fn find_closing_quote(raw_value: &str) -> Option<usize> {
    let (bytes, mut offset) = (raw_value.as_bytes(), 1);
    loop {
        match (bytes[0], *bytes.get(offset)?, bytes.get(offset + 1)) {
            (b'"', b'\\', _) | (b'\'', b'\'', Some(b'\'')) => offset += 2,
            (open, byte, _) if byte == open => return Some(offset),
            _ => offset += 1,
        }
    }
}

pub fn strip_quotes(text: &str) -> &str {
    let pairs = [("\"", "\""), ("'", "'"), ("`", "`"), ("**", "**"), ("“", "”"), ("‘", "’")];
    let strip_pair = |(open, close): (&str, &str)| {
        text.strip_circumfix(open, close).filter(|inner_text| !inner_text.contains(close))
    };
    pairs.into_iter().find_map(strip_pair).unwrap_or(text)
}

/// Every field of `source`, in order, lazily.
pub fn parse_fields(source: &str) -> impl Iterator<Item = Field<'_>> {
    let mut lines = lines::scan_lines(source);
    std::iter::from_fn(move || {
        let (first_line, mut field) = lines.find_map(|line| parse_field_line(&line).map(|field| (line, field)))?;
        if let Some(value) = field
            .raw_value
            .is_empty()
            .then(|| find_text_after_comment(source, field.value_span.end..field.span.end))
            .flatten()
        {
            (field.raw_value, field.value_span) = (&source[value.clone()], value);
        }
        let value_start = if field.raw_value.is_empty() { ValueStart::NextLine } else { ValueStart::KeyLine };
        let mut lookahead = lines.clone();
        while let Some(continuation) = lookahead
            .find(|next| next.kind != LineKind::Blank || !field.in_front_matter)
            .filter(|next| is_continuation(&first_line, value_start, next))
        {
            field.span.end = continuation.span.end;
            field.value_span.end = continuation.text_start + continuation.text.len();
            field.raw_value = &source[field.value_span.clone()];
            lines = lookahead.clone();
        }
        Some(field)
    })
}

/// The value in `key: <!-- hint --> value`, given the `span` from the colon to the end of the line.
pub fn find_text_after_comment(source: &str, span: Range<usize>) -> Option<Range<usize>> {
    let (_, rest) = source[span.clone()].trim_start().strip_prefix("<!--")?.split_once("-->")?;
    let rest = rest.trim_start();
    let start = span.end - rest.len();
    Some(start..start + rest.split("<!--").next()?.trim_end().len()).filter(|value| !value.is_empty())
}

/// The first field named `key`.
pub fn find_field<'a>(source: &'a str, key: &str) -> Option<Field<'a>> {
    parse_fields(source).find(|field| field.has_key(key))
}

/// The value of the first field named `key`. `None` if the field is missing or its value is empty.
pub fn find_value(source: &str, key: &str) -> Option<String> {
    Some(find_field(source, key)?.parse_value().into_owned()).filter(|value| !value.is_empty())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ValueStart {
    KeyLine,
    NextLine,
}

/// Whether `next_line` continues the value that starts on `first_line`.
fn is_continuation(first_line: &Line, value_start: ValueStart, next_line: &Line) -> bool {
    let opens_list = value_start == ValueStart::NextLine;
    let is_indented = next_line.get_indent() > first_line.get_indent();
    if next_line.kind != first_line.kind {
        return false;
    }
    if next_line.kind == LineKind::FrontMatter && is_indented && !opens_list {
        // Inside a YAML scalar even a line with a colon is text.
        return first_line.parse_list_item().is_none() && !next_line.text.trim_start().starts_with('#')
            || is_block_scalar(first_line);
    }
    parse_field_line(next_line).is_none()
        && match next_line.parse_list_item() {
            Some(_) => opens_list && (is_indented || first_line.parse_list_item().is_none()),
            None => is_indented,
        }
}

fn is_block_scalar(line: &Line) -> bool {
    line.text.trim_end_matches(['-', '+']).ends_with(['|', '>'])
}

/// Parses the field on `line`, ignoring continuation lines.
pub fn parse_field_line<'a>(line: &Line<'a>) -> Option<Field<'a>> {
    const EMPHASIS_CHARS: [char; 5] = ['*', '_', '`', '"', '\''];
    const MAX_KEY_BYTES: usize = 40;
    if !matches!(line.kind, LineKind::Text | LineKind::FrontMatter) {
        return None;
    }
    let item = line.text.trim_start_matches(|c: char| c.is_whitespace() || c == '>');
    let marked_up_text = strip_list_marker(item).unwrap_or(item);
    let (label, after_colon) = marked_up_text.split_once(':')?;
    let opening_emphasis = &label[..label.len() - label.trim_start_matches(EMPHASIS_CHARS).len()];
    let key = label.trim_end().trim_matches(EMPHASIS_CHARS).trim_end();
    let is_key = key.len() <= MAX_KEY_BYTES
        && key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, ' ' | '_' | '-' | NO_BREAK_SPACE));
    if !is_key || opening_emphasis.contains("``") || after_colon.starts_with("//") {
        return None;
    }
    // Emphasis may close before the colon, after it, or at the end of the line.
    let (mut raw_value, mut closing_emphasis) = (after_colon, "");
    if !label.trim_end().ends_with(opening_emphasis) {
        if let Some(rest) = raw_value.strip_prefix(opening_emphasis) {
            raw_value = rest;
        } else if let Some(rest) = raw_value.strip_suffix(opening_emphasis) {
            (raw_value, closing_emphasis) = (rest, opening_emphasis);
        }
    }
    let after_key = &marked_up_text[label.trim_end().trim_end_matches(EMPHASIS_CHARS).trim_end().len()..];
    let emphasis = if closing_emphasis.is_empty() {
        (opening_emphasis, &after_key[..after_key.len() - raw_value.len()])
    } else {
        ("", ":")
    };
    let raw_value = raw_value.trim_start();
    let end = line.text_start + line.text.len() - closing_emphasis.len();
    Some(Field {
        key,
        line: line.number,
        span: line.span.clone(),
        in_front_matter: line.kind == LineKind::FrontMatter,
        raw_value,
        value_span: end - raw_value.len()..end,
        line_prefix: &line.text[..line.text.len() - marked_up_text.len()],
        emphasis,
    })
}

/// Returns `source` with the value of `field` replaced by `value`. Every other byte is preserved.
pub fn replace_value(source: &str, field: &Field, value: &str) -> String {
    let Range { start, mut end } = field.value_span;
    let comment_offset = if field.in_front_matter { find_yaml_comment(field.raw_value) } else { None };
    if let Some(comment_offset) = comment_offset {
        end = start + field.raw_value[..comment_offset].trim_end().len();
    }
    let separator =
        if source[..start].ends_with([' ', '\t', NO_BREAK_SPACE]) || (value.is_empty() && !field.in_front_matter) {
            ""
        } else {
            " "
        };
    let comment_separator = if comment_offset == Some(0) { " " } else { "" };
    [&source[..start], separator, &field.format_value(value), comment_separator, &source[end..]].concat()
}

/// The offset of the `# comment` after a one-line YAML value.
fn find_yaml_comment(raw_value: &str) -> Option<usize> {
    let quote_end = if raw_value.starts_with(['"', '\'']) { find_closing_quote(raw_value)? } else { 0 };
    let ends_value =
        |offset: &usize| *offset == 0 || (*offset > quote_end && raw_value[..*offset].ends_with([' ', '\t']));
    raw_value.match_indices('#').map(|(offset, _)| offset).find(ends_value).filter(|_| !raw_value.contains('\n'))
}

/// Returns `source` with `key` set to `value` on its own line. A new field is labelled `label` and inserted after the
/// last of `siblings`, else after the title.
pub fn set_field(source: &str, key: &str, label: &str, value: &str, siblings: &[&str]) -> String {
    if let Some(field) = find_field(source, key) {
        return replace_value(source, &field.into_first_line(), value);
    }
    let last_sibling = siblings.iter().filter_map(|sibling| find_field(source, sibling)).max_by_key(|field| field.line);
    let Some(sibling) = last_sibling else {
        let line = format!("{label}: {}\n", escape_value(value));
        return insert_field_line(source, find_body_start(source), &line);
    };
    let label = if sibling.key.starts_with(char::is_lowercase) { key } else { label };
    let (open, close) = sibling.emphasis;
    let line = format!("{}{open}{label}{close} {}\n", sibling.line_prefix, sibling.format_value(value));
    insert_field_line(source, lines::find_line_outside_comment(source, sibling.span.end), &line)
}

/// Inserts a field's `line` at `offset`, followed by a blank line if the next line would continue its value.
fn insert_field_line(source: &str, offset: usize, line: &str) -> String {
    let new_text = insert_lines(source, offset, line);
    let end = new_text.len() - (source.len() - offset);
    let absorbs_next_line = parse_fields(&new_text).any(|field| field.span.start < end && end < field.span.end);
    if absorbs_next_line { insert_lines(&new_text, end, "\n") } else { new_text }
}

/// The offset of the body: after the front matter, the title and the blank lines around them.
pub fn find_body_start(source: &str) -> usize {
    let mut has_title = false;
    let body = lines::scan_lines(source).find(|line| match line.kind {
        LineKind::Blank | LineKind::FrontMatter | LineKind::FrontMatterDelimiter => false,
        LineKind::Comment => has_title,
        LineKind::Heading(1) => std::mem::replace(&mut has_title, true),
        _ => true,
    });
    body.map_or(source.len(), |line| lines::find_line_outside_comment(source, line.span.start))
}

/// Escapes `value` so that it cannot open an HTML comment.
pub fn escape_value(value: &str) -> String {
    value.replace("<!--", "<\\!--")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formatted_scalar_round_trips() {
        for text in ["plain", "no: 1", "true", "a # b", "a\u{2028} b", "a\u{7f}b", "a\u{feff}b", "a\u{ffff}b"] {
            assert_eq!(serde_yaml::from_str::<String>(&yaml::format_scalar(text)).unwrap(), text);
            let document = format!("---\nkey: {}\n---\n", yaml::format_scalar(text));
            assert_eq!(parse_fields(&document).next().unwrap().parse_value(), text);
        }
    }
}
