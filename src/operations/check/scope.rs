//! The projects that a scan covers, determined from the directory structure.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::document::Dir;
use crate::error::{Error, Result};
use crate::workspace::{Environment, Project, Workstream, layout, list_projects};

#[derive(Clone, Debug)]
pub struct CheckScope {
    pub(super) projects: Vec<Project>,
    /// If set, the only workstream to check. `projects` then contains only its project.
    pub(super) workstream: Option<Workstream>,
    /// The projects outside the scope among which thread ids must be unique.
    pub(super) other_projects: Vec<Project>,
}

/// The widest scope that a directory represents.
pub(super) enum ScopeLevel {
    Project(Project),
    Workspace(PathBuf),
    Container(PathBuf, Vec<PathBuf>),
}

impl ScopeLevel {
    /// Returns the scope that contains the working directory of `environment`, else the scopes in `INTERNOS_WORKSPACE`.
    pub fn discover(environment: &Environment) -> Result<Vec<Self>> {
        let cwd = &environment.cwd_in_home;
        let marked_project = environment.project.as_ref().filter(|project| project.has_marker());
        // A project may have a `projects/` directory of source code.
        let is_also_workspace = |project: &Project| project.root() == cwd && !list_projects(cwd).is_empty();
        let enclosing_level = match marked_project {
            Some(project) if !is_also_workspace(project) => Some(Self::Project(project.clone())),
            _ => Self::from_dir(cwd).or_else(|| {
                let workspace = cwd.ancestors().find(|dir| layout::is_workspace(dir))?;
                Some(Self::Workspace(workspace.to_owned()))
            }),
        };
        let levels: Vec<Self> = match enclosing_level {
            Some(enclosing_level) => vec![enclosing_level],
            None => environment.workspace_roots.iter().filter_map(|root| Self::from_dir(root)).collect(),
        };
        if levels.is_empty() {
            return Err(Error::usage(format!(
                "{} is not in a project, workspace or container",
                environment.cwd.display()
            ))
            .with_hint("pass the path of one, or run `git internos init` to make this repository a project"));
        }
        Ok(levels)
    }

    fn from_dir(dir: &Path) -> Option<Self> {
        match layout::list_workspaces(dir) {
            workspaces if workspaces.is_empty() => None,
            workspaces if workspaces == [dir] => Some(Self::Workspace(dir.to_owned())),
            workspaces => Some(Self::Container(dir.to_owned(), workspaces)),
        }
    }
}

impl CheckScope {
    /// Returns the project that contains `environment` and its nested projects, else the workspace or container.
    pub fn discover(environment: &Environment) -> Result<Self> {
        let reachable_projects = environment.list_projects_in_scope();
        let list_descendants = |dir: &Path| {
            reachable_projects.iter().filter(|project| project.layout_root.starts_with(dir)).cloned().collect()
        };
        let mut projects: Vec<Project> = Vec::new();
        for level in ScopeLevel::discover(environment)? {
            let (dir, workspaces) = match level {
                ScopeLevel::Project(project) => (project.layout_root, Vec::new()),
                ScopeLevel::Workspace(dir) if environment.cwd_in_home.starts_with(dir.join("projects")) => {
                    (environment.cwd_in_home.clone(), vec![dir])
                }
                ScopeLevel::Workspace(dir) => (dir.clone(), vec![dir]),
                ScopeLevel::Container(dir, workspaces) => (dir, workspaces),
            };
            let mut descendants: Vec<Project> = list_descendants(&dir);
            // `Environment` treats the git root of a workspace as a project. Exclude that root unless it has project
            // files.
            descendants.retain(|project| environment.project.as_ref() != Some(project) || project.has_marker());
            let unmarked_projects =
                workspaces.iter().flat_map(|workspace| list_unmarked_projects(workspace, &reachable_projects));
            projects.extend(
                descendants
                    .into_iter()
                    .chain(unmarked_projects.filter(|project| project.layout_root.starts_with(&dir))),
            );
        }
        projects.sort_by(|a, b| a.layout_root.cmp(&b.layout_root));
        projects.dedup();
        Ok(Self::from_projects(reachable_projects, projects, None))
    }

    pub fn from_workstream(environment: &Environment, workstream: Workstream) -> Self {
        Self::from_projects(environment.list_projects_in_scope(), vec![workstream.project.clone()], Some(workstream))
    }

    /// Returns the workstream whose directory is the working directory of `environment`.
    pub fn find_workstream_at_cwd(environment: &Environment) -> Result<Option<Workstream>> {
        let is_workstream =
            |project: &Project| environment.cwd_in_home.parent() == Some(&project.root().join("workstreams"));
        if environment.project.as_ref().is_some_and(is_workstream) {
            environment.find_bound_workstream()
        } else {
            Ok(None)
        }
    }

    fn from_projects(
        mut reachable_projects: Vec<Project>,
        projects: Vec<Project>,
        workstream: Option<Workstream>,
    ) -> Self {
        let scanned_roots: HashSet<&Path> =
            projects.iter().filter(|_| workstream.is_none()).map(Project::root).collect();
        reachable_projects.retain(|project| !scanned_roots.contains(project.root()));
        Self { projects, workstream, other_projects: reachable_projects }
    }
}

/// Returns the directories in `projects/` that should be projects, but are not a project and contain none.
fn list_unmarked_projects(workspace: &Path, known_projects: &[Project]) -> Vec<Project> {
    let project_ancestors: HashSet<&Path> =
        known_projects.iter().flat_map(|project| project.layout_root.ancestors()).collect();
    let children = Dir::from_root(workspace.join("projects")).list_entries().unwrap_or_default().into_iter();
    children
        .filter(|(name, kind)| kind.is_dir() && name != layout::ARCHIVE_DIR)
        .map(|(name, _)| Project::from_root(&workspace.join("projects").join(name)))
        .filter(|project| !project_ancestors.contains(project.root()))
        .collect()
}
