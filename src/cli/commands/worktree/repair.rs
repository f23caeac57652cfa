use std::path::PathBuf;

use clap::Args;

use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::HelpSections;
use crate::cli::table::Table;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::{Error, PathContext, Result};
use crate::git::RepoPaths;
use crate::worktree::{RepairedWorktree, repair_worktrees};

/// Relink the worktrees of a moved or copied repository
///
/// Run this command in the repository's primary checkout. It finds the worktrees that were moved or copied with the
/// repository; one that was moved separately needs its PATH. Only the worktree's `.git` file and this repository's
/// entry are written.
///
/// Use this command instead of `git worktree repair`, which in a copy relinks the original's worktrees to the copy.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct RepairArgs {
    /// Current path of a worktree to relink
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Make a copy independent of its original", "git -C ../shop-copy internos worktree repair")],
    exit_codes: &[(5, "A PATH is not a moved or copied worktree of this repository. Nothing is changed.")],
    ..HelpSections::EMPTY
};

impl RunCommand for RepairArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let cwd = context.get_cwd()?;
        let cwd = cwd.canonicalize().with_path("enter", &cwd)?;
        let repo = RepoPaths::discover(&cwd)?.ok_or_else(|| {
            Error::failed(format!("{} is not in a git repository", cwd.display()))
                .with_hint("run this in the primary checkout of the repository that was moved or copied")
        })?;
        let paths = self.paths.iter().map(|path| cwd.join(path).canonicalize().with_path("find", path));
        let paths = paths.collect::<Result<Vec<_>>>()?;
        // The project may be unreadable until its home is repaired.
        let worktree_dir =
            context.discover_environment().and_then(|environment| environment.resolve_worktree_dir()).ok();
        let repaired_worktrees = repair_worktrees(&repo, &paths, worktree_dir.as_ref())?;
        context.ui.print_list(self.format.get_or_text(), &repaired_worktrees, "No worktree to repair", build_table)?;
        Ok(ExitStatus::SUCCESS)
    }
}

fn build_table(repaired_worktrees: &[RepairedWorktree]) -> Table {
    let mut table = Table::new(&["REPAIRED", "PREVIOUS PATH"]);
    for RepairedWorktree { path, previous_path } in repaired_worktrees {
        table.add_row([path.display().to_string(), previous_path.display().to_string()]);
    }
    table
}
