//! Creates a project's home before state is written.

use std::cell::RefCell;
use std::fs::File;

use crate::document::Dir;
use crate::error::{PathContext, Result};
use crate::git::{ObjectId, Repo};
use crate::workspace::{Environment, HomeChoice, HomeEvent, HomeListener, Project};
use crate::worktree::Target;

/// Returns `environment` with home at the location that `choice` selects.
pub fn ensure_home(environment: Environment, choice: &HomeChoice, listener: HomeListener) -> Result<Environment> {
    let project = environment.project.clone();
    environment.ensure_home(choice, &|repo| list_target_tips(project.as_ref(), repo), listener)
}

/// Returns the project that [`write_state`] would write to.
pub fn predict_project(environment: &Environment) -> Result<Project> {
    environment.predict_project(&|repo| list_target_tips(environment.project.as_ref(), repo))
}

/// Runs `write`, which may be the project's first write, after creating the default home if there is none. If `write`
/// fails and leaves that home unused, the home and its branch are deleted again.
pub fn write_state<T>(
    environment: Environment,
    listener: HomeListener,
    write: impl FnOnce(&Environment) -> Result<T>,
) -> Result<T> {
    let Some(repo) = environment.find_state_branch_repo()? else {
        return write(&environment.ensure_remote_state(listener)?);
    };
    let lock = lock_home_writers(&repo)?;
    let new_home = RefCell::new(None);
    let defer_new_home = |event: &HomeEvent| match event {
        HomeEvent::Activated(home) => drop(new_home.replace(Some(home.clone()))),
        other_event => listener(other_event),
    };
    let environment = environment.ensure_state_checkout(listener)?;
    let has_home = repo.read_state_home().is_some_and(|state| {
        state.checkout.and_then(|checkout| checkout.work_dir).as_deref()
            == environment.project.as_ref().map(Project::root)
    });
    let environment =
        if has_home { environment } else { ensure_home(environment, &HomeChoice::Default, &defer_new_home)? };
    let result = write(&environment);
    if let Some(home) = new_home.take() {
        // Cleanup errors are ignored, so that the error of `write` is reported.
        let is_deleted = result.is_err()
            && fs2::FileExt::try_lock_exclusive(&lock).is_ok()
            && environment.delete_unused_home(&home).unwrap_or(false);
        if !is_deleted {
            listener(&HomeEvent::Activated(home));
        }
    }
    result
}

/// Acquires the shared lock that every command holds while it may create or populate home. Deleting an unused home
/// requires the lock exclusively.
pub fn lock_home_writers(repo: &Repo) -> Result<File> {
    let lock_directory = Dir::from_root(repo.get_state_dir().join("home-writers"));
    lock_directory.create()?;
    let lock = File::open(lock_directory.path()).with_path("lock", lock_directory.path())?;
    fs2::FileExt::lock_shared(&lock).with_path("lock", lock_directory.path())?;
    Ok(lock)
}

/// Returns the tips of the target branch, or of every remote-tracking branch if the target cannot be determined.
fn list_target_tips(project: Option<&Project>, repo: &Repo) -> Result<Vec<ObjectId>> {
    let settings = project.map(|project| project.load_settings(Some(repo))).transpose()?.unwrap_or_default();
    Ok(match Target::find(repo, &settings) {
        Ok(target) => target.local_tip.into_iter().chain(target.upstream_tip).collect(),
        Err(_) => repo.list_refs("refs/remotes/")?.into_iter().map(|(_, tip)| tip).collect(),
    })
}
