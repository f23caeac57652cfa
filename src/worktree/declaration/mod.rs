//! Keeps the `worktrees:` lists of the BRIEFs in sync with git.

mod mismatch;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::mismatch::DeclarationMismatch;
use self::mismatch::MismatchKind;
use super::{Worktree, WorktreeManager, WorktreeScope};
use crate::diagnostic::Diagnostic;
use crate::error::Result;
use crate::git::{BranchName, RepoPaths};
use crate::workspace::{Environment, Project, Workstream, WorktreeBindings, brief, files};

/// One worktree's entry in one BRIEF.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct WorktreeDeclaration {
    project: PathBuf,
    pub workstream: String,
    repo: String,
    dir: String,
    branch: Option<String>,
}

/// The `dir:` value for the worktree at `path`.
fn format_dir(manager: &WorktreeManager, path: &Path) -> String {
    let dir = manager.worktree_dir.format_declared_dir(path).unwrap_or_else(|| path.to_owned());
    dir.to_string_lossy().into_owned()
}

impl WorktreeDeclaration {
    pub fn new(
        manager: &WorktreeManager,
        workstream: &Workstream,
        repo: &str,
        path: &Path,
        branch: &BranchName,
    ) -> Self {
        Self {
            project: workstream.project.root().to_owned(),
            workstream: workstream.name.to_string(),
            repo: repo.to_owned(),
            dir: format_dir(manager, path),
            branch: Some(branch.to_string()),
        }
    }

    /// Every declaration of `worktree`.
    pub fn list_for_worktree(manager: &WorktreeManager, bindings: &WorktreeBindings, worktree: &Worktree) -> Vec<Self> {
        let entries = bindings
            .declarations
            .iter()
            .flat_map(|(workstream, entries)| entries.iter().map(move |entry| (workstream, entry)));
        let matching_entries = entries.filter(|(_, entry)| {
            entry.resolve_path(&manager.project, &manager.worktree_dir).as_deref() == Some(worktree.path())
        });
        let build_declaration = |(workstream, entry): (&Workstream, &brief::WorktreeDeclaration)| Self {
            project: workstream.project.root().to_owned(),
            workstream: workstream.name.to_string(),
            repo: entry.repo.clone().unwrap_or_else(|| worktree.repo.clone()),
            dir: entry.dir.clone().unwrap_or_default(),
            branch: entry.branch.clone(),
        };
        matching_entries.map(build_declaration).collect()
    }

    /// Binds a stored declaration to the caller's project, unless the recorded project contains `repo`. In a copy of
    /// the repository, the recorded project is the original's.
    pub fn rebind_project(&mut self, manager: &WorktreeManager, repo: &RepoPaths) {
        let contains_repo = |environment: Environment| {
            let repos = environment.get_project().and_then(Project::list_all_repos).unwrap_or_default();
            repos.iter().any(|code_repo| code_repo.repo.common_dir == repo.common_dir)
        };
        if self.project != manager.project.root() && !Environment::from_dir(&self.project).is_ok_and(contains_repo) {
            self.project = manager.project.root().to_owned();
        }
    }

    /// Sets `dir` to refer to the worktree at `path`.
    pub fn set_path(&mut self, manager: &WorktreeManager, path: &Path) {
        self.dir = format_dir(manager, path);
    }

    pub fn is_in_brief(&self, project: &Project) -> bool {
        let text = self
            .workstream
            .parse()
            .and_then(|name| project.get_workstream(&name)?.read_text(files::BRIEF))
            .unwrap_or_default();
        brief::parse_declarations(&text)
            .iter()
            .any(|entry| entry.dir.as_ref() == Some(&self.dir) && entry.branch == self.branch)
    }

    /// Fails if the BRIEFs of `declarations` cannot be written now. Call this before an operation's first change.
    pub fn ensure_writable(declarations: &[Self], project: &Project) -> Result<()> {
        declarations
            .iter()
            .try_for_each(|declaration| declaration.get_project(project).dir.acquire_write_permit().map(drop))
    }

