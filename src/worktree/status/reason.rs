//! A worktree's verdict, the reasons for it and for keeping the worktree, and the removal modes that each one blocks.

use std::fmt;
use std::path::PathBuf;

use serde::{Serialize, Serializer};

use super::usage::CheckoutUsage;
use crate::error::Error;
use crate::git::status::UnpushedSubmodule;
use crate::git::{self, BranchName, ChangeKind, GitOperation, Head, StatusChange, WorktreeEntry};
use crate::text::{format_truncated_list, quote_for_shell};
use crate::worktree::merge_status::MergeStatus;

/// The one verdict per worktree that `list`, `prune`, `remove` and the ledger share. If several apply, the first in
/// declaration order takes precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Missing,
    Locked,
    Busy,
    Unmerged,
    Dirty,
    Unknown,
    Unpushed,
    Fresh,
    Landed,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Locked => "locked",
            Self::Busy => "busy",
            Self::Unmerged => "unmerged",
            Self::Dirty => "dirty",
            Self::Unknown => "unknown",
            Self::Unpushed => "unpushed",
            Self::Fresh => "fresh",
            Self::Landed => "landed",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// The most forceful removal mode that a reason blocks. The reason also blocks all less forceful modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BlockLevel {
    None,
    Prune,
    Remove,
    Force,
}

/// The result of one check of a worktree.
#[derive(Clone, Debug)]
pub enum StatusReason {
    MergeStatus(MergeStatus),
    /// The number of stashes that were made on the worktree's branch. A removal does not affect stashes.
    Stashes(usize),
    /// The worktree's branch is the target or the worktree's destination, or matches `internos.protect`.
    ProtectedBranch(BranchName),
    /// The worktree contains the project's active state files.
    ProjectHome,
    /// Git's entry is locked, with this reason, which may be empty.
    GitLock(String),
    /// The project was moved or copied, and the worktree is now at `new_path` in the worktree directory.
    ProjectMoved {
        git_entry: Box<WorktreeEntry>,
        new_path: PathBuf,
    },
    /// The registered path does not contain the worktree.
    PathInvalid {
        git_entry: Box<WorktreeEntry>,
        state: PathState,
    },
    UnfinishedOperation(GitOperation),
    IndexLock(PathBuf),
    Usage(CheckoutUsage),
    MountPoint(PathBuf),
    /// The worktree contains another worktree of one of the project's repositories.
    NestedWorktree(PathBuf),
    /// An ignored or untracked directory has a `.git` file. Moving that checkout would break its repository's link.
    NestedLinkedCheckout(PathBuf),
    NestedRepository(PathBuf),
    /// The uncommitted changes, sorted by kind.
    UncommittedChanges(Vec<StatusChange>),
    UnpushedSubmoduleCommits(UnpushedSubmodule),
    MergeCheckFailed(Error),
    UsageCheckFailed(Error),
    FileCheckFailed(Error),
    /// HEAD moved during a removal. `verdict` is that of the new HEAD.
    HeadMoved {
        old_head: Head,
        new_head: Head,
        verdict: Verdict,
    },
    /// `prune` planned to remove the worktree, but the removal was refused.
    RemovalRefused(KeepReason),
    RemovalFailed(Error),
}

/// The state of a registered path that does not contain its worktree.
#[derive(Clone, Copy, Debug)]
pub enum PathState {
    /// The worktree was moved or copied with its repository.
    Relocated,
    /// The path contains a worktree of another repository.
    Foreign,
    /// The path exists, but is not linked to the worktree's git dir.
    Unlinked,
    NotFound,
}

impl StatusReason {
    pub fn get_verdict(&self) -> Verdict {
        self.classify().0
    }

    pub(in crate::worktree) fn get_block_level(&self) -> BlockLevel {
        self.classify().1
    }

