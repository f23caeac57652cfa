use clap::Args;
use serde::Serialize;

use super::{SessionOutput, TmuxStatus};
use crate::cards::{CardRef, SessionProgress};
use crate::cli::arguments::FormatArgs;
use crate::cli::commands::card::{CARD_HELP_SECTIONS, complete_card_names, open_card_store};
use crate::cli::help_sections::HelpSections;
use crate::cli::table::Table;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::process::tmux;

/// List the sessions that are not archived
///
/// Shows each session's progress and the status of its tmux session: `alive`, `dead`, or `unknown` if tmux is not
/// installed. An unreadable session is reported in a warning and skipped.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct SessionListArgs {
    /// List only the sessions of this card
    #[arg(long, add = complete_card_names())]
    card: Option<CardRef>,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Show the progress of every session", "git internos session list")],
    ..CARD_HELP_SECTIONS
};

#[derive(Serialize)]
struct SessionListOutput<'a> {
    #[serde(flatten)]
    session: SessionOutput<'a>,
    #[serde(rename = "tmux-status")]
    tmux_status: TmuxStatus,
    #[serde(flatten)]
    progress: SessionProgress,
}

impl RunCommand for SessionListArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let store = open_card_store(context)?;
        let sessions = match &self.card {
            Some(card) => store.list_card_sessions(&store.find_card(card)?)?,
            None => store.list_sessions()?,
        };
        sessions.errors.iter().for_each(|error| context.ui.print_error_as_warning(error));
        let running_names = if sessions.items.is_empty() { None } else { tmux::list_running_sessions().ok() };
        let build_output = |session| {
            let fields = SessionOutput::from_session(session);
            let tmux_status = match &running_names {
                Some(names) if names.contains(&fields.tmux_session) => TmuxStatus::Alive,
                Some(_) => TmuxStatus::Dead,
                None => TmuxStatus::Unknown,
            };
            SessionListOutput { session: fields, tmux_status, progress: session.parse_progress() }
        };
        let outputs: Vec<SessionListOutput> = sessions.items.iter().map(build_output).collect();
        let empty_message = match self.card {
            Some(_) => "That card has no session. `git internos session create CARD` creates one.",
            None => "No sessions. `git internos session create CARD` creates one.",
        };
        context.ui.print_list(self.format.get_or_detect(context), &outputs, empty_message, build_table)?;
        Ok(ExitStatus::SUCCESS)
    }
}

fn build_table(outputs: &[SessionListOutput]) -> Table {
    let mut table = Table::new(&["ID", "TMUX", "DONE", "IN PROGRESS", "BRANCH", "WORKTREE"]);
    for SessionListOutput { session, tmux_status, progress } in outputs {
        let done_ratio =
            format!("{}/{}", progress.done.len(), progress.done.len() + progress.iter_open_tasks().count());
        let task = progress.in_progress.as_deref().unwrap_or("-");
        table.add_row([
            session.id,
            tmux_status.as_str(),
            &done_ratio,
            task,
            session.branch,
            &session.worktree.to_string_lossy(),
        ]);
    }
    table
}
