use std::path::Path;

use clap::Args;
use serde::Serialize;

use super::SessionRefArgs;
use crate::cards::SessionProgress;
use crate::cli::arguments::FormatArgs;
use crate::cli::commands::card::CARD_HELP_SECTIONS;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::document::paths::serialize_lossy;
use crate::error::Result;
use crate::text::SingleLine;

/// Record a note for the next agent that resumes the session
///
/// Writes `Handoff: TEXT` as the last line under In progress, replacing any earlier handoff line. `recall` shows it
/// until `session advance` finishes the task.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct SessionHandoffArgs {
    /// The current state and the next step, on one line
    text: SingleLine,
    #[command(flatten)]
    session: SessionRefArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[(
        "Record the state of an unfinished task",
        "git internos session handoff \"The test fails on expiry; look at auth.rs:88\"",
    )],
    exit_codes: SessionRefArgs::EXIT_CODES,
    ..CARD_HELP_SECTIONS
};

#[derive(Serialize)]
struct SessionHandoffOutput<'a> {
    id: &'a str,
    #[serde(flatten)]
    progress: SessionProgress,
    #[serde(serialize_with = "serialize_lossy")]
    path: &'a Path,
}

impl RunCommand for SessionHandoffArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let (store, session) = self.session.resolve_session(context)?;
        let session = store.set_handoff(&session, &self.text)?;
        let output =
            SessionHandoffOutput { id: session.get_id(), progress: session.parse_progress(), path: &session.path };
        context.ui.print_result(self.format.get_or_detect(context), &output, |_| session.render_focus())?;
        Ok(ExitStatus::SUCCESS)
    }
}
