mod archive;
mod bind;
mod create;
mod list;

use clap::{Args, Subcommand};

use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;

/// Create, list, bind and archive workstreams
///
/// A workstream is a directory of Markdown files, `workstreams/NAME/`, with the objective, status, notes and decisions
/// that an agent needs to resume one unit of work.
#[derive(Args, Debug)]
#[command(arg_required_else_help = true)]
pub struct WorkstreamCommand {
    #[command(subcommand)]
    subcommand: WorkstreamSubcommand,
}

#[derive(Subcommand, Debug)]
enum WorkstreamSubcommand {
    Create(create::WorkstreamCreateArgs),
    List(list::WorkstreamListArgs),
    Bind(bind::WorkstreamBindArgs),
    Archive(archive::WorkstreamArchiveArgs),
}

impl RunCommand for WorkstreamCommand {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        match self.subcommand {
            WorkstreamSubcommand::Create(args) => args.run(context),
            WorkstreamSubcommand::List(args) => args.run(context),
            WorkstreamSubcommand::Bind(args) => args.run(context),
            WorkstreamSubcommand::Archive(args) => args.run(context),
        }
    }
}
