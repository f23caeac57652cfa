//! The Objective section of a BRIEF.

use super::reflow::split_joined_fields;
use super::{Workstream, brief, files};
use crate::document::lines::{self, LineKind};
use crate::document::{fields, insert_lines, sections};
use crate::error::Result;
use crate::text::SingleLine;

const HEADING: &str = "Objective";
/// The text of a value that is not known yet.
pub(super) const PLACEHOLDER: &str = "TBD";

/// A change to the objective of an existing workstream.
#[derive(Clone, Debug)]
pub struct ObjectiveChange {
    /// The line that the new objective replaced. `None` if no text was removed.
    pub replaced_line: Option<String>,
}

impl Workstream {
    /// The first line under the BRIEF's Objective.
    pub fn read_objective(&self) -> Option<SingleLine> {
        let brief = self.read_text(files::BRIEF).ok()?;
        let body = &brief[sections::find_section(&brief, HEADING)?.body];
        let first_line = lines::scan_lines(body).find(|line| line.kind == LineKind::Text)?;
        first_line
            .parse_list_item()
            .unwrap_or(first_line.text)
            .parse()
            .ok()
            .filter(|goal: &SingleLine| goal.as_str() != PLACEHOLDER)
    }

    /// Makes `goal` the first paragraph under the BRIEF's Objective. Returns `None` if that paragraph equals `goal`.
    pub fn set_objective(&self, goal: &SingleLine) -> Result<Option<ObjectiveChange>> {
        if self.read_objective().as_ref() == Some(goal) {
            return Ok(None);
        }
        let paragraph = fields::escape_value(&escape_paragraph(goal.as_str()));
        let mut replaced_line = None;
        let is_changed = self.dir.edit(files::BRIEF, |brief| {
            let (text, line) = replace_objective(brief.unwrap_or_default(), &paragraph);
            replaced_line = line.filter(|line| line != PLACEHOLDER);
            Ok(text)
        })?;
        Ok(is_changed.then_some(ObjectiveChange { replaced_line }))
    }
}

/// Returns `brief` with `paragraph` as its objective, and the replaced line. Only a one-line paragraph is replaced: a
/// longer paragraph or a list is kept below `paragraph`.
fn replace_objective(brief: &str, paragraph: &str) -> (String, Option<String>) {
    let Some(section) = sections::find_section(brief, HEADING) else {
        let end = lines::find_line_outside_comment(brief, brief.len());
        return (insert_lines(brief, end, &format!("\n## {HEADING}\n\n{paragraph}\n")), None);
    };
    let body = lines::scan_lines(brief).filter(|line| section.body.contains(&line.span.start));
    let mut content = body.skip_while(|line| matches!(line.kind, LineKind::Blank | LineKind::Comment));
    let first_line = content.next().filter(|line| line.kind == LineKind::Text && line.parse_list_item().is_none());
    // Never replace a line such as `branch: NAME`, which binds the workstream.
    let first_line =
        first_line.filter(|line| !fields::parse_field_line(line).is_some_and(|field| brief::is_binding_field(&field)));
    match first_line.filter(|_| content.next().is_none_or(|next_line| next_line.kind != LineKind::Text)) {
        Some(line) => {
            let (prefix, suffix) = (&brief[..line.text_start], &brief[line.text_start + line.text.len()..]);
            ([prefix, paragraph, suffix].concat(), Some(line.text.trim().to_owned()))
        }
        None => {
            let offset = lines::find_line_outside_comment(brief, section.body.start);
            let separator = if brief[offset..].is_empty() || brief[offset..].starts_with('\n') { "" } else { "\n" };
            (insert_lines(brief, offset, &format!("\n{paragraph}\n{separator}")), None)
        }
    }
}

/// Escapes `text` so that it is parsed as a paragraph, never as a heading, a code fence or a binding field.
pub(super) fn escape_paragraph(text: &str) -> String {
    let has_binding_field =
        fields::parse_fields(&split_joined_fields(text)).any(|field| brief::is_binding_field(&field));
    let text = if has_binding_field { text.replacen(':', "\\:", 1) } else { text.to_owned() };
    let is_prose = lines::scan_lines(&text).all(|line| line.kind == LineKind::Text);
    if is_prose || text.starts_with('<') { text } else { format!("\\{text}") }
}
