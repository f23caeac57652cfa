mod accept;
mod create;
mod list;
mod verify;

use clap::{Args, Subcommand};

use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;

/// Delegate part of a workstream to another agent, and validate the result
///
/// The other agent is the specialist. A manifest tells it which workstream it is bound to, what to read, what to do and
/// where it may write. See git-internos-handoff(5).
#[derive(Args, Debug)]
#[command(arg_required_else_help = true)]
pub struct HandoffCommand {
    #[command(subcommand)]
    subcommand: HandoffSubcommand,
}

#[derive(Subcommand, Debug)]
enum HandoffSubcommand {
    Create(create::CreateArgs),
    List(list::ListArgs),
    Verify(verify::VerifyArgs),
    Accept(accept::AcceptArgs),
}

impl RunCommand for HandoffCommand {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        match self.subcommand {
            HandoffSubcommand::Create(args) => args.run(context),
            HandoffSubcommand::List(args) => args.run(context),
            HandoffSubcommand::Verify(args) => args.run(context),
            HandoffSubcommand::Accept(args) => args.run(context),
        }
    }
}
