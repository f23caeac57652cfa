use clap::Args;

use super::ThreadArgs;
use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::text::{indent_lines, quote_for_shell};
use crate::thread::{OpenStep, ThreadState, ThreadStatus};

/// Print every open step, with the prompt for its subagent
///
/// A step in any entry is open until a later entry by its role closes it. A prompt contains only the thread's directory
/// and the step; pass it to the subagent unchanged.
///
/// The state is `empty` if there are no entries, `ready` if a subagent has an open step, `waiting` if only the user has
/// one, or `done`. A changed or truncated entry is reported on standard error, and under `findings` in JSON.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ThreadNextArgs {
    #[command(flatten)]
    thread: ThreadArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Get the prompts as JSON", "git internos thread next slow-login --json")],
    exit_codes: &[super::NOT_FOUND_EXIT_CODE, super::AMBIGUOUS_EXIT_CODE],
    files: super::THREAD_FILES,
    ..HelpSections::EMPTY
};

impl RunCommand for ThreadNextArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let status = self.thread.find_thread(context)?.1.read_status()?;
        super::print_diagnostics(context, &status.findings);
        context.ui.print_result(self.format.get_or_text(), &status, render_status)?;
        Ok(ExitStatus::SUCCESS)
    }
}

pub(super) fn render_status(status: &ThreadStatus) -> String {
    let slug = quote_for_shell(&status.slug);
    let render_step = |step: &OpenStep| {
        let format_answer_command = || {
            let id = step.id;
            format!(
                "Answer with: git internos thread append {slug} --role user --step {id} --title TITLE --body TEXT --next 'STEP -> @ROLE'"
            )
        };
        let details = indent_lines(&step.prompt.clone().unwrap_or_else(format_answer_command), "    ");
        format!("{} {}: {}\n{details}", step.id, step.role, step.text)
    };
    match status.state {
        ThreadState::Empty => {
            format!("{slug} has no entry yet. Start it: git internos thread run {slug} --role ROLE --agent COMMAND")
        }
        ThreadState::Done => format!("{slug} is done."),
        ThreadState::Ready | ThreadState::Waiting => {
            status.steps.iter().map(render_step).collect::<Vec<_>>().join("\n")
        }
    }
}
