//! Creating the files of a project or a workstream from the templates.

use std::path::PathBuf;

use jiff::civil::Date;

use super::bind::ensure_id_round_trips;
use super::binding_value::format_id;
use super::objective::{PLACEHOLDER, escape_paragraph};
use super::{Environment, Project, ThreadId, Workstream, WorkstreamName, brief, files, logs};
use crate::document::fields;
use crate::error::{Error, Result};
use crate::text::{SingleLine, quote_for_shell};

const ATTRIBUTES_FILE: &str = ".gitattributes";

/// The values for a new PROJECT.md. A missing value is written as `TBD`.
#[derive(Clone, Debug, Default)]
pub struct ProjectFields {
    pub owner: Option<SingleLine>,
    pub objective: Option<SingleLine>,
    pub success_criteria: Option<SingleLine>,
    pub archive_condition: Option<SingleLine>,
    pub thread_id: Option<ThreadId>,
}

impl Project {
    /// Creates each of PROJECT.md, AGENTS.md, `workstreams/` and the merge rules if missing. Returns the written paths.
    pub fn write_files(&self, project_fields: &ProjectFields, today: Date) -> Result<Vec<PathBuf>> {
        let has_objective = project_fields.objective.as_ref().is_some_and(|text| !text.as_str().is_empty());
        let values = [
            ("name", self.get_name()),
            ("owner", format_or_placeholder(project_fields.owner.as_ref())),
            ("objective", format_or_placeholder(project_fields.objective.as_ref())),
            ("success_criteria", format_or_placeholder(project_fields.success_criteria.as_ref())),
            ("archive_condition", format_or_placeholder(project_fields.archive_condition.as_ref())),
            (
                "thread_id",
                project_fields.thread_id.as_ref().map_or(PLACEHOLDER.to_owned(), |id| format_id(id.as_str())),
            ),
            ("status", if has_objective { "active" } else { "discovery" }.to_owned()),
            ("today", today.to_string()),
        ];
        let workstreams = self.dir.resolve_child("workstreams")?;
        let mut written_paths = Vec::new();
        // Git does not track empty directories.
        if !workstreams.exists() && workstreams.write_new(".gitkeep", "")? {
            written_paths.push(workstreams.path().join(".gitkeep"));
        }
        let agents_template =
            (!self.has_agents_file()).then_some((Self::AGENTS_FILE, include_str!("templates/AGENTS.md")));
        for (name, template) in
            std::iter::once((Self::FILE, include_str!("templates/PROJECT.md"))).chain(agents_template)
        {
            if self.dir.write_new(name, render_template(template, &values))? {
                written_paths.push(self.root().join(name));
            }
        }
        if self.add_union_merge_rules()? {
            written_paths.push(self.root().join(ATTRIBUTES_FILE));
        }
        Ok(written_paths)
    }

    /// Adds a `merge=union` rule for each log that has no rule. Returns whether any was added.
    fn add_union_merge_rules(&self) -> Result<bool> {
        let lock = self.dir.lock()?;
        let attributes = self.dir.read_bytes(ATTRIBUTES_FILE)?.unwrap_or_default();
        let attributes = String::from_utf8_lossy(&attributes);
        let patterns = logs::APPEND_ONLY_FILES.iter().map(|log| format!("workstreams/**/{log}"));
        let missing_patterns = patterns.filter(|pattern| !attributes.split_whitespace().any(|word| word == pattern));
        let rules: String = missing_patterns.map(|pattern| format!("{pattern} merge=union\n")).collect();
        if !rules.is_empty() {
            lock.append(ATTRIBUTES_FILE, "", &rules)?;
        }
        Ok(!rules.is_empty())
    }
}

const WORKSTREAM_TEMPLATES: [(&str, &str); 6] = [
    (files::BRIEF, include_str!("templates/BRIEF.md")),
    (files::STATUS, include_str!("templates/STATUS.md")),
    (files::MEMORY, include_str!("templates/MEMORY.md")),
    (files::DECISIONS, include_str!("templates/DECISIONS.md")),
    (files::STAKEHOLDERS, include_str!("templates/STAKEHOLDERS.md")),
    (files::RESOURCES, include_str!("templates/RESOURCES.md")),
];

#[derive(Clone, Debug)]
pub struct NewWorkstream {
    pub name: WorkstreamName,
    /// The thread id to bind. If `None`, the id from [`Workstream::build_path_id`] is bound.
    pub thread_id: Option<ThreadId>,
    pub goal: Option<SingleLine>,
    /// The owner of the workstream. If `None`, git's `user.name` is used.
    pub owner: Option<SingleLine>,
}

impl Workstream {
    /// Atomically creates the workstream's directory, with the six template files and `docs/`.
    pub fn create(environment: &Environment, request: &NewWorkstream, today: Date) -> Result<Self> {
        let project = environment.get_writable_project()?;
        let thread_id = request.thread_id.clone().map_or_else(|| Self::build_path_id(project, &request.name), Ok)?;
        let workstreams_dir = project.dir.resolve_child("workstreams")?;
        let dir = workstreams_dir.resolve_child(request.name.as_str())?;
        if let Some(checkout) = &environment.repo {
            project.ensure_workstream_in_home(&request.name, checkout)?;
        }
        let lock_directory = project.get_binding_lock_dir();
        let _locks = (workstreams_dir.acquire_write_permit()?, lock_directory.lock()?);
        if dir.path().symlink_metadata().is_ok() {
            return Err(Error::failed(format!("{} already exists", dir.path().display())).with_hint(format!(
                "`git internos recall --workstream {}` prints its context",
                quote_for_shell(request.name.as_str())
            )));
        }
        environment.ensure_thread_unbound(&thread_id, project, &request.name)?;
        let owner = if request.owner.is_some() { request.owner.clone() } else { environment.read_git_user_name()? };
        let values = [
            ("name", request.name.to_string()),
            ("thread_id", format_id(thread_id.as_str())),
            ("project", project.get_name()),
            ("owner", format_or_placeholder(owner.as_ref())),
            ("goal", escape_paragraph(&format_or_placeholder(request.goal.as_ref()))),
            ("today", today.to_string()),
        ];
        ensure_id_round_trips(
            &brief::parse_thread_ids(&render_template(WORKSTREAM_TEMPLATES[0].1, &values)),
            &thread_id,
        )?;

        workstreams_dir.lock()?.create_subdirectory(request.name.as_str(), |staging_dir| {
            for (file, template) in WORKSTREAM_TEMPLATES {
                staging_dir.write_new(file, render_template(template, &values))?;
            }
            // Git does not track empty directories.
            staging_dir.resolve_child("docs")?.write_new(".gitkeep", "").map(drop)
        })?;
        Ok(Self { name: request.name.clone(), dir, project: project.clone() })
    }
}

fn format_or_placeholder(text: Option<&SingleLine>) -> String {
    text.map(SingleLine::as_str).filter(|text| !text.is_empty()).unwrap_or(PLACEHOLDER).to_owned()
}

/// `template` with each `{key}` replaced, in one pass so that no value is itself expanded.
fn render_template(template: &str, values: &[(&str, String)]) -> String {
    let mut pieces = template.split('{');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (key, rest) = piece.split_once('}').expect("every `{` in a template has a `}`");
        let (_, value) = values.iter().find(|(name, _)| *name == key).expect("every key in a template has a value");
        text.push_str(&fields::escape_value(value));
        text.push_str(rest);
    }
    text
}
