//! Each checkout's changes that are not in the target, and the candidate pairs for an in-memory merge.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::changed_paths::ChangedPaths;
use super::{OverlapWarning, PRIMARY_NAME};
use crate::diagnostic::Diagnostic;
use crate::error::{Error, Result};
use crate::git::{self, BStr, BString, InMemoryCommit, ObjectId, Repo, RepoPaths, StatusChange, UncommittedEdit};
use crate::worktree::{Target, Verdict, WorktreeStatus};

pub(super) struct CheckoutChanges {
    pub name: String,
    pub checkout: RepoPaths,
    pub head: ObjectId,
    /// The merge base of `head` and the target.
    fork_point: ObjectId,
    edits: Vec<UncommittedEdit>,
    pub uncommitted_paths: ChangedPaths,
    /// The paths of both the committed and the uncommitted changes.
    changed_paths: ChangedPaths,
}

impl CheckoutChanges {
    /// The primary checkout and the worktrees of `statuses`, except those without changes.
    pub fn read_all_checkouts(
        repo: &Repo,
        statuses: &[&WorktreeStatus],
        target: Option<&Target>,
        warnings: &mut Vec<Diagnostic<OverlapWarning>>,
    ) -> Vec<Self> {
        let tip = target.map(|target| target.newest_tip);
        let get_name = |status: &WorktreeStatus| match statuses.iter().filter(|other| other.name == status.name).count()
        {
            1 if target.is_none_or(|target| target.branch.as_str() != status.name) => status.name.clone(),
            _ => status.path.display().to_string(),
        };
        let read_checkout = |repo: &mut Repo, status: Option<&WorktreeStatus>| {
            let name = status.map(|status| status.name.clone());
            let result = match status {
                Some(status) if status.is_dirty.is_none() && status.verdict != Verdict::Missing => {
                    return Err(OverlapWarning::WorktreeNotScanned {
                        name: status.name.clone(),
                        reasons: status.reasons.clone(),
                    });
                }
                Some(status) => Self::read_linked_checkout(repo, get_name(status), status, tip),
                None => Self::read_primary_checkout(repo, tip),
            };
            result.map_err(|error| OverlapWarning::CheckoutFailed { name, error })
        };
        let checkouts: Vec<_> = std::iter::once(None).chain(statuses.iter().copied().map(Some)).collect();
        let results: Vec<_> = checkouts.into_par_iter().map_with(repo.clone(), read_checkout).collect();
        results
            .into_iter()
            .filter_map(|result| result.map_err(|warning| warnings.push(Diagnostic::new(warning))).ok()?)
            .collect()
    }

    fn read_linked_checkout(
        repo: &Repo,
        name: String,
        status: &WorktreeStatus,
        target: Option<ObjectId>,
    ) -> Result<Option<Self>> {
        let Some(head) = status.head else { return Ok(None) };
        // Exclude commits that were squashed or rebased into the target.
        let target = target.filter(|_| status.landed_by.is_none());
        Self::new(repo, name, &status.worktree.git_entry.to_repo(), head, &status.changes, target)
    }

    fn read_primary_checkout(repo: &Repo, target: Option<ObjectId>) -> Result<Option<Self>> {
        let checkout = if repo.is_linked() { &Repo::from(repo.get_primary()) } else { repo };
        let Some(head) = checkout.read_head()?.id.filter(|_| checkout.work_dir.is_some()) else { return Ok(None) };
        Self::new(
            repo,
            PRIMARY_NAME.to_owned(),
            checkout,
            head,
            &git::status::compute_cached_status(checkout, repo, Some(head))?.changes,
            target,
        )
    }

    fn new(
        repo: &Repo,
        name: String,
        checkout: &Repo,
        head: ObjectId,
        changes: &[StatusChange],
        target: Option<ObjectId>,
    ) -> Result<Option<Self>> {
        let Some(fork_point) = target.map_or(Ok(Some(head)), |target| repo.find_merge_base(head, target))? else {
            let shallow_message =
                "the clone is too shallow to contain its merge base with the target; run `git fetch --unshallow`";
            // A branch with an unrelated history, such as the state branch, is never merged.
            return if repo.is_shallow()? { Err(Error::failed(shallow_message)) } else { Ok(None) };
        };
        let edits = git::in_memory_merge::list_uncommitted_edits(checkout, changes)?;
        let uncommitted_paths = ChangedPaths::from_edits(checkout, &edits)?;
        let changed_paths = ChangedPaths::from_commits(repo, fork_point, head)?.with_later_changes(&uncommitted_paths);
        Ok((!changed_paths.is_empty()).then(|| Self {
            name,
            checkout: (**checkout).clone(),
            head,
            fork_point,
            edits,
            uncommitted_paths,
            changed_paths,
        }))
    }

