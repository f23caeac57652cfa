//! The trash: each removed worktree has a directory `<common dir>/internos-worktrees/trash/<id>/` and a backup ref. The
//! trash is emptied only on request.

mod copies;
mod deferred_deletion;
mod entry;
mod lfs;
mod size;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

pub(super) use self::copies::{deduplicate_copies, recreate_copies, unshare_copies};
pub use self::deferred_deletion::{DELETION_COMMAND, run_deletion_job};
pub(super) use self::deferred_deletion::{DeferredDeletion, MIN_DEFERRED_FILES, wait_for_deletion};
pub(super) use self::entry::{RESTORED_REF_PREFIX, TrashEntry};
pub(super) use self::lfs::{back_up_lfs_objects, restore_lfs_objects};
pub use self::size::TreeSize;
use super::WorktreeManager;
use super::paths::{get_journal_dir, get_trash_dir};
use crate::document::paths::serialize_lossy;
use crate::document::{file_tree, remove_tree};
use crate::error::{Error, Result};
use crate::git::{self, BranchName, Repo, RepoPaths};
use crate::workspace::CodeRepo;

#[derive(Clone, Debug, Serialize)]
pub struct TrashSummary {
    pub repo: String,
    pub name: String,
    pub id: String,
    pub branch: Option<BranchName>,
    pub head: Option<String>,
    #[serde(rename = "removed")]
    pub removed_at: Timestamp,
    /// The directory of the kept files. `file_count` is their number.
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    #[serde(rename = "files")]
    pub file_count: usize,
    /// The size of the entry, including the worktree's git dir and LFS objects.
    pub bytes: u64,
    #[serde(skip)]
    pub size: TreeSize,
    #[serde(rename = "rescue_ref")]
    pub backup_ref: Option<String>,
}

impl TrashSummary {
    pub(super) fn from_entry(repo_name: &str, repo: &RepoPaths, entry: &TrashEntry) -> Self {
        let size = TreeSize::measure_entry(&entry.get_dir(repo));
        Self {
            repo: repo_name.to_owned(),
            name: entry.get_name(),
            id: entry.id.clone(),
            branch: entry.branch.clone(),
            head: entry.head.clone(),
            removed_at: entry.removed_at,
            path: entry.get_files_dir(repo),
            file_count: size.file_count,
            bytes: size.bytes,
            size,
            backup_ref: entry.head.as_ref().map(|_| entry.get_backup_ref()),
        }
    }
}

impl WorktreeManager {
    /// Reads the trash entries, oldest first. An entry that this release cannot read is skipped.
    fn read_trash_entries(&self) -> Result<Vec<(&CodeRepo, TrashEntry)>> {
        let mut entries = Vec::new();
        for code_repo in &self.repos {
            let dirs = get_trash_dir(&code_repo.repo).list_subdirectories()?;
            entries.extend(dirs.iter().filter_map(|dir| Some((code_repo, TrashEntry::read(dir.path())?))));
        }
        entries.sort_by_key(|(_, entry)| entry.removed_at);
        Ok(entries)
    }

    /// Lists and measures every entry. This also corrects the cached size of an entry whose files a user has deleted.
    pub fn list_trash(&self) -> Result<Vec<TrashSummary>> {
        let entries = self.read_trash_entries()?;
        let summaries: Vec<_> = entries
            .iter()
            .map(|(code_repo, entry)| TrashSummary::from_entry(&code_repo.name, &code_repo.repo, entry))
            .collect();
        for code_repo in &self.repos {
            let repo_summaries = summaries.iter().filter(|entry| entry.repo == code_repo.name);
            size::write_cache(
                &code_repo.repo,
                &repo_summaries.map(|entry| (entry.id.clone(), entry.size.clone())).collect(),
            );
        }
        Ok(summaries)
    }

    /// Lists the ids of the entries that still contain unchanged tracked files, because their deletion was interrupted.
    pub fn list_failed_deletions(&self) -> Result<Vec<String>> {
        let mut entries = self.read_trash_entries()?;
        entries.retain(|(code_repo, entry)| {
            deferred_deletion::lock_abandoned_job(&entry.get_dir(&code_repo.repo)).is_some()
        });
        Ok(entries.into_iter().map(|(_, entry)| entry.id).collect())
    }

    /// Finishes the interrupted deletions in the trash of `repo`.
    pub(super) fn resume_deletions(&self, repo: &RepoPaths) -> Result<()> {
        for dir in get_trash_dir(repo).list_subdirectories()? {
            // Without an entry file, the removal itself is unfinished.
            if let Some(_lock) = deferred_deletion::lock_abandoned_job(dir.path())
                && TrashEntry::read(dir.path()).is_some()
            {
                run_deletion_job(dir.path())?;
            }
        }
        Ok(())
    }

    /// The tip that `branch` had when its last worktree was removed.
    pub(super) fn find_trashed_tip(&self, repo: &RepoPaths, branch: &BranchName) -> Result<Option<git::ObjectId>> {
        let is_match = |(code_repo, entry): &(&CodeRepo, TrashEntry)| {
            code_repo.repo.common_dir == repo.common_dir && entry.branch.as_ref() == Some(branch)
        };
        self.read_trash_entries()?
            .into_iter()
            .rfind(is_match)
            .and_then(|(_, entry)| entry.head)
            .map(|id| git::parse_object_id(&id))
            .transpose()
    }

    /// The entry whose id is `name`, or the last removed worktree with that name.
    pub(super) fn find_trash_entry(&self, name: &str) -> Result<(&CodeRepo, TrashEntry)> {
        let is_match =
            |(_, entry): &(_, TrashEntry)| entry.git_name.is_some() && (entry.id == name || entry.get_name() == name);
        self.read_trash_entries()?.into_iter().rfind(is_match).ok_or_else(|| {
            Error::not_found(format!("the trash has no worktree `{name}` to restore"))
                .with_hint("`git internos worktree trash` lists its entries")
        })
    }

    /// Permanently deletes the entries that were removed at or before `cutoff`, and returns them.
    pub fn empty_trash(&self, cutoff: Timestamp) -> Result<Vec<TrashSummary>> {
        let mut deleted_entries = Vec::new();
        for (code_repo, entry) in self.read_trash_entries()?.iter().filter(|(_, entry)| entry.removed_at <= cutoff) {
            wait_for_deletion(&entry.get_dir(&code_repo.repo))?;
            let journal_dir = get_journal_dir(&code_repo.repo);
            let _lock = journal_dir.lock()?;
            // Skip an entry that a restore in progress still needs.
            if !journal_dir.path().join(format!("{}.json", entry.id)).exists() {
                deleted_entries.push(TrashSummary::from_entry(&code_repo.name, &code_repo.repo, entry));
                entry.delete(&code_repo.repo)?;
            }
        }
        Ok(deleted_entries)
    }

    /// Moves the files of the incompletely created worktree at `path` to the trash. Returns their new directory, if
    /// any.
    pub(super) fn move_remaining_files_to_trash(&self, repo: &Repo, path: &Path) -> Result<Option<PathBuf>> {
        remove_tree(&path.join(".git"))?;
        if !file_tree::path_exists(path) || std::fs::remove_dir(path).is_ok() {
            return Ok(None);
        }
        let entry = TrashEntry::new(repo, path);
        entry.save(repo)?;
        file_tree::move_tree(path, &entry.get_files_dir(repo)).map(|()| Some(entry.get_files_dir(repo)))
    }
}
