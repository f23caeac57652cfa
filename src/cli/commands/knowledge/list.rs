use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::HelpSections;
use crate::cli::table::{Cell, Table};
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::knowledge::{Confidence, Note, NoteKind, NoteSummary};
use crate::text::format_count;

/// List the facts and spikes, newest first
///
/// Invalidated notes are listed only with --all. An unreadable note is reported in a warning and skipped.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ListArgs {
    /// List only notes of this kind
    #[arg(long, value_parser = PossibleValuesParser::new(["fact", "spike"])
        .map(|kind| if kind == "fact" { NoteKind::Fact } else { NoteKind::Spike }))]
    kind: Option<NoteKind>,
    /// List only notes with this tag
    #[arg(short, long)]
    tag: Option<String>,
    /// List invalidated notes too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("List the facts with the tag auth", "git internos knowledge list --kind fact --tag auth")],
    exit_codes: &[(0, "Success, even if there is no note.")],
    ..super::SHARED_HELP_SECTIONS
};

impl ListArgs {
    fn matches_note(&self, note: &Note) -> bool {
        let has_tag = |tag: &str| note.tags.iter().any(|note_tag| crate::text::is_same_tag(note_tag, tag));
        (self.all || !note.is_invalidated())
            && self.kind.is_none_or(|kind| kind == note.kind)
            && self.tag.as_deref().is_none_or(has_tag)
    }
}

impl RunCommand for ListArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let store = super::open_knowledge_store(context)?;
        let mut listing = store.list_notes()?;
        listing.read_errors.iter().for_each(|error| context.ui.print_error_as_warning(error));
        let empty_message = match listing.notes.len() {
            0 => format!("No notes in {}. `git internos knowledge add TITLE` creates one.", store.path().display()),
            note_count => format!(
                "No note matches. `git internos knowledge list --all` lists {}.",
                format_count(note_count, "note")
            ),
        };
        listing.notes.retain(|summary| self.matches_note(&summary.note));
        context.ui.print_list(self.format.get_or_text(), &listing.notes, &empty_message, build_table)?;
        Ok(ExitStatus::SUCCESS)
    }
}

fn build_table(notes: &[NoteSummary]) -> Table {
    let mut table = Table::new(&["NOTE", "CREATED", "CONFIDENCE", "TITLE", "TAGS"]);
    for NoteSummary { note, creation_date } in notes {
        table.add_row([
            note.format_short_name().into(),
            Cell::from_optional(creation_date.as_ref()),
            Cell::from_optional(note.confidence.map(Confidence::as_str)),
            (&note.title).into(),
            Cell::from_list(&note.tags),
        ]);
    }
    table
}
