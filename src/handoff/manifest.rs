//! The fields of a v1 manifest that the checks need.

use std::path::{Path, PathBuf};

use serde_yaml::Value;

use super::baseline::Baseline;
use super::paths::ReplyPath;
use super::yaml::{self, get_items, get_text, get_texts, get_value};
use super::{DEFAULT_MEMORY_LINES, HandoffId};
use crate::document::Dir;
use crate::error::{Error, ErrorKind, PathContext, Result};
use crate::workspace::files;

#[derive(Clone, Debug)]
pub struct Manifest {
    pub(super) id: Option<HandoffId>,
    pub(super) workstream_path: PathBuf,
    pub(super) thread_id: String,
    pub(super) role: Option<String>,
    pub(super) objective: Option<String>,
    pub(super) required_paths: Vec<String>,
    pub(super) reply_path: ReplyPath,
    pub(super) sections: Vec<String>,
    /// The maximum number of lines that the specialist may append to MEMORY.md. Zero forbids appending.
    pub(super) max_memory_lines: usize,
    /// `None` unless `handoff create` wrote the manifest.
    pub(super) baseline: Option<Baseline>,
    /// The name of the session that ran `handoff create`.
    pub(super) coordinator: Option<String>,
}

impl Manifest {
    /// Reads and parses the manifest at `path`. Every failure is reported as a usage error.
    pub fn load(path: &Path) -> Result<Self> {
        let read_manifest = || {
            path.symlink_metadata().with_path("read", path)?;
            // Use the parent directory as the root, so that a symlink in a cloned repository cannot resolve outside it.
            let dir = Dir::from_root(Path::new(".").join(path).parent().unwrap_or(path));
            Self::parse(&dir.read_raw_text(&Dir::from_root(path).get_name())?.unwrap_or_default(), path)
        };
        read_manifest().map_err(|error| Error { kind: ErrorKind::Usage, ..error })
    }

    /// `source` is raw text, since the size limit applies to the stored bytes. `path` is used only in error messages.
    pub fn parse(source: &str, path: &Path) -> Result<Self> {
        let root = yaml::parse_document(source).map_err(|cause| cause.to_string());
        root.and_then(|root| Self::from_yaml(&root)).map_err(|cause| {
            let mut error = Error::usage(format!("the manifest {} is malformed: {cause}", path.display()));
            error.hints.extend(yaml::find_typo_hint(source));
            error.with_hint(
                "correct it as described in git-internos-handoff(5), or write a new one with `git internos handoff create`",
            )
        })
    }

    fn from_yaml(root: &Value) -> Result<Self, String> {
        match get_text(get_value(root, "internos_handoff")) {
            Some(version) if version.eq_ignore_ascii_case("v1") => {}
            Some(version) => return Err(format!("internos_handoff is `{version}`; expected `v1`")),
            None => return Err("internos_handoff is missing; expected `v1`".into()),
        }
        let format_missing = |key: &str| format!("{key} is missing or empty");
        let require_mapping =
            |key| Some(get_value(root, key)).filter(|mapping| mapping.is_mapping()).ok_or_else(|| format_missing(key));
        let (task, write_back, load_section) =
            (require_mapping("task")?, require_mapping("write_back")?, require_mapping("load")?);
        let require_text = |map, key| get_text(get_value(map, key)).ok_or_else(|| format_missing(key));
        let require_list = |map, key| {
            Some(get_texts(get_value(map, key))).filter(|list| !list.is_empty()).ok_or_else(|| format_missing(key))
        };

        let workstream_path = PathBuf::from(require_text(root, "workstream_path")?);
        let thread_id = require_text(root, "thread_id")?;
        require_list(task, "success_condition")?;
        require_list(task, "stop_condition")?;
        let sections = require_list(write_back, "artifact_schema")?;
        let artifact = require_text(write_back, "artifact_path")?;
        let reply_path =
            ReplyPath::parse(&artifact).ok_or(format!("artifact_path `{artifact}` is not a file inside handoffs/"))?;
        // The id names the specialist's own directory, `handoffs/ID/`.
        let id = get_text(get_value(root, "handoff_id"))
            .map(|id| id.parse().map_err(|error| format!("handoff_id is `{id}`; {error}")));
        let required_paths = get_texts(get_value(load_section, "required"));
        for file in [files::BRIEF, files::STATUS] {
            if !required_paths.iter().any(|path| workstream_path.join(path) == workstream_path.join(file)) {
                return Err(format!("load.required lacks {file}"));
            }
        }
        Ok(Self {
            id: id.transpose()?,
            workstream_path,
            thread_id,
            role: get_text(get_value(root, "role")),
            objective: get_text(get_value(task, "objective")),
            coordinator: get_text(get_value(get_value(root, "baseline"), "coordinator")),
            required_paths,
            reply_path,
            sections,
            max_memory_lines: parse_max_memory_lines(get_value(write_back, "also_append"))?,
            baseline: Baseline::from_yaml(get_value(root, "baseline")),
        })
    }
}

fn parse_max_memory_lines(also_append: &Value) -> Result<usize, String> {
    let mut total_lines = 0usize;
    for entry in get_items(also_append) {
        let target = get_text(entry).or_else(|| get_text(get_value(entry, "target"))).unwrap_or_default();
        if target.trim_start_matches("./") != files::MEMORY {
            return Err(format!("also_append has the target `{target}`; expected {}", files::MEMORY));
        }
        let limit = get_text(get_value(entry, "max_lines")).map_or(Ok(DEFAULT_MEMORY_LINES), |lines| {
            lines.parse().map_err(|_| format!("max_lines is `{lines}`; expected a non-negative integer"))
        });
        total_lines = total_lines.saturating_add(limit?);
    }
    Ok(total_lines)
}
