//! Detects malformed and duplicate thread ids that a commit introduces.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::commit::{ProposedCommit, read_blob_text};
use super::problem::CommitViolation;
use crate::diagnostic::Diagnostic;
use crate::error::Result;
use crate::git::{self, Index};
use crate::workspace::layout::ARCHIVE_DIR;
use crate::workspace::{
    Environment, Project, ThreadId, ThreadIdAvailability, ThreadIndex, Workstream, WorkstreamName, brief, files,
};

pub(super) fn check_thread_ids(
    environment: &Environment,
    commit: &ProposedCommit,
    index: &Index,
) -> Result<Vec<Diagnostic<CommitViolation>>> {
    let mut violations = Vec::new();
    let mut bindings = None;
    for change in commit.changes.iter().filter(|change| find_project_dir(git::as_path(&change.path)).is_some()) {
        let Some(new_entry) = change.new_entry else { continue };
        let parent_ids: HashSet<String> =
            commit.read_parent_texts(change)?.iter().flat_map(|text| brief::parse_thread_ids(text)).collect();
        for id in brief::parse_thread_ids(&read_blob_text(commit.repo, new_entry)?)
            .into_iter()
            .filter(|id| !parent_ids.contains(id))
        {
            let brief = git::as_path(&change.path).to_owned();
            if let Err(cause) = id.parse::<ThreadId>() {
                violations.push(Diagnostic::new(CommitViolation::MalformedThreadId { brief, id, cause }));
                continue;
            }
            let Some(workstream) = resolve_home_workstream(environment, &brief)? else { continue };
            let bindings = match &bindings {
                Some(bindings) => bindings,
                None => bindings.insert(build_post_commit_index(environment, commit, index)?),
            };
            if let ThreadIdAvailability::Conflict(owner) =
                bindings.check_availability(&id, &workstream.project, &workstream.name)
            {
                violations.push(Diagnostic::new(CommitViolation::DuplicateThreadId {
                    brief,
                    id,
                    owner: owner.to_path_buf(),
                }));
            }
        }
    }
    Ok(violations)
}

/// Returns the directory that contains `workstreams/NAME/BRIEF.md`, if `path` is such a file and not archived.
pub(super) fn find_project_dir(path: &Path) -> Option<&Path> {
    let workstreams =
        path.ancestors().nth(2).filter(|dir| dir.ends_with("workstreams") && path.ends_with(files::BRIEF))?;
    workstreams.parent().filter(|_| !path.iter().any(|name| name == ARCHIVE_DIR))
}

/// Returns the workstream in home for the repository-relative path `brief`. The workstream need not exist.
pub(super) fn resolve_home_workstream(environment: &Environment, brief: &Path) -> Result<Option<Workstream>> {
    let checkout = environment.get_repo()?;
    let home = environment.get_project()?.discover_home()?.filter(|home| home.common_dir == checkout.common_dir);
    let (Some(project), Some(dir)) = (find_project_dir(brief), brief.parent()) else { return Ok(None) };
    let project = Project::from_root(
        &home.as_ref().unwrap_or(checkout).require_work_dir()?.iter().chain(project).collect::<PathBuf>(),
    );
    let Some(name) = dir.file_name().and_then(|name| name.to_str()?.parse::<WorkstreamName>().ok()) else {
        return Ok(None);
    };
    Ok(Some(Workstream { dir: project.dir.resolve_child("workstreams")?.resolve_child(name.as_str())?, name, project }))
}

/// Returns the live bindings of the reachable projects, using the staged version of each BRIEF that is in `index`.
pub(super) fn build_post_commit_index(
    environment: &Environment,
    commit: &ProposedCommit,
    index: &Index,
) -> Result<ThreadIndex> {
    let mut bindings = environment.read_thread_index();
    for deleted_path in
        commit.deletions.iter().map(|change| git::as_path(&change.path)).filter(|path| find_project_dir(path).is_some())
    {
        if let Some(workstream) = resolve_home_workstream(environment, deleted_path)? {
            bindings.remove_workstream(workstream.path());
        }
    }
    for (path, entry) in index.iter_entries() {
        let path = git::as_path(path);
        let Some(project) = find_project_dir(path) else { continue };
        let Some(workstream) = resolve_home_workstream(environment, path)? else { continue };
        if let Some(staged_entry) = index.find_entry(git::as_bytes(&project.join("PROJECT.md"))) {
            bindings.set_project_file(&workstream.project, &read_blob_text(commit.repo, staged_entry)?);
        }
        bindings.remove_workstream(workstream.path());
        bindings.add_workstream(&workstream, brief::parse_thread_ids(&read_blob_text(commit.repo, entry)?));
    }
    Ok(bindings)
}
