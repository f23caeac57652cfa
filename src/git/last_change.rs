//! The time of each file's last change, read from the history because a clone sets every mtime to the time of cloning.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::{BStr, ByteSlice, ObjectId, Repo, as_bytes};
use crate::error::Result;

/// The maximum number of commits older than `cutoff_time` that are searched for an exact date.
const MAX_COMMITS_BEFORE_CUTOFF: usize = 500;

/// The commit that introduced a file's content in HEAD.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LastChange {
    /// The time of the commit, in seconds since the epoch.
    pub time: i64,
    /// False when the search ended early, as in a shallow clone: the change may be older.
    pub is_exact: bool,
    blob: ObjectId,
}

impl LastChange {
    /// Whether `content` equals the committed blob, as is or with CRLF converted to LF.
    pub fn matches_content(&self, content: &[u8]) -> bool {
        let matches = |content: &[u8]| {
            gix::objs::compute_hash(self.blob.kind(), gix::objs::Kind::Blob, content).is_ok_and(|id| id == self.blob)
        };
        matches(content) || matches(&content.replace("\r\n", "\n"))
    }
}

/// The last change of `dir/CHILD/file` for each of `children`, as `git log -1 -- PATH` finds it, in a single
/// traversal. `None` for a file that is not in HEAD. Dates before `cutoff_time` may be inexact.
pub fn find_last_changes(
    repo: &Repo,
    dir: &Path,
    children: &[&str],
    file: &str,
    cutoff_time: i64,
) -> Result<Vec<Option<LastChange>>> {
    let mut changes = vec![None; children.len()];
    let (Some(dir), Some(head)) = (repo.to_relative_path(dir), repo.read_head()?.id) else { return Ok(changes) };
    let search = LastChangeSearch { repo, dir: as_bytes(dir), children, file: file.into() };
    let Some(base) = search.find_base_tree(head)? else { return Ok(changes) };
    // Visit the newest commit first, so that converging lines of history are traversed once.
    let mut queue = BTreeMap::from([((repo.read_commit_time(head)?, head, base), search.list_files(base)?)]);
    let mut remaining_commits = MAX_COMMITS_BEFORE_CUTOFF;
    while let Some(((time, commit, base), mut files)) = queue.pop_last() {
        remaining_commits = remaining_commits.saturating_sub(usize::from(time < cutoff_time));
        let mut is_exact = true;
        for parent in repo.read_parents(commit)? {
            if (remaining_commits == 0 && time < cutoff_time) || !repo.has_object(parent)? {
                is_exact = false;
            } else if let Some(parent_base) = search.find_base_tree(parent)? {
                let unchanged_files = if parent_base == base {
                    std::mem::take(&mut files)
                } else {
                    search.take_unchanged_files(parent_base, &mut files)?
                };
                if !unchanged_files.is_empty() {
                    queue
                        .entry((repo.read_commit_time(parent)?, parent, parent_base))
                        .or_default()
                        .extend(unchanged_files);
                }
            }
        }
        files.iter().for_each(|file| changes[file.child_index] = Some(LastChange { time, is_exact, blob: file.blob }));
    }
    Ok(changes)
}

/// A file whose history is being traversed.
#[derive(Clone, Copy)]
struct TrackedFile {
    /// The index of the file's directory in `children`.
    child_index: usize,
    /// The tree of the file's directory, in the commit for which the file is queued.
    tree: ObjectId,
    blob: ObjectId,
}

struct LastChangeSearch<'a> {
    repo: &'a Repo,
    dir: &'a BStr,
    children: &'a [&'a str],
    file: &'a BStr,
}

impl LastChangeSearch<'_> {
    /// The tree of `dir`, the parent directory of `children`, in `commit`.
    fn find_base_tree(&self, commit: ObjectId) -> Result<Option<ObjectId>> {
        Ok(self.repo.find_tree_entry(self.repo.read_tree_id(commit)?, self.dir)?.and_then(|entry| entry.as_tree()))
    }

    fn with_subtrees<T>(
        &self,
        base: ObjectId,
        read: impl FnOnce(&dyn Fn(usize) -> Option<ObjectId>) -> Result<T>,
    ) -> Result<T> {
        self.repo.with_tree(Some(base), |tree| {
            let subtrees = tree.entries.iter().filter(|entry| entry.mode.is_tree());
            let subtrees_by_name: HashMap<&[u8], _> =
                subtrees.map(|entry| (entry.filename.as_bytes(), entry.oid)).collect();
            read(&|child_index| subtrees_by_name.get(self.children[child_index].as_bytes()).map(|id| (*id).to_owned()))
        })
    }

    fn find_blob(&self, tree: ObjectId) -> Result<Option<ObjectId>> {
        Ok(self.repo.find_tree_entry(tree, self.file)?.map(|entry| entry.id))
    }

    fn list_files(&self, base: ObjectId) -> Result<Vec<TrackedFile>> {
        self.with_subtrees(base, |find_subtree| {
            let mut files = Vec::new();
            for (child_index, tree) in
                (0..self.children.len()).filter_map(|child_index| Some((child_index, find_subtree(child_index)?)))
            {
                files.extend(self.find_blob(tree)?.map(|blob| TrackedFile { child_index, tree, blob }));
            }
            Ok(files)
        })
    }

    /// Removes and returns the elements of `files` that have the same content in `base`.
    fn take_unchanged_files(&self, base: ObjectId, files: &mut Vec<TrackedFile>) -> Result<Vec<TrackedFile>> {
        self.with_subtrees(base, |find_subtree| {
            let mut unchanged_files = Vec::new();
            for file in std::mem::take(files) {
                match find_subtree(file.child_index) {
                    Some(tree) if tree == file.tree || self.find_blob(tree)? == Some(file.blob) => {
                        unchanged_files.push(TrackedFile { tree, ..file });
                    }
                    _ => files.push(file),
                }
            }
            Ok(unchanged_files)
        })
    }
}
