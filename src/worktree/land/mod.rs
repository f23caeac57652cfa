//! Landing a worktree: select its own changes, prepare the commits, verify them by content, and publish them.
//!
//! No lock is held while the first three steps run, and they write only to the object store.

mod checkout_update;
mod inherited;
mod message;
mod prepare;
mod publish;
mod select;
mod verify;

use serde::Serialize;

pub use self::prepare::{LAND_METHOD, LandMethod};
use self::publish::{PublishOutcome, Publisher};
use super::cache::HistoryCache;
use super::metadata::{WorktreeMetadata, list_published_landings};
use super::status::{NO_USAGE, ProcessSnapshot, StatusChecker};
use super::{MergeMethod, Target, Verdict, Worktree, WorktreeManager, WorktreeStatus, join_reasons};
use crate::error::{Error, Result};
use crate::git::{BranchName, ObjectId, Repo, abbreviate_id};
use crate::text::quote_for_shell;

/// The maximum number of landing attempts. An attempt is repeated only if another process has moved the destination.
const MAX_ATTEMPTS: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct LandOptions {
    /// The branch to land in, which overrides the worktree's destination.
    pub destination_branch: Option<BranchName>,
    /// Overrides `internos.landMethod`.
    pub method: Option<LandMethod>,
    pub push: bool,
    pub message: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct LandResult {
    pub name: String,
    pub target: BranchName,
    /// The new tip of `target`; `None` if `target` already contained the changes.
    pub commit: Option<String>,
    pub landed_by: Option<MergeMethod>,
    #[serde(rename = "pushed")]
    pub is_pushed: bool,
    /// The inherited commits that were excluded.
    #[serde(rename = "excluded")]
    pub excluded_commits: Vec<String>,
    /// The output of the post-merge hook.
    #[serde(skip)]
    pub hook_output: String,
}

/// Validates the tree that is about to be published, given the tips of the destination and the worktree.
pub type MergeValidator<'a> = &'a dyn Fn(&Repo, ObjectId, &[ObjectId]) -> Result<()>;

/// The inputs of one landing attempt.
struct LandingAttempt<'a> {
    manager: &'a WorktreeManager,
    repo: &'a Repo,
    worktree: &'a Worktree,
    branch: Option<&'a BranchName>,
    tip: ObjectId,
    metadata: &'a WorktreeMetadata,
    destination: &'a Target,
    options: &'a LandOptions,
}

impl WorktreeManager {
    pub fn land_worktree(
        &self,
        worktree: &Worktree,
        options: &LandOptions,
        validate: MergeValidator,
    ) -> Result<LandResult> {
        let code_repo = self.get_code_repo(worktree);
        let repo = &code_repo.repo.with_object_cache()?;
        let strategy = prepare::choose_strategy(repo, &self.read_settings(repo)?, options)?;
        let destination_name = options
            .destination_branch
            .clone()
            .or_else(|| WorktreeMetadata::read(&worktree.git_entry.git_dir).destination);
        let find_destination = || self.find_destination(worktree, destination_name.as_ref());
        let publisher = Publisher::new(self, repo, &find_destination()?, options)?;
        publisher.fetch()?;
        for _ in 0..MAX_ATTEMPTS {
            let destination = &find_destination()?;
            let processes = ProcessSnapshot::default();
            let mut checker = StatusChecker::new(self, code_repo, &processes, NO_USAGE, HistoryCache::default())?;
            checker.destination_override = Some(destination.clone());
            let mut status = checker.run_quick_checks(repo, worktree.clone());
            checker.check_files(repo, &mut status);
            let tip = self.find_landable_tip(&status, destination)?;
            let (branch, metadata) = (status.branch.as_ref(), &status.metadata);
            let attempt = LandingAttempt { manager: self, repo, worktree, branch, tip, metadata, destination, options };
            let mut result = LandResult {
                name: worktree.get_name(),
                target: destination.branch.clone(),
                commit: None,
                landed_by: status.landed_by,
                is_pushed: false,
                excluded_commits: Vec::new(),
                hook_output: String::new(),
            };
            let commit = if status.landed_by.is_some() {
                let is_unfinished = attempt.has_unfinished_update()?;
                let is_unpushed = status.find_reason(Verdict::Unpushed).is_some();
                if is_unfinished || (is_unpushed && options.push) {
                    publisher.ensure_not_diverged(destination)?;
                    publisher.ensure_no_fork_commits(destination)?;
                }
                is_unfinished.then_some(destination.newest_tip)
            } else {
                publisher.ensure_not_diverged(destination)?;
                publisher.ensure_no_fork_commits(destination)?;
                let selection = attempt.select_changes()?;
                let prepared_commit = attempt.prepare_commits(&selection, strategy)?;
                attempt.verify_result(&selection, repo.read_tree_id(prepared_commit.commit)?)?;
                attempt.ensure_not_empty(&prepared_commit, &status)?;
                validate(repo, repo.read_tree_id(prepared_commit.commit)?, &[destination.newest_tip, tip])?;
                (result.commit, result.landed_by) =
                    (Some(prepared_commit.commit.to_string()), Some(prepared_commit.method));
                result.excluded_commits =
                    selection.excluded_commits.iter().map(|commit| commit.id.to_string()).collect();
                publisher.record_landing(&attempt, &prepared_commit, result.excluded_commits.last())?;
                Some(prepared_commit.commit)
            };
            if let PublishOutcome::Done { is_pushed, hook_output } = publisher.publish(&attempt, commit)? {
                return Ok(LandResult { is_pushed, hook_output, ..result });
            }
        }
        Err(Error::failed(format!(
            "the destination of {} moved during each of {MAX_ATTEMPTS} attempts",
            worktree.get_name()
        ))
        .with_hint("run the command again"))
    }

