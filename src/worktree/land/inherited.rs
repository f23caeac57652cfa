//! Finds the commits that a branch inherited from its base, and refuses to land those that have not landed.

use std::collections::HashSet;

use super::LandingAttempt;
use crate::error::{Error, Result};
use crate::git::{BString, BranchName, Commit, CommitMetadata, ObjectId, ReflogEntry, abbreviate_id, parse_object_id};
use crate::text::{format_count, format_truncated_list, quote_for_shell};
use crate::worktree::merge_status::{BranchReflog, is_cherry_pick_entry, is_commit_entry};
use crate::worktree::metadata::list_published_landings;

#[derive(Default)]
pub(super) struct InheritedCommits {
    /// The newest inherited commits that are not ancestors of the destination, whether or not they have landed.
    pub tips: Vec<ObjectId>,
    pub unlanded_commits: Vec<Commit>,
}

impl LandingAttempt<'_> {
    /// Finds the commits that the branch inherited from its base. `candidates` are the commits that are not ancestors
    /// of the destination. `landed_tips` have landed together with their ancestors.
    pub(super) fn find_inherited_commits(
        &self,
        log: &BranchReflog,
        head_reflog: &[ReflogEntry],
        candidates: &[Commit],
        landed_tips: &[ObjectId],
    ) -> Result<InheritedCommits> {
        let (repo, onto_commit) = (self.repo, self.destination.newest_tip);

        let bases = self.list_bases(log, head_reflog)?;
        let mut base_commits = HashSet::new();
        for base in &bases {
            base_commits.extend(repo.list_commits_between(onto_commit, *base)?.into_iter().map(|commit| commit.id));
        }
        if base_commits.is_empty() {
            return Ok(InheritedCommits::default());
        }

        // The base may have merged this branch's commits later, and a rebase gives inherited commits new ids.
        let candidate_ids: HashSet<ObjectId> = candidates.iter().map(|commit| commit.id).collect();
        let local_commits: HashSet<ObjectId> =
            head_reflog.iter().filter(|entry| is_commit_entry(entry)).map(|entry| entry.id).collect();
        let original_identities =
            base_commits.iter().filter(|id| !candidate_ids.contains(*id) && !local_commits.contains(*id));
        let mut original_identities =
            original_identities.map(|id| self.compute_identity(*id)).collect::<Result<HashSet<_>>>()?;
        for pick_entry in head_reflog.iter().filter(|entry| is_cherry_pick_entry(entry)) {
            if repo.has_object(pick_entry.id)? {
                original_identities.remove(&self.compute_identity(pick_entry.id)?);
            }
        }
        let (mut own_commits, mut inherited_commits) = (HashSet::new(), Vec::new());
        for commit in candidates {
            let is_inherited = !commit.parents.iter().any(|parent| own_commits.contains(parent))
                && ((base_commits.contains(&commit.id) && !local_commits.contains(&commit.id))
                    || (!original_identities.is_empty()
                        && original_identities.contains(&self.compute_identity(commit.id)?)));
            if is_inherited {
                inherited_commits.push(commit);
            } else {
                own_commits.insert(commit.id);
            }
        }
        let parents: HashSet<&ObjectId> = inherited_commits.iter().flat_map(|commit| &commit.parents).collect();
        let tips: Vec<ObjectId> =
            inherited_commits.iter().map(|commit| commit.id).filter(|id| !parents.contains(id)).collect();

        // The base may have changed the inherited lines again before it landed.
        let mut hidden_tips = [&[onto_commit], landed_tips].concat();
        for landing in list_published_landings(repo, &self.metadata.base_landings, onto_commit)?
            .iter()
            .filter(|landing| landing.excluded_tip.is_none())
        {
            hidden_tips.push(landing.tip);
        }
        hidden_tips.extend(self.find_landed_forks(&candidate_ids, bases)?);
        let unlanded_ids: HashSet<ObjectId> =
            repo.list_commits(&hidden_tips, self.tip)?.iter().map(|commit| commit.id).collect();
        let unlanded_commits: Vec<Commit> =
            inherited_commits.into_iter().filter(|commit| unlanded_ids.contains(&commit.id)).cloned().collect();
        if !unlanded_commits.is_empty() && self.options.destination_branch.is_none() {
            return Err(self.build_inheritance_refusal(&unlanded_commits)?);
        }
        Ok(InheritedCommits { tips, unlanded_commits })
    }

    /// The commits that the branch was created from, rebased onto or reset to, and the tips of their branches.
    fn list_bases(&self, log: &BranchReflog, head_reflog: &[ReflogEntry]) -> Result<Vec<ObjectId>> {
        let (repo, onto_commit) = (self.repo, self.destination.newest_tip);
        let (origin_name, origin) = log.find_origin(self.branch).unzip();
        let mut bases = Vec::from_iter(
            self.metadata.start_commit.as_deref().and_then(|id| parse_object_id(id).ok()).into_iter().chain(origin),
        );
        let mut names = Vec::from_iter(self.metadata.base_ref.as_deref().into_iter().chain(origin_name.flatten()));
        let mut visited_ids = HashSet::new();
        let own_tips: Vec<ObjectId> = self
            .branch
            .map(|branch| repo.list_pushed_tips(branch))
            .transpose()?
            .into_iter()
            .flatten()
            .map(|(_, id)| id)
            .collect();
        for (index, entry) in head_reflog.iter().enumerate() {
            let is_new = visited_ids.insert(entry.id);
            let revision =
                entry.message.split_once("(start): checkout ").or(entry.message.split_once("reset: moving to "));
            let Some((_, revision)) = revision.filter(|(_, revision)| !revision.starts_with('@')) else { continue };
            names.push(revision);
            // `git pull --rebase` logs only a commit id. Moving back within the branch, or to its pushed state, is not
            // a new base.
            if is_new && index > 0 && repo.has_object(entry.id)? && !repo.is_ancestor(entry.id, onto_commit)? {
                let previous_id = head_reflog[index - 1].id;
                let hidden_tip = repo.has_object(previous_id)?.then_some(previous_id);
                let is_foreign = !repo.list_commits(hidden_tip.as_slice(), entry.id)?.is_empty()
                    && !own_tips.contains(&entry.id)
                    && !repo.list_other_branches_containing(entry.id, self.branch)?.is_empty();
                bases.extend(is_foreign.then_some(entry.id));
            }
        }
        for name in names.into_iter().filter_map(|name| name.parse::<BranchName>().ok()) {
            let remote_branch = repo.parse_remote_branch(name.as_str())?;
            let branch = remote_branch.as_ref().map_or(&name, |(_, branch)| branch);
            if Some(branch) != self.branch {
                let local_tip = repo.resolve_ref(&branch.to_ref())?;
                bases.extend(if local_tip.is_some() {
                    local_tip
                } else {
                    self.manager.find_trashed_tip(repo, branch)?
                });
                bases.extend(repo.list_pushed_tips(branch)?.into_iter().map(|(_, id)| id));
            }
        }
        bases.sort_unstable();
        bases.dedup();
        let mut existing_bases = Vec::new();
        for base in bases {
            existing_bases.extend(repo.has_object(base)?.then_some(base));
        }
        Ok(existing_bases)
    }

    /// The properties of the commit `id` that a rebase preserves: author, date, message and changed paths.
    fn compute_identity(&self, id: ObjectId) -> Result<(CommitMetadata, Vec<BString>)> {
        let changes = self.repo.list_changes(&Commit { id, parents: self.repo.read_parents(id)? })?;
        Ok((self.repo.read_commit_metadata(id)?, changes.into_iter().map(|change| change.path).collect()))
    }

    fn build_inheritance_refusal(&self, commits: &[Commit]) -> Result<Error> {
        let format_commit =
            |commit: &Commit| Ok(format!("{} \"{}\"", abbreviate_id(commit.id), self.repo.read_subject(commit.id)?));
        let descriptions = commits.iter().rev().map(format_commit).collect::<Result<Vec<_>>>()?;
        let containing_refs =
            commits.last().map(|newest_commit| self.repo.list_other_branches_containing(newest_commit.id, self.branch));
        let containing_refs = containing_refs.transpose()?.unwrap_or_default();
        let base = containing_refs
            .iter()
            .find(|name| Some(*name) == self.metadata.base_ref.as_ref())
            .or(containing_refs.first());
        let base = base.map(|name| name.trim_prefix("refs/heads/").trim_prefix("refs/remotes/"));
        let destination = &self.destination.name;
        let refusal = self.build_refusal(format_args!(
            "it inherits {} from {} that {destination} lacks: {}",
            format_count(commits.len(), "commit"),
            base.unwrap_or("a rewritten or removed base"),
            format_truncated_list(descriptions)
        ));
        let into_hint =
            format!("`--into {}` lands only the worktree's own commits", quote_for_shell(destination.as_str()));
        let base_hint =
            base.map(|name| format!("land {name} first, or land in it with `--into {}`", quote_for_shell(name)));
        Ok(base_hint.into_iter().chain([into_hint]).fold(refusal, Error::with_hint))
    }
}
