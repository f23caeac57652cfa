use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueHint};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::ThreadArgs;
use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::{Error, Result};
use crate::thread::{Role, RunnerEvent, ThreadRunner, variables};

/// Run an agent for each open step, until the thread is done or needs the user
///
/// All open steps run concurrently. When their agents have exited, the newly opened steps run next. A step for `@user`
/// does not block the steps of other roles.
///
/// `sh` runs COMMAND in the current directory, with the prompt on standard input and in `$1`. Its output is redirected
/// to standard error. The run stops if an agent fails, appends no entry or changes an earlier entry. After a failure or
/// an interruption, the same command resumes from the open steps.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ThreadRunArgs {
    #[command(flatten)]
    thread: ThreadArgs,
    /// The shell command that starts one agent
    #[arg(long, value_name = "COMMAND", value_hint = ValueHint::CommandString, value_parser = NonEmptyStringValueParser::new())]
    agent: String,
    /// The first agent's role, used while the thread has no entry
    #[arg(long)]
    role: Option<Role>,
    /// Stop after starting this many agents
    #[arg(long, value_name = "N", default_value = "20")]
    max_steps: NonZeroUsize,
    /// Maximum number of concurrent agents
    #[arg(long, short, value_name = "N", default_value = "8")]
    jobs: NonZeroUsize,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Run a new thread", "git internos thread run slow-login --role scout --agent 'claude -p'"),
        (
            "Run a different script for each role",
            "git internos thread run slow-login --agent './agents/\"$INTERNOS_ROLE\"'",
        ),
    ],
    exit_codes: &[
        (0, "The thread is done, or waits for the user."),
        (1, "An agent failed or appended nothing, the step limit was reached, or the run was interrupted."),
        super::NOT_FOUND_EXIT_CODE,
        (5, "Another run of the thread is in progress, or several threads have that slug."),
    ],
    files: super::THREAD_FILES,
    environment: &[
        (variables::THREAD, "Set for the agent: the thread's directory, which every thread command takes as SLUG."),
        (variables::ROLE, "Set for the agent: its role."),
        (variables::STEP, "Set for the agent: the text of its step."),
        (variables::STEP_ID, "Set for the agent: the id of its step, or empty for the first step of a thread."),
        (variables::PROMPT, "Set for the agent: the full prompt."),
    ],
    ..HelpSections::EMPTY
};

impl RunCommand for ThreadRunArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let (_, thread) = self.thread.find_thread(context)?;
        let interrupt_flag = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, interrupt_flag.clone()).map_err(|cause| Error::from_cause(&cause))?;
        }
        let runner = ThreadRunner {
            agent_command: &self.agent,
            cwd: &context.get_cwd()?,
            first_role: self.role,
            max_steps: self.max_steps.get(),
            max_jobs: self.jobs.get(),
            interrupt_flag: &interrupt_flag,
        };
        let status = runner.run(&thread, |event| match event {
            RunnerEvent::AgentStarted(step) => {
                context.ui.print_note(format_args!("Starting {}: {}", step.role, step.text))
            }
            RunnerEvent::StepClosedEarly(step) => {
                context.ui.print_warning(format_args!(
                    "a later entry closed this step before an agent was started on it: {step}"
                ));
                context.ui.print_hint("if the step is still needed, assign it again with `git internos thread append`");
            }
            RunnerEvent::Diagnostic(diagnostic) => super::print_diagnostics(context, std::slice::from_ref(diagnostic)),
        })?;
        context.ui.print_result(self.format.get_or_text(), &status, super::next::render_status)?;
        Ok(ExitStatus::SUCCESS)
    }
}
