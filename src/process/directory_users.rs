//! The users of a directory: processes with a working directory or writable file in it, and filesystems mounted in it.

use std::path::PathBuf;

use super::system;
pub use super::system::list_mount_points;
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct DirectoryUser {
    pub pid: u32,
    /// The process's working directory, or a file that the process has open.
    pub path: PathBuf,
}

impl DirectoryUser {
    /// The program's name. `None` for this process, its children and its parent git, which do not count as users.
    pub fn read_program_name(&self) -> Option<String> {
        let (name, parent_pid) = system::read_name_and_parent(self.pid)?;
        let current_pid = std::process::id();
        let is_parent_git = self.pid == std::os::unix::process::parent_id() && name == "git";
        (self.pid != current_pid && parent_pid != current_pid && !is_parent_git).then_some(name)
    }
}

/// The working directory of every process that this user may inspect.
pub fn list_process_cwds() -> Result<Vec<DirectoryUser>> {
    system::list_process_cwds().map(to_directory_users)
}

/// The files that visible processes have open for writing.
pub fn list_files_open_for_write() -> Result<Vec<DirectoryUser>> {
    system::list_files_open_for_write().map(to_directory_users)
}

fn to_directory_users(paths: Vec<(u32, PathBuf)>) -> Vec<DirectoryUser> {
    paths.into_iter().map(|(pid, path)| DirectoryUser { pid, path }).collect()
}
