//! Bus workspaces: their ids, their store paths, and lookup by name.

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::Bus;
use super::names::{WorkspaceName, is_unprintable};
use super::time::UnixMillis;
use crate::document::compute_hex_digest;
use crate::error::{Error, Result};
use crate::git::{self, RepoPaths};
use crate::text::{format_truncated_list, truncate_to_bytes};
use crate::workspace::Environment;
use crate::workspace::layout::canonicalize_existing_prefix;

const DATABASE_FILE: &str = "bus.db";
const ID_DIGITS: usize = 6;
/// Identifies the store's own workspace and its primary checkout, so that no row depends on their paths.
const SELF_ID: &str = ".";

#[derive(Clone, Debug)]
pub struct Workspace {
    id: String,
    pub(super) root: WorkspaceRoot,
    is_database_shared: bool,
}

#[derive(Clone, Debug)]
pub(super) enum WorkspaceRoot {
    Repository(RepoPaths),
    Directory(PathBuf),
    /// A workspace that has no directory and is identified only by a name that its callers share.
    Label,
}

/// The workspaces that a listing covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkspaceScope {
    Current,
    /// The current workspace and those of [`Bus::list_known_workspaces`].
    AllKnown,
}

/// A checkout's id in stored rows: `.`, a linked worktree's name in the git dir, or the path of any other checkout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct WorktreeId(pub String);

impl WorktreeId {
    /// The placeholder for an agent whose worktree is not known yet.
    pub const UNKNOWN: Self = Self(String::new());

    pub fn is_linked(&self) -> bool {
        !(self.0.is_empty() || self.0 == SELF_ID || self.0.starts_with('/'))
    }
}

impl Workspace {
    pub(super) fn from_environment(environment: &Environment) -> Self {
        environment
            .repo
            .as_ref()
            .map_or_else(|| Self::from_directory(&environment.cwd), |repo| Self::from_repository(repo))
    }

    pub(super) fn from_repository(repo_paths: &RepoPaths) -> Self {
        Self::new(&repo_paths.get_top_dir(), &repo_paths.common_dir, WorkspaceRoot::Repository(repo_paths.clone()))
    }

    fn from_directory(dir: &Path) -> Self {
        Self::new(dir, dir, WorkspaceRoot::Directory(dir.to_owned()))
    }

    pub(super) fn from_label(label: &str) -> Self {
        Self { id: label.to_owned(), root: WorkspaceRoot::Label, is_database_shared: false }
    }

    fn new(top_dir: &Path, identity_path: &Path, root: WorkspaceRoot) -> Self {
        let name = top_dir.file_name().map_or("root".into(), |name| name.to_string_lossy());
        let name = name.trim_suffix(".git").trim().replace(|c| c == '@' || is_unprintable(c), "_");
        let hash = compute_hex_digest(identity_path.as_os_str().as_encoded_bytes(), ID_DIGITS);
        Self { id: format!("{}-{hash}", truncate_to_bytes(&name, 200)), root, is_database_shared: false }
    }

    /// Returns the workspace id: the directory name and a hash of the path, or the text of a label.
    pub fn id(&self) -> &str {
        &self.id
    }

    fn has_name(&self, name: &str) -> bool {
        let hash = self.id.strip_prefix(name).and_then(|rest| rest.strip_prefix('-'));
        hash.is_some_and(|hash| hash.len() == ID_DIGITS && hash.bytes().all(|digit| digit.is_ascii_hexdigit()))
    }

    pub(super) fn git_dir(&self) -> Option<&Path> {
        match &self.root {
            WorkspaceRoot::Repository(repo_paths) => Some(&repo_paths.common_dir),
            _ => None,
        }
    }

    /// A config that cannot be read gives the default, since claims must work without it.
    pub(super) fn read_path_folding(&self) -> git::PathFolding {
        let WorkspaceRoot::Repository(repo_paths) = &self.root else { return git::PathFolding::default() };
        git::Repo::from(repo_paths.get_primary()).read_path_folding().unwrap_or_default()
    }

    pub(super) fn is_label(&self) -> bool {
        matches!(self.root, WorkspaceRoot::Label)
    }

