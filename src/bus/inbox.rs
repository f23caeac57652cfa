//! Reading mail and waiting for it.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use rusqlite::params;
use serde::Serialize;

use super::agents::{AgentRow, NameSource};
use super::database::{SlotSet, trim_mailbox};
use super::hint::Hint;
use super::names::{MessageId, is_typo_of};
use super::time::UnixMillis;
use super::{Bus, WorkspaceStore};
use crate::error::{Error, Result};
use crate::text::is_terminal_control;

const DEFAULT_LIMIT: usize = 50;
/// The default size limit of one read. It is below the harnesses' limits on a command's output.
const DEFAULT_MAX_BYTES: usize = 24_000;
/// The bytes that field names, timestamps and indentation add to one printed message.
const MESSAGE_OVERHEAD_BYTES: usize = 270;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum InboxMode {
    /// Returns unread mail and acknowledges it.
    #[default]
    Drain,
    /// Returns unread mail without acknowledging it.
    Peek,
    /// Returns the newest acknowledged mail.
    Replay,
    /// Acknowledges the messages with these ids, and returns no mail.
    Acknowledge(Vec<MessageId>),
}

#[derive(Clone, Debug, Default)]
pub struct InboxRequest {
    pub mode: InboxMode,
    /// The maximum number of messages. Without this limit and a byte limit, the defaults are 50 messages and 24,000
    /// bytes. The first message is returned regardless of its size.
    pub limit: Option<usize>,
    pub max_bytes: Option<usize>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Message {
    #[serde(skip)]
    seq: i64,
    pub id: String,
    pub thread_id: String,
    /// The id of the parent message. Empty if this message is not a reply.
    pub reply_to: String,
    pub from: String,
    pub to: String,
    pub kind: String,
    pub body: String,
    pub created_at: UnixMillis,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivered_at: Option<UnixMillis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acked_at: Option<UnixMillis>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Inbox {
    pub messages: Vec<Message>,
    #[serde(rename = "cleared")]
    pub cleared_count: usize,
    /// The number of unread messages that remain.
    #[serde(rename = "pending")]
    pub unread_count: usize,
    /// Always 0: mail is never dropped. The field exists for scripts that were written for `intern`.
    #[serde(rename = "dropped")]
    pub dropped_count: usize,
    /// The agent name, if this call used it for the first time and so registered it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "registered")]
    pub registered_name: Option<String>,
    /// The number of unread messages under each of the session's other names.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[serde(rename = "pending_elsewhere")]
    pub unread_counts_by_agent: BTreeMap<String, usize>,
}

#[derive(Clone, Debug, Serialize)]
pub struct WaitResult {
    #[serde(rename = "pending")]
    pub unread_count: usize,
    pub timed_out: bool,
}

/// Which unknown name arguments are rejected. Reading an unintended, empty mailbox would hide the caller's mail.
#[derive(Clone, Copy, PartialEq)]
enum NewNamePolicy {
    /// Rejects a name that resembles an existing one.
    RejectTypos,
    /// As `RejectTypos`, and also rejects every new name if the session has already registered a name.
    RequireRegistration,
}

impl Bus<'_> {
    /// Passes the mail to `write_output`, and acknowledges it only if that succeeds. No lock that a sender needs is
    /// held meanwhile, and no other reader receives the same messages.
    pub fn read_inbox(&self, request: &InboxRequest, write_output: impl FnOnce(&Inbox) -> Result<()>) -> Result<()> {
        let (store, agent, is_new) = self.open_mailbox(NewNamePolicy::RequireRegistration)?;
        let mut inbox = Inbox { registered_name: is_new.then(|| agent.name.clone()), ..Inbox::default() };
        for other_agent in store
            .list_session_agents(self.get_session())?
            .into_iter()
            .filter(|other_agent| other_agent.mailbox_id != agent.mailbox_id)
        {
            let unread_count = store.count_unread_messages(other_agent.mailbox_id)?;
            inbox.unread_counts_by_agent.extend((unread_count > 0).then_some((other_agent.name, unread_count)));
        }
        match &request.mode {
            InboxMode::Drain => return store.drain_mailbox(&agent, request, inbox, write_output),
            InboxMode::Peek => inbox.messages = store.peek_messages(&agent, request)?,
            InboxMode::Replay => {
                inbox.messages =
                    store.select_messages(&agent, "NOT NULL ORDER BY acked_at DESC, seq DESC", request, &[])?;
                inbox.messages.sort_by_key(|message| message.seq);
            }
            InboxMode::Acknowledge(ids) => inbox.cleared_count = store.acknowledge_ids(&agent, ids)?,
        }
        write_output(&Inbox { unread_count: store.count_unread_messages(agent.mailbox_id)?, ..inbox })
    }

    /// Drains the first of the caller's mailboxes that has unread mail. Unlike [`Self::read_inbox`], it registers no
    /// name and calls `write_output` only if there is mail.
    pub fn deliver_mail(&self, request: &InboxRequest, write_output: impl FnOnce(&Inbox) -> Result<()>) -> Result<()> {
        let Some(store) = self.open_store(&self.workspace)? else { return Ok(()) };
        for agent in self.list_own_agents(&store)? {
            if store.count_unread_messages(agent.mailbox_id)? > 0 {
                // A concurrent reader may have consumed all of the messages.
                let write_output = |inbox: &Inbox| if inbox.messages.is_empty() { Ok(()) } else { write_output(inbox) };
                return store.drain_mailbox(&agent, request, Inbox::default(), write_output);
            }
        }
        Ok(())
    }

    /// Whether the caller has an unread question or handoff.
    pub fn has_unread_request(&self) -> Result<bool> {
        let Some(store) = self.open_store(&self.workspace)? else { return Ok(false) };
        let sql =
            "SELECT 1 FROM messages WHERE recipient = ?1 AND acked_at IS NULL AND kind IN ('question', 'handoff')";
        let find_request = |agent: &AgentRow| store.database.query_row(sql, [agent.mailbox_id], |_| Ok(())).transpose();
        Ok(self.list_own_agents(&store)?.iter().find_map(find_request).transpose()?.is_some())
    }

    /// Blocks until the caller has unread mail or `timeout` expires. Reads no message.
    pub fn wait_for_mail(&self, timeout: Duration) -> Result<WaitResult> {
        let deadline = Instant::now() + timeout;
        let (store, agent, _) = self.open_mailbox(NewNamePolicy::RejectTypos)?;
        let listener = SlotSet::for_mail_waiters(&store.database, agent.mailbox_id).listen()?;
        loop {
            let (unread_count, remaining_time) =
                (store.count_unread_messages(agent.mailbox_id)?, deadline.saturating_duration_since(Instant::now()));
            if unread_count > 0 || remaining_time.is_zero() {
                // Update `last_seen`, so that the agent does not appear inactive after a long wait.
                if UnixMillis::now().duration_since(agent.last_seen) > Duration::from_mins(1) {
                    let sql = "UPDATE agents SET last_seen = ?1 WHERE id = ?2";
                    store.database.with_write_transaction(|| {
                        store.database.execute(sql, params![UnixMillis::now(), agent.mailbox_id])
                    })?;
                }
                return Ok(WaitResult { unread_count, timed_out: unread_count == 0 });
            }
            listener.wait_for_wakeup(remaining_time);
        }
    }

    /// Returns the caller's store and agent, and whether the agent is new. A name's first use registers it, unless
    /// `policy` rejects it.
    fn open_mailbox(&self, policy: NewNamePolicy) -> Result<(WorkspaceStore, AgentRow, bool)> {
        let store = self.open_or_create_store(&self.workspace)?;
        let (agent, is_new) = store.database.with_write_transaction(|| {
            if let Some(name) =
                self.identity.name.as_ref().filter(|_| self.identity.is_name_argument).map(|name| name.as_str())
                && store.find_agent(name)?.is_none()
            {
                let is_registered_by_session = |agent: &AgentRow| {
                    agent.name_source == NameSource::Registered && agent.session.is_same_session(self.get_session())
                };
                let is_likely_intended = |agent: &AgentRow| {
                    is_typo_of(name, &agent.name)
                        || (policy == NewNamePolicy::RequireRegistration && is_registered_by_session(agent))
                };
                if store.list_agents()?.iter().any(is_likely_intended) {
                    let hint = self.format_hint(Hint::RegisterReader { name });
                    return Err(store.build_unknown_agent_error(name)?.with_hint(hint));
                }
            }
            self.register_agent(&store, NameSource::Implicit)
        })?;
        Ok((store, agent, is_new))
    }
}

impl WorkspaceStore {
    pub(super) fn drain_mailbox(
        &self,
        agent: &AgentRow,
        request: &InboxRequest,
        mut inbox: Inbox,
        write_output: impl FnOnce(&Inbox) -> Result<()>,
    ) -> Result<()> {
        if self.count_unread_messages(agent.mailbox_id)? == 0 {
            return write_output(&inbox);
        }
        let (_slot, rows) =
            SlotSet::for_mail_readers(&self.database, agent.mailbox_id).reserve_rows(|reserved_rows| {
                self.database.with_read_transaction(|| {
                    inbox.messages = self.select_messages(agent, "IS NULL ORDER BY seq", request, reserved_rows)?;
                    inbox.unread_count = self.count_unread_messages(agent.mailbox_id)? - inbox.messages.len();
                    Ok(inbox.messages.iter().map(|message| message.seq).collect())
                })
            })?;
        let now = UnixMillis::now();
        for message in &mut inbox.messages {
            message.delivered_at.get_or_insert(now);
            message.acked_at = Some(now);
        }
        inbox.cleared_count = rows.len();
        write_output(&inbox)?;
        let result = self.acknowledge_rows(agent, &rows, now);
        result.map(drop).map_err(|error| error.with_context("cannot mark the delivered messages as read"))
    }

