//! Creating, recovering and deleting the worktree of a state branch. The caller holds the creation lock.

use std::fs;
use std::path::{Path, PathBuf};

use super::branch::{build_not_state_error, ensure_branch};
use super::discovery::{find_file, is_state_branch};
use super::in_tree::has_state_files;
use super::{ActivatedHome, HomeEvent, HomeListener, HomeOrigin, OldCopies, get_creation_lock, migration};
use crate::document::{file_tree, remove_tree};
use crate::error::{Error, PathContext, Result};
use crate::git::{self, BranchName, Repo, RepoPaths, WorktreeEntry};
use crate::workspace::{DEFAULT_WORKTREE_DIR, Environment, Project, WORKTREE_DIR};

impl Environment {
    /// Returns this environment with home in a complete checkout of `branch`, which is created if it does not exist.
    pub(super) fn ensure_home_checkout(
        &self,
        project: &Project,
        repo: &Repo,
        branch: &BranchName,
        listener: HomeListener,
    ) -> Result<Self> {
        if repo.read_state_home().is_none_or(|state_home| state_home.checkout.is_none()) {
            listener(&HomeEvent::Activated(self.create_home(project, repo, branch)?));
        }
        self.rediscover_project()
    }

    /// Deletes `home` and its branch, if this process created both and nothing was written to `home`. Returns whether
    /// they were deleted.
    pub fn delete_unused_home(&self, home: &ActivatedHome) -> Result<bool> {
        let (HomeOrigin::NewBranch(root_commit), Some((_, repo))) = (home.origin, self.find_root_project()?) else {
            return Ok(false);
        };
        let lock_directory = get_creation_lock(&repo);
        let _lock = lock_directory.lock()?;
        let entry = repo.list_linked_worktrees()?.into_iter().find(|entry| entry.path == home.path);
        let Some(entry) = entry.filter(WorktreeEntry::is_complete_home) else { return Ok(false) };
        let checkout = entry.to_repo();
        if checkout.read_head()?.id != Some(root_commit)
            || !git::state_commit::list_changed_files(&checkout, std::slice::from_ref(&home.path))?.is_empty()
            || !checkout.list_ignored_paths(&home.path)?.is_empty()
        {
            return Ok(false);
        }
        entry.deactivate_home()?;
        delete_incomplete_home(&repo, &home.path)?;
        repo.delete_ref(&home.branch.to_ref(), root_commit)?;
        Ok(true)
    }

    pub(super) fn get_home_path(&self, branch: &BranchName) -> Result<PathBuf> {
        Ok(self.resolve_worktree_dir()?.select_creation_dir()?.0.path().join(branch.as_str().replace('/', "-")))
    }

    fn create_home(&self, project: &Project, repo: &Repo, branch: &BranchName) -> Result<ActivatedHome> {
        let (path, had_home) = (self.get_home_path(branch)?, repo.read_state_home().is_some());
        let has_files = has_state_files(project.root());
        let mut home = ActivatedHome {
            branch: branch.clone(),
            origin: if had_home { HomeOrigin::Recreated } else { HomeOrigin::ExistingBranch },
            is_seeded: false,
            former_home: (has_files && !had_home).then(|| project.root().to_owned()),
            old_copies: if had_home { None } else { OldCopies::find(project.root()) },
            backup: None,
            path,
        };
        rustix::fs::access(&repo.common_dir, rustix::fs::Access::WRITE_OK)
            .with_path("write", &repo.common_dir)
            .map_err(|error| {
                error
                    .with_context("cannot create the project's home")
                    .with_hint("or run `git internos init` outside the sandbox")
            })?;
        delete_incomplete_home(repo, &home.path)?;
        let reusable_entry = recover_checkout(repo, &mut home)?;
        if let Some(entry) = reusable_entry.as_ref().filter(|entry| entry.is_complete_home()) {
            entry.activate_home(branch)?;
            return Ok(home);
        }
        if reusable_entry.is_none() {
            ensure_path_unused(&home.path)?;
        }
        let (tip, is_new_branch) = ensure_branch(project, repo, branch)?;
        if is_new_branch {
            home.origin = HomeOrigin::NewBranch(tip);
        }
        home.is_seeded = has_files && project.root() != home.path && find_file(repo, tip, Project::FILE)?.is_none();
        let result = self.populate_home(project, repo, &home, reusable_entry);
        if result.is_err() && repo.read_state_home().is_none_or(|state_home| state_home.checkout.is_none()) {
            // The next run retries a failed cleanup, so report only the original error.
            let _ = delete_incomplete_home(repo, &home.path);
            if is_new_branch && !home.path.exists() {
                let _ = repo.delete_ref(&branch.to_ref(), tip);
            }
        }
        result.map_err(|error| error.with_context(format_args!("cannot create the home {}", home.path.display())))?;
        Ok(home)
    }

    fn populate_home(
        &self,
        project: &Project,
        repo: &Repo,
        home: &ActivatedHome,
        entry: Option<WorktreeEntry>,
    ) -> Result<()> {
        let entry = match entry {
            Some(entry) => entry,
            None => {
                self.resolve_worktree_dir()?.select_creation_dir()?.0.exclude_from_status()?;
                git::state_home::check_out_home(repo, &home.path, &home.branch)?
            }
        };
        if home.is_seeded {
            migration::copy_state_files(project.root(), &home.path)?;
        }
        entry.activate_home(&home.branch)
    }
}

