//! The Git LFS objects that exist only in this clone.

use std::path::{Path, PathBuf};

use super::{BString, ByteSlice, ObjectId, Repo, parse_object_id};
use crate::error::Result;

/// The Git LFS specification requires a pointer file to have fewer bytes than this limit.
const POINTER_SIZE_LIMIT: usize = 1024;

/// The SHA-256 of an LFS object, in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LfsObjectId(String);

crate::text::impl_string_display!(LfsObjectId);

impl LfsObjectId {
    pub fn parse(hex: &str) -> Option<Self> {
        (hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| Self(hex.to_owned()))
    }

    fn parse_pointer(blob: &[u8]) -> Option<Self> {
        let mut lines = blob.trim_ascii().strip_prefix(b"version ")?.lines();
        Self::parse(lines.find_map(|line| line.strip_prefix(b"oid sha256:"))?.to_str().ok()?)
    }

    /// The object's path in the LFS storage directory `storage`.
    pub fn get_path(&self, storage: &Path) -> PathBuf {
        storage.join("objects").join(&self.0[..2]).join(&self.0[2..4]).join(&self.0)
    }
}

pub struct LfsPointer {
    pub object_id: LfsObjectId,
    /// The paths at which the index has this pointer.
    pub index_paths: Vec<BString>,
}

pub fn get_storage_dir(repo: &Repo) -> Result<PathBuf> {
    Ok(repo
        .common_dir
        .join(repo.read_config("lfs.storage")?.filter(|path| !path.is_empty()).as_deref().unwrap_or("lfs")))
}

/// The pointers reachable from `tip`, but not from `excluded_ref` or the remote that `git lfs prune` checks.
pub fn list_unpushed_pointers(repo: &Repo, tip: ObjectId, excluded_ref: Option<&str>) -> Result<Vec<LfsPointer>> {
    let has_storage = get_storage_dir(repo)?.is_dir();
    if !has_storage && repo.read_config("filter.lfs.clean")?.is_none() {
        return Ok(Vec::new());
    }
    let index = repo.read_index()?;
    if !has_storage && !index.iter_entries().any(|(path, _)| path.ends_with(b".gitattributes")) {
        return Ok(Vec::new());
    }
    let remote = repo.read_config("lfs.pruneRemoteToCheck")?.unwrap_or_else(|| "origin".to_owned());
    let stdout = repo
        .build_command()
        .args(["rev-list", "--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any"])
        .args([format!("--filter=blob:limit={POINTER_SIZE_LIMIT}"), tip.to_string()])
        .args(["--not".to_owned(), format!("--remotes={remote}")])
        .args(excluded_ref)
        .arg("--")
        .read_stdout()?;
    let mut pointers = std::collections::HashMap::new();
    for id in stdout.lines().map(parse_object_id) {
        let id = id?;
        let is_blob = repo.get_gix()?.try_find_header(id)?.is_some_and(|header| header.kind().is_blob());
        if is_blob && let Some(object_id) = LfsObjectId::parse_pointer(&repo.read_blob(id)?) {
            pointers.insert(id, LfsPointer { object_id, index_paths: Vec::new() });
        }
    }
    for (path, entry) in index.iter_entries() {
        if let Some(pointer) = pointers.get_mut(&entry.id) {
            pointer.index_paths.push(path.to_owned());
        }
    }
    Ok(pointers.into_values().collect())
}
