use clap::Args;

use crate::cli::archive_output;
use crate::cli::arguments::{FormatArgs, ProjectArgs, complete_workstream_names};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::operations::archive::{self, WorkstreamArchiveRequest};
use crate::text::SingleLine;
use crate::workspace::WorkstreamName;

/// Move a workstream to the archive and record its outcome
///
/// Moves the directory to `workstreams/archived/NAME/`, which unbinds its thread ids, and adds the date, the
/// workstream's last phase and the outcome to PROJECT.md. Nothing is deleted. To restore the workstream, move the
/// directory back.
///
/// The command fails if the workstream has worktrees, or if git would ignore its tracked files in the archive. Files
/// that git ignored stay ignored.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct WorkstreamArchiveArgs {
    /// Name of the workstream's directory in workstreams/
    #[arg(add = complete_workstream_names())]
    name: WorkstreamName,
    /// Outcome to record in PROJECT.md
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<SingleLine>,
    /// Commit only the move, PROJECT.md and TICK.md
    #[arg(long)]
    commit: bool,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[(
        "Archive a workstream and commit the move",
        "git internos workstream archive auth -m \"shipped in 2.1\" --commit",
    )],
    exit_codes: &[
        (4, "No workstream has that name."),
        (
            5,
            "The workstream has worktrees, git would ignore its files, or the checkout has an unfinished git operation or, with --commit, a detached HEAD.",
        ),
    ],
    files: &[("workstreams/archived/, PROJECT.md", "See git-internos-project-files(5).")],
    ..HelpSections::EMPTY
};

impl RunCommand for WorkstreamArchiveArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let environment = self.project.load_environment_with_state(context)?;
        let request = WorkstreamArchiveRequest { name: self.name, outcome: self.message, should_commit: self.commit };
        let result = archive::archive_workstream(&environment, &request, context.get_local_date())?;
        archive_output::print_archive_result(context, self.format, &result)
    }
}
