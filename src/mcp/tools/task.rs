//! The tool `task`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Tool;
use crate::error::{Error, Result};
use crate::mcp::arguments::{parse_list, parse_optional, parse_required};
use crate::mcp::call::{ToolCall, to_json};
use crate::operations::home;
use crate::operations::task_identity;
use crate::tasks::{AgentName, NewTask, TaskEditor, TaskFile, TaskFilter, TaskRef, resolve_project};
use crate::workspace::{Environment, HomeEvent};

/// The project's tasks. list returns the open ones, ready the unblocked ones. Claim one before you work on it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskTool {
    action: TaskAction,
    /// Such as TASK-001, or 1
    id: Option<String>,
    title: Option<String>,
    /// A new task's description, or the comment
    text: Option<String>,
    /// For add, defaults to your workstream's name; for list, a filter
    tags: Option<Vec<String>>,
    /// urgent, high, medium or low
    priority: Option<String>,
    depends_on: Option<Vec<String>>,
    r#as: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum TaskAction {
    List,
    Ready,
    Show,
    Add,
    Claim,
    Release,
    Done,
    Comment,
}

impl Tool for TaskTool {
    fn run(self, call: &ToolCall) -> Result<()> {
        // Every other action operates on existing tasks, so it never has to create home.
        let json = if self.action == TaskAction::Add {
            let listener = |event: &HomeEvent| call.response_writer.add_notice(event);
            home::write_state(call.environment.clone(), &listener, |environment| self.run_action(call, environment))
        } else {
            self.run_action(call, &call.environment)
        };
        call.response_writer.send_text(json?)
    }
}

impl TaskTool {
    /// Returns the result as JSON.
    fn run_action(self, call: &ToolCall, environment: &Environment) -> Result<String> {
        let project = &resolve_project(environment)?;
        let read_file = || TaskFile::read_or_empty(project);
        let create_editor = || Ok::<_, Error>(TaskEditor::new(project, resolve_agent_name(call, self.r#as)?));
        let id = parse_required::<TaskRef>("id", self.id).and_then(|task| task.resolve(project));
        let priority = parse_optional("priority", self.priority)?;
        let result = match self.action {
            TaskAction::List | TaskAction::Ready => {
                let (tags, only_ready) = (self.tags.unwrap_or_default(), self.action == TaskAction::Ready);
                let filter = TaskFilter { tags, priority, only_ready, only_open: true, ..TaskFilter::default() };
                return to_json(&read_file()?.parse_task_file()?.select_tasks(&filter));
            }
            TaskAction::Show => return to_json(&read_file()?.parse_task_file()?.get_detail(&id?)?),
            TaskAction::Add => {
                let tags = match self.tags {
                    None => task_identity::find_default_tags(environment),
                    tags => parse_list("tags", tags)?,
                };
                let new_task = NewTask {
                    description: self.text.unwrap_or_default(),
                    priority: priority.unwrap_or_default(),
                    tags,
                    depends_on: TaskRef::resolve_all(parse_list("depends_on", self.depends_on)?, project)?,
                    ..NewTask::from_title(parse_required("title", self.title)?)
                };
                create_editor()?.add_task(&new_task)
            }
            TaskAction::Claim => id.and_then(|id| create_editor()?.claim_task(&id)),
            TaskAction::Release => id.and_then(|id| create_editor()?.release_task(&id)),
            TaskAction::Done => id.and_then(|id| create_editor()?.complete_task(&id)),
            TaskAction::Comment => {
                let (id, note) = (id?, parse_required::<String>("text", self.text)?);
                create_editor()?.add_comment(&id, &note)
            }
        };
        to_json(&result?)
    }
}

/// Returns the acting agent's name. Never falls back to git's user name, under which two agents could claim one task.
fn resolve_agent_name(call: &ToolCall, explicit_name: Option<String>) -> Result<AgentName> {
    let get_caller_name =
        || task_identity::resolve_caller_name(&call.environment, |name| call.client.get_variable(name)).transpose();
    let name_result = parse_optional("as", explicit_name).transpose().or_else(get_caller_name);
    name_result.unwrap_or_else(|| task_identity::convert_bus_name(&call.open_bus(None)?.register_caller()?.name))
}
