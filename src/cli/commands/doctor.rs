use clap::Args;
use indicatif::HumanBytes;

use super::setup::man;
use crate::cli::bus_arguments::{BusArgs, ENVIRONMENT, FILES};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::diagnostic::Diagnostic;
use crate::error::{ErrorKind, Result};
use crate::operations::doctor::{DoctorReport, InstallationStatus, diagnose_workspace};
use crate::text::format_count;

/// Diagnose the bus store, hooks, man pages, layout and harness
///
/// The harness is the program that runs an agent. This command modifies nothing, and prints a remedy for each finding.
/// The exit status is nonzero only if the bus store cannot be used.
#[derive(Args, Debug)]
#[command(after_long_help = NOTES)]
pub struct DoctorArgs {
    #[command(flatten)]
    bus: BusArgs,
}

const NOTES: HelpSections = HelpSections {
    examples: &[("Diagnose why agents are missing from `ls`", "git internos doctor")],
    exit_codes: &[
        (0, "The bus can be used."),
        (3, "The store is damaged, not a bus store, in a newer format, or not writable."),
    ],
    files: FILES,
    environment: ENVIRONMENT,
    ..HelpSections::EMPTY
};

impl RunCommand for DoctorArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let environment = context.discover_environment()?;
        let (bus, format) = self.bus.open_bus(context, &environment, None)?;
        let installation = InstallationStatus {
            binary_lookup: super::hooks::detect_binary_lookup(context),
            has_man_page: man::is_page_found(),
        };
        let report = diagnose_workspace(&environment, &bus, installation);
        context.ui.print_result(format, &report, render_report)?;
        Ok(if report.error.is_some() {
            ExitStatus(ErrorKind::Unavailable.get_exit_code())
        } else {
            ExitStatus::SUCCESS
        })
    }
}

fn render_report(report: &DoctorReport) -> String {
    let store = match (&report.error, report.db_size_bytes) {
        (Some(_), _) => "unusable".to_owned(),
        (None, None) => "not created yet".to_owned(),
        (None, Some(bytes)) => {
            format!("valid, {} KB, {}", bytes.div_ceil(1024), format_count(report.agents.len(), "agent"))
        }
    };
    let session = report.session_id.as_ref().map(|id| format!(", session {id}")).unwrap_or_default();
    let process = if report.pid == 0 { String::new() } else { format!(", process {}", report.pid) };
    let mut lines = vec![
        format!("workspace  {}", report.workspace),
        format!("layout     {} at {}", report.layout, report.project.as_ref().unwrap_or(&report.cwd)),
        format!("store      {} ({store})", report.db_path.as_deref().unwrap_or("none")),
        format!("trash      {}", HumanBytes(report.trash_bytes)),
        format!("harness    {}{session}{process}", report.harness),
        String::new(),
    ];
    let findings: String = report.findings.iter().map(Diagnostic::render).collect();
    lines.push(if findings.is_empty() { "No problems found.".to_owned() } else { findings });
    lines.join("\n")
}
