//! Whether a branch has commits of its own. Only the reflog distinguishes a fresh branch from a fast-forwarded one.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::error::Result;
use crate::git::{BranchName, Commit, ObjectId, ReflogEntry, Repo, parse_object_id};
use crate::worktree::metadata::WorktreeMetadata;

const CREATED_FROM_PREFIX: &str = "branch: Created from ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchActivity {
    /// The tip is still the start commit.
    AtStartCommit,
    /// The tip's history includes commits that were made on this branch.
    HasOwnCommits,
    /// The branch has only been moved to commits of other branches.
    OnlyUpdated,
    /// The branch was fetched or its reflog is incomplete, so only the commit graph is used.
    Unknown,
}

pub struct BranchReflog {
    pub activity: BranchActivity,
    /// The branch's tip when the worktree was created, if that tip had already landed.
    pub inherited_tip: Option<ObjectId>,
    entries: Vec<ReflogEntry>,
}

impl BranchReflog {
    /// The reflog of a branch whose commits were made in another repository.
    pub const EMPTY: Self = Self { activity: BranchActivity::Unknown, inherited_tip: None, entries: Vec::new() };

    pub fn read(
        repo: &Repo,
        checkout: &Repo,
        metadata: &WorktreeMetadata,
        branch: Option<&BranchName>,
        tip: ObjectId,
    ) -> Result<Self> {
        let mut entries = branch.map(|branch| repo.read_reflog(&branch.to_ref())).transpose()?.unwrap_or_default();
        if entries.is_empty() {
            entries = checkout.read_reflog("HEAD")?;
        }

        let inherited_tip =
            metadata.previous_landing.as_ref().filter(|(landed_branch, _)| Some(landed_branch) == branch);
        let inherited_tip = inherited_tip.and_then(|(_, id)| parse_object_id(id).ok());
        if let Some(start_commit) = inherited_tip {
            // Treat the tip at the worktree's creation as the start commit.
            let skip_count = entries.iter().position(|entry| entry.id == start_commit).map_or(0, |index| index + 1);
            entries.splice(
                ..skip_count,
                [ReflogEntry { id: start_commit, message: format!("{CREATED_FROM_PREFIX}{start_commit}") }],
            );
        }
        let mut log = Self { activity: BranchActivity::HasOwnCommits, inherited_tip, entries };
        if log.iter_own_commits(repo, tip).any(is_commit_entry) {
            return Ok(log);
        }
        let was_committed_detached = || {
            checkout
                .read_reflog("HEAD")
                .map(|reflog| reflog.iter().any(|entry| entry.id == tip && is_commit_entry(entry)))
        };
        if (branch.is_some() && metadata.branch_with_prior_work.as_ref() == branch) || was_committed_detached()? {
            return Ok(log);
        }
        let recorded_start_commit = metadata
            .start_commit
            .as_deref()
            .filter(|_| metadata.created_branch.as_ref() == branch)
            .and_then(|id| parse_object_id(id).ok());
        let is_only_updated = log.find_start_commit(branch).is_some()
            && log.entries.iter().skip(1).all(|entry| is_update_entry(entry, branch));
        log.activity = match recorded_start_commit.or_else(|| log.find_start_commit(branch)) {
            Some(start_commit) if start_commit == tip && log.find_last_own_commit().is_none() => {
                BranchActivity::AtStartCommit
            }
            _ if is_only_updated => BranchActivity::OnlyUpdated,
            _ => BranchActivity::Unknown,
        };
        Ok(log)
    }

    /// The last commit made on the branch, which a rebase or reset may have removed.
    pub fn find_last_own_commit(&self) -> Option<ObjectId> {
        self.entries.iter().rfind(|entry| is_commit_entry(entry)).map(|entry| entry.id)
    }

    /// The commits that `git commit --amend` replaced since the branch last moved by anything but a commit, newest
    /// first.
    pub fn list_amended_commits(&self) -> impl Iterator<Item = ObjectId> {
        let recent_entries =
            self.entries.array_windows().rev().take_while(|[_, entry]| entry.message.starts_with("commit"));
        recent_entries
            .filter(|[_, entry]| entry.message.starts_with("commit (amend)"))
            .map(|[replaced_entry, _]| replaced_entry.id)
    }

