//! Archives a finished workstream or project. Nothing is deleted.
//!
//! A journal is written before the move and removed after the last step, so that the next run completes an interrupted
//! archive.

mod directory_move;
mod project;
mod workstream;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::directory_move::DirectoryMove;
use crate::document::paths::serialize_lossy;
use crate::document::{Dir, Journal};
use crate::error::Result;
use crate::git::CommitHook;
use crate::tasks::{TaskFile, TaskId};
use crate::workspace::Project;

pub use project::archive_project;
pub use workstream::{WorkstreamArchiveRequest, archive_workstream};

const REMOVE_WORKTREES_HINT: &str = "`git internos worktree prune --yes` removes those whose work has landed, and `git internos worktree remove NAME` any other";

#[derive(Clone, Debug, Serialize)]
pub struct ArchiveResult {
    pub name: String,
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    /// Whether git tracks the directory, so that the move is staged but not yet committed.
    #[serde(rename = "staged")]
    pub is_staged: bool,
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped_hooks: Vec<CommitHook>,
    pub open_tasks: Vec<TaskId>,
}

/// The journal's record of one move.
#[derive(Debug, Serialize, Deserialize)]
struct PendingArchive<T> {
    name: String,
    /// `source` and `destination` are relative to the journal's directory.
    #[serde(rename = "from")]
    source: PathBuf,
    #[serde(rename = "to")]
    destination: PathBuf,
    #[serde(rename = "staged")]
    is_staged: bool,
    /// The data for the steps after the move.
    details: T,
}

impl<T: Serialize + serde::de::DeserializeOwned> PendingArchive<T> {
    /// Records `directory_move` in the journal of `dir`, and performs it.
    fn begin(dir: &Dir, name: String, directory_move: &DirectoryMove, details: T) -> Result<Self> {
        let to_relative_path = |path: &Path| path.strip_prefix(dir.path()).unwrap_or(path).to_owned();
        let (source, destination) =
            (to_relative_path(&directory_move.source), to_relative_path(&directory_move.destination));
        let pending_archive = Self { name, source, destination, is_staged: directory_move.is_tracked(), details };
        get_journal(dir).write(&pending_archive)?;
        directory_move.execute().or_else(|error| get_journal(dir).remove().and(Err(error)))?;
        Ok(pending_archive)
    }

    /// Returns the record of a run that was killed after its move. Deletes the record of a run killed before its move.
    fn find_interrupted(dir: &Dir) -> Result<Option<Self>> {
        match get_journal(dir).read::<Self>()? {
            Some(pending_archive) if dir.resolve_child(&pending_archive.destination)?.exists() => {
                Ok(Some(pending_archive))
            }
            _ => get_journal(dir).remove().map(|()| None),
        }
    }

    /// Whether this record is for `name`, and nothing has been created at its former path.
    fn matches_name(&self, dir: &Dir, name: &str) -> bool {
        self.name == name && !dir.path().join(&self.source).exists()
    }

    fn to_result(&self, dir: &Dir, open_tasks: Vec<TaskId>) -> ArchiveResult {
        let path = dir.path().join(&self.destination);
        ArchiveResult {
            name: self.name.clone(),
            path,
            is_staged: self.is_staged,
            commit: None,
            skipped_hooks: Vec::new(),
            open_tasks,
        }
    }
}

fn get_journal(dir: &Dir) -> Journal<'_> {
    Journal::new(dir, "archive")
}

/// Reads the project's TICK.md. Returns `None` on an error too, since the open tasks are only informational.
fn read_task_file(project: &Project) -> Option<TaskFile> {
    TaskFile::read(project).ok().flatten()
}
