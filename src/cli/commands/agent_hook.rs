use std::ffi::{OsStr, OsString};

use clap::{Args, ValueEnum};

use crate::bus::SHARED_PATHS;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::{Error, Result};
use crate::harness::HookInvocation;
use crate::harness_table::{HookEvent, Integration};
use crate::operations::agent_hooks::CLAIM_ON_EDIT;
use crate::operations::harness_setup::REQUIRE_SETUP_FLAG;

/// Handle one hook event of an agent harness; `setup` installs the hooks
///
/// The command reads the harness's JSON payload from standard input, and replies in that harness's format.
///
/// `start` and `subagent-start` register the agent and send it the output of `recall`. After `compact`, the next
/// `after-tool` sends that output again.
///
/// `before-edit` denies an edit of a file that another live agent has claimed, and names that agent. `after-tool`
/// renews the claim on the edited file, and delivers unread mail and any change to the card session's Current focus.
///
/// `turn-end` extends the turn, once, for an unread question or handoff, or for a STATUS.md or MEMORY.md over its size
/// limit. `end` and `subagent-end` release the agent's claims and name, and `end` adds a line to SESSIONS.md.
///
/// `worktree-create` and `worktree-remove` run `worktree create` and `worktree remove`, with all their checks.
///
/// A failure never stops the agent: it is printed to standard error, and `doctor` reports it for a week.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS, override_usage = "git internos agent-hook HARNESS EVENT [--where-set-up]")]
pub struct AgentHookArgs {
    // Accept any arguments, since harnesses interpret clap's usage-error exit code as "block this action".
    #[arg(value_name = "WORD", help = format_argument_help(), allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<OsString>,
}

fn format_argument_help() -> String {
    let names = Vec::from_iter(Integration::iter().map(|integration| integration.name)).join(", ");
    format!(
        "The harness ({names}), then the event. With {REQUIRE_SETUP_FLAG}, the hook runs only in a project whose \
         `setup` wrote the hooks to your home directory"
    )
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[(
        "Print the context that an agent receives when it starts in this directory",
        "echo '{\"session_id\": \"trial\"}' | git internos agent-hook claude start",
    )],
    exit_codes: &[
        (0, "Succeeded, or failed in a way that must not stop the agent."),
        (1, "The worktree was not created or not removed, or the arguments are invalid."),
        (2, "Never returned, since harnesses treat it as a denial."),
    ],
    files: &[(
        "GIT_COMMON_DIR/internos/agents/",
        "What the hooks have reported to each agent, and each hook's latest failure.",
    )],
    settings: &[&CLAIM_ON_EDIT, &SHARED_PATHS],
    ..HelpSections::EMPTY
};

impl RunCommand for AgentHookArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let invocation = self.parse_invocation(context).ok_or_else(|| {
            let arguments = self.arguments.join(OsStr::new(" "));
            Error::failed(format!("agent-hook: expected a harness and an event, found `{}`", arguments.display()))
                .with_hint("`git internos setup HARNESS` writes the correct commands")
        })?;
        let (panic_invocation, default_panic_hook) = (invocation.clone(), std::panic::take_hook());
        std::panic::set_hook(Box::new(move |panic| {
            panic_invocation.record_failure(
                None,
                &Error::failed(panic.to_string()).with_hint("this is a bug in git-internos; report it"),
            );
            default_panic_hook(panic);
        }));
        let failures = invocation.handle(std::io::stdin().lock(), &|line| context.ui.write_bytes(line));
        failures
            .iter()
            .for_each(|failure| context.ui.print_error_as_warning(&failure.clone().with_context("git internos")));
        let needs_exit_code = invocation.event.is_worktree_event();
        Ok(if needs_exit_code && !failures.is_empty() { ExitStatus::FINDINGS } else { ExitStatus::SUCCESS })
    }
}

impl AgentHookArgs {
    fn parse_invocation(&self, context: &Context) -> Option<HookInvocation> {
        let [harness, event, options @ ..] = &self.arguments[..] else { return None };
        Some(HookInvocation {
            integration: Integration::find_by_name(harness.to_str()?)?,
            event: HookEvent::from_str(event.to_str()?, true).ok()?,
            requires_setup: options.iter().any(|option| option == REQUIRE_SETUP_FLAG),
            environment_options: context.read_environment_options().unwrap_or_default(),
            identity: context.read_caller_identity(),
        })
    }
}
