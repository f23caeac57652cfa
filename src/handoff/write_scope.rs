//! Checks that a specialist changed only the files that its manifest allows.

use std::collections::HashSet;
use std::path::Path;

use super::Manifest;
use super::baseline::{Baseline, PROTECTED_FILES, compute_file_digest};
use super::change_log::{FileChange, read_changes};
use super::problem::HandoffProblem;
use crate::diagnostic::{Diagnostic, Severity};
use crate::document::encoding;
use crate::error::Result;
use crate::git;
use crate::text::SingleLine;
use crate::workspace::{Workstream, files};

/// `session` is the name of the session that accepts the handoff.
pub(super) fn validate_write_scope(
    manifest: &Manifest,
    manifest_path: &Path,
    workstream: &Workstream,
    session: Option<&SingleLine>,
) -> Result<Vec<Diagnostic<HandoffProblem>>> {
    let mut changes = read_changes(workstream)?;
    let Some(baseline) = &manifest.baseline else {
        let mut findings = vec![Diagnostic::new(HandoffProblem::MissingBaseline).with_path(manifest_path)];
        findings.extend(compare_with_head(manifest, manifest_path, workstream, &changes)?);
        return Ok(findings);
    };
    let coordinators = [None, manifest.coordinator.as_deref(), session.map(SingleLine::as_str)];
    changes.retain(|change| coordinators.contains(&change.session.as_deref()));
    let check_protected_file = |file| {
        let mut expected_digests = HashSet::from([baseline.get_digest(file)]);
        for change in &changes {
            if expected_digests.contains(change.old_digest.as_str()) {
                expected_digests.insert(&change.new_digest);
            }
        }
        let is_expected = compute_file_digest(workstream, file).map(|digest| expected_digests.contains(&*digest));
        build_finding(
            workstream,
            file,
            is_expected.map(|is_expected| (!is_expected).then_some(HandoffProblem::FileChanged)),
        )
    };
    Ok(PROTECTED_FILES
        .into_iter()
        .filter_map(check_protected_file)
        .chain(check_memory(manifest, baseline, workstream))
        .collect())
}

/// Without a baseline, a tracked file counts as changed if it was written after the manifest, differs from HEAD and is
/// not the result of one of `changes`.
fn compare_with_head(
    manifest: &Manifest,
    manifest_path: &Path,
    workstream: &Workstream,
    changes: &[FileChange],
) -> Result<Vec<Diagnostic<HandoffProblem>>> {
    let Some(home) = workstream.project.discover_home()? else { return Ok(Vec::new()) };
    let (Some(head), Some(dir)) = (home.read_head()?.id, home.to_relative_path(workstream.path())) else {
        return Ok(Vec::new());
    };
    let tree = home.read_tree_id(head)?;
    let find_blob = |file: &str| home.find_tree_entry(tree, git::as_bytes(&dir.join(file)));
    let baseline = Baseline::from_texts(|file| match find_blob(file)?.filter(|entry| entry.is_file()) {
        Some(entry) => {
            home.ensure_blob(entry.id).and_then(|()| home.read_blob(entry.id)).map(encoding::decode_text_lossy)
        }
        None => Ok(String::new()),
    })?;
    let read_mtime = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    let is_written_later = |file: &&str| {
        matches!(find_blob(file), Ok(Some(_))) && read_mtime(&workstream.path().join(file)) > read_mtime(manifest_path)
    };
    let check_protected_file = |file| {
        let check_digest = |digest: String| {
            let is_expected =
                digest == baseline.get_digest(file) || changes.iter().any(|change| change.new_digest == digest);
            (!is_expected).then_some(HandoffProblem::FileChanged)
        };
        build_finding(workstream, file, compute_file_digest(workstream, file).map(check_digest))
    };
    // Some of the uncommitted lines of MEMORY.md may be older than the manifest.
    let memory_warning = is_written_later(&files::MEMORY)
        .then(|| check_memory(manifest, &baseline, workstream))
        .flatten()
        .map(|finding| Diagnostic { severity: Severity::Warning, ..finding });
    Ok(PROTECTED_FILES
        .into_iter()
        .filter(is_written_later)
        .filter_map(check_protected_file)
        .chain(memory_warning)
        .collect())
}

fn check_memory(
    manifest: &Manifest,
    baseline: &Baseline,
    workstream: &Workstream,
) -> Option<Diagnostic<HandoffProblem>> {
    let max_lines = manifest.max_memory_lines;
    let problem = baseline.count_appended_lines(workstream).map(|added_lines| match added_lines {
        Some(added_lines) => {
            (added_lines > max_lines).then_some(HandoffProblem::MemoryOverLimit { added_lines, max_lines })
        }
        None => Some(HandoffProblem::MemoryRewritten),
    });
    build_finding(workstream, files::MEMORY, problem)
}

fn build_finding(
    workstream: &Workstream,
    file: &str,
    problem: Result<Option<HandoffProblem>>,
) -> Option<Diagnostic<HandoffProblem>> {
    let problem = problem.unwrap_or_else(|error| Some(HandoffProblem::ReadError(error)))?;
    Some(Diagnostic::new(problem).with_path(workstream.path().join(file)))
}
