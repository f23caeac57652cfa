//! Reads the trees of a commit on all cores, creates their directories, and builds the index.

use std::fs::File;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use gix::index::State;
use gix::index::entry::{Flags, Mode, Stat};
use gix::index::extension::Tree as CachedTree;
use gix::validate::path::component;
use gix::worktree::stack::state::attributes::Source;
use rayon::prelude::*;
use rustix::fs::AtFlags;

use crate::error::{Error, PathContext, Result};
use crate::git::repo::check_depth;
use crate::git::{BString, ByteSlice, EntryKind, ObjectId, Repo, as_path};

struct Node {
    /// Relative to the root of the checkout.
    path: BString,
    id: ObjectId,
    mode: Mode,
    children: Vec<Node>,
}

struct TreeWalk<'a> {
    root: &'a Path,
    root_dir: File,
    validation: component::Options,
    /// One for each of rayon's threads, so that each keeps its delta cache.
    repos: Vec<Mutex<gix::Repository>>,
}

/// Creates the directories of `commit` in the checkout `repo`, and returns its index, which has no stat data.
///
/// Fails if a directory exists. Every leading component of a path in the index is therefore a new directory, never a
/// symlink, even on a filesystem that ignores case.
pub(super) fn create_directories(repo: &Repo, commit: ObjectId) -> Result<(State, CachedTree)> {
    let (root, gix_repo) = (repo.require_work_dir()?, repo.get_gix()?);
    let tree = repo.read_tree_id(commit)?;
    let walk = TreeWalk {
        root,
        root_dir: File::open(root).with_path("open", root)?,
        validation: gix_repo.checkout_options(Source::IdMapping)?.validate,
        repos: (0..rayon::current_num_threads()).map(|_| Mutex::new(gix_repo.clone())).collect(),
    };
    let mut root_node = Node { path: BString::default(), id: tree, mode: Mode::DIR, children: Vec::new() };
    rayon::scope(|_| walk.visit_directory(&mut root_node))?;
    let mut index = State::new(tree.kind());
    let cached_tree = add_entries(&mut index, &root_node);
    if !index.entries().is_sorted_by_key(|entry| entry.path(&index)) {
        return Err(Error::failed(format!("the entries of the tree {tree} are not sorted")));
    }
    Ok((index, cached_tree))
}

impl TreeWalk<'_> {
    fn visit_directory(&self, directory: &mut Node) -> Result<()> {
        check_depth(&directory.path)?;
        directory.children = self.read_children(directory)?;
        let mut subdirectories: Vec<&mut Node> =
            directory.children.iter_mut().filter(|child| matches!(child.mode, Mode::DIR | Mode::COMMIT)).collect();
        subdirectories.par_iter_mut().try_for_each(|child| self.create_directory(child))?;
        directory.children.retain(|child| child.mode != Mode::DIR || !child.children.is_empty());
        Ok(())
    }

    fn create_directory(&self, directory: &mut Node) -> Result<()> {
        let build_error = |path: &[u8], cause| Error::from_io("create", &self.root.join(as_path(path)), cause);
        rustix::fs::mkdirat(&self.root_dir, directory.path.as_slice(), rustix::fs::Mode::from_raw_mode(0o777))
            .map_err(|cause| build_error(&directory.path, cause))?;
        if directory.mode == Mode::COMMIT {
            return Ok(());
        }
        self.visit_directory(directory)?;
        // Git creates no directory for an empty tree.
        if directory.children.is_empty() {
            rustix::fs::unlinkat(&self.root_dir, directory.path.as_slice(), AtFlags::REMOVEDIR)
                .map_err(|cause| build_error(&directory.path, cause))?;
        }
        Ok(())
    }

    fn read_children(&self, directory: &Node) -> Result<Vec<Node>> {
        let repo = &self.repos[rayon::current_thread_index().unwrap_or_default()];
        let repo = repo.lock().unwrap_or_else(PoisonError::into_inner);
        let tree = repo.find_tree(directory.id)?;
        let separator: &[u8] = if directory.path.is_empty() { b"" } else { b"/" };
        let build_node = |entry: &gix::objs::tree::EntryRef| {
            let mode = match entry.mode.kind() {
                EntryKind::Tree => Mode::DIR,
                EntryKind::Blob => Mode::FILE,
                EntryKind::BlobExecutable => Mode::FILE_EXECUTABLE,
                EntryKind::Link => Mode::SYMLINK,
                EntryKind::Commit => Mode::COMMIT,
            };
            let path: BString = [directory.path.as_slice(), separator, entry.filename].concat().into();
            component(entry.filename, (mode == Mode::SYMLINK).then_some(component::Mode::Symlink), self.validation)
                .map_err(|cause| Error::failed(format!("the path {path} is invalid: {cause}")))?;
            Ok(Node { path, id: entry.oid.to_owned(), mode, children: Vec::new() })
        };
        tree.decode()?.entries.iter().map(build_node).collect()
    }
}

/// Appends the files below `directory` to `index`, and returns the cache-tree node of `directory`.
fn add_entries(index: &mut State, directory: &Node) -> CachedTree {
    let first_position = index.entries().len();
    let mut subtrees = Vec::new();
    for child in &directory.children {
        if child.mode == Mode::DIR {
            subtrees.push(add_entries(index, child));
        } else {
            index.dangerously_push_entry(Stat::default(), child.id, Flags::empty(), child.mode, child.path.as_bstr());
        }
    }
    subtrees.sort_by(|a, b| (a.name.len(), &a.name).cmp(&(b.name.len(), &b.name)));
    CachedTree {
        name: directory.path.rsplit_str("/").next().unwrap_or_default().into(),
        id: directory.id,
        num_entries: Some((index.entries().len() - first_position) as u32),
        children: subtrees,
    }
}
