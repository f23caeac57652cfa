//! Blobs and trees.

use std::path::Path;

use gix::object::tree::EntryKind;
use gix::objs::TreeRef;

use super::Repo;
use crate::error::{Error, Result};
use crate::git::{BStr, ByteSlice, ObjectId, parse_object_id};

/// The maximum nesting depth of trees. Deeper trees are rejected, as git does with `core.maxTreeDepth`.
const MAX_TREE_DEPTH: usize = 512;

/// The object id and kind at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TreeEntry {
    pub id: ObjectId,
    pub kind: EntryKind,
}

impl TreeEntry {
    pub fn is_file(&self) -> bool {
        matches!(self.kind, EntryKind::Blob | EntryKind::BlobExecutable)
    }

    pub(in crate::git) fn as_tree(&self) -> Option<ObjectId> {
        (self.kind == EntryKind::Tree).then_some(self.id)
    }
}

impl From<&gix::objs::tree::EntryRef<'_>> for TreeEntry {
    fn from(entry: &gix::objs::tree::EntryRef<'_>) -> Self {
        Self { id: entry.oid.to_owned(), kind: entry.mode.kind() }
    }
}

impl Repo {
    pub fn read_blob(&self, id: ObjectId) -> Result<Vec<u8>> {
        Ok(self.get_gix()?.find_blob(id)?.take_data())
    }

    /// Returns the size of the blob `id` without reading its content.
    pub fn read_blob_size(&self, id: ObjectId) -> Result<u64> {
        Ok(self.get_gix()?.find_header(id)?.size())
    }

    pub fn has_object(&self, id: ObjectId) -> Result<bool> {
        Ok(self.get_gix()?.has_object(id)?)
    }

    pub fn is_partial_clone(&self) -> Result<bool> {
        let config = self.get_gix()?.config_snapshot();
        Ok(self
            .list_remotes()?
            .iter()
            .any(|remote| config.boolean(format!("remote.{remote}.promisor").as_str()) == Some(true)))
    }

    /// Fetches the blob `id` if it is missing from a partial clone.
    pub fn ensure_blob(&self, id: ObjectId) -> Result<()> {
        if !self.has_object(id)? {
            self.build_command().args(["cat-file", "-s", &id.to_string()]).run()?;
        }
        Ok(())
    }

    /// The blob id that `git add` would give the file at the relative `path`.
    pub fn hash_file(&self, path: &Path) -> Result<ObjectId> {
        parse_object_id(&self.build_command().args(["hash-object", "--"]).arg(path).read_stdout()?)
    }

    /// The entry at `path` in `tree`.
    pub fn find_tree_entry(&self, tree: ObjectId, path: &BStr) -> Result<Option<TreeEntry>> {
        let mut current_entry = TreeEntry { id: tree, kind: EntryKind::Tree };
        for name in path.split_str("/") {
            let Some(tree) = current_entry.as_tree() else { return Ok(None) };
            let tree = self.get_gix()?.find_tree(tree)?;
            let Some(entry) = tree.find_entry(name) else { return Ok(None) };
            current_entry = TreeEntry { id: entry.object_id(), kind: entry.kind() };
        }
        Ok(Some(current_entry))
    }

    pub(in crate::git) fn with_tree<T>(
        &self,
        tree: Option<ObjectId>,
        read: impl FnOnce(&TreeRef) -> Result<T>,
    ) -> Result<T> {
        match tree {
            Some(tree) => read(&self.get_gix()?.find_tree(tree)?.decode()?),
            None => read(&TreeRef::empty()),
        }
    }
}

pub(in crate::git) fn check_depth(prefix: &[u8]) -> Result<()> {
    if prefix.len() > MAX_TREE_DEPTH && prefix.split_str("/").count() > MAX_TREE_DEPTH {
        return Err(Error::failed(format!("directories are nested more than {MAX_TREE_DEPTH} deep"))
            .with_hint("reduce the nesting depth"));
    }
    Ok(())
}
