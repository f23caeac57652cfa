//! Verifies a prepared tree by content. It relies on neither ancestry nor landing records.

use super::LandingAttempt;
use super::select::ChangeSelection;
use crate::error::Result;
use crate::git::{BString, ByteSlice, ObjectId, PathChange, Repo, TreeEntry, abbreviate_id};
use crate::text::quote_for_shell;
use crate::worktree::merge_status::{
    ChangeState, FileVersion, MAX_RENAME_CANDIDATES, PathHistory, contains_change, contains_text_change,
    find_most_similar_file, find_version, is_merge_result, list_additions, list_withdrawn_changes, read_text,
};

impl LandingAttempt<'_> {
    /// Refuses `result_tree` unless it has every change of the branch and of the destination, and no change that the branch
    /// withdrew.
    pub(super) fn verify_result(&self, selection: &ChangeSelection, result_tree: ObjectId) -> Result<()> {
        let (repo, destination) = (self.repo, &self.destination.branch);
        let (tip_tree, onto_tree) = (repo.read_tree_id(self.tip)?, repo.read_tree_id(self.destination.newest_tip)?);
        let sides =
            [(tip_tree, onto_tree, "its change".to_owned()), (onto_tree, tip_tree, format!("{destination}'s change"))];
        for (side, other_side, owner) in sides {
            let merge = MergeTrees { repo, base: selection.base_tree, side, other_side, result_tree };
            if let Some(path) = merge.find_missing_change()? {
                let refusal = self.build_refusal(format_args!("the merge result lacks {owner} to {path}"));
                let driver_hint = format!("a merge driver may have dropped it: see `git check-attr merge -- {path}`");
                let command = self.format_update_command(selection.replay_after);
                let update_hint =
                    format!("run `{command}`, commit the content that {path} should have, then land again");
                return Err(refusal.with_hint(driver_hint).with_hint(update_hint));
            }
        }
        if let Some(path) = self.find_reverted_change(selection, tip_tree, result_tree)? {
            let refusal =
                self.build_refusal(format_args!("its earlier change to {path} was reverted in {destination}"));
            let command = self.format_update_command(None);
            return Err(refusal.with_hint(format!("to restore it, revert that revert in {destination}")).with_hint(
                format!(
                    "else run `{command}` and check {path}: the next landing publishes it as the worktree then has it"
                ),
            ));
        }
        self.verify_withdrawals(selection, tip_tree, result_tree)
    }

    /// Refuses `result_tree` if it contains a change that the branch made or inherited, and later removed.
    fn verify_withdrawals(&self, selection: &ChangeSelection, tip_tree: ObjectId, result_tree: ObjectId) -> Result<()> {
        let (repo, destination) = (self.repo, self.destination.get_newest_ref_name());
        let git_command = format!("git -C {}", quote_for_shell(self.worktree.path()));
        let mut commits = [&selection.commits[..], &selection.dropped_commits].concat();
        for &(first_commit, last_commit) in &selection.landed_ranges {
            commits.extend(repo.list_commits_between(first_commit, last_commit)?);
        }
        if let Some(path) = list_withdrawn_changes(repo, &commits, tip_tree, result_tree)?.first() {
            let cause = format!("{destination} would keep a change to {path} that the branch made and then removed");
            let command = self.format_update_command(None);
            return Err(self
                .build_refusal(cause)
                .with_hint(format!("run `{command}`, commit the content that {path} should have, then land again")));
        }
        if let Some((merge, path)) = self.find_restoring_merge(selection, tip_tree)? {
            let cause = format!(
                "the merge {} reintroduced a change to {path} that the branch had removed",
                abbreviate_id(merge)
            );
            return Err(self
                .build_refusal(cause)
                .with_hint("remove it again in a new commit, then land again")
                .with_hint(format!(
                    "to keep it, replace the branch's commits by one: `{git_command} reset --soft {}`, then commit",
                    abbreviate_id(selection.fork_point)
                )));
        }
        if let Some(path) =
            list_withdrawn_changes(repo, &selection.excluded_commits, tip_tree, selection.base_tree)?.first()
        {
            let cause = format!("it removes an inherited change to {path}, which would return when its base lands");
            return Err(self.build_refusal(cause).with_hint("land its base first"));
        }
        Ok(())
    }

    /// Finds a merge of the destination into the branch that restored a squashed change which the branch had removed.
    /// Git reports no conflict in that case. Returns the merge commit and the path, unless a later commit changed the
    /// path.
    fn find_restoring_merge(
        &self,
        selection: &ChangeSelection,
        tip_tree: ObjectId,
    ) -> Result<Option<(ObjectId, BString)>> {
        let repo = self.repo;
        for (index, merge) in selection.commits.iter().enumerate() {
            let [own_parent, merged_parent] = merge.parents[..] else { continue };
            if !repo.is_ancestor(merged_parent, self.destination.newest_tip)? {
                continue;
            }
            let mut paths = list_withdrawn_changes(
                repo,
                &repo.list_commits_between(merged_parent, own_parent)?,
                repo.read_tree_id(own_parent)?,
                tip_tree,
            )?;
            for later_commit in selection.commits[index + 1..].iter().filter(|commit| !commit.is_merge()) {
                let changes = if paths.is_empty() { break } else { repo.list_changes(later_commit)? };
                paths.retain(|path| !changes.iter().any(|change| change.path == *path));
            }
            if let Some(path) = paths.into_iter().next() {
                return Ok(Some((merge.id, path)));
            }
        }
        Ok(None)
    }

    /// The first path at which the destination has undone a landed change that the branch still has.
    fn find_reverted_change(
        &self,
        selection: &ChangeSelection,
        tip_tree: ObjectId,
        result_tree: ObjectId,
    ) -> Result<Option<BString>> {
        let repo = self.repo;
        for &(first_commit, last_commit) in &selection.landed_ranges {
            let changes = repo.diff_commits(first_commit, last_commit)?;
            let mut missing_changes = Vec::new();
            for change in &changes {
                let [tip, current_version] =
                    [tip_tree, result_tree].map(|tree| find_version(repo, tree, change.path.as_bstr()));
                missing_changes
                    .extend((!contains_change(repo, change.old_entry, tip?, current_version?)?).then_some(change));
            }
            let missing_changes =
                self.filter_undone_changes(missing_changes, &changes, first_commit, self.destination.newest_tip)?;
            // Ignore a revert that the branch has merged, since that merge already determined the path's content.
            let merged_reverts = match repo.is_ancestor(selection.fork_point, last_commit)? {
                true => Vec::new(),
                false => {
                    self.filter_undone_changes(missing_changes.clone(), &changes, first_commit, selection.fork_point)?
                }
            };
            if let Some(change) = missing_changes.into_iter().find(|change| !merged_reverts.contains(change)) {
                return Ok(Some(change.path.clone()));
            }
        }
        Ok(None)
    }

    /// Those of `candidates`, which are among `changes`, that the history from `first_commit` to `tip` undid or dropped.
    fn filter_undone_changes<'a>(
        &self,
        candidates: Vec<&'a PathChange>,
        changes: &[PathChange],
        first_commit: ObjectId,
        tip: ObjectId,
    ) -> Result<Vec<&'a PathChange>> {
        let target_commits =
            if candidates.is_empty() { Vec::new() } else { self.repo.list_commits_between(first_commit, tip)? };
        let path_history = PathHistory::new(self.repo, &target_commits, tip, changes);
        let mut undone_changes = Vec::new();
        for change in candidates {
            let is_undone = match path_history.compute_change_state(change, &[])? {
                ChangeState::Undone | ChangeState::Reverted => true,
                ChangeState::Applied => false,
                ChangeState::Absent => {
                    tip == self.destination.newest_tip
                        && find_version(self.repo, self.repo.read_tree_id(tip)?, change.path.as_bstr())?
                            == change.old_entry
                }
            };
            undone_changes.extend(is_undone.then_some(change));
        }
        Ok(undone_changes)
    }
}

