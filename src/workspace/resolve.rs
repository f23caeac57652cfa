//! Resolving the caller's workstream. The result is an exact match or an error, never a similar name or a sibling.

use super::workstream::get_home_workstream;
use super::worktree_bindings::ensure_at_most_one_workstream;
use super::{
    Environment, Project, ThreadId, ThreadIndex, Workstream, WorkstreamName, WorktreeBindings, WorktreeDir,
    binding_value, brief, files, layout,
};
use crate::error::{Error, Result};
use crate::text::{format_truncated_list, quote_for_shell};

/// The flags that select a workstream explicitly.
#[derive(Clone, Debug, Default)]
pub struct WorkstreamSelector {
    pub workstream: Option<WorkstreamName>,
    pub thread_id: Option<ThreadId>,
}

/// What a [`WorkstreamSelector`] resolves to.
#[derive(Clone, Debug)]
pub enum ResolvedSelector {
    Workstream(Workstream),
    /// A project's own thread, or the inbox that several of its workstreams share.
    Project(Project),
}

impl Environment {
    /// The workstream that `selector` names, else the one that the working directory is bound to.
    pub fn resolve_workstream(&self, selector: &WorkstreamSelector) -> Result<Workstream> {
        match self.resolve_selector(selector)? {
            ResolvedSelector::Workstream(workstream) => Ok(workstream),
            ResolvedSelector::Project(project) => {
                let root = project.root();
                let error = Error::refused(format!(
                    "the thread id resolves to the project {}, expected a workstream",
                    root.display()
                ));
                let names =
                    format_truncated_list(project.list_workstreams()?.iter().map(|workstream| &workstream.name));
                let flags = format!("--project {} --workstream NAME", quote_for_shell(root));
                Err(error.with_hint(if names.is_empty() {
                    "`git internos workstream create NAME` there creates its first workstream".to_owned()
                } else {
                    format!("select one of its workstreams with `{flags}`: {names}")
                }))
            }
        }
    }

    /// As [`Self::resolve_workstream`], but a thread id may also resolve to a project.
    pub fn resolve_selector(&self, selector: &WorkstreamSelector) -> Result<ResolvedSelector> {
        match (&selector.workstream, &selector.thread_id) {
            (Some(name), _) => self.get_project()?.get_workstream(name).map(ResolvedSelector::Workstream),
            (None, Some(id)) => self.resolve_thread_id(id),
            (None, None) => self
                .find_bound_workstream()?
                .map(ResolvedSelector::Workstream)
                .ok_or_else(|| self.build_unbound_error()),
        }
    }

    fn resolve_thread_id(&self, id: &ThreadId) -> Result<ResolvedSelector> {
        let projects = self.list_projects_in_scope();
        let index = ThreadIndex::read(&projects);
        if let Some(project) = index.find_inbox_project(id.as_str()) {
            return Ok(ResolvedSelector::Project(project.clone()));
        }
        let mut matches = index.get_bound_workstreams(id.as_str()).to_vec();
        if matches.is_empty() {
            matches = list_unindexed_matches(&index, &projects, id);
        }
        if let Some(bound_workstream) = ensure_at_most_one_workstream(matches, &format!("the thread id {id}"))? {
            if let Some(other_root) =
                index.get_project_roots(id.as_str()).iter().find(|owner| *owner != bound_workstream.project.root())
            {
                let (workstream, project) = (bound_workstream.path().display(), other_root.display());
                return Err(Error::refused(format!("{id} is bound to both {workstream} and the project {project}"))
                    .with_hint("delete it from that BRIEF.md or that PROJECT.md"));
            }
            return Ok(ResolvedSelector::Workstream(bound_workstream));
        }
        let is_owner =
            |project: &Project| index.get_project_roots(id.as_str()).iter().any(|owner| owner == project.root());
        let owners: Vec<_> = projects.into_iter().filter(is_owner).collect();
        match owners.as_slice() {
            [project] => Ok(ResolvedSelector::Project(project.clone())),
            [] => {
                let error = Error::not_found(format!("no workstream is bound to {id}"));
                Err(add_read_error_hints(error, &index.read_errors).with_hint(format!(
                    "`git internos workstream create NAME --thread-id {}` creates one",
                    quote_for_shell(id.as_str())
                )))
            }
            candidates => {
                let names = format_truncated_list(candidates.iter().map(|project| project.root().display()));
                Err(Error::refused(format!("{id} is the primary_thread of several projects: {names}"))
                    .with_hint("delete it from every PROJECT.md but one"))
            }
        }
    }

