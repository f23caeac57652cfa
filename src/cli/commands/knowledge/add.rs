use std::path::PathBuf;

use clap::{Args, ValueHint};

use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::HelpSections;
use crate::cli::input::read_text;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::document::fact_id::FactId;
use crate::error::Result;
use crate::knowledge::{Confidence, NewFact, NewSpike, Note, SearchHit};
use crate::text::SingleLine;

/// Add a fact, or with --spike the record of an investigation
///
/// Prints the reference to use in a card: the fact's id, or the spike's path. Numbers are assigned under a lock, so
/// several agents can add notes concurrently. Similar existing facts are listed on standard error.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct AddArgs {
    /// A fact's claim or a spike's subject, on one line
    title: SingleLine,
    /// A fact's statement or a spike's answer; - is standard input [default for a fact: the title]
    #[arg(long, value_name = "TEXT", visible_aliases = ["statement", "answer"], allow_hyphen_values = true)]
    body: Option<String>,
    /// Read the statement or answer from FILE; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "body", value_hint = ValueHint::FilePath)]
    body_file: Option<PathBuf>,
    /// The card that the note originates from; repeatable
    #[arg(long, value_name = "CARD")]
    card: Vec<SingleLine>,
    #[command(flatten)]
    fact: FactArgs,
    /// Write a spike instead of a fact
    #[arg(long, conflicts_with = "FactArgs")]
    spike: bool,
    /// The spike's central question [default: the title]
    #[arg(long, value_name = "TEXT", requires = "spike", conflicts_with = "FactArgs")]
    question: Option<SingleLine>,
    #[command(flatten)]
    format: FormatArgs,
}

#[derive(Args, Debug)]
struct FactArgs {
    /// Evidence for the fact; prefer a commit id to a file and line, which go out of date
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    evidence: Option<String>,
    /// `asserted` is unverified, and `validated` is verified in code or tests [default: asserted]
    #[arg(long, value_name = "LEVEL", value_parser = ["asserted", "validated"])]
    confidence: Option<String>,
    /// Comma-separated tags
    #[arg(short, long, value_name = "TAGS", value_delimiter = ',')]
    tags: Vec<SingleLine>,
    /// Comma-separated ids of the facts that the new fact depends on
    #[arg(long, value_name = "IDS", value_delimiter = ',', add = super::complete_references())]
    depends_on: Vec<FactId>,
    /// A commit that the fact refers to; repeatable
    #[arg(long, value_name = "SHA")]
    from_commit: Vec<SingleLine>,
    /// The spike that the fact originates from; repeatable
    #[arg(long, value_name = "PATH", add = super::complete_references())]
    from_spike: Vec<String>,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        (
            "Record a verified fact",
            "git internos knowledge add \"Refresh tokens are single use\" --tags auth \\\n  --confidence validated --evidence \"tests/auth.rs, at 3f2a91c\"",
        ),
        (
            "Record an investigation",
            "git internos knowledge add --spike \"Why login is slow\" --card 007 --body-file notes.md",
        ),
    ],
    exit_codes: &[(4, "A referenced fact or spike does not exist."), (5, "--depends-on names an invalidated fact.")],
    ..super::SHARED_HELP_SECTIONS
};

impl RunCommand for AddArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let knowledge = super::open_knowledge_store(context)?;
        let body_file = self.body_file.as_deref().map(|path| context.find_input_path(path));
        let body = read_text(body_file.as_deref(), self.body)?;
        let note = if self.spike {
            let spike = NewSpike { title: self.title, question: self.question, answer: body, cards: self.card };
            knowledge.add_spike(&spike, context.get_local_date())?
        } else {
            let cwd = context.get_cwd()?;
            let fact = NewFact {
                title: self.title,
                statement: body,
                evidence: self.fact.evidence,
                is_validated: self.fact.confidence.as_deref() == Some(Confidence::Validated.as_str()),
                tags: self.fact.tags,
                depends_on: self.fact.depends_on,
                cards: self.card,
                commits: self.fact.from_commit,
                spikes: self
                    .fact
                    .from_spike
                    .iter()
                    .map(|spike| knowledge.find_note(spike, &cwd))
                    .collect::<Result<_>>()?,
            };
            let note = knowledge.add_fact(&fact, context.get_local_date())?;
            context.ui.print_note(format_args!("Wrote {}", note.path.display()));
            // The fact is already written, so a failed search is only a warning.
            for SearchHit { note, .. } in knowledge
                .find_similar_facts(&note)
                .inspect_err(|error| context.ui.print_error_as_warning(error))
                .unwrap_or_default()
            {
                let suffix = if note.is_invalidated() { ", which is invalidated" } else { "" };
                context.ui.print_warning(format_args!(
                    "the new fact resembles {}{suffix}: {}",
                    note.format_reference(),
                    note.title
                ));
            }
            note
        };
        context.ui.print_result(self.format.get_or_text(), &note, Note::format_reference)?;
        Ok(ExitStatus::SUCCESS)
    }
}
