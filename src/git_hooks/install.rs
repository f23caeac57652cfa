//! `install_hooks` and its exact inverse, `uninstall_hooks`.

use std::fs;
use std::path::Path;

use super::chain::ShimDirKind;
use super::changes::{HookChanges, HookNote};
use super::hooks_dir::HooksLocation;
use super::{HookEvent, chain, diagnostics, lefthook, shim, tracked_script};
use crate::diagnostic::Diagnostic;
use crate::document::Dir;
use crate::document::sharing::{self, TreeEntries};
use crate::error::{PathContext, Result, ignore_not_found};
use crate::git::{self, Repo};
use crate::text::quote_for_shell;

/// A file in the private shim directory that lists the hooks directories that `install_hooks` created.
const CREATED_DIRS_FILE: &str = "created";

/// Installs the hooks once for all worktrees of `repo`. The shims try `binary` first, so that they work without `PATH`.
pub fn install_hooks(repo: &Repo, binary: &Path) -> Result<HookChanges> {
    let checkouts = list_existing_checkouts(repo)?;
    // Do not record a `binary` inside a linked worktree: removing that worktree would break the hooks of all others.
    let is_in_worktree = repo.list_linked_worktrees()?.iter().any(|worktree| binary.starts_with(&worktree.path));
    let binary = (!is_in_worktree).then_some(binary);
    let state_dir = Dir::from_root(repo.get_state_dir());
    let _lock = state_dir.lock()?;
    // `core.sharedRepository` may have been set after these directories were created.
    sharing::share_tree(state_dir.path(), TreeEntries::All);
    sharing::share_tree(&repo.common_dir.join("worktrees"), TreeEntries::All);
    sharing::share_tree(&repo.common_dir.join("internos-worktrees"), TreeEntries::ReadableDirectories);
    let mut result = HookChanges::default();
    let mut checkout = &checkouts[0];
    if checkout.work_dir.is_none() && matches!(HooksLocation::from_checkout(checkout)?, HooksLocation::SharedDir(_)) {
        checkout = checkouts.get(1).unwrap_or(checkout);
    }
    let location = HooksLocation::from_checkout(checkout)?;
    let dir = match &location {
        HooksLocation::GitDir(hooks_dir) => hooks_dir.as_path(),
        HooksLocation::TrackedScripts(scripts_dir) => scripts_dir.path(),
        HooksLocation::SharedDir(_) => state_dir.path(),
    };
    if !dir.exists() {
        Dir::from_root(shim::get_private_dir(repo)).append(CREATED_DIRS_FILE, "", &format!("{}\n", dir.display()))?;
    }
    for event in HookEvent::ALL {
        if let HooksLocation::GitDir(hooks_dir) = &location {
            install_in_git_dir(checkout, hooks_dir, event, binary, &mut result)?;
            continue;
        }
        chain::install_shim(&shim::get_private_dir(repo), event, binary, &mut result)?;
        match (diagnostics::find_manual_step(checkout, &location, event)?.map(Diagnostic::new), &location) {
            (Some(step), _) => result.add_manual_step(step),
            (None, HooksLocation::TrackedScripts(scripts_dir)) => {
                result.changed_paths.extend(
                    tracked_script::add_shim_call(scripts_dir, event)?.then(|| scripts_dir.path().join(event.as_str())),
                );
            }
            (None, HooksLocation::SharedDir(hooks_dir))
                if tracked_script::has_shim_call(&shim::read_script(&hooks_dir.join(event.as_str()))) => {}
            (None, _) => add_config_hook(checkout, event, &mut result)?,
        }
    }
    if let HooksLocation::GitDir(hooks_dir) = &location {
        lefthook::move_backups(hooks_dir)?;
        lefthook::install_watcher(checkout, hooks_dir, binary, &mut result)?;
    }
    if matches!(location, HooksLocation::TrackedScripts(_))
        && result.changed_paths.iter().any(|path| path.starts_with(dir))
    {
        result.add_note(HookNote::ScriptsUncommitted(dir.to_owned()));
    }
    Ok(result)
}

