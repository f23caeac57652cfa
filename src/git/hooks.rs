//! Locates and runs the repository's hooks.

use std::path::{Path, PathBuf};

use super::command::GitCommand;
use super::{ObjectId, Repo, as_path};
use crate::error::{Error, Result};

/// The directory that the hooks of `repo` run from, with `core.hooksPath` applied. It need not exist.
pub fn find_hooks_dir(repo: &Repo) -> Result<PathBuf> {
    let dir = repo.build_command().args(["rev-parse", "--path-format=absolute", "--git-path", "hooks"]).run()?;
    Ok(as_path(dir.trim_suffix(b"\n")).to_owned())
}

/// The directory of the user-edited hook scripts. Husky generates `_`, whose hooks run the scripts in its parent.
pub fn get_hook_scripts_dir(hooks_dir: &Path) -> &Path {
    hooks_dir.parent().filter(|_| hooks_dir.ends_with("_")).unwrap_or(hooks_dir)
}

/// The names of the hooks of `event` that are set in git config, one per line. `None` before git 2.54, which does not
/// support hooks in config.
pub fn list_configured_hooks(repo: &Repo, event: &str) -> Result<Option<String>> {
    let output = repo.build_command().args(["hook", "list", event]).capture_output()?;
    Ok(matches!(output.status.code(), Some(0 | 1)).then(|| String::from_utf8_lossy_owned(output.stdout)))
}

/// Runs the repository's post-checkout hooks as `git worktree add` does, and returns their output.
pub fn run_post_checkout(repo: &Repo, commit: ObjectId) -> Result<String> {
    let config = repo.get_gix()?.config_snapshot();
    let is_configured =
        config.string("core.hooksPath").is_some() || config.plumbing().sections_by_name("hook").is_some();
    if !is_configured && !repo.common_dir.join("hooks/post-checkout").exists() {
        return Ok(String::new());
    }
    let arguments = [commit.kind().null().to_string(), commit.to_string(), "1".to_owned()];
    let output = GitCommand::in_dir(repo.require_work_dir()?)
        .args(["hook", "run", "--ignore-missing", "post-checkout", "--"])
        .args(arguments)
        .capture_output()?;
    let hook_output = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
    if !output.status.success() {
        return Err(Error::failed(
            format!("the post-checkout hook failed ({})\n{hook_output}", output.status).trim_end(),
        )
        .with_hint("fix the hook and run the command again"));
    }
    Ok(hook_output)
}

/// Runs the post-merge hooks and returns their output. As in git, their exit status has no effect.
pub fn run_post_merge(repo: &Repo) -> Result<String> {
    let output =
        repo.build_command().args(["hook", "run", "--ignore-missing", "post-merge", "--", "0"]).capture_output()?;
    Ok(String::from_utf8_lossy(&output.stderr).trim_end().to_owned())
}
