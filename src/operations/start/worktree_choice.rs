//! Chooses the checkout for `start`: an already bound checkout, an existing checkout to bind, or a new worktree.

use std::path::{Path, PathBuf};

use super::StartRequest;
use crate::error::{Error, Result};
use crate::git::{BranchName, Repo, WorktreeEntry};
use crate::text::{format_truncated_list, quote_for_shell};
use crate::workspace::{
    CodeRepo, DEFAULT_WORKTREE_DIR, Environment, Project, Workstream, WorktreeBindings, WorktreeDir, WorktreeName,
    brief, files,
};
use crate::worktree::{CreateRequest, WorktreeManager};

/// The checkout to work in.
pub(super) enum WorktreeChoice {
    Bound(PathBuf),
    /// Bound, but the BRIEF has the name of its branch from before a rename.
    Renamed(Box<Repo>),
    Unbound(Box<Repo>),
    New(Box<CreateRequest>),
}

impl StartRequest {
    pub(super) fn choose_worktree(
        &self,
        environment: &Environment,
        manager: &WorktreeManager,
        existing_workstream: Option<&Workstream>,
    ) -> Result<WorktreeChoice> {
        let name = WorktreeName::from_text(self.workstream.name.as_str());
        let named_repo = self.repo.as_deref().map(|repo| environment.select_code_repo(Some(repo))).transpose()?;
        let mut bound_worktrees = existing_workstream
            .map(|workstream| workstream.list_bound_worktrees(environment))
            .transpose()?
            .unwrap_or_default();
        bound_worktrees.retain(|worktree| self.matches_checkout(&worktree.to_repo(), named_repo.as_ref()));
        let brief =
            existing_workstream.map(|workstream| workstream.read_text(files::BRIEF)).transpose()?.unwrap_or_default();
        let (project, worktree_dir) = (environment.get_project()?, &manager.worktree_dir);
        if let Some(worktree) = select_bound_worktree(environment, &bound_worktrees, &name)? {
            return choose_bound_worktree(manager, &brief, worktree);
        }
        let code_repos = project.list_code_repos()?;
        // A clone of a project that is its own code repo may have any name.
        let get_repo_name = |entry: &brief::WorktreeDeclaration| {
            entry.repo.clone().filter(|name| code_repos.iter().any(|code_repo| code_repo.name == *name))
        };
        // In a new clone the BRIEF declares a worktree that does not exist yet.
        let declaration = brief::parse_declarations(&brief).into_iter().find(|entry| {
            self.repo
                .as_ref()
                .is_none_or(|requested_name| get_repo_name(entry).is_none_or(|repo| repo == *requested_name))
                && self
                    .branch
                    .as_ref()
                    .is_none_or(|requested_name| entry.branch.as_deref() == Some(requested_name.as_str()))
        });
        let declaration = declaration.unwrap_or_default();
        let name = declaration
            .dir
            .as_ref()
            .and_then(|dir| Path::new(dir).strip_prefix(DEFAULT_WORKTREE_DIR).ok()?.to_str()?.parse().ok())
            .unwrap_or(name);

        let same_name_worktree = project
            .list_worktrees()?
            .into_iter()
            .find(|worktree| worktree.path == worktree_dir.resolve_name(name.as_str()));
        if let Some(worktree) = same_name_worktree
            .as_ref()
            .filter(|worktree| self.matches_checkout(&worktree.to_repo(), named_repo.as_ref()))
        {
            self.ensure_no_other_binding(project, &worktree.to_repo(), worktree_dir)?;
            return Ok(WorktreeChoice::Unbound(worktree.to_repo().into()));
        }
        let repo = self.repo.clone().or_else(|| get_repo_name(&declaration));
        let code_repo = environment.select_code_repo(repo.as_deref())?;
        let (branch, default_branch) = match (&self.branch, existing_workstream) {
            (None, Some(_)) => choose_resumed_branch(manager, &code_repo, &name, &declaration)?,
            _ => (self.branch.clone(), format!("feat/{name}").parse().ok()),
        };
        let chosen_branch = branch.clone().or(default_branch.clone());
        if let Some(primary_checkout) = code_repo
            .repo
            .work_dir
            .as_ref()
            .filter(|_| declaration.branch.is_some() && chosen_branch == code_repo.repo.find_working_branch())
        {
            return Ok(WorktreeChoice::Bound(primary_checkout.clone()));
        }
        // All code repos share one worktree directory, so a worktree of a second repo needs another name.
        let is_in_other_repo = same_name_worktree
            .as_ref()
            .is_some_and(|worktree| worktree.to_repo().common_dir != code_repo.repo.common_dir);
        if let Some((worktree, requested_name)) =
            same_name_worktree.zip(self.branch.as_ref()).filter(|_| !is_in_other_repo)
        {
            self.ensure_no_other_binding(project, &worktree.to_repo(), worktree_dir)?;
            let (workstream_name, branch) =
                (quote_for_shell(self.workstream.name.as_str()), quote_for_shell(requested_name.as_str()));
            return Err(Error::refused(format!("the worktree {} is not on {requested_name}", worktree.path.display()))
                .with_hint("omit --branch to use that worktree")
                .with_hint(format!(
                    "`git internos worktree create NAME --workstream {workstream_name} --branch {branch}` creates another worktree"
                )));
        }
        let name = if is_in_other_repo { WorktreeName::from_text(&format!("{name}-{}", code_repo.name)) } else { name };
        let base = self.base.clone();
        Ok(WorktreeChoice::New(
            CreateRequest { name, repo, branch, default_branch, base, fetch: self.should_fetch, workstream: None }
                .into(),
        ))
    }

