//! The caller's resolved environment: its working directory, its checkout, and the corresponding project and home.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::discovery::find_project;
use super::{CodeRepo, Project, WorktreeDir, layout};
use crate::document::paths::{compute_relative_path, normalize_lexically};
use crate::error::{Error, PathContext, Result};
use crate::git::{self, Repo, RepoPaths};
use crate::settings::Settings;
use crate::text::{SingleLine, format_truncated_list};

/// The caller's working directory and environment variables, as read by a front end.
#[derive(Clone, Debug, Default)]
pub struct EnvironmentOptions {
    pub cwd: PathBuf,
    /// GIT_DIR and GIT_WORK_TREE, when the caller names its repository.
    pub git_dir: Option<PathBuf>,
    pub work_tree: Option<PathBuf>,
    /// The workspaces and containers in INTERNOS_WORKSPACE.
    pub workspace_roots: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Environment {
    /// The canonical path of the caller's working directory.
    pub cwd: PathBuf,
    /// The checkout that contains `cwd`.
    pub repo: Option<Repo>,
    pub project: Option<Project>,
    /// The path in home that corresponds to `cwd`. It need not exist.
    pub cwd_in_home: PathBuf,
    pub workspace_roots: Vec<PathBuf>,
    /// Whether `--project` selected the project, so that no other project is searched.
    pub(super) is_project_explicit: bool,
    settings: OnceCell<Settings>,
}

impl Environment {
    pub fn discover(options: &EnvironmentOptions) -> Result<Self> {
        let cwd = options.cwd.canonicalize().with_path("enter", &options.cwd)?;
        let repo_paths = match &options.git_dir {
            Some(git_dir) => Some(resolve_git_dir(&cwd, git_dir, options.work_tree.as_deref())?),
            None => RepoPaths::discover(&cwd)?,
        };
        let (project, cwd_in_home) = find_project(&cwd, repo_paths.as_ref())?;
        let workspace_roots =
            options.workspace_roots.iter().filter_map(|root| cwd.join(root).canonicalize().ok()).collect();
        Ok(Self {
            cwd,
            repo: repo_paths.map(Repo::from),
            project,
            cwd_in_home,
            workspace_roots,
            is_project_explicit: false,
            settings: OnceCell::new(),
        })
    }

    /// The environment for the working directory `dir`.
    pub fn from_dir(dir: &Path) -> Result<Self> {
        Self::discover(&EnvironmentOptions { cwd: dir.to_owned(), ..EnvironmentOptions::default() })
    }

    /// Returns this environment with the project at `dir`, for `--project`.
    pub fn with_project(self, dir: &Path) -> Result<Self> {
        let project_environment = Self::from_dir(&self.cwd.join(dir))?;
        let project = project_environment.get_project()?.clone();
        let environment = if self.project.as_ref() == Some(&project) {
            self
        } else {
            Self { workspace_roots: self.workspace_roots, ..project_environment }
        };
        Ok(Self { is_project_explicit: true, ..environment })
    }

    /// Discovers the project again after home has moved.
    pub(super) fn rediscover_project(&self) -> Result<Self> {
        let (project, cwd_in_home) = find_project(&self.cwd, self.repo.as_deref())?;
        let (cwd, repo, workspace_roots) = (self.cwd.clone(), self.repo.clone(), self.workspace_roots.clone());
        Ok(Self {
            cwd,
            repo,
            project,
            cwd_in_home,
            workspace_roots,
            is_project_explicit: self.is_project_explicit,
            settings: OnceCell::new(),
        })
    }

    /// The absolute form of `path`. In a checkout other than home, a state file's path maps to the file in home.
    pub fn resolve_state_path(&self, path: &Path) -> PathBuf {
        let absolute_path = self.cwd.join(path);
        let find_in_home = || {
            let canonical_path = layout::canonicalize_existing_prefix(&absolute_path);
            let is_in_checkout = canonical_path.starts_with(self.repo.as_ref()?.work_dir.as_ref()?);
            let home_path =
                normalize_lexically(&self.cwd_in_home.join(compute_relative_path(&self.cwd, &canonical_path)));
            let relative_path = home_path.strip_prefix(self.project.as_ref()?.root()).ok()?;
            (is_in_checkout && layout::STATE_FILES.iter().any(|name| relative_path.starts_with(name)))
                .then_some(home_path)
        };
        find_in_home().unwrap_or(absolute_path)
    }

