//! `.tick/write.lock`, with which tick 1.3 serializes its writers. This program's writers are serialized by the
//! directory's lock, and also acquire this one so that they can run concurrently with that version of tick.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::TICK_DIR;
use crate::document::Dir;
use crate::error::{Error, PathContext, Result, ignore_not_found};

const FILE_NAME: &str = "write.lock";
const OWNER_MARKER: &str = "\"command\":\"git internos\"";
/// The maximum time to wait for the lock. This value and `STALE_LOCK_AGE` are the same as in tick.
const LOCK_TIMEOUT: Duration = Duration::from_secs(15);
const STALE_LOCK_AGE: Duration = Duration::from_secs(60);

/// The time after which an empty lock file is stale. A writer fills the file immediately after creating it, unless the
/// writer is killed in between.
const EMPTY_LOCK_TIMEOUT: Duration = Duration::from_secs(2);

pub struct TickWriteLock(PathBuf);

impl TickWriteLock {
    /// Acquires the lock, or returns `None` if there is no `.tick/`. The caller must hold the lock of the project's
    /// directory.
    pub fn acquire(project: &Dir) -> Result<Option<Self>> {
        let dir = project.resolve_child(TICK_DIR)?;
        dir.remove_interrupted_write();
        let path = dir.path().join(FILE_NAME);
        let start_time = Instant::now();
        loop {
            match ignore_not_found(File::create_new(&path)) {
                Ok(None) => return Ok(None),
                Ok(Some(mut file)) => {
                    let lock = Self(path);
                    let owner = format!("{{\"pid\":{},{OWNER_MARKER}}}", std::process::id());
                    return file.write_all(owner.as_bytes()).with_path("write", &lock.0).map(|()| Some(lock));
                }
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error).with_path("create", &path),
                // A lock file of this program is stale, since this process holds the directory's lock.
                Err(_) if is_stale(&path) || dir.read(FILE_NAME)?.is_some_and(|owner| owner.contains(OWNER_MARKER)) => {
                    ignore_not_found(fs::remove_file(&path)).with_path("remove", &path)?;
                }
                Err(_) if start_time.elapsed() > LOCK_TIMEOUT => {
                    return Err(Error::refused(format!(
                        "the tick tool has held {} for over {} seconds",
                        path.display(),
                        LOCK_TIMEOUT.as_secs()
                    ))
                    .with_hint("run the command again; if no tick is running, delete that file"));
                }
                Err(_) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
    }
}

fn is_stale(path: &Path) -> bool {
    let is_empty = path.metadata().is_ok_and(|metadata| metadata.len() == 0);
    crate::document::get_file_age(path)
        .is_some_and(|age| age > if is_empty { EMPTY_LOCK_TIMEOUT } else { STALE_LOCK_AGE })
}

impl Drop for TickWriteLock {
    fn drop(&mut self) {
        // If removal fails, the next writer removes the stale file.
        let _ = fs::remove_file(&self.0);
    }
}
