//! Deletes the unchanged tracked files of a large removed worktree in a child process.
//!
//! The removal first moves those files into the trash entry, where they are restorable like any other, and lists them
//! in a job file. The child's standard input is that file, locked, so a job file that is not locked marks an interrupted
//! job, which recovery finishes.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use jiff::SignedDuration;

use super::entry::{FILES_DIR, TrashEntry};
use crate::document::{file_tree, remove_tree, sharing};
use crate::error::{Error, PathContext, Result, ignore_not_found};
use crate::git::{self, BStr, ByteSlice};

/// The hidden command that calls [`run_deletion_job`].
pub const DELETION_COMMAND: &str = "delete-trashed-files";
/// Lists the paths to delete below [`FILES_DIR`], in index order and NUL-terminated.
pub(super) const JOB_FILE: &str = "deletion";
/// Deleting fewer files than this is not worth a child process.
pub const MIN_DEFERRED_FILES: usize = 1000;
/// How far the timestamps of files can lag behind the system clock.
const FILE_CLOCK_RESOLUTION: SignedDuration = SignedDuration::from_millis(20);

/// A locked job file. If it is dropped without [`Self::start`], the next recovery runs the job.
pub struct DeferredDeletion {
    entry_dir: PathBuf,
    job_file: File,
}

impl DeferredDeletion {
    pub fn create(entry_dir: &Path, paths: &[&BStr]) -> io::Result<Self> {
        let mut file = sharing::create_temporary_file(entry_dir)?;
        file.as_file().lock()?;
        file.write_all(&paths.iter().flat_map(|path| [path.as_bytes(), b"\0"]).collect::<Vec<_>>().concat())?;
        file.rewind()?;
        Ok(Self { entry_dir: entry_dir.to_owned(), job_file: file.persist(entry_dir.join(JOB_FILE))? })
    }

    /// Starts the child. If that fails, deletes the files in this process.
    pub fn start(self) -> Result<()> {
        let spawn_child = || {
            let mut command = Command::new(std::env::current_exe()?);
            command.arg(DELETION_COMMAND).arg(&self.entry_dir).current_dir("/").process_group(0);
            command.stdin(self.job_file.try_clone()?).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
        };
        let Ok(mut child) = spawn_child() else { return run_deletion_job(&self.entry_dir) };
        // Reap the child, in case this process is the long-lived MCP server.
        std::thread::spawn(move || child.wait());
        Ok(())
    }
}

/// Deletes the files that the job file of the trash entry `entry_dir` lists, and then the job file. A file that has
/// changed since the removal began is kept.
pub fn run_deletion_job(entry_dir: &Path) -> Result<()> {
    let (Some(entry), Some(job)) = (TrashEntry::read(entry_dir), read_active_job(entry_dir)) else {
        return Err(Error::refused(format!("no removal has a deletion in progress in {}", entry_dir.display()))
            .with_hint("`git internos worktree trash --empty` deletes trash entries"));
    };
    let (files_dir, cutoff) = (entry_dir.join(FILES_DIR), entry.removed_at - FILE_CLOCK_RESOLUTION);
    file_tree::delete_listed_files(&files_dir, &job.split_str("\0").collect::<Vec<_>>(), Some(cutoff));
    // This fails if the entry has kept files.
    let _ = fs::remove_dir(files_dir);
    remove_tree(&entry_dir.join(JOB_FILE))
}

/// Returns the content of the job file in `entry_dir` if a process holds its lock.
fn read_active_job(entry_dir: &Path) -> Option<Vec<u8>> {
    let (mut file, mut job) = (File::open(entry_dir.join(JOB_FILE)).ok()?, Vec::new());
    file.try_lock_shared().err()?;
    file.read_to_end(&mut job).ok().map(|_| job)
}

/// Lists the absolute paths in `entry_dir` that a running child will delete.
pub(super) fn list_pending_paths(entry_dir: &Path) -> Vec<PathBuf> {
    let (job, files_dir) = (read_active_job(entry_dir).unwrap_or_default(), entry_dir.join(FILES_DIR));
    job.split_str("\0").map(|path| files_dir.join(git::as_path(path))).collect()
}

/// Locks the job file in `entry_dir` if its child ended before it had finished.
pub(super) fn lock_abandoned_job(entry_dir: &Path) -> Option<File> {
    let path = entry_dir.join(JOB_FILE);
    // Check the path again, since a child that succeeds deletes the file before its lock is released.
    File::open(&path).ok().filter(|file| file.try_lock().is_ok() && path.exists())
}

/// Waits until no child deletes files in `entry_dir`.
pub fn wait_for_deletion(entry_dir: &Path) -> Result<()> {
    let path = entry_dir.join(JOB_FILE);
    ignore_not_found(File::open(&path).and_then(|file| file.lock_shared())).with_path("lock", &path).map(drop)
}
