//! Writes under a directory's lock.

use std::borrow::Cow;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::OFlags;

use super::dir::{SIZE_LIMIT_HINT, get_regular_file_length};
use super::lock::{FileLock, LockMode};
use super::staged_file::{STAGING_NAME, StagedFile, create_conflict_error, ensure_content, swap_if_unchanged};
use super::{Dir, encoding, find_exceeded_limit, sharing};
use crate::error::{Error, ErrorKind, PathContext, Result};

const MAX_EDIT_ATTEMPTS: u64 = 40;
/// The number of bytes at the end of a log that are searched for the last line ending.
const TAIL_BYTES: u64 = 4096;

/// Excludes other threads' and processes' writes to the directory until dropped. Editors and `>>` acquire no lock.
#[derive(Debug)]
pub struct DirLock<'a> {
    dir: &'a Dir,
    _lock: FileLock,
    _permit: Option<FileLock>,
}

/// Repeats `read_modify_write` while [`DirLock::replace`] finds that another program has written the file.
pub fn retry_on_conflict<T>(mut read_modify_write: impl FnMut() -> Result<T>) -> Result<T> {
    for attempt in 1..MAX_EDIT_ATTEMPTS {
        match read_modify_write() {
            Err(error) if error.kind == ErrorKind::WriteConflict => {
                std::thread::sleep(Duration::from_millis(fastrand::u64(attempt..=4 * attempt)));
            }
            other => return other,
        }
    }
    read_modify_write()
}

impl Dir {
    /// Acquires the directory's lock, creating the directory if it is missing, and deletes a killed writer's staged
    /// entry.
    pub fn lock(&self) -> Result<DirLock<'_>> {
        let permit = self.acquire_write_permit()?;
        loop {
            self.create()?;
            if let Some(lock) = FileLock::acquire(self.path(), LockMode::Exclusive)? {
                let lock = DirLock { dir: self, _lock: lock, _permit: permit };
                // Ignore errors: a reader may lack permission to delete the staged entry, and a writer reports the
                // entry when staging fails.
                let _ = lock.remove_staged_entry();
                return Ok(lock);
            }
        }
    }

    /// Deletes a killed writer's staged entry, for a command that may have nothing left to write in this directory.
    pub fn remove_interrupted_write(&self) {
        if self.path().join(STAGING_NAME).symlink_metadata().is_ok() {
            let _ = self.lock();
        }
    }

    /// Replaces the decoded text of the file `name` with the result of `change`, and returns whether the text changed.
    /// `change` is called again if another program writes the file concurrently.
    pub fn edit(&self, name: &str, mut change: impl FnMut(Option<&str>) -> Result<String>) -> Result<bool> {
        let lock = self.lock()?;
        retry_on_conflict(|| {
            let old_text = self.read(name)?;
            let new_text = change(old_text.as_deref())?;
            let is_changed = old_text.as_ref() != Some(&new_text);
            if is_changed {
                lock.replace(name, old_text.as_deref(), &new_text)?;
            }
            Ok(is_changed)
        })
    }

    /// Creates the file `name` atomically, unless it exists. Returns whether it was written.
    pub fn write_new(&self, name: &str, text: impl AsRef<[u8]>) -> Result<bool> {
        let path = self.resolve_file_path(name)?;
        if path.symlink_metadata().is_ok() {
            self.remove_interrupted_write();
            return Ok(false);
        }
        let _lock = self.lock()?;
        StagedFile::write(&path, Some(self.path()), text.as_ref(), None)?.commit_if_absent()
    }

    /// Adds whole lines to a log; see [`DirLock::append`].
    pub fn append(&self, name: &str, header: &str, lines: &str) -> Result<()> {
        self.lock()?.append(name, header, lines)
    }
}

