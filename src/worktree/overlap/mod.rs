//! Finds the checkouts that change the same files, and those whose merge would conflict.
//!
//! A comparison of the changed paths finds the few pairs that can conflict. Only those pairs are merged, in memory.

mod cache;
mod candidates;
mod changed_paths;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use rayon::prelude::*;
use serde::Serialize;

pub use cache::{CachedOverlaps, read_cached_overlaps};

use self::candidates::{CheckoutChanges, MergeCandidate};
use self::changed_paths::iter_parent_dirs;
use super::status::NO_USAGE;
use super::{ScanDepth, StatusReason, Target, WorktreeManager, WorktreeScope, WorktreeStatus, join_reasons};
use crate::diagnostic::{Diagnostic, JsonShape, Reason};
use crate::document::paths::serialize_lossy;
use crate::error::{Error, Result};
use crate::git::{self, BString, ConflictPaths, InMemoryCommit, ObjectId, Repo};
use crate::text::format_truncated_list;
use crate::workspace::CodeRepo;

/// The display name of the primary checkout.
const PRIMARY_NAME: &str = "(primary)";

#[derive(Clone, Debug, Default, Serialize)]
pub struct OverlapReport {
    /// The overlaps, with the conflicting ones first.
    pub overlaps: Vec<Overlap>,
    pub warnings: Vec<Diagnostic<OverlapWarning>>,
}

/// A comparison that could not be completed.
#[derive(Clone, Debug)]
pub enum OverlapWarning {
    /// No checkout of the repository `repo` was compared.
    RepoFailed {
        repo: String,
        error: Error,
    },
    /// Without a target, only uncommitted changes were compared.
    TargetUnknown(Error),
    /// The checkout was omitted. `name` is `None` for the primary checkout.
    CheckoutFailed {
        name: Option<String>,
        error: Error,
    },
    /// The worktree was omitted, since its status checks failed for `reasons`.
    WorktreeNotScanned {
        name: String,
        reasons: Vec<StatusReason>,
    },
    MergeFailed {
        name: String,
        other_name: String,
        error: Error,
    },
}

impl fmt::Display for OverlapWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RepoFailed { repo, error } => write!(f, "{repo}: {error}"),
            Self::TargetUnknown(error) => write!(f, "commits were not compared: {error}"),
            Self::CheckoutFailed { name, error } => {
                write!(f, "{}: {error}", name.as_deref().unwrap_or("the primary checkout"))
            }
            Self::WorktreeNotScanned { name, reasons } => write!(f, "{name}: {}", join_reasons(reasons)),
            Self::MergeFailed { name, other_name, error } => write!(f, "{name} with {other_name}: {error}"),
        }
    }
}

impl Reason for OverlapWarning {
    const JSON_SHAPE: JsonShape = JsonShape::SingleLine;

    fn get_code(&self) -> &'static str {
        match self {
            Self::RepoFailed { .. } => "overlap-repo-failed",
            Self::TargetUnknown(_) => "overlap-target-unknown",
            Self::CheckoutFailed { .. } => "overlap-checkout-failed",
            Self::WorktreeNotScanned { .. } => "overlap-worktree-not-scanned",
            Self::MergeFailed { .. } => "overlap-merge-failed",
        }
    }

    fn format_hint(&self, _program: &str) -> Option<String> {
        match self {
            Self::TargetUnknown(error) if !error.hints.is_empty() => Some(error.hints.join("; ")),
            _ => None,
        }
    }
}

/// Two checkouts, or a checkout and the target, that change the same files.
#[derive(Clone, Debug, Serialize)]
pub struct Overlap {
    pub repo: String,
    pub worktree: OverlapSide,
    #[serde(rename = "other")]
    pub other_side: OverlapSide,
    pub outcome: MergeOutcome,
    pub files: Vec<String>,
    /// The subset of `files` that would conflict.
    pub conflicts: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct OverlapSide {
    pub name: String,
    /// The path of the checkout. `None` for the target, which is a branch.
    #[serde(serialize_with = "serialize_lossy")]
    pub path: Option<PathBuf>,
    /// The subset of [`Overlap::files`] in which this side has uncommitted changes.
    #[serde(rename = "uncommitted")]
    pub uncommitted_paths: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum MergeOutcome {
    Conflict,
    Unknown,
    Clean,
}

/// One file, with all sides that change it.
#[derive(Clone, Debug)]
pub struct SharedFile<'a> {
    pub repo: &'a str,
    pub path: &'a str,
    /// The most severe outcome among the file's overlaps.
    pub outcome: MergeOutcome,
    /// For each side's name, whether that side has uncommitted changes to the file.
    pub changed_in: BTreeMap<&'a str, bool>,
}

impl Overlap {
    pub fn get_sides(&self) -> [&OverlapSide; 2] {
        [&self.worktree, &self.other_side]
    }

