//! Creates a project in a workspace.

use std::path::{Path, PathBuf};

use jiff::ZonedDateTime;

use super::init::write_project_files;
use crate::document::Dir;
use crate::error::{Error, PathContext, Result};
use crate::tasks::{self, AgentKind, AgentName, NewAgent, TaskEditor};
use crate::text::quote_for_shell;
use crate::workspace::{Environment, EnvironmentOptions, Project, ProjectFields, ProjectName, ThreadId};

/// A path for a new project, validated before the user is prompted for its fields.
pub struct NewProjectPath {
    project: Project,
    workspace: PathBuf,
}

impl NewProjectPath {
    pub fn resolve(
        environment: &Environment,
        workspace: Option<&Path>,
        name: &ProjectName,
        thread_id: Option<&ThreadId>,
    ) -> Result<Self> {
        let workspace = environment.select_workspace(workspace)?;
        let project = Project::from_workspace(&workspace, name)?;
        ensure_no_project(&project)?;
        if let Some(id) = thread_id {
            let workspace_environment = Environment::discover(&EnvironmentOptions {
                cwd: workspace.clone(),
                workspace_roots: environment.workspace_roots.clone(),
                ..EnvironmentOptions::default()
            })?;
            workspace_environment.ensure_thread_unused(id)?;
        }
        Ok(Self { project, workspace })
    }

    /// Writes the project's files and registers `agent`. The contents of an existing directory are preserved.
    pub fn create_project(
        self,
        project_fields: &ProjectFields,
        agent: Option<(AgentName, AgentKind)>,
        now: &ZonedDateTime,
    ) -> Result<Project> {
        let Self { project, workspace } = self;
        let projects = Dir::from_root(workspace).resolve_child("projects")?;
        let _locks = (project.dir.acquire_write_permit()?, projects.lock()?);
        ensure_no_project(&project)?;
        let is_new = !project.dir.exists();
        let result = write_project_files(&project, project_fields, now).and_then(|_| {
            if !project.has_tracked_code()? {
                project.ignore_code_repos()?;
            }
            let has_other_format = tasks::TaskFile::read(&project)?.is_some_and(|file| file.parse_task_file().is_err());
            let Some((agent, kind)) = agent.filter(|_| !has_other_format) else { return Ok(false) };
            TaskEditor { project: &project, agent, now: now.timestamp() }
                .register_agent(&NewAgent { kind, ..NewAgent::default() })
        });
        if result.is_err() && is_new && project.dir.exists() {
            std::fs::remove_dir_all(project.root()).with_path("remove", project.root())?;
        }
        result.map(|_| project)
    }
}

fn ensure_no_project(project: &Project) -> Result<()> {
    let existing_project = Environment::from_dir(project.root()).ok().and_then(|environment| environment.project);
    if existing_project.is_some_and(|candidate| candidate.layout_root == project.layout_root && candidate.has_marker())
    {
        return Err(Error::failed(format!("{} is already a project", project.root().display())).with_hint(format!(
            "`git internos init --project {}` adds the files that it lacks",
            quote_for_shell(project.root())
        )));
    }
    Ok(())
}
