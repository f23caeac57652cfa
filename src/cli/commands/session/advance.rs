use clap::Args;

use super::{SessionRefArgs, complete_session_names};
use crate::cards::{AdvanceResult, CardRef};
use crate::cli::arguments::FormatArgs;
use crate::cli::commands::card::CARD_HELP_SECTIONS;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::text::{format_count, quote_for_shell};

/// Finish the task in progress and start the next
///
/// In the session file, moves the task in progress to Done, removes its handoff line, and moves the first task of Next
/// to In progress. In the card, checks the task with the same text, and updates the line under Current focus and the
/// date. Nothing else in either file changes, including the card's status.
///
/// The card determines which tasks remain. A task that is checked on the card is not started, and an open task that is
/// in none of the card's sessions is added to Next. When no task remains, the command reports that the card is ready
/// for review.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct SessionAdvanceArgs {
    /// Alternative to --session
    #[arg(conflicts_with = "session", add = complete_session_names())]
    id: Option<CardRef>,
    #[command(flatten)]
    session: SessionRefArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Finish a task, from the session's worktree", "git internos session advance"),
        ("Finish a task of another session", "git internos session advance 001-api"),
    ],
    exit_codes: SessionRefArgs::EXIT_CODES,
    ..CARD_HELP_SECTIONS
};

impl RunCommand for SessionAdvanceArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let (store, session) = SessionRefArgs { session: self.id.or(self.session.session) }.resolve_session(context)?;
        let result = store.advance_session(&session, context.get_local_date())?;
        if let Some(task) = result.finished_task.as_ref().filter(|_| !result.is_checked_on_card) {
            context.ui.print_warning(format_args!("card {} has no task \"{task}\" to check", result.card));
        }
        context.ui.print_result(self.format.get_or_detect(context), &result, render_result)?;
        if result.ready_for_review {
            context.ui.print_note(format_args!(
                "Card {} is ready for review. Its owner marks it as done with: git internos card set {} --status done",
                result.card,
                quote_for_shell(&result.card)
            ));
        }
        Ok(ExitStatus::SUCCESS)
    }
}

fn render_result(result: &AdvanceResult) -> String {
    let mut lines = Vec::new();
    lines.extend(result.finished_task.iter().map(|task| format!("Done: {task}")));
    lines.extend(result.cleared_handoff.iter().map(|handoff| format!("Removed handoff: {handoff}")));
    lines.extend(result.added_tasks.iter().map(|task| format!("Added from the card: {task}")));
    lines.extend(result.progress.in_progress.iter().map(|task| format!("In progress: {task}")));
    lines.extend(result.progress.next.first().map(|task| format!("Next: {task}")));
    if result.ready_for_review {
        lines.push("All tasks are done; ready for review.".to_owned());
    } else if result.progress.iter_open_tasks().next().is_none() {
        let open_count = format_count(result.open_card_task_count, "open task");
        lines.push(format!("This session is done; card {} has {open_count} in its other sessions.", result.card));
    }
    lines.join("\n")
}
