//! Detecting an in-tree project: one whose state files are in the same checkout as its code.

use std::path::Path;

use super::{DEFAULT_BRANCH, TargetTipLister};
use crate::error::Result;
use crate::git::{ObjectId, Repo};
use crate::workspace::Environment;
use crate::workspace::layout::{TASK_DIR, TASK_FILE, has_project_marker, list_marker_files};

impl Environment {
    /// Whether the code checkout has state files. No ref is read.
    pub(super) fn has_in_tree_files(&self) -> Result<bool> {
        let root = self.get_project()?.root();
        let mut directories = self.cwd_in_home.ancestors().take_while(|dir| dir.starts_with(root));
        Ok(has_state_files(root) || directories.any(|dir| dir.join(TASK_FILE).is_file() && dir.join(TASK_DIR).is_dir()))
    }

    /// Returns the state branch to which the state files should move, if they share a checkout with tracked code.
    pub fn suggest_state_branch(&self) -> Result<Option<&'static str>> {
        let Some((project, repo)) = self.find_root_project()? else { return Ok(None) };
        let is_in_tree = repo.read_state_home().is_none() && has_state_files(project.root());
        if !is_in_tree || self.is_workspace_root() || !project.list_default_repos()?.is_empty() {
            return Ok(None);
        }
        Ok(project.has_tracked_code()?.then_some(DEFAULT_BRANCH))
    }

    /// Whether `repo` is a code repository with no state files in its checkout, branches, stashes or target.
    pub(super) fn is_new_project(&self, repo: &Repo, list_tips: TargetTipLister) -> Result<bool> {
        if self.has_in_tree_files()?
            || self.is_workspace_root()
            || !self.get_project()?.list_default_repos()?.is_empty()
        {
            return Ok(false);
        }
        let mut commits = list_tips(repo)?;
        commits.extend(repo.read_head()?.id);
        commits.extend(repo.list_refs("refs/heads/")?.into_iter().map(|(_, tip)| tip));
        for stash in repo.read_reflog("refs/stash")? {
            // The third parent of a stash commit contains the untracked files.
            commits.extend(repo.read_parents(stash.id).unwrap_or_default().into_iter().skip(1));
        }
        // Treat a corrupt branch as having no state files.
        Ok(!commits.into_iter().any(|commit| has_committed_state_files(repo, commit).unwrap_or(false)))
    }
}

pub(super) fn has_state_files(root: &Path) -> bool {
    has_project_marker(root) || root.join(TASK_FILE).is_file()
}

pub(super) fn has_committed_state_files(repo: &Repo, commit: ObjectId) -> Result<bool> {
    Ok(!list_marker_files(repo, commit, Path::new(""))?.is_empty())
}
