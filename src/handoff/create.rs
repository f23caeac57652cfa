//! Writing a manifest, using only the one-line scalars and indented block lists that shell verifiers can also parse.

use std::path::PathBuf;

use jiff::ZonedDateTime;
use serde::Serialize;

use super::baseline::{Baseline, PROTECTED_FILES};
use super::paths::{HANDOFFS_DIR, MANIFEST_EXTENSIONS, open_handoffs_dir};
use super::verify::BINDING_CHECKS;
use super::{AllowedRoots, HandoffId, Manifest, verify_manifest};
use crate::document::paths::serialize_lossy;
use crate::document::slug;
use crate::document::yaml::format_scalar;
use crate::error::{Error, Result};
use crate::text::{SingleLine, quote_for_shell};
use crate::workspace::{Workstream, brief, files};

const DEFAULT_SECTIONS: [&str; 5] = ["objective", "work", "findings", "open-questions", "status"];
const DEFAULT_STOP_CONDITIONS: [&str; 2] =
    ["The success condition is met", "Continuing would require a write that write_back does not allow"];

#[derive(Clone, Debug)]
pub struct HandoffRequest {
    /// The handoff's id. If `None`, it is generated from the time and `objective`.
    pub id: Option<HandoffId>,
    pub role: Option<SingleLine>,
    pub objective: SingleLine,
    pub success_condition: SingleLine,
    /// If empty, `DEFAULT_STOP_CONDITIONS` is used.
    pub stop_conditions: Vec<SingleLine>,
    /// The files that the specialist must read in addition to BRIEF.md and STATUS.md.
    pub required_paths: Vec<SingleLine>,
    pub optional_paths: Vec<SingleLine>,
    /// The sections that the reply must have. If empty, `DEFAULT_SECTIONS` is used.
    pub sections: Vec<SingleLine>,
    pub max_memory_lines: usize,
    /// The name of the session that creates the handoff.
    pub coordinator: Option<SingleLine>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CreateHandoffResult {
    pub id: HandoffId,
    #[serde(serialize_with = "serialize_lossy")]
    pub manifest: PathBuf,
    /// The path to which the specialist must write its reply.
    #[serde(serialize_with = "serialize_lossy")]
    pub reply: PathBuf,
}

/// Writes a manifest that passes [`verify_manifest`]. Never overwrites an existing handoff.
pub fn create_handoff(
    workstream: &Workstream,
    request: &HandoffRequest,
    now: &ZonedDateTime,
) -> Result<CreateHandoffResult> {
    if request.objective.as_str().is_empty() || request.success_condition.as_str().is_empty() {
        return Err(Error::usage("the objective or the success condition is empty")
            .with_hint("pass non-empty values for --objective and --success"));
    }
    let thread_id = brief::parse_thread_id(&workstream.read_text(files::BRIEF)?).ok_or_else(|| {
        let name = quote_for_shell(workstream.name.as_str());
        Error::failed(format!(
            "{} has no thread_id to bind a specialist to",
            workstream.path().join(files::BRIEF).display()
        ))
        .with_hint(format!("set one for the workstream {name} with `git internos workstream bind`"))
    })?;
    // `open_handoffs_dir` rejects a symlink. Write through `workstream.dir`, which has the project's write guard.
    open_handoffs_dir(workstream.path())?;
    let handoffs = workstream.dir.resolve_child(HANDOFFS_DIR)?;
    let (baseline, allowed_roots) =
        (Baseline::from_texts(|file| workstream.read_text(file))?, AllowedRoots::from_project(&workstream.project)?);
    let objective_slug = slug::create_short_slug(request.objective.as_str(), 5);
    let build_default_id =
        || format!("{}-{objective_slug}", now.strftime("%Y-%m-%d-%H%M")).trim_end_matches('-').to_owned();
    let stem = request.id.as_ref().map_or_else(build_default_id, HandoffId::to_string);
    let mut attempt = 0;
    loop {
        attempt += 1;
        let id: HandoffId = if attempt == 1 { stem.parse() } else { format!("{stem}-{attempt}").parse() }?;
        let build_path = |extension: &str| handoffs.path().join(format!("{id}{extension}"));
        // Skip an id that has a leftover reply file, which would be mistaken for the reply to this handoff.
        if MANIFEST_EXTENSIONS.iter().chain(&[".md"]).all(|extension| build_path(extension).symlink_metadata().is_err())
        {
            let text = render_manifest(workstream, request, &id, &thread_id, &baseline);
            if let Some(failure) = verify_manifest(
                &Manifest::parse(&text, &build_path(".yml"))?,
                |path| workstream.path().join(path),
                &allowed_roots,
            )?
            .failure
            {
                return Err(Error::failed(failure.error.to_string()).with_hint(
                    "a required path must be in the workspace, and be absolute or relative to the workstream",
                ));
            }
            if handoffs.write_new(&format!("{id}.yml"), text)? {
                return Ok(CreateHandoffResult { manifest: build_path(".yml"), reply: build_path(".md"), id });
            }
        }
        if request.id.is_some() {
            return Err(Error::failed(format!("{} already has a handoff `{id}`", workstream.name))
                .with_hint("choose another --id"));
        }
    }
}

fn render_manifest(
    workstream: &Workstream,
    request: &HandoffRequest,
    id: &HandoffId,
    thread_id: &str,
    baseline: &Baseline,
) -> String {
    let format_entry = |key: &str, value: &str| format!("{key}: {}\n", format_scalar(value));
    let format_list = |key: &str, items: &[&str]| {
        let indent = " ".repeat(key.len() - key.trim_start().len() + 2);
        let lines: String = items.iter().map(|item| format!("{indent}- {}\n", format_scalar(item))).collect();
        if items.is_empty() { lines } else { format!("{key}:\n{lines}") }
    };
    let mut required_paths = vec![files::BRIEF, files::STATUS];
    required_paths.extend(
        filter_or_default(&request.required_paths, &[])
            .into_iter()
            .filter(|path| ![files::BRIEF, files::STATUS].contains(path)),
    );
    let append_section =
        format!("  also_append:\n    - target: {}\n      max_lines: {}\n", files::MEMORY, request.max_memory_lines);
    let isolation = [
        &format!("Write only {HANDOFFS_DIR}/{id}.md, files in {HANDOFFS_DIR}/{id}/ and what also_append allows"),
        &format!("Do not change {}", PROTECTED_FILES.join(", ")),
        "Give the reply a heading for each entry of artifact_schema",
        "The reply's status is done, blocked or aborted-binding-mismatch",
    ];
    [
        "internos_handoff: v1\n".to_owned(),
        format_entry("handoff_id", &id.to_string()),
        format_entry("project", &workstream.project.get_name()),
        format_entry("workstream", workstream.name.as_str()),
        format_entry("workstream_path", &workstream.path().to_string_lossy()),
        format_entry("thread_id", thread_id),
        request.role.as_ref().map(|role| format_entry("role", role.as_str())).unwrap_or_default(),
        "\nload:\n".into(),
        format_list("  required", &required_paths),
        format_list("  optional", &filter_or_default(&request.optional_paths, &[])),
        "\ntask:\n".into(),
        format_entry("  objective", request.objective.as_str()),
        format_entry("  success_condition", request.success_condition.as_str()),
        format_list("  stop_condition", &filter_or_default(&request.stop_conditions, &DEFAULT_STOP_CONDITIONS)),
        "\n".into(),
        format_list("binding_checks", &BINDING_CHECKS.map(|(name, _)| name)),
        "\nwrite_back:\n".into(),
        format_entry("  artifact_path", &format!("{HANDOFFS_DIR}/{id}.md")),
        format_list("  artifact_schema", &filter_or_default(&request.sections, &DEFAULT_SECTIONS)),
        if request.max_memory_lines > 0 { append_section } else { String::new() },
        "\n".into(),
        format_list("isolation", &isolation),
        "\n# What `git internos handoff accept` compares the workstream's files with.\nbaseline:\n".into(),
        baseline.to_yaml(),
        request.coordinator.as_ref().map_or_default(|name| format_entry("  coordinator", name.as_str())),
    ]
    .concat()
}

fn filter_or_default<'a>(values: &'a [SingleLine], defaults: &[&'a str]) -> Vec<&'a str> {
    let values: Vec<&str> = values.iter().map(SingleLine::as_str).filter(|text| !text.is_empty()).collect();
    if values.is_empty() { defaults.to_vec() } else { values }
}
