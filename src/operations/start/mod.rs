//! Starts or resumes a workstream: creates whichever of the workstream, binding, worktree and task is missing.

mod worktree_choice;

use std::path::{Path, PathBuf};

use jiff::ZonedDateTime;

use self::worktree_choice::WorktreeChoice;
use crate::bus::{Bus, CallerIdentity};
use crate::diagnostic::Diagnostic;
use crate::document::{Dir, fields};
use crate::error::{Error, Result};
use crate::git::{BranchName, RepoPaths};
use crate::git_hooks::{self, HookProblem};
use crate::operations::worktrees;
use crate::tasks::{AgentName, StartTrigger, TaskChangeResult, TaskEditor};
use crate::text::SingleLine;
use crate::workspace::{Environment, NewWorkstream, ObjectiveChange, Project, ThreadIdField, Workstream, brief, files};
use crate::worktree::{CreateRequest, CreateResult, TrashSummary, WorktreeManager};

#[derive(Clone, Debug)]
pub struct StartRequest {
    pub workstream: NewWorkstream,
    /// The agent that claims the task.
    pub agent: Option<AgentName>,
    pub repo: Option<String>,
    pub branch: Option<BranchName>,
    pub base: Option<String>,
    pub should_fetch: bool,
}

#[derive(Debug)]
pub struct StartResult {
    pub workstream: Workstream,
    pub is_new: bool,
    /// The checkout to work in; in a project without a repository, the workstream's directory.
    pub path: PathBuf,
    pub created_worktree: Option<CreateResult>,
    /// The latest trash entry with the same name as the new worktree, if that entry contains files.
    pub trash_entry: Option<TrashSummary>,
    /// The previous thread id, if the requested thread id replaced it.
    pub replaced_thread_id: Option<String>,
    /// The change that the requested goal made to the objective of an existing workstream, if any.
    pub objective_change: Option<ObjectiveChange>,
    /// The reason why the pre-commit hook would not run in a new worktree, with a hint.
    pub hook_problem: Option<Diagnostic<HookProblem>>,
    /// The result of the task step. The task is optional, so an error here does not fail the other steps.
    pub task: Result<TaskChangeResult>,
}

impl StartResult {
    /// Opens a mailbox for `agent` at `self.path`, which may be in a repository other than the caller's. A name that is
    /// valid only in TICK.md gets no mailbox.
    pub fn open_mailbox(&self, bus: &Bus, agent: &AgentName) -> Result<()> {
        let Ok(name) = agent.to_string().trim_start_matches('@').parse() else { return Ok(()) };
        bus.create_mailbox(&Environment::from_dir(&self.path)?, &name)
    }

    /// Returns the bus name of the task's owner, if that agent is known to have ended.
    pub fn find_ended_task_owner(&self, identity: CallerIdentity) -> Option<String> {
        let owner = self.task.as_ref().ok()?.task.claimed_by.as_ref()?;
        Bus::new(&Environment::from_dir(&self.path).ok()?, identity)
            .ok()?
            .find_ended_agent(owner.trim_start_matches('@'))
            .ok()?
    }
}

