//! The `key: value` entries of one task, with the byte ranges that an edit needs.

use std::ops::Range;

use super::values::{strip_bullet, strip_comment};
use crate::document::lines;

/// The known keys of a task, in the order in which tick writes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TaskKey {
    Id,
    Title,
    Status,
    Priority,
    AssignedTo,
    ClaimedBy,
    CreatedBy,
    CreatedAt,
    UpdatedAt,
    DueDate,
    Tags,
    DependsOn,
    Blocks,
    EstimatedHours,
    ActualHours,
    DetailFile,
    Deliverables,
    History,
}

/// The accepted names of the keys. Each key's canonical name precedes its aliases.
const KEY_NAMES: [(&str, TaskKey); 23] = [
    ("id", TaskKey::Id),
    ("title", TaskKey::Title),
    ("status", TaskKey::Status),
    ("priority", TaskKey::Priority),
    ("assigned_to", TaskKey::AssignedTo),
    ("claimed_by", TaskKey::ClaimedBy),
    ("created_by", TaskKey::CreatedBy),
    ("created_at", TaskKey::CreatedAt),
    ("updated_at", TaskKey::UpdatedAt),
    ("due_date", TaskKey::DueDate),
    ("tags", TaskKey::Tags),
    ("depends_on", TaskKey::DependsOn),
    ("blocks", TaskKey::Blocks),
    ("estimated_hours", TaskKey::EstimatedHours),
    ("actual_hours", TaskKey::ActualHours),
    ("detail_file", TaskKey::DetailFile),
    ("deliverables", TaskKey::Deliverables),
    ("history", TaskKey::History),
    ("owner", TaskKey::AssignedTo),
    ("assignee", TaskKey::AssignedTo),
    ("due", TaskKey::DueDate),
    ("created", TaskKey::CreatedAt),
    ("updated", TaskKey::UpdatedAt),
];

impl TaskKey {
    pub fn as_str(self) -> &'static str {
        KEY_NAMES[self as usize].0
    }

    /// Returns the key named `label`. In YAML only canonical names match, so `owner` is a user-defined key there.
    fn from_label(label: &str, syntax: EntrySyntax) -> Option<Self> {
        let normalize_byte = |byte: u8| if matches!(byte, b' ' | b'-') { b'_' } else { byte.to_ascii_lowercase() };
        let names = if syntax == EntrySyntax::Yaml { &KEY_NAMES[..=Self::History as usize] } else { &KEY_NAMES[..] };
        let entry = names
            .iter()
            .find(|(name, _)| name.len() == label.len() && label.bytes().map(normalize_byte).eq(name.bytes()));
        entry.map(|(_, key)| *key)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntrySyntax {
    /// YAML, in a code fence or in the front matter.
    Yaml,
    /// Markdown lines such as `**Status:** todo`.
    Prose,
}

#[derive(Clone, Debug)]
pub struct TaskEntry<'a> {
    /// `None` for an unknown key.
    pub key: Option<TaskKey>,
    /// The byte range of the entry's whole lines.
    pub span: Range<usize>,
    /// The source text of the value after the colon, including continuation lines.
    pub raw_value: &'a str,
    pub value_start: usize,
    /// The indentation and bullet before the key.
    pub line_prefix: &'a str,
    pub is_bold: bool,
    inline_len: usize,
    /// Whether the value is incomplete on the key's line.
    is_multiline: bool,
    /// The indentation of a list that starts on the entry's second line.
    item_indent: Option<usize>,
}

impl TaskEntry<'_> {
    pub fn get_indent(&self) -> usize {
        measure_indent(self.line_prefix)
    }

    /// Returns the part of the value on the key's line, without any comment.
    pub fn get_inline_value(&self) -> &str {
        &self.raw_value[..self.inline_len]
    }
}

pub fn measure_indent(line: &str) -> usize {
    line.bytes().take_while(|byte| matches!(byte, b' ' | b'\t')).count()
}

/// Yields the start offset and text of each line in `span`, including its line ending.
pub fn iterate_lines(source: &str, span: Range<usize>) -> impl Iterator<Item = (usize, &str)> {
    let mut start = span.start;
    lines::split_lines(source.get(span).unwrap_or_default()).map(move |line| {
        start += line.len();
        (start - line.len(), line)
    })
}

/// Returns the known key on the prose `line`, if any.
pub fn find_prose_key(line: &str) -> Option<TaskKey> {
    parse_entry_line(0, line, EntrySyntax::Prose)?.key
}