/// The trees of a three-way merge, as seen from one side.
struct MergeTrees<'a> {
    repo: &'a Repo,
    base: ObjectId,
    side: ObjectId,
    other_side: ObjectId,
    result_tree: ObjectId,
}

impl MergeTrees<'_> {
    /// The first path whose change from `base` to `side` is not in `result`, under that or another name.
    fn find_missing_change(&self) -> Result<Option<BString>> {
        // Only a path at which `result` differs from `side` can lack a change.
        let differences = self.repo.diff_trees(Some(self.side), Some(self.result_tree))?;
        let mut side_to_base = None;
        for difference in &differences {
            let old_version = find_version(self.repo, self.base, difference.path.as_bstr())?;
            let is_present = match (old_version, difference.old_entry, difference.new_entry) {
                _ if old_version == difference.old_entry => true,
                (_, None, _) => false,
                (Some(_), Some(new_version), Some(current_version)) => {
                    self.has_edit(&difference.path, old_version, new_version, current_version)?
                }
                (None, Some(new_version), Some(current_version)) => {
                    if side_to_base.is_none() {
                        side_to_base = Some(self.repo.diff_trees(Some(self.side), Some(self.base))?);
                    }
                    self.has_addition(side_to_base.as_deref().unwrap_or_default(), new_version, current_version)?
                }
                (_, Some(new_version), None) => self.has_moved_file(&differences, old_version, new_version)?,
            };
            if !is_present {
                return Ok(Some(difference.path.clone()));
            }
        }
        Ok(None)
    }

    /// Whether `current_version` has the change from `old_version` to `new_version`. `other_path` is the file's path in `other_side`.
    fn has_edit(
        &self,
        other_path: &BString,
        old_version: FileVersion,
        new_version: TreeEntry,
        current_version: TreeEntry,
    ) -> Result<bool> {
        let other_version = find_version(self.repo, self.other_side, other_path.as_bstr())?;
        Ok(is_merge_result(self.repo, old_version, Some(new_version), other_version, Some(current_version))?
            || contains_change(self.repo, old_version, Some(new_version), Some(current_version))?)
    }

    /// Whether `current_version` has the change to a path that `base` lacks: `side` renamed a file to the path, or both sides
    /// added the path.
    fn has_addition(
        &self,
        side_to_base: &[PathChange],
        new_version: TreeEntry,
        current_version: TreeEntry,
    ) -> Result<bool> {
        if self.has_edit_after_rename(list_additions(side_to_base), new_version, |old_version| {
            (Some(old_version), current_version)
        })? {
            return Ok(true);
        }
        if find_most_similar_file(self.repo, new_version, list_additions(side_to_base))?.is_some() {
            return Ok(false);
        }
        let texts = read_text(self.repo, new_version)?.zip(read_text(self.repo, current_version)?);
        Ok(new_version.kind == current_version.kind
            && texts.is_some_and(|(new_version, current_version)| {
                contains_text_change(b"", &new_version, &current_version)
            }))
    }

    /// Whether `result` has the change from `old_version` to `new_version` at another path, because `other_side` renamed the file or
    /// its directory.
    fn has_moved_file(
        &self,
        side_to_result: &[PathChange],
        old_version: FileVersion,
        new_version: TreeEntry,
    ) -> Result<bool> {
        Ok(list_additions(side_to_result).any(|(_, current_version)| current_version == new_version)
            || self.has_edit_after_rename(list_additions(side_to_result), new_version, |current_version| {
                (old_version, current_version)
            })?)
    }

    /// Whether the edit is present under one of the paths in `candidates`. `select_versions` returns the base and
    /// result versions for a candidate. Only the most similar candidate may match without an exact merge.
    fn has_edit_after_rename<'a>(
        &self,
        candidates: impl Iterator<Item = (&'a BString, TreeEntry)> + Clone,
        new_version: TreeEntry,
        select_versions: impl Fn(TreeEntry) -> (FileVersion, TreeEntry),
    ) -> Result<bool> {
        let mut relevant_candidates = Vec::new();
        for (path, candidate) in candidates {
            let (other, (old_version, current_version)) =
                (find_version(self.repo, self.other_side, path.as_bstr())?, select_versions(candidate));
            // In a large directory rename most files are unchanged, so limit the number of unchanged candidates.
            let is_relevant = other != Some(candidate) || relevant_candidates.len() < MAX_RENAME_CANDIDATES;
            if is_relevant && is_merge_result(self.repo, old_version, Some(new_version), other, Some(current_version))?
            {
                return Ok(true);
            }
            relevant_candidates.extend(is_relevant.then_some((path, candidate)));
        }
        let Some((path, candidate)) = find_most_similar_file(self.repo, new_version, relevant_candidates.into_iter())?
        else {
            return Ok(false);
        };
        let (old_version, current_version) = select_versions(candidate);
        self.has_edit(path, old_version, new_version, current_version)
    }
}
