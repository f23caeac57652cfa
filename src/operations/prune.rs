//! Pruning: plans which worktrees to remove, and removes them.

use serde::Serialize;

use crate::error::Result;
use crate::worktree::{
    RemovalError, RemoveResult, ScanDepth, StatusReason, UsageProvider, Verdict, WorktreeManager, WorktreeScope,
    WorktreeStatus,
};

/// One worktree in the plan of a prune.
#[derive(Debug, Serialize)]
pub struct PruneItem {
    #[serde(flatten)]
    pub status: WorktreeStatus,
    pub action: PruneAction,
    #[serde(flatten)]
    pub removal: Option<RemoveResult>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PruneAction {
    Keep,
    /// Removal is planned but not applied.
    Remove,
    Removed,
    Failed,
}

impl PruneAction {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Keep => "keep",
            Self::Remove => "remove",
            Self::Removed => "removed",
            Self::Failed => "failed",
        }
    }
}

/// Returns an item for each worktree in `scope`. Fails if the target of a repository with worktrees is unknown.
pub fn plan_prune(
    manager: &WorktreeManager,
    scope: WorktreeScope,
    usage_provider: UsageProvider,
) -> Result<Vec<PruneItem>> {
    manager.list_targets(scope)?;
    let plan_item = |status: WorktreeStatus| {
        let action = if status.verdict == Verdict::Landed { PruneAction::Remove } else { PruneAction::Keep };
        PruneItem { status, action, removal: None }
    };
    Ok(manager.compute_statuses(scope, ScanDepth::VerdictOnly, usage_provider)?.into_iter().map(plan_item).collect())
}

/// Removes each worktree whose action in `plan` is `Remove`, and updates its item with the result.
pub fn apply_prune(manager: &WorktreeManager, plan: &mut [PruneItem], usage_provider: UsageProvider) -> Result<()> {
    let landed_items: Vec<&mut PruneItem> = plan.iter_mut().filter(|item| item.action == PruneAction::Remove).collect();
    let landed_statuses: Vec<&WorktreeStatus> = landed_items.iter().map(|item| &item.status).collect();
    let results = manager.prune_worktrees(&landed_statuses, usage_provider)?;
    for (item, result) in landed_items.into_iter().zip(results) {
        match result {
            Ok(removal) => (item.action, item.removal) = (PruneAction::Removed, Some(removal)),
            Err(RemovalError::Refused(keep_reason)) => {
                item.action = PruneAction::Keep;
                item.status.replace_reasons(StatusReason::RemovalRefused(keep_reason));
            }
            Err(RemovalError::Failed(error)) => {
                item.action = PruneAction::Failed;
                item.status.replace_reasons(StatusReason::RemovalFailed(error));
            }
        }
    }
    Ok(())
}
