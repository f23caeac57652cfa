use clap::Args;

use super::shared::{TargetArgs, WRITE_HELP, WriteArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;

/// Add a note to a task's history
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS, override_usage = "git internos task comment [OPTIONS] --note <TEXT> <ID> [AGENT]")]
pub struct CommentArgs {
    #[command(flatten)]
    target: TargetArgs,
    /// Text of the note, which may have several lines
    #[arg(short, long, short_alias = 'm', alias = "message", value_name = "TEXT", allow_hyphen_values = true)]
    note: String,
    #[command(flatten)]
    write: WriteArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Add a note", "git internos task comment TASK-001 @builder -n \"The refresh path is untested\"")],
    ..WRITE_HELP
};

impl RunCommand for CommentArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        self.write.change_task(
            context,
            self.target,
            |editor, id| editor.add_comment(id, &self.note),
            |result, agent| format!("{} has a new comment by {agent}", result.task.id),
        )
    }
}