    /// The commits made on the branch that an amendment, rebase or reset has removed from `tip`. Empty if the branch
    /// was completely rewritten: no kept commit is a parent of a dropped commit or changes a path that one changed.
    pub fn list_dropped_commits(&self, repo: &Repo, tip: ObjectId) -> Result<Vec<Commit>> {
        let (mut kept_commits, mut dropped_commits) = (Vec::new(), Vec::new());
        let may_drop = |entry: &ReflogEntry| !entry.message.starts_with("commit:") && !is_merge_entry(entry);
        if !self.entries.iter().skip(1).any(may_drop) {
            return Ok(dropped_commits);
        }
        for entry in self.entries.iter().filter(|entry| is_commit_entry(entry)) {
            if repo.has_object(entry.id)? {
                let commit = Commit { id: entry.id, parents: repo.read_parents(entry.id)? };
                if repo.is_ancestor(entry.id, tip)? { kept_commits.push(commit) } else { dropped_commits.push(commit) }
            }
        }
        let list_paths = |commits: &[Commit]| {
            let changes = commits.iter().map(|commit| repo.list_changes(commit)).collect::<Result<Vec<_>>>();
            changes.map(|changes| changes.into_iter().flatten().map(|change| change.path).collect::<HashSet<_>>())
        };
        let is_continued =
            dropped_commits.iter().any(|commit| kept_commits.iter().any(|parent| commit.parents.contains(&parent.id)))
                || !list_paths(&dropped_commits)?.is_disjoint(&list_paths(&kept_commits)?);
        Ok(if is_continued { dropped_commits } else { Vec::new() })
    }

    /// Returns a digest of the reflog's current state, for use in a cache key.
    pub fn compute_digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.entries.iter().for_each(|entry| entry.id.hash(&mut hasher));
        hasher.finish()
    }

    /// The revision that the branch was created from, as the user wrote it, and the commit that it resolved to then.
    pub fn find_origin(&self, branch: Option<&BranchName>) -> Option<(Option<&str>, ObjectId)> {
        Some((self.entries.first()?.message.strip_prefix(CREATED_FROM_PREFIX), self.find_start_commit(branch)?))
    }

    /// The reflog entries that created an ancestor of `tip`, newest first.
    fn iter_own_commits<'a>(&'a self, repo: &'a Repo, tip: ObjectId) -> impl Iterator<Item = &'a ReflogEntry> {
        self.entries.iter().rev().filter(move |entry| {
            (is_commit_entry(entry) || is_merge_entry(entry)) && repo.is_ancestor(entry.id, tip).unwrap_or(false)
        })
    }

    /// The start commit, unless the branch was created from a remote branch of the same name.
    fn find_start_commit(&self, branch: Option<&BranchName>) -> Option<ObjectId> {
        let first_entry = self.entries.first()?;
        match (first_entry.message.strip_prefix(CREATED_FROM_PREFIX), branch) {
            (Some(source), Some(branch)) => (!source.ends_with(&format!("/{branch}"))).then_some(first_entry.id),
            (_, None) => Some(first_entry.id),
            _ => None,
        }
    }

    /// The base and the last of the branch's own commits, which the graph no longer shows after a fast-forward.
    pub fn find_own_range(&self, repo: &Repo, tip: ObjectId) -> Result<Option<(ObjectId, ObjectId)>> {
        let mut range: Option<(ObjectId, ObjectId)> = None;
        for entry in self.iter_own_commits(repo, tip) {
            let (parents, onto_commit) = (repo.read_parents(entry.id)?, parse_rebase_base(entry));
            let Some(base) = onto_commit.or(parents.last().copied()) else { break };
            range = Some((base, range.map_or(entry.id, |(_, last_commit)| last_commit)));
            // A rebase or merge moved all earlier work onto this base.
            if onto_commit.is_some() || parents.len() > 1 {
                break;
            }
        }
        Ok(range)
    }
}

pub fn is_commit_entry(entry: &ReflogEntry) -> bool {
    let (action, detail) = entry.message.split_once(": ").unwrap_or_default();
    let verb = action.split(' ').next().unwrap_or_default();
    let is_replay =
        ["(pick)", "(reword)", "(edit)", "(squash)", "(fixup)", "(continue)"].iter().any(|step| action.ends_with(step));
    (matches!(verb, "commit" | "cherry-pick" | "revert" | "am") && detail != "fast-forward")
        || is_replay
        || parse_rebase_base(entry).is_some_and(|onto_commit| onto_commit != entry.id)
}

pub fn is_cherry_pick_entry(entry: &ReflogEntry) -> bool {
    ["cherry-pick:", "commit (cherry-pick):"].iter().any(|action| entry.message.starts_with(action))
}

fn is_merge_entry(entry: &ReflogEntry) -> bool {
    entry.message.contains(": Merge made by")
}

/// Whether the entry only added another branch's commits, and not those of a remote branch of the same name.
fn is_update_entry(entry: &ReflogEntry, branch: Option<&BranchName>) -> bool {
    let message = &entry.message;
    let is_move = message.to_lowercase().ends_with(": fast-forward")
        || ["reset:", "checkout:"].iter().any(|verb| message.starts_with(verb));
    let is_from_same_name = |branch: &BranchName| {
        message.split([' ', ':']).any(|word| word.ends_with(&format!("/{branch}")) && word != branch.to_ref())
    };
    (is_move || is_merge_entry(entry) || parse_rebase_base(entry) == Some(entry.id))
        && !branch.is_some_and(is_from_same_name)
}

fn parse_rebase_base(entry: &ReflogEntry) -> Option<ObjectId> {
    let (_, detail) = entry.message.split_once("(finish): ")?;
    parse_object_id(detail.rsplit_once(" onto ")?.1).ok()
}
