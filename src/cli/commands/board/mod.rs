//! The board: the overview that `git internos` shows without a subcommand.

mod screen;
mod sections;

use std::time::{Duration, Instant};

use clap::Args;

use self::screen::Screen;
use crate::cli::arguments::{Format, FormatArgs, ProjectArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::operations::board::Board;

const REFRESH_INTERVAL: Duration = Duration::from_secs(2);

/// Show workstreams, worktrees, agents, claims and overlaps on one screen
///
/// This overview, the board, is what `git internos` shows without a command. Alerts come first, each with the command
/// to run next: conflicts, blockers, questions for you, unread mail, files over their size limit, hooks that are not
/// installed, and worktrees that are missing or have landed. The board covers all worktrees of the project's
/// repositories or, in a workspace's root directory, those of every project.
///
/// If the terminal is too small, a table is replaced by a summary, in which `*` marks uncommitted changes and `+3`
/// counts omitted items. With `--format text` into a pipe or pager, no row is omitted. The command marks no mail as
/// read and registers no agent.
///
/// In a pipe it prints JSON with the keys `attention`, `workstreams`, `worktrees`, `agents`, `claims`, `overlaps`,
/// `trash_bytes` and `warnings`. The entries have the same form as in `workstream list`, `worktree list`, `ls`,
/// `claims` and `worktree overlap`.
#[derive(Args, Debug)]
#[command(after_long_help = NOTES)]
pub struct BoardArgs {
    /// Refresh the board until Ctrl-C; in a pipe, print it again every two seconds
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const NOTES: HelpSections = HelpSections {
    examples: &[
        ("Monitor agents from a terminal pane", "git internos --watch"),
        ("Page through a large board", "git internos --format text | less"),
        ("List the agents from a script", "git internos | jq -r '.agents[].name'"),
    ],
    exit_codes: &[(1, "A part could not be read. The rest is shown.")],
    environment: &[("NO_COLOR", "Disables color.")],
    ..HelpSections::EMPTY
};

impl RunCommand for BoardArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let format = self.format.get_or_detect(context);
        let is_live = self.watch && format == Format::Text && context.ui.is_terminal();
        let mut last_frame = None;
        loop {
            let start_time = Instant::now();
            let board = Board::read(&self.project.load_environment(context)?, &context.read_caller_identity()?);
            match format {
                Format::Json => context.ui.print_json(&board)?,
                Format::Text if is_live => {}
                Format::Text => context.ui.write_bytes(Screen::from_ui(&context.ui).render_board(&board).as_bytes())?,
            }
            if !self.watch {
                board.read_errors.iter().for_each(|reason| context.ui.print_warning(reason));
                return Ok(if board.read_errors.is_empty() { ExitStatus::SUCCESS } else { ExitStatus::FINDINGS });
            }
            // Refresh less often if reading the board is slow, to limit the CPU usage of `--watch`.
            let next_refresh = Instant::now() + REFRESH_INTERVAL.max(start_time.elapsed() * 4);
            while Instant::now() < next_refresh {
                if is_live {
                    redraw_board(context, &board, &mut last_frame)?;
                }
                std::thread::sleep(REFRESH_INTERVAL / 8);
            }
        }
    }
}

/// Overwrites the last frame if `board` or the terminal size has changed. Sets no terminal mode, so nothing must be
/// restored when the process exits.
fn redraw_board(context: &Context, board: &Board, last_frame: &mut Option<(Screen, String)>) -> Result<()> {
    const CLEAR_SCREEN: &str = "\x1b[2J";
    const CURSOR_HOME: &str = "\x1b[H";
    const CLEAR_LINE: &str = "\x1b[2K";
    const CLEAR_BELOW: &str = "\x1b[J";
    let screen = Screen::from_ui(&context.ui);
    let frame = (screen, screen.render_board(board));
    if last_frame.as_ref() != Some(&frame) {
        let lines: String = frame.1.lines().flat_map(|line| [CLEAR_LINE, line, "\n"]).collect();
        let clear_sequence = if last_frame.is_none() { CLEAR_SCREEN } else { "" };
        context.ui.write_bytes(format!("{clear_sequence}{CURSOR_HOME}{lines}{CLEAR_BELOW}").as_bytes())?;
        *last_frame = Some(frame);
    }
    Ok(())
}
