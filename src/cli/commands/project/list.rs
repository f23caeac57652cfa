use clap::Args;

use super::WorkspaceArgs;
use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::{HelpSections, WORKSPACE_VARIABLE};
use crate::cli::table::{Cell, Table};
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::document::Dir;
use crate::error::Result;
use crate::operations::list::{self, ProjectRow, ProjectScope};
use crate::workspace;

/// List the projects of a workspace or container
///
/// Nested projects are listed by their path under `projects/`. Archives and code repos are not searched.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ProjectListArgs {
    /// List the projects of the whole container and of INTERNOS_WORKSPACE
    #[arg(long, conflicts_with = "workspace")]
    all: bool,
    #[command(flatten)]
    workspace: WorkspaceArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("List the projects of all workspaces", "git internos project list --all")],
    files: &[("projects/*/PROJECT.md", "See git-internos-project-files(5).")],
    environment: &[WORKSPACE_VARIABLE],
    ..HelpSections::EMPTY
};

impl RunCommand for ProjectListArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let environment = context.discover_environment()?.ensure_state_checkout(&context.get_home_listener())?;
        let listing = list::list_projects(&match self.workspace.workspace {
            Some(name) => workspace::list_projects(&environment.select_workspace(Some(&name))?),
            None if self.all => list::select_projects(&environment, ProjectScope::All),
            None => list::select_projects(&environment, ProjectScope::Nearest),
        });
        listing.read_errors.iter().for_each(|error| context.ui.print_error_as_warning(error));
        let empty_message = "No projects. `git internos project create NAME` creates one.";
        context.ui.print_list(self.format.get_or_text(), &listing.rows, empty_message, build_table)?;
        Ok(ExitStatus::SUCCESS)
    }
}

fn build_table(rows: &[ProjectRow]) -> Table {
    let first_column = usize::from(rows.iter().all(|row| row.workspace == rows[0].workspace));
    let mut table =
        Table::new(&["WORKSPACE", "PROJECT", "STATUS", "OWNER", "WORKSTREAMS", "OBJECTIVE"][first_column..]);
    for ProjectRow { workspace, project, status, owner, workstream_count: workstreams, objective, .. } in
        rows.iter().cloned()
    {
        let workspace = workspace.map(|path| Dir::from_root(path).get_name());
        let cells = [workspace, Some(project), status, owner, Some(workstreams.to_string()), objective];
        table.add_row(cells.into_iter().skip(first_column).map(Cell::from_optional));
    }
    table
}
