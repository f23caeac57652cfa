//! The record of what `setup` has installed in a repository, used to configure new worktrees and to uninstall.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::entry::{SettingsEntry, SettingsFile};
use crate::document::encoding::encode_appended_lines;
use crate::document::{Dir, remove_file_if_present, remove_tree};
use crate::error::{Error, Result};
use crate::git::{ByteSlice, RepoPaths};
use crate::harness_table::Integration;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SetupRecord {
    pub harness: String,
    pub binary: PathBuf,
    pub grants: Vec<String>,
    pub files: Vec<SettingsFile>,
}

/// Returns the directory and file name of the record of `harness`. The record contains commands, so it is stored in
/// git's hooks directory, which no harness lets a sandboxed agent write. If that directory is a symlink, it may resolve
/// to tracked files, so `info` is used instead.
fn locate_record(repo: &RepoPaths, harness: &str) -> (Dir, String) {
    let hooks_dir = repo.common_dir.join("hooks");
    let dir = if hooks_dir.is_symlink() { repo.common_dir.join("info") } else { hooks_dir };
    (Dir::from_root(dir), format!("internos-{harness}.json"))
}

/// A baseline may contain a command that a removal restores, so it is stored next to the record.
pub(super) fn get_baselines_dir(repo: &RepoPaths, harness: &str) -> PathBuf {
    locate_record(repo, harness).0.path().join(format!("internos-{harness}-baselines"))
}

impl SetupRecord {
    pub fn read(repo: &RepoPaths, harness: &str) -> Result<Option<Self>> {
        let (dir, name) = locate_record(repo, harness);
        let parse_error = |cause| {
            Error::failed(format!("{} is not a valid setup record: {cause}", dir.path().join(&name).display()))
                .with_hint(format!("delete it and run `git internos setup {harness}`"))
        };
        dir.read(&name)?.map(|text| serde_json::from_str(&text).map_err(parse_error)).transpose()
    }

    /// Returns each harness's record, from the first of `repos` that has one.
    pub fn read_all<'a>(repos: impl Iterator<Item = &'a RepoPaths> + Clone) -> Result<Vec<Self>> {
        let read_first =
            |integration: &Integration| repos.clone().find_map(|repo| Self::read(repo, integration.name).transpose());
        Integration::iter().filter_map(read_first).collect()
    }

    pub fn has_user_level_hooks(&self) -> bool {
        let has_hooks =
            |file: &SettingsFile| file.entries.iter().any(|entry| matches!(entry, SettingsEntry::Hook { .. }));
        self.files.iter().any(|file| file.path.is_absolute() && has_hooks(file))
    }

    pub(super) fn get_entries(&self, path: &Path) -> &[SettingsEntry] {
        self.files.iter().find(|file| file.path == path).map_or(&[], |file| &file.entries)
    }

    pub(super) fn iter_checkout_files(&self) -> impl Iterator<Item = &SettingsFile> {
        self.files.iter().filter(|file| file.path.is_relative())
    }

    /// Stores the record, and excludes its files from `git status` in every worktree.
    pub(super) fn save(&self, repo: &RepoPaths) -> Result<()> {
        let (dir, name) = locate_record(repo, &self.harness);
        let text = serde_json::to_string_pretty(self).map_err(|cause| Error::from_cause(&cause))?;
        let rules: String = self.iter_checkout_files().map(|file| format!("/{}\n", file.path.display())).collect();
        write_exclude_rules(repo, &self.harness, &rules)?;
        dir.edit(&name, |_| Ok(format!("{text}\n"))).map(drop)
    }

    pub(super) fn delete(repo: &RepoPaths, harness: &str) -> Result<()> {
        let (dir, name) = locate_record(repo, harness);
        write_exclude_rules(repo, harness, "")?;
        remove_tree(&get_baselines_dir(repo, harness))?;
        remove_file_if_present(&dir.path().join(name))
    }
}

/// Replaces every block of `harness` in `info/exclude` with one that contains `rules`. The file need not be UTF-8.
fn write_exclude_rules(repo: &RepoPaths, harness: &str, rules: &str) -> Result<()> {
    let (start_marker, end_marker) =
        (format!("# git internos setup {harness}"), format!("# end of git internos setup {harness}"));
    let block = if rules.is_empty() { String::new() } else { format!("{start_marker}\n{rules}{end_marker}\n") };
    let info_dir = Dir::from_root(repo.common_dir.join("info"));
    let lock = info_dir.lock()?;
    let old_bytes = info_dir.read_bytes("exclude")?.unwrap_or_default();
    let (mut parts, mut rest) = (Vec::new(), &old_bytes[..]);
    while let Some(first_start) = rest.find(&start_marker)
        && let Some(end) = rest[first_start..].find(&end_marker).map(|length| first_start + length)
    {
        // The lines after a start marker without an end marker are the user's.
        parts.push(&rest[..rest[..end].rfind(&start_marker).unwrap_or(first_start)]);
        rest = rest[end..].split_once_str("\n").map_or_default(|(_, next_lines)| next_lines);
    }
    if parts.is_empty() {
        return if block.is_empty() { Ok(()) } else { lock.append("exclude", "", &block) };
    }
    let encoded_block = encode_appended_lines(&block, &old_bytes);
    parts.insert(1, encoded_block.as_bytes());
    parts.push(rest);
    let new_bytes = parts.concat();
    if new_bytes == old_bytes { Ok(()) } else { lock.write("exclude", new_bytes) }
}
