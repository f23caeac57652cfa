//! Fetching the state branch into a shallow or single-branch clone, whose refs may not include it.

use std::time::Duration;

use super::discovery::{get_modification_time, is_state_branch, list_state_branches, list_state_remotes};
use super::in_tree::{has_committed_state_files, has_state_files};
use super::{DEFAULT_BRANCH, HomeChoice, HomeEvent, HomeListener};
use crate::document::{Dir, get_file_age, write_cache_file};
use crate::error::{Error, Result};
use crate::git::{self, BranchName, Repo};
use crate::settings::{SettingKey, TEAM_SETTINGS_FILE};
use crate::text::quote_for_shell;
use crate::workspace::Environment;

pub const REMOTE_TIMEOUT: SettingKey = SettingKey::new(
    "internos.remoteTimeout",
    "15",
    "The timeout, in seconds, of each request by which a shallow or single-branch clone looks for a state branch.",
);

/// A file whose modification time is the time of the last remote query by a command that creates no state. The file
/// contains that query's error, if any.
const QUERY_CACHE_FILE: &str = "state-branch-queried";
const UNFINISHED_QUERY: &str =
    "the query of the remote for a state branch has not finished; `git internos init` repeats it";
const QUERY_INTERVAL: Duration = Duration::from_hours(1);

struct RemoteQuery<'a> {
    repo: &'a Repo,
    remote: String,
    timeout: Duration,
    listener: HomeListener<'a>,
}

impl RemoteQuery<'_> {
    fn fetch_branch(&self, branch: &BranchName) -> Result<()> {
        if let Some(refspec) = git::remote_query::fetch_remote_branch(self.repo, &self.remote, branch, self.timeout)? {
            (self.listener)(&HomeEvent::RefspecAdded { remote: self.remote.clone(), refspec });
        }
        Ok(())
    }
}

/// The location of the state files on a remote, after the remote's state branches have been fetched.
#[derive(PartialEq, Eq)]
enum RemoteState {
    Absent,
    OnStateBranch,
    OnDefaultBranch { remote: String },
}

impl Environment {
    /// As [`Self::ensure_state_checkout`]. A shallow or single-branch clone with neither state files nor a state branch
    /// first queries its remote, once per fetch or [`QUERY_INTERVAL`], and continues with a warning if that fails.
    pub fn ensure_remote_state(self, listener: HomeListener) -> Result<Self> {
        let environment = self.ensure_state_checkout(listener)?;
        let Some((_, repo)) = environment.find_root_project()? else { return Ok(environment) };
        if repo.read_state_home().is_some() || environment.has_in_tree_files()? {
            return Ok(environment);
        }
        let Some(fetch_time) = environment.get_last_fetch_time(&repo) else { return Ok(environment) };
        let cache_path = repo.get_state_dir().join(QUERY_CACHE_FILE);
        if get_modification_time(&cache_path) > Some(fetch_time)
            && get_file_age(&cache_path).is_some_and(|age| age < QUERY_INTERVAL)
        {
            let failure = Dir::from_root(repo.get_state_dir())
                .read(QUERY_CACHE_FILE)
                .ok()
                .flatten()
                .filter(|text| !text.is_empty());
            failure.into_iter().for_each(|message| listener(&HomeEvent::RemoteUnreachable(Error::refused(message))));
            return Ok(environment);
        }
        // Without the cache, every command would wait for the remote. An invalid setting is reported by the commands
        // that need it.
        if write_cache_file(&cache_path, "").is_err() || environment.load_settings().is_err() {
            return Ok(environment);
        }
        let queries = environment.build_remote_queries(&repo, listener)?;
        if queries.is_empty() {
            return Ok(environment);
        }
        write_cache_file(&cache_path, UNFINISHED_QUERY)?;
        let result = fetch_state_branches(&queries, &DEFAULT_BRANCH.parse()?);
        write_cache_file(&cache_path, result.as_ref().err().map_or_default(Error::to_single_line))?;
        match result {
            Ok(RemoteState::OnStateBranch) => {
                Ok(environment.check_out_state_branch(&repo, listener)?.unwrap_or(environment))
            }
            Ok(_) => Ok(environment),
            Err(error) => {
                listener(&HomeEvent::RemoteUnreachable(error));
                Ok(environment)
            }
        }
    }

