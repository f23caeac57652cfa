//! The directories of the journals and the trash, and validation of the paths that are read from them.

use std::path::{Component, Path, PathBuf};

use crate::document::Dir;
use crate::git::RepoPaths;

/// The parent of the journals and the trash. It is outside the `internos/` directory, which sandboxed agents may write.
pub(super) fn get_private_dir(repo: &RepoPaths) -> PathBuf {
    repo.common_dir.join("internos-worktrees")
}

/// The journal directory. Its lock serializes changes to git's worktree entries.
pub(super) fn get_journal_dir(repo: &RepoPaths) -> Dir {
    Dir::from_root(get_private_dir(repo).join("pending"))
}

pub(super) fn get_trash_dir(repo: &RepoPaths) -> Dir {
    Dir::from_root(get_private_dir(repo).join("trash"))
}

/// Whether the relative `path` is inside a checkout and outside any git dir.
pub(super) fn is_inside_checkout(path: &Path) -> bool {
    path.components()
        .all(|component| matches!(component, Component::Normal(name) if !name.eq_ignore_ascii_case(".git")))
}

/// Whether `path` is absolute, has no `..` component, and is not named `.git`.
pub(super) fn is_normalized_absolute_path(path: &Path) -> bool {
    let is_normal = |component| matches!(component, Component::Normal(_));
    path.is_absolute()
        && path.components().skip(1).all(is_normal)
        && path.file_name().is_some_and(|name| !name.eq_ignore_ascii_case(".git"))
}
