//! The four checks that a manifest is bound to the workstream that it names.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

use super::paths::open_handoffs_dir;
use super::{AllowedRoots, Manifest};
use crate::document::Dir;
use crate::error::{Error, ErrorKind, Result};
use crate::text::format_truncated_list;
use crate::workspace::{binding_value, brief, files};

type BindingCheck = fn(&Manifest, &Dir, &AllowedRoots) -> Result<(), BindingError>;

pub const BINDING_CHECKS: [(&str, BindingCheck); 4] = [
    ("workstream_path_exists", check_workstream_path),
    ("brief_md_exists", check_brief_exists),
    ("thread_id_matches", check_thread_id),
    ("load_required_paths_exist", check_required_paths),
];

#[derive(Clone, Debug, Default, Serialize)]
pub struct VerifyResult {
    #[serde(rename = "passed")]
    pub passed_checks: Vec<&'static str>,
    /// The first check that failed. The later checks did not run.
    #[serde(rename = "failed")]
    pub failure: Option<CheckFailure>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CheckFailure {
    pub check: &'static str,
    #[serde(rename = "message")]
    pub error: BindingError,
}

#[derive(Clone, Debug)]
pub enum BindingError {
    OutsideAllowedRoots(PathBuf),
    NotDirectory(PathBuf),
    BriefMissing(PathBuf),
    BriefUnreadable(Error),
    ThreadIdMismatch { manifest_id: String, brief_id: Option<String> },
    RequiredPathsMissing { workstream: PathBuf, paths: Vec<String> },
}

impl fmt::Display for BindingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutsideAllowedRoots(path) => {
                write!(f, "{} does not resolve to a path in this project or its workspace", path.display())
            }
            Self::NotDirectory(path) => write!(f, "{} is not a directory", path.display()),
            Self::BriefMissing(path) => write!(f, "there is no file {}", path.display()),
            Self::BriefUnreadable(error) => f.write_str(&error.message),
            Self::ThreadIdMismatch { manifest_id, brief_id: Some(brief_id) } => {
                write!(f, "the manifest has `{manifest_id}` and {} has `{brief_id}`", files::BRIEF)
            }
            Self::ThreadIdMismatch { manifest_id, brief_id: None } => {
                write!(f, "the manifest has `{manifest_id}` and {} has no thread_id", files::BRIEF)
            }
            Self::RequiredPathsMissing { workstream, paths } => {
                write!(f, "{} lacks {}", workstream.display(), format_truncated_list(paths))
            }
        }
    }
}

impl Serialize for BindingError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Runs the binding checks. `resolve_path` makes the manifest's `workstream_path` absolute. A manifest that would write
/// outside `handoffs/` is a usage error. A path outside `allowed_roots` fails its check, as a missing path does.
pub fn verify_manifest(
    manifest: &Manifest,
    resolve_path: impl Fn(&Path) -> PathBuf,
    allowed_roots: &AllowedRoots,
) -> Result<VerifyResult> {
    let Some(workstream) = allowed_roots.resolve_path(&resolve_path(&manifest.workstream_path)).map(Dir::from_root)
    else {
        let failure = CheckFailure {
            check: BINDING_CHECKS[0].0,
            error: BindingError::OutsideAllowedRoots(manifest.workstream_path.clone()),
        };
        return Ok(VerifyResult { passed_checks: Vec::new(), failure: Some(failure) });
    };
    manifest.resolve_reply_path(workstream.path())?;
    let mut result = VerifyResult::default();
    for (check, run_check) in BINDING_CHECKS {
        if let Err(error) = run_check(manifest, &workstream, allowed_roots) {
            result.failure = Some(CheckFailure { check, error });
            break;
        }
        result.passed_checks.push(check);
    }
    Ok(result)
}

impl Manifest {
    /// Returns the reply's directory and file name. Fails if a symlink would redirect the specialist's writes.
    pub(super) fn resolve_reply_path(&self, workstream: &Path) -> Result<(Dir, String)> {
        let resolve_reply = || {
            let handoffs = open_handoffs_dir(workstream)?;
            self.id.as_ref().map(|id| handoffs.resolve_child(id.to_string())).transpose()?;
            self.reply_path.resolve(&handoffs)
        };
        resolve_reply().map_err(|error| Error {
            kind: ErrorKind::Usage,
            ..error.with_context("the handoff would write outside handoffs/")
        })
    }
}

fn check_workstream_path(_: &Manifest, workstream: &Dir, _: &AllowedRoots) -> Result<(), BindingError> {
    workstream.exists().then_some(()).ok_or_else(|| BindingError::NotDirectory(workstream.path().to_owned()))
}

fn check_brief_exists(_: &Manifest, workstream: &Dir, allowed_roots: &AllowedRoots) -> Result<(), BindingError> {
    let path = workstream.path().join(files::BRIEF);
    match allowed_roots.resolve_path(&path) {
        Some(real_path) if real_path.is_file() => Ok(()),
        Some(_) => Err(BindingError::BriefMissing(path)),
        None => Err(BindingError::OutsideAllowedRoots(path)),
    }
}

fn check_thread_id(manifest: &Manifest, workstream: &Dir, _: &AllowedRoots) -> Result<(), BindingError> {
    let text = workstream.read(files::BRIEF).map_err(BindingError::BriefUnreadable)?.unwrap_or_default();
    let ids = brief::parse_thread_ids(&text);
    if ids.iter().any(|id| [&manifest.thread_id, binding_value::strip_note(&manifest.thread_id)].contains(&id.as_str()))
    {
        return Ok(());
    }
    Err(BindingError::ThreadIdMismatch {
        manifest_id: manifest.thread_id.clone(),
        brief_id: brief::parse_thread_id(&text),
    })
}

fn check_required_paths(
    manifest: &Manifest,
    workstream: &Dir,
    allowed_roots: &AllowedRoots,
) -> Result<(), BindingError> {
    let mut missing_paths = Vec::new();
    for path in &manifest.required_paths {
        match allowed_roots.resolve_path(&workstream.path().join(path)) {
            Some(real_path) if real_path.exists() => {}
            Some(_) => missing_paths.push(path.clone()),
            None => return Err(BindingError::OutsideAllowedRoots(path.into())),
        }
    }
    if missing_paths.is_empty() {
        return Ok(());
    }
    Err(BindingError::RequiredPathsMissing { workstream: workstream.path().to_owned(), paths: missing_paths })
}
