use clap::Args;

use super::shared::{
    EXIT_TASK_NOT_FOUND, EXIT_UNSAFE_FILE, TargetArgs, WRITE_HELP, WriteArgs, complete_statuses, format_moved_tasks,
};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::tasks::TaskStatus;

/// Reopen a task that is done
///
/// Incomplete tasks that depend on the reopened task change to blocked.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ReopenArgs {
    #[command(flatten)]
    target: TargetArgs,
    /// New status: reopened, backlog, todo or in_progress
    #[arg(short, long, default_value = "reopened", add = complete_statuses())]
    status: TaskStatus,
    /// Reason, recorded in the history
    #[arg(short, long, short_alias = 'm', alias = "message", value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    #[command(flatten)]
    write: WriteArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[(
        "Reopen a task with a reason",
        "git internos task reopen TASK-001 @ana -n \"The rollback is missing\"",
    )],
    exit_codes: &[(1, "The task is not done."), EXIT_TASK_NOT_FOUND, EXIT_UNSAFE_FILE],
    ..WRITE_HELP
};

impl RunCommand for ReopenArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        self.write.change_task(
            context,
            self.target,
            |editor, id| editor.reopen_task(id, self.status, self.note.as_deref()),
            |result, agent| format!("{} reopened by {agent}{}", result.task.id, format_moved_tasks("blocked", result)),
        )
    }
}
