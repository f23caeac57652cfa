//! Stored agents: their names, which name a session resolves to, and their state.

use std::path::PathBuf;
use std::time::Duration;

use rusqlite::{Params, Row, params};
use serde::Serialize;

use super::database::SlotSet;
use super::identity::Session;
use super::names::{AgentName, is_typo_of};
use super::time::{LEASE_DURATION, UnixMillis};
use super::workspace::{WorkspaceScope, WorktreeId};
use super::{Bus, WorkspaceStore};
use crate::error::{Error, Result};
use crate::process::liveness::Liveness;
use crate::text::format_truncated_list;

/// The time after its last command for which an agent has the state `Working`.
const WORKING_STATE_DURATION: Duration = Duration::from_mins(1);

/// How a session acquired a name. Without an explicit name, a later variant takes precedence over an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum NameSource {
    /// Derived from a subagent's id. The session never resolves to such a name.
    Subagent = -1,
    Generated = 0,
    /// Given explicitly to an operation other than registration.
    Implicit = 1,
    Registered = 2,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct AgentRow {
    pub mailbox_id: i64,
    pub name: String,
    pub name_source: NameSource,
    pub session: Session,
    pub has_ended: bool,
    /// The worktree in which the agent registered.
    pub worktree: WorktreeId,
    pub last_worktree: WorktreeId,
    pub cwd: String,
    pub registered_at: UnixMillis,
    pub last_seen: UnixMillis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentState {
    Gone,
    Blocked,
    Working,
    Quiet,
}

impl AgentState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Gone => "gone",
            Self::Blocked => "blocked",
            Self::Working => "working",
            Self::Quiet => "quiet",
        }
    }
}

/// The observation from which an agent's state is derived. It is serialized as a description.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum StateReason {
    #[serde(rename = "has not run a command yet")]
    Unassigned,
    #[serde(rename = "its session has ended")]
    SessionEnded,
    #[serde(rename = "its process has ended")]
    ProcessExited,
    #[serde(rename = "waiting for mail")]
    WaitingForMail,
    #[serde(rename = "ran a command in the last minute")]
    RecentHeartbeat,
    #[serde(rename = "its process cannot be seen and its lease has run out")]
    LeaseExpired,
    #[serde(rename = "ran no command in the last minute")]
    StaleHeartbeat,
}

impl StateReason {
    pub fn to_state(self) -> AgentState {
        match self {
            Self::SessionEnded | Self::ProcessExited | Self::LeaseExpired => AgentState::Gone,
            Self::WaitingForMail => AgentState::Blocked,
            Self::RecentHeartbeat => AgentState::Working,
            Self::Unassigned | Self::StaleHeartbeat => AgentState::Quiet,
        }
    }

