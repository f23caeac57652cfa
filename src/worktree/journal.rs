//! The journals of operations in progress. A process locks its journal until it exits, so an unlocked journal marks an
//! interrupted operation.

use std::fmt;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::declaration::WorktreeDeclaration;
use super::metadata::{hex_id, to_json};
use super::paths::{get_journal_dir, is_normalized_absolute_path};
use super::trash::TrashEntry;
use crate::document::{remove_tree, sharing};
use crate::error::{Error, PathContext, Result};
use crate::git::{BranchName, ObjectId, RepoPaths};
use crate::settings::ConfigEntries;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum JournalOperation {
    Create(CreationJournal),
    Land(CheckoutUpdate),
    Remove(TrashEntry),
    Restore(RestoreJournal),
}

impl JournalOperation {
    /// Whether every recorded path and ref name is well-formed. Recovery acts only on valid journals.
    pub fn is_valid(&self) -> bool {
        let is_valid_branch = |branch: &BranchName| branch.to_ref().parse::<BranchName>().is_ok();
        match self {
            Self::Create(creation) => {
                let prefix = format!("branch.{}.", creation.branch);
                let mut config = creation.replaced_branch.iter().flat_map(|replaced| &replaced.config);
                is_normalized_absolute_path(&creation.path)
                    && is_valid_branch(&creation.branch)
                    && config.all(|(key, _)| key.starts_with(&prefix))
            }
            Self::Land(update) => is_valid_branch(&update.branch),
            Self::Remove(entry) => entry.is_valid(),
            Self::Restore(RestoreJournal { entry, path, git_dir }) => {
                entry.is_valid()
                    && is_normalized_absolute_path(path)
                    && is_normalized_absolute_path(git_dir)
                    && git_dir.parent().is_some_and(|worktrees_dir| worktrees_dir.ends_with("worktrees"))
            }
        }
    }
}

/// The data needed to undo a creation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct CreationJournal {
    pub path: PathBuf,
    pub branch: BranchName,
    /// The commit at which the branch is created. `None` if the branch exists.
    #[serde(rename = "start")]
    pub start_commit: Option<String>,
    /// The declaration to add, unless the BRIEF already contains it.
    #[serde(rename = "declared")]
    pub declaration: Option<WorktreeDeclaration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaced_branch: Option<ReplacedBranch>,
}

/// A local branch that has landed or is empty, and that a new branch of the same name replaces.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReplacedBranch {
    #[serde(with = "hex_id")]
    pub tip: ObjectId,
    pub(super) config: ConfigEntries,
}

/// The move of the checked-out `branch` from the commit `old` to `new`, with its index and files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct CheckoutUpdate {
    pub branch: BranchName,
    /// The tip of `branch` before the update. `None` for an unborn branch.
    #[serde(rename = "old")]
    pub old_commit: Option<String>,
    #[serde(with = "hex_id")]
    #[serde(rename = "new")]
    pub new_commit: ObjectId,
}

/// The restore of `entry` to the directory `path`, with the git dir `git_dir`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct RestoreJournal {
    pub entry: TrashEntry,
    pub path: PathBuf,
    pub git_dir: PathBuf,
}

/// What recovery did with an interrupted operation.
#[derive(Clone, Debug)]
pub enum RecoveryOutcome {
    /// The checkout is complete, so the worktree is kept.
    CreationKept {
        name: String,
    },
    CreationUndone {
        path: PathBuf,
    },
    LandingFinished {
        branch: BranchName,
    },
    LandingUndone {
        branch: BranchName,
    },
    /// The branch already has the commit, or the commit or the branch's checkout no longer exists.
    LandingObsolete {
        branch: BranchName,
    },
    RemovalFinished {
        name: String,
    },
    RemovalUndone {
        name: String,
    },
    RestoreFinished {
        name: String,
    },
    RestoreNotStarted {
        name: String,
    },
}

impl fmt::Display for RecoveryOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CreationKept { name } => {
                write!(f, "{name} is checked out, but its post-checkout hook and set-up command may not have run")
            }
            Self::CreationUndone { path } => write!(f, "undid the interrupted creation of {}", path.display()),
            Self::LandingFinished { branch } => write!(f, "finished the interrupted landing in {branch}"),
            Self::LandingUndone { branch } => write!(f, "undid the interrupted landing in {branch}"),
            Self::LandingObsolete { branch } => write!(f, "the interrupted landing in {branch} left nothing to undo"),
            Self::RemovalFinished { name } => write!(f, "finished the interrupted removal of {name}"),
            Self::RemovalUndone { name } => write!(f, "undid the interrupted removal of {name}"),
            Self::RestoreFinished { name } => write!(f, "finished restoring {name}"),
            Self::RestoreNotStarted { name } => write!(f, "left {name} in the trash, since its restore had not begun"),
        }
    }
}

/// A locked journal file. If it is dropped without [`Journal::close`], the next run recovers the operation.
pub(super) struct Journal {
    path: PathBuf,
    _lock: File,
}

impl Journal {
    /// Writes and locks the journal of `operation`. Fails if another operation with the same `key` is in progress.
    pub fn open(repo: &RepoPaths, key: &str, operation: &JournalOperation) -> Result<Self> {
        let dir = get_journal_dir(repo);
        dir.create()?;
        let (path, json) = (dir.path().join(format!("{key}.json")), to_json(operation)?);
        let mut file = sharing::create_temporary_file(dir.path()).with_path("write in", dir.path())?;
        fs2::FileExt::lock_exclusive(file.as_file())
            .and_then(|()| file.as_file_mut().write_all(&json))
            .with_path("write", &path)?;
        // After a power failure, a partial removal needs its journal for recovery; a partial creation does not.
        if !matches!(operation, JournalOperation::Create(CreationJournal { replaced_branch: None, .. })) {
            file.as_file().sync_data().with_path("write", &path)?;
        }
        match file.persist_noclobber(&path) {
            Ok(lock) => Ok(Self { path, _lock: lock }),
            Err(_) if path.exists() => {
                Err(Error::refused(format!("another command has an operation in progress on `{key}`"))
                    .with_hint("wait for it, then try again"))
            }
            Err(error) => Err(error).with_path("write", &path),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn close(self) -> Result<()> {
        remove_tree(&self.path)
    }

    /// Locks and reads the journal at `path`. Returns `None` if the owner is running or the journal cannot be parsed.
    pub fn lock_abandoned_journal(path: PathBuf) -> Option<(Self, JournalOperation)> {
        let lock = File::open(&path).ok()?;
        fs2::FileExt::try_lock_exclusive(&lock).ok()?;
        // The owning process may have closed the journal after this process opened the file and before it got the lock.
        fs::metadata(&path).ok().filter(|path_metadata| {
            lock.metadata().is_ok_and(|file_metadata| file_metadata.ino() == path_metadata.ino())
        })?;
        match serde_json::from_reader(std::io::BufReader::new(&lock)) {
            Ok(operation) => Some((Self { path, _lock: lock }, operation)),
            Err(error) if error.is_eof() => fs::remove_file(path).ok().and(None),
            Err(_) => None,
        }
    }
}
