//! Reads the branches of a remote that the clone does not fetch, without prompts. `timeout` applies to each git
//! command.

use std::path::Path;
use std::time::Duration;

use super::command::GitCommand;
use super::{BranchName, ObjectId, Repo, RepoPaths, parse_object_id};
use crate::error::{PathContext, Result};

const FETCH_ARGUMENTS: [&str; 7] = [
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-prune",
    "--no-recurse-submodules",
    "--no-write-fetch-head",
    "--no-auto-maintenance",
];

#[derive(Default)]
pub struct RemoteTips {
    /// The commit of the remote's default branch.
    pub head: Option<ObjectId>,
    pub branches: Vec<(BranchName, ObjectId)>,
}

/// Whether the clone is shallow or treeless, or has no refspec that fetches every branch of `remote`.
pub fn may_lack_branches_of(repo: &Repo, remote: &str) -> Result<bool> {
    let has_wildcard = list_fetch_refspecs(repo, remote)?.iter().any(|refspec| is_for_all_branches(refspec));
    let filter = repo.read_config(&format!("remote.{remote}.partialclonefilter"))?;
    Ok(!has_wildcard || filter.is_some_and(|filter| filter.contains("tree:")) || repo.is_shallow()?)
}

pub fn list_remote_tips(repo: &Repo, remote: &str, timeout: Duration) -> Result<RemoteTips> {
    let command = repo.build_command().without_prompts(timeout).args([
        "ls-remote",
        "--end-of-options",
        remote,
        "HEAD",
        "refs/heads/*",
    ]);
    let mut tips = RemoteTips::default();
    for (id, name) in command.read_stdout()?.lines().filter_map(|line| line.split_once('\t')) {
        if name == "HEAD" {
            tips.head = Some(parse_object_id(id)?);
        } else if let Some(Ok(branch)) = name.strip_prefix("refs/heads/").map(str::parse) {
            tips.branches.push((branch, parse_object_id(id)?));
        }
    }
    Ok(tips)
}

/// Fetches the whole history of `branch`, and configures later fetches to update `branch`. Returns the refspec that
/// was added to the config, if any.
pub fn fetch_remote_branch(
    repo: &Repo,
    remote: &str,
    branch: &BranchName,
    timeout: Duration,
) -> Result<Option<String>> {
    let tracking_ref = format!("refs/remotes/{remote}/{branch}");
    let refspec = format!("+{}:{tracking_ref}", branch.to_ref());
    repo.build_command()
        .without_prompts(timeout)
        .args(FETCH_ARGUMENTS)
        .args(["--end-of-options", remote, &refspec])
        .run()?;
    // A treeless clone fetches the root tree on demand, which gix cannot do.
    repo.build_command().without_prompts(timeout).args(["ls-tree", &tracking_ref]).run()?;
    let configured_refspecs = list_fetch_refspecs(repo, remote)?;
    // Use a pattern, which may match nothing. An exact refspec makes every fetch fail once the remote lacks the branch.
    let pattern = format!("+{}*:{tracking_ref}*", branch.to_ref());
    let is_sufficient = |existing_refspec: &String| {
        is_for_all_branches(existing_refspec) || [&refspec, &pattern].contains(&existing_refspec)
    };
    // A bare clone has no refspec, and adding one would change what `git fetch` does in that clone.
    if configured_refspecs.is_empty() || configured_refspecs.iter().any(is_sufficient) {
        return Ok(None);
    }
    repo.add_config(&format!("remote.{remote}.fetch"), &pattern).map(|()| Some(pattern))
}

/// Calls `inspect` with a temporary repository that contains the commits and trees of `tips`, and their blobs at
/// `file_name`. A shallow fetch into the clone itself would truncate its history.
pub fn inspect_remote_tips<T>(
    repo: &Repo,
    remote: &str,

    tips: &RemoteTips,
    file_name: &str,
    timeout: Duration,
    inspect: impl FnOnce(&Repo) -> Result<T>,
) -> Result<T> {
    let parent = repo.get_state_dir();
    let scratch_dir =
        tempfile::Builder::new().prefix("remote-tips-").tempdir_in(&parent).with_path("write in", &parent)?;
    let object_format = format!("--object-format={}", repo.get_gix()?.object_hash());
    GitCommand::in_dir(scratch_dir.path()).args(["init", "--quiet", "--bare", "--template=", &object_format]).run()?;
    let fetch = build_scratch_command(repo, scratch_dir.path(), timeout)
        .args(FETCH_ARGUMENTS)
        .args(["--depth=1", "--filter=blob:none"]);
    fetch.args(["--refmap=", "--end-of-options", remote, "+refs/heads/*:refs/tips/*"]).run()?;
    // Git fetches each missing blob on demand.
    let blobs: String = tips.branches.iter().map(|(_, tip)| format!("{tip}:{file_name}\n")).collect();
    build_scratch_command(repo, scratch_dir.path(), timeout)
        .args(["cat-file", "--batch-check"])
        .with_input(blobs)
        .run()?;
    inspect(&RepoPaths::new(scratch_dir.path().to_owned(), None)?.into())
}

/// Builds a command for `git_dir` that uses the URLs and credentials of `repo`, and resolves a relative URL from the
/// directory of `repo`.
fn build_scratch_command(repo: &Repo, git_dir: &Path, timeout: Duration) -> GitCommand {
    let mut include_option = std::ffi::OsString::from("include.path=");
    include_option.push(repo.common_dir.join("config"));
    repo.build_command()
        .without_prompts(timeout)
        .env("GIT_DIR", git_dir)
        .args(["-c", "core.hooksPath=/dev/null", "-c"])
        .arg(include_option)
}

fn list_fetch_refspecs(repo: &Repo, remote: &str) -> Result<Vec<String>> {
    let refspecs = repo.get_gix()?.config_snapshot().plumbing().strings(format!("remote.{remote}.fetch").as_str());
    Ok(refspecs.into_iter().flatten().map(|refspec| refspec.to_string()).collect())
}

fn is_for_all_branches(refspec: &str) -> bool {
    ["refs/heads/*:", "refs/*:"].iter().any(|source| refspec.trim_start_matches('+').starts_with(source))
}
