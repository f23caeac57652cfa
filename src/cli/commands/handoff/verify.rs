use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};

use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::{ErrorKind, Result};
use crate::handoff::{self, AllowedRoots, Manifest};

/// Check that a manifest is bound to the workstream that it names
///
/// The specialist runs this before it starts. Four checks run in order until one fails: `workstream_path_exists`,
/// `brief_md_exists`, `thread_id_matches` and `load_required_paths_exist`. A failure is printed to stderr as `FAIL:
/// NAME — DETAIL`. No file is modified.
///
/// A path must resolve inside your project, the manifest's project, their workspace or INTERNOS_WORKSPACE.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct VerifyArgs {
    /// Path of the manifest, or the id of a handoff of the current workstream
    #[arg(value_hint = ValueHint::FilePath)]
    manifest: PathBuf,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Check a manifest", "git internos handoff verify workstreams/auth/handoffs/token-review.yml")],
    exit_codes: &[
        (0, "All four checks pass."),
        (2, "Invalid usage, or the manifest is missing, malformed or would write outside handoffs/."),
        (3, "A binding check failed."),
    ],
    files: &[("workstreams/NAME/handoffs/ID.yml", "See git-internos-handoff(5).")],
    ..HelpSections::EMPTY
};

/// Returns the manifest's path if `argument` is a handoff id and not an existing file.
fn find_manifest_by_id(context: &Context, argument: &Path) -> Option<PathBuf> {
    let id = argument.to_str().filter(|_| !argument.exists())?;
    let workstream = context.discover_environment().ok()?.find_bound_workstream().ok()??;
    handoff::list_handoff_ids(&workstream).ok()?.iter().find(|candidate| *candidate == id)?;
    let build_path = |extension| workstream.path().join(format!("handoffs/{id}.{extension}"));
    ["yml", "yaml"].map(build_path).into_iter().find(|path| path.is_file())
}

impl RunCommand for VerifyArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let path =
            find_manifest_by_id(context, &self.manifest).unwrap_or_else(|| context.find_input_path(&self.manifest));
        let (manifest, environment) = (Manifest::load(&path)?, context.discover_environment()?);
        let result = handoff::verify_manifest(
            &manifest,
            |path| environment.cwd.join(environment.find_input_path(path)),
            &AllowedRoots::discover(&environment, &path)?,
        )?;
        context.ui.print_result(self.format.get_or_text(), &result, |result| {
            result.passed_checks.iter().map(|check| format!("OK: {check}\n")).collect()
        })?;
        let Some(failure) = result.failure else { return Ok(ExitStatus::SUCCESS) };
        context.ui.print_note(format_args!("FAIL: {} — {}", failure.check, failure.error));
        context.ui.print_hint(
            "do not start the work: reply with the status aborted-binding-mismatch, or ask for a new manifest",
        );
        Ok(ExitStatus(ErrorKind::Unavailable.get_exit_code()))
    }
}
