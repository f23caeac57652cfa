//! The reasons why git does not run this program's hooks, and detection of the problems that `install` cannot fix.

use std::fmt;
use std::path::{Path, PathBuf};

use super::hooks_dir::HooksLocation;
use super::{HookEvent, shim, tracked_script};
use crate::diagnostic::{JsonShape, Reason};
use crate::error::Result;
use crate::git::{self, Repo};
use crate::text::quote_for_shell;

/// The reason why git does not run one of this program's hooks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HookProblem {
    /// A tracked script that git runs directly lacks the executable bit.
    ScriptNotExecutable(PathBuf),
    /// A tracked script is not a shell script, so `install` cannot insert the shim call.
    UnsupportedScript {
        script: PathBuf,
        event: HookEvent,
    },
    /// `core.hooksPath` is not a directory, such as `/dev/null`.
    HooksDisabled(PathBuf),
    /// The script is outside the repository, where `install` writes nothing.
    SharedScript {
        script: PathBuf,
        event: HookEvent,
    },
    WorktreeHooksPath(PathBuf),
    /// Lines that were added to the shim exit before the shim runs the binary.
    ShimExitsEarly(PathBuf),
    BinaryNotFound,
    NotCalled {
        cause: NotCalledCause,
        fix: HookFix,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NotCalledCause {
    MissingDir(PathBuf),
    MissingHook(PathBuf),
    HookNotExecutable(PathBuf),
    NoShimCall(HookEvent),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookFix {
    Install,
    RunHusky,
    MergeScripts,
}

impl fmt::Display for HookProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ScriptNotExecutable(script) => write!(f, "{} is not executable, so git skips it", script.display()),
            Self::UnsupportedScript { script, .. } => write!(f, "{} is not a plain shell script", script.display()),
            Self::HooksDisabled(path) => write!(f, "core.hooksPath is {}, which disables all hooks", path.display()),
            Self::SharedScript { script, .. } => {
                write!(f, "{} is shared with other repositories, so it was not modified", script.display())
            }
            Self::WorktreeHooksPath(dir) => write!(f, "this worktree overrides core.hooksPath with {}", dir.display()),
            Self::ShimExitsEarly(shim) => write!(f, "lines added to {} make it exit early", shim.display()),
            Self::BinaryNotFound => write!(f, "the hook cannot find git-internos"),
            Self::NotCalled { cause, .. } => match cause {
                NotCalledCause::MissingDir(dir) => write!(f, "{} does not exist", dir.display()),
                NotCalledCause::MissingHook(hook) => write!(f, "{} is missing", hook.display()),
                NotCalledCause::HookNotExecutable(hook) => write!(f, "{} is not executable", hook.display()),
                NotCalledCause::NoShimCall(event) => {
                    write!(f, "the {} hook does not call git internos", event.as_str())
                }
            },
        }
    }
}

impl Reason for HookProblem {
    const JSON_SHAPE: JsonShape = JsonShape::SingleLine;

    fn get_code(&self) -> &'static str {
        "hooks"
    }

    fn format_hint(&self, program: &str) -> Option<String> {
        Some(match self {
            Self::ScriptNotExecutable(script) => {
                format!("run `chmod +x {}` or delete it, then `{program} hooks install`", quote_for_shell(script))
            }
            Self::UnsupportedScript { event, .. } => format!(
                "make it run `git internos hooks run {}` with its own arguments, and fail when that fails",
                event.as_str()
            ),
            Self::HooksDisabled(_) => format!(
                "unset it in the file that `git config --show-origin core.hooksPath` prints, \
                 then run `{program} hooks install`"
            ),
            Self::SharedScript { event, .. } => {
                format!(
                    "make it an executable sh script with this line near the top:\n    {}",
                    tracked_script::format_shim_call(*event)
                )
            }
            Self::WorktreeHooksPath(_) => "run `git config --worktree --unset core.hooksPath` in it".into(),
            Self::NotCalled { fix: HookFix::RunHusky, .. } => {
                "run `npx husky` in this checkout, which generates it".into()
            }
            Self::NotCalled { fix: HookFix::MergeScripts, .. } => {
                "commit the hook scripts and merge them into this branch".into()
            }
            Self::NotCalled { fix: HookFix::Install, .. } | Self::ShimExitsEarly(_) | Self::BinaryNotFound => {
                format!("run `{program} hooks install`")
            }
        })
    }
}

/// Returns the problem at `location` that only the user can fix.
pub(super) fn find_manual_step(
    checkout: &Repo,
    location: &HooksLocation,
    event: HookEvent,
) -> Result<Option<HookProblem>> {
    Ok(match location {
        HooksLocation::GitDir(_) => None,
        HooksLocation::TrackedScripts(scripts_dir) => {
            let script = scripts_dir.path().join(event.as_str());
            // Husky's scripts need not be executable.
            let is_run_by_git =
                git::hooks::find_hooks_dir(checkout)?.canonicalize().is_ok_and(|dir| dir == scripts_dir.path());
            if is_run_by_git && script.symlink_metadata().is_ok() && !shim::is_executable(&script) {
                Some(HookProblem::ScriptNotExecutable(script))
            } else {
                check_tracked_script(script, event)
            }
        }
        HooksLocation::SharedDir(_) if git::hooks::list_configured_hooks(checkout, event.as_str())?.is_some() => None,
        HooksLocation::SharedDir(hooks_dir) => check_shared_dir(hooks_dir, event),
    })
}

fn check_tracked_script(script: PathBuf, event: HookEvent) -> Option<HookProblem> {
    script.symlink_metadata().ok()?;
    (!tracked_script::is_editable_script(&script) && !shim::read_script(&script).contains("internos"))
        .then_some(HookProblem::UnsupportedScript { script, event })
}

fn check_shared_dir(hooks_dir: &Path, event: HookEvent) -> Option<HookProblem> {
    if hooks_dir.exists() && !hooks_dir.is_dir() {
        return Some(HookProblem::HooksDisabled(hooks_dir.to_owned()));
    }
    let script = hooks_dir.join(event.as_str());
    (!tracked_script::has_shim_call(&shim::read_script(&script)) || !shim::is_executable(&script))
        .then_some(HookProblem::SharedScript { script, event })
}
