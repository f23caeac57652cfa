//! The operation that lands a worktree, shared by the front ends.

use serde::Serialize;

use super::commit_check;
use super::worktrees::{IgnoredUsage, build_usage_provider};
use crate::bus::CallerIdentity;
use crate::error::{Error, Result};
use crate::workspace::Environment;
use crate::worktree::{
    KeepReason, LandOptions, LandResult, RemovalError, RemovalMode, RemoveResult, Worktree, WorktreeManager,
};

#[derive(Debug, Serialize)]
pub struct LandAndPruneResult {
    #[serde(flatten)]
    pub landing: LandResult,
    #[serde(rename = "removed")]
    pub removal: Option<RemoveResult>,
    /// Why the worktree was not removed.
    #[serde(rename = "kept")]
    pub keep_reason: Option<KeepReason>,
}

/// Returns `name`, else the path of the linked worktree that contains the caller's working directory.
pub fn choose_worktree_name(environment: &Environment, name: Option<String>) -> Result<String> {
    let current_checkout = environment.repo.as_ref().filter(|repo| repo.is_linked());
    name.or_else(|| Some(current_checkout?.work_dir.as_ref()?.to_str()?.to_owned())).ok_or_else(|| {
        Error::usage("the working directory is not in a linked worktree")
            .with_hint("pass the name of the worktree to land")
    })
}

/// Lands `worktree` if the result is within the size rules.
pub fn land_worktree(
    environment: &Environment,
    manager: &WorktreeManager,
    worktree: &Worktree,
    options: &LandOptions,
) -> Result<LandResult> {
    manager.land_worktree(worktree, options, &|repo, tree, parents| {
        commit_check::validate_merge(environment, repo, tree, parents)
    })
}

/// Lands `worktree` and then prunes it. `caller` does not count as a user of the worktree.
pub fn land_and_prune(
    environment: &Environment,
    manager: &WorktreeManager,
    worktree: &Worktree,
    options: &LandOptions,
    caller: CallerIdentity,
) -> Result<LandAndPruneResult> {
    let usage_provider = build_usage_provider(environment, caller, IgnoredUsage::Caller)?;
    let landing = land_worktree(environment, manager, worktree, options)?;
    match manager.remove_worktree(worktree, RemovalMode::Prune, &usage_provider) {
        Ok(removal) => Ok(LandAndPruneResult { landing, removal: Some(removal), keep_reason: None }),
        Err(RemovalError::Refused(keep_reason)) => {
            Ok(LandAndPruneResult { landing, removal: None, keep_reason: Some(keep_reason) })
        }
        Err(RemovalError::Failed(error)) => {
            Err(error.with_context(format_args!("{} has landed, but was not removed", landing.name)))
        }
    }
}
