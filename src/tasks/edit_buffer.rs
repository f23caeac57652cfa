//! Edits to the file's text, collected against one parse and applied together. All other bytes are preserved.

use std::ops::Range;

use super::entries::{EntrySyntax, TaskEntry, TaskKey, iterate_lines, measure_indent};
use super::header::TaskFileHeader;
use super::parser::{Outline, TaskBlock, TaskSyntax};
use super::task::iterate_prose_lines;
use super::{TaskStatus, values};
use crate::document::lines;
use crate::document::splice::{Splice, apply_splices};

#[derive(Clone, Debug, PartialEq)]
pub enum FieldValue {
    /// No value. A key that tick always writes is set to `null`, and any other key is omitted.
    Absent,
    /// Written verbatim: a status, a number or a timestamp.
    Literal(String),
    Text(String),
    List(Vec<String>),
}

/// One entry of a task's history.
pub struct HistoryEvent<'a> {
    pub agent: &'a str,
    pub action: &'static str,
    pub note: Option<&'a str>,
    pub transition: Option<(TaskStatus, TaskStatus)>,
}

impl HistoryEvent<'_> {
    fn format_pairs(&self, now: &str) -> Vec<String> {
        let mut pairs = vec![
            format!("ts: {now}"),
            format!("who: {}", values::format_scalar(self.agent)),
            format!("action: {}", self.action),
        ];
        pairs.extend(self.note.map(|note| format!("note: {}", values::format_scalar(note))));
        pairs.extend(self.transition.iter().flat_map(|(from, to)| [format!("from: {from}"), format!("to: {to}")]));
        pairs
    }

    pub fn format_block_item(&self, now: &str, indent: &str) -> String {
        format!("{indent}- {}\n", self.format_pairs(now).join(&format!("\n{indent}  ")))
    }

    fn format_flow_item(&self, now: &str) -> String {
        let item = values::parse_yaml(&format!("\n{}", self.format_block_item(now, ""))).unwrap_or_default();
        item[0].to_string().replace('`', "\\u0060").replace('#', "\\u0023")
    }
}

pub struct EditBuffer<'a> {
    pub outline: &'a Outline<'a>,
    pub now: &'a str,
    splices: Vec<Splice>,
}

impl<'a> EditBuffer<'a> {
    pub fn new(outline: &'a Outline<'a>, now: &'a str) -> Self {
        Self { outline, now, splices: Vec::new() }
    }

    pub fn replace(&mut self, span: Range<usize>, text: impl Into<String>) {
        self.splices.push(Splice::new(span, text));
    }

    pub fn insert_lines(&mut self, offset: usize, text: impl Into<String>) {
        self.splices.push(Splice { span: offset..offset, text: text.into(), starts_new_line: true });
    }

    /// Inserts `text` as a paragraph with one blank line on each side, after the last non-blank line before `end`.
    pub fn insert_paragraph(&mut self, end: usize, text: &str) {
        let source = self.outline.source;
        let text_end = source[..end].trim_end().len();
        let offset = text_end + lines::split_lines(&source[text_end..end]).next().map_or(0, str::len);
        let needs_blank_line = offset == end && end < source.len();
        self.insert_lines(
            offset,
            format!("{}{text}{}", if offset == 0 { "" } else { "\n" }, if needs_blank_line { "\n" } else { "" }),
        );
    }

    /// Replaces the value that follows a key's colon.
    fn replace_value(&mut self, span: Range<usize>, text: &str) {
        let source = self.outline.source;
        let left_padding = if source[..span.start].ends_with([' ', '\t']) { "" } else { " " };
        let right_padding = if source[span.end..].starts_with('#') { " " } else { "" };
        self.replace(span, format!("{left_padding}{text}{right_padding}"));
    }

    pub fn set_next_id(&mut self, project: &str, next_id: u64) {
        let header = &self.outline.header;
        match (&header.next_id, &header.yaml_span) {
            (Some((_, span)), _) => self.replace_value(span.clone(), &next_id.to_string()),
            (None, Some(span)) => self.insert_lines(span.end, format!("next_id: {next_id}\n")),
            (None, None) => {
                self.replace(0..0, TaskFileHeader::format_new_file(project, self.now, next_id) + "\n");
            }
        }
    }

