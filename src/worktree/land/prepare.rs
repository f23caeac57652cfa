//! Writes the commits of a landing to the object store.

use std::str::FromStr;

use super::select::ChangeSelection;
use super::{LandOptions, LandingAttempt, message};
use crate::error::{Error, Result};
use crate::git::{self, CommitMetadata, ObjectId, Repo, abbreviate_id};
use crate::settings::{SettingKey, Settings};
use crate::text::format_truncated_list;
use crate::worktree::MergeMethod;

pub const LAND_METHOD: SettingKey = SettingKey::new(
    "internos.landMethod",
    "merge",
    "How land combines a branch with its destination: merge, squash or rebase. A merge follows merge.ff if that is set.",
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LandMethod {
    Merge,
    Squash,
    Rebase,
}

impl FromStr for LandMethod {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "merge" => Ok(Self::Merge),
            "squash" => Ok(Self::Squash),
            "rebase" => Ok(Self::Rebase),
            _ => Err(Error::usage(format!("expected merge, squash or rebase, found `{name}`"))),
        }
    }
}

/// [`LandMethod`] combined with `merge.ff`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LandStrategy {
    MergeCommit,
    PreferFastForward,
    FastForwardOnly,
    Squash,
    Rebase,
}

pub(super) struct PreparedCommit {
    /// The new tip of the destination.
    pub commit: ObjectId,
    pub method: MergeMethod,
}

pub(super) fn choose_strategy(repo: &Repo, settings: &Settings, options: &LandOptions) -> Result<LandStrategy> {
    let read_configured_method = || {
        let name = settings.get_string(&LAND_METHOD).unwrap_or(LAND_METHOD.default);
        name.parse().map_err(|_| settings.invalid_value_error(&LAND_METHOD, name, "merge, squash or rebase"))
    };
    if options.message.as_ref().is_some_and(|message| message.trim().is_empty()) {
        return Err(
            Error::usage("the commit message is empty").with_hint("pass a non-empty --message, or omit the option")
        );
    }
    Ok(match options.method.map_or_else(read_configured_method, Ok)? {
        LandMethod::Squash => LandStrategy::Squash,
        LandMethod::Rebase if options.message.is_some() => {
            return Err(Error::usage(
                "a rebase keeps the message of each commit, so --message has no commit to apply to",
            )
            .with_hint("omit --message, or land with --squash or --merge"));
        }
        LandMethod::Rebase => LandStrategy::Rebase,
        // As in git, an option overrides the setting.
        LandMethod::Merge if options.method.is_some() => LandStrategy::MergeCommit,
        LandMethod::Merge if repo.read_config("merge.ff")?.as_deref() == Some("only") => LandStrategy::FastForwardOnly,
        LandMethod::Merge if repo.read_config_flag("merge.ff")? == Some(true) => LandStrategy::PreferFastForward,
        LandMethod::Merge => LandStrategy::MergeCommit,
    })
}

