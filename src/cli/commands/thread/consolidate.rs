use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::ThreadArgs;
use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::thread::{ConsolidateRequest, Role};

/// Move a side file of a thread to a permanent path
///
/// A side file is any file in the thread's directory other than brief.md, thread.md and PROTOCOL.md. It is replaced by
/// a symbolic link, so references in earlier entries remain valid. A new entry records the move; it opens and closes no
/// step. No file is overwritten, and nothing is staged or committed.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ThreadConsolidateArgs {
    #[command(flatten)]
    thread: ThreadArgs,
    /// Name of the side file in the thread's directory
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// Destination file or directory, in the project or this checkout; a path in `workstreams/` refers to the checkout
    /// that has the state files
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    to: PathBuf,
    /// Role of the entry that records the move
    #[arg(long, default_value = "orchestrator")]
    role: Role,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[(
        "Move a decision record into the docs",
        "git internos thread consolidate slow-login decision.md --to docs/adr/0007-cache.md",
    )],
    exit_codes: &[
        super::NOT_FOUND_EXIT_CODE,
        (5, "The destination exists or is outside the project, or FILE is not a side file."),
    ],
    files: super::THREAD_FILES,
    ..HelpSections::EMPTY
};

impl RunCommand for ThreadConsolidateArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let (environment, thread) = self.thread.find_thread(context)?;
        let request = ConsolidateRequest { file: self.file, destination: self.to, role: self.role };
        let result = thread.consolidate_file(&environment, &request, &context.get_local_time())?;
        context.ui.print_result(self.format.get_or_text(), &result, |result| {
            format!("Moved to {} and recorded the move in entry {}", result.path.display(), result.number)
        })?;
        Ok(ExitStatus::SUCCESS)
    }
}
