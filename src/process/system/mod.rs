//! The process table and the mount table. Each backend defines the same functions.

cfg_select! {
    all(target_os = "linux", not(feature = "portable")) => {
        mod procfs;
        pub use self::procfs::*;
    }
    _ => {
        mod portable;
        pub use self::portable::*;
    }
}

/// The boot and PID namespace in which a pid is valid.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct PidSpace {
    pub boot_id: String,
    /// The id of the PID namespace. Empty for the initial namespace.
    pub namespace: String,
}

pub(super) struct ProcessStat {
    pub parent_pid: u32,
    pub start_time: u64,
    pub is_zombie: bool,
    pub is_fork: bool,
}
