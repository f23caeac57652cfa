//! The steps of `git merge --ff-only` as separate commands, so that a caller can test first, compare-and-swap the
//! branch, and run the post-merge hook outside its locks.

use std::path::{Path, PathBuf};

use super::command::{GitCommand, add_pathspecs, run_with_index_retry, split_records};
use super::{BranchName, ByteSlice, ObjectId, PathChange, Repo, as_path};
use crate::error::{Error, Result};
use crate::text::format_truncated_list;

/// Fails if a local change, or an untracked or ignored file, prevents [`update_files`]. `changes` is the diff
/// from the tree `old_commit` to the tree `new_commit`.
pub fn check_file_update(
    repo: &Repo,
    old_commit: ObjectId,
    new_commit: ObjectId,
    changes: &[PathChange],
) -> Result<()> {
    // read-tree treats a file with stale stat data as modified.
    refresh_index(repo)?;
    run_with_index_retry(|| build_read_tree(repo, old_commit, new_commit).arg("--dry-run"))?;
    // read-tree overwrites ignored files.
    let root = repo.require_work_dir()?;
    let added_files = changes.iter().filter(|change| change.old_entry.is_none() && change.is_file_or_link());
    let occupied_paths: Vec<&Path> =
        added_files.filter_map(|change| find_occupied_path(root, as_path(&change.path))).collect();
    for paths in occupied_paths.chunks(500) {
        let command = repo.build_command().args(["--literal-pathspecs", "ls-files", "--others", "-z", "--"]);
        let untracked_paths = command.args(paths).run()?;
        if !untracked_paths.is_empty() {
            let paths = format_truncated_list(split_records(&untracked_paths).map(ByteSlice::as_bstr));
            return Err(Error::refused(format!("ignored files would be overwritten: {paths}")));
        }
    }
    Ok(())
}

/// Updates the index and files from the tree `old_commit` to the tree `new_commit`, and keeps local changes to other paths. After
/// a failure the index is unchanged, but some files may have been written.
pub fn update_files(repo: &Repo, old_commit: ObjectId, new_commit: ObjectId) -> Result<()> {
    run_with_index_retry(|| build_read_tree(repo, old_commit, new_commit).with_own_process_group())
}

/// Resets the index entries of `paths` to HEAD.
pub fn unstage_paths(repo: &Repo, paths: &[PathBuf]) -> Result<()> {
    if !paths.is_empty() {
        run_with_index_retry(|| {
            add_pathspecs(build_command_without_hooks(repo).args(["reset", "--quiet"]), paths.iter())
        })?;
    }
    refresh_index(repo)
}

/// Moves the checked-out `branch` if it is still at `old_commit`, and sets ORIG_HEAD for the post-merge hook.
pub fn advance_branch(
    repo: &Repo,
    branch: &BranchName,
    old_commit: Option<ObjectId>,
    new_commit: ObjectId,
    reflog_message: &str,
) -> Result<()> {
    let expected_commit = old_commit.unwrap_or_else(|| new_commit.kind().null());
    let orig_head = old_commit.map_or_default(|old_commit| format!("update ORIG_HEAD {old_commit}\n"));
    let updates = format!("update {} {new_commit} {expected_commit}\n{orig_head}", branch.to_ref());
    repo.build_command()
        .with_own_process_group()
        .args(["update-ref", "-m", reflog_message, "--stdin"])
        .with_input(updates)
        .run()
        .map(drop)
}

fn refresh_index(repo: &Repo) -> Result<()> {
    run_with_index_retry(|| build_command_without_hooks(repo).args(["update-index", "--unmerged", "-q", "--refresh"]))
}

fn build_read_tree(repo: &Repo, old_commit: ObjectId, new_commit: ObjectId) -> GitCommand {
    let git = build_command_without_hooks(repo).args(["read-tree", "-m", "-u", "--no-recurse-submodules"]);
    git.args([old_commit.to_string(), new_commit.to_string()])
}

/// Builds a git command with hooks disabled, because the caller holds locks that a post-index-change hook could need.
fn build_command_without_hooks(repo: &Repo) -> GitCommand {
    repo.build_command().args(["-c", "core.hooksPath=/dev/null"])
}

/// Returns the relative `path` if it exists below `root`, or an ancestor of `path` that exists and is not a directory.
fn find_occupied_path<'a>(root: &Path, path: &'a Path) -> Option<&'a Path> {
    let is_occupied = |candidate: &&Path| {
        root.join(candidate).symlink_metadata().is_ok_and(|metadata| *candidate == path || !metadata.is_dir())
    };
    path.ancestors().filter(is_occupied).last()
}
