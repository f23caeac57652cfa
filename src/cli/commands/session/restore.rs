use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use super::complete_session_names;
use crate::cards::{CardRef, Session};
use crate::cli::arguments::FormatArgs;
use crate::cli::commands::card::{CARD_HELP_SECTIONS, open_card_store};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::document::paths::serialize_lossy;
use crate::error::{Error, Result};
use crate::process::tmux::{self, StartResult, TmuxName};

/// Restart tmux sessions, for example after a reboot
///
/// Starts each tmux session detached, with one shell in the session's worktree. A tmux session that is already running
/// is skipped. After a failure, the command continues with the remaining sessions.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct SessionRestoreArgs {
    #[command(flatten)]
    target: RestoreTargetArgs,
    #[command(flatten)]
    format: FormatArgs,
}

#[derive(Args, Debug)]
#[group(required = true, multiple = false)]
struct RestoreTargetArgs {
    /// Session id
    #[arg(add = complete_session_names())]
    id: Option<CardRef>,
    /// Alternative to the ID argument
    #[arg(long, value_name = "ID", add = complete_session_names())]
    session: Option<CardRef>,
    /// Restore every session that is not archived
    #[arg(long)]
    all: bool,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Restore all sessions", "git internos session restore --all")],
    exit_codes: &[(1, "A session could not be restored, or tmux is not installed.")],
    environment: super::TMUX_VARIABLES,
    ..CARD_HELP_SECTIONS
};

#[derive(Serialize)]
struct SessionRestoreOutput {
    id: String,
    #[serde(flatten)]
    status: SessionRestoreStatus,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "lowercase", rename_all_fields = "kebab-case")]
enum SessionRestoreStatus {
    Restored {
        tmux_session: TmuxName,
        #[serde(serialize_with = "serialize_lossy")]
        worktree: PathBuf,
    },
    Skipped {
        reason: &'static str,
    },
    Error {
        reason: String,
    },
}

impl RunCommand for SessionRestoreArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let store = open_card_store(context)?;
        let sessions: Vec<(String, Result<Session>)> = match self.target.id.or(self.target.session) {
            Some(id) => vec![(id.as_str().to_owned(), Ok(store.find_session(&id)?))],
            None => store.read_each_session()?,
        };
        // Report a missing tmux once, instead of once per session.
        tmux::list_running_sessions()?;
        let report_failure = |error: Error| {
            error.hints.iter().for_each(|hint| context.ui.print_hint(hint));
            SessionRestoreStatus::Error { reason: error.message }
        };
        let build_output = |(id, session): (String, Result<Session>)| SessionRestoreOutput {
            id,
            status: session.and_then(|session| restore_session(&session)).unwrap_or_else(report_failure),
        };
        let outputs: Vec<SessionRestoreOutput> = sessions.into_iter().map(build_output).collect();
        context.ui.print_result(self.format.get_or_detect(context), &outputs, |outputs| {
            outputs.iter().map(format_line).collect()
        })?;
        let has_failure = outputs.iter().any(|output| matches!(output.status, SessionRestoreStatus::Error { .. }));
        Ok(if has_failure { ExitStatus::FINDINGS } else { ExitStatus::SUCCESS })
    }
}

fn restore_session(session: &Session) -> Result<SessionRestoreStatus> {
    Ok(match session.start_tmux_session()? {
        StartResult::Started => SessionRestoreStatus::Restored {
            tmux_session: session.get_tmux_name(),
            worktree: session.get_worktree_path()?,
        },
        StartResult::AlreadyRunning => SessionRestoreStatus::Skipped { reason: "already running" },
    })
}

fn format_line(SessionRestoreOutput { id, status }: &SessionRestoreOutput) -> String {
    match status {
        SessionRestoreStatus::Restored { worktree, .. } => format!("{id}: restored in {}\n", worktree.display()),
        SessionRestoreStatus::Skipped { reason } => format!("{id}: skipped, {reason}\n"),
        SessionRestoreStatus::Error { reason } => format!("{id}: error: {reason}\n"),
    }
}
