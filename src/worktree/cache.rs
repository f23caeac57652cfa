//! A cache of history queries, keyed by commit ids. Deleting the file changes no result, and removal never reads it.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::document::sharing;
use crate::error::Result;
use crate::git::Repo;

/// Once the cache has this many entries, those not requested in this run are evicted.
const MAX_ENTRIES: usize = 4000;

#[derive(Default)]
pub(super) struct HistoryCache {
    path: Option<PathBuf>,
    stored_entries: BTreeMap<String, Value>,
    requested_entries: Mutex<BTreeMap<String, Value>>,
}

impl HistoryCache {
    /// Loads the cache of `repo`. Nothing is cached for a shallow clone, whose results may change when it is deepened.
    pub fn open(repo: &Repo) -> Result<Self> {
        if repo.is_shallow()? {
            return Ok(Self::default());
        }
        let path = repo.get_state_dir().join(concat!("cache/history-", env!("CARGO_PKG_VERSION"), ".json"));
        let stored_entries =
            std::fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        Ok(Self { path: Some(path), stored_entries, requested_entries: Mutex::default() })
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let requested_entries = self.requested_entries.lock().ok()?;
        T::deserialize(requested_entries.get(key).or(self.stored_entries.get(key))?).ok()
    }

    /// Lists the entries whose keys start with `prefix`, each with the rest of its key.
    pub fn list_by_prefix<T: DeserializeOwned>(&self, prefix: &str) -> Vec<(String, T)> {
        let Ok(requested_entries) = self.requested_entries.lock() else { return Vec::new() };
        let entries: BTreeMap<&str, &Value> = [&self.stored_entries, &requested_entries]
            .into_iter()
            .flat_map(|entries| {
                entries.range(prefix.to_owned()..).map_while(|(key, value)| Some((key.strip_prefix(prefix)?, value)))
            })
            .collect();
        entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), T::deserialize(value).ok()?))).collect()
    }

    pub fn get_or_compute<T: Serialize + DeserializeOwned>(
        &self,
        key: String,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let result = self.get(&key).map_or_else(compute, Ok)?;
        if let (Ok(value), Ok(mut requested_entries)) = (serde_json::to_value(&result), self.requested_entries.lock()) {
            requested_entries.insert(key, value);
        }
        Ok(result)
    }

    /// Writes the cache file. After an error, such as a read-only git dir or a full disk, the entries are recomputed.
    pub fn save(self) -> Option<()> {
        let (path, mut entries) = (self.path?, self.requested_entries.into_inner().ok()?);
        entries.keys().find(|key| !self.stored_entries.contains_key(*key))?;
        if self.stored_entries.len() < MAX_ENTRIES.min(4 * entries.len()) {
            entries.extend(self.stored_entries);
        }
        save_json(&path, &entries)
    }
}

/// Replaces the recomputable file at `path` with `value`. It is not synced to disk, and a failure is not an error.
pub(super) fn save_json(path: &Path, value: &impl Serialize) -> Option<()> {
    sharing::create_directories(path.parent()?).ok()?;
    let mut file = sharing::create_temporary_file(path.parent()?).ok()?;
    file.write_all(&serde_json::to_vec(value).ok()?).ok()?;
    file.persist(path).ok().map(drop)
}
