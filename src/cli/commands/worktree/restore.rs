use clap::Args;
use clap_complete::ArgValueCandidates;

use super::RepoScopeArgs;
use crate::cli::arguments::{FormatArgs, complete_names};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::worktree::WorktreeManager;

/// Restore a removed worktree and print its path
///
/// Restores the branch, the checkout with its index and reflog, the files in the trash and the BRIEF's declaration.
/// Files that `.worktreeinclude` copied are restored as the worktree had them, and so are unpushed Git LFS objects.
/// Rebuildable files such as `node_modules` are not restored. If the branch has moved since the removal or is checked
/// out elsewhere, it is not modified and the worktree is detached at its old commit.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct RestoreArgs {
    /// Worktree name, which selects its latest removal, or an id that `trash` lists
    #[arg(add = complete_trash_names())]
    name: String,
    #[command(flatten)]
    repo_scope: RepoScopeArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Undo a prune", "git internos worktree restore login")],
    exit_codes: &[(4, "The trash has no such worktree."), (5, "Its path is already in use.")],
    files: &[(".git/internos-worktrees/trash/", "See git-internos-worktrees(5).")],
    ..HelpSections::EMPTY
};

impl RunCommand for RestoreArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let result = self.repo_scope.open_manager(context)?.1.restore_worktree(&self.name)?;
        let branch = result.branch.as_ref().map_or_default(|branch| format!(" on {branch}"));
        context.ui.print_note(format_args!("Restored {}{branch}", result.name));
        result.warnings.iter().for_each(|warning| context.ui.print_warning(warning.to_single_line()));
        context.ui.print_path_result(self.format.get_or_text(), &result, &result.path)?;
        Ok(ExitStatus::SUCCESS)
    }
}

fn complete_trash_names() -> ArgValueCandidates {
    complete_names(|environment| {
        let entries = WorktreeManager::from_environment(environment, None)?.list_trash()?;
        Ok(entries.into_iter().map(|entry| entry.name).collect())
    })
}
