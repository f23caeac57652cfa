//! Reading a project's TICK.md. Writers replace the whole file, so a reader acquires no lock.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use super::entries::TaskKey;
use super::graph::TaskGraph;
use super::parser::{Outline, TaskBlock, TaskSyntax};
use super::problem::TaskFileProblem;
use super::task::parse_status;
use super::{AgentName, AgentRecord, Priority, TASK_FILE, TICK_DIR, Task, TaskDetail, TaskId, TaskStatus, agents};
use crate::diagnostic::Diagnostic;
use crate::document::{encoding, lines};
use crate::error::{Error, Result};
use crate::workspace::{Environment, Project, WorkstreamName};

#[derive(Clone, Debug)]
pub struct TaskFile {
    pub path: PathBuf,
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskFileKind {
    /// The file is blank, or tick can parse every task in it.
    Native,
    /// The file has tasks that this program parses but tick would erase.
    Lookalike,
    NotTasks,
}

/// The conditions for selecting tasks. A task must match every condition that is set.
#[derive(Clone, Debug, Default)]
pub struct TaskFilter {
    pub status: Option<TaskStatus>,
    pub priority: Option<Priority>,
    pub assigned_to: Option<AgentName>,
    pub claimed_by: Option<AgentName>,
    pub tags: Vec<String>,
    /// Whether to select only tasks that are not done.
    pub only_open: bool,
    /// Whether to select only tasks that are unstarted, unclaimed and without open dependencies.
    pub only_ready: bool,
}

/// The parsed content of TICK.md.
pub struct TaskListing<'a> {
    outline: Outline<'a>,
    graph: TaskGraph,
}

/// Resolves the project for task commands. Without a marked project, a TICK.md created by the tick tool in the working
/// directory, or between it and the git root, identifies the project.
pub fn resolve_project(environment: &Environment) -> Result<Project> {
    let search_root = match &environment.project {
        Some(project) if project.has_marker() => return environment.get_writable_project().cloned(),
        Some(project) => project.root(),
        None => &environment.cwd_in_home,
    };
    let mut dirs = environment.cwd_in_home.ancestors().take_while(|dir| dir.starts_with(search_root));
    match dirs.find(|dir| dir.join(TASK_FILE).is_file() && dir.join(TICK_DIR).is_dir()) {
        Some(dir) if environment.project.as_ref().is_none_or(|project| project.root() != dir) => {
            Ok(Project::from_root(dir))
        }
        _ => environment.get_writable_project().cloned(),
    }
}

impl TaskFile {
    /// Reads the TICK.md of `project`. Returns `None` if the file does not exist.
    pub fn read(project: &Project) -> Result<Option<Self>> {
        let Some(text) = project.dir.read(TASK_FILE)? else { return Ok(None) };
        let path = project.root().join(TASK_FILE);
        check_heading_count(&path, &text)?;
        Ok(Some(Self::new(path, text)))
    }

    /// As [`Self::read`], but a missing TICK.md is treated as a file with no tasks.
    pub fn read_or_empty(project: &Project) -> Result<Self> {
        let build_empty =
            || project.ensure_files_present().map(|()| Self::new(project.root().join(TASK_FILE), String::new()));
        Self::read(project)?.map_or_else(build_empty, Ok)
    }

    pub fn new(path: PathBuf, text: String) -> Self {
        Self { path, text }
    }

    /// Returns the open tasks that are tagged with `workstream`: claimed tasks first, then by priority.
    pub fn list_open_tasks(&self, workstream: &WorkstreamName) -> Vec<Task> {
        let outline = Outline::parse(&self.text);
        let is_tagged = |block: &&TaskBlock| block.get_list(TaskKey::Tags).iter().any(|tag| tag == workstream.as_str());
        let tasks = outline.blocks.iter().filter(is_tagged).map(|block| Task::from_block(&self.text, block));
        let mut open_tasks: Vec<Task> = tasks.filter(Task::is_open).collect();
        open_tasks.sort_by_key(|task| (task.claimed_by.is_none(), task.priority));
        open_tasks
    }

    /// Parses every task. The listing is empty if the file is not a task file.
    pub fn parse(&self) -> TaskListing<'_> {
        let mut outline = Outline::parse(&self.text);
        if !outline.is_task_file() {
            outline.blocks.clear();
        }
        TaskListing { graph: TaskGraph::from_outline(&outline), outline }
    }

    /// As [`Self::parse`], but a file that is not a task file is an error.
    pub fn parse_task_file(&self) -> Result<TaskListing<'_>> {
        let listing = self.parse();
        if listing.classify_file() == TaskFileKind::NotTasks {
            Err(create_not_task_file_error(&self.path))
        } else {
            Ok(listing)
        }
    }
}

