//! A backup commit that protects from `git gc` every object that is reachable only from one worktree.

use std::collections::{BTreeMap, BTreeSet};

use gix::index::entry::Flags;
use gix::index::extension::Tree as CachedTree;
use gix::objs::Kind;
use gix::objs::tree::{Entry, EntryKind};

use super::command::split_records;
use super::{BranchName, ByteSlice, Head, Index, ObjectId, Repo, parse_object_id};
use crate::document::replace_file;
use crate::error::Result;

/// Files in a git dir that contain object ids which may be unreachable from any ref.
const PSEUDOREF_FILES: [&str; 5] = ["ORIG_HEAD", "MERGE_HEAD", "REBASE_HEAD", "MERGE_AUTOSTASH", "AUTO_MERGE"];

const PER_WORKTREE_REFS: [&str; 3] = ["refs/worktree", "refs/bisect", "refs/rewritten"];

/// Returns the tip of `head` if every object is reachable from it. Otherwise writes a commit whose parents are the
/// tip and the other commits in the reflogs and per-worktree refs, and whose tree contains the blobs and trees that
/// the index refers to.
pub fn write_backup_commit(repo: &Repo, head: &Head) -> Result<Option<ObjectId>> {
    let mut parents: Vec<ObjectId> = head.id.into_iter().collect();
    let mut tree_entries = BTreeMap::new();
    for id in list_per_worktree_objects(repo, head)?.into_iter().chain(list_indexed_objects(repo, head)?) {
        match repo.get_gix()?.try_find_header(id)?.map(|header| header.kind()) {
            Some(Kind::Commit) if !head.id.map_or(Ok(false), |tip| repo.is_ancestor(id, tip))? => parents.push(id),
            Some(Kind::Blob) => tree_entries.extend([(id, EntryKind::Blob)]),
            Some(Kind::Tree) if Some(id) != head.id.map(|tip| repo.read_tree_id(tip)).transpose()? => {
                tree_entries.extend([(id, EntryKind::Tree)]);
            }
            _ => {}
        }
    }
    if tree_entries.is_empty() && parents.len() == head.id.iter().len() {
        return Ok(head.id);
    }
    let entries = tree_entries
        .into_iter()
        .map(|(oid, kind)| Entry { mode: kind.into(), filename: oid.to_string().into(), oid })
        .collect();
    let tree = repo.get_gix()?.write_object(gix::objs::Tree { entries })?.detach();
    let author = gix::actor::Signature {
        name: "git internos".into(),
        email: "internos@localhost".into(),
        time: gix::date::Time::now_utc(),
    };
    let message = "Keep what only a removed worktree reached\n".into();
    let (committer, parents) = (author.clone(), parents.into());
    let commit =
        gix::objs::Commit { tree, parents, author, committer, encoding: None, message, extra_headers: Vec::new() };
    Ok(Some(repo.get_gix()?.write_object(commit)?.detach()))
}

fn list_per_worktree_objects(repo: &Repo, head: &Head) -> Result<BTreeSet<ObjectId>> {
    let mut ids = BTreeSet::new();
    for ref_name in std::iter::once("HEAD".to_owned()).chain(head.branch.iter().map(BranchName::to_ref)) {
        ids.extend(repo.read_reflog(&ref_name)?.into_iter().map(|entry| entry.id));
    }
    for name in PSEUDOREF_FILES {
        let text = std::fs::read_to_string(repo.git_dir.join(name)).unwrap_or_default();
        ids.extend(text.lines().filter_map(|line| parse_object_id(line).ok()));
    }
    if repo.uses_reftable() || PER_WORKTREE_REFS.iter().any(|dir| repo.git_dir.join(dir).exists()) {
        let stdout = repo
            .build_command()
            .args(["for-each-ref", "--format=%(objectname) %(*objectname)"])
            .args(PER_WORKTREE_REFS)
            .read_stdout()?;
        ids.extend(stdout.split_whitespace().filter_map(|id| parse_object_id(id).ok()));
    }
    ids.retain(|id| !id.is_null());
    Ok(ids)
}

