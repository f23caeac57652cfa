//! The problems that `doctor` reports.

use std::fmt;
use std::path::PathBuf;

use crate::diagnostic::{JsonShape, Reason};
use crate::error::Error;
use crate::git::WorktreeEntry;
use crate::git_hooks::HookProblem;
use crate::harness_table::Harness;
use crate::operations::agent_hooks::HookFailure;
use crate::operations::harness_setup::OutdatedSetup;
use crate::settings::TEAM_SETTINGS_FILE;
use crate::text::{format_age, format_truncated_list, quote_for_shell};
use crate::workspace::{OldCopies, UnrelatedStateBranch};

/// The part of the setup that a finding is about.
#[derive(Clone, Copy, Debug)]
pub enum Topic {
    Store,
    Harness,
    Layout,
    Settings,
    GitHooks,
    AgentHooks,
    ManPage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettingSource {
    GitConfig,
    TeamFile,
}

#[derive(Clone, Debug)]
pub enum SetupProblem {
    Error(Topic, Error),
    NoSessionId(Harness),
    NoSessionProcess,
    NoProject,
    InTreeState {
        suggested_branch: &'static str,
    },
    OldCopies {
        copies: OldCopies,
        home: PathBuf,
    },
    UnrelatedState(UnrelatedStateBranch),
    MissingWorktree(WorktreeEntry),
    /// The process that deletes the unchanged tracked files of this trash entry ended early.
    DeletionInterrupted {
        entry_id: String,
    },
    /// [`TEAM_SETTINGS_FILE`] contains a setting that is read only from the user's git config.
    UserOnlySetting(&'static str),
    UnknownSetting {
        name: String,
        source: SettingSource,
    },
    /// Git hooks that do not run in `checkout`. `problems` is not empty, and all its elements have the same hint.
    InactiveHooks {
        checkout: PathBuf,
        problems: Vec<HookProblem>,
    },
    AgentHookFailed(HookFailure),
    OutdatedSetup(OutdatedSetup),
    ManPageMissing,
    ManNotInstalled,
}

impl SetupProblem {
    fn get_topic(&self) -> Topic {
        match self {
            Self::Error(topic, _) => *topic,
            Self::NoSessionId(_) | Self::NoSessionProcess => Topic::Harness,
            Self::NoProject
            | Self::InTreeState { .. }
            | Self::OldCopies { .. }
            | Self::UnrelatedState(_)
            | Self::DeletionInterrupted { .. }
            | Self::MissingWorktree(_) => Topic::Layout,
            Self::UserOnlySetting(_) | Self::UnknownSetting { .. } => Topic::Settings,
            Self::InactiveHooks { .. } => Topic::GitHooks,
            Self::AgentHookFailed(_) | Self::OutdatedSetup(_) => Topic::AgentHooks,
            Self::ManPageMissing | Self::ManNotInstalled => Topic::ManPage,
        }
    }
}

impl fmt::Display for SetupProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Error(_, error) => error.fmt(f),
            Self::NoSessionId(Harness::Unknown) => {
                write!(f, "no known harness was detected, so all processes of this shell count as one agent")
            }
            Self::NoSessionId(harness) => {
                write!(f, "{} provides no session id, so all its child processes count as one agent", harness.as_str())
            }
            Self::NoSessionProcess => {
                write!(
                    f,
                    "the session's process is not visible, so its claims stay held after it exits, until they expire"
                )
            }
            Self::NoProject => write!(
                f,
                "the working directory is not in a git repository or project, so only agents in the same directory \
                 share the bus"
            ),
            Self::InTreeState { .. } => write!(
                f,
                "the state files share a checkout with the code, where `git stash -u`, `git clean` or \
                 `git reset --hard` discards uncommitted state"
            ),
            Self::OldCopies { copies, .. } => write!(
                f,
                "{} has old copies of the state files, which are not read: {}",
                copies.checkout.display(),
                format_truncated_list(copies.paths.iter().map(|path| path.display()))
            ),
            Self::UnrelatedState(state) => write!(
                f,
                "the state branches {} and {} have no merge base: each clone started its own state",
                state.branch, state.remote_branch
            ),
            Self::MissingWorktree(entry) => {
                write!(f, "git expects a worktree at {}, which does not exist", entry.path.display())
            }
            Self::DeletionInterrupted { entry_id } => write!(
                f,
                "the trash entry {entry_id} also contains unchanged tracked files, because their deletion was interrupted"
            ),
            Self::UserOnlySetting(name) => write!(f, "{name} is never read from {TEAM_SETTINGS_FILE}"),
            Self::UnknownSetting { name, source } => {
                let file = if *source == SettingSource::TeamFile { TEAM_SETTINGS_FILE } else { "your git config" };
                write!(f, "{name} in {file} is not a known setting, so it has no effect")
            }
            Self::InactiveHooks { checkout, problems } => {
                write!(f, "hooks do not run in {}: {}", checkout.display(), format_truncated_list(problems))
            }
            Self::AgentHookFailed(HookFailure { hook, age, error, .. }) => {
                write!(f, "{hook} failed {} ago: {}", format_age(age.as_secs() as i64), error.message)
            }
            Self::OutdatedSetup(setup) => setup.fmt(f),
            Self::ManPageMissing => write!(f, "man finds no page for git-internos, so `git internos --help` fails"),
            Self::ManNotInstalled => write!(f, "man is not installed, so `git internos --help` fails"),
        }
    }
}

