use std::str::FromStr;

use clap::{ArgGroup, Args};

use super::shared::{
    CommaList, TargetArgs, WRITE_HELP, WriteArgs, complete_agent_names, complete_priorities, complete_statuses,
    complete_tag_names, complete_task_ids,
};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::tasks::{AgentName, DueDate, Hours, Label, Priority, TaskEdit, TaskEditor, TaskId, TaskRef, TaskStatus};
use crate::text::SingleLine;

/// Set a task's fields
///
/// A list option replaces the whole list, and an empty value clears a field. Any status can be set; the claim and other
/// tasks are not modified. The changes are recorded in the task's history.
#[derive(Args, Debug)]
#[command(override_usage = "git internos task edit <OPTIONS> <ID> [AGENT]")]
#[command(after_long_help = HELP_SECTIONS, group = ArgGroup::new("field").required(true).multiple(true))]
pub struct EditArgs {
    #[command(flatten)]
    target: TargetArgs,
    /// New status: backlog, todo, in_progress, review, done, blocked or reopened
    #[arg(short, long, group = "field", add = complete_statuses())]
    status: Option<TaskStatus>,
    /// New priority: urgent, high, medium or low
    #[arg(short, long, group = "field", add = complete_priorities())]
    priority: Option<Priority>,
    /// One-line title
    #[arg(long, group = "field", value_name = "TEXT", allow_hyphen_values = true)]
    title: Option<SingleLine>,
    /// New description; replaces the block quote under the task
    #[arg(short, long, group = "field", value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// Agent to assign the task to
    #[arg(short, long, group = "field", value_name = "AGENT", add = complete_agent_names())]
    assigned_to: Option<Clearable<AgentName>>,
    /// Comma-separated tags
    #[arg(short, long, alias = "tag", group = "field", add = complete_tag_names())]
    tags: Option<Vec<CommaList<Label>>>,
    /// Tasks that must be done first, by id or number
    #[arg(long, group = "field", value_name = "IDS", add = complete_task_ids())]
    depends_on: Option<Vec<CommaList<TaskRef>>>,
    /// Tasks that depend on this one, by id or number
    #[arg(long, group = "field", value_name = "IDS", add = complete_task_ids())]
    blocks: Option<Vec<CommaList<TaskRef>>>,
    /// Estimated effort in hours
    #[arg(long, group = "field", value_name = "HOURS")]
    estimated_hours: Option<Clearable<Hours>>,
    /// Actual effort in hours
    #[arg(long, group = "field", value_name = "HOURS")]
    actual_hours: Option<Clearable<Hours>>,
    /// Due date, as YYYY-MM-DD
    #[arg(long, group = "field", value_name = "DATE")]
    due_date: Option<Clearable<DueDate>>,
    /// Note for the history; replaces the generated list of changes
    #[arg(short, long, short_alias = 'm', alias = "message", value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    #[command(flatten)]
    write: WriteArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Send a task to review", "git internos task edit TASK-001 @builder -s review --actual-hours 3"),
        ("Remove a task's dependencies", "git internos task edit TASK-002 --depends-on \"\""),
    ],
    exit_codes: &[
        (4, "The task, or a new dependency, is not in the file."),
        (5, "The dependencies would form a cycle, or TICK.md is invalid."),
    ],
    ..WRITE_HELP
};

#[derive(Clone, Debug)]
struct Clearable<T>(Option<T>);

impl<T: FromStr> FromStr for Clearable<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        (!text.trim().is_empty()).then(|| text.parse()).transpose().map(Self)
    }
}

impl RunCommand for EditArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let edit = |editor: &TaskEditor, id: &TaskId| {
            editor.edit_task(
                id,
                &TaskEdit {
                    status: self.status,
                    priority: self.priority,
                    title: self.title,
                    description: self.description,
                    assigned_to: self.assigned_to.map(|argument| argument.0),
                    tags: self.tags.map(CommaList::flatten),
                    depends_on: self.depends_on.map(|argument| CommaList::resolve_ids(argument, editor)).transpose()?,
                    blocks: self.blocks.map(|argument| CommaList::resolve_ids(argument, editor)).transpose()?,
                    estimated_hours: self.estimated_hours.map(|argument| argument.0),
                    actual_hours: self.actual_hours.map(|argument| argument.0),
                    due_date: self.due_date.map(|argument| argument.0),
                    note: self.note,
                },
            )
        };
        self.write.change_task(context, self.target, edit, |result, agent| match result.is_changed {
            true => format!("{} edited by {agent}", result.task.id),
            false => format!("{} already has those values", result.task.id),
        })
    }
}
