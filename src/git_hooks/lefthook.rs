//! Lefthook replaces the shims whenever its config changes or its npm package is installed, even when no shim is
//! running. A watcher script in two other hooks restores the shims before a commit is created.

use std::fs;
use std::path::{Path, PathBuf};

use super::hooks_dir::get_originals_dir;
use super::{HookChanges, HookEvent, shim};
use crate::document::replace_file;
use crate::error::{PathContext, Result};
use crate::git::Repo;
use crate::text::quote_for_shell;

const TEMPLATE: &str = include_str!("../../hooks/watcher.sh");
/// The hooks that run the watcher. `post-index-change` runs before pre-commit, but only if git writes the index.
/// Lefthook's config may replace `commit-msg`.
const WATCHER_HOOKS: [&str; 2] = ["post-index-change", "commit-msg"];

/// Whether lefthook has installed hooks in `repo`, or has a config file in its checkout.
fn is_in_use(repo: &Repo) -> bool {
    let has_config = |root: &Path| {
        let stems = ["lefthook", ".lefthook", ".config/lefthook"].map(|stem| root.join(stem));
        let extensions = ["yml", "yaml", "toml", "json", "jsonc"];
        stems.iter().any(|stem| extensions.iter().any(|extension| stem.with_added_extension(extension).is_file()))
    };
    repo.common_dir.join("info/lefthook.checksum").exists() || repo.work_dir.as_deref().is_some_and(has_config)
}

/// Whether `script` is the watcher, with no edits.
fn is_watcher(script: &str) -> bool {
    let is_template_line = |line: &&str| !line.starts_with("binary=");
    script.lines().filter(is_template_line).eq(TEMPLATE.lines().filter(is_template_line))
}

/// If `repo` uses lefthook, writes the watcher to `hooks_dir` under each name in `WATCHER_HOOKS` that is unused.
pub(super) fn install_watcher(
    repo: &Repo,
    hooks_dir: &Path,
    binary: Option<&Path>,
    result: &mut HookChanges,
) -> Result<()> {
    if !is_in_use(repo) {
        return Ok(());
    }
    let script = TEMPLATE.replace("@BINARY@", &quote_for_shell(binary.unwrap_or(Path::new(""))));
    for path in WATCHER_HOOKS.map(|name| hooks_dir.join(name)) {
        let existing_script = shim::read_script(&path);
        // Lefthook fails to install the hook `NAME` if both `NAME` and `NAME.old` exist.
        let is_unused = path.symlink_metadata().is_err() && !path.with_added_extension("old").exists();
        if (is_unused || is_watcher(&existing_script)) && existing_script != script {
            replace_file(&path, script.as_bytes(), Some(0o755))?;
            result.changed_paths.push(path);
        }
    }
    Ok(())
}

pub(super) fn remove_watcher(hooks_dir: &Path, result: &mut HookChanges) -> Result<()> {
    let paths =
        WATCHER_HOOKS.into_iter().flat_map(|name| [hooks_dir.join(name), hooks_dir.join(format!("{name}.old"))]);
    for path in paths.filter(|path| is_watcher(&shim::read_script(path))) {
        fs::remove_file(&path).with_path("remove", &path)?;
        result.changed_paths.push(path);
    }
    Ok(())
}

/// The path of lefthook's backup of an earlier hook, and the path that the backup has while the shims are installed.
fn get_backup_paths(hooks_dir: &Path, event: HookEvent) -> (PathBuf, PathBuf) {
    let name = event.as_str();
    (hooks_dir.join(format!("{name}.old")), get_originals_dir(hooks_dir).join(format!("{name}.lefthook-backup")))
}

/// Renames lefthook's `EVENT.old` backups. Lefthook fails to install if it cannot rename the shim to `EVENT.old`.
pub(super) fn move_backups(hooks_dir: &Path) -> Result<()> {
    for event in HookEvent::ALL {
        let (backup, moved_backup) = get_backup_paths(hooks_dir, event);
        let original_script = shim::read_script(&get_originals_dir(hooks_dir).join(event.as_str()));
        let is_unused = original_script.contains("call_lefthook") && !original_script.contains(".old");
        if is_unused && backup.is_file() && moved_backup.symlink_metadata().is_err() {
            fs::rename(&backup, &moved_backup).with_path("move", &backup)?;
        }
    }
    Ok(())
}

/// The inverse of [`move_backups`], for one event.
pub(super) fn restore_backup(hooks_dir: &Path, event: HookEvent) -> Result<()> {
    let (backup, moved_backup) = get_backup_paths(hooks_dir, event);
    if moved_backup.symlink_metadata().is_ok() && backup.symlink_metadata().is_err() {
        fs::rename(&moved_backup, &backup).with_path("restore", &backup)?;
    }
    Ok(())
}
