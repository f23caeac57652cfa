//! The changes of one run of `setup`, across the project's checkouts and the user-level settings.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::builder::{SettingsBuilder, SettingsScope};
use super::change::FileChange;
use super::checkouts::{UnwritablePaths, list_checkouts};
use super::editor::{SettingsFormat, SettingsUpdate};
use super::entry::{SettingsEntry, SettingsFile};
use super::grants;
use super::record::SetupRecord;
use super::user_state::{BaselineFile, DependentProjects};
use crate::document::Dir;
use crate::error::Result;
use crate::harness_table::Integration;
use crate::workspace::{CodeRepo, Project};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetupAction {
    Install,
    Remove,
}

pub struct SetupRequest {
    pub builder: SettingsBuilder,
    pub action: SetupAction,
    /// The preferred scope. With `Checkout`, a file that cannot be written in the checkouts falls back to `User`.
    pub scope: SettingsScope,
    pub user_state_dir: PathBuf,
}

pub struct SetupPlan {
    pub changes: Vec<FileChange>,
    /// Files in the checkouts that are not written, because they are tracked, not ignored, or symlinks.
    pub redirected_paths: Vec<PathBuf>,
    action: SetupAction,
    project: Project,
    repos: Vec<CodeRepo>,
    /// The setup record to save. `record.files` is empty for a removal.
    record: SetupRecord,
    dependents: DependentProjects,
    /// The baselines of the files from which our entries are removed, including files that no longer exist.
    obsolete_baselines: Vec<BaselineFile>,
}

impl SetupPlan {
    pub fn build(project: &Project, request: &SetupRequest) -> Result<Self> {
        let SetupRequest { builder, action, user_state_dir, .. } = request;
        let (integration, repos) = (builder.integration, project.list_all_repos()?);
        let checkouts = list_checkouts(&repos)?;
        let mut other_records = SetupRecord::read_all(repos.iter().map(|code_repo| &*code_repo.repo))?;
        let mut old_record =
            other_records.extract_if(.., |record| record.harness == integration.name).next().unwrap_or_default();
        let mut record = SetupRecord {
            harness: integration.name.to_owned(),
            binary: builder.binary.clone(),
            grants: grants::compute_grants(project, &repos, &old_record.grants)?,
            files: Vec::new(),
        };
        let checkout_paths: Vec<PathBuf> = integration.files.iter().map(|spec| spec.path.into()).collect();
        let UnwritablePaths { redirected_paths, protected_paths } = UnwritablePaths::find(&checkouts, &checkout_paths)?;
        let mut unrecorded_files = Vec::new();
        for spec in integration.files {
            let is_redirected = redirected_paths.contains(Path::new(spec.path));
            let scope = if is_redirected { SettingsScope::User } else { request.scope };
            let file = builder.build_file(spec, scope, &record.grants);
            if *action == SetupAction::Install {
                record.files.push(file);
            } else if old_record.get_entries(&file.path).is_empty() && (file.path.is_relative() || repos.is_empty()) {
                unrecorded_files.push(file);
            }
        }
        let dependents = DependentProjects::read(user_state_dir, integration.name, &project.layout_root)?;
        let mut roots: Vec<&Path> = checkouts.iter().filter_map(|checkout| checkout.work_dir.as_deref()).collect();
        if !roots.iter().any(|root| project.layout_root.starts_with(root)) {
            roots.push(&project.layout_root);
        }
        // The record may be missing, and a project outside git has none. If no `agent-hook` hook is installed either,
        // the entries in these files belong to the user.
        if unrecorded_files.iter().any(|file| roots.iter().any(|root| contains_hooks(root, file, integration))) {
            old_record.files.extend(unrecorded_files);
        }
        let (mut changes, mut obsolete_baselines) = (Vec::new(), Vec::new());
        for path in BTreeSet::from_iter(record.files.iter().chain(&old_record.files).map(|file| &file.path)) {
            let mut update = SettingsUpdate {
                format: SettingsFormat::from_path(path, integration.json_dialect),
                old_entries: old_record.get_entries(path).to_vec(),
                new_entries: record.get_entries(path).to_vec(),
            };
            let is_shared = path.is_absolute() && dependents.has_other_projects();
            if update.new_entries.is_empty() {
                if other_records.iter().any(|other_record| !other_record.get_entries(path).is_empty()) {
                    continue;
                }
                // Only the sandbox grants in a shared file are specific to this project.
                update.old_entries.retain(|entry| !is_shared || matches!(entry, SettingsEntry::Items { .. }));
            }
            // The first project to use a shared file stores the file's baseline, and the last project deletes the
            // baseline.
            let has_baseline = !is_shared && !update.is_whole_file();
            let roots = if path.is_absolute() { &roots[..1] } else { &roots[..] };
            for root in roots.iter().filter(|root| !protected_paths.contains(&root.join(path))) {
                let checkout = checkouts.iter().find(|checkout| checkout.work_dir.as_deref() == Some(*root));
                let baseline_file = has_baseline.then(|| match checkout.filter(|_| path.is_relative()) {
                    Some(checkout) => BaselineFile::in_repository(checkout, integration.name, path),
                    None => BaselineFile::in_user_state(user_state_dir, &root.join(path)),
                });
                obsolete_baselines.extend(baseline_file.clone().filter(|_| update.new_entries.is_empty()));
                changes.extend(FileChange::plan(root, path, update.clone(), baseline_file)?);
            }
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        let redirected_paths = Vec::from_iter(redirected_paths);
        Ok(Self {
            changes,
            redirected_paths,
            action: *action,
            project: project.clone(),
            repos,
            record,
            dependents,
            obsolete_baselines,
        })
    }

    pub fn apply(&self) -> Result<()> {
        if self.action == SetupAction::Install {
            grants::create_directories(&self.project, &self.repos)?;
            // Save the record and its exclude rules first, so that no file appears in `git status` even briefly.
            self.repos.iter().try_for_each(|code_repo| self.record.save(&code_repo.repo))?;
        }
        self.changes.iter().try_for_each(FileChange::apply)?;
        self.obsolete_baselines.iter().try_for_each(BaselineFile::delete)?;
        if self.action == SetupAction::Remove {
            self.repos.iter().try_for_each(|code_repo| SetupRecord::delete(&code_repo.repo, &self.record.harness))?;
            if SetupRecord::read_all(self.repos.iter().map(|code_repo| &*code_repo.repo))?.is_empty() {
                grants::remove_empty_directories(&self.project);
            }
        }
        if self.record.files.iter().any(|file| file.path.is_absolute()) {
            self.dependents.add_current_project()
        } else {
            self.dependents.remove_current_project()
        }
    }
}

/// Whether `file` contains an `agent-hook` hook in the checkout at `root`. True if the file cannot be read or parsed,
/// so that planning its change reports the error.
fn contains_hooks(root: &Path, file: &SettingsFile, integration: &Integration) -> bool {
    let path = root.join(&file.path);
    let (Some(dir), Some(name)) = (path.parent(), path.file_name()) else { return false };
    let format = SettingsFormat::from_path(&path, integration.json_dialect);
    let update = SettingsUpdate { format, old_entries: Vec::new(), new_entries: file.entries.clone() };
    let text = Dir::from_root(dir).read(&name.to_string_lossy());
    text.and_then(|text| text.map_or(Ok(false), |text| update.is_installed_in(&text))).unwrap_or(true)
}
