//! Replaces one whole value of STATUS.md in the syntax in which it is written.

use std::ops::Range;

use jiff::civil::Date;

use super::dates::find_date_span;
use super::keys::{LabelMatch, StatusKey};
use super::labels::{contains_known_label, escape_separators};
use super::value::{StatusValue, ValueSyntax};
use super::{StatusDocument, ValueScope, parse_texts};
use crate::document::splice::{Splice, apply_splices};
use crate::document::{fields, insert_lines, lines};
use crate::error::{Error, Result};
use crate::text::SingleLine;

#[derive(Clone, Debug, Default)]
pub struct StatusUpdate {
    pub phase: Option<SingleLine>,
    pub next: Option<SingleLine>,
    pub owner: Option<SingleLine>,
    pub blockers: Option<SingleLine>,
}

/// The text of STATUS.md after some edits.
#[derive(Clone, Debug)]
pub struct StatusEdit {
    pub text: String,
    /// The original lines of each edit that removed more than the single-line value of its field.
    pub removed_text: String,
}

impl StatusUpdate {
    pub fn is_empty(&self) -> bool {
        self.iter_changes().next().is_none()
    }

    fn iter_changes(&self) -> impl Iterator<Item = (StatusKey, &SingleLine)> {
        let values = [&self.phase, &self.next, &self.owner, &self.blockers];
        StatusKey::ALL.into_iter().zip(values).filter_map(|(key, value)| Some((key, value.as_ref()?)))
    }

    /// Returns `status` with the given fields replaced, and its date, if any, set to `today`. Every other byte is
    /// preserved. Fails if a field cannot be written without changing how another is parsed.
    pub fn apply(&self, status: &str, today: Date) -> Result<StatusEdit> {
        let edit = StatusEdit { text: status.to_owned(), removed_text: String::new() };
        let edit = self.iter_changes().try_fold(edit, |edit, (key, value)| {
            edit.set_value(key, value.as_str()).ok_or_else(|| {
                let label = key.label();
                Error::failed(format!(
                    "cannot set {label} to {:?}: STATUS.md would be parsed with a different value for this or another field",
                    value.as_str()
                ))
                .with_hint(format!("edit STATUS.md so that each field is on its own line, as in `{label}: VALUE`"))
            })
        })?;
        let has_date = StatusDocument::parse(&edit.text).find_editable_value(StatusKey::Updated).is_some();
        Ok(if has_date { edit.set_date(today) } else { edit })
    }
}

impl StatusEdit {
    /// Sets or adds `Updated:`, unless the new date would give older values precedence over a dated entry.
    #[must_use]
    pub fn set_date(&self, today: Date) -> Self {
        let (today, date_index) = (today.to_string(), StatusKey::Updated as usize);
        let edit = self.replace_date(&today).or_else(|| self.set_value(StatusKey::Updated, &today));
        edit.filter(|edit| parse_texts(&edit.text)[..date_index] == parse_texts(&self.text)[..date_index])
            .unwrap_or_else(|| self.clone())
    }

    /// Replaces only the date in the value of `Updated:`. Returns `None` if that value contains no date.
    fn replace_date(&self, today: &str) -> Option<Self> {
        let document = StatusDocument::parse(&self.text);
        let value = document.find_editable_value(StatusKey::Updated)?;
        let span = value.spans.first().cloned().unwrap_or_else(|| document.get_byte_span(&value.line_indexes));
        let date_span = find_date_span(&self.text[span.clone()])?;
        let splice = Splice::new(span.start + date_span.start..span.start + date_span.end, today);
        Some(Self { text: apply_splices(&self.text, vec![splice]), removed_text: self.removed_text.clone() })
    }

