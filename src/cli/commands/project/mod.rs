mod archive;
mod create;
mod list;

use std::path::PathBuf;

use clap::{Args, Subcommand};

use crate::cli::arguments::complete_names;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::document::Dir;
use crate::error::Result;
use crate::workspace::Environment;

/// Create, list and archive the projects of a workspace
///
/// A workspace is a directory that contains `projects/`, and a container is a directory of workspaces. Projects nest to
/// any depth. A single repository needs no workspace: `git internos init` makes it a project.
#[derive(Args, Debug)]
#[command(arg_required_else_help = true)]
pub struct ProjectCommand {
    #[command(subcommand)]
    subcommand: ProjectSubcommand,
}

#[derive(Subcommand, Debug)]
enum ProjectSubcommand {
    Create(create::ProjectCreateArgs),
    List(list::ProjectListArgs),
    Archive(archive::ProjectArchiveArgs),
}

#[derive(Args, Debug)]
struct WorkspaceArgs {
    /// Workspace, by directory name or path [default: the one that contains the current directory]
    #[arg(long, value_name = "NAME", add = complete_names(list_workspace_names))]
    workspace: Option<PathBuf>,
}

impl RunCommand for ProjectCommand {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        match self.subcommand {
            ProjectSubcommand::Create(args) => args.run(context),
            ProjectSubcommand::List(args) => args.run(context),
            ProjectSubcommand::Archive(args) => args.run(context),
        }
    }
}

fn list_workspace_names(environment: &Environment) -> Result<Vec<String>> {
    Ok(environment.list_workspaces().iter().map(|path| Dir::from_root(path).get_name()).collect())
}
