//! The directory that contains a project's worktrees, and the earlier ones whose worktrees are still managed.

use std::path::{Path, PathBuf};

use super::Project;
use super::layout::canonicalize_existing_prefix;
use super::worktree_location::{
    EnclosingCheckout, SUBPROJECTS_DIR, WorktreeLocation, format_unique_name, has_unique_name,
};
use crate::document::{Dir, file_tree};
use crate::error::{Error, Result};
use crate::git::{self, WorktreeEntry};
use crate::settings::{SettingKey, Settings};

pub const DEFAULT_WORKTREE_DIR: &str = "code/.worktrees";

pub const WORKTREE_DIR: SettingKey = SettingKey::new(
    "internos.worktreeDir",
    "",
    "The directory that contains the worktrees, absolute or relative to the project's root. The default is code/.worktrees, or ../REPO.worktrees if the checkout's root tracks package.json, go.work or a Cargo workspace. A global value outside the project has a subdirectory for each project. In the .internos file it must be inside the project.",
);

/// The existing prefix of each path is canonical.
#[derive(Clone, Debug, Default)]
pub struct WorktreeDir {
    /// The directory for new worktrees. It need not exist.
    path: PathBuf,
    /// The directories that were in use before a setting or the recorded location changed.
    former_dirs: Vec<PathBuf>,
    /// The project's worktrees in `former_dirs`, which other projects may share.
    former_worktrees: Vec<PathBuf>,
    /// `None` if a setting specifies the directory, or the project is not in a checkout.
    enclosing_checkout: Option<EnclosingCheckout>,
}

impl WorktreeDir {
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn iter_dirs(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.path).chain(&self.former_dirs)
    }

    /// The path of the worktree at `path` relative to its directory, if it is managed.
    fn find_name<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let names = self.iter_dirs().filter_map(|dir| path.strip_prefix(dir).ok());
        names.filter(|name| !name.starts_with(SUBPROJECTS_DIR)).min_by_key(|name| name.as_os_str().len())
    }

    /// Whether `path` is in the current directory or a former one.
    pub fn contains(&self, path: &Path) -> bool {
        self.find_name(path).is_some()
    }

    /// Whether the parent of `path` is the current directory or a former one.
    pub fn is_parent_of(&self, path: &Path) -> bool {
        self.iter_dirs().any(|dir| path.parent() == Some(dir))
    }

    /// The path of the worktree `name`: where it is, else where a new one is created.
    pub fn resolve_name(&self, name: impl AsRef<Path>) -> PathBuf {
        let path = self.path.join(&name);
        let former_path = self.former_worktrees.iter().find(|path| self.find_name(path) == Some(name.as_ref()));
        former_path.filter(|_| !file_tree::path_exists(&path)).cloned().unwrap_or(path)
    }

    /// The `dir:` value that declares the managed worktree at `path` in every clone.
    pub fn format_declared_dir(&self, path: &Path) -> Option<PathBuf> {
        let name = self.find_name(path)?;
        let resolved_path = self.resolve_name(name);
        (resolved_path == path || !file_tree::path_exists(&resolved_path))
            .then(|| Path::new(DEFAULT_WORKTREE_DIR).join(name))
    }

    /// The new path of a worktree whose git entry is stale because the whole project was moved or copied.
    pub fn find_moved_path(&self, git_entry: &WorktreeEntry) -> Option<PathBuf> {
        let mut candidates = self.iter_dirs().map(|dir| dir.join(git_entry.get_name()));
        candidates.find(|path| *path != git_entry.path && git_entry.can_adopt(path))
    }

    /// The directories of all managed worktrees, and any other subdirectory of the current directory.
    pub fn list_directories(&self) -> Result<Vec<PathBuf>> {
        let subdirectories = Dir::from_root(&self.path).list_subdirectories()?;
        Ok(subdirectories.iter().map(|dir| dir.path().to_owned()).chain(self.former_worktrees.clone()).collect())
    }

    /// Applies the rule for a new worktree, which may move the directory out of the checkout. Nothing is written.
    pub fn select_creation_dir(&self) -> Result<(Self, Option<WorktreeLocation>)> {
        let location = self.enclosing_checkout.as_ref().map(EnclosingCheckout::select_location).transpose()?.flatten();
        let mut selected_dir = self.clone();
        if let Some(location) = &location {
            selected_dir.former_dirs.insert(0, std::mem::replace(&mut selected_dir.path, location.path.clone()));
            selected_dir
                .former_worktrees
                .extend(self.list_directories()?.into_iter().filter(|dir| dir.join(".git").is_file()));
        }
        Ok((selected_dir, location))
    }

    /// Excludes the directory from `git status` in the repository that contains it.
    pub fn exclude_from_status(&self) -> Result<()> {
        git::Repo::discover(&self.path)?.map_or(Ok(()), |enclosing_repo| enclosing_repo.exclude_directory(&self.path))
    }
}

