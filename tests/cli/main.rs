//! Integration tests that run the real binary and git in a cleared environment. One test binary links faster than many.

mod board;
mod bus;
mod cards;
mod checks;
mod consistency;
mod context;
mod contract;
mod docs;
mod encoding;
mod end_to_end;
mod guards;
mod handoff;
mod harness;
mod hooks;
mod knowledge;
mod layers;
mod limits;
mod manual;
mod mcp;
mod projects;
mod sandbox;
mod setup;
#[cfg(target_os = "linux")]
mod strace;
mod tasks;
mod thread;
mod usage_errors;
mod workspace;
mod worktree;
