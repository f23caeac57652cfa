use std::path::PathBuf;

use clap::Args;

use crate::cli::arguments::{FormatArgs, WorkstreamArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::operations::tidy::{self, TidyMode, TidyResult};
use crate::text::quote_for_shell;
use crate::workspace::size;

/// Shrink an oversized STATUS.md or MEMORY.md by moving text to another file
///
/// The least text that meets the limits moves verbatim, and a link to it is added. A file within its limits is not
/// changed.
///
/// From STATUS.md, dated entries and finished work move first, then other sections from the end, and the current state
/// last. A field whose lines cannot remain is restated on one line. The text moves to JOURNAL.md, or to
/// `docs/JOURNAL.md` if git ignores JOURNAL.md.
///
/// From MEMORY.md, dated entries move first, oldest first, then undated text from the end, and standing rules last. The
/// text moves to `docs/memory-archive.md`. The Durable context section never moves: if it is too long, shorten it
/// yourself.
///
/// In text that moves into `docs/`, each relative link to an existing file gets the prefix `../`, so that it stays
/// valid. The link definitions that the text uses are copied with it.
///
/// The destination gets no group or other permissions that the source lacks. If git ignores the source, a rule for the
/// destination is added to the `.gitignore` in its directory. If the destination already exists and is not ignored, the
/// text moves to `JOURNAL.private.md` or `docs/memory-archive.private.md` instead.
///
/// A new destination for tracked text is staged, so that `git commit -a` includes it. An existing untracked destination
/// is not staged, and a hint is printed.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct TidyArgs {
    /// The file to shrink, in any checkout, or its directory; a state file that this checkout lacks is looked up in home, the checkout that holds the state files [default: the workstream's files in home]
    #[arg(conflicts_with_all = ["workstream", "thread_id", "project"], value_hint = clap::ValueHint::AnyPath)]
    path: Option<PathBuf>,
    /// Show the diff and change nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    #[command(flatten)]
    workstream: WorkstreamArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Shrink a file that the pre-commit hook refused", "git internos tidy workstreams/auth/STATUS.md"),
        ("See what would move in this worktree's workstream", "git internos tidy --dry-run"),
    ],
    exit_codes: &[
        (1, "A file still exceeds a limit, or cannot be written."),
        (4, "No workstream is bound to the current directory."),
    ],
    files: &[
        ("JOURNAL.md", "Receives the text moved from STATUS.md."),
        ("docs/memory-archive.md", "Receives the text moved from MEMORY.md."),
    ],
    settings: &size::KEYS,
    ..HelpSections::EMPTY
};

impl RunCommand for TidyArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let path = match self.path {
            Some(path) => context.get_cwd()?.join(context.find_input_path(&path)),
            None => self.workstream.resolve(context)?.1.path().to_owned(),
        };
        let mode = if self.dry_run { TidyMode::DryRun } else { TidyMode::Write };
        let results = tidy::tidy_path(&path, context.get_local_date(), mode)?;
        let render_result = |file: &TidyResult| {
            if self.dry_run && !file.diff.is_empty() { file.diff.clone() } else { format_summary(file) }
        };
        context
            .ui
            .print_result(self.format.get_or_text(), &results, |results| results.iter().map(render_result).collect())?;
        for file in &results {
            file.violations.iter().for_each(|violation| {
                context.ui.print_warning(format_args!("{} still {violation}", file.path.display()))
            });
            if let Some(destination) = file.moved_to.as_ref().filter(|_| file.is_destination_untracked) {
                context.ui.print_hint(format_args!(
                    "git does not track {}; to commit the moved text, run `git add -f {}`",
                    destination.display(),
                    quote_for_shell(destination)
                ));
            }
            if file.needs_consolidating {
                context.ui.print_hint(format_args!(
                    "shorten the Durable context section of {}; tidy never moves it",
                    file.path.display()
                ));
            }
        }
        Ok(if results.iter().all(|file| file.violations.is_empty()) {
            ExitStatus::SUCCESS
        } else {
            ExitStatus::FINDINGS
        })
    }
}

fn format_summary(file: &TidyResult) -> String {
    let (path, old_count, new_count) = (file.path.display(), file.lines_before, file.lines_after);
    match &file.moved_to {
        Some(destination) => {
            format!(
                "{path} shrank from {old_count} lines to {new_count}; the other text is in {}\n",
                destination.display()
            )
        }
        None if file.diff.is_empty() => format!("{path} has nothing to move\n"),
        None => format!("Removed only blank lines from {path}\n"),
    }
}
