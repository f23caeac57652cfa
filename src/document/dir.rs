//! The only interface for reading and writing users' files.
//!
//! A [`Dir`] never resolves to a path outside its root, whatever names or symlinks a cloned repository contains. Edits
//! lock the directory, never the file that the rename replaces.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};

use super::lock::{FileLock, LockMode};
use super::paths::{is_markdown, normalize_lexically};
use super::{encoding, sharing};
use crate::error::{Error, PathContext, Result, ignore_not_found};

pub const MAX_FILE_BYTES: u64 = 64 << 20;
/// The line limit of a file. Parsers allocate a record per line, so a byte limit alone does not bound their memory.
pub const MAX_FILE_LINES: usize = 2_000_000;

/// Called with the root before each write below it. Returns an error to refuse the write, or a lock to hold during it.
pub type WriteGuard = fn(&Path) -> Result<Option<FileLock>>;

#[derive(Clone, Debug)]
pub struct Dir {
    path: PathBuf,
    root: Arc<Path>,
    guard: Option<WriteGuard>,
    /// Set if there is a `guard`: the deepest directory of `path` that existed when `path` was resolved. That directory
    /// is never created again, so a writer cannot recreate a directory that has since been archived.
    existing_ancestor: Option<PathBuf>,
}

impl PartialEq for Dir {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path && self.root == other.root
    }
}

impl Eq for Dir {}

impl Dir {
    /// A root directory, to which every path derived from it is confined. `path` need not exist yet.
    pub fn from_root(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { root: path.as_path().into(), path, guard: None, existing_ancestor: None }
    }

