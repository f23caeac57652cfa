//! `safe.directory`: git rejects a repository that another user owns, because its config and hooks can run commands.
//! gix opens a repository with the trust level that git gives it.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use gix::sec::identity::is_path_owned_by_current_user;

use super::RepoPaths;
use crate::error::{Error, Result};
use crate::git::as_path;
use crate::git::command::GitCommand;
use crate::git::config::read_command_line_overrides;
use crate::text::quote_for_shell;

/// The repositories that have another owner and that git has accepted in this process.
static ACCEPTED_REPOS: Mutex<Vec<RepoPaths>> = Mutex::new(Vec::new());

fn is_any_repo_accepted(is_match: impl Fn(&RepoPaths) -> bool) -> bool {
    ACCEPTED_REPOS.lock().unwrap_or_else(PoisonError::into_inner).iter().any(is_match)
}

impl RepoPaths {
    /// Fails if git rejects this repository because of its owner. For the user's own primary checkout, the check is
    /// only two `lstat` calls.
    pub fn verify_owner(&self) -> Result<()> {
        let Some(foreign_path) = self.find_foreign_path() else { return Ok(()) };
        if is_any_repo_accepted(|paths| paths == self) {
            return Ok(());
        }
        // Delegate to git: the accepted patterns and the path of the system config depend on its version and build.
        let directory = self.work_dir.clone().unwrap_or_else(|| self.get_bare_root());
        let output = GitCommand::in_dir(&directory).args(["rev-parse", "--absolute-git-dir"]).capture_output()?;
        // Git skips an invalid `.git`, and may then print the git dir of an enclosing repository.
        let git_dir = as_path(output.stdout.trim_suffix(b"\n")).canonicalize();
        if output.status.success() && git_dir.is_ok_and(|git_dir| git_dir == self.git_dir) {
            ACCEPTED_REPOS.lock().unwrap_or_else(PoisonError::into_inner).push(self.clone());
            return Ok(());
        }
        let message = format!(
            "git refuses the repository at {}: {} is owned by another user",
            directory.display(),
            foreign_path.display()
        );
        let hint = format!(
            "if you trust its owner, run `git config --global --add safe.directory {}`",
            quote_for_shell(&directory)
        );
        Err(Error::refused(message).with_hint(hint))
    }

    pub(in crate::git) fn open_gix(&self, permissions: gix::open::Permissions) -> Result<gix::Repository> {
        let build_options = || {
            let options = gix::open::Options::default().permissions(permissions).open_path_as_is(true);
            let options =
                if self.is_accepted_by_git() { options.with_enforced_trust(gix::sec::Trust::Full) } else { options };
            // Replacement refs would hide the actual history. By default gix rescans the packs at most once a second,
            // and so misses objects that git has just fetched.
            options
                .cli_overrides(read_command_line_overrides())
                .config_overrides(["core.useReplaceRefs=false", "gitoxide.objects.refreshAfter=0"])
        };
        let mut repo = build_options().open(&self.git_dir)?;
        // gix treats the repository's config as untrusted while a worktree's registered path is missing, as during a
        // removal or restore. Such a worktree gets the trust level of the primary checkout.
        let is_absent = || self.is_linked() && repo.workdir().is_none_or(|path| !path.exists());
        if repo.git_dir_trust() != gix::sec::Trust::Full && is_absent() {
            let trust = build_options().open(&self.common_dir)?.git_dir_trust();
            repo = build_options().with_enforced_trust(trust).open(&self.git_dir)?;
        }
        // `work_dir` takes precedence over any `GIT_WORK_TREE` that a hook has inherited.
        if repo.workdir() != self.work_dir.as_deref() && self.work_dir.as_deref().is_some_and(Path::is_dir) {
            repo.set_workdir(self.work_dir.clone())?;
        }
        Ok(repo)
    }

    /// Whether git has accepted a checkout of this repository despite its owner, so that its config is trusted.
    fn is_accepted_by_git(&self) -> bool {
        is_any_repo_accepted(|paths| paths.common_dir == self.common_dir)
    }

    /// The directory in which git discovers this bare repository: the parent of a git dir named `.git`.
    fn get_bare_root(&self) -> PathBuf {
        self.git_dir.parent().filter(|_| self.git_dir.ends_with(".git")).unwrap_or(&self.git_dir).to_owned()
    }

    /// The first of the work tree, gitfile, git dir and common dir that neither this user nor root's SUDO_UID owns.
    fn find_foreign_path(&self) -> Option<PathBuf> {
        let mut paths: Vec<PathBuf> = self.work_dir.iter().flat_map(|root| [root.clone(), root.join(".git")]).collect();
        paths.extend([self.git_dir.clone(), self.common_dir.clone()]);
        paths.dedup();
        paths.into_iter().find(|path| matches!(is_path_owned_by_current_user(path), Ok(false)))
    }
}
