//! A cache of the directories that contained only tracked names, so that a status scan need not list them again.
//!
//! As in git's untracked cache, it relies on a new entry changing the directory's timestamps. Each file is still
//! checked individually, and a worktree removal never uses this cache.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::sync::Mutex;

use crate::document::{Dir, write_cache_file};
use crate::git::RepoPaths;
use crate::git::repo::IndexChild;

impl RepoPaths {
    /// The path of the cache file. `None` if a symlink in the path, which a sandboxed agent may have created, points
    /// outside the state directory.
    pub fn get_untracked_cache_path(&self) -> Option<PathBuf> {
        Some(
            Dir::from_root(self.get_state_dir())
                .resolve_child("cache/listings")
                .ok()?
                .path()
                .join(self.git_dir.file_name()?),
        )
    }
}

pub(in crate::git) struct UntrackedCache {
    path: Option<PathBuf>,
    stored_fingerprints: HashSet<u64>,
    current_fingerprints: Mutex<Vec<u64>>,
    now_seconds: i64,
}

impl UntrackedCache {
    pub fn open(checkout: &RepoPaths) -> Self {
        let path = checkout.get_untracked_cache_path();
        let stored_fingerprints = path
            .as_ref()
            .and_then(|path| std::fs::read(path).ok())
            .unwrap_or_default()
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u64::from_le_bytes)
            .collect();
        Self {
            path,
            stored_fingerprints,
            current_fingerprints: Mutex::default(),
            now_seconds: jiff::Timestamp::now().as_second(),
        }
    }

    /// The fingerprint of `dir`. `None` if `dir` changed so recently that another change could get the same timestamp.
    pub fn compute_fingerprint(&self, dir: BorrowedFd, tracked_children: &[IndexChild]) -> Option<u64> {
        let stat = rustix::fs::fstat(dir).ok().filter(|stat| stat.st_ctime + 1 < self.now_seconds)?;
        let mut hasher = DefaultHasher::new();
        (stat.st_ino, stat.st_ctime, stat.st_ctime_nsec, stat.st_mtime, stat.st_mtime_nsec).hash(&mut hasher);
        tracked_children.iter().for_each(|child| child.name.hash(&mut hasher));
        Some(hasher.finish())
    }

    pub fn contains(&self, fingerprint: u64) -> bool {
        self.stored_fingerprints.contains(&fingerprint)
    }

    pub fn insert(&self, fingerprint: u64) {
        self.current_fingerprints.lock().into_iter().for_each(|mut fingerprints| fingerprints.push(fingerprint));
    }

    /// Writes the cache file, ignoring errors. A torn write only produces fingerprints that match no directory.
    pub fn save(self) -> Option<()> {
        let fingerprints = self.current_fingerprints.into_inner().ok()?;
        fingerprints.iter().find(|fingerprint| !self.stored_fingerprints.contains(fingerprint))?;
        write_cache_file(&self.path?, fingerprints.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<u8>>()).ok()
    }
}
