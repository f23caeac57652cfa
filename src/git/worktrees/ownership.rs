//! Determines which repository owns a worktree outside the checkout. Git's links contain only paths, so they do not
//! distinguish a moved repository from its copy, or from a new clone at its former path.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::WorktreeEntry;
use super::relink::read_link_target;
use crate::document::{file_tree, write_cache_file};
use crate::error::{PathContext, Result};
use crate::git::paths::{is_same_file, read_registered_path};
use crate::git::{ByteSlice, RepoPaths, as_bytes, as_path};

/// A file in the git dir of each worktree that this program creates. It contains the inode number of the common dir, a
/// newline, and the path of the worktree's parent directory.
const OWNER_FILE: &str = "internos-owner";

impl WorktreeEntry {
    pub(super) fn write_owner_record(&self) -> Result<()> {
        let inode = self.common_dir.metadata().with_path("read", &self.common_dir)?.ino();
        let record = [format!("{inode}\n").as_bytes(), as_bytes(self.path.parent().unwrap_or(&self.path))].concat();
        // Write in place, so that a kill leaves no temporary file. A truncated record is read as no record.
        write_cache_file(&self.git_dir.join(OWNER_FILE), record)
    }

    /// The recorded inode number and parent directory. `None` if another program created the worktree.
    pub(super) fn read_owner_record(&self) -> Option<(u64, PathBuf)> {
        let record = fs::read(self.git_dir.join(OWNER_FILE)).ok()?;
        let (inode, parent_dir) = record.split_once_str("\n")?;
        Some((inode.to_str().ok()?.parse().ok()?, as_path(parent_dir).to_owned()))
    }

    /// Whether this program created or relinked the worktree directly in `dir`.
    pub fn was_created_in(&self, dir: &Path) -> bool {
        self.read_owner_record().is_some_and(|(_, parent_dir)| is_same_file(&parent_dir, dir))
    }

    /// Whether `path` has a broken link, and this repository may be a copy of the one that owns it. A rename keeps the
    /// inode number of the common dir; a copy or a move to another filesystem changes it.
    pub fn may_belong_to_original(&self) -> bool {
        let is_other_inode = |(inode, _)| self.common_dir.metadata().is_ok_and(|metadata| metadata.ino() != inode);
        self.read_owner_record().is_some_and(is_other_inode) && self.can_adopt(&self.path)
    }
}

impl RepoPaths {
    /// Whether `dir` contains linked worktrees, and none belongs to this repository, a repository in its checkout, or a
    /// repository in `code_dir`.
    pub fn is_foreign_worktree_dir(&self, dir: &Path, code_dir: &Path) -> bool {
        let list_children =
            |dir: &Path| file_tree::list_entries(dir).unwrap_or_default().into_iter().map(|(path, _)| path);
        // A name that starts with a dot is the staging directory of a removal.
        let is_visible =
            |path: &PathBuf| path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."));
        let mut links =
            list_children(dir).filter(is_visible).filter_map(|path| Some((read_link_target(&path)?, path))).peekable();
        let is_own_link = |(git_dir, path): (PathBuf, PathBuf)| {
            let code_repos = list_children(code_dir).filter_map(|path| path.canonicalize().ok());
            let mut roots = [self.common_dir.clone(), self.get_top_dir()].into_iter().chain(code_repos);
            if roots.any(|root| git_dir.starts_with(root)) {
                return read_registered_path(&git_dir).is_some_and(|registered| is_same_file(&registered, &path));
            }
            self.list_linked_worktrees().is_ok_and(|entries| entries.iter().any(|entry| entry.can_adopt(&path)))
        };
        links.peek().is_some() && !links.any(is_own_link)
    }
}
