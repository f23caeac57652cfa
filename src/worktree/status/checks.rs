//! The checks that determine one worktree's verdict.

use std::path::{Path, PathBuf};

use super::WorktreeStatus;
use super::reason::Verdict;
use super::reason::{PathState, StatusReason};
use super::usage::{CheckoutUsage, ProcessSnapshot, UsageByCheckout, UsageProvider};
use crate::document::file_tree;
use crate::error::{Error, Result};
use crate::git::{self, BranchName, ChangeKind, ObjectId, Repo, RepoPaths, WorkingTreeStatus, WorktreeEntry};
use crate::workspace::CodeRepo;
use crate::workspace::WorktreeDir;
use crate::worktree::cache::HistoryCache;
use crate::worktree::merge_status::{MergeStatus, MergeStatusChecker};
use crate::worktree::metadata::WorktreeMetadata;
use crate::worktree::{PROTECT_SETTING, Target, Worktree, WorktreeManager, WorktreeScope};

/// Checks the worktrees of one repository.
pub(in crate::worktree) struct StatusChecker<'a> {
    home: &'a Path,
    worktree_dir: &'a WorktreeDir,
    processes: &'a ProcessSnapshot,
    usage_provider: UsageProvider<'a>,
    /// The result of `usage_provider` when this checker was created.
    initial_usage: Result<UsageByCheckout>,
    pub cache: HistoryCache,
    target: Result<Target>,
    /// If set, overrides the destination of every worktree.
    pub destination_override: Option<Target>,
    protected_branches: globset::GlobSet,
    pull_requests: Vec<(String, ObjectId)>,
    stash_messages: Vec<String>,
    /// The worktrees of every repository of the project.
    all_worktrees: Vec<Worktree>,
}

impl<'a> StatusChecker<'a> {
    pub fn new(
        manager: &'a WorktreeManager,
        code_repo: &'a CodeRepo,
        processes: &'a ProcessSnapshot,
        usage_provider: UsageProvider<'a>,
        cache: HistoryCache,
    ) -> Result<Self> {
        let settings = manager.read_settings(&code_repo.repo)?;
        let all_worktrees = manager.list_worktrees(WorktreeScope::All)?;
        let checkouts = all_worktrees.iter().map(|worktree| (*worktree.git_entry.to_repo()).clone());
        let repo_checkouts: Vec<RepoPaths> =
            checkouts.filter(|checkout| checkout.common_dir == code_repo.repo.common_dir).collect();
        Ok(Self {
            initial_usage: usage_provider(&repo_checkouts),

            home: manager.project.root(),
            worktree_dir: &manager.worktree_dir,
            processes,
            usage_provider,
            cache,
            target: Target::find(&code_repo.repo, &settings),
            destination_override: None,
            protected_branches: settings.get_globs(&PROTECT_SETTING)?,
            pull_requests: git::pull_requests::list_heads(&code_repo.repo)?,
            stash_messages: code_repo.repo.read_reflog("refs/stash")?.into_iter().map(|stash| stash.message).collect(),
            all_worktrees,
        })
    }

    /// Runs every check that does not read the worktree's files.
    pub fn run_quick_checks(&self, repo: &Repo, worktree: Worktree) -> WorktreeStatus {
        let git_entry = worktree.git_entry.clone();
        let created_at = git::read_worktree_creation_time(&git_entry.git_dir);
        let mut status = WorktreeStatus {
            repo: worktree.repo.clone(),
            name: worktree.get_name(),
            path: git_entry.path.clone(),
            branch: None,
            head: None,
            verdict: Verdict::Unknown,
            reasons: Vec::new(),
            target: None,
            landed_by: None,
            is_dirty: None,
            ahead_count: None,
            behind_count: None,
            workstream: None,
            created_at: created_at.and_then(|time| time.try_into().ok()),
            worktree,
            changes: Vec::new(),
            metadata: WorktreeMetadata::read(&git_entry.git_dir),
        };
        if let Err(error) = self.check_history(repo, &git_entry, &mut status) {
            status.add_reason(StatusReason::MergeCheckFailed(error));
        }
        if let Err(error) = self.check_usage(&git_entry, &mut status) {
            status.add_reason(StatusReason::UsageCheckFailed(error));
        }
        status
    }

