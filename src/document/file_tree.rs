//! Copying, moving and comparing directory trees. No function follows a symlink.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rayon::prelude::*;
use rustix::fs::{AtFlags, CWD, Mode, OFlags, Timespec, Timestamps, UTIME_OMIT};
use rustix::io::Errno;

use super::{Dir, remove_tree};
use crate::error::{PathContext, Result, ignore_not_found};

pub fn path_exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// The entries of `dir`. Empty if `dir` is missing, a symlink or not a directory.
pub fn list_entries(dir: &Path) -> Result<Vec<(PathBuf, fs::FileType)>> {
    if !dir.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        return Ok(Vec::new());
    }
    let dir_entries = fs::read_dir(dir)
        .with_path("list", dir)?
        .map(|entry| entry.and_then(|entry| Ok((entry.path(), entry.file_type()?))));
    dir_entries.collect::<io::Result<_>>().with_path("list", dir)
}

/// Copies a file, by reflink if supported, or a symlink as a symlink, with its mode and modification time. Sockets and
/// FIFOs have no content and are skipped.
pub fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let metadata = from.symlink_metadata().with_path("read", from)?;
    if metadata.is_symlink() {
        std::os::unix::fs::symlink(fs::read_link(from).with_path("read", from)?, to).with_path("create", to)?;
    } else if metadata.is_file() {
        reflink_copy::reflink_or_copy(from, to).with_path("copy to", to)?;
    } else {
        return Ok(());
    }
    set_attributes(to, &metadata)
}

/// Gives `to` the mode and modification time of `from`, which has the same file type.
pub fn copy_attributes(from: &Path, to: &Path) -> Result<()> {
    set_attributes(to, &from.symlink_metadata().with_path("read", from)?)
}

fn set_attributes(path: &Path, metadata: &fs::Metadata) -> Result<()> {
    if !metadata.is_symlink() {
        fs::set_permissions(path, metadata.permissions()).with_path("copy to", path)?;
    }
    let times = Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
        last_modification: Timespec { tv_sec: metadata.mtime(), tv_nsec: metadata.mtime_nsec() },
    };
    rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW).with_path("copy to", path)
}

/// Copies the regular file `from` to `staging_path` and renames that to `to`, so that `to` is never incomplete.
pub fn copy_atomically(from: &Path, staging_path: &Path, to: &Path) -> Result<()> {
    remove_tree(staging_path)?;
    copy_file(from, staging_path)?;
    File::open(staging_path).and_then(|file| file.sync_data()).with_path("write", staging_path)?;
    fs::rename(staging_path, to).with_path("move", staging_path)
}

/// Hard-links the immutable file `from` to `to`, or copies it if linking fails. Does nothing if `to` exists.
pub fn link_or_copy(from: &Path, to: &Path) -> Result<()> {
    Dir::from_root(to.parent().unwrap_or(to)).create()?;
    if path_exists(to) || fs::hard_link(from, to).is_ok() {
        return Ok(());
    }
    copy_atomically(from, &to.with_added_extension("partial"), to)
}

/// Moves the directory `from` to `to`, also across filesystems. A repeated call completes an interrupted move.
pub fn move_tree(from: &Path, to: &Path) -> Result<()> {
    if !path_exists(from) {
        return Ok(());
    }
    if !path_exists(to) {
        match fs::rename(from, to) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
            result => return result.with_path("move", from),
        }
        let partial_path = to.with_added_extension("partial");
        remove_tree(&partial_path)?;
        copy_tree(from, &partial_path)?;
        rustix::fs::sync();
        fs::rename(&partial_path, to).with_path("move", &partial_path)?;
    }
    remove_tree(from)
}

/// Copies the entries of the file or directory tree `from` that do not exist in `to`. Each file appears atomically.
pub fn copy_missing(from: &Path, to: &Path) -> Result<()> {
    let Some(metadata) = ignore_not_found(from.symlink_metadata()).with_path("read", from)? else { return Ok(()) };
    match to.symlink_metadata() {
        Ok(existing_metadata) if !existing_metadata.is_dir() || !metadata.is_dir() => Ok(()),
        _ if metadata.is_dir() => {
            Dir::from_root(to).create()?;
            let copy_entry = |path: &Path| copy_missing(path, &to.join(path.file_name().unwrap_or_default()));
            list_entries(from)?.iter().try_for_each(|(path, _)| copy_entry(path))
        }
        _ if metadata.is_file() => {
            let mut builder = tempfile::Builder::new();
            let staging_file = builder.prefix(".internos-").suffix(".tmp").tempfile_in(to.with_file_name(""));
            copy_atomically(from, &staging_file.with_path("copy", from)?.into_temp_path(), to)
        }
        _ => copy_file(from, to),
    }
}

