//! Per-agent state that records what hooks have reported, so that they report each item once.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::HookContext;
use crate::cards;
use crate::document::{Dir, compute_hex_digest, get_file_age, write_cache_file};
use crate::error::{Error, Result};
use crate::operations::agent_hooks::{RETENTION_PERIOD, get_state_dir};
use crate::text::truncate_to_bytes;

const FILE_PREFIX: &str = "told-";
const MAX_FOCUS_BYTES: usize = 2500;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct HookSessionState {
    /// Whether the agent's context has been compacted since the last recall.
    pub recall_due: bool,
    /// The oversized files that were last reported to the agent.
    #[serde(rename = "bloated")]
    pub oversized_paths: Vec<String>,
    #[serde(rename = "focus")]
    pub focus_digest: String,
    /// The working directory at the last poll. The focus is unchanged while this and `watched_files` are unchanged.
    pub cwd: String,
    #[serde(rename = "watched")]
    pub watched_files: Vec<(String, FileFingerprint)>,
}

/// The inode, size and ctime (seconds, nanoseconds) of a file, or `None` if it does not exist.
type FileFingerprint = Option<(u64, u64, i64, i64)>;

fn read_fingerprint(path: impl AsRef<Path>) -> FileFingerprint {
    fs::metadata(path).ok().map(|metadata| (metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec()))
}

fn compute_digest(text: &str) -> String {
    compute_hex_digest(text, 16)
}

impl HookContext<'_> {
    fn get_state_path(&self) -> Result<PathBuf> {
        let agent = format!("{} {}", self.bus.get_session().id, self.identity.subagent().unwrap_or_default());
        Ok(get_state_dir(self.environment, &self.bus)?.join(format!("{FILE_PREFIX}{}", compute_digest(&agent))))
    }

    pub(super) fn read_state(&self) -> HookSessionState {
        let read_file = || serde_json::from_slice(&fs::read(self.get_state_path().ok()?).ok()?).ok();
        read_file().unwrap_or_default()
    }

    /// Writes `state` without fsync, since a missing or partially written file is read as the default state.
    pub(super) fn write_state(&self, state: &HookSessionState) -> Result<()> {
        write_cache_file(&self.get_state_path()?, serde_json::to_vec(state).map_err(|cause| Error::from_cause(&cause))?)
    }

    /// Deletes this agent's state file, and any state file older than `RETENTION_PERIOD` that a killed session left.
    pub(super) fn delete_state(&self) {
        let Ok(state_path) = self.get_state_path() else { return };
        let dir = Dir::from_root(state_path.parent().unwrap_or(&state_path));
        for (name, _) in dir.list_entries().unwrap_or_default().iter().filter(|(name, _)| name.starts_with(FILE_PREFIX))
        {
            let path = dir.path().join(name);
            if path == state_path || get_file_age(&path) > Some(RETENTION_PERIOD) {
                let _ = fs::remove_file(path);
            }
        }
    }

    /// Returns the Current focus of the worktree's session if it differs from `state.focus_digest`, and updates `state`.
    pub(super) fn poll_focus(&self, state: &mut HookSessionState) -> Result<Option<String>> {
        let cwd = self.environment.cwd.to_string_lossy();
        if state.cwd == cwd
            && state.watched_files.iter().all(|(path, fingerprint)| read_fingerprint(path) == *fingerprint)
        {
            return Ok(None);
        }
        let settings = self.environment.load_settings()?;
        // Without a home directory there are no sessions.
        let Ok(store) = cards::CardStore::from_settings(settings) else { return Ok(None) };
        let sessions_dir = store.sessions_dir();
        // Stat the files before reading them, so that the next call detects a change in between.
        let session_files = state.watched_files.iter().skip(1).map(|(path, _)| (path.clone(), read_fingerprint(path)));
        let fingerprints: Vec<(String, FileFingerprint)> = session_files.collect();
        state.watched_files = vec![(sessions_dir.to_string_lossy().into_owned(), read_fingerprint(sessions_dir))];
        state.cwd = cwd.into_owned();
        let session_result = store.recall_session(&self.environment.cwd);
        let Ok(Some(session)) = session_result else {
            state.watched_files.extend(fingerprints);
            return session_result.map(|_| None);
        };
        let path = session.path.to_string_lossy().into_owned();
        state
            .watched_files
            .push(fingerprints.into_iter().find(|(watched_path, _)| *watched_path == path).unwrap_or((path, None)));
        let previous_digest = std::mem::replace(&mut state.focus_digest, compute_digest(&session.focus));
        Ok((previous_digest != state.focus_digest && !session.focus.trim().is_empty()).then(|| {
            let truncation_note =
                if session.focus.len() > MAX_FOCUS_BYTES { "\n[Truncated; that file has the full text.]" } else { "" };
            format!(
                "The focus in {} is now:\n{}{truncation_note}",
                session.path.display(),
                truncate_to_bytes(&session.focus, MAX_FOCUS_BYTES)
            )
        }))
    }
}
