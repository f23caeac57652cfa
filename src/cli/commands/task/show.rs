use clap::Args;
use serde_json::Value;

use super::shared::{EXIT_TASK_NOT_FOUND, READ_HELP, complete_task_ids, join_with_commas};
use crate::cli::arguments::{FormatArgs, ProjectArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::tasks::{TaskDetail, TaskFile, TaskRef, resolve_project};
use crate::text::indent_lines;

/// Show a task with its description and history
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ShowArgs {
    /// Task id, such as TASK-001, or its number
    #[arg(add = complete_task_ids())]
    id: TaskRef,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Show a task", "git internos task show TASK-001")],
    exit_codes: &[EXIT_TASK_NOT_FOUND, (5, "TICK.md is not a task file, or has two tasks with that id.")],
    ..READ_HELP
};

impl RunCommand for ShowArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let project = resolve_project(&self.project.load_environment_with_state(context)?)?;
        let id = self.id.resolve(&project)?;
        let detail = TaskFile::read_or_empty(&project)?.parse_task_file()?.get_detail(&id)?;
        context.ui.print_result(self.format.get_or_text(), &detail, |detail| {
            render_fields(detail)
                + &render_records("Deliverables", &detail.deliverables)
                + &render_records("History", &detail.history)
        })?;
        Ok(ExitStatus::SUCCESS)
    }
}

pub fn render_fields(detail: &TaskDetail) -> String {
    let task = &detail.task;
    let format_optional = |text: &Option<String>| text.clone().unwrap_or_default();
    let format_hours = |hours: &Option<Value>| hours.as_ref().map(format_json_value).unwrap_or_default();
    let rows = [
        ("Status", task.status.to_string()),
        ("Priority", task.priority.to_string()),
        ("Assigned to", format_optional(&task.assigned_to)),
        ("Claimed by", format_optional(&task.claimed_by)),
        ("Tags", join_with_commas(&task.tags)),
        ("Depends on", join_with_commas(&task.depends_on)),
        ("Waiting on", join_with_commas(&detail.waiting_on)),
        ("Blocks", join_with_commas(&task.blocks)),
        ("Due", format_optional(&detail.due_date)),
        ("Estimated hours", format_hours(&detail.estimated_hours)),
        ("Actual hours", format_hours(&detail.actual_hours)),
        ("Detail file", format_optional(&detail.detail_file)),
    ];
    let mut text = format!("{} · {}\n", task.id, task.title);
    text.extend(
        rows.iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| format!("  {label}: {value}\n")),
    );
    if !detail.description.is_empty() {
        text.extend(["\n", &indent_lines(&detail.description, "  ")]);
    }
    text
}

fn render_records(heading: &str, records: &[Value]) -> String {
    let format_record = |record: &Value| {
        let Some(keys) = record.as_object() else { return indent_lines(&format_json_value(record), "  ") };
        let parts = keys.iter().filter(|(key, _)| *key != "note").map(|(key, value)| match key.as_str() {
            "ts" | "who" | "action" | "name" => format_json_value(value),
            "from" | "to" => format!("{key} {}", format_json_value(value)),
            _ => format!("{key}: {}", format_json_value(value)),
        });
        let note = keys.get("note").map(|note| indent_lines(&format_json_value(note), "      ")).unwrap_or_default();
        format!("  {}\n{note}", parts.collect::<Vec<_>>().join(" "))
    };
    if records.is_empty() {
        String::new()
    } else {
        format!("\n{heading}\n{}", records.iter().map(format_record).collect::<String>())
    }
}

fn format_json_value(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
