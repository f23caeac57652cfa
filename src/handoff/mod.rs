//! Handoffs: a manifest that binds a specialist to one workstream, and the checks before and after its work.

mod accept;
mod allowed_roots;
mod baseline;
mod change_log;
mod create;
mod list;
mod manifest;
mod paths;
mod problem;
mod verify;
mod write_scope;
mod yaml;

pub use accept::{AcceptResult, accept_handoff};
pub use allowed_roots::AllowedRoots;
pub use change_log::track_changes;
pub use create::{HandoffRequest, create_handoff};
pub use list::{HandoffSummary, list_handoffs};
pub use manifest::Manifest;
pub use paths::{HandoffId, list_handoff_ids};
pub use problem::HandoffProblem;
pub use verify::verify_manifest;

/// The default limit on the lines that a specialist may append to MEMORY.md.
pub const DEFAULT_MEMORY_LINES: usize = 10;
