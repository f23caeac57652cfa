use anstyle::{AnsiColor, Style};
use clap::Args;

use super::{RepoScopeArgs, complete_worktree_names};
use crate::cli::arguments::{Format, FormatArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::table::{Cell, Table};
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::text::format_truncated_list;
use crate::worktree::TARGET;
use crate::worktree::overlap::{self, MergeOutcome, Overlap, SharedFile};

/// Show which worktrees are changing the same files, and which would conflict
///
/// The command covers every worktree of the repository and the primary checkout, with the commits that the target lacks
/// and all uncommitted work, untracked files included. Commits that have landed, or that two stacked branches share, do
/// not count.
///
/// Each pair that could conflict, and each worktree with the target, is merged in memory as `git merge` would merge
/// it, with renames. No object, ref, index or checked-out file is written. No merge driver runs, so a file that has one
/// is merged as text. An uncommitted file over 16 MiB is not read, and conflicts with any other change to it.
///
/// In JSON, `overlaps` has an entry for each pair: `worktree` and `other`, whose `path` is null for the target; the
/// `outcome`, which is conflict, clean or unknown; the `files`; and the `conflicts` among them. `warnings` lists the
/// comparisons that failed. `recall` shows the last result of this command, the board or a session-start hook for 24
/// hours.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct OverlapArgs {
    /// Show only the overlaps of this worktree
    #[arg(add = complete_worktree_names())]
    name: Option<String>,
    /// Exit with 1 if there is a conflict
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    repo_scope: RepoScopeArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("List the files that several worktrees change", "git internos worktree overlap"),
        (
            "Land a worktree only if it conflicts with no other",
            "git internos worktree overlap login --check &&\n  git internos worktree land login",
        ),
    ],
    exit_codes: &[(1, "A comparison failed, or --check found a conflict."), (4, "There is no such worktree.")],
    files: &[(
        "GIT_COMMON_DIR/internos/cache/overlaps.json",
        "The cached result that `recall` shows. It is safe to delete.",
    )],
    settings: &[&TARGET],
    ..HelpSections::EMPTY
};

impl RunCommand for OverlapArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let (_, manager) = self.repo_scope.open_manager(context)?;
        let selected_worktree = self.name.map(|name| super::find_worktree(context, &manager, &name)).transpose()?;
        let mut report = manager.find_overlaps()?;
        if let Some(selected_worktree) = selected_worktree {
            report.overlaps.retain(|overlap| {
                overlap.get_sides().iter().any(|side| side.path.as_deref() == Some(selected_worktree.path()))
            });
        }
        let conflicts: Vec<&Overlap> =
            report.overlaps.iter().filter(|pair| pair.outcome == MergeOutcome::Conflict).collect();
        let files = overlap::group_by_file(&report.overlaps);
        match self.format.get_or_text() {
            Format::Json => context.ui.print_json(&report)?,
            Format::Text if files.is_empty() && report.warnings.is_empty() => context.ui.print_note("No overlaps."),
            Format::Text if files.is_empty() => {}
            Format::Text => {
                context.ui.print_table(&build_files_table("FILE", &files))?;
                if !conflicts.is_empty() {
                    context.ui.print_text("\n")?;
                    context.ui.print_table(&build_conflicts_table(&conflicts))?;
                }
            }
        }
        report.warnings.iter().for_each(|warning| context.ui.print_warning(warning.to_single_line()));
        let has_findings = !report.warnings.is_empty() || (self.check && !conflicts.is_empty());
        Ok(if has_findings { ExitStatus::FINDINGS } else { ExitStatus::SUCCESS })
    }
}

pub fn build_files_table(heading: &str, files: &[SharedFile]) -> Table {
    let has_uncommitted = files.iter().any(|file| file.changed_in.values().any(|is_uncommitted| *is_uncommitted));
    let has_multiple_repos = files.iter().any(|file| file.repo != files[0].repo);
    let mut table =
        Table::new(&[heading, "MERGE", if has_uncommitted { "CHANGED IN (* uncommitted)" } else { "CHANGED IN" }]);
    for file in files {
        let outcome = match file.outcome {
            MergeOutcome::Conflict => Cell::with_style("conflict", AnsiColor::Red.on_default()),
            MergeOutcome::Unknown => Cell::with_style("unknown", AnsiColor::Yellow.on_default()),
            MergeOutcome::Clean => Cell::with_style("clean", Style::new()),
        };
        let format_side =
            |(name, is_uncommitted): (&&str, &bool)| format!("{name}{}", if *is_uncommitted { "*" } else { "" });
        let path = if has_multiple_repos { format!("{}: {}", file.repo, file.path) } else { file.path.to_owned() };
        table.add_row([Cell::from_path(path), outcome, Cell::from_list(file.changed_in.iter().map(format_side))]);
    }
    table
}

fn build_conflicts_table(conflicts: &[&Overlap]) -> Table {
    let mut table = Table::new(&["WORKTREE", "CONFLICTS WITH", "IN"]);
    for Overlap { worktree, other_side: other, conflicts, .. } in conflicts {
        let role = if other.path.is_none() { " (target)" } else { "" };
        table.add_row([&worktree.name, &format!("{}{role}", other.name), &format_truncated_list(conflicts)]);
    }
    table
}
