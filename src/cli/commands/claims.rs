use clap::Args;

use crate::bus::{ClaimStatus, WorkspaceScope};
use crate::cli::arguments::Format;
use crate::cli::bus_arguments::{AgentNameArgs, BusArgs, ENVIRONMENT, EXIT_STORE_UNAVAILABLE, FILES};
use crate::cli::help_sections::HelpSections;
use crate::cli::table::Table;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;

/// List the claims
///
/// A claim reserves a path or another key for one agent. Only a claim with the status `held` blocks other agents. The
/// status is `gone` if the owner's process has exited or its worktree was removed, and `expired` after the claim's TTL.
#[derive(Args, Debug)]
#[command(after_long_help = NOTES)]
pub struct ClaimsArgs {
    /// List the claims of every known workspace
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    caller: AgentNameArgs,
    #[command(flatten)]
    bus: BusArgs,
}

const NOTES: HelpSections = HelpSections {
    examples: &[("List the claims of this workspace", "git internos claims")],
    exit_codes: &[EXIT_STORE_UNAVAILABLE],
    files: FILES,
    environment: ENVIRONMENT,
    ..HelpSections::EMPTY
};

impl RunCommand for ClaimsArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let environment = context.discover_environment()?;
        let (bus, format) = self.bus.open_bus(context, &environment, self.caller.name)?;
        let scope = if self.all { WorkspaceScope::AllKnown } else { WorkspaceScope::Current };
        let claims = bus.list_claims(scope)?;
        if format == Format::Json {
            context.ui.print_json(&std::collections::BTreeMap::from([("claims", claims)]))?;
        } else if claims.is_empty() {
            context.ui.print_note("No claims; `git internos claim PATH` acquires one.");
        } else {
            let mut table = Table::new(&["KEY", "OWNER", "STATUS", "EXPIRES", "WORKTREE", "HOLDER"]);
            for claim in &claims {
                let workspace = if self.all { format!("@{}", claim.workspace) } else { String::new() };
                let owner = format!("{}{workspace}{}", claim.owner, if claim.is_own { " (you)" } else { "" });

                let holder = claim.holder.as_deref().unwrap_or("");
                let expiry_text =
                    if claim.status == ClaimStatus::Gone { "-".to_owned() } else { claim.expires_at.format_relative() };
                table.add_row([&claim.key, &owner, claim.status.as_str(), &expiry_text, &claim.worktree, holder]);
            }
            context.ui.print_table(&table)?;
        }
        Ok(ExitStatus::SUCCESS)
    }
}
