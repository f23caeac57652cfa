use clap::Args;

use crate::cards::{CardStatus, CardSummary};
use crate::cli::arguments::FormatArgs;
use crate::cli::commands::card::{CARD_HELP_SECTIONS, open_card_store};
use crate::cli::help_sections::HelpSections;
use crate::cli::table::Table;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;

/// List the cards that are not archived
///
/// The JSON output is an array with every front matter key of each card, and its `path`. An unreadable card is reported
/// in a warning and skipped.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct CardListArgs {
    /// List only cards with this status
    #[arg(short, long, value_parser = super::build_status_parser())]
    status: Option<CardStatus>,
    /// List only cards with this tag
    #[arg(short, long)]
    tag: Option<String>,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("List active cards with the tag api", "git internos card list --status active --tag api")],
    ..CARD_HELP_SECTIONS
};

impl RunCommand for CardListArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let store = open_card_store(context)?;
        let cards = store.list_cards(self.status, self.tag.as_deref())?;
        cards.errors.iter().for_each(|error| context.ui.print_error_as_warning(error));
        let is_filtered = self.status.is_some() || self.tag.is_some();
        let empty_message = if is_filtered && cards.items.is_empty() && !store.list_card_names()?.is_empty() {
            "No card matches. `git internos card list` lists all cards.".to_owned()
        } else {
            format!("No cards in {}. `git internos card create TITLE` creates one.", store.cards_dir().display())
        };
        context.ui.print_list(self.format.get_or_detect(context), &cards.items, &empty_message, build_table)?;
        Ok(ExitStatus::SUCCESS)
    }
}

fn build_table(cards: &[CardSummary]) -> Table {
    let mut table = Table::new(&["ID", "STATUS", "UPDATED", "TITLE", "TAGS"]);
    for card in cards {
        let tags = card.get_list("tags").join(", ");
        table.add_row([
            card.get_text("id"),
            card.get_text("status"),
            card.get_text("updated"),
            card.get_text("title"),
            &tags,
        ]);
    }
    table
}
