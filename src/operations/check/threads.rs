//! Checks that thread ids are well formed and unique.

use std::path::PathBuf;

use super::finding::{CheckFinding, FindingFactory};
use super::problem::CheckProblem;
use super::{CheckScope, ProjectCheckResult};
use crate::document::fields;
use crate::workspace::brief::find_thread_id_line;
use crate::workspace::{Project, ThreadId, ThreadIdAvailability, ThreadIndex, Workstream, files};

pub(super) fn check_thread_ids(
    workstream: &Workstream,
    brief: &str,
    ids: &[String],
    factory: &FindingFactory,
) -> Vec<CheckFinding> {
    let location = factory.for_workstream_file(workstream, files::BRIEF);
    if ids.is_empty() {
        let line = fields::find_field(brief, "thread_id").map(|field| field.line);
        return vec![location.create_finding(CheckProblem::MissingThreadId(workstream.name.clone())).with_line(line)];
    }
    let validate_id = |id: &String| {
        let problem = match id.parse::<ThreadId>() {
            Err(cause) => {
                CheckProblem::MalformedThreadId { workstream: workstream.name.clone(), id: id.clone(), cause }
            }
            Ok(thread_id) if thread_id.get_platform() == "slack" && !id.contains('/') => {
                CheckProblem::SlackIdWithoutTimestamp { workstream: workstream.name.clone(), id: id.clone() }
            }
            Ok(_) => return None,
        };
        Some(location.create_finding(problem).with_line(find_thread_id_line(brief, id)))
    };
    ids.iter().filter_map(validate_id).collect()
}

/// Reports a duplicate id on each owner after the first. Owners outside `scope` are ordered first.
pub(super) fn check_duplicate_ids(scope: &CheckScope, project_results: &mut [ProjectCheckResult]) {
    let mut index = ThreadIndex::read(&scope.other_projects);
    scope.projects.iter().for_each(|project| index.add_project(project));
    for (project, root) in project_results.iter_mut().zip(scope.projects.iter().map(Project::root)) {
        let is_later_owner =
            |(_, owners): &(_, &[PathBuf])| scope.workstream.is_none() && owners[1..].iter().any(|owner| owner == root);
        project.findings.extend(index.find_duplicate_primary_threads().filter(is_later_owner).map(|(id, owners)| {
            let problem = CheckProblem::DuplicateThreadId {
                workstream: None,
                id: id.to_string(),
                first_owner: owners[0].clone(),
            };
            project.factory.for_project_file(Project::FILE).create_finding(problem)
        }));
        for summary in &project.workstreams {
            let workstream = &summary.workstream;
            let location = project.factory.for_workstream_file(workstream, files::BRIEF);
            // A malformed id, such as TBD, binds nothing and has its own finding.
            for id in summary.thread_ids.iter().filter(|id| id.parse::<ThreadId>().is_ok()) {
                let problem = match index.check_availability(id, &workstream.project, &workstream.name) {
                    ThreadIdAvailability::Unbound => {
                        index.add_workstream(workstream, [id.clone()]);
                        continue;
                    }
                    ThreadIdAvailability::Shared => CheckProblem::SharedThreadId(id.clone()),
                    ThreadIdAvailability::Conflict(owner) => CheckProblem::DuplicateThreadId {
                        workstream: Some(workstream.name.clone()),
                        id: id.clone(),
                        first_owner: owner.to_path_buf(),
                    },
                };
                let line = find_thread_id_line(&workstream.read_text(files::BRIEF).unwrap_or_default(), id);
                project.findings.push(location.create_finding(problem).with_line(line));
            }
        }
    }
}
