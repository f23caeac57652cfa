//! The caller's identity, derived from environment variables and explicit overrides.

use std::path::PathBuf;

use rusqlite::Row;

use super::hint::HintFormatter;
use super::names::{AgentName, WorkspaceName, is_unprintable};
use super::session_process;
use crate::document::compute_hex_digest;
use crate::error::{Error, Result};
use crate::harness_table::{HARNESSES, Harness};
use crate::process::liveness::{Ancestor, Process};
use crate::text::truncate_to_bytes;

/// The session and subagent as reported by the harness. They take precedence over the environment.
#[derive(Clone, Debug, Default)]
pub struct SessionOverride {
    pub harness: Harness,
    pub session_id: Option<String>,
    pub subagent: Option<String>,
}

/// The narrowest unit that can own the claims of an unnamed caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OwnerScope {
    /// The innermost subshell, if the session is a plain shell.
    Subshell,
    Session,
}

#[derive(Clone, Debug)]
pub struct CallerIdentity {
    pub(super) name: Option<AgentName>,
    /// Whether `name` was passed as an argument of this command, and so may be a typo.
    pub(super) is_name_argument: bool,
    pub(super) workspace: Option<WorkspaceName>,
    pub(super) database_path: Option<PathBuf>,
    pub(super) state_dir: Option<PathBuf>,
    /// The name of the calling subagent, if it can be determined.
    pub(super) subagent: Option<String>,
    /// Whether the harness reported the session. If so, `subagent` is exact, but the session's active name is unknown.
    pub(super) is_session_reported: bool,
    pub(super) owner_scope: OwnerScope,
    pub(super) hint_formatter: HintFormatter,
    /// Whether `GIT_INDEX_FILE` is set, so that the ancestors up to a git process are short-lived.
    is_spawned_by_git: bool,
    /// Whether the caller is a descendant of a `git commit` that this program runs for state files.
    pub(super) is_in_state_commit: bool,
    harness: Harness,
    session_id: Option<String>,
    /// A harness and the process id that it exports. Any harness that it starts inherits the exported variable.
    pub(super) harness_pid: Option<(Harness, u32)>,
}

impl CallerIdentity {
    /// Reads the identity through `get_var`, which looks up an environment variable. `hint_formatter` formats the hints
    /// of errors for this caller.
    pub fn from_env(get_var: impl Fn(&str) -> Option<String>, hint_formatter: HintFormatter) -> Result<Self> {
        let get_var = |name: &str| get_var(name).filter(|value| !value.trim().is_empty());
        let get_first_var = |names: &[&str]| names.iter().find_map(|name| get_var(name));
        // A marker variable may be inherited from a profile or an outer terminal, so a session id takes precedence.
        let session_descriptor =
            HARNESSES.iter().find(|descriptor| get_first_var(descriptor.session_variables).is_some());
        let descriptor = session_descriptor
            .or_else(|| HARNESSES.iter().find(|descriptor| get_first_var(descriptor.marker_variables).is_some()));
        let harness = descriptor.map_or(Harness::Unknown, |descriptor| descriptor.harness);
        let session_id = descriptor
            .and_then(|descriptor| get_first_var(descriptor.session_variables))
            .or_else(|| get_var("INTERN_SESSION_ID"));
        let subagent_id = descriptor.and_then(|descriptor| get_var(descriptor.subagent_variable?));
        let subagent_id = subagent_id.filter(|id| Some(id) != session_id.as_ref());
        let get_absolute_path = |name: &str| get_var(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let state_home =
            get_absolute_path("XDG_STATE_HOME").or_else(|| Some(get_absolute_path("HOME")?.join(".local/state")));
        Ok(Self {
            name: parse_env_var("INTERNOS_AGENT", get_var)?,
            workspace: parse_env_var("INTERN_WORKSPACE", get_var)?,
            database_path: get_var("INTERN_DB").map(PathBuf::from),
            state_dir: state_home.map(|dir| dir.join("internos")),
            subagent: subagent_id.as_deref().map(derive_subagent_name),
            is_spawned_by_git: get_var("GIT_INDEX_FILE").is_some(),
            is_in_state_commit: get_var(crate::git::state_commit::OWN_COMMIT_VARIABLE).is_some(),
            harness,
            session_id: session_id.as_deref().map(sanitize_text),
            harness_pid: HARNESSES.iter().find_map(|descriptor| {
                Some((descriptor.harness, get_var(descriptor.pid_variable?)?.trim().parse().ok()?))
            }),
            is_name_argument: false,
            is_session_reported: false,
            owner_scope: OwnerScope::Subshell,
            hint_formatter,
        })
    }

    #[must_use]
    pub fn with_session_override(self, session: SessionOverride) -> Self {
        let normalize_id = |id: Option<String>| id.filter(|id| !id.trim().is_empty()).as_deref().map(sanitize_text);
        let subagent = normalize_id(session.subagent).as_deref().map(derive_subagent_name);
        Self {
            // A subagent inherits its parent's environment, but must not use the parent's agent name.
            name: self.name.filter(|_| subagent.is_none()),
            is_session_reported: true,
            owner_scope: OwnerScope::Session,
            harness: if session.harness == Harness::Unknown { self.harness } else { session.harness },
            session_id: normalize_id(session.session_id).or(self.session_id),
            subagent,
            ..self
        }
    }

    /// Makes the session own all claims, for a caller that serves the whole session but may be started by a subshell.
    #[must_use]
    pub fn with_session_ownership(self) -> Self {
        Self { owner_scope: OwnerScope::Session, ..self }
    }

    /// The caller's subagent name, or `None` if the caller is not a subagent.
    pub fn subagent(&self) -> Option<&str> {
        self.subagent.as_deref()
    }

    /// Overrides the name from the environment, if `name` is set.
    #[must_use]
    pub fn with_name(self, name: Option<AgentName>) -> Self {
        Self { is_name_argument: name.is_some(), name: name.or(self.name), ..self }
    }

    /// Overrides the workspace from the environment, if `workspace` is set.
    #[must_use]
    pub fn with_workspace(self, workspace: Option<WorkspaceName>) -> Self {
        Self { workspace: workspace.or(self.workspace), ..self }
    }
}

fn derive_subagent_name(id: &str) -> String {
    format!("sub-{}", compute_hex_digest(sanitize_text(id), 8))
}

fn parse_env_var<T: std::str::FromStr<Err = Error>>(
    name: &str,
    get_var: impl Fn(&str) -> Option<String>,
) -> Result<Option<T>> {
    let value = get_var(name).map(|value| value.parse()).transpose();
    value.map_err(|error: Error| {
        Error::failed(error.message).with_context(name).with_hint(format!("correct or unset {name}"))
    })
}

/// Trims and truncates external `text` and replaces unprintable characters, for storage and single-line display.
pub(super) fn sanitize_text(text: &str) -> String {
    let (text, max_bytes) = (text.trim(), 256);
    let ellipsis = if text.len() > max_bytes { "..." } else { "" };
    format!("{}{ellipsis}", truncate_to_bytes(text, max_bytes).replace(is_unprintable, " "))
}

/// The prefix of a session id that is derived from a long-lived process, because the caller supplied no id.
const PROCESS_SESSION_PREFIX: &str = "by-process:";

/// One run of an agent, or one long-lived shell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    pub id: String,
    pub harness: Harness,
    /// The process that determines the session's lifetime, if it is visible.
    pub process: Option<Process>,
}

