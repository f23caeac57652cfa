//! The problems that the parser finds in `thread.md`.

use std::fmt;

use crate::diagnostic::{Diagnostic, Reason};
use crate::text::truncate_to_bytes;

/// A diagnostic with a line but no path, since the JSON of the thread commands has no `path` key.
pub type ThreadDiagnostic = Diagnostic<LogProblem>;

/// A problem in `thread.md`. Each `u64` field is an entry number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LogProblem {
    EntryModified(u64),
    PlainEntryModified,
    EntryMissing(u64),
    EntryTruncated(u64),
    NoSteps(u64),
    StepWithoutRole { entry_number: u64, text: String },
    StepsOutsideEntry,
    UnclosedCodeBlock,
    TooManyCorruptEntries { limit: usize },
}

impl fmt::Display for LogProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EntryModified(number) => write!(f, "entry {number} was changed after it was written"),
            Self::PlainEntryModified => write!(f, "a hand-written entry was changed after a later entry was added"),
            Self::EntryMissing(number) => write!(f, "entry {number} is missing"),
            Self::EntryTruncated(number) => write!(
                f,
                "entry {number} is truncated, so it and any text within its recorded length are ignored; \
                 add it again with `git internos thread append`"
            ),
            Self::NoSteps(number) => {
                write!(f, "entry {number} has no next step that ends in `→ @role`, so it is ignored")
            }
            Self::StepWithoutRole { entry_number, text } => {
                write!(f, "a step of entry {entry_number} does not end in `→ @role`: {}", truncate_to_bytes(text, 80))
            }
            Self::StepsOutsideEntry => write!(
                f,
                "these steps are not at the end of an entry, so they are ignored; \
                 an entry starts with `## N — Title · @role · timestamp`"
            ),
            Self::UnclosedCodeBlock => write!(f, "a code block is never closed, so the text after it is not parsed"),
            Self::TooManyCorruptEntries { limit } => {
                write!(f, "over {limit} entries are damaged, so the text after this line is not parsed")
            }
        }
    }
}

impl Reason for LogProblem {
    fn get_code(&self) -> &'static str {
        match self {
            Self::EntryModified(_) | Self::PlainEntryModified | Self::EntryMissing(_) => "changed",
            Self::EntryTruncated(_) | Self::NoSteps(_) => "incomplete",
            Self::StepWithoutRole { .. }
            | Self::StepsOutsideEntry
            | Self::UnclosedCodeBlock
            | Self::TooManyCorruptEntries { .. } => "unreadable",
        }
    }

    /// Returns `None`: the JSON of the thread commands has no `remedy` key, so the message includes any hint.
    fn format_hint(&self, _program: &str) -> Option<String> {
        None
    }
}
