use clap::{Args, ValueEnum};

use super::shared::{
    READ_HELP, complete_agent_names, complete_priorities, complete_statuses, complete_tag_names, join_with_commas,
    read_task_file,
};
use super::show;
use crate::cli::arguments::ProjectArgs;
use crate::cli::help_sections::HelpSections;
use crate::cli::table::Table;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::diagnostic::Diagnostic;
use crate::error::Result;
use crate::tasks::{AgentName, Priority, Task, TaskFile, TaskFileProblem, TaskFilter, TaskStatus};

/// List tasks
///
/// A task is listed if it matches every filter. Done tasks are included unless a filter excludes them. Text that cannot
/// be parsed produces a warning with its line number.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ListArgs {
    /// Only unstarted, unclaimed tasks with no incomplete dependency, highest priority first
    #[arg(long)]
    ready: bool,
    /// Only tasks that are not done
    #[arg(long)]
    open: bool,
    /// Only tasks with this status
    #[arg(short, long, add = complete_statuses())]
    status: Option<TaskStatus>,
    /// Short for --status blocked
    #[arg(short, long, conflicts_with = "status")]
    blocked: bool,
    /// Only tasks with this priority
    #[arg(short, long, add = complete_priorities())]
    priority: Option<Priority>,
    /// Only tasks that are assigned to this agent
    #[arg(short, long, value_name = "AGENT", add = complete_agent_names())]
    assigned_to: Option<AgentName>,
    /// Only tasks that this agent has claimed
    #[arg(short, long, value_name = "AGENT", add = complete_agent_names())]
    claimed_by: Option<AgentName>,
    /// Only tasks with this tag, such as a workstream's name; repeatable
    #[arg(short, long, aliases = ["tags", "workstream"], add = complete_tag_names())]
    tag: Vec<String>,
    #[command(flatten)]
    project: ProjectArgs,
    /// Output format
    #[arg(short, long, default_value = "text", display_order = 901)]
    format: ListFormat,
    /// Short for --format json
    #[arg(long, conflicts_with = "format", display_order = 902)]
    json: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum ListFormat {
    /// A table
    #[value(alias = "table", alias = "default")]
    Text,
    /// An array of tasks with all their fields
    Json,
    /// Id, status, title and claiming agent
    Compact,
    /// Every field but the history
    Wide,
    /// One id on each line
    Ids,
    /// Id, status, priority and title, separated by tabs
    Oneline,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("List the ready tasks of the workstream auth", "git internos task list --ready -t auth"),
        ("Get the ids of an agent's tasks", "git internos task list -c @builder -f ids"),
    ],
    exit_codes: &[(5, "TICK.md is not a task file.")],
    ..READ_HELP
};

impl RunCommand for ListArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let file = read_task_file(context, &self.project)?;
        let listing = file.parse_task_file()?;
        print_diagnostics(context, &file, &listing.list_diagnostics());
        let filter = TaskFilter {
            status: self.status.or(self.blocked.then_some(TaskStatus::Blocked)),
            priority: self.priority,
            assigned_to: self.assigned_to,
            claimed_by: self.claimed_by,
            tags: self.tag,
            only_open: self.open,
            only_ready: self.ready,
        };
        let tasks = listing.select_tasks(&filter);
        let print_lines = |format_line: fn(&Task) -> String| {
            context.ui.print_text(&tasks.iter().map(|task| format_line(task)).collect::<String>())
        };
        match if self.json { ListFormat::Json } else { self.format } {
            ListFormat::Json => context.ui.print_json(&listing.select_details(&filter))?,
            ListFormat::Ids => print_lines(|task| format!("{}\n", task.id))?,
            ListFormat::Oneline => {
                print_lines(|task| {
                    format!("{}\t{}\t{}\t{}\n", task.id, task.status, task.priority, task.title.replace('\t', " "))
                })?;
            }
            _ if listing.tasks().is_empty() => {
                context.ui.print_note("no tasks yet; `git internos task add TITLE` adds one")
            }
            _ if tasks.is_empty() => context.ui.print_note("no task matches"),
            ListFormat::Compact => print_lines(format_compact_line)?,
            ListFormat::Wide => {
                let details: Vec<String> = listing.select_details(&filter).iter().map(show::render_fields).collect();
                context.ui.print_text(&details.join("\n"))?;
            }
            ListFormat::Text => context.ui.print_table(&build_table(&tasks))?,
        }
        Ok(ExitStatus::SUCCESS)
    }
}

fn print_diagnostics(context: &Context, file: &TaskFile, diagnostics: &[Diagnostic<TaskFileProblem>]) {
    const MAX_WARNINGS: usize = 5;
    for diagnostic in diagnostics.iter().take(MAX_WARNINGS) {
        context.ui.print_diagnostic(&diagnostic.clone().with_path(&file.path));
    }
    if diagnostics.len() > MAX_WARNINGS {
        context.ui.print_warning(format_args!("and {} more", diagnostics.len() - MAX_WARNINGS));
    }
}

fn format_compact_line(task: &Task) -> String {
    let holder = task.claimed_by.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    format!("{} [{}] {}{holder}\n", task.id, task.status, task.title)
}

fn build_table(tasks: &[&Task]) -> Table {
    let mut table = Table::new(&["ID", "STATUS", "PRIORITY", "AGENT", "TAGS", "TITLE"]);
    for task in tasks {
        let agent = task.claimed_by.clone().or_else(|| Some(format!("for {}", task.assigned_to.as_ref()?)));
        let agent = agent.as_deref().unwrap_or("-");
        let tags = if task.tags.is_empty() { "-".into() } else { join_with_commas(&task.tags) };
        table.add_row([task.id.as_str(), task.status.as_str(), task.priority.as_str(), agent, &tags, &task.title]);
    }
    table
}
