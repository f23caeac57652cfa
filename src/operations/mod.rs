//! Operations that span features, shared by both front ends.

pub mod agent_hooks;
pub mod archive;
pub mod board;
pub mod bus_hints;
pub mod check;
pub mod checkpoint;
pub mod claims;
pub mod commit_check;
pub mod create_project;
pub mod doctor;
pub mod harness_setup;
pub mod home;
pub mod init;
pub mod land;
pub mod list;
pub mod prune;
pub mod recall;
pub mod sessions;
pub mod start;
pub mod status_update;
pub mod task_identity;
pub mod tidy;
pub mod worktrees;
