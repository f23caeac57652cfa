use clap::Args;
use indicatif::HumanBytes;

use super::{RepoScopeArgs, complete_worktree_names};
use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::operations::worktrees::{self, IgnoredUsage};
use crate::text::{format_count, quote_for_shell};
use crate::worktree::{DISPOSABLE_SETTING, RemovalMode, RemoveResult};

/// Remove one worktree, landed or not, and keep its branch
///
/// The command runs the checks of `prune`, except that the worktree need not have landed. `restore` undoes the removal.
///
/// `--force` also removes a worktree with uncommitted work, which moves to the trash with the index, and one whose
/// directory is missing. It never overrides a lock, a process, an agent, an unfinished git operation or a nested
/// worktree.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct RemoveArgs {
    /// Exact name, path or branch of the worktree
    #[arg(add = complete_worktree_names())]
    name: String,
    /// Move uncommitted work to the trash too
    #[arg(long, short)]
    force: bool,
    #[command(flatten)]
    repo_scope: RepoScopeArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[(
        "Move a worktree to the trash, with its uncommitted files",
        "git internos worktree remove spike --force",
    )],
    exit_codes: &[(4, "There is no such worktree."), (5, "It is dirty, busy, locked or missing, and is kept.")],
    files: &[(".git/internos-worktrees/trash/", "See git-internos-worktrees(5).")],
    settings: &[&DISPOSABLE_SETTING],
    ..HelpSections::EMPTY
};

impl RunCommand for RemoveArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let (environment, manager) = self.repo_scope.open_manager(context)?;
        let mode = if self.force { RemovalMode::Force } else { RemovalMode::Remove };
        let worktree = super::find_worktree(context, &manager, &self.name)?;
        let usage_provider =
            worktrees::build_usage_provider(&environment, context.read_caller_identity()?, IgnoredUsage::None)?;
        let result = manager.remove_worktree(&worktree, mode, &usage_provider)?;
        context.ui.print_result(self.format.get_or_text(), &result, format_remove_result)?;
        super::print_brief_commit_hints(context, &manager, [&result]);
        Ok(ExitStatus::SUCCESS)
    }
}

pub fn format_remove_result(
    RemoveResult { branch_deleted, undeclared_workstreams, trash_summary: trash, trash_bytes }: &RemoveResult,
) -> String {
    let branch_action = if *branch_deleted { "deleted" } else { "kept" };
    let branch = trash.branch.as_ref().map_or_default(|branch| format!(" and {branch_action} {branch}"));
    let files = match trash.file_count {
        0 => String::new(),
        count => format!(", with {} in the trash", format_count(count, "file")),
    };
    let briefs: String =
        undeclared_workstreams.iter().map(|name| format!("\nThe BRIEF of {name} no longer declares it")).collect();
    format!(
        "Removed {}{branch}{files}; `git internos worktree restore {}` undoes that{briefs}\n{}",
        trash.name,
        quote_for_shell(&trash.name),
        format_trash_size(*trash_bytes)
    )
}

pub(super) fn format_trash_size(trash_bytes: u64) -> String {
    format!("The trash contains {}; `git internos worktree trash` lists it", HumanBytes(trash_bytes))
}