/// Fails if `text` has too many headings. Each heading may be a task, which uses far more memory than its line.
pub(super) fn check_heading_count(path: &std::path::Path, text: &str) -> Result<()> {
    const MAX_HEADINGS: usize = 200_000;
    let is_heading = |line: &&str| encoding::strip_bom(line).trim_start_matches([' ', '\t']).starts_with('#');
    let may_exceed_limit = memchr::memchr_iter(b'#', text.as_bytes()).count() > MAX_HEADINGS;
    if may_exceed_limit && lines::split_lines(text).filter(is_heading).count() > MAX_HEADINGS {
        return Err(Error::failed(format!("{} may have at most {MAX_HEADINGS} headings", path.display()))
            .with_hint("move completed tasks into another file"));
    }
    Ok(())
}

pub(super) fn create_not_task_file_error(path: &std::path::Path) -> Error {
    Error::refused(format!("{} is not a task file: it has neither tick's front matter nor a task", path.display()))
        .with_hint("rename it; `git internos task add TITLE` then creates a new one")
}

impl TaskListing<'_> {
    pub fn classify_file(&self) -> TaskFileKind {
        if !self.outline.is_task_file() {
            TaskFileKind::NotTasks
        } else if self.outline.blocks.iter().any(|block| block.syntax == TaskSyntax::Lookalike) {
            TaskFileKind::Lookalike
        } else {
            TaskFileKind::Native
        }
    }

    /// Returns the tasks in file order.
    pub fn tasks(&self) -> &[Task] {
        &self.graph.tasks
    }

    /// Returns the tags of all tasks, including done tasks.
    pub fn list_tags(&self) -> BTreeSet<&str> {
        self.tasks().iter().flat_map(|task| &task.tags).map(String::as_str).collect()
    }

    pub fn list_agents(&self) -> Vec<AgentRecord> {
        agents::AgentTable::parse(&self.outline).map(|table| table.list_agents()).unwrap_or_default()
    }

    /// Returns the tasks that match `filter`, in file order or, with `only_ready`, by priority.
    pub fn select_tasks(&self, filter: &TaskFilter) -> Vec<&Task> {
        self.select_indexes(filter).into_iter().map(|index| &self.graph.tasks[index]).collect()
    }

    /// As [`Self::select_tasks`], with descriptions and history.
    pub fn select_details(&self, filter: &TaskFilter) -> Vec<TaskDetail> {
        self.select_indexes(filter).into_iter().map(|index| self.build_detail(index)).collect()
    }

    pub fn get_detail(&self, id: &TaskId) -> Result<TaskDetail> {
        Ok(self.build_detail(self.graph.find_unique_index(id)?))
    }

    fn build_detail(&self, index: usize) -> TaskDetail {
        let waiting_on = self.graph.list_open_prerequisites(index).map(|task| task.id.clone()).collect();
        TaskDetail::from_block(
            self.outline.source,
            &self.outline.blocks[index],
            self.graph.tasks[index].clone(),
            waiting_on,
        )
    }

    fn select_indexes(&self, filter: &TaskFilter) -> Vec<usize> {
        let matches_name = |expected: &Option<AgentName>, actual: &Option<String>| {
            expected.as_ref().is_none_or(|expected| actual.as_ref().is_some_and(|actual| expected.matches(actual)))
        };
        let matches = |index: &usize| {
            let task = &self.graph.tasks[*index];
            filter.status.is_none_or(|status| task.status == status)
                && filter.priority.is_none_or(|priority| task.priority == priority)
                && matches_name(&filter.assigned_to, &task.assigned_to)
                && matches_name(&filter.claimed_by, &task.claimed_by)
                && filter.tags.iter().all(|tag| task.has_tag(tag))
                && (!filter.only_open || task.is_open())
                && (!filter.only_ready || is_ready(&self.outline, &self.graph, *index))
        };
        let mut indexes: Vec<usize> = (0..self.graph.tasks.len()).filter(matches).collect();
        if filter.only_ready {
            indexes.sort_by_key(|index| self.graph.tasks[*index].priority);
        }
        indexes
    }

    /// Reports task keys in prose that follow an unrecognized task heading: a line with an unknown id, or a heading at
    /// the level of other tasks.
    fn find_missing_prose_headings(&self) -> impl Iterator<Item = Diagnostic<TaskFileProblem>> {
        let blocks = &self.outline.blocks;
        let levels: BTreeSet<usize> =
            blocks.iter().filter(|block| block.fence.is_none()).map(|block| block.level).collect();
        self.outline.lines_above_keys.iter().filter_map(move |(line, text)| {
            blocks.binary_search_by_key(line, |block| block.line).err()?;
            let mut ids = text.split(|c| !TaskId::is_id_char(c)).filter_map(TaskId::parse);
            let id = ids
                .next()
                .filter(|id| id.prefix() == self.outline.header.prefix && self.graph.find_first_index(id).is_none());
            let level = text.len() - text.trim_start_matches('#').len();
            (id.is_some() || levels.contains(&level))
                .then(|| Diagnostic::new(TaskFileProblem::MissingProseHeading(id)).with_line(*line))
        })
    }

    /// Reports text that could not be parsed as intended, and data that tick would erase.
    pub fn list_diagnostics(&self) -> Vec<Diagnostic<TaskFileProblem>> {
        let mut diagnostics: Vec<_> =
            diagnose_conflict(&self.outline).into_iter().chain(diagnose_lookalikes(&self.outline)).collect();
        let orphan_ids = self.outline.orphan_ids.iter().filter(|(id, _)| self.graph.find_first_index(id).is_none());
        diagnostics.extend(
            orphan_ids
                .map(|(id, line)| Diagnostic::new(TaskFileProblem::MissingFenceHeading(id.clone())).with_line(*line)),
        );
        diagnostics.extend(self.find_missing_prose_headings());
        for (index, block) in self.outline.blocks.iter().enumerate() {
            let mut add_problem = |problem| diagnostics.push(Diagnostic::new(problem).with_line(block.line));
            let id = &block.id;
            if let Some(first_index) =
                self.graph.find_first_index(&block.id).filter(|first_index| *first_index != index)
            {
                add_problem(TaskFileProblem::DuplicateId {
                    id: id.clone(),
                    first_line: self.graph.tasks[first_index].line,
                });
            }
            if block.fence.as_ref().is_some_and(|fence| !fence.is_closed) {
                add_problem(TaskFileProblem::UnclosedFence(id.clone()));
            }
            if parse_status(block).is_none() {
                let value = block.get_text(TaskKey::Status).unwrap_or_default().to_string();
                add_problem(TaskFileProblem::UnknownStatus { id: id.clone(), value });
            }
            if let Some(text) = block.get_text(TaskKey::Priority).filter(|text| Priority::parse_lenient(text).is_none())
            {
                add_problem(TaskFileProblem::UnknownPriority { id: id.clone(), value: text.to_string() });
            }
            let mut seen_keys = BTreeSet::new();
            let mut keys = block.entries.iter().filter_map(|entry| entry.key).filter(|_| block.fence.is_some());
            if let Some(key) = keys.find(|key| !seen_keys.insert(*key)) {
                add_problem(TaskFileProblem::DuplicateKey { id: id.clone(), key: key.as_str() });
            }
            if block.syntax == TaskSyntax::Native && block.entries.iter().any(|entry| entry.raw_value.starts_with('@'))
            {
                add_problem(TaskFileProblem::UnquotedName(id.clone()));
            }
        }
        diagnostics
    }
}

pub(super) fn is_ready(outline: &Outline, graph: &TaskGraph, index: usize) -> bool {
    matches!(parse_status(&outline.blocks[index]), Some(TaskStatus::Backlog | TaskStatus::Todo | TaskStatus::Reopened))
        && graph.tasks[index].claimed_by.is_none()
        && graph.list_open_prerequisites(index).next().is_none()
}

pub(super) fn diagnose_conflict(outline: &Outline) -> Option<Diagnostic<TaskFileProblem>> {
    outline.conflict_line.map(|line| Diagnostic::new(TaskFileProblem::MergeConflict).with_line(line))
}

fn diagnose_lookalikes(outline: &Outline) -> Option<Diagnostic<TaskFileProblem>> {
    let mut blocks = outline.blocks.iter().filter(|block| block.syntax == TaskSyntax::Lookalike);
    let line = blocks.next()?.line;
    Some(Diagnostic::new(TaskFileProblem::UnsupportedByTick { task_count: blocks.count() + 1 }).with_line(line))
}
