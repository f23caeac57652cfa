//! Process liveness checks, and the ancestors of this process.

use std::fmt;
use std::str::FromStr;

use super::system::{self, PidSpace};

/// Identifies one process. A pid can be reused, but the combination of pid, start time and pid space is unique.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Process {
    pub pid: u32,
    pub start_time: u64,
    pid_space: PidSpace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    Dead,
    /// The state cannot be determined, as for a process in another PID namespace.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Ancestor {
    pub process: Process,
    /// The command line of the process, starting with the program.
    pub arguments: Vec<String>,
    /// Whether the process was forked and has not called exec, like a subshell.
    pub is_fork: bool,
}

const MAX_ANCESTORS: usize = 64;

impl Process {
    /// The running process that currently has `pid`.
    pub fn find(pid: u32) -> Option<Self> {
        let status = system::read_stat(pid).filter(|status| !status.is_zombie)?;
        Some(Self { pid, start_time: status.start_time, pid_space: get_current_pid_space()?.clone() })
    }

    pub fn check_liveness(&self) -> Liveness {
        let Some(current_space) = get_current_pid_space() else { return Liveness::Unknown };
        if self.pid_space != *current_space {
            let has_rebooted = self.pid_space.namespace.is_empty() && current_space.namespace.is_empty();
            return if has_rebooted { Liveness::Dead } else { Liveness::Unknown };
        }
        match system::read_stat(self.pid) {
            Some(status) if status.start_time == self.start_time && !status.is_zombie => Liveness::Alive,
            Some(_) => Liveness::Dead,
            // The system may hide other users' processes, but signal 0 still detects their pids.
            None if is_pid_in_use(self.pid) => Liveness::Unknown,
            None => Liveness::Dead,
        }
    }
}

/// The visible ancestors of this process, starting with its parent. Each is read lazily.
pub fn iter_ancestors() -> impl Iterator<Item = Ancestor> + Clone {
    let mut next_pid = std::os::unix::process::parent_id();
    let parents = std::iter::from_fn(move || {
        let pid_space = get_current_pid_space()?.clone();
        let status = system::read_stat(next_pid)?;
        let pid = std::mem::replace(&mut next_pid, status.parent_pid);
        let process = Process { pid, start_time: status.start_time, pid_space };
        Some(Ancestor { process, arguments: system::read_arguments(pid), is_fork: status.is_fork })
    });
    parents.take(MAX_ANCESTORS)
}

fn get_current_pid_space() -> Option<&'static PidSpace> {
    static SPACE: std::sync::OnceLock<Option<PidSpace>> = std::sync::OnceLock::new();
    SPACE.get_or_init(system::read_pid_space).as_ref()
}

fn is_pid_in_use(pid: u32) -> bool {
    let pid = i32::try_from(pid).ok().and_then(rustix::process::Pid::from_raw);
    pid.is_some_and(|pid| rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}:{}", self.pid, self.start_time, self.pid_space.boot_id, self.pid_space.namespace)
    }
}

impl FromStr for Process {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let [pid, start_time, boot_id, namespace] = text.split(':').collect::<Vec<_>>()[..] else { return Err(()) };
        let pid_space = PidSpace { boot_id: boot_id.to_owned(), namespace: namespace.to_owned() };
        Ok(Self { pid: pid.parse().map_err(drop)?, start_time: start_time.parse().map_err(drop)?, pid_space })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn process_is_not_alive_when_pid_is_reused_or_boot_differs() {
        let current_process = Process::find(std::process::id()).unwrap();
        assert_eq!(current_process.to_string().parse::<Process>().unwrap().check_liveness(), Liveness::Alive);
        assert_eq!(
            Process { start_time: current_process.start_time + 1, ..current_process.clone() }.check_liveness(),
            Liveness::Dead
        );
        let check_in_space = |pid_space| Process { pid_space, ..current_process.clone() }.check_liveness();
        assert_ne!(
            check_in_space(PidSpace { boot_id: "earlier".into(), ..current_process.pid_space.clone() }),
            Liveness::Alive
        );
        assert_eq!(
            check_in_space(PidSpace { namespace: "1.2".into(), ..current_process.pid_space.clone() }),
            Liveness::Unknown
        );
    }
}
