//! Status transitions, with the same rules as the tick tool: claim, release, complete and reopen.

use super::claim_list::ClaimChange;
use super::edit_buffer::{FieldValue, HistoryEvent};
use super::entries::TaskKey;
use super::store::EditStep;
use super::task::parse_status;
use super::{AgentName, TASK_FILE, TaskId, TaskStatus, TaskWarning};
use crate::error::{Error, Result};
use crate::text::{format_truncated_list, quote_for_shell};

impl EditStep<'_> {
    pub(super) fn claim_task(&mut self, index: usize) -> Result<()> {
        let task = self.graph.tasks[index].clone();
        let id = &task.id;
        if !task.is_open() {
            return Err(
                Error::failed(format!("{id} is done")).with_hint(format!("`git internos task reopen {id}` reopens it"))
            );
        }
        let block = self.get_block(index)?;
        if parse_status(block).is_none() {
            let status = block.get_text(TaskKey::Status).unwrap_or_default();
            return Err(Error::failed(format!("{TASK_FILE}:{}: {id} has the unknown status `{status}`", task.line))
                .with_hint(format!("set one with `git internos task edit {id} --status todo`")));
        }
        // Refuse even for the same name: two agents that share a name must not both succeed.
        if let Some(holder) = &task.claimed_by {
            return Err(Error::refused(format!("{id} is already claimed by {holder}"))
                .with_hint("`git internos task list --ready` lists the tasks that can be claimed")
                .with_hint(format_release_hint(id, holder)));
        }
        if self.graph.list_open_prerequisites(index).next().is_some() {
            let open_tasks = format_truncated_list(
                self.graph
                    .list_open_prerequisites(index)
                    .map(|prerequisite| format!("{} ({})", prerequisite.id, prerequisite.status)),
            );
            return Err(Error::refused(format!("{id} has incomplete dependencies: {open_tasks}"))
                .with_hint("complete them first, or remove the dependency with `git internos task edit`")
                .with_hint("`git internos task list --ready` lists the tasks that can be claimed"));
        }
        let status = if matches!(task.status, TaskStatus::Backlog | TaskStatus::Todo) {
            TaskStatus::InProgress
        } else {
            task.status
        };
        self.record_event(
            index,
            "claimed",
            status,
            vec![(TaskKey::ClaimedBy, FieldValue::Text(self.agent.to_string()))],
            None,
        )?;
        self.buffer.set_current_task(self.agent, Some(id));
        self.buffer.set_last_active(self.agent);
        self.claim_changes.push(ClaimChange::Claimed(task.id));
        Ok(())
    }

    pub(super) fn release_task(&mut self, index: usize) -> Result<()> {
        let task = &self.graph.tasks[index];
        let id = &task.id;
        match &task.claimed_by {
            None => {
                return Err(Error::failed(format!("{id} is not claimed"))
                    .with_hint(format!("`git internos task show {id}` shows its history")));
            }
            Some(holder) if !self.agent.matches(holder) => {
                return Err(Error::refused(format!("{id} is claimed by {holder}, not by {}", self.agent))
                    .with_hint(format_release_hint(id, holder)));
            }
            Some(_) => {}
        }
        let status = if task.status == TaskStatus::InProgress { TaskStatus::Todo } else { task.status };
        self.record_event(index, "released", status, vec![(TaskKey::ClaimedBy, FieldValue::Absent)], None)?;
        self.clear_claim(index);
        Ok(())
    }

    pub(super) fn complete_task(&mut self, index: usize) -> Result<()> {
        let task = self.graph.tasks[index].clone();
        if !task.is_open() {
            return Ok(());
        }
        match &task.claimed_by {
            Some(holder) if !self.agent.matches(holder) => {
                self.warnings.push(TaskWarning::ClaimedByOther { id: task.id.clone(), holder: holder.clone() });
            }
            None if matches!(task.status, TaskStatus::Backlog | TaskStatus::Todo) => {
                self.warnings.push(TaskWarning::NeverStarted(task.id.clone()));
            }
            _ => {}
        }
        let claim_change = task.claimed_by.map(|_| (TaskKey::ClaimedBy, FieldValue::Absent));
        self.record_event(index, "completed", TaskStatus::Done, claim_change.into_iter().collect(), None)?;
        self.clear_claim(index);
        self.graph.tasks[index].status = TaskStatus::Done;
        let is_unblocked = |other: &usize| {
            self.graph.tasks[*other].status == TaskStatus::Blocked
                && self.graph.list_open_prerequisites(*other).next().is_none()
        };
        let unblocked_indexes = self.graph.list_dependents(index).filter(is_unblocked).collect();
        self.set_dependent_statuses(
            unblocked_indexes,
            "unblocked",
            TaskStatus::Todo,
            &format!("Dependencies completed: {}", task.id),
        )
    }

    pub(super) fn reopen_task(&mut self, index: usize, status: TaskStatus, note: Option<&str>) -> Result<()> {
        if matches!(status, TaskStatus::Review | TaskStatus::Done | TaskStatus::Blocked) {
            return Err(Error::usage(format!("a task cannot be reopened as {status}"))
                .with_hint("choose reopened, backlog, todo or in_progress"));
        }
        let task = self.graph.tasks[index].clone();
        if task.is_open() {
            return Err(Error::failed(format!("{} is not done: its status is {}", task.id, task.status))
                .with_hint(format!("`git internos task edit {} --status STATUS` sets any status", task.id)));
        }
        self.record_event(index, "reopened", status, Vec::new(), note)?;
        self.buffer.set_last_active(self.agent);
        let is_affected =
            |other: &usize| !matches!(self.graph.tasks[*other].status, TaskStatus::Done | TaskStatus::Blocked);
        let dependents = self.graph.list_dependents(index).filter(is_affected).collect();
        self.set_dependent_statuses(
            dependents,
            "blocked",
            TaskStatus::Blocked,
            &format!("Dependency {} was reopened", task.id),
        )
    }

    pub(super) fn add_comment(&mut self, index: usize, note: &str) -> Result<()> {
        if note.trim().is_empty() {
            return Err(Error::usage("the comment is empty").with_hint("pass the text with --note"));
        }
        self.record_event(index, "commented", self.graph.tasks[index].status, Vec::new(), Some(note))?;
        self.buffer.set_last_active(self.agent);
        Ok(())
    }

    fn record_event(
        &mut self,
        index: usize,
        action: &'static str,
        status: TaskStatus,
        mut changes: Vec<(TaskKey, FieldValue)>,
        note: Option<&str>,
    ) -> Result<()> {
        let transition = Some((self.graph.tasks[index].status, status)).filter(|(from, to)| from != to);
        changes.extend(transition.map(|_| (TaskKey::Status, FieldValue::Literal(status.to_string()))));
        let block = self.get_block(index)?;
        self.buffer.update_task(block, changes, &HistoryEvent { agent: self.agent.as_str(), action, note, transition });
        Ok(())
    }

    fn set_dependent_statuses(
        &mut self,
        dependents: Vec<usize>,
        action: &'static str,
        status: TaskStatus,
        note: &str,
    ) -> Result<()> {
        for index in dependents {
            self.record_event(index, action, status, Vec::new(), Some(note))?;
            self.moved_tasks.push(self.graph.tasks[index].id.clone());
        }
        Ok(())
    }

    /// Clears the claim on the task at `index`, and updates the claim list and the rows of the caller and the holder.
    fn clear_claim(&mut self, index: usize) {
        let holder = self.graph.tasks[index].claimed_by.take().and_then(|name| name.parse::<AgentName>().ok());
        self.claim_changes.push(ClaimChange::Released(self.graph.tasks[index].id.clone()));
        let other_holder = holder.filter(|holder| !self.agent.matches(holder.as_str()));
        for name in other_holder.iter().chain([self.agent]) {
            let remaining_task = self.graph.tasks.iter().rfind(|task| {
                task.is_open() && task.claimed_by.as_ref().is_some_and(|claimant| name.matches(claimant))
            });
            self.buffer.set_current_task(name, remaining_task.map(|task| &task.id));
        }
        self.buffer.set_last_active(self.agent);
    }
}

fn format_release_hint(id: &TaskId, holder: &str) -> String {
    format!(
        "if that agent has stopped, `git internos task release {id} {}` releases the claim",
        quote_for_shell(holder)
    )
}
