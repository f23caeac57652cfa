//! Working tree status: everything in a checkout that differs from HEAD. Reading never acquires the index lock.

mod aliases;
mod contents;
mod reproducible_files;
mod stat_pass;
mod submodules;
mod untracked_cache;

use std::fs;
use std::path::Path;

use gix::index::Entry;
use gix::index::entry::{Flags, Mode};

use self::contents::ContentComparer;
pub use self::reproducible_files::list_lossy_filtered_files;
pub use self::submodules::{UnpushedSubmodule, find_unpushed_submodule_commits, list_submodule_changes};
use self::untracked_cache::UntrackedCache;
use super::repo::{IgnoreMatcher, check_depth};
use super::{BString, Index, ObjectId, Repo, as_bytes, as_path};
use crate::error::{PathContext, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChangeKind {
    Conflicted,
    Staged,
    Modified,
    Deleted,
    Untracked,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StatusChange {
    pub kind: ChangeKind,
    /// The changed path. An untracked directory represents all of its contents.
    pub path: BString,
}

pub struct WorkingTreeStatus {
    pub index: Index,
    /// The changes, sorted by kind and then by path.
    pub changes: Vec<StatusChange>,
    /// Ignored files, and directories that contain only ignored files.
    pub ignored_paths: Vec<BString>,
    /// The checked-out submodules, with the commits that the index records for them.
    pub submodules: Vec<(BString, ObjectId)>,
}

/// Compares the index with the commit `head`, and the files with the index. Submodules are listed, not scanned.
pub fn compute_status(repo: &Repo, head: Option<ObjectId>) -> Result<WorkingTreeStatus> {
    compute_status_with(repo, repo, head, None)
}

/// As [`compute_status`], but does not list the directories that are unchanged since the last call. Objects are read
/// through `object_source`, any checkout of this repository, so that a clean checkout need not be opened itself.
pub fn compute_cached_status(repo: &Repo, object_source: &Repo, head: Option<ObjectId>) -> Result<WorkingTreeStatus> {
    let cache = UntrackedCache::open(repo);
    let status = compute_status_with(repo, object_source, head, Some(&cache));
    cache.save();
    status
}

fn compute_status_with(
    repo: &Repo,
    object_source: &Repo,
    head: Option<ObjectId>,
    cache: Option<&UntrackedCache>,
) -> Result<WorkingTreeStatus> {
    let (root, index) = (repo.require_work_dir()?, object_source.read_index_file(&repo.git_dir.join("index"))?);
    let state: &gix::index::State = &index.0;
    let candidates = stat_pass::find_candidates(root, state, cache)?;
    let build_change = |kind, entry: &Entry| StatusChange { kind, path: entry.path(state).to_owned() };

    let staged_changes =
        object_source.list_staged_changes(&index, head.map(|head| object_source.read_tree_id(head)).transpose()?)?;
    let mut changes: Vec<StatusChange> =
        staged_changes.into_iter().map(|change| StatusChange { kind: ChangeKind::Staged, path: change.path }).collect();
    for entry in state.entries() {
        if entry.stage_raw() != 0 {
            changes.push(build_change(ChangeKind::Conflicted, entry));
        } else if entry.flags.contains(Flags::INTENT_TO_ADD) {
            changes.push(build_change(ChangeKind::Staged, entry));
        }
    }
    let deleted_entries = candidates.missing_entries.iter().filter(|entry| !entry.flags.contains(Flags::SKIP_WORKTREE));
    changes.extend(deleted_entries.map(|entry| build_change(ChangeKind::Deleted, entry)));

    let mut submodules = Vec::new();
    let mut comparer = ContentComparer::new(repo, state);
    for entry in candidates.stale_entries {
        let path = root.join(as_path(entry.path(state)));
        if entry.mode == Mode::COMMIT && !path.is_symlink() && path.join(".git").exists() {
            submodules.push((entry.path(state).to_owned(), entry.id));
        } else if !comparer.matches(entry, &path)? {
            changes.push(build_change(ChangeKind::Modified, entry));
        }
    }

    let mut ignored_paths = Vec::new();
    let mut untracked_paths = candidates.untracked_paths;
    untracked_paths.sort_unstable();
    if !untracked_paths.is_empty() {
        aliases::remove_aliases(root, state, repo.read_path_folding()?, &mut untracked_paths);
        let mut matcher = repo.build_ignore_matcher(&index)?;
        for path in untracked_paths {
            if contains_untracked_files(root, as_path(&path), &mut matcher)? {
                changes.push(StatusChange { kind: ChangeKind::Untracked, path });
            } else {
                ignored_paths.push(path);
            }
        }
    }
    changes.sort_unstable();
    changes.dedup();
    Ok(WorkingTreeStatus { index, changes, ignored_paths, submodules })
}

/// Whether `git add` would add a file at or below `relative_path`, or the path is part of another repository.
fn contains_untracked_files(root: &Path, relative_path: &Path, matcher: &mut IgnoreMatcher) -> Result<bool> {
    check_depth(as_bytes(relative_path))?;
    let path = root.join(relative_path);
    let Some(metadata) = crate::error::ignore_not_found(path.symlink_metadata()).with_path("read", &path)? else {
        return Ok(false);
    };
    if relative_path.ends_with(".git") {
        return Ok(true);
    }
    if matcher.matches(relative_path, metadata.file_type().into())? {
        return Ok(false);
    }
    if !metadata.is_dir() {
        return Ok(metadata.is_file() || metadata.is_symlink());
    }
    for entry in fs::read_dir(&path).with_path("list", &path)? {
        if contains_untracked_files(root, &relative_path.join(entry.with_path("list", &path)?.file_name()), matcher)? {
            return Ok(true);
        }
    }
    Ok(false)
}
