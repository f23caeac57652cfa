use clap::Args;

use super::shared::{EXIT_TASK_NOT_FOUND, TargetArgs, WRITE_HELP, WriteArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;

/// Release the claim on a task
///
/// The status in_progress changes to todo. To release the claim of an agent that has stopped, pass that agent's name.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ReleaseArgs {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    write: WriteArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Release a task", "git internos task release TASK-001 @builder")],
    exit_codes: &[
        (1, "The task is not claimed."),
        EXIT_TASK_NOT_FOUND,
        (5, "Another agent has claimed the task, or TICK.md is invalid."),
    ],
    ..WRITE_HELP
};

impl RunCommand for ReleaseArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        self.write.change_task(
            context,
            self.target,
            |editor, id| editor.release_task(id),
            |result, agent| format!("{} released by {agent}; its status is {}", result.task.id, result.task.status),
        )
    }
}
