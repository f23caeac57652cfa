//! Sending mail.

use std::time::Duration;

use rusqlite::params;
use serde::{Deserialize, Serialize};
use ulid::Ulid;

use super::agents::{AgentRow, AgentState, NameSource};
use super::database::build_corruption_error;
use super::hint::Hint;
use super::names::{Address, MessageBody, MessageId, MessageKind, Recipient};
use super::time::UnixMillis;
use super::{Bus, Workspace, WorkspaceStore};
use crate::document::compute_hex_digest;
use crate::error::{Error, Result};
use crate::text::{SingleLine, format_truncated_list};

const MAX_UNREAD_MESSAGES: usize = 10_000;
/// After this much inactivity, a broadcast skips an agent that has the state `gone` and a generated name, since its
/// mail would never be read.
const GENERATED_NAME_BROADCAST_TTL: Duration = Duration::from_hours(24);

#[derive(Clone, Debug)]
pub struct SendRequest {
    pub to: Address,
    pub kind: MessageKind,
    pub body: MessageBody,
    pub reply_to: Option<MessageId>,
    pub idempotency_key: Option<SingleLine>,
}

/// The result of a send. `message_id` and `recipient_state` are set for a send to one agent; `recipients`, `delivered`
/// and `message_ids` are set for a broadcast.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SendResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recipient_state: Option<AgentState>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recipients: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "delivered")]
    pub delivered_count: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub message_ids: Vec<String>,
    /// Whether an earlier send with the same idempotency key already stored the message.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "duplicate")]
    pub is_duplicate: bool,
}

/// A message to insert into mailboxes.
pub(super) struct NewMessage<'a> {
    /// The sender's name if the sender is in the recipient's workspace, else the sender's full address.
    pub sender: &'a str,
    pub kind: MessageKind,
    pub body: &'a str,
    /// The message id and thread id of the parent message, if this message is a reply.
    pub parent: Option<(String, String)>,
}

impl Bus<'_> {
    /// Sends `request`, and returns once the mail is on disk. If `request` is refused, no recipient receives it.
    pub fn send_message(&self, request: &SendRequest) -> Result<SendResult> {
        let target = self.resolve_recipient_workspace(&request.to)?;
        let sender_store = self.open_or_create_store(&self.workspace)?;
        if target.id() == self.workspace.id() {
            return sender_store.database.with_write_transaction(|| {
                let (sender, _) = self.register_agent(&sender_store, NameSource::Implicit)?;
                sender_store.deliver_message(request, &sender.name, find_parent_message(request, &[&sender_store])?)
            });
        }
        let recipient_store = self.open_store(&target)?.ok_or_else(|| self.build_no_agents_error(&target))?;
        let parent = find_parent_message(request, &[&sender_store, &recipient_store])?;
        let (sender, _) = sender_store
            .database
            .with_write_transaction(|| self.register_agent(&sender_store, NameSource::Implicit))?;
        // Record the sender's workspace, so that a reply can resolve its address.
        self.record_known_workspace(&sender_store.workspace);
        recipient_store.database.with_write_transaction(|| {
            recipient_store.deliver_message(request, &sender_store.format_address(&sender.name), parent)
        })
    }

    fn resolve_recipient_workspace(&self, address: &Address) -> Result<Workspace> {
        let target = match &address.workspace {
            None => self.workspace.clone(),
            Some(name) => self.find_workspace(name)?.ok_or_else(|| {
                Error::not_found(format!("no workspace named `{name}`"))
                    .with_hint(self.format_hint(Hint::ListWorkspaces))
            })?,
        };
        // Any text is a valid label, so a broadcast to a label without agents is most likely a typo.
        if target.is_label() && address.recipient == Recipient::Broadcast {
            let agents = self.open_store(&target)?.map(|store| store.list_agents()).transpose()?;
            if agents.is_none_or(|agents| agents.is_empty()) {
                return Err(self.build_no_agents_error(&target));
            }
        }
        Ok(target)
    }

    fn build_no_agents_error(&self, workspace: &Workspace) -> Error {
        Error::not_found(format!("no agent has registered in the workspace {}", workspace.id()))
            .with_hint(self.format_hint(Hint::ListWorkspaces))
    }
}

/// The message id and thread id of `request.reply_to`, if that message is still stored.
fn find_parent_message(request: &SendRequest, stores: &[&WorkspaceStore]) -> Result<Option<(String, String)>> {
    let Some(id) = request.reply_to.as_ref().map(|id| id.as_str().to_ascii_uppercase()) else { return Ok(None) };
    for store in stores {
        if let Some(thread_id) =
            store.database.query_row("SELECT thread_id FROM messages WHERE id = ?1", [&id], |row| row.get(0))?
        {
            return Ok(Some((id, thread_id)));
        }
    }
    Ok(None)
}

