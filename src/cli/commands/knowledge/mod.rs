//! Facts and spikes.

mod add;
mod invalidate;
mod list;
mod query;
mod show;

use clap::{Args, Subcommand};
use clap_complete::ArgValueCandidates;

use crate::cli::arguments::complete_names;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::knowledge::{KNOWLEDGE_DIR, KnowledgeStore};

/// Record and search facts and investigations
///
/// A fact is one claim with its evidence; a spike is the record of one investigation. Both are notes: Markdown files
/// stored per user, outside any repository. A card references facts by id and spikes by path.
#[derive(Args, Debug)]
#[command(arg_required_else_help = true)]
pub struct KnowledgeCommand {
    #[command(subcommand)]
    action: KnowledgeSubcommand,
}

#[derive(Subcommand, Debug)]
enum KnowledgeSubcommand {
    Add(Box<add::AddArgs>),
    List(list::ListArgs),
    Query(query::QueryArgs),
    Show(show::ShowArgs),
    Invalidate(invalidate::InvalidateArgs),
}

impl RunCommand for KnowledgeCommand {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        match self.action {
            KnowledgeSubcommand::Add(args) => args.run(context),
            KnowledgeSubcommand::List(args) => args.run(context),
            KnowledgeSubcommand::Query(args) => args.run(context),
            KnowledgeSubcommand::Show(args) => args.run(context),
            KnowledgeSubcommand::Invalidate(args) => args.run(context),
        }
    }
}

const SHARED_HELP_SECTIONS: HelpSections = HelpSections {
    exit_codes: &[(4, "There is no such fact or spike."), (5, "Several files have that id.")],
    files: &[("~/.knowledge/", "See git-internos-knowledge(5).")],
    settings: &[&KNOWLEDGE_DIR],
    ..HelpSections::EMPTY
};

fn open_knowledge_store(context: &Context) -> Result<KnowledgeStore> {
    KnowledgeStore::from_settings(context.discover_environment()?.load_settings()?)
}

fn complete_references() -> ArgValueCandidates {
    complete_names(|environment| KnowledgeStore::from_settings(environment.load_settings()?)?.list_references())
}
