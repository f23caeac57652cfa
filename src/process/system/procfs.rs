//! Processes and mounts on Linux.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{PidSpace, ProcessStat};
use crate::error::{PathContext, Result};

/// The inode number of the initial PID namespace: the kernel's constant `PROC_PID_INIT_INO`.
const INITIAL_PID_NAMESPACE: &str = "4026531836";
const PF_FORKNOEXEC: u64 = 0x40;

/// Reads up to 1024 bytes of the /proc file at `path` with a single `read` call.
fn read_proc_file(path: &str) -> Option<String> {
    let mut buffer = [0; 1024];
    let length = fs::File::open(path).ok()?.read(&mut buffer).ok()?;
    Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
}

pub fn read_stat(pid: u32) -> Option<ProcessStat> {
    let stat = read_proc_file(&format!("/proc/{pid}/stat"))?;
    // The program's name precedes these fields, and may itself contain spaces and parentheses.
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let parse_field = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
    Some(ProcessStat {
        parent_pid: parse_field(4)?.try_into().ok()?,
        start_time: parse_field(22)?,
        // A thread group leader that has exited is reported as a zombie even while its other threads run.
        is_zombie: matches!(fields[0], "Z" | "X") && parse_field(20)? <= 1,
        is_fork: parse_field(9)? & PF_FORKNOEXEC != 0,
    })
}

pub fn read_arguments(pid: u32) -> Vec<String> {
    read_proc_file(&format!("/proc/{pid}/cmdline"))
        .unwrap_or_default()
        .split_terminator('\0')
        .map(str::to_owned)
        .collect()
}

pub fn read_pid_space() -> Option<PidSpace> {
    // If /proc was mounted for another PID namespace, its pids are not valid in this one.
    if fs::read_link("/proc/self").ok()?.to_str()?.parse() != Ok(std::process::id()) {
        return None;
    }
    let link = fs::read_link("/proc/self/ns/pid").ok()?;
    let namespace = match link.to_str()?.trim_matches(|c: char| !c.is_ascii_digit()) {
        INITIAL_PID_NAMESPACE => String::new(),
        // The kernel reuses the number of a destroyed namespace, so append the start time of pid 1 for a unique id.
        number => format!("{number}.{}", read_stat(1).map_or(0, |init_process| init_process.start_time)),
    };
    Some(PidSpace { boot_id: read_proc_file("/proc/sys/kernel/random/boot_id")?.trim().to_owned(), namespace })
}

fn list_pids() -> Result<impl Iterator<Item = u32>> {
    let proc = Path::new("/proc");
    // Fail if procfs is not mounted: an empty /proc would list no process.
    fs::read_link("/proc/self/cwd").with_path("list the processes in", proc)?;
    Ok(fs::read_dir(proc).with_path("list", proc)?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()))
}

/// The pid and working directory of every process that this user may inspect.
pub fn list_process_cwds() -> Result<Vec<(u32, PathBuf)>> {
    Ok(list_pids()?.filter_map(|pid| Some((pid, fs::read_link(format!("/proc/{pid}/cwd")).ok()?))).collect())
}

/// The pid and path of each file that a visible process has open for writing.
pub fn list_files_open_for_write() -> Result<Vec<(u32, PathBuf)>> {
    let list_process_files = |pid: u32| {
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        // The mode of the symlink itself reflects the descriptor's access mode.
        let writable_descriptors =
            descriptors.filter(|link| link.metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0));
        writable_descriptors.filter_map(move |link| Some((pid, fs::read_link(link.path()).ok()?)))
    };
    Ok(list_pids()?.flat_map(list_process_files).collect())
}

pub fn list_mount_points() -> Result<Vec<PathBuf>> {
    let mounts_path = Path::new("/proc/self/mounts");
    let mounts = String::from_utf8_lossy_owned(fs::read(mounts_path).with_path("read", mounts_path)?);
    let unescape_path =
        |path: &str| path.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\");
    Ok(mounts.lines().filter_map(|line| line.split(' ').nth(1)).map(|path| unescape_path(path).into()).collect())
}

pub fn read_name_and_parent(pid: u32) -> Option<(String, u32)> {
    let stat = String::from_utf8_lossy_owned(fs::read(format!("/proc/{pid}/stat")).ok()?);
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    Some((name.to_owned(), rest.split(' ').nth(1)?.parse().ok()?))
}
