//! Deletes old rows to bound the store's size. Unread mail is never deleted.

use std::time::Duration;

use rusqlite::params;

use super::Database;
use super::waiters::SlotSet;
use crate::bus::identity::Session;
use crate::bus::time::UnixMillis;
use crate::error::Result;
use crate::process::liveness::Liveness;

/// The maximum number of acknowledged messages that are kept for each agent.
const MAX_ACKED_MESSAGES: i64 = 2000;
/// How long acknowledged mail and idempotency keys are kept.
const MESSAGE_RETENTION: Duration = Duration::from_hours(7 * 24);
const EXPIRED_CLAIM_RETENTION: Duration = Duration::from_hours(1);
const INACTIVE_AGENT_RETENTION: Duration = Duration::from_hours(30 * 24);
const CLEANUP_INTERVAL: Duration = Duration::from_hours(1);

/// Deletes the oldest acknowledged messages of `mailbox_id` in excess of `MAX_ACKED_MESSAGES`.
pub fn trim_mailbox(database: &Database, mailbox_id: i64) -> Result<()> {
    let sql = "DELETE FROM messages WHERE seq IN (SELECT seq FROM messages WHERE recipient = ?1 AND acked_at NOT NULL
               ORDER BY acked_at DESC, seq DESC LIMIT 1000 OFFSET ?2)";
    database.execute(sql, [mailbox_id, MAX_ACKED_MESSAGES]).map(drop)
}

/// Deletes expired rows inside the caller's transaction, at most once per `CLEANUP_INTERVAL`.
pub fn delete_expired_rows(database: &Database) -> Result<()> {
    let now = UnixMillis::now();
    let sql = "UPDATE upkeep SET swept_at = ?1 WHERE swept_at NOT BETWEEN ?2 AND ?1";
    if database.execute(sql, [now, now.saturating_sub(CLEANUP_INTERVAL)])? == 0 {
        return Ok(());
    }
    let cutoff = now.saturating_sub(MESSAGE_RETENTION);
    database.execute("DELETE FROM messages WHERE recipient IN (SELECT id FROM agents) AND acked_at < ?1", [cutoff])?;
    database.execute("DELETE FROM receipts WHERE created_at < ?1", [cutoff])?;
    database.execute("DELETE FROM claims WHERE expires_at < ?1", [now.saturating_sub(EXPIRED_CLAIM_RETENTION)])?;
    let inactive_agents = database.query_rows(
        "SELECT id, session, harness, process FROM agents
         WHERE last_seen < ?1 AND NOT EXISTS (SELECT 1 FROM messages WHERE recipient = agents.id)",
        [now.saturating_sub(INACTIVE_AGENT_RETENTION)],
        |row| Ok((row.get::<_, i64>(0)?, Session::from_row(row, 1)?)),
    )?;
    for (mailbox_id, session) in inactive_agents {
        if session.process.is_none_or(|process| process.check_liveness() != Liveness::Alive) {
            database.execute("DELETE FROM agents WHERE id = ?1", params![mailbox_id])?;
            SlotSet::for_mail_readers(database, mailbox_id).remove_files();
            SlotSet::for_mail_waiters(database, mailbox_id).remove_files();
        }
    }
    Ok(())
}
