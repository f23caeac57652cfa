//! The index, which is read without acquiring its lock.

use std::path::{Path, PathBuf};

use gix::index::entry::{Flags, Stage};

use super::Repo;
use super::objects::TreeEntry;
use crate::error::Result;
use crate::git::command::{build_literal_pathspec, split_records};
use crate::git::{BStr, as_path};

pub struct Index(pub(in crate::git) gix::index::File);

impl Index {
    /// The staged entry at `path`.
    pub fn find_entry(&self, path: &BStr) -> Option<TreeEntry> {
        self.0.entry_by_path_and_stage(path, Stage::Unconflicted).and_then(to_tree_entry)
    }

    pub fn iter_entries(&self) -> impl Iterator<Item = (&BStr, TreeEntry)> {
        self.0.entries().iter().filter_map(|entry| Some((entry.path(&self.0), to_tree_entry(entry)?)))
    }

    /// Whether git tracks `path`, including an intent-to-add or conflicted entry.
    pub fn is_tracked(&self, path: &BStr) -> bool {
        self.0.entry_index_by_path(path).is_ok()
    }
}

/// The tree entry that a commit would record for `entry`.
pub(super) fn to_tree_entry(entry: &gix::index::Entry) -> Option<TreeEntry> {
    let is_recorded = entry.stage() == Stage::Unconflicted && !entry.flags.contains(Flags::INTENT_TO_ADD);
    is_recorded.then_some(TreeEntry { id: entry.id, kind: entry.mode.to_tree_entry_mode()?.kind() })
}

impl Repo {
    /// The checkout's own index. A missing file is read as an empty index.
    pub fn read_index(&self) -> Result<Index> {
        self.read_index_file(&self.git_dir.join("index"))
    }

    /// The index in `path`, such as the temporary one of `git commit -a`.
    pub fn read_index_file(&self, path: &Path) -> Result<Index> {
        let options = gix::index::decode::Options { thread_limit: Some(1), ..Default::default() };
        // Git verifies the checksum only in fsck.
        let skip_checksum = true;
        Ok(Index(gix::index::File::at_or_default(path, self.get_gix()?.object_hash(), skip_checksum, options)?))
    }

    /// Stages `path` with its content, even if `path` is ignored. `git add -N` is not sufficient, because
    /// `git checkout .` empties an intent-to-add file.
    pub fn stage_file(&self, path: &Path) -> Result<()> {
        self.build_command().args(["--literal-pathspecs", "add", "--force", "--"]).arg(path).run().map(drop)
    }

    /// The absolute paths of the tracked files below `dir`.
    pub fn list_tracked_files(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        self.list_files(dir, &["--cached"])
    }

    /// Every tracked path, relative to the checkout's root. The directories of a sparse index are expanded.
    pub fn list_tracked_paths(&self) -> Result<Vec<PathBuf>> {
        let stdout = self.build_command().args(["ls-files", "-z", "--deduplicate"]).run()?;
        Ok(split_records(&stdout).map(|path| as_path(path).to_owned()).collect())
    }

    /// The absolute paths below `dir` that `git ls-files` lists with `options`.
    pub(super) fn list_files(&self, dir: &Path, options: &[&str]) -> Result<Vec<PathBuf>> {
        let (root, command) = (self.require_work_dir()?, self.build_command().args(["ls-files", "-z"]).args(options));
        Ok(split_records(&command.arg("--").arg(build_literal_pathspec(dir)).run()?)
            .map(|path| root.join(as_path(path)))
            .collect())
    }
}

/// One name in a directory of the index, with the entries at or below it.
pub(in crate::git) struct IndexChild<'a> {
    pub name: &'a BStr,
    pub is_dir: bool,
    pub entries: &'a [gix::index::Entry],
}

impl IndexChild<'_> {
    pub fn is_sparse_dir(&self, index: &gix::index::State, prefix_len: usize) -> bool {
        self.is_dir && self.entries[0].path(index).len() == prefix_len + self.name.len() + 1
    }
}

/// Groups `entries`, which share their first `prefix_len` bytes, by the next component of their paths.
pub(in crate::git) fn group_children<'a>(
    index: &'a gix::index::State,
    prefix_len: usize,
    mut entries: &'a [gix::index::Entry],
) -> impl Iterator<Item = IndexChild<'a>> {
    std::iter::from_fn(move || {
        let path = entries.first()?.path(index);
        let slash_offset = path[prefix_len..].iter().position(|byte| *byte == b'/');
        let entry_count = match slash_offset {
            Some(offset) => {
                entries.partition_point(|entry| entry.path(index).starts_with(&path[..=prefix_len + offset]))
            }
            None if entries[0].stage_raw() == 0 => 1,
            None => entries.iter().take_while(|entry| entry.path(index) == path).count(),
        };
        let (child_entries, rest) = entries.split_at(entry_count.max(1));
        entries = rest;
        let name = &path[prefix_len..slash_offset.map_or(path.len(), |offset| prefix_len + offset)];
        Some(IndexChild { name, is_dir: slash_offset.is_some(), entries: child_entries })
    })
}
