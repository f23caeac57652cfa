//! Selects a worktree's own changes: those since the last of its commits that landed or that it inherited.
//!
//! Git's own merge base precedes a squash. A merge from that base finds no difference where a later commit reverted
//! a squashed change, and so leaves that change in the destination.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use super::LandingAttempt;
use crate::error::Result;
use crate::git::{self, BString, Commit, ObjectId, ReflogEntry};
use crate::worktree::merge_status::{
    BranchReflog, LineIndex, MergeDetection, PathHistory, detect_merge, detect_merge_or_earlier_squash,
    find_withdrawal, is_cherry_pick_entry,
};
use crate::worktree::metadata::{LandingRecord, list_published_landings};

pub(super) struct ChangeSelection {
    /// The tree that the landing uses as the merge base.
    pub base_tree: ObjectId,
    /// The merge base that git computes from the commit graph.
    pub fork_point: ObjectId,
    /// The commit that precedes `commits`, if the destination does not contain that commit.
    pub replay_after: Option<ObjectId>,
    /// The commits to land, each after its parents.
    pub commits: Vec<Commit>,
    /// The inherited commits that have not landed and are excluded.
    pub excluded_commits: Vec<Commit>,
    /// The first and last commit of each part of the branch that landed earlier.
    pub landed_ranges: Vec<(ObjectId, ObjectId)>,
    /// The commits that an amendment, rebase or reset has removed from the branch.
    pub dropped_commits: Vec<Commit>,
}

