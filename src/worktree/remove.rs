//! Removes a worktree so that it can be restored.
//!
//! Git's entry is locked, so that `git worktree prune` keeps the entry while its path is missing. The directory is then
//! renamed, which stops writes through the old path, and checked again. Moving the git dir into the trash is the commit
//! point: recovery undoes a removal that was interrupted before that point, and otherwise finishes the removal.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;

use super::cache::HistoryCache;
use super::declaration::WorktreeDeclaration;
use super::disposable::DisposableFiles;
use super::journal::{Journal, JournalOperation, RecoveryOutcome};
use super::merge_status::{BranchActivity, BranchReflog};
use super::metadata::WorktreeMetadata;
use super::paths::get_journal_dir;
use super::status::{BlockLevel, ProcessSnapshot, StatusChecker, find_nested_repository, map_in_parallel};
use super::trash::{self, DeferredDeletion, TrashEntry, TrashSummary};
use super::{KeepReason, StatusReason, UsageProvider, Verdict, Worktree, WorktreeManager, WorktreeStatus};
use crate::document::sharing::{self, TreeEntries};
use crate::document::{Dir, file_tree, remove_tree};
use crate::error::{Error, ErrorKind, PathContext, Result};
use crate::git::{self, BString, ChangeKind, Head, Repo, RepoPaths, WorkingTreeStatus, WorktreeEntry};
use crate::workspace::WorktreeDir;
use crate::workspace::{CodeRepo, Project, WorktreeBindings};

const LOCK_REASON: &str = "git internos is removing it";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemovalMode {
    /// Removes only a landed worktree. Also deletes the worktree's branch, if this program created the branch.
    Prune,
    /// Removes a worktree whether or not it has landed. Keeps the branch.
    Remove,
    /// Also removes a worktree with uncommitted changes, which are moved to the trash.
    Force,
}

#[derive(Clone, Debug, Serialize)]
pub struct RemoveResult {
    pub branch_deleted: bool,
    /// The workstreams whose BRIEF no longer declares the worktree.
    #[serde(rename = "undeclared")]
    pub undeclared_workstreams: Vec<String>,
    #[serde(rename = "trash")]
    pub trash_summary: TrashSummary,
    /// The size of the whole trash after the removal.
    pub trash_bytes: u64,
}

/// Why a worktree was not removed.
#[derive(Debug)]
pub enum RemovalError {
    Refused(KeepReason),
    Failed(Error),
}

impl RemovalError {
    /// Converts `error`. If it is a refusal, the worktree is reported with `verdict`.
    fn from_error(error: Error, verdict: Verdict) -> Self {
        match error.kind {
            ErrorKind::Refused => Self::Refused(KeepReason::PreconditionFailed { verdict, error }),
            _ => Self::Failed(error),
        }
    }
}

impl From<Error> for RemovalError {
    fn from(error: Error) -> Self {
        Self::from_error(error, Verdict::Unknown)
    }
}

impl From<RemovalError> for Error {
    fn from(error: RemovalError) -> Self {
        match error {
            RemovalError::Refused(keep_reason) => keep_reason.into(),
            RemovalError::Failed(error) => error,
        }
    }
}

impl WorktreeManager {
    /// Checks `worktree` without cached results and removes it.
    pub fn remove_worktree(
        &self,
        worktree: &Worktree,
        mode: RemovalMode,
        usage_provider: UsageProvider,
    ) -> Result<RemoveResult, RemovalError> {
        let (code_repo, processes) = (self.get_code_repo(worktree), ProcessSnapshot::default());
        let remover = Remover::new(self, code_repo, &processes, usage_provider, mode, std::iter::once(worktree))?;
        let mut status = remover.checker.run_quick_checks(&code_repo.repo, worktree.clone());
        remover.checker.check_files_for_removal(&mut status);
        let result = remover.remove_worktree(&code_repo.repo, status)?;
        Ok(RemoveResult { trash_bytes: self.refresh_trash_bytes(), ..result })
    }

