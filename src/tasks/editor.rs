//! The operations that modify TICK.md, each on behalf of one agent.

use jiff::Timestamp;
use serde::Serialize;

use super::agents::AgentTable;
use super::file::is_ready;
use super::store::{EditStep, StepResult, TaskStore};
use super::{AgentName, NewAgent, NewTask, TASK_FILE, Task, TaskEdit, TaskId, TaskStatus, TaskWarning};
use crate::diagnostic::Diagnostic;
use crate::document::retry_on_conflict;
use crate::error::{Error, Result};
use crate::git::{self, Repo, StateCommit};
use crate::text::SingleLine;
use crate::workspace::{Project, WorkstreamName};

#[derive(Clone, Debug)]
pub struct TaskEditor<'a> {
    pub project: &'a Project,
    pub agent: AgentName,
    pub now: Timestamp,
}

#[derive(Clone, Debug, Serialize)]
pub struct TaskChangeResult {
    /// The task after the change.
    #[serde(flatten)]
    pub task: Task,
    /// False if the task was already in the requested state.
    #[serde(rename = "changed")]
    pub is_changed: bool,
    /// The tasks that were blocked or unblocked as a result.
    #[serde(rename = "also_moved")]
    pub moved_tasks: Vec<TaskId>,
    pub warnings: Vec<Diagnostic<TaskWarning>>,
}

impl<'a> TaskEditor<'a> {
    /// Returns an editor that records the current time in its changes.
    pub fn new(project: &'a Project, agent: AgentName) -> Self {
        Self { project, agent, now: Timestamp::now() }
    }

    /// Creates TICK.md and `.tick/` if the project has none.
    pub fn add_task(&self, request: &NewTask) -> Result<TaskChangeResult> {
        self.apply_change(|step| step.add_task(request))
    }

    pub fn claim_task(&self, id: &TaskId) -> Result<TaskChangeResult> {
        self.change_task(id, |step, index| step.claim_task(index))
    }

    pub fn release_task(&self, id: &TaskId) -> Result<TaskChangeResult> {
        self.change_task(id, |step, index| step.release_task(index))
    }

    pub fn complete_task(&self, id: &TaskId) -> Result<TaskChangeResult> {
        self.change_task(id, |step, index| step.complete_task(index))
    }

    pub fn add_comment(&self, id: &TaskId, note: &str) -> Result<TaskChangeResult> {
        self.change_task(id, |step, index| step.add_comment(index, note))
    }

    pub fn edit_task(&self, id: &TaskId, edit: &TaskEdit) -> Result<TaskChangeResult> {
        self.change_task(id, |step, index| step.edit_task(index, edit))
    }

    pub fn reopen_task(&self, id: &TaskId, status: TaskStatus, note: Option<&str>) -> Result<TaskChangeResult> {
        self.change_task(id, |step, index| step.reopen_task(index, status, note))
    }

    /// Returns the agent's task in `workstream`: the task that the agent has claimed, else the highest-priority task
    /// that it can start, else the first open task, else the last task. Creates a task if the workstream has none, or
    /// is new and has no open task. Once work has begun in the workstream, [`StartTrigger::Resume`] claims no task.
    pub fn start_task(
        &self,
        workstream: &WorkstreamName,
        title: &SingleLine,
        trigger: StartTrigger,
    ) -> Result<TaskChangeResult> {
        self.with_store(|mut store| {
            let mut result = store.run_step(&self.agent, |step| step.select_start_task(workstream, trigger))?;
            if result.task.is_none() {
                let request = NewTask { tags: vec![workstream.into()], ..NewTask::from_title(title.clone()) };
                store.run_step(&self.agent, |step| step.add_task(&request).map(Some))?;
                result = store
                    .run_step(&self.agent, |step| step.select_start_task(workstream, StartTrigger::NewWorktree))?;
            }
            save_change(store, result)
        })
    }

    /// Adds the agent to the Agents table, and returns false if it was already listed. Creates TICK.md and `.tick/` if
    /// necessary.
    pub fn register_agent(&self, request: &NewAgent) -> Result<bool> {
        self.with_store(|mut store| {
            let result = store.run_step(&self.agent, |step| {
                if !AgentTable::parse(step.buffer.outline).is_some_and(|table| table.has_agent(&self.agent)) {
                    step.buffer.add_agent(&self.agent, request);
                }
                Ok(None)
            })?;
            store.save()?;
            Ok(result.is_changed)
        })
    }