    /// Sets a task's keys and `updated_at`, and adds `event` to its history.
    pub fn update_task(&mut self, block: &TaskBlock, mut changes: Vec<(TaskKey, FieldValue)>, event: &HistoryEvent) {
        if block.fence.is_some() || block.find_entry(TaskKey::UpdatedAt).is_some() {
            changes.push((TaskKey::UpdatedAt, FieldValue::Literal(self.now.into())));
        }
        changes.sort_by_key(|(key, _)| *key);
        // Edit existing entries first, so that a line inserted at the end of an entry follows that entry's new value.
        changes.sort_by_key(|(key, _)| block.find_entry(*key).is_none());
        if block.entries.iter().all(|entry| entry.key.is_none()) && block.fence.is_none() {
            self.insert_lines(block.body_span.start, "\n");
        }
        if let Some(history) = block.find_entry(TaskKey::History) {
            self.extend_history(history, event);
        }
        for (key, value) in &changes {
            if let Some((_, marker)) = block.marker.as_ref().filter(|_| *key == TaskKey::Status) {
                self.replace(marker.clone(), "");
            }
            match block.find_entry(*key) {
                Some(entry) => self.set_entry(block, entry, *key, value),
                None => self.add_entry(block, *key, value),
            }
        }
        if block.find_entry(TaskKey::History).is_none() {
            let (offset, label, indent) = plan_new_entry(block, TaskKey::History);
            self.insert_lines(
                offset,
                format!("{label}\n{}", event.format_block_item(self.now, &format!("{indent}  "))),
            );
        }
    }

    fn set_entry(&mut self, block: &TaskBlock, entry: &TaskEntry, key: TaskKey, value: &FieldValue) {
        let old_span = entry.value_start..entry.value_start + values::strip_comment(entry.raw_value).len();
        let in_block_style = block.fence.is_some() && entry.get_inline_value().is_empty();
        match value {
            FieldValue::Absent if key >= TaskKey::DueDate => self.replace(entry.span.clone(), ""),
            FieldValue::List(items) if in_block_style => {
                // Keep the lines of the retained items, and the comments between them.
                let source = self.outline.source;
                let mut indent = " ".repeat(entry.get_indent() + 2);
                let mut missing_items: Vec<&String> = items.iter().collect();
                for (start, line) in iterate_lines(source, entry.span.clone()).skip(1) {
                    if line.trim().is_empty() || line.trim_start().starts_with('#') {
                        continue;
                    }
                    indent = line[..measure_indent(line)].to_owned();
                    let item = values::strip_bullet(line.trim()).and_then(values::parse_scalar);
                    match missing_items.iter().position(|candidate| item.as_deref() == Some(candidate.as_str())) {
                        Some(index) => drop(missing_items.remove(index)),
                        None => self.replace(start..start + line.len(), ""),
                    }
                }
                self.insert_lines(entry.span.end, format_list_lines(missing_items, &indent));
            }
            _ => self.replace_value(old_span, &format_inline_value(value, select_value_syntax(block, Some(entry)))),
        }
    }

    fn add_entry(&mut self, block: &TaskBlock, key: TaskKey, value: &FieldValue) {
        let (offset, label, indent) = plan_new_entry(block, key);
        match value {
            FieldValue::Absent if key >= TaskKey::DueDate => {}
            FieldValue::List(items) if block.fence.is_some() => {
                self.insert_lines(offset, format!("{label}\n{}", format_list_lines(items, &format!("{indent}  "))));
            }
            _ => {
                let syntax = select_value_syntax(block, block.entries.iter().find(|entry| entry.key.is_some()));
                self.insert_lines(offset, format!("{label} {}\n", format_inline_value(value, syntax)));
            }
        }
    }

    fn extend_history(&mut self, history: &TaskEntry, event: &HistoryEvent) {
        let inline_value = history.get_inline_value();
        let is_empty = inline_value == "[]" || values::is_null_placeholder(inline_value);
        if let Some(bracket_offset) =
            history.raw_value.rfind(']').filter(|_| !is_empty && inline_value.starts_with('['))
        {
            let list_prefix = history.raw_value[..bracket_offset].trim_end();
            let offset = history.value_start + list_prefix.len();
            let comma = if list_prefix.ends_with([',', '[']) { "" } else { "," };
            return self.replace(offset..offset, format!("{comma} {}", event.format_flow_item(self.now)));
        }
        if is_empty && !inline_value.is_empty() {
            let start = self.outline.source[..history.value_start].trim_end_matches([' ', '\t']).len();
            self.replace(start..history.value_start + inline_value.len(), "");
        }
        let first_item = lines::split_lines(history.raw_value).skip(1).find(|line| line.trim_start().starts_with('-'));
        let indent =
            first_item.map_or(" ".repeat(history.get_indent() + 2), |line| line[..measure_indent(line)].to_owned());
        self.insert_lines(history.span.end, event.format_block_item(self.now, &indent));
    }

    pub fn set_title(&mut self, block: &TaskBlock, title: &str) {
        let has_only_id = self.outline.source[..block.title.start].ends_with(|c: char| c.is_ascii_digit());
        self.replace(
            block.title.clone(),
            format!("{}{}", if has_only_id { " · " } else { "" }, values::escape_headings(title)),
        );
    }

