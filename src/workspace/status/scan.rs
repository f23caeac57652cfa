//! Finds every value in STATUS.md, in one pass over its lines.

use std::ops::Range;

use super::keys::{LabelMatch, StatusKey, contains_any_word, is_in_progress, split_words};
use super::labels::{LabelledText, split_cells, split_segments};
use super::outline::{Heading, Outline, ends_mid_sentence, is_journal_link, is_rule, is_table_delimiter};
use super::value::{StatusValue, ValueSyntax};
use crate::document::fields;
use crate::document::lines::{self, Line, LineKind};

/// The length from which a line may have been wrapped before a capital letter, and before a new sentence.
const WRAPPED_PHRASE_BYTES: usize = 40;
const WRAPPED_SENTENCE_BYTES: usize = 68;
const MAX_REFLOWED_LINES: usize = 16;

pub(super) fn scan_values<'a>(outline: &Outline<'a>) -> Vec<StatusValue<'a>> {
    let mut scanner = ValueScanner { outline, values: Vec::new(), section: None, outer_item: None };
    scanner.scan_front_matter();
    let mut index = 0;
    while let Some(line) = outline.lines.get(index) {
        index = match outline.get_heading(index) {
            Some(heading) => scanner.scan_heading(heading),
            None if line.kind == LineKind::Text => scanner.scan_text(index),
            None => {
                scanner.scan_other_line(index);
                index + 1
            }
        };
    }
    scanner.values
}

struct ValueScanner<'o, 'a> {
    outline: &'o Outline<'a>,
    values: Vec<StatusValue<'a>>,
    /// The index in `values` and the heading level of the section that is being read.
    section: Option<(usize, u8)>,
    /// The indentation of the open list item whose nested lines describe that item instead of the workstream.
    outer_item: Option<usize>,
}

fn get_text_span(line: &Line) -> Range<usize> {
    line.text_start..line.text_start + line.text.len()
}

fn strip_quote_marker(text: &str) -> &str {
    text.trim_start_matches(|c: char| c.is_whitespace() || c == '>')
}

