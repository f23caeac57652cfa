use anstyle::{AnsiColor, Style};
use clap::Args;

use super::StatusScopeArgs;
use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::HelpSections;
use crate::cli::table::{Cell, Table};
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::git;
use crate::operations::worktrees;
use crate::text::format_age;
use crate::workspace::WORKTREE_DIR;
use crate::worktree::{PROTECT_SETTING, TARGET, Verdict, WorktreeStatus};

/// List the worktrees with their verdicts
///
/// A verdict is the state that determines whether `prune` removes a worktree: landed, unpushed, unmerged, fresh,
/// dirty, busy, locked, missing or unknown.
///
/// AHEAD and BEHIND count commits against the worktree's destination, which is the target unless
/// `create --base` or `land --into` chose another branch. `--json` and `prune` give the reasons.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ListArgs {
    /// Print only the number of worktrees
    #[arg(long)]
    count: bool,
    #[command(flatten)]
    status_scope: StatusScopeArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Show the verdict of every worktree", "git internos worktree list")],
    settings: &[&TARGET, &PROTECT_SETTING, &WORKTREE_DIR],
    ..HelpSections::EMPTY
};

impl RunCommand for ListArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let (environment, manager) = self.status_scope.open_manager(context)?;
        let scope = self.status_scope.get_scope();
        if self.count {
            context.ui.print_result(
                self.format.get_or_text(),
                &manager.list_worktrees(scope)?.len(),
                ToString::to_string,
            )?;
            return Ok(ExitStatus::SUCCESS);
        }

        let statuses = worktrees::list_statuses(&environment, &manager, scope, context.read_caller_identity()?)?;
        let empty_message = "No worktrees. `git internos worktree create NAME` creates one.";
        context.ui.print_list(self.format.get_or_text(), &statuses, empty_message, build_table)?;
        for unknown_status in statuses.iter().filter(|status| status.verdict == Verdict::Unknown) {
            context.ui.print_warning(format_args!("{}: {}", unknown_status.name, unknown_status.reasons[0]));
        }
        Ok(ExitStatus::SUCCESS)
    }
}

fn build_table(statuses: &[WorktreeStatus]) -> Table {
    let now = jiff::Timestamp::now().as_second();
    let mut table = Table::new(&["REPO", "NAME", "BRANCH", "HEAD", "VERDICT", "AHEAD", "BEHIND", "WORKSTREAM", "AGE"]);

    for status in statuses {
        table.add_row([
            Cell::from(&status.repo),
            Cell::from(&status.name),
            Cell::from(status.branch.as_ref().map_or("(detached)", |branch| branch.as_str())),
            Cell::from_optional(status.head.map(git::abbreviate_id)),
            build_verdict_cell(status),
            Cell::from_optional(status.ahead_count),
            Cell::from_optional(status.behind_count),
            Cell::from_optional(status.workstream.as_ref()),
            Cell::from_optional(status.created_at.map(|created_at| format_age(now - created_at.as_second()))),
        ]);
    }
    table
}

pub fn build_verdict_cell(status: &WorktreeStatus) -> Cell {
    let color = match status.verdict {
        Verdict::Landed => Some(AnsiColor::Green),
        Verdict::Dirty | Verdict::Unpushed => Some(AnsiColor::Yellow),
        Verdict::Missing | Verdict::Unknown => Some(AnsiColor::Red),
        Verdict::Busy | Verdict::Locked => Some(AnsiColor::Cyan),
        Verdict::Unmerged | Verdict::Fresh => None,
    };
    Cell::with_style(status.format_label(), Style::new().fg_color(color.map(Into::into)))
}
