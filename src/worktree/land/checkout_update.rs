//! Moves a checked-out branch together with its index and files, or leaves all three unchanged.
//!
//! The files that will be replaced are backed up first: a filter that fails on the new version of a file may also fail
//! on the old version, so git could not restore the file.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::document::{Dir, file_tree, remove_tree};
use crate::error::{Error, Result};
use crate::git::{
    self, BranchName, ByteSlice, ObjectId, PathChange, Repo, TreeEntry, as_bytes, as_path, parse_object_id,
};
use crate::worktree::WorktreeManager;
use crate::worktree::journal::{CheckoutUpdate, Journal, JournalOperation, RecoveryOutcome};
use crate::worktree::paths::{get_private_dir, is_inside_checkout};

/// The journal key of a landing. It cannot equal a worktree's key, since no worktree name contains a tilde.
const JOURNAL_KEY: &str = "land~";
const REFLOG_MESSAGE: &str = "internos: land";

/// A [`CheckoutUpdate`] with its checkout and changes looked up.
struct ResolvedUpdate {
    checkout: Repo,
    root: PathBuf,
    old_commit: Option<ObjectId>,
    old_tree: ObjectId,
    new_tree: ObjectId,
    changes: Vec<PathChange>,
    /// The directory that stores the previous version of each file `changes[index]` under the name `index`.
    backup_directory: PathBuf,
}

impl CheckoutUpdate {
    pub(super) fn new(branch: BranchName, old_commit: Option<ObjectId>, new_commit: ObjectId) -> Self {
        Self { branch, old_commit: old_commit.map(|id| id.to_string()), new_commit }
    }

    /// Fails if the checkout cannot be updated.
    pub(super) fn check(&self, repo: &Repo) -> Result<()> {
        self.resolve(repo)?.check()
    }

    /// Updates the files, the index and the branch. Returns the updated checkout.
    pub(super) fn apply(&self, manager: &WorktreeManager, repo: &Repo) -> Result<Repo> {
        let update = self.resolve(repo)?;
        // A `git internos` commit in home holds this lock and the index lock for as long as its hooks run.
        let home_lock = repo.get_home_lock_dir();
        let lock = manager.project.root().starts_with(&update.root).then(|| home_lock.lock()).transpose()?;
        if update.checkout.read_head()?.id != update.old_commit {
            return Err(Error::failed(format!("{} moved during the landing", self.branch)).with_hint("land again"));
        }
        update.check()?;
        update.back_up_files()?;
        let journal = Journal::open(repo, JOURNAL_KEY, &JournalOperation::Land(self.clone()))?;
        let write_result = git::fast_forward::update_files(&update.checkout, update.old_tree, update.new_tree);
        // Release the lock before `advance_branch` runs the reference-transaction hook.
        drop(lock);
        let move_result = write_result.and_then(|()| {
            git::fast_forward::advance_branch(
                &update.checkout,
                &self.branch,
                update.old_commit,
                self.new_commit,
                REFLOG_MESSAGE,
            )
        });
        if let Err(error) = &move_result {
            update.roll_back().map_err(|cause| cause.with_context(format_args!("{error}; cannot undo that")))?;
        }
        journal.close()?;
        // This also deletes the backups of a run that was killed before it wrote its journal.
        remove_tree(&get_backup_root(repo))?;
        move_result.map_err(|error| {
            error.with_context(format_args!("cannot update {}, which is unchanged", update.root.display()))
        })?;
        Ok(update.checkout)
    }

    /// Completes the update if the index has every change, and otherwise undoes it.
    pub fn recover(&self, repo: &Repo) -> Result<RecoveryOutcome> {
        let tip = repo.resolve_ref(&self.branch.to_ref())?;
        let is_done = |tip: Option<ObjectId>| tip.map_or(Ok(false), |tip| repo.is_ancestor(self.new_commit, tip));
        if !repo.has_object(self.new_commit)? || is_done(tip)? || repo.find_branch_checkout(&self.branch)?.is_none() {
            remove_tree(&self.get_backup_directory(repo))?;
            return Ok(RecoveryOutcome::LandingObsolete { branch: self.branch.clone() });
        }
        let update = self.resolve(repo)?;
        // This waits for a git subprocess of the killed run that still holds `index.lock`.
        git::fast_forward::unstage_paths(&update.checkout, &[])?;
        if tip == update.old_commit && update.list_staged_paths()?.len() == update.changes.len() {
            // On a failure the branch has not moved, and the update is undone below.
            let _ = git::fast_forward::advance_branch(
                &update.checkout,
                &self.branch,
                update.old_commit,
                self.new_commit,
                REFLOG_MESSAGE,
            );
        }
        let branch = self.branch.clone();
        let outcome = if is_done(repo.resolve_ref(&branch.to_ref())?)? {
            RecoveryOutcome::LandingFinished { branch }
        } else {
            update.roll_back()?;
            RecoveryOutcome::LandingUndone { branch }
        };
        remove_tree(&update.backup_directory)?;
        Ok(outcome)
    }

    fn get_backup_directory(&self, repo: &Repo) -> PathBuf {
        get_backup_root(repo).join(self.new_commit.to_string())
    }