    fn peek_messages(&self, agent: &AgentRow, request: &InboxRequest) -> Result<Vec<Message>> {
        self.database.with_write_transaction(|| {
            let (mut messages, now) =
                (self.select_messages(agent, "IS NULL ORDER BY seq", request, &[])?, UnixMillis::now());
            for message in messages.iter_mut().filter(|message| message.delivered_at.is_none()) {
                self.database
                    .execute("UPDATE messages SET delivered_at = ?1 WHERE seq = ?2", params![now, message.seq])?;
                message.delivered_at = Some(now);
            }
            Ok(messages)
        })
    }

    fn acknowledge_ids(&self, agent: &AgentRow, ids: &[MessageId]) -> Result<usize> {
        let find_row = |id: &MessageId| {
            let sql = "SELECT seq FROM messages WHERE id = upper(?1) AND recipient = ?2";
            self.database.query_row(sql, params![id.as_str(), agent.mailbox_id], |row| row.get(0))?.ok_or_else(|| {
                Error::failed(format!("`{}` has no message with the id {id}", agent.name))
                    .with_hint(self.format_hint(Hint::ListUnreadMessages))
            })
        };
        self.acknowledge_rows(agent, &ids.iter().map(find_row).collect::<Result<Vec<i64>>>()?, UnixMillis::now())
    }

