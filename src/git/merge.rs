//! Diffs and merges that modify no checkout.

use std::ops::Range;

use gix::diff::blob::{Algorithm, Diff, InternedInput};
use gix::merge::blob::{Resolution, builtin_driver};
use gix::objs::Write;

use super::{ObjectId, Repo, parse_object_id};
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct LineHunk {
    pub old_range: Range<usize>,
    pub new_range: Range<usize>,
}

pub struct TreeMergeResult {
    /// The merged tree. The files in `conflicts` contain conflict markers.
    pub tree: ObjectId,
    /// The conflicting paths; `None` for a clean merge. A conflict between directory renames has no path.
    pub conflicts: Option<Vec<String>>,
}

/// A line-based three-way merge that uses no merge driver or setting. Returns `None` on a conflict.
pub fn merge_text(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let mut merged_text = Vec::new();
    let resolution = builtin_driver::text(
        &mut merged_text,
        &mut Default::default(),
        Default::default(),
        ours,
        base,
        theirs,
        Default::default(),
    );
    (resolution == Resolution::Complete).then_some(merged_text)
}

/// The hunks that turn `old_text` into `new_text`, as ranges of line indexes. Line endings are part of a line.
pub fn diff_lines(old_text: &[u8], new_text: &[u8]) -> Vec<LineHunk> {
    let input = InternedInput::new(old_text, new_text);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    let to_usize_range = |range: Range<u32>| range.start as usize..range.end as usize;
    diff.hunks()
        .map(|hunk| LineHunk { old_range: to_usize_range(hunk.before), new_range: to_usize_range(hunk.after) })
        .collect()
}

/// Merges the trees `ours` and `theirs` as `git merge` would if `base` were the tree of their merge base.
pub fn merge_trees(repo: &Repo, base: ObjectId, ours: ObjectId, theirs: ObjectId) -> Result<TreeMergeResult> {
    if base == ours || base == theirs || ours == theirs {
        return Ok(TreeMergeResult { tree: if base == ours { theirs } else { ours }, conflicts: None });
    }
    // `merge-tree --merge-base` needs git 2.40, so temporary commits give the two sides that merge base.
    let base = write_temporary_commit(repo, base, &[])?;
    merge_commits(repo, write_temporary_commit(repo, ours, &[base])?, write_temporary_commit(repo, theirs, &[base])?)
}

/// The tree of the virtual merge base that git builds from the merge bases `first_base` and `other_bases`.
pub fn build_virtual_base(repo: &Repo, first_base: ObjectId, other_bases: &[ObjectId]) -> Result<ObjectId> {
    let mut base = first_base;
    for other in other_bases {
        base = write_temporary_commit(repo, merge_commits(repo, base, *other)?.tree, &[base, *other])?;
    }
    repo.read_tree_id(base)
}

fn merge_commits(repo: &Repo, ours: ObjectId, theirs: ObjectId) -> Result<TreeMergeResult> {
    let flags = ["--write-tree", "--allow-unrelated-histories", "--name-only", "--no-messages", "-z"];
    let mut git = repo.build_command().arg("merge-tree").args(flags).args([ours.to_string(), theirs.to_string()]);
    let output = git.capture_output()?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    let mut fields = stdout.split('\0').filter(|field| !field.is_empty());
    match (output.status.code(), fields.next()) {
        (Some(code @ (0 | 1)), Some(tree)) => Ok(TreeMergeResult {
            tree: parse_object_id(tree)?,
            conflicts: (code == 1).then(|| fields.map(str::to_owned).collect()),
        }),
        _ => Err(git.build_error(&output)),
    }
}

/// Writes a commit that no ref will point to. Its signature is fixed, so a repeated call writes no new object.
fn write_temporary_commit(repo: &Repo, tree: ObjectId, parents: &[ObjectId]) -> Result<ObjectId> {
    let parents = parents.iter().map(|parent| format!("parent {parent}\n")).collect::<String>();
    let signature = "git internos <internos@invalid> 0 +0000";
    let commit = format!("tree {tree}\n{parents}author {signature}\ncommitter {signature}\n\nTemporary merge input\n");
    Ok(repo.get_gix()?.objects.write_buf(gix::objs::Kind::Commit, commit.as_bytes())?)
}
