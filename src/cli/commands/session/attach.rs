use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;

use super::{SessionRefArgs, TmuxStatus, complete_session_names};
use crate::cards::CardRef;
use crate::cli::arguments::FormatArgs;
use crate::cli::commands::card::CARD_HELP_SECTIONS;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::document::paths::serialize_lossy;
use crate::error::{Error, Result};
use crate::text::quote_for_shell;

/// Attach to the tmux session of a session
///
/// If the tmux session is not running, it is started with one shell in the worktree. Inside tmux, the current client
/// switches to it; outside tmux, the terminal attaches to it. Names match exactly, so `001-api` never matches
/// `001-api-v2`.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct SessionAttachArgs {
    /// Alternative to --session
    #[arg(conflicts_with = "session", add = complete_session_names())]
    id: Option<CardRef>,
    #[command(flatten)]
    session: SessionRefArgs,
    /// Print the session and its tmux status without attaching
    #[arg(long, short = 'n')]
    dry_run: bool,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Attach to the session of card 7 in the repository api", "git internos session attach 007-api")],
    exit_codes: SessionRefArgs::EXIT_CODES,
    environment: super::TMUX_VARIABLES,
    ..CARD_HELP_SECTIONS
};

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct SessionAttachOutput<'a> {
    session: &'a str,
    #[serde(serialize_with = "serialize_lossy")]
    worktree: PathBuf,
    tmux_status: TmuxStatus,
    #[serde(serialize_with = "serialize_lossy")]
    session_file: &'a Path,
}

impl RunCommand for SessionAttachArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let (_, session) = SessionRefArgs { session: self.id.or(self.session.session) }.resolve_session(context)?;
        let name = session.get_tmux_name();
        if self.dry_run {
            let tmux_status = if name.is_running()? { TmuxStatus::Alive } else { TmuxStatus::Dead };
            let worktree = session.get_worktree_path()?;
            let output =
                SessionAttachOutput { session: name.as_str(), worktree, tmux_status, session_file: &session.path };
            context.ui.print_result(self.format.get_or_detect(context), &output, |output| {
                format!(
                    "The tmux session {} is {}; its worktree is {}",
                    output.session,
                    tmux_status.as_str(),
                    output.worktree.display()
                )
            })?;
            return Ok(ExitStatus::SUCCESS);
        }
        session.start_tmux_session()?;
        if context.get_var("TMUX").is_some() {
            return Err(name.switch_client());
        }
        if !std::io::stdin().is_terminal() {
            return Err(Error::failed(format!("cannot attach to {}: standard input is not a terminal", name.as_str()))
                .with_hint(format!(
                    "run `git internos session attach {}` in a terminal",
                    quote_for_shell(session.get_id())
                )));
        }
        Err(name.attach_terminal())
    }
}
