//! The checks that depend only on one workstream's files.

use super::finding::{CheckFinding, FindingFactory};
use super::problem::{CheckErrorKind, CheckProblem, MissingFile};
use super::snapshot::{WorkstreamSnapshot, get_text_or_empty};
use super::{sizes, threads};
use crate::document::fields;
use crate::workspace::size::{LimitedFileKind, SizeLimits};
use crate::workspace::{Workstream, brief, ensure_no_conflict_markers, files};

/// The data of one workstream that the cross-workstream checks need. The file contents are not retained.
pub(super) struct WorkstreamSummary {
    pub workstream: Workstream,
    pub is_bound: bool,
    pub has_identity: bool,
    pub thread_ids: Vec<String>,
    pub declarations: Vec<brief::WorktreeDeclaration>,
    /// The mtime of STATUS.md in Unix seconds, if the file is readable.
    pub status_mtime: Option<i64>,
}

pub(super) fn check_workstream_files(
    workstream: Workstream,
    factory: &FindingFactory,
    limits: &SizeLimits,
) -> (WorkstreamSummary, Vec<CheckFinding>) {
    let snapshot = WorkstreamSnapshot::read(&workstream);
    let mut findings = Vec::from_iter(check_missing_files(&workstream, &snapshot.missing_files, factory));
    let location = factory.for_workstream_file(&workstream, files::BRIEF);
    match &snapshot.brief {
        Ok(Some(text)) => {
            findings.extend(threads::check_thread_ids(&workstream, text, &snapshot.thread_ids, factory));
            findings.extend(snapshot.missing_fields.first().map(|first_field| {
                let line = fields::find_field(text, first_field).map(|field| field.line);
                location
                    .create_finding(CheckProblem::MissingIdentityFields(snapshot.missing_fields.clone()))
                    .with_line(line)
            }));
        }
        Ok(None) => {}
        Err(error) => findings.push(location.convert_read_error(error)),
    }
    let memory = workstream.dir.read(files::MEMORY);
    for (kind, file) in [(LimitedFileKind::Status, &snapshot.status), (LimitedFileKind::Memory, &memory)] {
        findings.extend(sizes::check_file_size(
            kind,
            file,
            limits,
            &factory.for_workstream_file(&workstream, kind.get_file_name()),
        ));
    }
    let loaded_files = [(files::BRIEF, &snapshot.brief), (files::STATUS, &snapshot.status), (files::MEMORY, &memory)];
    let loaded_conflicts = loaded_files.into_iter().filter_map(|(name, file)| {
        Some((name, ensure_no_conflict_markers(&workstream.path().join(name), get_text_or_empty(file)).err()?))
    });
    let other_files: Vec<&str> =
        files::ALL.into_iter().filter(|name| loaded_files.iter().all(|(loaded_name, _)| loaded_name != name)).collect();
    let convert_conflict = |(file, error)| {
        factory.for_workstream_file(&workstream, file).convert_error(CheckErrorKind::MergeConflict, &error)
    };
    findings.extend(loaded_conflicts.chain(workstream.find_conflicts(&other_files)).map(convert_conflict));
    let read_mtime = || {
        let mtime = workstream.path().join(files::STATUS).metadata().ok()?.modified().ok()?;
        Some(jiff::Timestamp::try_from(mtime).ok()?.as_second())
    };
    let summary = WorkstreamSummary {
        is_bound: snapshot.is_bound(),
        has_identity: snapshot.missing_fields.is_empty(),
        declarations: brief::parse_declarations(get_text_or_empty(&snapshot.brief)),
        status_mtime: matches!(snapshot.status, Ok(Some(_))).then(read_mtime).flatten(),
        thread_ids: snapshot.thread_ids,
        workstream,
    };
    (summary, findings)
}

fn check_missing_files(
    workstream: &Workstream,
    missing_files: &[&'static str],
    factory: &FindingFactory,
) -> Option<CheckFinding> {
    let location = factory.for_workstream_file(workstream, missing_files.first()?);
    let entries = workstream.dir.list_entries().unwrap_or_default();
    let describe_file = |&name: &&'static str| {
        let case_variant = entries.iter().map(|(entry, _)| entry).find(|entry| entry.eq_ignore_ascii_case(name));
        MissingFile { name, case_variant: case_variant.cloned() }
    };
    Some(
        location
            .create_finding(CheckProblem::MissingWorkstreamFiles(missing_files.iter().map(describe_file).collect())),
    )
}
