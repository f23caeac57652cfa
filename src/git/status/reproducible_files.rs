//! The tracked files that git can check out again.

use std::collections::HashSet;

use super::WorkingTreeStatus;
use crate::error::Result;
use crate::git::command::split_records;
use crate::git::{BStr, BString, Repo};

/// The tracked files that pass through a filter which may drop part of them, such as a notebook's output.
pub fn list_lossy_filtered_files(repo: &Repo) -> Result<Vec<BString>> {
    let config = repo.get_gix()?.config_snapshot();
    let drivers = config.plumbing().sections_by_name("filter").into_iter().flatten();
    let names = drivers.filter_map(|section| Some(section.header().subsection_name()?.to_string()));
    let pathspecs: Vec<String> =
        names.filter(|name| name != "lfs").map(|name| format!(":(attr:filter={name})")).collect();
    if pathspecs.is_empty() {
        return Ok(Vec::new());
    }
    let stdout = repo.build_command().args(["ls-files", "-z", "--"]).args(pathspecs).run()?;
    Ok(split_records(&stdout).map(BString::from).collect())
}

impl WorkingTreeStatus {
    /// Lists the tracked paths that have no change and are not in `excluded_paths`, in index order.
    pub fn list_unchanged_paths(&self, excluded_paths: &[BString]) -> Vec<&BStr> {
        let kept_paths: HashSet<&BStr> =
            self.changes.iter().map(|change| &change.path).chain(excluded_paths).map(AsRef::as_ref).collect();
        let index = &self.index.0;
        index.entries().iter().map(|entry| entry.path(index)).filter(|path| !kept_paths.contains(path)).collect()
    }
}
