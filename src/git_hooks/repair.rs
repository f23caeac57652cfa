//! Restores the shims after another tool has replaced them.

use std::fs;
use std::path::{Path, PathBuf};

use super::hooks_dir::get_originals_dir;
use super::shim::{self, Shim};
use super::{HookChanges, HookEvent, chain, install, lefthook, status};
use crate::document::Dir;
use crate::error::Result;
use crate::git::Repo;

/// Chains each hook that has replaced a shim. If no shim was replaced, this only reads the hook files.
pub fn repair_hooks(repo: &Repo) -> Result<HookChanges> {
    let hooks_dir = repo.common_dir.join("hooks");
    if !HookEvent::ALL.into_iter().any(|event| needs_repair(repo, &hooks_dir, event)) {
        return Ok(HookChanges::default());
    }
    chain_replacements(repo, &hooks_dir).map_err(|error| {
        error
            .with_context("cannot restore the hooks that another tool replaced")
            .with_hint("run `git internos hooks install`")
    })
}

fn chain_replacements(repo: &Repo, hooks_dir: &Path) -> Result<HookChanges> {
    let mut result = HookChanges::default();
    // If no shim exists, the hooks were never installed or have been uninstalled.
    let Some(remaining_shim) = find_any_shim(hooks_dir) else { return Ok(result) };
    let binary = shim::read_binary_path(&remaining_shim);
    let state_dir = Dir::from_root(repo.get_state_dir());
    let _lock = state_dir.lock()?;
    for event in HookEvent::ALL.into_iter().filter(|event| needs_repair(repo, hooks_dir, *event)) {
        install::install_in_git_dir(repo, hooks_dir, event, binary.as_deref(), &mut result)?;
    }
    lefthook::install_watcher(repo, hooks_dir, binary.as_deref(), &mut result)?;
    Ok(result)
}

fn find_any_shim(hooks_dir: &Path) -> Option<PathBuf> {
    let names = HookEvent::ALL
        .into_iter()
        .flat_map(|event| ["", ".legacy", ".old"].map(|suffix| format!("{}{suffix}", event.as_str())));
    names.map(|name| hooks_dir.join(name)).find(|path| shim::is_shim(path))
}

fn needs_repair(repo: &Repo, hooks_dir: &Path, event: HookEvent) -> bool {
    let hook = hooks_dir.join(event.as_str());
    if let Some(shim) = Shim::read(&hook) {
        return shim.has_overwritable_lines();
    }
    // A private shim means that git config or another script runs this event.
    if !hook.is_file() || shim::get_private_dir(repo).join(event.as_str()).exists() {
        return false;
    }
    let shim_path = chain::get_shim_path(hooks_dir, event);
    if let Some(shim) = Shim::read(&shim_path) {
        // The pre-commit framework cannot run a script that has no `#!` line.
        return shim.is_padded;
    }
    let script = shim::read_script(&hook);
    let is_regenerated = chain::has_same_content(&get_originals_dir(hooks_dir).join(event.as_str()), &hook);
    !status::calls_binary(repo, &script, event) && (is_regenerated || !calls_moved_shim(hooks_dir, event, &script))
}

/// Whether `script` references a copy of the shim, such as `EVENT.local`, or the copy's directory, such as `EVENT.d`.
fn calls_moved_shim(hooks_dir: &Path, event: HookEvent, script: &str) -> bool {
    let list_entries = |dir: &Path| fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    list_entries(hooks_dir).any(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let suffix = name.strip_prefix(event.as_str()).filter(|suffix| !suffix.is_empty());
        suffix.is_some_and(|suffix| script.contains(suffix))
            && (shim::is_shim(&path) || list_entries(&path).any(|child| shim::is_shim(&child)))
    })
}
