//! The record from which the next run completes an operation that was killed between two writes.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::staged_file::{TEMPORARY_PREFIX, TEMPORARY_SUFFIX};
use super::{Dir, remove_file_if_present};
use crate::error::{PathContext, Result};

/// A hidden JSON file beside the files that the operation changes. Commits of state files exclude it.
pub struct Journal<'a> {
    dir: &'a Dir,
    file_name: String,
}

impl<'a> Journal<'a> {
    pub fn new(dir: &'a Dir, operation: &str) -> Self {
        Self { dir, file_name: format!("{TEMPORARY_PREFIX}{operation}{TEMPORARY_SUFFIX}") }
    }

    /// Reads the journal. Returns `None` if it is missing or does not parse; this program writes only valid JSON.
    pub fn read<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        Ok(self.dir.read_bytes(&self.file_name)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    pub fn write(&self, record: &impl Serialize) -> Result<()> {
        let bytes = serde_json::to_vec(record).with_path("write", &self.dir.path().join(&self.file_name))?;
        self.dir.lock()?.write(&self.file_name, bytes)
    }

    pub fn remove(&self) -> Result<()> {
        remove_file_if_present(&self.dir.path().join(&self.file_name))
    }
}
