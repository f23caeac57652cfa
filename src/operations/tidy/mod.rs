//! Shrinks STATUS.md and MEMORY.md by moving text, never by deleting it.
//!
//! The destination is written before the source file changes, so a kill or a concurrent write leaves the moved text in
//! both files. The next attempt then replaces that copy.

mod blocks;
mod destination;
mod links;
mod memory;
mod selection;
mod status;
mod transfer;

use std::path::{Path, PathBuf};

use jiff::civil::Date;
use serde::Serialize;

use self::destination::PendingMove;
pub use self::memory::extract_retained_memory;
pub use self::status::extract_current_state;
pub(super) use self::transfer::append_to_journal;
use self::transfer::{Transfer, render_file_diff};
use crate::document::paths::serialize_lossy;
use crate::document::{Dir, encoding, retry_on_conflict};
use crate::error::{Error, PathContext, Result};
use crate::git::{self, Repo};
use crate::workspace::size::{EXTRA_FILES, LimitViolation, LimitedFileKind, SizeLimits};
use crate::workspace::{Environment, ensure_no_conflict_markers};

#[derive(Clone, Debug, Serialize)]
pub struct TidyResult {
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    /// The destination file, or `None` if there was no text to move.
    #[serde(serialize_with = "serialize_lossy")]
    pub moved_to: Option<PathBuf>,
    /// Whether `moved_to` already existed untracked, so that a commit would drop the moved text from git.
    #[serde(rename = "left_untracked")]
    pub is_destination_untracked: bool,
    pub lines_before: usize,
    pub lines_after: usize,
    /// The diff of both `path` and `moved_to`.
    pub diff: String,
    /// The limits that the file still violates.
    #[serde(rename = "breaches")]
    pub violations: Vec<LimitViolation>,
    /// Whether the file's Durable context section alone exceeds the target size.
    pub needs_consolidating: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TidyMode {
    Write,
    /// Computes the result and writes nothing.
    DryRun,
}

/// A file's new content, and the text that is moved out of it.
#[derive(Default)]
struct SplitResult {
    retained_text: String,
    moved_text: String,
    needs_consolidating: bool,
}

/// Tidies the file `path`, or the STATUS.md and MEMORY.md in the directory `path`, in whichever checkout contains it.
pub fn tidy_path(path: &Path, today: Date, mode: TidyMode) -> Result<Vec<TidyResult>> {
    path.symlink_metadata().with_path("find", path)?;
    let (dir, name) = match path.file_name().filter(|_| !path.is_dir()) {
        Some(name) => (path.parent().unwrap_or(path), Some(name.to_string_lossy().into_owned())),
        None => (path, None),
    };
    let canonical_dir = dir.canonicalize().with_path("enter", dir)?;
    let environment = discover_environment(&canonical_dir)?;
    let root = environment.repo.as_ref().and_then(|repo| repo.work_dir.as_deref()).unwrap_or(&canonical_dir);
    let dir = Dir::from_root(root).resolve_child(canonical_dir.strip_prefix(root).unwrap_or(Path::new("")))?;
    let create_unsupported_error = || {
        Error::failed(format!(
            "expected a STATUS.md, a MEMORY.md or a directory that contains one, found {}",
            path.display()
        ))
        .with_hint(format!("pass one of those, or add the file to {}", EXTRA_FILES.name))
    };
    let mut files = Vec::new();
    if let Some(name) = name {
        let relative_path = canonical_dir.strip_prefix(root).unwrap_or(&canonical_dir).join(&name);
        let extra_kind = environment
            .load_settings()?
            .get_globs(&EXTRA_FILES)?
            .is_match(&relative_path)
            .then(|| LimitedFileKind::from_extra_file(&relative_path));
        files.push((
            LimitedFileKind::from_file_name(&relative_path).or(extra_kind).ok_or_else(create_unsupported_error)?,
            name,
        ));
    } else {
        files.extend(
            dir.list_entries()?
                .into_iter()
                .filter_map(|(name, _)| Some((LimitedFileKind::from_file_name(Path::new(&name))?, name)))
                .rev(),
        );
        files.first().ok_or_else(create_unsupported_error)?;
    }
    let limits = SizeLimits::from_settings(environment.load_settings()?)?;
    let project = environment.project.as_ref().filter(|project| canonical_dir.starts_with(project.root()));
    let guarded_dir = project.and_then(|project| project.find_workstream_subdirectory(&canonical_dir)).transpose()?;
    let context = TidyContext { dir: guarded_dir.unwrap_or(dir), repo: environment.repo.as_ref(), limits, today, mode };
    files.iter().map(|(kind, name)| context.with_guard_for(name, root)?.tidy_file(*kind, name)).collect()
}

/// Discovers the environment of `dir`. For a workstream, uses the project's repository, since a sandboxed agent could
/// create a nested repository in the workstream with a config that specifies commands to run.
fn discover_environment(dir: &Path) -> Result<Environment> {
    let project = dir.parent().filter(|parent| parent.ends_with("workstreams")).and_then(Path::parent);
    let project_environment =
        project.map(Environment::from_dir).transpose()?.filter(|environment| environment.repo.is_some());
    project_environment.map_or_else(|| Environment::from_dir(dir), Ok)
}

#[derive(Clone)]
struct TidyContext<'a> {
    dir: Dir,
    repo: Option<&'a Repo>,
    limits: SizeLimits,
    today: Date,
    mode: TidyMode,
}