pub fn parse_entries(source: &str, span: Range<usize>, syntax: EntrySyntax) -> Vec<TaskEntry<'_>> {
    let mut entries: Vec<TaskEntry> = Vec::with_capacity(if syntax == EntrySyntax::Yaml { 12 } else { 0 });
    let mut can_continue = false;
    let mut in_comment = false;
    for (start, line) in iterate_lines(source, span) {
        let text = line.trim();
        if syntax == EntrySyntax::Prose && (in_comment || text.starts_with("<!--")) {
            in_comment = !text.contains("-->");
            continue;
        }
        if text.is_empty() {
            continue;
        }
        if let Some(last) = entries.last_mut().filter(|last| can_continue && is_continuation(last, line, syntax)) {
            if last.raw_value.is_empty() && strip_bullet(text).is_some() {
                last.item_indent = Some(measure_indent(line));
            }
            last.span.end = start + line.len();
            last.raw_value = &source[last.value_start..start + line.trim_end().len()];
        } else if !text.starts_with('#') {
            let entry = parse_entry_line(start, line, syntax);
            can_continue = entry.is_some();
            entries.extend(entry);
        }
    }
    entries
}

fn is_continuation(entry: &TaskEntry, line: &str, syntax: EntrySyntax) -> bool {
    let (indent, text) = (measure_indent(line), line.trim_start());
    if syntax == EntrySyntax::Prose && text.starts_with('>') {
        return false;
    }
    // The prose below a list, such as a checklist below the history, is not part of the entry.
    let ends_list =
        |item_indent: usize| indent < item_indent || (indent == item_indent && strip_bullet(text).is_none());
    if syntax == EntrySyntax::Prose && entry.item_indent.is_some_and(ends_list) {
        return false;
    }
    if indent > entry.get_indent() {
        // After a complete value, a comment, an over-indented key or prose does not continue the entry.
        let is_folded_line = || {
            syntax == EntrySyntax::Yaml
                && !text.starts_with('#')
                && parse_entry_line(0, line, syntax).is_none_or(|other| other.key.is_none())
        };
        return entry.is_multiline || is_folded_line();
    }
    let opens_list = || entry.line_prefix.trim().is_empty() && entry.inline_len == 0;
    (strip_bullet(text).is_some() && opens_list()) || text.starts_with([']', '}'])
}

fn parse_entry_line(start: usize, line: &str, syntax: EntrySyntax) -> Option<TaskEntry<'_>> {
    const EMPHASIS_CHARS: [char; 5] = ['*', '_', '`', '"', '\''];
    let content = line.trim_end();
    let marked_up_text = strip_bullet(content.trim_start()).unwrap_or(content.trim_start());
    let (label, after_colon) = marked_up_text.split_once([':', '：'])?;
    let opening_markup = &label[..label.len() - label.trim_start_matches(EMPHASIS_CHARS).len()];
    let name = label.trim_end().trim_matches(EMPHASIS_CHARS);
    if syntax == EntrySyntax::Prose && !name.starts_with(char::is_alphabetic) {
        return None;
    }
    // Emphasis may close before the colon, after it, or at the end of the line.
    let (mut raw_value, mut end) = (after_colon, content.len());
    if !label.trim_end().ends_with(opening_markup) {
        if let Some(rest) = raw_value.strip_prefix(opening_markup) {
            raw_value = rest;
        } else if let Some(rest) = raw_value.strip_suffix(opening_markup) {
            (raw_value, end) = (rest, end - opening_markup.len());
        }
    }
    let raw_value = raw_value.trim_start();
    let inline_value = strip_comment(raw_value);
    let is_unclosed =
        |(open, close): &(char, char)| inline_value.strip_prefix(*open).is_some_and(|rest| !rest.ends_with(*close));
    let pairs = [('"', '"'), ('\'', '\''), ('[', ']'), ('{', '}')];
    Some(TaskEntry {
        inline_len: inline_value.len(),
        is_multiline: inline_value.is_empty()
            || inline_value.starts_with(['|', '>', '&'])
            || pairs.iter().any(is_unclosed),
        item_indent: None,
        key: TaskKey::from_label(name, syntax),
        span: start..start + line.len(),
        raw_value,
        value_start: start + end - raw_value.len(),
        line_prefix: &content[..content.len() - marked_up_text.len()],
        is_bold: opening_markup == "**",
    })
}
