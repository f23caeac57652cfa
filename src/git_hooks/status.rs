//! Reports for each checkout whether git runs this program's hooks.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;

use super::diagnostics::{HookFix, HookProblem, NotCalledCause};
use super::hooks_dir::HooksLocation;
use super::install::list_existing_checkouts;
use super::shim::{self, Shim};
use super::{HookEvent, chain, diagnostics, tracked_script};
use crate::diagnostic::Diagnostic;
use crate::document::paths::serialize_lossy;
use crate::error::Result;
use crate::git::{self, Repo};

#[derive(Clone, Debug, Serialize)]
pub struct CheckoutHookStatus {
    #[serde(serialize_with = "serialize_lossy")]
    pub checkout: PathBuf,
    #[serde(serialize_with = "serialize_lossy")]
    pub hooks_dir: PathBuf,
    pub hooks: Vec<HookStatus>,
}

#[derive(Clone, Debug, Serialize)]
pub struct HookStatus {
    pub event: HookEvent,
    #[serde(rename = "fires")]
    pub is_active: bool,
    /// Why the hook does not run, and how to fix that.
    #[serde(rename = "message")]
    pub problem: Option<Diagnostic<HookProblem>>,
}

impl CheckoutHookStatus {
    pub fn are_all_active(&self) -> bool {
        self.hooks.iter().all(|hook| hook.is_active)
    }
}

/// Where a shim can find the binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryLookup {
    /// The binary is on `PATH`, which is a shim's fallback.
    SearchPath,
    /// Only the path recorded in the shim can locate the binary.
    RecordedPathOnly,
}

/// Returns the status of each hook in each existing checkout of `repo`.
pub fn list_hook_statuses(repo: &Repo, lookup: BinaryLookup) -> Result<Vec<CheckoutHookStatus>> {
    let checkouts = list_existing_checkouts(repo)?.into_par_iter().filter(|checkout| checkout.work_dir.is_some());
    let read_checkout_status = |checkout: Repo| {
        let hooks_dir = git::hooks::find_hooks_dir(&checkout)?;
        let location = HooksLocation::from_hooks_dir(&checkout, &hooks_dir)?;
        let read_hook_status = |event| {
            find_problem(&checkout, &hooks_dir, &location, event, lookup).map(|problem| HookStatus {
                event,
                is_active: problem.is_none(),
                problem: problem.map(Diagnostic::new),
            })
        };
        let hook_statuses = HookEvent::ALL.into_iter().map(read_hook_status).collect::<Result<_>>()?;
        Ok(CheckoutHookStatus { checkout: checkout.require_work_dir()?.to_owned(), hooks_dir, hooks: hook_statuses })
    };
    let mut statuses: Vec<CheckoutHookStatus> = checkouts.map(read_checkout_status).collect::<Result<_>>()?;
    // A relative `core.hooksPath` refers to files in the code, which a state branch never contains.
    let state_home = repo.read_state_home().and_then(|state| state.checkout?.work_dir);
    statuses.retain(|status| {
        state_home.as_ref().is_none_or(|home| !status.hooks_dir.starts_with(home) || status.hooks_dir.exists())
    });
    Ok(statuses)
}

/// Returns why commits in `checkout` are not checked, and the fix. The result is advisory, so errors yield `None`.
pub fn find_pre_commit_problem(checkout: &Repo) -> Option<Diagnostic<HookProblem>> {
    // Fast path: querying git spawns a process, so detect the common case from the hook file.
    let default_hook = checkout.common_dir.join("hooks").join(HookEvent::PreCommit.as_str());
    if shim::is_shim(&default_hook) && checkout.read_config("core.hooksPath").ok()?.is_none() {
        return None;
    }
    let hooks_dir = git::hooks::find_hooks_dir(checkout).ok()?;
    find_problem(
        checkout,
        &hooks_dir,
        &HooksLocation::from_hooks_dir(checkout, &hooks_dir).ok()?,
        HookEvent::PreCommit,
        BinaryLookup::SearchPath,
    )
    .ok()?
    .map(Diagnostic::new)
}

