//! Validates TICK.md, and checks that its tags match the workstreams.

use std::collections::HashSet;

use super::finding::{CheckFinding, FindingFactory};
use super::problem::CheckProblem;
use super::workstream::WorkstreamSummary;
use crate::tasks::{self, Task, TaskFile, TaskFileKind, TaskId, TaskListing};
use crate::workspace::{Project, WorkstreamName, files, layout};

/// Returns the findings, and the workstreams that no task is tagged with.
pub(super) fn check_task_tags(
    project: &Project,
    workstreams: &[WorkstreamSummary],
    factory: &FindingFactory,
) -> (Vec<CheckFinding>, Vec<WorkstreamName>) {
    let location = factory.for_project_file(tasks::TASK_FILE);
    let list_names = || workstreams.iter().map(|summary| summary.workstream.name.clone()).collect();
    let file = match TaskFile::read(project) {
        Ok(Some(file)) => file,
        Ok(None) => return (vec![location.create_finding(CheckProblem::MissingTaskFile)], list_names()),
        Err(error) => return (vec![location.convert_read_error(&error)], Vec::new()),
    };
    let listing = file.parse();
    if listing.classify_file() == TaskFileKind::NotTasks {
        return (vec![location.create_finding(CheckProblem::NotATaskFile)], list_names());
    }
    let diagnostics = listing.list_diagnostics().into_iter();
    let mut findings: Vec<CheckFinding> = diagnostics
        .map(|diagnostic| location.create_finding(CheckProblem::TaskFile(diagnostic.reason)).with_line(diagnostic.line))
        .collect();
    let tags = listing.list_tags();
    let mut untagged_workstreams = Vec::new();
    for workstream in workstreams
        .iter()
        .map(|summary| &summary.workstream)
        .filter(|workstream| !tags.contains(workstream.name.as_str()))
    {
        let problem = CheckProblem::MissingTaskTag(workstream.name.clone());
        findings.push(factory.for_workstream_file(workstream, files::BRIEF).create_finding(problem));
        untagged_workstreams.push(workstream.name.clone());
    }
    findings.extend(check_orphaned_tasks(project, &listing, workstreams, factory));
    (findings, untagged_workstreams)
}

/// Reports the open tasks that have no active workstream's tag, and so appear in no `recall`.
fn check_orphaned_tasks(
    project: &Project,
    listing: &TaskListing,
    workstreams: &[WorkstreamSummary],
    factory: &FindingFactory,
) -> Vec<CheckFinding> {
    let active_names: HashSet<&str> = workstreams.iter().map(|summary| summary.workstream.name.as_str()).collect();
    let is_orphaned = |task: &&Task| task.is_open() && !task.tags.iter().any(|tag| active_names.contains(tag.as_str()));
    let archive = project
        .dir
        .resolve_child("workstreams")
        .and_then(|workstreams_dir| workstreams_dir.resolve_child(layout::ARCHIVE_DIR)?.list_entries());
    let archived_names: HashSet<String> = archive.unwrap_or_default().into_iter().map(|(name, _)| name).collect();
    let orphaned_tasks = listing.tasks().iter().filter(is_orphaned);
    let (archived_tasks, untagged_tasks): (Vec<&Task>, Vec<&Task>) =
        orphaned_tasks.partition(|task| task.tags.iter().any(|tag| archived_names.contains(tag)));
    let create_finding = |tasks: Vec<&Task>, to_problem: fn(Vec<TaskId>) -> CheckProblem| {
        let line = tasks.first()?.line;
        let problem = to_problem(tasks.iter().map(|task| task.id.clone()).collect());
        Some(factory.for_project_file(tasks::TASK_FILE).create_finding(problem).with_line(Some(line)))
    };
    let archived_finding = create_finding(archived_tasks, CheckProblem::TasksOfArchivedWorkstream);
    let untagged_finding =
        create_finding(untagged_tasks, CheckProblem::UntaggedTasks).filter(|_| !active_names.is_empty());
    archived_finding.into_iter().chain(untagged_finding).collect()
}
