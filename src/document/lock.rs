//! `flock` on a directory. The kernel releases it when the process is killed, and a thread can acquire it repeatedly.

use std::cell::RefCell;
use std::fs::{File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::rc::{Rc, Weak};
use std::sync::mpsc;
use std::time::Duration;

use crate::error::{Error, PathContext, Result, ignore_not_found};

/// The environment variable that names the directory which a parent process keeps locked while it waits for this
/// process, as a commit does for its hooks.
pub const PARENT_LOCK_VARIABLE: &str = "INTERNOS_PARENT_LOCK";

/// The timeout for a shared lock. It ends the deadlock of a hook that clears [`PARENT_LOCK_VARIABLE`] and then writes.
const SHARED_LOCK_TIMEOUT: Duration = Duration::from_mins(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LockMode {
    Shared,
    Exclusive,
}

/// A device and an inode number.
type FileId = (u64, u64);

thread_local! {
    static OPEN_LOCKS: RefCell<Vec<(FileId, Weak<File>, LockMode)>> = const { RefCell::new(Vec::new()) };
}

/// Holds the lock until the thread drops its last `FileLock` of that directory.
#[derive(Debug)]
pub struct FileLock {
    _handle: Rc<File>,
}

impl FileLock {
    /// Waits for the lock. `None` when no directory is at `path`, or the directory was moved during the wait.
    pub(super) fn acquire(path: &Path, mode: LockMode) -> Result<Option<Self>> {
        let Some(file) = ignore_not_found(File::open(path)).with_path("lock", path)? else { return Ok(None) };
        let get_id = |metadata: std::fs::Metadata| (metadata.dev(), metadata.ino());
        let id = get_id(file.metadata().with_path("lock", path)?);
        let existing_lock = OPEN_LOCKS.with_borrow_mut(|locks| {
            locks.retain(|(_, handle, _)| handle.strong_count() > 0);
            let (_, handle, held_mode) = locks.iter().rfind(|(held_id, ..)| *held_id == id)?;
            Some((handle.upgrade()?, *held_mode))
        });
        let handle = match existing_lock {
            Some((handle, held_mode)) if held_mode == LockMode::Exclusive || mode == LockMode::Shared => {
                return Ok(Some(Self { _handle: handle }));
            }
            // `flock` on the same descriptor upgrades the shared lock to an exclusive lock.
            Some((handle, _)) => handle,
            None => Rc::new(file),
        };
        wait_for_lock(&handle, path, mode)?;
        OPEN_LOCKS.with_borrow_mut(|locks| locks.push((id, Rc::downgrade(&handle), mode)));
        Ok((path.metadata().ok().map(get_id) == Some(id)).then_some(Self { _handle: handle }))
    }
}

fn wait_for_lock(handle: &File, path: &Path, mode: LockMode) -> Result<()> {
    let attempt = if mode == LockMode::Shared { handle.try_lock_shared() } else { handle.try_lock() };
    match attempt {
        Err(TryLockError::WouldBlock) => {}
        other => return other.with_path("lock", path),
    }
    let is_held_by_parent =
        std::env::var_os(PARENT_LOCK_VARIABLE).is_some_and(|locked_path| locked_path == path.as_os_str());
    match mode {
        LockMode::Shared if is_held_by_parent => Ok(()),
        LockMode::Exclusive if is_held_by_parent => Err(Error::refused(format!(
            "cannot lock {}: this command runs in a hook of the `git internos` commit that holds the lock",
            path.display()
        ))
        .with_hint("run the command after that commit, or omit --commit in the hook")),
        LockMode::Exclusive => fs2::FileExt::lock_exclusive(handle).with_path("lock", path),
        LockMode::Shared => {
            // A duplicate descriptor shares the lock. Block in a thread instead of polling, so that this request
            // competes with the next commit for the lock.
            let (duplicate_handle, (sender, receiver)) = (handle.try_clone().with_path("lock", path)?, mpsc::channel());
            std::thread::spawn(move || sender.send(duplicate_handle.lock_shared()));
            let lock_result = receiver.recv_timeout(SHARED_LOCK_TIMEOUT).map_err(|_| {
                let seconds = SHARED_LOCK_TIMEOUT.as_secs();
                Error::refused(format!("a commit has held the lock of {} for {seconds} seconds", path.display()))
                    .with_hint("run the command again when the hooks of that commit have finished")
            })?;
            lock_result.with_path("lock", path)
        }
    }
}