impl Reason for SetupProblem {
    const JSON_SHAPE: JsonShape = JsonShape::Object { code_key: Some("topic") };

    fn get_code(&self) -> &'static str {
        match self.get_topic() {
            Topic::Store => "store",
            Topic::Harness => "harness",
            Topic::Layout => "layout",
            Topic::Settings => "settings",
            Topic::GitHooks => "hooks",
            Topic::AgentHooks => "agent hooks",
            Topic::ManPage => "man page",
        }
    }

    fn format_hint(&self, program: &str) -> Option<String> {
        Some(match self {
            Self::Error(_, error) => error.hints.join("; "),
            Self::NoSessionId(_) => {
                "to run several agents, give each its own INTERNOS_AGENT or INTERN_SESSION_ID".into()
            }
            Self::NoSessionProcess => {
                format!("run `{program} release --all` when you finish, or claim with a short --ttl")
            }
            Self::NoProject => "change into a repository, or run `git init`".into(),
            Self::InTreeState { suggested_branch } => {
                format!("`{program} init --state-branch {suggested_branch}` moves them to a state branch")
            }
            Self::OldCopies { copies, home } => {
                format!(
                    "copy any edits to {}, then run `{}` and commit",
                    home.display(),
                    copies.format_removal_command()
                )
            }
            Self::UnrelatedState(state) => format!(
                "commit the changes in home, run `{}`, and resolve the conflicts, giving a new id to each task whose \
                 id both sides use",
                state.format_merge_command()
            ),
            Self::MissingWorktree(entry) => entry.format_repair_hint(),
            Self::DeletionInterrupted { .. } => format!("`{program} worktree trash` finishes the deletion"),
            Self::UserOnlySetting(name) => format!("set it in your git config: `git config {name} VALUE`"),
            Self::UnknownSetting { .. } => "correct or delete it; each command's man page lists its settings".into(),
            Self::InactiveHooks { problems, .. } => problems.first()?.format_hint(program)?,
            Self::AgentHookFailed(HookFailure { path, error, .. }) => {
                [&error.hints[..], &[format!("`rm {}` deletes this report", quote_for_shell(path))]].concat().join("; ")
            }
            Self::OutdatedSetup(setup) => format!("run `{program} setup {}`", setup.harness),
            Self::ManPageMissing => format!("run `{program} setup man`"),
            Self::ManNotInstalled => format!("use `{program} COMMAND -h`"),
        })
    }
}
