//! Commits, and moves of tracked files, in the home checkout.

mod hook_fallback;
mod isolated_index;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use self::hook_fallback::CommitHook;
use self::isolated_index::IsolatedCommit;
use super::command::{GitCommand, add_pathspecs, build_literal_pathspec, run_with_index_retry, split_records};
use super::{ObjectId, Repo, as_path};
use crate::document::{PARENT_LOCK_VARIABLE, is_temporary_name};
use crate::error::{Error, Result};

/// The environment variable that is set for the hooks of a commit by [`commit_paths`].
pub const OWN_COMMIT_VARIABLE: &str = "INTERNOS_OWN_COMMIT";

#[derive(Clone, Debug, Default)]
pub struct StateCommit {
    /// The id of the new commit. `None` if there was no change to commit.
    pub id: Option<ObjectId>,
    /// The hooks that cannot run on the state branch, which has no code.
    pub skipped_hooks: Vec<CommitHook>,
}

pub struct ChangedFile {
    /// The path of the file, relative to the checkout's root.
    pub path: PathBuf,
    pub is_untracked: bool,
}

/// Commits the changes at or below the absolute `paths`, running the repository's hooks. Other staged changes
/// remain staged.
pub fn commit_paths(repo: &Repo, paths: &[PathBuf], message: &str) -> Result<StateCommit> {
    let home_lock = repo.get_home_lock_dir();
    let _lock = home_lock.lock()?;
    ensure_can_commit(repo)?;
    let changes = list_changed_files(repo, paths)?;
    if changes.is_empty() {
        return Ok(StateCommit::default());
    }
    let commit_result = match IsolatedCommit::plan(repo, &changes)? {
        Some(isolated_commit) => {
            isolated_commit.run(message).and_then(|id| reset_index_entries(repo, &changes).map(|()| id))
        }
        None => commit_with_index(repo, paths, &changes, message),
    };
    match commit_result {
        Ok(id) => Ok(StateCommit { id, skipped_hooks: Vec::new() }),
        Err(error) if repo.read_state_home().is_some_and(|state_home| state_home.checkout.as_ref() == Some(repo)) => {
            let commit = hook_fallback::retry_commit(repo, &changes, message, error)?;
            reset_index_entries(repo, &changes).map(|()| commit)
        }
        Err(error) => Err(error),
    }
}

fn commit_with_index(
    repo: &Repo,
    paths: &[PathBuf],
    changes: &[ChangedFile],
    message: &str,
) -> Result<Option<ObjectId>> {
    let iter_untracked = || changes.iter().filter(|file| file.is_untracked).map(|file| &file.path);
    let has_untracked = iter_untracked().next().is_some();
    if has_untracked {
        run_with_index_retry(|| {
            add_pathspecs(repo.build_command().args(["add", "--intent-to-add"]), iter_untracked())
        })?;
    }
    let commit_result = run_with_index_retry(|| {
        add_pathspecs(add_commit_arguments(repo, repo.build_command(), message), changes.iter().map(|file| &file.path))
    });
    if commit_result.is_err() && has_untracked {
        // Ignore a cleanup error, so that the commit's error is reported.
        let _ = run_with_index_retry(|| {
            add_pathspecs(repo.build_command().args(["rm", "--quiet", "--cached"]), iter_untracked())
        });
    }
    // Git reads a file once for the index and once for the commit. After a write between the two reads, the commit
    // contains every change but the index is stale, so only the index needs an update.
    if commit_result.is_err() && !has_untracked && equals_head(repo.build_command(), paths.iter()) {
        return reset_index_entries(repo, changes).map(|()| None);
    }
    commit_result?;
    Ok(repo.read_head()?.id)
}

fn add_commit_arguments(repo: &Repo, git: GitCommand, message: &str) -> GitCommand {
    let git = list_hook_variables(repo).into_iter().fold(git, |git, (name, value)| git.env(name, value));
    git.args(["commit", "--quiet", "--only", "--cleanup=whitespace", "--message", message])
}

fn list_hook_variables(repo: &Repo) -> [(&'static str, OsString); 3] {
    [
        // The pre-commit framework rejects every commit on a branch without its config, such as a state branch.
        ("PRE_COMMIT_ALLOW_NO_CONFIG", "1".into()),
        (OWN_COMMIT_VARIABLE, "1".into()),
        (PARENT_LOCK_VARIABLE, repo.get_home_lock_dir().path().into()),
    ]
}

fn reset_index_entries(repo: &Repo, changes: &[ChangedFile]) -> Result<()> {
    let build_reset = || repo.build_command().with_own_process_group().args(["reset", "--quiet"]);
    run_with_index_retry(|| add_pathspecs(build_reset(), changes.iter().map(|file| &file.path)))
}

/// Whether the tracked files at or below `paths` have the content that HEAD records.
fn equals_head<'a>(git: GitCommand, paths: impl Iterator<Item = &'a PathBuf>) -> bool {
    let diff = git.args(["diff", "--quiet", "--no-ext-diff", "--no-textconv", "HEAD", "--"]);
    diff.args(paths.map(|path| build_literal_pathspec(path))).run().is_ok()
}

/// Fails if a commit could be lost, would be on the wrong branch, or would interfere with an unfinished operation.
pub fn ensure_can_commit(repo: &Repo) -> Result<()> {
    let home = repo.require_work_dir()?.display();
    if let Some(operation) = repo.find_unfinished_operation()? {
        return Err(Error::refused(format!("cannot commit: {operation} is in progress in {home}"))
            .with_hint("continue or abort that operation"));
    }
    let branch = repo.read_branch()?;
    let state_home = repo.read_state_home().filter(|state_home| state_home.checkout.as_ref() == Some(repo));
    match state_home.map(|state_home| state_home.branch) {
        Some(state_branch) if branch.as_ref() != Some(&state_branch) => {
            let head = branch.map_or("a detached HEAD".to_owned(), |branch| format!("`{branch}`"));
            Err(Error::refused(format!("expected the state branch `{state_branch}` in {home}, found {head}"))
                .with_hint(format!("run `git switch {state_branch}` there")))
        }
        _ if branch.is_none() => Err(Error::refused(format!("{home} has a detached HEAD, so a commit could be lost"))
            .with_hint("run `git switch BRANCH` there")),
        _ => Ok(()),
    }
}

/// The changed files at or below the absolute `paths`.
pub fn list_changed_files(repo: &Repo, paths: &[PathBuf]) -> Result<Vec<ChangedFile>> {
    let command =
        repo.build_command().args(["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--"]);
    let stdout = command.args(paths.iter().map(|path| build_literal_pathspec(path))).run()?;
    // A trailing slash marks a nested repository. A temporary name belongs to an atomic write in progress.
    let is_file = |path: &[u8]| !(path.ends_with(b"/") || as_path(path).iter().any(is_temporary_name));
    let entries =
        split_records(&stdout).filter_map(|entry| entry.split_at_checked(3)).filter(|(_, path)| is_file(path));
    Ok(entries
        .map(|(status_code, path)| ChangedFile { path: as_path(path).to_owned(), is_untracked: status_code == b"?? " })
        .collect())
}

/// Moves the directory `from`, which contains tracked files, to `to` and stages the move.
pub fn move_tracked_directory(repo: &Repo, from: &Path, to: &Path) -> Result<()> {
    let home_lock = repo.get_home_lock_dir();
    let _lock = home_lock.lock()?;
    run_with_index_retry(|| repo.build_command().with_own_process_group().args(["mv", "--"]).args([from, to]))
}
