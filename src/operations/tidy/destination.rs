//! The file that receives moved text, and the record of a move that has not finished.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::document::paths::build_ignore_pattern;
use crate::document::{Dir, Journal, compute_hex_digest};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::workspace::files;
use crate::workspace::layout::canonicalize_existing_prefix;
use crate::workspace::size::LimitedFileKind;

pub(super) struct Destination {
    pub dir: Dir,
    pub name: &'static str,
    /// Whether git ignores the source file but does not yet ignore the destination.
    needs_ignore_rule: bool,
}

impl Destination {
    /// Chooses the destination for `source`, a file in `source_dir`. If git ignores `source`, the destination is
    /// ignored too.
    pub fn choose(source_dir: &Dir, repo: Option<&Repo>, kind: LimitedFileKind, source: &Path) -> Result<Self> {
        // Resolve symlinks, since the text is stored in the target.
        let is_ignored =
            |path: &Path| repo.map_or(Ok(false), |repo| repo.is_ignored(&canonicalize_existing_prefix(path)));
        let is_source_ignored = is_ignored(source)?;
        let (dir, default_name, private_name) = match kind {
            LimitedFileKind::Memory => {
                (source_dir.resolve_child("docs")?, "memory-archive.md", "memory-archive.private.md")
            }
            LimitedFileKind::Status => {
                // internOS's allowlist ignores JOURNAL.md but tracks `docs/`, so tracked text is moved to `docs/`.
                let is_journal_ignored = !is_source_ignored && is_ignored(&source_dir.path().join(files::JOURNAL))?;
                let dir = if is_journal_ignored { source_dir.resolve_child("docs")? } else { source_dir.clone() };
                (dir, files::JOURNAL, "JOURNAL.private.md")
            }
        };
        let is_public = |name: &str| {
            let path = dir.path().join(name);
            Ok::<_, Error>(path.symlink_metadata().is_ok() && !is_ignored(&path)?)
        };
        let name = if is_source_ignored && is_public(default_name)? { private_name } else { default_name };
        let needs_ignore_rule = is_source_ignored && !is_ignored(&dir.path().join(name))?;
        if needs_ignore_rule && is_public(name)? {
            let path = dir.path().join(name);
            return Err(Error::refused(format!(
                "git ignores the source {}, but not the destination {}",
                source.display(),
                path.display()
            ))
            .with_hint("untrack and ignore the destination, or rename it; then run tidy again"));
        }
        Ok(Self { dir, name, needs_ignore_rule })
    }

    pub fn get_path(&self) -> PathBuf {
        self.dir.path().join(self.name)
    }

    /// Replaces the content `expected_text` with `text`. The file gets no group or other permissions that `source` lacks.
    pub fn write(&self, source: &Path, expected_text: Option<&str>, text: &str) -> Result<()> {
        let lock = self.dir.lock()?;
        if self.needs_ignore_rule {
            lock.append(".gitignore", "", &format!("{}\n", build_ignore_pattern(Path::new(self.name))))?;
        }
        lock.replace_with_text_from(source, self.name, expected_text.map(str::as_bytes), text.as_bytes())
    }
}

/// The range and digest of the text that an attempt appends to the destination. The text itself is not stored, since
/// the source may be private.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct PendingMove {
    start: usize,
    end: usize,
    digest: String,
}

impl PendingMove {
    /// Records the appended range. `updated_text` is `previous_text` followed by the moved text.
    pub fn new(previous_text: &str, updated_text: &str) -> Self {
        Self {
            start: previous_text.len(),
            end: updated_text.len(),
            digest: compute_hex_digest(&updated_text[previous_text.len()..], 32),
        }
    }

    pub fn read(dir: &Dir, source_name: &str) -> Result<Option<Self>> {
        get_journal(dir, source_name).read()
    }

    pub fn write(&self, dir: &Dir, source_name: &str) -> Result<()> {
        get_journal(dir, source_name).write(self)
    }

    pub fn remove(dir: &Dir, source_name: &str) -> Result<()> {
        get_journal(dir, source_name).remove()
    }

    /// Returns `destination_text` without the range that this attempt appended, if `moved_text` contains each of its
    /// lines.
    pub fn remove_copy(&self, destination_text: &str, moved_text: &str) -> String {
        let is_superseded = |copy: &&str| {
            let mut moved_lines = moved_text.lines();
            let body = copy.lines().skip_while(|line| !line.starts_with("## ")).skip(1);
            body.filter(|line| !line.trim().is_empty()).all(|line| moved_lines.any(|moved_line| moved_line == line))
        };
        let copy =
            destination_text.get(self.start..self.end).filter(|copy| compute_hex_digest(copy, 32) == self.digest);
        match copy.filter(is_superseded) {
            Some(_) => [&destination_text[..self.start], &destination_text[self.end..]].concat(),
            None => destination_text.to_owned(),
        }
    }
}

fn get_journal<'a>(dir: &'a Dir, source_name: &str) -> Journal<'a> {
    Journal::new(dir, &format!("tidy-{source_name}"))
}
