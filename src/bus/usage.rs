//! Read-only summaries of the agents, claims and unread mail of a worktree or caller. No query creates a store.

use std::collections::{BTreeSet, HashMap};

use super::Bus;
use super::agents::{Agent, AgentRow, AgentState, NameSource};
use super::claims::{Claim, ClaimStatus};
use crate::error::Result;
use crate::git::RepoPaths;

/// The agents and claims that use a worktree.
#[derive(Clone, Debug, Default)]
pub struct WorktreeUsage {
    pub agents: Vec<Agent>,
    pub claims: Vec<Claim>,
}

#[derive(Clone, Debug, Default)]
pub struct BusSummary {
    /// The unread count for the caller's explicit name, else for all of its session's names.
    pub unread_count: usize,
    /// The active claims of all owners.
    pub claims: Vec<Claim>,
}

impl Bus<'_> {
    /// For each of `checkouts`, which are in one repository: the live agents that registered or last worked in the
    /// checkout, and the checkout's active claims.
    pub fn list_worktree_usage(&self, checkouts: &[RepoPaths]) -> Result<Vec<WorktreeUsage>> {
        let mut usages = vec![WorktreeUsage::default(); checkouts.len()];
        for store in
            checkouts.first().map(|checkout| self.open_checkout_stores(checkout)).transpose()?.unwrap_or_default()
        {
            let ids = checkouts.iter().map(|checkout| store.workspace.get_worktree_id(checkout).0);
            let index_by_id: HashMap<String, usize> = ids.zip(0..).collect();
            store.database.with_read_transaction(|| {
                let mut rows = store.list_agents()?;
                let get_indices = |row: &AgentRow| -> BTreeSet<usize> {
                    [&row.worktree, &row.last_worktree]
                        .iter()
                        .filter_map(|id| index_by_id.get(&id.0).copied())
                        .collect()
                };
                rows.retain(|row| !get_indices(row).is_empty());
                for (row, agent) in rows.iter().zip(self.describe_agents(&store, &rows)?) {
                    let live_indices = get_indices(row).into_iter().filter(|_| agent.state != AgentState::Gone);
                    live_indices.for_each(|index| usages[index].agents.push(agent.clone()));
                }
                let caller = self.resolve_claimant(&store, &self.get_current_worktree(&store.workspace))?;
                for claim in store.list_claims()? {
                    if let Some(index) = index_by_id
                        .get(&claim.worktree.0)
                        .filter(|_| store.get_claim_status(&claim) == ClaimStatus::Held)
                    {
                        usages[*index].claims.push(store.describe_claim(&claim, &caller)?);
                    }
                }
                Ok(())
            })?;
        }
        Ok(usages)
    }

    /// The caller's name, if the caller has exactly one name in this workspace.
    pub fn find_unique_name(&self) -> Result<Option<String>> {
        let Some(store) = self.open_store(&self.workspace)? else { return Ok(None) };
        Ok(self.resolve_claimant(&store, &self.get_current_worktree(&store.workspace))?.name)
    }

    pub fn read_summary(&self) -> Result<BusSummary> {
        let Some(store) = self.open_store(&self.workspace)? else { return Ok(BusSummary::default()) };
        Ok(BusSummary {
            unread_count: self.count_unread_messages()?,
            claims: self.describe_claims(&store, |claim| store.get_claim_status(claim) == ClaimStatus::Held)?,
        })
    }

    /// Computes [`BusSummary::unread_count`].
    fn count_unread_messages(&self) -> Result<usize> {
        let Some(store) = self.open_store(&self.workspace)? else { return Ok(0) };
        let agents: Vec<_> = match self.get_explicit_name() {
            Some(name) => store.find_agent(name)?.into_iter().collect(),
            None => store
                .list_session_agents(self.get_session())?
                .into_iter()
                .filter(|agent| agent.name_source != NameSource::Subagent)
                .collect(),
        };
        agents.iter().map(|agent| store.count_unread_messages(agent.mailbox_id)).sum()
    }
}
