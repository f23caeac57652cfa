use clap::builder::PossibleValue;
use clap::{Args, ValueEnum};

use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand, commit_check};
use crate::error::Result;
use crate::git_hooks::HookEvent;
use crate::operations::harness_setup;
use crate::operations::recall;
use crate::workspace::size;

/// Run one hook, as git does
///
/// pre-commit and pre-merge-commit check the staged blobs in the index that git passes to them, and never modify the
/// working tree. They check the size of STATUS.md and MEMORY.md in `workstreams/NAME/` or next to a BRIEF.md or
/// PROJECT.md, outside `archived/`. A commit that does not add to an existing violation passes. In a merge, only files
/// that differ from every parent are checked. A commit in a worktree that is bound to a workstream is also rejected if
/// that workstream's files in home, the checkout that holds the state files, have grown beyond the limits. Git runs
/// neither hook for a cherry-pick, a rebase or `--no-verify`.
///
/// They also reject new conflict markers in PROJECT.md, TICK.md or a workstream, and print a notice when a worktree
/// commits its own copy of those files. If home is on a state branch, they reject any change to such a copy except its
/// deletion.
///
/// post-checkout prints the short form of `recall` after a branch switch or in a new worktree. It prints nothing if no
/// workstream is bound, after a checkout of files, or during a rebase. It always exits 0.
#[derive(Args, Debug)]
#[command(after_long_help = NOTES)]
pub struct HooksRunArgs {
    /// The name of the hook
    event: HookEvent,
    /// Git's arguments to the hook
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<String>,
}

const NOTES: HelpSections = HelpSections {
    examples: &[("Call it from your own hook script", "git internos hooks run pre-commit \"$@\" || exit")],
    exit_codes: &[(1, "The commit is rejected.")],
    settings: &size::KEYS,
    ..HelpSections::EMPTY
};

impl ValueEnum for HookEvent {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(self.as_str().into())
    }
}

impl RunCommand for HooksRunArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        if self.event == HookEvent::PostCheckout {
            let is_branch_checkout = self.arguments.get(2).is_none_or(|flag| flag == "1");
            if let Some(error) = is_branch_checkout.then(|| run_post_checkout(context)).and_then(Result::err) {
                context.ui.print_error_as_warning(&error.with_context("git internos"));
            }
            return Ok(ExitStatus::SUCCESS);
        }
        let report = context
            .discover_environment()
            .inspect(|environment| super::repair_hooks_or_warn(context, environment))
            .and_then(|environment| commit_check::check_pending_commit(context, &environment));
        let report = report.map_err(|error| {
            error
                .with_context("git internos cannot check this commit")
                .with_hint("`git commit --no-verify` skips the hooks")
        })?;
        let text = commit_check::render_commit_report(&report);
        if report.is_blocking() {
            context.ui.print_note(format_args!("git internos refuses this commit.\n{}", text.trim_end()));
            return Ok(ExitStatus::FINDINGS);
        }
        if !text.is_empty() {
            context.ui.print_note(format_args!("git internos: {}", text.trim_end()));
        }
        Ok(ExitStatus::SUCCESS)
    }
}

fn run_post_checkout(context: &Context) -> Result<()> {
    let environment = context.discover_environment()?;
    super::repair_hooks_or_warn(context, &environment);
    if environment.repo.as_ref().map_or(Ok(true), |repo| repo.is_rebasing())? {
        return Ok(());
    }
    // Install the harness settings, since a worktree created by `git worktree add` does not have them yet.
    let install_result =
        environment.repo.iter().try_for_each(|repo| harness_setup::install_harness_settings(repo, &[]));
    recall::recall_summary(&environment)?
        .map_or(Ok(()), |recall| context.ui.print_text(&recall.render()))
        .and(install_result)
}
