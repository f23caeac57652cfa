//! Relay threads: subagents hand off work through an append-only `thread.md`, and the orchestrator only routes.
//!
//! A *framed* entry is written by `thread append`, between comments that record its length and hash. A *plain* entry is
//! written directly in the file, without those comments.

mod append;
mod consolidate;
mod framing;
mod log;
mod names;
mod plain_entry;
mod problem;
mod routing;
mod run;
mod store;

pub use append::{MAX_BODY_BYTES, NewEntryRequest};
pub use consolidate::ConsolidateRequest;
pub use log::{ThreadEntry, ThreadLog};
pub use names::{Role, Slug, StepId, ThreadStep};
pub use problem::{LogProblem, ThreadDiagnostic};
pub use routing::{OpenStep, ThreadOutput, ThreadState, ThreadStatus};
pub use run::{RunnerEvent, ThreadRunner};
pub use store::{NewThreadRequest, Thread, ThreadStore};

pub const BRIEF_FILE: &str = "brief.md";
pub const LOG_FILE: &str = "thread.md";
pub const PROTOCOL_FILE: &str = "PROTOCOL.md";

/// The environment variables that `thread run` passes to each agent.
pub mod variables {
    pub const THREAD: &str = "INTERNOS_THREAD";
    pub const ROLE: &str = "INTERNOS_ROLE";
    pub const STEP_ID: &str = "INTERNOS_STEP_ID";
    pub const STEP: &str = "INTERNOS_STEP";
    pub const PROMPT: &str = "INTERNOS_PROMPT";
}

fn format_timestamp(now: &jiff::ZonedDateTime) -> String {
    now.strftime("%Y%m%d-%H%M%S").to_string()
}
