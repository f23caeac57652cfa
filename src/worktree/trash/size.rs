//! The size of the trash. A finished entry is immutable, so its size is cached and the board traverses no directory.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::deferred_deletion::{JOB_FILE, list_pending_paths};
use super::entry::{ENTRY_FILE, FILES_DIR};
use crate::document::{Dir, file_tree, write_cache_file};
use crate::git::RepoPaths;
use crate::worktree::WorktreeManager;
use crate::worktree::paths::{get_private_dir, get_trash_dir};

/// Identical copied files of at least this size are stored once, and counted once in a total.
pub(super) const LARGE_FILE_BYTES: u64 = 256 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeSize {
    /// The number of kept files. Unlike `bytes`, it excludes the rest of the entry.
    pub(super) file_count: usize,
    pub(super) bytes: u64,
    /// The inode and length of each file of at least [`LARGE_FILE_BYTES`].
    large_files: Vec<(u64, u64)>,
}

/// The size of each trash entry, keyed by entry id.
type EntrySizes = BTreeMap<String, TreeSize>;

impl TreeSize {
    /// Sums the sizes of the files at any depth in the trash entry at `directory`, except those being deleted.
    pub(super) fn measure_entry(directory: &Path) -> Self {
        let (mut size, mut pending_dirs) = (Self::default(), vec![directory.to_owned()]);
        let files_dir = directory.join(FILES_DIR);
        let deleted_paths: HashSet<PathBuf> =
            list_pending_paths(directory).into_iter().chain([directory.join(JOB_FILE)]).collect();
        while let Some(directory) = pending_dirs.pop() {
            let has_kept_files = directory.starts_with(&files_dir);
            for (path, kind) in file_tree::list_entries(&directory).unwrap_or_default() {
                if kind.is_dir() {
                    pending_dirs.push(path);
                } else if !deleted_paths.contains(&path)
                    && let Ok(metadata) = path.symlink_metadata()
                {
                    size.file_count += usize::from(has_kept_files);
                    size.bytes += metadata.len();
                    size.large_files
                        .extend((metadata.len() >= LARGE_FILE_BYTES).then(|| (metadata.ino(), metadata.len())));
                }
            }
        }
        size
    }

    /// The sum of `sizes` in bytes, with each large file counted once however many hard links it has.
    pub fn sum_bytes<'a>(sizes: impl IntoIterator<Item = &'a Self>) -> u64 {
        let mut seen_files = HashSet::new();
        let count_unique_bytes = |size: &Self| {
            let duplicate_bytes: u64 =
                size.large_files.iter().filter(|file| !seen_files.insert(**file)).map(|(_, bytes)| bytes).sum();
            size.bytes.saturating_sub(duplicate_bytes)
        };
        sizes.into_iter().map(count_unique_bytes).sum()
    }
}

fn get_cache_path(repo: &RepoPaths) -> PathBuf {
    get_private_dir(repo).join("trash-sizes.json")
}

/// Reads the cached sizes. A missing or invalid cache is read as empty.
fn read_cache(repo: &RepoPaths) -> EntrySizes {
    serde_json::from_slice(&std::fs::read(get_cache_path(repo)).unwrap_or_default()).unwrap_or_default()
}

/// Writes `sizes` to the cache, ignoring errors: an entry that the cache lacks is measured again.
pub(super) fn write_cache(repo: &RepoPaths, sizes: &EntrySizes) {
    if *sizes != read_cache(repo)
        && let Ok(json) = serde_json::to_vec(sizes)
    {
        let _ = write_cache_file(&get_cache_path(repo), json);
    }
}

fn read_entry_sizes(repo: &RepoPaths) -> EntrySizes {
    let mut cached_sizes = read_cache(repo);
    let read_size = |directory: Dir| {
        let id = directory.get_name();
        // Measure only finished entries: a removal writes `ENTRY_FILE` after it has moved all other files.
        let measure = || {
            file_tree::path_exists(&directory.path().join(ENTRY_FILE))
                .then(|| TreeSize::measure_entry(directory.path()))
        };
        cached_sizes.remove(&id).or_else(measure).map(|size| (id, size))
    };
    get_trash_dir(repo).list_subdirectories().unwrap_or_default().into_iter().filter_map(read_size).collect()
}

impl WorktreeManager {
    /// The size of the trash of all repositories, in bytes. It writes nothing.
    pub fn read_trash_bytes(&self) -> u64 {
        self.repos.iter().map(|code_repo| TreeSize::sum_bytes(read_entry_sizes(&code_repo.repo).values())).sum()
    }

    /// As [`Self::read_trash_bytes`], and caches the sizes that had to be measured.
    pub fn refresh_trash_bytes(&self) -> u64 {
        let refresh = |repo: &RepoPaths| {
            let sizes = read_entry_sizes(repo);
            write_cache(repo, &sizes);
            TreeSize::sum_bytes(sizes.values())
        };
        self.repos.iter().map(|code_repo| refresh(&code_repo.repo)).sum()
    }
}
