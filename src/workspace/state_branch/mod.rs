//! Selecting a project's home: the code checkout, or the worktree of a branch that contains only the state files.
//!
//! The branch's name is stored in its own `.internos` file, so a clone finds it without any commit to the main branch.

mod branch;
mod checkout;
mod discovery;
mod event;
mod in_tree;
mod migration;
mod remote;

use self::discovery::{find_state_branch, list_state_branches};
use super::{Environment, Project};
use crate::document::Dir;
use crate::error::{Error, Result};
use crate::git::{BranchName, ObjectId, Repo, RepoPaths};
use crate::settings::SettingKey;

pub use discovery::UnrelatedStateBranch;
pub use event::{ActivatedHome, HomeEvent, HomeListener, HomeOrigin};
pub use migration::OldCopies;
pub use remote::REMOTE_TIMEOUT;

pub const STATE_BRANCH: SettingKey =
    SettingKey::new("internos.stateBranch", "", "The name of the state branch that contains this .internos file.");

pub const IN_TREE: SettingKey = SettingKey::new(
    "internos.inTree",
    "false",
    "Whether a new project keeps its state files in the primary checkout, with no state branch. `init --in-tree` sets it.",
);

const DEFAULT_BRANCH: &str = "internos-state";

/// The requested location of the state files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HomeChoice {
    /// The current location of the state files; for a new project, the default state branch.
    Default,
    InTree,
    StateBranch(BranchName),
}

/// Lists the tips of the branch that work is merged into, which a higher layer determines.
pub type TargetTipLister<'a> = &'a dyn Fn(&Repo) -> Result<Vec<ObjectId>>;

impl Environment {
    /// Returns this environment with home on the state branch, if one was cloned or fetched. It never creates a new
    /// state branch or contacts the remote, and usually costs a few `stat` calls.
    pub fn ensure_state_checkout(self, listener: HomeListener) -> Result<Self> {
        let Some((project, repo)) = self.find_root_project()? else { return Ok(self) };
        let state_home = repo.read_state_home();
        if let Some(checkout) = state_home.as_ref().and_then(|state_home| state_home.checkout.as_ref()) {
            // Another process may have created the home checkout since this environment was discovered.
            let is_current = checkout.work_dir.as_deref() == Some(project.root());
            return if is_current { Ok(self) } else { self.rediscover_project() };
        }
        if state_home.is_none() && !self.has_new_state_branch(&repo)? {
            return Ok(self);
        }
        Ok(self.check_out_state_branch(&repo, listener)?.unwrap_or(self))
    }

    /// Checks out the repository's state branch as home, unless that would hide changes to in-tree state files.
    fn check_out_state_branch(&self, repo: &Repo, listener: HomeListener) -> Result<Option<Self>> {
        let (project, home_lock, lock_directory) =
            (self.get_project()?, get_relocation_lock(repo), get_creation_lock(repo));
        let _home_lock = home_lock.as_ref().map(Dir::lock).transpose()?;
        let _lock = lock_directory.lock()?;
        let Some(branch) = find_state_branch(repo)?.filter(|branch| !is_primary_on(repo, branch)) else {
            return Ok(None);
        };
        if repo.read_state_home().is_none() && migration::has_unshared_state(project)? {
            let root = project.root().display();
            return Err(Error::refused(format!(
                "the project's files have moved to the branch `{branch}`, but {root} has uncommitted or unpushed changes to them"
            ))
            .with_hint("run `git internos init` to use that branch, then copy the changes that you need"));
        }
        self.ensure_home_checkout(project, repo, &branch, listener).map(Some)
    }

    /// Returns this environment with home at the location that `choice` specifies. The state branch is fetched, created
    /// and checked out as needed.
    pub fn ensure_home(self, choice: &HomeChoice, list_tips: TargetTipLister, listener: HomeListener) -> Result<Self> {
        let Some((project, repo)) = self.find_root_project()? else {
            let HomeChoice::StateBranch(branch) = choice else { return Ok(self) };
            let root = self.get_project()?.root().display();
            return Err(Error::failed(format!(
                "{root} is not the root of a git repository, so the state branch `{branch}` cannot be created"
            ))
            .with_hint("run `git init` there, or omit --state-branch"));
        };
        let (home_lock, lock_directory) = (get_relocation_lock(&repo), get_creation_lock(&repo));
        let _home_lock = home_lock.as_ref().map(Dir::lock).transpose()?;
        let _lock = lock_directory.lock()?;
        match self.select_state_branch(&repo, choice, list_tips, listener)? {
            Some(branch) => self.ensure_home_checkout(project, &repo, &branch, listener),
            None => Ok(self),
        }
    }

