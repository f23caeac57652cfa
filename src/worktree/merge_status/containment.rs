//! Whether a version of a file contains a change. No merge driver or diff setting is used, and an inconclusive
//! comparison gives `false`.

use std::collections::{HashMap, HashSet};

use crate::error::Result;
use crate::git::{
    BStr, BString, ByteSlice, Commit, EntryKind, LineHunk, ObjectId, PathChange, Repo, TreeEntry, diff_lines,
    merge_text,
};

/// Larger files are only compared by object id.
const MAX_TEXT_BYTES: u64 = 16 << 20;
pub const MAX_RENAME_CANDIDATES: usize = 200;

/// The entry of a path in some tree; `None` when the path is absent or a directory.
pub type FileVersion = Option<TreeEntry>;

pub fn find_version(repo: &Repo, tree: ObjectId, path: &BStr) -> Result<FileVersion> {
    Ok(repo.find_tree_entry(tree, path)?.filter(|entry| entry.kind != EntryKind::Tree))
}

/// The content of `entry`. `None` for a symlink, a submodule, a binary file or a file above [`MAX_TEXT_BYTES`].
pub fn read_text(repo: &Repo, entry: TreeEntry) -> Result<Option<Vec<u8>>> {
    if !entry.is_file() || repo.read_blob_size(entry.id)? > MAX_TEXT_BYTES {
        return Ok(None);
    }
    Ok(Some(repo.read_blob(entry.id)?).filter(|bytes| !bytes.contains(&0)))
}

/// The texts of three versions, if all are text files.
fn read_texts(repo: &Repo, versions: [FileVersion; 3]) -> Result<Option<[Vec<u8>; 3]>> {
    let [Some(first_version), Some(second_version), Some(third_version)] = versions else { return Ok(None) };
    Ok(match (read_text(repo, first_version)?, read_text(repo, second_version)?, read_text(repo, third_version)?) {
        (Some(first_version), Some(second_version), Some(third_version)) => {
            Some([first_version, second_version, third_version])
        }
        _ => None,
    })
}

/// Whether `current_version` has the change from `old_version` to `new_version`, possibly among other changes.
pub fn contains_change(
    repo: &Repo,
    old_version: FileVersion,
    new_version: FileVersion,
    current_version: FileVersion,
) -> Result<bool> {
    if current_version == new_version || old_version == new_version {
        return Ok(true);
    }
    let (Some(old_entry), Some(new_entry), Some(current_entry)) = (old_version, new_version, current_version) else {
        return Ok(false);
    };
    if current_version == old_version || (old_entry.kind != new_entry.kind && current_entry.kind != new_entry.kind) {
        return Ok(false);
    }
    if old_entry.id == new_entry.id || current_entry.id == new_entry.id {
        return Ok([old_entry, new_entry, current_entry].iter().all(TreeEntry::is_file));
    }
    Ok(read_texts(repo, [old_version, new_version, current_version])?.is_some_and(
        |[old_version, new_version, current_version]| {
            contains_text_change(&old_version, &new_version, &current_version)
        },
    ))
}

pub fn contains_text_change(old_text: &[u8], new_text: &[u8], current_text: &[u8]) -> bool {
    merge_text(old_text, current_text, new_text).is_some_and(|merged_text| merged_text == current_text)
        || contains_adjacent_change(old_text, new_text, current_text)
}

/// Decides the cases in which a three-way merge conflicts because `current_text` also changes an adjacent line. Each hunk
/// from `old_text` to `new_text` must be intact in `current_text` with the context line on one side, and `new_text` must lie on a shortest
/// edit path from `old_text` to `current_text`, which excludes a match with equal lines elsewhere.
fn contains_adjacent_change(old_text: &[u8], new_text: &[u8], current_text: &[u8]) -> bool {
    let (own_hunks, later_hunks) = (diff_lines(old_text, new_text), diff_lines(new_text, current_text));
    let touches_line = |index: usize| {
        later_hunks.iter().any(|later_hunk| (later_hunk.old_range.start..=later_hunk.old_range.end).contains(&index))
    };
    let is_intact = |own_hunk: &LineHunk| {
        let removes_line = |later_hunk: &LineHunk| {
            later_hunk.old_range.start.max(own_hunk.new_range.start)
                < later_hunk.old_range.end.min(own_hunk.new_range.end)
        };
        !later_hunks.iter().any(removes_line)
            && (!touches_line(own_hunk.new_range.start) || !touches_line(own_hunk.new_range.end))
    };
    own_hunks.iter().all(is_intact)
        && count_edits(old_text, current_text) == count_hunk_lines(&own_hunks) + count_hunk_lines(&later_hunks)
}

fn count_hunk_lines(hunks: &[LineHunk]) -> usize {
    hunks.iter().map(|hunk| hunk.old_range.len() + hunk.new_range.len()).sum()
}

/// The number of inserted and deleted lines.
fn count_edits(old_text: &[u8], new_text: &[u8]) -> usize {
    count_hunk_lines(&diff_lines(old_text, new_text))
}

