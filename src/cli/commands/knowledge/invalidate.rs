use clap::Args;

use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::knowledge::InvalidationResult;
use crate::text::SingleLine;

/// Mark a fact or a spike as invalid
///
/// The date and the reason are appended to the file, and `knowledge query` and `recall` then exclude it. The facts that
/// depend on it, directly or transitively, are listed for review and are not changed.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct InvalidateArgs {
    /// A fact's id, or a spike's path
    #[arg(add = super::complete_references())]
    note: String,
    /// Why the note is invalid
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: SingleLine,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[(
        "Invalidate a fact",
        "git internos knowledge invalidate FACT-007 --reason \"tokens are reusable since 9c41d07\"",
    )],
    ..super::SHARED_HELP_SECTIONS
};

impl RunCommand for InvalidateArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let knowledge = super::open_knowledge_store(context)?;
        let note = knowledge.find_note(&self.note, &context.get_cwd()?)?;
        let result = knowledge.invalidate_note(&note, &self.reason, context.get_local_date())?;
        result
            .read_errors
            .iter()
            .for_each(|error| context.ui.print_error_as_warning(&error.clone().with_context("not checked")));
        context.ui.print_result(self.format.get_or_text(), &result, render_invalidation)?;
        Ok(ExitStatus::SUCCESS)
    }
}

fn render_invalidation(InvalidationResult { note, is_changed, cascade, .. }: &InvalidationResult) -> String {
    let state =
        if *is_changed { "is now invalidated" } else { "was already invalidated; the recorded reason is unchanged" };
    let review_lines =
        cascade.iter().map(|fact| format!("Check {}, which depends on it: {}\n", fact.format_reference(), fact.title));
    format!("{} {state}\n{}", note.format_reference(), review_lines.collect::<String>())
}