    /// Removes the worktrees in `landed_statuses`, each after checking it again. The outcomes are in the same order.
    pub fn prune_worktrees(
        &self,
        landed_statuses: &[&WorktreeStatus],
        usage_provider: UsageProvider,
    ) -> Result<Vec<Result<RemoveResult, RemovalError>>> {
        // Deletion is I/O-bound, so use more threads than there are cores.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(8 * rayon::current_num_threads().min(4)).build();
        let pool =
            pool.map_err(|cause| Error::from_cause(&cause).with_hint("set RAYON_NUM_THREADS=1 to use fewer threads"))?;
        let mut results: Vec<Result<RemoveResult, RemovalError>> = Vec::new();
        for repo_statuses in landed_statuses.chunk_by(|a, b| a.repo == b.repo) {
            let (code_repo, processes) = (self.get_code_repo(&repo_statuses[0].worktree), ProcessSnapshot::default());
            let worktrees = repo_statuses.iter().map(|planned_status| &planned_status.worktree);
            let remover = Remover::new(self, code_repo, &processes, usage_provider, RemovalMode::Prune, worktrees)?;
            let current_statuses = map_in_parallel(&code_repo.repo, repo_statuses, |repo, planned_status| {
                remover.checker.run_quick_checks(repo, planned_status.worktree.clone())
            })?;
            let remove = |repo: &mut Repo, status| remover.remove_worktree(repo, status);
            pool.install({
                let (repo, results) = (code_repo.repo.clone(), &mut results);
                move || results.par_extend(current_statuses.into_par_iter().map_with(repo, remove))
            });
        }
        let trash_bytes = self.refresh_trash_bytes();
        results.iter_mut().flatten().for_each(|result| result.trash_bytes = trash_bytes);
        Ok(results)
    }

    pub(super) fn recover_removal(&self, repo: &Repo, entry: &TrashEntry) -> Result<RecoveryOutcome> {
        let mut entry = entry.clone();
        entry.path = self.relocate_path(repo, &entry, &entry.common_dir, &entry.path)?;
        entry.common_dir = repo.common_dir.clone();
        entry.declarations.iter_mut().for_each(|declaration| declaration.rebind_project(self, repo));
        let entry = &entry;
        let is_registered =
            entry.git_name.as_ref().is_some_and(|name| repo.common_dir.join("worktrees").join(name).exists());
        let staging_path = entry.get_staging_path(&entry.path);
        let is_path_occupied = file_tree::path_exists(&staging_path)
            && file_tree::path_exists(&entry.path)
            && fs::remove_dir(&entry.path).is_err();
        if !file_tree::path_exists(&entry.get_git_dir(repo)) && is_registered && !is_path_occupied {
            undo_removal(repo, entry)?;
            return Ok(RecoveryOutcome::RemovalUndone { name: entry.get_name() });
        }
        if !file_tree::path_exists(&entry.get_git_dir(repo)) && is_registered {
            return Err(Error::failed(format!(
                "cannot move {} back to {}, which already exists",
                staging_path.display(),
                entry.path.display()
            ))
            .with_hint("move that to another path and run the command again"));
        }
        // The status of the interrupted run is lost, so move every remaining file to the trash.
        finish_removal(&self.project, repo, entry)?;
        Ok(RecoveryOutcome::RemovalFinished { name: entry.get_name() })
    }
}

struct Remover<'a> {
    project: &'a Project,
    worktree_dir: &'a WorktreeDir,
    /// The ref of the target branch, which is never deleted, so `git lfs prune` keeps its unpushed objects.
    target_ref: Option<String>,
    checker: StatusChecker<'a>,
    mode: RemovalMode,
    /// The declarations of each worktree that may be removed, keyed by the worktree's git dir.
    declarations: HashMap<PathBuf, Vec<WorktreeDeclaration>>,
    /// How many worktrees the command may remove from this repository.
    worktree_count: usize,
    disposable_files: DisposableFiles,
}

impl<'a> Remover<'a> {
    fn new(
        manager: &'a WorktreeManager,
        code_repo: &'a CodeRepo,
        processes: &'a ProcessSnapshot,
        usage_provider: UsageProvider<'a>,
        mode: RemovalMode,
        worktrees: impl Iterator<Item = &'a Worktree>,
    ) -> Result<Self> {
        let bindings = WorktreeBindings::read(&manager.project)?;
        let list_declarations = |worktree: &Worktree| {
            (worktree.git_entry.git_dir.clone(), WorktreeDeclaration::list_for_worktree(manager, &bindings, worktree))
        };
        let declarations: HashMap<_, _> = worktrees.map(list_declarations).collect();
        Ok(Self {
            project: &manager.project,
            worktree_dir: &manager.worktree_dir,
            target_ref: manager.find_target(code_repo).ok().map(|target| target.branch.to_ref()),
            checker: StatusChecker::new(manager, code_repo, processes, usage_provider, HistoryCache::default())?,
            mode,
            worktree_count: declarations.len(),
            declarations,
            disposable_files: DisposableFiles::from_settings(manager, code_repo)?,
        })
    }

