//! The hooks for an agent's start, resumption and context compaction.

use super::session_state::HookSessionState;
use super::{HookContext, ReplyWriter};
use crate::error::{ErrorKind, Result};
use crate::operations::agent_hooks::format_error_with_hints;
use crate::operations::harness_setup;
use crate::operations::recall::{self, RecallRequest};
use crate::text::{format_count, quote_for_shell, truncate_to_bytes};
use crate::workspace::WorkstreamSelector;
use crate::worktree::WorktreeManager;

const MAX_ERROR_BYTES: usize = 1500;
const MAX_LISTED_PREDECESSORS: usize = 3;
/// The limit on the total size of the index files, about 100,000 entries. Overlap detection examines every tracked file
/// of every checkout.
const MAX_OVERLAP_INDEX_BYTES: u64 = 10 << 20;
/// The worktree limit for overlap detection, in which each pair of worktrees may need an in-memory merge.
const MAX_OVERLAP_WORKTREES: usize = 30;

impl HookContext<'_> {
    /// Registers the agent, and sends its name and the recall through `write_reply`.
    pub fn handle_start(&self, write_reply: ReplyWriter) -> Result<()> {
        // Register first, so that the agent has a name even if the hook times out. The start message reports any
        // failure.
        let _ = self.bus.register_caller();
        // If this fails, the recall shows the cached overlaps and their age.
        let _ = self.refresh_overlaps();
        let mut state = HookSessionState::default();
        let message = self.build_start_message(&mut state);
        write_reply(&message)?;
        // A worktree created by plain git may have only the settings that the harness takes from the primary checkout.
        self.record_warning(
            self.environment
                .repo
                .as_ref()
                .map_or(Ok(()), |checkout| harness_setup::install_harness_settings(checkout, &[])),
        );
        // Ignore errors: a sandbox may deny the repair, and `doctor` reports a git hook that does not run.
        let _ = self.environment.repo.as_ref().map(crate::git_hooks::repair_hooks);
        self.write_state(&state)
    }

    /// Defers the recall to the next tool call, for a harness that accepts no context at compaction.
    pub fn handle_compact(&self) -> Result<()> {
        self.write_state(&HookSessionState { recall_due: true, ..self.read_state() })
    }

    pub(super) fn build_start_message(&self, state: &mut HookSessionState) -> String {
        // The recall includes the focus, and reports any error in reading it.
        let _ = self.poll_focus(state);
        state.recall_due = false;
        format!("git internos: {}\n\n{}", self.format_identity(), self.format_recall())
    }

    /// Refreshes the cached overlaps that the recall shows, unless that would be slow.
    fn refresh_overlaps(&self) -> Result<()> {
        let Some(repo) = self.environment.repo.as_ref().filter(|_| self.identity.subagent().is_none()) else {
            return Ok(());
        };
        let mut worktrees = repo.list_linked_worktrees()?;
        worktrees.retain(|worktree| !worktree.is_state_home());
        let git_dirs = worktrees.iter().map(|worktree| &worktree.git_dir).chain([&repo.common_dir]);
        let index_bytes: u64 = git_dirs.filter_map(|dir| Some(dir.join("index").metadata().ok()?.len())).sum();
        if worktrees.is_empty() || worktrees.len() > MAX_OVERLAP_WORKTREES || index_bytes > MAX_OVERLAP_INDEX_BYTES {
            return Ok(());
        }
        // In a partial clone, overlap detection would fetch the files that it compares.
        if repo.is_partial_clone()? {
            return Ok(());
        }
        let mut manager = WorktreeManager::from_environment(self.environment, None)?;
        manager.repos.retain(|code_repo| code_repo.repo.common_dir == repo.common_dir);
        manager.find_overlaps().map(drop)
    }

    fn format_identity(&self) -> String {
        match self.bus.register_caller() {
            Ok(agent) if self.identity.subagent().is_some() => format!(
                "you are the agent {}, separate from the agent that started you. Your `claim`, `release`, `send` and \
                 `inbox` commands need `--as {}`.",
                agent.name,
                quote_for_shell(&agent.name)
            ),
            Ok(agent) => format!(
                "you are the agent {}. Other agents may work in this repository; `git internos ls` lists them.{}",
                agent.name,
                self.format_predecessors()
            ),
            Err(error) => {
                let text = format!(
                    "you could not be registered: {}",
                    truncate_to_bytes(&format_error_with_hints(&error), MAX_ERROR_BYTES)
                );
                self.record_warning::<()>(Err(error));
                text
            }
        }
    }

    fn format_predecessors(&self) -> String {
        let predecessors = self.record_warning(self.bus.list_orphaned_mailboxes()).unwrap_or_default();
        let format_line = |(name, unread_count): &(String, usize)| {
            format!(
                "\nThe agent {name} worked here, has ended, and has {}. Only if you continue its work, take its name, \
                 tasks and mail: `git internos register {}`.",
                format_count(*unread_count, "unread message"),
                quote_for_shell(name)
            )
        };
        predecessors.iter().take(MAX_LISTED_PREDECESSORS).map(format_line).collect()
    }

    fn format_recall(&self) -> String {
        let request = RecallRequest {
            selector: WorkstreamSelector::default(),
            tier: 1,
            mode: None,
            identity: self.identity.clone(),
        };
        let error = match recall::recall_context(self.environment, &request) {
            Ok(recall) => return recall.render(),
            Err(error) => error,
        };
        // An unreadable BRIEF may be the one that binds this worktree.
        let bindings = self.environment.project.as_ref().map(crate::workspace::WorktreeBindings::read);
        let are_briefs_readable =
            bindings.is_none_or(|result| result.is_ok_and(|bindings| bindings.read_errors.is_empty()));
        if error.kind == ErrorKind::NotFound
            && are_briefs_readable
            && matches!(self.environment.find_bound_workstream(), Ok(None))
        {
            return "No workstream is bound here. If the user names one, `git internos recall --workstream NAME` reads it."
                .to_owned();
        }
        format!(
            "The workstream bound to this directory cannot be resolved: {}\n\nStop and ask the user which workstream is \
             meant. Do not guess, and do not read or create another.",
            truncate_to_bytes(&format_error_with_hints(&error), MAX_ERROR_BYTES)
        )
    }
}
