//! Git's entries for linked worktrees: listing, adding, locking and restoring them.

mod ownership;
mod relink;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::paths::{is_checkout_of, read_registered_path};
use super::{BranchName, Repo, RepoPaths};
use crate::document::sharing::TreeEntries;
use crate::document::{Dir, sharing};
use crate::error::{Error, PathContext, Result, ignore_not_found};

/// A file in a worktree's own git dir, so that it has the same lifetime as the entry.
const WORKSTREAM_FILE: &str = "internos-workstream";

/// One entry under `<common dir>/worktrees/`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorktreeEntry {
    /// The registered path of the checkout. It may not exist.
    pub path: PathBuf,
    pub git_dir: PathBuf,
    common_dir: PathBuf,
}

impl WorktreeEntry {
    pub fn new(repo: &RepoPaths, path: PathBuf, git_dir: PathBuf) -> Self {
        Self { path, git_dir, common_dir: repo.common_dir.clone() }
    }

    pub fn to_repo(&self) -> Repo {
        RepoPaths {
            work_dir: Some(self.path.clone()),
            git_dir: self.git_dir.clone(),
            common_dir: self.common_dir.clone(),
        }
        .into()
    }

    /// The directory's name, which identifies the worktree in commands.
    pub fn get_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Whether the checkout at `path` still links to this entry.
    pub fn is_present(&self) -> bool {
        is_checkout_of(&self.path, &self.git_dir)
    }

    /// The reason given to `git worktree lock`, which may be empty.
    pub fn read_lock_reason(&self) -> Result<Option<String>> {
        let path = self.git_dir.join("locked");
        Ok(ignore_not_found(fs::read(&path))
            .with_path("read", &path)?
            .map(|reason| String::from_utf8_lossy(&reason).trim().to_owned()))
    }

    /// Locks the entry against `git worktree prune`. Returns false if a lock with another reason exists, which is kept.
    pub fn acquire_lock(&self, reason: &str) -> Result<bool> {
        // `write_new` would recreate the directory of a deleted entry.
        self.git_dir.metadata().with_path("lock", &self.git_dir)?;
        Ok(Dir::from_root(&self.git_dir).write_new("locked", reason)?
            || self.read_lock_reason()?.as_deref() == Some(reason))
    }

    /// Removes the lock if its reason is `reason`.
    pub fn release_lock(&self, reason: &str) -> Result<()> {
        if self.read_lock_reason()?.as_deref() == Some(reason) { self.unlock() } else { Ok(()) }
    }

    pub fn unlock(&self) -> Result<()> {
        let lock_path = self.git_dir.join("locked");
        ignore_not_found(fs::remove_file(&lock_path)).map(drop).with_path("remove", &lock_path)
    }

    /// Renames the saved entry `source` to `git_dir`.
    pub fn insert_entry(&self, source: &Path) -> Result<()> {
        let worktrees_dir = Dir::from_root(self.common_dir.join("worktrees"));
        // `git worktree prune` deletes `worktrees/` whenever it is empty.
        for _ in 0..100 {
            worktrees_dir.create()?;
            if ignore_not_found(fs::rename(source, &self.git_dir)).with_path("move back", source)?.is_some() {
                return Ok(());
            }
        }
        fs::rename(source, &self.git_dir).with_path("move back", source)
    }
}

impl RepoPaths {
    /// The linked worktrees, sorted by path. Entries that another process is still writing are skipped.
    pub fn list_linked_worktrees(&self) -> Result<Vec<WorktreeEntry>> {
        let mut entries: Vec<_> =
            self.list_worktree_git_dirs()?.into_iter().filter_map(|dir| self.read_worktree_entry(dir)).collect();
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }

    /// The git dirs of the linked worktrees.
    fn list_worktree_git_dirs(&self) -> Result<Vec<PathBuf>> {
        let worktrees_dir = self.common_dir.join("worktrees");
        let entries =
            ignore_not_found(fs::read_dir(&worktrees_dir)).with_path("list", &worktrees_dir)?.into_iter().flatten();
        entries.map(|entry| Ok(entry.with_path("list", &worktrees_dir)?.path())).collect()
    }

    fn read_worktree_entry(&self, git_dir: PathBuf) -> Option<WorktreeEntry> {
        Some(WorktreeEntry::new(self, read_registered_path(&git_dir)?, git_dir))
    }

