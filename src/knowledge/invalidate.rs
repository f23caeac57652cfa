//! Marks a note as invalid. The file is retained, so that `add` can warn about a new fact that repeats it.

use std::collections::BTreeSet;

use jiff::civil::Date;
use serde::Serialize;

use super::note::INVALIDATED_SECTION;
use super::{Confidence, KnowledgeStore, Note, NoteKind};
use crate::document::fact_id::FactId;
use crate::document::{fields, front_matter, insert_lines, lines, retry_on_conflict};
use crate::error::{Error, Result};
use crate::text::SingleLine;

#[derive(Clone, Debug, Serialize)]
pub struct InvalidationResult {
    #[serde(flatten)]
    pub note: Note,
    /// False if the note was already invalidated.
    #[serde(rename = "changed")]
    pub is_changed: bool,
    /// The non-invalidated facts that depend on the note, directly or transitively. They are unchanged, for the user to
    /// review.
    pub cascade: Vec<Note>,
    /// The errors of the unreadable facts, which may belong in `cascade`.
    #[serde(skip)]
    pub read_errors: Vec<Error>,
}

impl KnowledgeStore {
    pub fn invalidate_note(&self, note: &Note, reason: &SingleLine, today: Date) -> Result<InvalidationResult> {
        if reason.as_str().is_empty() {
            return Err(Error::usage("the reason is empty").with_hint("pass the evidence against the note as --reason"));
        }
        retry_on_conflict(|| self.try_invalidate_note(note, reason, today))
    }

    fn try_invalidate_note(&self, note: &Note, reason: &SingleLine, today: Date) -> Result<InvalidationResult> {
        let dir = self.get_dir(note.kind)?;
        let lock = dir.lock()?;
        let (note, original_text) = self.read_note(note.kind, note.get_file_name())?;
        let mut text = original_text.clone();
        let (cascade, read_errors) = self.find_dependents(note.id)?;
        if note.is_invalidated() {
            return Ok(InvalidationResult { note, is_changed: false, cascade, read_errors });
        }
        if note.kind == NoteKind::Fact {
            let (key, value) = ("confidence", Confidence::Invalidated.as_str());
            text = match lines::find_front_matter(&text) {
                Some(_) => front_matter::set_scalar(&text, key, value)?,
                None => fields::set_field(&text, key, "Confidence", value, &[]),
            };
        }
        let ids: Vec<String> = cascade.iter().map(Note::format_reference).collect();
        let record = format!(
            "\n## {INVALIDATED_SECTION}\n\n**Date:** {today}\n**Reason:** {}\n**Cascade:** {}\n",
            fields::escape_value(reason.as_str()),
            if ids.is_empty() { "none".to_owned() } else { ids.join(", ") },
        );
        let text = insert_lines(&text, text.len(), &record);
        let note = Note::parse(note.kind, note.path, &text)?;
        if !note.is_invalidated() {
            return Err(Error::failed(format!(
                "cannot invalidate {}: the appended section would not be parsed",
                note.path.display()
            ))
            .with_hint("close its open code block, or remove its empty `## Invalidated` section"));
        }
        lock.replace(note.get_file_name(), Some(&original_text), &text)?;
        Ok(InvalidationResult { note, is_changed: true, cascade, read_errors })
    }

    fn find_dependents(&self, dependency: Option<FactId>) -> Result<(Vec<Note>, Vec<Error>)> {
        let (mut facts, mut read_errors) = (Vec::new(), Vec::new());
        for name in if dependency.is_some() { self.list_file_names(NoteKind::Fact)? } else { Vec::new() } {
            match self.read_note(NoteKind::Fact, &name) {
                Ok((fact, _)) if fact.depends_on.is_empty() || fact.id == dependency => {}
                Ok((fact, _)) => facts.push(fact),
                Err(error) => read_errors.push(error),
            }
        }
        let mut cascade: Vec<Note> = Vec::new();
        let mut frontier: BTreeSet<FactId> = dependency.into_iter().collect();
        while !frontier.is_empty() {
            let dependents: Vec<Note> =
                facts.extract_if(.., |fact| fact.depends_on.iter().any(|id| frontier.contains(id))).collect();
            frontier = dependents.iter().filter_map(|fact| fact.id).collect();
            cascade.extend(dependents.into_iter().filter(|fact| !fact.is_invalidated()));
        }
        cascade.sort_by_key(|fact| fact.id);
        Ok((cascade, read_errors))
    }
}
