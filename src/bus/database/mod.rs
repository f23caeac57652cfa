//! The SQLite file: atomic creation, rejection of foreign databases, and transactions.

mod errors;
mod retention;
mod waiters;

use std::cell::RefCell;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params, Row, Transaction, TransactionBehavior};

pub use errors::{build_corruption_error, build_io_error};
pub use retention::trim_mailbox;
pub use waiters::{SlotSet, get_slot_dir};

use self::errors::{build_foreign_file_error, convert_sqlite_error};
use crate::document::{Dir, sharing};
use crate::error::{Error, ErrorKind, Result, ignore_not_found};

pub const FORMAT_VERSION: u32 = 1;
const APPLICATION_ID: u32 = u32::from_be_bytes(*b"iBus");

/// The WAL size that triggers a checkpoint. It is small because opening an idle store reads the whole WAL to index it.
const CHECKPOINT_FRAMES: i64 = 64;
/// From this WAL size on, a checkpoint blocks other commands, so that constant traffic cannot grow the WAL.
const BLOCKING_CHECKPOINT_FRAMES: i64 = 512;
/// The retry limit for a locked store. Retries are about 2 ms apart.
const BUSY_ATTEMPTS: i32 = 15_000;
const CHECKPOINT_ATTEMPTS: i32 = 100;

pub struct Database {
    connection: RefCell<Connection>,
    path: PathBuf,
    /// The ids of the mailboxes to which the open transaction has added messages.
    mailboxes_to_wake: RefCell<Vec<i64>>,
}

/// A write transaction, rolled back on drop unless it is committed.
pub struct WriteTransaction<'a> {
    database: &'a Database,
    initial_change_count: u64,
}

