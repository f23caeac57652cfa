//! The merge status of a worktree's commits in its destination.

mod changed_regions;
mod comparison;
mod containment;
mod detect;
mod path_history;
mod reflog;

use std::fmt;

use self::comparison::Comparison;
pub(super) use self::containment::{
    FileVersion, LineIndex, MAX_RENAME_CANDIDATES, contains_change, contains_text_change, find_most_similar_file,
    find_version, is_merge_result, list_additions, list_withdrawn_changes, read_text,
};
pub(super) use self::detect::{MergeDetection, detect_merge, detect_merge_or_earlier_squash, find_withdrawal};
pub(super) use self::path_history::{ChangeState, PathHistory};
pub(super) use self::reflog::{BranchActivity, BranchReflog, is_cherry_pick_entry, is_commit_entry};
use super::Target;
use super::cache::HistoryCache;
use super::metadata::{LandingRecord, MergeMethod, WorktreeMetadata, list_published_landings};
use crate::error::Result;
use crate::git::{BranchName, ObjectId, Repo, abbreviate_id, parse_object_id};
use crate::text::format_count;

/// Whether a worktree's commits have landed. `required_ref` names the ref that must contain the commits: the
/// destination's upstream, else the destination.
#[derive(Clone, Debug)]
pub enum MergeStatus {
    /// The branch has no commit of its own.
    Fresh,
    /// The commits have landed. `descendant` is set if the tip landed only as an ancestor of the `descendant` ref.
    Landed { method: MergeMethod, required_ref: String, descendant: Option<DescendantRef> },
    /// Only the local `branch` contains the commits.
    Unpushed { method: MergeMethod, required_ref: String, branch: BranchName },
    /// The commits have not landed. `detection` is `None` if there was no tip to compare with.
    Unmerged { tip: ObjectId, commit_count: usize, required_ref: String, detection: Option<MergeDetection> },
    /// The commits were not found, but a shallow clone omits part of the history that may contain them.
    HistoryTruncated { required_ref: String },
}

/// A ref whose tip is a descendant of a worktree's tip.
#[derive(Clone, Debug)]
pub enum DescendantRef {
    PullRequest { number: String },
    RemoteBranch { name: String },
}

impl MergeStatus {
    /// Returns the merge method, or `None` unless the commits have landed, at least in the local destination.
    pub fn get_method(&self) -> Option<MergeMethod> {
        match self {
            Self::Landed { method, .. } | Self::Unpushed { method, .. } => Some(*method),
            Self::Fresh | Self::Unmerged { .. } | Self::HistoryTruncated { .. } => None,
        }
    }
}

impl fmt::Display for MergeStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fresh => f.write_str("no commit of its own yet"),
            Self::Landed { method, required_ref, descendant } => {
                write!(f, "{} into {required_ref}", method.as_past_tense())?;
                match descendant {
                    Some(DescendantRef::PullRequest { number }) => write!(f, " as part of pull request {number}"),
                    Some(DescendantRef::RemoteBranch { name }) => write!(f, " as part of {name}"),
                    None => Ok(()),
                }
            }
            Self::Unpushed { method, required_ref, branch } => {
                write!(f, "{} into {branch}, but not yet in {required_ref}: push {branch}", method.as_past_tense())
            }
            Self::Unmerged { tip, commit_count, required_ref, detection } => {
                let tip = abbreviate_id(*tip);
                let commits = format!("{} up to {tip}", format_count(*commit_count, "commit"));
                match detection {
                    Some(MergeDetection::MissingChange(path)) => {
                        write!(f, "{commits}; {required_ref} lacks the change to {path}")
                    }
                    Some(MergeDetection::Reverted) => {
                        write!(f, "its changes up to {tip} were reverted in {required_ref}")
                    }
                    Some(MergeDetection::PartlyReverted(path)) => {
                        write!(f, "its change to {path} was reverted in {required_ref}")
                    }
                    Some(MergeDetection::Unrelated) => {
                        write!(f, "{commits}, with no history in common with {required_ref}")
                    }
                    _ => write!(f, "{commits}, not in {required_ref}"),
                }
            }
            Self::HistoryTruncated { required_ref } => {
                write!(f, "not found in {required_ref}, but the clone is shallow: run `git fetch --unshallow`")
            }
        }
    }
}

/// Computes the merge status of one worktree in the destination `target`.
pub(super) struct MergeStatusChecker<'a> {
    pub repo: &'a Repo,
    pub checkout: &'a Repo,
    pub metadata: &'a WorktreeMetadata,
    /// The worktree's branch. `None` if HEAD is detached.
    pub branch: Option<&'a BranchName>,
    pub target: &'a Target,
    pub cache: &'a HistoryCache,
    /// The number and tip of each fetched pull request.
    pub pull_requests: &'a [(String, ObjectId)],
}

