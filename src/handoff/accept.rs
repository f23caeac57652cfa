//! Validating a specialist's result: the reply's sections and status, and changes to the workstream's other files.

use std::path::PathBuf;

use serde::Serialize;

use super::paths::{MANIFEST_EXTENSIONS, list_handoff_ids, open_handoffs_dir};
use super::problem::HandoffProblem;
use super::write_scope::validate_write_scope;
use super::yaml::normalize_key;
use super::{HandoffId, Manifest};
use crate::diagnostic::{Diagnostic, Severity};
use crate::document::fields;
use crate::document::lines::{self, Line, LineKind};
use crate::document::paths::serialize_lossy;
use crate::error::{Error, Result};
use crate::text::{SingleLine, format_truncated_list};
use crate::workspace::Workstream;

const ABORTED_STATUS: &str = "aborted-binding-mismatch";
const STATUSES: [&str; 3] = ["done", "blocked", ABORTED_STATUS];

#[derive(Clone, Debug, Serialize)]
pub struct AcceptResult {
    pub id: HandoffId,
    #[serde(rename = "accepted")]
    pub is_accepted: bool,
    #[serde(serialize_with = "serialize_lossy")]
    pub reply: PathBuf,
    /// The status that the reply reports.
    pub status: Option<&'static str>,
    pub findings: Vec<Diagnostic<HandoffProblem>>,
    /// The problems that do not prevent acceptance.
    pub warnings: Vec<Diagnostic<HandoffProblem>>,
}

/// Validates the files of `workstream` at its current path, ignoring the manifest's `workstream_path`. `session` is the
/// name of the caller's session.
pub fn accept_handoff(workstream: &Workstream, id: &HandoffId, session: Option<&SingleLine>) -> Result<AcceptResult> {
    let (manifest, manifest_path) = load_manifest(workstream, id)?;
    let (dir, name) = manifest.resolve_reply_path(workstream.path())?;
    let reply = dir.path().join(&name);
    let (status, mut findings) = match dir.read(&name) {
        Ok(Some(text)) => validate_reply(&manifest, &text, &reply),
        Ok(None) => (None, vec![Diagnostic::new(HandoffProblem::MissingReply).with_path(&reply)]),
        Err(error) => (None, vec![Diagnostic::new(HandoffProblem::ReadError(error)).with_path(&reply)]),
    };
    findings.extend(validate_write_scope(&manifest, &manifest_path, workstream, session)?);
    let warnings = findings.extract_if(.., |finding| finding.severity != Severity::Error).collect();
    Ok(AcceptResult { id: id.clone(), is_accepted: findings.is_empty(), reply, status, findings, warnings })
}

pub(super) fn load_manifest(workstream: &Workstream, id: &HandoffId) -> Result<(Manifest, PathBuf)> {
    let handoffs = open_handoffs_dir(workstream.path())?;
    for name in MANIFEST_EXTENSIONS.map(|extension| format!("{id}{extension}")) {
        if let Some(text) = handoffs.read_raw_text(&name)? {
            let path = handoffs.path().join(name);
            return Ok((Manifest::parse(&text, &path)?, path));
        }
    }
    let handoff_ids = list_handoff_ids(workstream)?;
    let hint = match handoff_ids.is_empty() {
        true => "`git internos handoff create` creates one".to_owned(),
        false => format!("its handoffs: {}", format_truncated_list(handoff_ids.iter().rev())),
    };
    Err(Error::not_found(format!("{} has no handoff `{id}`", workstream.name)).with_hint(hint))
}

/// Splits a heading such as `## 5. Status: done`, or a line such as `**Status:** done`, into its label and value.
fn parse_label(line: &Line) -> Option<(String, String)> {
    if let Some(field) = fields::parse_field_line(line) {
        return Some((normalize_key(field.key), field.parse_value().into_owned()));
    }
    let strip_bold = || line.text.trim().strip_prefix("**")?.strip_suffix("**");
    let words =
        line.parse_heading().map(|(_, words)| words).or_else(strip_bold).filter(|_| line.kind != LineKind::Code)?;
    let (name, rest) = split_label(words);
    Some((name, rest.to_owned()))
}

fn split_label(words: &str) -> (String, &str) {
    let unnumbered_text = words.trim_start_matches(|c: char| !c.is_alphabetic());
    let words = if unnumbered_text.is_empty() { words } else { unnumbered_text };
    let (name, rest) =
        words.split_once([':', '(', '—', '–']).or_else(|| words.split_once(" - ")).unwrap_or((words, ""));
    (normalize_key(name), rest)
}

pub(super) fn validate_reply(
    manifest: &Manifest,
    text: &str,
    path: &std::path::Path,
) -> (Option<&'static str>, Vec<Diagnostic<HandoffProblem>>) {
    let lines: Vec<Line> =
        lines::scan_lines(text).filter(|line| !matches!(line.kind, LineKind::Blank | LineKind::Comment)).collect();
    let is_underlined = |index: usize| {
        lines.get(index + 1).is_some_and(|next| {
            next.number == lines[index].number + 1
                && next.kind == LineKind::Text
                && next.text.len() >= 3
                && next.text.trim_matches(['-', '=']).is_empty()
        })
    };
    let mut labels: Vec<(usize, String, String)> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let parsed_label =
            parse_label(line).or_else(|| is_underlined(index).then(|| (split_label(line.text).0, String::new())));
        labels.extend(parsed_label.map(|(name, rest)| (index, name, rest)));
    }
    // A heading takes precedence over a `status:` line in the reply's body text.
    let status_label = labels
        .iter()
        .filter(|(_, name, _)| name == "status")
        .min_by_key(|(index, ..)| lines[*index].kind == LineKind::Text);
    let status = status_label.and_then(|(index, _, rest)| {
        let next_text = lines[index + 1..].iter().map(|line| line.text).find(|text| text.contains(char::is_alphabetic));
        let status_text = if rest.trim().is_empty() { next_text? } else { rest };
        let words: Vec<String> = status_text
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(normalize_key)
            .collect();
        let words = words.strip_prefix(&["status".to_owned()]).unwrap_or(&words);
        STATUSES
            .into_iter()
            .find(|status| status.split('-').eq(words.iter().take(status.split('-').count()).map(String::as_str)))
    });

    let mut findings = Vec::new();
    // A specialist that aborted on a binding mismatch has no work to report.
    for section in manifest.sections.iter().filter(|_| status != Some(ABORTED_STATUS)) {
        let expected = split_label(section).0;
        if labels.iter().all(|(_, name, _)| *name != expected) {
            findings.push(Diagnostic::new(HandoffProblem::MissingSection(section.clone())).with_path(path));
        }
    }
    if status.is_none()
        && status_label.is_some()
        && manifest.sections.iter().any(|section| split_label(section).0 == "status")
    {
        findings.push(Diagnostic::new(HandoffProblem::UnknownStatus { expected: &STATUSES }).with_path(path));
    }
    (status, findings)
}
