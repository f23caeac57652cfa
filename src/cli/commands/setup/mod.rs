//! `setup`: installs the harness settings, man pages, completions and the shell function.

pub(super) mod completions;
mod harness;
mod installed_files;
pub(super) mod man;
mod shell;
mod skill;

use clap::{Args, Subcommand};

pub(super) use installed_files::InstallResult;

use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;

/// Configure agent harnesses, shells and man to use git internos
#[derive(Args, Debug)]
#[command(arg_required_else_help = true)]
pub struct SetupCommand {
    #[command(subcommand)]
    action: SetupSubcommand,
}

#[derive(Subcommand, Debug)]
enum SetupSubcommand {
    #[command(flatten)]
    Harness(harness::HarnessSubcommand),
    Skill(skill::SkillArgs),
    Shell(shell::ShellArgs),
    Man(man::ManArgs),
    Completions(completions::InstallCompletionsArgs),
}

impl RunCommand for SetupCommand {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        match self.action {
            SetupSubcommand::Harness(subcommand) => subcommand.run(context),
            SetupSubcommand::Skill(args) => args.run(context),
            SetupSubcommand::Shell(args) => args.run(context),
            SetupSubcommand::Man(args) => args.run(context),
            SetupSubcommand::Completions(args) => args.run(context),
        }
    }
}