    fn check_history(&self, repo: &Repo, git_entry: &WorktreeEntry, status: &mut WorktreeStatus) -> Result<()> {
        let checkout = &git_entry.to_repo();
        let head = repo.read_checkout_head(checkout)?;
        (status.branch, status.head) = (head.branch.clone(), head.id);
        let (branch, metadata) = (head.branch.as_ref(), &status.metadata);
        let recorded_destination = Target::find_recorded_target(repo, metadata, head.id)?;
        let target =
            self.destination_override.as_ref().or(recorded_destination.as_ref()).map_or(self.target.as_ref(), Ok);
        let target = target.map_err(|error| Error::failed(error.to_single_line()))?;
        status.target = Some(target.branch.clone());
        let (cache, pull_requests) = (&self.cache, &self.pull_requests);
        let merge_checker = MergeStatusChecker { repo, checkout, metadata, branch, target, cache, pull_requests };
        let is_target = |branch: &BranchName| self.target.iter().chain([target]).any(|target| target.branch == *branch);
        let protected_branch =
            branch.filter(|branch| is_target(branch) || self.protected_branches.is_match(branch.as_str()));
        let unprotected_tip = head.id.filter(|_| protected_branch.is_none());
        let merge_status = unprotected_tip.map(|tip| merge_checker.compute_merge_status(tip));
        (status.ahead_count, status.behind_count) =
            head.id.and_then(|tip| merge_checker.count_ahead_behind(tip).ok()).unzip();
        if let Some(branch) = protected_branch {
            status.add_reason(StatusReason::ProtectedBranch(branch.clone()));
            return Ok(());
        }
        let merge_status = merge_status.unwrap_or(Ok(MergeStatus::Fresh))?;
        status.landed_by = merge_status.get_method();
        status.add_reason(StatusReason::MergeStatus(merge_status));
        if let Some(count @ 1..) = branch.map(|branch| self.count_stashes(branch)) {
            status.add_reason(StatusReason::Stashes(count));
        }
        Ok(())
    }

    /// Queries the current agents, claims and sessions in `checkout`. The other checks use `initial_usage` instead.
    pub fn query_current_usage(&self, checkout: &RepoPaths) -> Result<Vec<CheckoutUsage>> {
        Ok((self.usage_provider)(std::slice::from_ref(checkout))?.into_values().flatten().collect())
    }

    fn count_stashes(&self, branch: &BranchName) -> usize {
        let prefixes = [format!("WIP on {branch}:"), format!("On {branch}:")];
        self.stash_messages.iter().filter(|message| prefixes.iter().any(|prefix| message.starts_with(prefix))).count()
    }

    fn check_usage(&self, git_entry: &WorktreeEntry, status: &mut WorktreeStatus) -> Result<()> {
        let (path, checkout) = (&git_entry.path, git_entry.to_repo());
        if let Some(lock_reason) = git_entry.read_lock_reason()? {
            status.add_reason(StatusReason::GitLock(lock_reason));
        }
        if let Some(new_path) = self.worktree_dir.find_moved_path(git_entry) {
            status.add_reason(StatusReason::ProjectMoved { git_entry: Box::new(git_entry.clone()), new_path });
            return Ok(());
        }
        if !git_entry.is_present() {
            let state = match path.symlink_metadata() {
                _ if git_entry.find_relocated_path().is_some() => PathState::Relocated,
                Ok(_) if git_entry.is_foreign() => PathState::Foreign,
                Ok(_) => PathState::Unlinked,
                Err(_) => PathState::NotFound,
            };
            status.add_reason(StatusReason::PathInvalid { git_entry: Box::new(git_entry.clone()), state });
            return Ok(());
        }
        if self.home.starts_with(path) {
            status.add_reason(StatusReason::ProjectHome);
        }
        if let Some(operation) = checkout.find_unfinished_operation()? {
            status.add_reason(StatusReason::UnfinishedOperation(operation));
        }
        let index_lock = git_entry.git_dir.join("index.lock");
        if index_lock.exists() {
            status.add_reason(StatusReason::IndexLock(index_lock));
        }
        for other_path in self.all_worktrees.iter().map(Worktree::path) {
            if other_path.as_os_str().len() > path.as_os_str().len() && other_path.starts_with(path) {
                status.add_reason(StatusReason::NestedWorktree(other_path.to_owned()));
            }
        }
        for usage in self.initial_usage.as_ref().map_err(Error::clone)?.get(&checkout.git_dir).into_iter().flatten() {
            status.add_reason(StatusReason::Usage(usage.clone()));
        }
        if let Some(usage) = self.processes.find_process_cwds(path)? {
            status.add_reason(StatusReason::Usage(usage));
        }
        Ok(())
    }