impl<'a> ValueScanner<'_, 'a> {
    fn scan_front_matter(&mut self) {
        let Some(yaml_span) = lines::find_front_matter(self.outline.source) else { return };
        for field in fields::parse_fields(self.outline.source).take_while(|field| field.span.start < yaml_span.end) {
            if let Some(key) = StatusKey::from_label(field.key) {
                let (index, line_count) = (field.line - 1, self.outline.source[field.span.clone()].lines().count());
                let mut value = StatusValue::new(key, ValueSyntax::FrontMatter(Box::new(field)), index, None);
                value.line_indexes.end = index + line_count;
                self.values.push(value);
            }
        }
    }

    /// The value of the open section, if it includes all of the section's text.
    fn get_list_section(&self) -> Option<&StatusValue<'a>> {
        let value = &self.values[self.section?.0];
        (value.key.is_list() && value.label_match < LabelMatch::Related).then_some(value)
    }

    fn close_inline_section(&mut self) {
        self.section.take_if(|(value_index, _)| matches!(self.values[*value_index].syntax, ValueSyntax::Inline));
    }

    fn extend_section(&mut self, index: usize) {
        let Some((value_index, _)) = self.section else { return };
        let value = &mut self.values[value_index];
        value.add_line(self.outline, index);
        if value.key == StatusKey::Updated {
            self.section = None;
        }
    }

    /// Returns the index of the next line to scan, as do the other `scan_` methods.
    fn scan_heading(&mut self, heading: &Heading<'a>) -> usize {
        let (index, key) = (heading.line_index, heading.find_key());
        self.outer_item = None;
        self.close_inline_section();
        let is_subsection = self.section.is_some_and(|(value_index, level)| {
            let value = &self.values[value_index];
            let is_other_key =
                key.is_some_and(|(key, label_match)| key != value.key && label_match < LabelMatch::Related);
            value.key.is_list() && 1 < level && level < heading.level && !is_other_key && !heading.is_history
        });
        if is_subsection {
            (index..heading.body_index).for_each(|index| self.extend_section(index));
            return heading.body_index;
        }
        self.section = None;
        let line_span = get_text_span(&self.outline.lines[index]);
        let segments = split_segments(self.outline.source, line_span.clone());
        if segments.len() > 1 {
            self.add_fields(index, &segments);
            return heading.body_index;
        }
        let Some((key, mut label_match)) = key.filter(|key| !heading.is_title || key.1 < LabelMatch::Related) else {
            self.add_numbered_phase(index, heading.text, line_span);
            return heading.body_index;
        };
        // A new date would make it a new dated heading, which the size rules forbid.
        if key == StatusKey::Updated && heading.is_dated {
            label_match = LabelMatch::Related;
        }
        let suffix_span = self.find_heading_value(heading, line_span).filter(|span| {
            key == StatusKey::Updated || !super::dates::is_only_date(&self.outline.source[span.clone()])
        });
        let syntax = if suffix_span.is_some() { ValueSyntax::Inline } else { ValueSyntax::Section };
        if suffix_span.is_none() || key.is_list() {
            self.section = Some((self.values.len(), heading.level));
        }
        let mut value = StatusValue::new((key, label_match), syntax, index, suffix_span);
        value.line_indexes.end = heading.body_index;
        self.values.push(value);
        heading.body_index
    }

    /// The span of `build` in `## Phase: build` or `## Phase — build`.
    fn find_heading_value(&self, heading: &Heading, line_span: Range<usize>) -> Option<Range<usize>> {
        let (label, suffix) = heading.split_label();
        if suffix.trim().is_empty() || (label.contains('(') && !label.contains(')')) {
            return None;
        }
        if heading.text[label.len()..].starts_with(':') {
            return Some(LabelledText::parse(self.outline.source, line_span)?.value_span);
        }
        let start = line_span.start + self.outline.source[line_span].rfind(suffix)?;
        Some(start..start + suffix.len())
    }

    /// Adds a heading, list item or table row such as `Phase 2: login (in progress)` as a fallback for the phase.
    fn add_numbered_phase(&mut self, index: usize, text: &str, span: Range<usize>) {
        let is_phase = split_words(text).next().is_some_and(|word| contains_any_word(word, "phase stage milestone"));
        if is_phase && is_in_progress(text) {
            let start = span.start + self.outline.source[span.clone()].find(char::is_alphabetic).unwrap_or(0);
            let key = (StatusKey::Phase, LabelMatch::Related);
            self.values.push(StatusValue::new(key, ValueSyntax::Inline, index, Some(start..span.end)));
        }
    }

    fn scan_other_line(&mut self, index: usize) {
        let Some(value) = self.section.map(|(value_index, _)| &self.values[value_index]) else { return };
        match self.outline.lines[index].kind {
            LineKind::Code if value.key.is_list() => self.extend_section(index),
            LineKind::Code => self.section = None,
            // The value of the other keys is the section's first paragraph or list.
            LineKind::Blank if !value.key.is_list() && !value.spans.is_empty() => self.section = None,
            _ => {}
        }
    }

    fn scan_text(&mut self, index: usize) -> usize {
        let line = &self.outline.lines[index];
        if is_rule(line) {
            self.section = None;
            return index + 1;
        }
        if is_journal_link(line) {
            return index + 1;
        }
        if self.outer_item.is_some_and(|indent| indent < line.get_indent()) {
            self.extend_section(index);
            return index + 1;
        }
        // An item such as `- Current status:` groups the file's fields.
        let is_group = |item: &str| {
            let label = item.split_once(':').map_or(item, |(label, _)| label);
            StatusKey::from_label(label).is_some_and(|(key, _)| key == StatusKey::Phase)
        };
        self.outer_item = line.parse_list_item().filter(|item| !is_group(item)).map(|_| line.get_indent());
        // A value in a heading continues only in a list directly under that heading.
        if line.get_indent() == 0 && line.parse_list_item().is_none() {
            self.close_inline_section();
        }
        if line.text.trim_start().starts_with('|') || self.outline.lines.get(index + 1).is_some_and(is_table_delimiter)
        {
            return self.scan_table(index);
        }
        let segments = split_segments(self.outline.source, get_text_span(line));
        if let Some(end) = (segments.len() == 1).then(|| self.scan_reflowed_fields(index)).flatten() {
            return end;
        }
        let parse_key = |span: &Range<usize>| LabelledText::parse(self.outline.source, span.clone())?.key;
        // In a list of steps or blockers, a field that is indented or follows other text describes one item.
        let is_item = line.parse_list_item().is_some();
        let is_field = match self.get_list_section() {
            Some(section) => parse_key(&segments[0]).is_some_and(|(key, label_match)| {
                let is_first = section.spans.is_empty();
                // A list that starts with the section's own label is a list of fields.
                let follows_field = self.values.last().is_some_and(|last| is_first && !std::ptr::eq(last, section));
                label_match < LabelMatch::Related
                    && (!is_item || follows_field || key == section.key || key == StatusKey::Updated)
                    && (line.get_indent() == 0 || is_first)
                    && (is_first || key != section.key)
            }),
            // In `- [ ] migrate | Owner: Bo`, the field describes the task.
            None if is_item && LabelledText::parse(self.outline.source, segments[0].clone()).is_none() => false,
            None => segments.iter().any(|span| parse_key(span).is_some()),
        };
        if !is_field {
            if let Some(item) = line.parse_list_item().filter(|_| self.section.is_none() && line.get_indent() == 0) {
                let end = get_text_span(line).end;
                self.add_numbered_phase(index, item, end - item.len()..end);
            }
            self.extend_section(index);
            return index + 1;
        }
        // In `## Phase` followed by `Status: done`, the line is the section's value too.
        if parse_key(&segments[0]).is_some_and(|key| key.1 == LabelMatch::Related) && segments.len() == 1 {
            self.extend_section(index);
        }
        let Some(label) = self.add_fields(index, &segments) else { return index + 1 };
        let end = self.find_field_end(index, &label);
        let value = self.values.last_mut().expect("`add_fields` has added the value of `label`");
        (index + 1..end).for_each(|index| value.add_line(self.outline, index));
        end
    }

    /// Reads the template's fields after a formatter has joined them, as in `Phase: a Next: b Owner: c Blockers: d`,
    /// wrapped anywhere. Returns `None` if the paragraph at the line `start` has another form.
    fn scan_reflowed_fields(&mut self, start: usize) -> Option<usize> {
        let (source, lines) = (self.outline.source, &self.outline.lines[start..]);
        let format_label = |key: StatusKey, (open, close): (&str, &str)| [open, key.label(), close].concat();
        let markup = [("", ":"), ("**", ":**"), ("**", "**:")].into_iter().find(|(open, close)| {
            lines[0]
                .text
                .strip_prefix(open)
                .and_then(|text| text.strip_prefix("Phase"))
                .is_some_and(|text| text.starts_with(close))
        })?;
        let is_in_paragraph = |line: &&Line| line.kind == LineKind::Text && line.parse_list_item().is_none();
        let lines = &lines[..lines.iter().take(MAX_REFLOWED_LINES).take_while(is_in_paragraph).count()];
        let (mut offset, end) = (lines[0].text_start, get_text_span(lines.last()?).end);
        let (mut labels, mut is_reflowed) = (Vec::new(), false);
        for key in StatusKey::ALL {
            let label = format_label(key, markup);
            let line_start = lines.iter().find(|line| line.text.starts_with(&label)).map(|line| line.text_start);
            let label_start = line_start.or_else(|| Some(offset + source[offset..end].find(&format!(" {label}"))? + 1));
            let Some(label_start) = label_start.filter(|label_start| *label_start >= offset) else { continue };
            is_reflowed |= line_start.is_none();
            offset = label_start + label.len();
            labels.push((key, label_start..offset));
        }
        // Without emphasis, one or two of the labels may be part of a sentence.
        if !is_reflowed || (markup.0.is_empty() && labels.len() < 4) {
            return None;
        }
        let find_line = |offset: usize| start + lines.partition_point(|line| line.span.start <= offset) - 1;
        let last_offset = offset + source[offset..end].len() - source[offset..end].trim_start().len();
        let last_index = find_line(last_offset);
        let value_ends = labels
            .iter()
            .skip(1)
            .map(|(_, span)| span.start)
            .chain([get_text_span(&self.outline.lines[last_index]).end]);
        for ((key, label_span), value_end) in labels.iter().zip(value_ends) {
            let text = source[label_span.end..value_end.max(label_span.end)].trim_end();
            let span = label_span.end + text.len() - text.trim_start().len()..label_span.end + text.len();
            let line_indexes = find_line(label_span.start)..find_line(span.end) + 1;
            let value = StatusValue::new((*key, LabelMatch::Canonical), ValueSyntax::Inline, 0, Some(span));
            self.values.push(StatusValue { line_indexes, ..value });
        }
        Some(last_index + 1)
    }

    /// Adds the fields among `segments`. Returns the label of the last segment, if that is one of them.
    fn add_fields(&mut self, index: usize, segments: &[Range<usize>]) -> Option<LabelledText<'a>> {
        let (source, mut last_label) = (self.outline.source, None);
        for segment in segments {
            last_label = LabelledText::parse(source, segment.clone()).filter(|label| label.key.is_some());
            let Some((label, key)) = last_label.as_mut().and_then(|label| label.key.map(|key| (label, key))) else {
                continue;
            };
            if label.value_span.is_empty() && segments.len() == 1 {
                let rest = label.value_span.end..self.outline.lines[index].span.end;
                label.value_span = fields::find_text_after_comment(source, rest).unwrap_or(label.value_span.clone());
            }
            let syntax = match segments.len() {
                1 => ValueSyntax::Line { label_span: label.label_span.clone(), end: segment.end },
                _ => ValueSyntax::Inline,
            };
            self.values.push(StatusValue::new(key, syntax, index, Some(label.value_span.clone())));
        }
        last_label
    }

    /// The index of the first line after the value of `label`, which is on the line `index`.
    fn find_field_end(&self, index: usize, label: &LabelledText) -> usize {
        let (lines, mut end) = (&self.outline.lines, index + 1);
        // Notes after the date, which is the file's last field, are not part of its value.
        if label.key.is_some_and(|(key, _)| key == StatusKey::Updated) {
            return end;
        }
        let (first, opens_list) = (&lines[index], label.value_span.is_empty());
        let mut previous_text = &self.outline.source[label.value_span.clone()];
        let mut is_in_list = false;
        while let Some(next_index) = (end..lines.len()).find(|index| lines[*index].kind != LineKind::Blank) {
            let (next_line, previous_line) = (&lines[next_index], &lines[end - 1]);
            let (is_indented, is_adjacent) = (next_line.get_indent() > first.get_indent(), next_index == end);
            let is_item = lines::strip_list_marker(strip_quote_marker(next_line.text)).is_some();
            let next_label = LabelledText::parse(self.outline.source, get_text_span(next_line));
            let has_key = split_segments(self.outline.source, get_text_span(next_line)).into_iter().any(|span| {
                let key = LabelledText::parse(self.outline.source, span).and_then(|label| label.key);
                key.is_some_and(|(_, label_match)| label_match < LabelMatch::Related)
            });
            let is_list_key = label.key.is_some_and(|(key, _)| key.is_list());
            let is_continuation = match next_line.kind {
                LineKind::Code => {
                    is_list_key
                        && (is_indented && is_in_list
                            || previous_line.kind == LineKind::Code && is_adjacent
                            || previous_text.is_empty())
                }
                LineKind::Text if self.outline.get_heading(next_index).is_some() => false,
                LineKind::Text if is_rule(next_line) || is_journal_link(next_line) => false,
                LineKind::Text if has_key => is_list_key && is_indented && is_in_list,
                LineKind::Text if is_item && is_indented => is_adjacent || opens_list || is_in_list,
                LineKind::Text if is_item => {
                    opens_list && first.parse_list_item().is_none() && (is_in_list || end == index + 1)
                }
                LineKind::Text if !is_adjacent => is_indented && is_in_list,
                LineKind::Text if is_indented => true,
                LineKind::Text if next_line.text.starts_with('|') => opens_list && is_list_key,
                LineKind::Text => {
                    let is_field = next_label.is_some_and(|label| {
                        label.is_field()
                            && (label.is_emphasized || label.key.is_some() || !ends_mid_sentence(previous_text))
                    });
                    let is_new_quote = next_line.text.starts_with('>') && !first.text.starts_with('>');
                    let is_wrapped =
                        || self.is_wrapped(previous_line, previous_text, strip_quote_marker(next_line.text));
                    !is_field && !is_new_quote && next_line.text != ">" && (opens_list && !is_in_list || is_wrapped())
                }
                _ => false,
            };
            if !is_continuation {
                break;
            }
            (end, previous_text, is_in_list) = (next_index + 1, next_line.text, is_in_list || is_item);
        }
        end
    }

    /// Whether the unindented `next_text` continues `text`, which ends the line `line`.
    fn is_wrapped(&self, line: &Line, text: &str, next_text: &str) -> bool {
        let rest = &self.outline.source[get_text_span(line).end..line.span.end];
        if rest.starts_with("  ") || rest.contains("<!--") || text.ends_with('\\') || text.ends_with("<br>") {
            return false;
        }
        let is_sentence_end = text.trim_end_matches(['*', '_', ')']).ends_with(['.', '!', '?']);
        match () {
            () if is_sentence_end => line.text.len() >= WRAPPED_SENTENCE_BYTES,
            () if ends_mid_sentence(text) || line.text.len() >= WRAPPED_PHRASE_BYTES => true,
            () => text.contains(' ') && !next_text.starts_with(char::is_uppercase),
        }
    }

    fn scan_table(&mut self, start: usize) -> usize {
        let (source, lines) = (self.outline.source, &self.outline.lines);
        let is_row = |line: &&Line| line.kind == LineKind::Text && line.text.contains('|');
        let end = start + 1 + lines[start + 1..].iter().take_while(is_row).count();
        if self.section.is_some_and(|(value_index, _)| self.values[value_index].key.is_list()) {
            (start..end).for_each(|index| self.extend_section(index));
            if self.get_list_section().is_some() {
                return end;
            }
        } else {
            self.section = None;
        }
        let split_row = |index: usize| split_cells(source, get_text_span(&lines[index]));
        let parse_key = |cell: &Range<usize>| StatusKey::from_label(&source[cell.clone()]);
        let has_header = start + 1 < end && is_table_delimiter(&lines[start + 1]);
        let header = if has_header { split_row(start) } else { Vec::new() };
        let has_key_in_first_column = |index| split_row(index).first().and_then(parse_key).is_some();
        let has_key_rows = (start + 2..end).any(has_key_in_first_column);
        // With one row under the header, each column is a field.
        if end == start + 3 && !has_key_rows && header.iter().filter_map(parse_key).count() > 1 {
            for (key, cell) in header.iter().map(parse_key).zip(split_row(start + 2)) {
                self.values.extend(key.map(|key| StatusValue::new(key, ValueSyntax::Cell, start + 2, Some(cell))));
            }
            return end;
        }
        for index in (start..end).filter(|index| index > &start || !has_header || has_key_rows) {
            let cells = split_row(index);
            let [label, cell, ..] = &cells[..] else { continue };
            if index == start && has_header && parse_key(cell).is_some() {
                continue;
            }
            let inline_fields = cells.iter().filter_map(|cell| LabelledText::parse(source, cell.clone()));
            let inline_fields = inline_fields.filter(|_| !has_header).filter(|field| !field.value_span.is_empty());
            let mut row_fields: Vec<_> =
                inline_fields.filter_map(|field| Some((field.key?, field.value_span))).collect();
            row_fields.extend(parse_key(label).map(|key| (key, cell.clone())));
            if row_fields.is_empty() {
                self.add_numbered_phase(index, lines[index].text, label.clone());
            }
            let to_value = |(key, span)| StatusValue::new(key, ValueSyntax::Cell, index, Some(span));
            self.values.extend(row_fields.into_iter().map(to_value));
        }
        end
    }
}
