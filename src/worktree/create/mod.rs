//! Creates a worktree. Any failure rolls back the creation.

mod base;
mod reuse;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Serialize;

pub use self::base::BranchBase;
use self::base::{ensure_branch_creatable, find_base};
use self::reuse::{compute_branch_status, find_replaced_branch};
use super::declaration::WorktreeDeclaration;
use super::disposable::DisposableFiles;
pub use super::journal::ReplacedBranch;
use super::journal::{CreationJournal, Journal, JournalOperation, RecoveryOutcome};
use super::metadata::WorktreeMetadata;
use super::paths::get_journal_dir;
use super::{WorktreeManager, include};
use crate::diagnostic::Diagnostic;
use crate::document::paths::serialize_lossy;
use crate::document::{file_tree, remove_tree};
use crate::error::{Error, Result};
use crate::git::{self, BranchName, ObjectId, Repo, WorktreeEntry};
use crate::process::child_output;
use crate::settings::SettingKey;
use crate::text::quote_for_shell;
use crate::workspace::{
    CodeRepo, Environment, Workstream, WorkstreamName, WorktreeDir, WorktreeLocation, WorktreeName,
};

pub const SETUP_COMMAND: SettingKey = SettingKey::new(
    "internos.setupCommand",
    "",
    "A shell command to run in each new worktree, such as \"npm ci\". INTERNOS_WORKTREE is set to its name, and INTERNOS_PRIMARY to the primary checkout.",
)
.with_user_only_scope();

const CREATION_LOCK_REASON: &str = "git internos is creating it";

/// The next step of a creation.
#[derive(Clone, Copy, Debug)]
pub enum CreateProgress {
    Fetch,
    Checkout,
    CopyIncludedFiles,
    PostCheckoutHook,
    /// The set-up command, which writes to the terminal.
    SetupCommand,
}

#[derive(Clone, Debug)]
pub struct CreateRequest {
    pub name: WorktreeName,
    pub repo: Option<String>,
    /// The branch that the user named. If it exists, it is continued as it is.
    pub branch: Option<BranchName>,
    /// Used without `branch`, in place of `feat/NAME`. If it has landed or is empty, a new branch replaces it.
    pub default_branch: Option<BranchName>,
    /// The start point of a new branch. Defaults to `internos.target` if set, else to the primary checkout's branch.
    pub base: Option<String>,
    /// Whether to fetch the base's upstream and start from it.
    pub fetch: bool,
    pub workstream: Option<Workstream>,
}