    fn remove_worktree(&self, repo: &Repo, status: WorktreeStatus) -> Result<RemoveResult, RemovalError> {
        self.ensure_removal_allowed(&status)?;
        let git_entry = &status.worktree.git_entry;
        let metadata = WorktreeMetadata::read(&git_entry.git_dir);
        let entry = self.build_trash_entry(repo, &status, &metadata)?;
        WorktreeDeclaration::ensure_writable(&entry.declarations, self.project)?;
        if !entry.is_valid() {
            return Err(Error::refused(format!(
                "the path or branch name of {} is not valid in a trash entry",
                status.name
            ))
            .with_hint("rename it with `git worktree move`, or run `git branch -m NAME` in it")
            .into());
        }
        let git_name = entry.git_name.as_deref().unwrap_or_default();
        let journal = Journal::open(repo, git_name.trim_start_matches('.'), &JournalOperation::Remove(entry.clone()))
            .map_err(|error| RemovalError::from_error(error, Verdict::Busy))?;
        let (tree_status, mut preserved_files) = match self.commit_removal(repo, &status, &entry) {
            Ok(commit_result) => commit_result,
            Err(failure) => {
                undo_removal(repo, &entry).and_then(|()| journal.close())?;
                return Err(failure);
            }
        };
        preserved_files.extend(metadata.copies.iter().map(|copy| git::as_bytes(copy).to_owned()));
        let deferred_deletion = tree_status
            .and_then(|tree_status| self.delete_or_defer_files(repo, &entry, &tree_status, &preserved_files));
        git_entry.to_repo().get_untracked_cache_path().iter().try_for_each(|cache| remove_tree(cache))?;
        let branch_deleted = finish_removal(self.project, repo, &entry)?;
        // Ignore errors: without deduplication the removal is complete, and the entry only uses more space.
        let _ = trash::deduplicate_copies(repo, &entry, &metadata.copies);
        journal.close()?;
        let undeclared_workstreams =
            entry.declarations.iter().map(|declaration| declaration.workstream.clone()).collect();
        let trash_summary = TrashSummary::from_entry(&status.repo, repo, &entry);
        deferred_deletion.map(DeferredDeletion::start).transpose()?;
        Ok(RemoveResult { undeclared_workstreams, branch_deleted, trash_bytes: trash_summary.bytes, trash_summary })
    }

    /// Deletes the reproducible files in the staging path of `entry`, except those of the returned deletion.
    fn delete_or_defer_files(
        &self,
        repo: &Repo,
        entry: &TrashEntry,
        tree_status: &WorkingTreeStatus,
        preserved_files: &[BString],
    ) -> Option<DeferredDeletion> {
        let (staging_path, entry_dir) = (entry.get_staging_path(&entry.path), entry.get_dir(repo));
        let unchanged_paths = tree_status.list_unchanged_paths(preserved_files);
        let get_device = |path: &Path| path.metadata().ok().map(|metadata| metadata.dev());
        // Leave at most one child for a repository. Between filesystems, moving the files to the trash would copy them.
        if self.worktree_count == 1
            && unchanged_paths.len() >= trash::MIN_DEFERRED_FILES
            && get_device(&staging_path) == get_device(&entry_dir)
            && let Ok(deletion) = DeferredDeletion::create(&entry_dir, &unchanged_paths)
        {
            self.disposable_files.delete_ignored_files(&staging_path, tree_status, &[], preserved_files);
            return Some(deletion);
        }
        self.disposable_files.delete_reproducible_files(&staging_path, tree_status, &[], preserved_files);
        None
    }

    fn ensure_removal_allowed(&self, status: &WorktreeStatus) -> Result<(), RemovalError> {
        let min_block_level = match self.mode {
            RemovalMode::Prune => BlockLevel::Prune,
            RemovalMode::Remove => BlockLevel::Remove,
            RemovalMode::Force => BlockLevel::Force,
        };
        let mut reasons = status.reasons.clone();
        reasons.retain(|reason| reason.get_block_level() >= min_block_level);
        if reasons.is_empty() {
            return Ok(());
        }
        Err(RemovalError::Refused(KeepReason::Blocked { name: status.name.clone(), reasons }))
    }

