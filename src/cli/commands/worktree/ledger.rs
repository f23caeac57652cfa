use clap::Args;
use serde_json::json;

use super::RepoScopeArgs;
use crate::cli::arguments::{FormatArgs, ProjectArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::operations::worktrees;
use crate::text::format_count;
use crate::worktree::WorktreeScope;

/// Write code/WORKTREES.md, and report declarations that do not match git
///
/// The file has the columns of the internOS format, and each worktree's verdict. It is not rewritten if its content is
/// unchanged. `check` reports the same mismatches, and exits 1 for them.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct LedgerArgs {
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Refresh the ledger", "git internos worktree ledger")],
    files: &[("code/WORKTREES.md", "The ledger: a generated table of the worktrees. It is never parsed.")],
    ..HelpSections::EMPTY
};

impl RunCommand for LedgerArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let (environment, manager) = RepoScopeArgs::for_all_repos(self.project).open_manager(context)?;
        let statuses =
            worktrees::list_statuses(&environment, &manager, WorktreeScope::Managed, context.read_caller_identity()?)?;
        let (path, has_changed) = manager.write_ledger(&statuses)?;
        let mismatches = manager.find_declaration_mismatches()?;
        mismatches.iter().for_each(|mismatch| context.ui.print_diagnostic(mismatch));
        let output = json!({
            "path": path.to_string_lossy(),
            "changed": has_changed,
            "worktrees": statuses.len(),
            "findings": mismatches,
        });
        let verb = if has_changed { "Wrote" } else { "Unchanged:" };
        context.ui.print_result(self.format.get_or_text(), &output, |_| {
            format!("{verb} {} ({})", path.display(), format_count(statuses.len(), "worktree"))
        })?;
        Ok(ExitStatus::SUCCESS)
    }
}