    /// Keys the workspace's rows by its id, for a database that several workspaces share.
    pub(super) fn with_shared_database(self) -> Self {
        Self { is_database_shared: true, ..self }
    }

    pub(super) fn get_row_key(&self) -> &str {
        if self.is_database_shared { &self.id } else { SELF_ID }
    }

    pub(super) fn get_worktree_id(&self, checkout: &RepoPaths) -> WorktreeId {
        let id = match (self.git_dir() == Some(&checkout.common_dir), checkout.is_linked()) {
            (true, true) => checkout.git_dir.file_name().unwrap_or_default(),
            (true, false) => SELF_ID.as_ref(),
            (false, _) => checkout.work_dir.as_ref().unwrap_or(&checkout.git_dir).as_os_str(),
        };
        WorktreeId(id.to_string_lossy().into_owned())
    }

    /// The creation time of the linked worktree `id`.
    pub(super) fn read_worktree_creation_time(&self, id: &WorktreeId) -> Option<UnixMillis> {
        let git_dir = self.git_dir().filter(|_| id.is_linked())?.join("worktrees").join(&id.0);
        UnixMillis::from_system_time(git::read_worktree_creation_time(&git_dir)?)
    }

    /// The current path of the checkout, or `None` if it has been removed.
    pub(super) fn read_worktree_path(&self, WorktreeId(id): &WorktreeId) -> Option<PathBuf> {
        match &self.root {
            WorkspaceRoot::Repository(repo_paths) if id == SELF_ID => Some(repo_paths.get_top_dir()),
            WorkspaceRoot::Repository(repo_paths) if !id.starts_with('/') => {
                let git_dir = repo_paths.common_dir.join("worktrees").join(id);
                let gitdir_content =
                    crate::error::ignore_not_found(fs::read(git_dir.join("gitdir"))).unwrap_or(Some(Vec::new()))?;
                let dot_git = git_dir.join(crate::git::as_path(gitdir_content.trim_ascii_end()));
                dot_git.parent().map(canonicalize_existing_prefix)
            }
            _ => Some(id.into()),
        }
    }
}

