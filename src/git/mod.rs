//! All code that uses gix or runs git.
//!
//! [`RepoPaths`] locates a repository, and [`Repo`] has the basic operations on its objects, refs, index and config.
//! Each public module implements one procedure with those operations.

pub mod backup_commit;
pub mod checkout;
pub mod fast_forward;
pub mod hooks;
pub mod in_memory_merge;
pub mod last_change;
pub mod lfs;
pub mod merge;
pub mod pull_requests;
pub mod remote_query;
pub mod state_commit;
pub mod state_home;
pub mod status;
pub mod submodules;
pub mod worktrees;

mod command;
mod config;
mod names;
mod path_folding;
mod paths;
mod repo;

pub use command::REPOSITORY_VARIABLES;
pub use config::{expand_home, parse_settings, read_global_settings, read_user_name};
pub use gix::ObjectId;
pub use gix::bstr::{BStr, BString, ByteSlice};
pub use gix::object::tree::EntryKind;
pub use hooks::get_hook_scripts_dir;
pub use in_memory_merge::{ConflictPaths, InMemoryCommit, UncommittedEdit};
pub use lfs::{LfsObjectId, LfsPointer};
pub use merge::{LineHunk, TreeMergeResult, diff_lines, merge_text};
pub use names::{BranchName, abbreviate_id, parse_object_id};
pub use path_folding::PathFolding;
pub use paths::RepoPaths;
pub use repo::{
    Author, Commit, CommitMetadata, GitOperation, Head, Index, MessageParts, PathChange, ReflogEntry, Repo, TreeEntry,
    Upstream,
};
pub use state_commit::{CommitHook, StateCommit};
pub use status::{ChangeKind, StatusChange, WorkingTreeStatus};
pub use worktrees::{WorktreeEntry, read_worktree_creation_time};

use crate::error::Error;

const FSCK_HINT: &str = "run `git fsck` to check the repository";

impl From<gix::Error> for Error {
    fn from(cause: gix::Error) -> Self {
        let error = Self::from_causes(cause.iter_errors());
        if error.hints.is_empty() { error.with_hint(FSCK_HINT) } else { error }
    }
}

/// Converts git's path bytes to a filesystem path.
pub fn as_path(path: &[u8]) -> &std::path::Path {
    std::path::Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(path))
}

/// Converts a filesystem path to git's path bytes.
pub fn as_bytes(path: &std::path::Path) -> &BStr {
    path.as_os_str().as_encoded_bytes().as_bstr()
}