    /// Describes the overlap for the side opposite `other`, as in "conflicts with api in a, b".
    pub fn format_against(&self, other: &OverlapSide) -> String {
        let name = &other.name;
        match self.outcome {
            MergeOutcome::Conflict => format!("conflicts with {name} in {}", format_truncated_list(&self.conflicts)),
            MergeOutcome::Unknown => format!("may conflict with {name} in {}", format_truncated_list(&self.files)),
            MergeOutcome::Clean => {
                format!("merges cleanly with {name}, which also changes {}", format_truncated_list(&self.files))
            }
        }
    }
}

/// Groups `overlaps` by file, with the conflicts first.
pub fn group_by_file<'a>(overlaps: impl IntoIterator<Item = &'a Overlap>) -> Vec<SharedFile<'a>> {
    let mut files = BTreeMap::new();
    for overlap in overlaps {
        for path in &overlap.files {
            let build_file =
                || SharedFile { repo: &overlap.repo, path, outcome: MergeOutcome::Clean, changed_in: BTreeMap::new() };
            let file = files.entry((&overlap.repo, path)).or_insert_with(build_file);
            if overlap.outcome == MergeOutcome::Unknown || overlap.conflicts.binary_search(path).is_ok() {
                file.outcome = file.outcome.min(overlap.outcome);
            }
            let describe_side =
                |side: &'a OverlapSide| (side.name.as_str(), side.uncommitted_paths.binary_search(path).is_ok());
            file.changed_in.extend(overlap.get_sides().map(describe_side));
        }
    }
    let mut files: Vec<SharedFile> = files.into_values().collect();
    files.sort_by_key(|file| file.outcome);
    files
}

impl WorktreeManager {
    pub fn find_overlaps(&self) -> Result<OverlapReport> {
        Ok(self.compute_overlaps(&self.compute_statuses(WorktreeScope::All, ScanDepth::Full, NO_USAGE)?))
    }

    /// Compares the worktrees of `statuses`, whose files must have been scanned, and their primary checkouts.
    pub fn compute_overlaps(&self, statuses: &[WorktreeStatus]) -> OverlapReport {
        let mut report = OverlapReport::default();
        for code_repo in &self.repos {
            let repo_statuses: Vec<&WorktreeStatus> = statuses
                .iter()
                .filter(|status| self.get_code_repo(&status.worktree).repo.common_dir == code_repo.repo.common_dir)
                .collect();
            let result = if repo_statuses.is_empty() {
                Ok(Vec::new())
            } else {
                self.compare_checkouts(code_repo, &repo_statuses, &mut report.warnings)
            };
            match result {
                Ok(mut overlaps) => {
                    overlaps.sort_by_key(|overlap| overlap.outcome);
                    cache::write_cache(&code_repo.repo, &overlaps);
                    report.overlaps.extend(overlaps);
                }
                Err(error) => report
                    .warnings
                    .push(Diagnostic::new(OverlapWarning::RepoFailed { repo: code_repo.name.clone(), error })),
            }
        }
        report.overlaps.sort_by_key(|overlap| overlap.outcome);
        report
    }

