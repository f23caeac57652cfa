//! Code shared by the task commands.

use std::str::FromStr;

use clap::Args;
use clap::builder::{PossibleValue, TypedValueParser};
use clap_complete::{ArgValueCandidates, CompletionCandidate};
use serde::Serialize;

use crate::cli::arguments::{FormatArgs, ProjectArgs, complete_names};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus};
use crate::error::{Error, Result};
use crate::operations::task_identity::{find_default_tags, resolve_default_name};
use crate::tasks::{
    AgentName, Label, Priority, TaskChangeResult, TaskEditor, TaskFile, TaskId, TaskListing, TaskRef, TaskStatus,
    resolve_project,
};
use crate::workspace::Environment;

pub const READ_HELP: HelpSections =
    HelpSections { files: &[("TICK.md", "In the project's home. See git-internos-tasks(5).")], ..HelpSections::EMPTY };

pub const WRITE_HELP: HelpSections = HelpSections {
    exit_codes: &[EXIT_TASK_NOT_FOUND, EXIT_UNSAFE_FILE],
    environment: &[(
        "TICK_AGENT, INTERNOS_AGENT",
        "The default for AGENT, in this order. If neither is set, the session's name on the bus is used.",
    )],
    ..READ_HELP
};

pub const EXIT_TASK_NOT_FOUND: (u8, &str) = (4, "No task has that id.");
pub const EXIT_UNSAFE_FILE: (u8, &str) =
    (5, "TICK.md is not a task file, contains a merge conflict, or has two tasks with that id.");

/// The flags of every command that modifies TICK.md.
#[derive(Args, Debug)]
pub struct WriteArgs {
    /// Commit TICK.md after the change; other staged files are not committed
    #[arg(long, overrides_with = "no_commit", display_order = 898)]
    commit: bool,
    /// Do not commit, which is the default
    #[arg(long, display_order = 899)]
    no_commit: bool,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    format: FormatArgs,
}

impl WriteArgs {
    pub fn get_workstream_tags(&self, context: &Context) -> Result<Vec<Label>> {
        Ok(find_default_tags(&self.project.load_environment(context)?))
    }

    /// Applies `change`, prints its result, and commits if requested. The first line that `render` returns is the
    /// commit subject.
    pub fn run<T: Serialize>(
        &self,
        context: &Context,
        agent: Option<AgentName>,
        change: impl FnOnce(&TaskEditor) -> Result<T>,
        render: impl FnOnce(&T, &AgentName) -> String,
    ) -> Result<ExitStatus> {
        self.project.write_state(context, |environment| {
            let agent = agent.map_or_else(|| require_default_agent(context, environment), Ok)?;
            let project = resolve_project(environment)?;
            let editor = TaskEditor::new(&project, agent);
            let home = self.commit.then(|| editor.open_home_for_commit()).transpose()?;
            let result = change(&editor)?;
            let text = render(&result, &editor.agent);
            let commit_result =
                home.map(|home| editor.commit_task_file(&home, text.lines().next().unwrap_or_default()));
            let print_result = context.ui.print_result(self.format.get_or_text(), &result, |_| text);
            context.report_skipped_hooks(&commit_result.transpose()?.unwrap_or_default().skipped_hooks);
            print_result.map(|()| ExitStatus::SUCCESS)
        })
    }

    /// As [`Self::run`], and also prints the warnings in [`TaskChangeResult`].
    pub fn apply_change(
        &self,
        context: &Context,
        agent: Option<AgentName>,
        change: impl FnOnce(&TaskEditor) -> Result<TaskChangeResult>,
        render: impl FnOnce(&TaskChangeResult, &AgentName) -> String,
    ) -> Result<ExitStatus> {
        let warn =
            |result: &TaskChangeResult| result.warnings.iter().for_each(|warning| context.ui.print_warning(warning));
        self.run(context, agent, |editor| change(editor).inspect(warn), render)
    }

    /// As [`Self::apply_change`], for a change to an existing task.
    pub fn change_task(
        &self,
        context: &Context,
        target: TargetArgs,
        change: impl FnOnce(&TaskEditor, &TaskId) -> Result<TaskChangeResult>,
        render: impl FnOnce(&TaskChangeResult, &AgentName) -> String,
    ) -> Result<ExitStatus> {
        let second_task = target.agent.as_ref().and_then(|agent| agent.as_str().parse::<TaskRef>().ok());
        let change = |editor: &TaskEditor| {
            let id = target.id.resolve(editor.project)?;
            if second_task.is_some_and(|second_task| second_task.could_be_sibling_of(&id)) {
                return Err(Error::usage(format!(
                    "`{}` looks like a second task, but is in the position of AGENT",
                    editor.agent
                ))
                .with_hint("pass one task at a time; for an agent of that name, use --as"));
            }
            change(editor, &id)
        };
        self.apply_change(context, target.agent.or(target.acting_as), change, render)
    }
}