impl LandingAttempt<'_> {
    pub(super) fn select_changes(&self) -> Result<ChangeSelection> {
        let (repo, tip, onto_commit) = (self.repo, self.tip, self.destination.newest_tip);
        let fork_point = repo.find_merge_base(tip, onto_commit)?.ok_or_else(|| {
            let hint = match repo.is_shallow() {
                Ok(true) => "the clone is shallow: run `git fetch --unshallow`, then land again",
                _ => "pass another branch to --into",
            };
            self.build_refusal(format_args!("it has no history in common with {}", self.destination.branch))
                .with_hint(hint)
        })?;
        let checkout = self.worktree.git_entry.to_repo();
        let log = BranchReflog::read(repo, &checkout, self.metadata, self.branch, tip)?;
        let head_reflog = checkout.read_reflog("HEAD")?;
        let candidates = repo.list_commits_between(onto_commit, tip)?;
        let candidate_ids: HashSet<ObjectId> = candidates.iter().map(|commit| commit.id).collect();
        let landings = list_published_landings(repo, &self.metadata.landings, onto_commit)?;
        let base_landings = list_published_landings(repo, &self.metadata.base_landings, onto_commit)?;

        let recorded_landings =
            landings.iter().chain(&base_landings).filter(|landing| candidate_ids.contains(&landing.tip));
        let mut landed_tips: Vec<ObjectId> = recorded_landings.clone().map(|landing| landing.tip).collect();
        // After a recorded landing, an apparent revert may be the branch's own earlier deletion.
        let has_record = !landings.is_empty() || !base_landings.is_empty();
        let is_landed = if has_record { MergeDetection::is_landed } else { MergeDetection::was_applied };
        // These tips have landed with all their ancestors.
        let mut fully_landed_tips = self.find_landed_commits(&head_reflog, &landed_tips, is_landed)?;
        fully_landed_tips.extend(self.find_landed_forks(&candidate_ids, self.list_pushed_tips()?)?);
        landed_tips.extend(&fully_landed_tips);
        fully_landed_tips
            .extend(recorded_landings.filter(|landing| landing.excluded_tip.is_none()).map(|landing| landing.tip));
        let inherited_commits = self.find_inherited_commits(&log, &head_reflog, &candidates, &fully_landed_tips)?;
        let amended_commit = self.find_landed_amendment(&log, fork_point, &landings)?;
        if let Some(amended_commit) = amended_commit {
            // Exclude the later commits: an amendment that only removes changes would be detected as landed.
            let later_commits: HashSet<ObjectId> =
                repo.list_commits_between(amended_commit, tip)?.iter().map(|commit| commit.id).collect();
            landed_tips.retain(|commit| !later_commits.contains(commit));
        }

        let mut landed_ranges = Vec::from_iter(log.find_own_range(repo, fork_point)?);
        let mut hidden_tips = [&[onto_commit][..], &inherited_commits.tips].concat();
        for last_commit in self.list_independent_commits(&landed_tips)?.into_iter().chain(amended_commit) {
            landed_ranges.extend(
                repo.list_merge_bases(last_commit, &hidden_tips)?
                    .first()
                    .map(|first_commit| (*first_commit, last_commit)),
            );
        }
        for landing in landings.iter().filter(|landing| !candidate_ids.contains(&landing.tip)) {
            if repo.is_ancestor(landing.tip, tip)? {
                landed_ranges.extend(
                    repo.find_merge_base(landing.tip, landing.onto_commit)?
                        .map(|first_commit| (first_commit, landing.tip)),
                );
            }
        }

        hidden_tips.extend(&landed_tips);
        let commits = repo.list_commits(&hidden_tips, tip)?;
        let mut bases = amended_commit
            .map_or_else(|| repo.list_merge_bases(tip, &hidden_tips), |amended_commit| Ok(vec![amended_commit]))?;
        let replay_after = bases.iter().copied().find(|base| candidate_ids.contains(base));
        // Where the branch merged the destination after a squash, that merge base already has the squashed changes.
        if bases.len() > 1 && inherited_commits.unlanded_commits.is_empty() {
            let is_in_fork =
                |base: ObjectId| detect_merge(repo, base, fork_point).is_ok_and(|detection| detection.was_applied());
            bases.retain(|base| !candidate_ids.contains(base) || !is_in_fork(*base));
        }
        let (first_commit, other_bases) = bases.split_first().unwrap_or((&fork_point, &[]));
        Ok(ChangeSelection {
            base_tree: git::merge::build_virtual_base(repo, *first_commit, other_bases)?,
            fork_point,
            replay_after: replay_after.filter(|commit| bases.contains(commit)),
            commits,
            excluded_commits: inherited_commits.unlanded_commits,
            landed_ranges,
            dropped_commits: log.list_dropped_commits(repo, tip)?,
        })
    }

    /// The newest commits after `recorded_tips` whose cumulative changes the destination has, as after a forge's
    /// squash.
    fn find_landed_commits(
        &self,
        head_reflog: &[ReflogEntry],
        recorded_tips: &[ObjectId],
        is_landed: impl Fn(&MergeDetection) -> bool,
    ) -> Result<Vec<ObjectId>> {
        let (repo, onto_commit) = (self.repo, self.destination.newest_tip);
        let candidates = repo.list_commits(&[&[onto_commit], recorded_tips].concat(), self.tip)?;
        let mut fork_points: HashMap<ObjectId, Option<ObjectId>> = HashMap::new();
        for commit in &candidates {
            let fork_point = match commit.parents[..] {
                [parent] if fork_points.contains_key(&parent) => fork_points[&parent],
                _ => repo.find_merge_base(commit.id, onto_commit)?,
            };
            fork_points.insert(commit.id, fork_point);
        }
        let mut filter = PathFilter::default();
        let (mut landed_tips, mut landed_ancestors) = (Vec::new(), HashSet::<ObjectId>::new());
        for commit in candidates.iter().rev() {
            if !landed_ancestors.contains(&commit.id) {
                let Some(fork_point) = fork_points[&commit.id] else { continue };
                if !filter.may_have_landed(self, fork_point, commit.id)?
                    || !is_landed(&detect_merge_or_earlier_squash(repo, commit.id, fork_point, onto_commit)?)
                    || (!commit.is_merge() && self.is_copied_commit(head_reflog, commit.id, fork_point)?)
                {
                    continue;
                }
                landed_tips.push(commit.id);
            }
            landed_ancestors.extend(&commit.parents);
        }
        Ok(landed_tips)
    }

    /// Whether `commit` took its changes from the destination or another branch. As the merge base, it would let a
    /// later revert on this branch remove another branch's changes.
    fn is_copied_commit(&self, head_reflog: &[ReflogEntry], commit: ObjectId, fork_point: ObjectId) -> Result<bool> {
        let repo = self.repo;
        if head_reflog.iter().any(|entry| entry.id == commit && is_cherry_pick_entry(entry)) {
            return Ok(true);
        }
        let author_time = repo.read_author_time(commit)?;
        let mut earlier_commit = self.destination.newest_tip;
        while earlier_commit != fork_point && repo.read_commit_time(earlier_commit)? >= author_time {
            match repo.read_parents(earlier_commit)?.first() {
                Some(&parent) if repo.has_object(parent)? => earlier_commit = parent,
                _ => return Ok(false),
            }
        }
        Ok(detect_merge(repo, commit, earlier_commit)?.is_landed())
    }

    /// The tips of the pushed branch and of the fetched pull requests, which may add a reviewer's commits to this
    /// branch.
    fn list_pushed_tips(&self) -> Result<Vec<ObjectId>> {
        let pushed_tips = self.branch.map(|branch| self.repo.list_pushed_tips(branch)).transpose()?.unwrap_or_default();
        Ok(pushed_tips.into_iter().chain(git::pull_requests::list_heads(self.repo)?).map(|(_, id)| id).collect())
    }

    /// The commits among `candidate_ids` at which this branch forked from one of `tips` that has landed.
    pub(super) fn find_landed_forks(
        &self,
        candidate_ids: &HashSet<ObjectId>,
        tips: Vec<ObjectId>,
    ) -> Result<Vec<ObjectId>> {
        let mut fork_points = Vec::new();
        for other_tip in tips.into_iter().filter(|other_tip| !candidate_ids.contains(other_tip)) {
            if let Some(fork_point) =
                self.repo.find_merge_base(self.tip, other_tip)?.filter(|fork_point| candidate_ids.contains(fork_point))
                && detect_merge(self.repo, other_tip, self.destination.newest_tip)?.is_landed()
            {
                fork_points.push(fork_point);
            }
        }
        Ok(fork_points)
    }

    /// The newest commit that landed and that `git commit --amend` then replaced, unless the amendment has landed too.
    fn find_landed_amendment(
        &self,
        log: &BranchReflog,
        fork_point: ObjectId,
        landings: &[&LandingRecord],
    ) -> Result<Option<ObjectId>> {
        let (repo, onto_commit) = (self.repo, self.destination.newest_tip);
        let is_recorded = |commit: ObjectId| landings.iter().any(|landing| landing.tip == commit);
        for amended_commit in log.list_amended_commits() {
            if !(is_recorded(amended_commit)
                || (repo.has_object(amended_commit)? && detect_merge(repo, amended_commit, onto_commit)?.was_applied()))
            {
                continue;
            }
            let replaced_commits = repo.list_commits_between(self.tip, amended_commit)?;
            for later_commit in repo.list_commits_between(amended_commit, self.tip)? {
                let withdrawal = find_withdrawal(repo, &replaced_commits, later_commit.id, onto_commit)?;
                if is_recorded(later_commit.id)
                    || (withdrawal.is_none() && detect_merge(repo, later_commit.id, onto_commit)?.is_landed())
                {
                    return Ok(None);
                }
            }
            return Ok(repo.is_ancestor(fork_point, amended_commit)?.then_some(amended_commit));
        }
        Ok(None)
    }

    /// The elements of `commits` that are not ancestors of another element.
    pub(super) fn list_independent_commits(&self, commits: &[ObjectId]) -> Result<Vec<ObjectId>> {
        let mut independent_commits: Vec<ObjectId> = Vec::new();
        'commits: for commit in commits {
            let mut remaining_commits = vec![*commit];
            for other in &independent_commits {
                if self.repo.is_ancestor(*commit, *other)? {
                    continue 'commits;
                }
                remaining_commits.extend((!self.repo.is_ancestor(*other, *commit)?).then_some(*other));
            }
            independent_commits = remaining_commits;
        }
        Ok(independent_commits)
    }
}

/// Excludes most commits without merge detection, by comparing their changed lines with each path's history in the
/// destination.
#[derive(Default)]
struct PathFilter {
    /// By fork point: the destination's later commits, and the line index of each path.
    histories: HashMap<ObjectId, (Vec<Commit>, HashMap<BString, LineIndex>)>,
}

impl PathFilter {
    fn may_have_landed(&mut self, attempt: &LandingAttempt, fork_point: ObjectId, commit: ObjectId) -> Result<bool> {
        let (repo, onto_commit) = (attempt.repo, attempt.destination.newest_tip);
        let (target_commits, indexes) = match self.histories.entry(fork_point) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert((repo.list_commits_between(fork_point, onto_commit)?, HashMap::new())),
        };
        let mut changes = repo.diff_commits(fork_point, commit)?;
        // Check the paths in `indexes` first: they need no new index, and have often excluded the previous commit.
        changes.sort_by_key(|change| !indexes.contains_key(&change.path));
        let path_history = PathHistory::new(repo, target_commits, onto_commit, &[]);
        for change in &changes {
            let index = match indexes.entry(change.path.clone()) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(path_history.index_lines(&change.path)?),
            };
            if !index.may_contain_change(repo, change)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
