//! Archives a workstream, and records it in PROJECT.md.

use jiff::civil::Date;

use super::directory_move::DirectoryMove;
use super::{ArchiveResult, PendingArchive, REMOVE_WORKTREES_HINT, get_journal, read_task_file};
use crate::document::{Dir, fields, insert_lines, sections};
use crate::error::{Error, Result};
use crate::git;
use crate::tasks;
use crate::text::{SingleLine, format_truncated_list};
use crate::workspace::layout::ARCHIVE_DIR;
use crate::workspace::status::StatusFields;
use crate::workspace::{Environment, Project, Workstream, WorkstreamName, files};

#[derive(Clone, Debug)]
pub struct WorkstreamArchiveRequest {
    pub name: WorkstreamName,
    pub outcome: Option<SingleLine>,
    /// Whether to commit the move, PROJECT.md and TICK.md.
    pub should_commit: bool,
}

pub fn archive_workstream(
    environment: &Environment,
    request: &WorkstreamArchiveRequest,
    today: Date,
) -> Result<ArchiveResult> {
    let WorkstreamArchiveRequest { name, outcome, should_commit } = request;
    let project = environment.get_project()?;
    let workstreams_dir = project.dir.resolve_child("workstreams")?;
    if !workstreams_dir.exists() {
        project.get_workstream(name)?;
    }
    let home = project.discover_home()?.filter(|home| home.work_dir.is_some());
    let home_lock = home.as_ref().map(|home| home.get_home_lock_dir());
    let _home_lock = home_lock.as_ref().map(Dir::lock).transpose()?;
    // Acquire the locks in the same order as `Workstream::create`. The commit's hooks may need both.
    let directory_locks = (project.dir.lock()?, workstreams_dir.lock()?);
    let interrupted_archive = PendingArchive::<String>::find_interrupted(&workstreams_dir)?;
    let pending_archive = match interrupted_archive {
        Some(pending_archive) if pending_archive.matches_name(&workstreams_dir, name.as_str()) => pending_archive,
        unrelated_archive => {
            if let Some(previous_archive) = unrelated_archive {
                record_workstream(project, &previous_archive.details)?;
                get_journal(&workstreams_dir).remove()?;
            }
            let workstream = project.get_workstream(name)?;
            should_commit.then(|| workstream.ensure_committable(home.as_ref())).transpose()?;
            move_workstream(environment, &workstream, outcome.as_ref(), today)?
        }
    };
    record_workstream(project, &pending_archive.details)?;
    drop(directory_locks);

    let open_tasks = read_task_file(project).map_or_default(|file| file.list_open_tasks(name));
    let mut result = pending_archive.to_result(&workstreams_dir, open_tasks.into_iter().map(|task| task.id).collect());
    let commit_result = home.as_ref().filter(|_| *should_commit).map(|home| {
        let root = project.root();
        let paths = [
            workstreams_dir.path().join(name.as_str()),
            result.path.clone(),
            root.join(Project::FILE),
            root.join(tasks::TASK_FILE),
        ];
        git::state_commit::commit_paths(
            home,
            &paths,
            &project.format_commit_message(home, &format!("{name}: archive"))?,
        )
    });
    get_journal(&workstreams_dir).remove()?;
    if let Some(commit_result) = commit_result {
        let commit =
            commit_result.map_err(|error| error.with_context("the workstream is archived, but not committed"))?;
        (result.commit, result.is_staged) = (commit.id.map(|id| id.to_string()), false);
        result.skipped_hooks = commit.skipped_hooks;
    }
    Ok(result)
}

/// Moves the workstream to the archive. The result's `details` is the workstream's line for PROJECT.md.
fn move_workstream(
    environment: &Environment,
    workstream: &Workstream,
    outcome: Option<&SingleLine>,
    today: Date,
) -> Result<PendingArchive<String>> {
    let Workstream { project, name, .. } = workstream;
    let worktrees = workstream.list_bound_worktrees(environment)?;
    if !worktrees.is_empty() {
        let paths = format_truncated_list(worktrees.iter().map(|worktree| worktree.path.display()));
        return Err(Error::refused(format!("the workstream `{name}` still has worktrees: {paths}"))
            .with_hint(REMOVE_WORKTREES_HINT));
    }
    // Read PROJECT.md first, so that an unreadable file fails the command before the move.
    project.read_text(Project::FILE)?;
    let phase = StatusFields::parse(&workstream.read_text(files::STATUS)?).phase;
    let workstreams_dir = project.dir.resolve_child("workstreams")?;
    let directory_move = DirectoryMove::plan(workstream.path(), &workstreams_dir.resolve_child(ARCHIVE_DIR)?)?;
    let mut record = format!("{today} — {}", Dir::from_root(&directory_move.destination).get_name());
    record.extend(phase.map(|phase| format!(", in phase {phase}")));
    record.extend(outcome.map(|outcome| format!(": {outcome}")));
    PendingArchive::begin(&workstreams_dir, name.to_string(), &directory_move, record)
}

/// Adds `record` to PROJECT.md unless the file already contains it.
fn record_workstream(project: &Project, record: &str) -> Result<()> {
    let item = format!("- {}", fields::escape_value(record));
    project.edit_project_file(|text| match text.lines().any(|line| line == item) {
        true => text.to_owned(),
        false => append_list_item(text, "Archived workstreams", record),
    })
}

/// Returns `text` with `line` as the last item under the heading `title`, which is added if it is missing.
fn append_list_item(text: &str, title: &str, line: &str) -> String {
    let item = format!("- {}\n", fields::escape_value(line));
    let Some(section) = sections::find_section(text, title) else {
        return insert_lines(text, text.len(), &format!("\n## {title}\n\n{item}"));
    };
    let content_end = section.body.start + text[section.body.clone()].trim_end().len();
    let line_end =
        text[content_end..section.body.end].find('\n').map_or(section.body.end, |offset| content_end + offset + 1);
    insert_lines(text, line_end, &item)
}
