use clap::Args;

use crate::cli::arguments::{FormatArgs, ProjectArgs};
use crate::cli::help_sections::{HelpSections, WORKSPACE_VARIABLE};
use crate::cli::table::{Cell, Table};
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::document::Dir;
use crate::error::Result;
use crate::operations::list::{self, ProjectScope, WorkstreamFilter, WorkstreamRow};

/// List workstreams with their phase, owner and thread
///
/// In a project this lists that project's workstreams. At the root of a workspace or container it lists the workstreams
/// of every project under that root.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct WorkstreamListArgs {
    /// List the workstreams of every project in the container and in INTERNOS_WORKSPACE
    #[arg(long, conflicts_with = "project")]
    all: bool,
    /// List archived workstreams instead of active ones
    #[arg(long)]
    archived: bool,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("List the current project's workstreams", "git internos workstream list"),
        ("List all workstreams as JSON", "git internos workstream list --all --json"),
    ],
    files: &[("workstreams/*/BRIEF.md, STATUS.md", "See git-internos-workstream-files(5).")],
    environment: &[WORKSPACE_VARIABLE],
    ..HelpSections::EMPTY
};

impl RunCommand for WorkstreamListArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let environment = self.project.load_environment_with_state(context)?;
        let projects = match &environment.project {
            _ if self.all => list::select_projects(&environment, ProjectScope::All),
            Some(project) if !environment.is_workspace_root() => vec![project.clone()],
            _ => list::select_projects(&environment, ProjectScope::Nearest),
        };
        let (filter, empty_message) = if self.archived {
            (WorkstreamFilter::Archived, "No archived workstreams.")
        } else {
            (WorkstreamFilter::Active, "No workstreams. `git internos start NAME` creates one.")
        };
        let listing = list::list_workstreams(&projects, filter);
        listing.read_errors.iter().for_each(|error| context.ui.print_error_as_warning(error));

        context.ui.print_list(self.format.get_or_text(), &listing.rows, empty_message, |rows| {
            build_table(rows, projects.len())
        })?;
        Ok(ExitStatus::SUCCESS)
    }
}

fn build_table(rows: &[WorkstreamRow], project_count: usize) -> Table {
    let has_several_workspaces = rows.iter().any(|row| row.workspace != rows[0].workspace);
    let first_column = if has_several_workspaces { 0 } else { 2 - usize::from(project_count > 1) };
    let mut table =
        Table::new(&["WORKSPACE", "PROJECT", "WORKSTREAM", "PHASE", "OWNER", "UPDATED", "THREAD"][first_column..]);
    for WorkstreamRow { workspace, project, workstream, status, thread_id, .. } in rows.iter().cloned() {
        let workspace = workspace.map(|path| Dir::from_root(path).get_name());
        let cells = [workspace, Some(project), Some(workstream), status.phase, status.owner, status.updated, thread_id];
        table.add_row(cells.into_iter().skip(first_column).map(Cell::from_optional));
    }
    table
}
