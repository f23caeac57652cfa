mod advance;
mod attach;
mod create;
mod handoff;
mod list;
mod restore;

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use clap_complete::ArgValueCandidates;
use serde::Serialize;

use crate::cards::{CardRef, CardStore, Session};
use crate::cli::arguments::complete_names;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::document::paths::serialize_lossy;
use crate::error::Result;
use crate::process::tmux::TmuxName;

/// Manage sessions, which execute a card's tasks in a worktree
///
/// A session is a Markdown file in `~/.work/sessions/` that links a card (see `card`) to one worktree and one tmux
/// session. It lists the card's tasks under Done, In progress and Next. These commands print JSON when standard output
/// is not a terminal.
#[derive(Args, Debug)]
#[command(arg_required_else_help = true)]
pub struct SessionCommand {
    #[command(subcommand)]
    action: SessionSubcommand,
}

#[derive(Subcommand, Debug)]
enum SessionSubcommand {
    Create(create::SessionCreateArgs),
    List(list::SessionListArgs),
    Attach(attach::SessionAttachArgs),
    Restore(restore::SessionRestoreArgs),
    Advance(advance::SessionAdvanceArgs),
    Handoff(handoff::SessionHandoffArgs),
}

impl RunCommand for SessionCommand {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        match self.action {
            SessionSubcommand::Create(args) => args.run(context),
            SessionSubcommand::List(args) => args.run(context),
            SessionSubcommand::Attach(args) => args.run(context),
            SessionSubcommand::Restore(args) => args.run(context),
            SessionSubcommand::Advance(args) => args.run(context),
            SessionSubcommand::Handoff(args) => args.run(context),
        }
    }
}

#[derive(Args, Debug)]
struct SessionRefArgs {
    /// Session id, or the id of a card that has exactly one session [default: the session of the current worktree]
    #[arg(long, value_name = "ID", add = complete_session_names())]
    session: Option<CardRef>,
}

impl SessionRefArgs {
    const EXIT_CODES: &[(u8, &str)] = &[
        (4, "The current directory is not in the worktree of any session."),
        (5, "Several sessions match; pass --session."),
    ];

    fn resolve_session(&self, context: &Context) -> Result<(CardStore, Session)> {
        let environment = context.discover_environment()?;
        let store = CardStore::from_settings(environment.load_settings()?)?;
        let session = self
            .session
            .as_ref()
            .map_or_else(|| store.require_session_for_dir(&environment.cwd), |id| store.find_session(id))?;
        Ok((store, session))
    }
}

fn complete_session_names() -> ArgValueCandidates {
    complete_names(|environment| CardStore::from_settings(environment.load_settings()?)?.list_session_names())
}

/// The JSON keys that `create` and `list` share.
#[derive(Serialize)]
struct SessionOutput<'a> {
    id: &'a str,
    card: String,
    repo: &'a str,
    branch: &'a str,
    #[serde(serialize_with = "serialize_lossy")]
    worktree: PathBuf,
    #[serde(rename = "tmux-session")]
    tmux_session: TmuxName,
    #[serde(serialize_with = "serialize_lossy")]
    path: &'a Path,
}

impl<'a> SessionOutput<'a> {
    fn from_session(session: &'a Session) -> Self {
        Self {
            id: session.get_id(),
            card: session.get_card_id(),
            repo: session.get_repo().unwrap_or_default(),
            branch: session.get_branch().unwrap_or_default(),
            worktree: session.get_worktree_path().unwrap_or_default(),
            tmux_session: session.get_tmux_name(),
            path: &session.path,
        }
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum TmuxStatus {
    Alive,
    Dead,
    /// The status cannot be determined, because tmux cannot be run.
    Unknown,
}

impl TmuxStatus {
    fn as_str(self) -> &'static str {
        match self {
            Self::Alive => "alive",
            Self::Dead => "dead",
            Self::Unknown => "unknown",
        }
    }
}

const TMUX_VARIABLES: &[(&str, &str)] = &[("TMUX, TMUX_TMPDIR", "Select the tmux server, as for tmux itself.")];
