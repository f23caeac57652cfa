//! The log of the changes that `checkpoint`, `status` and `decide` make to the protected files, by which `accept` tells
//! the coordinator's changes from the specialist's.

use serde::{Deserialize, Serialize};

use super::baseline::{PROTECTED_FILES, compute_file_digest};
use super::paths::HANDOFFS_DIR;
use crate::document::Dir;
use crate::error::Result;
use crate::text::SingleLine;
use crate::workspace::Workstream;

const LOG_FILE: &str = "handoff-changes.jsonl";

/// The number of changes that are kept.
const MAX_CHANGES: usize = 1000;

/// One change of a file, as its digests before and after.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FileChange {
    #[serde(rename = "before")]
    pub old_digest: String,
    #[serde(rename = "after")]
    pub new_digest: String,
    /// The session that made the change, if it has a name.
    pub session: Option<String>,
}

/// The log is local: it is in the git dir, unless the project has no repository.
fn get_log_dir(workstream: &Workstream) -> Result<Dir> {
    Ok(Dir::from_root(match workstream.project.discover_home()? {
        Some(home) => home.common_dir.join("internos"),
        None => workstream.dir.resolve_child(HANDOFFS_DIR)?.path().to_owned(),
    }))
}

/// The logged changes, oldest first.
pub(super) fn read_changes(workstream: &Workstream) -> Result<Vec<FileChange>> {
    let log = get_log_dir(workstream)?.read_lossy(LOG_FILE)?;
    Ok(log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
}

/// Runs `edit`. If `workstream` has handoffs, logs its changes as made by the session that `get_session` returns.
pub fn track_changes<T>(
    workstream: &Workstream,
    get_session: impl FnOnce() -> Option<SingleLine>,
    edit: impl FnOnce() -> Result<T>,
) -> Result<T> {
    if !workstream.path().join(HANDOFFS_DIR).exists() {
        return edit();
    }
    let compute_digests = || PROTECTED_FILES.map(|file| compute_file_digest(workstream, file).ok());
    let old_digests = compute_digests();
    let result = edit()?;
    let digests =
        old_digests.into_iter().zip(compute_digests()).filter(|(old_digest, new_digest)| old_digest != new_digest);
    let session = std::cell::LazyCell::new(|| get_session().map(|name| name.to_string()));
    let changes: Vec<FileChange> = digests
        .filter_map(|(old_digest, new_digest)| {
            Some(FileChange { old_digest: old_digest?, new_digest: new_digest?, session: session.clone() })
        })
        .collect();
    // The edit is saved even if the git dir is read-only. `accept` then reports the file as changed.
    let _ = (!changes.is_empty()).then(|| append_changes(workstream, changes));
    Ok(result)
}

fn append_changes(workstream: &Workstream, new_changes: Vec<FileChange>) -> Result<()> {
    let log_dir = get_log_dir(workstream)?;
    let lock = log_dir.lock()?;
    let changes = [read_changes(workstream)?, new_changes].concat();
    let format_line = |change| serde_json::to_string(change).expect("a change contains only strings") + "\n";
    lock.write(
        LOG_FILE,
        changes[changes.len().saturating_sub(MAX_CHANGES)..].iter().map(format_line).collect::<String>(),
    )
}
