//! Appends the text that leaves STATUS.md or MEMORY.md to its destination.

use std::path::{Path, PathBuf};

use jiff::civil::Date;

use super::destination::{Destination, PendingMove};
use super::{TidyMode, links};
use crate::document::{Dir, encoding};
use crate::error::{PathContext, Result};
use crate::git::{self, Repo};
use crate::text;
use crate::workspace::size::LimitedFileKind;
use crate::workspace::status::StatusEdit;
use crate::workspace::{Workstream, files};

pub(super) struct Transfer<'a> {
    dir: &'a Dir,
    repo: Option<&'a Repo>,
    kind: LimitedFileKind,
    source_name: &'a str,
    /// The source's raw text, whose line endings a new destination gets.
    raw_source_text: &'a str,
    destination: Destination,
    today: Date,
}

pub(super) struct TransferResult {
    pub diff: String,
    pub is_destination_untracked: bool,
}

/// Appends the text that `edit` removes from the STATUS.md of `workstream` to its journal, and returns the journal's
/// path. The caller holds the lock of the workstream's directory.
pub fn append_to_journal(workstream: &Workstream, edit: &StatusEdit, today: Date) -> Result<PathBuf> {
    let (dir, home) = (&workstream.dir, workstream.project.discover_home()?);
    let raw_source_text = dir.read_raw_text(files::STATUS)?.unwrap_or_default();
    let transfer = Transfer::new(dir, home.as_ref(), LimitedFileKind::Status, files::STATUS, &raw_source_text, today)?;
    transfer.append(&edit.removed_text, &edit.text, TidyMode::Write)?;
    PendingMove::remove(dir, files::STATUS)?;
    Ok(transfer.get_destination_path())
}

impl<'a> Transfer<'a> {
    pub fn new(
        dir: &'a Dir,
        repo: Option<&'a Repo>,
        kind: LimitedFileKind,
        source_name: &'a str,
        raw_source_text: &'a str,
        today: Date,
    ) -> Result<Self> {
        let destination = Destination::choose(dir, repo, kind, &dir.path().join(source_name))?;
        Ok(Self { dir, repo, kind, source_name, raw_source_text, destination, today })
    }

    pub fn get_destination_path(&self) -> PathBuf {
        self.destination.get_path()
    }

    /// Appends `moved_text` and records a [`PendingMove`], which the caller removes.
    pub fn append(&self, moved_text: &str, retained_text: &str, mode: TidyMode) -> Result<TransferResult> {
        let (source, moved_to) = (self.dir.path().join(self.source_name), self.get_destination_path());
        // `PendingMove` stores offsets into the raw text.
        let destination = &self.destination;
        let destination_text = destination.dir.read_raw_text(destination.name)?;
        let moved_text = links::append_link_definitions(moved_text, retained_text);
        let moved_text = if destination.dir == *self.dir {
            moved_text
        } else {
            links::rewrite_links_for_subdirectory(&moved_text, self.dir)
        };
        let pending_move = PendingMove::read(self.dir, self.source_name)?;
        let previous_text = destination_text.as_deref().map(|text| match &pending_move {
            Some(pending_move) => pending_move.remove_copy(text, &moved_text),
            None => text.to_owned(),
        });
        let previous_text = previous_text.filter(|text| !(text.is_empty() && pending_move.is_some()));
        let previous_raw_text = previous_text.as_deref().unwrap_or_default();
        let addition = self.format_addition(&encoding::decode_text(previous_raw_text), &moved_text);
        let ending_source = if previous_raw_text.contains('\n') { previous_raw_text } else { self.raw_source_text };
        let updated_text =
            [previous_raw_text, &encoding::encode_appended_lines(&addition, ending_source.as_bytes())].concat();
        let diff = render_file_diff(
            &moved_to,
            &encoding::decode_text(previous_raw_text),
            &encoding::decode_text(&updated_text),
        );
        let mut result = TransferResult { diff, is_destination_untracked: false };
        if mode == TidyMode::Write {
            PendingMove::new(previous_raw_text, &updated_text).write(self.dir, self.source_name)?;
            destination.write(&source, destination_text.as_deref(), &updated_text)?;
            // An existing untracked file is not staged, since `git reset --hard` would then delete its older text.
            match self.find_untracked_destination(&source, &moved_to)? {
                Some((repo, file)) if previous_text.is_none() => repo.stage_file(&file)?,
                untracked_destination => result.is_destination_untracked = untracked_destination.is_some(),
            }
        }
        Ok(result)
    }

    /// The text to append to the destination. Empty if `previous_text` already ends with an entry for `moved_text`.
    fn format_addition(&self, previous_text: &str, moved_text: &str) -> String {
        let moved_text = moved_text.trim_matches('\n');
        let entry = format!("moved from {}\n\n{moved_text}", self.source_name);
        if previous_text.trim_end_matches('\n').ends_with(&entry) {
            return String::new();
        }
        let prefix = if previous_text.is_empty() {
            let title = if self.kind == LimitedFileKind::Status { "JOURNAL" } else { "Older memory" };
            &format!("# {title} — {}\n", self.dir.get_name())
        } else if previous_text.ends_with('\n') {
            ""
        } else {
            "\n"
        };
        format!("{prefix}\n## {} — {entry}\n", self.today)
    }

    /// Returns the canonical `moved_to`, if `git commit -a` would omit it but record the removal from `source`.
    fn find_untracked_destination(&self, source: &Path, moved_to: &Path) -> Result<Option<(&Repo, PathBuf)>> {
        let Some(repo) = self.repo.filter(|repo| repo.work_dir.is_some()) else { return Ok(None) };
        let (index, moved_to) = (repo.read_index()?, moved_to.canonicalize().with_path("find", moved_to)?);
        let is_tracked = |path: &Path| {
            repo.to_relative_path(path).is_some_and(|relative_path| index.is_tracked(git::as_bytes(relative_path)))
        };
        let needs_staging = is_tracked(source) || (repo.is_ignored(&moved_to)? && !repo.is_ignored(source)?);
        Ok((needs_staging && !is_tracked(&moved_to)).then_some((repo, moved_to)))
    }
}

pub(super) fn render_file_diff(path: &Path, old_text: &str, new_text: &str) -> String {
    format!("--- {0}\n+++ {0}\n{1}", path.display(), text::format_unified_diff(old_text, new_text, 2))
}
