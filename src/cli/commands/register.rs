use clap::Args;

use crate::bus::AgentName;
use crate::cli::bus_arguments::{
    AgentNameArgs, BusArgs, ENVIRONMENT, EXIT_NAME_REFUSED, EXIT_STORE_UNAVAILABLE, FILES, complete_agent_names,
};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::text::format_count;

/// Register an agent name, so that other agents can send you mail
///
/// A session is one run of an agent, or one shell. Later commands in the session use the registered name by default. A
/// session may register several names, and each keeps its own mailbox. Without NAME, this prints the session's current
/// name, or generates one.
///
/// The name of a live agent cannot be registered. After that agent's session or process has ended, the next session to
/// register the name also receives its unread mail.
#[derive(Args, Debug)]
#[command(after_long_help = NOTES)]
pub struct RegisterArgs {
    /// Agent name: up to 32 bytes, with no space or `@`
    #[arg(add = complete_agent_names())]
    name: Option<AgentName>,
    #[command(flatten)]
    caller: AgentNameArgs,
    #[command(flatten)]
    bus: BusArgs,
}

const NOTES: HelpSections = HelpSections {
    examples: &[("Register a name, or recover it after a restart", "git internos register frontend")],
    exit_codes: &[EXIT_STORE_UNAVAILABLE, EXIT_NAME_REFUSED],
    files: FILES,
    environment: ENVIRONMENT,
    ..HelpSections::EMPTY
};

impl RunCommand for RegisterArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let environment = context.discover_environment()?;
        let (bus, format) = self.bus.open_bus(context, &environment, self.name.or(self.caller.name))?;
        context.ui.print_result(format, &bus.register_caller()?, |agent| {
            format!("You are {}, with {}.", agent.address, format_count(agent.unread_count, "unread message"))
        })?;
        Ok(ExitStatus::SUCCESS)
    }
}