    /// The primary checkout, if there is one, and the linked worktrees, except those of another repository.
    pub fn list_checkouts(&self) -> Result<Vec<Repo>> {
        let primary = Some(Repo::from(self.get_primary())).filter(|primary| primary.work_dir.is_some());
        let linked_entries = self.list_linked_worktrees()?.into_iter().filter(|entry| !entry.is_foreign());
        Ok(primary.into_iter().chain(linked_entries.map(|entry| entry.to_repo())).collect())
    }

    /// The checkout that has `branch` checked out, or is rebasing or bisecting it. Fails if the entry refers to a
    /// worktree of another repository, which the caller would modify.
    pub fn find_branch_checkout(&self, branch: &BranchName) -> Result<Option<Repo>> {
        let is_on_branch = |checkout: &Repo| checkout.find_working_branch().as_ref() == Some(branch);
        let primary = Repo::from(self.get_primary());
        if primary.work_dir.is_some() && is_on_branch(&primary) {
            return Ok(Some(primary));
        }
        // Resolving the path of each checkout would be much slower than reading its HEAD.
        let build_paths =
            |git_dir: &Path| Self { work_dir: None, git_dir: git_dir.to_owned(), common_dir: self.common_dir.clone() };
        let matching_git_dirs =
            self.list_worktree_git_dirs()?.into_iter().filter(|git_dir| is_on_branch(&build_paths(git_dir).into()));
        match matching_git_dirs
            .filter_map(|git_dir| self.read_worktree_entry(git_dir))
            .min_by(|a, b| a.path.cmp(&b.path))
        {
            Some(entry) if entry.is_foreign() => Err(entry.build_foreign_error()),
            entry => Ok(entry.map(|entry| entry.to_repo())),
        }
    }

    /// An unused path under `worktrees/`, named `name`, with a numeric suffix if necessary.
    pub fn find_unused_git_dir(&self, name: &str) -> PathBuf {
        let names = std::iter::once(name.to_owned()).chain((1..).map(|number| format!("{name}{number}")));
        let mut candidates = names.map(|name| self.common_dir.join("worktrees").join(name));
        candidates
            .find(|candidate| candidate.symlink_metadata().is_err())
            .expect("the sequence of suffixes is infinite")
    }

    /// The name of the workstream that this worktree was created for. The BRIEF defines the binding; this name is used
    /// only to explain a missing binding.
    pub fn read_workstream_name(&self) -> Option<String> {
        fs::read_to_string(self.git_dir.join(WORKSTREAM_FILE)).ok()
    }

    pub fn write_workstream_name(&self, name: &str) -> Result<()> {
        let path = self.git_dir.join(WORKSTREAM_FILE);
        fs::write(&path, name).and_then(|()| sharing::share_path(&path)).with_path("write", &path)
    }
}

/// Registers an empty, locked worktree on `branch`. Sparse patterns and per-worktree config are copied from `repo`.
pub fn register_worktree(repo: &Repo, path: &Path, branch: &BranchName, lock_reason: &str) -> Result<WorktreeEntry> {
    let run_add = || {
        let flags = ["--quiet", "--no-checkout", "--lock", "--reason", lock_reason, "--"];
        repo.build_command()
            .with_own_process_group()
            .args(["worktree", "add"])
            .args(flags)
            .arg(path)
            .arg(branch.as_str())
            .run()
    };
    repo.create_worktree_parent(path)?;
    let mut add_result = run_add();
    // Git fails on an entry that another tool has partially written, and when `git worktree prune` deletes the new
    // entry before git has locked it. Both messages contain a path under `worktrees/`, in any locale.
    for delay_millis in [10, 40, 150, 500] {
        if add_result
            .as_ref()
            .is_err_and(|error| error.message.contains("commondir") || error.message.contains(".git/worktrees/"))
        {
            std::thread::sleep(Duration::from_millis(delay_millis));
            add_result = run_add();
        }
    }
    add_result?;
    let paths =
        RepoPaths::from_dir(path)?.ok_or_else(|| Error::failed(format!("git did not register {}", path.display())))?;
    // Git does not apply `core.sharedRepository` to the entry.
    sharing::share_tree(&paths.git_dir, TreeEntries::All);
    let entry = WorktreeEntry { path: path.to_owned(), git_dir: paths.git_dir, common_dir: paths.common_dir };
    // Ignore errors: the worktree is usable without the record, and the caller needs `entry` for a rollback.
    let _ = entry.write_owner_record();
    Ok(entry)
}

/// The creation time of the linked worktree with `git_dir`. Git writes `commondir` once, and a restore preserves it.
pub fn read_worktree_creation_time(git_dir: &Path) -> Option<SystemTime> {
    git_dir.join("commondir").metadata().and_then(|file| file.modified()).ok()
}