    /// Tries the possible edits, least intrusive first, and returns the first after which `key` is parsed as `text`
    /// and the other keys are parsed as before.
    fn set_value(&self, key: StatusKey, text: &str) -> Option<Self> {
        let document = StatusDocument::parse(&self.text);
        let old_texts = StatusKey::ALL.map(|key| document.parse_text(key));
        // Quotes around `text` are not part of the parsed value.
        let parsed_text = parse_texts(&format_field_line(key, text))[key as usize].take();
        let is_exact = |edit: &Self| {
            let new_texts = parse_texts(&edit.text);
            let new_text = &new_texts[key as usize];
            let is_unchanged =
                |other: StatusKey| other == key || new_texts[other as usize] == old_texts[other as usize];
            (*new_text == parsed_text || new_text.as_deref() == Some(text))
                && StatusKey::ALL.into_iter().all(is_unchanged)
        };
        let replace_value = |value: &StatusValue| {
            let removed_text = [self.removed_text.as_str(), &document.format_removed_text(value)].concat();
            let texts = document.list_replacements(value, text).into_iter();
            texts.map(move |text| Self { text, removed_text: removed_text.clone() })
        };
        let insertions = std::iter::once_with(|| document.list_insertions(key, text)).flatten();
        (document.find_editable_value(key).into_iter().flat_map(replace_value))
            .chain(insertions.map(|text| Self { text, removed_text: self.removed_text.clone() }))
            .chain(document.get_value(key).into_iter().flat_map(replace_value))
            .find(is_exact)
    }
}

fn escape_text(text: &str) -> String {
    escape_separators(&fields::escape_value(text))
}

/// Formats a line that is parsed as the value `text` of `key`.
pub fn format_field_line(key: StatusKey, text: &str) -> String {
    format!("{}: {}\n", key.label(), escape_text(text))
}

