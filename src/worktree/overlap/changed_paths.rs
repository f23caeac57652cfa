//! The paths that a checkout or the target changes, and the paths at which two sets of changes can conflict.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Result;
use crate::git::{BStr, BString, ByteSlice, EntryKind, ObjectId, Repo, UncommittedEdit};

#[derive(Clone, Debug, Default)]
pub(super) struct ChangedPaths {
    /// Each changed path, and whether it still exists.
    paths: BTreeMap<BString, bool>,
    /// Directories that no longer exist, and so may have been renamed.
    removed_dirs: BTreeSet<BString>,
}

/// The ancestor directories of `path`, the nearest first.
pub(super) fn iter_parent_dirs(path: &[u8]) -> impl Iterator<Item = &BStr> {
    path.rfind_iter("/").map(|slash_offset| path[..slash_offset].as_bstr())
}

impl ChangedPaths {
    /// The changes from the commit `base` to the commit `tip`.
    pub fn from_commits(repo: &Repo, base: ObjectId, tip: ObjectId) -> Result<Self> {
        if base == tip {
            return Ok(Self::default());
        }
        let tree = repo.read_tree_id(tip)?;
        let changes = repo.diff_trees(Some(repo.read_tree_id(base)?), Some(tree))?;
        let paths = changes.into_iter().map(|change| (change.path, change.new_entry.is_some())).collect();
        let mut changed_paths = Self { paths, removed_dirs: BTreeSet::new() };
        for dir in changed_paths.list_deletion_parents() {
            if repo.find_tree_entry(tree, dir.as_ref())?.is_none_or(|entry| entry.kind != EntryKind::Tree) {
                changed_paths.removed_dirs.insert(dir);
            }
        }
        Ok(changed_paths)
    }

    /// The paths that the uncommitted `edits` of `checkout` change.
    pub fn from_edits(checkout: &Repo, edits: &[UncommittedEdit]) -> Result<Self> {
        let paths = edits.iter().map(|edit| (edit.path.clone(), edit.exists)).collect();
        let mut changed_paths = Self { paths, removed_dirs: BTreeSet::new() };
        let mut empty_dirs = changed_paths.list_deletion_parents();
        if !empty_dirs.is_empty() {
            let index = checkout.read_index()?;
            let known_paths =
                index.iter_entries().map(|(path, _)| path).chain(edits.iter().map(|edit| edit.path.as_ref()));
            for dir in
                known_paths.filter(|path| !changed_paths.is_deleted(path)).flat_map(|path| iter_parent_dirs(path))
            {
                empty_dirs.remove(dir);
            }
        }
        changed_paths.removed_dirs = empty_dirs;
        Ok(changed_paths)
    }

    pub fn with_later_changes(mut self, later_changes: &Self) -> Self {
        self.paths.extend(later_changes.paths.clone());
        self.removed_dirs.extend(later_changes.removed_dirs.clone());
        self
    }

    /// The ancestor directories of the deleted files.
    fn list_deletion_parents(&self) -> BTreeSet<BString> {
        let deleted_paths = self.paths.iter().filter(|(_, exists)| !**exists);
        deleted_paths.flat_map(|(path, _)| iter_parent_dirs(path)).map(ToOwned::to_owned).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    pub fn contains(&self, path: &BStr) -> bool {
        self.paths.contains_key(path)
    }

    pub fn is_deleted(&self, path: &BStr) -> bool {
        self.paths.get(path) == Some(&false)
    }

    /// The only paths at which a merge of `self` and `other` can conflict: those that both change, and those below a
    /// directory that the other side has replaced with a file or renamed.
    pub fn find_contested_paths(&self, other: &Self) -> BTreeSet<BString> {
        // The target's set may contain the whole tree, so iterate only over the smaller set.
        let (smaller_set, larger_set) =
            if self.paths.len() <= other.paths.len() { (self, other) } else { (other, self) };
        let mut contested_paths = BTreeSet::new();
        for (path, exists) in &smaller_set.paths {
            let parent_paths = iter_parent_dirs(path).filter(|dir| larger_set.contains(dir));
            let nested_paths: Vec<&BStr> = parent_paths
                .chain(larger_set.iter_paths_below(path).map(|(child_path, _)| child_path.as_ref()))
                .collect();
            let may_move = *exists && iter_parent_dirs(path).any(|dir| larger_set.removed_dirs.contains(dir));
            if larger_set.contains(path.as_ref()) || !nested_paths.is_empty() || may_move {
                contested_paths.insert(path.clone());
                contested_paths.extend(nested_paths.into_iter().map(ToOwned::to_owned));
            }
        }
        let may_move = smaller_set
            .removed_dirs
            .iter()
            .flat_map(|dir| larger_set.iter_paths_below(dir))
            .filter(|(_, exists)| **exists);
        contested_paths.extend(may_move.map(|(path, _)| path.clone()));
        contested_paths
    }

    fn iter_paths_below(&self, dir: &[u8]) -> impl Iterator<Item = (&BString, &bool)> {
        // `0` is the byte after `/`.
        self.paths.range(BString::from([dir, b"/"].concat())..BString::from([dir, b"0"].concat()))
    }
}
