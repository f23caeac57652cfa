//! Conflicts with other owners' claims, and the error that reports them.

use std::collections::HashSet;
use std::fmt;

use super::{Claim, ClaimRow, Claimant, OwnerKind};
use crate::bus::hint::Hint;
use crate::bus::{Bus, WorkspaceStore};
use crate::error::{Error, Result};

const MAX_CONFLICTS_SHOWN: usize = 10;

/// A requested path or key that conflicts with another owner's claim.
pub(super) struct ClaimConflict {
    pub requested_key: String,
    pub claim: Claim,
    /// Whether the owner is another name of the caller's own session.
    is_session_name: bool,
    /// The live subshell of the caller's own session that owns the claim.
    subshell_pid: Option<u32>,
}

impl fmt::Display for ClaimConflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Claim { key, owner, holder, worktree, expires_at, .. } = &self.claim;
        let key_suffix = if *key == self.requested_key { String::new() } else { format!(" (as {key})") };
        let holder = holder.as_ref().map_or_default(|holder| format!(" ({holder})"));
        let expiry = expires_at.format_relative();
        write!(
            f,
            "{} is claimed{key_suffix} by {owner}{holder} in {worktree} until {expires_at} ({expiry})",
            self.requested_key
        )
    }
}

impl Bus<'_> {
    pub(super) fn build_conflict(
        &self,
        store: &WorkspaceStore,
        requested_key: &str,
        claim: &ClaimRow,
        caller: &Claimant,
    ) -> Result<ClaimConflict> {
        let is_same_session = claim.session.is_same_session(self.get_session());
        let is_session_name = claim.owner_kind == OwnerKind::Name && is_same_session;
        let subshell = claim.subshells.find_owner(|process| store.get_process_liveness(process));
        let subshell_pid =
            subshell.filter(|_| is_same_session && self.identity.name.is_none()).map(|process| process.pid);
        Ok(ClaimConflict {
            requested_key: requested_key.to_owned(),
            claim: store.describe_claim(claim, caller)?,
            is_session_name,
            subshell_pid,
        })
    }

    /// Builds an error that lists each conflict's owner, worktree and expiry, with hints for each owner.
    pub(super) fn build_conflict_error(&self, conflicts: &[ClaimConflict]) -> Error {
        let (shown_conflicts, omitted_conflicts) = conflicts.split_at(conflicts.len().min(MAX_CONFLICTS_SHOWN));
        let mut lines: Vec<String> = shown_conflicts.iter().map(ToString::to_string).collect();
        lines.extend((!omitted_conflicts.is_empty()).then(|| format!("and {} more", omitted_conflicts.len())));
        let mut error = Error::refused(lines.join("\n"));
        let mut owners = HashSet::new();
        for conflict in shown_conflicts.iter().filter(|conflict| owners.insert(&conflict.claim.owner)) {
            error.hints.extend(self.list_owner_hints(conflict));
        }
        error.hints.extend(conflicts.first().map(|ClaimConflict { claim, .. }| {
            self.format_hint(Hint::WaitOrForceRelease { key: &claim.key, workspace: self.get_foreign_workspace(claim) })
        }));
        error
    }

    fn list_owner_hints(&self, conflict: &ClaimConflict) -> Vec<String> {
        let claim = &conflict.claim;
        if claim.is_own {
            return vec!["this session holds the claim in that other worktree: make the change there".to_owned()];
        }
        if let Some(pid) = conflict.subshell_pid {
            return vec![format!(
                "the owner is process {pid}, a subshell of this session; its claims pass to its parent when it exits"
            )];
        }
        let workspace_suffix = self.get_foreign_workspace(claim).map_or_default(|id| format!("@{id}"));
        let address = format!("{}{workspace_suffix}", claim.owner);
        let mut hints = vec![self.format_hint(Hint::AskOwner { address: &address, key: &conflict.requested_key })];
        hints.extend(conflict.is_session_name.then(|| self.format_hint(Hint::ActAs { name: &claim.owner })));
        hints
    }

    /// The workspace id of `claim`, or `None` if `claim` is in the caller's workspace.
    fn get_foreign_workspace<'c>(&self, claim: &'c Claim) -> Option<&'c str> {
        Some(claim.workspace.as_str()).filter(|id| *id != self.workspace.id())
    }
}
