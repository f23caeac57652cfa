//! Worktree management without data loss.
//!
//! A worktree is pruned only with the verdict `landed`, and is kept if a check cannot be completed. Every operation
//! that changes files writes a journal first, so the next run finishes or undoes an interrupted one.

mod cache;
mod create;
mod declaration;
mod disposable;
mod include;
mod journal;
mod land;
mod ledger;
mod manager;
mod merge_status;
mod metadata;
pub mod overlap;
mod paths;
mod recovery;
mod relocation;
mod remove;
mod restore;
mod status;
mod target;
mod trash;

pub use create::{BranchBase, CreateProgress, CreateRequest, CreateResult, ReplacedBranch, SETUP_COMMAND};
pub use declaration::DeclarationMismatch;
pub use disposable::DISPOSABLE_SETTING;
pub use journal::RecoveryOutcome;
pub use land::{LAND_METHOD, LandMethod, LandOptions, LandResult};
pub use manager::{Worktree, WorktreeManager, WorktreeScope};
pub use metadata::{MergeMethod, read_start_commit};
pub use relocation::{RepairedWorktree, repair_worktrees};
pub use remove::{RemovalError, RemovalMode, RemoveResult};
pub use restore::RestoreResult;
pub use status::{
    CheckoutUsage, KeepReason, ScanDepth, StatusReason, UsageByCheckout, UsageProvider, Verdict, WorktreeStatus,
    join_reasons,
};
pub use target::{PROTECT_SETTING, TARGET, Target};
pub use trash::{DELETION_COMMAND, TrashSummary, TreeSize, run_deletion_job};
