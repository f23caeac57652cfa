//! A file's new content, flushed to a temporary file beside it and then renamed over it.

use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, RenameFlags};
use rustix::io::Errno;
use tempfile::{NamedTempFile, TempPath};

use super::{MAX_FILE_BYTES, sharing};
use crate::error::{Error, ErrorKind, PathContext, Result};

pub(super) const TEMPORARY_PREFIX: &str = ".internos-";
pub(super) const TEMPORARY_SUFFIX: &str = ".tmp";
/// The name of a staged file. Only the holder of a directory's lock uses it, so the next holder can delete the file of
/// a killed process.
pub(super) const STAGING_NAME: &str = ".internos-staged.tmp";

/// Whether `name` is that of a staged write or of an operation's journal, which no commit may include.
pub fn is_temporary_name(name: &OsStr) -> bool {
    name.to_str().is_some_and(|name| name.starts_with(TEMPORARY_PREFIX) && name.ends_with(TEMPORARY_SUFFIX))
}

/// Replaces `path` atomically, without a lock. If `mode` is `None`, an existing file keeps its mode.
pub fn replace_file(path: &Path, content: &[u8], mode: Option<u32>) -> Result<()> {
    let staged_file = StagedFile::write(path, None, content, None)?;
    if let Some(mode) = mode {
        staged_file.temporary_file.as_file().set_permissions(Permissions::from_mode(mode)).with_path("write", path)?;
        sharing::share_file(staged_file.temporary_file.as_file(), path).with_path("write", path)?;
    }
    staged_file.commit()
}

pub(super) struct StagedFile<'a> {
    temporary_file: NamedTempFile,
    destination: PathBuf,
    content: &'a [u8],
}

impl<'a> StagedFile<'a> {
    /// Stages `content` for `destination`. The caller must hold the lock of `locked_directory`. The file gets the mode
    /// and group of `destination` if that exists, else those of `source`. It grants no group or other permission that
    /// `source` lacks.
    pub fn write(
        destination: &Path,
        locked_directory: Option<&Path>,
        content: &'a [u8],
        source: Option<&Metadata>,
    ) -> Result<Self> {
        let directory = destination.parent().unwrap_or(Path::new("."));
        let existing_metadata = destination.metadata().ok();
        let mode_mask = source.map_or(0o7777, |source| source.mode() | 0o700);
        let template = existing_metadata.as_ref().or(source);
        let write_temporary_file = || {
            let mut builder = tempfile::Builder::new();
            if locked_directory == Some(directory) {
                builder.prefix(STAGING_NAME).rand_bytes(0);
            } else {
                builder.prefix(TEMPORARY_PREFIX).suffix(TEMPORARY_SUFFIX);
            }
            builder.permissions(Permissions::from_mode(if template.is_some() { 0o600 } else { 0o666 }));
            let mut temporary_file = builder.tempfile_in(directory)?;
            if let Some(template) = template {
                // `fchown` fails if the user is not a member of the group. The file then keeps the default group.
                let _ = std::os::unix::fs::fchown(&temporary_file, None, Some(template.gid()));
                temporary_file
                    .as_file()
                    .set_permissions(Permissions::from_mode(template.mode() & mode_mask & 0o7777))?;
            } else {
                sharing::share_file(temporary_file.as_file(), destination)?;
            }
            temporary_file.as_file_mut().write_all(content)?;
            temporary_file.as_file().sync_data()?;
            io::Result::Ok(temporary_file)
        };
        Ok(Self {
            temporary_file: write_temporary_file().with_path("write", destination)?,
            destination: destination.to_owned(),
            content,
        })
    }

    pub fn commit(self) -> Result<()> {
        self.temporary_file.persist(&self.destination).map(drop).with_path("write", &self.destination)
    }

    /// Renames the staged file to the destination only if the destination is absent. Returns whether it was renamed.
    pub fn commit_if_absent(self) -> Result<bool> {
        match self.temporary_file.persist_noclobber(&self.destination) {
            Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            other => other.map(|_| true).with_path("write", &self.destination),
        }
    }

    /// Compare-and-swap against writers that acquire no lock. If `expected_content` is `None`, the destination must be absent.
    pub fn commit_if_unchanged(self, expected_content: Option<&[u8]>) -> Result<()> {
        let path = self.destination.clone();
        let Some(expected_content) = expected_content else {
            return self.commit_if_absent()?.then_some(()).ok_or_else(|| create_conflict_error(&path));
        };
        swap_if_unchanged(self.temporary_file.into_temp_path(), &path, expected_content, Some(self.content))
    }
}

/// Renames `staged_path` over `destination` if the content of `destination` equals `expected_content`. `content` is the
/// content of `staged_path`, or `None` for a symlink.
pub(super) fn swap_if_unchanged(
    staged_path: TempPath,
    destination: &Path,
    expected_content: &[u8],
    content: Option<&[u8]>,
) -> Result<()> {
    ensure_content(destination, expected_content)?;
    // An exchange keeps the old file, so a write between the comparison and the rename is still detected.
    match exchange_files(&staged_path, destination) {
        // NFS and some FUSE file systems do not support `RENAME_EXCHANGE`.
        Err(error) if [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP].contains(&error) => {
            return staged_path.persist(destination).with_path("write", destination);
        }
        Err(Errno::NOENT) => return Err(create_conflict_error(destination)),
        other => other.with_path("write", destination)?,
    }
    if read_regular_file(&staged_path).is_ok_and(|displaced_content| displaced_content == expected_content) {
        return Ok(());
    }
    if let Err(cause) = undo_exchange(&staged_path, destination, content) {
        let kept_path = staged_path.keep().with_path("write", destination)?;
        return Err(
            Error::from_io("restore", destination, cause).with_hint(format!("compare it with {}", kept_path.display()))
        );
    }
    Err(create_conflict_error(destination))
}

fn exchange_files(first_path: &Path, second_path: &Path) -> rustix::io::Result<()> {
    rustix::fs::renameat_with(CWD, first_path, CWD, second_path, RenameFlags::EXCHANGE)
}

/// Restores the displaced file, preserving any write to the new `content` while that was at `destination`.
fn undo_exchange(staged_path: &Path, destination: &Path, content: Option<&[u8]>) -> io::Result<()> {
    exchange_files(staged_path, destination)?;
    let Some(content) = content else { return Ok(()) };
    match read_regular_file(staged_path)?.strip_prefix(content) {
        Some([]) => Ok(()),
        Some(appended_bytes) => File::options().append(true).open(destination)?.write_all(appended_bytes),
        // An editor has since overwritten the whole file, so keep the editor's version.
        None => Ok(exchange_files(staged_path, destination)?),
    }
}

/// Fails with [`ErrorKind::WriteConflict`] unless the content of `path` equals `expected_content`.
pub(super) fn ensure_content(path: &Path, expected_content: &[u8]) -> Result<()> {
    let is_unchanged = read_regular_file(path).is_ok_and(|content| content == expected_content);
    is_unchanged.then_some(()).ok_or_else(|| create_conflict_error(path))
}

fn read_regular_file(path: &Path) -> io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NONBLOCK;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let mut content = Vec::with_capacity(file.metadata()?.len().min(MAX_FILE_BYTES) as usize + 1);
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut content)?;
    Ok(content)
}

pub(super) fn create_conflict_error(path: &Path) -> Error {
    Error::new(
        ErrorKind::WriteConflict,
        format!("another program modified {} during every attempt to write it", path.display()),
    )
    .with_hint("run the command again when that program has finished")
}
