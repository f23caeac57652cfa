//! The state of one path's change in the target's history, determined from file content alone.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::changed_regions::ChangedRegions;
use super::containment::{
    FileVersion, LineIndex, contains_change, find_most_similar_file, find_version, is_merge_result,
};
use crate::error::Result;
use crate::git::{BStr, BString, ByteSlice, Commit, ObjectId, PathChange, Repo};

const MAX_RENAMES: usize = 16;
const REVERT_WORDS: [&str; 7] = ["revert", "undo", "back out", "backout", "backed out", "roll back", "rollback"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeState {
    /// The change was applied, regardless of later edits.
    Applied,
    /// The change was applied, and a later commit restored the path's earlier content.
    Undone,
    /// As `Undone`, by a commit whose message says that it reverts, or that inverts the whole applying commit.
    Reverted,
    Absent,
}

/// A commit that changed the path relative to the commit's first parent.
#[derive(Clone, Copy, Debug)]
struct PathRevision {
    commit: ObjectId,
    parent: Option<ObjectId>,
    old_version: FileVersion,
    new_version: FileVersion,
}

pub struct PathHistory<'a> {
    repo: &'a Repo,
    /// The target's commits since the merge base, parents first.
    target_commits: &'a [Commit],
    target: ObjectId,
    changes: &'a [PathChange],
    /// The paths that the branch changed. They are not candidates for a rename in the target.
    own_paths: HashSet<&'a BStr>,
    tree_cache: RefCell<HashMap<ObjectId, ObjectId>>,
    /// The paths whose versions in the target [`Self::compute_change_state`] has read.
    read_paths: RefCell<BTreeSet<BString>>,
}

impl<'a> PathHistory<'a> {
    pub fn new(repo: &'a Repo, target_commits: &'a [Commit], target: ObjectId, changes: &'a [PathChange]) -> Self {
        let own_paths = changes.iter().map(|change| change.path.as_bstr()).collect();
        Self {
            repo,
            target_commits,
            target,
            changes,
            own_paths,
            tree_cache: RefCell::default(),
            read_paths: RefCell::default(),
        }
    }

    pub(super) fn into_read_paths(self) -> BTreeSet<BString> {
        self.read_paths.into_inner()
    }

    /// The state of `change` in the target. `own_commits` are the branch's commits, which provide the intermediate
    /// versions of the path.
    pub fn compute_change_state(&self, change: &PathChange, own_commits: &[Commit]) -> Result<ChangeState> {
        let mut names = vec![change.path.clone()];
        self.read_paths.borrow_mut().insert(change.path.clone());
        if change.new_entry.is_some() && self.read_version(self.target, &names)? == change.new_entry {
            return Ok(ChangeState::Applied);
        }
        let revisions = self.list_target_revisions(&mut names)?;
        self.read_paths.borrow_mut().extend(names.iter().cloned());
        let current_version = self.read_version(self.target, &names)?;
        if revisions.is_empty() {
            return Ok(if current_version == change.new_entry { ChangeState::Applied } else { ChangeState::Absent });
        }
        let branch_revisions = self.list_revisions(own_commits, &names[..1])?;
        let versions: Vec<FileVersion> = std::iter::once(change.old_entry)
            .chain(branch_revisions.iter().map(|revision| revision.new_version))
            .collect();
        if self.contains_all_changes(&versions, change.new_entry, current_version)? {
            return Ok(ChangeState::Applied);
        }
        if !LineIndex::build(self.repo, revisions.iter().map(|revision| revision.new_version))?
            .may_contain_change(self.repo, change)?
        {
            return Ok(ChangeState::Absent);
        }
        let candidate_indexes = self.list_candidate_indexes(change, &versions, &revisions)?;
        let mut applying_commit = self.find_applying_commit(change, &versions, &revisions, &candidate_indexes)?;
        if applying_commit == ApplyingCommit::NotFound && own_commits.iter().all(|commit| commit.parents.len() == 1) {
            applying_commit = self.find_last_incremental_commit(&versions, &revisions, &candidate_indexes)?;
        }
        if applying_commit == ApplyingCommit::NotFound && change.old_entry.is_none() {
            applying_commit = self.find_applying_commit_by_rename(change, &revisions)?;
        }
        Ok(match applying_commit {
            ApplyingCommit::NotFound => ChangeState::Absent,
            ApplyingCommit::Index(index) if change.old_entry != change.new_entry => {
                self.classify_later_revisions(change, &revisions, index)?
            }
            ApplyingCommit::Index(_) | ApplyingCommit::NotNeeded => ChangeState::Applied,
        })
    }

