//! A command argument that identifies a task by its id or by its number alone.

use std::str::FromStr;

use super::{TASK_FILE, TaskFile, TaskId};
use crate::error::{Error, Result};
use crate::text::format_truncated_list;
use crate::workspace::Project;

#[derive(Clone, Debug)]
pub enum TaskRef {
    Id(TaskId),
    Number(u64),
}

impl FromStr for TaskRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.trim().parse().map(Self::Number).or_else(|_| text.parse().map(Self::Id))
    }
}

impl TaskRef {
    pub fn resolve_all(tasks: Vec<Self>, project: &Project) -> Result<Vec<TaskId>> {
        tasks.into_iter().map(|task| task.resolve(project)).collect()
    }

    /// Whether this reference could name another task in the same list as `id`, unlike a name such as `agent-2`.
    pub fn could_be_sibling_of(&self, id: &TaskId) -> bool {
        match self {
            Self::Id(own_id) => own_id.prefix() == id.prefix(),
            Self::Number(_) => true,
        }
    }

    pub fn resolve(self, project: &Project) -> Result<TaskId> {
        let number = match self {
            Self::Id(id) => return Ok(id),
            Self::Number(number) => number,
        };
        let file = TaskFile::read_or_empty(project)?;
        let listing = file.parse_task_file()?;
        let ids: Vec<&TaskId> =
            listing.tasks().iter().map(|task| &task.id).filter(|id| id.number() == number).collect();
        match ids.as_slice() {
            [] => Err(Error::not_found(format!("{TASK_FILE} has no task with the number {number}"))
                .with_hint("`git internos task list` shows the tasks")),
            // A duplicate id is rejected later, with its line numbers.
            [first, rest @ ..] if rest.iter().all(|other| other == first) => Ok((*first).clone()),
            matches => Err(Error::refused(format!(
                "several tasks have the number {number}: {}",
                format_truncated_list(matches)
            ))
            .with_hint("pass the full id, with its prefix")),
        }
    }
}