impl StartRequest {
    /// Starts or resumes the workstream. The front end supplies `create_worktree`, so that it can report progress.
    pub fn run(
        &self,
        environment: &Environment,
        now: &ZonedDateTime,
        create_worktree: &dyn Fn(&WorktreeManager, &CreateRequest) -> Result<CreateResult>,
    ) -> Result<StartResult> {
        let project = environment.get_writable_project()?;
        let name = &self.workstream.name;
        // If two agents start the same name concurrently, the second waits and then resumes the workstream.
        let lock_directory = project
            .list_all_repos()?
            .pop()
            .map(|code_repo| Dir::from_root(code_repo.repo.get_state_dir().join("start").join(name.as_str())));
        let _lock = lock_directory.as_ref().map(Dir::lock).transpose()?;
        // Recover first: a worktree whose creation was interrupted must not be resumed.
        let manager = (lock_directory.is_some() || self.repo.is_some())
            .then(|| worktrees::open_recovered_manager(environment))
            .transpose()?;
        let existing_workstream = match project.get_workstream(name) {
            Ok(workstream) => Some(workstream),
            Err(error) if project.has_archived_workstream(name) => return Err(error),
            Err(_) => None,
        };
        if existing_workstream.is_none() {
            project
                .list_worktrees()?
                .iter()
                .try_for_each(|worktree| project.ensure_workstream_in_home(name, &worktree.to_repo()))?;
        }
        let choice = manager
            .as_ref()
            .map(|manager| {
                Ok::<_, Error>((manager, self.choose_worktree(environment, manager, existing_workstream.as_ref())?))
            })
            .transpose()?;
        if let Some(id) = &self.workstream.thread_id {
            environment.ensure_thread_unbound(id, project, name)?;
        }

        let (is_new, workstreams_dir) = (existing_workstream.is_none(), project.root().join("workstreams"));
        let is_first_workstream = !workstreams_dir.exists();
        let workstream =
            existing_workstream.map_or_else(|| Workstream::create(environment, &self.workstream, now.date()), Ok)?;
        let trigger = match choice {
            _ if is_new => StartTrigger::NewWorkstream,
            Some((_, WorktreeChoice::Unbound(_) | WorktreeChoice::New(_))) => StartTrigger::NewWorktree,
            _ => StartTrigger::Resume,
        };
        let initial_files = is_new.then(|| read_tree_contents(&workstream.dir)).transpose()?;
        let (path, created_worktree) = prepare_worktree(environment, &workstream, choice, create_worktree)
            .inspect_err(|_| {
                // Cleanup errors are ignored, so that the error of `prepare_worktree` is reported.
                let _ = initial_files.as_ref().map(|initial_files| remove_if_unchanged(&workstream, initial_files));
                let _ = is_first_workstream.then(|| std::fs::remove_dir(&workstreams_dir));
            })?;
        workstream.dir.remove_interrupted_write();
        let replaced_thread_id = self.bind_thread(environment, &workstream)?;
        let objective_change = if is_new { None } else { self.update_brief(&workstream)? };
        let task = self.claim_task(&workstream, now, trigger);
        let hook_problem =
            created_worktree.as_ref().and_then(|created_worktree| find_hook_problem(project, &created_worktree.path));
        let trash_entry = manager
            .zip(created_worktree.as_ref())
            .and_then(|(manager, created_worktree)| find_trash_entry(&manager, created_worktree));
        Ok(StartResult {
            workstream,
            is_new,
            path,
            created_worktree,
            trash_entry,
            replaced_thread_id,
            objective_change,
            hook_problem,
            task,
        })
    }

    fn bind_thread(&self, environment: &Environment, workstream: &Workstream) -> Result<Option<String>> {
        let id = match &self.workstream.thread_id {
            Some(id) => id.clone(),
            None if brief::parse_thread_id(&workstream.read_text(files::BRIEF)?).is_some() => return Ok(None),
            None => Workstream::build_path_id(&workstream.project, &workstream.name)?,
        };
        workstream.bind_thread(environment, &id, ThreadIdField::Primary)
    }

    /// Writes the given owner and goal into the BRIEF of an existing workstream.
    fn update_brief(&self, workstream: &Workstream) -> Result<Option<ObjectiveChange>> {
        if let Some(owner) = self.workstream.owner.as_ref().filter(|owner| !owner.as_str().is_empty()) {
            let preceding_keys = ["thread_id", "project", "workstream"];
            workstream.dir.edit(files::BRIEF, |brief| {
                Ok(fields::set_field(brief.unwrap_or_default(), "owner", "owner", owner.as_str(), &preceding_keys))
            })?;
        }
        self.get_goal().map_or(Ok(None), |goal| workstream.set_objective(&goal))
    }

