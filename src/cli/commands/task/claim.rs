use clap::Args;

use super::shared::{EXIT_TASK_NOT_FOUND, TargetArgs, WRITE_HELP, WriteArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;

/// Claim a task for one agent
///
/// The status backlog or todo changes to in_progress. If several agents claim a task concurrently, exactly one
/// succeeds. A task with incomplete dependencies cannot be claimed.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ClaimArgs {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    write: WriteArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Claim a task", "git internos task claim TASK-001 @builder")],
    exit_codes: &[
        (1, "The task is done, or its status is unknown."),
        EXIT_TASK_NOT_FOUND,
        (5, "The task is already claimed or has incomplete dependencies, or TICK.md is invalid."),
    ],
    ..WRITE_HELP
};

impl RunCommand for ClaimArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        self.write.change_task(
            context,
            self.target,
            |editor, id| editor.claim_task(id),
            |result, agent| format!("{} claimed by {agent}: {}", result.task.id, result.task.title),
        )
    }
}
