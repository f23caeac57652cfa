//! Tracks the processes that are reading mail or waiting for mail or a claim, and the sockets that wake them.
//!
//! A slot is a numbered lock file, which the OS unlocks when its holder exits. None of this is durable state.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use interprocess::ConnectWaitMode;
use interprocess::local_socket::traits::Listener as _;
use interprocess::local_socket::{
    ConnectOptions, GenericFilePath, ListenerNonblockingMode, ListenerOptions, Name, ToFsName,
};
use interprocess::os::unix::uds_local_socket::Listener;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Database, append_suffix, build_io_error};
use crate::document::sharing;
use crate::error::Result;

/// A waiter's polling interval, for senders that cannot connect to its socket.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The polling interval of a waiter that cannot use a socket.
const POLL_INTERVAL_WITHOUT_SOCKET: Duration = Duration::from_millis(200);
/// A path length in bytes that fits in a socket address on every platform.
const MAX_SOCKET_PATH_BYTES: usize = 100;

pub fn get_slot_dir(database_path: &Path) -> PathBuf {
    append_suffix(database_path, "-live")
}

/// The slots that share one file name `prefix`.
pub struct SlotSet<'a> {
    database_path: &'a Path,
    dir: PathBuf,
    prefix: String,
}

pub struct Slot {
    file: File,
    index: usize,
}

/// A waiter's slot and socket.
pub struct WakeupListener {
    listener: Option<(Listener, PathBuf)>,
    _slot: Slot,
}

impl<'a> SlotSet<'a> {
    pub fn for_mail_readers(database: &'a Database, mailbox_id: i64) -> Self {
        Self::new(database, format!("read{mailbox_id}"))
    }

    pub fn for_mail_waiters(database: &'a Database, mailbox_id: i64) -> Self {
        Self::new(database, format!("wait{mailbox_id}"))
    }

    pub fn for_claim_waiters(database: &'a Database) -> Self {
        Self::new(database, "claim".to_owned())
    }

    fn new(database: &'a Database, prefix: String) -> Self {
        Self { database_path: database.path(), dir: get_slot_dir(database.path()), prefix }
    }

    fn get_slot_path(&self, index: usize) -> PathBuf {
        self.dir.join(format!("{}.{index}", self.prefix))
    }

    fn format_socket_name(&self, index: usize) -> String {
        format!("{}.{index}.sock", self.prefix)
    }

    /// The slots that are currently locked.
    fn iter_locked(&self) -> impl Iterator<Item = Slot> {
        let slots = (0..).map_while(|index| Some(Slot { file: File::open(self.get_slot_path(index)).ok()?, index }));
        slots.filter(|slot| slot.file.try_lock_shared().is_err())
    }

    pub fn has_locked_slot(&self) -> bool {
        self.iter_locked().next().is_some()
    }

    /// Opens the slot directory. If it is missing, creates it with permissions derived from the store's.
    fn open_dir(&self) -> io::Result<File> {
        File::open(&self.dir).or_else(|_| {
            let mode = self.database_path.metadata()?.permissions().mode() & 0o666;
            fs::create_dir_all(&self.dir)?;
            let setgid_bit = self.dir.metadata()?.permissions().mode() & 0o2000;
            fs::set_permissions(&self.dir, fs::Permissions::from_mode(setgid_bit | mode | (mode & 0o444) >> 2))?;
            sharing::share_path(&self.dir)?;
            File::open(&self.dir)
        })
    }

