//! The tools `recall`, `status` and `checkpoint`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Tool;
use crate::error::{Error, Result};
use crate::handoff;
use crate::mcp::arguments::parse_optional;
use crate::mcp::call::{ToolCall, to_json};
use crate::operations::checkpoint;
use crate::operations::recall;
use crate::operations::status_update::update_status;
use crate::process::clock;
use crate::workspace::WorkstreamSelector;
use crate::workspace::status::StatusUpdate;

/// Read the context of the current workstream: brief, status, tasks, claims.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecallTool {
    /// 2 adds decisions, 3 memory and resources
    #[schemars(range(min = 1, max = 3))]
    tier: Option<u8>,
    /// Default: this worktree's workstream
    workstream: Option<String>,
    /// A chat thread, such as discord:42
    thread_id: Option<String>,
}

impl Tool for RecallTool {
    fn run(self, call: &ToolCall) -> Result<()> {
        let tier = self.tier.unwrap_or(1);
        if !(1..=3).contains(&tier) {
            return Err(Error::usage(format!("invalid `tier`: expected 1, 2 or 3, found {tier}")));
        }
        let selector = parse_selector(self.workstream, self.thread_id)?;
        let request = recall::RecallRequest { selector, tier, mode: None, identity: call.get_identity()? };
        call.response_writer.send_text(recall::recall_context(&call.environment, &request)?.render())
    }
}

/// Read the workstream's status, or replace the given fields.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusTool {
    phase: Option<String>,
    next: Option<String>,
    /// Or "none"
    blockers: Option<String>,
    owner: Option<String>,
    workstream: Option<String>,
    thread_id: Option<String>,
}

impl Tool for StatusTool {
    fn run(self, call: &ToolCall) -> Result<()> {
        let update = parse_status_update(self.phase, self.next, self.blockers, self.owner)?;
        let workstream = call.environment.resolve_workstream(&parse_selector(self.workstream, self.thread_id)?)?;
        let edit = || update_status(&call.environment, &workstream, &update, || clock::get_local_time().date());
        call.response_writer.send_json(&handoff::track_changes(&workstream, || None, edit)?)
    }
}

/// Record progress: update the status and append one line to the session log.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckpointTool {
    /// What was done, on one line
    message: Option<String>,
    phase: Option<String>,
    next: Option<String>,
    blockers: Option<String>,
    owner: Option<String>,
    /// Commit the workstream's files and the tasks, nothing else
    commit: Option<bool>,
    workstream: Option<String>,
    thread_id: Option<String>,
}

impl Tool for CheckpointTool {
    fn run(self, call: &ToolCall) -> Result<()> {
        let bus = call.open_bus(None)?;
        let checkpoint = checkpoint::CheckpointRequest {
            update: parse_status_update(self.phase, self.next, self.blockers, self.owner)?,
            summary: parse_optional("message", self.message)?,
            session: checkpoint::get_session_name(&bus),
            // A server is shared by a session and its subagents, and may outlive the session's id.
            caller: None,
            should_commit: self.commit.unwrap_or_default(),
        };
        let workstream = call.environment.resolve_workstream(&parse_selector(self.workstream, self.thread_id)?)?;
        let result = checkpoint.record(&call.environment, &workstream, &clock::get_local_time())?;
        if result.exceeds_limits() {
            let cause = "the checkpoint is saved, but a file exceeds its size limit and cannot be committed";
            return Err(Error::failed(format!("{cause}: {}", to_json(&result.findings)?))
                .with_hint("run the command in its `remedy` field"));
        }
        call.response_writer.send_json(&result)
    }
}

fn parse_selector(workstream: Option<String>, thread_id: Option<String>) -> Result<WorkstreamSelector> {
    if workstream.is_some() && thread_id.is_some() {
        return Err(Error::usage("both `workstream` and `thread_id` were passed").with_hint("pass only one of them"));
    }
    Ok(WorkstreamSelector {
        workstream: parse_optional("workstream", workstream)?,
        thread_id: parse_optional("thread_id", thread_id)?,
    })
}

fn parse_status_update(
    phase: Option<String>,
    next: Option<String>,
    blockers: Option<String>,
    owner: Option<String>,
) -> Result<StatusUpdate> {
    Ok(StatusUpdate {
        phase: parse_optional("phase", phase)?,
        next: parse_optional("next", next)?,
        blockers: parse_optional("blockers", blockers)?,
        owner: parse_optional("owner", owner)?,
    })
}
