//! Finding the project that contains a directory, and listing the projects of a workspace.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::layout::{
    self, ARCHIVE_DIR, PROJECT_SUBDIRS, find_code_checkout, find_home, has_project_marker, is_workspace,
};
use super::worktree_location::find_subproject_path;
use super::{DEFAULT_WORKTREE_DIR, Project};
use crate::document::Dir;
use crate::error::Result;
use crate::git::RepoPaths;

/// Files that mark a directory tree as tool output, which is large and contains no project.
const BUILD_OUTPUT_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// The projects of `workspace`, parents first. Archives, code repos and symlinks are not traversed.
pub fn list_projects(workspace: &Path) -> Vec<Project> {
    let mut projects = Vec::new();
    let mut stack = Vec::from_iter(is_workspace(workspace).then(|| (workspace.join("projects"), None)));
    while let Some((dir, project)) = stack.pop() {
        let is_project = Option::is_some(&project);
        projects.extend(project);
        let entries = Dir::from_root(&dir).list_entries().unwrap_or_default();
        if entries.iter().any(|(name, _)| BUILD_OUTPUT_MARKERS.contains(&name.as_str())) {
            continue;
        }
        for (name, kind) in entries.into_iter().rev() {
            let is_project_subdir = is_project && PROJECT_SUBDIRS.contains(&name.as_str());
            if !kind.is_dir() || name == ARCHIVE_DIR || name == "node_modules" || is_project_subdir {
                continue;
            }
            let child = dir.join(name);
            let is_repo = child.join(".git").exists();
            let project = if is_repo {
                find_checkout_project(&child)
            } else {
                has_project_marker(&child).then(|| Project::from_root(&child))
            };
            if project.is_some() || !is_repo {
                stack.push((child, project));
            }
        }
    }
    // A home outside the checkout stays in place when its project is archived.
    let is_archived = |project: &Project| {
        project.layout_root.strip_prefix(workspace).is_ok_and(|path| path.iter().any(|name| name == ARCHIVE_DIR))
    };
    projects.retain(|project| !is_archived(project));
    // A bare layout is found twice: at its top directory and at its home.
    let mut seen_roots = HashSet::new();
    projects.retain(|project| seen_roots.insert(project.root().to_owned()));
    projects
}

/// The project that a workspace search finds in `dir`, which has a `.git`. The project's home may differ from `dir`.
fn find_checkout_project(dir: &Path) -> Option<Project> {
    let Ok(Some(repo_paths)) = RepoPaths::from_dir(dir) else {
        return has_project_marker(dir).then(|| Project::from_root(dir));
    };
    let home = find_home(&repo_paths).ok().flatten().unwrap_or_else(|| dir.to_owned());
    let is_copy = repo_paths.is_linked() && home != dir;
    (!is_copy && has_project_marker(&home))
        .then(|| Project { layout_root: repo_paths.get_top_dir(), ..Project::from_root(&home) })
}

/// The project that contains `cwd`, and the path in its home that corresponds to `cwd`.
pub(super) fn find_project(cwd: &Path, repo_paths: Option<&RepoPaths>) -> Result<(Option<Project>, PathBuf)> {
    let Some(repo_paths) = repo_paths else {
        return Ok((cwd.ancestors().find(|dir| has_project_marker(dir)).map(Project::from_root), cwd.to_owned()));
    };
    let repo_root = repo_paths.get_top_dir();
    let home = find_home(repo_paths)?.or(repo_paths.work_dir.clone()).unwrap_or_else(|| repo_root.clone());
    let relative_path =
        repo_paths.work_dir.as_ref().and_then(|work_dir| cwd.strip_prefix(work_dir).ok()).unwrap_or(Path::new(""));
    let cwd_in_home: PathBuf = home.iter().chain(relative_path).collect();

    let marked_dir =
        cwd_in_home.ancestors().take_while(|dir| dir.starts_with(&home)).find(|dir| has_project_marker(dir));
    if marked_dir.is_none_or(|marked_dir| marked_dir == home) {
        if let Some((root, cwd_in_code)) = find_nested_project(repo_paths, &home, relative_path)? {
            return Ok((Some(Project::from_root(&root)), cwd_in_code));
        }
        let enclosing_project = match find_worktree_dir_owner(repo_paths, &repo_root)? {
            None if marked_dir.is_none() => find_code_dir_owner(&repo_root)?,
            owner => owner,
        };
        if enclosing_project.is_some() {
            return Ok((enclosing_project, cwd_in_home));
        }
    }
    let root = marked_dir.unwrap_or(&home);
    let layout_root = if root == home { repo_root } else { root.to_owned() };
    Ok((Some(Project { layout_root, ..Project::from_root(root) }), cwd_in_home))
}

/// The root of a project in a subdirectory of the code, and `relative_path` joined to the code checkout. Such a
/// project stays in-tree when the repository's own `home` is on a state branch.
fn find_nested_project(
    repo_paths: &RepoPaths,
    home: &Path,
    relative_path: &Path,
) -> Result<Option<(PathBuf, PathBuf)>> {
    if relative_path == Path::new("") || repo_paths.work_dir.as_deref() == Some(home) {
        return Ok(None);
    }
    let Some(code_checkout) = find_code_checkout(repo_paths)?.filter(|code_checkout| code_checkout != home) else {
        return Ok(None);
    };
    let cwd_in_code = code_checkout.join(relative_path);
    let root =
        cwd_in_code.ancestors().take_while(|dir| *dir != code_checkout).find(|dir| layout::has_project_layout(dir));
    Ok(root.map(|root| (root.to_owned(), cwd_in_code.clone())))
}

/// The project whose worktree directory contains this checkout, unless that project is at `repo_root`.
fn find_worktree_dir_owner(repo_paths: &RepoPaths, repo_root: &Path) -> Result<Option<Project>> {
    let Some(worktree_dir) = repo_paths.work_dir.as_deref().and_then(Path::parent) else { return Ok(None) };
    let owner = if worktree_dir.ends_with(DEFAULT_WORKTREE_DIR) {
        worktree_dir.ancestors().nth(2).map(Path::to_owned)
    } else {
        find_subproject_path(worktree_dir).filter(|_| repo_paths.is_linked()).map(|path| repo_root.join(path))
    };
    let Some(owner) = owner.filter(|owner| owner != repo_root) else { return Ok(None) };
    Ok(find_marked_project(&owner)?.filter(|project| project.layout_root == owner || project.root() == owner))
}

/// The project whose `code/` contains the repository at `repo_root`. A repository elsewhere below a project is a
/// separate project.
fn find_code_dir_owner(repo_root: &Path) -> Result<Option<Project>> {
    let Some(code_dir) = repo_root.ancestors().skip(1).find(|dir| dir.ends_with("code")) else { return Ok(None) };
    let project = find_marked_project(code_dir.parent().unwrap_or(code_dir))?;
    Ok(project.filter(|project| repo_root.starts_with(project.layout_root.join("code"))))
}

fn find_marked_project(dir: &Path) -> Result<Option<Project>> {
    // Ignore errors from a corrupt enclosing repository, which is not the caller's.
    let (project, _) = find_project(dir, RepoPaths::discover(dir).ok().flatten().as_ref())?;
    Ok(project.filter(Project::has_marker))
}