    /// Opens a slot's file, and creates it if it is missing.
    fn open_slot_file(&self, index: usize) -> io::Result<File> {
        let path = self.get_slot_path(index);
        match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => File::options().write(true).open(path),
            result => result.and_then(|file| sharing::share_file(&file, &path).map(|()| file)),
        }
    }

    fn acquire_slot(&self) -> io::Result<Slot> {
        for index in 0.. {
            let file = match self.open_slot_file(index) {
                // Skip a slot file that belongs to another user of a shared repository.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied && self.get_slot_path(index).exists() => {
                    continue;
                }
                result => result?,
            };
            match file.try_lock() {
                Ok(()) => return Ok(Slot { file, index }),
                Err(fs::TryLockError::WouldBlock) => {}
                Err(fs::TryLockError::Error(error)) => return Err(error),
            }
        }
        unreachable!("an unbounded range contains an unlocked slot")
    }

    /// Calls `select_rows` with the rows that other slots have reserved, and reserves the rows that it returns until
    /// the slot is dropped.
    pub fn reserve_rows(&self, select_rows: impl FnOnce(&[i64]) -> Result<Vec<i64>>) -> Result<(Slot, Vec<i64>)> {
        let to_error = |cause| build_io_error(self.database_path, "reserve mail in", cause);
        let dir_lock = self.open_dir().map_err(to_error)?;
        dir_lock.lock().map_err(to_error)?;
        let mut reserved_rows = Vec::new();
        for mut slot in self.iter_locked() {
            let mut bytes = Vec::new();
            slot.file.read_to_end(&mut bytes).map_err(to_error)?;
            let rows = bytes.as_chunks().0.iter().map(|row| i64::from_le_bytes(*row));
            reserved_rows.extend(rows.take_while(|row| *row != 0));
        }
        let rows = select_rows(&reserved_rows)?;
        let slot = self.acquire_slot().map_err(to_error)?;
        // A zero terminates the list: truncating the file would cost a journal commit.
        let bytes: Vec<u8> = rows.iter().chain(&[0]).flat_map(|row| row.to_le_bytes()).collect();
        slot.file.write_all_at(&bytes, 0).map_err(to_error)?;
        Ok((slot, rows))
    }

    /// Starts listening. Check the awaited condition after this call, so that no wakeup is missed.
    pub fn listen(&self) -> Result<WakeupListener> {
        let slot = self
            .open_dir()
            .and_then(|_| self.acquire_slot())
            .map_err(|cause| build_io_error(self.database_path, "wait on", cause))?;
        let path = self.dir.join(self.format_socket_name(slot.index));
        // This process holds the slot, so an existing socket belongs to a dead waiter.
        let _ = fs::remove_file(&path);
        let options = ListenerOptions::new().reclaim_name(false).nonblocking(ListenerNonblockingMode::Accept);
        let listener = self.with_socket_name(slot.index, |name| options.name(name).create_sync_as());
        // Connecting needs write permission on the socket. If a sender lacks it, the next poll finds the message.
        let _ = sharing::share_path(&path);
        Ok(WakeupListener { listener: listener.ok().map(|listener| (listener, path)), _slot: slot })
    }

    /// Wakes every waiter without blocking. An unreachable waiter detects the change at its next poll.
    pub fn wake_waiters(&self) {
        for slot in self.iter_locked() {
            let options = ConnectOptions::new().wait_mode(ConnectWaitMode::Deferred).nonblocking_stream(true);
            let _ = self.with_socket_name(slot.index, |name| options.name(name).connect_sync());
        }
    }

    fn with_socket_name<T>(
        &self,
        index: usize,
        operation: impl FnOnce(Name<'static>) -> io::Result<T>,
    ) -> io::Result<T> {
        let name = self.format_socket_name(index);
        let socket_path = self.dir.join(&name);
        if socket_path.as_os_str().len() <= MAX_SOCKET_PATH_BYTES {
            return operation(socket_path.to_fs_name::<GenericFilePath>()?);
        }
        let dir = File::open(&self.dir)?;
        operation(format!("/proc/self/fd/{}/{name}", dir.as_raw_fd()).to_fs_name::<GenericFilePath>()?)
    }

    /// Deletes the slot files and sockets of a deleted mailbox.
    pub fn remove_files(&self) {
        for index in (0..).take_while(|index| fs::remove_file(self.get_slot_path(*index)).is_ok()) {
            let _ = fs::remove_file(self.dir.join(self.format_socket_name(index)));
        }
    }
}

impl WakeupListener {
    /// Blocks until a wakeup, the end of the polling interval, or the timeout `max_duration`.
    pub fn wait_for_wakeup(&self, max_duration: Duration) {
        let Some((listener, _)) = &self.listener else {
            return std::thread::sleep(max_duration.min(POLL_INTERVAL_WITHOUT_SOCKET));
        };
        let timeout = Timespec::try_from(max_duration.min(POLL_INTERVAL)).expect("POLL_INTERVAL fits in a timespec");
        let is_woken =
            poll(&mut [PollFd::new(listener, PollFlags::IN)], Some(&timeout)).is_ok_and(|ready_count| ready_count > 0);
        if is_woken && std::iter::from_fn(|| listener.accept().ok()).count() == 0 {
            // A connection that cannot be accepted stays pending, so sleep to avoid a busy loop.
            std::thread::sleep(max_duration.min(POLL_INTERVAL_WITHOUT_SOCKET));
        }
    }
}

impl Drop for WakeupListener {
    fn drop(&mut self) {
        if let Some((_, path)) = &self.listener {
            let _ = fs::remove_file(path);
        }
    }
}