impl Session {
    pub fn from_identity(
        identity: &CallerIdentity,
        find_process: impl FnOnce(u32) -> Option<Process>,
        ancestors: impl Iterator<Item = Ancestor> + Clone,
    ) -> Self {
        let harness_pid = identity.harness_pid.and_then(|(harness, pid)| (harness == identity.harness).then_some(pid));
        let program = identity.harness.find_descriptor().map(|descriptor| descriptor.program);
        let process = match harness_pid {
            Some(pid) => find_process(pid),
            None => program
                .and_then(|program| session_process::find_ancestor_by_program(program, ancestors.clone()))
                .or_else(|| {
                    let skip_count = identity
                        .is_spawned_by_git
                        .then(|| session_process::count_ancestors_below_git(ancestors.clone()));
                    session_process::find_long_lived_ancestor(ancestors.clone().skip(skip_count.unwrap_or(0)))
                }),
        };
        let id = identity.session_id.clone().unwrap_or_else(|| {
            match (process.clone(), harness_pid) {
                (None, Some(pid)) => Some(format!("{PROCESS_SESSION_PREFIX}{pid}")),
                (process, _) => process
                    .or_else(|| session_process::find_outermost_ancestor(ancestors))
                    .map(|process| format!("{PROCESS_SESSION_PREFIX}{}-{}", process.pid, process.start_time)),
            }
            // Without a session id or a visible ancestor, generate a unique id that matches no stored session.
            .unwrap_or_else(|| format!("{PROCESS_SESSION_PREFIX}{}", ulid::Ulid::generate()))
        });
        Self { id, harness: identity.harness, process }
    }

    /// Whether the session id comes from a harness or from `INTERN_SESSION_ID`.
    pub fn has_explicit_id(&self) -> bool {
        !self.id.starts_with(PROCESS_SESSION_PREFIX)
    }

    /// Whether neither a session id nor a harness identifies the session.
    pub(super) fn is_plain_shell(&self) -> bool {
        !self.has_explicit_id()
            && self.harness.find_descriptor().is_none_or(|descriptor| descriptor.has_ambiguous_markers)
    }

    pub fn get_pid(&self) -> u32 {
        self.process.as_ref().map_or(0, |process| process.pid)
    }

    pub(super) fn is_same_session(&self, other: &Self) -> bool {
        let is_same_process = self.process == other.process;
        match (self.has_explicit_id(), other.has_explicit_id()) {
            (true, true) => self.id == other.id,
            (false, false) => self.id == other.id && is_same_process,
            // Some harnesses pass the session id to some child processes but not to their shells.
            _ => {
                is_same_process
                    && self.process.is_some()
                    && self.harness == other.harness
                    && self.harness != Harness::Unknown
            }
        }
    }

    /// Reads the columns `session, harness, process`, starting at index `first_column`.
    pub(super) fn from_row(row: &Row, first_column: usize) -> rusqlite::Result<Self> {
        let name: String = row.get(first_column + 1)?;
        let harness = Harness::from_name(&name);
        let process = row.get::<_, Option<String>>(first_column + 2)?.and_then(|process| process.parse().ok());
        Ok(Self { id: row.get(first_column)?, harness, process })
    }

    pub(super) fn serialize_process(&self) -> Option<String> {
        self.process.as_ref().map(Process::to_string)
    }

    /// The generated name of an unnamed agent: its harness and 16 bits of the FNV-1a hash of `id`.
    pub(super) fn generate_name(&self) -> String {
        let hash =
            self.id.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
        format!("{}-{:04x}", self.harness.as_str(), hash & 0xffff)
    }
}