fn find_problem(
    checkout: &Repo,
    hooks_dir: &Path,
    location: &HooksLocation,
    event: HookEvent,
    lookup: BinaryLookup,
) -> Result<Option<HookProblem>> {
    let (hook, private_shim) = (hooks_dir.join(event.as_str()), shim::get_private_dir(checkout).join(event.as_str()));
    let script = shim::read_script(&if let HooksLocation::TrackedScripts(scripts_dir) = location {
        scripts_dir.path().join(event.as_str())
    } else {
        hook.clone()
    });
    let shim_path = chain::get_shim_path(hooks_dir, event);
    let is_configured = || {
        Ok::<_, crate::error::Error>(
            git::hooks::list_configured_hooks(checkout, event.as_str())?
                .is_some_and(|hook_names| hook_names.contains(&event.format_config_name())),
        )
    };
    let is_executable = shim::is_executable(&hook);
    let active_shim = if shim::is_shim(&shim_path) && shim::is_executable(&shim_path) {
        shim_path
    } else if (private_shim.exists() && is_configured()?) || (is_executable && tracked_script::has_shim_call(&script)) {
        private_shim
    } else if is_executable && calls_binary(checkout, &script, event) {
        return Ok(None);
    } else {
        return diagnose_uncalled_hook(checkout, hooks_dir, location, event).map(Some);
    };
    if event != HookEvent::PostCheckout && Shim::read(&active_shim).is_some_and(|shim| shim.is_trap_disabled()) {
        return Ok(Some(HookProblem::ShimExitsEarly(active_shim)));
    }
    let finds_binary = lookup == BinaryLookup::SearchPath
        || shim::read_binary_path(&active_shim).is_some_and(|binary| shim::is_executable(&binary));
    Ok((!active_shim.exists() || !finds_binary).then_some(HookProblem::BinaryNotFound))
}

/// Whether another tool's hook `script` runs `git-internos`, directly or through the pre-commit framework's config.
pub(super) fn calls_binary(checkout: &Repo, script: &str, event: HookEvent) -> bool {
    let has_hook_id = |root: &Path| shim::read_script(&root.join(".pre-commit-config.yaml")).contains("id: internos");
    (script.contains("internos") && script.contains("hooks run"))
        || (event != HookEvent::PostCheckout
            && script.contains("pre-commit")
            && checkout.require_work_dir().is_ok_and(has_hook_id))
}

/// Returns why the hook does not run, and the fix. Suggests `install` only if that command would fix the problem.
fn diagnose_uncalled_hook(
    checkout: &Repo,
    hooks_dir: &Path,
    location: &HooksLocation,
    event: HookEvent,
) -> Result<HookProblem> {
    let (hook, is_installed) =
        (hooks_dir.join(event.as_str()), shim::get_private_dir(checkout).join(event.as_str()).exists());
    let is_shared_dir = matches!(location, HooksLocation::SharedDir(_));
    if is_shared_dir && checkout.is_linked() && checkout.get_primary().work_dir.is_some() {
        let primary = Repo::from(checkout.get_primary());
        if !matches!(HooksLocation::from_checkout(&primary)?, HooksLocation::SharedDir(_)) {
            return Ok(HookProblem::WorktreeHooksPath(hooks_dir.to_owned()));
        }
    }
    // The manual step for a shared hooks directory adds a call to the private shim, which `install` must write first.
    if let Some(step) =
        diagnostics::find_manual_step(checkout, location, event)?.filter(|_| is_installed || !is_shared_dir)
    {
        return Ok(step);
    }
    let is_generated = matches!(location, HooksLocation::TrackedScripts(_)) && hooks_dir.ends_with("_");
    let fix = if is_generated && !shim::is_executable(&hook) {
        HookFix::RunHusky
    } else if is_installed && checkout.is_linked() && matches!(location, HooksLocation::TrackedScripts(_)) {
        HookFix::MergeScripts
    } else {
        HookFix::Install
    };
    let cause = if !hooks_dir.is_dir() {
        NotCalledCause::MissingDir(hooks_dir.to_owned())
    } else if shim::is_executable(&hook) {
        NotCalledCause::NoShimCall(event)
    } else if hook.exists() {
        NotCalledCause::HookNotExecutable(hook)
    } else {
        NotCalledCause::MissingHook(hook)
    };
    Ok(HookProblem::NotCalled { cause, fix })
}
