//! The tool `thread`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Tool;
use crate::error::Result;
use crate::mcp::arguments::{parse_nonempty_list, parse_optional, parse_required};
use crate::mcp::call::ToolCall;
use crate::process::clock;
use crate::thread::{self, NewEntryRequest, NewThreadRequest, ThreadLog, ThreadOutput, ThreadStore};

/// Relay threads: append-only logs that pass work between subagents. next returns the open steps with their prompts.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ThreadTool {
    action: ThreadAction,
    slug: Option<String>,
    /// The entry's text; for new, the user's request verbatim
    body: Option<String>,
    role: Option<String>,
    title: Option<String>,
    /// Steps, as "text -> @role" or "-> @done"
    next: Option<Vec<String>>,
    /// The step that you close, such as 3.1
    step: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ThreadAction {
    List,
    New,
    Show,
    Next,
    Append,
}

impl Tool for ThreadTool {
    fn run(self, call: &ToolCall) -> Result<()> {
        let slug = parse_required::<String>("slug", self.slug);
        let open_threads = || ThreadStore::from_project(call.environment.get_project()?);
        let find_thread = || thread::Thread::find_by_name(&call.environment, &slug.clone()?);
        match self.action {
            ThreadAction::List => {
                let format_row = |thread: &thread::Thread| match thread.read_summary() {
                    Ok(summary) => json!(summary),
                    Err(error) => json!({"slug": thread.get_slug(), "error": error.message}),
                };
                call.response_writer
                    .send_json(&open_threads()?.list_threads()?.iter().map(format_row).collect::<Vec<_>>())
            }
            ThreadAction::New => {
                let request =
                    NewThreadRequest { name: slug?, slug: None, request: self.body, context: None, outputs: None };
                call.response_writer
                    .send_json(&open_threads()?.open_or_create_thread(&request, &clock::get_local_time())?)
            }
            ThreadAction::Show => {
                let thread = find_thread()?;
                let text = thread.read_log()?;
                let log = ThreadLog::parse(&text);
                let entries = log.entries.iter().collect();
                call.response_writer.send_json(&ThreadOutput {
                    status: thread.compute_status(&log),
                    brief: &thread.read_brief()?,
                    entries,
                })
            }
            ThreadAction::Next => call.response_writer.send_json(&find_thread()?.read_status()?),
            ThreadAction::Append => {
                let (thread, role) = (find_thread()?, parse_required("role", self.role)?);
                let entry = NewEntryRequest {
                    step: parse_optional("step", self.step)?
                        .or_else(|| thread.get_assigned_step(&role, |name| call.client.get_variable(name))),
                    role,
                    title: parse_required("title", self.title)?,
                    body: parse_required("body", self.body)?,
                    next_steps: parse_nonempty_list("next", self.next)?,
                };
                call.response_writer.send_json(&thread.append_entry(&entry, &clock::get_local_time())?)
            }
        }
    }
}
