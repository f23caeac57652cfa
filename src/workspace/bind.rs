//! Binding a chat thread, a worktree or a branch to an existing workstream.

use std::fmt;
use std::path::PathBuf;

use super::binding_value::format_id;
use super::reflow::split_joined_fields;
use super::{CodeRepo, Environment, ThreadId, Workstream, WorktreeBindings, brief, files};
use crate::document::fields;
use crate::error::{Error, Result};
use crate::git::{BranchName, Repo};

/// The platforms whose ids are paths. Such an id is bound in addition to a chat thread, and does not replace it.
const PATH_PLATFORMS: [&str; 2] = ["claude-code", "devin"];

/// The field of the BRIEF that a new thread id is written to, if the BRIEF already has a thread id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadIdField {
    /// `thread_id`, unless that would replace a chat thread with a path id.
    Primary,
    /// `thread_id_PLATFORM`.
    Secondary,
}

/// What [`Workstream::bind_checkout`] binds.
#[derive(Clone, Debug)]
pub enum CheckoutBinding {
    Worktree(PathBuf),
    Branch(BranchName),
}

impl fmt::Display for CheckoutBinding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Worktree(path) => write!(f, "the worktree {}", path.display()),
            Self::Branch(branch) => write!(f, "the branch {branch}"),
        }
    }
}

impl Workstream {
    /// Binds `id` to this workstream, and returns the previous id if `id` replaced one.
    pub fn bind_thread(
        &self,
        environment: &Environment,
        id: &ThreadId,
        field: ThreadIdField,
    ) -> Result<Option<String>> {
        let lock_directory = self.project.get_binding_lock_dir();
        let _locks = (self.dir.acquire_write_permit()?, lock_directory.lock()?);
        environment.ensure_thread_unbound(id, &self.project, &self.name)?;
        let mut replaced_id = None;
        self.dir.edit(files::BRIEF, |old_brief| {
            let old_brief = self.get_brief_or_title(old_brief);
            let new_brief = set_thread_id(&split_joined_fields(&old_brief), id, field);
            let bound_ids = brief::parse_thread_ids(&new_brief);
            ensure_id_round_trips(&bound_ids, id)?;
            replaced_id = brief::parse_thread_ids(&old_brief).into_iter().find(|old_id| !bound_ids.contains(old_id));
            Ok(new_brief)
        })?;
        Ok(replaced_id)
    }

    /// Declares a linked worktree, or the branch of a primary checkout.
    pub fn bind_checkout(&self, environment: &Environment, checkout: &Repo) -> Result<CheckoutBinding> {
        let lock_directory = self.project.get_binding_lock_dir();
        let _locks = (self.dir.acquire_write_permit()?, lock_directory.lock()?);
        let (path, worktree_dir) = (checkout.require_work_dir()?, environment.resolve_worktree_dir()?);
        let branch = checkout.find_working_branch();
        let binding = match &branch {
            _ if checkout.is_linked() => CheckoutBinding::Worktree(path.to_owned()),
            Some(branch) => CheckoutBinding::Branch(branch.clone()),
            None => {
                return Err(Error::failed("cannot bind the primary checkout: HEAD is detached")
                    .with_hint("run `git switch BRANCH` first"));
            }
        };
        let bound_workstream = WorktreeBindings::read(&self.project)?.find_workstream(checkout, &worktree_dir)?;
        if let Some(bound_workstream) = bound_workstream.filter(|workstream| workstream.name != self.name) {
            return Err(Error::refused(format!("{binding} is already bound to `{}`", bound_workstream.name))
                .with_hint(format!("delete its entry from {}", bound_workstream.path().join(files::BRIEF).display())));
        }
        let repos = self.project.list_all_repos()?;
        let repo = repos.into_iter().find(|code_repo| code_repo.repo.common_dir == checkout.common_dir);
        let Some(CodeRepo { name: repo, .. }) = repo else {
            return Err(Error::failed(format!(
                "{binding} does not belong to the project {}",
                self.project.root().display()
            ))
            .with_hint("run this in one of the project's checkouts"));
        };
        let relative_path = path.strip_prefix(&self.project.layout_root).unwrap_or(path);
        let dir = worktree_dir.format_declared_dir(path).unwrap_or_else(|| relative_path.to_owned());
        let branch = branch.as_ref().map(|branch| branch.as_str());
        self.dir.edit(files::BRIEF, |old_brief| {
            let old_brief = self.get_brief_or_title(old_brief);
            Ok(match branch.filter(|_| !checkout.is_linked()) {
                Some(branch) => brief::add_branch_declaration(&old_brief, &repo, branch),
                None => brief::add_declaration(&old_brief, &repo, &dir.to_string_lossy(), branch),
            })
        })?;
        if checkout.is_linked() {
            checkout.write_workstream_name(self.name.as_str())?;
        }
        Ok(binding)
    }

    fn get_brief_or_title(&self, brief: Option<&str>) -> String {
        brief.filter(|text| !text.is_empty()).map_or_else(|| format!("# BRIEF — {}\n\n", self.name), str::to_owned)
    }
}

/// Rejects `id` unless it is in `parsed_ids`, the ids parsed from the BRIEF that is about to be written.
pub(super) fn ensure_id_round_trips(parsed_ids: &[String], id: &ThreadId) -> Result<()> {
    if parsed_ids.iter().any(|bound_id| bound_id == id.as_str()) {
        return Ok(());
    }
    Err(Error::usage(format!(
        "the thread id `{id}` cannot be stored in BRIEF.md: part of it would be parsed as markup or a comment"
    ))
    .with_hint("pass an id without ` #` or `<!--`"))
}

fn set_thread_id(text: &str, id: &ThreadId, field: ThreadIdField) -> String {
    let is_path = |id: &ThreadId| PATH_PLATFORMS.contains(&id.get_platform());
    let is_yaml = fields::find_field(text, "thread_id").is_some_and(|field| field.in_front_matter);
    let format_value = |id: &ThreadId| if is_yaml { id.to_string() } else { format_id(id.as_str()) };
    let set_secondary = |text: &str, id: &ThreadId| {
        let key = format!("thread_id_{}", id.get_platform().replace('-', "_"));
        fields::set_field(text, &key, &key, &format_value(id), &["thread_id", "discord_thread_id"])
    };
    let set_primary = || fields::set_field(text, "thread_id", "thread_id", &format_value(id), &[]);
    match brief::parse_primary_id(text).and_then(|primary_id| primary_id.parse::<ThreadId>().ok()) {
        Some(_) if brief::parse_thread_ids(text).iter().any(|bound_id| bound_id == id.as_str()) => text.to_owned(),
        Some(primary_id)
            if field == ThreadIdField::Secondary || (is_path(id) && primary_id.get_platform() != id.get_platform()) =>
        {
            set_secondary(text, id)
        }
        Some(primary_id) if is_path(&primary_id) && !is_path(id) => set_secondary(&set_primary(), &primary_id),
        _ => set_primary(),
    }
}
