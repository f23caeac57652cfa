use clap::Args;

use crate::bus::{ClaimKey, ReleaseMode, ReleaseRequest, ReleaseResult, WorkspaceScope};
use crate::cli::arguments::complete_names;
use crate::cli::bus_arguments::{AgentNameArgs, BusArgs, ENVIRONMENT, EXIT_STORE_UNAVAILABLE, FILES};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::text::format_truncated_list;
use crate::workspace::Environment;

/// Release your claims, or force the release of another agent's
///
/// Either all of the keys are released or none. The owner needs no lease id. Any caller may release a claim whose
/// status is `expired` or `gone`.
#[derive(Args, Debug)]
#[command(after_long_help = NOTES)]
pub struct ReleaseArgs {
    /// The claimed keys; any equivalent path is accepted
    #[arg(value_name = "KEY", required_unless_present = "all", add = complete_names(list_claimed_keys))]
    keys: Vec<ClaimKey>,
    /// Release only if the claim has this `lease_id`, from the JSON of `claim`; the caller need not be the owner
    #[arg(long, value_name = "ID")]
    if_claim_id: Option<String>,
    /// Release a live owner's claim, and notify the owner by mail
    #[arg(long, short, conflicts_with = "if_claim_id")]
    force: bool,
    /// Release all of your claims in this worktree
    #[arg(long, conflicts_with_all = ["keys", "if_claim_id", "force"])]
    all: bool,
    #[command(flatten)]
    caller: AgentNameArgs,
    #[command(flatten)]
    bus: BusArgs,
}

const NOTES: HelpSections = HelpSections {
    examples: &[
        ("Release your claim", "git internos release src/auth"),
        ("Release an unresponsive agent's claim", "git internos release --force src/auth"),
    ],
    exit_codes: &[
        (1, "A key is not claimed."),
        EXIT_STORE_UNAVAILABLE,
        (5, "The claim has another owner or another lease id."),
    ],
    files: FILES,
    environment: ENVIRONMENT,
    ..HelpSections::EMPTY
};

fn list_claimed_keys(environment: &Environment) -> Result<Vec<String>> {
    Ok(Context::from_process()
        .open_bus(environment)?
        .list_claims(WorkspaceScope::Current)?
        .into_iter()
        .map(|claim| claim.key)
        .collect())
}

impl RunCommand for ReleaseArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let environment = context.discover_environment()?;
        let (bus, format) = self.bus.open_bus(context, &environment, self.caller.name)?;
        let mode = self
            .if_claim_id
            .map_or(if self.force { ReleaseMode::Force } else { ReleaseMode::Owner }, ReleaseMode::Lease);
        let request = if self.all { ReleaseRequest::AllOwned } else { ReleaseRequest::Keys(self.keys, mode) };
        let result = bus.release_claims(&request)?;
        context.ui.print_result(format, &result, |ReleaseResult { keys, notified_agents }| {
            match (keys.is_empty(), notified_agents.is_empty()) {
                (true, _) => "You hold no claim in this worktree.".to_owned(),
                (_, true) => format!("Released {}.", format_truncated_list(keys)),
                _ => format!(
                    "Released {}, and notified {}.",
                    format_truncated_list(keys),
                    format_truncated_list(notified_agents)
                ),
            }
        })?;
        Ok(ExitStatus::SUCCESS)
    }
}
