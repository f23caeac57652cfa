//! The index from thread ids to their workstreams, and the single rule for whether an id may be bound.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::reflow::split_joined_fields;
use super::{Environment, Project, ThreadId, Workstream, WorkstreamName, binding_value, brief, files, layout};
use crate::document::{Dir, fields};
use crate::error::{Error, Result};
use crate::text::quote_for_shell;

/// These platforms have a thread per topic, so a duplicate id on them is always an error.
const THREADED_PLATFORMS: [&str; 2] = ["discord", "slack"];

/// The values of `shared_thread_ids` and `shared_thread_platforms` in PROJECT.md, which allow several workstreams of
/// the project to be bound to the same thread id.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SharedInbox {
    pub is_enabled: bool,
    /// The values of `shared_thread_platforms` in lower case, without the platforms whose ids can never be shared.
    pub platforms: Vec<String>,
    /// The line number of the first of the two keys in PROJECT.md.
    pub line: Option<usize>,
}

impl SharedInbox {
    pub fn parse(project_file: &str) -> Self {
        let enabled_field = fields::find_field(project_file, "shared_thread_ids");
        let platforms_field = fields::find_field(project_file, "shared_thread_platforms");
        let names = platforms_field.as_ref().map_or_default(|field| field.parse_token().to_lowercase());
        let platforms = names
            .split(|c: char| !c.is_alphanumeric() && c != '-')
            .filter(|name| name.starts_with(char::is_alphabetic) && !THREADED_PLATFORMS.contains(name));
        let is_true = |value: String| matches!(value.to_lowercase().as_str(), "true" | "yes" | "on");
        Self {
            is_enabled: enabled_field.as_ref().is_some_and(|field| is_true(field.parse_token())),
            platforms: platforms.map(str::to_owned).collect(),
            line: enabled_field.iter().chain(&platforms_field).map(|field| field.line).min(),
        }
    }

    pub fn is_effective(&self) -> bool {
        self.is_enabled && !self.platforms.is_empty()
    }

    /// Whether only one of the two keys has an effect, so that nothing is shared.
    pub fn is_partially_configured(&self) -> bool {
        self.is_enabled == self.platforms.is_empty()
    }

    /// Whether several workstreams of the project may be bound to `id`.
    pub fn is_shared_id(&self, id: &str) -> bool {
        self.is_enabled
            && id
                .split_once(':')
                .is_some_and(|(platform, _)| self.platforms.iter().any(|shared_platform| shared_platform == platform))
    }
}

/// Whether a workstream may be bound to an id.
#[derive(Clone, Copy, Debug)]
pub enum ThreadIdAvailability<'a> {
    Unbound,
    /// Other workstreams are bound to the id, all in the same project, whose shared inbox allows that.
    Shared,
    /// The directory of the first conflicting workstream or project.
    Conflict(&'a Path),
}

/// Thread ids with the workstreams that are bound to them, in insertion order.
#[derive(Clone, Debug, Default)]
pub struct ThreadIndex {
    workstreams_by_id: HashMap<String, Vec<Workstream>>,
    inboxes: HashMap<PathBuf, SharedInbox>,
    /// For each id, the roots of the projects that have it as their `primary_thread`.
    project_roots_by_id: HashMap<String, Vec<PathBuf>>,
    /// The errors for the workstreams that could not be searched.
    pub read_errors: Vec<Error>,
}

impl ThreadIndex {
    /// Indexes the `primary_thread` and the BRIEFs on disk of each of `projects`.
    pub fn read(projects: &[Project]) -> Self {
        let mut index = Self::default();
        for project in projects {
            index.add_project(project);
            let workstreams = project.list_workstreams().unwrap_or_else(|error| {
                index.read_errors.push(error);
                Vec::new()
            });
            for workstream in workstreams {
                match workstream.read_text(files::BRIEF) {
                    Ok(text) => index.add_workstream(&workstream, brief::parse_thread_ids(&text)),
                    Err(error) => index.read_errors.push(error),
                }
            }
        }
        index
    }

    /// Indexes the PROJECT.md on disk of `project`, unless the project is already indexed.
    pub fn add_project(&mut self, project: &Project) {
        if !self.inboxes.contains_key(project.root()) {
            // An unreadable PROJECT.md is treated as empty, so it shares no id.
            self.set_project_file(project, &project.read_text(Project::FILE).unwrap_or_default());
        }
    }

    /// Records the `ids` of one BRIEF, as returned by [`brief::parse_thread_ids`].
    pub fn add_workstream(&mut self, workstream: &Workstream, ids: impl IntoIterator<Item = String>) {
        self.add_project(&workstream.project);
        for id in ids {
            let workstreams = self.workstreams_by_id.entry(id).or_default();
            if workstreams.last().is_none_or(|last_workstream| last_workstream.path() != workstream.path()) {
                workstreams.push(workstream.clone());
            }
        }
    }

    /// Removes the ids of the workstream in `dir`, so that a staged BRIEF can be added instead of the one on disk.
    pub fn remove_workstream(&mut self, dir: &Path) {
        self.workstreams_by_id
            .values_mut()
            .for_each(|workstreams| workstreams.retain(|candidate| candidate.path() != dir));
    }

