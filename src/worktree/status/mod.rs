//! The status of a project's worktrees: each one's verdict, and the reasons for it.

mod checks;
mod reason;
mod usage;

use std::collections::HashSet;
use std::path::PathBuf;

use rayon::prelude::*;
use serde::{Serialize, Serializer};

pub(super) use self::checks::{StatusChecker, find_nested_repository};
pub(super) use self::reason::BlockLevel;
pub use self::reason::{KeepReason, StatusReason, Verdict, join_reasons};
pub use self::usage::{CheckoutUsage, UsageByCheckout, UsageProvider};
pub(super) use self::usage::{NO_USAGE, ProcessSnapshot};
use super::cache::HistoryCache;
use super::metadata::WorktreeMetadata;
use super::{MergeMethod, Target, Worktree, WorktreeManager, WorktreeScope};
use crate::document::paths::serialize_lossy;
use crate::error::Result;
use crate::git::{self, BranchName, ObjectId, Repo, StatusChange};
use crate::workspace::{WorkstreamName, WorktreeBindings};

#[derive(Clone, Debug, Serialize)]
pub struct WorktreeStatus {
    pub repo: String,
    pub name: String,
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    pub branch: Option<BranchName>,
    #[serde(serialize_with = "serialize_hex")]
    pub head: Option<ObjectId>,
    pub verdict: Verdict,
    /// The reasons, sorted by verdict, so that the first reason determines `verdict`.
    #[serde(serialize_with = "serialize_reasons")]
    pub reasons: Vec<StatusReason>,
    /// The destination that `verdict`, `ahead_count` and `behind_count` refer to.
    pub target: Option<BranchName>,
    pub landed_by: Option<MergeMethod>,
    /// Whether the worktree has uncommitted changes. `None` if the scan was skipped because the worktree is kept
    /// regardless.
    #[serde(rename = "dirty")]
    pub is_dirty: Option<bool>,
    /// The number of commits that the target lacks. `behind_count` counts the commits that only the target contains.
    #[serde(rename = "ahead")]
    pub ahead_count: Option<usize>,
    #[serde(rename = "behind")]
    pub behind_count: Option<usize>,
    pub workstream: Option<WorkstreamName>,
    pub created_at: Option<jiff::Timestamp>,
    #[serde(skip)]
    pub worktree: Worktree,
    /// The uncommitted changes, if the files were scanned.
    #[serde(skip)]
    pub changes: Vec<StatusChange>,
    #[serde(skip)]
    pub(super) metadata: WorktreeMetadata,
}

impl WorktreeStatus {
    fn add_reason(&mut self, reason: StatusReason) {
        self.reasons.push(reason);
        self.reasons.sort_by_key(StatusReason::get_verdict);
        self.verdict = self.reasons[0].get_verdict();
    }

    pub(super) fn find_reason(&self, verdict: Verdict) -> Option<&StatusReason> {
        self.reasons.iter().find(|reason| reason.get_verdict() == verdict)
    }

    /// Replaces all reasons with `reason`, after a removal has shown that they are outdated.
    pub fn replace_reasons(&mut self, reason: StatusReason) {
        self.reasons.clear();
        self.add_reason(reason);
        if self.verdict == Verdict::Dirty {
            self.is_dirty = Some(true);
        }
    }

    /// Formats the verdict. Appends ", dirty" if there are uncommitted changes and the verdict is not `Dirty`.
    pub fn format_label(&self) -> String {
        let is_also_dirty = self.is_dirty == Some(true) && self.verdict != Verdict::Dirty;
        format!("{}{}", self.verdict, if is_also_dirty { ", dirty" } else { "" })
    }
}

fn serialize_hex<S: Serializer>(id: &Option<ObjectId>, serializer: S) -> Result<S::Ok, S::Error> {
    id.map(|id| id.to_string()).serialize(serializer)
}

