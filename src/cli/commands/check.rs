use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use jiff::Timestamp;
use serde::Serialize;

use crate::cli::arguments::{Format, FormatArgs, complete_workstream_names};
use crate::cli::help_sections::{HelpSections, WORKSPACE_VARIABLE};
use crate::cli::{Context, ExitStatus, RunCommand, commit_check};
use crate::diagnostic::{Diagnostic, Reason, Severity};
use crate::document::paths::{display_relative, serialize_lossy};
use crate::error::{Error, Result};
use crate::operations::check::{self, CheckFinding, CheckOptions, CheckResult, CheckScope, RolloutLists, STALE_DAYS};
use crate::text::format_count;
use crate::workspace::{Environment, WorkstreamName, size};

/// Validate projects and workstreams
///
/// Reports missing files; missing, malformed and duplicate thread ids; files over the pre-commit hook's size limits;
/// stale STATUS.md files; worktree declarations that do not match git; and workstreams without a task. It changes
/// nothing, and skips archives and code repositories.
///
/// Each finding has a stable code, a `path:line` and a remedy; git-internos-findings(5) lists them. A warning fails
/// the check and a notice does not.
///
/// If the content of a STATUS.md matches HEAD, its age is that of the commit that last changed it, so a fresh clone
/// gives the same result as the original. Otherwise its age is taken from its modification time.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct CheckArgs {
    /// A workstream, project, workspace or container [default: the current project, else the current workspace or container]
    #[arg(value_hint = ValueHint::DirPath)]
    path: Option<PathBuf>,
    /// Alternative to the PATH argument
    #[arg(long, value_name = "DIR", conflicts_with = "path", value_hint = ValueHint::DirPath, display_order = 900)]
    project: Option<PathBuf>,
    /// Run only the pre-commit hook's checks, on the staged changes
    #[arg(long, conflicts_with_all = ["workstream", "stale_days", "rollout"])]
    staged: bool,
    /// Check only this workstream, by name or directory, and none of its project's files
    #[arg(long, value_name = "NAME", conflicts_with = "rollout", add = complete_workstream_names())]
    workstream: Option<String>,
    /// Report a warning for a STATUS.md that has not changed for more than N days [default: a notice after 3]
    #[arg(long, value_name = "N")]
    stale_days: Option<usize>,
    /// Also list the workstreams that have no valid thread id, incomplete identity fields or no task
    #[arg(long)]
    rollout: bool,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Check the current project", "git internos check"),
        ("Fail when any status in a workspace is a week old", "git internos check ~/workspace --stale-days 7"),
        ("Test whether a commit would be refused", "git internos check --staged"),
        ("List the workstreams that are not fully set up", "git internos check --rollout"),
    ],
    exit_codes: &[
        (0, "No warning; there may be notices."),
        (1, "There are warnings, or the commit would be refused."),
        (2, "Wrong usage, or the path is not a project, workspace or container."),
        (4, "No workstream has that name."),
    ],
    environment: &[WORKSPACE_VARIABLE],
    settings: &[
        &STALE_DAYS,
        &size::STATUS_MAX_LINES,
        &size::STATUS_MAX_BYTES,
        &size::STATUS_DATED_HEADINGS,
        &size::MEMORY_MAX_LINES,
        &size::MEMORY_NOTICE_LINES,
        &size::MEMORY_MAX_BYTES,
        &size::EXTRA_FILES,
    ],
    ..HelpSections::EMPTY
};

#[derive(Serialize)]
struct CheckOutput<'a> {
    #[serde(rename = "projects")]
    project_count: usize,
    #[serde(rename = "workstreams")]
    workstream_count: usize,
    #[serde(rename = "warnings")]
    warning_count: usize,
    #[serde(rename = "notices")]
    notice_count: usize,
    findings: Vec<FindingOutput<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rollout: Option<&'a RolloutLists>,
}

#[derive(Serialize)]
struct FindingOutput<'a> {
    code: &'static str,
    level: &'static str,
    project: &'a str,
    workstream: Option<&'a WorkstreamName>,
    #[serde(serialize_with = "serialize_lossy")]
    path: Option<PathBuf>,
    line: Option<usize>,
    message: String,
    #[serde(rename = "remedy")]
    hint: Option<String>,
}

impl<'a> From<&'a CheckFinding> for FindingOutput<'a> {
    fn from(CheckFinding { project, workstream, diagnostic }: &'a CheckFinding) -> Self {
        Self {
            code: diagnostic.reason.get_code(),
            level: diagnostic.severity.as_str(),
            project,
            workstream: workstream.as_ref(),
            path: diagnostic.path.clone(),
            line: diagnostic.line,
            message: diagnostic.reason.to_string(),
            hint: diagnostic.format_hint(),
        }
    }
}