/// As [`contains_text_change`], but returns true if the comparison is inconclusive: for example if the change deletes a
/// line, and `current_text` has a different line at that position.
fn may_contain_text_change(old_text: &[u8], new_text: &[u8], current_text: &[u8]) -> bool {
    count_edits(old_text, current_text) == count_edits(old_text, new_text) + count_edits(new_text, current_text)
        || contains_text_change(old_text, new_text, current_text)
}

/// Whether the change from `old` to `new` applies cleanly to `onto` and gives `result`.
pub fn is_merge_result(
    repo: &Repo,
    old: FileVersion,
    new: FileVersion,
    onto: FileVersion,
    result: FileVersion,
) -> Result<bool> {
    let (Some(old), Some(new), Some(onto), Some(result)) = (old, new, onto, result) else { return Ok(false) };
    let kind = if old.kind == new.kind { onto.kind } else { new.kind };
    if result.kind != kind || ![old, new, onto, result].iter().all(TreeEntry::is_file) {
        return Ok(false);
    }
    if old.id == new.id || old.id == onto.id || new.id == onto.id {
        return Ok(result.id == if old.id == new.id { onto.id } else { new.id });
    }
    let Some([old, new, onto]) = read_texts(repo, [old, new, onto].map(Some))? else { return Ok(false) };
    let Some(merged_text) = merge_text(&old, &onto, &new) else { return Ok(false) };
    Ok(Some(merged_text) == read_text(repo, result)?)
}

/// Whether `state` conclusively lacks `change`: `change` would still apply cleanly, and would alter `state`.
pub fn lacks_change(repo: &Repo, change: &PathChange, state: FileVersion) -> Result<bool> {
    let applies_cleanly = |[old, new, state]: [Vec<u8>; 3]| {
        merge_text(&old, &state, &new).is_some_and(|merged_text| merged_text != state)
    };
    Ok(state == change.old_entry
        || read_texts(repo, [change.old_entry, change.new_entry, state])?.is_some_and(applies_cleanly))
}

/// The candidate with the content of `file`, else the candidate that shares the most lines with `file`, if at least
/// half of the lines are shared.
pub fn find_most_similar_file<T>(
    repo: &Repo,
    file: TreeEntry,
    candidates: impl Iterator<Item = (T, TreeEntry)> + Clone,
) -> Result<Option<(T, TreeEntry)>> {
    if let Some(exact_match) = candidates.clone().find(|(_, other)| other.id == file.id) {
        return Ok(Some(exact_match));
    }
    let Some(text) = read_text(repo, file)? else { return Ok(None) };
    let lines: HashSet<&[u8]> = text.lines().collect();
    let (mut best_match, mut best_percent) = (None, 49);
    for candidate in candidates.take(MAX_RENAME_CANDIDATES) {
        let Some(other) = read_text(repo, candidate.1)? else { continue };
        let other: HashSet<&[u8]> = other.lines().collect();
        let percent = 100 * other.intersection(&lines).count() / other.len().max(lines.len()).max(1);
        if percent > best_percent {
            (best_match, best_percent) = (Some(candidate), percent);
        }
    }
    Ok(best_match)
}

/// The paths at which `tree` may have a change that one of `commits` made and that their branch no longer has in
/// `tip_tree`. A merge from git's own merge base leaves such a change in place after a squash.
pub fn list_withdrawn_changes(
    repo: &Repo,
    commits: &[Commit],
    tip_tree: ObjectId,
    tree: ObjectId,
) -> Result<Vec<BString>> {
    let mut paths = Vec::new();
    if tip_tree == tree {
        return Ok(paths);
    }
    // For each path of `tip_tree`, its version in `tree`.
    let mut versions_by_path: HashMap<BString, FileVersion> = HashMap::new();
    for commit in commits.iter().filter(|commit| !commit.is_merge()) {
        for change in repo.list_changes(commit)? {
            let tip = follow_rename(repo, &change.path, repo.read_tree_id(commit.id)?, tip_tree)?;
            let (path, tip) = tip.map_or((change.path.clone(), None), |(path, entry)| (path, Some(entry)));
            if (tip == change.new_entry && path == change.path) || paths.contains(&path) {
                continue;
            }
            if !versions_by_path.contains_key(&path) {
                versions_by_path
                    .insert(path.clone(), follow_rename(repo, &path, tip_tree, tree)?.map(|(_, entry)| entry));
            }
            // The branch added the file and then renamed it, and `tree` has it under the former name.
            let is_renamed_addition = path != change.path && change.old_entry.is_none();
            if is_renamed_addition
                && retains_partial_change(repo, &change, None, find_version(repo, tree, change.path.as_bstr())?)?
            {
                paths.push(change.path);
            } else if tip != change.new_entry && retains_partial_change(repo, &change, tip, versions_by_path[&path])? {
                paths.push(path);
            }
        }
    }
    Ok(paths)
}

