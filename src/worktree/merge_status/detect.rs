//! Whether every change of a commit is in a target. Detection is offline and reads only commits, trees and blobs.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::containment::{find_version, lacks_change, list_withdrawn_changes};
use super::path_history::{ChangeState, PathHistory};
use crate::error::Result;
use crate::git::{BString, ByteSlice, Commit, ObjectId, PathChange, Repo};
use crate::worktree::MergeMethod;

/// How many of the target's oldest changes to a path are tried as the squash of a commit.
const MAX_SQUASH_CANDIDATES: usize = 8;

/// The result of comparing a tip with a target. It is stored in the history cache.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MergeDetection {
    Landed(MergeMethod),
    /// Every change was applied and then undone.
    Reverted,
    /// Every change was applied, and the change to this path was later reverted.
    PartlyReverted(String),
    /// The first path whose change is not in the target.
    #[serde(rename = "Lacks")]
    MissingChange(String),
    /// The commits change no file, so only history could show that they have landed.
    NoChanges,
    Unrelated,
}

impl MergeDetection {
    pub fn is_landed(&self) -> bool {
        matches!(self, Self::Landed(_))
    }

    /// Whether the target received every change, even if it reverted some later.
    pub fn was_applied(&self) -> bool {
        self.is_landed() || self.is_reverted()
    }

    pub fn is_reverted(&self) -> bool {
        matches!(self, Self::Reverted | Self::PartlyReverted(_))
    }
}

pub fn detect_merge(repo: &Repo, tip: ObjectId, target: ObjectId) -> Result<MergeDetection> {
    let (own_commits, target_commits) =
        (repo.list_commits_between(target, tip)?, repo.list_commits_between(tip, target)?);
    Ok(detect_merge_in_ranges(repo, tip, target, &own_commits, &target_commits)?.0)
}

/// As [`detect_merge`], given the commits that only `tip` and only `target` reach. If the detection follows from the
/// history of some paths in `target` alone, also returns those paths.
pub(super) fn detect_merge_in_ranges(
    repo: &Repo,
    tip: ObjectId,
    target: ObjectId,
    own_commits: &[Commit],
    target_commits: &[Commit],
) -> Result<(MergeDetection, Option<BTreeSet<BString>>)> {
    if own_commits.is_empty() {
        let detection = match find_fork_point(target_commits, target) {
            fork_point if fork_point == tip => MergeDetection::Landed(MergeMethod::FastForward),
            fork_point => {
                find_lost_change(repo, (fork_point, tip), target)?.unwrap_or(MergeDetection::Landed(MergeMethod::Merge))
            }
        };
        return Ok((detection, None));
    }
    let Some(base) = repo.find_merge_base(tip, target)? else { return Ok((MergeDetection::Unrelated, None)) };
    let changes = repo.diff_commits(base, tip)?;
    if changes.is_empty() {
        // If the branch merged the target after its squash, evaluate the commit before that merge.
        let detection = match own_commits.last().map(|merge| merge.parents.as_slice()) {
            Some([first_parent, merged_parent]) if repo.is_ancestor(*merged_parent, target)? => {
                detect_merge(repo, *first_parent, target)?
            }
            _ => MergeDetection::NoChanges,
        };
        return Ok((detection, None));
    }
    let path_history = PathHistory::new(repo, target_commits, target, &changes);
    let detection = detect_merge_by_content(repo, &path_history, &changes, own_commits, target_commits, base)?;
    Ok(if detection.is_landed() {
        (find_withdrawal(repo, own_commits, tip, target)?.unwrap_or(detection), None)
    } else {
        (detection, Some(path_history.into_read_paths()))
    })
}

/// As [`detect_merge`], but if a change is missing, also compares `tip` with the commits of `target` after `fork_point`
/// that may be its squash. A later edit of a line that the branch changed only temporarily makes the comparison with
/// `target` itself inconclusive.
pub fn detect_merge_or_earlier_squash(
    repo: &Repo,
    tip: ObjectId,
    fork_point: ObjectId,
    target: ObjectId,
) -> Result<MergeDetection> {
    let detection = detect_merge(repo, tip, target)?;
    let changes = repo.diff_commits(fork_point, tip)?;
    let (MergeDetection::MissingChange(_), Some(first_change)) = (&detection, changes.first()) else {
        return Ok(detection);
    };
    // A commit that returns the branch to an earlier, landed state matches that earlier squash too.
    let target_tree = repo.read_tree_id(target)?;
    for own_change in repo.list_changes(&Commit { id: tip, parents: repo.read_parents(tip)? })? {
        if lacks_change(repo, &own_change, find_version(repo, target_tree, own_change.path.as_ref())?)? {
            return Ok(detection);
        }
    }
    let target_commits = repo.list_commits_between(fork_point, target)?;
    let candidates = PathHistory::new(repo, &target_commits, target, &[]).list_changing_commits(&first_change.path)?;
    for candidate in candidates.into_iter().take(MAX_SQUASH_CANDIDATES) {
        let candidate_detection = detect_merge(repo, tip, candidate)?;
        if candidate_detection.is_landed() {
            return Ok(candidate_detection);
        }
    }
    Ok(detection)
}

/// Whether `target` may still have a change that one of `commits` made and that `tip` no longer has.
pub fn find_withdrawal(
    repo: &Repo,
    commits: &[Commit],
    tip: ObjectId,
    target: ObjectId,
) -> Result<Option<MergeDetection>> {
    let paths = list_withdrawn_changes(repo, commits, repo.read_tree_id(tip)?, repo.read_tree_id(target)?)?;
    Ok(paths.first().map(|path| MergeDetection::MissingChange(path.to_string())))
}

