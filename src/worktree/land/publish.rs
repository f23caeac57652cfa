//! Publishes a prepared commit by compare-and-swap: tests that the destination's checkout can be updated, pushes if
//! asked, then moves the local branch and its checkout together.

use super::prepare::PreparedCommit;
use super::{LandOptions, LandingAttempt};
use crate::document::Dir;
use crate::error::{Error, ErrorKind, Result};
use crate::git::{self, ObjectId, Repo, Upstream, abbreviate_id};
use crate::text::{format_truncated_list, quote_for_shell};
use crate::worktree::journal::CheckoutUpdate;
use crate::worktree::metadata::{LandingRecord, WorktreeMetadata};
use crate::worktree::paths::get_private_dir;
use crate::worktree::{Target, WorktreeManager};

pub(super) enum PublishOutcome {
    Done {
        is_pushed: bool,
        hook_output: String,
    },
    /// The destination has moved since the commit was prepared. Nothing was changed.
    Outdated,
}

pub(super) struct Publisher<'a> {
    manager: &'a WorktreeManager,
    repo: &'a Repo,
    /// The remote branch that `--push` updates; `None` without `--push`.
    remote_branch: Option<Upstream>,
    /// The directory that only landings lock, so a hook that runs under the lock can use every other command.
    lock_directory: Dir,
}

impl<'a> Publisher<'a> {
    pub fn new(
        manager: &'a WorktreeManager,
        repo: &'a Repo,
        destination: &Target,
        options: &LandOptions,
    ) -> Result<Self> {
        let remote_branch = destination.find_remote_branch(repo)?.filter(|_| options.push);
        if options.push && remote_branch.is_none() {
            return Err(Error::failed("the repository has no remote to push to").with_hint("omit --push"));
        }
        Ok(Self { manager, repo, remote_branch, lock_directory: Dir::from_root(get_private_dir(repo).join("landing")) })
    }

    pub fn fetch(&self) -> Result<()> {
        let Some(remote_branch) = &self.remote_branch else { return Ok(()) };
        let _lock = self.lock_directory.lock()?;
        self.repo.fetch(remote_branch)
    }

    /// Records the landing for the worktree and for those that are stacked on its branch.
    pub fn record_landing(
        &self,
        attempt: &LandingAttempt,
        prepared_commit: &PreparedCommit,
        excluded_tip: Option<&String>,
    ) -> Result<()> {
        let landing_record = LandingRecord {
            tip: attempt.tip,
            destination: attempt.destination.name.clone(),
            onto_commit: attempt.destination.newest_tip,
            commit: prepared_commit.commit,
            method: prepared_commit.method,
            excluded_tip: excluded_tip.cloned(),
        };
        let branch_ref = attempt.branch.map(|branch| branch.to_ref());
        let _lock = self.lock_directory.lock()?;
        for worktree in self.repo.list_linked_worktrees()? {
            let mut metadata = WorktreeMetadata::read(&worktree.git_dir);
            if worktree.git_dir == attempt.worktree.git_entry.git_dir {
                metadata.landings.push(landing_record.clone());
            } else if branch_ref.is_some() && metadata.base_ref == branch_ref {
                metadata.base_landings.push(landing_record.clone());
            } else {
                continue;
            }
            metadata.write(&worktree.git_dir)?;
        }
        Ok(())
    }