impl StatusDocument<'_> {
    /// The current value of `key`, unless it has a related label or is a record of the past.
    fn find_editable_value(&self, key: StatusKey) -> Option<&StatusValue<'_>> {
        self.get_value(key).filter(|value| {
            value.label_match < LabelMatch::Related
                && matches!(self.get_scope(value, None), ValueScope::Undated | ValueScope::Entry(0))
        })
    }

    fn get_byte_span(&self, line_indexes: &Range<usize>) -> Range<usize> {
        self.outline.lines[line_indexes.start].span.start..self.outline.lines[line_indexes.end - 1].span.end
    }

    /// Whether replacing `value` removes only one line of text that is unambiguously the value of its key.
    fn is_disposable(&self, value: &StatusValue) -> bool {
        let texts: Vec<&str> = value.spans.iter().map(|span| self.outline.source[span.clone()].trim()).collect();
        let line_count = match value.syntax {
            ValueSyntax::FrontMatter(_) => value.line_indexes.len(),
            _ => texts.iter().map(|text| text.lines().count()).sum(),
        };
        let parsed_text = value.parse_text(&self.outline);
        if line_count > 1 || parsed_text.is_empty() {
            // The parsed text omits finished items.
            return line_count <= 1 && !texts.iter().any(|text| text.contains(char::is_alphabetic));
        }
        if value.key == StatusKey::Updated {
            // The text is not a date, so it is a note or a placeholder.
            return !parsed_text.contains(char::is_alphanumeric) || parsed_text.eq_ignore_ascii_case("YYYY-MM-DD");
        }
        let is_duplicate = |other: &StatusValue| {
            other.key == value.key
                && !std::ptr::eq(other, value)
                && other.label_match < LabelMatch::Related
                && !other.spans.is_empty()
                && self.get_scope(other, None) == self.get_scope(value, None)
        };
        self.find_editable_value(value.key).is_some()
            && !contains_known_label(&parsed_text)
            && !self.values.iter().any(is_duplicate)
    }

    fn format_removed_text(&self, value: &StatusValue) -> String {
        if self.is_disposable(value) {
            return String::new();
        }
        let source = self.outline.source;
        format!("{}\n\n", source[self.get_byte_span(&value.line_indexes)].trim_end_matches('\n'))
    }

    /// The texts of the document in which `text` replaces `value`.
    fn list_replacements(&self, value: &StatusValue, text: &str) -> Vec<String> {
        let source = self.outline.source;
        let escaped_text = match &value.syntax {
            ValueSyntax::FrontMatter(field) => return vec![fields::replace_value(source, field, text)],
            ValueSyntax::Cell => fields::escape_value(text).replace('|', "\\|"),
            _ => escape_text(text),
        };
        let field_line = format_field_line(value.key, text);
        let Some((span, later_spans)) = value.spans.split_first() else {
            let offset = lines::find_line_outside_comment(source, self.get_byte_span(&value.line_indexes).end);
            return [format!("\n{escaped_text}\n"), format!("\n{field_line}\n")]
                .map(|new_lines| insert_lines(source, offset, &new_lines))
                .into();
        };
        let new_texts = if matches!(value.syntax, ValueSyntax::Section) {
            let old_text = &source[span.clone()];
            let item = lines::strip_list_marker(old_text.trim_start()).filter(|_| !text.is_empty());
            let marker = item.map_or("", |item| &old_text[..old_text.len() - item.len()]);
            vec![format!("{marker}{escaped_text}"), field_line.trim_end().to_owned(), field_line]
        } else {
            let is_padded = source[..span.start].ends_with([' ', '\t', '\u{a0}', '|']) || text.is_empty();
            let new_text = if is_padded { escaped_text } else { format!(" {escaped_text}") };
            // A blank line keeps the next line from continuing the new value.
            vec![new_text.clone(), new_text + "\n"]
        };
        let delete_lines = |span: &Range<usize>| {
            let is_whole_line = source[..span.start].ends_with('\n') && source[span.end..].starts_with('\n');
            Splice::new(span.start..span.end + usize::from(is_whole_line), "")
        };
        let replace_spans = |new_text: String| {
            let splices = later_spans.iter().map(delete_lines).chain([Splice::new(span.clone(), new_text)]);
            apply_splices(source, splices.collect())
        };
        new_texts.into_iter().map(replace_spans).collect()
    }

    /// The texts of the document with a new field: after the field that precedes `key`, else after the title.
    fn list_insertions(&self, key: StatusKey, text: &str) -> Vec<String> {
        let source = self.outline.source;
        let siblings = StatusKey::ALL[..key as usize].iter().filter_map(|key| self.find_editable_value(*key));
        let sibling_line = siblings.max_by_key(|sibling| sibling.line_indexes.start).and_then(|sibling| {
            let offset = lines::find_line_outside_comment(source, self.get_byte_span(&sibling.line_indexes).end);
            Some((offset, self.format_like_sibling(sibling, key, text)?))
        });
        let positions =
            sibling_line.into_iter().chain([(fields::find_body_start(source), format_field_line(key, text))]);
        positions
            .flat_map(|(offset, line)| [line.clone(), line + "\n"].map(|line| insert_lines(source, offset, &line)))
            .collect()
    }

    /// Formats a line for `key` with the markup and the letter case of `sibling`.
    fn format_like_sibling(&self, sibling: &StatusValue, key: StatusKey, text: &str) -> Option<String> {
        let (source, line) = (self.outline.source, &self.outline.lines[sibling.line_indexes.start]);
        let format_label = |sibling_label: &str| {
            if sibling_label.starts_with(char::is_lowercase) { key.label().to_lowercase() } else { key.label().into() }
        };
        match &sibling.syntax {
            ValueSyntax::FrontMatter(field) => {
                let (indent, scalar) = (&line.text[..line.get_indent()], crate::document::yaml::format_scalar(text));
                Some(format!("{indent}{}: {scalar}\n", format_label(field.key)))
            }
            ValueSyntax::Line { label_span, end } => {
                let value_span = sibling.spans.first()?;
                // The sibling's emoji does not describe `key`.
                let prefix = source[line.text_start..label_span.start].replace(|c: char| !c.is_ascii() && c != '•', "");
                let prefix = if prefix.trim().is_empty() { &line.text[..line.get_indent()] } else { &prefix };
                let infix = source[label_span.end..value_span.start.min(*end)].trim_end();
                let (label, suffix) =
                    (format_label(&source[label_span.clone()]), &source[value_span.end.min(*end)..*end]);
                Some(format!("{}{label}{infix} {}{suffix}\n", prefix.replace("** ", "**"), escape_text(text)))
            }
            ValueSyntax::Cell if line.text.matches('|').count() == 3 => {
                Some(format!("| {} | {} |\n", key.label(), fields::escape_value(text).replace('|', "\\|")))
            }
            ValueSyntax::Inline => Some(format_field_line(key, text)),
            _ => None,
        }
    }
}
