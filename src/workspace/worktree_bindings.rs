//! Matching checkouts against the worktrees and branches that BRIEFs declare.

use std::path::{Path, PathBuf};

use super::brief::{self, WorktreeDeclaration};
use super::{DEFAULT_WORKTREE_DIR, Environment, Project, Workstream, WorktreeDir, files, layout};
use crate::error::{Error, Result};
use crate::git::{BranchName, Repo, WorktreeEntry};
use crate::text::format_truncated_list;

/// Every worktree declaration of a project.
#[derive(Clone, Debug, Default)]
pub struct WorktreeBindings {
    pub declarations: Vec<(Workstream, Vec<WorktreeDeclaration>)>,
    pub read_errors: Vec<Error>,
}

impl WorktreeBindings {
    pub fn read(project: &Project) -> Result<Self> {
        let mut bindings = Self::default();
        for workstream in project.list_workstreams()? {
            match workstream.read_text(files::BRIEF).map(|text| brief::parse_declarations(&text)) {
                Ok(declarations) if declarations.is_empty() => {}
                Ok(declarations) => bindings.declarations.push((workstream, declarations)),
                Err(error) => bindings.read_errors.push(error),
            }
        }
        Ok(bindings)
    }

    pub fn is_empty(&self) -> bool {
        self.declarations.is_empty()
    }

    /// The workstream that declares the directory of `checkout`, else the one that declares the branch of `checkout`.
    pub fn find_workstream(&self, checkout: &Repo, worktree_dir: &WorktreeDir) -> Result<Option<Workstream>> {
        if self.is_empty() {
            return Ok(None);
        }
        if let Some(dir) = checkout.work_dir.as_deref().filter(|_| checkout.is_linked()) {
            let matches = self
                .filter_workstreams(|project, entry| entry.resolve_path(project, worktree_dir).as_deref() == Some(dir));
            if let Some(workstream) =
                ensure_at_most_one_workstream(matches, &format!("the worktree {}", dir.display()))?
            {
                return Ok(Some(workstream));
            }
        }
        let Some(branch) = checkout.find_working_branch() else { return Ok(None) };
        ensure_at_most_one_workstream(
            self.filter_workstreams(|project, entry| entry.matches_branch(project, checkout, &branch)),
            &format!("the branch {branch}"),
        )
    }

    fn filter_workstreams(&self, predicate: impl Fn(&Project, &WorktreeDeclaration) -> bool) -> Vec<Workstream> {
        let has_match = |(workstream, entries): &&(Workstream, Vec<WorktreeDeclaration>)| {
            entries.iter().any(|entry| predicate(&workstream.project, entry))
        };
        self.declarations.iter().filter(has_match).map(|(workstream, _)| workstream.clone()).collect()
    }
}

impl WorktreeDeclaration {
    /// The path of the declared worktree. The prefix `code/.worktrees/` maps to `worktree_dir`.
    pub fn resolve_path(&self, project: &Project, worktree_dir: &WorktreeDir) -> Option<PathBuf> {
        let dir = Path::new(self.dir.as_ref()?);
        Some(dir.strip_prefix(DEFAULT_WORKTREE_DIR).map_or_else(
            |_| layout::canonicalize_existing_prefix(&project.layout_root.join(dir)),
            |name| worktree_dir.resolve_name(name),
        ))
    }

    /// Whether this declaration names `branch` and the repository of `checkout`; two code repos may have branches with
    /// the same name. A clone may have any directory name, so a `repo` value that is not in `code/` refers to the
    /// project's own repository.
    fn matches_branch(&self, project: &Project, checkout: &Repo, branch: &BranchName) -> bool {
        self.branch.as_deref() == Some(branch.as_str())
            && self.repo.as_ref().is_none_or(|repo| match project.layout_root.join("code").join(repo).canonicalize() {
                Ok(code_repo) if code_repo.join(".git").exists() || code_repo.join("HEAD").exists() => {
                    checkout.get_top_dir() == code_repo
                }
                _ => project.layout_root.starts_with(checkout.get_top_dir()),
            })
    }
}

impl Workstream {
    /// The existing worktrees that the BRIEF declares, by directory or branch.
    pub fn list_bound_worktrees(&self, environment: &Environment) -> Result<Vec<WorktreeEntry>> {
        let declarations = vec![(self.clone(), brief::parse_declarations(&self.read_text(files::BRIEF)?))];
        let bindings = WorktreeBindings { declarations, read_errors: Vec::new() };
        let worktree_dir = environment.resolve_worktree_dir()?;
        let mut worktrees = self.project.list_worktrees()?;
        worktrees
            .retain(|worktree| matches!(bindings.find_workstream(&worktree.to_repo(), &worktree_dir), Ok(Some(_))));
        Ok(worktrees)
    }
}

/// Returns the only one of `matches`, the workstreams that bind the id, worktree or branch in `description`.
pub(super) fn ensure_at_most_one_workstream(
    mut matches: Vec<Workstream>,
    description: &str,
) -> Result<Option<Workstream>> {
    if matches.len() > 1 {
        let briefs = format_truncated_list(
            matches.iter().map(|workstream| workstream.path().join(files::BRIEF).display().to_string()),
        );
        return Err(Error::refused(format!("{description} is bound in several briefs: {briefs}"))
            .with_hint("delete it from all but one, or select the workstream with --workstream"));
    }
    Ok(matches.pop())
}
