use clap::Args;
use serde::Serialize;

use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::knowledge::Note;

/// Print a fact or a spike
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ShowArgs {
    /// A fact's id, number or wiki link, or a spike's path or file name
    #[arg(add = super::complete_references())]
    note: String,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Read a fact", "git internos knowledge show FACT-007"),
        ("Read a spike", "git internos knowledge show spikes/002-why-login-is-slow.md"),
    ],
    ..super::SHARED_HELP_SECTIONS
};

#[derive(Serialize)]
struct NoteOutput<'a> {
    #[serde(flatten)]
    note: Note,
    text: &'a str,
}

impl RunCommand for ShowArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let knowledge = super::open_knowledge_store(context)?;
        let note = knowledge.find_note(&self.note, &context.get_cwd()?)?;
        let text = knowledge.read_text(&note)?;
        if note.is_invalidated() {
            context.ui.print_warning(format_args!("{} is invalidated", note.format_reference()));
        }
        let output = NoteOutput { note, text: &text };
        context.ui.print_result(self.format.get_or_text(), &output, |output| output.text.to_owned())?;
        Ok(ExitStatus::SUCCESS)
    }
}
