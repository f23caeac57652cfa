//! A commit that hides all other changes from its hooks.
//!
//! Hook managers stash unstaged changes, and restoring the stash overwrites concurrent writes. This commit uses a
//! separate index in which the other changed files are skip-worktree, so hooks stash nothing and git overwrites no
//! changed file.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{ChangedFile, add_commit_arguments, equals_head};
use crate::document::remove_file_if_present;
use crate::error::Result;
use crate::git::command::{add_pathspecs, join_with_nul, run_with_index_retry, split_records};
use crate::git::{ObjectId, Repo, as_path};

/// A file in home's git dir, protected by the home lock.
const INDEX_NAME: &str = "internos-commit-index";

/// The plan for a commit with a separate index. All paths are relative to the checkout's root.
pub(super) struct IsolatedCommit<'a> {
    repo: &'a Repo,
    /// The existing files whose content is to be committed.
    existing_paths: Vec<PathBuf>,
    /// The files of HEAD whose deletion is to be committed.
    deleted_paths: Vec<PathBuf>,
    /// The files of HEAD that may differ in the index or the working tree, and are not to be committed.
    hidden_paths: Vec<PathBuf>,
}

impl<'a> IsolatedCommit<'a> {
    /// Plans a commit of `changes`. Returns `None` if there is no other change to hide.
    pub fn plan(repo: &'a Repo, changes: &[ChangedFile]) -> Result<Option<Self>> {
        if repo.read_head()?.id.is_none() {
            return Ok(None);
        }
        let diff =
            repo.build_command().args(["diff-index", "-z", "--name-only", "--ignore-submodules", "--diff-filter=DMT"]);
        let stdout = diff.args(["HEAD", "--"]).run()?;
        let changed_paths: HashSet<&PathBuf> = changes.iter().map(|file| &file.path).collect();
        let (mut deleted_paths, hidden_paths): (Vec<_>, Vec<_>) =
            split_records(&stdout).map(|path| as_path(path).to_owned()).partition(|path| changed_paths.contains(path));
        let root = repo.require_work_dir()?;
        let exists = |path: &PathBuf| root.join(path).symlink_metadata().is_ok();
        deleted_paths.retain(|path| !exists(path));
        let existing_paths = changed_paths.into_iter().filter(|path| exists(path)).cloned().collect();
        Ok((!hidden_paths.is_empty()).then_some(Self { repo, existing_paths, deleted_paths, hidden_paths }))
    }

    /// Commits without modifying the checkout's own index. Returns `None` if HEAD already contains the changes.
    pub fn run(&self, message: &str) -> Result<Option<ObjectId>> {
        let index = self.repo.git_dir.join(INDEX_NAME);
        // A killed git process may have left a stale lock file.
        remove_file_if_present(&index.with_extension("lock"))?;
        let commit_result = self.commit_with_index(&index, message);
        remove_file_if_present(&index).and(commit_result)
    }

    fn commit_with_index(&self, index: &Path, message: &str) -> Result<Option<ObjectId>> {
        let (repo, paths) = (self.repo, || self.existing_paths.iter().chain(&self.deleted_paths));
        if paths().next().is_none() {
            return Ok(None);
        }
        // Unlike a plain `read-tree`, `--reset` keeps the stat data, so that git need not hash every file again.
        let output_option: OsString = ["--index-output=".as_ref(), index.as_os_str()].into_iter().collect();
        run_with_index_retry(|| {
            repo.build_command().with_own_process_group().args(["read-tree", "--reset"]).arg(&output_option).arg("HEAD")
        })?;
        // Without this setting, a sparse checkout clears the skip-worktree flag of every file that exists.
        let build_git_command = || {
            repo.build_command().env("GIT_INDEX_FILE", index).args(["-c", "sparse.expectFilesOutsideOfPatterns=true"])
        };
        build_git_command()
            .args(["update-index", "--skip-worktree", "-z", "--stdin"])
            .with_input(join_with_nul(&self.hidden_paths))
            .run()?;
        if !self.existing_paths.is_empty() {
            add_pathspecs(build_git_command().args(["add", "--intent-to-add", "--force"]), self.existing_paths.iter())
                .run()?;
        }
        match add_pathspecs(add_commit_arguments(repo, build_git_command(), message), paths()).run() {
            Ok(_) => Ok(repo.read_head()?.id),
            Err(_) if equals_head(build_git_command(), paths()) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