    /// Returns the value of [`Agent::state_source`] for this reason.
    fn to_source(self) -> &'static str {
        match self {
            Self::Unassigned => "start",
            Self::SessionEnded => "session",
            Self::ProcessExited => "pid",
            Self::WaitingForMail => "wait",
            Self::LeaseExpired => "lease",
            Self::RecentHeartbeat | Self::StaleHeartbeat => "heartbeat",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Agent {
    pub address: String,
    pub name: String,
    pub workspace: String,
    pub harness: &'static str,
    pub state: AgentState,
    pub state_source: &'static str,
    pub state_age_ms: u64,
    pub state_detail: StateReason,
    pub cwd: String,
    pub pid: u32,
    #[serde(rename = "pending")]
    pub unread_count: usize,
    /// Always 0: mail is never dropped. The field exists for scripts that were written for `intern`.
    #[serde(rename = "dropped")]
    pub dropped_count: usize,
    pub registered_at: UnixMillis,
    pub last_seen: UnixMillis,
    /// The worktree of the agent's last command, excluding mail operations with a name argument. Empty if there is no
    /// such worktree or it was removed.
    pub worktree: String,
    /// Whether the caller's session owns this name, and no name argument specifies a different name.
    #[serde(rename = "mine")]
    pub is_own: bool,
    /// Whether the mailbox belongs to the caller: a parent and its subagents share a session, but not a mailbox.
    #[serde(skip)]
    pub is_own_mailbox: bool,
}

pub(super) fn format_optional_path(path: Option<PathBuf>) -> String {
    path.unwrap_or_default().to_string_lossy().into_owned()
}

impl AgentRow {
    /// Whether the name has only a mailbox so far, and no session.
    pub fn is_unassigned(&self) -> bool {
        self.session.id.is_empty()
    }

    pub fn is_in_worktree(&self, worktree: &WorktreeId) -> bool {
        self.worktree == *worktree || self.last_worktree == *worktree
    }

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let name_source = match row.get(2)? {
            -1 => NameSource::Subagent,
            0 => NameSource::Generated,
            1 => NameSource::Implicit,
            _ => NameSource::Registered,
        };
        Ok(Self {
            mailbox_id: row.get(0)?,
            name: row.get(1)?,
            name_source,
            session: Session::from_row(row, 3)?,
            has_ended: row.get(6)?,
            worktree: WorktreeId(row.get(7)?),
            last_worktree: WorktreeId(row.get(8)?),
            cwd: row.get(9)?,
            registered_at: row.get(10)?,
            last_seen: row.get(11)?,
        })
    }
}

impl WorkspaceStore {
    fn select_agents(&self, condition: &str, values: impl Params) -> Result<Vec<AgentRow>> {
        let columns = "id, name, origin, session, harness, process, ended, worktree, last_worktree, cwd, registered_at, last_seen";
        self.database.query_rows(
            &format!("SELECT {columns} FROM agents WHERE workspace = ?1 {condition}"),
            values,
            AgentRow::from_row,
        )
    }

    pub(super) fn list_agents(&self) -> Result<Vec<AgentRow>> {
        self.select_agents("ORDER BY name", [self.get_row_key()])
    }

    pub(super) fn find_agent(&self, name: &str) -> Result<Option<AgentRow>> {
        Ok(self.select_agents("AND name = ?2", [self.get_row_key(), name])?.pop())
    }

    /// Every name that `session` owns.
    pub(super) fn list_session_agents(&self, session: &Session) -> Result<Vec<AgentRow>> {
        let values = params![self.get_row_key(), session.id, session.serialize_process()];
        let mut agents = self.select_agents("AND (session = ?2 OR process = ?3) ORDER BY name", values)?;
        agents.retain(|agent| agent.session.is_same_session(session));
        Ok(agents)
    }

    /// The agents that `session` resolves to in `worktree` without an explicit name. Several results are ambiguous.
    pub(super) fn resolve_session_agents(&self, session: &Session, worktree: &WorktreeId) -> Result<Vec<AgentRow>> {
        Ok(select_preferred_agents(self.list_session_agents(session)?, worktree))
    }

    pub(super) fn count_unread_messages(&self, mailbox_id: i64) -> Result<usize> {
        let sql = "SELECT count(*) FROM messages WHERE recipient = ?1 AND acked_at IS NULL";
        Ok(self.database.query_row(sql, [mailbox_id], |row| row.get::<_, u32>(0))?.unwrap_or(0) as usize)
    }

    pub(super) fn compute_state_reason(&self, agent: &AgentRow) -> Result<StateReason> {
        let (now, liveness) = (UnixMillis::now(), self.get_session_liveness(&agent.session));
        let idle_time = now.duration_since(agent.last_seen);
        let find_active_claim = || {
            let sql = "SELECT 1 FROM claims WHERE workspace = ?1 AND agent = ?2 AND expires_at > ?3";
            self.database.query_row(sql, params![self.get_row_key(), agent.name, now], |_| Ok(()))
        };
        Ok(if agent.is_unassigned() {
            StateReason::Unassigned
        } else if agent.has_ended {
            StateReason::SessionEnded
        } else if liveness == Liveness::Dead {
            StateReason::ProcessExited
        } else if SlotSet::for_mail_waiters(&self.database, agent.mailbox_id).has_locked_slot() {
            StateReason::WaitingForMail
        } else if idle_time < WORKING_STATE_DURATION {
            StateReason::RecentHeartbeat
        } else if liveness == Liveness::Unknown && idle_time > LEASE_DURATION && find_active_claim()?.is_none() {
            StateReason::LeaseExpired
        } else {
            StateReason::StaleHeartbeat
        })
    }

