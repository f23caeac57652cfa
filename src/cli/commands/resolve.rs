use clap::Args;
use serde_json::json;

use crate::cli::arguments::{Format, FormatArgs, NamedWorkstreamArgs};
use crate::cli::help_sections::{HelpSections, WORKSPACE_VARIABLE};
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::workspace::{ResolvedSelector, Workstream, brief, files};

/// Print the directory of a workstream
///
/// Matching is exact, and uses the first of these that applies: the name or flag; the workstream directory that contains
/// the current directory; a BRIEF.md that declares this worktree's `dir:`; a BRIEF.md that declares the checked-out
/// `branch:`. The printed directory is in home, the checkout that holds the project's state files.
///
/// A thread id identifies a chat thread, such as discord:42. It is compared with the `thread_id` and `thread_id_*`
/// fields in the project, its workspace, the other workspaces of its container and those in INTERNOS_WORKSPACE. Code
/// repositories are not searched, and an archived workstream matches only an id that ends in
/// `/workstreams/archived/NAME`. If the id is a project's `primary_thread`, or its workstreams share the id as an inbox,
/// the project's directory is printed.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ResolveArgs {
    #[command(flatten)]
    workstream: NamedWorkstreamArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Change to the workstream of a chat thread", "cd \"$(git internos resolve --thread-id discord:42)\"")],
    exit_codes: &[(4, "No workstream matches."), (5, "Several workstreams match.")],
    files: &[("workstreams/*/BRIEF.md", "Each workstream's thread ids, worktrees and branches.")],
    environment: &[WORKSPACE_VARIABLE],
    ..HelpSections::EMPTY
};

impl RunCommand for ResolveArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let workstream_args = self.workstream.into_workstream_args();
        let selector = workstream_args.to_selector();
        let (project, workstream) =
            match workstream_args.project.load_environment_with_state(context)?.resolve_selector(&selector)? {
                ResolvedSelector::Workstream(workstream) => (workstream.project.clone(), Some(workstream)),
                ResolvedSelector::Project(project) => (project, None),
            };
        let path = workstream.as_ref().map_or(project.root(), Workstream::path);
        match self.format.get_or_text() {
            Format::Text => context.ui.print_path(path)?,
            Format::Json => context.ui.print_json(&json!({
                "workstream": workstream.as_ref().map(|workstream| &workstream.name),
                "project": project.get_name(),
                "thread_id": match &workstream {
                    Some(workstream) => brief::parse_thread_id(&workstream.read_text(files::BRIEF)?),
                    None => selector.thread_id.map(|id| id.to_string()),
                },
                "path": path.to_string_lossy(),
            }))?,
        }
        Ok(ExitStatus::SUCCESS)
    }
}
