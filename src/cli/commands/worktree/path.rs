use clap::Args;
use serde_json::json;

use super::{RepoScopeArgs, complete_worktree_names};
use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::{Error, Result};

/// Print the path of a worktree
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct PathArgs {
    /// Exact name, path or branch of the worktree
    #[arg(add = complete_worktree_names())]
    name: String,
    #[command(flatten)]
    repo_scope: RepoScopeArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Change to a worktree's directory", "cd \"$(git internos worktree path login)\"")],
    exit_codes: &[(1, "Its directory is missing."), (4, "There is no such worktree."), (5, "The name is ambiguous.")],
    ..HelpSections::EMPTY
};

impl RunCommand for PathArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let worktree = super::find_worktree(context, &self.repo_scope.open_manager(context)?.1, &self.name)?;
        if !worktree.git_entry.is_present() {
            return Err(Error::failed(format!("{} no longer contains the worktree", worktree.path().display()))
                .with_hint(worktree.git_entry.format_repair_hint()));
        }
        let output =
            json!({ "repo": worktree.repo, "name": worktree.get_name(), "path": worktree.path().to_string_lossy() });
        context.ui.print_path_result(self.format.get_or_text(), &output, worktree.path())?;
        Ok(ExitStatus::SUCCESS)
    }
}
