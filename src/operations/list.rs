//! Lists projects and workstreams. An unreadable file affects only its own row.

use std::path::PathBuf;

use serde::Serialize;

use crate::document::paths::serialize_lossy;
use crate::document::{Dir, fields};
use crate::error::{Error, Result};
use crate::workspace::layout::ARCHIVE_DIR;
use crate::workspace::reflow::split_joined_fields;
use crate::workspace::status::StatusFields;
use crate::workspace::{Environment, Project, brief, files, layout};

#[derive(Clone, Debug)]
pub struct ListResult<T> {
    pub rows: Vec<T>,
    pub read_errors: Vec<Error>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ProjectRow {
    pub project: String,
    #[serde(serialize_with = "serialize_lossy")]
    pub workspace: Option<PathBuf>,
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    pub status: Option<String>,
    pub owner: Option<String>,
    pub objective: Option<String>,
    #[serde(rename = "workstreams")]
    pub workstream_count: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct WorkstreamRow {
    pub workstream: String,
    pub project: String,
    #[serde(serialize_with = "serialize_lossy")]
    pub workspace: Option<PathBuf>,
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    pub thread_id: Option<String>,
    #[serde(flatten)]
    pub status: StatusFields,
    pub worktrees: Vec<String>,
}

impl<T> ListResult<T> {
    fn new() -> Self {
        Self { rows: Vec::new(), read_errors: Vec::new() }
    }

    fn unwrap_or_record<V: Default>(&mut self, result: Result<V>) -> V {
        result.map_err(|error| self.read_errors.push(error)).unwrap_or_default()
    }
}

/// Selects a subset of the projects that [`Environment::list_projects_in_scope`] returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProjectScope {
    /// The projects of the nearest workspace or container, or all projects if it has none.
    Nearest,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkstreamFilter {
    Active,
    Archived,
}

/// Returns the projects in `scope`, sorted by path.
pub fn select_projects(environment: &Environment, scope: ProjectScope) -> Vec<Project> {
    let mut projects: Vec<_> = environment.list_projects_in_scope().into_iter().filter(Project::has_marker).collect();
    projects.sort_by(|a, b| a.layout_root.cmp(&b.layout_root));
    let current_project = environment.project.as_ref().filter(|project| project.has_marker());
    let start_dir = current_project.map_or(&environment.cwd_in_home, |project| &project.layout_root);
    let is_container = current_project.is_none() && !layout::list_workspaces(start_dir).is_empty();
    let nearest_root = start_dir.ancestors().find(|dir| is_container || layout::is_workspace(dir));
    if let Some(nearest_root) = nearest_root.filter(|dir| {
        scope == ProjectScope::Nearest && projects.iter().any(|project| project.layout_root.starts_with(dir))
    }) {
        projects.retain(|project| project.layout_root.starts_with(nearest_root));
    }
    projects
}

pub fn list_projects(projects: &[Project]) -> ListResult<ProjectRow> {
    let mut listing = ListResult::new();
    for project in projects {
        let text = listing.unwrap_or_record(project.read_text(Project::FILE));
        let text = split_joined_fields(&text);
        let workstream_count = listing.unwrap_or_record(project.list_workstreams()).len();
        listing.rows.push(ProjectRow {
            project: project.get_name(),
            workspace: project.find_workspace().map(Into::into),
            path: project.root().to_owned(),
            status: fields::find_value(&text, "status"),
            owner: fields::find_value(&text, "owner"),
            objective: fields::find_value(&text, "objective"),
            workstream_count,
        });
    }
    listing
}

pub fn list_workstreams(projects: &[Project], filter: WorkstreamFilter) -> ListResult<WorkstreamRow> {
    let mut listing = ListResult::new();
    for project in projects {
        let dirs: Result<Vec<Dir>> = if filter == WorkstreamFilter::Archived {
            project
                .dir
                .resolve_child(format!("workstreams/{ARCHIVE_DIR}"))
                .and_then(|archive| archive.list_subdirectories())
        } else {
            project
                .list_workstreams()
                .map(|workstreams| workstreams.into_iter().map(|workstream| workstream.dir).collect())
        };
        for dir in listing.unwrap_or_record(dirs) {
            let [brief, status] =
                [files::BRIEF, files::STATUS].map(|file| listing.unwrap_or_record(dir.read(file)).unwrap_or_default());
            let status = StatusFields::parse(&status);
            listing.rows.push(WorkstreamRow {
                workstream: dir.get_name(),
                project: project.get_name(),
                workspace: project.find_workspace().map(Into::into),
                path: dir.path().to_owned(),
                thread_id: brief::parse_thread_id(&brief),
                status: StatusFields { owner: status.owner.or_else(|| fields::find_value(&brief, "owner")), ..status },
                worktrees: brief::parse_declarations(&brief).into_iter().filter_map(|entry| entry.dir).collect(),
            });
        }
    }
    listing
}
