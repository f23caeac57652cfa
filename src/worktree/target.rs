//! The branch that work is merged into.

use std::collections::BTreeSet;

use super::metadata::WorktreeMetadata;
use super::{WorktreeManager, WorktreeScope};
use crate::error::{Error, Result};
use crate::git::{BranchName, ObjectId, Repo, Upstream};
use crate::settings::{SettingKey, Settings};
use crate::text::format_truncated_list;
use crate::workspace::CodeRepo;
pub use crate::workspace::TARGET;

pub const PROTECT_SETTING: SettingKey = SettingKey::new(
    "internos.protect",
    "/main /master /trunk /develop /staging release/*",
    "Long-lived branches, as globs; repeatable. Prune keeps their worktrees and the target's, and a worktree created with one as --base lands in it.",
);

const COMMON_BRANCH_NAMES: [&str; 4] = ["main", "master", "trunk", "develop"];

#[derive(Clone, Debug)]
pub struct Target {
    pub branch: BranchName,
    pub local_tip: Option<ObjectId>,
    /// The upstream of the branch. If set, a commit counts as landed only once the upstream contains it.
    pub upstream: Option<Upstream>,
    /// The tip of `upstream`. `None` also when the upstream has never been fetched.
    pub upstream_tip: Option<ObjectId>,
    /// The newest tip: `local_tip` if it contains all commits of the upstream, otherwise `upstream_tip`.
    pub newest_tip: ObjectId,
    /// The name by which the target was looked up, such as `main` or `upstream/main`.
    pub name: BranchName,
}

impl Target {
    pub fn find(repo: &Repo, settings: &Settings) -> Result<Self> {
        let name = match settings.get_string(&TARGET) {
            Some(setting) => {
                setting.parse().map_err(|_| settings.invalid_value_error(&TARGET, setting, "a branch name"))?
            }
            None => detect_default_branch(repo)?,
        };
        Self::find_by_name(repo, &name)?
            .ok_or_else(|| build_target_error(format!("the target branch `{name}` does not exist")))
    }

    /// Finds the target `name`: a local branch, or `REMOTE/BRANCH`, whose local counterpart is BRANCH. `None` if
    /// neither branch exists.
    pub fn find_by_name(repo: &Repo, name: &BranchName) -> Result<Option<Self>> {
        let is_local = repo.resolve_ref(&name.to_ref())?.is_some();
        let (branch, upstream, is_explicit) = match repo.parse_remote_branch(name.as_str())?.filter(|_| !is_local) {
            Some((upstream, branch)) => (branch, Some(upstream), true),
            None => (name.clone(), repo.find_upstream_or_default(name)?, repo.has_remote_upstream(name)?),
        };
        let local_tip = repo.resolve_ref(&branch.to_ref())?;
        let upstream_tip =
            upstream.as_ref().map(|upstream| repo.resolve_ref(&upstream.tracking_ref)).transpose()?.flatten();
        let upstream = upstream.filter(|_| is_explicit || upstream_tip.is_some());
        let newest_tip = match (local_tip, upstream_tip) {
            (Some(local_tip), Some(upstream_tip)) if !repo.is_ancestor(upstream_tip, local_tip)? => Some(upstream_tip),
            _ => local_tip.or(upstream_tip),
        };
        Ok(newest_tip.map(|newest_tip| Self {
            branch,
            local_tip,
            upstream,
            upstream_tip,
            newest_tip,
            name: name.clone(),
        }))
    }

    /// The branch that replaces the target for a worktree's verdict: the branch in which `tip` was landed, else the
    /// worktree's recorded destination. Deleted branches are skipped.
    pub(super) fn find_recorded_target(
        repo: &Repo,
        metadata: &WorktreeMetadata,
        tip: Option<ObjectId>,
    ) -> Result<Option<Self>> {
        for landing in metadata.landings.iter().rev().filter(|landing| Some(landing.tip) == tip) {
            if let Some(destination) = Self::find_by_name(repo, &landing.destination)?
                && landing.is_published(repo, destination.newest_tip)?
            {
                return Ok(Some(destination));
            }
        }
        metadata.destination.as_ref().map_or(Ok(None), |name| Self::find_by_name(repo, name))
    }