    /// Fails if `checkout` is bound to another workstream. Names such as `x` and `X` can map to one worktree.
    fn ensure_no_other_binding(&self, project: &Project, checkout: &Repo, worktree_dir: &WorktreeDir) -> Result<()> {
        let bound_workstream = WorktreeBindings::read(project)?.find_workstream(checkout, worktree_dir)?;
        let Some(bound_workstream) = bound_workstream.filter(|workstream| workstream.name != self.workstream.name)
        else {
            return Ok(());
        };
        let (path, suggested_name) =
            (checkout.require_work_dir()?.display(), quote_for_shell(bound_workstream.name.as_str()));
        Err(Error::refused(format!("the worktree {path} is already bound to `{}`", bound_workstream.name)).with_hint(
            format!("did you mean `git internos start {suggested_name}`? For other work, choose another name"),
        ))
    }

    /// Whether `checkout` is in the requested repository and on the requested branch.
    fn matches_checkout(&self, checkout: &Repo, repo: Option<&CodeRepo>) -> bool {
        repo.is_none_or(|code_repo| code_repo.repo.common_dir == checkout.common_dir)
            && (self.branch.is_none() || self.branch == checkout.find_working_branch())
    }
}

fn choose_bound_worktree(manager: &WorktreeManager, brief: &str, worktree: &WorktreeEntry) -> Result<WorktreeChoice> {
    let checkout = worktree.to_repo();
    let declared_branch = brief::parse_declarations(brief)
        .into_iter()
        .find(|entry| entry.resolve_path(&manager.project, &manager.worktree_dir).as_ref() == Some(&worktree.path))
        .and_then(|entry| entry.branch?.parse::<BranchName>().ok());
    Ok(match (declared_branch, checkout.find_working_branch()) {
        (Some(declared), Some(actual))
            if declared != actual && checkout.find_renamed_branch(&declared)?.as_ref() == Some(&actual) =>
        {
            WorktreeChoice::Renamed(checkout.into())
        }
        _ => WorktreeChoice::Bound(worktree.path.clone()),
    })
}

/// The `branch` and `default_branch` of the request that recreates the worktree `name` of an existing workstream.
fn choose_resumed_branch(
    manager: &WorktreeManager,
    code_repo: &CodeRepo,
    name: &WorktreeName,
    declaration: &brief::WorktreeDeclaration,
) -> Result<(Option<BranchName>, Option<BranchName>)> {
    let follow_rename =
        |branch: BranchName| code_repo.repo.find_renamed_branch(&branch).map(|new| new.unwrap_or(branch));
    let default_branch = format!("feat/{name}").parse::<BranchName>().ok();
    let branch = match declaration.branch.as_ref().and_then(|branch| branch.parse::<BranchName>().ok()) {
        None => manager.find_unlanded_trash_branch(code_repo, name)?,
        declared => {
            declared.filter(|declared| Some(declared) != default_branch.as_ref()).map(follow_rename).transpose()?
        }
    };
    Ok((branch, default_branch.map(follow_rename).transpose()?))
}

/// Returns the only worktree in `bound_worktrees`, else the one that contains the working directory, else the one
/// named `name`.
fn select_bound_worktree<'a>(
    environment: &Environment,
    bound_worktrees: &'a [WorktreeEntry],
    name: &WorktreeName,
) -> Result<Option<&'a WorktreeEntry>> {
    if bound_worktrees.len() < 2 {
        return Ok(bound_worktrees.first());
    }
    let current_worktree = bound_worktrees.iter().find(|worktree| environment.cwd.starts_with(&worktree.path));
    current_worktree
        .or_else(|| bound_worktrees.iter().find(|worktree| worktree.get_name() == name.as_str()))
        .map(Some)
        .ok_or_else(|| {
            Error::refused(format!(
                "the workstream has several worktrees: {}",
                format_truncated_list(bound_worktrees.iter().map(WorktreeEntry::get_name))
            ))
            .with_hint("choose one with --repo or --branch, or print its path with `git internos worktree path NAME`")
        })
}