    /// Fetches the state branch that the clone may lack. Fails if new state files could duplicate those on the remote.
    pub(super) fn fetch_remote_state(&self, repo: &Repo, choice: &HomeChoice, listener: HomeListener) -> Result<()> {
        let queries = self.build_remote_queries(repo, listener)?;
        let expected_branch = match choice {
            HomeChoice::StateBranch(branch) => branch.clone(),
            _ => DEFAULT_BRANCH.parse()?,
        };
        let override_hint =
            format!("`git internos init --state-branch {DEFAULT_BRANCH}` creates a separate state branch here");
        let error = match fetch_state_branches(&queries, &expected_branch) {
            Ok(RemoteState::OnDefaultBranch { remote }) if !has_state_files(self.get_project()?.root()) => {
                let remote = quote_for_shell(&remote);
                Error::refused(format!("the default branch of `{remote}` has state files that this clone lacks"))
                    .with_hint(format!("merge that branch: `git pull --no-rebase {remote} HEAD`"))
            }
            Ok(_) => return Ok(()),
            Err(error) => error,
        };
        Err(if matches!(choice, HomeChoice::StateBranch(_)) { error } else { error.with_hint(override_hint) })
    }

    /// Builds one query for each state remote whose branches may be missing from the clone.
    fn build_remote_queries<'a>(&self, repo: &'a Repo, listener: HomeListener<'a>) -> Result<Vec<RemoteQuery<'a>>> {
        let mut queries = Vec::new();
        for remote in list_state_remotes(repo)? {
            if git::remote_query::may_lack_branches_of(repo, &remote)? {
                let timeout = Duration::from_secs(self.load_settings()?.get_number(&REMOTE_TIMEOUT)? as u64);
                queries.push(RemoteQuery { repo, remote, timeout, listener });
            }
        }
        Ok(queries)
    }
}

/// Runs `queries` in order, and stops at the first remote that has state files.
fn fetch_state_branches(queries: &[RemoteQuery], expected_branch: &BranchName) -> Result<RemoteState> {
    for query in queries {
        let state = query_remote(query, expected_branch).map_err(|cause| build_query_error(query, &cause))?;
        if state != RemoteState::Absent {
            return Ok(state);
        }
    }
    Ok(RemoteState::Absent)
}

fn build_query_error(query: &RemoteQuery, cause: &Error) -> Error {
    let remote = &query.remote;
    Error::refused(format!(
        "this clone is shallow or single-branch, and cannot check `{remote}` for a state branch: {cause}"
    ))
    .with_hint(format!(
        "make `git ls-remote {}` succeed without a prompt within {} ({} s), then run `git internos init`",
        quote_for_shell(remote),
        REMOTE_TIMEOUT.name,
        query.timeout.as_secs()
    ))
}

fn query_remote(query: &RemoteQuery, expected_branch: &BranchName) -> Result<RemoteState> {
    let (remote, timeout) = (query.remote.as_str(), query.timeout);
    let tips = git::remote_query::list_remote_tips(query.repo, remote, timeout)?;
    if tips.branches.iter().any(|(branch, _)| branch == expected_branch) {
        query.fetch_branch(expected_branch)?;
        if !list_state_branches(query.repo)?.is_empty() {
            return Ok(RemoteState::OnStateBranch);
        }
    }
    // A state branch may have any name, so every tip is inspected.
    let inspect = |repo: &Repo| {
        let state_branches =
            tips.branches.iter().filter(|(branch, tip)| is_state_branch(repo, *tip, branch).unwrap_or(false));
        let is_in_tree = tips.head.is_some_and(|head| has_committed_state_files(repo, head).unwrap_or(false));
        Ok((state_branches.map(|(branch, _)| branch).collect::<Vec<_>>(), is_in_tree))
    };
    let has_all_tips = !query.repo.is_partial_clone()?
        && tips.branches.iter().all(|(_, tip)| query.repo.has_object(*tip).unwrap_or(false));
    let (branches, is_in_tree) = if has_all_tips {
        inspect(query.repo)?
    } else {
        git::remote_query::inspect_remote_tips(query.repo, remote, &tips, TEAM_SETTINGS_FILE, timeout, inspect)?
    };
    branches.iter().try_for_each(|branch| query.fetch_branch(branch))?;
    Ok(match branches.as_slice() {
        [] if is_in_tree => RemoteState::OnDefaultBranch { remote: remote.to_owned() },
        [] => RemoteState::Absent,
        _ => RemoteState::OnStateBranch,
    })
}
