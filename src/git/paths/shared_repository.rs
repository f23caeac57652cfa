//! Applies `core.sharedRepository` to the files that this program creates.

use std::path::Path;

use super::RepoPaths;
use crate::document::sharing::{SharingMode, TreeEntries};
use crate::document::{Dir, sharing};
use crate::error::Result;

const CONFIG_KEY: &str = "core.sharedRepository";

impl RepoPaths {
    /// Applies this repository's `core.sharedRepository` to every path that is created below `root`.
    pub fn register_shared_root(&self, root: &Path) {
        let common_dir = self.common_dir.clone();
        sharing::register_root(root, || {
            let paths = Self { work_dir: None, git_dir: common_dir.clone(), common_dir };
            // Git itself reports an unreadable config or an invalid value.
            read_setting(&paths).unwrap_or(SharingMode::Umask)
        });
    }

    /// Creates the parent of `worktree_path` if it is missing, so that every user of the repository can add worktrees.
    pub fn create_worktree_parent(&self, worktree_path: &Path) -> Result<()> {
        let Some(parent) = worktree_path.parent().filter(|parent| !parent.exists()) else { return Ok(()) };
        self.register_shared_root(parent);
        Dir::from_root(parent).create()
    }

    /// Lets every user of the repository remove the worktree at `worktree_path`. The modes of its files do not change.
    pub fn share_worktree(&self, worktree_path: &Path) {
        self.register_shared_root(worktree_path);
        sharing::share_tree(worktree_path, TreeEntries::ReadableDirectories);
    }
}

fn read_setting(paths: &RepoPaths) -> Option<SharingMode> {
    let repo = paths.open_gix(Default::default()).ok()?;
    let config = repo.config_snapshot();
    let value = config.string(CONFIG_KEY).map_or_default(|value| value.to_string());
    match (value.as_str(), u32::from_str_radix(&value, 8)) {
        ("group", _) | (_, Ok(1)) => Some(SharingMode::GROUP),
        ("all" | "world" | "everybody", _) | (_, Ok(2)) => Some(SharingMode::ALL),
        (_, Ok(mode)) => (mode & 0o600 == 0o600).then_some(SharingMode::Exactly(mode & 0o666)),
        _ => config.boolean(CONFIG_KEY)?.then_some(SharingMode::GROUP),
    }
}
