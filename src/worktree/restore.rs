//! Restores a removed worktree: it is assembled at a staging path, then renamed. The next run finishes a killed
//! restore.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use serde::Serialize;

use super::WorktreeManager;
use super::declaration::WorktreeDeclaration;
use super::journal::{Journal, JournalOperation, RecoveryOutcome, RestoreJournal};
use super::metadata::WorktreeMetadata;
use super::paths::{get_journal_dir, is_inside_checkout};
use super::trash::{self, RESTORED_REF_PREFIX, TrashEntry};
use crate::diagnostic::{Diagnostic, JsonShape, Reason};
use crate::document::paths::serialize_lossy;
use crate::document::{Dir, file_tree, remove_tree};
use crate::error::{Error, PathContext, Result};
use crate::git::{self, BranchName, ObjectId, Repo, WorktreeEntry};
use crate::text::format_truncated_list;

/// A file that lists the paths to check out. It is saved before the first write, so that a retry rewrites a partially
/// written file.
const ABSENT_LIST_FILE: &str = "absent";
const LOCK_REASON: &str = "git internos is restoring it";

#[derive(Clone, Debug, Serialize)]
pub struct RestoreResult {
    pub name: String,
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    /// The branch of the restored worktree. `None` if HEAD is detached.
    pub branch: Option<BranchName>,
    pub head: Option<String>,
    pub warnings: Vec<Diagnostic<RestoreWarning>>,
}

/// A part of a worktree that could not be restored exactly.
#[derive(Clone, Debug)]
pub enum RestoreWarning {
    /// HEAD is detached at `tip`, the commit that `branch` had at the removal.
    HeadDetached { branch: BranchName, tip: ObjectId, branch_state: BranchState },
    /// Copied files that are neither in the trash entry nor unchanged in the primary checkout.
    CopiesMissing(Vec<PathBuf>),
    /// The workstream whose BRIEF declared the worktree no longer exists.
    WorkstreamMissing { name: String },
}

#[derive(Clone, Copy, Debug)]
pub enum BranchState {
    Moved,
    CheckedOut,
    NotCreated,
}

impl fmt::Display for RestoreWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::HeadDetached { branch, tip, branch_state } => {
                let predicate = match branch_state {
                    BranchState::Moved => "has moved since",
                    BranchState::CheckedOut => "is checked out elsewhere",
                    BranchState::NotCreated => "cannot be created",
                };
                write!(f, "{branch} {predicate}, so the worktree is detached at {}", git::abbreviate_id(*tip))
            }
            Self::CopiesMissing(paths) => write!(
                f,
                "the trash entry lacks these copied files, and their originals have since changed or been deleted: {}",
                format_truncated_list(paths.iter().map(|path| path.display()))
            ),
            Self::WorkstreamMissing { name } => {
                write!(f, "the workstream {name} no longer exists, so no BRIEF declares the worktree")
            }
        }
    }
}

impl Reason for RestoreWarning {
    const JSON_SHAPE: JsonShape = JsonShape::SingleLine;

    fn get_code(&self) -> &'static str {
        match self {
            Self::HeadDetached { .. } => "restore-head-detached",
            Self::CopiesMissing(_) => "restore-copies-missing",
            Self::WorkstreamMissing { .. } => "restore-workstream-missing",
        }
    }

    fn format_hint(&self, _program: &str) -> Option<String> {
        matches!(self, Self::HeadDetached { .. }).then(|| "`git switch -c NAME` gives it a branch".to_owned())
    }
}

