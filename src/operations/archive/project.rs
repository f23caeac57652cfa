//! Archives a project, and marks it as archived in its PROJECT.md.

use std::path::{Path, PathBuf};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::directory_move::DirectoryMove;
use super::{ArchiveResult, PendingArchive, REMOVE_WORKTREES_HINT, get_journal, read_task_file};
use crate::document::{Dir, fields};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::text::{SingleLine, format_truncated_list};
use crate::workspace::layout::{self, ARCHIVE_DIR};
use crate::workspace::reflow::split_joined_fields;
use crate::workspace::{Environment, Project, ProjectName, list_projects};

/// The data for the steps after a project's move.
#[derive(Debug, Serialize, Deserialize)]
struct ProjectDetails {
    /// The directory of the state files, if it is a linked worktree. Relative to the project's directory if inside it.
    linked_home: Option<PathBuf>,
    today: Date,
    outcome: Option<String>,
}

pub fn archive_project(
    environment: &Environment,
    name: &ProjectName,
    workspace: Option<&Path>,
    outcome: Option<&SingleLine>,
    today: Date,
) -> Result<ArchiveResult> {
    let workspaces = environment.list_workspaces().into_iter().chain(environment.select_workspace(workspace).ok());
    for workspace_path in workspaces {
        let Ok(projects) = Dir::from_root(workspace_path).resolve_child("projects") else { continue };
        if get_journal(&projects)
            .read::<PendingArchive<ProjectDetails>>()
            .is_ok_and(|pending_archive| pending_archive.is_some())
        {
            let _lock = projects.lock()?;
            let Some(pending_archive) = PendingArchive::find_interrupted(&projects)? else { continue };
            let result = finish_project_archive(&projects, &pending_archive)?;
            if pending_archive.matches_name(&projects, name.as_str())
                && environment.find_project_by_name(name, workspace).is_err()
            {
                return Ok(result);
            }
        }
    }
    move_project(&environment.find_project_by_name(name, workspace)?, outcome, today)
}

fn move_project(project: &Project, outcome: Option<&SingleLine>, today: Date) -> Result<ArchiveResult> {
    let workspace = project.find_workspace().ok_or_else(|| {
        Error::failed(format!(
            "cannot archive {}: it is not in a workspace's projects/ directory",
            project.root().display()
        ))
        .with_hint("set `status: archived` in its PROJECT.md")
    })?;
    let projects = Dir::from_root(workspace).resolve_child("projects")?;
    // The repository that contains the state files, and the repository that tracks the project's directory.
    let repos =
        [project.discover_home()?, Repo::discover(project.layout_root.parent().unwrap_or(&project.layout_root))?];
    let home_locks: Vec<_> = repos.iter().flatten().map(|home| home.get_home_lock_dir()).collect();
    let _home_locks = home_locks.iter().map(Dir::lock).collect::<Result<Vec<_>>>()?;
    let _locks = (projects.lock()?, project.dir.lock()?);
    ensure_project_unused(project, workspace)?;
    project.read_text(Project::FILE)?;
    let linked_home = (project.root() != project.layout_root)
        .then(|| project.root().strip_prefix(&project.layout_root).unwrap_or(project.root()).to_owned());
    let details = ProjectDetails { linked_home, today, outcome: outcome.map(SingleLine::to_string) };
    let directory_move = DirectoryMove::plan(&project.layout_root, &get_archive_dir(project, workspace)?)?;
    finish_project_archive(&projects, &PendingArchive::begin(&projects, project.get_name(), &directory_move, details)?)
}

/// Runs the steps that follow the move. Each step is idempotent.
fn finish_project_archive(projects: &Dir, pending_archive: &PendingArchive<ProjectDetails>) -> Result<ArchiveResult> {
    let ProjectDetails { linked_home, today, outcome } = &pending_archive.details;
    let layout_root = projects.resolve_child(&pending_archive.destination)?.path().to_owned();
    // A home that is a linked worktree may have moved too, and git has recorded its old path.
    if let Some(home) = linked_home
        && let Some(repo) = Repo::discover(&layout_root)?
    {
        crate::worktree::repair_worktrees(&repo, &[layout_root.join(home)], None)?;
    }
    // The journal may come from a clone, so determine the path of home from git's own records.
    let root = match linked_home {
        Some(_) => Environment::from_dir(&layout_root)?.get_project()?.root().to_owned(),
        None => layout_root.clone(),
    };
    let project = Project { dir: Dir::from_root(root), layout_root };
    project.edit_project_file(|text| {
        let text = fields::set_field(
            &split_joined_fields(text),
            "status",
            "status",
            "archived",
            &["name", "owner", "created"],
        );
        let text = fields::set_field(&text, "archived", "archived", &today.to_string(), &["status"]);
        outcome
            .as_ref()
            .map_or(text.clone(), |outcome| fields::set_field(&text, "outcome", "outcome", outcome, &["archived"]))
    })?;
    get_journal(projects).remove()?;
    let open_tasks = read_task_file(&project).map_or_default(|file| {
        file.parse().tasks().iter().filter(|task| task.is_open()).map(|task| task.id.clone()).collect()
    });
    Ok(pending_archive.to_result(projects, open_tasks))
}

/// Returns `projects/archived/<path>`, or `archived/` in the enclosing project, since a nested project must stay in
/// that project's repository.
fn get_archive_dir(project: &Project, workspace: &Path) -> Result<Dir> {
    let projects = workspace.join("projects");
    let parent = project.layout_root.parent().unwrap_or(&projects);
    let is_archive_parent =
        |dir: &&Path| *dir == projects || layout::has_project_marker(dir) || dir.join(".git").exists();
    let archive_parent = parent.ancestors().find(is_archive_parent).unwrap_or(&projects);
    Dir::from_root(archive_parent)
        .resolve_child(ARCHIVE_DIR)?
        .resolve_child(parent.strip_prefix(archive_parent).unwrap_or(Path::new("")))
}

fn ensure_project_unused(project: &Project, workspace: &Path) -> Result<()> {
    let build_error = |noun: &str, names: String| {
        Error::refused(format!("the project `{}` still has {noun}: {names}", project.get_name()))
    };
    let workstreams = project.list_workstreams()?;
    if !workstreams.is_empty() {
        let names = format_truncated_list(workstreams.iter().map(|workstream| &workstream.name));
        return Err(build_error("workstreams", names).with_hint("`git internos workstream archive NAME` archives one"));
    }
    let root = &project.layout_root;
    let mut nested_projects = list_projects(workspace);
    nested_projects.retain(|candidate| candidate.layout_root != *root && candidate.layout_root.starts_with(root));
    if !nested_projects.is_empty() {
        let names = format_truncated_list(nested_projects.iter().map(Project::get_name));
        return Err(build_error("nested projects", names).with_hint("archive those first"));
    }
    // The move would break a worktree's link if its path or its git dir is inside the project.
    let mut worktrees = project.list_worktrees()?;
    worktrees.retain(|worktree| worktree.path.starts_with(root) || worktree.git_dir.starts_with(root));
    if !worktrees.is_empty() {
        let paths = format_truncated_list(worktrees.iter().map(|worktree| worktree.path.display()));
        return Err(build_error("worktrees", paths).with_hint(REMOVE_WORKTREES_HINT));
    }
    Ok(())
}