impl CreateRequest {
    pub fn from_name(name: WorktreeName) -> Self {
        Self { name, repo: None, branch: None, default_branch: None, base: None, fetch: false, workstream: None }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct CreateResult {
    pub repo: String,
    pub name: WorktreeName,
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    pub branch: BranchName,
    pub head: String,
    /// The start point of the new branch. `None` if the branch already existed.
    pub base: Option<BranchBase>,
    pub workstream: Option<WorkstreamName>,
    #[serde(rename = "copied", serialize_with = "serialize_lossy")]
    pub copied_files: Vec<PathBuf>,
    /// The files that `.worktreeinclude` matches, but that are not ignored on this branch.
    #[serde(rename = "not_copied", serialize_with = "serialize_lossy")]
    pub skipped_files: Vec<PathBuf>,
    /// The virtualenvs that only the primary checkout has. They are never copied.
    #[serde(skip)]
    pub virtualenvs: Vec<PathBuf>,
    /// The copied symlinks that were pointed at a path that the worktree lacks.
    #[serde(skip)]
    pub dangling_links: Vec<PathBuf>,
    /// The worktree directory outside the checkout, if this creation recorded it.
    #[serde(skip)]
    pub new_location: Option<WorktreeLocation>,
    #[serde(skip)]
    pub replaced_branch: Option<ReplacedBranch>,
    /// Whether the branch that was continued had already landed.
    #[serde(skip)]
    pub has_landed: bool,
    /// Why the branch does not track the remote branch that it continues.
    #[serde(skip)]
    pub upstream_error: Option<Error>,
    /// The other values for `--repo`, if it was omitted in the project's own repository.
    #[serde(skip)]
    pub alternative_repos: Vec<String>,
    /// Environment files and dependencies that only the primary checkout has.
    #[serde(rename = "lacking")]
    pub missing_files: Vec<String>,
    /// Hook scripts of the primary checkout that have not been committed to this branch.
    #[serde(rename = "lacking_hooks")]
    pub missing_hooks: Vec<PathBuf>,
    /// The submodules that only the primary checkout has checked out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub submodule_warnings: Vec<Diagnostic<git::submodules::SubmoduleWarning>>,
    /// The output of the post-checkout hook.
    #[serde(skip)]
    pub hook_output: String,
    /// Why the harness settings could not be installed in the worktree, which is usable without them.
    #[serde(skip)]
    pub harness_settings_error: Option<Error>,
}

impl WorktreeManager {
    /// Creates the worktree that `request` describes. `report_progress` is called before each slow step.
    pub fn create_worktree(
        &self,
        environment: &Environment,
        request: &CreateRequest,
        report_progress: &dyn Fn(CreateProgress),
    ) -> Result<CreateResult> {
        let (worktree_dir, location) = self.worktree_dir.select_creation_dir()?;
        let manager = Self { project: self.project.clone(), worktree_dir, repos: self.repos.clone() };
        let code_repo = environment.select_code_repo(request.repo.as_deref())?;
        let mut result = manager.plan_creation(&code_repo, request, report_progress)?;
        result.new_location = location;
        let is_in_project_repo =
            |repo: &Repo| self.repos.last().is_some_and(|last_repo| last_repo.repo.common_dir == repo.common_dir);
        if request.repo.is_none() && environment.repo.as_ref().is_some_and(is_in_project_repo) {
            let other_repos = self.repos.iter().filter(|other| other.repo.common_dir != code_repo.repo.common_dir);
            let get_argument = |other: &CodeRepo| {
                if other.repo.get_top_dir() == self.project.layout_root { ".".to_owned() } else { other.name.clone() }
            };
            result.alternative_repos = other_repos.map(get_argument).collect();
        }
        // Sparse patterns are copied from the checkout that contains the caller's working directory.
        let source_checkout = environment
            .repo
            .as_ref()
            .filter(|repo| repo.common_dir == code_repo.repo.common_dir)
            .unwrap_or(&code_repo.repo);
        let outcome = manager.run_creation(&code_repo, source_checkout, request, &mut result, report_progress);
        if outcome.is_err() && result.new_location.is_some() {
            let journal_dir = get_journal_dir(&code_repo.repo);
            // Ignore errors, so that the error of the creation is reported.
            let _lock = journal_dir.lock();
            let _ = result.new_location.as_ref().map(WorktreeLocation::delete_if_unused);
        }
        outcome.map(|()| result)
    }

    /// Chooses the path, the branch and its start. Nothing is written, except by `--fetch`.
    fn plan_creation(
        &self,
        code_repo: &CodeRepo,
        request: &CreateRequest,
        report_progress: &dyn Fn(CreateProgress),
    ) -> Result<CreateResult> {
        let (repo, path) = (&code_repo.repo, self.worktree_dir.resolve_name(request.name.as_str()));
        let branch = request.branch.as_ref().or(request.default_branch.as_ref()).cloned();
        let branch = branch.map_or_else(|| format!("feat/{}", request.name).parse(), Ok)?;
        ensure_path_and_branch_unused(repo, &self.worktree_dir, &path, &branch)?;
        let find_target = || self.find_replacement_target(code_repo, request, &branch);
        let find_new_base =
            || find_base(repo, &self.read_settings(repo)?, request, &branch, &find_target, report_progress);
        let find_branch_to_replace =
            |tip| find_target()?.map_or(Ok(None), |target| find_replaced_branch(repo, &branch, tip, &target));
        let (base, head, replaced_branch) = match repo.resolve_ref(&branch.to_ref())? {
            None => {
                ensure_branch_creatable(repo, &branch)?;
                find_new_base().map(|base| (Some(base.clone()), base.id, None))?
            }
            Some(tip) => {
                // The fetch may show that the branch has landed.
                let fetched_base = (request.fetch && request.branch.is_none()).then(find_new_base).transpose()?;
                match find_branch_to_replace(tip)? {
                    None if request.base.is_some() => {
                        return Err(Error::refused(format!("the branch {branch} exists, and --base would reset it"))
                            .with_hint("omit --base to check it out as it is, or choose another with --branch"));
                    }
                    None => (None, tip, None),
                    replaced_branch => {
                        let base = fetched_base.map_or_else(find_new_base, Ok)?;
                        (Some(base.clone()), base.id, replaced_branch)
                    }
                }
            }
        };
        Ok(CreateResult {
            repo: code_repo.name.clone(),
            name: request.name.clone(),
            path,
            branch,
            head: head.to_string(),
            base,
            workstream: request.workstream.as_ref().map(|workstream| workstream.name.clone()),
            copied_files: Vec::new(),
            skipped_files: Vec::new(),
            virtualenvs: Vec::new(),
            dangling_links: Vec::new(),
            new_location: None,
            replaced_branch,
            has_landed: false,
            upstream_error: None,
            alternative_repos: Vec::new(),
            missing_files: Vec::new(),
            missing_hooks: Vec::new(),
            submodule_warnings: Vec::new(),
            hook_output: String::new(),
            harness_settings_error: None,
        })
    }

    fn run_creation(
        &self,
        code_repo: &CodeRepo,
        source_checkout: &Repo,
        request: &CreateRequest,
        result: &mut CreateResult,
        report_progress: &dyn Fn(CreateProgress),
    ) -> Result<()> {
        let declaration = request.workstream.as_ref().map(|workstream| {
            WorktreeDeclaration::new(self, workstream, &code_repo.name, &result.path, &result.branch)
        });
        let creation = CreationJournal {
            path: result.path.clone(),
            branch: result.branch.clone(),
            start_commit: result.base.as_ref().map(|base| base.id.to_string()),
            declaration: declaration.filter(|declaration| !declaration.is_in_brief(&self.project)),
            replaced_branch: result.replaced_branch.clone(),
        };
        let head = git::parse_object_id(&result.head)?;
        let (journal, git_entry) = self.register_worktree(source_checkout, &creation, result)?;
        let populate_result = self.populate_worktree(code_repo, &git_entry, &creation, result, report_progress);
        let Err(mut error) = populate_result else { return journal.close() };
        if let Some(trash_path) = self.delete_created_files(code_repo, &git_entry, head, &result.copied_files)? {
            error =
                error.with_hint(format!("the files written to the worktree were moved to {}", trash_path.display()));
        }
        self.undo_creation(&code_repo.repo, &creation, Some(&git_entry))?;
        journal.close().and(Err(error))
    }

    /// Deletes the files that the creation wrote. If the worktree was already unlocked, other files are moved to the
    /// trash.
    fn delete_created_files(
        &self,
        code_repo: &CodeRepo,
        git_entry: &WorktreeEntry,
        head: ObjectId,
        copies: &[PathBuf],
    ) -> Result<Option<PathBuf>> {
        if git_entry.read_lock_reason()?.as_deref() == Some(CREATION_LOCK_REASON) {
            return remove_tree(&git_entry.path).map(|()| None);
        }
        if let Ok(tree_status) = git::status::compute_status(&git_entry.to_repo(), Some(head)) {
            DisposableFiles::from_settings(self, code_repo)?.delete_reproducible_files(
                &git_entry.path,
                &tree_status,
                copies,
                &[],
            );
        }
        self.move_remaining_files_to_trash(&code_repo.repo, &git_entry.path)
    }

    /// Creates the branch and git's entry under the registry lock. Checking out the files does not need that lock.
    fn register_worktree(
        &self,
        source_checkout: &Repo,
        creation: &CreationJournal,
        result: &mut CreateResult,
    ) -> Result<(Journal, WorktreeEntry)> {
        let journal_dir = get_journal_dir(source_checkout);
        let lock = journal_dir.lock()?;
        ensure_path_and_branch_unused(source_checkout, &self.worktree_dir, &creation.path, &creation.branch)?;
        if result.new_location.as_ref().map(WorktreeLocation::record).transpose()? == Some(false) {
            result.new_location = None;
        }
        let base = result.base.as_ref();
        let name = creation.path.file_name().unwrap_or_default().to_string_lossy();
        let journal = Journal::open(source_checkout, &name, &JournalOperation::Create(creation.clone()))?;
        let branch_result = base.map_or(Ok(()), |base| {
            if let Some(replaced_branch) = &creation.replaced_branch {
                replaced_branch.delete(source_checkout, &creation.branch, base.id)?;
            }
            source_checkout.compare_and_swap_ref(
                &creation.branch.to_ref(),
                None,
                base.id,
                &format!("branch: Created from {}", base.name),
            )
        });
        let register_result = branch_result.clone().and_then(|()| {
            if let Some(remote) = base.and_then(|base| base.tracked_remote.as_ref()) {
                // A sandbox may protect the config, and the worktree is usable without an upstream.
                result.upstream_error = source_checkout.set_upstream(&creation.branch, remote).err();
            }
            if let Some(replaced_branch) = &creation.replaced_branch {
                replaced_branch.copy_description(source_checkout, &creation.branch);
            }
            self.worktree_dir.exclude_from_status()?;
            git::worktrees::register_worktree(source_checkout, &creation.path, &creation.branch, CREATION_LOCK_REASON)
        });
        drop(lock);
        match register_result {
            Ok(git_entry) => Ok((journal, git_entry)),
            Err(error) => {
                if branch_result.is_ok() {
                    self.undo_creation(
                        source_checkout,
                        &CreationJournal { declaration: None, ..creation.clone() },
                        None,
                    )?;
                } else if let Some(replaced_branch) = &creation.replaced_branch {
                    replaced_branch.restore(source_checkout, &creation.branch)?;
                }
                journal.close().and(Err(error))
            }
        }
    }

    fn populate_worktree(
        &self,
        code_repo: &CodeRepo,
        git_entry: &WorktreeEntry,
        creation: &CreationJournal,
        result: &mut CreateResult,
        report_progress: &dyn Fn(CreateProgress),
    ) -> Result<()> {
        let (checkout, head) = (git_entry.to_repo(), git::parse_object_id(&result.head)?);
        report_progress(CreateProgress::Checkout);
        git::checkout::populate_worktree(&checkout, head)?;
        let source = include::find_source_checkout(&code_repo.repo)?;
        if let Some(source) = &source {
            result.submodule_warnings = git::submodules::check_out_submodules(source, &checkout, head);
            report_progress(CreateProgress::CopyIncludedFiles);
            let paths = include::list_included_files(source, &self.worktree_dir)?;
            let copies = include::copy_included_files(source.require_work_dir()?, &checkout, &paths)?;
            (result.copied_files, result.skipped_files) = (copies.copied_paths, copies.unignored_paths);
            (result.virtualenvs, result.dangling_links) = (copies.virtualenvs, copies.dangling_links);
        }
        let continues_remote =
            result.base.as_ref().is_none_or(|base| base.name.ends_with(&format!("/{}", result.branch)));
        let has_work = continues_remote
            && self.find_target(code_repo).is_ok_and(|target| {
                code_repo.repo.is_ancestor(head, target.newest_tip).is_ok_and(|is_contained| !is_contained)
            });
        let mut metadata = WorktreeMetadata {
            created_branch: creation.start_commit.is_some().then(|| result.branch.clone()),
            start_commit: creation.start_commit.clone().filter(|_| !continues_remote),
            base_ref: result.base.as_ref().filter(|_| !continues_remote).and_then(|base| base.reference.clone()),
            destination: result.base.as_ref().and_then(|base| base.destination.clone()),
            branch_with_prior_work: has_work.then(|| result.branch.clone()),
            copies: result.copied_files.iter().filter(|path| path.to_str().is_some()).cloned().collect(),
            ..WorktreeMetadata::default()
        };
        metadata.write_initial_metadata(&git_entry.git_dir)?;
        // Record `previously_landed` before unlocking, or a prune could remove the worktree before its agent starts.
        let compute_status =
            |target| compute_branch_status(&code_repo.repo, &checkout, &metadata, (&result.branch, head), &target);
        result.has_landed = continues_remote
            && self.find_target(code_repo).and_then(compute_status).is_ok_and(|status| status.get_method().is_some());
        if result.has_landed {
            (metadata.branch_with_prior_work, metadata.previous_landing) =
                (None, Some((result.branch.clone(), result.head.clone())));
            metadata.write(&git_entry.git_dir)?;
        }
        git_entry.unlock()?;
        result.workstream.iter().try_for_each(|name| checkout.write_workstream_name(name.as_str()))?;
        if let Some(declaration) = &creation.declaration {
            declaration.add(&self.project)?;
        }
        report_progress(CreateProgress::PostCheckoutHook);
        result.hook_output = git::hooks::run_post_checkout(&checkout, head)?;
        if let Some(command) = self.read_settings(&code_repo.repo)?.get_string(&SETUP_COMMAND) {
            report_progress(CreateProgress::SetupCommand);
            run_setup_command(command, &code_repo.repo.get_top_dir(), git_entry)?;
        }
        if let Some(source) = &source {
            result.missing_files = include::list_missing_files(source, &git_entry.path)?;
            result.virtualenvs = include::list_missing_virtualenvs(source, &git_entry.path, &result.virtualenvs)?;
            result.dangling_links.retain(|link| !git_entry.path.join(link).exists());
            result.missing_hooks = include::list_missing_hooks(source, &git_entry.path)?;
        }
        Ok(())
    }

    /// Undoes `creation`, except for the worktree's files, which the caller has already removed.
    fn undo_creation(&self, repo: &Repo, creation: &CreationJournal, git_entry: Option<&WorktreeEntry>) -> Result<()> {
        let journal_dir = get_journal_dir(repo);
        let _lock = journal_dir.lock()?;
        if let Some(git_entry) = git_entry {
            remove_tree(&git_entry.git_dir)?;
        }
        if let Some(start_commit) = creation.start_commit.as_deref().map(git::parse_object_id).transpose()?
            && repo.resolve_ref(&creation.branch.to_ref())? == Some(start_commit)
            && repo.find_branch_checkout(&creation.branch)?.is_none()
        {
            repo.delete_ref(&creation.branch.to_ref(), start_commit)?;
            // Ignore errors: a config that cannot be written lacks the upstream.
            let _ = repo.remove_config_section(&format!("branch.{}", creation.branch));
        }
        if let Some(replaced_branch) = &creation.replaced_branch {
            replaced_branch.restore(repo, &creation.branch)?;
        }
        if let Some(declaration) = &creation.declaration {
            // Ignore errors: a BRIEF that cannot be edited often caused the rollback, and then lacks the declaration.
            let _ = declaration.remove(&self.project);
        }
        self.remove_empty_worktree_dir();
        Ok(())
    }

    /// Removes `code/.worktrees` if it is empty, and then `code/` if that is empty.
    fn remove_empty_worktree_dir(&self) {
        let managed_dirs = self
            .worktree_dir
            .path()
            .ancestors()
            .take_while(|dir| dir.starts_with(self.project.layout_root.join("code")));
        let _ = managed_dirs.into_iter().try_for_each(fs::remove_dir);
    }

    pub(super) fn recover_creation(&self, repo: &Repo, creation: &CreationJournal) -> Result<RecoveryOutcome> {
        let git_entry = repo.list_linked_worktrees()?.into_iter().find(|git_entry| git_entry.path == creation.path);
        if let Some(git_entry) = &git_entry {
            // In a moved or copied repository, the journal contains the path and the project of the old location.
            let own_path = self.find_own_directory(git_entry);
            if git_entry.read_lock_reason()?.as_deref() != Some(CREATION_LOCK_REASON) {
                if let Some(mut declaration) = creation.declaration.clone() {
                    declaration.rebind_project(self, repo);
                    declaration.add(&self.project)?;
                }
                return Ok(RecoveryOutcome::CreationKept { name: git_entry.get_name() });
            }
            // Use the trash, since files may have been written to the worktree after the interruption.
            own_path.iter().try_for_each(|path| self.move_remaining_files_to_trash(repo, path).map(drop))?;
        }
        self.undo_creation(repo, &CreationJournal { declaration: None, ..creation.clone() }, git_entry.as_ref())?;
        Ok(RecoveryOutcome::CreationUndone { path: creation.path.clone() })
    }
}

fn ensure_path_and_branch_unused(
    repo: &Repo,
    worktree_dir: &WorktreeDir,
    path: &Path,
    branch: &BranchName,
) -> Result<()> {
    let name = quote_for_shell(path.file_name().unwrap_or_default());
    let git_entries = repo.list_linked_worktrees()?;
    let existing_entry = git_entries.iter().find(|git_entry| git_entry.path == path);
    if git_entries.iter().any(|stale_entry| {
        path.ends_with(stale_entry.get_name()) && worktree_dir.find_moved_path(stale_entry).is_some()
    }) {
        return Err(Error::refused(format!(
            "the project has moved or been copied, and git has no valid link to the worktree {}",
            path.display()
        ))
        .with_hint(format!("run `{}`, which changes none of its files", repo.format_repair_command(path))));
    }
    if existing_entry.is_some() && !file_tree::path_exists(path) {
        return Err(Error::failed(format!("{} is registered as a worktree, but does not exist", path.display()))
            .with_hint(format!(
                "restore the directory, or delete its entry with `git internos worktree remove --force {name}`"
            )));
    }
    if file_tree::path_exists(path) {
        let hint = if existing_entry.is_some() {
            format!("`git internos worktree path {name}` prints its path")
        } else {
            "move it to another path".to_owned()
        };
        return Err(Error::failed(format!("{} already exists", path.display()))
            .with_hint(format!("{hint}, or choose another name")));
    }
    if let Some(checkout) = repo.find_branch_checkout(branch)?.and_then(|checkout| checkout.work_dir.clone()) {
        return Err(Error::refused(format!("the branch {branch} is checked out in {}", checkout.display()))
            .with_hint("work there, or choose another with --branch"));
    }
    Ok(())
}

/// Runs the user-configured `command`. Names are passed as environment variables, never interpolated into it.
fn run_setup_command(command: &str, primary: &Path, git_entry: &WorktreeEntry) -> Result<()> {
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).current_dir(&git_entry.path).stdin(Stdio::null());
    shell.env("INTERNOS_WORKTREE", git_entry.get_name()).env("INTERNOS_PRIMARY", primary);
    for variable in git::REPOSITORY_VARIABLES {
        shell.env_remove(variable);
    }
    let failure = match child_output::run_with_output_on_stderr(shell) {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(cause) => cause.to_string(),
    };
    Err(Error::failed(format!("the set-up command `{command}` failed ({failure})"))
        .with_hint(format!("fix the command, or run `git config --unset {}`", SETUP_COMMAND.name)))
}
