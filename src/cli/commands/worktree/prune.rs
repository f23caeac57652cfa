use clap::Args;

use super::StatusScopeArgs;
use super::list::build_verdict_cell;
use crate::cli::arguments::{Format, FormatArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::table::Table;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::operations::prune::{self, PruneAction, PruneItem};
use crate::operations::worktrees::{self, IgnoredUsage};
use crate::text::format_count;
use crate::worktree::{DISPOSABLE_SETTING, PROTECT_SETTING, TARGET, Verdict, join_reasons};

/// Remove the worktrees whose work has landed
///
/// Prints a plan with a reason for each worktree, and removes only with `--yes`. A worktree is removed if every change
/// of its tip is in its destination branch, by merge, squash, rebase or cherry-picks, and in that branch's upstream if
/// there is one; if it has no uncommitted work; and if no process, agent, claim or session is using it. Each worktree
/// is checked again just before its removal. If a check cannot be completed, the worktree is kept.
///
/// Ignored files that cannot be rebuilt move to the trash, and `restore` undoes the removal. The branch is deleted only
/// if `create` created it.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct PruneArgs {
    /// Apply the plan
    #[arg(long, short)]
    yes: bool,
    /// Only print the plan, even with --yes
    #[arg(long, short = 'n')]
    dry_run: bool,
    #[command(flatten)]
    status_scope: StatusScopeArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Show which worktrees would be removed, and why the others are kept", "git internos worktree prune"),
        ("Remove the worktrees whose branches were merged on the remote", "git internos worktree prune --fetch --yes"),
    ],
    exit_codes: &[(0, "Success, even if worktrees were kept."), (1, "There is no target, or a removal failed.")],
    files: &[(".git/internos-worktrees/trash/", "See git-internos-worktrees(5).")],
    settings: &[&TARGET, &PROTECT_SETTING, &DISPOSABLE_SETTING],
    ..HelpSections::EMPTY
};

impl RunCommand for PruneArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let (environment, manager) = self.status_scope.open_manager(context)?;

        let usage_provider =
            worktrees::build_usage_provider(&environment, context.read_caller_identity()?, IgnoredUsage::None)?;
        let mut plan = prune::plan_prune(&manager, self.status_scope.get_scope(), &usage_provider)?;
        if self.yes && !self.dry_run {
            prune::apply_prune(&manager, &mut plan, &usage_provider)?;
        }
        let count_action = |action| plan.iter().filter(|item| item.action == action).count();
        if self.format.get_or_text() == Format::Json {
            context.ui.print_json(&plan)?;
        } else if plan.is_empty() {
            context.ui.print_note("No worktrees to prune");
        } else {
            context.ui.print_table(&build_table(&plan))?;
            match (count_action(PruneAction::Remove), count_action(PruneAction::Removed)) {
                (0, 0) => context.ui.print_note("Nothing to remove"),
                (0, removed_count) => context.ui.print_note(format_args!(
                    "Removed {}; `git internos worktree restore NAME` undoes that",
                    format_count(removed_count, "worktree")
                )),
                (planned_count, _) => context.ui.print_note(format_args!(
                    "Nothing was removed; --yes removes {}",
                    format_count(planned_count, "worktree")
                )),
            }
            if let Some(removal) = plan.iter().find_map(|item| item.removal.as_ref()) {
                context.ui.print_note(super::remove::format_trash_size(removal.trash_bytes));
            }
            super::print_brief_commit_hints(context, &manager, plan.iter().flat_map(|item| &item.removal));
            let has_remote = manager
                .repos
                .iter()
                .any(|code_repo| code_repo.repo.find_main_remote().is_ok_and(|remote| remote.is_some()));
            if !self.status_scope.fetch
                && has_remote
                && plan.iter().any(|item| item.status.verdict == Verdict::Unmerged)
            {
                context.ui.print_hint("--fetch also detects branches that were merged on the remote");
            }
        }
        Ok(if count_action(PruneAction::Failed) > 0 { ExitStatus::FINDINGS } else { ExitStatus::SUCCESS })
    }
}

fn build_table(plan: &[PruneItem]) -> Table {
    let mut table = Table::new(&["ACTION", "NAME", "VERDICT", "REASON"]);
    for PruneItem { status, action, removal } in plan {
        let mut messages = vec![join_reasons(&status.reasons)];
        if let Some(removal) = removal {
            let file_count = removal.trash_summary.file_count;
            messages
                .extend((file_count > 0).then(|| format!("{} kept in the trash", format_count(file_count, "file"))));
            messages
                .extend(removal.undeclared_workstreams.iter().map(|name| format!("dropped from the BRIEF of {name}")));
        }
        table.add_row([
            action.as_str().into(),
            (&status.name).into(),
            build_verdict_cell(status),
            messages.join("; ").into(),
        ]);
    }
    table
}
