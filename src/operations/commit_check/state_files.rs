//! Checks committed state files for conflict markers, and for edits to a copy that no agent reads.

use std::path::Path;

use super::CommitCheckResult;
use super::commit::{ProposedCommit, read_blob_text};
use super::problem::{CommitAdvisory, CommitViolation};
use crate::diagnostic::Diagnostic;
use crate::document::lines;
use crate::error::Result;
use crate::git;
use crate::workspace::layout::is_state_file;
use crate::workspace::{Environment, OldCopies, ensure_no_conflict_markers};

pub(super) fn check_state_files(
    environment: &Environment,
    commit: &ProposedCommit,
    result: &mut CommitCheckResult,
) -> Result<()> {
    let (repo, root) = (commit.repo, commit.repo.require_work_dir()?);
    let mut paths: Vec<&Path> = Vec::new();
    for (change, new_entry) in commit.changes.iter().filter_map(|change| Some((change, change.new_entry?))) {
        let path = git::as_path(&change.path);
        if !is_state_file(root, path) {
            continue;
        }
        paths.push(path);
        // A blob that is too large to read is not a state file, so it is treated as empty.
        if path.extension().is_some_and(|extension| extension == "md")
            && let Err(error) =
                ensure_no_conflict_markers(&root.join(path), &read_blob_text(repo, new_entry).unwrap_or_default())
            && commit
                .read_parent_texts(change)?
                .iter()
                .all(|parent_text| lines::find_conflict_line(parent_text).is_none())
        {
            result.violations.push(Diagnostic::new(CommitViolation::MergeConflict(error)));
        }
    }
    if !paths.is_empty()
        && let Some(home_dir) =
            repo.read_state_home().and_then(|state| state.checkout?.work_dir).filter(|home_dir| home_dir != root)
        && let Some(copies) = OldCopies::find(root)
    {
        let live_paths: Vec<_> =
            paths.extract_if(.., |path| copies.contains(path)).map(|path| home_dir.join(path)).collect();
        if !live_paths.is_empty() {
            result.violations.push(Diagnostic::new(CommitViolation::OldCopyChanged { live_paths, copies }));
        }
    }
    if repo.is_linked()
        && !paths.is_empty()
        && let Some(home) = environment.get_project()?.discover_home()?
        && home.common_dir == repo.common_dir
        && let Some(home_dir) = home.work_dir.as_ref().filter(|home_dir| *home_dir != root)
    {
        let live_paths = paths.iter().map(|path| home_dir.join(path)).collect();
        result.notices.push(Diagnostic::new(CommitAdvisory::WorktreeCopyChanged { live_paths }));
    }
    Ok(())
}
