//! The modes that `core.sharedRepository` specifies for the files and directories that this program creates.
//!
//! The git layer registers each git dir that it finds. The setting is read when the first path below that git dir is
//! created.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

const SETGID: u32 = 0o2000;

/// A value of `core.sharedRepository`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SharingMode {
    Umask,
    /// These bits are added to those that the umask allows.
    AtLeast(u32),
    /// These bits replace those that the umask allows.
    Exactly(u32),
}

impl SharingMode {
    pub const GROUP: Self = Self::AtLeast(0o660);
    pub const ALL: Self = Self::AtLeast(0o664);

    /// The mode for a file or directory that was created with `metadata`.
    fn compute_mode(self, metadata: &Metadata) -> u32 {
        let mode = metadata.mode() & 0o7777;
        let (retained_bits, bits) = match self {
            Self::Umask => return mode,
            Self::AtLeast(bits) => (mode, bits),
            Self::Exactly(bits) => (mode & !0o777, bits),
        };
        let bits = if mode & 0o200 == 0 { bits & !0o222 } else { bits };
        let shared_mode = retained_bits | bits | if mode & 0o100 == 0 { 0 } else { (bits & 0o444) >> 2 };
        // With the setgid bit, new entries inherit the directory's group.
        if metadata.is_dir() && shared_mode & 0o060 != 0 { shared_mode | SETGID } else { shared_mode }
    }

    /// Applies this mode to `path`. Does nothing if `path` is a symlink.
    fn apply_to_path(self, path: &Path) -> io::Result<()> {
        let metadata = path.symlink_metadata()?;
        let mode = self.compute_mode(&metadata);
        if metadata.is_symlink() || mode == metadata.mode() & 0o7777 {
            return Ok(());
        }
        fs::set_permissions(path, Permissions::from_mode(mode))
    }
}

type LazySharingMode = LazyLock<SharingMode, Box<dyn FnOnce() -> SharingMode + Send>>;

static ROOTS: Mutex<Vec<(PathBuf, Arc<LazySharingMode>)>> = Mutex::new(Vec::new());

/// Applies the result of `read_setting` to every path that this process creates below `root`.
pub fn register_root(root: &Path, read_setting: impl FnOnce() -> SharingMode + Send + 'static) {
    let mut roots = ROOTS.lock().unwrap_or_else(PoisonError::into_inner);
    if roots.iter().all(|(registered_root, _)| registered_root != root) {
        roots.push((root.to_owned(), Arc::new(LazyLock::new(Box::new(read_setting)))));
    }
}

/// The setting of the innermost registered root above `path`. `None` if only the umask applies.
fn find_sharing_mode(path: &Path) -> Option<SharingMode> {
    let roots = ROOTS.lock().unwrap_or_else(PoisonError::into_inner);
    let ancestor_roots = roots.iter().filter(|(root, _)| path.starts_with(root));
    let setting = ancestor_roots.max_by_key(|(root, _)| root.as_os_str().len())?.1.clone();
    drop(roots);
    Some(**setting).filter(|sharing_mode| *sharing_mode != SharingMode::Umask)
}

/// Sets the mode of the file or directory that was just created at `path`.
pub fn share_path(path: &Path) -> io::Result<()> {
    find_sharing_mode(path).map_or(Ok(()), |sharing_mode| sharing_mode.apply_to_path(path))
}

/// Sets the mode of the new `file`, which is at `path` or will be renamed to it.
pub fn share_file(file: &File, path: &Path) -> io::Result<()> {
    let Some(sharing_mode) = find_sharing_mode(path) else { return Ok(()) };
    file.set_permissions(Permissions::from_mode(sharing_mode.compute_mode(&file.metadata()?)))
}

/// Creates a temporary file in `directory`, with the same mode as any other new file in `directory`.
pub fn create_temporary_file(directory: &Path) -> io::Result<tempfile::NamedTempFile> {
    let file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(directory)?;
    share_file(file.as_file(), file.path())?;
    Ok(file)
}

/// Creates the directory `path`, whose parent must exist.
pub fn create_directory(path: &Path) -> io::Result<()> {
    fs::create_dir(path)?;
    share_path(path)
}

/// Creates the directory `path` and its missing parents.
pub fn create_directories(path: &Path) -> io::Result<()> {
    let result = match (create_directory(path), path.parent()) {
        (Err(error), Some(parent)) if error.kind() == io::ErrorKind::NotFound && !parent.as_os_str().is_empty() => {
            create_directories(parent).and_then(|()| create_directory(path))
        }
        (result, _) => result,
    };
    result.or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })
}

/// The entries whose modes [`share_tree`] changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TreeEntries {
    All,
    /// For a user's files: only the directories that the group can already read, so that the group can move and delete
    /// their entries. No file becomes readable.
    ReadableDirectories,
}

/// Sets the modes of `root` and the entries below it, which another program or an earlier release has created.
/// An entry whose mode cannot be changed, such as another user's, is skipped.
pub fn share_tree(root: &Path, entries: TreeEntries) {
    let Some(sharing_mode) = find_sharing_mode(root) else { return };
    let mut pending_paths = vec![root.to_owned()];
    while let Some(path) = pending_paths.pop() {
        let Ok(metadata) = path.symlink_metadata() else { continue };
        if entries == TreeEntries::All || (metadata.is_dir() && metadata.mode() & 0o040 != 0) {
            let _ = sharing_mode.apply_to_path(&path);
            if metadata.is_dir() {
                pending_paths.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
            }
        }
    }
}
