//! The pre-commit hook's size rules, applied to the files in the working tree.

use std::path::Path;

use super::finding::{CheckFinding, FindingFactory, FindingLocation};
use super::problem::CheckProblem;
use crate::error::Result;
use crate::git::Repo;
use crate::settings::Settings;
use crate::workspace::Project;
use crate::workspace::size::{EXTRA_FILES, LimitViolation, LimitedFileKind, SizeLimits};

pub(super) fn check_file_size(
    kind: LimitedFileKind,
    file: &Result<Option<String>>,
    limits: &SizeLimits,
    location: &FindingLocation,
) -> Vec<CheckFinding> {
    let text = match file {
        Ok(text) => text.as_deref().unwrap_or_default(),
        Err(error) => return vec![location.convert_read_error(error)],
    };
    let create_finding = |violation: LimitViolation| {
        let line = match &violation {
            LimitViolation::Lines { limit, .. } if kind == LimitedFileKind::Memory => Some(limit + 1),
            LimitViolation::Lines { .. } | LimitViolation::Bytes { .. } => None,
            LimitViolation::DatedHeading { line, .. } => Some(*line),
            LimitViolation::Growing { target, .. } => Some(target + 1),
        };
        location.create_finding(CheckProblem::Size { path: location.get_path(), kind, violation }).with_line(line)
    };
    limits.find_violations(kind, text, &[]).into_iter().map(create_finding).collect()
}

/// Checks the project's tracked files that match the `EXTRA_FILES` globs.
pub(super) fn check_extra_file_sizes(
    project: &Project,
    home: &Repo,
    settings: &Settings,
    limits: &SizeLimits,
    factory: &FindingFactory,
) -> Result<Vec<CheckFinding>> {
    let globs = settings.get_globs(&EXTRA_FILES)?;
    if globs.is_empty() {
        return Ok(Vec::new());
    }
    let prefix = home.to_relative_path(project.root()).unwrap_or(Path::new(""));
    let tracked_paths = home.list_tracked_paths()?;
    let matching_paths = tracked_paths.iter().filter(|path| globs.is_match(path));
    let mut findings = Vec::new();
    for path in matching_paths.filter_map(|path| path.strip_prefix(prefix).ok()) {
        let (Some(dir), Some(name)) = (path.parent(), path.file_name()) else { continue };
        let is_already_checked = LimitedFileKind::from_file_name(path).is_some()
            && dir.parent().is_none_or(|parent| parent.ends_with("workstreams"));
        if !is_already_checked {
            let file = project.dir.resolve_child(dir).and_then(|dir| dir.read(&name.to_string_lossy()));

            findings.extend(check_file_size(
                LimitedFileKind::from_extra_file(path),
                &file,
                limits,
                &factory.for_project_file(path),
            ));
        }
    }
    Ok(findings)
}
