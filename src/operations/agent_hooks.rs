//! The setting, the state directory and the failure log of agent hooks, shared by the hooks and `doctor`.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::bus::Bus;
use crate::document::{Dir, get_file_age, write_cache_file};
use crate::error::{Error, Result};
use crate::settings::SettingKey;
use crate::text::truncate_to_bytes;
use crate::workspace::Environment;

pub const CLAIM_ON_EDIT: SettingKey =
    SettingKey::new("internos.claimOnEdit", "false", "Whether an agent's first edit of a file claims it.");

/// How long the files in the state directory stay valid.
pub const RETENTION_PERIOD: Duration = Duration::from_hours(7 * 24);

const FAILURE_PREFIX: &str = "failed-";
const MAX_FAILURE_BYTES: usize = 4000;

/// Returns the directory of the hooks' state files. If it is deleted, the hooks only repeat a message.
pub fn get_state_dir(environment: &Environment, bus: &Bus) -> Result<PathBuf> {
    match &environment.repo {
        Some(repo) => Ok(repo.get_state_dir().join("agents")),
        None => Ok(bus.get_store_path(bus.workspace())?.with_extension("agents")),
    }
}

/// Formats the message of `error`, followed by one line per hint.
pub fn format_error_with_hints(error: &Error) -> String {
    error.hints.iter().fold(error.message.clone(), |text, hint| text + "\n- " + hint)
}

/// The content of a failure file, as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredFailure {
    pub message: String,
    pub hints: Vec<String>,
}

/// The latest failure of `hook`, such as `claude-start`, read from the file at `path`.
#[derive(Clone, Debug)]
pub struct HookFailure {
    pub hook: String,
    pub age: Duration,
    pub path: PathBuf,
    pub error: StoredFailure,
}

/// Stores `error` as the latest failure of `hook`.
pub fn record_failure(environment: &Environment, bus: &Bus, hook: &str, error: &Error) -> Result<()> {
    let path = get_state_dir(environment, bus)?.join(format!("{FAILURE_PREFIX}{hook}"));
    let truncate_text = |text: &String| truncate_to_bytes(text, MAX_FAILURE_BYTES).to_string();
    let failure = StoredFailure {
        message: truncate_text(&error.message),
        hints: error.hints.iter().map(truncate_text).collect(),
    };
    write_cache_file(&path, serde_json::to_vec(&failure).map_err(|cause| Error::from_cause(&cause))?)
}

/// Returns the latest failure of each hook within [`RETENTION_PERIOD`]. A file that is not JSON is the message.
pub fn read_failures(environment: &Environment, bus: &Bus) -> Result<Vec<HookFailure>> {
    let Ok(dir) = get_state_dir(environment, bus).map(Dir::from_root) else { return Ok(Vec::new()) };
    let read_failure = |name: &str| {
        let (hook, path) = (name.strip_prefix(FAILURE_PREFIX)?.to_owned(), dir.path().join(name));
        let age = get_file_age(&path).filter(|age| *age < RETENTION_PERIOD)?;
        let text = String::from_utf8_lossy_owned(dir.read_bytes(name).ok()??);
        let error = serde_json::from_str(&text).unwrap_or(StoredFailure { message: text, hints: Vec::new() });
        Some(HookFailure { hook, age, path, error })
    };
    Ok(dir.list_entries()?.iter().filter_map(|(name, _)| read_failure(name)).collect())
}
