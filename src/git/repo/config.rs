//! The config of a repository. gix reads it, and git writes it.

use super::Repo;
use crate::error::Result;
use crate::git::BranchName;
use crate::git::config::collect_internos_entries;
use crate::git::path_folding::PathFolding;
use crate::settings::ConfigEntries;

impl Repo {
    /// The user's `internos.*` keys that apply in this repository.
    pub fn read_settings(&self) -> Result<ConfigEntries> {
        Ok(collect_internos_entries(self.get_gix()?.config_snapshot().plumbing()))
    }

    pub fn read_config(&self, key: &str) -> Result<Option<String>> {
        Ok(self.get_gix()?.config_snapshot().string(key).map(|value| value.to_string()))
    }

    /// Whether the repository's own config or the command line sets `key`, as opposed to the global or system config.
    pub fn has_own_config(&self, key: &str) -> Result<bool> {
        use gix::config::source::Kind;
        let config = self.get_gix()?.config_snapshot();
        let is_own = |metadata: &gix::config::file::Metadata| {
            matches!(metadata.source.kind(), Kind::Repository | Kind::Override)
        };
        Ok(config.plumbing().string_filter(key, is_own).is_some())
    }

    pub fn read_config_flag(&self, key: &str) -> Result<Option<bool>> {
        Ok(self.get_gix()?.config_snapshot().boolean(key))
    }

    /// Whether `GIT_ATTR_SOURCE` or `attr.tree` is set. gix supports neither, and git's support depends on its version,
    /// so the git executable must then run all content conversions.
    pub(in crate::git) fn has_attribute_tree(&self) -> Result<bool> {
        Ok(std::env::var_os("GIT_ATTR_SOURCE").is_some() || self.read_config("attr.tree")?.is_some())
    }

    pub fn read_path_folding(&self) -> Result<PathFolding> {
        Ok(PathFolding {
            ignores_case: self.read_config_flag("core.ignoreCase")? == Some(true),
            precomposes_unicode: self.read_config_flag("core.precomposeUnicode")? == Some(true),
        })
    }

    /// All `branch.NAME.*` entries of `branch`, as `git config --list` prints them.
    pub fn read_branch_config(&self, branch: &BranchName) -> Result<ConfigEntries> {
        if !self.get_gix()?.branch_names().contains(branch.as_str()) {
            return Ok(ConfigEntries::new());
        }
        let stdout = self.build_command().args(["config", "--local", "--null", "--list"]).read_stdout()?;
        let is_branch_key =
            |key: &str| key.rsplit_once('.').is_some_and(|(section, _)| section == format!("branch.{branch}"));
        let pairs = stdout.split('\0').filter_map(|pair| pair.split_once('\n')).filter(|(key, _)| is_branch_key(key));
        Ok(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
    }

    pub fn add_config(&self, key: &str, value: &str) -> Result<()> {
        self.build_command()
            .with_own_process_group()
            .args(["config", "--local", "--replace-all", "--fixed-value", "--", key, value, value])
            .run()
            .map(drop)
    }

    /// Removes all `branch.NAME.*` entries of `branch`.
    pub fn remove_branch_config(&self, branch: &BranchName) -> Result<()> {
        let is_configured = self.get_gix()?.branch_names().contains(branch.as_str());
        if is_configured { self.remove_config_section(&format!("branch.{branch}")) } else { Ok(()) }
    }

    /// Removes `section` from the repository's local config, if it exists.
    pub fn remove_config_section(&self, section: &str) -> Result<()> {
        let mut git = self.build_command().with_own_process_group().env("LC_ALL", "C").args([
            "config",
            "--local",
            "--remove-section",
            section,
        ]);
        let output = git.capture_output()?;
        let is_absent = String::from_utf8_lossy(&output.stderr).contains("no such section");
        if output.status.success() || is_absent { Ok(()) } else { Err(git.build_error(&output)) }
    }
}
