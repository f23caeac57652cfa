//! The changes in a commit, and which of them the size rules apply to.

use std::path::Path;

use super::size_violation::SizeViolation;
use crate::document::{MAX_FILE_BYTES, encoding};
use crate::error::{Error, Result};
use crate::git::{self, BStr, ByteSlice, ObjectId, PathChange, Repo, TreeEntry};
use crate::workspace::layout::ARCHIVE_DIR;
use crate::workspace::size::{EXTRA_FILES, LimitedFileKind, SizeLimits};
use crate::workspace::{Environment, files};

pub(super) fn read_blob_text(repo: &Repo, entry: TreeEntry) -> Result<String> {
    if !entry.is_file() {
        return Ok(String::new());
    }
    repo.ensure_blob(entry.id)?;
    if repo.read_blob_size(entry.id)? > MAX_FILE_BYTES {
        return Err(Error::failed(format!("the blob is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20))
            .with_hint("move most of its content to another file"));
    }
    Ok(encoding::decode_text_lossy(repo.read_blob(entry.id)?))
}

/// A commit that has not been created yet.
pub(super) struct ProposedCommit<'a> {
    pub repo: &'a Repo,
    root: &'a Path,
    /// The changes to the paths that differ from every parent.
    pub changes: Vec<PathChange>,
    /// The files that the commit deletes, which are possible rename sources of a new file.
    pub deletions: Vec<PathChange>,
    parent_trees: Vec<ObjectId>,
}

impl<'a> ProposedCommit<'a> {
    pub fn new(
        repo: &'a Repo,
        root: &'a Path,
        first_parent_changes: Vec<PathChange>,
        parent_trees: Vec<ObjectId>,
    ) -> Result<Self> {
        let deletions = first_parent_changes.iter().filter(|change| change.new_entry.is_none()).cloned().collect();
        let mut changes = Vec::new();
        'changes: for change in first_parent_changes {
            for tree in parent_trees.iter().skip(1) {
                if repo.find_tree_entry(*tree, change.path.as_bstr())? == change.new_entry {
                    continue 'changes;
                }
            }
            changes.push(change);
        }
        Ok(Self { repo, root, changes, deletions, parent_trees })
    }

    pub fn find_size_violations(
        &self,
        environment: &Environment,
        exists: &dyn Fn(&BStr) -> bool,
    ) -> Result<Vec<SizeViolation>> {
        let extra_globs = environment.load_settings()?.get_globs(&EXTRA_FILES)?;
        let limits = SizeLimits::from_settings(environment.load_settings()?)?;
        let mut violations = Vec::new();
        for (change, new_entry) in self.changes.iter().filter_map(|change| Some((change, change.new_entry?))) {
            let path = git::as_path(&change.path);
            let Some(kind) = classify_limited_file(path, &extra_globs, exists) else { continue };
            let text = read_blob_text(self.repo, new_entry).map_err(|error| error.with_context(&change.path))?;
            violations.extend(SizeViolation::detect(
                &limits,
                kind,
                self.root.join(path),
                &text,
                &self.read_parent_texts(change)?,
            ));
        }
        Ok(violations)
    }

    /// Returns the text of the changed file in each parent. For a new path, returns the texts of the deleted files with
    /// the same name, so that a move does not count as growth.
    pub fn read_parent_texts(&self, change: &PathChange) -> Result<Vec<String>> {
        let mut versions = Vec::new();
        for tree in &self.parent_trees {
            versions.extend(self.repo.find_tree_entry(*tree, change.path.as_bstr())?);
        }
        if versions.is_empty() {
            let name = git::as_path(&change.path).file_name();
            versions.extend(
                self.deletions
                    .iter()
                    .filter(|deletion| git::as_path(&deletion.path).file_name() == name)
                    .filter_map(|deletion| deletion.old_entry),
            );
        }
        versions
            .into_iter()
            .map(|entry| read_blob_text(self.repo, entry).map_err(|error| error.with_context(&change.path)))
            .collect()
    }
}

/// Returns the kind of limits that apply to the file at `path`, if any.
fn classify_limited_file(
    path: &Path,
    extra_globs: &globset::GlobSet,
    exists: &dyn Fn(&BStr) -> bool,
) -> Option<LimitedFileKind> {
    if !extra_globs.is_empty() && extra_globs.is_match(path) {
        return Some(LimitedFileKind::from_extra_file(path));
    }
    let (kind, dir) = (LimitedFileKind::from_file_name(path)?, path.parent()?);
    let is_in_workstream = dir.parent().is_some_and(|parent| parent.ends_with("workstreams"));
    let has_sibling = |marker: &&str| exists(git::as_bytes(&dir.join(marker)));
    (!dir.iter().any(|name| name == ARCHIVE_DIR)
        && (is_in_workstream || [files::BRIEF, "PROJECT.md"].iter().any(has_sibling)))
    .then_some(kind)
}
