//! The MCP tools. A struct's fields are the arguments. Its doc comments are sent to the model, so they are short.

mod bus;
mod context;
mod task;
mod thread;
mod worktree;

use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::call::{ResponseWriter, ToolCall};
use super::client::McpClient;
use crate::error::{Error, Result};
use crate::workspace::{Environment, EnvironmentOptions, HomeEvent};

/// The argument that every tool takes.
const CWD_ARGUMENT: &str = "cwd";

pub const TOOLS: &[ToolDefinition] = &[
    ToolDefinition { is_read_only: true, needs_state: true, ..ToolDefinition::new::<context::RecallTool>("recall") },
    ToolDefinition { needs_state: true, ..ToolDefinition::new::<context::StatusTool>("status") },
    ToolDefinition { needs_state: true, ..ToolDefinition::new::<context::CheckpointTool>("checkpoint") },
    ToolDefinition { needs_state: true, ..ToolDefinition::new::<task::TaskTool>("task") },
    ToolDefinition::new::<bus::MailTool>("mail"),
    ToolDefinition::new::<bus::ClaimTool>("claim"),
    ToolDefinition::new::<thread::ThreadTool>("thread"),
    ToolDefinition { is_concurrent: true, ..ToolDefinition::new::<worktree::WorktreeTool>("worktree") },
];

trait Tool: DeserializeOwned + JsonSchema {
    /// Runs the tool and sends the response through `call.reply`.
    fn run(self, call: &ToolCall) -> Result<()>;
}

pub struct ToolDefinition {
    name: &'static str,
    is_read_only: bool,
    /// Whether a shallow or single-branch clone first queries its remote for a state branch.
    needs_state: bool,
    /// Whether other calls may run concurrently with this tool.
    pub is_concurrent: bool,
    build_schema: fn() -> JsonObject,
    run: fn(JsonObject, &ToolCall) -> Result<()>,
}

impl ToolDefinition {
    const fn new<T: Tool>(name: &'static str) -> Self {
        Self {
            name,
            is_read_only: false,
            needs_state: false,
            is_concurrent: false,
            build_schema: build_schema::<T>,
            run: parse_and_run::<T>,
        }
    }

    /// Runs the tool, and sends its result or its error through `response_writer`.
    pub fn call(
        &self,
        mut arguments: JsonObject,
        options: EnvironmentOptions,
        client: McpClient,
        response_writer: &ResponseWriter,
    ) {
        // Some models pass null for every unused argument.
        arguments.retain(|_, value| !value.is_null());
        let listener = |event: &HomeEvent| response_writer.add_notice(event);
        let result = resolve_environment(options, arguments.remove(CWD_ARGUMENT))
            .and_then(|environment| match self.needs_state {
                true => environment.ensure_remote_state(&listener),
                false => environment.ensure_state_checkout(&listener),
            })
            .and_then(|environment| (self.run)(arguments, &ToolCall { environment, client, response_writer }));
        if let Err(error) = result {
            // If the client has disconnected or cancelled, the error cannot be reported.
            let _ = response_writer.send_error(&error);
        }
    }

    pub fn to_mcp_tool(&self) -> rmcp::model::Tool {
        let mut schema = (self.build_schema)();
        let description = schema.shift_remove("description");
        let description = description.as_ref().and_then(Value::as_str).unwrap_or_default().replace('\n', " ");
        let annotations = ToolAnnotations::new().read_only(self.is_read_only).destructive(false).open_world(false);
        rmcp::model::Tool::new(self.name, description, schema).annotate(annotations)
    }
}

pub fn find_tool(name: &str) -> Result<&'static ToolDefinition> {
    TOOLS.iter().find(|tool| tool.name == name).ok_or_else(|| {
        let names: Vec<&str> = TOOLS.iter().map(|tool| tool.name).collect();
        Error::usage(format!("unknown tool `{name}`; the tools are {}", names.join(", ")))
    })
}

fn resolve_environment(options: EnvironmentOptions, cwd: Option<Value>) -> Result<Environment> {
    match cwd {
        None => Environment::discover(&options),
        Some(Value::String(dir)) => {
            let cwd = options.cwd.join(dir);
            Environment::discover(&EnvironmentOptions { cwd, git_dir: None, work_tree: None, ..options })
        }
        Some(value) => Err(Error::usage(format!("invalid `{CWD_ARGUMENT}`: expected a string, found {value}"))
            .with_hint("pass the path of a directory")),
    }
}

fn parse_and_run<T: Tool>(arguments: JsonObject, call: &ToolCall) -> Result<()> {
    let build_usage_error =
        |cause| Error::usage(format!("invalid arguments: {cause}")).with_hint("follow the tool's input schema");
    T::deserialize(Value::Object(arguments)).map_err(build_usage_error)?.run(call)
}

/// Returns a flat schema with a single type for each argument, which every harness's model accepts.
fn build_schema<T: JsonSchema>() -> JsonObject {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        (settings.inline_subschemas, settings.meta_schema) = (true, None);
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    let mut schema = std::mem::take(schema.ensure_object());
    schema.shift_remove("title");
    if let Some(Value::Object(arguments)) = schema.get_mut("properties") {
        for argument in arguments.values_mut().filter_map(Value::as_object_mut) {
            argument.shift_remove("format");
            if let Some(first_type) = argument.get("type").and_then(|types| types.get(0)).cloned() {
                argument["type"] = first_type;
            }
        }
        arguments.insert(
            CWD_ARGUMENT.to_owned(),
            json!({"type": "string", "description": "Your working directory, if it changed"}),
        );
    }
    schema
}
