//! Detects state files that were edited in a linked worktree, where no other agent reads them.

use std::cell::LazyCell;
use std::path::Path;

use super::warning::RecallWarning;
use crate::document::Dir;
use crate::document::encoding::decode_text_lossy;
use crate::git::{self, Repo};
use crate::workspace::{Environment, Workstream, files};
use crate::{tasks, worktree};

/// Returns a warning for the state files that were edited in the caller's worktree. A copy counts as edited if it
/// differs from the file in home, in the worktree's start commit and in the merge base.
pub(super) fn find_edited_copies(environment: &Environment, workstream: &Workstream) -> Option<RecallWarning> {
    let checkout = environment.repo.as_ref().filter(|repo| repo.is_linked())?;
    let home = workstream
        .project
        .discover_home()
        .ok()?
        .filter(|home| home.common_dir == checkout.common_dir && home.git_dir != checkout.git_dir)?;
    let relative_path = home.to_relative_path(workstream.path())?;
    let checkout_dir = Dir::from_root(checkout.require_work_dir().ok()?);
    // Computing the merge base walks every later commit of home, so try the worktree's start commit first.
    let start_tree = LazyCell::new(|| checkout.read_tree_id(worktree::read_start_commit(checkout)?).ok());
    let merge_base_tree = LazyCell::new(|| find_merge_base_tree(checkout, &home));
    let list_edited_files = |home_dir: &Dir, relative_path: &Path, names: &[&'static str]| {
        let Some(checkout_dir) = checkout_dir.resolve_child(relative_path).ok().filter(Dir::exists) else {
            return Vec::new();
        };
        let is_edited = |name: &&str| {
            let Ok(Some(copy)) = checkout_dir.read_bytes(name).map(|copy| copy.map(decode_text_lossy)) else {
                return false;
            };
            let matches_tree = |tree: Option<git::ObjectId>| {
                let entry = tree
                    .and_then(|tree| checkout.find_tree_entry(tree, git::as_bytes(&relative_path.join(name))).ok()?);
                entry
                    .and_then(|entry| checkout.read_blob(entry.id).ok())
                    .is_some_and(|blob| decode_text_lossy(blob) == copy)
            };
            home_dir.read_bytes(name).ok().flatten().map(decode_text_lossy).as_ref() != Some(&copy)
                && !matches_tree(*start_tree)
                && !matches_tree(*merge_base_tree)
        };
        names.iter().copied().filter(is_edited).collect()
    };
    let mut edited_files = list_edited_files(&workstream.dir, relative_path, &files::ALL);
    edited_files.extend(list_edited_files(
        &workstream.project.dir,
        relative_path.parent()?.parent()?,
        &[tasks::TASK_FILE],
    ));
    (!edited_files.is_empty()).then_some(RecallWarning::EditedCopies(edited_files))
}

fn find_merge_base_tree(checkout: &Repo, home: &Repo) -> Option<git::ObjectId> {
    let (checkout_head, home_head) = (checkout.read_head().ok()?.id?, checkout.read_checkout_head(home).ok()?.id?);
    checkout.read_tree_id(checkout.find_merge_base(checkout_head, home_head).ok()??).ok()
}
