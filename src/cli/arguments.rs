//! Flags shared by many commands, defined once to keep them consistent.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use clap_complete::{ArgValueCandidates, CompletionCandidate};

use super::Context;
pub use super::ui::Format;
use crate::error::Result;
use crate::operations::home;
use crate::text::SingleLine;
use crate::workspace::status::StatusUpdate;
use crate::workspace::{Environment, ThreadId, Workstream, WorkstreamName, WorkstreamSelector};

#[derive(Args, Clone, Copy, Debug)]
pub struct FormatArgs {
    /// Output format
    #[arg(long, value_name = "FORMAT", display_order = 901)]
    format: Option<Format>,
    /// Short for --format json
    #[arg(long, conflicts_with = "format", display_order = 902)]
    json: bool,
}

impl FormatArgs {
    /// Returns the requested format. The default is text.
    pub fn get_or_text(self) -> Format {
        self.get_requested_format().unwrap_or(Format::Text)
    }

    /// Returns the requested format. The default is text on a terminal and JSON otherwise.
    pub fn get_or_detect(self, context: &Context) -> Format {
        self.get_requested_format()
            .unwrap_or_else(|| if context.ui.is_terminal() { Format::Text } else { Format::Json })
    }

    fn get_requested_format(self) -> Option<Format> {
        self.json.then_some(Format::Json).or(self.format)
    }
}

#[derive(Args, Clone, Debug)]
pub struct ProjectArgs {
    /// Project directory [default: the project that contains the current directory]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, display_order = 900)]
    project: Option<PathBuf>,
}

impl ProjectArgs {
    /// Discovers the environment, and checks out the state branch as home if a clone or fetch has provided that branch.
    pub fn load_environment(&self, context: &Context) -> Result<Environment> {
        self.discover_environment(context)?.ensure_state_checkout(&context.get_home_listener())
    }

    /// As [`Self::load_environment`], for a command that needs existing state. In a shallow or single-branch clone, it
    /// may fetch the state branch.
    pub fn load_environment_with_state(&self, context: &Context) -> Result<Environment> {
        self.discover_environment(context)?.ensure_remote_state(&context.get_home_listener())
    }

    /// Runs a command that may be the project's first write; see [`home::write_state`].
    pub fn write_state<T>(&self, context: &Context, write: impl FnOnce(&Environment) -> Result<T>) -> Result<T> {
        home::write_state(self.discover_environment(context)?, &context.get_home_listener(), write)
    }

    pub fn discover_environment(&self, context: &Context) -> Result<Environment> {
        let environment = context.discover_environment()?;
        match &self.project {
            Some(dir) => environment.with_project(dir),
            None => Ok(environment),
        }
    }
}

#[derive(Args, Clone, Debug)]
pub struct WorkstreamArgs {
    /// Exact name of the workstream [default: the one bound to this directory, worktree or branch]
    #[arg(long, value_name = "NAME", add = complete_workstream_names())]
    workstream: Option<WorkstreamName>,
    /// Select the workstream that is bound to this chat thread, such as discord:42
    #[arg(long, value_name = "ID", conflicts_with = "workstream")]
    thread_id: Option<ThreadId>,
    #[command(flatten)]
    pub project: ProjectArgs,
}

impl WorkstreamArgs {
    pub fn to_selector(&self) -> WorkstreamSelector {
        WorkstreamSelector { workstream: self.workstream.clone(), thread_id: self.thread_id.clone() }
    }

    pub fn resolve(&self, context: &Context) -> Result<(Environment, Workstream)> {
        let environment = self.project.load_environment_with_state(context)?;
        let workstream = environment.resolve_workstream(&self.to_selector())?;
        Ok((environment, workstream))
    }
}

/// [`WorkstreamArgs`] with a positional name, for commands that take no other positional argument.
#[derive(Args, Clone, Debug)]
pub struct NamedWorkstreamArgs {
    /// Name of the workstream; same as --workstream
    #[arg(conflicts_with_all = ["workstream", "thread_id"], add = complete_workstream_names())]
    name: Option<WorkstreamName>,
    #[command(flatten)]
    flags: WorkstreamArgs,
}

impl NamedWorkstreamArgs {
    pub fn into_workstream_args(self) -> WorkstreamArgs {
        WorkstreamArgs { workstream: self.name.or(self.flags.workstream), ..self.flags }
    }
}

#[derive(Args, Clone, Debug)]
pub struct StatusFieldArgs {
    /// Current phase, such as "build"
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    phase: Option<SingleLine>,
    /// Next step
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    next: Option<SingleLine>,
    /// Current blockers, or "none"
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    blockers: Option<SingleLine>,
    /// Current owner of the workstream
    #[arg(long, value_name = "TEXT")]
    owner: Option<SingleLine>,
}

impl From<StatusFieldArgs> for StatusUpdate {
    fn from(StatusFieldArgs { phase, next, blockers, owner }: StatusFieldArgs) -> Self {
        Self { phase, next, owner, blockers }
    }
}

/// Completes an argument with the names that `list_names` returns for the current project. An error yields no
/// candidates.
pub fn complete_names(list_names: fn(&Environment) -> Result<Vec<String>>) -> ArgValueCandidates {
    ArgValueCandidates::new(move || {
        let list_names =
            Context::from_process().discover_environment().and_then(|environment| list_names(&environment));
        list_names.unwrap_or_default().into_iter().map(CompletionCandidate::new).collect()
    })
}

pub fn complete_workstream_names() -> ArgValueCandidates {
    complete_names(|environment| {
        Ok(environment
            .get_project()?
            .list_workstreams()?
            .iter()
            .map(|workstream| workstream.name.to_string())
            .collect())
    })
}
