mod install;
mod run;
mod status;

use clap::{Args, Subcommand};

pub use install::{install_project_hooks, repair_hooks_or_warn, report_hook_repair};

use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::git::Repo;
use crate::git_hooks::BinaryLookup;
use crate::workspace::Environment;

/// Install, inspect or run the git hooks
///
/// The pre-commit and pre-merge-commit hooks reject a commit that makes STATUS.md or MEMORY.md exceed a size limit,
/// adds a malformed or duplicate thread id, breaks a binding in a BRIEF, or changes a path that another agent has
/// claimed. The post-checkout hook prints the brief and status of the workstream that the new branch is bound to.
#[derive(Args, Debug)]
#[command(arg_required_else_help = true)]
pub struct HooksCommand {
    #[command(subcommand)]
    action: HooksSubcommand,
}

#[derive(Subcommand, Debug)]
enum HooksSubcommand {
    Install(install::HooksInstallArgs),
    Uninstall(install::HooksUninstallArgs),
    Status(status::HooksStatusArgs),
    Run(run::HooksRunArgs),
}

impl RunCommand for HooksCommand {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        match self.action {
            HooksSubcommand::Install(args) => args.run(context),
            HooksSubcommand::Uninstall(args) => args.run(context),
            HooksSubcommand::Status(args) => args.run(context),
            HooksSubcommand::Run(args) => args.run(context),
        }
    }
}

/// Returns the project's own repository and its code repos.
fn list_repos(environment: &Environment) -> Result<Vec<Repo>> {
    let repos: Vec<Repo> =
        environment.get_project()?.list_all_repos()?.into_iter().map(|code_repo| code_repo.repo).collect();
    if repos.is_empty() { Ok(vec![environment.get_repo()?.clone()]) } else { Ok(repos) }
}

pub fn detect_binary_lookup(context: &Context) -> BinaryLookup {
    context.find_program("git-internos").map_or(BinaryLookup::RecordedPathOnly, |_| BinaryLookup::SearchPath)
}
