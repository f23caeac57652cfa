//! A project's repositories and their linked worktrees.

use std::path::Path;

use crate::error::{Error, Result};
use crate::git::{Repo, WorktreeEntry};
use crate::settings::Settings;
use crate::text::{format_truncated_list, quote_for_shell};
use crate::workspace::{CodeRepo, Environment, Project, WorktreeDir, WorktreeName};

pub struct WorktreeManager {
    pub project: Project,
    pub worktree_dir: WorktreeDir,
    pub repos: Vec<CodeRepo>,
}

/// Which linked worktrees of a repository an operation covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorktreeScope {
    /// Those in the project's worktree directory or a former one, regardless of which program created them.
    Managed,
    All,
}

#[derive(Clone, Debug)]
pub struct Worktree {
    /// The name of the worktree's repository.
    pub repo: String,
    pub git_entry: WorktreeEntry,
}

impl Worktree {
    pub fn get_name(&self) -> String {
        self.git_entry.get_name()
    }

    pub fn path(&self) -> &Path {
        &self.git_entry.path
    }

    fn has_alias(&self, name: &str) -> bool {
        self.path().ends_with(name)
            || self.git_entry.to_repo().find_working_branch().is_some_and(|branch| branch.as_str() == name)
            // For a workstream with a name in a non-Latin script, `start` names the worktree by a digest.
            || (!name.is_ascii() && WorktreeName::from_text(name).as_str() == self.get_name())
    }
}

impl WorktreeManager {
    /// Creates a manager for every repository of the caller's project, or only for the repository named `repo`.
    pub fn from_environment(environment: &Environment, repo: Option<&str>) -> Result<Self> {
        let project = environment.get_project()?;
        let mut repos = if repo.is_some() { Vec::new() } else { project.list_all_repos()? };
        if repos.is_empty() {
            repos.push(environment.select_code_repo(repo)?);
        }
        Ok(Self { project: project.clone(), worktree_dir: environment.resolve_worktree_dir()?, repos })
    }

    pub(super) fn read_settings(&self, repo: &Repo) -> Result<Settings> {
        self.project.load_settings(Some(repo))
    }

    /// The worktrees of `code_repo` in `scope`, except the checkout of the state branch.
    pub fn list_repo_worktrees(&self, code_repo: &CodeRepo, scope: WorktreeScope) -> Result<Vec<Worktree>> {
        let git_entries = code_repo.repo.list_linked_worktrees()?.into_iter().filter(|git_entry| {
            (scope == WorktreeScope::All
                || self.worktree_dir.contains(&git_entry.path)
                || self.worktree_dir.find_moved_path(git_entry).is_some())
                && !git_entry.is_state_home()
        });
        Ok(git_entries.map(|git_entry| Worktree { repo: code_repo.name.clone(), git_entry }).collect())
    }

    pub fn list_worktrees(&self, scope: WorktreeScope) -> Result<Vec<Worktree>> {
        let mut worktrees = Vec::new();
        for code_repo in &self.repos {
            worktrees.extend(self.list_repo_worktrees(code_repo, scope)?);
        }
        Ok(worktrees)
    }

    /// The worktree whose name or absolute path equals `name`, else whose path suffix or branch does. A worktree in
    /// `worktree_dir` takes precedence over other matches.
    pub fn find_worktree(&self, name: &str) -> Result<Worktree> {
        let worktrees = self.list_worktrees(WorktreeScope::All)?;
        let mut matches: Vec<&Worktree> =
            worktrees.iter().filter(|worktree| worktree.get_name() == name || worktree.path() == name).collect();
        if matches.is_empty() && !name.is_empty() && self.find_trash_entry(name).is_err() {
            matches.extend(worktrees.iter().filter(|worktree| worktree.has_alias(name)));
        }
        if matches.iter().any(|worktree| self.worktree_dir.contains(worktree.path())) {
            matches.retain(|worktree| self.worktree_dir.contains(worktree.path()));
        }
        match matches.as_slice() {
            [single_match] => Ok((*single_match).clone()),
            [] if self.find_trash_entry(name).is_ok() => {
                Err(Error::not_found(format!("the worktree `{name}` has been removed"))
                    .with_hint(format!("`git internos worktree restore {}` restores it", quote_for_shell(name))))
            }
            [] if worktrees.is_empty() => Err(Error::not_found(format!("there is no worktree `{name}`"))
                .with_hint(format!("`git internos worktree create {}` creates it", quote_for_shell(name)))),
            [] => Err(Error::not_found(format!("there is no worktree `{name}`"))
                .with_hint(format!("pass one of {}", format_truncated_list(worktrees.iter().map(Worktree::get_name))))),
            ambiguous_matches => {
                Err(Error::refused(format!("several worktrees are named `{name}`")).with_hint(format!(
                    "pass the path of one: {}",
                    format_truncated_list(ambiguous_matches.iter().map(|worktree| worktree.path().display()))
                )))
            }
        }
    }

    pub(super) fn get_code_repo(&self, worktree: &Worktree) -> &CodeRepo {
        let is_owner =
            |code_repo: &&CodeRepo| worktree.git_entry.git_dir.starts_with(code_repo.repo.common_dir.join("worktrees"));
        self.repos.iter().find(is_owner).expect("every worktree belongs to one of `repos`")
    }
}
