use clap::Args;

use super::shared::{TargetArgs, WRITE_HELP, WriteArgs, format_moved_tasks};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;

/// Mark a task as done
///
/// The task's claim is released, and blocked tasks with no other incomplete dependency change to todo. A task that is
/// already done is not modified. A warning is printed if another agent has claimed the task, or if it was never
/// started.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct DoneArgs {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    write: WriteArgs,
}

const HELP_SECTIONS: HelpSections =
    HelpSections { examples: &[("Complete a task", "git internos task done TASK-001 @builder")], ..WRITE_HELP };

impl RunCommand for DoneArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        self.write.change_task(
            context,
            self.target,
            |editor, id| editor.complete_task(id),
            |result, agent| match result.is_changed {
                true => format!("{} completed by {agent}{}", result.task.id, format_moved_tasks("unblocked", result)),
                false => format!("{} is already done", result.task.id),
            },
        )
    }
}
