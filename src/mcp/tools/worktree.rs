//! The tool `worktree`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Tool;
use crate::error::Result;
use crate::mcp::arguments::{parse_optional, parse_required};
use crate::mcp::call::ToolCall;
use crate::operations::{land, worktrees};
use crate::worktree::{CreateRequest, LandOptions, WorktreeManager, WorktreeScope};

/// Create a worktree, list them with their verdicts, see which would conflict, or land one locally.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorktreeTool {
    action: WorktreeAction,
    name: Option<String>,
    /// Default: feat/NAME
    branch: Option<String>,
    base: Option<String>,
    /// Workstream to bind
    workstream: Option<String>,
    /// Land in this branch
    into: Option<String>,
    /// merge, squash or rebase
    method: Option<String>,
    message: Option<String>,
    /// Code repo name, if several
    repo: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum WorktreeAction {
    Create,
    List,
    Overlap,
    Land,
}

impl Tool for WorktreeTool {
    fn run(self, call: &ToolCall) -> Result<()> {
        let environment = &call.environment;
        let open_manager = || open_reporting_manager(call, self.repo.as_deref());
        match self.action {
            WorktreeAction::List => {
                let (manager, identity) = (open_manager()?, call.get_identity()?);
                call.response_writer.send_json(&worktrees::list_statuses(
                    environment,
                    &manager,
                    WorktreeScope::Managed,
                    identity,
                )?)
            }
            WorktreeAction::Overlap => call.response_writer.send_json(&open_manager()?.find_overlaps()?),
            WorktreeAction::Land => {
                let (into, method) = (parse_optional("into", self.into)?, parse_optional("method", self.method)?);
                let options = LandOptions { destination_branch: into, method, push: false, message: self.message };
                let manager = open_manager()?;
                let worktree = manager.find_worktree(&land::choose_worktree_name(environment, self.name)?)?;
                call.response_writer.send_json(&land::land_worktree(environment, &manager, &worktree, &options)?)
            }
            WorktreeAction::Create => {
                let workstream_name = parse_optional("workstream", self.workstream)?;
                let request = CreateRequest {
                    name: parse_required("name", self.name)?,
                    repo: self.repo,
                    branch: parse_optional("branch", self.branch)?,
                    base: self.base,
                    default_branch: None,
                    fetch: false,
                    workstream: worktrees::select_workstream(environment, workstream_name.as_ref())?,
                };
                let manager = open_reporting_manager(call, None)?;
                let result = worktrees::create_worktree(environment, &manager, &request, &|_| ())?;
                if let Some(error) = &result.harness_settings_error {
                    call.response_writer.add_notice(format_args!(
                        "The harness settings were not installed: {}",
                        error.to_single_line()
                    ));
                }
                call.response_writer.send_json(&result)
            }
        }
    }
}

/// Opens the manager, and adds a notice with the result of recovering each interrupted operation.
fn open_reporting_manager(call: &ToolCall, repo: Option<&str>) -> Result<WorktreeManager> {
    let (manager, recovery_results) = worktrees::open_manager(&call.environment, repo)?;
    for result in recovery_results {
        match result {
            Ok(outcome) => call.response_writer.add_notice(format_args!("Recovered: {outcome}")),
            Err(error) => call.response_writer.add_notice(format_args!("warning: {}", error.to_single_line())),
        }
    }
    Ok(manager)
}