impl Database {
    /// Opens the store at `path`. Returns `None` if it does not exist yet.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        Self::open_with_flags(path, path, OpenFlags::SQLITE_OPEN_READ_WRITE)
    }

    /// Opens the store without modifying the database file, the WAL or the WAL index.
    pub fn open_read_only(path: &Path) -> Result<Option<Self>> {
        let option = match (append_suffix(path, "-wal").exists(), append_suffix(path, "-shm").exists()) {
            (true, true) => "readonly_shm=1",
            // In exclusive locking mode SQLite indexes the WAL in memory, and this VFS acquires no lock.
            (true, false) => "vfs=unix-none",
            (false, _) => "immutable=1",
        };
        let escaped_path: String =
            path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        Self::open_with_flags(path, Path::new(&format!("file:{escaped_path}?{option}")), flags)
    }

    fn open_with_flags(path: &Path, sqlite_name: &Path, flags: OpenFlags) -> Result<Option<Self>> {
        if !validate_file(path)? {
            return Ok(None);
        }
        let connection = Connection::open_with_flags(sqlite_name, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX);
        let database = Self {
            connection: connection.map_err(|cause| convert_sqlite_error(path, &cause))?.into(),
            path: path.to_owned(),
            mailboxes_to_wake: RefCell::default(),
        };
        database.set_busy_handler(BUSY_ATTEMPTS)?;
        database.with_connection(|connection| {
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            if sqlite_name.as_os_str().as_encoded_bytes().ends_with(b"?vfs=unix-none") {
                connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
            }
            Ok(())
        })?;
        // A newer `user_version` may exist only in the WAL, where the header check misses it.
        check_version(path, database.query_row("PRAGMA user_version", [], |row| row.get(0))?.unwrap_or(0))?;
        // NORMAL is FULL without the WAL sync at each commit, which `WriteTransaction::commit` does itself.
        // On macOS, `fsync` leaves data in the drive's cache. `checkpoint_fullfsync` makes SQLite use F_FULLFSYNC at a
        // checkpoint and for a new log header, as `File::sync_data` does for the log.
        database.with_connection(|connection| {
            connection.execute_batch(
                "PRAGMA synchronous = NORMAL; PRAGMA checkpoint_fullfsync = ON; PRAGMA wal_autocheckpoint = 0",
            )
        })?;
        Ok(Some(database))
    }

    /// Creates the store at `path`, unless a concurrent command has created it. The file mode follows
    /// `core.sharedRepository`, else the mode of `git_dir`, else is owner-only. SQLite gives the WAL and the WAL index
    /// the same mode.
    pub fn create(path: &Path, git_dir: Option<&Path>) -> Result<()> {
        let mode =
            git_dir.and_then(|dir| dir.metadata().ok()).map_or(0o700, |metadata| metadata.permissions().mode() & 0o777);
        let dir = path.parent().unwrap_or(path);
        let to_error = |cause: io::Error| build_io_error(path, "create", cause);
        if !dir.is_dir() {
            fs::DirBuilder::new().recursive(true).mode(mode).create(dir).map_err(to_error)?;
            sharing::share_path(dir).map_err(to_error)?;
        }
        let parent = Dir::from_root(dir);
        let _lock = parent.lock().map_err(|error| Error { kind: ErrorKind::Unavailable, ..error })?;
        if validate_file(path)? {
            return Ok(());
        }
        let temp_path = tempfile::Builder::new().prefix(".bus-").tempfile_in(dir).map_err(to_error)?.into_temp_path();
        fs::set_permissions(&temp_path, Permissions::from_mode(mode & 0o666)).map_err(to_error)?;
        sharing::share_path(&temp_path).map_err(to_error)?;
        let script = format!(
            "PRAGMA journal_mode = OFF; BEGIN; PRAGMA application_id = {APPLICATION_ID};
             PRAGMA user_version = {FORMAT_VERSION}; {} COMMIT; PRAGMA journal_mode = WAL",
            include_str!("schema.sql")
        );
        Connection::open(&temp_path)
            .and_then(|connection| connection.execute_batch(&script))
            .map_err(|cause| convert_sqlite_error(path, &cause))?;
        // Rename any orphaned WAL of a moved store, so that SQLite does not replay it into the new store.
        ignore_not_found(fs::rename(append_suffix(path, "-wal"), append_suffix(path, "-wal.orphaned")))
            .map_err(to_error)?;
        ignore_not_found(fs::remove_file(append_suffix(path, "-shm"))).map_err(to_error)?;
        File::open(&temp_path).and_then(|file| file.sync_all()).map_err(to_error)?;
        temp_path.persist(path).map_err(|failure| to_error(failure.error))?;
        dir.ancestors()
            .take(2)
            .filter_map(|dir| File::open(dir).ok())
            .try_for_each(|dir| dir.sync_all())
            .map_err(to_error)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn with_connection<T>(&self, operation: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        operation(&self.connection.borrow()).map_err(|cause| convert_sqlite_error(&self.path, &cause))
    }

    pub fn execute(&self, sql: &str, values: impl Params) -> Result<usize> {
        self.with_connection(|connection| connection.prepare_cached(sql)?.execute(values))
    }

    pub fn query_row<T>(
        &self,
        sql: &str,
        values: impl Params,
        map_row: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        self.with_connection(|connection| connection.prepare_cached(sql)?.query_row(values, map_row).optional())
    }

    pub fn query_rows<T>(
        &self,
        sql: &str,
        values: impl Params,
        map_row: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.with_connection(|connection| connection.prepare_cached(sql)?.query_map(values, map_row)?.collect())
    }

    /// Wakes the mailbox's waiters when the open transaction commits.
    pub fn wake_on_commit(&self, mailbox_id: i64) {
        self.mailboxes_to_wake.borrow_mut().push(mailbox_id);
    }

    /// Runs `operation` in a read transaction, on one snapshot of the store.
    pub fn with_read_transaction<T>(&self, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        let connection = self.connection.borrow();
        let transaction = Transaction::new_unchecked(&connection, TransactionBehavior::Deferred);
        let _transaction = transaction.map_err(|cause| convert_sqlite_error(&self.path, &cause))?;
        operation()
    }

    /// Runs `operation` in a transaction that is either durable or rolled back when this returns.
    pub fn with_write_transaction<T>(&self, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction = self.begin_write()?;
        let result = operation()?;
        transaction.commit()?;
        Ok(result)
    }

    pub fn begin_write(&self) -> Result<WriteTransaction<'_>> {
        let is_checkpointed = self.checkpoint_wal()?;
        self.execute("BEGIN IMMEDIATE", [])?;
        let transaction =
            WriteTransaction { database: self, initial_change_count: self.connection.borrow().total_changes() };
        if is_checkpointed {
            self::retention::delete_expired_rows(self)?;
        }
        Ok(transaction)
    }

    /// Checkpoints the WAL and returns `true` if it has at least `CHECKPOINT_FRAMES` frames. Call this before a write,
    /// which then restarts the WAL in the same file.
    fn checkpoint_wal(&self) -> Result<bool> {
        let run_pragma = |sql: &str| Ok::<i64, Error>(self.query_row(sql, [], |row| row.get(1))?.unwrap_or(0));
        let frame_count = run_pragma("PRAGMA wal_checkpoint(NOOP)")?;
        if frame_count >= BLOCKING_CHECKPOINT_FRAMES {
            self.set_busy_handler(CHECKPOINT_ATTEMPTS)?;
            run_pragma("PRAGMA wal_checkpoint(TRUNCATE)")?;
            self.set_busy_handler(BUSY_ATTEMPTS)?;
        } else if frame_count >= CHECKPOINT_FRAMES {
            run_pragma("PRAGMA wal_checkpoint(PASSIVE)")?;
        }
        Ok(frame_count >= CHECKPOINT_FRAMES)
    }

    /// Sets a busy handler with `max_attempts` retries. SQLite's default handler backs off to
    /// 100 ms, which starves the oldest waiter.
    fn set_busy_handler(&self, max_attempts: i32) -> Result<()> {
        let retry = move |attempt: i32| {
            std::thread::sleep(Duration::from_micros(fastrand::u64(..if attempt < 8 { 500 } else { 4000 })));
            attempt < max_attempts
        };
        self.connection.borrow_mut().busy_handler(Some(retry)).map_err(|cause| convert_sqlite_error(&self.path, &cause))
    }
}

