use clap::Args;
use serde::Serialize;

use super::CardRefArgs;
use crate::cards::{CardSummary, CardTask};
use crate::cli::arguments::FormatArgs;
use crate::cli::commands::card::{CARD_HELP_SECTIONS, open_card_store};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;

/// Show a card
///
/// The text output is the content of the card's file. The JSON output has the keys of `card list`, then `objective`,
/// `context`, `tasks` and `focus`.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct CardShowArgs {
    #[command(flatten)]
    card: CardRefArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Read card 7", "git internos card show 007")],
    exit_codes: &[(1, "The card does not exist or cannot be read."), (5, "Several cards have that id.")],
    ..CARD_HELP_SECTIONS
};

#[derive(Serialize)]
struct CardShowOutput {
    #[serde(flatten)]
    summary: CardSummary,
    objective: String,
    context: String,
    tasks: Vec<CardTask>,
    focus: String,
}

impl RunCommand for CardShowArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let card = open_card_store(context)?.find_card(&self.card.into_card_ref())?;
        let output = CardShowOutput {
            summary: card.clone().into_summary(),
            objective: card.get_objective(),
            context: card.get_context(),
            tasks: card.list_tasks(),
            focus: card.get_focus(),
        };
        context.ui.print_result(self.format.get_or_detect(context), &output, |_| card.text.clone())?;
        Ok(ExitStatus::SUCCESS)
    }
}
