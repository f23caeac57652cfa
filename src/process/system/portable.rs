//! Processes and mounts on macOS and other systems without /proc.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteVec;
use sysinfo::{Disks, Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::{PidSpace, ProcessStat};
use crate::error::{Error, Result};

fn inspect_process<T>(pid: u32, read: impl FnOnce(&sysinfo::Process) -> T) -> Option<T> {
    let pid = Pid::from_u32(pid);
    let mut system = System::new().ok()?;
    let refresh_kind = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, refresh_kind);
    system.process(pid).map(read)
}

pub fn read_stat(pid: u32) -> Option<ProcessStat> {
    let mut status = inspect_process(pid, |process| ProcessStat {
        parent_pid: process.parent().map_or(0, Pid::as_u32),
        start_time: process.start_time(),
        is_zombie: process.status() == ProcessStatus::Zombie,
        is_fork: false,
    })?;
    status.is_fork = read_arguments(pid) == read_arguments(status.parent_pid);
    Some(status)
}

pub fn read_arguments(pid: u32) -> Vec<String> {
    inspect_process(pid, |process| {
        process.cmd().iter().map(|argument| argument.to_string_lossy().into_owned()).collect()
    })
    .unwrap_or_default()
}

/// The pid space needs no boot id on these systems: start times are relative to the epoch, and so differ between boots.
pub fn read_pid_space() -> Option<PidSpace> {
    Some(PidSpace::default())
}

/// The pid and working directory of every process that this user may inspect.
pub fn list_process_cwds() -> Result<Vec<(u32, PathBuf)>> {
    let mut system = System::new().map_err(build_inspection_error)?;
    system.refresh_processes_specifics(
        ProcessesToUpdate::All,
        true,
        ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always),
    );
    let read_cwd = |(pid, process): (&Pid, &sysinfo::Process)| Some((pid.as_u32(), process.cwd()?.to_owned()));
    let paths: Vec<_> = system.processes().iter().filter_map(read_cwd).collect();
    if paths.is_empty() {
        return Err(build_inspection_error("no working directory is readable"));
    }
    Ok(paths)
}

fn build_inspection_error(cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("cannot list processes or mounts: {cause}")).with_hint("run this outside the sandbox")
}

/// The pid and path of each file that a visible process has open for writing. Runs lsof, which macOS includes, since
/// no crate lists open files.
pub fn list_files_open_for_write() -> Result<Vec<(u32, PathBuf)>> {
    let program = Some("/usr/sbin/lsof").filter(|path| Path::new(path).exists()).unwrap_or("lsof");
    let lsof = Command::new(program).args(["-wnPl", "-F", "fan"]).env("LC_ALL", "C").stdin(Stdio::null()).output();
    let stdout = lsof.map_err(|cause| build_inspection_error(format_args!("cannot run lsof: {cause}")))?.stdout;
    let (mut paths, mut pid, mut is_writable, mut has_current_process) = (Vec::new(), 0, false, false);
    for line in String::from_utf8_lossy(&stdout).lines() {
        match line.split_at_checked(1) {
            Some(("p", number)) => pid = number.parse().map_err(build_inspection_error)?,
            Some(("f", _)) => is_writable = false,
            Some(("a", access)) => is_writable = matches!(access, "w" | "u"),
            Some(("n", name)) if is_writable => {
                paths.push((pid, OsString::from_vec(Vec::unescape_bytes(name)).into()));
            }
            _ => {}
        }
        has_current_process |= pid == std::process::id();
    }
    // Ignore the exit code of lsof, which is also 1 if it could not inspect another user's files.
    if has_current_process {
        Ok(paths)
    } else {
        Err(build_inspection_error("the output of lsof does not include this process"))
    }
}

pub fn list_mount_points() -> Result<Vec<PathBuf>> {
    Ok(Disks::new_with_refreshed_list()
        .map_err(build_inspection_error)?
        .iter()
        .map(|disk| disk.mount_point().to_owned())
        .collect())
}

pub fn read_name_and_parent(pid: u32) -> Option<(String, u32)> {
    inspect_process(pid, |process| {
        (process.name().to_string_lossy().into_owned(), process.parent().map_or(0, Pid::as_u32))
    })
}
