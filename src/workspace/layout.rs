//! File names, and the directory structure that identifies a container, a workspace, a project and its home.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::document::Dir;
use crate::document::paths::normalize_lexically;
use crate::error::Result;
use crate::git::{self, ObjectId, Repo, RepoPaths, expand_home};
use crate::settings::{SettingKey, Settings};

/// The names of a workstream's files.
pub mod files {
    pub const BRIEF: &str = "BRIEF.md";
    pub const STATUS: &str = "STATUS.md";
    pub const MEMORY: &str = "MEMORY.md";
    pub const DECISIONS: &str = "DECISIONS.md";
    pub const STAKEHOLDERS: &str = "STAKEHOLDERS.md";
    pub const RESOURCES: &str = "RESOURCES.md";
    pub const SESSIONS: &str = "SESSIONS.md";
    pub const JOURNAL: &str = "JOURNAL.md";
    /// The files that every workstream has.
    pub const EXPECTED: [&str; 6] = [BRIEF, STATUS, MEMORY, DECISIONS, STAKEHOLDERS, RESOURCES];
    pub const ALL: [&str; 8] = [BRIEF, STATUS, MEMORY, DECISIONS, STAKEHOLDERS, RESOURCES, SESSIONS, JOURNAL];
}

pub(super) const PROJECT_FILE: &str = "PROJECT.md";
pub(super) const TASK_FILE: &str = "TICK.md";
pub(super) const TASK_DIR: &str = ".tick";

/// The entries that form a project's state: the files that checkpoints, tasks and archiving change.
pub(super) const STATE_FILES: [&str; 4] = [PROJECT_FILE, "workstreams", TASK_FILE, TASK_DIR];

pub const ARCHIVE_DIR: &str = "archived";

/// A project's own directories, which never contain a nested project.
pub(super) const PROJECT_SUBDIRS: [&str; 3] = ["code", "workstreams", "docs"];

pub fn has_project_marker(dir: &Path) -> bool {
    dir.join("workstreams").is_dir() || dir.join(PROJECT_FILE).is_file()
}

/// As [`has_project_marker`], but a source directory named `workstreams` or a document named PROJECT.md is not enough.
pub(super) fn has_project_layout(dir: &Path) -> bool {
    let workstreams = Dir::from_root(dir.join("workstreams"));
    let has_brief = |child: &Dir| child.path().join(files::BRIEF).is_file();
    workstreams.exists()
        && (dir.join(PROJECT_FILE).is_file()
            || workstreams.list_subdirectories().unwrap_or_default().iter().any(has_brief))
}

pub fn is_workspace(dir: &Path) -> bool {
    // A symlink in a cloned repository must not bring other users' projects into the search scope.
    dir.join("projects").is_dir() && Dir::from_root(dir).resolve_child("projects").is_ok()
}

/// The directory whose `projects/` contains `path`.
pub fn find_enclosing_workspace(path: &Path) -> Option<&Path> {
    path.ancestors().skip(1).find(|dir| dir.ends_with("projects"))?.parent()
}

/// Returns `dir` if it is a workspace, else the subdirectories of `dir` that are workspaces.
pub fn list_workspaces(dir: &Path) -> Vec<PathBuf> {
    if is_workspace(dir) {
        return vec![dir.to_owned()];
    }
    let children = Dir::from_root(dir).list_subdirectories().unwrap_or_default();
    children
        .iter()
        .map(Dir::path)
        .filter(|child| is_workspace(child) && !is_non_home_worktree(child))
        .map(Path::to_owned)
        .collect()
}

/// The parent directory of `workspace`, if it qualifies as a container of sibling workspaces.
pub fn find_container(workspace: &Path) -> Option<&Path> {
    // In a shared directory with the sticky bit, such as `/tmp`, sibling directories are unrelated.
    let is_private = |dir: &&Path| dir.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o1000 == 0);
    workspace.parent().filter(is_private).filter(|dir| !is_workspace(dir))
}

/// `workspace` and the other workspaces of its container, excluding those owned by another user, as under `/home`.
pub fn list_sibling_workspaces(workspace: &Path) -> Vec<PathBuf> {
    let get_owner_uid = |dir: &Path| dir.metadata().ok().map(|metadata| metadata.uid());
    let mut workspaces = find_container(workspace).map_or_default(list_workspaces);
    workspaces.retain(|sibling| sibling != workspace && get_owner_uid(sibling) == get_owner_uid(workspace));
    workspaces.push(workspace.to_owned());
    workspaces
}