impl Bus<'_> {
    /// The path of the store of `workspace`, whether or not it exists.
    pub fn get_store_path(&self, workspace: &Workspace) -> Result<PathBuf> {
        if let Some(database_path) = &self.identity.database_path {
            return Ok(canonicalize_existing_prefix(&self.environment.cwd.join(database_path)));
        }
        let (subdirectory, identity) = match &workspace.root {
            WorkspaceRoot::Repository(repo_paths) => return Ok(repo_paths.get_state_dir().join(DATABASE_FILE)),
            WorkspaceRoot::Directory(dir) => ("directories", dir.as_os_str().as_encoded_bytes()),
            WorkspaceRoot::Label => ("labels", workspace.id.as_bytes()),
        };
        let state_dir = self.identity.state_dir.as_ref().ok_or_else(|| {
            Error::unavailable(format!(
                "cannot locate the bus store: workspace {} is not a git repository, and HOME is not set",
                workspace.id
            ))
            .with_hint("set HOME or XDG_STATE_HOME, or set INTERN_DB to the store's path")
        })?;
        Ok(state_dir.join(subdirectory).join(compute_hex_digest(identity, 32)).join(DATABASE_FILE))
    }

    /// The id in `workspace` of the checkout that contains the caller's working directory.
    pub(super) fn get_current_worktree(&self, workspace: &Workspace) -> WorktreeId {
        let build_cwd_id = || WorktreeId(self.environment.cwd.to_string_lossy().into_owned());
        self.environment.repo.as_ref().map_or_else(build_cwd_id, |repo| workspace.get_worktree_id(repo))
    }

    /// Finds a workspace by id, else by name. Searches the caller's workspace, then the workspaces of the caller's
    /// project, then all known workspaces.
    pub(super) fn find_workspace(&self, name: &WorkspaceName) -> Result<Option<Workspace>> {
        let (name, own_workspace) = (name.as_str(), Workspace::from_environment(self.environment));
        if let Some(exact_match) = [&self.workspace, &own_workspace].into_iter().find(|workspace| workspace.id == name)
        {
            return Ok(Some(exact_match.clone()));
        }
        let repos = self.environment.project.iter().flat_map(|project| project.list_all_repos().unwrap_or_default());
        let siblings: Vec<_> =
            repos.map(|code_repo| (code_repo.name, Workspace::from_repository(&code_repo.repo))).collect();
        let known_workspaces = self.list_known_workspaces()?;
        if let Some(exact_match) =
            siblings.iter().map(|(_, sibling)| sibling).chain(&known_workspaces).find(|other| other.id == name)
        {
            return Ok(Some(exact_match.clone()));
        }
        let sibling = siblings.into_iter().find(|(directory, sibling)| directory == name || sibling.has_name(name));
        if let Some(local_match) = Some(own_workspace)
            .filter(|own_workspace| own_workspace.has_name(name))
            .or(sibling.map(|(_, sibling)| sibling))
        {
            return Ok(Some(local_match));
        }
        let mut matches: Vec<Workspace> = known_workspaces.into_iter().filter(|other| other.has_name(name)).collect();
        if matches.len() > 1 {
            let candidates = format_truncated_list(matches.iter().map(|other| match other.git_dir() {
                Some(git_dir) => format!("{} ({})", other.id, git_dir.display()),
                None => other.id.clone(),
            }));
            return Err(Error::refused(format!("the workspace name `{name}` is ambiguous"))
                .with_hint(format!("use one of these ids: {candidates}")));
        }
        Ok(matches.pop())
    }

    /// The workspaces in `INTERN_DB` if it is set, else the existing ones in which this user has used the bus.
    pub fn list_known_workspaces(&self) -> Result<Vec<Workspace>> {
        let links = self.identity.state_dir.iter().filter_map(|dir| fs::read_dir(dir.join("known")).ok()).flatten();
        let mut known_workspaces: Vec<Workspace> =
            links.filter_map(|link| read_workspace_link(&link.ok()?.path())).collect();
        if self.identity.database_path.is_some() {
            let Some(store) = self.open_store(&self.workspace)? else { return Ok(Vec::new()) };
            let ids = store
                .database
                .query_rows("SELECT DISTINCT workspace FROM agents", [], |row| row.get::<_, String>(0))?;
            let find_by_id = |id: &String| known_workspaces.iter().find(|other| other.id == *id).cloned();
            known_workspaces =
                ids.iter().map(|id| find_by_id(id).unwrap_or_else(|| Workspace::from_label(id))).collect();
        } else {
            known_workspaces.retain(|workspace| self.get_store_path(workspace).is_ok_and(|path| path.exists()));
        }
        known_workspaces.sort_by(|a, b| a.id.cmp(&b.id));
        known_workspaces.dedup_by(|a, b| a.id == b.id);
        Ok(known_workspaces)
    }

    /// Adds `workspace` to the known workspaces. The bus works without the list, so failures are ignored.
    pub(super) fn record_known_workspace(&self, workspace: &Workspace) {
        let Some(dir) = self.identity.state_dir.as_ref().map(|dir| dir.join("known")) else { return };
        let target = match &workspace.root {
            WorkspaceRoot::Repository(repo_paths) => repo_paths.common_dir.clone(),
            WorkspaceRoot::Directory(dir) => dir.clone(),
            WorkspaceRoot::Label => format!("@{}", workspace.id).into(),
        };
        let link = dir.join(compute_hex_digest(target.as_os_str().as_encoded_bytes(), 32));
        if !link.is_symlink() {
            let _ = fs::DirBuilder::new().recursive(true).mode(0o700).create(&dir);
            let _ = std::os::unix::fs::symlink(target, link);
        }
    }
}

fn read_workspace_link(link: &Path) -> Option<Workspace> {
    let target = fs::read_link(link).ok()?;
    if let Some(label) = target.to_str().and_then(|target| target.strip_prefix('@')) {
        return Some(Workspace::from_label(label));
    }
    let target = target.canonicalize().ok()?;
    match RepoPaths::from_dir(&target).ok()? {
        Some(repo_paths) => repo_paths.verify_owner().ok().map(|()| Workspace::from_repository(&repo_paths)),
        None => Some(Workspace::from_directory(&target)),
    }
}
