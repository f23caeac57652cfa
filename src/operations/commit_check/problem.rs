//! The results of the pre-commit checks, other than size violations.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::diagnostic::{JsonShape, Reason, Severity};
use crate::error::Error;
use crate::text::{format_truncated_list, quote_for_shell};
use crate::workspace::{OldCopies, WorkstreamName};

#[derive(Clone, Debug)]
pub enum BrokenBinding {
    ThreadId(String),
    /// The name of the worktree.
    Worktree(String),
    Branch(String),
}

/// Why a BRIEF no longer has a binding.
#[derive(Clone, Debug)]
pub enum BindingLoss {
    Deleted,
    /// The text is still in the file, but is not parsed as a field.
    NotAField,
    /// A formatter has changed the id to this one.
    Reformatted(String),
}

fn format_binding_message(brief: &Path, binding: &BrokenBinding, cause: &BindingLoss) -> String {
    let binding = match binding {
        BrokenBinding::ThreadId(id) => format!("the thread id {id}"),
        BrokenBinding::Worktree(name) => format!("the worktree {name}"),
        BrokenBinding::Branch(branch) => format!("the branch {branch}"),
    };
    let cause = match cause {
        BindingLoss::Deleted => "its entry was deleted".to_owned(),
        BindingLoss::NotAField => "its text is no longer a `key: value` line outside a code block".to_owned(),
        BindingLoss::Reformatted(id) => format!("it was reformatted to {id}"),
    };
    format!("{} no longer binds {binding}: {cause}", brief.display())
}

fn format_binding_hint(
    program: &str,
    workstream: &WorkstreamName,
    binding: &BrokenBinding,
    cause: &BindingLoss,
) -> String {
    let command = format!("{program} workstream bind {}", quote_for_shell(workstream.as_str()));
    let command = match binding {
        BrokenBinding::ThreadId(id) => format!("`{command} --thread-id {}`", quote_for_shell(id)),
        BrokenBinding::Worktree(name) => format!("`{command} --worktree {}`", quote_for_shell(name)),
        BrokenBinding::Branch(branch) => format!("`{command}` on the branch {branch}"),
    };
    let alternative = match cause {
        BindingLoss::Deleted => "to unbind it on purpose, commit with --no-verify",
        _ => "prettier skips the lines between <!-- prettier-ignore-start --> and <!-- prettier-ignore-end -->",
    };
    format!("restore its lines or run {command}, then stage the file\n{alternative}")
}

/// A reason to refuse the commit. Each `brief` is relative to the repository's root.
#[derive(Clone, Debug)]
pub enum CommitViolation {
    MalformedThreadId {
        brief: PathBuf,
        id: String,
        cause: Error,
    },
    DuplicateThreadId {
        brief: PathBuf,
        id: String,
        owner: PathBuf,
    },
    /// The BRIEF has `binding` in the first parent, and not in the commit.
    BindingBroken {
        brief: PathBuf,
        workstream: WorkstreamName,
        binding: BrokenBinding,
        cause: BindingLoss,
    },
    BriefNotUtf8(PathBuf),
    MergeConflict(Error),
    /// The commit changes `copies`, and the state is on a state branch.
    OldCopyChanged {
        live_paths: Vec<PathBuf>,
        copies: OldCopies,
    },
    /// Another agent has claimed a changed path.
    ClaimedPaths(Error),
}

impl fmt::Display for CommitViolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MalformedThreadId { brief, id, .. } => {
                write!(f, "{} binds the malformed thread id `{id}`", brief.display())
            }
            Self::DuplicateThreadId { brief, id, owner } => {
                write!(f, "{} binds {id}, which is already bound to {}", brief.display(), owner.display())
            }
            Self::BindingBroken { brief, binding, cause, .. } => {
                f.write_str(&format_binding_message(brief, binding, cause))
            }
            Self::BriefNotUtf8(brief) => write!(f, "{} binds nothing: it is no longer valid UTF-8", brief.display()),
            Self::MergeConflict(error) | Self::ClaimedPaths(error) => error.fmt(f),
            Self::OldCopyChanged { live_paths, .. } => write!(
                f,
                "this commit changes old copies of the state files, which no agent reads; edit the live {}",
                format_paths(live_paths)
            ),
        }
    }
}

impl Reason for CommitViolation {
    const JSON_SHAPE: JsonShape = JsonShape::Object { code_key: None };

    fn get_code(&self) -> &'static str {
        match self {
            Self::MalformedThreadId { .. } => "thread-id-malformed",
            Self::DuplicateThreadId { .. } => "thread-id-duplicate",
            Self::BindingBroken { .. } | Self::BriefNotUtf8(_) => "binding-broken",
            Self::MergeConflict(_) => "merge-conflict",
            Self::OldCopyChanged { .. } => "old-copy-changed",
            Self::ClaimedPaths(_) => "path-claimed",
        }
    }

    fn get_severity(&self) -> Severity {
        Severity::Error
    }

    fn format_hint(&self, program: &str) -> Option<String> {
        Some(match self {
            Self::MalformedThreadId { cause, .. } => cause.message.clone(),
            Self::DuplicateThreadId { .. } => format!("give one of them another id with `{program} workstream bind`"),
            Self::BindingBroken { workstream, binding, cause, .. } => {
                format_binding_hint(program, workstream, binding, cause)
            }
            Self::BriefNotUtf8(_) => "save it as UTF-8, then stage it".to_owned(),
            Self::MergeConflict(error) | Self::ClaimedPaths(error) => error.hints.join("\n"),
            Self::OldCopyChanged { copies, .. } => {
                format!("move the change there, then delete the copies: {}", copies.format_removal_command())
            }
        })
    }
}

/// A result that does not block the commit.
#[derive(Clone, Debug)]
pub enum CommitAdvisory {
    ClaimCheckSkipped(Error),
    LiveFileCheckSkipped(Error),
    /// The commit changes a linked worktree's copy of in-tree state files.
    WorktreeCopyChanged {
        live_paths: Vec<PathBuf>,
    },
}

impl fmt::Display for CommitAdvisory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ClaimCheckSkipped(error) => write!(f, "claims were not checked: {error}"),
            Self::LiveFileCheckSkipped(error) => write!(f, "the live files were not checked: {error}"),
            Self::WorktreeCopyChanged { live_paths } => write!(
                f,
                "this commit changes a copy that no agent reads, and that may conflict when it lands; edit the live {}",
                format_paths(live_paths)
            ),
        }
    }
}

impl Reason for CommitAdvisory {
    const JSON_SHAPE: JsonShape = JsonShape::SingleLine;

    fn get_code(&self) -> &'static str {
        match self {
            Self::ClaimCheckSkipped(_) | Self::LiveFileCheckSkipped(_) => "check-skipped",
            Self::WorktreeCopyChanged { .. } => "worktree-copy-changed",
        }
    }

    fn get_severity(&self) -> Severity {
        match self {
            Self::ClaimCheckSkipped(_) | Self::LiveFileCheckSkipped(_) => Severity::Warning,
            Self::WorktreeCopyChanged { .. } => Severity::Notice,
        }
    }

    fn format_hint(&self, _program: &str) -> Option<String> {
        None
    }
}

fn format_paths(paths: &[PathBuf]) -> String {
    format_truncated_list(paths.iter().map(|path| path.display()))
}