    fn compare_checkouts(
        &self,
        code_repo: &CodeRepo,
        statuses: &[&WorktreeStatus],
        warnings: &mut Vec<Diagnostic<OverlapWarning>>,
    ) -> Result<Vec<Overlap>> {
        let target = self
            .find_target(code_repo)
            .map_err(|error| warnings.push(Diagnostic::new(OverlapWarning::TargetUnknown(error))))
            .ok();
        let repo = code_repo.repo.with_object_cache()?;
        let checkouts = CheckoutChanges::read_all_checkouts(&repo, statuses, target.as_ref(), warnings);
        let tip = target.as_ref().map(|target| target.newest_tip);
        let candidates = MergeCandidate::find_candidates(&repo, &checkouts, tip)?;
        let merge_results = merge_candidates(&repo, &checkouts, &candidates, tip)?;

        let target_name = target.as_ref().map_or_default(Target::get_newest_ref_name);
        let mut overlaps = Vec::new();
        for (candidate, merge_result) in candidates.iter().zip(merge_results) {
            let (first_checkout, other) =
                (&checkouts[candidate.first_index], candidate.second_index.map(|index| &checkouts[index]));
            let other_name = other.map_or(target_name, |other| &other.name);
            let build_warning = |error| OverlapWarning::MergeFailed {
                name: first_checkout.name.clone(),
                other_name: other_name.to_owned(),
                error,
            };
            let merge_result = merge_result.map_err(|error| warnings.push(Diagnostic::new(build_warning(error)))).ok();
            let conflicts: BTreeSet<&BString> =
                merge_result.iter().flatten().filter_map(|conflict| candidate.find_conflict_path(conflict)).collect();
            let files: BTreeSet<&BString> = candidate.shared_paths.iter().chain(conflicts.iter().copied()).collect();
            let build_side =
                |name: &str, changes: Option<&CheckoutChanges>| OverlapSide {
                    name: name.to_owned(),
                    path: changes.and_then(|changes| changes.checkout.work_dir.clone()),
                    uncommitted_paths: sort_path_names(files.iter().copied().filter(|path| {
                        changes.is_some_and(|changes| changes.uncommitted_paths.contains(path.as_ref()))
                    })),
                };
            let outcome = match (&merge_result, conflicts.is_empty()) {
                (None, _) => MergeOutcome::Unknown,
                (_, true) => MergeOutcome::Clean,
                (_, false) => MergeOutcome::Conflict,
            };
            overlaps.extend((!files.is_empty()).then(|| Overlap {
                repo: code_repo.name.clone(),
                worktree: build_side(&first_checkout.name, Some(first_checkout)),
                other_side: build_side(other_name, other),
                outcome,
                files: sort_path_names(files.iter().copied()),
                conflicts: sort_path_names(conflicts.iter().copied()),
            }));
        }
        Ok(overlaps)
    }
}

fn sort_path_names<'a>(paths: impl Iterator<Item = &'a BString>) -> Vec<String> {
    paths.map(ToString::to_string).collect::<BTreeSet<_>>().into_iter().collect()
}

impl MergeCandidate {
    /// The path to report for `conflict`. For two worktrees, ignores changes that either inherited from the target.
    fn find_conflict_path<'a>(&'a self, conflict: &'a ConflictPaths) -> Option<&'a BString> {
        let find_nested_path =
            || self.contested_paths.iter().find(|path| iter_parent_dirs(path).any(|dir| conflict.contains(dir)));
        let own_path = conflict.iter().find(|path| self.contested_paths.contains(*path));
        own_path.or_else(find_nested_path).or(conflict.first().filter(|_| self.second_index.is_none()))
    }
}

/// The conflicts of each pair in `candidates`, including the uncommitted changes of both sides.
fn merge_candidates(
    repo: &Repo,
    checkouts: &[CheckoutChanges],
    candidates: &[MergeCandidate],
    target: Option<ObjectId>,
) -> Result<Vec<Result<Vec<ConflictPaths>>>> {
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    let create_snapshot = |(index, changes): (usize, &CheckoutChanges)| {
        let own_candidates = candidates
            .iter()
            .filter(|candidate| candidate.first_index == index || candidate.second_index == Some(index));
        changes.create_snapshot(&own_candidates.flat_map(|candidate| &candidate.contested_paths).collect())
    };
    let snapshots: Vec<Result<Option<InMemoryCommit>>> =
        checkouts.par_iter().enumerate().map(create_snapshot).collect();
    let get_commit = |index: usize| match &snapshots[index] {
        Ok(snapshot) => Ok(snapshot.as_ref().map_or(checkouts[index].head, |snapshot| snapshot.commit)),
        Err(error) => Err(error.clone()),
    };
    let attributes_commit = target.unwrap_or(checkouts[0].head);
    let pairs: Vec<Result<(ObjectId, ObjectId)>> = candidates
        .iter()
        .map(|candidate| {
            Ok((get_commit(candidate.first_index)?, candidate.second_index.map_or(Ok(attributes_commit), get_commit)?))
        })
        .collect();
    let valid_pairs: Vec<_> = pairs.iter().flatten().copied().collect();
    let mut merge_results = git::in_memory_merge::merge_in_memory(
        repo,
        attributes_commit,
        snapshots.into_iter().flatten().flatten().collect(),
        &valid_pairs,
    )?
    .into_iter();
    Ok(pairs.into_iter().map(|pair| pair.and_then(|_| merge_results.next().expect("each pair was merged"))).collect())
}
