//! Initializes a project: writes its state files, and commits them on a new state branch.

use std::path::PathBuf;

use jiff::ZonedDateTime;

use super::commit_check;
use crate::error::Result;
use crate::git::{self, StateCommit};
use crate::tasks;
use crate::workspace::{Project, ProjectFields};

/// Writes the project's missing files, and returns their paths.
pub fn write_project_files(
    project: &Project,
    project_fields: &ProjectFields,
    now: &ZonedDateTime,
) -> Result<Vec<PathBuf>> {
    let state_dir = project.root().join(tasks::TICK_DIR);
    let had_state_dir = state_dir.exists();
    let mut written_paths = project.write_files(project_fields, now.date())?;
    if tasks::init_task_file(project, now.timestamp())? {
        written_paths.push(project.root().join(tasks::TASK_FILE));
    }
    written_paths.extend((!had_state_dir).then_some(state_dir));
    Ok(written_paths)
}

/// Commits the project's files on the state branch, unless PROJECT.md is already committed there.
pub fn commit_first_state(project: &Project) -> Result<StateCommit> {
    let Some(home) = project.discover_home()?.filter(|_| project.get_state_branch().is_some()) else {
        return Ok(StateCommit::default());
    };
    if commit_check::read_committed_text(&home, &project.root().join(Project::FILE))?.is_some() {
        return Ok(StateCommit::default());
    }
    let message = project.format_commit_message(&home, "add the project's files")?;
    git::state_commit::commit_paths(&home, &[project.root().to_owned()], &message)
}
