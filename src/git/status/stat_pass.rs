//! The stat pass over a checkout: one `readdir` per directory and one `statat` per file, on all cores.
//!
//! It omits only files that are provably unchanged, and ignores the flags and settings that make git skip a check.

use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use gix::index::entry::{Flags, Mode};
use gix::index::{Entry, State};
use rayon::prelude::*;
use rustix::fs::{AtFlags, FileType, OFlags, Stat};
use rustix::io::Errno;

use super::untracked_cache::UntrackedCache;
use crate::error::{PathContext, Result, ignore_not_found};
use crate::git::repo::{IndexChild, check_depth, group_children};
use crate::git::{BString, as_path};

pub(super) const DIRECTORY_FLAGS: OFlags =
    OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

#[derive(Default)]
pub(in crate::git) struct StatusCandidates<'a> {
    /// Entries whose file exists, but whose stat data does not prove it unchanged.
    pub stale_entries: Vec<&'a Entry>,
    pub missing_entries: Vec<&'a Entry>,
    /// Paths that are not in the index.
    pub untracked_paths: Vec<BString>,
}

impl StatusCandidates<'_> {
    fn merge(mut self, other: Self) -> Self {
        self.stale_entries.extend(other.stale_entries);
        self.missing_entries.extend(other.missing_entries);
        self.untracked_paths.extend(other.untracked_paths);
        self
    }
}

pub(in crate::git) fn find_candidates<'a>(
    root: &Path,
    index: &'a State,
    cache: Option<&UntrackedCache>,
) -> Result<StatusCandidates<'a>> {
    let dir = rustix::fs::open(root, DIRECTORY_FLAGS, rustix::fs::Mode::empty()).with_path("open", root)?;
    StatPass { root, index, cache }.visit_directory(dir, b"", index.entries())
}

struct StatPass<'a, 'r> {
    root: &'r Path,
    index: &'a State,
    cache: Option<&'r UntrackedCache>,
}

impl<'a> StatPass<'a, '_> {
    fn visit_directory(
        &self,
        dir: std::os::fd::OwnedFd,
        prefix: &[u8],
        entries: &'a [Entry],
    ) -> Result<StatusCandidates<'a>> {
        check_depth(prefix)?;
        let build_error = |cause: Errno| crate::error::Error::from_io("read", &self.root.join(as_path(prefix)), cause);
        let mut tracked_children: Vec<IndexChild> = group_children(self.index, prefix.len(), entries).collect();
        let mut candidates = StatusCandidates::default();
        let fingerprint =
            self.cache.and_then(|cache| Some((cache, cache.compute_fingerprint(dir.as_fd(), &tracked_children)?)));
        let mut dir_stream = rustix::fs::Dir::new(dir).map_err(build_error)?;
        if !fingerprint.is_some_and(|(cache, fingerprint)| cache.contains(fingerprint)) {
            candidates.untracked_paths =
                list_untracked_paths(&mut dir_stream, prefix, &mut tracked_children).map_err(build_error)?;
        }
        if let Some((cache, fingerprint)) = fingerprint.filter(|_| candidates.untracked_paths.is_empty()) {
            cache.insert(fingerprint);
        }
        let dir = dir_stream.fd().map_err(build_error)?;
        for child in tracked_children.iter().filter(|child| !child.is_dir) {
            match ignore_not_found(rustix::fs::statat(dir, &**child.name, AtFlags::SYMLINK_NOFOLLOW)) {
                Ok(Some(stat)) if is_stat_unchanged(self.index, &child.entries[0], &stat) => {}
                Ok(None) => candidates.missing_entries.push(&child.entries[0]),
                _ => candidates.stale_entries.push(&child.entries[0]),
            }
        }
        tracked_children.retain(|child| child.is_dir);
        let subdirectory_results =
            tracked_children.par_iter().map(|child| self.visit_subdirectory(dir.as_fd(), prefix, child));
        Ok(candidates
            .merge(subdirectory_results.try_reduce(StatusCandidates::default, |left, right| Ok(left.merge(right)))?))
    }

    fn visit_subdirectory(
        &self,
        parent: BorrowedFd,
        prefix: &[u8],
        child: &IndexChild<'a>,
    ) -> Result<StatusCandidates<'a>> {
        let path = [prefix, child.name].concat();
        let list_entries = || child.entries.iter().collect();
        match rustix::fs::openat(parent, &**child.name, DIRECTORY_FLAGS, rustix::fs::Mode::empty()) {
            Ok(dir) if !child.is_sparse_dir(self.index, prefix.len()) => {
                self.visit_directory(dir, &[&path, &b"/"[..]].concat(), child.entries)
            }
            Err(Errno::NOENT) => {
                Ok(StatusCandidates { missing_entries: list_entries(), ..StatusCandidates::default() })
            }
            Ok(_) | Err(Errno::NOTDIR | Errno::LOOP) => Ok(StatusCandidates {
                missing_entries: list_entries(),
                untracked_paths: vec![path.into()],
                ..StatusCandidates::default()
            }),
            Err(errno) => Err(errno).with_path("open", &self.root.join(as_path(&path))),
        }
    }
}

fn list_untracked_paths(
    dir_stream: &mut rustix::fs::Dir,
    prefix: &[u8],
    tracked_children: &mut [IndexChild],
) -> Result<Vec<BString>, Errno> {
    tracked_children.sort_by_key(|child| child.name);
    let mut untracked_paths = Vec::new();
    while let Some(entry) = dir_stream.read() {
        let entry = entry?;
        let name = entry.file_name().to_bytes();
        let is_special = matches!(name, b"." | b"..") || (prefix.is_empty() && name == b".git");
        if !is_special && tracked_children.binary_search_by_key(&name, |child| child.name).is_err() {
            untracked_paths.push([prefix, name].concat().into());
        }
    }
    Ok(untracked_paths)
}

/// Whether `stat` proves `entry` unchanged. Stricter than git: compares timestamps to the nanosecond, regardless of
/// `core.trustctime` and `core.checkStat`.
fn is_stat_unchanged(index: &State, entry: &Entry, stat: &Stat) -> bool {
    let recorded_stat = &entry.stat;
    let is_same_kind = match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile if stat.st_mode & 0o100 == 0 => entry.mode == Mode::FILE,
        FileType::RegularFile => entry.mode == Mode::FILE_EXECUTABLE,
        FileType::Symlink => entry.mode == Mode::SYMLINK,
        _ => false,
    };
    let index_time = index.timestamp();
    // A change in the same clock tick as the index write is not detectable from the timestamps.
    let is_racy = (i64::from(recorded_stat.mtime.secs), recorded_stat.mtime.nsecs)
        >= (index_time.unix_seconds(), index_time.nanoseconds());
    is_same_kind
            && !is_racy
            && !entry.flags.contains(Flags::INTENT_TO_ADD)
            && (recorded_stat.mtime.secs, recorded_stat.mtime.nsecs) == (stat.st_mtime as u32, stat.st_mtime_nsec as u32)
            && (recorded_stat.ctime.secs, recorded_stat.ctime.nsecs) == (stat.st_ctime as u32, stat.st_ctime_nsec as u32)
            && (recorded_stat.size, recorded_stat.ino) == (stat.st_size as u32, stat.st_ino as u32)
            // Git marks a racily clean entry with a size of zero.
            && (recorded_stat.size != 0 || entry.id.is_empty_blob())
}
