//! The workspaces and projects that a command searches, and selecting one of them by name.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Environment, Project, ProjectName, layout, list_projects};
use crate::error::{Error, PathContext, Result};
use crate::text::format_truncated_list;

impl Environment {
    /// The workspaces among which thread ids are unique: the caller's container and INTERNOS_WORKSPACE.
    pub fn list_workspaces(&self) -> Vec<PathBuf> {
        let cwd = &self.cwd_in_home;
        let marked_project = self.project.as_ref().filter(|project| project.has_marker());
        let current_workspace = match marked_project {
            Some(project) => {
                project.find_workspace().or(Some(project.root()).filter(|root| layout::is_workspace(root)))
            }
            None => cwd.ancestors().find(|dir| layout::is_workspace(dir)),
        };
        let search_roots =
            self.workspace_roots.iter().map(PathBuf::as_path).chain(marked_project.is_none().then_some(cwd.as_path()));
        let mut workspaces: Vec<PathBuf> = search_roots.flat_map(layout::list_workspaces).collect();
        workspaces.extend(current_workspace.into_iter().flat_map(layout::list_sibling_workspaces));
        workspaces.sort();
        workspaces.dedup();
        workspaces
    }

    /// The caller's project and, unless `--project` selected it, those of [`Self::list_workspaces`].
    pub fn list_projects_in_scope(&self) -> Vec<Project> {
        if self.is_project_explicit { self.project.iter().cloned().collect() } else { self.list_all_projects() }
    }

    pub(super) fn list_all_projects(&self) -> Vec<Project> {
        let workspace_projects = self.list_workspaces().into_iter().flat_map(|workspace| list_projects(&workspace));
        // A workspace may be nested in another workspace's `projects/`.
        let mut seen_roots = HashSet::new();
        self.project
            .iter()
            .cloned()
            .chain(workspace_projects)
            .filter(|project| seen_roots.insert(project.layout_root.clone()))
            .collect()
    }

    /// Whether the caller's apparent project root is actually a workspace or a container.
    pub fn is_workspace_root(&self) -> bool {
        let root = self.project.as_ref().map_or(self.cwd.as_path(), Project::root);
        let has_projects = |workspace: &PathBuf| !list_projects(workspace).is_empty();
        !layout::has_project_marker(root) && layout::list_workspaces(root).iter().any(has_projects)
    }

    /// The project in which new project files are created. The root of a workspace is rejected.
    pub fn get_writable_project(&self) -> Result<&Project> {
        let project = self.get_project()?;
        if project.discover_home()?.is_some_and(|home| home.work_dir.is_none()) {
            return Err(Error::failed(format!(
                "{} is a bare repository with no worktree of its default branch",
                project.root().display()
            ))
            .with_hint("add one with `git worktree add PATH BRANCH`; that worktree will contain the state files"));
        }
        let nested_projects = if project.has_marker() { Vec::new() } else { list_projects(project.root()) };
        if !nested_projects.is_empty() {
            return Err(Error::refused(format!("{} is a workspace, not a project", project.root().display()))
                .with_hint(format!(
                    "change into one of its projects, or select it with --project DIR: {}",
                    format_truncated_list(nested_projects.iter().map(Project::get_name))
                )));
        }
        Ok(project)
    }

    /// The workspace whose directory name or path is `requested_name`, else the one that contains the working
    /// directory, else the only one in `INTERNOS_WORKSPACE`. Otherwise the caller's project root or working directory
    /// becomes a workspace.
    pub fn select_workspace(&self, requested_name: Option<&Path>) -> Result<PathBuf> {
        let format_hint = |workspaces: &[PathBuf]| {
            let names = workspaces.iter().map(|path| path.file_name().unwrap_or_default().display());
            format!("select one with --workspace: {}", format_truncated_list(names))
        };
        if let Some(name) = requested_name {
            let workspaces = self.list_workspaces();
            let matches: Vec<_> = workspaces.iter().filter(|path| path.file_name() == Some(name.as_os_str())).collect();
            let path = self.cwd.join(name);
            return match matches.as_slice() {
                [workspace] => Ok((*workspace).clone()),
                [] if path.is_dir() => path.canonicalize().with_path("enter", &path),
                [] => Err(Error::failed(format!("there is no workspace `{}`", name.display())).with_hint(
                    if workspaces.is_empty() {
                        "create that directory first".to_owned()
                    } else {
                        format_hint(&workspaces)
                    },
                )),
                _ => Err(Error::refused(format!("several workspaces are named `{}`", name.display()))
                    .with_hint("pass its path to --workspace")),
            };
        }
        let cwd = &self.cwd_in_home;
        let children = layout::list_workspaces(cwd);
        let is_container = !layout::is_workspace(cwd) && !children.is_empty();
        if is_container && !self.project.as_ref().is_some_and(Project::has_marker) {
            return Err(Error::refused(format!("{} is a container of workspaces", cwd.display()))
                .with_hint(format_hint(&children)));
        }
        let project_root = self.project.as_ref().map_or(cwd.as_path(), Project::root);
        let nearest_workspace = cwd.ancestors().find(|dir| layout::is_workspace(dir));
        // The existence of `~/projects` must not select `~` as the workspace for every directory in `~`.
        let contains_cwd = |dir: &&Path| cwd.starts_with(dir.join("projects")) || dir.starts_with(project_root);
        let enclosing_workspace =
            self.project.as_ref().and_then(Project::find_workspace).or(nearest_workspace.filter(contains_cwd));
        if let Some(workspace) = nearest_workspace.filter(|dir| dir.starts_with(project_root)).or(enclosing_workspace) {
            return Ok(workspace.to_owned());
        }
        match self.workspace_roots.as_slice() {
            [] => Ok(project_root.to_owned()),
            [workspace] if layout::is_workspace(workspace) || layout::list_workspaces(workspace).is_empty() => {
                Ok(workspace.clone())
            }
            _ => Err(Error::refused("INTERNOS_WORKSPACE names a container or several workspaces")
                .with_hint(format_hint(&self.list_workspaces()))),
        }
    }

    /// The project named exactly `name`: in `workspace` if given, else in the caller's workspace, else among
    /// [`Self::list_projects_in_scope`].
    pub fn find_project_by_name(&self, name: &ProjectName, workspace: Option<&Path>) -> Result<Project> {
        let current_workspace = self.select_workspace(workspace);
        let projects = if workspace.is_some() {
            list_projects(&current_workspace.clone()?)
        } else {
            self.list_projects_in_scope()
        };
        let mut matches: Vec<_> =
            projects.iter().filter(|project| project.has_marker() && project.get_name() == name.as_str()).collect();
        if matches.len() > 1
            && let Ok(current_workspace) = current_workspace
            && matches.iter().any(|project| project.find_workspace() == Some(&current_workspace))
        {
            matches.retain(|project| project.find_workspace() == Some(&current_workspace));
        }
        match matches.as_slice() {
            [project] => Ok((*project).clone()),
            [] => Err(Error::not_found(format!("there is no project `{name}`"))
                .with_hint("`git internos project list` lists the projects")),
            candidates => {
                let paths = format_truncated_list(candidates.iter().map(|project| project.root().display()));
                Err(Error::refused(format!("several projects are named `{name}`: {paths}"))
                    .with_hint("select its workspace with --workspace NAME"))
            }
        }
    }
}