    pub(super) fn is_gone(&self, agent: &AgentRow) -> Result<bool> {
        Ok(self.compute_state_reason(agent)?.to_state() == AgentState::Gone)
    }

    /// Whether `agent` has definitely ended. False for an inactive agent whose process is not visible, since that
    /// process may still be running.
    fn has_ended(&self, agent: &AgentRow) -> bool {
        agent.name_source != NameSource::Subagent
            && (agent.has_ended || self.get_session_liveness(&agent.session) == Liveness::Dead)
    }

    fn list_ended_agents(&self, worktree: &WorktreeId) -> Result<Vec<AgentRow>> {
        // Git reuses a removed worktree's name, so ignore activity from before this worktree was created.
        let created_at = self.workspace.read_worktree_creation_time(worktree);
        let has_used_worktree = |agent: &AgentRow| {
            let is_first_worktree = agent.worktree == *worktree;
            // Exclude an agent that registered in another linked worktree and only ran commands here.
            let is_last_worktree =
                agent.last_worktree == *worktree && (is_first_worktree || !agent.worktree.is_linked());
            (is_first_worktree && Some(agent.registered_at) >= created_at)
                || (is_last_worktree && Some(agent.last_seen) >= created_at)
        };
        let mut agents = self.list_agents()?;
        agents.retain(|agent| has_used_worktree(agent) && self.has_ended(agent));
        agents.sort_by_key(|agent| std::cmp::Reverse(agent.last_seen));
        Ok(agents)
    }

    /// The stored name that equals `name` case-insensitively.
    pub(super) fn find_name_ignoring_case(&self, name: &str) -> Result<Option<String>> {
        let sql = "SELECT name FROM agents WHERE workspace = ?1 AND name = ?2 COLLATE NOCASE";
        self.database.query_row(sql, [self.get_row_key(), name], |row| row.get(0))
    }

    /// Builds the error for an unknown `name`, with a hint that lists the existing names.
    pub(super) fn build_unknown_agent_error(&self, name: &str) -> Result<Error> {
        let error = Error::not_found(format!("no agent named `{name}` in workspace {}", self.workspace.id()));
        let mut names: Vec<String> = self.list_agents()?.into_iter().map(|agent| agent.name).collect();
        names.sort_by_key(|candidate| !(is_typo_of(name, candidate) || candidate.starts_with(name)));
        Ok(if names.is_empty() {
            error
        } else {
            error.with_hint(format!("registered agents: {}", format_truncated_list(names)))
        })
    }
}

impl Bus<'_> {
    /// The agents in `scope`, sorted by workspace and name.
    pub fn list_agents(&self, scope: WorkspaceScope) -> Result<Vec<Agent>> {
        let mut agents = Vec::new();
        for store in self.open_stores(scope)? {
            agents
                .extend(store.database.with_read_transaction(|| self.describe_agents(&store, &store.list_agents()?))?);
        }
        Ok(agents)
    }

