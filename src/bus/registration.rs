//! Agent registration: assigning a name, recording its heartbeat, and reassigning it to another session.

use std::time::Duration;

use rusqlite::params;
use serde::Serialize;

use super::agents::{AgentRow, NameSource};
use super::hint::Hint;
use super::identity::Session;
use super::names::{AgentName, MAX_NAME_BYTES, is_unprintable};
use super::time::{BACKGROUND_WRITE_INTERVAL, UnixMillis};
use super::workspace::WorktreeId;
use super::{Bus, WorkspaceStore};
use crate::error::{Error, Result};
use crate::harness_table::Harness;
use crate::process::liveness::Liveness;
use crate::text::{format_truncated_list, truncate_to_bytes};
use crate::workspace::Environment;

/// The minimum interval between heartbeats, so that a command soon after the last one need not write.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);

/// How a command updates the recorded worktrees of its agent.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LocationUpdate<'a> {
    /// No update: mail may be read and sent under a name from any directory.
    Unchanged,
    LastWorktree,
    RegisteredWorktree(&'a WorktreeId),
}

#[derive(Clone, Debug, Serialize)]
pub struct RegistrationResult {
    pub address: String,
    pub name: String,
    pub harness: &'static str,
    #[serde(rename = "created")]
    pub is_created: bool,
    #[serde(rename = "pending")]
    pub unread_count: usize,
}

