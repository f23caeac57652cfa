//! Creating the local state branch, from the remote's state branch or with a new root commit.

use super::discovery::{find_fetched_branch, is_state_branch};
use crate::error::{Error, Result};
use crate::git::{self, BranchName, ObjectId, Repo};
use crate::settings::TEAM_SETTINGS_FILE;
use crate::workspace::Project;

/// Pairs of a sample path and the ignore rules to append if the path is still ignored after the earlier entries.
/// Directories come first, so that a rule which names one file, such as MEMORY.md, is negated only if STATUS.md or a
/// wildcard requires the negation.
const NEGATIONS: [(&str, &str); 8] = [
    ("PROJECT.md", "!/PROJECT.md\n"),
    ("TICK.md", "!/TICK.md\n"),
    ("workstreams/name/file", "!/workstreams/\n"),
    ("workstreams/name/file", "!/workstreams/*/\n!/workstreams/archived/*/\n!/workstreams/.gitkeep\n"),
    (
        "workstreams/name/file.md",
        "!/workstreams/**/BRIEF.md\n!/workstreams/**/MEMORY.md\n!/workstreams/**/DECISIONS.md\n!/workstreams/**/SESSIONS.md\n\
         !/workstreams/**/JOURNAL.md\n!/workstreams/**/STAKEHOLDERS.md\n!/workstreams/**/RESOURCES.md\n",
    ),
    ("workstreams/name/STATUS.md", "!/workstreams/**/STATUS.md\n"),
    ("workstreams/name/BRIEF.md", "!/workstreams/**/BRIEF.md\n"),
    (".gitattributes", "!/.gitattributes\n"),
];

/// Returns the tip of the local state branch, and whether it is a new root commit. The remote's branch is preferred.
pub(super) fn ensure_branch(project: &Project, repo: &Repo, branch: &BranchName) -> Result<(ObjectId, bool)> {
    match (repo.resolve_ref(&branch.to_ref())?, find_fetched_branch(repo, branch)?) {
        (Some(tip), _) | (None, Some((tip, _))) if !is_state_branch(repo, tip, branch)? => {
            Err(build_not_state_error(branch))
        }
        (Some(tip), _) => Ok((tip, false)),
        (None, Some((tip, remote))) => repo.create_tracking_branch(branch, &remote, tip).map(|()| (tip, false)),
        (None, None) => {
            // Branch names contain no backslash or line break.
            let name = branch.as_str().replace('"', "\\\"");
            let mut files =
                vec![(TEAM_SETTINGS_FILE, format!("[internos]\n\tstateBranch = \"{name}\"\n").into_bytes())];
            files.extend(build_ignore_rules(project, repo)?.map(|rules| (".gitignore", rules)));
            let message = project.format_commit_message(repo, "start the branch of the project's files")?;
            Ok((git::state_home::create_root_commit(repo, branch, &files, &message)?, true))
        }
    }
}

pub(super) fn build_not_state_error(branch: &BranchName) -> Error {
    Error::refused(format!("the branch `{branch}` exists and is not a state branch"))
        .with_hint("run `git internos init --state-branch BRANCH` with an unused name")
}

/// The code's `.gitignore`, which keeps files such as `.env` out of checkpoints, followed by negations for the state
/// files that git would ignore. `None` if there is no rule.
fn build_ignore_rules(project: &Project, repo: &Repo) -> Result<Option<Vec<u8>>> {
    let mut rules = project.dir.read_bytes(".gitignore").ok().flatten().unwrap_or_default();
    if git::state_home::is_any_path_ignored_with(repo, &rules, &NEGATIONS.map(|(sample_path, _)| sample_path))? {
        rules.extend(b"\n# This branch tracks the state files.\n");
        for (sample_path, negation) in NEGATIONS {
            if git::state_home::is_any_path_ignored_with(repo, &rules, &[sample_path])? {
                rules.extend(negation.as_bytes());
            }
        }
    }
    Ok(Some(rules).filter(|rules| !rules.is_empty()))
}
