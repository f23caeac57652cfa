//! Installs man pages and completion scripts in the search paths of other programs.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::document::paths::serialize_lossy;
use crate::document::write_cache_file;
use crate::error::Result;

#[derive(Clone, Debug, Default, Serialize)]
pub struct InstallResult {
    /// The files that were written, excluding those that were already up to date.
    #[serde(serialize_with = "serialize_lossy")]
    #[serde(rename = "written")]
    pub written_paths: Vec<PathBuf>,
    /// Instructions that the user must follow before other programs find the files.
    pub steps: Vec<String>,
}

impl InstallResult {
    pub(super) fn write_file(&mut self, path: &Path, text: &str) -> Result<()> {
        if std::fs::read(path).is_ok_and(|content| content == text.as_bytes()) {
            return Ok(());
        }
        write_cache_file(&crate::workspace::layout::canonicalize_existing_prefix(path), text)?;
        self.written_paths.push(path.to_owned());
        Ok(())
    }
}