impl Bus<'_> {
    /// Registers or refreshes the caller's name. Generates a name if the caller has none.
    pub fn register_caller(&self) -> Result<RegistrationResult> {
        let store = self.open_or_create_store(&self.workspace)?;
        let name_source = if self.identity.name.is_some() { NameSource::Registered } else { NameSource::Implicit };
        store.database.with_write_transaction(|| {
            let (agent, is_new) = self.register_agent(&store, name_source)?;
            let (address, harness) = (store.format_address(&agent.name), agent.session.harness.as_str());
            Ok(RegistrationResult {
                address,
                harness,
                is_created: is_new,
                unread_count: store.count_unread_messages(agent.mailbox_id)?,
                name: agent.name,
            })
        })
    }

    /// Records the caller's activity time and current worktree. Creates no store.
    pub fn record_heartbeat(&self) -> Result<()> {
        let Some(store) = self.open_store(&self.workspace)? else { return Ok(()) };
        let worktree = self.get_current_worktree(&store.workspace);
        let is_due = |agent: &AgentRow| {
            UnixMillis::now().duration_since(agent.last_seen) >= BACKGROUND_WRITE_INTERVAL
                || agent.last_worktree != worktree
        };
        let find_due_agent = || self.list_own_agents(&store).map(|agents| agents.into_iter().take(1).find(is_due));
        if find_due_agent()?.is_none() {
            return Ok(());
        }
        store.database.with_write_transaction(|| {
            let Some(agent) = find_due_agent()? else { return Ok(()) };
            self.refresh_agent(&store, agent.clone(), agent.name_source, LocationUpdate::LastWorktree).map(drop)
        })
    }

    /// The caller's unique name, if the caller is an agent. A user's shell is not an agent, even with a generated name.
    pub fn resolve_agent_name(&self) -> Result<Option<String>> {
        if let Some(name) = self.get_explicit_name() {
            return Ok(Some(name.to_owned()));
        }
        let session = self.get_session();
        let is_agent = !session.is_plain_shell();
        // A store error must neither fail the caller nor cause an agent to be treated as a human user.
        let store = self.open_store(&self.workspace).ok().flatten();
        let candidates = store
            .and_then(|store| store.resolve_session_agents(session, &self.get_current_worktree(&store.workspace)).ok());
        match &candidates.unwrap_or_default()[..] {
            [] if is_agent => {
                Ok(Some(self.register_caller().map_or_else(|_| session.generate_name(), |agent| agent.name)))
            }
            [agent] if is_agent || agent.name_source != NameSource::Generated => Ok(Some(agent.name.clone())),
            agents @ [_, _, ..] if is_agent => Err(self.build_ambiguous_name_error(agents)),
            _ => Ok(None),
        }
    }

    /// Creates a mailbox for a new `name` in the repository at `environment`, where the agent will work. Unless the
    /// caller's session already uses `name`, the mailbox is unassigned until a session first uses `name`: the caller
    /// may be only the shell that is about to launch the agent.
    pub fn create_mailbox(&self, environment: &Environment, name: &AgentName) -> Result<()> {
        // TICK.md has lowercase names, while bus names are case-sensitive.
        let matches_name = |candidate: &str| candidate.to_lowercase() == name.as_str().to_lowercase();
        let name = self
            .identity
            .name
            .as_ref()
            .filter(|explicit_name| matches_name(explicit_name.as_str()))
            .unwrap_or(name)
            .as_str();
        let own_agent = self
            .find_agent_in_own_workspace()?
            .filter(|own_agent| self.identity.name.is_none() && matches_name(&own_agent.name));
        let target_bus = Bus::new(environment, self.identity.clone())?;
        let store = target_bus.open_or_create_store(&target_bus.workspace)?;
        store.database.with_write_transaction(|| match (store.find_name_ignoring_case(name)?, &own_agent) {
            (Some(_), _) => Ok(()),
            (None, Some(own_agent)) if store.list_session_agents(self.get_session())?.is_empty() => {
                self.assign_name(&store, &own_agent.name, own_agent.name_source, &WorktreeId::UNKNOWN).map(drop)
            }
            (None, _) => {
                let session = Session { id: String::new(), harness: Harness::Unknown, process: None };
                self.save_agent(
                    &store,
                    &self.build_agent_row(name, NameSource::Implicit, session, &WorktreeId::UNKNOWN),
                )
                .map(drop)
            }
        })
    }

    /// The agent that the session resolves to in the caller's own workspace, if there is exactly one.
    pub(super) fn find_agent_in_own_workspace(&self) -> Result<Option<AgentRow>> {
        let Some(own_store) = self.open_store(&self.workspace)? else { return Ok(None) };
        let candidates =
            own_store.resolve_session_agents(self.get_session(), &self.get_current_worktree(&own_store.workspace))?;
        Ok(<[_; 1]>::try_from(candidates).ok().map(|[agent]| agent))
    }

    /// Returns the caller's agent, and whether this call created it. Requires a write transaction.
    pub(super) fn register_agent(&self, store: &WorkspaceStore, name_source: NameSource) -> Result<(AgentRow, bool)> {
        let worktree = self.get_current_worktree(&store.workspace);
        if let Some(name) = &self.identity.name {
            let location_update = match name_source {
                NameSource::Registered => LocationUpdate::RegisteredWorktree(&worktree),
                _ if self.identity.is_name_argument => LocationUpdate::Unchanged,
                _ => LocationUpdate::LastWorktree,
            };
            return self.assign_name_with_location(store, name.as_str(), name_source, &worktree, location_update);
        }
        if let Some(name) = self.identity.subagent() {
            return self.assign_name(store, name, NameSource::Subagent, &worktree);
        }
        match &store.resolve_session_agents(self.get_session(), &worktree)?[..] {
            [] => self.assign_generated_name(store, &worktree),
            [agent] => {
                Ok((self.refresh_agent(store, agent.clone(), agent.name_source, LocationUpdate::LastWorktree)?, false))
            }
            agents => Err(self.build_ambiguous_name_error(agents)),
        }
    }

    /// Generates and assigns a name. Reuses an existing name only if its mailbox was created in advance for the caller.
    pub(super) fn assign_generated_name(
        &self,
        store: &WorkspaceStore,
        worktree: &WorktreeId,
    ) -> Result<(AgentRow, bool)> {
        let generated_name = self.get_session().generate_name();
        let name = match store.find_agent(&generated_name)? {
            Some(agent) if agent.is_unassigned() => generated_name,
            _ => store.find_unused_name(&generated_name)?,
        };
        self.assign_name(store, &name, NameSource::Generated, worktree)
    }

    /// Assigns `name` to the caller's session. Fails if another live session owns `name`.
    pub(super) fn assign_name(
        &self,
        store: &WorkspaceStore,
        name: &str,
        name_source: NameSource,
        worktree: &WorktreeId,
    ) -> Result<(AgentRow, bool)> {
        let location_update = if name_source == NameSource::Registered {
            LocationUpdate::RegisteredWorktree(worktree)
        } else {
            LocationUpdate::LastWorktree
        };
        self.assign_name_with_location(store, name, name_source, worktree, location_update)
    }

    fn assign_name_with_location(
        &self,
        store: &WorkspaceStore,
        name: &str,
        name_source: NameSource,
        worktree: &WorktreeId,
        location_update: LocationUpdate,
    ) -> Result<(AgentRow, bool)> {
        let session = self.get_session();
        let previous_agent = store.find_agent(name)?;
        match &previous_agent {
            Some(own_agent) if own_agent.session.is_same_session(session) => {
                // Passing a generated name, as the hints do, does not count as registering it.
                let is_registration =
                    own_agent.name_source != NameSource::Subagent && name_source == NameSource::Registered;
                let name_source = if is_registration { name_source } else { own_agent.name_source };
                return Ok((self.refresh_agent(store, own_agent.clone(), name_source, location_update)?, false));
            }
            Some(other_agent) if !other_agent.is_unassigned() && !store.is_gone(other_agent)? => {
                return Err(self.build_name_in_use_error(store, other_agent)?);
            }
            _ => {}
        }
        let previous_agent = previous_agent.filter(|previous_agent| !previous_agent.is_unassigned());
        let is_other_worktree = location_update == LocationUpdate::Unchanged
            && previous_agent.as_ref().is_some_and(|previous_agent| !previous_agent.is_in_worktree(worktree));
        let worktree = if is_other_worktree { WorktreeId::UNKNOWN } else { worktree.clone() };
        let mut agent = self.build_agent_row(name, name_source, session.clone(), &worktree);
        agent.mailbox_id = self.save_agent(store, &agent)?;
        Ok((agent, previous_agent.is_none()))
    }

    fn build_agent_row(
        &self,
        name: &str,
        name_source: NameSource,
        session: Session,
        worktree: &WorktreeId,
    ) -> AgentRow {
        let now = UnixMillis::now();
        AgentRow {
            mailbox_id: 0,
            name: name.to_owned(),
            name_source,
            session,
            has_ended: false,
            worktree: worktree.clone(),
            last_worktree: worktree.clone(),
            cwd: self.format_cwd(),
            registered_at: now,
            last_seen: now,
        }
    }

    /// Records the heartbeat and location of the caller, which owns the name in `old_row`.
    pub(super) fn refresh_agent(
        &self,
        store: &WorkspaceStore,
        old_row: AgentRow,
        name_source: NameSource,
        location_update: LocationUpdate,
    ) -> Result<AgentRow> {
        let mut session = self.get_session().clone();
        if !session.has_explicit_id() {
            session.id = old_row.session.id.clone();
        }
        // A command under a script or in a sandbox must not bind the session to a shorter-lived process.
        let keeps_process = match &session.process {
            _ if session.process == old_row.session.process => false,
            None => store.get_session_liveness(&old_row.session) != Liveness::Dead,
            Some(_) => {
                self.identity.harness_pid.is_none() && store.get_session_liveness(&old_row.session) == Liveness::Alive
            }
        };
        if keeps_process {
            session.process = old_row.session.process.clone();
        }
        let new_row = AgentRow {
            name_source,
            session,
            has_ended: false,
            worktree: match location_update {
                LocationUpdate::RegisteredWorktree(worktree) => worktree.clone(),
                _ => old_row.worktree.clone(),
            },
            last_worktree: match location_update {
                LocationUpdate::Unchanged => old_row.last_worktree.clone(),
                _ => self.get_current_worktree(&store.workspace),
            },
            cwd: self.format_cwd(),
            last_seen: UnixMillis::now(),
            ..old_row.clone()
        };
        let is_unchanged = AgentRow { last_seen: old_row.last_seen, ..new_row.clone() } == old_row;
        if !is_unchanged || new_row.last_seen.duration_since(old_row.last_seen) >= HEARTBEAT_INTERVAL {
            self.save_agent(store, &new_row)?;
        }
        Ok(new_row)
    }

    fn format_cwd(&self) -> String {
        self.environment.cwd.to_string_lossy().replace(is_unprintable, " ")
    }

    /// Stores `agent` and returns its mailbox id, which is stable for the name.
    fn save_agent(&self, store: &WorkspaceStore, agent: &AgentRow) -> Result<i64> {
        self.record_known_workspace(&store.workspace);
        let AgentRow { name, session, worktree, last_worktree, cwd, registered_at, last_seen, .. } = agent;
        let (harness, process) = (session.harness.as_str(), session.serialize_process());
        store.database.execute(
            "REPLACE INTO agents VALUES ((SELECT id FROM agents WHERE workspace = ?1 AND name = ?2),
             ?1, ?2, ?3, ?4, ?5, ?6, 0, ?7, ?8, ?9, ?10, ?11)",
            params![
                store.get_row_key(),
                name,
                agent.name_source as i64,
                session.id,
                harness,
                process,
                worktree.0,
                last_worktree.0,
                cwd,
                registered_at,
                last_seen
            ],
        )?;
        store.database.with_connection(|connection| Ok(connection.last_insert_rowid()))
    }

    fn build_name_in_use_error(&self, store: &WorkspaceStore, holder: &AgentRow) -> Result<Error> {
        let AgentRow { name, session, cwd, last_seen, .. } = holder;
        let release_condition = match store.get_session_liveness(session) {
            Liveness::Alive => format!("when its session or process {} ends", session.get_pid()),
            _ => "when it has been inactive for 15 minutes and its claims have expired".to_owned(),
        };
        let message = format!(
            "the name `{name}` is in use by a live agent ({}, in {cwd}, last seen {})",
            session.harness.as_str(),
            last_seen.format_relative()
        );
        Ok(Error::refused(message)
            .with_hint(self.format_hint(Hint::RegisterAlternative { name: &store.find_unused_name(name)? }))
            .with_hint(format!("the name and its mailbox become available {release_condition}")))
    }

    pub(super) fn build_ambiguous_name_error(&self, agents: &[AgentRow]) -> Error {
        let names = format_truncated_list(agents.iter().map(|agent| &agent.name));
        Error::refused(format!("this session has several names: {names}")).with_hint(self.format_hint(Hint::SelectName))
    }
}

impl WorkspaceStore {
    /// The first unused name among `name`, `name-2`, `name-3` and so on.
    fn find_unused_name(&self, name: &str) -> Result<String> {
        let mut candidate = name.to_owned();
        for number in 2.. {
            if self.find_agent(&candidate)?.is_none() {
                break;
            }
            let suffix = format!("-{number}");
            candidate = format!("{}{suffix}", truncate_to_bytes(name, MAX_NAME_BYTES - suffix.len()));
        }
        Ok(candidate)
    }
}
