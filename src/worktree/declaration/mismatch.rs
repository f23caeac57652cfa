//! The ways in which a worktree declaration in a BRIEF can differ from git's state.

use std::fmt;
use std::path::PathBuf;

use crate::diagnostic::Reason;
use crate::text::quote_for_shell;
use crate::workspace::WorkstreamName;

#[derive(Clone, Debug)]
pub struct DeclarationMismatch {
    /// The declaration's `dir:` value.
    pub(super) dir: String,
    pub(super) kind: MismatchKind,
}

#[derive(Clone, Debug)]
pub(super) enum MismatchKind {
    /// The worktree exists, but git's entry records the path from before the project moved.
    Moved {
        repair_command: String,
    },
    Missing {
        path: PathBuf,
        workstream: WorkstreamName,
    },
    DeclaredTwice {
        first_workstream: WorkstreamName,
    },
    WrongBranch {
        declared_name: String,
        actual_name: String,
    },
    WrongRepo {
        declared_name: String,
        actual_name: String,
    },
}

impl fmt::Display for DeclarationMismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dir = &self.dir;
        match &self.kind {
            MismatchKind::Moved { .. } => {
                write!(f, "the project has moved or been copied, and git records the old path of {dir}")
            }
            MismatchKind::Missing { .. } => write!(f, "{dir} is declared, but git has no such worktree"),
            MismatchKind::DeclaredTwice { first_workstream } => {
                write!(f, "{dir} is also declared by {first_workstream}")
            }
            MismatchKind::WrongBranch { declared_name: declared, actual_name: actual } => {
                write!(f, "{dir} is declared on {declared}, but is on {actual}")
            }
            MismatchKind::WrongRepo { declared_name: declared, actual_name: actual } => {
                write!(f, "{dir} is declared in {declared}, but belongs to {actual}")
            }
        }
    }
}

impl Reason for DeclarationMismatch {
    fn get_code(&self) -> &'static str {
        match self.kind {
            MismatchKind::Moved { .. } => "worktree-moved",
            MismatchKind::Missing { .. } => "worktree-missing",
            MismatchKind::DeclaredTwice { .. } => "worktree-declared-twice",
            MismatchKind::WrongBranch { .. } => "worktree-branch",
            MismatchKind::WrongRepo { .. } => "worktree-repo",
        }
    }

    fn format_hint(&self, program: &str) -> Option<String> {
        Some(match &self.kind {
            MismatchKind::Moved { repair_command } => format!("run `{repair_command}`"),
            MismatchKind::Missing { path, workstream } => format!(
                "delete the entry, or run `{program} worktree create {} --workstream {}`",
                quote_for_shell(path.file_name().unwrap_or_default()),
                quote_for_shell(workstream.as_str())
            ),
            MismatchKind::DeclaredTwice { .. } => "delete one of the entries".into(),
            MismatchKind::WrongBranch { actual_name: actual, .. } => {
                format!("write `branch: {actual}`, or switch the worktree to the declared branch")
            }
            MismatchKind::WrongRepo { actual_name: actual, .. } => format!("write `repo: {actual}`"),
        })
    }
}
