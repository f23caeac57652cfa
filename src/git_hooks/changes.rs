//! The result of installing, repairing or uninstalling the hooks.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::HookEvent;
use super::diagnostics::HookProblem;
use crate::diagnostic::{Diagnostic, JsonShape, Reason, Severity};
use crate::document::paths::serialize_lossy;
use crate::git::Repo;

#[derive(Clone, Debug, Default, Serialize)]
pub struct HookChanges {
    /// The files that were written, or on uninstall removed or restored.
    #[serde(serialize_with = "serialize_lossy")]
    #[serde(rename = "changed")]
    pub changed_paths: Vec<PathBuf>,
    pub notes: Vec<Diagnostic<HookNote>>,
    /// The steps that the user must take before the hooks run. Empty if none are needed.
    #[serde(rename = "steps")]
    pub manual_steps: Vec<Diagnostic<HookProblem>>,
}

impl HookChanges {
    /// Adds `other`, the changes in another repository. A manual step that both repositories require is listed once.
    pub fn append(&mut self, other: Self) {
        self.changed_paths.extend(other.changed_paths);
        self.notes.extend(other.notes);
        other.manual_steps.into_iter().for_each(|step| self.add_manual_step(step));
    }

    pub(super) fn add_note(&mut self, note: HookNote) {
        self.notes.push(Diagnostic::new(note));
    }

    pub(super) fn add_manual_step(&mut self, step: Diagnostic<HookProblem>) {
        if !self.manual_steps.contains(&step) {
            self.manual_steps.push(step);
        }
    }

    pub(super) fn record_config_change(&mut self, repo: &Repo) {
        let config = repo.common_dir.join("config");
        self.changed_paths.retain(|path| *path != config);
        self.changed_paths.push(config);
    }
}

/// A side effect that is reported to the user.
#[derive(Clone, Debug)]
pub enum HookNote {
    /// The existing hook was moved to `path`, where the shim runs it.
    OriginalChained { event: HookEvent, path: PathBuf },
    /// A previously chained hook was superseded by another tool's hook, and moved to `backup_path`.
    OriginalSuperseded { event: HookEvent, backup_path: PathBuf },
    /// The shim at `shim_path` had edits that could not be preserved in place.
    EditsBackedUp { shim_path: PathBuf, backup_path: PathBuf },
    /// The directory could not be removed, because it contains backups.
    BackupsRemain(PathBuf),
    /// The hook is defined in git config instead of the hooks directory.
    RunsFromConfig(HookEvent),
    /// Tracked hook scripts in the directory were modified.
    ScriptsUncommitted(PathBuf),
}

impl fmt::Display for HookNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OriginalChained { event, path } => {
                write!(f, "the existing {} hook now runs first, from {}", event.as_str(), path.display())
            }
            Self::OriginalSuperseded { event, backup_path } => write!(
                f,
                "another tool replaced an earlier {} hook, which no longer runs; it is saved as {}",
                event.as_str(),
                backup_path.display()
            ),
            Self::EditsBackedUp { shim_path, backup_path } => write!(
                f,
                "{} had edits that no longer run; the edited file is saved as {}",
                shim_path.display(),
                backup_path.display()
            ),
            Self::BackupsRemain(dir) => {
                write!(f, "{} still contains backups of replaced or edited hooks", dir.display())
            }
            Self::RunsFromConfig(event) => {
                write!(f, "{} is defined in git config, which git versions older than 2.54 ignore", event.as_str())
            }
            Self::ScriptsUncommitted(dir) => {
                write!(f, "commit the changes in {}, so that they apply to other worktrees", dir.display())
            }
        }
    }
}

impl Reason for HookNote {
    const JSON_SHAPE: JsonShape = JsonShape::SingleLine;

    fn get_code(&self) -> &'static str {
        match self {
            Self::OriginalChained { .. } => "hook-chained",
            Self::OriginalSuperseded { .. } => "hook-superseded",
            Self::EditsBackedUp { .. } => "hook-edits-backed-up",
            Self::BackupsRemain(_) => "hook-backups-remain",
            Self::RunsFromConfig(_) => "hook-in-config",
            Self::ScriptsUncommitted(_) => "hook-scripts-uncommitted",
        }
    }

    fn get_severity(&self) -> Severity {
        Severity::Notice
    }

    fn format_hint(&self, _program: &str) -> Option<String> {
        None
    }
}
