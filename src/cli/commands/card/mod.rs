mod archive;
mod create;
mod list;
mod set;
mod show;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use clap_complete::ArgValueCandidates;

use crate::cards::{CardRef, CardStatus, CardStore, WORK_DIR};
use crate::cli::arguments::complete_names;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;

/// Manage cards: personal work items with task lists
///
/// A card is a Markdown file in `~/.work/cards/` with an objective, context and tasks, which you write. A session (see
/// `session`) executes the tasks in one repository. These commands print JSON when standard output is not a terminal.
#[derive(Args, Debug)]
#[command(arg_required_else_help = true)]
pub struct CardCommand {
    #[command(subcommand)]
    action: CardSubcommand,
}

#[derive(Subcommand, Debug)]
enum CardSubcommand {
    Create(create::CardCreateArgs),
    List(list::CardListArgs),
    Show(show::CardShowArgs),
    Set(set::CardSetArgs),
    Archive(archive::CardArchiveArgs),
}

impl RunCommand for CardCommand {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        match self.action {
            CardSubcommand::Create(args) => args.run(context),
            CardSubcommand::List(args) => args.run(context),
            CardSubcommand::Show(args) => args.run(context),
            CardSubcommand::Set(args) => args.run(context),
            CardSubcommand::Archive(args) => args.run(context),
        }
    }
}

#[derive(Args, Debug)]
#[group(required = true, multiple = false)]
pub struct CardRefArgs {
    /// Id or full file name of the card
    #[arg(value_name = "CARD", add = complete_card_names())]
    name: Option<CardRef>,
    /// Alternative to the CARD argument
    #[arg(long, value_name = "CARD", add = complete_card_names())]
    card: Option<CardRef>,
}

impl CardRefArgs {
    pub fn into_card_ref(self) -> CardRef {
        self.name.or(self.card).expect("the clap group requires CARD or --card")
    }
}

pub fn complete_card_names() -> ArgValueCandidates {
    complete_names(|environment| CardStore::from_settings(environment.load_settings()?)?.list_card_names())
}

fn build_status_parser() -> impl TypedValueParser<Value = CardStatus> {
    PossibleValuesParser::new(CardStatus::ALL.map(CardStatus::as_str)).try_map(|text| text.parse::<CardStatus>())
}

/// The help sections shared by all card and session commands.
pub(super) const CARD_HELP_SECTIONS: HelpSections = HelpSections {
    files: &[("~/.work/cards/, ~/.work/sessions/", "See git-internos-cards(5).")],
    settings: &[&WORK_DIR],
    ..HelpSections::EMPTY
};

pub(super) fn open_card_store(context: &Context) -> Result<CardStore> {
    CardStore::from_settings(context.discover_environment()?.load_settings()?)
}