/// Returns the worktree of `home.branch` if it is usable, and updates `home` to describe it. Removes the entry of a
/// deleted or possibly incomplete worktree. Only this repository's entries and the directory `home.path` are written.
fn recover_checkout(repo: &Repo, home: &mut ActivatedHome) -> Result<Option<WorktreeEntry>> {
    if super::is_primary_on(repo, &home.branch) {
        return Err(build_not_state_error(&home.branch));
    }
    let mut entries = repo.list_linked_worktrees()?;
    entries.retain(|entry| {
        entry.is_complete_home() || entry.to_repo().find_working_branch().as_ref() == Some(&home.branch)
    });
    let Some(mut entry) = entries.into_iter().max_by_key(WorktreeEntry::is_complete_home) else { return Ok(None) };
    if let Some(tip) = repo.resolve_ref(&home.branch.to_ref())?.filter(|_| !entry.is_complete_home())
        && !is_state_branch(repo, tip, &home.branch)?
    {
        return Err(build_not_state_error(&home.branch));
    }
    if !entry.is_present() {
        if entry.may_belong_to_original() && entry.find_relocated_path().is_none() {
            copy_home(repo, &entry, &home.path)?;
        }
        let unlinked_path = [&home.path, &entry.path].into_iter().find(|path| entry.can_adopt(path)).cloned();
        let unlinked_path = unlinked_path.filter(|path| *path != entry.path || !entry.may_belong_to_original());
        let Some(path) = unlinked_path.or_else(|| entry.find_relocated_path()) else {
            ensure_path_unused(&home.path)?;
            return remove_tree(&entry.git_dir).map(|()| None);
        };
        entry.relink(&path)?;
        entry.path = path;
        home.origin = HomeOrigin::Relinked;
    }
    // Version 0.1.0 locked its worktree with git's default reason, and may have been killed while it copied files.
    let nested_path = Path::new(DEFAULT_WORKTREE_DIR).join(home.path.file_name().unwrap_or_default());
    let is_at_default_path = entry.path == home.path || entry.path.ends_with(nested_path);
    let may_be_interrupted = !entry.has_index() || (is_at_default_path && entry.read_lock_reason()?.is_some());
    if entry.is_complete_home() || !may_be_interrupted {
        home.path.clone_from(&entry.path);
        return Ok(Some(entry));
    }
    home.backup = Some(move_to_backup(&entry.path)?);
    home.origin = HomeOrigin::ExistingBranch;
    remove_tree(&entry.git_dir).map(|()| None)
}

/// Renames `dir` to an unused name in the same directory, and deletes its `.git` file.
fn move_to_backup(dir: &Path) -> Result<PathBuf> {
    let mut candidates = (1..).map(|number| dir.with_added_extension(format!("incomplete-{number}")));
    let backup = candidates.find(|path| path.symlink_metadata().is_err()).expect("the range is unbounded");
    fs::rename(dir, &backup).with_path("move", dir)?;
    fs::remove_file(backup.join(".git")).with_path("unlink", &backup)?;
    Ok(backup)
}

/// Deletes what an interrupted creation left at `path`. That home was never activated, so it contains only copies.
fn delete_incomplete_home(repo: &Repo, path: &Path) -> Result<()> {
    for git_dir in repo.list_incomplete_home_entries()? {
        let dot_git = path.join(".git");
        let entry = WorktreeEntry::new(repo, path.to_owned(), git_dir.clone());
        if entry.is_present() || entry.can_adopt(path) {
            // Delete `.git` last, so that the next run recognizes the directory if this process is killed.
            for child in fs::read_dir(path).with_path("list", path)? {
                let child = child.with_path("list", path)?.path();
                if child != dot_git {
                    remove_tree(&child)?;
                }
            }
            remove_tree(&dot_git)?;
        } else if dot_git.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0) {
            remove_tree(&dot_git)?;
        }
        remove_tree(&git_dir)?;
        // Remove home, the worktree directory and `code/`, stopping at the first that is not empty.
        let _ =
            path.ancestors().take_while(|dir| dir.starts_with(repo.get_top_dir())).take(3).try_for_each(fs::remove_dir);
    }
    Ok(())
}

fn ensure_path_unused(path: &Path) -> Result<()> {
    let is_empty = !path.is_symlink() && fs::read_dir(path).is_ok_and(|mut children| children.next().is_none());
    if is_empty || path.symlink_metadata().is_err() {
        return Ok(());
    }
    let error = Error::refused(format!("{} exists and is not this repository's home", path.display()));
    Err(if RepoPaths::from_dir(path).is_ok_and(|paths| paths.is_some()) {
        error.with_hint(format!(
            "it is another checkout; choose another directory: `git config {} PATH`",
            WORKTREE_DIR.name
        ))
    } else {
        error.with_hint("rename it and run the command again, then copy back the files that you need")
    })
}

/// Copies the worktree of `entry` to `path`, unless `path` already contains a copy. The original is not modified.
fn copy_home(repo: &Repo, entry: &WorktreeEntry, path: &Path) -> Result<()> {
    if path == entry.path {
        return Err(Error::refused(format!(
            "{} may be the home of the repository that {} was copied from",
            path.display(),
            repo.get_top_dir().display()
        ))
        .with_hint(format!(
            "if this is a copy, run `git config {} PATH`; if it was moved, run `git worktree repair`",
            WORKTREE_DIR.name
        )));
    }
    if entry.can_adopt(path) {
        return Ok(());
    }
    ensure_path_unused(path)?;
    let staging_path = path.with_file_name(".internos-home-copy");
    remove_tree(&staging_path)?;
    repo.create_worktree_parent(path)?;
    file_tree::copy_tree(&entry.path, &staging_path)?;
    fs::rename(&staging_path, path).with_path("create", path)
}
