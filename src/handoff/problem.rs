//! The reasons for which `accept` rejects a specialist's result.

use std::fmt;

use crate::diagnostic::{Reason, Severity};
use crate::error::Error;
use crate::text::format_count;

#[derive(Clone, Debug)]
pub enum HandoffProblem {
    MissingReply,
    MissingSection(String),
    UnknownStatus {
        expected: &'static [&'static str],
    },
    MissingBaseline,
    /// A file outside the specialist's write scope differs from the baseline.
    FileChanged,
    MemoryOverLimit {
        added_lines: usize,
        max_lines: usize,
    },
    MemoryRewritten,
    ReadError(Error),
}

impl fmt::Display for HandoffProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MissingReply => write!(f, "the reply file does not exist"),
            Self::MissingSection(section) => write!(f, "the reply has no section `{section}`"),
            Self::UnknownStatus { expected } => write!(f, "the status is not one of {}", expected.join(", ")),
            Self::MissingBaseline => {
                write!(f, "the manifest has no baseline, so only uncommitted changes to tracked files were checked")
            }
            Self::FileChanged => write!(f, "the file has changed since the handoff was created"),
            Self::MemoryOverLimit { added_lines, max_lines } => {
                write!(f, "the file has gained {}; the limit is {max_lines}", format_count(*added_lines, "line"))
            }
            Self::MemoryRewritten => write!(f, "existing text was modified; expected only appended lines"),
            Self::ReadError(error) => error.fmt(f),
        }
    }
}

impl Reason for HandoffProblem {
    fn get_code(&self) -> &'static str {
        match self {
            Self::MissingReply => "reply-missing",
            Self::MissingSection(_) => "section-missing",
            Self::UnknownStatus { .. } => "status-unknown",
            Self::MissingBaseline => "baseline-missing",
            Self::FileChanged => "file-changed",
            Self::MemoryOverLimit { .. } => "memory-over-bound",
            Self::MemoryRewritten => "memory-rewritten",
            Self::ReadError(_) => "unreadable",
        }
    }

    fn get_severity(&self) -> Severity {
        if matches!(self, Self::MissingBaseline) { Severity::Warning } else { Severity::Error }
    }

    fn format_hint(&self, program: &str) -> Option<String> {
        Some(match self {
            Self::MissingReply => "wait for the specialist, or ask it to write the reply".into(),
            Self::MissingSection(_) => "ask the specialist to add it under a heading of that name".into(),
            Self::UnknownStatus { .. } => "ask the specialist to start the section with one of them".into(),
            Self::MissingBaseline => {
                format!("review `git log` and the untracked files; `{program} handoff create` records a baseline")
            }
            Self::FileChanged | Self::MemoryRewritten => {
                "review the change with `git diff`, and revert it unless you made it".into()
            }
            Self::MemoryOverLimit { .. } => "move the excess lines into the reply".into(),
            Self::ReadError(error) => error.hints.join("; "),
        })
    }
}