impl WorkspaceStore {
    /// Stores `request`, unless a send with its idempotency key is already recorded.
    fn deliver_message(
        &self,
        request: &SendRequest,
        sender: &str,
        parent: Option<(String, String)>,
    ) -> Result<SendResult> {
        let idempotency_record =
            request.idempotency_key.as_ref().map(|key| (key.as_str(), compute_request_digest(request)));
        if let Some((key, digest)) = &idempotency_record
            && let Some(previous_result) = self.find_previous_send(sender, key, digest)?
        {
            return Ok(previous_result);
        }
        if let (Some(id), None) = (&request.reply_to, &parent) {
            return Err(Error::failed(format!("no stored message has the id {id}"))
                .with_hint(self.format_hint(Hint::ListReadMessages)));
        }
        let recipients = self.resolve_recipients(&request.to.recipient, sender)?;
        let message = NewMessage { sender, kind: request.kind, body: request.body.as_str(), parent };
        let mut ids = recipients
            .iter()
            .map(|agent| self.insert_message(agent.mailbox_id, &message))
            .collect::<Result<Vec<_>>>()?;
        let send_result = match (&request.to.recipient, &recipients[..]) {
            (Recipient::Agent(_), [recipient]) => SendResult {
                message_id: ids.pop(),
                recipient_state: Some(self.compute_state_reason(recipient)?.to_state()),
                ..SendResult::default()
            },
            _ => SendResult {
                recipients: recipients.iter().map(|agent| self.format_address(&agent.name)).collect(),
                delivered_count: Some(ids.len()).filter(|count| *count > 0),
                message_ids: ids,
                ..SendResult::default()
            },
        };
        if let Some((key, digest)) = &idempotency_record {
            let result =
                serde_json::to_string(&send_result).expect("SendResult contains only strings, numbers and booleans");
            let values = params![self.get_row_key(), sender, key, digest, result, UnixMillis::now()];
            self.database.execute("INSERT INTO receipts VALUES (?1, ?2, ?3, ?4, ?5, ?6)", values)?;
        }
        Ok(send_result)
    }

    fn find_previous_send(&self, sender: &str, key: &str, digest: &str) -> Result<Option<SendResult>> {
        // Use a write, so that the commit syncs the data of an earlier attempt that was killed before its sync.
        let sql = "UPDATE receipts SET created_at = ?4 WHERE workspace = ?1 AND sender = ?2 AND key = ?3
                   RETURNING digest, result";
        let values = params![self.get_row_key(), sender, key, UnixMillis::now()];
        let idempotency_record = self.database.query_rows(sql, values, |row| Ok((row.get(0)?, row.get(1)?)))?.pop();
        let Some((previous_digest, result)): Option<(String, String)> = idempotency_record else { return Ok(None) };
        if previous_digest != digest {
            return Err(Error::refused(format!("the idempotency key `{key}` was used for a different message"))
                .with_hint("use a unique key for each message"));
        }
        let send_result = serde_json::from_str(&result)
            .map_err(|cause| build_corruption_error(self.database.path(), &cause.to_string()))?;
        Ok(Some(SendResult { is_duplicate: true, ..send_result }))
    }

    fn resolve_recipients(&self, recipient: &Recipient, sender: &str) -> Result<Vec<AgentRow>> {
        let mut recipients = Vec::new();
        match recipient {
            Recipient::Agent(name) => match self.find_agent(name.as_str())? {
                Some(agent) => recipients.push(agent),
                None => {
                    let hint = match self.find_name_ignoring_case(name.as_str())? {
                        Some(stored_name) => format!("names are case-sensitive: did you mean `{stored_name}`?"),
                        None => self.format_hint(Hint::RegisterRecipient { name: name.as_str() }),
                    };
                    return Err(self.build_unknown_agent_error(name.as_str())?.with_hint(hint));
                }
            },
            Recipient::Broadcast => {
                for agent in self.list_agents()? {
                    let is_stale = agent.name_source == NameSource::Generated
                        && UnixMillis::now().duration_since(agent.last_seen) > GENERATED_NAME_BROADCAST_TTL;
                    if agent.name != sender && !(is_stale && (agent.is_unassigned() || self.is_gone(&agent)?)) {
                        recipients.push(agent);
                    }
                }
            }
        }
        let mut full_mailboxes = Vec::new();
        for agent in &recipients {
            full_mailboxes
                .extend((self.count_unread_messages(agent.mailbox_id)? >= MAX_UNREAD_MESSAGES).then_some(&agent.name));
        }
        match full_mailboxes.first() {
            None => Ok(recipients),
            Some(first_name) => Err(Error::refused(format!(
                "nothing was sent: the limit of {MAX_UNREAD_MESSAGES} unread messages is reached for {}",
                format_truncated_list(&full_mailboxes)
            ))
            .with_hint(self.format_hint(Hint::DrainMailbox { name: first_name }))),
        }
    }

    /// Adds a message to a mailbox and returns its id, which sorts after all earlier ones.
    pub(super) fn insert_message(&self, mailbox_id: i64, message: &NewMessage) -> Result<String> {
        let last_id = self
            .database
            .query_row("SELECT max(id) FROM messages", [], |row| row.get::<_, Option<String>>(0))?
            .flatten();
        let next_id = last_id
            .and_then(|last_id| Ulid::from_string(&last_id).ok())
            .map_or(0, |last_id| last_id.0.saturating_add(1));
        let id = Ulid::generate().max(Ulid(next_id)).to_string();
        let (reply_to, thread_id) =
            message.parent.as_ref().map_or((None, &id), |(parent, thread_id)| (Some(parent), thread_id));
        self.database.execute(
            "INSERT INTO messages VALUES (NULL, ?1, ?2, NULL, NULL, ?3, ?4, ?5, ?6, ?7, ?8)",
            params![
                id,
                mailbox_id,
                UnixMillis::now(),
                thread_id,
                reply_to,
                message.sender,
                message.kind.as_str(),
                message.body
            ],
        )?;
        self.database.wake_on_commit(mailbox_id);
        Ok(id)
    }
}

fn compute_request_digest(request: &SendRequest) -> String {
    let to = match &request.to.recipient {
        Recipient::Broadcast => "*",
        Recipient::Agent(name) => name.as_str(),
    };
    let reply_to = request.reply_to.as_ref().map_or("", MessageId::as_str);
    compute_hex_digest([to, request.kind.as_str(), reply_to, request.body.as_str()].join("\0").as_bytes(), 32)
}
