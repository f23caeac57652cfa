mod list;
mod register;

use clap::{Args, Subcommand};

use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;

/// Register and list the agents in TICK.md
#[derive(Args, Debug)]
#[command(arg_required_else_help = true)]
pub struct AgentCommand {
    #[command(subcommand)]
    subcommand: AgentSubcommand,
}

#[derive(Subcommand, Debug)]
enum AgentSubcommand {
    Register(register::RegisterArgs),
    List(list::ListArgs),
}

impl RunCommand for AgentCommand {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        match self.subcommand {
            AgentSubcommand::Register(args) => args.run(context),
            AgentSubcommand::List(args) => args.run(context),
        }
    }
}
