//! Detects changes and unpushed commits in submodules, regardless of their `ignore` settings.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use super::{ChangeKind, StatusChange, WorkingTreeStatus, compute_status};
use crate::error::{Error, PathContext, Result, ignore_not_found};
use crate::git::command::GitCommand;
use crate::git::config::read_core_worktree;
use crate::git::{BString, ObjectId, Repo, RepoPaths, abbreviate_id, as_path, parse_object_id};
use crate::text::format_truncated_list;

/// A submodule with commits or stashes that exist neither on a remote nor in the primary checkout's submodule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnpushedSubmodule {
    /// The path of the submodule's git dir, relative to `modules/` if the git dir is below that directory.
    pub name: PathBuf,
    pub commits: Vec<ObjectId>,
}

impl fmt::Display for UnpushedSubmodule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let commits = format_truncated_list(self.commits.iter().copied().map(abbreviate_id));
        write!(f, "the submodule {} has commits or stashes that exist nowhere else: {commits}", self.name.display())
    }
}

/// The changes in the submodules of `status`, at any depth, with paths relative to the root of `repo`.
pub fn list_submodule_changes(repo: &Repo, status: &WorkingTreeStatus) -> Result<Vec<StatusChange>> {
    let mut changes = Vec::new();
    for (path, recorded_commit) in &status.submodules {
        let submodule = open_submodule(repo, path)?;
        let head = submodule.read_head()?.id;
        if head != Some(*recorded_commit) || submodule.find_unfinished_operation()?.is_some() {
            changes.push(StatusChange { kind: ChangeKind::Modified, path: path.clone() });
        }
        let submodule_status = compute_status(&submodule, head)?;
        let nested_changes =
            list_submodule_changes(&submodule, &submodule_status)?.into_iter().chain(submodule_status.changes);
        changes.extend(
            nested_changes
                .map(|change| StatusChange { path: [path, &b"/"[..], &change.path].concat().into(), ..change }),
        );
    }
    Ok(changes)
}

/// The submodules of `repo`, including deinitialized ones, whose stashes or commits exist nowhere else.
pub fn find_unpushed_submodule_commits(repo: &Repo, status: &WorkingTreeStatus) -> Result<Vec<UnpushedSubmodule>> {
    let mut git_dirs = list_module_git_dirs(&repo.git_dir.join("modules"))?;
    for (path, _) in &status.submodules {
        git_dirs.push(open_submodule(repo, path)?.git_dir.clone());
    }
    git_dirs.sort();
    git_dirs.dedup();
    let mut submodules = Vec::new();
    for git_dir in git_dirs {
        let module_name = git_dir.strip_prefix(repo.git_dir.join("modules")).ok();
        let name = module_name.unwrap_or(&git_dir).to_owned();
        let primary_module = module_name.map(|module_name| repo.common_dir.join("modules").join(module_name));
        // Set `GIT_WORK_TREE`, because the submodule's `core.worktree` may point to a deleted directory.
        let git = GitCommand::in_dir(&git_dir).env("GIT_DIR", &git_dir).env("GIT_WORK_TREE", &git_dir);
        let stdout = git
            .args(["rev-list", "--ignore-missing", "--branches", "HEAD", "refs/stash"])
            .args(list_abandoned_commits(&git_dir)?)
            .args(["--not", "--remotes"])
            .read_stdout()?;
        let mut unpushed_commits = stdout.lines().map(parse_object_id).collect::<Result<Vec<_>>>()?;
        let primary_module = primary_module.filter(|primary_module| primary_module.is_dir());
        if let Some(primary_module) = primary_module.or_else(|| find_embedded_primary_module(repo, &git_dir)) {
            let primary_module = Repo::from(RepoPaths::new(primary_module, None)?);
            unpushed_commits.retain(|commit| !primary_module.has_object(*commit).unwrap_or(false));
        }
        if !unpushed_commits.is_empty() {
            submodules.push(UnpushedSubmodule { name, commits: unpushed_commits });
        }
    }
    Ok(submodules)
}

/// The git dir of the primary checkout's copy of the submodule with `git_dir`, found by its path. `git submodule add`
/// leaves the git dir of an existing clone in that clone.
fn find_embedded_primary_module(repo: &Repo, git_dir: &Path) -> Option<PathBuf> {
    let work_dir = read_core_worktree(git_dir)?;
    let primary_dir = repo.get_primary().work_dir?.join(repo.to_relative_path(&work_dir)?).canonicalize().ok()?;
    let primary_git_dir = RepoPaths::from_dir(&primary_dir).ok()??.common_dir;
    (primary_git_dir != git_dir).then_some(primary_git_dir)
}

fn open_submodule(repo: &Repo, path: &BString) -> Result<Repo> {
    let dir = repo.require_work_dir()?.join(as_path(path));
    let paths = RepoPaths::from_dir(&dir)?
        .ok_or_else(|| Error::failed(format!("the .git of the submodule {path} is not a git directory")))?;
    Ok(paths.into())
}

/// The commits that HEAD pointed to before a checkout, as when `git submodule update` abandons a detached HEAD. Any
/// command may have created them: a commit, cherry-pick, merge or rebase. A commit that first appears in the reflog
/// through a clone or checkout is skipped, since `git submodule update` can fetch one that no remote branch contains.
fn list_abandoned_commits(git_dir: &Path) -> Result<Vec<String>> {
    let log = Repo::from(RepoPaths::new(git_dir.to_owned(), None)?).read_reflog("HEAD")?;
    let mut first_messages = HashMap::new();
    let mut commits = Vec::new();
    for [entry, next_entry] in log.array_windows() {
        let first_message = first_messages.entry(entry.id).or_insert(&entry.message);
        let is_fetched = first_message.starts_with("clone") || first_message.starts_with("checkout");
        if !is_fetched && next_entry.message.starts_with("checkout") {
            commits.push(entry.id.to_string());
        }
    }
    Ok(commits)
}

/// The git dirs below `modules`. A submodule's name may contain slashes, and submodules may be nested.
fn list_module_git_dirs(modules: &Path) -> Result<Vec<PathBuf>> {
    let mut git_dirs = Vec::new();
    let mut stack = vec![modules.to_owned()];
    while let Some(dir) = stack.pop() {
        if dir.join("HEAD").is_file() {
            stack.push(dir.join("modules"));
            git_dirs.push(dir);
        } else {
            stack.extend(list_subdirectories(&dir)?);
        }
    }
    Ok(git_dirs)
}

fn list_subdirectories(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries = ignore_not_found(std::fs::read_dir(dir)).with_path("list", dir)?;
    let entries = entries.into_iter().flatten().flatten();
    Ok(entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()).collect())
}