    fn get_goal(&self) -> Option<SingleLine> {
        self.workstream.goal.clone().filter(|goal| !goal.as_str().is_empty())
    }

    fn claim_task(
        &self,
        workstream: &Workstream,
        now: &ZonedDateTime,
        trigger: StartTrigger,
    ) -> Result<TaskChangeResult> {
        let agent = self.agent.clone().ok_or_else(|| {
            Error::usage("cannot determine the agent name")
                .with_hint("pass --agent @NAME, or set TICK_AGENT or git's user.name")
        })?;
        let goal = self.get_goal().or_else(|| workstream.read_objective());
        let title = goal.map_or_else(|| workstream.name.as_str().parse(), Ok)?;
        TaskEditor { project: &workstream.project, agent, now: now.timestamp() }.start_task(
            &workstream.name,
            &title,
            trigger,
        )
    }
}

/// Checks the pre-commit hook of an initialized project, since a clone does not copy the hooks.
fn find_hook_problem(project: &Project, worktree: &Path) -> Option<Diagnostic<HookProblem>> {
    let checkout = RepoPaths::from_dir(worktree).ok()?.filter(|_| project.root().join(Project::FILE).exists())?;
    git_hooks::find_pre_commit_problem(&checkout.into())
}

/// Returns the latest trash entry with the repository and name of `created_worktree`, if that entry contains files. The
/// result is only informational, so an unreadable trash is not an error.
fn find_trash_entry(manager: &WorktreeManager, created_worktree: &CreateResult) -> Option<TrashSummary> {
    let trash = manager.list_trash().ok()?;
    let last_entry = trash
        .into_iter()
        .rfind(|entry| entry.repo == created_worktree.repo && entry.name == created_worktree.name.as_str());
    last_entry.filter(|entry| entry.file_count > 0)
}

fn prepare_worktree(
    environment: &Environment,
    workstream: &Workstream,
    choice: Option<(&WorktreeManager, WorktreeChoice)>,
    create_worktree: &dyn Fn(&WorktreeManager, &CreateRequest) -> Result<CreateResult>,
) -> Result<(PathBuf, Option<CreateResult>)> {
    let Some((manager, choice)) = choice else { return Ok((workstream.path().to_owned(), None)) };
    match choice {
        WorktreeChoice::Bound(path) => Ok((path, None)),
        WorktreeChoice::Renamed(checkout) | WorktreeChoice::Unbound(checkout) => {
            workstream.bind_checkout(environment, &checkout)?;
            Ok((checkout.require_work_dir()?.to_owned(), None))
        }
        WorktreeChoice::New(request) => {
            let created_worktree =
                create_worktree(manager, &CreateRequest { workstream: Some(workstream.clone()), ..*request })?;
            Ok((created_worktree.path.clone(), Some(created_worktree)))
        }
    }
}

/// Deletes a new workstream if its files still match `initial_files`.
fn remove_if_unchanged(workstream: &Workstream, initial_files: &[(String, Option<Vec<u8>>)]) -> Result<()> {
    let workstreams_dir = workstream.project.dir.resolve_child("workstreams")?;
    let (parent_lock, _lock) = (workstreams_dir.lock()?, workstream.dir.lock()?);
    if read_tree_contents(&workstream.dir)? == initial_files {
        parent_lock.remove_subdirectory(workstream.name.as_str())?;
    }
    Ok(())
}

/// Returns the name and content of every file under `dir`.
fn read_tree_contents(dir: &Dir) -> Result<Vec<(String, Option<Vec<u8>>)>> {
    let mut files = Vec::new();
    for (name, kind) in dir.list_entries()? {
        if kind.is_dir() {
            files.extend(read_tree_contents(&dir.resolve_child(&name)?)?);
        } else {
            files.push((name.clone(), dir.read_bytes(&name)?));
        }
    }
    Ok(files)
}