/// Whether `target` has lost a change of the commits from `base` to `last_commit`, which are its ancestors.
pub(super) fn find_lost_change(
    repo: &Repo,
    (base, last_commit): (ObjectId, ObjectId),
    target: ObjectId,
) -> Result<Option<MergeDetection>> {
    match find_revert(repo, &repo.diff_commits(base, last_commit)?, base, target)? {
        None => find_withdrawal(repo, &repo.list_commits_between(base, last_commit)?, last_commit, target),
        revert => Ok(revert),
    }
}

/// Whether `target` reverted a change from `base` to `last_commit`, a part of the branch that was merged, and that
/// `tip` keeps.
pub(super) fn find_earlier_revert(
    repo: &Repo,
    (base, last_commit): (ObjectId, ObjectId),
    tip: ObjectId,
    target: ObjectId,
) -> Result<Option<MergeDetection>> {
    let later_paths: HashSet<_> = repo.diff_commits(last_commit, tip)?.into_iter().map(|change| change.path).collect();
    let mut changes = repo.diff_commits(base, last_commit)?;
    changes.retain(|change| !later_paths.contains(&change.path));
    find_revert(repo, &changes, base, target)
}

/// Whether `changes`, which start from the commit `base`, were reverted in `target` or were dropped by a merge.
fn find_revert(
    repo: &Repo,
    changes: &[PathChange],
    base: ObjectId,
    target: ObjectId,
) -> Result<Option<MergeDetection>> {
    let target_tree = repo.read_tree_id(target)?;
    let mut altered_changes = Vec::new();
    for change in changes {
        let state = find_version(repo, target_tree, change.path.as_bstr())?;
        altered_changes.extend((state != change.new_entry).then_some((change, state)));
    }
    if altered_changes.is_empty() {
        return Ok(None);
    }
    let target_commits = repo.list_commits_between(base, target)?;
    let path_history = PathHistory::new(repo, &target_commits, target, changes);
    let (mut lost_count, mut first_loss) = (0, None);
    for (change, state) in altered_changes {
        let (change_state, path) = (path_history.compute_change_state(change, &[])?, change.path.to_string());
        lost_count += usize::from(change_state != ChangeState::Applied);
        first_loss = first_loss.or(match change_state {
            ChangeState::Reverted => Some(MergeDetection::PartlyReverted(path)),
            // A change that conflicts with `state` was dropped during conflict resolution.
            ChangeState::Absent if lacks_change(repo, change, state)? => Some(MergeDetection::MissingChange(path)),
            _ => None,
        });
    }
    Ok(if lost_count == changes.len() { Some(MergeDetection::Reverted) } else { first_loss })
}

fn detect_merge_by_content(
    repo: &Repo,
    path_history: &PathHistory,
    changes: &[PathChange],
    own_commits: &[Commit],
    target_commits: &[Commit],
    base: ObjectId,
) -> Result<MergeDetection> {
    let (mut are_all_changes_undone, mut reverted_path) = (true, None);
    for change in changes {
        let change_state = path_history.compute_change_state(change, own_commits)?;
        if change_state == ChangeState::Absent {
            return Ok(MergeDetection::MissingChange(change.path.to_string()));
        }
        are_all_changes_undone &= change_state != ChangeState::Applied;
        reverted_path = reverted_path.or((change_state == ChangeState::Reverted).then_some(&change.path));
    }
    // For a path that the branch changed and restored, the target must not have an intermediate version.
    let mut touched_paths = BTreeSet::new();
    for commit in own_commits.iter().filter(|commit| !commit.is_merge()) {
        touched_paths.extend(repo.list_changes(commit)?.into_iter().map(|change| change.path));
    }
    for change in changes {
        touched_paths.remove(&change.path);
    }
    let base_tree = repo.read_tree_id(base)?;
    for path in touched_paths {
        let base_version = find_version(repo, base_tree, path.as_bstr())?;
        let identity_change = PathChange { path, old_entry: base_version, new_entry: base_version };
        if path_history.compute_change_state(&identity_change, own_commits)? == ChangeState::Absent {
            return Ok(MergeDetection::MissingChange(identity_change.path.to_string()));
        }
    }
    Ok(match reverted_path {
        _ if are_all_changes_undone => MergeDetection::Reverted,
        Some(path) => MergeDetection::PartlyReverted(path.to_string()),
        None => MergeDetection::Landed(infer_merge_method(repo, own_commits, target_commits)?),
    })
}

/// Distinguishes a rebase, which keeps each commit's subject, from a squash. The result does not affect the verdict.
fn infer_merge_method(repo: &Repo, own_commits: &[Commit], target_commits: &[Commit]) -> Result<MergeMethod> {
    let read_subjects = |commits: &[Commit]| {
        commits
            .iter()
            .filter(|commit| commit.parents.len() == 1)
            .map(|commit| repo.read_subject(commit.id))
            .collect::<Result<HashSet<_>>>()
    };
    Ok(if read_subjects(own_commits)?.is_subset(&read_subjects(target_commits)?) {
        MergeMethod::Rebase
    } else {
        MergeMethod::Squash
    })
}

/// The first commit on the target's first-parent line that is not in `target_commits`.
fn find_fork_point(target_commits: &[Commit], target: ObjectId) -> ObjectId {
    let first_parents: HashMap<_, _> =
        target_commits.iter().filter_map(|commit| Some((commit.id, *commit.parents.first()?))).collect();
    std::iter::successors(Some(target), |commit| first_parents.get(commit).copied()).last().unwrap_or(target)
}
