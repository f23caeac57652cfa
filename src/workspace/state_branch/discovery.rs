//! Finding a state branch among the refs that the repository has.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{DEFAULT_BRANCH, STATE_BRANCH};
use crate::document::encoding;
use crate::document::write_cache_file;
use crate::error::{Error, Result};
use crate::git::{self, BranchName, ObjectId, Repo};
use crate::settings::{Settings, TEAM_SETTINGS_FILE};
use crate::text::{format_truncated_list, quote_for_shell};
use crate::workspace::{Environment, Project, TARGET};

/// A file whose modification time is the time of the last search that found no state branch.
const SEARCH_CACHE_FILE: &str = "state-branch-searched";

/// A local state branch that shares no history with the remote branch of the same name.
#[derive(Clone, Debug)]
pub struct UnrelatedStateBranch {
    pub branch: BranchName,
    /// The short name of the remote branch, such as `origin/internos-state`.
    pub remote_branch: String,
    pub home: PathBuf,
}

impl UnrelatedStateBranch {
    pub fn format_merge_command(&self) -> String {
        format!(
            "git -C {} merge --allow-unrelated-histories {}",
            quote_for_shell(&self.home),
            quote_for_shell(&self.remote_branch)
        )
    }
}

impl Environment {
    /// The local state branch, if it has no merge base with the last fetched tip of the remote's state branch.
    pub fn find_unrelated_state(&self) -> Result<Option<UnrelatedStateBranch>> {
        let Some((project, repo)) = self.find_root_project()? else { return Ok(None) };
        let Some(branch) = project.get_state_branch() else { return Ok(None) };
        let tips = (repo.resolve_ref(&branch.to_ref())?, find_fetched_branch(&repo, &branch)?);
        let (Some(local_tip), Some((remote_tip, remote))) = tips else { return Ok(None) };
        let remote_branch = format!("{remote}/{branch}");
        if repo.find_merge_base(local_tip, remote_tip)?.is_some() {
            return Ok(None);
        }
        // A shallow boundary in either history may hide the merge base.
        for shallow_commit in repo.list_shallow_commits()? {
            if repo.is_ancestor(shallow_commit, local_tip)? || repo.is_ancestor(shallow_commit, remote_tip)? {
                return Ok(None);
            }
        }
        Ok(Some(UnrelatedStateBranch { branch, remote_branch, home: project.root().to_owned() }))
    }

    /// Whether `repo`, which has no pointer to a home, has a state branch. The refs are read only after a fetch.
    pub(super) fn has_new_state_branch(&self, repo: &Repo) -> Result<bool> {
        let cache_path = repo.get_state_dir().join(SEARCH_CACHE_FILE);
        let fetch_time = self.get_last_fetch_time(repo);
        let is_cache_stale = fetch_time.is_some() && fetch_time >= get_modification_time(&cache_path);
        if !is_cache_stale && !repo.has_home_entry(DEFAULT_BRANCH) {
            return Ok(false);
        }
        let is_found = find_state_branch(repo)?.is_some();
        if !is_found {
            // The file is only a cache, so ignore a write error.
            let _ = write_cache_file(&cache_path, "none\n");
        }
        Ok(is_found)
    }

    /// The time of the last clone or fetch. `None` if `repo` was neither cloned nor fetched into.
    pub(super) fn get_last_fetch_time(&self, repo: &Repo) -> Option<SystemTime> {
        let worktree_fetch_head = self
            .repo
            .iter()
            .filter(|checkout| checkout.is_linked())
            .map(|checkout| checkout.git_dir.join("FETCH_HEAD"));
        let files = ["FETCH_HEAD", "packed-refs", "reftable"].map(|name| repo.common_dir.join(name));
        files.into_iter().chain(worktree_fetch_head).filter_map(|path: PathBuf| get_modification_time(&path)).max()
    }
}

