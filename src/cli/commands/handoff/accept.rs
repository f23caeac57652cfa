use std::path::Path;

use clap::Args;

use crate::cli::arguments::{FormatArgs, WorkstreamArgs, complete_names};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::diagnostic::Diagnostic;
use crate::error::{PathContext, Result};
use crate::handoff::{self, AcceptResult};
use crate::workspace::{Environment, WorkstreamSelector};

/// Validate a specialist's reply and its changes to the workstream
///
/// The reply must have every section that the manifest requires, and a status of done, blocked or
/// aborted-binding-mismatch. BRIEF.md, STATUS.md, DECISIONS.md, STAKEHOLDERS.md and RESOURCES.md must be unchanged
/// since `handoff create`. MEMORY.md may only have had lines appended, up to the manifest's limit. No file is modified.
///
/// The coordinator's own `checkpoint`, `status` and `decide` do not count as changes. For a manifest with no baseline, such
/// as one that internOS wrote, the files are compared with HEAD, and a warning says so.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct AcceptArgs {
    /// The handoff's id, or the path that `handoff create` printed
    #[arg(add = complete_names(list_handoff_ids))]
    id: String,
    #[command(flatten)]
    workstream: WorkstreamArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Check a reply", "git internos handoff accept token-review --workstream auth")],
    exit_codes: &[
        (0, "The reply is valid. Its status reports whether the work is complete."),
        (1, "There are findings."),
        (2, "Invalid usage, or the manifest is malformed or would write outside handoffs/."),
        (4, "There is no such handoff or workstream."),
    ],
    files: &[("workstreams/NAME/handoffs/ID.md", "The reply. See git-internos-handoff(5).")],
    ..HelpSections::EMPTY
};

fn list_handoff_ids(environment: &Environment) -> Result<Vec<String>> {
    handoff::list_handoff_ids(&environment.resolve_workstream(&WorkstreamSelector::default())?)
}

impl RunCommand for AcceptArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let path = context.find_input_path(Path::new(&self.id));
        let (environment, workstream) = match path.parent().filter(|_| self.id.contains('/') && path.is_file()) {
            Some(dir) => {
                let environment = Environment::from_dir(&dir.canonicalize().with_path("enter", dir)?)?;
                let workstream = environment.resolve_workstream(&self.workstream.to_selector())?;
                (environment, workstream)
            }
            None => self.workstream.resolve(context)?,
        };
        let name = if path.is_file() { self.id.rsplit('/').next().unwrap_or_default() } else { &self.id };
        let id = name.trim_end_matches(".yml").trim_end_matches(".yaml").parse()?;
        let acceptance = handoff::accept_handoff(&workstream, &id, context.find_session_name(&environment).as_ref())?;
        acceptance.warnings.iter().for_each(|warning| context.ui.print_note(warning.render().trim_end()));
        context.ui.print_result(self.format.get_or_text(), &acceptance, render_acceptance)?;
        Ok(if acceptance.is_accepted { ExitStatus::SUCCESS } else { ExitStatus::FINDINGS })
    }
}

fn render_acceptance(acceptance: &AcceptResult) -> String {
    let AcceptResult { id, reply, findings, .. } = acceptance;
    if acceptance.is_accepted {
        let status = acceptance.status.map(|status| format!(" with the status {status}")).unwrap_or_default();
        return format!("{id} accepted{status}: {}", reply.display());
    }
    format!("{}{id} is not accepted", findings.iter().map(Diagnostic::render).collect::<String>())
}
