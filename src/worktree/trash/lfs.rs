//! Keeping a removed worktree's unpushed Git LFS objects. `git lfs prune` does not read `refs/internos/`.

use std::path::Path;

use crate::document::file_tree;
use crate::error::Result;
use crate::git::{self, BString, LfsObjectId, LfsPointer, Repo};

/// Links the objects of `pointers` into `backup_directory`. Returns the tracked files whose object is not in the LFS
/// storage, so that the checked-out file may be the only copy.
pub fn back_up_lfs_objects(repo: &Repo, pointers: Vec<LfsPointer>, backup_directory: &Path) -> Result<Vec<BString>> {
    let storage = git::lfs::get_storage_dir(repo)?;
    let mut sole_copies = Vec::new();
    for LfsPointer { object_id, index_paths } in pointers {
        let object_path = object_id.get_path(&storage);
        if object_path.is_file() {
            file_tree::link_or_copy(&object_path, &backup_directory.join(object_id.as_str()))?;
        } else {
            sole_copies.extend(index_paths);
        }
    }
    Ok(sole_copies)
}

/// Adds the objects in `backup_directory` that the LFS storage lacks.
pub fn restore_lfs_objects(repo: &Repo, backup_directory: &Path) -> Result<()> {
    for (path, _) in file_tree::list_entries(backup_directory)? {
        if let Some(object_id) = path.file_name().and_then(|name| LfsObjectId::parse(name.to_str()?)) {
            file_tree::link_or_copy(&path, &object_id.get_path(&git::lfs::get_storage_dir(repo)?))?;
        }
    }
    Ok(())
}
