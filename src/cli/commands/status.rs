use std::path::Path;

use clap::Args;

use crate::cli::arguments::{FormatArgs, NamedWorkstreamArgs, StatusFieldArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::handoff;
use crate::operations::status_update::update_status;
use crate::workspace::size;
use crate::workspace::status::PRETTIER_IGNORE_LINE;

/// Show a workstream's STATUS.md, or set its fields
///
/// A field is replaced in place and keeps its formatting, and `Updated:` is set to the current date. A missing field is
/// added. The rest of the file is unchanged. If the old value has several lines, such as a list under a heading, or
/// may include other text, it moves to JOURNAL.md.
///
/// In every worktree, the command uses the file in home, the checkout that holds the project's state files, so all
/// agents see the same status.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct StatusArgs {
    #[command(flatten)]
    fields: StatusFieldArgs,
    #[command(flatten)]
    workstream: NamedWorkstreamArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Set the phase and the next step", "git internos status --phase build --next \"write the test\""),
        ("Read another workstream's fields", "git internos status auth --json"),
    ],
    exit_codes: &[
        (4, "No workstream is bound to the current directory, or none has that name."),
        (5, "Several workstreams match, or STATUS.md contains a merge conflict."),
    ],
    files: &[("workstreams/NAME/STATUS.md", "See git-internos-workstream-files(5).")],
    settings: &[&size::STATUS_MAX_BYTES],
    ..HelpSections::EMPTY
};

impl RunCommand for StatusArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let (environment, workstream) = self.workstream.into_workstream_args().resolve(context)?;
        let report = handoff::track_changes(
            &workstream,
            || context.find_session_name(&environment),
            || update_status(&environment, &workstream, &self.fields.into(), || context.get_local_date()),
        )?;
        if report.text.trim().is_empty() {
            context
                .ui
                .print_note(format_args!("{} is empty; set its fields with --phase and --next", report.path.display()));
        }
        report_moved_text(context, report.moved_to.as_deref());
        context
            .ui
            .print_result(self.format.get_or_text(), &report, |report| report.text.replace(PRETTIER_IGNORE_LINE, ""))?;
        Ok(ExitStatus::SUCCESS)
    }
}

pub(super) fn report_moved_text(context: &Context, journal: Option<&Path>) {
    if let Some(journal) = journal {
        context.ui.print_note(format_args!("The replaced lines are in {}", journal.display()));
    }
}
