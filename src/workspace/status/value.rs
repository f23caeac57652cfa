//! One occurrence of a field in STATUS.md.

use std::ops::Range;

use super::keys::{LabelMatch, StatusKey};
use super::labels::unescape_separators;
use super::outline::{Outline, is_rule, is_table_delimiter};
use crate::document::fields::{self, Field};
use crate::document::lines::{self, LineKind};

#[derive(Clone, Debug)]
pub(super) enum ValueSyntax<'a> {
    FrontMatter(Box<Field<'a>>),
    /// The only field on its line. `end` is the offset at which the line's text ends.
    Line {
        label_span: Range<usize>,
        end: usize,
    },
    /// In a heading, or on a line with other fields.
    Inline,
    Cell,
    /// The text under a heading.
    Section,
}

#[derive(Clone, Debug)]
pub struct StatusValue<'a> {
    pub key: StatusKey,
    pub label_match: LabelMatch,
    /// The lines from the label to the end of the value.
    pub line_indexes: Range<usize>,
    /// The byte ranges of the value. Comments and other fields between them are not part of it.
    pub spans: Vec<Range<usize>>,
    pub(super) syntax: ValueSyntax<'a>,
}

impl<'a> StatusValue<'a> {
    pub(super) fn new(
        (key, label_match): (StatusKey, LabelMatch),
        syntax: ValueSyntax<'a>,
        line_index: usize,
        span: Option<Range<usize>>,
    ) -> Self {
        Self { key, label_match, line_indexes: line_index..line_index + 1, spans: Vec::from_iter(span), syntax }
    }

    pub(super) fn add_line(&mut self, outline: &Outline, index: usize) {
        let line = &outline.lines[index];
        let end = line.text_start + line.text.len();
        match self.spans.last_mut() {
            _ if line.text.is_empty() => return,
            Some(span) if outline.source[span.end..line.text_start].trim_start().is_empty() => span.end = end,
            _ => self.spans.push(line.text_start..end),
        }
        self.line_indexes.end = index + 1;
    }

    /// The value on one line, with `; ` between its items. Finished items and code fences are omitted.
    pub fn parse_text(&self, outline: &Outline) -> String {
        match &self.syntax {
            ValueSyntax::FrontMatter(field) => return field.parse_value().into_owned(),
            ValueSyntax::Cell => {
                return fields::strip_quotes(&outline.source[self.spans[0].clone()]).replace("\\|", "|");
            }
            _ => {}
        }
        let (mut text, mut finished_indent) = (String::new(), None);
        for span in &self.spans {
            let first_index = outline.lines.partition_point(|line| line.span.end <= span.start);
            for line in outline.lines[first_index..].iter().take_while(|line| line.span.start < span.end) {
                let part = outline.source[span.start.max(line.span.start)..span.end.min(line.span.end)].trim();
                let index = line.number - 1;
                let is_label_line = index == self.line_indexes.start;
                let is_markup = line.kind == LineKind::Code && part.starts_with(['`', '~'])
                    || is_rule(line)
                    || is_table_delimiter(line)
                    || outline.lines.get(index + 1).is_some_and(is_table_delimiter);
                if part.is_empty() || is_markup || finished_indent.is_some_and(|indent| line.get_indent() > indent) {
                    continue;
                }
                let part = if is_label_line { part } else { part.trim_start_matches(['>', ' ']) };
                let item = lines::strip_list_marker(part).filter(|_| !is_label_line);
                finished_indent = item.is_some_and(is_finished_item).then(|| line.get_indent());
                if finished_indent.is_some() {
                    continue;
                }
                let heading = outline.get_heading(index).filter(|_| !is_label_line).map(|heading| heading.text);
                let row = part.strip_prefix('|').filter(|_| !is_label_line).map(|row| row.trim_matches(['|', ' ']));
                let item = item.map(|item| item.strip_prefix("[ ] ").unwrap_or(item)).or(heading).or(row);
                if !text.is_empty() {
                    let starts_paragraph = outline.lines[index - 1].kind != LineKind::Text;
                    text.push_str(if item.is_some() || starts_paragraph { "; " } else { " " });
                }
                text.push_str(item.unwrap_or(part));
            }
        }
        unescape_separators(fields::strip_quotes(&text).trim())
    }
}

/// Whether the list item `item`, given without its marker, is checked or struck through.
pub fn is_finished_item(item: &str) -> bool {
    ["[x]", "[X]", "✅", "✓", "✔", "☑", "~~"].iter().any(|mark| item.starts_with(mark))
}