/// The objects in the index that may be unreachable from `head`. `git gc` fails if any of these objects is missing.
fn list_indexed_objects(repo: &Repo, head: &Head) -> Result<BTreeSet<ObjectId>> {
    let (index, head_tree) = (repo.read_index()?, head.id.map(|tip| repo.read_tree_id(tip)).transpose()?);
    let staged_entries = repo.list_staged_changes(&index, head_tree)?;
    let staged_entries =
        staged_entries.into_iter().filter_map(|change| change.new_entry).filter(|new| new.kind != EntryKind::Commit);
    let mut ids: BTreeSet<ObjectId> = staged_entries.map(|new| new.id).collect();
    for entry in index.0.entries().iter().filter(|entry| !entry.mode.is_submodule()) {
        let is_changed_sparse_directory = entry.mode.is_sparse()
            && find_subtree(repo, head_tree, entry.path(&index.0).trim_end_with(|c| c == '/'))? != Some(entry.id);
        if entry.stage_raw() != 0 || entry.flags.contains(Flags::INTENT_TO_ADD) || is_changed_sparse_directory {
            ids.insert(entry.id);
        }
    }
    let mut stack: Vec<_> = index.0.tree().map(|root| (root, head_tree)).into_iter().collect();
    while let Some((cached_tree, committed_tree)) = stack.pop() {
        let cached_id = cached_tree.num_entries.map(|_| cached_tree.id);
        if cached_id.is_none() || cached_id != committed_tree {
            ids.extend(cached_id);
            for child in &cached_tree.children {
                stack.push((child, find_subtree(repo, committed_tree, &child.name)?));
            }
        }
    }
    ids.extend(list_resolve_undo_blobs(repo, &index)?);
    Ok(ids)
}

fn find_subtree(repo: &Repo, tree: Option<ObjectId>, path: &[u8]) -> Result<Option<ObjectId>> {
    let entry = tree.map(|tree| repo.find_tree_entry(tree, path.as_bstr())).transpose()?.flatten();
    Ok(entry.filter(|entry| entry.kind == EntryKind::Tree).map(|entry| entry.id))
}

/// The stages of resolved conflicts, which `git checkout --merge` needs. gix does not expose their ids.
fn list_resolve_undo_blobs(repo: &Repo, index: &Index) -> Result<Vec<ObjectId>> {
    if index.0.resolve_undo().is_none_or(Vec::is_empty) {
        return Ok(Vec::new());
    }
    let stdout = repo.build_command().args(["ls-files", "--resolve-undo", "-z"]).run()?;
    let blobs = split_records(&stdout).filter(|record| !record.starts_with(b"160000"));
    blobs.filter_map(|record| record.fields().nth(1)).map(|id| parse_object_id(&id.to_str_lossy())).collect()
}

/// Makes the index refer only to existing objects. `git gc` may have deleted unreferenced objects while the worktree
/// was in the trash.
pub fn repair_index_references(repo: &Repo) -> Result<()> {
    let mut index = repo.read_index()?;
    if index.0.entries().iter().any(|entry| entry.flags.contains(Flags::INTENT_TO_ADD)) {
        repo.get_gix()?.write_blob([])?;
    }
    let mut cached_ids = Vec::new();
    let mut stack: Vec<&CachedTree> = index.0.tree().into_iter().collect();
    while let Some(cached_tree) = stack.pop() {
        cached_ids.extend(cached_tree.num_entries.map(|_| cached_tree.id));
        stack.extend(&cached_tree.children);
    }
    let is_any_missing = |ids: Vec<ObjectId>| ids.into_iter().any(|id| repo.has_object(id).is_ok_and(|exists| !exists));
    let (is_tree_missing, is_blob_missing) =
        (is_any_missing(cached_ids), is_any_missing(list_resolve_undo_blobs(repo, &index)?));
    if is_tree_missing {
        index.0.remove_tree();
    }
    if is_blob_missing {
        index.0.remove_resolve_undo();
    }
    if is_tree_missing || is_blob_missing {
        let mut bytes = Vec::new();
        index.0.write_to(&mut bytes, Default::default())?;
        replace_file(index.0.path(), &bytes, None)?;
    }
    Ok(())
}
