//! Decides whether a worktree continues an existing branch, local or remote.

use super::CreateRequest;
use crate::error::{Error, Result};
use crate::git::{self, BranchName, ObjectId, Repo, Upstream};
use crate::workspace::{CodeRepo, WorktreeName};
use crate::worktree::cache::HistoryCache;
use crate::worktree::journal::ReplacedBranch;
use crate::worktree::merge_status::{MergeStatus, MergeStatusChecker};
use crate::worktree::metadata::WorktreeMetadata;
use crate::worktree::{PROTECT_SETTING, Target, WorktreeManager};

const BACKUP_REF_PREFIX: &str = "refs/internos/replaced/";

impl ReplacedBranch {
    /// Deletes `branch`, so that its successor inherits neither its reflog nor its upstream. Backup refs keep the
    /// commits of the reflog that `successor_tip` does not contain.
    pub(super) fn delete(&self, repo: &Repo, branch: &BranchName, successor_tip: ObjectId) -> Result<()> {
        let mut tips: Vec<_> = repo.read_reflog(&branch.to_ref())?.into_iter().map(|entry| entry.id).collect();
        tips.retain(|id| repo.has_object(*id).unwrap_or(true));
        tips.extend([self.tip, successor_tip]);
        for [old_tip, new_tip] in tips.array_windows() {
            let backup_ref = format!("{BACKUP_REF_PREFIX}{old_tip}");
            if !repo.is_ancestor(*old_tip, *new_tip)? && repo.resolve_ref(&backup_ref)?.is_none() {
                repo.compare_and_swap_ref(&backup_ref, None, *old_tip, &format!("internos: replace {branch}"))?;
            }
        }
        repo.delete_ref(&branch.to_ref(), self.tip)?;
        // Ignore errors: a sandbox may protect the config, and the new branch is usable with the old entries.
        let _ = repo.remove_branch_config(branch);
        Ok(())
    }

    /// Copies `branch.NAME.description` to the new `branch`.
    pub(super) fn copy_description(&self, repo: &Repo, branch: &BranchName) {
        for (key, value) in self.config.iter().filter(|(key, _)| *key == format!("branch.{branch}.description")) {
            // Ignore errors: a read-only config still contains the entry.
            let _ = repo.add_config(key, value);
        }
    }

    /// Reverts a complete or partial [`Self::delete`], unless `branch` points to another commit.
    pub(super) fn restore(&self, repo: &Repo, branch: &BranchName) -> Result<()> {
        match repo.resolve_ref(&branch.to_ref())? {
            None => repo.compare_and_swap_ref(&branch.to_ref(), None, self.tip, "internos: restore")?,
            Some(tip) if tip != self.tip => return Ok(()),
            Some(_) => {}
        }
        // Ignore errors: a read-only config still contains the entries.
        let _ = self.config.iter().try_for_each(|(key, value)| repo.add_config(key, value));
        Ok(())
    }
}

/// The remote branches that have the name of a new branch.
#[derive(Default)]
pub(super) struct RemoteMatches {
    /// The one that the new branch continues, and its tip.
    pub continued_upstream: Option<(Upstream, ObjectId)>,
    /// The names of those that have landed or are empty.
    pub obsolete_names: Vec<String>,
}

/// Searches every remote for `branch`. Those that have landed in `target`, if it is given, are not continued. As in
/// git, `checkout.defaultRemote` chooses among several.
pub(super) fn find_remote_matches(repo: &Repo, branch: &BranchName, target: Option<&Target>) -> Result<RemoteMatches> {
    let (mut obsolete_names, mut candidates) = (Vec::new(), Vec::new());
    for (upstream, tip) in repo.list_same_name_upstreams(branch)? {
        if target.is_some_and(|target| has_landed(repo, tip, target)) {
            obsolete_names.push(upstream.get_name().to_owned());
        } else {
            candidates.push((upstream, tip));
        }
    }
    let default_remote = repo.read_config("checkout.defaultRemote")?;
    let default_index = candidates.iter().position(|(upstream, _)| Some(&upstream.remote) == default_remote.as_ref());
    if let ([(first, _), _, ..], None) = (candidates.as_slice(), default_index) {
        let names: Vec<_> = candidates.iter().map(|(upstream, _)| upstream.get_name()).collect();
        return Err(Error::refused(format!("several remotes have the branch {branch}: {}", names.join(", ")))
            .with_hint(format!(
                "choose one, as in `--base {}`, or run `git config checkout.defaultRemote {}`",
                first.get_name(),
                first.remote
            )));
    }
    Ok(RemoteMatches { continued_upstream: candidates.into_iter().nth(default_index.unwrap_or(0)), obsolete_names })
}