/// Canonicalizes the existing prefix of the absolute `path`, and normalizes the remainder lexically.
pub fn canonicalize_existing_prefix(path: &Path) -> PathBuf {
    let path_parts =
        path.ancestors().find_map(|ancestor| Some((ancestor.canonicalize().ok()?, path.strip_prefix(ancestor).ok()?)));
    let (canonical_prefix, remainder) = path_parts.unwrap_or((PathBuf::new(), path));
    normalize_lexically(&canonical_prefix.join(remainder))
}

/// The user-level directory that the setting `key` specifies. It must be absolute after `~/` is expanded.
pub fn resolve_user_dir(settings: &Settings, key: &SettingKey) -> Result<PathBuf> {
    let setting = settings.get_string(key).unwrap_or(key.default);
    let dir = Some(expand_home(setting)?).filter(|dir| dir.is_absolute());
    dir.ok_or_else(|| settings.invalid_value_error(key, setting, "an absolute path, or one that starts with ~/"))
}

/// Whether `path`, relative to the checkout at `checkout_root`, is part of the state of a project in that checkout.
pub fn is_state_file(checkout_root: &Path, path: &Path) -> bool {
    let state_paths = path.ancestors().filter(|ancestor| STATE_FILES.iter().any(|name| ancestor.ends_with(name)));
    // Below the top level, a `workstreams/` without a PROJECT.md may be source code.
    state_paths
        .filter_map(Path::parent)
        .any(|root| root == Path::new("") || checkout_root.join(root).join(PROJECT_FILE).is_file())
}

/// The files in `commit` that mark a project in `directory`, relative to `directory`. A `workstreams/` directory is not
/// sufficient, since it may be source code.
pub(super) fn list_marker_files(repo: &Repo, commit: ObjectId, directory: &Path) -> Result<Vec<PathBuf>> {
    let tree = repo.read_tree_id(commit)?;
    let find_entry = |path: &Path| repo.find_tree_entry(tree, git::as_bytes(&directory.join(path)));
    let mut marker_files = Vec::new();
    for name in [PROJECT_FILE, TASK_FILE] {
        marker_files.extend(find_entry(Path::new(name))?.map(|_| PathBuf::from(name)));
    }
    let workstreams =
        find_entry(Path::new("workstreams"))?.filter(|entry| entry.kind == git::EntryKind::Tree).map(|entry| entry.id);
    for change in repo.diff_trees(None, workstreams)? {
        let path = git::as_path(&change.path);
        if path == Path::new(".gitkeep") || path.ends_with(files::BRIEF) {
            marker_files.push(Path::new("workstreams").join(path));
        }
    }
    Ok(marker_files)
}

/// The checkout that contains a repository's state files.
pub(super) fn find_home(repo_paths: &RepoPaths) -> Result<Option<PathBuf>> {
    if let Some(checkout) = repo_paths.read_state_home().and_then(|state_home| state_home.checkout) {
        return Ok(checkout.work_dir);
    }
    find_code_checkout(repo_paths)
}

/// The primary checkout, or in a bare repository the worktree of its default branch.
pub(super) fn find_code_checkout(repo_paths: &RepoPaths) -> Result<Option<PathBuf>> {
    let primary = Repo::from(repo_paths.get_primary());
    if primary.work_dir.is_some() {
        return Ok(primary.work_dir.clone());
    }
    let default_checkout =
        primary.read_branch()?.map(|branch| primary.find_branch_checkout(&branch)).transpose()?.flatten();
    Ok(default_checkout.and_then(|checkout| checkout.work_dir.clone()))
}

/// Whether `dir` is a linked worktree whose files are only a copy of those in its repository's home.
fn is_non_home_worktree(dir: &Path) -> bool {
    let linked_paths = RepoPaths::from_dir(dir).ok().flatten().filter(RepoPaths::is_linked);
    linked_paths.and_then(|repo_paths| find_home(&repo_paths).ok()?).is_some_and(|home| home != dir)
}
