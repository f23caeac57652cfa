use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};

use super::CardRefArgs;
use crate::cards::{CardStatus, CardUpdate};
use crate::cli::arguments::FormatArgs;
use crate::cli::commands::card::{CARD_HELP_SECTIONS, open_card_store};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::document::fact_id::FactId;
use crate::error::{Error, Result};
use crate::knowledge::KnowledgeStore;
use crate::text::{SingleLine, format_count};

/// Change the fields of a card
///
/// Changes only the specified fields and the date in `updated`. The file is not renamed when the title changes. No
/// other command sets the status `done`, because that is the user's decision.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct CardSetArgs {
    #[command(flatten)]
    card: CardRefArgs,
    #[command(flatten)]
    update: CardUpdateArgs,
    #[command(flatten)]
    format: FormatArgs,
}

#[derive(Args, Debug)]
#[group(required = true, multiple = true)]
struct CardUpdateArgs {
    /// The new status
    #[arg(short, long, value_parser = super::build_status_parser())]
    status: Option<CardStatus>,
    /// The new title
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    title: Option<SingleLine>,
    /// Replace the tags; an empty value clears them
    #[arg(short, long, value_name = "TAGS", value_delimiter = ',')]
    tags: Option<Vec<SingleLine>>,
    /// Default repository for `session create`
    #[arg(long, value_name = "NAME")]
    repo: Option<SingleLine>,
    /// Replace the line under Current focus
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    focus: Option<SingleLine>,
    /// Add a task; repeatable
    #[arg(long = "task", value_name = "TEXT", allow_hyphen_values = true)]
    tasks: Vec<SingleLine>,
    /// Link a fact from `knowledge`, such as FACT-007; repeatable
    #[arg(long = "fact", value_name = "ID")]
    facts: Vec<FactId>,
    /// Link the file of a spike, a note on an investigation; repeatable
    #[arg(long = "spike", value_name = "PATH", value_hint = ValueHint::FilePath)]
    spikes: Vec<PathBuf>,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Mark a card as done", "git internos card set 007 --status done"),
        ("Add a task and link a fact", "git internos card set 007 --task \"Update the docs\" --fact FACT-012"),
    ],
    exit_codes: &[
        (1, "The card does not exist or cannot be changed."),
        (4, "The fact does not exist."),
        (5, "Several cards have that id."),
    ],
    ..CARD_HELP_SECTIONS
};

impl RunCommand for CardSetArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let CardUpdateArgs { status, title, tags, repo, focus, tasks, facts, spikes } = self.update;
        let spikes = spikes.iter().map(|spike| resolve_spike_path(spike)).collect::<Result<_>>()?;
        for fact in &facts {
            let environment = context.discover_environment()?;
            KnowledgeStore::from_settings(environment.load_settings()?)?
                .find_note(&fact.to_string(), &environment.cwd)?;
        }
        let update = CardUpdate { title, status, tags, repo, focus, tasks, facts, spikes };
        let card =
            open_card_store(context)?.update_card(&self.card.into_card_ref(), &update, context.get_local_date())?;
        let open_count = card.list_tasks().iter().filter(|task| !task.is_done).count();
        if status == Some(CardStatus::Done) && open_count > 0 {
            context.ui.print_warning(format_args!(
                "card {} is marked as done but has {}",
                card.get_id(),
                format_count(open_count, "open task")
            ));
        }
        context.ui.print_result(self.format.get_or_detect(context), &card.into_summary(), |summary| {
            format!("Card {} is {}: {}", summary.get_text("id"), summary.get_text("status"), summary.get_text("title"))
        })?;
        Ok(ExitStatus::SUCCESS)
    }
}

fn resolve_spike_path(spike: &Path) -> Result<PathBuf> {
    spike.canonicalize().ok().filter(|path| path.is_file()).ok_or_else(|| {
        Error::failed(format!("the spike {} does not exist", spike.display()))
            .with_hint("pass the path of the spike's file")
    })
}