impl WorktreeManager {
    /// Restores the last removed worktree named `name`, or the trash entry with that id.
    pub fn restore_worktree(&self, name: &str) -> Result<RestoreResult> {
        let (code_repo, entry) = self.find_trash_entry(name)?;
        WorktreeDeclaration::ensure_writable(&entry.declarations, &self.project)?;
        let repo = &code_repo.repo;
        trash::wait_for_deletion(&entry.get_dir(repo))?;
        let path = if entry.common_dir == repo.common_dir {
            entry.path.clone()
        } else {
            self.worktree_dir.path().join(entry.get_name())
        };
        let journal_dir = get_journal_dir(repo);
        let lock = journal_dir.lock()?;
        // The name of a managed worktree is unique across the current and the former worktree directories.
        let same_name_path =
            self.worktree_dir.is_parent_of(&path).then(|| self.worktree_dir.resolve_name(entry.get_name()));
        let git_entries = repo.list_linked_worktrees()?;
        let is_used =
            |path: &&PathBuf| file_tree::path_exists(path) || git_entries.iter().any(|other| other.path == **path);
        if let Some(path) = std::iter::once(&path).chain(&same_name_path).find(is_used) {
            return Err(Error::refused(format!("{} already exists or is registered as a worktree", path.display()))
                .with_hint(format!("remove or move it, then run `git internos worktree restore {}`", entry.id)));
        }
        if !file_tree::path_exists(&entry.get_git_dir(repo)) {
            return Err(Error::failed(format!("the trash no longer has the git dir of {}", entry.get_name()))
                .with_hint(format!(
                    "its commits are at {} and its files in {}",
                    entry.get_backup_ref(),
                    entry.get_files_dir(repo).display()
                )));
        }
        let git_dir = repo.find_unused_git_dir(entry.git_name.as_deref().unwrap_or_default());
        let restoration = RestoreJournal { entry, path, git_dir };
        let journal = Journal::open(repo, &restoration.entry.id, &JournalOperation::Restore(restoration.clone()))?;
        drop(lock);
        let result = self.finish_restoration(repo, &restoration)?;
        journal.close().map(|()| result)
    }

    /// Finishes `restoration`. Outside `worktree_dir`, only continues a restore that has begun, and never starts one.
    pub(super) fn recover_restoration(&self, repo: &Repo, restoration: &RestoreJournal) -> Result<RecoveryOutcome> {
        let RestoreJournal { entry, path, git_dir } = restoration;
        let old_common_dir = git_dir.ancestors().nth(2).unwrap_or(Path::new("/"));
        let restoration = &RestoreJournal {
            entry: entry.clone(),
            path: self.relocate_path(repo, entry, old_common_dir, path)?,
            git_dir: repo.common_dir.join("worktrees").join(git_dir.file_name().unwrap_or_default()),
        };
        let RestoreJournal { entry, path, git_dir } = restoration;
        let git_entry = WorktreeEntry::new(repo, path.clone(), git_dir.clone());
        if !file_tree::path_exists(&entry.get_git_dir(repo)) && git_entry.can_adopt(path) {
            git_entry.relink(path)?;
        }
        let has_begun = file_tree::path_exists(&entry.get_staging_path(path)) || git_entry.is_present();
        if !has_begun && !self.worktree_dir.is_parent_of(path) {
            return Ok(RecoveryOutcome::RestoreNotStarted { name: entry.get_name() });
        }
        self.finish_restoration(repo, restoration).map(|result| RecoveryOutcome::RestoreFinished { name: result.name })
    }

    /// Runs the steps of `restoration`. Each step is idempotent.
    fn finish_restoration(&self, repo: &Repo, restoration: &RestoreJournal) -> Result<RestoreResult> {
        let RestoreJournal { entry, path, git_dir } = restoration;
        let (staging_path, git_entry) =
            (entry.get_staging_path(path), WorktreeEntry::new(repo, path.clone(), git_dir.clone()));
        let mut warnings = Vec::new();
        if file_tree::path_exists(&entry.get_git_dir(repo)) || file_tree::path_exists(&staging_path) {
            if path.starts_with(self.worktree_dir.path()) {
                self.worktree_dir.exclude_from_status()?;
            }
            repo.create_worktree_parent(path)?;
            file_tree::move_tree(&entry.get_files_dir(repo), &staging_path)?;
            Dir::from_root(&staging_path).create()?;
            warnings.extend(register_worktree(repo, entry, &git_entry)?);
            trash::restore_lfs_objects(repo, &entry.get_lfs_dir(repo))?;
            let staged_checkout = WorktreeEntry::new(repo, staging_path.clone(), git_dir.clone()).to_repo();
            check_out_absent_files(repo, entry, &staged_checkout)?;
            git::backup_commit::repair_index_references(&staged_checkout)?;
            trash::unshare_copies(repo, entry, &staging_path, &WorktreeMetadata::read(git_dir).copies)?;
            repo.share_worktree(&staging_path);
            fs::rename(&staging_path, path).with_path("move", &staging_path)?;
        }
        git_entry.release_lock(LOCK_REASON)?;
        let checkout = git_entry.to_repo();
        let mut metadata = WorktreeMetadata::read(git_dir);
        if !entry.keeps_copies {
            let missing_copies = trash::recreate_copies(repo, entry, &checkout, &metadata.copies)?;
            if !missing_copies.is_empty() {
                warnings.push(RestoreWarning::CopiesMissing(missing_copies));
            }
        }
        // The branch's reflog was deleted with the branch.
        metadata.branch_with_prior_work = entry.branch.clone().filter(|_| entry.had_work);
        metadata.write(git_dir)?;
        for mut declaration in entry.declarations.iter().cloned() {
            declaration.rebind_project(self, repo);
            if *path != entry.path {
                declaration.set_path(self, path);
            }
            if !declaration.add(&self.project)? {
                warnings.push(RestoreWarning::WorkstreamMissing { name: declaration.workstream });
            }
        }
        let restored_ref = format!("{RESTORED_REF_PREFIX}{}", entry.id);
        if let Some(backup_commit) = repo
            .resolve_ref(&entry.get_backup_ref())?
            .filter(|backup_commit| Some(backup_commit.to_string()) != entry.head)
        {
            repo.compare_and_swap_ref(
                &restored_ref,
                repo.resolve_ref(&restored_ref)?,
                backup_commit,
                "internos: restore",
            )?;
        }
        entry.delete(repo)?;
        Ok(RestoreResult {
            name: entry.get_name(),
            path: path.clone(),
            branch: checkout.read_branch()?,
            head: entry.head.clone(),
            warnings: warnings.into_iter().map(Diagnostic::new).collect(),
        })
    }
}