    fn build_trash_entry(
        &self,
        repo: &Repo,
        status: &WorktreeStatus,
        metadata: &WorktreeMetadata,
    ) -> Result<TrashEntry> {
        let (git_entry, branch) = (&status.worktree.git_entry, status.branch.as_ref());
        let branch_to_delete =
            branch.filter(|_| self.mode == RemovalMode::Prune && metadata.created_branch.as_ref() == branch);
        let log =
            status.head.map(|tip| BranchReflog::read(repo, &git_entry.to_repo(), metadata, branch, tip)).transpose()?;
        let deletions = status.changes.iter().filter(|change| change.kind == ChangeKind::Deleted);
        // The path of a missing worktree may be inside the original of a copied repository.
        let is_unverified = status.verdict == Verdict::Missing
            && (!self.worktree_dir.contains(&git_entry.path) || git_entry.is_foreign());
        let path =
            if is_unverified { self.worktree_dir.path().join(git_entry.get_name()) } else { git_entry.path.clone() };
        let mut entry = TrashEntry::new(repo, &path);
        entry.git_name = git_entry.git_dir.file_name().map(|name| name.to_string_lossy().into_owned());
        entry.branch = branch.cloned();
        entry.head = status.head.map(|id| id.to_string());
        entry.deletes_branch = branch_to_delete.is_some();
        entry.branch_config =
            branch_to_delete.map(|branch| repo.read_branch_config(branch)).transpose()?.unwrap_or_default();
        entry.had_work = log.is_some_and(|log| log.activity == BranchActivity::HasOwnCommits);
        entry.deleted_files = deletions.map(|change| change.path.to_string()).collect();
        entry.declarations = self.declarations.get(&git_entry.git_dir).cloned().unwrap_or_default();
        Ok(entry)
    }

    /// Runs the removal up to and including its commit point. Returns the last file status, and the files to keep even
    /// if that status reports them as unchanged.
    fn commit_removal(
        &self,
        repo: &Repo,
        status: &WorktreeStatus,
        entry: &TrashEntry,
    ) -> Result<(Option<WorkingTreeStatus>, Vec<BString>), RemovalError> {
        let git_entry = &status.worktree.git_entry;
        let (staging_path, head) =
            (entry.get_staging_path(&entry.path), Head { branch: status.branch.clone(), id: status.head });
        lock_git_entry(status)?;
        let checkout = Repo::from(RepoPaths { work_dir: Some(staging_path.clone()), ..(*git_entry.to_repo()).clone() });
        let is_present = status.verdict != Verdict::Missing;
        Dir::from_root(entry.get_dir(repo)).create()?;
        if is_present {
            fs::rename(&entry.path, &staging_path).with_path("move", &entry.path)?;
        }
        let mut preserved_files =
            if is_present { git::status::list_lossy_filtered_files(&checkout)? } else { Vec::new() };
        if let Some(backup_commit) = git::backup_commit::write_backup_commit(&checkout, &head)? {
            repo.compare_and_swap_ref(
                &entry.get_backup_ref(),
                None,
                backup_commit,
                &format!("internos: remove {}", status.name),
            )?;
            let pointers = git::lfs::list_unpushed_pointers(&checkout, backup_commit, self.target_ref.as_deref())?;
            preserved_files.extend(trash::back_up_lfs_objects(repo, pointers, &entry.get_lfs_dir(repo))?);
        }

        // Run the last checks after every step that can run a hook or be slow.
        let process_usage = ProcessSnapshot::default().find_process_cwds(&staging_path)?;
        let usages = process_usage.into_iter().chain(self.checker.query_current_usage(&git_entry.to_repo())?);
        ensure_worktree_unchanged(status, usages.map(StatusReason::Usage))?;
        let tree_status = is_present.then(|| git::status::compute_status(&checkout, head.id)).transpose()?;
        if let Some(tree_status) = &tree_status
            && self.mode != RemovalMode::Force
        {
            ensure_worktree_unchanged(status, find_uncommitted_work(entry, tree_status)?)?;
        }
        lock_git_entry(status)?;
        ensure_worktree_unchanged(
            status,
            checkout.find_unfinished_operation()?.map(StatusReason::UnfinishedOperation),
        )?;
        let new_head = repo.read_checkout_head(&checkout)?;
        if new_head != head {
            let verdict = self.recheck_history(repo, status);
            ensure_worktree_unchanged(status, [StatusReason::HeadMoved { old_head: head, new_head, verdict }])?;
        }
        let journal_dir = get_journal_dir(repo);
        let _lock = journal_dir.lock()?;
        fs::rename(&git_entry.git_dir, entry.get_git_dir(repo)).with_path("move", &git_entry.git_dir)?;
        Ok((tree_status, preserved_files))
    }

