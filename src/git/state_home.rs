//! The worktree of a state branch: the pointer to it, and its creation and deletion.
//!
//! Creation registers the worktree with the lock reason [`INCOMPLETE_REASON`], checks out its files, and then writes
//! [`HOME_MARKER`]. A worktree without the marker is never active.

use std::fs;
use std::path::{Path, PathBuf};

use gix::discover::path::from_plain_file;

use super::command::GitCommand;
use super::worktrees::register_worktree;
use super::{BranchName, ObjectId, Repo, RepoPaths, WorktreeEntry, parse_object_id};
use crate::document::sharing::TreeEntries;
use crate::document::{Dir, remove_file_if_present, replace_file, sharing};
use crate::error::{PathContext, Result};

/// A file in the state directory that contains the state branch, then the id of its worktree entry.
const POINTER_FILE: &str = "state-branch";

/// The marker file in the git dir of the home worktree. The id in the pointer is not sufficient, because git reuses
/// the id of a removed worktree for a new worktree with the same name.
const HOME_MARKER: &str = "internos-home";

const INCOMPLETE_REASON: &str = "git internos has not finished checking out the state branch";

const COMPLETE_REASON: &str = "git internos keeps the project's state files here";

/// The state branch that contains the project's files.
#[derive(Clone, Debug)]
pub struct StateHome {
    pub branch: BranchName,
    /// The worktree of the state branch. `None` if that worktree is missing or its links are broken.
    pub checkout: Option<RepoPaths>,
}

impl RepoPaths {
    /// Reads the pointer file, which sandboxed agents can write. Without a state branch, the cost is one failed `open`.
    pub fn read_state_home(&self) -> Option<StateHome> {
        let pointer = fs::read_to_string(self.get_state_dir().join(POINTER_FILE)).ok()?;
        let (branch, id) = pointer.trim_end().split_once('\n').filter(|(_, id)| !id.contains('/'))?;
        let git_dir = self.common_dir.join("worktrees").join(id);
        let find_checkout = || {
            let dot_git = git_dir.join(from_plain_file(&git_dir.join("gitdir"))?.ok()?);
            let paths = Self::from_dir(&dot_git.parent()?.canonicalize().ok()?).ok()??;
            (paths.git_dir == git_dir && git_dir.join(HOME_MARKER).exists()).then_some(paths)
        };
        let checkout = find_checkout();
        // All users of a shared repository write to the same home checkout, so `core.sharedRepository` applies to it.
        checkout.iter().filter_map(|home| home.work_dir.as_ref()).for_each(|root| self.register_shared_root(root));
        Some(StateHome { branch: branch.parse().ok()?, checkout })
    }

    /// Whether the worktree entry `id` is a completely created home, regardless of the pointer file.
    pub fn has_home_entry(&self, id: &str) -> bool {
        self.common_dir.join("worktrees").join(id).join(HOME_MARKER).exists()
    }

    /// The entries under `worktrees/` whose creation as home was interrupted. Git may not have written all their files.
    pub fn list_incomplete_home_entries(&self) -> Result<Vec<PathBuf>> {
        let worktrees_dir = Dir::from_root(self.common_dir.join("worktrees"));
        let git_dirs = worktrees_dir.list_entries()?.into_iter().map(|(id, _)| worktrees_dir.path().join(id));
        Ok(git_dirs.filter(|git_dir| has_incomplete_reason(git_dir) && !git_dir.join(HOME_MARKER).exists()).collect())
    }
}

impl WorktreeEntry {
    /// Whether this worktree is the home on a state branch, including a home whose creation is incomplete.
    pub fn is_state_home(&self) -> bool {
        self.is_complete_home() || has_incomplete_reason(&self.git_dir)
    }

    pub fn is_complete_home(&self) -> bool {
        self.git_dir.join(HOME_MARKER).exists()
    }

    /// Whether the worktree's index exists. Git writes the index after the last file of a checkout.
    pub fn has_index(&self) -> bool {
        self.git_dir.join("index").exists()
    }