/// Restores git's entry and the branch. A branch that has since moved or been checked out is not modified.
fn register_worktree(repo: &Repo, entry: &TrashEntry, git_entry: &WorktreeEntry) -> Result<Option<RestoreWarning>> {
    let journal_dir = get_journal_dir(repo);
    let _lock = journal_dir.lock()?;
    // Lock the entry before inserting it into the registry, since its path is missing until the restore ends.
    if file_tree::path_exists(&entry.get_git_dir(repo)) {
        WorktreeEntry::new(repo, git_entry.path.clone(), entry.get_git_dir(repo)).acquire_lock(LOCK_REASON)?;
        git_entry.insert_entry(&entry.get_git_dir(repo))?;
    }
    git_entry.acquire_lock(LOCK_REASON)?;
    let staging_path = entry.get_staging_path(&git_entry.path);
    git_entry.link(&staging_path)?;
    let (Some(branch), Some(tip)) = (&entry.branch, entry.head.as_deref().map(git::parse_object_id).transpose()?)
    else {
        return Ok(None);
    };
    let git_entries = repo.list_linked_worktrees()?;
    let primary = Some(Repo::from(repo.get_primary())).filter(|primary| primary.work_dir.is_some());
    let other_checkouts = git_entries
        .iter()
        .map(WorktreeEntry::to_repo)
        .chain(primary)
        .filter(|other| other.git_dir != git_entry.git_dir);
    let branch_state = match repo.resolve_ref(&branch.to_ref())? {
        Some(current_tip) if current_tip != tip => BranchState::Moved,
        _ if other_checkouts.into_iter().any(|other| other.find_working_branch().as_ref() == Some(branch)) => {
            BranchState::CheckedOut
        }
        Some(_) => return Ok(None),
        None if repo.compare_and_swap_ref(&branch.to_ref(), None, tip, "internos: restore").is_err() => {
            BranchState::NotCreated
        }
        None => {
            return entry.branch_config.iter().try_for_each(|(key, value)| repo.add_config(key, value)).map(|()| None);
        }
    };
    WorktreeEntry::new(repo, staging_path, git_entry.git_dir.clone()).to_repo().detach_head(tip)?;
    Ok(Some(RestoreWarning::HeadDetached { branch: branch.clone(), tip, branch_state }))
}

fn check_out_absent_files(repo: &Repo, entry: &TrashEntry, checkout: &Repo) -> Result<()> {
    let deleted_paths: HashSet<&str> = entry.deleted_files.iter().map(String::as_str).collect();
    let absent_paths = git::checkout::list_missing_files(checkout)?
        .into_iter()
        .filter(|path| !deleted_paths.contains(path.to_string().as_str()));
    // Validate the paths here, since git validates a path when adding it to an index, not when reading an index.
    let absent_paths = absent_paths.filter(|path| is_inside_checkout(git::as_path(path)));
    let dir = Dir::from_root(entry.get_dir(repo));
    dir.write_new(
        ABSENT_LIST_FILE,
        absent_paths.flat_map(|path| path.iter().copied().chain([0]).collect::<Vec<u8>>()).collect::<Vec<u8>>(),
    )?;
    // No other process uses the checkout yet, so any `index.lock` is a stale one from a killed restore.
    remove_tree(&checkout.git_dir.join("index.lock"))?;
    git::checkout::check_out_files(checkout, dir.read_bytes(ABSENT_LIST_FILE)?.unwrap_or_default())
}