    fn classify(&self) -> (Verdict, BlockLevel) {
        match self {
            Self::MergeStatus(MergeStatus::Landed { .. }) | Self::Stashes(_) => (Verdict::Landed, BlockLevel::None),
            Self::MergeStatus(MergeStatus::Fresh) => (Verdict::Fresh, BlockLevel::Prune),
            Self::MergeStatus(MergeStatus::Unpushed { .. }) => (Verdict::Unpushed, BlockLevel::Prune),
            Self::MergeStatus(MergeStatus::Unmerged { .. }) => (Verdict::Unmerged, BlockLevel::Prune),
            Self::MergeStatus(MergeStatus::HistoryTruncated { .. }) | Self::MergeCheckFailed(_) => {
                (Verdict::Unknown, BlockLevel::Prune)
            }
            Self::ProtectedBranch(_) => (Verdict::Locked, BlockLevel::Prune),
            Self::ProjectHome | Self::GitLock(_) => (Verdict::Locked, BlockLevel::Force),
            Self::PathInvalid { state: PathState::Foreign | PathState::NotFound, .. } => {
                (Verdict::Missing, BlockLevel::Remove)
            }
            Self::PathInvalid { state: PathState::Relocated | PathState::Unlinked, .. } | Self::ProjectMoved { .. } => {
                (Verdict::Missing, BlockLevel::Force)
            }
            Self::UnfinishedOperation(_)
            | Self::IndexLock(_)
            | Self::Usage(_)
            | Self::MountPoint(_)
            | Self::NestedWorktree(_)
            | Self::NestedLinkedCheckout(_) => (Verdict::Busy, BlockLevel::Force),
            Self::NestedRepository(_) | Self::UncommittedChanges(_) | Self::UnpushedSubmoduleCommits(_) => {
                (Verdict::Dirty, BlockLevel::Remove)
            }
            Self::UsageCheckFailed(_) | Self::FileCheckFailed(_) | Self::RemovalFailed(_) => {
                (Verdict::Unknown, BlockLevel::Force)
            }
            Self::HeadMoved { verdict, .. } => (*verdict, BlockLevel::Force),
            Self::RemovalRefused(keep_reason) => (keep_reason.get_verdict(), BlockLevel::Force),
        }
    }
}

impl fmt::Display for StatusReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MergeStatus(merge_status) => merge_status.fmt(f),
            Self::Stashes(count) => write!(f, "`git stash list` keeps {count} made on its branch"),
            Self::ProtectedBranch(branch) => write!(f, "{branch} is a long-lived branch"),
            Self::ProjectHome => f.write_str("it is the project's home"),
            Self::GitLock(reason) => {
                let reason = if reason.is_empty() { String::new() } else { format!(" ({reason})") };
                write!(f, "it has a lock{reason}, which `git worktree unlock` removes")
            }
            Self::ProjectMoved { git_entry, new_path } => {
                let command = git_entry.to_repo().format_repair_command(new_path);
                write!(f, "the project has moved or been copied; run `{command}`")
            }
            Self::PathInvalid { git_entry, state } => {
                let predicate = match state {
                    PathState::Relocated => "is no longer this worktree's path",
                    PathState::Foreign => "is a worktree of another repository",
                    PathState::Unlinked => "is no longer this worktree",
                    PathState::NotFound => "does not exist",
                };
                write!(f, "{} {predicate}; {}", git_entry.path.display(), git_entry.format_repair_hint())
            }
            Self::UnfinishedOperation(operation) => write!(f, "{operation} is in progress"),
            Self::IndexLock(path) => write!(f, "a git command holds {}", path.display()),
            Self::Usage(usage) => usage.fmt(f),
            Self::MountPoint(path) => write!(f, "a filesystem is mounted at {}", path.display()),
            Self::NestedWorktree(path) => write!(f, "the worktree {} is inside it", path.display()),
            Self::NestedLinkedCheckout(path) | Self::NestedRepository(path) => {
                write!(f, "{} contains a nested repository", path.display())
            }
            Self::UncommittedChanges(changes) => f.write_str(&format_changes(changes)),
            Self::UnpushedSubmoduleCommits(commits) => commits.fmt(f),
            Self::MergeCheckFailed(error) => write!(f, "cannot determine whether it has landed: {error}"),
            Self::UsageCheckFailed(error) => write!(f, "cannot determine whether it is in use: {error}"),
            Self::FileCheckFailed(error) => write!(f, "cannot check its files: {error}"),
            Self::HeadMoved { old_head, new_head, .. } => {
                write!(f, "HEAD moved from {} to {}", format_head(old_head), format_head(new_head))
            }
            Self::RemovalRefused(keep_reason) => keep_reason.fmt(f),
            Self::RemovalFailed(error) => error.fmt(f),
        }
    }
}

