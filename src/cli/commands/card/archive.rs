use clap::Args;

use super::CardRefArgs;
use crate::cards::ArchiveMode;
use crate::cli::arguments::FormatArgs;
use crate::cli::commands::card::{CARD_HELP_SECTIONS, open_card_store};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::text::format_count;

/// Move a done card and its sessions to the archive
///
/// The files are moved unchanged to `cards/archive/` and `sessions/archive/`, where no command reads them. Worktrees,
/// tmux sessions and knowledge notes are not changed. To undo the command, move the files back.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct CardArchiveArgs {
    #[command(flatten)]
    card: CardRefArgs,
    /// Archive the card even if its status is not `done`
    #[arg(long, short)]
    force: bool,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        (
            "Mark a card as done and archive it",
            "git internos card set 007 --status done\ngit internos card archive 007",
        ),
        ("Archive an unfinished card", "git internos card archive 008 --force"),
    ],
    exit_codes: &[(1, "The card does not exist, or its status is not done."), (5, "Several cards have that id.")],
    ..CARD_HELP_SECTIONS
};

impl RunCommand for CardArchiveArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let mode = if self.force { ArchiveMode::Force } else { ArchiveMode::RequireDone };
        let result = open_card_store(context)?.archive_card(&self.card.into_card_ref(), mode)?;
        context.ui.print_result(self.format.get_or_detect(context), &result, |result| {
            let sessions = format_count(result.archived_sessions.len(), "session");
            let skipped_lines = result
                .skipped_sessions
                .iter()
                .map(|link| format!("\nSkipped, not an unarchived session of this card: {link}"));
            format!("Archived card {} and {sessions}\n{}", result.id, result.card.display())
                + &skipped_lines.collect::<String>()
        })?;
        Ok(ExitStatus::SUCCESS)
    }
}
