//! Atomic claim acquisition: all of the keys or none.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::conflict::ClaimConflict;
use super::target::{ClaimBatch, ClaimTarget, UncoveredFile};
use super::{ClaimRow, ClaimStatus, OwnerKind};
use crate::bus::agents::{AgentRow, NameSource, format_optional_path};
use crate::bus::database::{SlotSet, WriteTransaction};
use crate::bus::identity::sanitize_text;
use crate::bus::names::ClaimKey;
use crate::bus::registration::LocationUpdate;
use crate::bus::time::UnixMillis;
use crate::bus::workspace::WorktreeId;
use crate::bus::{Bus, WorkspaceStore};
use crate::diagnostic::Diagnostic;
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct ClaimRequest {
    pub keys: Vec<ClaimKey>,
    /// A short description of the claim's purpose.
    pub holder: Option<String>,
    pub ttl: Duration,
    /// The maximum time to wait for conflicting claims to end.
    pub timeout: Duration,
}

#[derive(Clone, Debug, Serialize)]
pub struct Lease {
    /// The id of the lease, which all the claimed keys share.
    pub lease_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder: Option<String>,
    pub expires_at: UnixMillis,
    /// Whether the caller already owned every key.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "renewed")]
    pub is_renewed: bool,
    /// Whether at least one key was reclaimed from a dead owner.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "reclaimed")]
    pub is_reclaimed: bool,
    pub claims: Vec<LeasedClaim>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Diagnostic<UncoveredFile>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct LeasedClaim {
    pub workspace: String,
    pub key: String,
    pub owner: String,
    pub worktree: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum AcquireMode {
    /// The agent requested the claim.
    Explicit,
    /// The claim is acquired on the agent's behalf, before an edit.
    Automatic,
}

/// The state of one attempt to acquire a batch.
struct AcquireAttempt {
    mode: AcquireMode,
    started_at: UnixMillis,
    lease: Lease,
    conflicts: Vec<ClaimConflict>,
}

/// The agent under whose name a claim is listed.
pub(super) struct ClaimOwner {
    pub agent: AgentRow,
    /// The session's agents, if there are several and the caller specified no name. The session then owns the claim.
    tied_agents: Vec<AgentRow>,
}

impl From<AgentRow> for ClaimOwner {
    fn from(agent: AgentRow) -> Self {
        Self { agent, tied_agents: Vec::new() }
    }
}

impl Bus<'_> {
    pub fn acquire_claims(&self, request: &ClaimRequest) -> Result<Lease> {
        let deadline = Instant::now() + request.timeout;
        let batch = ClaimBatch::new(self.resolve_targets(&request.keys)?, |target| {
            self.open_or_create_store(&target.workspace)
        })?;
        let holder = request.holder.as_deref().map(sanitize_text).filter(|holder| !holder.is_empty());
        let mut listener = None;
        loop {
            let conflicts = match self.try_acquire_claims(&batch, holder.clone(), request.ttl, AcquireMode::Explicit)? {
                Ok(lease) => {
                    let warnings = request.keys.iter().filter_map(|key| self.find_uncovered_file(key)).collect();
                    return Ok(Lease { warnings, ..lease });
                }
                Err(conflicts) => conflicts,
            };
            let remaining_time = deadline.saturating_duration_since(Instant::now());
            if remaining_time.is_zero() {
                return Err(self.build_conflict_error(&conflicts));
            }
            let expiry =
                conflicts.iter().map(|conflict| conflict.claim.expires_at.duration_since(UnixMillis::now())).max();
            match &listener {
                None => {
                    listener = batch
                        .list_databases()
                        .first()
                        .map(|database| SlotSet::for_claim_waiters(database).listen())
                        .transpose()?
                }
                Some(listener) => listener.wait_for_wakeup(remaining_time.min(expiry.unwrap_or(remaining_time))),
            }
        }
    }

    /// Makes one attempt to acquire the claims. On conflict it changes nothing and returns the conflicts.
    pub(super) fn try_acquire_claims(
        &self,
        batch: &ClaimBatch,
        holder: Option<String>,
        ttl: Duration,
        mode: AcquireMode,
    ) -> Result<Result<Lease, Vec<ClaimConflict>>> {
        let transactions = batch.begin_transactions()?;
        let started_at = UnixMillis::now();
        let lease = Lease {
            lease_id: format!("{:032x}", ulid::Ulid::generate().0),
            holder,
            expires_at: started_at.saturating_add(ttl),
            is_renewed: true,
            is_reclaimed: false,
            claims: Vec::new(),
            warnings: Vec::new(),
        };
        let mut attempt = AcquireAttempt { mode, started_at, lease, conflicts: Vec::new() };
        let mut previous_owner: Option<(&ClaimTarget, ClaimOwner)> = None;
        for (store, target) in batch.iter() {
            let is_same_worktree = |(previous_target, _): &(&ClaimTarget, _)| {
                previous_target.worktree == target.worktree && previous_target.workspace.id() == target.workspace.id()
            };
            let mut owner = match previous_owner.take().filter(is_same_worktree) {
                Some((_, owner)) => owner,
                None => self.resolve_owner(store, &target.worktree)?,
            };
            if mode == AcquireMode::Automatic {
                // The session always owns an automatic claim, so an ambiguous agent name is acceptable.
                owner.tied_agents.clear();
            }
            self.acquire_target(store, target, &owner, &mut attempt)?;
            previous_owner = Some((target, owner));
        }
        if !attempt.conflicts.is_empty() {
            return Ok(Err(attempt.conflicts));
        }
        transactions.into_iter().try_for_each(WriteTransaction::commit)?;
        Ok(Ok(attempt.lease))
    }

    /// Saves a claim on `target` and deletes the claims that it replaces. Records any conflict in `attempt`.
    fn acquire_target(
        &self,
        store: &WorkspaceStore,
        target: &ClaimTarget,
        owner: &ClaimOwner,
        attempt: &mut AcquireAttempt,
    ) -> Result<()> {
        let (owner_name, is_tie) = (&owner.agent.name, !owner.tied_agents.is_empty());
        let caller = self.build_claimant((!is_tie).then(|| owner_name.clone()));
        let mut new_claim = self.build_claim_row(target, owner, attempt);
        let mut is_renewal = false;
        for old_claim in store.list_overlapping_claims(&target.key)? {
            let status = store.get_claim_status(&old_claim);
            let is_own = caller.owns_in_worktree(&old_claim, &target.worktree);
            let is_explicit = old_claim.owner_kind != OwnerKind::Automatic;
            if status == ClaimStatus::Held && is_own {
                // A subshell that renews or overlaps its parent's claim does not become the owner.
                new_claim.subshells.retain_common(&old_claim.subshells);
            }
            match (status, is_own) {
                (ClaimStatus::Held, false) => {
                    attempt.conflicts.push(self.build_conflict(store, &target.key.text, &old_claim, &caller)?);
                    continue;
                }
                (ClaimStatus::Gone, _) => attempt.lease.is_reclaimed = true,
                // Subagents share their harness's session, so a second subagent may be requesting the same path.
                (ClaimStatus::Held, true) if is_tie && is_explicit && !self.get_session().is_plain_shell() => {
                    let error = self.build_ambiguous_name_error(&owner.tied_agents);
                    return Err(error.with_context(format_args!("{} is already claimed", old_claim.key.text)));
                }
                (_, true) if !old_claim.key.is_same_key(&target.key) => continue,
                (status, true) => {
                    is_renewal = true;
                    // An automatic renewal extends an explicit claim and keeps that lease's other fields.
                    if attempt.mode == AcquireMode::Automatic && status == ClaimStatus::Held && is_explicit {
                        let expires_at = old_claim.expires_at.max(new_claim.expires_at);
                        new_claim = ClaimRow { expires_at, ..old_claim.clone() };
                    }
                }
                (ClaimStatus::Expired, false) if !is_explicit || caller.owns(&old_claim) => {}
                (ClaimStatus::Expired, false) => {
                    let (old_key, new_key) = (&old_claim.key.text, &target.key.text);
                    let body = format!("Your claim on {old_key} expired, and {owner_name} has claimed {new_key}.");
                    store.notify_owner(&old_claim, owner_name, &body)?;
                }
            }
            store.delete_claim(&old_claim)?;
        }
        store.save_claim(&new_claim)?;
        attempt.lease.is_renewed &= is_renewal;
        attempt.lease.claims.push(LeasedClaim {
            workspace: store.workspace.id().to_owned(),
            key: target.key.text.clone(),
            owner: owner_name.clone(),
            worktree: format_optional_path(store.get_worktree_path(&target.worktree)),
        });
        Ok(())
    }

    fn build_claim_row(&self, target: &ClaimTarget, owner: &ClaimOwner, attempt: &AcquireAttempt) -> ClaimRow {
        let (agent, lease) = (&owner.agent, &attempt.lease);
        let owner_kind = match agent.name_source {
            _ if attempt.mode == AcquireMode::Automatic => OwnerKind::Automatic,
            _ if !owner.tied_agents.is_empty() => OwnerKind::Session,
            NameSource::Generated | NameSource::Subagent => OwnerKind::Session,
            _ => OwnerKind::Name,
        };
        ClaimRow {
            key: target.key.clone(),
            agent: agent.name.clone(),
            owner_kind,
            session: agent.session.clone(),
            subagent: (agent.name_source == NameSource::Subagent)
                .then(|| agent.name.clone())
                .or(self.identity.subagent.clone()),
            subshells: self.list_claiming_subshells(),
            worktree: target.worktree.clone(),
            holder: lease.holder.clone(),
            lease_id: lease.lease_id.clone(),
            leased_at: attempt.started_at,
            expires_at: lease.expires_at,
        }
    }

    /// Finds or registers the caller's agent in `store`, so that it can receive mail. Requires a write transaction.
    pub(super) fn resolve_owner(&self, store: &WorkspaceStore, worktree: &WorktreeId) -> Result<ClaimOwner> {
        if let Some(name) = &self.identity.name {
            return Ok(self.assign_name(store, name.as_str(), NameSource::Implicit, worktree)?.0.into());
        }
        if let Some(name) = self.identity.subagent() {
            return Ok(self.assign_name(store, name, NameSource::Subagent, worktree)?.0.into());
        }
        let candidates = store.resolve_session_agents(self.get_session(), worktree)?;
        match candidates.iter().max_by_key(|agent| (agent.registered_at, agent.mailbox_id)) {
            Some(newest_agent) => {
                let agent = self.refresh_agent(
                    store,
                    newest_agent.clone(),
                    newest_agent.name_source,
                    LocationUpdate::LastWorktree,
                )?;

                Ok(ClaimOwner { agent, tied_agents: if candidates.len() > 1 { candidates } else { Vec::new() } })
            }
            None => {
                // In another repository, reuse the caller's name from its own workspace if it is available there.
                match self.find_agent_in_own_workspace()? {
                    Some(own_agent) if store.find_agent(&own_agent.name)?.is_none_or(|row| row.is_unassigned()) => {
                        self.assign_name(store, &own_agent.name, own_agent.name_source, worktree)
                    }
                    _ => self.assign_generated_name(store, worktree),
                }
                .map(|(agent, _)| agent.into())
            }
        }
    }
}
