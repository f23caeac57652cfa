//! Retrying a failed commit on a state branch without the hooks that need the code.
//!
//! A hook is skipped only if it fails with the same exit status on valid input: no staged change, or a valid message.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Serialize;

use super::{ChangedFile, StateCommit, list_hook_variables};
use crate::document::{Dir, remove_tree};
use crate::error::{Error, PathContext, Result};
use crate::git::command::{GitCommand, join_with_nul};
use crate::git::{REPOSITORY_VARIABLES, Repo};

/// A directory in home's git dir, protected by the home lock.
const SCRATCH_DIR_NAME: &str = "internos-commit-retry";

const CONVENTIONAL_MESSAGE: &str = "chore: update the state files";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CommitHook {
    PreCommit,
    CommitMsg,
}

impl CommitHook {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::PreCommit => "pre-commit",
            Self::CommitMsg => "commit-msg",
        }
    }
}

/// Commits `changes` with a separate index. Returns `first_error` if no hook can be skipped.
pub(super) fn retry_commit(
    home: &Repo,
    changes: &[ChangedFile],
    message: &str,
    first_error: Error,
) -> Result<StateCommit> {
    let retry = CommitRetry { home, root: home.require_work_dir()?, scratch_dir: home.git_dir.join(SCRATCH_DIR_NAME) };
    let paths: Vec<PathBuf> = changes.iter().map(|file| file.path.clone()).collect();
    if remove_tree(&retry.scratch_dir).and_then(|()| retry.prepare_indexes(&paths)).is_err() {
        return remove_tree(&retry.scratch_dir).and(Err(first_error));
    }
    let commit_result = retry.commit(message, first_error);
    remove_tree(&retry.scratch_dir).and(commit_result)
}

/// This constant and the following ones are entry names in [`CommitRetry::scratch_dir`].
const HEAD_CHECKOUT: &str = "checkout";

const HEAD_INDEX: &str = "head-index";

const STAGED_INDEX: &str = "staged-index";

const MESSAGE_FILE: &str = "COMMIT_EDITMSG";

struct CommitRetry<'a> {
    home: &'a Repo,
    root: &'a Path,
    scratch_dir: PathBuf,
}

impl CommitRetry<'_> {
    /// Marks every file except the staged `paths` as skip-worktree, so that a hook manager stashes nothing.
    fn prepare_indexes(&self, paths: &[PathBuf]) -> Result<()> {
        let checkout = self.scratch_dir.join(HEAD_CHECKOUT);
        Dir::from_root(&checkout).create()?;
        let build_git_command = || self.build_command_in(&checkout, HEAD_INDEX);
        build_git_command().args(["read-tree", "--reset", "-u", "HEAD"]).run()?;
        let tracked_paths = build_git_command().args(["ls-files", "-z"]).run()?;
        build_git_command()
            .args(["update-index", "--skip-worktree", "-z", "--stdin"])
            .with_input(tracked_paths)
            .run()?;
        let staged_index = self.scratch_dir.join(STAGED_INDEX);
        std::fs::copy(self.scratch_dir.join(HEAD_INDEX), &staged_index).with_path("write", &staged_index)?;
        // Removing an entry clears its skip-worktree flag.
        for options in [&["--force-remove"][..], &["--add", "--remove", "--replace"]] {
            let command = self.build_command_in(self.root, STAGED_INDEX).arg("update-index").args(options);
            command.args(["-z", "--stdin"]).with_input(join_with_nul(paths)).run()?;
        }
        Ok(())
    }

    fn commit(&self, message: &str, first_error: Error) -> Result<StateCommit> {
        let mut skipped_hooks = Vec::new();
        let output = self.build_hook_command(CommitHook::PreCommit, self.root, STAGED_INDEX).capture_output()?;
        if !output.status.success() {
            // A scanner that reads the working tree fails in home whatever is staged, but passes in a checkout of HEAD.
            for work_tree in [self.root, &self.scratch_dir.join(HEAD_CHECKOUT)] {
                if self.build_hook_command(CommitHook::PreCommit, work_tree, HEAD_INDEX).capture_output()?.status
                    != output.status
                {
                    return Err(first_error);
                }
            }
            self.check_staged_files()?;
            skipped_hooks.push(CommitHook::PreCommit);
        }
        let mut message_hook = self.build_message_hook_command(message)?;
        let output = message_hook.capture_output()?;
        if !output.status.success() {
            let primary = Repo::from(self.home.get_primary());
            let primary_message = primary
                .build_command()
                .args(["log", "-1", "--no-merges", "--no-show-signature", "--format=%B"])
                .read_stdout()
                .ok();
            for valid_message in primary_message.as_deref().into_iter().chain([CONVENTIONAL_MESSAGE]) {
                if self.build_message_hook_command(valid_message)?.capture_output()?.status != output.status {
                    return Err(message_hook.build_error(&output));
                }
            }
            self.write_message(message)?;
            skipped_hooks.push(CommitHook::CommitMsg);
        }
        if skipped_hooks.is_empty() {
            return Err(first_error);
        }
        let commit = self.build_command_in(self.root, STAGED_INDEX).args(["commit", "--quiet", "--no-verify"]);
        commit.args(["--cleanup=whitespace", "--file"]).arg(self.scratch_dir.join(MESSAGE_FILE)).run()?;
        Ok(StateCommit { id: self.home.read_head()?.id, skipped_hooks })
    }

    /// Runs the check of this program's pre-commit hook, since skipping the repository's hook also skips that hook.
    fn check_staged_files(&self) -> Result<()> {
        let binary = std::env::current_exe().with_path("find", Path::new("git-internos"))?;
        let mut command = Command::new(&binary);
        for variable in REPOSITORY_VARIABLES {
            command.env_remove(variable);
        }
        command.args(["check", "--staged"]).current_dir(self.root).envs(list_hook_variables(self.home));
        let output =
            command.env("GIT_INDEX_FILE", self.scratch_dir.join(STAGED_INDEX)).output().with_path("run", &binary)?;
        if output.status.success() {
            return Ok(());
        }
        let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned();
        Err(Error::failed(format!("git internos refuses this commit: {report}"))
            .with_hint("fix that and run the command again"))
    }

    fn write_message(&self, message: &str) -> Result<PathBuf> {
        let path = self.scratch_dir.join(MESSAGE_FILE);
        std::fs::write(&path, format!("{message}\n")).with_path("write", &path).map(|()| path)
    }

    fn build_message_hook_command(&self, message: &str) -> Result<GitCommand> {
        Ok(self.build_hook_command(CommitHook::CommitMsg, self.root, STAGED_INDEX).arg(self.write_message(message)?))
    }

    fn build_hook_command(&self, hook: CommitHook, work_tree: &Path, index_name: &str) -> GitCommand {
        self.build_command_in(work_tree, index_name).args(["hook", "run", "--ignore-missing", hook.as_str(), "--"])
    }

    fn build_command_in(&self, work_tree: &Path, index_name: &str) -> GitCommand {
        let git = GitCommand::in_dir(work_tree).env("GIT_DIR", &self.home.git_dir).env("GIT_WORK_TREE", work_tree);
        let git = list_hook_variables(self.home).into_iter().fold(git, |git, (name, value)| git.env(name, value));
        git.env("GIT_INDEX_FILE", self.scratch_dir.join(index_name))
            .args(["-c", "sparse.expectFilesOutsideOfPatterns=true"])
    }
}
