//! A project: its state files and its code repos.

use std::path::{Path, PathBuf};

use super::{ProjectName, layout, write_guard};
use crate::document::Dir;
use crate::error::{Error, Result};
use crate::git::{self, BranchName, Repo, RepoPaths, WorktreeEntry};
use crate::settings::{SettingKey, Settings, TEAM_SETTINGS_FILE};

pub const TARGET: SettingKey = SettingKey::new(
    "internos.target",
    "",
    "The branch that work lands in and new branches start from, local or as REMOTE/BRANCH. The default is the branch that origin/HEAD refers to, else the only one of main, master, trunk and develop.",
);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    /// The directory of the state files, in home. Every write through `dir` runs the write guard.
    pub dir: Dir,
    /// The directory that contains `code/`. It differs from `dir` when home is a linked worktree.
    pub layout_root: PathBuf,
}

#[derive(Clone, Debug)]
pub struct CodeRepo {
    /// The name of the repository's directory.
    pub name: String,
    /// The primary checkout, or the bare repository.
    pub repo: Repo,
}

impl CodeRepo {
    fn new(paths: &RepoPaths) -> Self {
        let name = paths.get_top_dir().file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { name, repo: paths.get_primary().into() }
    }
}

impl Project {
    pub const FILE: &str = layout::PROJECT_FILE;
    pub const AGENTS_FILE: &str = "AGENTS.md";

    /// The project whose files and `code/` are both in the canonical path `root`.
    pub fn from_root(root: &Path) -> Self {
        Self { dir: Dir::from_root(root).with_guard(write_guard::guard_write), layout_root: root.to_owned() }
    }

    /// The location of the new project `name` in `workspace`.
    pub fn from_workspace(workspace: &Path, name: &ProjectName) -> Result<Self> {
        let projects = Dir::from_root(workspace).resolve_child("projects")?;
        let project_dir = projects.resolve_child(name.as_str())?;
        for dir in project_dir.path().ancestors().take_while(|dir| *dir != projects.path()) {
            let parent = dir.parent().unwrap_or(dir);
            let is_project_subdir = layout::PROJECT_SUBDIRS.iter().any(|subdir| dir.ends_with(subdir))
                && layout::has_project_marker(parent);
            let is_code_repo =
                dir != project_dir.path() && dir.join(".git").exists() && !layout::has_project_marker(dir);
            if is_project_subdir || is_code_repo || dir.is_symlink() {
                return Err(Error::refused(format!("{} is excluded from the search for projects", dir.display())).with_hint(
                    "choose a path outside symbolic links, code repos and a project's code/, docs/ and workstreams/",
                ));
            }
        }
        Ok(Self::from_root(project_dir.path()))
    }

    pub fn root(&self) -> &Path {
        self.dir.path()
    }

    /// The text of `file` in the project's root. Empty if the file is missing.
    pub fn read_text(&self, file: &str) -> Result<String> {
        Ok(self.dir.read(file)?.unwrap_or_default())
    }

    /// Replaces PROJECT.md with the result of `change`, which receives only a title if the file is missing or empty.
    pub fn edit_project_file(&self, change: impl Fn(&str) -> String) -> Result<()> {
        let title = format!("# Project: {}\n", self.get_name());
        self.dir
            .edit(Self::FILE, |old_text| Ok(change(old_text.filter(|old_text| !old_text.is_empty()).unwrap_or(&title))))
            .map(drop)
    }

    /// The directory at the canonical `path` with this project's write guard, if it is in `workstreams/`.
    pub fn find_workstream_subdirectory(&self, path: &Path) -> Option<Result<Dir>> {
        let relative_path =
            path.strip_prefix(self.root()).ok().filter(|relative_path| relative_path.starts_with("workstreams"))?;
        Some(self.dir.resolve_child(relative_path))
    }

    /// Fails if home is on a commit that lacks the project, and a local branch has the project. The error explains why
    /// a state file is missing.
    pub fn ensure_files_present(&self) -> Result<()> {
        let Some(home) = self.discover_home()?.filter(|home| home.work_dir.is_some()) else { return Ok(()) };
        write_guard::ensure_project_present(&home, self.root())
            .map_err(|error| error.with_context("cannot read the project's files"))
    }

    /// Whether the project root contains a project marker: PROJECT.md or `workstreams/`.
    pub fn has_marker(&self) -> bool {
        layout::has_project_marker(self.root())
    }

    /// The parent of the `projects/` directory that contains this project.
    pub fn find_workspace(&self) -> Option<&Path> {
        layout::find_enclosing_workspace(&self.layout_root)
    }

    /// The project's path under `projects/`, else the name of the project's directory.
    pub fn get_name(&self) -> String {
        let relative_path =
            self.find_workspace().and_then(|workspace| self.layout_root.strip_prefix(workspace.join("projects")).ok());
        let name =
            relative_path.map(Path::as_os_str).or(self.layout_root.file_name()).unwrap_or_default().to_string_lossy();
        // A bare `app.git` is named `app`, as a clone of it would be.
        name.strip_suffix(".git").filter(|_| self.layout_root != self.root()).unwrap_or(&name).to_owned()
    }

    /// The checkout that contains the state files, if they are in a git repository.
    pub fn discover_home(&self) -> Result<Option<Repo>> {
        Repo::discover(self.root())
    }

    /// The state branch whose worktree is this project's home.
    pub fn get_state_branch(&self) -> Option<BranchName> {
        let home = RepoPaths::from_dir(self.root()).ok()??;
        home.read_state_home()
            .filter(|state_home| state_home.checkout.as_ref() == Some(&home))
            .map(|state_home| state_home.branch)
    }

