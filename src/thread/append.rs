//! Appends an entry to a thread.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use jiff::ZonedDateTime;
use rustix::fs::{Mode, OFlags};
use serde::Serialize;

use super::framing::{self, CloseScope};
use super::log::MAX_CORRUPT_ENTRIES;
use super::{LOG_FILE, Role, StepId, Thread, ThreadDiagnostic, ThreadLog, ThreadStep};
use crate::document::paths::serialize_lossy;
use crate::document::{DirLock, find_exceeded_limit};
use crate::error::{Error, PathContext, Result};
use crate::text::{SingleLine, format_truncated_list};

pub const MAX_BODY_BYTES: usize = 8 << 20;

#[derive(Clone, Debug)]
pub struct NewEntryRequest {
    pub role: Role,
    pub title: SingleLine,
    pub body: String,
    pub next_steps: Vec<ThreadStep>,
    /// The step that this entry closes. If `None`, the entry closes every open step of its role.
    pub step: Option<StepId>,
}

#[derive(Clone, Debug, Serialize)]
pub struct AppendResult {
    pub number: u64,
    #[serde(rename = "stamp")]
    pub timestamp: String,
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    #[serde(rename = "closed")]
    pub closed_steps: Vec<StepId>,
    /// The agent roles that have an open step. Set only if the entry closes no step, since its role may then be a typo.
    #[serde(rename = "awaited")]
    pub awaited_roles: Vec<Role>,
    pub findings: Vec<ThreadDiagnostic>,
}

impl NewEntryRequest {
    fn validate(&self) -> Result<()> {
        let (message, hint) = if self.role.is_done() {
            ("@done cannot be the author of an entry", "pass your own role with --role")
        } else if self.title.as_str().is_empty() {
            ("the title is empty", "pass a short description of the entry with --title")
        } else if self.next_steps.is_empty() {
            ("the entry has no next step", "add --next 'text -> @role', or --next '-> @done'")
        } else if self.next_steps.iter().any(|step| step.text.is_empty() && !step.role.is_done()) {
            ("a step has no text before its arrow", "describe the task for the role: --next 'review it -> @reviewer'")
        } else if self.body.len() > MAX_BODY_BYTES {
            ("the body exceeds the limit of 8 MiB", "save it in the thread's directory and link to it")
        } else {
            return Ok(());
        };
        Err(Error::usage(message).with_hint(hint))
    }
}

impl Thread {
    pub fn append_entry(&self, entry: &NewEntryRequest, now: &ZonedDateTime) -> Result<AppendResult> {
        self.ensure_support_files();
        self.append_entry_locked(&self.dir.lock()?, entry, entry.step.map_or(CloseScope::All, CloseScope::One), now)
    }

    pub(super) fn append_entry_locked(
        &self,
        _: &DirLock,
        entry: &NewEntryRequest,
        close_scope: CloseScope,
        now: &ZonedDateTime,
    ) -> Result<AppendResult> {
        entry.validate()?;
        let text = self.read_log_locked()?;
        let log = ThreadLog::parse(&text);
        let closed_steps = list_closed_steps(&log, &entry.role, close_scope)?;
        let open_steps =
            if closed_steps.is_empty() && close_scope == CloseScope::All { log.list_open_steps() } else { Vec::new() };
        let mut awaited_roles: Vec<Role> =
            open_steps.iter().map(|(_, step)| step.role.clone()).filter(|role| !role.is_user()).collect();
        awaited_roles.dedup();
        let (number, timestamp) = (log.last_number + 1, super::format_timestamp(now));
        let heading = format!("## {number} — {} · {} · {timestamp}", entry.title, entry.role);
        let items: String = entry.next_steps.iter().map(|step| format!("- {step}\n")).collect();
        let steps = format!("{}\n### Next steps\n\n{items}", get_missing_newline(&entry.body));
        let framed_entry =
            framing::format_framed_entry(&heading, &entry.body, &steps, close_scope, log.hash_plain_entries());
        let addition = [get_missing_newline(&text), &log.pending_terminator, "\n", &framed_entry].concat();
        let path = self.path().join(LOG_FILE);
        let limit = find_exceeded_limit(&[text.as_bytes(), addition.as_bytes()])
            .or_else(|| (number > u32::MAX.into()).then(|| format!("{} entries", u32::MAX)))
            .or_else(|| log.exceeds_corruption_limit().then(|| format!("{MAX_CORRUPT_ENTRIES} corrupt entries")));
        if let Some(limit) = limit {
            return Err(Error::failed(format!(
                "cannot append to {}: it would exceed the limit of {limit}",
                path.display()
            ))
            .with_hint("continue in a new thread: `git internos thread new SLUG`"));
        }
        // Do not use `DirLock::append`, which would convert the body's line endings to those of the file.
        let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut file = File::from(rustix::fs::open(&path, flags, Mode::from_raw_mode(0o666)).with_path("open", &path)?);
        file.write_all(addition.as_bytes()).and_then(|()| file.sync_data()).with_path("append to", &path)?;
        Ok(AppendResult { number, timestamp, path, closed_steps, awaited_roles, findings: log.findings })
    }
}

fn get_missing_newline(text: &str) -> &'static str {
    if text.is_empty() || text.ends_with('\n') { "" } else { "\n" }
}

fn list_closed_steps(log: &ThreadLog, role: &Role, close_scope: CloseScope) -> Result<Vec<StepId>> {
    let role_steps: Vec<StepId> =
        log.list_open_steps().iter().filter(|(_, step)| step.role == *role).map(|(id, _)| *id).collect();
    let is_assigned_to_role = |id: StepId| {
        let steps = log.entries.iter().filter(|entry| entry.number == id.entry).flat_map(|entry| &entry.steps);
        steps.zip(1..).any(|(step, index)| index == id.index && step.role == *role)
    };
    match close_scope {
        CloseScope::All => Ok(role_steps),
        CloseScope::Nothing => Ok(Vec::new()),
        // Accept the entry even if another writer has closed the step in the meantime.
        CloseScope::One(id) if is_assigned_to_role(id) => {
            Ok(role_steps.into_iter().filter(|open_id| *open_id == id).collect())
        }
        CloseScope::One(id) => {
            Err(Error::usage(format!("{role} has no step {id}")).with_hint(match role_steps.is_empty() {
                true => "omit --step".to_owned(),
                false => format!("pass one of its open steps to --step: {}", format_truncated_list(role_steps)),
            }))
        }
    }
}
