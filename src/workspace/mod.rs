//! Layouts, projects, workstream files, resolution and the size rules.

mod bind;
pub mod binding_value;
pub mod brief;
mod chat_thread_index;
mod code_ignore;
mod commit;
mod create;
mod discovery;
mod environment;
pub mod layout;
mod logs;
mod names;
mod objective;
mod project;
pub mod reflow;
mod resolve;
mod scope;
pub mod size;
mod state_branch;
pub mod status;
mod workstream;
mod worktree_bindings;
mod worktree_dir;
mod worktree_location;
mod write_guard;

pub use bind::{CheckoutBinding, ThreadIdField};
pub use chat_thread_index::{SharedInbox, ThreadIdAvailability, ThreadIndex};
pub use commit::COMMIT_PREFIX;
pub use create::{NewWorkstream, ProjectFields};
pub use discovery::list_projects;
pub use environment::{Environment, EnvironmentOptions};
pub use layout::files;
pub use logs::Decision;
pub use names::{ProjectName, ThreadId, WorkstreamName, WorktreeName};
pub use objective::ObjectiveChange;
pub use project::{CodeRepo, Project, TARGET};
pub use resolve::{ResolvedSelector, WorkstreamSelector};
pub use state_branch::{
    ActivatedHome, HomeChoice, HomeEvent, HomeListener, HomeOrigin, IN_TREE, OldCopies, REMOTE_TIMEOUT, STATE_BRANCH,
    UnrelatedStateBranch,
};
pub use workstream::{Workstream, ensure_no_conflict_markers};
pub use worktree_bindings::WorktreeBindings;
pub use worktree_dir::{DEFAULT_WORKTREE_DIR, WORKTREE_DIR, WorktreeDir};
pub use worktree_location::WorktreeLocation;