    /// Indexes `text`, such as a staged version, instead of the PROJECT.md on disk.
    pub fn set_project_file(&mut self, project: &Project, text: &str) {
        let (root, text) = (project.root(), &*split_joined_fields(text));
        if self.inboxes.insert(root.to_owned(), SharedInbox::parse(text)).is_some() {
            self.project_roots_by_id
                .values_mut()
                .for_each(|project_roots| project_roots.retain(|project_root| project_root != root));
        }
        if let Some(id) =
            fields::find_field(text, "primary_thread").and_then(|field| binding_value::parse_id(&field, ""))
        {
            self.project_roots_by_id.entry(id).or_default().push(root.to_owned());
        }
    }

    /// The roots of the projects whose `primary_thread` is `id`.
    pub fn get_project_roots(&self, id: &str) -> &[PathBuf] {
        self.project_roots_by_id.get(id).map_or(&[], Vec::as_slice)
    }

    /// The ids that are the `primary_thread` of several projects, with those projects' roots.
    pub fn find_duplicate_primary_threads(&self) -> impl Iterator<Item = (&str, &[PathBuf])> {
        let duplicates = self
            .project_roots_by_id
            .iter()
            .filter(|(id, project_roots)| project_roots.len() > 1 && id.parse::<ThreadId>().is_ok());
        duplicates.map(|(id, project_roots)| (id.as_str(), project_roots.as_slice()))
    }

    pub fn get_bound_workstreams(&self, id: &str) -> &[Workstream] {
        self.workstreams_by_id.get(id).map_or(&[], Vec::as_slice)
    }

    /// Whether `id` may be bound in the workstream `name`, which need not exist. A binding in `name` is not a conflict.
    pub fn check_availability(&self, id: &str, project: &Project, name: &WorkstreamName) -> ThreadIdAvailability<'_> {
        let is_sibling = |candidate: &Workstream| candidate.project.root() == project.root();
        let is_shared = self.inboxes.get(project.root()).is_some_and(|inbox| inbox.is_shared_id(id));
        let mut other_workstreams = self
            .get_bound_workstreams(id)
            .iter()
            .filter(|candidate| !(candidate.name == *name && is_sibling(candidate)));
        let project_root = self
            .get_project_roots(id)
            .iter()
            .find(|project_root| !(is_shared && *project_root == project.root()))
            .map(PathBuf::as_path);
        match other_workstreams
            .clone()
            .find(|candidate| !(is_shared && is_sibling(candidate)))
            .map(Workstream::path)
            .or(project_root)
        {
            Some(path) => ThreadIdAvailability::Conflict(path),
            None => other_workstreams.next().map_or(ThreadIdAvailability::Unbound, |_| ThreadIdAvailability::Shared),
        }
    }

    /// The project that `id` resolves to, because several of its workstreams share `id` as their inbox.
    pub fn find_inbox_project(&self, id: &str) -> Option<&Project> {
        let first_workstream = self.get_bound_workstreams(id).first()?;
        matches!(
            self.check_availability(id, &first_workstream.project, &first_workstream.name),
            ThreadIdAvailability::Shared
        )
        .then_some(&first_workstream.project)
    }
}

impl Environment {
    /// Indexes every binding that a new binding must not conflict with. `--project` does not limit the search.
    pub fn read_thread_index(&self) -> ThreadIndex {
        ThreadIndex::read(&self.list_all_projects())
    }

    /// Fails if `id` may not be bound in the workstream `name`.
    pub fn ensure_thread_unbound(&self, id: &ThreadId, project: &Project, name: &WorkstreamName) -> Result<()> {
        let index = self.read_thread_index();
        let ThreadIdAvailability::Conflict(conflict_path) = index.check_availability(id.as_str(), project, name) else {
            return Ok(());
        };
        // A BRIEF that already has its own project's `primary_thread` resolves, so binding `id` again changes nothing.
        let is_same_workstream =
            |workstream: &Workstream| workstream.name == *name && workstream.project.root() == project.root();
        if conflict_path == project.root() && index.get_bound_workstreams(id.as_str()).iter().any(is_same_workstream) {
            return Ok(());
        }
        Err(Error::refused(format!("{id} is already bound to {}", conflict_path.display())).with_hint(format!(
            "pass another id to --thread-id, or use the existing binding: `git internos recall --thread-id {}`",
            quote_for_shell(id.as_str())
        )))
    }

    /// Fails if `id`, a new `primary_thread`, is already bound to a workstream or another project.
    pub fn ensure_thread_unused(&self, id: &ThreadId) -> Result<()> {
        let index = self.read_thread_index();
        let find_project_root = || index.get_project_roots(id.as_str()).first().map(PathBuf::as_path);
        let workstream_path = index.get_bound_workstreams(id.as_str()).first().map(Workstream::path);
        let Some(conflict_path) = workstream_path.or_else(find_project_root) else { return Ok(()) };
        Err(Error::refused(format!("{id} is already bound to {}", conflict_path.display()))
            .with_hint("pass another id to --thread-id"))
    }
}

impl Project {
    /// The directory whose lock is held from the check of an id until the BRIEF that binds it is written. It is the
    /// same for all projects of a container.
    pub(super) fn get_binding_lock_dir(&self) -> Dir {
        let container = self.find_workspace().map(|workspace| layout::find_container(workspace).unwrap_or(workspace));
        container.filter(|dir| dir.read_dir().is_ok()).map_or_else(|| self.dir.clone(), Dir::from_root)
    }
}
