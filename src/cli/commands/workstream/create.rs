use std::path::Path;

use clap::Args;
use serde::Serialize;

use crate::cli::arguments::{FormatArgs, ProjectArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::document::paths::serialize_lossy;
use crate::error::Result;
use crate::text::{SingleLine, quote_for_shell};
use crate::workspace::status::StatusFields;
use crate::workspace::{NewWorkstream, ThreadId, Workstream, WorkstreamName, brief, files};

/// Create a workstream and print the opening message for its chat thread
///
/// Atomically creates `workstreams/NAME/` with BRIEF.md, STATUS.md, MEMORY.md, DECISIONS.md, STAKEHOLDERS.md,
/// RESOURCES.md and `docs/`. It commits nothing.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct WorkstreamCreateArgs {
    /// Name of the workstream's directory in workstreams/
    name: WorkstreamName,
    /// Chat thread to bind, as platform:id [default: claude-code:projects/PROJECT/workstreams/NAME]
    #[arg(long, value_name = "ID")]
    thread_id: Option<ThreadId>,
    /// One-line objective for BRIEF.md
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    goal: Option<SingleLine>,
    /// Owner of the workstream [default: git's user.name]
    #[arg(long, value_name = "TEXT")]
    owner: Option<SingleLine>,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[(
        "Create a workstream for a Discord thread",
        "git internos workstream create auth --thread-id discord:42 --goal \"Fix login\"",
    )],
    exit_codes: &[
        (1, "The workstream exists, or its files cannot be written."),
        (5, "The thread id is already bound."),
    ],
    files: &[("workstreams/NAME/", "See git-internos-workstream-files(5).")],
    ..HelpSections::EMPTY
};

#[derive(Serialize)]
struct WorkstreamCreateOutput<'a> {
    workstream: &'a WorkstreamName,
    project: String,
    thread_id: String,
    #[serde(serialize_with = "serialize_lossy")]
    path: &'a Path,
    message: String,
}

impl RunCommand for WorkstreamCreateArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let request = NewWorkstream { name: self.name, thread_id: self.thread_id, goal: self.goal, owner: self.owner };
        let workstream = self
            .project
            .write_state(context, |environment| Workstream::create(environment, &request, context.get_local_date()))?;
        let thread_id = brief::parse_thread_id(&workstream.read_text(files::BRIEF)?).unwrap_or_default();
        let project = workstream.project.get_name();
        let message = format!(
            "Workstream {} of {project} starts in this thread.\nGoal: {}\nOwner: {}\nAgents load its context with: git internos recall --thread-id {}",
            request.name,
            request.goal.as_ref().map_or("TBD", SingleLine::as_str),
            StatusFields::parse(&workstream.read_text(files::STATUS)?).owner.unwrap_or_default(),
            quote_for_shell(&thread_id),
        );
        context.ui.print_note(format_args!("Created {}", workstream.path().display()));
        let output =
            WorkstreamCreateOutput { workstream: &request.name, project, thread_id, path: workstream.path(), message };
        context.ui.print_result(self.format.get_or_text(), &output, |output| output.message.clone())?;
        let name = quote_for_shell(request.name.as_str());
        context.ui.print_hint(format_args!("`git internos start {name}` creates its worktree and task"));
        Ok(ExitStatus::SUCCESS)
    }
}