impl MergeStatusChecker<'_> {
    /// This needs no commit walk after [`Self::compute_merge_status`] has compared `tip` with the newest target.
    pub fn count_ahead_behind(&self, tip: ObjectId) -> Result<(usize, usize)> {
        let newest_tip = self.target.newest_tip;
        if let Some(comparison) = Comparison::find_cached(self.cache, tip, newest_tip) {
            return Ok((comparison.ahead_count, comparison.behind_count));
        }
        self.cache.get_or_compute(format!("count {tip} {newest_tip}"), || self.repo.count_ahead_behind(tip, newest_tip))
    }

    pub fn compute_merge_status(&self, tip: ObjectId) -> Result<MergeStatus> {
        self.compute_status_from(BranchReflog::read(self.repo, self.checkout, self.metadata, self.branch, tip)?, tip)
    }

    /// As [`Self::compute_merge_status`], for a `tip` that has no local reflog, such as that of a remote branch.
    pub fn compute_status_without_reflog(&self, tip: ObjectId) -> Result<MergeStatus> {
        self.compute_status_from(BranchReflog::EMPTY, tip)
    }

    fn compute_status_from(&self, log: BranchReflog, tip: ObjectId) -> Result<MergeStatus> {
        // The target may have been reset after the landing, in which case only this branch contains the changes.
        let is_still_landed = |old_tip| {
            self.detect_merge_cached(old_tip, self.target.newest_tip).is_ok_and(|detection| detection.is_landed())
        };
        if log.activity == BranchActivity::AtStartCommit && log.inherited_tip.is_none_or(is_still_landed) {
            return Ok(MergeStatus::Fresh);
        }
        let (required_tip, required_ref) = self.target.get_required_tip();
        let required_ref = required_ref.to_owned();
        let detect_merge_in = |target_tip| self.detect_merge_with_reflog(&log, tip, target_tip);
        let required_detection = required_tip.map(detect_merge_in).transpose()?;
        let is_landed = required_detection.as_ref().is_some_and(MergeDetection::is_landed);
        let unpushed_tip = self.target.local_tip.filter(|local_tip| Some(*local_tip) != required_tip && !is_landed);
        let local_detection = unpushed_tip.map(detect_merge_in).transpose()?;

        // A tip that is in the target, with no commit made on the branch, was only updated from the target.
        let is_only_updated = |detection: &MergeDetection| match log.activity {
            BranchActivity::OnlyUpdated => detection.is_landed(),
            BranchActivity::Unknown => *detection == MergeDetection::Landed(MergeMethod::FastForward),
            BranchActivity::HasOwnCommits | BranchActivity::AtStartCommit => false,
        };
        if required_detection.iter().chain(&local_detection).any(is_only_updated) {
            // An update after a squash or cherry-pick removes the landed commits from the branch.
            if is_landed
                && let (Some(dropped_commit), Some(required_tip)) = (log.find_last_own_commit(), required_tip)
                && let Ok(MergeDetection::Landed(method)) = self.detect_merge_cached(dropped_commit, required_tip)
            {
                return Ok(MergeStatus::Landed { method, required_ref, descendant: None });
            }
            return Ok(MergeStatus::Fresh);
        }
        if let Some(MergeDetection::Landed(method)) = required_detection {
            return Ok(MergeStatus::Landed { method, required_ref, descendant: None });
        }
        if let Some(required_tip) = required_tip
            && let Some(MergeDetection::MissingChange(_) | MergeDetection::NoChanges) = required_detection
        {
            for (descendant, descendant_tip) in self.list_descendant_tips(tip)? {
                if let MergeDetection::Landed(method) = self.detect_merge_cached(descendant_tip, required_tip)? {
                    return Ok(MergeStatus::Landed { method, required_ref, descendant: Some(descendant) });
                }
            }
        }
        if let Some(MergeDetection::Landed(method)) = local_detection
            && !required_detection.as_ref().is_some_and(MergeDetection::is_reverted)
        {
            return Ok(MergeStatus::Unpushed { method, required_ref, branch: self.target.branch.clone() });
        }
        let detection = required_detection.or(local_detection);
        if !detection.as_ref().is_some_and(MergeDetection::is_reverted) && self.is_history_truncated(tip)? {
            return Ok(MergeStatus::HistoryTruncated { required_ref });
        }
        Ok(MergeStatus::Unmerged { tip, commit_count: self.count_ahead_behind(tip)?.0.max(1), required_ref, detection })
    }

    /// Whether a shallow clone's history ends before the merge base of `tip` and the target, and so may omit a landing.
    fn is_history_truncated(&self, tip: ObjectId) -> Result<bool> {
        let Some(target) = self.target.get_required_tip().0.or(self.target.local_tip) else {
            return self.repo.is_shallow();
        };
        let shallow_commits = self.repo.list_shallow_commits()?;
        if shallow_commits.is_empty() {
            return Ok(false);
        }
        let (own_commits, target_commits) =
            (self.repo.list_commits_between(target, tip)?, self.repo.list_commits_between(tip, target)?);
        Ok(own_commits.iter().chain(&target_commits).any(|commit| shallow_commits.contains(&commit.id)))
    }

    /// The merge status of `tip`, from the commit graph, the reflog and the worktree's metadata.
    fn detect_merge_with_reflog(&self, log: &BranchReflog, tip: ObjectId, target: ObjectId) -> Result<MergeDetection> {
        let (repo, detection) = (self.repo, self.detect_merge_cached(tip, target)?);
        let tip_landings = self.metadata.landings.iter().filter(|landing| landing.tip == tip);
        let landings = list_published_landings(repo, tip_landings, target)?;
        let (method, range) = match (&detection, landings.last()) {
            (_, Some(landing)) if self.is_overridden_by_record(&detection, landing)? => {
                (landing.method, Some((landing.onto_commit, landing.commit)))
            }
            (MergeDetection::Landed(method), _) => {
                let key = format!("dropped {tip} {target} {}", log.compute_digest());
                if let Some(lost_change) =
                    self.cache.get_or_compute(key, || self.find_lost_change_in_reflog(log, *method, tip, target))?
                {
                    return Ok(lost_change);
                }
                let is_ancestor = matches!(method, MergeMethod::FastForward | MergeMethod::Merge);
                (*method, if is_ancestor { log.find_own_range(repo, tip)? } else { None })
            }
            _ => return Ok(detection),
        };
        let Some((base, last_commit)) = range else { return Ok(MergeDetection::Landed(method)) };
        let lost_change = self.cache.get_or_compute(format!("loss {base} {last_commit} {target}"), || {
            detect::find_lost_change(repo, (base, last_commit), target)
        })?;
        Ok(lost_change.unwrap_or(MergeDetection::Landed(method)))
    }

    /// Finds a missing change in the commits that only the reflog attributes to the branch: the commits that the branch
    /// has dropped, and those that became ancestors of `target` before a later part was squashed.
    fn find_lost_change_in_reflog(
        &self,
        log: &BranchReflog,
        method: MergeMethod,
        tip: ObjectId,
        target: ObjectId,
    ) -> Result<Option<MergeDetection>> {
        let repo = self.repo;
        if let MergeMethod::Squash | MergeMethod::Rebase = method
            && let Some(fork_point) = repo.find_merge_base(tip, target)?
            && let Some(range) = log.find_own_range(repo, fork_point)?
            && let Some(revert) = detect::find_earlier_revert(repo, range, tip, target)?
        {
            return Ok(Some(revert));
        }
        find_withdrawal(repo, &log.list_dropped_commits(repo, tip)?, tip, target)
    }

    /// Whether `landing` overrides `detection`. `land` verified its result by content, with renames and exclusions that
    /// merge detection cannot reconstruct.
    fn is_overridden_by_record(&self, detection: &MergeDetection, landing: &LandingRecord) -> Result<bool> {
        if detection.is_landed() {
            return Ok(true);
        }
        // Deleting the branch must not orphan the commits that the landing excluded.
        if let Some(excluded_tip) = &landing.excluded_tip
            && self.repo.list_other_branches_containing(parse_object_id(excluded_tip)?, self.branch)?.is_empty()
        {
            return Ok(false);
        }
        Ok(!detection.is_reverted() || !self.detect_merge_cached(landing.tip, landing.commit)?.is_landed())
    }

    fn detect_merge_cached(&self, tip: ObjectId, target: ObjectId) -> Result<MergeDetection> {
        Ok(Comparison::get_or_compute(self.repo, self.cache, tip, target)?.detection)
    }

    /// The pushed branch and the pull requests whose tips are descendants of `tip`.
    fn list_descendant_tips(&self, tip: ObjectId) -> Result<Vec<(DescendantRef, ObjectId)>> {
        let pull_requests =
            self.pull_requests.iter().cloned().map(|(number, id)| (DescendantRef::PullRequest { number }, id));
        let pushed_tips = self.branch.map(|branch| self.repo.list_pushed_tips(branch)).transpose()?.unwrap_or_default();
        let remote_branches = pushed_tips.into_iter().map(|(name, id)| (DescendantRef::RemoteBranch { name }, id));
        let mut descendants = Vec::new();
        for (reference, id) in pull_requests.chain(remote_branches).filter(|(_, id)| *id != tip) {
            if self.cache.get_or_compute(format!("ancestor {tip} {id}"), || self.repo.is_ancestor(tip, id))? {
                descendants.push((reference, id));
            }
        }
        Ok(descendants)
    }
}