    /// Returns `path` if it exists, else the corresponding state file in home if that file exists.
    pub fn find_input_path(&self, path: &Path) -> PathBuf {
        let home_path = self.cwd.join(path).symlink_metadata().is_err().then(|| self.resolve_state_path(path));
        home_path.filter(|home_path| home_path.exists()).unwrap_or_else(|| path.to_owned())
    }

    pub fn get_project(&self) -> Result<&Project> {
        self.project.as_ref().ok_or_else(|| {
            Error::failed(format!("{} is not in a project or git repository", self.cwd.display()))
                .with_hint("change into one, or select it with --project DIR; `git init` creates a repository")
        })
    }

    pub fn get_repo(&self) -> Result<&Repo> {
        self.repo.as_ref().ok_or_else(|| {
            Error::failed(format!("{} is not in a git repository", self.cwd.display()))
                .with_hint("change into one, or run `git init`")
        })
    }

    pub fn load_settings(&self) -> Result<&Settings> {
        if let Some(settings) = self.settings.get() {
            return Ok(settings);
        }
        let settings = match (&self.project, &self.repo) {
            (Some(project), repo) => project.load_settings(repo.as_ref())?,
            (None, _) => Settings { user_entries: git::read_global_settings()?, team_entries: Vec::new() },
        };
        Ok(self.settings.get_or_init(|| settings))
    }

    /// The project's worktree directory. The result is the same from every repository of the project.
    pub fn resolve_worktree_dir(&self) -> Result<WorktreeDir> {
        let project = self.get_project()?;
        if self.repo.as_ref().is_some_and(|repo| repo.get_top_dir() == project.layout_root) {
            return project.resolve_worktree_dir(self.load_settings()?);
        }
        project.resolve_worktree_dir(&project.load_settings(project.discover_home()?.as_ref())?)
    }

    /// Git's `user.name`.
    pub fn read_git_user_name(&self) -> Result<Option<SingleLine>> {
        let name = match &self.repo {
            Some(repo) => repo.read_config("user.name")?,
            None => git::read_user_name(&self.cwd),
        };
        Ok(name.and_then(|name| name.parse().ok()))
    }

    /// The code repo named `name`, else the one that contains the working directory, else the only default one,
    /// else the project's own repository.
    pub fn select_code_repo(&self, name: Option<&str>) -> Result<CodeRepo> {
        let project = self.get_project()?;
        let mut repos = project.list_code_repos()?;
        let choice_hint =
            format!("choose one with --repo: {}", format_truncated_list(repos.iter().map(|code_repo| &code_repo.name)));
        if let Some(name) = name {
            let hint =
                if repos.is_empty() { "omit --repo: the project is its own code repo".to_owned() } else { choice_hint };
            let named_repo = repos.into_iter().find(|code_repo| code_repo.name == name);
            let selected_repo = named_repo
                .or(project.find_project_repo()?.filter(|project_repo| name == "." || project_repo.name == name));
            return selected_repo.ok_or_else(|| {
                Error::failed(format!("{} has no code repo `{name}`", project.root().display())).with_hint(hint)
            });
        }
        let contains_cwd =
            |code_repo: &CodeRepo| self.repo.as_ref().is_some_and(|repo| repo.common_dir == code_repo.repo.common_dir);
        if let Some(index) = repos.iter().position(contains_cwd) {
            return Ok(repos.swap_remove(index));
        }
        let mut default_repos = if repos.is_empty() { repos } else { project.list_default_repos()? };
        match default_repos.len() {
            1 => Ok(default_repos.swap_remove(0)),
            0 => project.find_project_repo()?.ok_or_else(|| {
                Error::failed(format!("{} has no git repository", project.root().display()))
                    .with_hint("clone one into its code/ directory, or run `git init` in it")
            }),
            _ => Err(Error::refused("the project has several code repos").with_hint(choice_hint)),
        }
    }
}

fn resolve_git_dir(cwd: &Path, git_dir: &Path, work_tree: Option<&Path>) -> Result<RepoPaths> {
    let git_dir = cwd.join(git_dir).canonicalize().with_path("open GIT_DIR", git_dir)?;
    let work_tree =
        work_tree.map(|dir| cwd.join(dir).canonicalize().with_path("open GIT_WORK_TREE", dir)).transpose()?;
    let discovered_paths =
        RepoPaths::discover(cwd).ok().flatten().filter(|paths| paths.git_dir == git_dir && work_tree.is_none());
    discovered_paths.map_or_else(|| RepoPaths::new(git_dir, Some(work_tree.unwrap_or_else(|| cwd.to_owned()))), Ok)
}