impl LandingAttempt<'_> {
    pub(super) fn prepare_commits(
        &self,
        selection: &ChangeSelection,
        strategy: LandStrategy,
    ) -> Result<PreparedCommit> {
        let (repo, tip, onto_commit) = (self.repo, self.tip, self.destination.newest_tip);
        let excludes_inherited = !selection.excluded_commits.is_empty();
        let can_fast_forward = selection.fork_point == onto_commit && !excludes_inherited;
        let is_linear = !selection.commits.iter().any(|commit| commit.is_merge());
        let (commit, method) = match strategy {
            LandStrategy::Squash => (self.prepare_squash(selection)?, MergeMethod::Squash),
            LandStrategy::Rebase if can_fast_forward && is_linear => (tip, MergeMethod::FastForward),
            LandStrategy::Rebase => (self.replay_commits(selection)?, MergeMethod::Rebase),
            _ if excludes_inherited => return self.prepare_commits(selection, self.choose_replay_strategy()?),
            LandStrategy::PreferFastForward | LandStrategy::FastForwardOnly if can_fast_forward => {
                (tip, MergeMethod::FastForward)
            }
            LandStrategy::FastForwardOnly => {
                let cause = format!(
                    "merge.ff is `only`, and {} has commits that the worktree's branch lacks",
                    self.destination.branch
                );
                return Err(self.build_refusal(cause).with_hint("land with --rebase, --squash or --merge"));
            }
            LandStrategy::MergeCommit | LandStrategy::PreferFastForward => {
                let format_default_message = || format!("Merge branch '{}'", self.get_source_name());
                let message =
                    format!("{}\n", self.options.message.clone().unwrap_or_else(format_default_message).trim_end());
                let commit_metadata = CommitMetadata { message: message.into(), ..CommitMetadata::default() };
                (
                    repo.write_commit(
                        self.merge_selection(selection, selection.replay_after)?,
                        &[onto_commit, tip],
                        &commit_metadata,
                    )?,
                    MergeMethod::Merge,
                )
            }
        };
        Ok(PreparedCommit { commit, method })
    }

    /// Selects squash or rebase, and refuses an explicit merge. A merge would make the inherited commits ancestors of
    /// the destination without their content.
    fn choose_replay_strategy(&self) -> Result<LandStrategy> {
        if self.options.method == Some(LandMethod::Merge) {
            let cause =
                format!("a merge would make the commits that it inherits ancestors of {}", self.destination.branch);
            return Err(self.build_refusal(cause).with_hint("land with --rebase or --squash"));
        }
        Ok(if self.options.message.is_some() { LandStrategy::Squash } else { LandStrategy::Rebase })
    }

    fn prepare_squash(&self, selection: &ChangeSelection) -> Result<ObjectId> {
        let commits = selection.commits.iter().filter(|commit| !commit.is_merge());
        let own_metadata =
            commits.map(|commit| self.repo.read_commit_metadata(commit.id)).collect::<Result<Vec<_>>>()?;
        let commit_metadata =
            message::combine_commit_metadata(own_metadata, &self.get_source_name(), self.options.message.as_deref());
        self.repo.write_commit(
            self.merge_selection(selection, selection.replay_after)?,
            &[self.destination.newest_tip],
            &commit_metadata,
        )
    }

    /// The destination's tree with the selected changes. `replay_after` selects the hint for a conflict.
    fn merge_selection(&self, selection: &ChangeSelection, replay_after: Option<ObjectId>) -> Result<ObjectId> {
        let (ours, theirs) = (self.repo.read_tree_id(self.destination.newest_tip)?, self.repo.read_tree_id(self.tip)?);
        let merge = git::merge::merge_trees(self.repo, selection.base_tree, ours, theirs)?;
        merge.conflicts.map_or(Ok(merge.tree), |paths| {
            Err(self.build_conflict_error(replay_after, &self.get_source_name(), paths))
        })
    }

    /// Replays the selected commits on the destination. Like `git rebase`, omits merge commits and the commits whose
    /// changes the destination already has.
    fn replay_commits(&self, selection: &ChangeSelection) -> Result<ObjectId> {
        let repo = self.repo;
        // Always suggest a rebase in the worktree, since only a rebase resolves the conflicts of individual commits.
        let replay_after = selection.replay_after.or(Some(selection.fork_point));
        let expected_tree = self.merge_selection(selection, replay_after)?;
        let is_linear = !selection.commits.iter().any(|commit| commit.is_merge());
        let (mut head, mut head_tree) = (self.destination.newest_tip, repo.read_tree_id(self.destination.newest_tip)?);
        let squash_hint = "--squash applies the branch's changes as a whole, which has no conflict";
        for (index, commit) in selection.commits.iter().filter(|commit| !commit.is_merge()).enumerate() {
            let (tree, parent_tree) = match commit.parents.first() {
                // If a landed commit was amended, the merge base is the landed commit, not the parent of `commit`.
                _ if is_linear && index == 0 => (repo.read_tree_id(commit.id)?, selection.base_tree),
                Some(parent) => (repo.read_tree_id(commit.id)?, repo.read_tree_id(*parent)?),
                None => (repo.read_tree_id(commit.id)?, ObjectId::empty_tree(commit.id.kind())),
            };
            let merge = git::merge::merge_trees(repo, parent_tree, head_tree, tree)?;
            if let Some(paths) = merge.conflicts {
                let source = format!("the commit {}", abbreviate_id(commit.id));
                return Err(self.build_conflict_error(replay_after, &source, paths).with_hint(squash_hint));
            }
            if merge.tree != head_tree || parent_tree == tree {
                head = repo.write_commit(merge.tree, &[head], &repo.read_commit_metadata(commit.id)?)?;
                head_tree = merge.tree;
            }
        }
        // The replayed tree can differ from the merged tree: a merge commit can have its own changes, and an
        // intermediate commit can cancel a change of the destination.
        let differences = repo.diff_trees(Some(expected_tree), Some(head_tree))?;
        if !differences.is_empty() {
            let paths = format_truncated_list(differences.iter().map(|change| &change.path));
            let cause = format!("replaying its commits and merging them give different content in {paths}");
            return Err(self.build_refusal(cause).with_hint(squash_hint));
        }
        Ok(head)
    }

    fn build_conflict_error(&self, replay_after: Option<ObjectId>, source: &str, paths: Vec<String>) -> Error {
        let paths = if paths.is_empty() { "a renamed directory".to_owned() } else { format_truncated_list(paths) };
        let command = self.format_update_command(replay_after);
        Error::refused(format!("{source} conflicts with {} in {paths}; nothing was changed", self.destination.branch))
            .with_hint(format!("resolve that in the worktree with `{command}`, then land again"))
    }
}