    /// The indexes of the `revisions` that may have applied a part of `change`, whose path had `versions` on the branch.
    fn list_candidate_indexes(
        &self,
        change: &PathChange,
        versions: &[FileVersion],
        revisions: &[PathRevision],
    ) -> Result<BTreeSet<usize>> {
        let Some(regions) = ChangedRegions::build(self.repo, versions, change.new_entry)? else {
            return Ok((0..revisions.len()).collect());
        };
        let mut indexes = BTreeSet::new();
        for (index, revision) in revisions.iter().enumerate() {
            indexes.extend(regions.may_differ(self.repo, revision.old_version, revision.new_version)?.then_some(index));
        }
        Ok(indexes)
    }

    /// Finds a file that the branch renamed, merged with the target's edits under its old name.
    fn find_applying_commit_by_rename(
        &self,
        addition: &PathChange,
        revisions: &[PathRevision],
    ) -> Result<ApplyingCommit> {
        let Some(new) = addition.new_entry else { return Ok(ApplyingCommit::NotFound) };
        let deletions = self.changes.iter().filter(|change| change.new_entry.is_none());
        let Some((old_path, old)) = find_most_similar_file(
            self.repo,
            new,
            deletions.filter_map(|change| Some((&change.path, change.old_entry?))),
        )?
        else {
            return Ok(ApplyingCommit::NotFound);
        };
        for (index, revision) in revisions.iter().enumerate() {
            let old_path_version = revision
                .parent
                .map(|parent| self.read_version(parent, std::slice::from_ref(old_path)))
                .transpose()?
                .flatten();
            let has_edits =
                old.id != new.id && contains_change(self.repo, Some(old), addition.new_entry, revision.new_version)?;
            if has_edits
                || is_merge_result(self.repo, Some(old), addition.new_entry, old_path_version, revision.new_version)?
            {
                return Ok(ApplyingCommit::Index(index));
            }
        }
        Ok(ApplyingCommit::NotFound)
    }

    /// The newest revision that applied the branch's final version, ignoring revisions whose parent had that version.
    fn find_applying_commit(
        &self,
        change: &PathChange,
        versions: &[FileVersion],
        revisions: &[PathRevision],
        candidate_indexes: &BTreeSet<usize>,
    ) -> Result<ApplyingCommit> {
        // If the branch restored an earlier version, the target may have only the versions in between.
        let intermediate_versions: Vec<FileVersion> = versions
            .iter()
            .copied()
            .skip_while(|version| *version != change.new_entry)
            .filter(|version| *version != change.new_entry)
            .collect();
        for (index, revision) in revisions.iter().enumerate().rev() {
            // Compare with every version, or a last commit that reverts part of the work would count as landed.
            let contains_every_change = |state| self.contains_all_changes(versions, change.new_entry, state);
            let is_applied = candidate_indexes.contains(&index)
                && ((contains_every_change(revision.new_version)? && !contains_every_change(revision.old_version)?)
                    || (self.is_exact_replay(change.old_entry, change.new_entry, revision)?
                        && self.contains_all_changes(&versions[1..], change.new_entry, revision.new_version)?));
            if is_applied {
                return Ok(ApplyingCommit::Index(index));
            }
            // A conflict is inconclusive: the revision may contain a withdrawn version next to another edit.
            for version in
                intermediate_versions.iter().filter(|version| revision.new_version.is_some() || version.is_none())
            {
                if !contains_change(self.repo, *version, change.new_entry, revision.new_version)? {
                    return Ok(ApplyingCommit::NotFound);
                }
            }
        }
        Ok(if change.old_entry == change.new_entry { ApplyingCommit::NotNeeded } else { ApplyingCommit::NotFound })
    }