    /// The project that [`Self::ensure_home`] would produce by default, based on local refs. Nothing is written.
    pub fn predict_project(&self, list_tips: TargetTipLister) -> Result<Project> {
        match self.find_root_project()? {
            Some((project, repo))
                if repo.read_state_home().is_none()
                    && !self.load_settings()?.get_bool(&IN_TREE)?
                    && self.is_new_project(&repo, list_tips)? =>
            {
                let path = self.get_home_path(&DEFAULT_BRANCH.parse()?)?;
                Ok(Project { dir: Dir::from_root(path), layout_root: project.layout_root.clone() })
            }
            _ => self.get_project().cloned(),
        }
    }

    /// The repository whose home is on a state branch, or may be moved to one by the next write.
    pub fn find_state_branch_repo(&self) -> Result<Option<Repo>> {
        let Some((_, repo)) = self.find_root_project()? else { return Ok(None) };
        Ok((repo.read_state_home().is_some() || !self.has_in_tree_files()?).then_some(repo))
    }

    /// Records `init --in-tree`, so that no state branch is created while the files are stashed or on another branch.
    pub fn save_in_tree_setting(&self) -> Result<()> {
        self.find_root_project()?.map_or(Ok(()), |(_, repo)| repo.add_config(IN_TREE.name, "true"))
    }

    /// The branch that home must be on, or `None` for the code checkout.
    fn select_state_branch(
        &self,
        repo: &Repo,
        choice: &HomeChoice,
        list_tips: TargetTipLister,
        listener: HomeListener,
    ) -> Result<Option<BranchName>> {
        let requested_branch = if let HomeChoice::StateBranch(branch) = choice { Some(branch) } else { None };
        let find_existing_branch = |repo: &Repo| match requested_branch {
            Some(branch) if repo.read_state_home().is_none() && list_state_branches(repo)?.contains(branch) => {
                Ok(Some(branch.clone()))
            }
            _ => find_state_branch(repo),
        };
        let mut existing_branch = find_existing_branch(repo)?;
        let is_new = existing_branch.is_none() && self.is_new_project(repo, list_tips)?;
        if existing_branch.is_none() && (is_new || requested_branch.is_some()) {
            match self.fetch_remote_state(repo, choice, listener) {
                Ok(()) => existing_branch = find_existing_branch(&repo.get_primary().into())?,
                Err(error) if requested_branch.is_some() => listener(&HomeEvent::RemoteUnreachable(error)),
                Err(error) => return Err(error),
            }
        }
        match (existing_branch, choice) {
            (Some(existing_branch), _)
                if *choice != HomeChoice::Default && requested_branch != Some(&existing_branch) =>
            {
                let flag = if requested_branch.is_some() { "--state-branch" } else { "--in-tree" };
                Err(Error::refused(format!("the project's files are already on the branch `{existing_branch}`"))
                    .with_hint(format!("run `git internos init` without {flag}")))
            }
            (Some(existing_branch), _) => Ok(Some(existing_branch).filter(|branch| !is_primary_on(repo, branch))),
            (None, HomeChoice::Default) if is_new && !self.load_settings()?.get_bool(&IN_TREE)? => {
                DEFAULT_BRANCH.parse().map(Some)
            }
            (None, HomeChoice::StateBranch(branch)) if !is_new => {
                migration::ensure_current_state(self.get_project()?, &list_tips(repo)?).map(|()| Some(branch.clone()))
            }
            (None, _) => Ok(requested_branch.cloned()),
        }
    }

    /// The project and its primary checkout, if the project is at the root of a repository.
    fn find_root_project(&self) -> Result<Option<(&Project, Repo)>> {
        let Some(project) = &self.project else { return Ok(None) };
        let repo = match self.repo.as_ref().filter(|repo| repo.get_top_dir() == project.layout_root) {
            Some(repo) => Some(repo.get_primary()),
            None => RepoPaths::from_dir(&project.layout_root)?.filter(|paths| !paths.is_linked()),
        };
        Ok(repo.map(|repo| (project, repo.into())))
    }
}

/// The directory whose lock is held while home is selected, created or deleted.
fn get_creation_lock(repo: &Repo) -> Dir {
    Dir::from_root(repo.get_state_dir().join("home-creation"))
}

/// The home lock, if home may move out of the code checkout. It excludes writers from the start of copying the state
/// files until the new home is activated, and is acquired before the creation lock.
fn get_relocation_lock(repo: &Repo) -> Option<Dir> {
    repo.read_state_home().is_none().then(|| repo.get_home_lock_dir())
}

/// Whether `primary` has `branch` checked out. A clone of only the state branch needs no second checkout.
fn is_primary_on(primary: &Repo, branch: &BranchName) -> bool {
    primary.work_dir.is_some() && primary.find_working_branch().as_ref() == Some(branch)
}