    /// Makes this worktree the home of the repository's state files.
    pub fn activate_home(&self, branch: &BranchName) -> Result<()> {
        let id = self.git_dir.file_name().unwrap_or_default().to_string_lossy();
        Dir::from_root(&self.git_dir).write_new(HOME_MARKER, "")?;
        self.write_lock_reason(COMPLETE_REASON)?;
        Dir::from_root(self.to_repo().get_state_dir()).edit(POINTER_FILE, |_| Ok(format!("{branch}\n{id}\n"))).map(drop)
    }

    /// Reverts [`Self::activate_home`]. The worktree is then an incomplete home.
    pub fn deactivate_home(&self) -> Result<()> {
        remove_file_if_present(&self.to_repo().get_state_dir().join(POINTER_FILE))?;
        self.write_lock_reason(INCOMPLETE_REASON)?;
        remove_file_if_present(&self.git_dir.join(HOME_MARKER))
    }

    fn write_lock_reason(&self, reason: &str) -> Result<()> {
        replace_file(&self.git_dir.join("locked"), format!("{reason}\n").as_bytes(), None)
    }
}

fn has_incomplete_reason(git_dir: &Path) -> bool {
    fs::read_to_string(git_dir.join("locked")).is_ok_and(|reason| reason.trim_end() == INCOMPLETE_REASON)
}

/// Checks out all of `branch` at `path`, without hooks. The worktree is inactive until
/// [`WorktreeEntry::activate_home`] is called.
pub fn check_out_home(repo: &Repo, path: &Path, branch: &BranchName) -> Result<WorktreeEntry> {
    let entry = register_worktree(repo, path, branch, INCOMPLETE_REASON)?;
    // Git copies the sparse patterns of the code checkout, which would exclude state files.
    remove_file_if_present(&entry.git_dir.join("info/sparse-checkout"))?;
    let read_tree_args = ["-c", "core.hooksPath=/dev/null", "read-tree", "--no-recurse-submodules", "--reset", "-u"];
    entry.to_repo().build_command().args(read_tree_args).arg("HEAD").run()?;
    // Git would create this file with the first committer's umask, and then fail for every other user.
    Dir::from_root(&entry.git_dir).write_new("COMMIT_EDITMSG", "")?;
    repo.register_shared_root(path);
    sharing::share_tree(path, TreeEntries::All);
    Ok(entry)
}

/// Whether git would ignore one of the relative `paths` in a checkout whose only `.gitignore` contains `rules`.
pub fn is_any_path_ignored_with(repo: &Repo, rules: &[u8], paths: &[&str]) -> Result<bool> {
    let parent = repo.get_state_dir();
    let checkout =
        tempfile::Builder::new().prefix("ignore-rules-").tempdir_in(&parent).with_path("write in", &parent)?;
    fs::write(checkout.path().join(".gitignore"), rules).with_path("write in", checkout.path())?;
    let git =
        GitCommand::in_dir(checkout.path()).env("GIT_DIR", &repo.common_dir).env("GIT_WORK_TREE", checkout.path());
    Ok(git.args(["check-ignore", "--no-index", "--"]).args(paths).read_optional_stdout()?.is_some())
}

/// Creates `branch` at a root commit that contains `files`, given as name and content.
pub fn create_root_commit(
    repo: &Repo,
    branch: &BranchName,
    files: &[(&str, Vec<u8>)],
    message: &str,
) -> Result<ObjectId> {
    let mut tree_listing = String::new();
    for (name, content) in files {
        let blob =
            repo.build_command().args(["hash-object", "-w", "--stdin"]).with_input(content.clone()).read_stdout()?;
        tree_listing.push_str(&format!("100644 blob {blob}\t{name}\n"));
    }
    let tree = repo.build_command().arg("mktree").with_input(tree_listing).read_stdout()?;
    let mut commit = repo.build_command().args(["commit-tree", "-m", message, &tree]);
    // Writing a state file must not depend on `user.name`, and this commit contains none of the user's work.
    for role in ["AUTHOR", "COMMITTER"] {
        if repo.build_command().arg("var").arg(format!("GIT_{role}_IDENT")).run().is_err() {
            commit = commit.env(&format!("GIT_{role}_NAME"), "git internos").env(&format!("GIT_{role}_EMAIL"), "");
        }
    }
    let id = parse_object_id(&commit.read_stdout()?)?;
    repo.compare_and_swap_ref(&branch.to_ref(), None, id, message).map(|()| id)
}
