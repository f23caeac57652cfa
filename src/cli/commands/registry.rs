use std::path::PathBuf;

use clap::{Args, ValueHint};
use jiff::Timestamp;

use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::{HelpSections, WORKSPACE_VARIABLE};
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::document::paths::display_relative;
use crate::error::Result;
use crate::operations::check::registry::{RegistryPlan, RegistryResult, RegistryState};
use crate::text::format_count;

/// Write REGISTRY.md, the list of a workspace's workstreams
///
/// Lists each workstream with its thread id, phase, owner and health, sorted by project and name. The health is
/// `unbound` if the thread id is missing or malformed, `incomplete` if one of the six required files or an identity field
/// (project, workstream, owner, created) is missing, and otherwise `healthy`. Archives and code repositories are skipped.
///
/// A file that would differ only in its timestamp is not rewritten, and a REGISTRY.md that was not generated is never
/// replaced.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct RegistryArgs {
    /// A workspace or container, or a directory in one [default: the current directory]
    #[arg(value_hint = ValueHint::DirPath)]
    path: Option<PathBuf>,
    /// Alternative to the PATH argument
    #[arg(long, value_name = "DIR", conflicts_with = "path", value_hint = ValueHint::DirPath, display_order = 900)]
    project: Option<PathBuf>,
    /// Write nothing; show the diff and fail if a registry is out of date
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Refresh the registry of the current workspace", "git internos registry"),
        ("Fail in CI if a registry is out of date", "git internos registry --check"),
    ],
    exit_codes: &[
        (0, "Success, regardless of the workstreams' health."),
        (1, "With --check, a registry is missing or out of date."),
        (2, "Wrong usage, or the path is not a project, workspace or container."),
        (5, "An existing REGISTRY.md was not generated."),
    ],
    files: &[
        ("WORKSPACE/projects/REGISTRY.md", "One for each workspace."),
        ("CONTAINER/REGISTRY.md", "The index of a container's workspaces."),
        ("PROJECT/REGISTRY.md", "For a project outside any workspace."),
    ],
    environment: &[WORKSPACE_VARIABLE],
    ..HelpSections::EMPTY
};

impl RunCommand for RegistryArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let environment = self
            .path
            .as_deref()
            .or(self.project.as_deref())
            .map_or_else(|| context.discover_environment(), |dir| context.discover_environment_at(dir))?;
        let environment = environment.ensure_state_checkout(&context.get_home_listener())?;
        let plan = RegistryPlan::discover(&environment)?;
        plan.read_errors.iter().for_each(|error| context.ui.print_error_as_warning(error));
        let registries = if self.check { plan.compare_files()? } else { plan.write_files(Timestamp::now())? };
        let cwd = context.get_cwd()?;
        let format_status = |RegistryResult { path, state, workstream_count: workstreams, diff }: &RegistryResult| {
            let (path, workstreams) = (display_relative(path, &cwd), format_count(*workstreams, "workstream"));
            match state {
                RegistryState::Current => format!("{path} is up to date: {workstreams}\n"),
                RegistryState::Written => format!("Wrote {path}: {workstreams}\n"),
                RegistryState::Outdated => format!("--- {path}\n+++ {path}\n{}", diff.as_deref().unwrap_or_default()),
            }
        };
        context.ui.print_result(self.format.get_or_text(), &registries, |registries| {
            registries.iter().map(format_status).collect()
        })?;
        if registries.iter().any(|registry| registry.state == RegistryState::Outdated) {
            context.ui.print_hint("run the command without --check to update the file");
            return Ok(ExitStatus::FINDINGS);
        }
        Ok(ExitStatus::SUCCESS)
    }
}