impl Project {
    /// The project's worktree directory, by its settings and the recorded location.
    pub fn resolve_worktree_dir(&self, settings: &Settings) -> Result<WorktreeDir> {
        let enclosing_checkout = EnclosingCheckout::discover(&self.layout_root)?;
        let mut dirs = self.list_configured_dirs(settings)?;
        let is_configured = !dirs.is_empty();
        dirs.extend(enclosing_checkout.iter().flat_map(EnclosingCheckout::list_recorded_dirs));
        match self.confine_worktree_dir(DEFAULT_WORKTREE_DIR) {
            Err(error) if dirs.is_empty() => return Err(error),
            nested_dir => dirs.extend(nested_dir.ok().filter(|nested_dir| !dirs.contains(nested_dir))),
        }
        let mut worktree_dir = WorktreeDir { path: dirs.remove(0), former_dirs: dirs, ..WorktreeDir::default() };
        let code_repos = if worktree_dir.former_dirs.is_empty() { Vec::new() } else { self.list_all_repos()? };
        for code_repo in code_repos {
            for git_entry in code_repo.repo.list_linked_worktrees()? {
                let path = worktree_dir.find_moved_path(&git_entry).unwrap_or_else(|| git_entry.path.clone());
                if path.starts_with(&worktree_dir.path) || (path == git_entry.path && git_entry.is_foreign()) {
                    continue;
                }
                // A directory outside the checkout keeps its name when the repository is renamed.
                let is_generated = |dir: &&Path| {
                    enclosing_checkout.as_ref().is_some_and(|checkout| checkout.is_generated_dir(dir))
                        || (is_configured && worktree_dir.is_parent_of(dir) && has_unique_name(dir))
                };
                let renamed_dir = path.parent().filter(|_| !worktree_dir.is_parent_of(&path)).filter(is_generated);
                let renamed_dir = renamed_dir.filter(|dir| git_entry.was_created_in(dir));
                worktree_dir.former_dirs.extend(renamed_dir.map(Path::to_owned));
                if worktree_dir.contains(&path) {
                    worktree_dir.former_worktrees.push(path);
                }
            }
        }
        Ok(WorktreeDir { enclosing_checkout: enclosing_checkout.filter(|_| !is_configured), ..worktree_dir })
    }

    /// The directory that [`WORKTREE_DIR`] specifies. If all projects share it, this project's subdirectory comes first.
    fn list_configured_dirs(&self, settings: &Settings) -> Result<Vec<PathBuf>> {
        let Some(setting) = settings.get_string(&WORKTREE_DIR) else { return Ok(Vec::new()) };
        if !settings.is_set_by_user(&WORKTREE_DIR) {
            return Ok(vec![self.confine_worktree_dir(setting)?]);
        }
        let dir = canonicalize_existing_prefix(&self.layout_root.join(git::expand_home(setting)?));
        let is_set_for_repo = || self.discover_home()?.map_or(Ok(false), |home| home.has_own_config(WORKTREE_DIR.name));
        if dir.starts_with(&self.layout_root) || is_set_for_repo()? {
            return Ok(vec![dir]);
        }
        Ok(vec![dir.join(format_unique_name(&self.layout_root)), dir])
    }

    /// Resolves `relative_path`, which a cloned repository may have supplied or redirected with a symlink.
    fn confine_worktree_dir(&self, relative_path: &str) -> Result<PathBuf> {
        let confined_dir = Dir::from_root(&self.layout_root)
            .resolve_child(relative_path)
            .ok()
            .filter(|_| !relative_path.to_lowercase().split('/').any(|name| name == ".git"));
        let confined_dir = confined_dir.ok_or_else(|| {
            Error::refused(format!(
                "{} is `{relative_path}`, expected a directory inside {} and outside .git",
                WORKTREE_DIR.name,
                self.layout_root.display()
            ))
            .with_hint(format!(
                "to use that directory, set it in your own git config: `git config {} PATH`",
                WORKTREE_DIR.name
            ))
        })?;
        Ok(canonicalize_existing_prefix(confined_dir.path()))
    }
}