pub(super) fn get_modification_time(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

/// The branch that the home pointer names, else the only branch whose `.internos` marks it as a state branch.
pub(super) fn find_state_branch(repo: &Repo) -> Result<Option<BranchName>> {
    if let Some(state) = repo.read_state_home() {
        return Ok(Some(state.branch));
    }
    let mut branches = list_state_branches(repo)?;
    if branches.len() > 1 {
        return Err(Error::refused(format!(
            "the repository has several state branches: {}",
            format_truncated_list(&branches)
        ))
        .with_hint("choose one with `git internos init --state-branch BRANCH`"));
    }
    Ok(branches.pop())
}

/// The remotes to search for a state branch: `origin` or the only remote, then the one that `internos.target` names.
pub(super) fn list_state_remotes(repo: &Repo) -> Result<Vec<String>> {
    let (main_remote, mut other_remotes) = (repo.find_main_remote()?, repo.list_remotes()?);
    other_remotes.retain(|remote| Some(remote) != main_remote.as_ref());
    // An invalid settings file is reported by the commands that need it.
    let settings = (!other_remotes.is_empty())
        .then(|| Project::from_root(&repo.get_top_dir()).load_settings(Some(repo)).ok())
        .flatten();
    let target = settings.as_ref().and_then(|settings| settings.get_string(&TARGET)).unwrap_or_default();
    other_remotes.retain(|remote| target.starts_with(&format!("{remote}/")));
    Ok(main_remote.into_iter().chain(other_remotes).collect())
}

/// The fetched tip of `branch` and its remote: the first of [`list_state_remotes`] from which `branch` was fetched.
pub(super) fn find_fetched_branch(repo: &Repo, branch: &BranchName) -> Result<Option<(ObjectId, String)>> {
    for remote in list_state_remotes(repo)? {
        if let Some(tip) = repo.resolve_ref(&format!("refs/remotes/{remote}/{branch}"))? {
            return Ok(Some((tip, remote)));
        }
    }
    Ok(None)
}

/// The local state branches and those of [`list_state_remotes`]. Other remotes, such as forks, are ignored.
pub(super) fn list_state_branches(repo: &Repo) -> Result<Vec<BranchName>> {
    let remote_prefixes = list_state_remotes(repo)?.into_iter().map(|name| format!("refs/remotes/{name}/"));
    let mut branches = Vec::new();
    for prefix in remote_prefixes.chain(["refs/heads/".to_owned()]) {
        // Ignore errors from a corrupt branch.
        for (name, tip) in repo.list_refs(&prefix).unwrap_or_default() {
            let branch = name[prefix.len()..].parse().ok();
            branches.extend(branch.filter(|branch| is_state_branch(repo, tip, branch).unwrap_or(false)));
        }
    }
    branches.sort();
    branches.dedup();
    Ok(branches)
}

/// Whether the `.internos` file at `tip` sets `internos.stateBranch` to `branch`.
pub(super) fn is_state_branch(repo: &Repo, tip: ObjectId, branch: &BranchName) -> Result<bool> {
    let Some(blob) = find_file(repo, tip, TEAM_SETTINGS_FILE)? else { return Ok(false) };
    repo.ensure_blob(blob)?;
    if repo.read_blob_size(blob)? > 1 << 20 {
        return Ok(false);
    }
    let entries =
        git::parse_settings(&encoding::decode_text_lossy(repo.read_blob(blob)?), Path::new(TEAM_SETTINGS_FILE))?;
    Ok(Settings { user_entries: Vec::new(), team_entries: entries }.get_string(&STATE_BRANCH) == Some(branch.as_str()))
}

/// The blob of the regular file `name` in the root of `commit`.
pub(super) fn find_file(repo: &Repo, commit: ObjectId, name: &str) -> Result<Option<ObjectId>> {
    Ok(repo
        .find_tree_entry(repo.read_tree_id(commit)?, name.into())?
        .filter(git::TreeEntry::is_file)
        .map(|entry| entry.id))
}