    fn acknowledge_rows(&self, agent: &AgentRow, rows: &[i64], now: UnixMillis) -> Result<usize> {
        let sql = "UPDATE messages SET acked_at = ?1, delivered_at = ifnull(delivered_at, ?1) WHERE seq = ?2 AND acked_at IS NULL";
        self.database.with_write_transaction(|| {
            let cleared_count =
                rows.iter().map(|row| self.database.execute(sql, params![now, row])).sum::<Result<usize>>()?;
            trim_mailbox(&self.database, agent.mailbox_id)?;
            Ok(cleared_count)
        })
    }

    /// The first messages within the limits of `request` whose `acked_at` matches `condition`, except `reserved_rows`.
    fn select_messages(
        &self,
        agent: &AgentRow,
        condition: &str,
        request: &InboxRequest,
        reserved_rows: &[i64],
    ) -> Result<Vec<Message>> {
        let reserved_rows: HashSet<&i64> = reserved_rows.iter().collect();
        let max_bytes =
            request.max_bytes.unwrap_or(if request.limit.is_some() { usize::MAX } else { DEFAULT_MAX_BYTES });
        let sql = format!(
            "SELECT seq, id, thread_id, reply_to, sender, kind, body, created_at, delivered_at, acked_at
             FROM messages WHERE recipient = ?1 AND acked_at {condition}"
        );
        self.database.with_connection(|connection| {
            let (mut statement, mut messages, mut total_bytes) = (connection.prepare(&sql)?, Vec::new(), 0);
            let mut rows = statement.query([agent.mailbox_id])?;
            while messages.len() < request.limit.unwrap_or(DEFAULT_LIMIT)
                && let Some(row) = rows.next()?
            {
                let (seq, sender): (i64, String) = (row.get(0)?, row.get(4)?);
                if reserved_rows.contains(&seq) {
                    continue;
                }
                let message = Message {
                    seq,
                    id: row.get(1)?,
                    thread_id: row.get(2)?,
                    reply_to: row.get::<_, Option<String>>(3)?.unwrap_or_default(),
                    from: if sender.contains('@') { sender } else { self.format_address(&sender) },
                    to: self.format_address(&agent.name),
                    kind: row.get(5)?,
                    body: row.get(6)?,
                    created_at: row.get(7)?,
                    delivered_at: row.get(8)?,
                    acked_at: row.get(9)?,
                };
                total_bytes += message.compute_json_size();
                if total_bytes > max_bytes && !messages.is_empty() {
                    break;
                }
                messages.push(message);
            }
            Ok(messages)
        })
    }
}

impl Message {
    /// The size in bytes of the message as JSON, including escape sequences.
    fn compute_json_size(&self) -> usize {
        let get_escaped_len = |c: char| match c {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            _ if is_terminal_control(c) => 6,
            _ => c.len_utf8(),
        };
        let texts = [&self.id, &self.thread_id, &self.reply_to, &self.from, &self.to, &self.kind, &self.body];
        MESSAGE_OVERHEAD_BYTES + texts.into_iter().flat_map(|text| text.chars()).map(get_escaped_len).sum::<usize>()
    }
}