fn serialize_reasons<S: Serializer>(reasons: &[StatusReason], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(reason::format_reasons(reasons))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanDepth {
    /// Scan the files of every worktree.
    Full,
    /// Scan a worktree's files only if they can change its verdict.
    VerdictOnly,
}

impl WorktreeManager {
    pub fn compute_statuses(
        &self,
        scope: WorktreeScope,
        depth: ScanDepth,
        usage_provider: UsageProvider,
    ) -> Result<Vec<WorktreeStatus>> {
        let bindings = WorktreeBindings::read(&self.project)?;
        let processes = ProcessSnapshot::default();
        let mut statuses = Vec::new();
        for code_repo in &self.repos {
            let worktrees = self.list_repo_worktrees(code_repo, scope)?;
            if worktrees.is_empty() {
                continue;
            }
            let checker =
                StatusChecker::new(self, code_repo, &processes, usage_provider, HistoryCache::open(&code_repo.repo)?)?;
            let mut repo_statuses = map_in_parallel(&code_repo.repo, &worktrees, |repo, worktree| {
                checker.run_quick_checks(repo, worktree.clone())
            })?;
            let statuses_to_scan = repo_statuses
                .par_iter_mut()
                .filter(|status| depth == ScanDepth::Full || status.verdict > Verdict::Dirty);
            statuses_to_scan.for_each_with(code_repo.repo.clone(), |repo, status| checker.check_files(repo, status));
            statuses.extend(repo_statuses);
            checker.cache.save();
        }
        for status in &mut statuses {
            let binding = bindings.find_workstream(&status.worktree.git_entry.to_repo(), &self.worktree_dir);
            status.workstream = binding.ok().flatten().map(|workstream| workstream.name);
        }
        Ok(statuses)
    }

    /// Fetches the remote of each destination, and the pull requests that contain commits which have not landed.
    pub fn fetch_destinations(&self, scope: WorktreeScope) -> Result<()> {
        let mut remotes = Vec::new();
        for (code_repo, target) in self.list_targets(scope)? {
            let mut destinations = vec![target];
            for worktree in self.list_repo_worktrees(code_repo, scope)? {
                let metadata = WorktreeMetadata::read(&worktree.git_entry.git_dir);
                destinations.extend(Target::find_recorded_target(&code_repo.repo, &metadata, None)?);
            }
            let mut fetched_refs = HashSet::new();
            for destination in destinations {
                if let Some(upstream) = destination.find_remote_branch(&code_repo.repo)?
                    && fetched_refs.insert(upstream.tracking_ref.clone())
                {
                    code_repo.repo.fetch(&upstream)?;
                    remotes.extend((fetched_refs.len() == 1).then_some((code_repo, upstream.remote)));
                }
            }
        }
        let statuses = self.compute_statuses(scope, ScanDepth::VerdictOnly, NO_USAGE)?;
        for (code_repo, remote) in remotes {
            let unlanded_statuses = statuses.iter().filter(|status| {
                status.repo == code_repo.name && status.landed_by.is_none() && status.ahead_count != Some(0)
            });
            let tips: Vec<ObjectId> = unlanded_statuses.filter_map(|status| status.head).collect();
            if !tips.is_empty() {
                git::pull_requests::fetch_heads(&code_repo.repo, &remote, &tips)?;
            }
        }
        Ok(())
    }
}

/// Maps `items` on all cores. Each core uses one object cache, since worktrees share most of their history.
pub(super) fn map_in_parallel<T: Sync, U: Send>(
    repo: &Repo,
    items: &[T],
    map_item: impl Fn(&Repo, &T) -> U + Sync,
) -> Result<Vec<U>> {
    let chunk_size = items.len().div_ceil(rayon::current_num_threads()).max(1);
    let chunks =
        items.chunks(chunk_size).map(|items| Ok((repo.with_object_cache()?, items))).collect::<Result<Vec<_>>>()?;
    Ok(chunks
        .into_par_iter()
        .flat_map_iter(|(repo, items)| items.iter().map(|item| map_item(&repo, item)).collect::<Vec<_>>())
        .collect())
}
