//! The side effects of locating home, and their text in every front end.

use std::fmt;
use std::path::PathBuf;

use super::OldCopies;
use crate::error::Error;
use crate::git::{BranchName, ObjectId};

/// A side effect of locating home, which the front end must report.
#[derive(Clone, Debug)]
pub enum HomeEvent {
    Activated(ActivatedHome),
    /// The query for the remote's state branch failed. The command continues without the result.
    RemoteUnreachable(Error),
    /// `refspec` was added to `remote.REMOTE.fetch`, so that fetches update the state branch.
    RefspecAdded {
        remote: String,
        refspec: String,
    },
}

pub type HomeListener<'a> = &'a dyn Fn(&HomeEvent);

/// A worktree that has become the project's home.
#[derive(Clone, Debug)]
pub struct ActivatedHome {
    pub branch: BranchName,
    pub path: PathBuf,
    pub origin: HomeOrigin,
    /// Whether the project's files were copied from the former home.
    pub is_seeded: bool,
    /// The former home, if it still has project files. Those files are no longer read.
    pub former_home: Option<PathBuf>,
    /// The state files in `former_home`.
    pub old_copies: Option<OldCopies>,
    /// The directory to which an interrupted checkout's files were moved, since the user may have edited them.
    pub backup: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HomeOrigin {
    /// The branch was created, with this root commit.
    NewBranch(ObjectId),
    /// The branch existed, locally or on the remote.
    ExistingBranch,
    /// The previous worktree was missing, and the branch was checked out again.
    Recreated,
    /// The repository was moved or copied, and the worktree's links were rewritten.
    Relinked,
}

impl fmt::Display for HomeEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Activated(home) => home.fmt(f),
            Self::RefspecAdded { remote, refspec } => {
                write!(f, "Added {refspec} to remote.{remote}.fetch, so that `git fetch` updates the state branch")
            }
            Self::RemoteUnreachable(error) => write!(f, "warning: {}", error.to_single_line()),
        }
    }
}

impl fmt::Display for ActivatedHome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (branch, path) = (&self.branch, self.path.display());
        match self.origin {
            HomeOrigin::NewBranch(_) => write!(f, "Created the branch {branch} for the project's files, in {path}"),
            HomeOrigin::ExistingBranch => {
                write!(f, "Checked out the project's files from the branch {branch} in {path}")
            }
            HomeOrigin::Recreated => write!(
                f,
                "Home was missing. Checked out the branch {branch} again in {path}; uncommitted changes are not restored"
            ),
            HomeOrigin::Relinked => write!(f, "The repository was moved or copied. Linked {path} to it as its home"),
        }?;
        if let Some(former_home) = &self.former_home {
            let copy_clause = if self.is_seeded { "were copied there, and " } else { "" };
            write!(f, "\nThe state files in {} {copy_clause}are no longer read.", former_home.display())?;
        }
        if let Some(copies) = &self.old_copies {
            let instruction =
                if self.is_seeded { "Delete them" } else { "Copy what you need from them, then delete them" };
            write!(f, "\n{instruction} with `{}`, and commit that.", copies.format_removal_command())?;
        }
        self.backup.iter().try_for_each(|backup| write!(f, "\nMoved an incomplete checkout to {}", backup.display()))
    }
}
