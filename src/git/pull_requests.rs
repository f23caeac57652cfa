//! Local refs for the heads of pull requests and merge requests.

use super::{ObjectId, Repo};
use crate::error::Result;

/// The ref prefix for the heads of pull requests that contain the tip of a worktree.
const PULL_REQUEST_REF_PREFIX: &str = "refs/internos/pull-requests/";

/// The maximum number of pull requests to fetch. Older ones are skipped.
const MAX_PULL_REQUESTS: usize = 500;

/// The stored heads of pull requests, with their numbers.
pub fn list_heads(repo: &Repo) -> Result<Vec<(String, ObjectId)>> {
    let refs = repo.list_refs(PULL_REQUEST_REF_PREFIX)?;
    Ok(refs.into_iter().map(|(name, id)| (name.trim_start_matches(PULL_REQUEST_REF_PREFIX).to_owned(), id)).collect())
}

/// Fetches the newest pull or merge requests from `remote`, and keeps the refs of the requests that contain one of
/// `tips`.
pub fn fetch_heads(repo: &Repo, remote: &str, tips: &[ObjectId]) -> Result<()> {
    let patterns = ["refs/pull/*/head", "refs/merge-requests/*/head"];
    let stdout = repo.build_command().args(["ls-remote", "--end-of-options", remote]).args(patterns).read_stdout()?;
    let parse_number = |name: &str| Some((name.split('/').nth(2)?.parse::<u64>().ok()?, name.to_owned()));
    let mut heads: Vec<_> = stdout.lines().filter_map(|line| parse_number(line.split_once('\t')?.1)).collect();
    heads.sort_unstable_by(|a, b| b.cmp(a));
    heads.dedup_by_key(|(number, _)| *number);
    if heads.is_empty() {
        return Ok(());
    }
    let refspecs =
        heads.iter().take(MAX_PULL_REQUESTS).map(|(number, name)| format!("+{name}:{PULL_REQUEST_REF_PREFIX}{number}"));
    let flags =
        ["--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head", "--end-of-options"];
    repo.build_command().arg("fetch").args(flags).arg(remote).args(refspecs).run()?;
    let command = repo.build_command().args(["for-each-ref", "--format=delete %(refname)"]);
    let deletions =
        command.args(tips.iter().map(|tip| format!("--no-contains={tip}"))).arg(PULL_REQUEST_REF_PREFIX).run()?;
    repo.build_command().args(["update-ref", "--stdin"]).with_input(deletions).run().map(drop)
}
