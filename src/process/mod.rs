//! The operating system: child processes, liveness, the directories that processes use, tmux sessions and the clock.

pub mod child_output;
pub mod clock;
pub mod directory_users;
pub mod liveness;
mod system;
pub mod tmux;