    /// Checks for uncommitted changes, using the untracked cache. Runs [`Self::check_hidden_work`] only if the verdict
    /// is still `Landed`.
    pub fn check_files(&self, repo: &Repo, status: &mut WorktreeStatus) {
        run_file_check(status, |checkout, status| {
            let tree_status = git::status::compute_cached_status(checkout, repo, status.head)?;
            check_uncommitted_changes(checkout, &tree_status, status)?;
            if status.verdict == Verdict::Landed {
                self.check_hidden_work(checkout, &tree_status, status)?;
            }
            Ok(())
        });
    }

    /// Runs every check of the worktree's files, without the untracked cache and regardless of the verdict.
    pub fn check_files_for_removal(&self, status: &mut WorktreeStatus) {
        run_file_check(status, |checkout, status| {
            let tree_status = git::status::compute_status(checkout, status.head)?;
            check_uncommitted_changes(checkout, &tree_status, status)?;
            self.check_hidden_work(checkout, &tree_status, status)
        });
    }

    /// Checks for what `git status` does not show: mounts, open files, commits in submodules and nested repositories.
    fn check_hidden_work(
        &self,
        checkout: &Repo,
        tree_status: &WorkingTreeStatus,
        status: &mut WorktreeStatus,
    ) -> Result<()> {
        let root = checkout.require_work_dir()?;
        if let Some(mount_point) = self.processes.find_mount_point(root)? {
            status.add_reason(StatusReason::MountPoint(mount_point.clone()));
            return Ok(());
        }
        if let Some(usage) = self.processes.find_file_writers(root)? {
            status.add_reason(StatusReason::Usage(usage));
        }
        for commits in git::status::find_unpushed_submodule_commits(checkout, tree_status)? {
            status.add_reason(StatusReason::UnpushedSubmoduleCommits(commits));
        }
        let untracked_changes = tree_status.changes.iter().filter(|change| change.kind == ChangeKind::Untracked);
        for path in tree_status.ignored_paths.iter().chain(untracked_changes.map(|change| &change.path)) {
            match find_nested_repository(&root.join(git::as_path(path)))? {
                Some(dir) if dir.join(".git").is_file() => status.add_reason(StatusReason::NestedLinkedCheckout(dir)),
                Some(dir) => status.add_reason(StatusReason::NestedRepository(dir)),
                None => {}
            }
        }
        Ok(())
    }
}

/// Runs `check` on the checkout of `status`, unless that is missing. An error blocks every removal mode.
fn run_file_check(status: &mut WorktreeStatus, check: impl FnOnce(&Repo, &mut WorktreeStatus) -> Result<()>) {
    if status.verdict != Verdict::Missing
        && let Err(error) = check(&status.worktree.git_entry.to_repo(), status)
    {
        status.add_reason(StatusReason::FileCheckFailed(error));
    }
}

fn check_uncommitted_changes(
    checkout: &Repo,
    tree_status: &WorkingTreeStatus,
    status: &mut WorktreeStatus,
) -> Result<()> {
    status.changes = git::status::list_submodule_changes(checkout, tree_status)?;
    status.changes.extend(tree_status.changes.iter().cloned());
    status.changes.sort();
    status.is_dirty = Some(!status.changes.is_empty());
    if !status.changes.is_empty() {
        status.add_reason(StatusReason::UncommittedChanges(status.changes.clone()));
    }
    Ok(())
}

/// The first checkout or bare repository at or below `root`.
pub fn find_nested_repository(root: &Path) -> Result<Option<PathBuf>> {
    let mut pending_dirs = vec![root.to_owned()];
    while let Some(dir) = pending_dirs.pop() {
        let entries = file_tree::list_entries(&dir)?;
        let has_entry = |name: &str| entries.iter().any(|(path, _)| path.ends_with(name));
        // uv writes an empty `.git` file in its caches to stop git's repository discovery.
        let is_checkout = has_entry(".git")
            && dir.join(".git").metadata().is_ok_and(|metadata| metadata.len() > 0 || metadata.is_dir());
        if is_checkout || (has_entry("HEAD") && has_entry("objects") && has_entry("refs")) {
            return Ok(Some(dir));
        }
        pending_dirs.extend(entries.into_iter().filter(|(_, kind)| kind.is_dir()).map(|(path, _)| path));
    }
    Ok(None)
}
