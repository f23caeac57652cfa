use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueHint};

use super::ThreadArgs;
use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::HelpSections;
use crate::cli::input::read_text;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::text::{SingleLine, format_truncated_list};
use crate::thread::{NewEntryRequest, Role, StepId, ThreadStep, variables};

/// Append an entry to a thread
///
/// The entry gets its number and timestamp under a lock, so agents can append concurrently. The body, at most 8 MiB, is
/// stored byte for byte and is never parsed for entries or steps. Existing content of the file is never changed.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS, group = ArgGroup::new("text").args(["body", "body_file"]).required(true))]
pub struct ThreadAppendArgs {
    #[command(flatten)]
    thread: ThreadArgs,
    /// Role of the entry's author; use `user` for your own answer
    #[arg(long)]
    role: Role,
    /// Title of the entry, on one line
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    title: SingleLine,
    /// Read the body from FILE; - is standard input
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    body_file: Option<PathBuf>,
    /// Text of the body; - is standard input
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    /// A next step, as 'text -> @role', 'text -> @user' or '-> @done'; repeat the flag for concurrent steps
    #[arg(long, value_name = "STEP", required = true, allow_hyphen_values = true)]
    next: Vec<ThreadStep>,
    /// Close only this step, such as 3.1 [default: every open step of the role]
    #[arg(long, value_name = "ID")]
    step: Option<StepId>,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        (
            "Report findings and assign steps to two roles",
            "git internos thread append slow-login --role scout --title Findings \\\n  --body-file notes.md --next 'fix it -> @dev' --next 'time it -> @qa'",
        ),
        (
            "Answer a question as the user",
            "git internos thread append slow-login --role user --title Answer \\\n  --body 'Keep the old API.' --next 'continue -> @dev'",
        ),
    ],
    exit_codes: &[super::NOT_FOUND_EXIT_CODE, super::AMBIGUOUS_EXIT_CODE],
    files: super::THREAD_FILES,
    environment: &[(variables::STEP_ID, "The default of --step for the thread and role that `thread run` started.")],
    ..HelpSections::EMPTY
};

impl RunCommand for ThreadAppendArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let (_, thread) = self.thread.find_thread(context)?;
        let body_file = self.body_file.as_deref().map(|path| context.find_input_path(path));
        let body = read_text(body_file.as_deref(), self.body)?.unwrap_or_default();
        let step = self.step.or_else(|| thread.get_assigned_step(&self.role, |name| context.get_path_var(name)));
        let entry = NewEntryRequest { role: self.role, title: self.title, body, next_steps: self.next, step };
        let result = thread.append_entry(&entry, &context.get_local_time())?;
        super::print_diagnostics(context, &result.findings);
        if !result.awaited_roles.is_empty() && !entry.role.is_user() {
            let (role, awaited_roles) = (&entry.role, format_truncated_list(&result.awaited_roles));
            context.ui.print_warning(format_args!(
                "{role} had no open step, so this entry closes none; open: {awaited_roles}"
            ));
        }
        context.ui.print_result(self.format.get_or_text(), &result, |result| {
            let separator = if result.closed_steps.is_empty() { "" } else { ", which closes " };
            format!("Appended entry {}{separator}{}", result.number, format_truncated_list(&result.closed_steps))
        })?;
        Ok(ExitStatus::SUCCESS)
    }
}
