//! The problems that `recall` reports in its heading, instead of failing.

use std::fmt;

use crate::diagnostic::{JsonShape, Reason};
use crate::error::Error;

#[derive(Clone, Debug)]
pub enum RecallWarning {
    /// The names of the state files that were edited in the caller's worktree instead of in home.
    EditedCopies(Vec<&'static str>),
    UnreadableSession(Error),
    UnreadableFacts(Error),
    UnreadableTasks(Error),
}

impl fmt::Display for RecallWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EditedCopies(names) => write!(
                f,
                "this worktree's own copy of {} has been edited, but agents read the files in home",
                names.join(", ")
            ),
            Self::UnreadableSession(error) => error.fmt(f),
            Self::UnreadableFacts(error) => write!(f, "the facts were not searched: {error}"),
            Self::UnreadableTasks(error) => write!(f, "the tasks were not read: {error}"),
        }
    }
}

impl Reason for RecallWarning {
    const JSON_SHAPE: JsonShape = JsonShape::SingleLine;

    fn get_code(&self) -> &'static str {
        match self {
            Self::EditedCopies(_) => "worktree-copy-changed",
            Self::UnreadableSession(_) | Self::UnreadableFacts(_) | Self::UnreadableTasks(_) => "file-unreadable",
        }
    }

    fn format_hint(&self, _program: &str) -> Option<String> {
        matches!(self, Self::EditedCopies(_)).then(|| "move the edits there".into())
    }
}