    /// The revision at which the target had applied all of `versions` in order, with its own edits in between.
    fn find_last_incremental_commit(
        &self,
        versions: &[FileVersion],
        revisions: &[PathRevision],
        candidate_indexes: &BTreeSet<usize>,
    ) -> Result<ApplyingCommit> {
        let (mut applied_index, mut applying_commit) = (0, ApplyingCommit::NotFound);
        for &index in candidate_indexes {
            let revision = &revisions[index];
            for next_index in applied_index + 1..versions.len() {
                let (from_version, to_version) = (versions[applied_index], versions[next_index]);
                let applies_change = from_version != to_version
                    && self.contains_all_changes(
                        &versions[applied_index..next_index],
                        to_version,
                        revision.new_version,
                    )?
                    && !contains_change(self.repo, from_version, to_version, revision.old_version)?;
                if applies_change {
                    (applied_index, applying_commit) = (next_index, ApplyingCommit::Index(index));
                }
            }
        }
        Ok(if applied_index + 1 == versions.len() { applying_commit } else { ApplyingCommit::NotFound })
    }

    /// The state of `change` after the revisions that follow `revisions[applied_index]`.
    fn classify_later_revisions(
        &self,
        change: &PathChange,
        revisions: &[PathRevision],
        applied_index: usize,
    ) -> Result<ChangeState> {
        let (earlier_revisions, later_revisions) = revisions.split_at(applied_index + 1);
        for revision in later_revisions {
            let is_earlier = revision.new_version == change.old_entry
                || earlier_revisions.iter().any(|earlier_revision| {
                    earlier_revision.old_version == revision.new_version
                        && earlier_revision.old_version != change.new_entry
                });
            // After intervening edits no earlier content matches, so use the commit message to identify a revert.
            let message = self.repo.read_commit_message(revision.commit)?.to_lowercase();
            let has_revert_message = REVERT_WORDS.iter().any(|word| message.contains(word));
            if has_revert_message
                && (is_earlier || contains_change(self.repo, change.new_entry, change.old_entry, revision.new_version)?)
            {
                return Ok(ChangeState::Reverted);
            }
            if is_earlier {
                return Ok(if self.inverts_commit(revision, &revisions[applied_index])? {
                    ChangeState::Reverted
                } else {
                    ChangeState::Undone
                });
            }
        }
        Ok(ChangeState::Applied)
    }

