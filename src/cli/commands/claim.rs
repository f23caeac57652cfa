use std::time::Duration;

use clap::{Args, ValueHint};

use crate::bus::{BoundedDuration, ClaimKey, ClaimRequest, SHARED_PATHS};
use crate::cli::bus_arguments::{AgentNameArgs, BusArgs, ENVIRONMENT, EXIT_STORE_UNAVAILABLE, FILES};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::operations::claims::{ClaimResult, acquire_claims};
use crate::text::format_truncated_list;

/// Reserve paths or other keys for your changes in this worktree
///
/// Either all of the keys are claimed or none. A claim conflicts with an overlapping claim of another owner, and with
/// your own claim in another worktree. While a claim is held, the pre-commit hook rejects other agents' commits to the
/// paths that it covers. Claiming a key again renews the claim. A claim ends as soon as its owner's process exits.
///
/// A path is canonicalized and claimed in the repository that contains it. A directory or glob covers every path that
/// it contains or matches. A position in a file, such as `src/a.rs:10` or `src/a.rs#L10`, claims the whole file. A
/// label such as `port:3000` is not a path and conflicts only with the same label.
#[derive(Args, Debug)]
#[command(after_long_help = NOTES)]
pub struct ClaimArgs {
    /// Files, directories, quoted globs or other keys
    #[arg(value_name = "KEY", required = true, value_hint = ValueHint::AnyPath)]
    keys: Vec<ClaimKey>,
    /// The purpose of the claim, shown to other agents on a conflict
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    holder: Option<String>,
    /// Time until the claim expires; at most 24h
    #[arg(long, value_name = "DURATION", default_value = "15m")]
    ttl: BoundedDuration,
    /// Maximum time to wait for conflicting claims to end
    #[arg(long, value_name = "DURATION")]
    wait: Option<BoundedDuration>,
    #[command(flatten)]
    caller: AgentNameArgs,
    #[command(flatten)]
    bus: BusArgs,
}

const NOTES: HelpSections = HelpSections {
    examples: &[
        ("Claim a directory and a glob", "git internos claim src/auth 'tests/auth_*' --holder \"new login flow\""),
        ("Wait for a resource that is not a file", "git internos claim db:migrations --wait 5m --ttl 2m"),
    ],
    exit_codes: &[
        EXIT_STORE_UNAVAILABLE,
        (5, "Another owner holds one of the keys, even after --wait; or the agent name is in use or ambiguous."),
    ],
    files: FILES,
    environment: ENVIRONMENT,
    settings: &[&SHARED_PATHS],
};

impl RunCommand for ClaimArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let environment = context.discover_environment()?;
        let (bus, format) = self.bus.open_bus(context, &environment, self.caller.name)?;
        let wait = self.wait.map_or(Duration::ZERO, |wait| wait.0);
        let request = ClaimRequest { keys: self.keys, holder: self.holder, ttl: self.ttl.0, timeout: wait };
        let ClaimResult { lease, hook_repair } = acquire_claims(&environment, &bus, &request)?;
        super::hooks::report_hook_repair(context, hook_repair);
        lease.warnings.iter().for_each(|warning| context.ui.print_warning(warning.to_single_line()));
        context.ui.print_result(format, &lease, |lease| {
            let verb = if lease.is_renewed { "Renewed" } else { "Claimed" };
            let keys = format_truncated_list(lease.claims.iter().map(|claim| &claim.key));
            format!("{verb} {keys} for {}.", self.ttl)
        })?;
        Ok(ExitStatus::SUCCESS)
    }
}
