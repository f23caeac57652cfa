//! The HEAD of a checkout, and the git operation that is in progress there.

use std::fmt;
use std::fs;

use super::Repo;
use super::refs::ReflogEntry;
use crate::error::{PathContext, Result};
use crate::git::{BranchName, ObjectId, parse_object_id};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    /// The checked-out branch. `None` if HEAD is detached.
    pub branch: Option<BranchName>,
    /// The commit of HEAD. `None` before the first commit.
    pub id: Option<ObjectId>,
}

enum HeadTarget {
    Branch(BranchName),
    Other(String),
    Commit(ObjectId),
}

/// A git command that has stopped and must be continued or aborted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GitOperation {
    Rebase,
    ApplyMailbox,
    Merge,
    CherryPick,
    Revert,
    /// A series of cherry-picks or reverts, between two of its commits.
    Sequence,
    Bisect,
    NotesMerge,
}

/// The path in the git dir that indicates each operation. The first match applies.
const OPERATION_MARKERS: [(&str, GitOperation); 9] = [
    ("rebase-merge", GitOperation::Rebase),
    ("rebase-apply/applying", GitOperation::ApplyMailbox),
    ("rebase-apply", GitOperation::Rebase),
    ("MERGE_HEAD", GitOperation::Merge),
    ("CHERRY_PICK_HEAD", GitOperation::CherryPick),
    ("REVERT_HEAD", GitOperation::Revert),
    ("sequencer", GitOperation::Sequence),
    ("BISECT_LOG", GitOperation::Bisect),
    ("NOTES_MERGE_PARTIAL", GitOperation::NotesMerge),
];

/// The markers that a reftable repository stores as refs instead of files.
const PSEUDOREF_MARKERS: [(&str, GitOperation); 2] =
    [("CHERRY_PICK_HEAD", GitOperation::CherryPick), ("REVERT_HEAD", GitOperation::Revert)];

impl fmt::Display for GitOperation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rebase => "a rebase",
            Self::ApplyMailbox => "git am",
            Self::Merge => "a merge",
            Self::CherryPick => "a cherry-pick",
            Self::Revert => "a revert",
            Self::Sequence => "a cherry-pick or revert",
            Self::Bisect => "a bisect",
            Self::NotesMerge => "a notes merge",
        })
    }
}

impl Repo {
    pub fn read_head(&self) -> Result<Head> {
        self.read_checkout_head(self)
    }

    /// Reads the HEAD of `checkout`, another checkout of this repository, without opening `checkout`.
    pub fn read_checkout_head(&self, checkout: &Self) -> Result<Head> {
        let id = match checkout.read_head_target()? {
            HeadTarget::Branch(branch) => {
                return Ok(Head { id: self.resolve_ref(&branch.to_ref())?, branch: Some(branch) });
            }
            HeadTarget::Other(name) => self.resolve_ref(&name)?,
            HeadTarget::Commit(id) => Some(id),
        };
        Ok(Head { branch: None, id })
    }

    /// The checked-out branch. This reads one small file.
    pub fn read_branch(&self) -> Result<Option<BranchName>> {
        Ok(if let HeadTarget::Branch(branch) = self.read_head_target()? { Some(branch) } else { None })
    }

    fn read_head_target(&self) -> Result<HeadTarget> {
        let path = self.git_dir.join("HEAD");
        let text = fs::read_to_string(&path).with_path("read", &path)?;
        let name = match text.trim().strip_prefix("ref: ") {
            // With reftable, the HEAD file contains only a placeholder.
            Some("refs/heads/.invalid") => match self.read_symbolic_ref("HEAD")? {
                Some(name) => name,
                None => {
                    return parse_object_id(
                        &self.build_command().args(["rev-parse", "--verify", "HEAD"]).read_stdout()?,
                    )
                    .map(HeadTarget::Commit);
                }
            },
            Some(name) => name.to_owned(),
            None => return parse_object_id(&text).map(HeadTarget::Commit),
        };
        Ok(BranchName::from_ref(&name).map_or(HeadTarget::Other(name), HeadTarget::Branch))
    }

    /// The checked-out branch, or the one that a rebase or bisect will return to.
    pub fn find_working_branch(&self) -> Option<BranchName> {
        let read_name =
            |file: &str| fs::read_to_string(self.git_dir.join(file)).ok().map(|name| name.trim().to_owned());
        self.read_branch().ok().flatten().or_else(|| {
            let rebased_ref = read_name("rebase-merge/head-name").or_else(|| read_name("rebase-apply/head-name"));
            rebased_ref.and_then(|name| BranchName::from_ref(&name)).or_else(|| read_name("BISECT_START")?.parse().ok())
        })
    }

    /// Points HEAD at `commit` without modifying the index or files.
    pub fn detach_head(&self, commit: ObjectId) -> Result<()> {
        self.build_command()
            .with_own_process_group()
            .args(["update-ref", "--no-deref", "HEAD", &commit.to_string()])
            .run()
            .map(drop)
    }

    pub fn find_unfinished_operation(&self) -> Result<Option<GitOperation>> {
        let operation = self.find_operation_file();
        if operation.is_none() && self.uses_reftable() {
            for (name, operation) in PSEUDOREF_MARKERS {
                if self.resolve_commit(name)?.is_some() {
                    return Ok(Some(operation));
                }
            }
        }
        Ok(operation)
    }

    fn find_operation_file(&self) -> Option<GitOperation> {
        OPERATION_MARKERS
            .into_iter()
            .find_map(|(path, operation)| self.git_dir.join(path).exists().then_some(operation))
    }

    pub fn is_rebasing(&self) -> Result<bool> {
        // The apply backend detaches HEAD before it writes any other rebase state.
        let is_start = |last_entry: &ReflogEntry| {
            last_entry.message.split(':').next().is_some_and(|action| action.ends_with("(start)"))
        };
        Ok(self.find_operation_file() == Some(GitOperation::Rebase)
            || (self.read_branch()?.is_none() && self.read_reflog("HEAD")?.last().is_some_and(is_start)))
    }
}