    /// Adds the declaration to the BRIEF. Returns false if the workstream no longer exists.
    pub fn add(&self, project: &Project) -> Result<bool> {
        self.edit_brief(project, |text| brief::add_declaration(text, &self.repo, &self.dir, self.branch.as_deref()))
    }

    pub fn remove(&self, project: &Project) -> Result<()> {
        self.edit_brief(project, |text| brief::remove_declaration(text, &self.dir)).map(drop)
    }

    /// The recorded project, or `project` if the recorded one has moved.
    fn get_project(&self, project: &Project) -> Project {
        if self.project.is_dir() { Project::from_root(&self.project) } else { project.clone() }
    }

    fn edit_brief(&self, project: &Project, change: impl Fn(&str) -> String) -> Result<bool> {
        let project = self.get_project(project);
        let Ok(workstream) = project.get_workstream(&self.workstream.parse()?) else { return Ok(false) };
        workstream.dir.edit(files::BRIEF, |text| Ok(change(text.unwrap_or_default())))?;
        Ok(true)
    }
}

impl WorktreeManager {
    /// The declarations whose worktree is missing, is on another branch or in another repository, or is declared twice.
    pub fn find_declaration_mismatches(&self) -> Result<Vec<Diagnostic<DeclarationMismatch>>> {
        let (bindings, worktrees) = (WorktreeBindings::read(&self.project)?, self.list_worktrees(WorktreeScope::All)?);
        let mut workstream_by_path = std::collections::HashMap::new();
        let mut mismatches = Vec::new();
        for (workstream, entry) in bindings
            .declarations
            .iter()
            .flat_map(|(workstream, entries)| entries.iter().map(move |entry| (workstream, entry)))
        {
            let (Some(dir), Some(path)) = (&entry.dir, entry.resolve_path(&self.project, &self.worktree_dir)) else {
                continue;
            };
            let mut add_mismatch = |kind| {
                let diagnostic = Diagnostic::new(DeclarationMismatch { dir: dir.clone(), kind });
                mismatches.push(diagnostic.with_path(workstream.path().join(files::BRIEF)).with_line(entry.line));
            };
            let has_moved = |stale_worktree: &&Worktree| {
                self.worktree_dir.find_moved_path(&stale_worktree.git_entry).as_ref() == Some(&path)
            };
            let Some(worktree) = worktrees.iter().find(|worktree| worktree.path() == path) else {
                add_mismatch(match worktrees.iter().find(has_moved) {
                    Some(stale_worktree) => MismatchKind::Moved {
                        repair_command: self.get_code_repo(stale_worktree).repo.format_repair_command(&path),
                    },
                    None => MismatchKind::Missing { path, workstream: workstream.name.clone() },
                });
                continue;
            };
            if let Some(first_workstream) = workstream_by_path.insert(path, &workstream.name) {
                add_mismatch(MismatchKind::DeclaredTwice { first_workstream: first_workstream.clone() });
            }
            let actual_branch = worktree
                .git_entry
                .to_repo()
                .find_working_branch()
                .map_or("(detached)".to_owned(), |branch| branch.to_string());
            if let Some(declared_value) =
                entry.branch.as_ref().filter(|declared_value| **declared_value != actual_branch)
            {
                add_mismatch(MismatchKind::WrongBranch {
                    declared_name: declared_value.clone(),
                    actual_name: actual_branch,
                });
            }
            // If the project is its own code repo, the directory of a clone may have any name.
            let is_in_code_dir = self.project.layout_root.join("code").join(&worktree.repo).exists();
            if let Some(declared_value) =
                entry.repo.as_ref().filter(|declared_value| is_in_code_dir && **declared_value != worktree.repo)
            {
                add_mismatch(MismatchKind::WrongRepo {
                    declared_name: declared_value.clone(),
                    actual_name: worktree.repo.clone(),
                });
            }
        }
        Ok(mismatches)
    }
}