    /// The verdict of a worktree whose HEAD has moved, or `Busy` if that verdict would allow the removal.
    fn recheck_history(&self, repo: &Repo, status: &WorktreeStatus) -> Verdict {
        let reasons = self.checker.run_quick_checks(repo, status.worktree.clone()).reasons;
        // Skip the verdicts that take precedence over `Busy`, since the removal's own lock and rename cause them.
        let mut verdicts = reasons.iter().map(StatusReason::get_verdict);
        verdicts.find(|verdict| (Verdict::Busy..Verdict::Landed).contains(verdict)).unwrap_or(Verdict::Busy)
    }
}

/// Refuses the removal of the worktree of `status` unless `new_reasons` is empty.
fn ensure_worktree_unchanged(
    status: &WorktreeStatus,
    new_reasons: impl IntoIterator<Item = StatusReason>,
) -> Result<(), RemovalError> {
    let reasons = Vec::from_iter(new_reasons);
    if reasons.is_empty() {
        return Ok(());
    }
    Err(RemovalError::Refused(KeepReason::ChangedDuringRemoval { name: status.name.clone(), reasons }))
}

/// Locks git's entry with [`LOCK_REASON`], and refuses the removal if it is locked with another reason.
fn lock_git_entry(status: &WorktreeStatus) -> Result<(), RemovalError> {
    let git_entry = &status.worktree.git_entry;
    if git_entry.acquire_lock(LOCK_REASON)? {
        return Ok(());
    }
    ensure_worktree_unchanged(status, [StatusReason::GitLock(git_entry.read_lock_reason()?.unwrap_or_default())])
}

/// Finds uncommitted changes or a nested repository in `tree_status`, the status of the staging path of `entry`.
fn find_uncommitted_work(entry: &TrashEntry, tree_status: &WorkingTreeStatus) -> Result<Option<StatusReason>> {
    if !tree_status.changes.is_empty() {
        return Ok(Some(StatusReason::UncommittedChanges(tree_status.changes.clone())));
    }
    let staging_path = entry.get_staging_path(&entry.path);
    for ignored_path in tree_status.ignored_paths.iter().map(|path| git::as_path(path)) {
        if find_nested_repository(&staging_path.join(ignored_path))?.is_some() {
            return Ok(Some(StatusReason::NestedRepository(entry.path.join(ignored_path))));
        }
    }
    Ok(None)
}

fn undo_removal(repo: &Repo, entry: &TrashEntry) -> Result<()> {
    let staging_path = entry.get_staging_path(&entry.path);
    if file_tree::path_exists(&staging_path) {
        fs::rename(&staging_path, &entry.path).with_path("move back", &staging_path)?;
    }
    if let Some(name) = &entry.git_name {
        let git_dir = repo.common_dir.join("worktrees").join(name);
        WorktreeEntry::new(repo, entry.path.clone(), git_dir).release_lock(LOCK_REASON)?;
    }
    entry.delete(repo)
}

/// Runs the steps after the commit point. It is idempotent, and returns whether it deleted the branch.
fn finish_removal(project: &Project, repo: &Repo, entry: &TrashEntry) -> Result<bool> {
    let staging_path = entry.get_staging_path(&entry.path);
    WorktreeEntry::new(repo, entry.path.clone(), entry.get_git_dir(repo)).release_lock(LOCK_REASON)?;
    // With the `.git` file, the kept files would be mistaken for a checkout.
    remove_tree(&staging_path.join(".git"))?;
    Dir::from_root(entry.get_dir(repo)).create()?;
    if fs::remove_dir(&staging_path).is_err() {
        file_tree::move_tree(&staging_path, &entry.get_files_dir(repo))?;
    }
    sharing::share_tree(&entry.get_dir(repo), TreeEntries::ReadableDirectories);
    entry.save(repo)?;
    // A new worktree may have reused the path, and its declaration, in the meantime.
    if !file_tree::path_exists(&entry.path.join(".git")) {
        entry.declarations.iter().try_for_each(|declaration| declaration.remove(project))?;
    }
    let (true, Some(branch), Some(tip)) = (entry.deletes_branch, &entry.branch, &entry.head) else { return Ok(false) };
    // Keep a branch that has moved or been checked out in the meantime: it is in use again.
    if !matches!(repo.find_branch_checkout(branch), Ok(None))
        || repo.delete_ref(&branch.to_ref(), git::parse_object_id(tip)?).is_err()
    {
        return Ok(false);
    }
    if !entry.branch_config.is_empty() {
        let journal_dir = get_journal_dir(repo);
        let _lock = journal_dir.lock()?;
        repo.remove_config_section(&format!("branch.{branch}"))?;
    }
    Ok(true)
}