    /// Moves the destination to `commit`. If `commit` is `None`, only pushes the commits of the local branch.
    pub fn publish(&self, attempt: &LandingAttempt, commit: Option<ObjectId>) -> Result<PublishOutcome> {
        let (repo, expected_target) = (self.repo, attempt.destination);
        let lock = self.lock_directory.lock()?;
        // Run recovery, since the landing that last held the lock may have been killed.
        self.manager.recover_operations();
        let find_current_target = || Target::find_by_name(repo, &expected_target.name);
        let is_current = |current_target: &Target| {
            (current_target.local_tip, current_target.upstream_tip)
                == (expected_target.local_tip, expected_target.upstream_tip)
        };
        if !find_current_target()?.is_some_and(|current_target| is_current(&current_target)) {
            return Ok(PublishOutcome::Outdated);
        }
        let tip = commit.unwrap_or(expected_target.newest_tip);
        let needs_push = match (&self.remote_branch, expected_target.upstream_tip) {
            (Some(_), Some(upstream_tip)) => !repo.is_ancestor(tip, upstream_tip)?,
            (remote_branch, _) => remote_branch.is_some(),
        };
        if let Some(remote_branch) = self.remote_branch.as_ref().filter(|_| needs_push) {
            if commit.is_some() {
                self.plan_update(expected_target, tip)?.iter().try_for_each(|update| update.check(repo))?;
            }
            if let Err(error) = self.choose_push_checkout(attempt, remote_branch)?.push(tip, remote_branch) {
                // The remote may have moved, or have accepted the push before the connection failed.
                let _ = repo.fetch(remote_branch);
                match repo.resolve_ref(&remote_branch.tracking_ref)? {
                    Some(upstream_tip) if repo.is_ancestor(tip, upstream_tip)? => {}
                    upstream_tip if upstream_tip != expected_target.upstream_tip => {
                        return Ok(PublishOutcome::Outdated);
                    }
                    _ => return Err(build_push_error(attempt, commit, error)),
                }
            }
        }
        let updated_checkout = match commit.map(|commit| self.update_local_branch(expected_target, commit)).transpose()
        {
            Ok(checkout) => checkout.flatten(),
            Err(error) if needs_push => {
                let divergence =
                    find_current_target()?.and_then(|current_target| self.ensure_not_diverged(&current_target).err());
                return Err(build_update_error(attempt, divergence.unwrap_or(error)));
            }
            Err(_) if !find_current_target()?.is_some_and(|current_target| is_current(&current_target)) => {
                return Ok(PublishOutcome::Outdated);
            }
            Err(error) => return Err(error),
        };
        // A bare or single-branch clone may have no refspec through which the push updated the tracking ref.
        if let Some(remote_branch) = self.remote_branch.as_ref().filter(|_| needs_push)
            && repo.resolve_ref(&remote_branch.tracking_ref)? == expected_target.upstream_tip
        {
            repo.compare_and_swap_ref(
                &remote_branch.tracking_ref,
                expected_target.upstream_tip,
                tip,
                "update by push",
            )?;
        }
        drop(lock);
        let hook_output =
            updated_checkout.map(|checkout| git::hooks::run_post_merge(&checkout)).transpose()?.unwrap_or_default();
        Ok(PublishOutcome::Done { is_pushed: needs_push, hook_output })
    }

    /// Returns the worktree, so that a pre-push hook and `push.recurseSubmodules` read the landed files. Returns the
    /// primary checkout instead if the hook exists only there, or if the remote's URL is relative to that checkout.
    fn choose_push_checkout(&self, attempt: &LandingAttempt, remote_branch: &Upstream) -> Result<Repo> {
        let worktree = attempt.worktree.git_entry.to_repo();
        let has_hook =
            |checkout: &Repo| git::hooks::find_hooks_dir(checkout).map(|directory| directory.join("pre-push").exists());
        let needs_primary =
            self.repo.has_relative_url(&remote_branch.remote)? || (!has_hook(&worktree)? && has_hook(self.repo)?);
        Ok(if needs_primary { self.repo.clone() } else { worktree })
    }

