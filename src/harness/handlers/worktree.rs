//! Handles a harness's requests to create and remove worktrees.

use std::path::{Path, PathBuf};

use super::HookContext;
use crate::error::Result;
use crate::operations::worktrees;
use crate::workspace::WorktreeName;
use crate::workspace::layout::canonicalize_existing_prefix;
use crate::worktree::{CreateRequest, RemovalMode, RemoveResult, WorktreeScope};

impl HookContext<'_> {
    /// Creates the worktree `name` and returns its path. An existing worktree is reused, as in the harness's built-in
    /// handling.
    pub fn create_worktree(&self, name: &str) -> Result<PathBuf> {
        let (name, manager) =
            (WorktreeName::from_text_unique(name), worktrees::open_recovered_manager(self.environment)?);
        let path = manager.worktree_dir.resolve_name(name.as_str());
        let worktrees =
            manager.list_repo_worktrees(&self.environment.select_code_repo(None)?, WorktreeScope::Managed)?;
        if worktrees.iter().any(|worktree| worktree.path() == path && worktree.git_entry.is_present()) {
            return Ok(path);
        }
        let request = CreateRequest {
            workstream: self.environment.find_enclosing_workstream(),
            ..CreateRequest::from_name(name)
        };
        Ok(worktrees::create_worktree(self.environment, &manager, &request, &|_| {})?.path)
    }

    /// Like `worktree remove`, except that the calling session does not count as using the worktree.
    pub fn remove_worktree(&self, path: &Path) -> Result<RemoveResult> {
        let manager = worktrees::open_recovered_manager(self.environment)?;
        let worktree =
            manager.find_worktree(&canonicalize_existing_prefix(&self.environment.cwd.join(path)).to_string_lossy())?;
        let usage_provider = worktrees::build_usage_provider(
            self.environment,
            self.identity.clone(),
            worktrees::IgnoredUsage::CallerSession,
        )?;
        Ok(manager.remove_worktree(&worktree, RemovalMode::Remove, &usage_provider)?)
    }
}
