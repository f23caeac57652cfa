//! The links between a submodule's directory and its git dir: the `.git` file and `core.worktree`. Both are relative,
//! as git writes them.

use std::fs;
use std::path::{Path, PathBuf};

use gix::discover::path::from_gitdir_file;

use super::is_descendant_path;
use crate::document::paths::{compute_relative_path, normalize_lexically};
use crate::document::sharing;
use crate::error::{PathContext, Result};
use crate::git::command::GitCommand;
use crate::git::{EntryKind, Repo, as_bytes, as_path};

/// Links `git_dir` and `work_dir` to each other. The files of `work_dir` are currently in `current_dir`.
pub(super) fn write_links(git_dir: &Path, work_dir: &Path, current_dir: &Path) -> Result<()> {
    // Outside the submodule, because git fails in a repository whose `core.worktree` does not exist.
    let git = GitCommand::in_dir(Path::new("/")).args(["config", "--file"]).arg(git_dir.join("config"));
    git.arg("core.worktree").arg(compute_relative_path(git_dir, work_dir)).run()?;
    // Write by rename: `cp -al` shares the inode with the original of a copied repository.
    let (dot_git, staging_path) = (current_dir.join(".git"), current_dir.join(".git.internos-link"));
    fs::write(&staging_path, [&b"gitdir: "[..], as_bytes(&compute_relative_path(work_dir, git_dir)), b"\n"].concat())
        .and_then(|()| sharing::share_path(&staging_path))
        .and_then(|()| fs::rename(&staging_path, &dot_git))
        .with_path("write", &dot_git)
}

/// Updates the links of the submodules of `worktree`, whose path or git dir may have changed. Its files are currently
/// in `checkout_dir`.
pub(in crate::git) fn relink_submodules(worktree: &Repo, checkout_dir: &Path) -> Result<()> {
    let modules_dir = worktree.git_dir.join("modules");
    if !modules_dir.is_dir() {
        return Ok(());
    }
    let primary = Repo::from(worktree.get_primary());
    let mut pending_checkouts = vec![(worktree.git_dir.clone(), PathBuf::new())];
    while let Some((parent_git_dir, prefix)) = pending_checkouts.pop() {
        // A damaged index in one submodule must not block the restore of the worktree.
        let Ok(index) = primary.read_index_file(&parent_git_dir.join("index")) else { continue };
        let gitlinks = index.iter_entries().filter(|(_, entry)| entry.kind == EntryKind::Commit);
        for path in gitlinks.map(|(path, _)| prefix.join(as_path(path))).filter(|path| is_descendant_path(path)) {
            let current_dir = checkout_dir.join(&path);
            let git_dir = read_module_name(&current_dir).map(|name| modules_dir.join(name));
            if let Some(git_dir) = git_dir.filter(|git_dir| git_dir.join("HEAD").is_file()) {
                write_links(&git_dir, &worktree.require_work_dir()?.join(&path), &current_dir)?;
                pending_checkouts.push((git_dir, path));
            }
        }
    }
    Ok(())
}

/// The part after `worktrees/ID/modules/` of the path in the `.git` file of `dir`. `None` if a symlink leads to `dir`.
fn read_module_name(dir: &Path) -> Option<PathBuf> {
    dir.canonicalize().ok().filter(|canonical_dir| canonical_dir == dir)?;
    let target = normalize_lexically(&from_gitdir_file(&dir.join(".git")).ok()?);
    let components: Vec<_> = target.iter().collect();
    let offset = components.array_windows().rposition(|[first_component, _, third_component]| {
        *first_component == "worktrees" && *third_component == "modules"
    })?;
    Some(components[offset + 3..].iter().collect())
}