    /// Refuses a push that would copy commits from the local branch's upstream, such as a fork, to another remote.
    pub fn ensure_no_fork_commits(&self, destination: &Target) -> Result<()> {
        let repo = self.repo;
        let (Some(remote_branch), Some(upstream_tip)) = (&self.remote_branch, destination.upstream_tip) else {
            return Ok(());
        };
        let Some(tracked_upstream) = repo.find_upstream_or_default(&destination.branch)? else { return Ok(()) };
        let Some(tracked_tip) = repo.resolve_ref(&tracked_upstream.tracking_ref)? else { return Ok(()) };
        let merge_base = repo.find_merge_base(tracked_tip, destination.newest_tip)?;
        let commits = merge_base
            .map(|merge_base| repo.list_commits_between(upstream_tip, merge_base))
            .transpose()?
            .unwrap_or_default();
        if commits.is_empty() {
            return Ok(());
        }
        let (branch, name) = (&destination.branch, remote_branch.get_name());
        let ids = format_truncated_list(commits.iter().rev().map(|commit| abbreviate_id(commit.id)));
        Err(Error::refused(format!(
            "{branch} has commits of {} that a push would add to {name}: {ids}",
            tracked_upstream.get_name()
        ))
        .with_hint(format!(
            "if they belong there, push {branch} to {} first; else push the worktree's branch with git",
            remote_branch.remote
        )))
    }

    /// Moves the local branch to `commit`. Returns the updated checkout, if the branch is checked out.
    fn update_local_branch(&self, destination: &Target, commit: ObjectId) -> Result<Option<Repo>> {
        let Some(update) = self.plan_update(destination, commit)? else {
            let branch_ref = destination.branch.to_ref();
            return self
                .repo
                .compare_and_swap_ref(&branch_ref, destination.local_tip, commit, "internos: land")
                .map(|()| None);
        };
        update.apply(self.manager, self.repo).map(Some)
    }

    /// Plans the update of the destination's checkout to `commit`. `None` if the destination is not checked out.
    fn plan_update(&self, destination: &Target, commit: ObjectId) -> Result<Option<CheckoutUpdate>> {
        let is_checked_out = self.repo.find_branch_checkout(&destination.branch)?.is_some();
        Ok(is_checked_out.then(|| CheckoutUpdate::new(destination.branch.clone(), destination.local_tip, commit)))
    }

    pub fn ensure_not_diverged(&self, destination: &Target) -> Result<()> {
        let (repo, branch) = (self.repo, &destination.branch);
        let (Some(local_tip), Some(upstream)) = (destination.local_tip, &destination.upstream) else { return Ok(()) };
        if repo.is_ancestor(local_tip, destination.newest_tip)? {
            return Ok(());
        }
        // The command must work with any value of `pull.rebase`, and with uncommitted changes. A rebase would flatten
        // the merges that have landed locally.
        let has_merges =
            repo.list_commits_between(destination.newest_tip, local_tip)?.iter().any(|commit| commit.is_merge());
        let pull_command = format!(
            "pull {} --autostash {} {}",
            if has_merges { "--no-rebase --no-edit" } else { "--rebase" },
            quote_for_shell(&upstream.remote),
            quote_for_shell(upstream.remote_ref.trim_prefix("refs/heads/"))
        );
        let hint = match repo.find_branch_checkout(branch)?.and_then(|checkout| checkout.work_dir.clone()) {
            Some(directory) => {
                format!("reconcile them with `git -C {} {pull_command}`, then land again", quote_for_shell(directory))
            }
            None => {
                format!(
                    "check out {branch} in a worktree, reconcile them there with `git {pull_command}`, then land again"
                )
            }
        };
        Err(Error::refused(format!("{branch} and {} have diverged", upstream.get_name())).with_hint(hint))
    }
}

fn build_push_error(attempt: &LandingAttempt, commit: Option<ObjectId>, error: Error) -> Error {
    let (name, branch) = (attempt.worktree.get_name(), &attempt.destination.branch);
    match commit {
        Some(_) => error.with_context(format_args!("{name} has not landed, and {branch} is unchanged")),
        None => error.with_context(format_args!("{name} is in {branch}, but that is not pushed")),
    }
}

/// Builds the error for a local update that failed after the push. An accepted push is never undone.
fn build_update_error(attempt: &LandingAttempt, error: Error) -> Error {
    let (name, branch) = (attempt.worktree.get_name(), &attempt.destination.branch);
    let error =
        error.with_context(format_args!("{name} has landed on the remote, but the local {branch} was not updated"));
    Error { kind: ErrorKind::Failed, ..error }.with_hint(format!("the next landing of {name} completes this one"))
}
