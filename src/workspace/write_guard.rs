//! The check that precedes every write to a project's files: git must not be about to discard or duplicate the write.

use std::path::Path;

use super::layout::{PROJECT_FILE, find_code_checkout, list_marker_files};
use crate::document::FileLock;
use crate::error::{Error, Result};
use crate::git::{BranchName, GitOperation, Repo};
use crate::text::quote_for_shell;

/// The [`crate::document::WriteGuard`] of the project at `root`. The lock excludes `git internos` commits, whose hooks
/// may stash and restore the working tree, the updates of home by `land`, and a move to a state branch.
pub(super) fn guard_write(root: &Path) -> Result<Option<FileLock>> {
    let Some(home) = Repo::discover(root)?.filter(|home| home.work_dir.is_some()) else { return Ok(None) };
    let lock = home.get_home_lock_dir().lock_shared()?;
    let checkout = home.require_work_dir()?;
    if let Some(new_home) = home.read_state_home().and_then(|state_home| state_home.checkout?.work_dir)
        && new_home != checkout
        && find_code_checkout(&home)?.as_deref() == Some(root)
    {
        return Err(Error::refused(format!(
            "cannot write the project's files in {}: they have moved to {}",
            root.display(),
            new_home.display()
        ))
        .with_hint("run the command again"));
    }
    // A notes merge does not modify the working tree.
    if let Some(operation) =
        home.find_unfinished_operation()?.filter(|operation| *operation != GitOperation::NotesMerge)
    {
        return Err(Error::refused(format!(
            "cannot write the project's files: {} is in the middle of {operation}, and aborting that can discard the write",
            checkout.display()
        ))
        .with_hint(format!("finish or abort it (`git -C {} status` shows how), then run the command again", quote_for_shell(checkout))));
    }
    ensure_project_present(&home, root).map_err(|error| error.with_context("cannot write the project's files"))?;
    Ok(lock)
}

/// Fails if `home` is on a commit that lacks the project at `root`, and a local branch has it.
pub(super) fn ensure_project_present(home: &Repo, root: &Path) -> Result<()> {
    let Some(branch) = find_branch_with_absent_project(home, root)? else { return Ok(()) };
    let checkout = home.require_work_dir()?;
    let current_head = home.read_branch()?.map_or("a detached HEAD".to_owned(), |name| format!("`{name}`"));
    Err(Error::refused(format!("{} is on {current_head}, which lacks them; `{branch}` has them", checkout.display()))
        .with_hint(format!("run `git -C {} switch {}`", quote_for_shell(checkout), quote_for_shell(branch.as_str())))
        .with_hint(format!("to create a separate project here, add {}", root.join(PROJECT_FILE).display())))
}

/// The most recent local branch that tracks a state file of the project at `root` which the working tree lacks. `None`
/// if HEAD tracks a state file of that project.
fn find_branch_with_absent_project(home: &Repo, root: &Path) -> Result<Option<BranchName>> {
    let is_state_checkout =
        || home.read_state_home().is_some_and(|state_home| home.find_working_branch() == Some(state_home.branch));
    if root.join(PROJECT_FILE).exists() || is_state_checkout() {
        return Ok(None);
    }
    let directory = home.to_relative_path(root).unwrap_or(Path::new(""));
    let head_files = home.read_head()?.id.map(|head| list_marker_files(home, head, directory)).transpose()?;
    if head_files.is_some_and(|files| !files.is_empty()) {
        return Ok(None);
    }
    let mut candidates = Vec::new();
    // A corrupt ref or commit must not block a write.
    for (name, tip) in home.list_refs("refs/heads/").unwrap_or_default() {
        if list_marker_files(home, tip, directory).unwrap_or_default().iter().any(|file| !root.join(file).exists()) {
            candidates.push((home.read_commit_time(tip)?, name));
        }
    }
    // `git switch` rejects a branch that is checked out in a linked worktree.
    let checked_out_branches: Vec<_> = match candidates.len() {
        0 | 1 => Vec::new(),
        _ => home
            .list_linked_worktrees()?
            .iter()
            .filter_map(|worktree| worktree.to_repo().find_working_branch())
            .collect(),
    };
    let branches = candidates.into_iter().filter_map(|(time, name)| Some((time, BranchName::from_ref(&name)?)));
    Ok(branches.max_by_key(|(time, branch)| (!checked_out_branches.contains(branch), *time)).map(|(_, branch)| branch))
}
