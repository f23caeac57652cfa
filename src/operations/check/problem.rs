//! The problems that `check` reports. The codes are stable: scripts may match on them.

use std::fmt;
use std::path::PathBuf;

use crate::diagnostic::{Reason, Severity};
use crate::error::Error;
use crate::tasks::{self, TaskFileProblem, TaskId};
use crate::text::{format_count, format_truncated_list, quote_for_shell, truncate_to_bytes};
use crate::workspace::WorkstreamName;
use crate::workspace::size::{LimitViolation, LimitedFileKind};
use crate::worktree::DeclarationMismatch;

const MAX_ID_BYTES: usize = 200;

#[derive(Clone, Debug)]
pub enum CheckProblem {
    MissingProjectFile,
    MissingAgentsFile,
    MissingWorkstreamsDir,
    ArchiveSkipped,
    SharedInbox {
        platforms: Vec<String>,
    },
    IncompleteSharedInbox,
    MissingWorkstreamFiles(Vec<MissingFile>),
    /// The names of the missing identity fields. Never empty.
    MissingIdentityFields(Vec<&'static str>),
    MissingThreadId(WorkstreamName),
    MalformedThreadId {
        workstream: WorkstreamName,
        id: String,
        cause: Error,
    },
    SlackIdWithoutTimestamp {
        workstream: WorkstreamName,
        id: String,
    },
    /// A thread id with more than one owner. `workstream` is `None` if `id` is the project's `primary_thread`.
    DuplicateThreadId {
        workstream: Option<WorkstreamName>,
        id: String,
        first_owner: PathBuf,
    },
    SharedThreadId(String),
    Size {
        path: PathBuf,
        kind: LimitedFileKind,
        violation: LimitViolation,
    },
    StaleStatus {
        workstream: WorkstreamName,
        age_days: usize,
    },
    Declaration(DeclarationMismatch),
    UndeclaredWorktree {
        name: String,
    },
    MissingTaskFile,
    NotATaskFile,
    TaskFile(TaskFileProblem),
    MissingTaskTag(WorkstreamName),
    UntaggedTasks(Vec<TaskId>),
    TasksOfArchivedWorkstream(Vec<TaskId>),
    Error(CheckErrorKind, Error),
}

#[derive(Clone, Debug)]
pub struct MissingFile {
    pub name: &'static str,
    /// An existing file whose name differs from `name` only in letter case.
    pub case_variant: Option<String>,
}

/// The step of a check that returned an error.
#[derive(Clone, Copy, Debug)]
pub enum CheckErrorKind {
    UnreadableFile,
    UnreadableHistory,
    UnreadableWorktrees,
    InvalidSetting,
    MergeConflict,
}

impl fmt::Display for CheckProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MissingProjectFile => write!(f, "the project has no PROJECT.md"),
            Self::MissingAgentsFile => write!(f, "the project has no AGENTS.md"),
            Self::MissingWorkstreamsDir => write!(f, "the project has no workstreams"),
            Self::ArchiveSkipped => write!(f, "archived workstreams are not checked"),
            Self::SharedInbox { platforms } => {
                write!(f, "workstreams may share a thread id on {}", platforms.join(", "))
            }
            Self::IncompleteSharedInbox => write!(f, "only one of the two shared inbox keys has an effect"),
            Self::MissingWorkstreamFiles(files) => {
                let names: Vec<&str> = files.iter().map(|file| file.name).collect();
                write!(f, "required files are missing: {}", names.join(", "))
            }
            Self::MissingIdentityFields(keys) => write!(f, "identity fields are missing or empty: {}", keys.join(", ")),
            Self::MissingThreadId(_) => write!(f, "no thread id is bound"),
            Self::MalformedThreadId { id, cause, .. } => {
                write!(f, "`{}` is malformed: {cause}", truncate_to_bytes(id, MAX_ID_BYTES))
            }
            Self::SlackIdWithoutTimestamp { id, .. } => {
                write!(f, "expected slack:CHANNEL/TIMESTAMP, found `{}`", truncate_to_bytes(id, MAX_ID_BYTES))
            }
            Self::DuplicateThreadId { id, first_owner, .. } => {
                write!(f, "{id} is also bound to {}", first_owner.display())
            }
            Self::SharedThreadId(id) => write!(f, "{id} is the project's shared inbox"),
            Self::Size { violation, .. } => write!(f, "the file {violation}"),
            Self::StaleStatus { age_days, .. } => {
                write!(f, "the status has not changed in {}", format_count(*age_days, "day"))
            }
            Self::Declaration(mismatch) => mismatch.fmt(f),
            Self::UndeclaredWorktree { .. } => write!(f, "no workstream declares this worktree"),
            Self::MissingTaskFile => write!(f, "the project has no task file"),
            Self::NotATaskFile => write!(f, "the file is not in a task file format"),
            Self::TaskFile(problem) => problem.fmt(f),
            Self::MissingTaskTag(workstream) => write!(f, "no task in {} is tagged `{workstream}`", tasks::TASK_FILE),
            Self::UntaggedTasks(ids) => write!(f, "open tasks have no workstream tag: {}", format_truncated_list(ids)),
            Self::TasksOfArchivedWorkstream(ids) => {
                write!(f, "open tasks are tagged with an archived workstream: {}", format_truncated_list(ids))
            }
            Self::Error(_, error) => error.fmt(f),
        }
    }
}

