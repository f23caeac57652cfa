//! Finds the recorded entries that a checkout lacks, to install them in a new worktree or to report them.

use std::fmt;
use std::path::{Path, PathBuf};

use super::change::FileChange;
use super::checkouts::{has_symlink_component, list_checkouts};
use super::editor::{SettingsFormat, SettingsUpdate};
use super::record::SetupRecord;
use crate::error::Result;
use crate::git::Repo;
use crate::harness_table::Integration;
use crate::text::{format_count, format_truncated_list};
use crate::workspace::{CodeRepo, Project};

/// Writes the files that `setup` has installed in the project to the linked worktree `checkout`, skipping paths that
/// exist. If nothing is installed, the cost is a few failed `open` calls.
pub fn install_harness_settings(checkout: &Repo, repos: &[CodeRepo]) -> Result<()> {
    let Some(root) = checkout.work_dir.as_deref().filter(|_| checkout.is_linked()) else { return Ok(()) };
    let repo_paths = [&**checkout].into_iter().chain(repos.iter().map(|code_repo| &*code_repo.repo));
    for mut record in SetupRecord::read_all(repo_paths)? {
        if SetupRecord::read(checkout, &record.harness)?.is_none() {
            record.save(checkout)?;
        }
        record.files.retain(|file| !root.join(&file.path).exists());
        for change in plan_missing_entries(root, &record)? {
            if checkout.is_ignored(&change.path)? {
                change.apply()?;
            }
        }
    }
    Ok(())
}

/// A part of the setup of `harness` that is out of date. Running `setup` again fixes it.
#[derive(Clone, Debug)]
pub struct OutdatedSetup {
    pub harness: String,
    cause: OutdatedCause,
}

#[derive(Clone, Debug)]
enum OutdatedCause {
    BinaryMissing(PathBuf),
    /// The sandbox cannot write this state directory.
    StateDirNotGranted(PathBuf),
    /// These settings files lack entries.
    EntriesMissing(Vec<PathBuf>),
}

impl fmt::Display for OutdatedSetup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let harness = &self.harness;
        match &self.cause {
            OutdatedCause::BinaryMissing(binary) => {
                write!(f, "the hooks of {harness} run {}, which does not exist", binary.display())
            }
            OutdatedCause::StateDirNotGranted(state_dir) => write!(
                f,
                "the sandbox of {harness} cannot write {}: the repository was moved or added after `setup`",
                state_dir.display()
            ),
            OutdatedCause::EntriesMissing(paths) => write!(
                f,
                "the git-internos entries for {harness} are missing from {}: {}",
                format_count(paths.len(), "file"),
                format_truncated_list(paths.iter().map(|path| path.display()))
            ),
        }
    }
}

pub fn diagnose_setup(project: &Project) -> Result<Vec<OutdatedSetup>> {
    let (repos, mut problems) = (project.list_all_repos()?, Vec::new());
    for record in SetupRecord::read_all(repos.iter().map(|code_repo| &*code_repo.repo))? {
        let mut add_problem = |cause| problems.push(OutdatedSetup { harness: record.harness.clone(), cause });
        if !record.binary.is_file() {
            add_problem(OutdatedCause::BinaryMissing(record.binary.clone()));
        }
        let mut state_dirs = repos.iter().map(|code_repo| code_repo.repo.get_state_dir());
        if let Some(state_dir) = state_dirs.find(|dir| !record.grants.iter().any(|grant| dir == grant)) {
            add_problem(OutdatedCause::StateDirNotGranted(state_dir));
        }
        let mut changes = Vec::new();
        for checkout in list_checkouts(&repos)? {
            changes.extend(plan_missing_entries(checkout.require_work_dir()?, &record)?);
        }
        if !changes.is_empty() {
            add_problem(OutdatedCause::EntriesMissing(changes.into_iter().map(|change| change.path).collect()));
        }
    }
    Ok(problems)
}

/// Returns the changes that add the missing entries of `record` to the checkout at `root`.
fn plan_missing_entries(root: &Path, record: &SetupRecord) -> Result<Vec<FileChange>> {
    let dialect = Integration::find_by_name(&record.harness).map_or_default(|integration| integration.json_dialect);
    let mut changes = Vec::new();
    for file in record.iter_checkout_files().filter(|file| !has_symlink_component(root, &file.path)) {
        let format = SettingsFormat::from_path(&file.path, dialect);
        let update = SettingsUpdate { format, old_entries: Vec::new(), new_entries: file.entries.clone() };
        changes.extend(FileChange::plan(root, &file.path, update, None)?);
    }
    Ok(changes)
}
