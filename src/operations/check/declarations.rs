//! Checks that the worktrees declared in the BRIEFs match those registered in git.

use std::collections::{HashMap, HashSet};

use super::finding::{CheckFinding, FindingFactory};
use super::problem::CheckProblem;
use super::workstream::WorkstreamSummary;
use crate::error::Result;
use crate::settings::Settings;
use crate::workspace::{Project, files};
use crate::worktree::{WorktreeManager, WorktreeScope};

/// Whether the check covers one workstream of the project or all of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Coverage {
    OneWorkstream,
    /// All workstreams are checked, and undeclared worktrees are also reported.
    AllWorkstreams,
}

pub(super) fn check_worktree_declarations(
    project: &Project,
    settings: &Settings,
    workstreams: &[WorkstreamSummary],
    coverage: Coverage,
    factory: &FindingFactory,
) -> Result<Vec<CheckFinding>> {
    let worktree_dir = project.resolve_worktree_dir(settings)?;
    let iter_declarations = || workstreams.iter().flat_map(|summary| &summary.declarations);
    let declared_paths: HashSet<_> =
        iter_declarations().filter_map(|declaration| declaration.resolve_path(project, &worktree_dir)).collect();
    if workstreams.is_empty() || (declared_paths.is_empty() && worktree_dir.list_directories()?.is_empty()) {
        return Ok(Vec::new());
    }
    let manager = WorktreeManager { project: project.clone(), worktree_dir, repos: project.list_all_repos()? };
    let workstreams_by_dir: HashMap<_, _> =
        workstreams.iter().map(|summary| (summary.workstream.path(), &summary.workstream)).collect();
    let mut findings = Vec::new();
    for mismatch in if declared_paths.is_empty() { Vec::new() } else { manager.find_declaration_mismatches()? } {
        if let Some(workstream) = mismatch.path.as_ref().and_then(|path| workstreams_by_dir.get(path.parent()?)) {
            let location = factory.for_workstream_file(workstream, files::BRIEF);
            findings.push(location.create_finding(CheckProblem::Declaration(mismatch.reason)).with_line(mismatch.line));
        }
    }
    let branches: HashSet<&str> = iter_declarations().filter_map(|declaration| declaration.branch.as_deref()).collect();
    for worktree in
        if coverage == Coverage::AllWorkstreams { manager.list_worktrees(WorktreeScope::Managed)? } else { Vec::new() }
    {
        let is_declared_by_branch = || {
            worktree.git_entry.to_repo().find_working_branch().is_some_and(|branch| branches.contains(branch.as_str()))
        };
        if worktree.path() != project.root() && !declared_paths.contains(worktree.path()) && !is_declared_by_branch() {
            let problem = CheckProblem::UndeclaredWorktree { name: worktree.get_name().to_string() };
            findings.push(factory.for_project_file(worktree.path()).create_finding(problem));
        }
    }
    Ok(findings)
}
