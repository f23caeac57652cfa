//! The implementation of `git internos`. The command line is the contract; this library has no stable API.
//!
//! A module imports only modules from its own or a later group in this list, and no feature imports another.

#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::print_stdout, clippy::print_stderr)]
#![cfg_attr(test, allow(clippy::unwrap_used))]

// Front ends: the only code that prints. They read the environment for the other layers, with these exceptions: `git`
// reads `HOME` and git's config variables, `git_hooks` searches `PATH` for `git-lfs`, `document` reads
// `INTERNOS_PARENT_LOCK`, and `process` reads `TZ`.
pub mod cli;
pub mod harness;
pub mod mcp;

// Operations that span several features.
pub mod operations;

// Features.
pub mod bus;
pub mod cards;
pub mod git_hooks;
pub mod handoff;
pub mod knowledge;
pub mod tasks;
pub mod thread;
pub mod worktree;

// Foundations.
pub mod workspace;

pub mod git;

pub mod document;

pub mod diagnostic;
pub mod error;
pub mod harness_table;
pub mod process;
pub mod settings;
pub mod text;