    /// Returns this directory with `guard` applied to every write, including writes to directories derived from it.
    #[must_use]
    pub fn with_guard(self, guard: WriteGuard) -> Self {
        Self { guard: Some(guard), existing_ancestor: self.exists().then(|| self.path.clone()), ..self }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The last path component, with invalid UTF-8 replaced.
    pub fn get_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn exists(&self) -> bool {
        self.path.is_dir()
    }

    /// The directory at `relative_path`, which need not exist yet.
    pub fn resolve_child(&self, relative_path: impl AsRef<Path>) -> Result<Self> {
        let (mut path, mut existing_ancestor) = (self.path.clone(), self.existing_ancestor.clone());
        for component in relative_path.as_ref().components() {
            match component {
                Component::CurDir => {}
                Component::Normal(name) => {
                    path.push(name);
                    if let Ok(metadata) = path.symlink_metadata() {
                        metadata.is_symlink().then(|| self.resolve_symlink(&path)).transpose()?;
                        existing_ancestor = self.guard.map(|_| path.clone());
                    }
                }
                _ => return Err(self.create_outside_root_error(relative_path.as_ref())),
            }
        }
        Ok(Self { path, root: self.root.clone(), guard: self.guard, existing_ancestor })
    }

    /// Whether `relative_path`, which may contain `..`, resolves to an existing path inside the root.
    pub fn contains_existing_path(&self, relative_path: &str) -> bool {
        let (path, root) = (normalize_lexically(&self.path.join(relative_path)), Self::from_root(&*self.root));
        path.strip_prefix(&self.root).is_ok_and(|path_in_root| root.resolve_child(path_in_root).is_ok())
            && path.exists()
    }

    /// The subdirectories, sorted by name, excluding hidden ones and symlinks that resolve outside the root.
    pub fn list_subdirectories(&self) -> Result<Vec<Self>> {
        let mut children = Vec::new();
        for (name, kind) in self.list_entries()? {
            let path = self.path.join(name);
            if kind.is_dir()
                || (kind.is_symlink() && self.resolve_symlink(&path).is_ok_and(|real_path| real_path.is_dir()))
            {
                let existing_ancestor = self.guard.map(|_| path.clone());
                children.push(Self { path, root: self.root.clone(), guard: self.guard, existing_ancestor });
            }
        }
        Ok(children)
    }

    /// The names and file types of the non-hidden entries, sorted by name. Empty if the directory is missing.
    pub fn list_entries(&self) -> Result<Vec<(String, fs::FileType)>> {
        let mut entries = Vec::new();
        for entry in ignore_not_found(fs::read_dir(&self.path)).with_path("list", &self.path)?.into_iter().flatten() {
            let entry = entry.with_path("list", &self.path)?;
            if let Ok(name) = entry.file_name().into_string()
                && !name.starts_with('.')
            {
                entries.push((name, entry.file_type().with_path("list", &self.path)?));
            }
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    /// The names of the Markdown files among the [`Self::list_entries`].
    pub fn list_markdown_files(&self) -> Result<Vec<String>> {
        let entries = self.list_entries()?.into_iter();
        Ok(entries.filter(|(name, kind)| !kind.is_dir() && is_markdown(name)).map(|(name, _)| name).collect())
    }

    pub fn create(&self) -> Result<()> {
        let Some(ancestor) = &self.existing_ancestor else {
            return sharing::create_directories(&self.path).with_path("create", &self.path);
        };
        let mut path = ancestor.clone();
        for name in self.path.strip_prefix(ancestor).unwrap_or(Path::new("")) {
            path.push(name);
            match sharing::create_directory(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) if error.kind() == io::ErrorKind::NotFound => break,
                other => other.with_path("create", &path)?,
            }
        }
        if self.path.exists() {
            return Ok(());
        }
        Err(Error::not_found(format!("{} was archived or deleted while this command ran", ancestor.display()))
            .with_hint("if it is still needed, move it back and run the command again"))
    }

    /// Runs the guard, as every write does. Call it before acquiring another lock that is held during a write.
    pub fn acquire_write_permit(&self) -> Result<Option<FileLock>> {
        self.guard.map_or(Ok(None), |guard| guard(&self.root))
    }

    /// Acquires a shared lock, which excludes only the holders of [`Self::lock`]. `None` if the directory is missing.
    pub fn lock_shared(&self) -> Result<Option<FileLock>> {
        FileLock::acquire(&self.path, LockMode::Shared)
    }

    /// The decoded text of the file `name` (see [`encoding`]), or `None` if the file is missing.
    pub fn read(&self, name: &str) -> Result<Option<String>> {
        Ok(self.read_raw_text(name)?.map(|raw_text| encoding::decode_text(raw_text).into_owned()))
    }

    /// As [`Self::read`], but invalid UTF-8 is replaced, and a missing file is empty.
    pub fn read_lossy(&self, name: &str) -> Result<String> {
        Ok(encoding::decode_text_lossy(self.read_bytes(name)?.unwrap_or_default()))
    }

    /// As [`Self::read`], but with the file's byte order mark and line endings.
    pub fn read_raw_text(&self, name: &str) -> Result<Option<String>> {
        let Some(bytes) = self.read_bytes(name)? else { return Ok(None) };
        let raw_text = String::from_utf8(bytes).map_err(|error| {
            let valid_prefix = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid_prefix.split(|byte| *byte == b'\n').count();
            Error::failed(format!("{}:{line} is not UTF-8 text", self.path.join(name).display()))
                .with_line(line)
                .with_hint("save the file as UTF-8")
        })?;
        encoding::reject_cr_endings(&self.path.join(name), &raw_text)?;
        Ok(Some(raw_text))
    }

    pub fn read_bytes(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.resolve_file_path(name)?;
        let Some(file) = self.open_file(&path, OFlags::RDONLY)? else { return Ok(None) };
        let create_size_error = |limit: String| {
            Error::failed(format!("{} is larger than the limit of {limit}", path.display())).with_hint(SIZE_LIMIT_HINT)
        };
        let length = get_regular_file_length(&file, &path)?;
        if length > MAX_FILE_BYTES {
            return Err(create_size_error(format_byte_limit()));
        }
        let mut bytes = Vec::with_capacity(length as usize + 1);
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).with_path("read", &path)?;
        find_exceeded_limit(&[&bytes]).map_or(Ok(Some(bytes)), |limit| Err(create_size_error(limit)))
    }

    pub(super) fn resolve_file_path(&self, name: &str) -> Result<PathBuf> {
        if name.is_empty() || name == ".." || name.contains('/') {
            return Err(self.create_outside_root_error(Path::new(name)));
        }
        Ok(self.path.join(name))
    }

    pub(super) fn open_file(&self, path: &Path, access: OFlags) -> Result<Option<File>> {
        // `NONBLOCK`, so that the call does not block if `path` is a FIFO.
        let flags = access | OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NONBLOCK;
        let open = |path: &Path| rustix::fs::open(path, flags, Mode::from_raw_mode(0o666)).map(File::from);
        let open_result = match open(path) {
            Err(rustix::io::Errno::LOOP) => open(&self.resolve_symlink(path)?),
            other => other,
        };
        ignore_not_found(open_result).with_path("open", path)
    }

    /// Resolves `path` if its last component is a symlink. Fails if the target is outside the root.
    pub(super) fn resolve_symlink(&self, path: &Path) -> Result<PathBuf> {
        if !path.is_symlink() {
            return Ok(path.to_owned());
        }
        let real_path = path.canonicalize().map_err(|cause| {
            Error::failed(format!("cannot follow the link {}: {cause}", path.display()))
                .with_hint("correct the target of the symlink, or delete it")
        })?;
        let root = self.root.canonicalize().with_path("resolve", &self.root)?;
        match real_path.strip_prefix(root) {
            // A symlink into `.git` would let a cloned repository write hooks or config.
            Ok(relative_path) if !relative_path.iter().any(|name| name.eq_ignore_ascii_case(".git")) => Ok(real_path),
            _ => Err(self.create_outside_root_error(path)),
        }
    }

    fn create_outside_root_error(&self, path: &Path) -> Error {
        Error::refused(format!("{} resolves outside the files of {}", path.display(), self.root.display()))
            .with_hint("use a path inside that directory, and no symlink to another location")
    }
}

pub(super) const SIZE_LIMIT_HINT: &str = "move part of its content into another file";

/// Describes the size limit that the concatenation of `parts` exceeds, if any.
pub fn find_exceeded_limit(parts: &[&[u8]]) -> Option<String> {
    let byte_count: usize = parts.iter().map(|part| part.len()).sum();
    if byte_count as u64 > MAX_FILE_BYTES {
        return Some(format_byte_limit());
    }
    let count_lines = || parts.iter().map(|part| memchr::memchr_iter(b'\n', part).count()).sum::<usize>();
    (byte_count > MAX_FILE_LINES && count_lines() > MAX_FILE_LINES)
        .then(|| format!("{} million lines", MAX_FILE_LINES / 1_000_000))
}

fn format_byte_limit() -> String {
    format!("{} MiB", MAX_FILE_BYTES >> 20)
}

pub(super) fn get_regular_file_length(file: &File, path: &Path) -> Result<u64> {
    let metadata = file.metadata().with_path("read", path)?;
    if !metadata.is_file() {
        return Err(Error::failed(format!("{} is not a regular file", path.display())).with_hint("rename or delete it"));
    }
    Ok(metadata.len())
}
