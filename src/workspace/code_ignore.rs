//! The `.gitignore` rules that keep the code repos in `code/` out of a project's own repository.

use std::path::{Path, PathBuf};

use super::Project;
use super::layout::PROJECT_SUBDIRS;
use crate::document::Dir;
use crate::document::paths::{build_ignore_pattern, is_markdown};
use crate::error::Result;
use crate::git;

const IGNORE_FILE: &str = ".gitignore";

/// The files in `code/` that belong to the project.
const PROJECT_FILES: [&str; 3] = ["README.md", "WORKTREES.md", ".gitkeep"];

impl Project {
    /// Adds `code/*` to the project's `.gitignore`, unless a rule already covers it. Existing entries of `code/` that
    /// are not repositories stay visible to git. Returns the file if it was changed.
    pub fn ignore_code_repos(&self) -> Result<Option<PathBuf>> {
        let lock = self.dir.lock()?;
        let existing_rules = self.dir.read_lossy(IGNORE_FILE)?;
        let code_dir = self.root().join("code");
        let repo = self.discover_home()?.filter(|repo| repo.work_dir.as_deref() == Some(self.root()));
        let is_ignored = |name: &str| repo.as_ref().map_or(Ok(false), |repo| repo.is_ignored(&code_dir.join(name)));
        let is_code_rule = |rule: &str| rule.trim().trim_matches(['/', '*']) == "code";
        if existing_rules.lines().any(is_code_rule) || is_ignored("repository")? {
            return Ok(None);
        }
        let code_repos = self.list_code_repos()?;
        let mut names = PROJECT_FILES.map(str::to_owned).to_vec();
        for (name, _) in Dir::from_root(&code_dir).list_entries()? {
            let is_repo = code_repos.iter().any(|code_repo| code_repo.name == name);
            if !(is_repo || name.starts_with('.') || names.contains(&name) || is_ignored(&name)?) {
                names.push(name);
            }
        }
        let negations: String =
            names.iter().map(|name| format!("!{}\n", build_ignore_pattern(&Path::new("code").join(name)))).collect();
        lock.append(IGNORE_FILE, "", &format!("# Each code repo has its own history.\ncode/*\n{negations}"))?;
        Ok(Some(self.root().join(IGNORE_FILE)))
    }

    /// Whether `code/` is the directory of this project's code repos, as opposed to a source directory.
    pub fn has_code_repo_layout(&self) -> Result<bool> {
        if self.root() != self.layout_root {
            return Ok(false);
        }
        let has_layout = self.find_workspace().is_some()
            || PROJECT_FILES.iter().any(|name| self.root().join("code").join(name).exists());
        Ok(!self.list_code_repos()?.is_empty() || (has_layout && !self.has_tracked_code()?))
    }

    /// Whether HEAD tracks an entry of the project's root other than Markdown files and the project's own directories.
    pub fn has_tracked_code(&self) -> Result<bool> {
        let Some(repo) = self.discover_home()? else { return Ok(false) };
        let (Some(head), Some(root)) =
            (repo.read_head()?.id, repo.work_dir.as_ref().and_then(|dir| self.root().strip_prefix(dir).ok()))
        else {
            return Ok(false);
        };
        let is_code = |name: &str| !(is_markdown(name) || PROJECT_SUBDIRS.contains(&name));
        let tree = repo.read_tree_id(head)?;
        for (name, _) in self.dir.list_entries()?.into_iter().filter(|(name, _)| is_code(name)) {
            if repo.find_tree_entry(tree, git::as_bytes(&root.join(name)))?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
