//! The pre-commit checks. They read staged blobs, and never modify the working tree or the stash.

mod bindings;
mod commit;
mod problem;
mod size_violation;
mod state_files;
mod thread_ids;

use std::path::{Path, PathBuf};

use serde::Serialize;

use self::commit::{ProposedCommit, read_blob_text};
pub use self::problem::{CommitAdvisory, CommitViolation};
pub use self::size_violation::{SizeViolation, TidyCommand};
use crate::bus::{Bus, CallerIdentity};
use crate::diagnostic::Diagnostic;
use crate::error::{Error, Result};
use crate::git::{self, ObjectId, Repo};
use crate::workspace::size::{LimitedFileKind, SizeLimits};
use crate::workspace::{Environment, Workstream};

/// The information that git passes to a hook about the pending commit.
#[derive(Clone, Debug, Default)]
pub struct CommitContext {
    /// The value of GIT_INDEX_FILE. `git commit -a` and `git commit PATH` use a temporary index.
    pub index_file: Option<PathBuf>,
    /// The ids in `GITHEAD_<id>` variables, which pre-merge-commit receives instead of MERGE_HEAD.
    pub merge_heads: Vec<String>,
    /// The committer's identity. If `None`, claims are not checked.
    pub committer: Option<CallerIdentity>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct CommitCheckResult {
    #[serde(rename = "bloat")]
    pub size_violations: Vec<SizeViolation>,
    #[serde(rename = "objections")]
    pub violations: Vec<Diagnostic<CommitViolation>>,
    /// The checks that could not run. They do not block the commit.
    pub warnings: Vec<Diagnostic<CommitAdvisory>>,
    /// Information for the committer. It does not block the commit.
    pub notices: Vec<Diagnostic<CommitAdvisory>>,
}

impl CommitCheckResult {
    pub fn is_blocking(&self) -> bool {
        !self.violations.is_empty() || self.size_violations.iter().any(SizeViolation::is_blocking)
    }
}

/// Checks the commit that the caller's index would create.
pub fn check_staged_commit(environment: &Environment, commit_context: &CommitContext) -> Result<CommitCheckResult> {
    let repo = environment.get_repo()?;
    let root = repo.require_work_dir()?;
    let index = commit_context
        .index_file
        .as_ref()
        .map_or_else(|| repo.read_index(), |file| repo.read_index_file(&environment.cwd.join(file)))?;
    let merge_heads = std::fs::read_to_string(repo.git_dir.join("MERGE_HEAD")).unwrap_or_default();
    let merge_parents = merge_heads
        .lines()
        .chain(commit_context.merge_heads.iter().map(String::as_str))
        .filter_map(|id| git::parse_object_id(id).ok());
    let parents: Vec<ObjectId> = repo
        .read_head()?
        .id
        .into_iter()
        .chain(merge_parents.filter(|id| repo.has_object(*id).unwrap_or(false)))
        .collect();
    let trees = parents.iter().map(|parent| repo.read_tree_id(*parent)).collect::<Result<Vec<_>>>()?;
    let changes = repo.list_staged_changes(&index, trees.first().copied())?;
    let commit = ProposedCommit::new(repo, root, changes, trees)?;
    let mut result = CommitCheckResult {
        violations: thread_ids::check_thread_ids(environment, &commit, &index)?,
        ..CommitCheckResult::default()
    };
    result.violations.extend(bindings::check_bindings(environment, &commit, &index)?);
    result.size_violations = commit
        .find_size_violations(environment, &|path| index.is_tracked(path) || root.join(git::as_path(path)).exists())?;
    state_files::check_state_files(environment, &commit, &mut result)?;
    let paths = commit.changes.iter().map(|change| &change.path);
    match commit_context
        .committer
        .as_ref()
        .map(|identity| Bus::new(environment, identity.clone())?.find_blocked_paths(paths))
        .transpose()
    {
        Ok(blocked_paths) => result.violations.extend(
            blocked_paths
                .flatten()
                .map(|blocked_paths| Diagnostic::new(CommitViolation::ClaimedPaths(blocked_paths.error))),
        ),
        // A corrupt bus store must not block all commits.
        Err(error) => result.warnings.push(Diagnostic::new(CommitAdvisory::ClaimCheckSkipped(error))),
    }
    match environment.find_checkout_workstream() {
        // In home itself, only the staged version is checked.
        Ok(Some(workstream)) if workstream.project.discover_home()?.is_none_or(|home| home.git_dir != repo.git_dir) => {
            result
                .size_violations
                .extend(check_live_files(environment, &workstream)?.into_iter().filter(SizeViolation::is_blocking));
        }
        Ok(_) => {}
        Err(error) => result.warnings.push(Diagnostic::new(CommitAdvisory::LiveFileCheckSkipped(error))),
    }
    Ok(result)
}

/// Returns the files of `workstream` in home that have grown past the limits since home's last commit.
pub fn check_live_files(environment: &Environment, workstream: &Workstream) -> Result<Vec<SizeViolation>> {
    let limits = SizeLimits::from_settings(environment.load_settings()?)?;
    let mut violations = Vec::new();
    for kind in LimitedFileKind::ALL {
        let path = workstream.path().join(kind.get_file_name());
        let text = workstream.dir.read_lossy(kind.get_file_name())?;
        if !limits.find_violations(kind, &text, &[]).is_empty() {
            let committed_text = workstream
                .project
                .discover_home()?
                .map(|home| read_committed_text(&home, &path))
                .transpose()?
                .flatten();
            violations.extend(
                SizeViolation::detect(&limits, kind, path, &text, committed_text.as_slice())
                    .map(|violation| SizeViolation { is_staged: false, ..violation }),
            );
        }
    }
    Ok(violations)
}

/// Refuses a merged tree that the pre-merge-commit hook would refuse.
pub fn validate_merge(environment: &Environment, repo: &Repo, tree: ObjectId, parents: &[ObjectId]) -> Result<()> {
    let trees = parents.iter().map(|parent| repo.read_tree_id(*parent)).collect::<Result<Vec<_>>>()?;
    let commit = ProposedCommit::new(repo, Path::new(""), repo.diff_trees(trees.first().copied(), Some(tree))?, trees)?;
    let violations = commit.find_size_violations(environment, &|path| {
        repo.find_tree_entry(tree, path).is_ok_and(|entry| entry.is_some())
    })?;
    let Some(violation) = violations.iter().find(|violation| violation.is_blocking()) else { return Ok(()) };
    Err(Error::refused(format!(
        "after the merge, {} {}; nothing was changed",
        violation.path.display(),
        violation.violations[0]
    ))
    .with_hint(format!("merge the target into the worktree, run `{}` there, and commit", violation.hint)))
}

pub(super) fn read_committed_text(home: &Repo, path: &Path) -> Result<Option<String>> {
    let (Some(head), Some(relative_path)) = (home.read_head()?.id, home.to_relative_path(path)) else {
        return Ok(None);
    };
    home.find_tree_entry(home.read_tree_id(head)?, git::as_bytes(relative_path))?
        .map(|entry| read_blob_text(home, entry))
        .transpose()
}
