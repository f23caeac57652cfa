//! Installs this program's git hooks alongside a repository's existing hooks. Writes nothing outside the repository.

mod chain;
mod changes;
mod diagnostics;
mod hooks_dir;
mod install;
mod lefthook;
mod repair;
mod shim;
mod status;
mod tracked_script;

pub use changes::HookChanges;
pub use diagnostics::HookProblem;
pub use install::{install_hooks, uninstall_hooks};
pub use repair::repair_hooks;
pub use status::{BinaryLookup, CheckoutHookStatus, find_pre_commit_problem, list_hook_statuses};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum HookEvent {
    PreCommit,
    PreMergeCommit,
    PostCheckout,
}

impl HookEvent {
    pub const ALL: [Self; 3] = [Self::PreCommit, Self::PreMergeCommit, Self::PostCheckout];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::PreCommit => "pre-commit",
            Self::PreMergeCommit => "pre-merge-commit",
            Self::PostCheckout => "post-checkout",
        }
    }

    /// Returns the `NAME` of this event's `hook.NAME` section in git config.
    fn format_config_name(self) -> String {
        format!("internos-{}", self.as_str())
    }
}