    /// Whether the commit of `later_revision` restores every path that the commit of `earlier_revision` changed.
    fn inverts_commit(&self, later_revision: &PathRevision, earlier_revision: &PathRevision) -> Result<bool> {
        let parent_tree = earlier_revision.parent.map(|parent| self.read_tree_id(parent)).transpose()?;
        for change in self.repo.diff_trees(parent_tree, Some(self.read_tree_id(earlier_revision.commit)?))? {
            if self.read_version(later_revision.commit, std::slice::from_ref(&change.path))? != change.old_entry {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The target's commits that changed `path`, oldest first.
    pub(super) fn list_changing_commits(&self, path: &BString) -> Result<Vec<ObjectId>> {
        Ok(self
            .list_revisions(self.target_commits, std::slice::from_ref(path))?
            .iter()
            .map(|revision| revision.commit)
            .collect())
    }

    /// Indexes the versions that the target's commits gave `path`, following renames.
    pub fn index_lines(&self, path: &BString) -> Result<LineIndex> {
        let mut revisions = self.list_target_revisions(&mut vec![path.clone()])?;
        // A rename alone is not a revision of the followed file, but it does delete `path`.
        if revisions.is_empty() {
            revisions = self.list_revisions(self.target_commits, std::slice::from_ref(path))?;
        }
        LineIndex::build(self.repo, revisions.iter().map(|revision| revision.new_version))
    }

    fn contains_all_changes(
        &self,
        versions: &[FileVersion],
        to_version: FileVersion,
        current_version: FileVersion,
    ) -> Result<bool> {
        for from_version in versions {
            if !contains_change(self.repo, *from_version, to_version, current_version)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether `revision` made exactly the change `from_version`..`to_version`.
    fn is_exact_replay(
        &self,
        from_version: FileVersion,
        to_version: FileVersion,
        revision: &PathRevision,
    ) -> Result<bool> {
        Ok(from_version != to_version
            && is_merge_result(self.repo, from_version, to_version, revision.old_version, revision.new_version)?)
    }

    /// The path's revisions in the target, following it through renames, which are added to `names`.
    fn list_target_revisions(&self, names: &mut Vec<BString>) -> Result<Vec<PathRevision>> {
        let mut revisions = self.list_revisions(self.target_commits, names)?;
        while let Some(name) =
            self.find_first_rename(&revisions)?.filter(|name| names.len() < MAX_RENAMES && !names.contains(name))
        {
            names.push(name);
            revisions = self.list_revisions(self.target_commits, names)?;
        }
        Ok(revisions)
    }

    /// The revisions of the path in `commits`, oldest first. Omits a side branch whose merge did not change the path.
    fn list_revisions(&self, commits: &[Commit], names: &[BString]) -> Result<Vec<PathRevision>> {
        let mut reachable_commits: HashMap<ObjectId, Option<FileVersion>> =
            commits.last().map(|tip| (tip.id, None)).into_iter().collect();
        let mut revisions = Vec::new();
        for commit in commits.iter().rev() {
            let Some(cached_version) = reachable_commits.remove(&commit.id) else { continue };
            let new_version = cached_version.map_or_else(|| self.read_version(commit.id, names), Ok)?;
            let parent = commit.parents.first().copied();
            let old_version = parent.map(|parent| self.read_version(parent, names)).transpose()?.flatten();
            reachable_commits.extend(parent.map(|parent| (parent, Some(old_version))));
            if old_version != new_version {
                reachable_commits.extend(commit.parents.iter().skip(1).map(|side| (*side, None)));
                revisions.push(PathRevision { commit: commit.id, parent, old_version, new_version });
            }
        }
        revisions.reverse();
        Ok(revisions)
    }

    fn find_first_rename(&self, revisions: &[PathRevision]) -> Result<Option<BString>> {
        for revision in revisions.iter().filter(|revision| revision.new_version.is_none()) {
            let (Some(deleted_entry), Some(parent)) = (revision.old_version, revision.parent) else { continue };
            let changes =
                self.repo.diff_trees(Some(self.read_tree_id(parent)?), Some(self.read_tree_id(revision.commit)?))?;
            let additions = changes
                .iter()
                .filter(|change| change.old_entry.is_none() && !self.own_paths.contains(change.path.as_bstr()));
            if let Some((path, _)) = find_most_similar_file(
                self.repo,
                deleted_entry,
                additions.filter_map(|change| Some((&change.path, change.new_entry?))),
            )? {
                return Ok(Some(path.clone()));
            }
        }
        Ok(None)
    }

    /// The entry of the first of `names` that exists in `commit`.
    fn read_version(&self, commit: ObjectId, names: &[BString]) -> Result<FileVersion> {
        let tree = self.read_tree_id(commit)?;
        for name in names {
            if let Some(entry) = find_version(self.repo, tree, name.as_bstr())? {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    fn read_tree_id(&self, commit: ObjectId) -> Result<ObjectId> {
        let mut trees = self.tree_cache.borrow_mut();
        if let Some(tree) = trees.get(&commit) {
            return Ok(*tree);
        }
        Ok(*trees.entry(commit).or_insert(self.repo.read_tree_id(commit)?))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ApplyingCommit {
    Index(usize),
    /// The branch's changes to the path cancel out.
    NotNeeded,
    NotFound,
}