    /// The checkout of the code, when home is on a state branch. It contains the repository's AGENTS.md and
    /// `.internos`.
    pub fn find_code_checkout(&self) -> Option<Dir> {
        let home = (self.layout_root != self.root()).then(|| RepoPaths::from_dir(self.root()).ok()?)??;
        layout::find_code_checkout(&home).ok()?.filter(|checkout| checkout != self.root()).map(Dir::from_root)
    }

    /// This project's settings, by precedence: the user's config for `repo`, the code checkout's `.internos`, then the
    /// `.internos` in home.
    pub fn load_settings(&self, repo: Option<&Repo>) -> Result<Settings> {
        let read_entries = |dir: &Dir| {
            git::parse_settings(
                &dir.read(TEAM_SETTINGS_FILE)?.unwrap_or_default(),
                &dir.path().join(TEAM_SETTINGS_FILE),
            )
        };
        let code_entries = self.find_code_checkout().as_ref().map(read_entries).transpose()?.unwrap_or_default();
        let mut team_entries = read_entries(&self.dir)?;
        // A repeatable key takes all its values from one file.
        team_entries.retain(|(name, _)| !code_entries.iter().any(|(override_name, _)| override_name == name));
        team_entries.extend(code_entries);
        Ok(Settings { user_entries: repo.map_or_else(git::read_global_settings, Repo::read_settings)?, team_entries })
    }

    /// Whether home or the code checkout has an AGENTS.md.
    pub fn has_agents_file(&self) -> bool {
        self.find_code_checkout().iter().chain([&self.dir]).any(|dir| dir.path().join(Self::AGENTS_FILE).exists())
    }

    /// The independent repositories in `code/`, sorted by name.
    pub fn list_code_repos(&self) -> Result<Vec<CodeRepo>> {
        let code_dir = self.layout_root.join("code");
        let mut repos = Vec::new();
        for (name, _) in Dir::from_root(&code_dir).list_entries()? {
            let Ok(path) = code_dir.join(&name).canonicalize() else { continue };
            let is_submodule = |paths: &RepoPaths| paths.work_dir.is_some() && !paths.git_dir.starts_with(&path);
            if let Some(paths) = RepoPaths::from_dir(&path).ok().flatten().filter(|paths| !is_submodule(paths)) {
                // Git never checks out a `.git` entry, so a plain checkout was created by the user.
                let is_plain_checkout = paths.work_dir.is_some() && path == code_dir.join(&name);
                if is_plain_checkout || !self.is_tracked_repo_entry(&code_dir.join(&name))? {
                    paths.verify_owner()?;
                    repos.push(CodeRepo { name, repo: paths.into() });
                }
            }
        }
        Ok(repos)
    }

    /// Whether `entry`, in `code/`, is a tracked symlink or a tracked bare repository. A cloned repository could use a
    /// symlink to redirect writes outside the project, and a bare repository to run its own hooks.
    fn is_tracked_repo_entry(&self, entry: &Path) -> Result<bool> {
        let Some(project_repo) =
            Repo::discover(&self.layout_root)?.filter(|project_repo| project_repo.work_dir.is_some())
        else {
            return Ok(false);
        };
        let index = project_repo.read_index()?;
        let is_tracked = |path: &Path| {
            project_repo.to_relative_path(path).is_some_and(|path| index.find_entry(git::as_bytes(path)).is_some())
        };
        let mut links = entry.ancestors().take(2).filter(|path| path.is_symlink());
        Ok(links.any(is_tracked) || is_tracked(&entry.join("HEAD")))
    }

    /// The repository that the project's own files are in.
    pub fn find_project_repo(&self) -> Result<Option<CodeRepo>> {
        Ok(RepoPaths::discover(self.root())?.as_ref().map(CodeRepo::new))
    }

    /// Every repository that may have worktrees in the project's worktree directory.
    pub fn list_all_repos(&self) -> Result<Vec<CodeRepo>> {
        Ok(self.list_code_repos()?.into_iter().chain(self.find_project_repo()?).collect())
    }

    /// The linked worktrees of [`Self::list_all_repos`] that exist on disk, except home.
    pub fn list_worktrees(&self) -> Result<Vec<WorktreeEntry>> {
        let mut worktrees = Vec::new();
        for code_repo in self.list_all_repos()? {
            worktrees.extend(code_repo.repo.list_linked_worktrees()?);
        }
        worktrees.retain(|worktree| worktree.is_present() && !self.root().starts_with(&worktree.path));
        Ok(worktrees)
    }

    /// Lists the code repos that a command may select without `--repo`. Excludes ignored clones if the project's
    /// repository tracks code, unless that repository has in-tree state files and ignores `code/*`, as in internOS.
    pub fn list_default_repos(&self) -> Result<Vec<CodeRepo>> {
        let mut repos = self.list_code_repos()?;
        if repos.is_empty() {
            return Ok(repos);
        }
        let Some(repo) = Repo::discover(&self.layout_root)? else { return Ok(repos) };
        let code_dir = self.layout_root.join("code");
        let is_project_repo = layout::has_project_marker(&self.layout_root)
            && repo.is_ignored(&code_dir.join("repository"))?
            && !repo.is_ignored(&code_dir)?;
        if !is_project_repo && Self::from_root(&self.layout_root).has_tracked_code()? {
            repos.retain(|code_repo| !repo.is_ignored(&code_dir.join(&code_repo.name)).unwrap_or(false));
        }
        Ok(repos)
    }
}
