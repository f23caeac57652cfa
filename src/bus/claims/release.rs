//! Releasing claims, force-releasing them, and ending a session.

use serde::Serialize;

use super::key::KeyKind;
use super::target::{ClaimBatch, ClaimTarget};
use super::{ClaimRow, ClaimStatus};
use crate::bus::agents::AgentRow;
use crate::bus::database::{SlotSet, WriteTransaction};
use crate::bus::hint::Hint;
use crate::bus::names::ClaimKey;
use crate::bus::{Bus, WorkspaceScope, WorkspaceStore};
use crate::error::{Error, Result};
use crate::text::format_truncated_list;

/// The authorization for releasing a claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReleaseMode {
    Owner,
    /// Any caller that supplies this lease id may release the claim.
    Lease(String),
    /// Any caller may release the claim. The owner is notified by mail.
    Force,
}

#[derive(Clone, Debug)]
pub enum ReleaseRequest {
    /// Releases all of the keys or none.
    Keys(Vec<ClaimKey>, ReleaseMode),
    /// Releases every claim that the caller holds in the current worktree.
    AllOwned,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct ReleaseResult {
    #[serde(rename = "released")]
    pub keys: Vec<String>,
    /// The owners whose claims were force-released.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "notified")]
    pub notified_agents: Vec<String>,
}

impl Bus<'_> {
    pub fn release_claims(&self, request: &ReleaseRequest) -> Result<ReleaseResult> {
        match request {
            ReleaseRequest::Keys(keys, mode) => self.release_keys(keys, mode),
            ReleaseRequest::AllOwned => self.release_owned_claims(),
        }
    }

    fn release_keys(&self, keys: &[ClaimKey], mode: &ReleaseMode) -> Result<ReleaseResult> {
        let open_store = |target: &ClaimTarget| {
            self.open_store(&target.workspace)?.ok_or_else(|| self.build_no_claim_error(&target.key.text))
        };
        let targets = self
            .resolve_targets(keys)?
            .into_iter()
            .zip(keys)
            .map(|(target, key)| self.find_claimed_target(key, target));
        let batch = ClaimBatch::new(targets.collect::<Result<_>>()?, open_store)?;
        let transactions = batch.begin_transactions()?;
        let mut result = ReleaseResult::default();
        for (store, target) in batch.iter() {
            let (exact_claims, overlapping_claims): (Vec<_>, Vec<_>) = store
                .list_overlapping_claims(&target.key)?
                .into_iter()
                .partition(|claim| claim.key.is_same_key(&target.key));
            if exact_claims.is_empty() {
                let mut error = self.build_no_claim_error(&target.key.text);
                if !overlapping_claims.is_empty() {
                    let keys = format_truncated_list(overlapping_claims.iter().map(|claim| &claim.key.text));
                    error.hints = vec![format!("a claim is released by its exact key; overlapping keys: {keys}")];
                }
                return Err(error);
            }
            for claim in exact_claims {
                if self.requires_force(store, target, &claim, mode)? {
                    let sender = self.resolve_owner(store, &target.worktree)?.agent.name;
                    let notification = format!("{sender} released your claim on {} by force.", claim.key.text);
                    store.notify_owner(&claim, &sender, &notification)?;
                    result.notified_agents.push(store.format_address(&store.resolve_owner_name(&claim)?));
                }
                store.delete_claim(&claim)?;
                result.keys.push(claim.key.text);
            }
        }
        transactions.into_iter().try_for_each(WriteTransaction::commit)?;
        batch.list_databases().into_iter().for_each(|database| SlotSet::for_claim_waiters(database).wake_waiters());
        Ok(result)
    }

    /// Returns `target`, or a former target of a `key` such as `a.rs:10` if only the former target has a claim.
    fn find_claimed_target(&self, key: &ClaimKey, target: ClaimTarget) -> Result<ClaimTarget> {
        if !key.as_str().contains([':', '#']) {
            return Ok(target);
        }
        for candidate in [target.clone()].into_iter().chain(self.list_former_targets(key)) {
            let Some(store) = self.open_store(&candidate.workspace)? else { continue };
            // `port:8080` must not release the word `port`.
            let is_match = |claim: &ClaimRow| {
                claim.key.is_same_key(&candidate.key)
                    && (claim.key.kind != KeyKind::Word || claim.key.is_same_key(&target.key))
            };
            if store.list_claims_at_stem(&candidate.key.stem)?.iter().any(is_match) {
                return Ok(candidate);
            }
        }
        Ok(target)
    }

