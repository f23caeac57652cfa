//! Adds and removes the `git internos` entries in a harness's settings, in every checkout of a project.
//!
//! A file that git tracks or would not ignore is never written, since the entries contain machine-specific paths. That
//! file's entries are written to the harness's user-level file, which all projects share.

mod builder;
mod change;
mod checkouts;
mod editor;
mod entry;
mod grants;
mod missing_entries;
mod plan;
mod record;
mod user_state;

pub use builder::{REQUIRE_SETUP_FLAG, SKILL_TEXT, SettingsBuilder, SettingsScope};
pub use change::{FileAction, FileChange};
pub use editor::{SettingsFormat, SettingsUpdate};
pub use entry::{HOOK_COMMAND, SettingsEntry};
pub use missing_entries::{OutdatedSetup, diagnose_setup, install_harness_settings};
pub use plan::{SetupAction, SetupPlan, SetupRequest};
pub use record::SetupRecord;