/// The entry of `path` in `new_tree`, or else the added file that is most similar to its entry in `old_tree`.
fn follow_rename(
    repo: &Repo,
    path: &BString,
    old_tree: ObjectId,
    new_tree: ObjectId,
) -> Result<Option<(BString, TreeEntry)>> {
    if let Some(entry) = find_version(repo, new_tree, path.as_bstr())? {
        return Ok(Some((path.clone(), entry)));
    }
    let Some(entry) = find_version(repo, old_tree, path.as_bstr())? else { return Ok(None) };
    let changes = repo.diff_trees(Some(old_tree), Some(new_tree))?;
    Ok(find_most_similar_file(repo, entry, list_additions(&changes))?.map(|(path, entry)| (path.clone(), entry)))
}

pub fn list_additions(changes: &[PathChange]) -> impl Iterator<Item = (&BString, TreeEntry)> + Clone {
    changes
        .iter()
        .filter(|change| change.old_entry.is_none())
        .filter_map(|change| Some((&change.path, change.new_entry?)))
}

/// An index of the lines in every version of a path. It is used to exclude most changes without a diff.
#[derive(Default)]
pub struct LineIndex {
    version_count: usize,
    /// For each line, the number of versions that contain it.
    occurrences: HashMap<BString, usize>,
}

impl LineIndex {
    pub fn build(repo: &Repo, versions: impl Iterator<Item = FileVersion>) -> Result<Self> {
        let mut index = Self::default();
        for version in versions {
            index.version_count += 1;
            let text = version.map(|entry| read_text(repo, entry)).transpose()?.flatten().unwrap_or_default();
            for line in text.lines().collect::<HashSet<_>>() {
                match index.occurrences.get_mut(line.as_bstr()) {
                    Some(count) => *count += 1,
                    None => drop(index.occurrences.insert(line.into(), 1)),
                }
            }
        }
        Ok(index)
    }

    /// Whether an indexed version may contain `change`. False if there is no version, if `change` adds a line that no
    /// version has, or if `change` only removes lines that every version has.
    pub fn may_contain_change(&self, repo: &Repo, change: &PathChange) -> Result<bool> {
        let read_version =
            |version: FileVersion| version.map(|entry| read_text(repo, entry)).transpose().map(Option::flatten);
        let (Some(old), Some(new)) = (read_version(change.old_entry)?, read_version(change.new_entry)?) else {
            return Ok(self.version_count > 0);
        };
        let [old, new] = [&old, &new].map(|text| text.lines().collect::<HashSet<_>>());
        let count_occurrences = |line: &&[u8]| self.occurrences.get(line.as_bstr()).copied().unwrap_or(0);
        let mut added_lines = new.difference(&old).peekable();
        // The destination may have added a removed line elsewhere, so check removed lines only if no line was added.
        let is_possible = match added_lines.peek() {
            Some(_) => added_lines.all(|line| count_occurrences(line) > 0),
            None => {
                old.is_subset(&new) || old.difference(&new).any(|line| count_occurrences(line) < self.version_count)
            }
        };
        Ok(self.version_count > 0 && is_possible)
    }
}

/// Whether `state` has some part of `change` that `tip` does not.
fn retains_partial_change(repo: &Repo, change: &PathChange, tip: FileVersion, state: FileVersion) -> Result<bool> {
    if state == tip || state == change.new_entry {
        return Ok(state != tip);
    }
    let (Some(new), Some(state)) = (change.new_entry, state) else { return Ok(false) };
    let Some(tip) = tip else { return Ok(find_most_similar_file(repo, new, [((), state)].into_iter())?.is_some()) };
    if change.old_entry.is_some_and(|old| old.kind != new.kind) && state.kind == new.kind && tip.kind != new.kind {
        return Ok(true);
    }
    let Some([old, new, tip]) = read_texts(repo, [change.old_entry, Some(new), Some(tip)])? else { return Ok(false) };
    let Some(state) = read_text(repo, state)? else { return Ok(false) };
    let [old_lines, new_lines] = [&old, &new].map(|text| text.lines_with_terminator().collect::<Vec<_>>());
    // How many more copies of each line `state` has than `tip`.
    let mut surplus_by_line: HashMap<&[u8], isize> = HashMap::new();
    for (text, weight) in [(&state, 1), (&tip, -1)] {
        text.lines_with_terminator().for_each(|line| *surplus_by_line.entry(line).or_default() += weight);
    }
    let has_surplus = |lines: &[&[u8]], sign: isize| {
        lines.iter().any(|line| surplus_by_line.get(line).is_some_and(|count| count.signum() == sign))
    };
    Ok(diff_lines(&old, &new).into_iter().any(|hunk| {
        (has_surplus(&new_lines[hunk.new_range.clone()], 1) || has_surplus(&old_lines[hunk.old_range.clone()], -1)) && {
            let patched_text =
                [&old_lines[..hunk.old_range.start], &new_lines[hunk.new_range], &old_lines[hunk.old_range.end..]]
                    .concat()
                    .concat();
            may_contain_text_change(&old, &patched_text, &state) && !may_contain_text_change(&old, &patched_text, &tip)
        }
    }))
}
