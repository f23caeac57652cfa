//! What `setup` stores besides its record: the baselines of settings files, and the users of user-level files.

use std::path::{Path, PathBuf};

use super::editor::Baseline;
use super::record::get_baselines_dir;
use crate::document::{Dir, compute_hex_digest, remove_file_if_present, replace_file};
use crate::error::{Error, Result};
use crate::git::RepoPaths;

/// The file that stores the [`Baseline`] of one settings file.
#[derive(Clone, Debug)]
pub(super) struct BaselineFile {
    dir: PathBuf,
    name: String,
}

impl BaselineFile {
    /// The location does not depend on the absolute path of `checkout`, so the repository can be moved.
    pub fn in_repository(checkout: &RepoPaths, harness: &str, relative_path: &Path) -> Self {
        let worktree_id = checkout.git_dir.strip_prefix(&checkout.common_dir).unwrap_or(&checkout.git_dir);
        Self::new(get_baselines_dir(checkout, harness), &worktree_id.join(relative_path))
    }

    /// For a settings file outside every repository.
    pub fn in_user_state(user_state_dir: &Path, absolute_path: &Path) -> Self {
        Self::new(user_state_dir.join("settings-baselines"), absolute_path)
    }

    fn new(dir: PathBuf, key: &Path) -> Self {
        Self { dir, name: format!("{}.json", compute_hex_digest(key.as_os_str().as_encoded_bytes(), 32)) }
    }

    /// A corrupt baseline, or that of another user, counts as missing, since our entries can be removed without it.
    pub fn read(&self) -> Option<Baseline> {
        serde_json::from_slice(&Dir::from_root(&self.dir).read_bytes(&self.name).ok()??).ok()
    }

    pub fn write(&self, baseline: &Baseline) -> Result<()> {
        let bytes = serde_json::to_vec(baseline).map_err(|cause| Error::from_cause(&cause))?;
        Dir::from_root(&self.dir).create()?;
        // The values that our entries displaced may include credentials.
        replace_file(&self.dir.join(&self.name), &bytes, Some(0o600))
    }

    pub fn delete(&self) -> Result<()> {
        remove_file_if_present(&self.dir.join(&self.name))
    }
}

/// The projects that depend on a harness's user-level files. The entries in those files are removed when the last
/// project is removed from this list.
pub(super) struct DependentProjects {
    dir: Dir,
    file_name: String,
    current_project: String,
    other_projects: Vec<String>,
    was_listed: bool,
}

impl DependentProjects {
    pub fn read(user_state_dir: &Path, harness: &str, project_root: &Path) -> Result<Self> {
        let (dir, file_name) = (Dir::from_root(user_state_dir), format!("{harness}-projects"));
        let (text, current_project) = (dir.read(&file_name)?.unwrap_or_default(), project_root.to_string_lossy());
        let other_projects = text.lines().filter(|line| *line != current_project && Path::new(line).exists());
        Ok(Self {
            was_listed: text.lines().any(|line| line == current_project),
            other_projects: other_projects.map(str::to_owned).collect(),
            current_project: current_project.into_owned(),
            dir,
            file_name,
        })
    }

    pub fn has_other_projects(&self) -> bool {
        !self.other_projects.is_empty()
    }

    pub fn add_current_project(&self) -> Result<()> {
        if self.was_listed { Ok(()) } else { self.write(self.other_projects.iter().chain([&self.current_project])) }
    }

    pub fn remove_current_project(&self) -> Result<()> {
        if self.was_listed { self.write(self.other_projects.iter()) } else { Ok(()) }
    }

    fn write<'a>(&self, projects: impl Iterator<Item = &'a String>) -> Result<()> {
        let text: String = projects.map(|project| format!("{project}\n")).collect();
        self.dir.edit(&self.file_name, |_| Ok(text.clone())).map(drop)
    }
}
