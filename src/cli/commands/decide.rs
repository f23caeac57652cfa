use clap::Args;
use serde_json::json;

use crate::cli::arguments::{FormatArgs, WorkstreamArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::{Error, Result};
use crate::handoff;
use crate::text::SingleLine;
use crate::workspace::{Decision, files};

/// Record a decision and its rationale in DECISIONS.md
///
/// Appends an entry with today's date to the workstream's DECISIONS.md. Earlier entries are never changed.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct DecideArgs {
    /// Short title of the decision
    title: SingleLine,
    /// Rationale for the decision
    #[arg(long = "why", value_name = "TEXT", allow_hyphen_values = true)]
    rationale: SingleLine,
    /// Full text of the decision [default: the title]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    decision: Option<SingleLine>,
    /// Consequences of the decision
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    impact: Option<SingleLine>,
    #[command(flatten)]
    workstream: WorkstreamArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[(
        "Record a decision",
        "git internos decide \"Keep sessions in cookies\" --why \"no shared store yet\"",
    )],
    exit_codes: &[
        (4, "No workstream is bound to the current directory, or none has that name."),
        (5, "Several workstreams match."),
    ],
    files: &[("workstreams/NAME/DECISIONS.md", "See git-internos-workstream-files(5).")],
    ..HelpSections::EMPTY
};

impl RunCommand for DecideArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        if self.title.as_str().is_empty() || self.rationale.as_str().is_empty() {
            return Err(Error::usage("TITLE or --why is empty").with_hint("pass a non-empty value for both"));
        }
        let (environment, workstream) = self.workstream.resolve(context)?;
        let decision =
            Decision { title: self.title, decision: self.decision, rationale: self.rationale, impact: self.impact };
        let entry = handoff::track_changes(
            &workstream,
            || context.find_session_name(&environment),
            || workstream.log_decision(&decision, context.get_local_date()),
        )?;
        let path = workstream.path().join(files::DECISIONS);
        context.ui.print_note(format_args!("Added to {}", path.display()));
        let output = json!({ "workstream": workstream.name, "path": path.to_string_lossy(), "entry": entry });
        context.ui.print_result(self.format.get_or_text(), &output, |_| entry.clone())?;
        Ok(ExitStatus::SUCCESS)
    }
}
