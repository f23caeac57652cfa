use clap::Args;

use crate::bus::WorkspaceScope;
use crate::cli::arguments::Format;
use crate::cli::bus_arguments::{AgentNameArgs, BusArgs, ENVIRONMENT, EXIT_STORE_UNAVAILABLE, FILES};
use crate::cli::help_sections::HelpSections;
use crate::cli::table::Table;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;

/// List the agents, their state and their unread mail
///
/// An agent is `gone` when its session or process has ended, `blocked` while it runs `wait`, `working` for a minute
/// after a bus command, and otherwise `quiet`.
#[derive(Args, Debug)]
#[command(after_long_help = NOTES)]
pub struct LsArgs {
    /// List the agents of every known workspace
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    caller: AgentNameArgs,
    #[command(flatten)]
    bus: BusArgs,
}

const NOTES: HelpSections = HelpSections {
    examples: &[
        ("List the agents of this workspace", "git internos ls"),
        ("Find an address in another repository", "git internos ls --all"),
    ],
    exit_codes: &[EXIT_STORE_UNAVAILABLE],
    files: FILES,
    environment: ENVIRONMENT,
    ..HelpSections::EMPTY
};

impl RunCommand for LsArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let environment = context.discover_environment()?;
        let (bus, format) = self.bus.open_bus(context, &environment, self.caller.name)?;
        let scope = if self.all { WorkspaceScope::AllKnown } else { WorkspaceScope::Current };
        let agents = bus.list_agents(scope)?;
        if format == Format::Json {
            context.ui.print_json(&std::collections::BTreeMap::from([("agents", agents)]))?;
        } else if agents.is_empty() {
            context.ui.print_note("No agents yet; `git internos register NAME` adds one.");
        } else {
            let mut table = Table::new(&["AGENT", "STATE", "UNREAD", "SEEN", "HARNESS", "WORKTREE"]);
            for agent in &agents {
                let name = format!(
                    "{}{}",
                    if self.all { &agent.address } else { &agent.name },
                    if agent.is_own { " (you)" } else { "" }
                );
                let (unread_count, last_seen) = (agent.unread_count.to_string(), agent.last_seen.format_relative());
                table.add_row([&name, agent.state.as_str(), &unread_count, &last_seen, agent.harness, &agent.worktree]);
            }
            context.ui.print_table(&table)?;
        }
        Ok(ExitStatus::SUCCESS)
    }
}
