//! Scans of projects: `check`, which validates them, and the registry, which lists their workstreams.
//!
//! An unreadable file produces one finding, and the scan continues.

mod declarations;
mod finding;
mod problem;
mod project;
pub mod registry;
mod scope;
mod sizes;
mod snapshot;
mod stale;
mod tags;
mod threads;
mod workstream;

use std::collections::HashSet;

use jiff::Timestamp;
use rayon::prelude::*;
use serde::Serialize;

pub use finding::CheckFinding;
pub use problem::CheckProblem;
pub use scope::CheckScope;
pub use stale::STALE_DAYS;

use crate::diagnostic::Severity;
use crate::workspace::{Environment, Project, WorkstreamName};
use finding::FindingFactory;
use project::ProjectChecker;
use workstream::WorkstreamSummary;

#[derive(Clone, Copy, Debug)]
pub struct CheckOptions {
    /// The age in days above which a STATUS.md produces a warning. If `None`, `internos.staleDays` applies.
    pub stale_days: Option<usize>,
    pub now: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub struct CheckResult {
    pub project_count: usize,
    pub workstream_count: usize,
    /// The findings, sorted by project, workstream, path and line.
    pub findings: Vec<CheckFinding>,
    pub rollout: RolloutLists,
}

impl CheckResult {
    pub fn count_findings(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.diagnostic.severity == severity).count()
    }
}

/// The workstreams that are not fully set up, as `project/name`, grouped in the order in which to fix them.
#[derive(Clone, Debug, Default, Serialize)]
pub struct RolloutLists {
    #[serde(rename = "unbound")]
    pub unbound_workstreams: Vec<String>,
    #[serde(rename = "incomplete_identity")]
    pub unidentified_workstreams: Vec<String>,
    #[serde(rename = "missing_tags")]
    pub untagged_workstreams: Vec<String>,
}

struct ProjectCheckResult {
    factory: FindingFactory,
    findings: Vec<CheckFinding>,
    workstreams: Vec<WorkstreamSummary>,
    untagged_workstreams: Vec<WorkstreamName>,
}

/// Checks everything in `scope`. The commands in the hints work from the working directory of `caller`.
pub fn check_scope(scope: &CheckScope, caller: &Environment, options: CheckOptions) -> CheckResult {
    let caller_root = caller.project.as_ref().map(Project::root);
    let parent_dirs: HashSet<_> =
        scope.projects.iter().flat_map(|project| project.layout_root.ancestors().skip(1)).collect();
    let check_project = |project| {
        let checker = ProjectChecker::new(project, caller_root, options);
        match &scope.workstream {
            Some(workstream) => checker.check_workstream(workstream),
            None => checker.check_project(&parent_dirs),
        }
    };
    let mut project_results: Vec<_> = scope.projects.par_iter().map(check_project).collect();
    threads::check_duplicate_ids(scope, &mut project_results);

    let mut result = CheckResult { project_count: project_results.len(), ..CheckResult::default() };
    for mut project in project_results {
        result.workstream_count += project.workstreams.len();
        let qualify_name = |name: &WorkstreamName| format!("{}/{name}", project.factory.project_name);
        for summary in &project.workstreams {
            let name = &summary.workstream.name;
            result.rollout.unbound_workstreams.extend((!summary.is_bound).then(|| qualify_name(name)));
            result.rollout.unidentified_workstreams.extend((!summary.has_identity).then(|| qualify_name(name)));
        }
        result.rollout.untagged_workstreams.extend(project.untagged_workstreams.iter().map(qualify_name));
        project.findings.sort_by(|a, b| {
            (&a.workstream, &a.diagnostic.path, a.diagnostic.line).cmp(&(
                &b.workstream,
                &b.diagnostic.path,
                b.diagnostic.line,
            ))
        });
        result.findings.append(&mut project.findings);
    }
    result
}
