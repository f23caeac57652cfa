//! The problems that the parser finds in a task file, and the warnings about a change to it.

use std::fmt;

use super::{TASK_FILE, TaskId};
use crate::diagnostic::{JsonShape, Reason};
use crate::error::Error;
use crate::text::format_count;
use crate::workspace::WorkstreamName;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TaskFileProblem {
    MergeConflict,
    /// Tasks in a format that the tick tool does not parse.
    UnsupportedByTick {
        task_count: usize,
    },
    /// A YAML fence with no task heading above it.
    MissingFenceHeading(TaskId),
    /// Task keys in prose with no task heading above them.
    MissingProseHeading(Option<TaskId>),
    DuplicateId {
        id: TaskId,
        first_line: usize,
    },
    UnclosedFence(TaskId),
    UnknownStatus {
        id: TaskId,
        value: String,
    },
    UnknownPriority {
        id: TaskId,
        value: String,
    },
    DuplicateKey {
        id: TaskId,
        key: &'static str,
    },
    UnquotedName(TaskId),
}

impl fmt::Display for TaskFileProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MergeConflict => write!(f, "a merge conflict is not resolved"),
            Self::UnsupportedByTick { task_count } => write!(
                f,
                "the tick tool cannot read {} in this format, and its next write would delete them",
                format_count(*task_count, "task")
            ),
            Self::MissingFenceHeading(id) | Self::MissingProseHeading(Some(id)) => {
                write!(f, "{id} has no heading that can be read, so it is not listed")
            }
            Self::MissingProseHeading(None) => write!(f, "a task has no heading that can be read, so it is not listed"),
            Self::DuplicateId { id, first_line } => write!(f, "{id} is also the id of the task on line {first_line}"),
            Self::UnclosedFence(id) => write!(f, "{id} has a YAML fence that is never closed"),
            Self::UnknownStatus { id, value } => write!(f, "{id} has the unknown status `{value}`, shown as backlog"),
            Self::UnknownPriority { id, value } => {
                write!(f, "{id} has the unknown priority `{value}`, shown as medium")
            }
            Self::DuplicateKey { id, key } => write!(f, "{id} has the key `{key}` twice, and the first value is used"),
            Self::UnquotedName(id) => {
                write!(f, "{id} has an unquoted @name, for which the tick tool would reset the task")
            }
        }
    }
}

impl Reason for TaskFileProblem {
    fn get_code(&self) -> &'static str {
        match self {
            Self::MergeConflict => "task-file-conflict",
            Self::UnsupportedByTick { .. } => "task-file-lookalike",
            Self::MissingFenceHeading(_) | Self::MissingProseHeading(_) => "task-heading-missing",
            Self::DuplicateId { .. } => "task-id-duplicate",
            Self::UnclosedFence(_) => "task-fence-open",
            Self::UnknownStatus { .. } => "task-status-unknown",
            Self::UnknownPriority { .. } => "task-priority-unknown",
            Self::DuplicateKey { .. } => "task-key-repeated",
            Self::UnquotedName(_) => "task-name-unquoted",
        }
    }

    fn format_hint(&self, program: &str) -> Option<String> {
        Some(match self {
            Self::MergeConflict => "resolve it, keeping the tasks of both sides".into(),
            Self::UnsupportedByTick { .. } => format!("change this file only with `{program} task` or in an editor"),
            Self::MissingFenceHeading(id) => format!("insert the line `### {id} · TITLE` above its fence"),
            Self::MissingProseHeading(Some(id)) => format!("insert the line `## {id}: TITLE` above its keys"),
            Self::MissingProseHeading(None) => "insert the line `## ID: TITLE` above its keys".into(),
            Self::DuplicateId { .. } => "give one of the tasks an unused id".into(),
            Self::UnclosedFence(_) => "close it with a line of three backticks".into(),
            Self::UnknownStatus { .. } => format!("set one with `{program} task edit ID --status STATUS`"),
            Self::UnknownPriority { .. } => format!("set one with `{program} task edit ID --priority PRIORITY`"),
            Self::DuplicateKey { .. } => "delete one of the entries".into(),
            Self::UnquotedName(_) => "enclose the name in double quotes".into(),
        })
    }
}

/// A condition that accompanies a successful change of TICK.md.
#[derive(Clone, Debug)]
pub enum TaskWarning {
    /// The completed task was claimed by an agent other than the caller.
    ClaimedByOther {
        id: TaskId,
        holder: String,
    },
    /// The completed task was unclaimed, with the status backlog or todo.
    NeverStarted(TaskId),
    /// The workstream has open tasks, but the caller can claim none of them.
    NoAvailableTask(WorkstreamName),
    IdCounterNotSaved(Error),
    ClaimListNotSaved(Error),
}

impl fmt::Display for TaskWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ClaimedByOther { id, holder } => write!(f, "{id} was claimed by {holder}"),
            Self::NeverStarted(id) => write!(f, "{id} was never started"),
            Self::NoAvailableTask(workstream) => {
                write!(f, "no task was claimed: the open tasks of {workstream} belong to other agents or are not ready")
            }
            Self::IdCounterNotSaved(error) => {
                write!(f, "the task ids in use are recorded only in {TASK_FILE}: {error}")
            }
            Self::ClaimListNotSaved(error) => write!(f, "the tick tool's list of claims was not updated: {error}"),
        }
    }
}

impl Reason for TaskWarning {
    const JSON_SHAPE: JsonShape = JsonShape::SingleLine;

    fn get_code(&self) -> &'static str {
        match self {
            Self::ClaimedByOther { .. } => "task-claimed-by-other",
            Self::NeverStarted(_) => "task-never-started",
            Self::NoAvailableTask(_) => "task-unavailable",
            Self::IdCounterNotSaved(_) => "task-id-counter-not-saved",
            Self::ClaimListNotSaved(_) => "task-claim-list-not-saved",
        }
    }

    fn format_hint(&self, _program: &str) -> Option<String> {
        None
    }
}
