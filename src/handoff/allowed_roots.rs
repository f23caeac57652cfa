//! The directories that a manifest may refer to. A manifest may come from a cloned repository, and so is untrusted.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::git;
use crate::workspace::layout::canonicalize_existing_prefix;
use crate::workspace::{Environment, Project};

/// The canonical paths of the directories that a manifest may refer to.
pub struct AllowedRoots(Vec<PathBuf>);

impl AllowedRoots {
    /// Returns the roots of the projects of `caller` and of the file `manifest`, plus the directories in
    /// `INTERNOS_WORKSPACE`.
    pub fn discover(caller: &Environment, manifest: &Path) -> Result<Self> {
        let file = caller.cwd.join(manifest);
        let manifest_project = Environment::from_dir(file.parent().unwrap_or(&file))?.project;
        let mut roots = caller.workspace_roots.clone();
        // If neither the manifest nor the caller is in a project, the caller supplied the manifest, so allow its
        // working directory.
        roots.extend((manifest_project.is_none() && caller.project.is_none()).then(|| caller.cwd.clone()));
        for project in caller.project.iter().chain(&manifest_project) {
            roots.extend(Self::from_project(project)?.0);
        }
        Ok(Self(roots))
    }

    /// Returns the roots of `project`: its directory, the checkouts of its repositories, and its workspace.
    pub(super) fn from_project(project: &Project) -> Result<Self> {
        let mut roots = vec![project.layout_root.clone(), project.root().to_owned()];
        roots.extend(project.list_all_repos()?.iter().map(|code_repo| code_repo.repo.get_top_dir()));
        roots.extend(project.list_worktrees()?.into_iter().map(|worktree| worktree.path));
        if let Some(workspace) = project.find_workspace() {
            // If the workspace contains the user's home directory, as with clones in ~/projects, allow only
            // `projects/`.
            let contains_home =
                git::expand_home("~/").is_ok_and(|home| canonicalize_existing_prefix(&home).starts_with(workspace));
            roots.push(if contains_home { workspace.join("projects") } else { workspace.to_owned() });
        }
        Ok(Self(roots))
    }

    /// Resolves the absolute `path`, or returns `None` if it is outside the allowed roots. The result does not reveal
    /// whether the path exists.
    pub(super) fn resolve_path(&self, path: &Path) -> Option<PathBuf> {
        let real_path = canonicalize_existing_prefix(path);
        // A symlink that remains in `real_path` is dangling, or follows a `..` after a missing directory.
        (self.0.iter().any(|root| real_path.starts_with(root)) && !real_path.ancestors().any(Path::is_symlink))
            .then_some(real_path)
    }
}