impl WriteTransaction<'_> {
    /// Commits the transaction, and returns once the changes are on disk.
    ///
    /// With `synchronous = FULL`, SQLite would hold the write lock during the sync, and also sync the directory in
    /// every process. With `NORMAL`, SQLite still syncs the directory and the WAL header when it starts a WAL, and the
    /// WAL and the database file at a checkpoint.
    pub fn commit(self) -> Result<()> {
        let database = self.database;
        database.execute("COMMIT", [])?;
        database
            .mailboxes_to_wake
            .take()
            .into_iter()
            .for_each(|mailbox_id| SlotSet::for_mail_waiters(database, mailbox_id).wake_waiters());
        if database.connection.borrow().total_changes() == self.initial_change_count {
            return Ok(());
        }
        // SQLite holds no lock on the WAL itself, so closing this descriptor releases no SQLite lock.
        let sync_result =
            File::options().write(true).open(append_suffix(&database.path, "-wal")).and_then(|wal| wal.sync_data());
        sync_result.map_err(|cause| {
            build_io_error(&database.path, "sync", cause)
                .with_hint("the change may be visible to other processes, but may be lost after a power failure")
        })
    }
}

impl Drop for WriteTransaction<'_> {
    fn drop(&mut self) {
        self.database.mailboxes_to_wake.take();
        // Closing the connection also rolls back, so a failure here can be ignored.
        let _ = self.database.with_connection(|connection| {
            if connection.is_autocommit() { Ok(()) } else { connection.execute_batch("ROLLBACK") }
        });
    }
}

/// Returns `path` with `suffix` appended to its file name.
pub fn append_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Returns whether a database exists at `path`. Validates its header without SQLite, which would run recovery on a
/// foreign database and so modify it.
fn validate_file(path: &Path) -> Result<bool> {
    // Closing any descriptor of a file releases this process's SQLite locks on it, so each header is read only once.
    static VALIDATED_PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    let Some(metadata) = ignore_not_found(path.metadata()).map_err(|cause| build_io_error(path, "open", cause))? else {
        return Ok(false);
    };
    if !metadata.is_file() {
        return Err(build_foreign_file_error(path));
    }
    if metadata.len() == 0 {
        let has_wal = append_suffix(path, "-wal").metadata().is_ok_and(|wal| wal.len() > 0);
        // Check the size again: the WAL may belong to a store that has just replaced the empty file.
        let is_truncated = has_wal && path.metadata().is_ok_and(|metadata| metadata.len() == 0);
        return if is_truncated { Err(build_corruption_error(path, "the file is empty")) } else { Ok(false) };
    }
    let mut validated_paths = VALIDATED_PATHS.lock().unwrap_or_else(PoisonError::into_inner);
    if !validated_paths.iter().any(|validated_path| validated_path == path) {
        let mut header = Vec::with_capacity(100);
        let read_result = File::open(path).and_then(|file| file.take(100).read_to_end(&mut header));
        read_result.map_err(|cause| build_io_error(path, "open", cause))?;
        let read_field = |offset: usize| {
            header.get(offset..).and_then(|rest| rest.first_chunk()).map(|bytes| u32::from_be_bytes(*bytes))
        };
        if !header.starts_with(b"SQLite format 3\0") || header.len() < 100 {
            return Err(build_corruption_error(path, "the file has no SQLite header"));
        }
        if read_field(68) != Some(APPLICATION_ID) {
            return Err(build_foreign_file_error(path));
        }
        check_version(path, read_field(60).unwrap_or(0))?;
        validated_paths.push(path.to_owned());
    }
    Ok(true)
}

fn check_version(path: &Path, version: u32) -> Result<()> {
    match version {
        FORMAT_VERSION => Ok(()),
        0 => Err(build_foreign_file_error(path)),
        _ => Err(Error::unavailable(format!(
            "the bus store {} has format version {version}, but this program supports only version {FORMAT_VERSION}",
            path.display()
        ))
        .with_hint("upgrade git-internos; the store was not modified")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checkpoints_use_full_fsync() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("bus.db");
        Database::create(&path, None).unwrap();
        let database = Database::open(&path).unwrap().unwrap();
        assert_eq!(database.query_row("PRAGMA checkpoint_fullfsync", [], |row| row.get(0)).unwrap(), Some(1));
    }
}
