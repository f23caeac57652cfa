//! List items with checkboxes, and edits that preserve the surrounding bytes.

use std::ops::Range;

use crate::document::fields;
use crate::document::lines::{Line, LineKind};
use crate::document::splice::{Splice, apply_splices};

/// One list item, with its continuation lines.
#[derive(Clone, Debug)]
pub(super) struct ListItem {
    /// The item's text, joined into one line with single spaces.
    pub text: String,
    pub is_done: bool,
    /// The byte range between the brackets. `None` when the item has no checkbox.
    pub checkbox_span: Option<Range<usize>>,
    /// The offset of the text, after the list marker and checkbox.
    pub text_start: usize,
    /// The byte range of the item's whole lines.
    pub span: Range<usize>,
    pub indent: usize,
}

impl ListItem {
    /// Parses the item that starts on `line`. The list marker is optional.
    pub fn from_line(line: &Line) -> Self {
        let item = line.parse_list_item().unwrap_or(line.text.trim_start());
        // `-[ ] task` renders as plain text, but is a common typo.
        let item = item.strip_prefix(['-', '*']).filter(|rest| split_checkbox(rest).is_some()).unwrap_or(item);
        let end = line.text_start + line.text.len();
        let checkbox = split_checkbox(item);
        let text = checkbox.map_or(item, |(_, text)| text);
        let mark_start = end - item.len() + 1;
        Self {
            text: collapse_whitespace(text),
            // `[-]` marks a cancelled task, which counts as done. `[/]` marks a started task, which is still open.
            is_done: checkbox.is_some_and(|(mark, _)| !matches!(mark.trim(), "" | "/")),
            checkbox_span: checkbox.map(|(mark, _)| mark_start..mark_start + mark.len()),
            text_start: end - text.len(),
            span: line.span.clone(),
            indent: line.get_indent(),
        }
    }

    /// Appends `line` to the item's text if `line` is a continuation line. Returns whether it was appended.
    pub fn append_continuation(&mut self, line: &Line) -> bool {
        let is_continuation = line.kind == LineKind::Text
            && line.span.start == self.span.end
            && line.get_indent() > self.indent
            && line.parse_list_item().is_none();
        if is_continuation {
            self.text.extend([if self.text.is_empty() { "" } else { " " }, &collapse_whitespace(line.text)]);
            self.span.end = line.span.end;
        }
        is_continuation
    }
}

/// Splits `item` into the mark between the brackets and the text after them.
fn split_checkbox(item: &str) -> Option<(&str, &str)> {
    let (mark, text) = item.strip_prefix('[')?.split_once(']')?;
    let is_mark = matches!(mark.trim(), "" | "x" | "X" | "-" | "/" | "✓" | "✔");
    (is_mark && !text.starts_with('(')).then(|| (mark, text.trim_start()))
}

pub(super) fn collapse_whitespace(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Normalizes what editors and formatters change in `task`: emphasis, code spans, links, escapes, curly quotes, long
/// dashes, letter case and a trailing period.
pub(super) fn normalize_task_text(task: &str) -> String {
    let mut link_parts = task.split("](");
    let mut text = link_parts.next().unwrap_or_default().to_owned();
    text.extend(link_parts.map(|part| part.split_once(')').map_or(part, |(_, rest)| rest)));
    for markup in ["*", "_", "`", "\\", "[", "]", "~~", "==", "<b>", "</b>", "<i>", "</i>", "<code>", "</code>"] {
        text = text.replace(markup, "");
    }
    let normalized_text =
        text.to_lowercase().replace(['‘', '’'], "'").replace(['“', '”'], "\"").replace(['–', '—'], "-");
    collapse_whitespace(normalized_text.replace("--", "-").replace('…', "...").trim_end_matches('.'))
}

/// Formats `text` as the line of an open task.
pub(super) fn format_open_task(text: &str) -> String {
    format!("- [ ] {}\n", fields::escape_value(text))
}

/// Edits to one text, addressed by byte range and applied in one pass.
pub(super) struct TextEdits<'a> {
    source: &'a str,
    splices: Vec<Splice>,
}

impl<'a> TextEdits<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, splices: Vec::new() }
    }

    pub fn replace(&mut self, span: Range<usize>, text: impl Into<String>) {
        let text = text.into();
        // The last line of `source` may have no line ending.
        let is_whole_lines = span.start == self.source.len() && text.ends_with('\n');
        self.splices.push(Splice { span, text, starts_new_line: is_whole_lines });
    }

    /// Inserts whole `lines` at the line start `offset`, after any earlier insertion at that offset.
    pub fn insert_lines(&mut self, offset: usize, lines: &str) {
        self.replace(offset..offset, lines);
    }

    pub fn apply(self) -> String {
        apply_splices(self.source, self.splices)
    }
}