    pub(super) fn describe_agents(&self, store: &WorkspaceStore, agents: &[AgentRow]) -> Result<Vec<Agent>> {
        let name_argument = self.identity.name.as_ref().filter(|_| self.identity.is_name_argument);
        let describe_agent = |agent: &AgentRow| {
            let reason = store.compute_state_reason(agent)?;
            let is_own = agent.session.is_same_session(self.get_session())
                && name_argument.is_none_or(|name| name.as_str() == agent.name);
            let is_parent_or_subagent = self.get_explicit_name() != Some(&agent.name)
                && (agent.name_source == NameSource::Subagent || self.identity.subagent().is_some());
            Ok(Agent {
                address: store.format_address(&agent.name),
                name: agent.name.clone(),
                workspace: store.workspace.id().to_owned(),
                harness: agent.session.harness.as_str(),
                state: reason.to_state(),
                state_source: reason.to_source(),
                state_age_ms: UnixMillis::now().duration_since(agent.last_seen).as_millis() as u64,
                state_detail: reason,
                cwd: agent.cwd.clone(),
                pid: agent.session.get_pid(),
                unread_count: store.count_unread_messages(agent.mailbox_id)?,
                dropped_count: 0,
                registered_at: agent.registered_at,
                last_seen: agent.last_seen,
                worktree: format_optional_path(store.get_worktree_path(&agent.last_worktree)),
                is_own,
                is_own_mailbox: is_own && !is_parent_or_subagent,
            })
        };
        agents.iter().map(describe_agent).collect()
    }

    /// Returns the name and unread count of each ended agent of the caller's worktree that has unread mail, most
    /// recently seen first. A new session does not inherit that mail, because the ended sessions may be resumed.
    pub fn list_orphaned_mailboxes(&self) -> Result<Vec<(String, usize)>> {
        let Some(store) = self.open_store(&self.workspace)? else { return Ok(Vec::new()) };
        let mut mailboxes = Vec::new();
        for agent in store.list_ended_agents(&self.get_current_worktree(&store.workspace))? {
            let unread_count = store.count_unread_messages(agent.mailbox_id)?;
            mailboxes.extend((unread_count > 0).then_some((agent.name, unread_count)));
        }
        Ok(mailboxes)
    }

    /// Returns the stored spelling of `name`, matched case-insensitively, if its agent has definitely ended.
    pub fn find_ended_agent(&self, name: &str) -> Result<Option<String>> {
        let Some(store) = self.open_store(&self.workspace)? else { return Ok(None) };
        let agent = store.find_name_ignoring_case(name)?.map(|name| store.find_agent(&name)).transpose()?.flatten();
        Ok(agent.filter(|agent| store.has_ended(agent)).map(|agent| agent.name))
    }

    /// The agents that are unambiguously the caller's: the agent that the caller resolves to, then the agent with the
    /// session's generated name.
    pub(super) fn list_own_agents(&self, store: &WorkspaceStore) -> Result<Vec<AgentRow>> {
        let mut session_agents = store.list_session_agents(self.get_session())?;
        session_agents.retain(|agent| !agent.has_ended);
        if let Some(name) = self.get_explicit_name() {
            return Ok(session_agents.into_iter().filter(|agent| agent.name == name).collect());
        }
        let mut resolved_agents =
            select_preferred_agents(session_agents.clone(), &self.get_current_worktree(&store.workspace));
        resolved_agents.truncate(usize::from(resolved_agents.len() == 1));
        session_agents.retain(|agent| {
            agent.name_source == NameSource::Generated
                && resolved_agents.iter().all(|resolved_agents| resolved_agents.mailbox_id != agent.mailbox_id)
        });
        Ok([resolved_agents, session_agents].concat())
    }

    /// The caller's explicit or subagent name, which needs no store lookup.
    pub(super) fn get_explicit_name(&self) -> Option<&str> {
        self.identity.name.as_ref().map(AgentName::as_str).or(self.identity.subagent())
    }
}

/// Keeps the `agents` that rank highest by: having an explicit name, registration in `worktree`, `NameSource`.
fn select_preferred_agents(mut agents: Vec<AgentRow>, worktree: &WorktreeId) -> Vec<AgentRow> {
    agents.retain(|agent| agent.name_source != NameSource::Subagent);
    let rank_agent =
        |agent: &AgentRow| (agent.name_source != NameSource::Generated, agent.worktree == *worktree, agent.name_source);
    let best_rank = agents.iter().map(rank_agent).max();
    agents.retain(|agent| Some(rank_agent(agent)) == best_rank);
    agents
}
