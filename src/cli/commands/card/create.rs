use std::path::Path;

use clap::Args;
use serde::Serialize;

use crate::cards::{CardStatus, NewCardRequest};
use crate::cli::arguments::FormatArgs;
use crate::cli::commands::card::{CARD_HELP_SECTIONS, open_card_store};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::document::paths::serialize_lossy;
use crate::error::Result;
use crate::text::SingleLine;

/// Create a card
///
/// The card gets the next number and four sections: Objective, Context, Tasks and Current focus. Fill the first three
/// with the flags here, or in an editor.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct CardCreateArgs {
    #[command(flatten)]
    title: TitleArgs,
    /// Initial status; only `card set` can set `done`
    #[arg(short, long, default_value = "inbox", value_parser = super::build_status_parser())]
    status: CardStatus,
    /// Tags, separated by commas
    #[arg(short, long, value_name = "TAGS", value_delimiter = ',')]
    tags: Vec<SingleLine>,
    /// Text of the Objective section
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    objective: Option<SingleLine>,
    /// Text of the Context section
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    context: Option<SingleLine>,
    /// Add a task; repeat the flag for each task, in order
    #[arg(long = "task", value_name = "TEXT", allow_hyphen_values = true)]
    tasks: Vec<SingleLine>,
    #[command(flatten)]
    format: FormatArgs,
}

#[derive(Args, Debug)]
#[group(required = true, multiple = false)]
struct TitleArgs {
    /// Title of the card, on one line
    #[arg(value_name = "TITLE")]
    text: Option<SingleLine>,
    /// Alternative to the TITLE argument
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    title: Option<SingleLine>,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Create a card with tags", "git internos card create \"Rate limits\" --tags api,perf"),
        (
            "Create a card with tasks, which a session requires",
            "git internos card create \"Fix login\" --status active \\\n  --task \"Reproduce it\" --task \"Fix it\"",
        ),
    ],
    ..CARD_HELP_SECTIONS
};

#[derive(Serialize)]
struct CardCreateOutput<'a> {
    id: String,
    title: &'a str,
    status: &'a str,
    tags: Vec<&'a str>,
    #[serde(serialize_with = "serialize_lossy")]
    path: &'a Path,
}

impl RunCommand for CardCreateArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let Self { title, status, tags, objective, context: card_context, tasks, format } = self;
        let title = title.text.or(title.title).expect("the clap group requires TITLE or --title");
        let request = NewCardRequest { title, status, tags, objective, context: card_context, tasks };
        let card = open_card_store(context)?.create_card(&request, context.get_local_date())?;
        let output = CardCreateOutput {
            id: card.get_id(),
            title: card.get_title(),
            status: status.as_str(),
            tags: card.get_tags(),
            path: &card.path,
        };
        context.ui.print_result(format.get_or_detect(context), &output, |output| {
            format!("Created card {}: {}\n{}", output.id, output.title, output.path.display())
        })?;
        Ok(ExitStatus::SUCCESS)
    }
}
