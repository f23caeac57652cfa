//! The paths that differ between two trees, or between a tree and the index.

use std::cmp::Ordering;

use gix::index::extension::Tree as CachedTree;
use gix::object::tree::EntryKind;

use super::Repo;
use super::commits::Commit;
use super::index::{Index, group_children, to_tree_entry};
use super::objects::{TreeEntry, check_depth};
use crate::error::Result;
use crate::git::{BString, ObjectId};

/// A file, symlink or submodule that differs. Renames appear as a deletion and an addition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathChange {
    pub path: BString,
    pub old_entry: Option<TreeEntry>,
    pub new_entry: Option<TreeEntry>,
}

impl PathChange {
    /// Whether the new entry is a file or symlink, which a checkout writes, rather than a deletion or a submodule.
    pub fn is_file_or_link(&self) -> bool {
        self.new_entry.is_some_and(|entry| entry.kind != EntryKind::Commit)
    }
}

impl Repo {
    /// The changes from the tree `old_tree` to the tree `new_tree`, regardless of diff settings. `None` is the empty tree.
    pub fn diff_trees(&self, old_tree: Option<ObjectId>, new_tree: Option<ObjectId>) -> Result<Vec<PathChange>> {
        let mut changes = Vec::new();
        compare_trees(self, b"", old_tree, new_tree, &mut changes)?;
        Ok(changes)
    }

    /// The changes from the commit `old_commit` to the commit `new_commit`.
    pub fn diff_commits(&self, old_commit: ObjectId, new_commit: ObjectId) -> Result<Vec<PathChange>> {
        self.diff_trees(Some(self.read_tree_id(old_commit)?), Some(self.read_tree_id(new_commit)?))
    }

    /// The changes of `commit` against its first parent.
    pub fn list_changes(&self, commit: &Commit) -> Result<Vec<PathChange>> {
        let parent_tree = commit.parents.first().map(|parent| self.read_tree_id(*parent)).transpose()?;
        self.diff_trees(parent_tree, Some(self.read_tree_id(commit.id)?))
    }

    /// The changes that committing `index` would make to `tree`. A conflicted path counts as deleted.
    pub fn list_staged_changes(&self, index: &Index, tree: Option<ObjectId>) -> Result<Vec<PathChange>> {
        let mut diff = IndexTreeDiff { repo: self, index: &index.0, changes: Vec::new() };
        diff.compare_directory(b"", index.0.entries(), index.0.tree(), tree)?;
        Ok(diff.changes)
    }
}

fn compare_trees(
    repo: &Repo,
    prefix: &[u8],
    old_tree: Option<ObjectId>,
    new_tree: Option<ObjectId>,
    changes: &mut Vec<PathChange>,
) -> Result<()> {
    check_depth(prefix)?;
    repo.with_tree(old_tree, |old_tree| {
        repo.with_tree(new_tree, |new_tree| {
            let (mut old_tree, mut new_tree) = (old_tree.entries.iter().peekable(), new_tree.entries.iter().peekable());
            loop {
                let order = match (old_tree.peek(), new_tree.peek()) {
                    (Some(old_entry), Some(new_entry)) => old_entry.cmp(new_entry),
                    (Some(_), None) => Ordering::Less,
                    (None, _) => Ordering::Greater,
                };
                let (old_entry, new_entry) = (old_tree.next_if(|_| order.is_le()), new_tree.next_if(|_| order.is_ge()));
                let Some(name_entry) = old_entry.or(new_entry) else { return Ok(()) };
                compare_entries(
                    repo,
                    prefix,
                    name_entry.filename,
                    old_entry.map(TreeEntry::from),
                    new_entry.map(TreeEntry::from),
                    changes,
                )?;
            }
        })
    })
}

/// Compares the entries `old` and `new` of `name`, which are both trees or both non-trees.
fn compare_entries(
    repo: &Repo,
    prefix: &[u8],
    name: &[u8],
    old: Option<TreeEntry>,
    new: Option<TreeEntry>,
    changes: &mut Vec<PathChange>,
) -> Result<()> {
    if old == new {
        return Ok(());
    }
    if old.or(new).is_some_and(|entry| entry.kind == EntryKind::Tree) {
        return compare_trees(
            repo,
            &[prefix, name, b"/"].concat(),
            old.map(|tree| tree.id),
            new.map(|tree| tree.id),
            changes,
        );
    }
    changes.push(PathChange { path: [prefix, name].concat().into(), old_entry: old, new_entry: new });
    Ok(())
}

struct IndexTreeDiff<'a> {
    repo: &'a Repo,
    index: &'a gix::index::State,
    changes: Vec<PathChange>,
}

impl IndexTreeDiff<'_> {
    fn compare_directory(
        &mut self,
        prefix: &[u8],
        entries: &[gix::index::Entry],
        cached_tree: Option<&CachedTree>,
        tree: Option<ObjectId>,
    ) -> Result<()> {
        if cached_tree.is_some_and(|cached_tree| {
            cached_tree.num_entries == Some(entries.len() as u32) && Some(cached_tree.id) == tree
        }) {
            return Ok(());
        }
        check_depth(prefix)?;
        let (repo, index) = (self.repo, self.index);
        repo.with_tree(tree, |tree| {
            let mut is_unmatched = vec![true; tree.entries.len()];
            for child in group_children(index, prefix.len(), entries) {
                let mode = if child.is_dir { EntryKind::Tree } else { EntryKind::Blob }.into();
                let search_key = gix::objs::tree::EntryRef { mode, filename: child.name, oid: &child.entries[0].id };
                let position = tree.entries.binary_search(&search_key).ok();
                let old = position.map(|entry_index| TreeEntry::from(&tree.entries[entry_index]));
                if let Some(entry_index) = position {
                    is_unmatched[entry_index] = false;
                }
                // A sparse index stores a whole directory as one entry.
                if child.is_dir && !child.is_sparse_dir(index, prefix.len()) {
                    let cached_tree = cached_tree.and_then(|cached_tree| {
                        cached_tree.children.iter().find(|subtree| subtree.name.as_slice() == child.name)
                    });
                    self.compare_directory(
                        &[prefix, child.name, b"/"].concat(),
                        child.entries,
                        cached_tree,
                        old.map(|old| old.id),
                    )?;
                } else {
                    compare_entries(
                        repo,
                        prefix,
                        child.name,
                        old,
                        to_tree_entry(&child.entries[0]),
                        &mut self.changes,
                    )?;
                }
            }
            for (deleted_entry, _) in tree.entries.iter().zip(is_unmatched).filter(|(_, is_unmatched)| *is_unmatched) {
                compare_entries(
                    repo,
                    prefix,
                    deleted_entry.filename,
                    Some(deleted_entry.into()),
                    None,
                    &mut self.changes,
                )?;
            }
            Ok(())
        })
    }
}