    /// The name of the ref that is at `newest_tip`.
    pub fn get_newest_ref_name(&self) -> &str {
        if self.local_tip == Some(self.newest_tip) { self.branch.as_str() } else { self.get_required_tip().1 }
    }

    /// The remote branch that `--push` and `--fetch` use, even if it has never been fetched.
    pub fn find_remote_branch(&self, repo: &Repo) -> Result<Option<Upstream>> {
        Ok(self.upstream.clone().or(repo.find_upstream_or_default(&self.branch)?))
    }

    /// Whether `branch` is the name of this target's local branch, or the name of its upstream branch on the remote.
    pub fn is_counterpart(&self, branch: &BranchName) -> bool {
        *branch == self.branch || self.upstream.as_ref().is_some_and(|upstream| upstream.remote_ref == branch.to_ref())
    }

    /// The tip that must contain a commit for it to count as landed, and the name of its ref.
    pub fn get_required_tip(&self) -> (Option<ObjectId>, &str) {
        self.upstream
            .as_ref()
            .map_or((self.local_tip, self.branch.as_str()), |upstream| (self.upstream_tip, upstream.get_name()))
    }
}

impl WorktreeManager {
    /// The target of each repository that has worktrees. Fails if a target cannot be determined.
    pub fn list_targets(&self, scope: WorktreeScope) -> Result<Vec<(&CodeRepo, Target)>> {
        let mut targets = Vec::new();
        for code_repo in &self.repos {
            if !self.list_repo_worktrees(code_repo, scope)?.is_empty() {
                targets.push((
                    code_repo,
                    self.find_target(code_repo).map_err(|error| error.with_context(&code_repo.name))?,
                ));
            }
        }
        Ok(targets)
    }

    pub fn find_target(&self, code_repo: &CodeRepo) -> Result<Target> {
        Target::find(&code_repo.repo, &self.read_settings(&code_repo.repo)?)
    }
}

fn detect_default_branch(repo: &Repo) -> Result<BranchName> {
    let remote = repo.find_main_remote()?.map(|remote| format!("refs/remotes/{remote}/"));
    let parse_remote_branch = |full_name: &str| full_name.strip_prefix(remote.as_ref()?)?.parse::<BranchName>().ok();
    let state_branch = repo.read_state_home().map(|home| home.branch);
    if let Some(remote) = &remote
        && let Some(default_ref) = repo.read_symbolic_ref(&format!("{remote}HEAD"))?
        && repo.resolve_ref(&default_ref)?.is_some()
        && let Some(branch) = parse_remote_branch(&default_ref)
        && state_branch.as_ref() != Some(&branch)
    {
        return Ok(branch);
    }
    // A bare clone records the remote's default branch as its own HEAD.
    if repo.work_dir.is_none()
        && let head = repo.read_head()?
        && let (Some(branch), Some(_)) = (head.branch, head.id)
        && state_branch.as_ref() != Some(&branch)
    {
        return Ok(branch);
    }
    let mut candidates = BTreeSet::new();
    for name in COMMON_BRANCH_NAMES {
        for prefix in std::iter::once("refs/heads/").chain(remote.as_deref()) {
            if repo.resolve_ref(&format!("{prefix}{name}"))?.is_some() {
                candidates.insert(name.parse::<BranchName>()?);
            }
        }
    }
    if candidates.is_empty() {
        candidates.extend(repo.list_refs("refs/heads/")?.iter().filter_map(|(name, _)| BranchName::from_ref(name)));
        for branch in
            repo.list_linked_worktrees()?.iter().filter_map(|worktree| worktree.to_repo().find_working_branch())
        {
            candidates.remove(&branch);
        }
    }
    candidates.retain(|branch| state_branch.as_ref() != Some(branch));
    match candidates.len() {
        1 => Ok(candidates.pop_first().expect("the set has one element")),
        0 => Err(build_target_error("cannot determine the target: there is no default branch".to_owned())),
        _ => Err(build_target_error(format!(
            "cannot determine the target: the candidates are {}",
            format_truncated_list(&candidates)
        ))),
    }
}

fn build_target_error(cause: String) -> Error {
    Error::failed(cause).with_hint(format!("set the branch that work lands in: `git config {} BRANCH`", TARGET.name))
}
