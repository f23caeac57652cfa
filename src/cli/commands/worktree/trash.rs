use clap::Args;
use indicatif::HumanBytes;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

use super::RepoScopeArgs;
use crate::cli::arguments::{Format, FormatArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::table::Table;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::text::{format_age, format_count};
use crate::worktree::TreeSize;

/// List the trash of removed worktrees, or empty it
///
/// The trash has an entry for each removed worktree, with the files that git cannot recreate and a backup ref that
/// keeps its commits reachable. Only `--empty` deletes the entries and their refs, after which git may garbage-collect
/// commits that no other ref reaches. The refs of restored worktrees, in `refs/internos/restored/`, are kept.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct TrashArgs {
    /// Permanently delete the entries
    #[arg(long)]
    empty: bool,
    /// Select only entries older than this duration, such as 30d, 2w or 12h
    #[arg(long, value_name = "DURATION", value_parser = parse_age)]
    older_than: Option<SignedDuration>,
    #[command(flatten)]
    repo_scope: RepoScopeArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("List the entries", "git internos worktree trash"),
        ("Delete the entries that are older than 30 days", "git internos worktree trash --empty --older-than 30d"),
    ],
    files: &[(".git/internos-worktrees/trash/", "See git-internos-worktrees(5).")],
    ..HelpSections::EMPTY
};

fn parse_age(text: &str) -> Result<SignedDuration, &'static str> {
    let duration = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    duration
        .ok()
        .filter(|duration| !duration.is_negative())
        .ok_or("expected a non-negative number with a unit, such as 30d, 2w or 12h")
}

impl RunCommand for TrashArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let (_, manager) = self.repo_scope.open_manager(context)?;
        let now = Timestamp::now();
        let cutoff = self.older_than.map_or(Timestamp::MAX, |age| now.checked_sub(age).unwrap_or(Timestamp::MIN));
        let mut entries = if self.empty { manager.empty_trash(cutoff)? } else { manager.list_trash()? };
        entries.retain(|entry| entry.removed_at <= cutoff);
        let summary = format!(
            "{}, {}",
            format_count(entries.len(), "worktree"),
            HumanBytes(TreeSize::sum_bytes(entries.iter().map(|entry| &entry.size)))
        );
        match self.format.get_or_text() {
            Format::Json => context.ui.print_json(&entries)?,
            Format::Text if self.empty => context.ui.print_text(&format!("Deleted {summary}"))?,
            Format::Text if entries.is_empty() => context.ui.print_note("Nothing in the trash"),
            Format::Text => {
                let mut table = Table::new(&["REPO", "NAME", "BRANCH", "FILES", "SIZE", "AGE", "ID"]);
                for entry in entries {
                    let branch = entry.branch.map_or("-".to_owned(), |branch| branch.to_string());
                    let age = format_age(now.as_second() - entry.removed_at.as_second());
                    table.add_row([
                        entry.repo,
                        entry.name,
                        branch,
                        entry.file_count.to_string(),
                        HumanBytes(entry.bytes).to_string(),
                        age,
                        entry.id,
                    ]);
                }
                context.ui.print_table(&table)?;
                context.ui.print_note(summary);
            }
        }
        Ok(ExitStatus::SUCCESS)
    }
}