    /// Resolves the branch `name`, or the target if `name` is `None`.
    fn find_destination(&self, worktree: &Worktree, name: Option<&BranchName>) -> Result<Target> {
        let code_repo = self.get_code_repo(worktree);
        let Some(name) = name else { return self.find_target(code_repo) };
        Target::find_by_name(&code_repo.repo, name)?.ok_or_else(|| {
            Error::failed(format!("cannot land {}: the branch `{name}` does not exist", worktree.get_name()))
                .with_hint("pass a local branch or REMOTE/BRANCH to --into")
        })
    }

    fn find_landable_tip(&self, status: &WorktreeStatus, destination: &Target) -> Result<ObjectId> {
        let (name, git_entry) = (&status.name, &status.worktree.git_entry);
        let refuse =
            |reason: String, hint: &str| Err(Error::refused(format!("cannot land {name}: {reason}")).with_hint(hint));
        if self.project.root().starts_with(&git_entry.path) || status.branch.as_ref() == Some(&destination.branch) {
            return refuse(
                format!("it is on the destination {} or contains the project's home", destination.branch),
                "pass a worktree that has commits on another branch",
            );
        }
        if let Some(operation) = git_entry.to_repo().find_unfinished_operation()? {
            return refuse(format!("{operation} is in progress"), "finish or abort that first");
        }
        if let Some(changes) = status.find_reason(Verdict::Dirty).filter(|_| status.is_dirty == Some(true)) {
            return refuse(format!("it has uncommitted work ({changes})"), "commit that first");
        }
        match (status.head, status.find_reason(Verdict::Missing).or(status.find_reason(Verdict::Fresh))) {
            (Some(tip), None) if status.is_dirty.is_some() => Ok(tip),
            (_, reason) => refuse(
                reason.map_or_else(|| join_reasons(&status.reasons), ToString::to_string),
                "`git internos worktree list` shows its verdict",
            ),
        }
    }
}

impl LandingAttempt<'_> {
    /// The branch, or the worktree's name when HEAD is detached.
    fn get_source_name(&self) -> String {
        self.branch.map_or_else(|| self.worktree.get_name(), ToString::to_string)
    }

    fn build_refusal(&self, cause: impl std::fmt::Display) -> Error {
        Error::refused(format!("cannot land {}: {cause}; nothing was changed", self.worktree.get_name()))
    }

    /// The git command that updates the worktree from the destination. With `replay_after`, the command replays only
    /// the later commits, since git's own merge base would reintroduce the changes that those commits removed.
    fn format_update_command(&self, replay_after: Option<ObjectId>) -> String {
        let (path, newest_ref) =
            (quote_for_shell(self.worktree.path()), quote_for_shell(self.destination.get_newest_ref_name()));
        match replay_after {
            Some(commit) => format!("git -C {path} rebase --onto {newest_ref} {}", abbreviate_id(commit)),
            None => format!("git -C {path} merge {newest_ref}"),
        }
    }

    /// Whether an earlier landing of this tip is in the upstream but not in the local destination branch.
    fn has_unfinished_update(&self) -> Result<bool> {
        let (Some(local_tip), Some(upstream_tip)) = (self.destination.local_tip, self.destination.upstream_tip) else {
            return Ok(false);
        };
        match list_published_landings(self.repo, &self.metadata.landings, upstream_tip)?
            .into_iter()
            .rfind(|landing| landing.tip == self.tip)
        {
            Some(landing) => Ok(!landing.is_published(self.repo, local_tip)?),
            None => Ok(false),
        }
    }

    fn ensure_not_empty(&self, prepared_commit: &prepare::PreparedCommit, status: &WorktreeStatus) -> Result<()> {
        let onto_commit = self.destination.newest_tip;
        let has_same_tree = self.repo.read_tree_id(prepared_commit.commit)? == self.repo.read_tree_id(onto_commit)?;
        let is_empty =
            has_same_tree && (prepared_commit.method == MergeMethod::Squash || prepared_commit.commit == onto_commit);
        if !is_empty && !self.repo.is_ancestor(self.tip, onto_commit)? {
            return Ok(());
        }
        Err(Error::refused(format!(
            "merging {} would change nothing: {}",
            self.get_source_name(),
            join_reasons(&status.reasons)
        ))
        .with_hint("if its work was reverted, revert the revert; if not, `git internos worktree remove` removes it"))
    }
}
