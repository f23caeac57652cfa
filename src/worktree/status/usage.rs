//! The users of a checkout: processes, which the operating system lists, and agents, claims and sessions, which a
//! higher layer lists.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::error::{Error, Result};
use crate::git::RepoPaths;
use crate::process::directory_users::{self, DirectoryUser};
use crate::text::{format_count, format_truncated_list};

/// Lists the agents, claims and sessions in the given checkouts of one repository. Each call queries the current state.
pub type UsageProvider<'a> = &'a (dyn Fn(&[RepoPaths]) -> Result<UsageByCheckout> + Sync);

/// The agents, claims and sessions in each checkout, keyed by the checkout's git dir.
pub type UsageByCheckout = HashMap<PathBuf, Vec<CheckoutUsage>>;

/// The provider for operations that remove no worktree.
pub const NO_USAGE: UsageProvider<'static> = &|_| Ok(UsageByCheckout::new());

/// A use of a checkout that blocks its removal.
#[derive(Clone, Debug)]
pub enum CheckoutUsage {
    /// A live agent is registered in the checkout.
    Agent {
        name: String,
    },
    /// The key and the owner of each active claim.
    Claims(Vec<(String, String)>),
    Session {
        id: String,
        open_task_count: usize,
    },
    /// The processes whose working directory is in the checkout.
    ProcessCwds(Vec<ProcessInfo>),
    /// The processes that have a file in the checkout open for writing.
    FileWriters(Vec<ProcessInfo>),
}

impl fmt::Display for CheckoutUsage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agent { name } => write!(f, "the agent {name} is live in it, until it ends or registers elsewhere"),
            Self::Claims(claims) => {
                let claims = claims.iter().map(|(key, owner)| format!("{key} by {owner}"));
                write!(f, "it has claims: {}", format_truncated_list(claims))
            }
            Self::Session { id, open_task_count } => {
                write!(f, "the session {id} has {}", format_count(*open_task_count, "open task"))
            }
            Self::ProcessCwds(processes) => {
                write!(f, "in use by {}, which must leave it first", format_truncated_list(processes))
            }
            Self::FileWriters(processes) => {
                write!(f, "files in it are being written by {}", format_truncated_list(processes))
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProcessInfo {
    pub program: String,
    pub pid: u32,
}

impl fmt::Display for ProcessInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (pid {})", self.program, self.pid)
    }
}

/// Process and mount information from the operating system. Each list is read at its first use, and then reused.
#[derive(Default)]
pub struct ProcessSnapshot {
    process_cwds: OnceLock<Result<Vec<DirectoryUser>>>,
    files_open_for_write: OnceLock<Result<Vec<DirectoryUser>>>,
    mount_points: OnceLock<Result<Vec<PathBuf>>>,
}

impl ProcessSnapshot {
    pub fn find_process_cwds(&self, dir: &Path) -> Result<Option<CheckoutUsage>> {
        let cwds = read_cached_list(&self.process_cwds, directory_users::list_process_cwds)?;
        Ok(find_processes_in(dir, cwds).map(CheckoutUsage::ProcessCwds))
    }

    pub fn find_file_writers(&self, dir: &Path) -> Result<Option<CheckoutUsage>> {
        let open_files = read_cached_list(&self.files_open_for_write, directory_users::list_files_open_for_write)?;
        Ok(find_processes_in(dir, open_files).map(CheckoutUsage::FileWriters))
    }

    /// The first mount point at or below `dir`.
    pub fn find_mount_point(&self, dir: &Path) -> Result<Option<&PathBuf>> {
        let mount_points = read_cached_list(&self.mount_points, directory_users::list_mount_points)?;
        Ok(mount_points.iter().find(|mount_point| mount_point.starts_with(dir)))
    }
}

fn read_cached_list<T>(cell: &OnceLock<Result<Vec<T>>>, read: fn() -> Result<Vec<T>>) -> Result<&[T]> {
    cell.get_or_init(read).as_deref().map_err(Error::clone)
}

/// The processes among `users` whose path is at or below `dir`, or `None` if there is none.
fn find_processes_in(dir: &Path, users: &[DirectoryUser]) -> Option<Vec<ProcessInfo>> {
    let mut processes: Vec<ProcessInfo> = users
        .iter()
        .filter(|user| user.path.starts_with(dir))
        .filter_map(|user| Some(ProcessInfo { program: user.read_program_name()?, pid: user.pid }))
        .collect();
    processes.dedup();
    (!processes.is_empty()).then_some(processes)
}
