//! The paths outside its own worktree that a sandboxed agent must be able to write.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::document::{Dir, sharing};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::tasks;
use crate::workspace::{CodeRepo, Project};

const THREADS_DIR: &str = ".work";

/// Returns the paths that the sandbox must make writable. Several projects may share a repository, so each of
/// `old_grants` is retained while its path exists.
pub(super) fn compute_grants(project: &Project, repos: &[CodeRepo], old_grants: &[String]) -> Result<Vec<String>> {
    let convert_path = |path: PathBuf| {
        path.to_str().map(str::to_owned).ok_or_else(|| {
            Error::failed(format!("the path {} is not valid UTF-8, which settings files require", path.display()))
                .with_hint("rename the directory")
        })
    };
    let mut grants = list_paths(project, repos).into_iter().map(convert_path).collect::<Result<BTreeSet<_>>>()?;
    let is_valid = |grant: &&String| Path::new(grant).exists() && is_grantable(Path::new(grant));
    grants.extend(old_grants.iter().filter(is_valid).cloned());
    // A sandbox mounts each grant, and a file that is a mount point cannot be replaced.
    let is_nested = |grant: &String| grants.iter().any(|other| other != grant && Path::new(grant).starts_with(other));
    Ok(grants.iter().filter(|grant| !is_nested(grant)).cloned().collect())
}

fn list_paths(project: &Project, repos: &[CodeRepo]) -> Vec<PathBuf> {
    let home_paths = ["workstreams", tasks::TASK_FILE, tasks::TICK_DIR].map(|name| project.root().join(name));
    let state_dirs = repos.iter().map(|code_repo| code_repo.repo.get_state_dir());
    state_dirs
        .chain(home_paths)
        .chain([project.layout_root.join(THREADS_DIR)])
        .filter(|path| is_grantable(path))
        .collect()
}

/// Whether `path` is safe to grant. False for a symlink, which a cloned repository could point at any path, and for a
/// whole checkout, whose `.git` and hook scripts control the commands that run outside the sandbox.
fn is_grantable(path: &Path) -> bool {
    !path.is_symlink() && path.join(".git").symlink_metadata().is_err()
}

/// Creates directories that are otherwise created on first use, since a sandbox can grant only existing paths.
pub(super) fn create_directories(project: &Project, repos: &[CodeRepo]) -> Result<()> {
    for code_repo in repos {
        let state_dir = code_repo.repo.get_state_dir();
        if !state_dir.exists() {
            Dir::from_root(&state_dir).create()?;
            // Copy the git dir's permissions. If that fails, the git dir's own permissions still restrict access.
            let _ = code_repo
                .repo
                .common_dir
                .metadata()
                .and_then(|metadata| std::fs::set_permissions(&state_dir, metadata.permissions()));
            let _ = sharing::share_path(&state_dir);
        }
    }
    let threads_dir = project.layout_root.join(THREADS_DIR);
    if threads_dir.symlink_metadata().is_err() {
        Repo::discover(&project.layout_root)?.map_or(Ok(()), |repo| repo.exclude_directory(&threads_dir))?;
        Dir::from_root(threads_dir).create()?;
    }
    Ok(())
}

/// Removes the threads directory if it is empty.
pub(super) fn remove_empty_directories(project: &Project) {
    let _ = std::fs::remove_dir(project.layout_root.join(THREADS_DIR));
}
