//! One hook invocation, from the harness's payload to the reply.

use std::cell::{Cell, RefCell};
use std::io::Read;

use super::handlers::HookContext;
use super::payload::{HookPayload, build_payload_error};
use crate::bus::{Bus, CallerIdentity};
use crate::error::{Error, ErrorKind, Result};
use crate::git::RepoPaths;
use crate::harness_table::{HookEvent, Integration};
use crate::operations::agent_hooks;
use crate::operations::bus_hints::format_shell_hint;
use crate::operations::harness_setup::SetupRecord;
use crate::process::clock;
use crate::text::escape_control_chars;
use crate::workspace::{Environment, EnvironmentOptions};

#[derive(Clone, Debug)]
pub struct HookInvocation {
    pub integration: &'static Integration,
    pub event: HookEvent,
    /// Whether the hook is installed in the user-level settings, and so is called in every project.
    pub requires_setup: bool,
    /// The options from the process environment. The payload's values take precedence.
    pub environment_options: EnvironmentOptions,
    pub identity: Result<CallerIdentity>,
}

/// Writes one line to the harness.
type LineWriter<'a> = &'a dyn Fn(&[u8]) -> Result<()>;

impl HookInvocation {
    /// Replies to the harness even if a step fails. Returns the failures, and records one for `doctor`.
    pub fn handle(&self, input: impl Read, write_line: LineWriter) -> Vec<Error> {
        let (payload, has_replied) = (HookPayload::read(input), Cell::new(false));
        let write_line = |line: &[u8]| {
            has_replied.set(true);
            write_line(&[line, b"\n"].concat())
        };
        let environment = self.resolve_environment(payload.as_ref().ok());
        let sender = payload.as_ref().ok().and_then(|payload| payload.sender?.find_integration());
        let sender = sender.unwrap_or(self.integration);
        let mut failures = match (&environment, &payload) {
            // Skip a call from a different harness, which also runs this hook from its own settings.
            _ if sender.name != self.integration.name => Vec::new(),
            (Ok(environment), _) if self.requires_setup && !self.is_set_up(environment) => Vec::new(),
            (Ok(environment), Ok(payload)) => {
                self.dispatch_event(environment, payload, &write_line).unwrap_or_else(|error| vec![error])
            }
            (Err(error), _) | (_, Err(error)) => vec![error.clone()],
        };
        if let Some(approval) = sender.hooks.edit_approval
            && self.event == HookEvent::BeforeEdit
            && !has_replied.get()
        {
            failures.extend(write_line(approval.as_bytes()).err());
        }
        // A refusal to remove a worktree that contains work is not a hook failure.
        let is_hook_failure =
            |error: &&Error| self.event != HookEvent::WorktreeRemove || error.kind != ErrorKind::Refused;
        if let Some(failure) = failures.iter().find(is_hook_failure) {
            self.record_failure(environment.ok(), failure);
        }
        failures
    }

    /// Records `failure` for `doctor`. Errors in recording it are ignored.
    pub fn record_failure(&self, environment: Option<Environment>, failure: &Error) {
        let Some(environment) = environment.or_else(|| Environment::discover(&self.environment_options).ok()) else {
            return;
        };
        let name = format!("{}-{}", self.integration.name, self.event.get_name());
        // An invalid variable may be the failure itself, so fall back to an empty environment.
        let identity = self.identity.clone().or_else(|_| CallerIdentity::from_env(|_| None, format_shell_hint));
        let _ = identity
            .and_then(|identity| Bus::new(&environment, identity))
            .and_then(|bus| agent_hooks::record_failure(&environment, &bus, &name, failure));
    }

    /// Discovers the environment from the agent's working directory or, if that was removed, its nearest existing
    /// ancestor.
    fn resolve_environment(&self, payload: Option<&HookPayload>) -> Result<Environment> {
        let cwd = payload.and_then(HookPayload::find_cwd).unwrap_or(&self.environment_options.cwd);
        let cwd = cwd.ancestors().find(|dir| dir.is_dir()).unwrap_or(cwd).to_owned();
        Environment::discover(&EnvironmentOptions {
            cwd,
            workspace_roots: self.environment_options.workspace_roots.clone(),
            ..EnvironmentOptions::default()
        })
    }

    fn is_set_up(&self, environment: &Environment) -> bool {
        let read_record = |repo: &RepoPaths| SetupRecord::read(repo, self.integration.name).ok()?;
        // The setup record of a project directory outside git is stored in its code repos.
        let read_project_record = || {
            environment
                .project
                .as_ref()?
                .list_code_repos()
                .ok()?
                .iter()
                .find_map(|code_repo| read_record(&code_repo.repo))
        };
        environment
            .repo
            .as_deref()
            .map_or_else(read_project_record, read_record)
            .is_some_and(|record| record.has_user_level_hooks())
    }

    fn dispatch_event(
        &self,
        environment: &Environment,
        payload: &HookPayload,
        write_line: LineWriter,
    ) -> Result<Vec<Error>> {
        let notices = RefCell::new(String::new());
        let add_notice = |line: &str| notices.borrow_mut().extend(["\n\nNote: ", line]);
        let checkout_result = match self.event {
            HookEvent::Start | HookEvent::SubagentStart => environment
                .clone()
                .ensure_state_checkout(&|event| add_notice(&event.to_string()))
                .inspect_err(|error| add_notice(&error.to_single_line()))
                .map(Some),
            _ => Ok(None),
        };
        let environment = checkout_result.as_ref().ok().and_then(Option::as_ref).unwrap_or(environment);
        let context = HookContext::new(
            environment,
            self.identity.clone()?.with_session_override(payload.to_identity(self.integration.get_harness())),
        )?;
        let protocol = &self.integration.hooks;
        let write_reply = |text: &str| {
            write_line(protocol.build_reply(self.event, &escape_control_chars(text)).to_string().as_bytes())
        };
        let build_field_error = |field: &str| build_payload_error(format_args!("missing field `{field}`"));
        let result = match self.event {
            // Without `agent_id`, a subagent's end would count as the session's end and release all its claims.
            HookEvent::SubagentStart | HookEvent::SubagentEnd if !payload.is_from_subagent() => {
                Err(build_field_error("agent_id"))
            }
            HookEvent::Start | HookEvent::SubagentStart => {
                context.handle_start(&|text| write_reply(&format!("{text}{}", notices.borrow())))
            }
            HookEvent::Compact => context.handle_compact(),
            HookEvent::BeforeEdit => context
                .handle_before_edit(&payload.list_edited_paths(protocol))
                .and_then(|reason| reason.map_or(Ok(()), |reason| write_reply(&reason))),
            HookEvent::AfterTool => context.handle_after_tool(&payload.list_edited_paths(protocol), &write_reply),
            HookEvent::TurnEnd if payload.must_stop() => Ok(()),
            HookEvent::TurnEnd => context.handle_turn_end(&write_reply),
            HookEvent::SubagentEnd | HookEvent::End => context.handle_end(&clock::get_local_time()),
            HookEvent::WorktreeCreate => {
                let path =
                    context.create_worktree(payload.get_worktree_name().ok_or_else(|| build_field_error("name"))?)?;
                write_line(path.as_os_str().as_encoded_bytes())
            }
            HookEvent::WorktreeRemove => context
                .remove_worktree(payload.worktree_path.as_ref().ok_or_else(|| build_field_error("worktree_path"))?)
                .map(drop),
        };
        Ok(result
            .err()
            .into_iter()
            .chain(context.take_warnings())
            .chain(checkout_result.as_ref().err().cloned())
            .collect())
    }
}
