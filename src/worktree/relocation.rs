//! Moved and copied repositories, whose entries, journals and trash still contain the paths of the old location.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::WorktreeManager;
use super::paths::get_journal_dir;
use super::trash::TrashEntry;
use crate::document::file_tree;
use crate::document::paths::{compute_relative_path, normalize_lexically, serialize_lossy};
use crate::error::{Error, Result};
use crate::git::{RepoPaths, WorktreeEntry};
use crate::workspace::WorktreeDir;

#[derive(Clone, Debug, Serialize)]
pub struct RepairedWorktree {
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    #[serde(serialize_with = "serialize_lossy")]
    pub previous_path: PathBuf,
}

/// Links each entry of `repo` whose worktree is missing to one of `candidates`, else to the directory that moved with
/// the repository, else to the same-named one in `worktree_dir`, else to its registered path.
pub fn repair_worktrees(
    repo: &RepoPaths,
    candidates: &[PathBuf],
    worktree_dir: Option<&WorktreeDir>,
) -> Result<Vec<RepairedWorktree>> {
    let mut git_entries = repo.list_linked_worktrees()?;
    for candidate in candidates {
        let is_match =
            |entry: &WorktreeEntry| entry.can_adopt(candidate) || (entry.path == *candidate && entry.is_present());
        if !git_entries.iter().any(is_match) {
            return Err(Error::refused(format!(
                "{} is not a moved or copied worktree of {}",
                candidate.display(),
                repo.get_top_dir().display()
            ))
            .with_hint("pass the moved or copied directory of a worktree that `git internos worktree list --all` shows as missing"));
        }
    }
    git_entries.retain(|git_entry| !git_entry.is_present());
    if git_entries.is_empty() {
        return Ok(Vec::new());
    }
    let journal_dir = get_journal_dir(repo);
    let _lock = journal_dir.lock()?;
    let mut repaired_worktrees = Vec::new();
    for git_entry in git_entries {
        let same_name_path = worktree_dir.and_then(|directory| directory.find_moved_path(&git_entry));
        let registered_path = (!git_entry.may_belong_to_original()).then(|| git_entry.path.clone());
        let inferred_paths = [git_entry.find_relocated_path(), same_name_path, registered_path];
        let mut directories = candidates.iter().cloned().chain(inferred_paths.into_iter().flatten());
        if let Some(path) = directories.find(|directory| git_entry.can_adopt(directory)) {
            git_entry.relink(&path)?;
            repaired_worktrees.push(RepairedWorktree { path, previous_path: git_entry.path });
        }
    }
    Ok(repaired_worktrees)
}

impl WorktreeManager {
    /// The directory of `git_entry`, whose `.git` file may be missing. It is never one of another repository.
    pub(super) fn find_own_directory(&self, git_entry: &WorktreeEntry) -> Option<PathBuf> {
        let is_managed = self.worktree_dir.contains(&git_entry.path) && !git_entry.is_foreign();
        let registered_path = (is_managed || git_entry.is_present()).then(|| git_entry.path.clone());
        registered_path.or_else(|| self.worktree_dir.find_moved_path(git_entry))
    }

    /// Translates `path`, which a journal of `entry` recorded while the repository was at `old_common_dir`.
    pub(super) fn relocate_path(
        &self,
        repo: &RepoPaths,
        entry: &TrashEntry,
        old_common_dir: &Path,
        path: &Path,
    ) -> Result<PathBuf> {
        if old_common_dir == repo.common_dir {
            return Ok(path.to_owned());
        }
        let is_copy = file_tree::path_exists(old_common_dir);
        let has_files = |path: &Path| {
            let is_foreign = WorktreeEntry::new(repo, path.to_owned(), PathBuf::new()).is_foreign();
            file_tree::path_exists(&entry.get_staging_path(path))
                || (file_tree::path_exists(&path.join(".git")) && (is_copy || !is_foreign))
        };
        let translated_path = normalize_lexically(&repo.common_dir.join(compute_relative_path(old_common_dir, path)));
        let candidates = [translated_path, path.to_owned()].into_iter();
        let existing_path =
            candidates.filter(|candidate| !is_copy || candidate != path).find(|candidate| has_files(candidate));
        let relocated_path = existing_path.unwrap_or_else(|| self.worktree_dir.path().join(entry.get_name()));
        if is_copy && relocated_path == path {
            return Err(Error::refused(format!(
                "the journal for {} was copied from {}, which shares this worktree directory",
                path.display(),
                old_common_dir.display()
            ))
            .with_hint("set a separate worktree directory for this copy: `git config internos.worktreeDir PATH`"));
        }
        Ok(relocated_path)
    }
}