/// Copies the directory `from` to the new path `to`, with its modes and modification times.
pub fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir(to).with_path("create", to)?;
    for (path, kind) in list_entries(from)? {
        let copy = to.join(path.file_name().unwrap_or_default());
        if kind.is_dir() { copy_tree(&path, &copy)? } else { copy_file(&path, &copy)? }
    }
    copy_attributes(from, to)
}

/// Whether `first_path` and `second_path` are symlinks to the same target, or regular files with the same mode and
/// content.
pub fn is_identical(first_path: &Path, second_path: &Path) -> io::Result<bool> {
    let (first_metadata, second_metadata) = (first_path.symlink_metadata()?, second_path.symlink_metadata()?);
    if first_metadata.is_symlink() || second_metadata.is_symlink() {
        return Ok(fs::read_link(first_path)? == fs::read_link(second_path)?);
    }
    Ok(first_metadata.is_file()
        && second_metadata.is_file()
        && (first_metadata.len(), first_metadata.permissions())
            == (second_metadata.len(), second_metadata.permissions())
        && has_same_prefix(first_path, second_path, u64::MAX)?)
}

/// Whether the regular file `copy` is a proper prefix of the regular file `original`.
pub fn is_truncated_copy(copy: &Path, original: &Path) -> io::Result<bool> {
    let (first_metadata, second_metadata) = (copy.symlink_metadata()?, original.symlink_metadata()?);
    Ok(first_metadata.is_file()
        && second_metadata.is_file()
        && first_metadata.len() < second_metadata.len()
        && has_same_prefix(copy, original, first_metadata.len())?)
}

fn has_same_prefix(first_path: &Path, second_path: &Path, byte_count: u64) -> io::Result<bool> {
    let mut readers = [File::open(first_path)?.take(byte_count), File::open(second_path)?.take(byte_count)];
    let mut chunks = [Vec::new(), Vec::new()];
    loop {
        for (reader, chunk) in readers.iter_mut().zip(&mut chunks) {
            chunk.clear();
            reader.take(1 << 16).read_to_end(chunk)?;
        }
        if chunks[0] != chunks[1] || chunks[0].is_empty() {
            return Ok(chunks[0] == chunks[1]);
        }
    }
}

/// Deletes the files and empty directories at the sorted relative `paths` below `root`, and the directories that become
/// empty. Symlinks are not followed. Errors are ignored, so what cannot be deleted remains. So does a file
/// whose ctime is not before `cutoff`.
pub fn delete_listed_files(root: &Path, paths: &[&[u8]], cutoff: Option<Timestamp>) {
    if let Ok(dir) = rustix::fs::open(root, DELETION_FLAGS, Mode::empty()) {
        delete_entries(dir.as_fd(), paths, 0, cutoff);
    }
}

const DELETION_FLAGS: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// `dir` is the directory that the first `prefix_len` bytes of each of `paths` name.
fn delete_entries(dir: BorrowedFd, paths: &[&[u8]], prefix_len: usize, cutoff: Option<Timestamp>) {
    let is_changed = |name: &[u8]| {
        cutoff.is_some_and(|cutoff| {
            let stat = rustix::fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW).ok();
            let ctime = stat.and_then(|stat| Timestamp::new(stat.st_ctime, stat.st_ctime_nsec as i32).ok());
            ctime.is_none_or(|ctime| ctime >= cutoff)
        })
    };
    let find_directory_end = |path: &[u8]| memchr::memchr(b'/', &path[prefix_len..]).map(|index| prefix_len + index);
    let mut subdirectories = Vec::new();
    for group in paths.chunk_by(|a, b| find_directory_end(a).is_some_and(|end| b.starts_with(&a[..=end]))) {
        let name = &group[0][prefix_len..];
        if let Some(end) = find_directory_end(group[0]) {
            subdirectories.push((&group[0][prefix_len..end], group));
        } else if !is_changed(name)
            && let Err(Errno::ISDIR | Errno::PERM) = rustix::fs::unlinkat(dir, name, AtFlags::empty())
        {
            let _ = rustix::fs::unlinkat(dir, name, AtFlags::REMOVEDIR);
        }
    }
    subdirectories.into_par_iter().filter(|(name, _)| *name != b"..").for_each(|(name, group)| {
        if let Ok(subdirectory) = rustix::fs::openat(dir, name, DELETION_FLAGS, Mode::empty()) {
            delete_entries(subdirectory.as_fd(), group, prefix_len + name.len() + 1, cutoff);
            drop(subdirectory);
            let _ = rustix::fs::unlinkat(dir, name, AtFlags::REMOVEDIR);
        }
    });
}