    /// The workstream whose directory contains the working directory, else the one whose BRIEF declares this worktree,
    /// else the one whose BRIEF declares this branch. `None` if nothing is bound; an error if the binding is broken or
    /// ambiguous.
    pub fn find_bound_workstream(&self) -> Result<Option<Workstream>> {
        let Some(project) = &self.project else { return Ok(None) };
        let relative_path = self.cwd_in_home.strip_prefix(project.root().join("workstreams")).ok();
        let get_component = |index| relative_path?.iter().nth(index)?.to_str();
        match get_component(0) {
            // In the archive, the branch's binding does not apply.
            Some(layout::ARCHIVE_DIR) => Ok(get_component(1).and_then(|name| find_archived_workstream(project, name))),
            Some(name) if let Ok(name) = name.parse() => get_home_workstream(project, &name).map(Some),
            _ => self.find_checkout_workstream(),
        }
    }

    /// The unarchived workstream whose own directory contains the working directory. A worktree created from there belongs to it.
    pub fn find_enclosing_workstream(&self) -> Option<Workstream> {
        let is_active =
            |workstream: &Workstream| workstream.path().parent().is_some_and(|dir| dir.ends_with("workstreams"));
        self.find_bound_workstream()
            .ok()?
            .filter(|workstream| self.cwd_in_home.starts_with(workstream.path()))
            .filter(is_active)
    }

    /// As [`Self::find_bound_workstream`], using only the checkout.
    pub fn find_checkout_workstream(&self) -> Result<Option<Workstream>> {
        let (Some(project), Some(repo)) = (&self.project, &self.repo) else { return Ok(None) };
        let bindings = WorktreeBindings::read(project)?;
        let worktree_dir = if bindings.is_empty() || !repo.is_linked() {
            WorktreeDir::default()
        } else {
            self.resolve_worktree_dir()?
        };
        if let Some(workstream) = bindings.find_workstream(repo, &worktree_dir)? {
            return Ok(Some(workstream));
        }
        if let Some(name) = repo.read_workstream_name().and_then(|name| name.parse().ok()) {
            project.ensure_workstream_in_home(&name, repo)?;
        }
        Ok(None)
    }

    fn build_unbound_error(&self) -> Error {
        let error = Error::not_found(format!("no workstream is bound to {}", self.cwd.display()));
        let Some(project) = &self.project else {
            return error.with_hint("change into a project, or pass --thread-id ID");
        };
        let Ok(bindings) = WorktreeBindings::read(project) else { return error };
        let error = add_read_error_hints(error, &bindings.read_errors);
        match project.list_workstreams().unwrap_or_default().as_slice() {
            [] => error.with_hint("`git internos workstream create NAME` creates one"),
            workstreams => error.with_hint(format!(
                "select one with --workstream: {}",
                format_truncated_list(workstreams.iter().map(|workstream| &workstream.name))
            )),
        }
    }
}

/// The workstream in `workstreams/archived/NAME`, if that directory has a BRIEF.
fn find_archived_workstream(project: &Project, name: &str) -> Option<Workstream> {
    let name: WorkstreamName = name.parse().ok()?;
    let dir = project.dir.resolve_child(format!("workstreams/{}/{name}", layout::ARCHIVE_DIR)).ok()?;
    dir.path().join(files::BRIEF).is_file().then(|| Workstream { name, dir, project: project.clone() })
}

/// The workstreams that bind `id` under no key of `index`: an archived one whose path is `id`, or one in whose BRIEF the
/// end of `id` is parsed as a note.
fn list_unindexed_matches(index: &ThreadIndex, projects: &[Project], id: &ThreadId) -> Vec<Workstream> {
    let read_brief = |workstream: &Workstream| workstream.read_text(files::BRIEF).unwrap_or_default();
    if let Some((_, name)) = id.as_str().rsplit_once(&format!("/workstreams/{}/", layout::ARCHIVE_DIR)) {
        let binds_id =
            |workstream: &Workstream| brief::parse_thread_ids(&read_brief(workstream)).contains(&id.to_string());
        return projects
            .iter()
            .filter_map(|project| find_archived_workstream(project, name))
            .filter(binds_id)
            .collect();
    }
    let has_whole_id =
        |workstream: &&Workstream| read_brief(workstream).lines().any(|line| line.ends_with(id.as_str()));
    index.get_bound_workstreams(binding_value::strip_note(id.as_str())).iter().filter(has_whole_id).cloned().collect()
}

fn add_read_error_hints(error: Error, read_errors: &[Error]) -> Error {
    read_errors.iter().take(5).fold(error, |error, cause| error.with_hint(format!("not searched: {cause}")))
}