    fn build_no_claim_error(&self, key: &str) -> Error {
        Error::failed(format!("there is no claim on {key}")).with_hint(self.format_hint(Hint::ListClaims))
    }

    /// Whether `claim` belongs to another live owner. Releasing such a claim fails without `ReleaseMode::Force`.
    fn requires_force(
        &self,
        store: &WorkspaceStore,
        target: &ClaimTarget,
        claim: &ClaimRow,
        mode: &ReleaseMode,
    ) -> Result<bool> {
        if let ReleaseMode::Lease(id) = mode {
            if claim.lease_id.eq_ignore_ascii_case(id.trim()) {
                return Ok(false);
            }
            return Err(Error::refused(format!(
                "the claim on {} does not have the lease id `{id}`: it has been renewed or has a new owner",
                claim.key.text
            ))
            .with_hint(self.format_hint(Hint::ReleaseAsOwner { key: &claim.key.text })));
        }
        let caller = self.resolve_claimant(store, &target.worktree)?;
        // Without explicit names, agents that share a session are distinguished only by their worktrees.
        let is_own = match self.identity.name {
            Some(_) => caller.owns(claim) && claim.session.is_same_session(self.get_session()),
            None => caller.owns_in_worktree(claim, &target.worktree),
        };
        if is_own || store.get_claim_status(claim) != ClaimStatus::Held {
            return Ok(false);
        }
        match mode {
            ReleaseMode::Force => Ok(true),
            _ => Err(self.build_conflict_error(&[self.build_conflict(store, &target.key.text, claim, &caller)?])),
        }
    }

    fn release_owned_claims(&self) -> Result<ReleaseResult> {
        let Some(store) = self.open_store(&self.workspace)? else { return Ok(ReleaseResult::default()) };
        let worktree = self.get_current_worktree(&store.workspace);
        let caller = self.resolve_claimant(&store, &worktree)?;
        let keys = store.release_matching_claims(|claim| {
            caller.owns_in_worktree(claim, &worktree) && claim.session.is_same_session(self.get_session())
        })?;
        Ok(ReleaseResult { keys, notified_agents: Vec::new() })
    }

    /// Releases the session's claims and names in every known workspace, and keeps its mail. For a subagent, releases
    /// only that subagent's claims and name.
    pub fn end_session(&self) -> Result<ReleaseResult> {
        let mut result = ReleaseResult::default();
        let subagent = self.identity.subagent.as_ref();
        for store in self.open_stores(WorkspaceScope::AllKnown)? {
            // Every claimant has a name, so a workspace in which the session has no name needs no write.
            let agents = store.list_session_agents(self.get_session())?;
            if agents.is_empty() {
                continue;
            }
            let is_ending = |claim: &ClaimRow| {
                claim.session.is_same_session(self.get_session())
                    && (subagent.is_none() || claim.subagent.as_ref() == subagent)
            };
            result.keys.extend(store.release_matching_claims(is_ending)?);
            let sql = "UPDATE agents SET ended = 1 WHERE id = ?1 AND session = ?2";
            let mark_agent_ended = |agent: &AgentRow| {
                store.database.execute(sql, rusqlite::params![agent.mailbox_id, agent.session.id]).map(drop)
            };
            let mut ending_agents = agents.iter().filter(|agent| subagent.is_none_or(|name| *name == agent.name));
            store.database.with_write_transaction(|| ending_agents.try_for_each(mark_agent_ended))?;
        }
        Ok(result)
    }
}

impl WorkspaceStore {
    fn release_matching_claims(&self, is_released: impl Fn(&ClaimRow) -> bool) -> Result<Vec<String>> {
        let keys = self.database.with_write_transaction(|| {
            let claims = self.list_claims()?.into_iter().filter(is_released);
            claims.map(|claim| self.delete_claim(&claim).map(|()| claim.key.text)).collect()
        })?;
        SlotSet::for_claim_waiters(&self.database).wake_waiters();
        Ok(keys)
    }
}
