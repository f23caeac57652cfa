//! The tasks of a file and their dependency graph.

use std::collections::HashMap;

use super::parser::Outline;
use super::{TASK_FILE, Task, TaskId};
use crate::error::{Error, Result};

/// The tasks and their dependencies. A task is identified by its index, which is also its block's index in the outline.
pub struct TaskGraph {
    pub tasks: Vec<Task>,
    /// The task index for each id. A duplicate id maps to its first task.
    index_by_id: HashMap<TaskId, usize>,
    /// For each task, the indexes of its `depends_on` tasks and of the tasks whose `blocks` list it. An id that is not
    /// in the file is treated as archived.
    prerequisites: Vec<Vec<usize>>,
}

impl TaskGraph {
    pub fn from_outline(outline: &Outline) -> Self {
        Self::new(outline.blocks.iter().map(|block| Task::from_block(outline.source, block)).collect())
    }

    pub fn new(tasks: Vec<Task>) -> Self {
        let index_by_id: HashMap<_, _> =
            tasks.iter().enumerate().rev().map(|(index, task)| (task.id.clone(), index)).collect();
        let mut prerequisites = vec![Vec::new(); tasks.len()];
        for (index, task) in tasks.iter().enumerate() {
            prerequisites[index].extend(task.depends_on.iter().filter_map(|id| index_by_id.get(id)));
            for blocked_index in task.blocks.iter().filter_map(|id| index_by_id.get(id)) {
                prerequisites[*blocked_index].push(index);
            }
        }
        for indexes in &mut prerequisites {
            indexes.sort_unstable();
            indexes.dedup();
        }
        Self { tasks, index_by_id, prerequisites }
    }

    pub fn find_first_index(&self, id: &TaskId) -> Option<usize> {
        self.index_by_id.get(id).copied()
    }

    /// Returns the index of the task `id`. Fails if it is missing or duplicated.
    pub fn find_unique_index(&self, id: &TaskId) -> Result<usize> {
        let index = self.find_first_index(id).ok_or_else(|| {
            Error::not_found(format!("{TASK_FILE} has no task {id}"))
                .with_hint("`git internos task list` shows the tasks")
        })?;
        match self.tasks[index + 1..].iter().find(|other| other.id == *id) {
            Some(duplicate_index) => Err(Error::refused(format!(
                "two tasks have the id {id}, at {TASK_FILE}:{} and {TASK_FILE}:{}",
                self.tasks[index].line, duplicate_index.line
            ))
            .with_hint("assign an unused id to one of them, in its heading and its `id:` line")),
            None => Ok(index),
        }
    }

    /// The open prerequisites of the task at `index`.
    pub fn list_open_prerequisites(&self, index: usize) -> impl Iterator<Item = &Task> {
        self.prerequisites[index]
            .iter()
            .map(|prerequisite| &self.tasks[*prerequisite])
            .filter(|prerequisite| prerequisite.is_open())
    }

    pub fn list_dependents(&self, index: usize) -> impl Iterator<Item = usize> {
        (0..self.tasks.len()).filter(move |other| *other != index && self.prerequisites[*other].contains(&index))
    }

    /// Returns a dependency cycle through the task at index `start`, if there is one.
    pub fn find_cycle(&self, start: usize) -> Option<Vec<&TaskId>> {
        let mut predecessors = vec![None; self.tasks.len()];
        let mut stack = vec![start];
        while let Some(index) = stack.pop() {
            for &prerequisite in &self.prerequisites[index] {
                if prerequisite == start {
                    let reverse_path = std::iter::successors(Some(index), |node| predecessors[*node]);
                    let mut chain: Vec<_> =
                        std::iter::once(start).chain(reverse_path).map(|node| &self.tasks[node].id).collect();
                    chain.reverse();
                    return Some(chain);
                }
                if predecessors[prerequisite].is_none() {
                    predecessors[prerequisite] = Some(index);
                    stack.push(prerequisite);
                }
            }
        }
        None
    }
}
