use clap::Args;

use crate::cli::arguments::{FormatArgs, StatusFieldArgs, WorkstreamArgs};
use crate::cli::commit_check::render_size_violation;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::{Error, Result};
use crate::operations::checkpoint::{CheckpointRequest, CheckpointResult};
use crate::text::{SingleLine, format_truncated_list};
use crate::workspace::{COMMIT_PREFIX, size};

/// Update a workstream's status, log the session and check file sizes
///
/// Replaces the given fields of STATUS.md as `status` does, sets its `Updated:` and the `last_updated:` of BRIEF.md to
/// today, and appends one line to SESSIONS.md. Then it checks STATUS.md and MEMORY.md against their size limits, as the
/// pre-commit hook does.
///
/// With --commit it commits the workstream's directory and TICK.md in home, the checkout that contains the state files,
/// on its current branch and with the repository's hooks. Other changes, staged or not, are left unchanged. It never
/// pushes. A claim blocks the commit only if it belongs to another agent and covers the workstream's files in home. If
/// the commit fails, run the same command again: within an hour, it adds no second line to SESSIONS.md.
///
/// The commit subject is `internos.commitPrefix`, the workstream's name and the summary. A subject of more than 100
/// characters is truncated, and repeated in the body.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct CheckpointArgs {
    /// Summary of the work, for SESSIONS.md and the commit subject
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<SingleLine>,
    /// Commit only this workstream and TICK.md
    #[arg(long)]
    commit: bool,
    /// Session id for SESSIONS.md [default: the harness's session id, else the agent name, else git's user.name]
    #[arg(long, value_name = "ID")]
    session: Option<SingleLine>,
    /// Unexpected positional argument, parsed only to quote it in the error message
    #[arg(hide = true)]
    unexpected_argument: Option<String>,
    #[command(flatten)]
    fields: StatusFieldArgs,
    #[command(flatten)]
    workstream: WorkstreamArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        (
            "Record progress and the next step",
            "git internos checkpoint -m \"login works\" --phase review --next \"open the PR\"",
        ),
        ("Record and commit", "git internos checkpoint -m \"login works\" --commit"),
    ],
    exit_codes: &[
        (1, "A file exceeds its size limit, or the commit failed. The checkpoint is saved, but not committed."),
        (4, "No workstream is bound to the current directory, or none has that name."),
        (
            5,
            "Several workstreams match, a file contains a merge conflict, home is in a merge or rebase, or --commit is given and home has a detached HEAD.",
        ),
    ],
    files: &[("workstreams/NAME/", "See git-internos-workstream-files(5).")],
    environment: &[(
        "INTERN_SESSION_ID, INTERNOS_AGENT",
        "The default of --session, when the harness sets no session id.",
    )],
    settings: &[
        &size::STATUS_MAX_LINES,
        &size::STATUS_MAX_BYTES,
        &size::MEMORY_MAX_LINES,
        &size::MEMORY_MAX_BYTES,
        &COMMIT_PREFIX,
    ],
};

impl RunCommand for CheckpointArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        if let Some(text) = &self.unexpected_argument {
            return Err(Error::usage(format!("unexpected argument `{text}`"))
                .with_hint("pass the summary with -m, and the workstream with --workstream"));
        }
        let (environment, workstream) = self.workstream.resolve(context)?;
        let caller = context.find_session_name(&environment);
        let session = self.session.or_else(|| caller.clone());
        let checkpoint = CheckpointRequest {
            update: self.fields.into(),
            summary: self.message,
            session,
            caller,
            should_commit: self.commit,
        };
        let result = checkpoint.record(&environment, &workstream, &context.get_local_time())?;
        context.ui.print_result(self.format.get_or_text(), &result, render_checkpoint)?;
        result.findings.iter().for_each(|violation| context.ui.print_note(render_size_violation(violation).trim_end()));
        super::status::report_moved_text(context, result.moved_to.as_deref());
        context.report_skipped_hooks(&result.skipped_hooks);
        if !result.ignored_paths.is_empty() {
            let paths = format_truncated_list(result.ignored_paths.iter().map(|path| path.display()));
            context.ui.print_note(format_args!("Not committed, because git ignores them: {paths}"));
        }
        if result.exceeds_limits() && self.commit {
            context.ui.print_note("The checkpoint is saved, but not committed.");
        }
        Ok(if result.exceeds_limits() { ExitStatus::FINDINGS } else { ExitStatus::SUCCESS })
    }
}

fn render_checkpoint(result: &CheckpointResult) -> String {
    let commit = crate::cli::archive_output::format_commit_line(result.commit.as_deref());
    format!("Checkpoint of {}: {}{commit}", result.workstream, result.entry)
}
