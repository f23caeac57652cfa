//! Tasks in a project's TICK.md, edited in place so that users and the `tick` tool can also edit the file.
//!
//! [`TaskFile`] reads the file. [`TaskEditor`] modifies it under the lock of the project's directory.

mod agents;
mod change;
mod claim_list;
mod edit_buffer;
mod editor;
mod entries;
mod file;
mod graph;
mod header;
mod issued_ids;
mod names;
mod parser;
mod problem;
mod store;
mod task;
mod task_ref;
mod transitions;
mod values;
mod write_lock;

pub use agents::{AgentKind, AgentRecord, AgentState, NewAgent};
pub use change::{NewTask, TaskEdit};
pub use editor::{StartTrigger, TaskChangeResult, TaskEditor};
pub use file::{TaskFile, TaskFileKind, TaskFilter, TaskListing, resolve_project};
pub use names::{AgentName, DueDate, Hours, Label, Priority, TaskId, TaskStatus};
pub use problem::{TaskFileProblem, TaskWarning};
pub use store::init_task_file;
pub use task::{Task, TaskDetail};
pub use task_ref::TaskRef;

pub const TASK_FILE: &str = "TICK.md";
/// tick's state directory, next to TICK.md.
pub const TICK_DIR: &str = ".tick";