impl WorktreeManager {
    /// The target, if an old `branch` that has landed there may be replaced. A branch that the user named, a protected
    /// one and the target itself are always continued.
    pub(super) fn find_replacement_target(
        &self,
        code_repo: &CodeRepo,
        request: &CreateRequest,
        branch: &BranchName,
    ) -> Result<Option<Target>> {
        let repo = &code_repo.repo;
        if request.branch.is_some()
            || request.base.as_deref().is_some_and(|base| base.parse().is_ok_and(|base: BranchName| base == *branch))
            || (repo.resolve_ref(&branch.to_ref())?.is_none() && repo.list_same_name_upstreams(branch)?.is_empty())
        {
            return Ok(None);
        }
        let is_protected = self.read_settings(repo)?.get_globs(&PROTECT_SETTING)?.is_match(branch.as_str());
        Ok(self.find_target(code_repo).ok().filter(|target| !is_protected && !target.is_counterpart(branch)))
    }

    /// The present name of the branch that a workstream's removed worktree `name` was on, if it has unlanded commits.
    pub fn find_unlanded_trash_branch(&self, code_repo: &CodeRepo, name: &WorktreeName) -> Result<Option<BranchName>> {
        let repo = &code_repo.repo;
        let Ok((owner, entry)) = self.find_trash_entry(name.as_str()) else { return Ok(None) };
        let Some(branch) = entry.branch.filter(|_| owner.repo.common_dir == repo.common_dir) else { return Ok(None) };
        let branch = repo.find_renamed_branch(&branch)?.unwrap_or(branch);
        let (Some(tip), Ok(target)) = (repo.resolve_ref(&branch.to_ref())?, self.find_target(code_repo)) else {
            return Ok(None);
        };
        let is_available = !entry.declarations.is_empty() && repo.find_branch_checkout(&branch)?.is_none();
        Ok((is_available && !is_obsolete(repo, &branch, tip, &target)).then_some(branch))
    }
}

/// The local `branch` at `tip`, if it has landed in `target` or is empty.
pub(super) fn find_replaced_branch(
    repo: &Repo,
    branch: &BranchName,
    tip: ObjectId,
    target: &Target,
) -> Result<Option<ReplacedBranch>> {
    is_obsolete(repo, branch, tip, target)
        .then(|| Ok(ReplacedBranch { tip, config: repo.read_branch_config(branch)? }))
        .transpose()
}

/// Whether the merge status of `tip`, computed without a reflog, shows no unlanded commit. False on an error.
fn has_landed(repo: &Repo, tip: ObjectId, target: &Target) -> bool {
    let merge_checker = MergeStatusChecker {
        repo,
        checkout: repo,
        metadata: &WorktreeMetadata::default(),
        branch: None,
        target,
        cache: &HistoryCache::default(),
        pull_requests: &git::pull_requests::list_heads(repo).unwrap_or_default(),
    };
    let status = merge_checker.compute_status_without_reflog(tip);
    status.is_ok_and(|status| matches!(status, MergeStatus::Fresh) || status.get_method().is_some())
}

/// False if the merge status cannot be computed.
fn is_obsolete(repo: &Repo, branch: &BranchName, tip: ObjectId, target: &Target) -> bool {
    let is_on_other_branch =
        || repo.list_other_branches_containing(tip, Some(branch)).is_ok_and(|names| !names.is_empty());
    match compute_branch_status(repo, repo, &WorktreeMetadata::default(), (branch, tip), target) {
        // The reflog shows no commit, but the branch may be the only ref to its start.
        Ok(MergeStatus::Fresh) => has_landed(repo, tip, target) || is_on_other_branch(),
        status => status.is_ok_and(|status| status.get_method().is_some()),
    }
}

pub(super) fn compute_branch_status(
    repo: &Repo,
    checkout: &Repo,
    metadata: &WorktreeMetadata,
    (branch, tip): (&BranchName, ObjectId),
    target: &Target,
) -> Result<MergeStatus> {
    let merge_checker = MergeStatusChecker {
        repo,
        checkout,
        metadata,
        branch: Some(branch),
        target,
        cache: &HistoryCache::default(),
        pull_requests: &git::pull_requests::list_heads(repo)?,
    };
    merge_checker.compute_merge_status(tip)
}