    fn resolve(&self, repo: &Repo) -> Result<ResolvedUpdate> {
        let branch = &self.branch;
        let checkout = repo.find_branch_checkout(branch)?;
        let checkout = checkout
            .ok_or_else(|| Error::failed(format!("{branch} is no longer checked out")).with_hint("land again"))?;
        let root = checkout.require_work_dir()?.to_owned();
        if !root.is_dir() {
            return Err(Error::refused(format!("{branch} is checked out in {}, which does not exist", root.display()))
                .with_hint("restore that worktree, or remove it"));
        }
        if let Some(operation) = checkout.find_unfinished_operation()? {
            return Err(Error::refused(format!("{operation} is in progress in {}", root.display()))
                .with_hint("finish or abort that first"));
        }
        let old_commit = self.old_commit.as_deref().map(parse_object_id).transpose()?;
        let (old_tree, new_tree) = (
            old_commit.map(|old_commit| repo.read_tree_id(old_commit)).transpose()?,
            repo.read_tree_id(self.new_commit)?,
        );
        Ok(ResolvedUpdate {
            changes: repo.diff_trees(old_tree, Some(new_tree))?,
            old_tree: old_tree.unwrap_or_else(|| ObjectId::empty_tree(new_tree.kind())),
            backup_directory: self.get_backup_directory(repo),
            checkout,
            root,
            old_commit,
            new_tree,
        })
    }
}

impl ResolvedUpdate {
    fn check(&self) -> Result<()> {
        git::fast_forward::check_file_update(&self.checkout, self.old_tree, self.new_tree, &self.changes).map_err(
            |error| {
                Error::refused(format!("cannot update {}; nothing was changed\n{error}", self.root.display()))
                    .with_hint("commit or move the files that would be overwritten, then land again")
            },
        )
    }

    /// The absolute path of `change`. `None` if the path traverses a symlink or is outside the checkout.
    fn resolve_path(&self, change: &PathChange) -> Option<PathBuf> {
        let relative_path = as_path(&change.path);
        let has_link =
            relative_path.ancestors().skip(1).any(|parent| !parent.is_empty() && self.root.join(parent).is_symlink());
        (is_inside_checkout(relative_path) && !has_link).then(|| self.root.join(relative_path))
    }

    fn get_backup_path(&self, index: usize) -> PathBuf {
        self.backup_directory.join(index.to_string())
    }

    fn back_up_files(&self) -> Result<()> {
        remove_tree(&self.backup_directory)?;
        Dir::from_root(&self.backup_directory).create()?;
        for (index, change) in self.changes.iter().enumerate() {
            if let Some(path) = self.resolve_path(change).filter(|path| file_tree::path_exists(path)) {
                file_tree::copy_file(&path, &self.get_backup_path(index))?;
            }
        }
        Ok(())
    }

    /// The changed paths whose index entry equals the new version.
    fn list_staged_paths(&self) -> Result<Vec<PathBuf>> {
        let index = self.checkout.read_index()?;
        let entries: HashMap<_, _> = index.iter_entries().collect();
        let staged_changes =
            self.changes.iter().filter(|change| entries.get(change.path.as_bstr()).copied() == change.new_entry);
        Ok(staged_changes.map(|change| as_path(&change.path).to_owned()).collect())
    }

    /// Deletes the files that the update wrote, and restores those that it replaced. A file edited afterwards is kept.
    fn roll_back(&self) -> Result<()> {
        // Skip paths that were committed after the update, since such a commit may include the staged changes.
        let head_tree = self.checkout.read_head()?.id.map(|head| self.checkout.read_tree_id(head)).transpose()?;
        let committed_changes = self.checkout.diff_trees(self.old_commit.map(|_| self.old_tree), head_tree)?;
        let committed_changes: HashSet<_> = committed_changes.iter().map(|change| &change.path).collect();
        let iter_uncommitted_changes =
            || self.changes.iter().enumerate().filter(|(_, change)| !committed_changes.contains(&change.path));
        for (index, change) in iter_uncommitted_changes() {
            // An earlier, interrupted rollback may have restored the file and so moved its backup.
            if let (Some(path), Some(new)) = (self.resolve_path(change), change.new_entry)
                && (change.old_entry.is_none() || file_tree::path_exists(&self.get_backup_path(index)))
                && change.is_file_or_link()
                && self.was_written(change, &path, new)?
            {
                remove_tree(&path)?;
                let mut parents = path.ancestors().skip(1).take_while(|parent| *parent != self.root);
                let _ = parents.try_for_each(fs::remove_dir);
            }
        }
        for (index, change) in iter_uncommitted_changes() {
            let backup = self.get_backup_path(index);
            if let Some(path) = self
                .resolve_path(change)
                .filter(|path| file_tree::path_exists(&backup) && !file_tree::path_exists(path))
            {
                Dir::from_root(path.parent().unwrap_or(&self.root)).create()?;
                // A rename needs no free space, but fails across filesystems.
                fs::rename(&backup, &path).or_else(|_| file_tree::copy_file(&backup, &path))?;
            }
        }
        git::fast_forward::unstage_paths(&self.checkout, &self.list_staged_paths()?)
    }

    /// Whether the content of `path` is the blob `new_entry` or a prefix of it.
    fn was_written(&self, change: &PathChange, path: &Path, new_entry: TreeEntry) -> Result<bool> {
        let Some(metadata) = path.symlink_metadata().ok().filter(|metadata| !metadata.is_dir()) else {
            return Ok(false);
        };
        if let Ok(link_target) = fs::read_link(path) {
            return Ok(as_bytes(&link_target) == &self.checkout.read_blob(new_entry.id)?[..]);
        }
        let may_be_prefix = metadata.len() <= self.checkout.read_blob_size(new_entry.id)?;
        let blob = if may_be_prefix { self.checkout.read_blob(new_entry.id)? } else { Vec::new() };
        Ok((may_be_prefix && fs::read(path).is_ok_and(|bytes| blob.starts_with(&bytes)))
            || self.checkout.hash_file(as_path(&change.path)).is_ok_and(|id| id == new_entry.id))
    }
}

fn get_backup_root(repo: &Repo) -> PathBuf {
    get_private_dir(repo).join("landing/backup")
}
