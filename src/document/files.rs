//! File operations that need no directory lock. No function follows a symlink at the path that it is given.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};

use super::sharing;
use crate::error::{PathContext, Result, ignore_not_found};

/// Writes an internal file that can be regenerated at any time, and so needs no lock or sync.
pub fn write_cache_file(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    // A symlink at `path`, which a sandboxed agent may have created, is not followed.
    let flags = OFlags::WRONLY | OFlags::TRUNC | OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NONBLOCK;
    let open = |flags| rustix::fs::open(path, flags, Mode::from_raw_mode(0o666)).map(File::from);
    let mut file = match ignore_not_found(open(flags)).with_path("write", path)? {
        Some(existing_file) => existing_file,
        None => {
            let parent = path.parent().unwrap_or(path);
            sharing::create_directories(parent).with_path("create", parent)?;
            let new_file = open(flags | OFlags::CREATE).with_path("write", path)?;
            sharing::share_file(&new_file, path).with_path("write", path)?;
            new_file
        }
    };
    file.write_all(content.as_ref()).with_path("write", path)
}

/// The time since `path` was last modified, without following a symlink. Zero for a modification time in the future.
pub fn get_file_age(path: &Path) -> Option<Duration> {
    Some(path.symlink_metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

pub fn remove_file_if_present(path: &Path) -> Result<()> {
    ignore_not_found(fs::remove_file(path)).map(drop).with_path("remove", path)
}

/// Deletes `path` and everything below it, including read-only directories such as those of a Go module cache.
pub fn remove_tree(path: &Path) -> Result<()> {
    let is_dir = path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
    let result = match if is_dir { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if is_dir && error.kind() == io::ErrorKind::PermissionDenied => {
            grant_owner_access(path);
            fs::remove_dir_all(path)
        }
        other => other,
    };
    ignore_not_found(result).map(drop).with_path("delete", path)
}

/// Sets mode 0700 on `root` and the directories below it. Errors are ignored, since the retried deletion reports them.
fn grant_owner_access(root: &Path) {
    let mut pending_dirs = vec![root.to_owned()];
    while let Some(dir) = pending_dirs.pop() {
        let _ = fs::set_permissions(&dir, fs::Permissions::from_mode(0o700));
        let children = fs::read_dir(&dir).into_iter().flatten().flatten();
        pending_dirs.extend(
            children.filter(|child| child.file_type().is_ok_and(|kind| kind.is_dir())).map(|child| child.path()),
        );
    }
}
