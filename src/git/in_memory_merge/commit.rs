//! An in-memory commit of a checkout's uncommitted changes.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use gix::odb::memory::Storage;
use gix::worktree::stack::state::attributes::Source;

use crate::error::{PathContext, Result, ignore_not_found};
use crate::git::repo::{IgnoreMatcher, check_depth};
use crate::git::{BStr, BString, ChangeKind, EntryKind, ObjectId, Repo, StatusChange, as_bytes, as_path};

/// An uncommitted file above this size is not read, and so conflicts with any other change to its path.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// One file, symlink or submodule that differs from HEAD.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UncommittedEdit {
    pub path: BString,
    pub exists: bool,
}

/// The commit that `git add -A && git commit` would make.
pub struct InMemoryCommit {
    pub commit: ObjectId,
    pub(super) objects: Storage,
}

/// Expands `changes` to individual paths. Untracked directories are traversed, and nested repositories are skipped.
pub fn list_uncommitted_edits(repo: &Repo, changes: &[StatusChange]) -> Result<Vec<UncommittedEdit>> {
    let root = repo.require_work_dir()?;
    let (mut edits, mut directories) = (Vec::new(), BTreeSet::new());
    for StatusChange { kind, path } in changes {
        let relative_path = as_path(path);
        let is_repository = |dir: &Path| dir != Path::new("") && root.join(dir).join(".git").exists();
        let is_untracked = *kind == ChangeKind::Untracked;
        if relative_path.ancestors().skip(usize::from(!is_untracked)).any(is_repository) {
            continue;
        }
        let absolute_path = root.join(relative_path);
        let metadata = ignore_not_found(absolute_path.symlink_metadata())
            .with_path("read", &absolute_path)?
            .filter(|_| *kind != ChangeKind::Deleted);
        let is_plain_dir = metadata.as_ref().is_some_and(|metadata| metadata.is_dir() && !is_repository(relative_path));
        directories.extend(is_plain_dir.then_some(relative_path));
        if !(is_plain_dir && is_untracked) {
            edits.push(UncommittedEdit { path: path.clone(), exists: metadata.is_some() && !is_plain_dir });
        }
    }
    if !directories.is_empty() {
        let index = repo.read_index()?;
        let mut matcher = repo.build_ignore_matcher(&index)?;
        directories.into_iter().try_for_each(|dir| add_files(root, dir, &mut matcher, &mut edits))?;
    }
    edits.sort();
    edits.dedup_by(|next, previous| next.path == previous.path);
    Ok(edits)
}

fn add_files(root: &Path, dir: &Path, matcher: &mut IgnoreMatcher, edits: &mut Vec<UncommittedEdit>) -> Result<()> {
    check_depth(as_bytes(dir))?;
    let absolute_path = root.join(dir);
    if absolute_path.join(".git").exists() {
        return Ok(());
    }
    for entry in ignore_not_found(fs::read_dir(&absolute_path)).with_path("list", &absolute_path)?.into_iter().flatten()
    {
        let (name, kind) =
            entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))).with_path("list", &absolute_path)?;
        let path = dir.join(name);
        if matcher.matches(&path, kind.into())? {
            continue;
        }
        if kind.is_dir() {
            add_files(root, &path, matcher, edits)?;
        } else if kind.is_file() || kind.is_symlink() {
            edits.push(UncommittedEdit { path: as_bytes(&path).to_owned(), exists: true });
        }
    }
    Ok(())
}

/// Applies `edits` to `head`. Only the files that `should_read` accepts are read; the others get a placeholder blob.
pub fn build_in_memory_commit(
    repo: &Repo,
    head: ObjectId,
    edits: &[UncommittedEdit],
    should_read: impl Fn(&BStr) -> bool,
) -> Result<InMemoryCommit> {
    let (root, index) = (repo.require_work_dir()?, repo.read_index()?);
    let mut gix_repo = repo.get_gix()?.clone().with_object_memory();
    let commit = {
        let mut attributes = gix_repo.attributes_only(&index.0, Source::WorktreeThenIdMapping)?;
        let mut filters = gix::filter::Pipeline::new(&gix_repo, attributes.clone())?;
        let mut filter_attributes = attributes.selected_attribute_matches(["filter", "working-tree-encoding"]);
        let mut tree = gix_repo.find_tree(repo.read_tree_id(head)?)?.edit()?;
        for deletion in edits.iter().filter(|edit| !edit.exists) {
            tree.remove(&deletion.path)?;
        }
        for UncommittedEdit { path, .. } in edits.iter().filter(|edit| edit.exists) {
            let absolute_path = root.join(as_path(path));
            let metadata = should_read(path.as_ref()).then(|| absolute_path.symlink_metadata().ok()).flatten();
            let Some(metadata) = metadata.filter(|file| file.len() <= MAX_FILE_BYTES) else {
                tree.upsert(
                    path,
                    EntryKind::Blob,
                    gix_repo.write_blob([b"\0", &**as_bytes(&absolute_path)].concat())?,
                )?;
                continue;
            };
            attributes.at_path(as_path(path), None)?.matching_attributes(&mut filter_attributes);
            if metadata.is_file()
                && filter_attributes.iter_selected().any(|attribute| attribute.assignment.state.as_bstr().is_some())
            {
                let kind = if metadata.mode() & 0o100 != 0 { EntryKind::BlobExecutable } else { EntryKind::Blob };
                tree.upsert(path, kind, gix_repo.write_blob(run_clean_filter(repo, as_path(path))?)?)?;
            } else if let Some((id, kind, _)) = filters.worktree_file_to_object(path.as_ref(), &index.0)? {
                tree.upsert(path, kind, id)?;
            }
        }
        let mut commit = gix_repo.find_commit(head)?.decode()?.to_owned()?;
        (commit.tree, commit.parents) = (tree.write()?.detach(), [head].into());
        gix_repo.write_object(&commit)?.detach()
    };
    Ok(InMemoryCommit { commit, objects: gix_repo.objects.take_object_memory().unwrap_or_default() })
}

/// The content that `git add` would store for `relative_path`. Filter programs depend on how git invokes them, so git
/// runs them, with a temporary object directory.
fn run_clean_filter(repo: &Repo, relative_path: &Path) -> Result<Vec<u8>> {
    let object_dir = tempfile::tempdir().with_path("create a directory in", Path::new("TMPDIR"))?;
    let build_git_command = || {
        repo.build_command()
            .env("GIT_OBJECT_DIRECTORY", object_dir.path())
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", repo.common_dir.join("objects"))
    };
    let id = build_git_command().args(["hash-object", "-w", "--"]).arg(relative_path).read_stdout()?;
    build_git_command().args(["cat-file", "blob", &id]).run()
}
