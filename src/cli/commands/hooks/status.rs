use clap::Args;

use crate::cli::arguments::{FormatArgs, ProjectArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::git_hooks;
use crate::git_hooks::CheckoutHookStatus;

/// Check whether git runs the hooks in each worktree
///
/// A worktree may have its own hooks directory, or lack the directory that `core.hooksPath` specifies.
#[derive(Args, Debug)]
#[command(after_long_help = NOTES)]
pub struct HooksStatusArgs {
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const NOTES: HelpSections = HelpSections {
    examples: &[("Check every worktree", "git internos hooks status")],
    exit_codes: &[(0, "Git runs every hook in every worktree."), (1, "Git does not run at least one hook.")],
    ..HelpSections::EMPTY
};

impl RunCommand for HooksStatusArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let lookup = super::detect_binary_lookup(context);
        let repos = super::list_repos(&self.project.load_environment(context)?)?;
        let checkouts =
            repos.iter().map(|repo| git_hooks::list_hook_statuses(repo, lookup)).collect::<Result<Vec<_>>>()?.concat();
        context.ui.print_result(self.format.get_or_text(), &checkouts, |checkouts| {
            checkouts.iter().map(render_checkout_status).collect()
        })?;
        Ok(if checkouts.iter().all(CheckoutHookStatus::are_all_active) {
            ExitStatus::SUCCESS
        } else {
            ExitStatus::FINDINGS
        })
    }
}

fn render_checkout_status(checkout: &CheckoutHookStatus) -> String {
    let problems = checkout.hooks.iter().filter_map(|hook| {
        Some(format!("  {} does not run: {}\n", hook.event.as_str(), hook.problem.as_ref()?.to_single_line()))
    });
    format!(
        "{}:{}\n{}",
        checkout.checkout.display(),
        if checkout.are_all_active() { " all hooks run" } else { "" },
        problems.collect::<String>()
    )
}