pub(super) fn install_in_git_dir(
    repo: &Repo,
    hooks_dir: &Path,
    event: HookEvent,
    binary: Option<&Path>,
    result: &mut HookChanges,
) -> Result<()> {
    // Git LFS accepts only a hook that matches its own script exactly.
    let hook = hooks_dir.join(event.as_str());
    let is_lfs = !shim::is_shim(&hook) && shim::read_script(&hook).contains(&format!("\ngit lfs {} ", event.as_str()));
    if is_lfs && git::hooks::list_configured_hooks(repo, event.as_str())?.is_some() {
        chain::install_shim(&shim::get_private_dir(repo), event, binary, result)?;
        return add_config_hook(repo, event, result);
    }
    chain::install_shim(hooks_dir, event, binary, result)?;
    // Remove the hook from git config, or it would run twice.
    remove_config_hook(repo, event, result)
}

fn add_config_hook(repo: &Repo, event: HookEvent, result: &mut HookChanges) -> Result<()> {
    let name = event.format_config_name();
    if git::hooks::list_configured_hooks(repo, event.as_str())?.is_some_and(|hook_names| hook_names.contains(&name)) {
        return Ok(());
    }
    repo.add_config(
        &format!("hook.{name}.command"),
        &format!("sh -c {} internos", quote_for_shell(tracked_script::format_shim_call(event))),
    )?;
    repo.add_config(&format!("hook.{name}.event"), event.as_str())?;
    result.record_config_change(repo);
    result.add_note(HookNote::RunsFromConfig(event));
    Ok(())
}

fn remove_config_hook(repo: &Repo, event: HookEvent, result: &mut HookChanges) -> Result<()> {
    let section = format!("hook.{}", event.format_config_name());
    if repo.read_config(&format!("{section}.command"))?.is_some() {
        repo.remove_config_section(&section)?;
        result.record_config_change(repo);
    }
    Ok(())
}

pub fn uninstall_hooks(repo: &Repo) -> Result<HookChanges> {
    let checkouts = list_existing_checkouts(repo)?;
    let (state_dir, private_dir) = (Dir::from_root(repo.get_state_dir()), Dir::from_root(shim::get_private_dir(repo)));
    let lock = state_dir.lock()?;
    let (mut result, default_dir) = (HookChanges::default(), repo.common_dir.join("hooks"));
    lefthook::remove_watcher(&default_dir, &mut result)?;
    chain::restore_hooks(&default_dir, ShimDirKind::Hooks, &mut result)?;
    let checkout = checkouts.iter().find(|checkout| checkout.work_dir.is_some()).unwrap_or(&checkouts[0]);
    match HooksLocation::from_checkout(checkout)? {
        HooksLocation::GitDir(hooks_dir) if hooks_dir != default_dir => {
            lefthook::remove_watcher(&hooks_dir, &mut result)?;
            chain::restore_hooks(&hooks_dir, ShimDirKind::Hooks, &mut result)?;
        }
        HooksLocation::TrackedScripts(scripts_dir) => {
            for event in HookEvent::ALL {
                result.changed_paths.extend(
                    tracked_script::remove_shim_call(&scripts_dir, event)?
                        .then(|| scripts_dir.path().join(event.as_str())),
                );
            }
        }
        HooksLocation::GitDir(_) | HooksLocation::SharedDir(_) => {}
    }
    for event in HookEvent::ALL {
        remove_config_hook(repo, event, &mut result)?;
    }
    chain::restore_hooks(private_dir.path(), ShimDirKind::Private, &mut result)?;
    // `remove_dir` deletes only empty directories.
    private_dir.read(CREATED_DIRS_FILE)?.unwrap_or_default().lines().for_each(|dir| drop(fs::remove_dir(dir)));
    ignore_not_found(fs::remove_dir_all(private_dir.path())).with_path("remove", private_dir.path())?;
    drop(lock);
    let _ = fs::remove_dir(state_dir.path());
    Ok(result)
}

/// Returns the primary checkout or bare repository, then the linked worktrees that exist on disk.
pub(super) fn list_existing_checkouts(repo: &Repo) -> Result<Vec<Repo>> {
    let linked_checkouts = repo
        .list_linked_worktrees()?
        .into_iter()
        .filter(|worktree| worktree.is_present())
        .map(|worktree| worktree.to_repo());
    Ok(std::iter::once(repo.get_primary().into()).chain(linked_checkouts).collect())
}