/// A task and the agent that changes it.
#[derive(Args, Debug)]
pub struct TargetArgs {
    /// Task id, such as TASK-001, or its number
    #[arg(add = complete_task_ids())]
    id: TaskRef,
    /// Acting agent, such as @builder [default: TICK_AGENT, else your agent name, else git's user.name]
    #[arg(add = complete_agent_names())]
    agent: Option<AgentName>,
    /// Acting agent; alternative to the positional argument
    #[arg(long = "as", value_name = "AGENT", conflicts_with = "agent", display_order = 897)]
    #[arg(add = complete_agent_names())]
    acting_as: Option<AgentName>,
}

fn require_default_agent(context: &Context, environment: &Environment) -> Result<AgentName> {
    resolve_default_name(environment, |name| context.get_var(name))?.ok_or_else(|| {
        Error::usage("cannot determine the agent name").with_hint("pass AGENT, or set TICK_AGENT or git's user.name")
    })
}

pub fn read_task_file(context: &Context, project: &ProjectArgs) -> Result<TaskFile> {
    TaskFile::read_or_empty(&resolve_project(&project.load_environment_with_state(context)?)?)
}

/// A comma-separated list. An empty string parses as an empty list.
#[derive(Clone, Debug)]
pub struct CommaList<T>(Vec<T>);

impl<T> CommaList<T> {
    /// Concatenates the lists of a repeatable flag.
    pub fn flatten(lists: Vec<Self>) -> Vec<T> {
        lists.into_iter().flat_map(|list| list.0).collect()
    }
}

impl CommaList<TaskRef> {
    pub fn resolve_ids(lists: Vec<Self>, editor: &TaskEditor) -> Result<Vec<TaskId>> {
        TaskRef::resolve_all(Self::flatten(lists), editor.project)
    }
}

impl<T: FromStr> FromStr for CommaList<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        text.split(',').filter(|item| !item.trim().is_empty()).map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

/// Returns a parser that accepts one of `choices`, which help and completion then list.
pub fn build_choice_parser<T: Copy + Send + Sync + 'static>(
    choices: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    clap::builder::PossibleValuesParser::new(choices.iter().map(|(word, _)| PossibleValue::new(word)))
        .map(|argument| choices.iter().find(|(word, _)| *word == argument).expect("clap allows only these words").1)
}

fn list_candidates(environment: &Environment, extract_names: fn(&TaskListing) -> Vec<String>) -> Result<Vec<String>> {
    Ok(TaskFile::read(&resolve_project(environment)?)?.map(|file| extract_names(&file.parse())).unwrap_or_default())
}

pub fn complete_task_ids() -> ArgValueCandidates {
    complete_names(|environment| {
        list_candidates(environment, |listing| listing.tasks().iter().map(|task| task.id.to_string()).collect())
    })
}

pub fn complete_agent_names() -> ArgValueCandidates {
    complete_names(|environment| {
        list_candidates(environment, |listing| listing.list_agents().into_iter().map(|agent| agent.name).collect())
    })
}

pub fn complete_tag_names() -> ArgValueCandidates {
    complete_names(|environment| {
        list_candidates(environment, |listing| listing.list_tags().into_iter().map(str::to_owned).collect())
    })
}

pub fn complete_statuses() -> ArgValueCandidates {
    ArgValueCandidates::new(|| TaskStatus::ALL.map(|status| CompletionCandidate::new(status.as_str())).into())
}

pub fn complete_priorities() -> ArgValueCandidates {
    ArgValueCandidates::new(|| Priority::ALL.map(|priority| CompletionCandidate::new(priority.as_str())).into())
}

/// Joins `items` as "a, b, c".
pub fn join_with_commas(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

/// Formats a second output line that lists `result.moved_tasks`. Returns an empty string if no task was moved.
pub fn format_moved_tasks(verb: &str, result: &TaskChangeResult) -> String {
    if result.moved_tasks.is_empty() {
        String::new()
    } else {
        format!("\n{verb} {}", join_with_commas(&result.moved_tasks))
    }
}