    /// Replaces the task's first block quote with `description`. Other prose under the task is preserved.
    pub fn set_description(&mut self, block: &TaskBlock, description: &str) {
        let is_quote = |(_, line): &(usize, &str)| line.trim_start().starts_with('>');
        let mut quote =
            iterate_prose_lines(self.outline.source, block).skip_while(|line| !is_quote(line)).take_while(is_quote);
        let Some((start, first)) = quote.next() else {
            let keys_end = block.fence.as_ref().map(|fence| fence.outer_span.end);
            let offset = keys_end.or(block.entries.last().map(|last| last.span.end)).unwrap_or(block.body_span.start);
            if !description.trim().is_empty() {
                self.insert_lines(offset, format!("\n{}", format_block_quote(description)));
            }
            return;
        };
        let mut end = start + first.len();
        for (line_start, line) in quote {
            if line_start == end {
                end += line.len();
            }
        }
        self.replace(start..end, format_block_quote(description));
    }

    /// Applies the edits and returns the new text, or `None` if nothing changed.
    pub fn finish(mut self) -> Option<String> {
        if self.splices.is_empty() {
            return None;
        }
        if let Some((_, span)) = &self.outline.header.updated_field {
            self.replace_value(span.clone(), self.now);
        }

        // At the same offset, apply edits within a line before insertions of whole lines.
        self.splices.sort_by_key(|splice| splice.starts_new_line);
        Some(apply_splices(self.outline.source, self.splices))
    }
}

/// Returns the insertion offset, label and indentation for the missing `key`, in the style of the other keys in
/// `block`.
fn plan_new_entry(block: &TaskBlock, key: TaskKey) -> (usize, String, String) {
    let iter_known_entries = || block.entries.iter().filter(|entry| entry.key.is_some());
    let previous_end = iter_known_entries().rfind(|entry| entry.key < Some(key)).map(|entry| entry.span.end);
    let start = block.fence.as_ref().map_or(block.body_span.start, |fence| fence.inner_span.start);
    let offset = previous_end.or(iter_known_entries().next().map(|first| first.span.start)).unwrap_or(start);
    let first_entry = iter_known_entries().next();
    let line_prefix = first_entry.map_or("", |entry| entry.line_prefix);
    let label = if has_bold_style(block, first_entry) {
        let name = if key == TaskKey::DueDate { "due".to_owned() } else { key.as_str().replace('_', " ") };
        format!("{line_prefix}**{}{}:**", name[..1].to_uppercase(), &name[1..])
    } else {
        format!("{line_prefix}{}:", key.as_str())
    };
    (offset, label, line_prefix[..measure_indent(line_prefix)].to_owned())
}

/// Whether a key in the style of `entry` is bold. Without an entry, the style is the default for the syntax of `block`.
fn has_bold_style(block: &TaskBlock, entry: Option<&TaskEntry>) -> bool {
    entry.map_or(block.syntax == TaskSyntax::Prose, |entry| entry.is_bold)
}

/// Returns `Prose` for a bold key outside a fence, where tick would parse quotes and brackets as part of the value.
/// Otherwise returns `Yaml`.
fn select_value_syntax(block: &TaskBlock, entry: Option<&TaskEntry>) -> EntrySyntax {
    if block.fence.is_none() && has_bold_style(block, entry) { EntrySyntax::Prose } else { EntrySyntax::Yaml }
}

fn format_inline_value(value: &FieldValue, syntax: EntrySyntax) -> String {
    let in_prose = syntax == EntrySyntax::Prose;
    let is_plain = |text: &str| {
        !values::is_null_placeholder(text)
            && !text.starts_with('-')
            && text.chars().all(|c| c.is_alphanumeric() || "-_./ ".contains(c) || (in_prose && c == '@'))
    };
    let format_item = |text: &String| match is_plain(text) {
        true if in_prose => text.clone(),
        true => values::format_scalar(text),
        false => values::quote_scalar(text),
    };
    match value {
        FieldValue::Absent => if in_prose { "none" } else { "null" }.into(),
        FieldValue::Literal(text) => text.clone(),
        FieldValue::Text(text) => format_item(text),
        FieldValue::List(items) => {
            let joined_items = items.iter().map(format_item).collect::<Vec<_>>().join(", ");
            if in_prose && items.iter().all(|text| is_plain(text)) { joined_items } else { format!("[{joined_items}]") }
        }
    }
}

pub fn format_list_lines<'a>(items: impl IntoIterator<Item = &'a String>, indent: &str) -> String {
    items.into_iter().map(|item| format!("{indent}- {}\n", values::format_scalar(item))).collect()
}

pub fn format_block_quote(description: &str) -> String {
    let text = values::escape_headings(description.trim());
    text.lines().map(|line| format!("{}\n", format!("> {line}").trim_end())).collect()
}