    /// Returns the checkout that [`Self::commit_task_file`] needs. Call it before the change, so that a refusal modifies nothing.
    pub fn open_home_for_commit(&self) -> Result<Repo> {
        let create_error =
            |cause: &str| Error::failed(format!("cannot commit {TASK_FILE}: {cause}")).with_hint("omit --commit");
        let home =
            self.project.discover_home()?.ok_or_else(|| create_error("the project is not in a git repository"))?;
        git::state_commit::ensure_can_commit(&home)?;
        let path = [self.project.root().join(TASK_FILE)];
        if !home.match_ignore_rules(&path)?.is_empty() && home.list_tracked_files(&path[0])?.is_empty() {
            return Err(create_error("the file is ignored by git"));
        }
        Ok(home)
    }

    /// Commits only TICK.md.
    pub fn commit_task_file(&self, home: &Repo, subject: &str) -> Result<StateCommit> {
        let message = self.project.format_commit_message(home, &format!("tasks: {subject}"));
        let result = message.and_then(|message| {
            git::state_commit::commit_paths(home, &[self.project.root().join(TASK_FILE)], &message)
        });
        result.map_err(|error| error.with_context(format_args!("{TASK_FILE} is changed but not committed")))
    }

    fn change_task(&self, id: &TaskId, edit: impl Fn(&mut EditStep, usize) -> Result<()>) -> Result<TaskChangeResult> {
        self.apply_change(|step| {
            let index = step.graph.find_unique_index(id)?;
            edit(step, index).map(|()| index)
        })
    }

    fn apply_change(&self, edit: impl Fn(&mut EditStep) -> Result<usize>) -> Result<TaskChangeResult> {
        self.with_store(|mut store| {
            let result = store.run_step(&self.agent, |step| edit(step).map(Some))?;
            save_change(store, result)
        })
    }

    /// Runs `update` on TICK.md, and retries if an editor writes the file before `update` has saved it.
    fn with_store<T>(&self, update: impl Fn(TaskStore) -> Result<T>) -> Result<T> {
        retry_on_conflict(|| update(TaskStore::open(self.project, self.now)?))
    }
}

/// What the caller of [`TaskEditor::start_task`] has just created or bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartTrigger {
    Resume,
    NewWorktree,
    NewWorkstream,
}

fn save_change(
    store: TaskStore,
    StepResult { task, is_changed, moved_tasks, mut warnings }: StepResult,
) -> Result<TaskChangeResult> {
    let task = task.ok_or_else(|| {
        Error::failed("the tag of the new task does not parse as the workstream's name")
            .with_hint("use a workstream name of letters, digits and hyphens")
    })?;
    warnings.extend(store.save()?);
    Ok(TaskChangeResult {
        task,
        is_changed,
        moved_tasks,
        warnings: warnings.into_iter().map(Diagnostic::new).collect(),
    })
}

impl EditStep<'_> {
    fn select_start_task(&mut self, workstream: &WorkstreamName, trigger: StartTrigger) -> Result<Option<usize>> {
        let tasks = &self.graph.tasks;
        let iter_tagged_tasks = || (0..tasks.len()).filter(|index| tasks[*index].has_tag(workstream.as_str()));
        let open_tasks = || iter_tagged_tasks().filter(|index| tasks[*index].is_open());
        let is_caller = |name: &Option<String>| name.as_ref().map(|name| self.agent.matches(name));
        if let Some(claimed_index) = open_tasks().find(|index| is_caller(&tasks[*index].claimed_by) == Some(true)) {
            return Ok(Some(claimed_index));
        }
        let is_abandoned = |index: usize| {
            tasks[index].status == TaskStatus::InProgress
                && tasks[index].claimed_by.is_none()
                && self.graph.list_open_prerequisites(index).next().is_none()
        };
        let is_available = |index: &usize| {
            (is_ready(self.buffer.outline, &self.graph, *index) || is_abandoned(*index))
                && is_caller(&tasks[*index].assigned_to) != Some(false)
        };
        if let Some(next_index) =
            open_tasks().filter(is_available).min_by_key(|index| (!is_abandoned(*index), tasks[*index].priority))
        {
            if trigger == StartTrigger::Resume
                && iter_tagged_tasks().any(|index| tasks[index].status != TaskStatus::Backlog)
            {
                return Ok(Some(next_index));
            }
            self.graph.find_unique_index(&tasks[next_index].id)?;
            return self.claim_task(next_index).map(|()| Some(next_index));
        }
        let first_open_index = open_tasks().next();
        if first_open_index.is_some() {
            self.warnings.push(TaskWarning::NoAvailableTask(workstream.clone()));
        }
        // A done task cannot belong to a new workstream: its tag matches only by coincidence.
        Ok(first_open_index
            .or_else(|| iter_tagged_tasks().next_back().filter(|_| trigger != StartTrigger::NewWorkstream)))
    }
}
