use clap::Args;

use super::WorkspaceArgs;
use crate::cli::archive_output;
use crate::cli::arguments::{FormatArgs, complete_names};
use crate::cli::help_sections::{HelpSections, WORKSPACE_VARIABLE};
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::operations::archive;
use crate::text::SingleLine;
use crate::workspace::{Environment, Project, ProjectName};

/// Mark a project as archived and move it to the archive
///
/// Sets `status: archived`, the date and the outcome in PROJECT.md, and moves the whole directory to
/// `projects/archived/NAME/`. A nested project moves to `archived/` in the enclosing project. Nothing is deleted or
/// committed.
///
/// The command fails if the project has workstreams, nested projects or worktrees, or if git would ignore its tracked
/// files in the archive. Files that git ignored stay ignored.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ProjectArchiveArgs {
    /// Path of the project under projects/
    #[arg(add = complete_names(list_project_names))]
    name: ProjectName,
    /// Outcome to record in PROJECT.md
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<SingleLine>,
    #[command(flatten)]
    workspace: WorkspaceArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Archive a project", "git internos project archive shop -m \"launched in March\"")],
    exit_codes: &[
        (4, "No project has that name."),
        (
            5,
            "The project has workstreams, nested projects or worktrees, git would ignore its files, or the name is ambiguous.",
        ),
    ],
    files: &[("projects/archived/", "See git-internos-project-files(5).")],
    environment: &[WORKSPACE_VARIABLE],
    ..HelpSections::EMPTY
};

impl RunCommand for ProjectArchiveArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let (workspace, outcome) = (self.workspace.workspace.as_deref(), self.message.as_ref());
        let result = archive::archive_project(
            &context.discover_environment()?,
            &self.name,
            workspace,
            outcome,
            context.get_local_date(),
        )?;
        archive_output::print_archive_result(context, self.format, &result)
    }
}

fn list_project_names(environment: &Environment) -> Result<Vec<String>> {
    let projects = environment.list_projects_in_scope().into_iter().filter(Project::has_marker);
    Ok(projects.map(|project| project.get_name()).collect())
}