/// Why a removal was refused. The worktree is unchanged.
#[derive(Clone, Debug)]
pub enum KeepReason {
    /// The checks before the removal found `reasons`, each of which blocks the requested mode.
    Blocked { name: String, reasons: Vec<StatusReason> },
    /// The checks just before the commit point found `reasons`, and the removal was undone.
    ChangedDuringRemoval { name: String, reasons: Vec<StatusReason> },
    /// A precondition other than the worktree's status is not met, such as permission to write a BRIEF.
    PreconditionFailed { verdict: Verdict, error: Error },
}

impl KeepReason {
    fn get_verdict(&self) -> Verdict {
        match self {
            Self::Blocked { reasons, .. } | Self::ChangedDuringRemoval { reasons, .. } => {
                reasons.first().map_or(Verdict::Unknown, StatusReason::get_verdict)
            }
            Self::PreconditionFailed { verdict, .. } => *verdict,
        }
    }
}

impl fmt::Display for KeepReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blocked { name, reasons } => write!(f, "{name} is {}: {}", self.get_verdict(), join_reasons(reasons)),
            Self::ChangedDuringRemoval { name, reasons } => {
                write!(f, "worktree `{name}` changed during removal: {}", join_reasons(reasons))
            }
            Self::PreconditionFailed { error, .. } => error.fmt(f),
        }
    }
}

impl Serialize for KeepReason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl From<KeepReason> for Error {
    fn from(keep_reason: KeepReason) -> Self {
        let allows_force = |reason: &StatusReason| reason.get_block_level() < BlockLevel::Force;
        let hint = match keep_reason {
            KeepReason::Blocked { ref name, ref reasons } if reasons.iter().all(allows_force) => {
                let name = quote_for_shell(name);
                format!("`git internos worktree remove --force {name}` removes it and moves its contents to the trash")
            }
            KeepReason::Blocked { .. } => "resolve that and run the command again".to_owned(),
            KeepReason::ChangedDuringRemoval { .. } => "the worktree has been kept".to_owned(),
            KeepReason::PreconditionFailed { error, .. } => return error,
        };
        Self::refused(keep_reason.to_string()).with_hint(hint)
    }
}

/// Returns the message of each of `reasons`. The message of a failed removal is followed by the error's hints.
pub(super) fn format_reasons(reasons: &[StatusReason]) -> Vec<String> {
    let mut messages = Vec::new();
    for reason in reasons {
        messages.push(reason.to_string());
        if let StatusReason::RemovalFailed(error) = reason {
            messages.extend(error.hints.iter().cloned());
        }
    }
    messages
}

/// Formats `reasons` as one line.
pub fn join_reasons(reasons: &[StatusReason]) -> String {
    format_reasons(reasons).join("; ")
}

/// Formats `changes` by kind, as in "modified: a, b; untracked: c".
fn format_changes(changes: &[StatusChange]) -> String {
    let format_group = |group: &[StatusChange]| {
        let label = match group[0].kind {
            ChangeKind::Conflicted => "conflicted",
            ChangeKind::Staged => "staged",
            ChangeKind::Modified => "modified",
            ChangeKind::Deleted => "deleted",
            ChangeKind::Untracked => "untracked",
        };
        format!("{label}: {}", format_truncated_list(group.iter().map(|change| &change.path)))
    };
    changes.chunk_by(|a, b| a.kind == b.kind).map(format_group).collect::<Vec<_>>().join("; ")
}

fn format_head(head: &Head) -> String {
    let branch = head.branch.as_ref().map_or_default(|branch| format!(" ({branch})"));
    format!("{}{branch}", head.id.map_or_else(|| "no commit".to_owned(), git::abbreviate_id))
}
