//! The location of a checkout's hooks directory, which determines how this program's hooks are installed.

use std::path::{Path, PathBuf};

use crate::document::Dir;
use crate::error::Result;
use crate::git::{self, Repo};
use crate::workspace::layout::canonicalize_existing_prefix;

pub(super) enum HooksLocation {
    /// A directory inside the git dir, to which `install` may write.
    GitDir(PathBuf),
    /// A directory of scripts in the working tree, to which `install` adds the shim call.
    TrackedScripts(Dir),
    /// A directory that is shared with other repositories.
    SharedDir(PathBuf),
}

impl HooksLocation {
    pub fn from_checkout(checkout: &Repo) -> Result<Self> {
        Self::from_hooks_dir(checkout, &git::hooks::find_hooks_dir(checkout)?)
    }

    pub fn from_hooks_dir(checkout: &Repo, hooks_dir: &Path) -> Result<Self> {
        let dir = canonicalize_existing_prefix(hooks_dir);
        if dir.starts_with(&checkout.common_dir) {
            return Ok(Self::GitDir(dir));
        }
        let roots = [checkout.work_dir.clone(), checkout.get_primary().work_dir];
        let Some(root) = roots.into_iter().flatten().find(|root| dir.starts_with(root)) else {
            return Ok(Self::SharedDir(dir));
        };
        let scripts_dir = git::get_hook_scripts_dir(&dir);
        Dir::from_root(&root)
            .resolve_child(scripts_dir.strip_prefix(&root).unwrap_or(scripts_dir))
            .map(Self::TrackedScripts)
    }
}

/// Returns the directory for the hooks that shims have replaced. It is a sibling of `hooks_dir`, so that relative links
/// and paths still resolve.
pub(super) fn get_originals_dir(hooks_dir: &Path) -> PathBuf {
    hooks_dir.with_added_extension("internos")
}
