//! A workstream's `handoffs/` directory, and the ids and paths that are confined to it.

use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use crate::document::Dir;
use crate::error::{Error, Result};
use crate::text::impl_string_display;
use crate::workspace::Workstream;

pub const HANDOFFS_DIR: &str = "handoffs";
pub const MANIFEST_EXTENSIONS: [&str; 2] = [".yml", ".yaml"];

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct HandoffId(String);

impl_string_display!(HandoffId);

impl FromStr for HandoffId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_valid_name = text.starts_with(char::is_alphanumeric)
            && !text.contains(|c: char| c.is_control() || matches!(c, '/' | '\\'));
        if !is_valid_name || text.len() > 200 {
            return Err(Error::usage(
                "expected a file name of up to 200 bytes that starts with a letter or digit, such as `token-review`",
            ));
        }
        Ok(Self(text.to_owned()))
    }
}

/// The path of a file below `handoffs/`, relative to that directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplyPath(PathBuf);

impl ReplyPath {
    /// Returns `None` unless `text`, which is relative to the workstream, is a path below `handoffs/`.
    pub fn parse(text: &str) -> Option<Self> {
        let relative_path = Path::new(text.trim_start_matches("./")).strip_prefix(HANDOFFS_DIR).ok()?;
        let is_confined = relative_path
            .components()
            .all(|part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git")));
        let is_valid_name = !text.ends_with('/') && !text.contains(|c: char| c.is_control() || c == '\\');
        (is_confined && is_valid_name && relative_path.file_name().is_some()).then(|| Self(relative_path.to_owned()))
    }

    /// Returns the reply's directory and file name. Fails if a symlink in the path resolves outside `handoffs`.
    pub fn resolve(&self, handoffs: &Dir) -> Result<(Dir, String)> {
        let full_path = handoffs.resolve_child(&self.0)?;
        Ok((handoffs.resolve_child(self.0.parent().unwrap_or(Path::new("")))?, full_path.get_name()))
    }
}

/// Returns `handoffs/` as a separate root, so that no path derived from it resolves to another file of `workstream`.
pub fn open_handoffs_dir(workstream: &Path) -> Result<Dir> {
    let path = workstream.join(HANDOFFS_DIR);
    if path.is_symlink() {
        return Err(Error::refused(format!("{} is a symlink", path.display())).with_hint("replace it with a directory"));
    }
    Ok(Dir::from_root(path))
}

/// Returns the sorted ids of the manifests of `workstream`.
pub fn list_handoff_ids(workstream: &Workstream) -> Result<Vec<String>> {
    let entries = open_handoffs_dir(workstream.path())?.list_entries()?;
    let parse_id =
        |name: &str| MANIFEST_EXTENSIONS.iter().find_map(|extension| name.strip_suffix(extension)).map(str::to_owned);
    Ok(entries.iter().filter_map(|(name, _)| parse_id(name)).collect())
}
