use clap::Args;

use super::shared::{
    CommaList, WRITE_HELP, WriteArgs, complete_agent_names, complete_priorities, complete_tag_names, complete_task_ids,
};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::tasks::{AgentName, DueDate, Hours, Label, NewTask, Priority, TaskEditor, TaskRef};
use crate::text::SingleLine;

/// Add a task to the backlog
///
/// A task belongs to a workstream if one of its tags is the workstream's name. Without --tags, the task is tagged with
/// the workstream that is bound to this directory, worktree or branch, if any; `--tags ""` adds no tag. TICK.md and
/// `.tick/` are created if they are missing.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct AddArgs {
    /// One-line title
    title: SingleLine,
    /// Priority: urgent, high, medium or low
    #[arg(short, long, default_value = "medium", add = complete_priorities())]
    priority: Priority,
    /// Comma-separated tags [default: the current workstream]
    #[arg(short, long, aliases = ["tag", "workstream"], add = complete_tag_names())]
    tags: Vec<CommaList<Label>>,
    /// Agent to assign the task to
    #[arg(short, long, value_name = "AGENT", add = complete_agent_names())]
    assigned_to: Option<AgentName>,
    /// Description, which may have several lines
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// Tasks that must be done first, by id or number
    #[arg(long, value_name = "IDS", add = complete_task_ids())]
    depends_on: Vec<CommaList<TaskRef>>,
    /// Tasks that depend on this one, by id or number
    #[arg(long, value_name = "IDS", add = complete_task_ids())]
    blocks: Vec<CommaList<TaskRef>>,
    /// Estimated effort in hours
    #[arg(long, value_name = "HOURS")]
    estimated_hours: Option<Hours>,
    /// Due date, as YYYY-MM-DD
    #[arg(long, value_name = "DATE")]
    due_date: Option<DueDate>,
    /// Agent that creates the task [default: TICK_AGENT, else your agent name, else git's user.name]
    #[arg(long, visible_alias = "as", value_name = "AGENT", add = complete_agent_names())]
    created_by: Option<AgentName>,
    #[command(flatten)]
    write: WriteArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Add a task to the workstream auth", "git internos task add \"Rotate refresh tokens\" -p high -t auth"),
        ("Add a task with dependencies", "git internos task add \"Release notes\" --depends-on TASK-001,TASK-002"),
    ],
    exit_codes: &[
        (4, "A dependency is not in the file."),
        (5, "The dependencies would form a cycle, or TICK.md is not a task file or contains a merge conflict."),
    ],
    ..WRITE_HELP
};

impl RunCommand for AddArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let tags =
            if self.tags.is_empty() { self.write.get_workstream_tags(context)? } else { CommaList::flatten(self.tags) };
        let add_task = |editor: &TaskEditor| {
            editor.add_task(&NewTask {
                title: self.title,
                description: self.description.unwrap_or_default(),
                priority: self.priority,
                assigned_to: self.assigned_to,
                tags,
                depends_on: CommaList::resolve_ids(self.depends_on, editor)?,
                blocks: CommaList::resolve_ids(self.blocks, editor)?,
                estimated_hours: self.estimated_hours,
                due_date: self.due_date,
            })
        };
        self.write.apply_change(context, self.created_by, add_task, |result, _| {
            format!("{} added: {}", result.task.id, result.task.title)
        })
    }
}