    /// The uncommitted changes as a commit, or `None` if they cannot affect `contested_paths`.
    pub fn create_snapshot(&self, contested_paths: &BTreeSet<&BString>) -> Result<Option<InMemoryCommit>> {
        if contested_paths.is_empty() || self.edits.is_empty() {
            return Ok(None);
        }
        // Any new file may be the rename destination of a contested file, or of the rest of its directory.
        let may_rename = contested_paths
            .iter()
            .any(|path| !self.changed_paths.contains(path.as_ref()) || self.changed_paths.is_deleted(path.as_ref()));
        let is_relevant = |path: &BStr| may_rename || contested_paths.contains(&path.to_owned());
        git::in_memory_merge::build_in_memory_commit(
            &Repo::from(self.checkout.clone()),
            self.head,
            &self.edits,
            is_relevant,
        )
        .map(Some)
    }
}

/// Two checkouts, or a checkout and the target, whose merge could conflict.
pub(super) struct MergeCandidate {
    pub first_index: usize,
    /// The index of the second checkout. `None` if the second side is the target.
    pub second_index: Option<usize>,
    pub contested_paths: BTreeSet<BString>,
    /// The subset of `contested_paths` that both sides change.
    pub shared_paths: Vec<BString>,
}

impl MergeCandidate {
    /// The candidate pairs of each of `checkouts` with the target and with every later element, in that order.
    pub fn find_candidates(repo: &Repo, checkouts: &[CheckoutChanges], target: Option<ObjectId>) -> Result<Vec<Self>> {
        let mut indexes_by_fork_point: BTreeMap<ObjectId, Vec<usize>> = BTreeMap::new();
        checkouts
            .iter()
            .enumerate()
            .for_each(|(index, changes)| indexes_by_fork_point.entry(changes.fork_point).or_default().push(index));
        let pair_with_target = |repo: &mut Repo, (fork_point, indexes): (ObjectId, Vec<usize>)| {
            let target_paths = ChangedPaths::from_commits(repo, fork_point, target.unwrap_or(fork_point))?;
            Ok(indexes
                .into_iter()
                .filter_map(|first_index| {
                    Self::from_paths(first_index, None, &checkouts[first_index].changed_paths, &target_paths)
                })
                .collect())
        };
        let pair_with_later = |repo: &mut Repo, first_index: usize| {
            (first_index + 1..checkouts.len())
                .filter_map(|second_index| Self::from_checkouts(repo, checkouts, first_index, second_index).transpose())
                .collect()
        };
        let results = indexes_by_fork_point.into_par_iter().map_with(repo.clone(), pair_with_target);
        let results = results.chain((0..checkouts.len()).into_par_iter().map_with(repo.clone(), pair_with_later));
        let mut candidates: Vec<Self> = results.collect::<Result<Vec<Vec<Self>>>>()?.into_iter().flatten().collect();
        candidates.sort_by_key(|candidate| (candidate.first_index, candidate.second_index));
        Ok(candidates)
    }

    fn from_paths(
        first_index: usize,
        second_index: Option<usize>,
        ours: &ChangedPaths,
        theirs: &ChangedPaths,
    ) -> Option<Self> {
        let contested_paths = ours.find_contested_paths(theirs);
        let is_shared = |path: &&BString| ours.contains(path.as_ref()) && theirs.contains(path.as_ref());
        let shared_paths = contested_paths.iter().filter(is_shared).cloned().collect();
        (!contested_paths.is_empty()).then_some(Self { first_index, second_index, contested_paths, shared_paths })
    }

    fn from_checkouts(
        repo: &Repo,
        checkouts: &[CheckoutChanges],
        first_index: usize,
        second_index: usize,
    ) -> Result<Option<Self>> {
        let (ours, theirs) = (&checkouts[first_index], &checkouts[second_index]);
        let build_candidate = |ours: &ChangedPaths, theirs: &ChangedPaths| {
            Self::from_paths(first_index, Some(second_index), ours, theirs)
        };
        let Some(mut candidate) = build_candidate(&ours.changed_paths, &theirs.changed_paths) else { return Ok(None) };
        let Some(base) = repo.find_merge_base(ours.head, theirs.head)? else { return Ok(None) };
        if base != ours.fork_point && base != theirs.fork_point {
            // One branch is stacked on the other, and their common commits do not count as an overlap.
            let read_since_base = |changes: &CheckoutChanges| {
                ChangedPaths::from_commits(repo, base, changes.head)
                    .map(|own_paths| own_paths.with_later_changes(&changes.uncommitted_paths))
            };
            let Some(unstacked_candidate) = build_candidate(&read_since_base(ours)?, &read_since_base(theirs)?) else {
                return Ok(None);
            };
            candidate.contested_paths.retain(|path| unstacked_candidate.contested_paths.contains(path));
            candidate.shared_paths.retain(|path| unstacked_candidate.shared_paths.binary_search(path).is_ok());
        }
        Ok(Some(candidate).filter(|candidate| !candidate.contested_paths.is_empty()))
    }
}