impl Reason for CheckProblem {
    fn get_code(&self) -> &'static str {
        match self {
            Self::MissingProjectFile => "project-file-missing",
            Self::MissingAgentsFile => "agents-file-missing",
            Self::MissingWorkstreamsDir => "workstreams-missing",
            Self::ArchiveSkipped => "archive-skipped",
            Self::SharedInbox { .. } => "shared-inbox",
            Self::IncompleteSharedInbox => "shared-inbox-incomplete",
            Self::MissingWorkstreamFiles(_) => "workstream-file-missing",
            Self::MissingIdentityFields(_) => "identity-missing",
            Self::MissingThreadId(_) => "thread-id-missing",
            Self::MalformedThreadId { .. } => "thread-id-malformed",
            Self::SlackIdWithoutTimestamp { .. } => "thread-id-slack",
            Self::DuplicateThreadId { .. } => "thread-id-duplicate",
            Self::SharedThreadId(_) => "thread-id-shared",
            Self::Size { kind, violation, .. } => match (kind, violation) {
                (LimitedFileKind::Status, LimitViolation::Lines { .. }) => "status-too-long",
                (LimitedFileKind::Status, LimitViolation::Bytes { .. }) => "status-too-large",
                (LimitedFileKind::Memory, LimitViolation::Lines { .. }) => "memory-too-long",
                (LimitedFileKind::Memory, LimitViolation::Bytes { .. }) => "memory-too-large",
                (_, LimitViolation::DatedHeading { .. }) => "status-dated-heading",
                (_, LimitViolation::Growing { .. }) => "memory-growing",
            },
            Self::StaleStatus { .. } => "status-stale",
            Self::Declaration(mismatch) => mismatch.get_code(),
            Self::UndeclaredWorktree { .. } => "worktree-undeclared",
            Self::MissingTaskFile => "task-file-missing",
            Self::NotATaskFile => "task-file-foreign",
            Self::TaskFile(problem) => problem.get_code(),
            Self::MissingTaskTag(_) => "task-tag-missing",
            Self::UntaggedTasks(_) => "task-untagged",
            Self::TasksOfArchivedWorkstream(_) => "task-tag-archived",
            Self::Error(CheckErrorKind::UnreadableFile, _) => "file-unreadable",
            Self::Error(CheckErrorKind::UnreadableHistory, _) => "history-unreadable",
            Self::Error(CheckErrorKind::UnreadableWorktrees, _) => "worktrees-unreadable",
            Self::Error(CheckErrorKind::InvalidSetting, _) => "setting-invalid",
            Self::Error(CheckErrorKind::MergeConflict, _) => "merge-conflict",
        }
    }

    fn get_severity(&self) -> Severity {
        match self {
            Self::MissingAgentsFile
            | Self::ArchiveSkipped
            | Self::SharedInbox { .. }
            | Self::MissingIdentityFields(_)
            | Self::SharedThreadId(_)
            | Self::UndeclaredWorktree { .. }
            | Self::UntaggedTasks(_)
            | Self::TasksOfArchivedWorkstream(_) => Severity::Notice,
            Self::Size { violation, .. } if !violation.is_blocking() => Severity::Notice,
            _ => Severity::Warning,
        }
    }

    fn format_hint(&self, program: &str) -> Option<String> {
        let quote = |workstream: &WorkstreamName| quote_for_shell(workstream.as_str());
        let format_bind =
            |workstream| format!("`{program} workstream bind {} --thread-id PLATFORM:ID`", quote(workstream));
        Some(match self {
            Self::MissingProjectFile | Self::MissingAgentsFile => {
                format!("create it; in a git repository, run `{program} init`")
            }
            Self::MissingWorkstreamsDir => format!("run `{program} workstream create NAME`"),
            Self::ArchiveSkipped | Self::SharedInbox { .. } => "none needed".into(),
            Self::IncompleteSharedInbox => {
                "set both `shared_thread_ids: true` and `shared_thread_platforms` (not discord or slack), or neither"
                    .into()
            }
            Self::MissingWorkstreamFiles(files) => {
                let format_step = |MissingFile { name, case_variant }: &MissingFile| match case_variant {
                    Some(case_variant) => format!("rename {case_variant} to {name}"),
                    None => format!("create {name}"),
                };
                files.iter().map(format_step).collect::<Vec<_>>().join(", ")
            }
            Self::MissingIdentityFields(keys) => format!("add each below the title, as `{}: VALUE`", keys.first()?),
            Self::MissingThreadId(workstream) => format!("run {}", format_bind(workstream)),
            Self::MalformedThreadId { workstream, .. } | Self::SlackIdWithoutTimestamp { workstream, .. } => {
                format!("correct it, or run {}", format_bind(workstream))
            }
            Self::DuplicateThreadId { workstream: Some(workstream), .. } => {
                format!("give one of them another id: {}", format_bind(workstream))
            }
            Self::DuplicateThreadId { workstream: None, .. } => "give one of them another primary_thread".into(),
            Self::SharedThreadId(_) => "none needed; the id resolves to the project".into(),
            Self::Size { path, .. } => format!("run `{program} tidy {}`", quote_for_shell(path)),
            Self::StaleStatus { workstream, .. } => format!(
                "run `{program} checkpoint --workstream {} --next TEXT`, or archive the workstream",
                quote(workstream)
            ),
            Self::Declaration(mismatch) => mismatch.format_hint(program)?,
            Self::UndeclaredWorktree { name } => format!(
                "to bind it to a workstream, run `{program} workstream bind WORKSTREAM --worktree {}`",
                quote_for_shell(name)
            ),
            Self::MissingTaskFile => format!("create it with `{program} task add TITLE`"),
            Self::NotATaskFile => format!("rename it, then create a task file with `{program} task add TITLE`"),
            Self::TaskFile(problem) => problem.format_hint(program)?,
            Self::MissingTaskTag(workstream) => format!("run `{program} task add TITLE --tags {}`", quote(workstream)),
            Self::UntaggedTasks(_) | Self::TasksOfArchivedWorkstream(_) => {
                format!("complete each task, or run `{program} task edit ID --tags WORKSTREAM`")
            }
            Self::Error(_, error) if error.hints.is_empty() => "repair or replace it".into(),
            Self::Error(_, error) => error.hints.join("; "),
        })
    }
}
