mod add;
mod agent;
mod claim;
mod comment;
mod done;
mod edit;
mod list;
mod release;
mod reopen;
mod shared;
mod show;

use clap::{Args, Subcommand};

use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;

/// Add, claim and complete the tasks in the project's TICK.md
///
/// Every worktree uses the TICK.md in the project's home, the checkout that holds its state files. Commands edit the
/// file in place under a lock, and keep it compatible with the tick tool. See git-internos-tasks(5).
#[derive(Args, Debug)]
#[command(arg_required_else_help = true)]
pub struct TaskCommand {
    #[command(subcommand)]
    subcommand: TaskSubcommand,
}

#[derive(Subcommand, Debug)]
enum TaskSubcommand {
    Add(add::AddArgs),
    List(list::ListArgs),
    Show(show::ShowArgs),
    Claim(claim::ClaimArgs),
    Release(release::ReleaseArgs),
    Done(done::DoneArgs),
    Comment(comment::CommentArgs),
    Edit(edit::EditArgs),
    Reopen(reopen::ReopenArgs),
    Agent(agent::AgentCommand),
}

impl RunCommand for TaskCommand {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        match self.subcommand {
            TaskSubcommand::Add(args) => args.run(context),
            TaskSubcommand::List(args) => args.run(context),
            TaskSubcommand::Show(args) => args.run(context),
            TaskSubcommand::Claim(args) => args.run(context),
            TaskSubcommand::Release(args) => args.run(context),
            TaskSubcommand::Done(args) => args.run(context),
            TaskSubcommand::Comment(args) => args.run(context),
            TaskSubcommand::Edit(args) => args.run(context),
            TaskSubcommand::Reopen(args) => args.run(context),
            TaskSubcommand::Agent(args) => args.run(context),
        }
    }
}