impl DirLock<'_> {
    /// Replaces the file atomically, keeping its permissions and any symlink to it. Use [`Self::replace`] if `content`
    /// is derived from the file's old content.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        self.stage_file(name, content.as_ref(), None)?.commit()
    }

    /// As [`Self::write`], if the file's decoded text still equals `expected_content`, or the file is still missing for `None`.
    /// Otherwise the file is unchanged, and the error makes [`retry_on_conflict`] retry. The file keeps its byte order
    /// mark and line endings. Fails if a line that contains a CR would change.
    pub fn replace(&self, name: &str, expected_content: Option<&str>, text: &str) -> Result<()> {
        encoding::reject_cr_line_change(&self.dir.path().join(name), expected_content.unwrap_or_default(), text)?;
        self.replace_after_move(name, expected_content, text)
    }

    /// As [`Self::replace`], for a caller that has saved the removed lines in another file, so that they may contain CR.
    pub fn replace_after_move(&self, name: &str, expected_content: Option<&str>, text: &str) -> Result<()> {
        let (original_text, raw_text) = self.encode_replacement(name, expected_content, text)?;
        self.stage_file(name, raw_text.as_bytes(), None)?
            .commit_if_unchanged(original_text.as_deref().map(str::as_bytes))
    }

    /// As [`Self::replace`] for raw `content` that comes from the file `source`: the result grants no permission to the
    /// group or to others that `source` does not.
    pub fn replace_with_text_from(
        &self,
        source: &Path,
        name: &str,
        expected_content: Option<&[u8]>,
        content: &[u8],
    ) -> Result<()> {
        let source = source.metadata().with_path("read", source)?;
        self.stage_file(name, content, Some(&source))?.commit_if_unchanged(expected_content)
    }

    /// As [`Self::replace`], but also works in a sandbox that permits writing the file and not its directory. There the
    /// file is overwritten in place, and a copy of `content` is stored in `backup_dir` until the write completes.
    pub fn replace_or_overwrite(
        &self,
        name: &str,
        expected_content: Option<&str>,
        content: &str,
        backup_dir: &Dir,
    ) -> Result<()> {
        let is_writable = |path: &Path| rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok();
        let path = self.dir.resolve_file_path(name)?;
        if is_writable(self.dir.path()) || !is_writable(&path) {
            return self.replace(name, expected_content, content);
        }
        encoding::reject_cr_line_change(&path, expected_content.unwrap_or_default(), content)?;
        let (original_text, content) = self.encode_replacement(name, expected_content, content)?;
        let copy = format!("{name}.new");
        backup_dir.lock()?.write(&copy, content.as_bytes())?;
        let copy = backup_dir.path().join(copy);
        let file =
            self.dir.open_file(&path, OFlags::WRONLY)?.ok_or(io::ErrorKind::NotFound).with_path("open", &path)?;
        let check_result =
            ensure_content(&self.dir.resolve_symlink(&path)?, original_text.unwrap_or_default().as_bytes());
        if check_result.is_ok() {
            file.write_all_at(content.as_bytes(), 0)
                .and_then(|()| file.set_len(content.len() as u64))
                .and_then(|()| file.sync_data())
                .with_path("write", &path)
                .map_err(|error| error.with_hint(format!("the complete new text is in {}", copy.display())))?;
        }
        fs::remove_file(&copy).with_path("remove", &copy).and(check_result)
    }

    /// As [`Self::replace`], with a symbolic link to `target` as the new content.
    pub fn replace_with_link(&self, name: &str, expected_content: &[u8], target: &Path) -> Result<()> {
        let path = self.dir.resolve_file_path(name)?;
        let create_link = |link: &Path| std::os::unix::fs::symlink(target, link);
        let staged_link =
            tempfile::Builder::new().prefix(STAGING_NAME).rand_bytes(0).make_in(self.dir.path(), create_link);
        swap_if_unchanged(staged_link.with_path("link", &path)?.into_temp_path(), &path, expected_content, None)
    }

    /// Atomically creates the subdirectory `name` with the files that `populate` writes.
    pub fn create_subdirectory(&self, name: &str, populate: impl FnOnce(&Dir) -> Result<()>) -> Result<()> {
        let (path, staging_dir) = (self.dir.resolve_file_path(name)?, Dir::from_root(self.get_staging_path()));
        sharing::create_directory(staging_dir.path()).with_path("write in", self.dir.path())?;
        let result =
            populate(&staging_dir).and_then(|()| fs::rename(staging_dir.path(), &path).with_path("create", &path));
        result.inspect_err(|_| drop(self.remove_staged_entry()))
    }

    /// Atomically deletes the subdirectory `name`.
    pub fn remove_subdirectory(&self, name: &str) -> Result<()> {
        let path = self.dir.resolve_file_path(name)?;
        fs::rename(&path, self.get_staging_path()).and_then(|()| self.remove_staged_entry()).with_path("remove", &path)
    }

    /// Appends whole `lines` in one `O_APPEND` write, starting on a new line, preceded by `header` if the file is
    /// empty. The appended lines use the file's last line ending, LF or CRLF.
    pub fn append(&self, name: &str, header: &str, lines: &str) -> Result<()> {
        let path = self.dir.resolve_file_path(name)?;
        let opened_file = self.dir.open_file(&path, OFlags::RDWR | OFlags::APPEND | OFlags::CREATE)?;
        let mut file = opened_file.ok_or(io::ErrorKind::NotFound).with_path("open", &path)?;
        let length = get_regular_file_length(&file, &path)?;
        if length == 0 {
            // Ignore the error, which occurs only if another user has created the empty file.
            let _ = sharing::share_file(&file, &path);
        }
        let mut tail = vec![0; length.min(TAIL_BYTES) as usize];
        file.read_exact_at(&mut tail, length.saturating_sub(TAIL_BYTES)).with_path("read", &path)?;
        let prefix = match tail.last() {
            None => header,
            Some(b'\n') => "",
            Some(_) => "\n",
        };
        let addition = encoding::encode_appended_lines(&[prefix, lines].concat(), &tail).into_owned();
        file.write_all(addition.as_bytes()).and_then(|()| file.sync_data()).with_path("append to", &path)
    }

    /// Returns the raw text of the file `name`, which must decode to `expected_content`, and `text` encoded as its replacement.
    fn encode_replacement<'a>(
        &self,
        name: &str,
        expected_content: Option<&str>,
        text: &'a str,
    ) -> Result<(Option<String>, Cow<'a, str>)> {
        let original_text = self.dir.read_raw_text(name)?;
        if original_text.as_deref().map(encoding::decode_text).as_deref() != expected_content {
            return Err(create_conflict_error(&self.dir.path().join(name)));
        }
        let raw_text = encoding::encode_text(text, original_text.as_deref().unwrap_or_default());
        Ok((original_text, raw_text))
    }

    /// Stages `content` for the file `name`. Fails if `content` exceeds the size limits for reading.
    fn stage_file<'a>(&self, name: &str, content: &'a [u8], source: Option<&fs::Metadata>) -> Result<StagedFile<'a>> {
        let path = self.dir.resolve_file_path(name)?;
        if let Some(limit) = find_exceeded_limit(&[content]) {
            return Err(Error::failed(format!("{} would exceed the limit of {limit}", path.display()))
                .with_hint(SIZE_LIMIT_HINT));
        }
        StagedFile::write(&self.dir.resolve_symlink(&path)?, Some(self.dir.path()), content, source)
    }

    fn get_staging_path(&self) -> PathBuf {
        self.dir.path().join(STAGING_NAME)
    }

    fn remove_staged_entry(&self) -> io::Result<()> {
        let path = self.get_staging_path();
        if path.symlink_metadata()?.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
    }
}