impl TidyContext<'_> {
    /// Bypasses the project's write guard if an unfinished git operation has staged the file `name`: the commit hook
    /// refuses a merge that makes a file oversized, so that file needs `tidy`. An abort restores the file from HEAD, so
    /// no text is lost.
    fn with_guard_for(&self, name: &str, checkout: &Path) -> Result<Self> {
        let (Some(repo), path) = (self.repo, self.dir.path().join(name)) else { return Ok(self.clone()) };
        if repo.find_unfinished_operation()?.is_none() {
            return Ok(self.clone());
        }
        let head_tree = repo.read_head()?.id.map(|head| repo.read_tree_id(head)).transpose()?;
        let staged_changes = repo.list_staged_changes(&repo.read_index()?, head_tree)?;
        if !staged_changes.iter().any(|change| checkout.join(git::as_path(&change.path)) == path) {
            return Ok(self.clone());
        }
        let dir =
            Dir::from_root(checkout).resolve_child(repo.to_relative_path(self.dir.path()).unwrap_or(Path::new("")))?;
        Ok(Self { dir, ..self.clone() })
    }

    fn tidy_file(&self, kind: LimitedFileKind, name: &str) -> Result<TidyResult> {
        let _lock = (self.mode == TidyMode::Write).then(|| self.dir.lock()).transpose()?;
        let result = retry_on_conflict(|| self.try_tidy_file(kind, name))?;
        if self.mode == TidyMode::Write {
            PendingMove::remove(&self.dir, name)?;
        }
        Ok(result)
    }

    fn try_tidy_file(&self, kind: LimitedFileKind, name: &str) -> Result<TidyResult> {
        let (path, raw_source_text) = (self.dir.path().join(name), self.dir.read_raw_text(name)?.unwrap_or_default());
        let old_text = encoding::decode_text(&raw_source_text).into_owned();
        ensure_no_conflict_markers(&path, &old_text)?;
        let transfer = Transfer::new(&self.dir, self.repo, kind, name, &raw_source_text, self.today)?;
        let moved_to = transfer.get_destination_path();
        let link = moved_to.strip_prefix(self.dir.path()).unwrap_or(&moved_to).to_string_lossy().into_owned();
        let split = match kind {
            _ if self.limits.find_violations(kind, &old_text, &[]).is_empty() => SplitResult::default(),
            LimitedFileKind::Status => status::split_status(&old_text, &self.limits, &link),
            LimitedFileKind::Memory => memory::split_memory(&old_text, &self.limits, &link),
        };
        let new_text = if split.retained_text.is_empty() { &old_text } else { &split.retained_text };
        let mut result = TidyResult {
            moved_to: None,
            is_destination_untracked: false,
            lines_before: kind.count_lines(&old_text),
            lines_after: kind.count_lines(new_text),
            diff: if *new_text == old_text { String::new() } else { render_file_diff(&path, &old_text, new_text) },
            violations: self
                .limits
                .find_violations(kind, new_text, &[])
                .into_iter()
                .filter(LimitViolation::is_blocking)
                .collect(),
            needs_consolidating: split.needs_consolidating,
            path,
        };
        if !split.moved_text.trim().is_empty() {
            let transfer = transfer.append(&split.moved_text, new_text, self.mode)?;
            result.diff.push_str(&transfer.diff);
            result.is_destination_untracked = transfer.is_destination_untracked;
            result.moved_to = Some(moved_to);
        }
        if self.mode == TidyMode::Write && *new_text != old_text {
            self.dir.lock()?.replace_after_move(name, Some(&old_text), new_text)?;
        }
        Ok(result)
    }
}