impl RunCommand for CheckArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let caller_environment = context.discover_environment()?;
        let explicit_environment = self
            .path
            .as_deref()
            .or(self.project.as_deref())
            .map(|dir| context.discover_environment_at(dir))
            .transpose()?;
        if self.staged {
            let report = commit_check::check_pending_commit(
                context,
                explicit_environment.as_ref().unwrap_or(&caller_environment),
            )?;
            context.ui.print_result(self.format.get_or_text(), &report, commit_check::render_commit_report)?;
            return Ok(if report.is_blocking() { ExitStatus::FINDINGS } else { ExitStatus::SUCCESS });
        }
        let caller_environment = caller_environment.ensure_state_checkout(&context.get_home_listener())?;
        let explicit_environment = explicit_environment
            .map(|environment| environment.ensure_state_checkout(&context.get_home_listener()))
            .transpose()?;
        let options = CheckOptions { stale_days: self.stale_days, now: Timestamp::now() };
        let result = check::check_scope(
            &self.resolve_scope(context, &caller_environment, explicit_environment.as_ref())?,
            &caller_environment,
            options,
        );
        let rollout = self.rollout.then_some(&result.rollout);
        let warnings = result.count_findings(Severity::Warning);
        match self.format.get_or_text() {
            Format::Text => context.ui.print_text(&render_check_result(&result, rollout, &caller_environment.cwd))?,
            Format::Json => context.ui.print_json(&CheckOutput {
                project_count: result.project_count,
                workstream_count: result.workstream_count,
                warning_count: warnings,
                notice_count: result.count_findings(Severity::Notice),
                findings: result.findings.iter().map(FindingOutput::from).collect(),
                rollout,
            })?,
        }
        Ok(if warnings > 0 { ExitStatus::FINDINGS } else { ExitStatus::SUCCESS })
    }
}

impl CheckArgs {
    fn resolve_scope(
        &self,
        context: &Context,
        caller_environment: &Environment,
        explicit_environment: Option<&Environment>,
    ) -> Result<CheckScope> {
        let environment = explicit_environment.unwrap_or(caller_environment);
        match self.workstream.as_deref() {
            Some(dir) if dir.contains('/') || matches!(dir, "." | "..") => {
                let environment = context.discover_environment_at(&environment.cwd.join(dir))?;
                let workstream = CheckScope::find_workstream_at_cwd(&environment)?.ok_or_else(|| {
                    Error::usage(format!("{dir} is not a workstream")).with_hint("pass a subdirectory of workstreams/")
                })?;
                Ok(CheckScope::from_workstream(&environment, workstream))
            }
            Some(name) => {
                Ok(CheckScope::from_workstream(environment, environment.get_project()?.get_workstream(&name.parse()?)?))
            }
            None => match explicit_environment.map(CheckScope::find_workstream_at_cwd).transpose()?.flatten() {
                Some(workstream) => Ok(CheckScope::from_workstream(environment, workstream)),
                None => CheckScope::discover(environment),
            },
        }
    }
}

fn render_check_result(result: &CheckResult, rollout: Option<&RolloutLists>, cwd: &Path) -> String {
    let mut text = String::new();
    for CheckFinding { diagnostic, .. } in &result.findings {
        let path = diagnostic.path.as_ref().map(|path| display_relative(path, cwd).to_string().into());
        text.push_str(&Diagnostic { path, ..diagnostic.clone() }.render());
    }
    if let Some(RolloutLists { unbound_workstreams, unidentified_workstreams, untagged_workstreams }) = rollout {
        let lists = [
            ("Unbound", unbound_workstreams),
            ("Incomplete identity", unidentified_workstreams),
            ("Missing tags", untagged_workstreams),
        ];
        for (title, names) in lists {
            text.push_str(&format!("\n{title}:{}\n", if names.is_empty() { " none" } else { "" }));
            text.extend((1..).zip(names).map(|(number, name): (usize, _)| format!("  {number}. {name}\n")));
        }
    }
    let separator = if text.is_empty() { "" } else { "\n" };
    let [workstreams, projects, warnings, notices] = [
        format_count(result.workstream_count, "workstream"),
        format_count(result.project_count, "project"),
        format_count(result.count_findings(Severity::Warning), "warning"),
        format_count(result.count_findings(Severity::Notice), "notice"),
    ];
    text + &format!("{separator}Checked {workstreams} in {projects}: {warnings}, {notices}.")
}
