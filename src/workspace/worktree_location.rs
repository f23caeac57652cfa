//! The rule that moves the worktree directory out of a checkout whose tools search parent directories or ignore
//! `info/exclude`. The record names the kind of location, so a copy of the repository derives its own path from it.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::layout::canonicalize_existing_prefix;
use crate::document::{Dir, compute_hex_digest, remove_file_if_present};
use crate::error::{Error, Result};
use crate::git::{self, Repo, RepoPaths};

/// The subdirectory of an external worktree directory that has one directory for each project below the checkout's
/// root. It cannot collide with a worktree name, which never starts with a dot.
pub(super) const SUBPROJECTS_DIR: &str = ".projects";
const DIGEST_LENGTH: usize = 8;
const SIBLING_EXTENSION: &str = "worktrees";
/// Relative to the user's data directory.
const DATA_SUBDIR: &str = "internos/worktrees";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum LocationKind {
    /// `../REPO.worktrees/`.
    Sibling,
    /// Below the user's data directory.
    Data,
}

impl LocationKind {
    const ALL: [Self; 2] = [Self::Sibling, Self::Data];

    /// The name of the empty file in the state directory that records this kind.
    fn get_record_name(self) -> &'static str {
        match self {
            Self::Sibling => "worktrees-in-sibling-dir",
            Self::Data => "worktrees-in-data-dir",
        }
    }
}

/// A worktree directory outside the checkout that has not been recorded yet.
#[derive(Clone, Debug)]
pub struct WorktreeLocation {
    pub path: PathBuf,
    /// The tracked file that requires it. `None` if it replaces a recorded directory that cannot be written.
    pub manifest: Option<&'static str>,
    record_path: PathBuf,
}

impl WorktreeLocation {
    /// Records the location. Returns false if another process has already done so.
    pub fn record(&self) -> Result<bool> {
        let name = self.record_path.file_name().unwrap_or_default().to_string_lossy();
        Dir::from_root(self.record_path.with_file_name("")).write_new(&name, "")
    }

    /// Deletes the record and the directory, unless the directory contains anything.
    pub fn delete_if_unused(&self) -> Result<()> {
        let _ = fs::remove_dir(&self.path);
        if self.path.exists() { Ok(()) } else { remove_file_if_present(&self.record_path) }
    }
}

/// The checkout that would contain a project's `code/.worktrees/`.
#[derive(Clone, Debug)]
pub(super) struct EnclosingCheckout {
    paths: RepoPaths,
    root: PathBuf,
    /// The project's own part of a directory outside the checkout. Empty for a project at `root`.
    subdirectory: PathBuf,
    /// The project's `code/` directory, whose repositories share the worktree directory.
    code_dir: PathBuf,
    /// The one in use is first.
    recorded_kinds: Vec<LocationKind>,
}

impl EnclosingCheckout {
    pub fn discover(layout_root: &Path) -> Result<Option<Self>> {
        let Some(paths) = RepoPaths::discover(layout_root)? else { return Ok(None) };
        let Some(root) = paths.work_dir.clone() else { return Ok(None) };
        let relative_path = layout_root.strip_prefix(&root).ok().filter(|_| layout_root != root);
        let subdirectory = relative_path.map_or_default(|relative_path| Path::new(SUBPROJECTS_DIR).join(relative_path));
        let is_recorded = |kind: &LocationKind| paths.get_state_dir().join(kind.get_record_name()).exists();
        let recorded_kinds = LocationKind::ALL.into_iter().rev().filter(is_recorded).collect();
        Ok(Some(Self { paths, root, subdirectory, code_dir: layout_root.join("code"), recorded_kinds }))
    }

    pub fn list_recorded_dirs(&self) -> Vec<PathBuf> {
        self.recorded_kinds.iter().filter_map(|kind| self.resolve_dir(*kind)).collect()
    }

    fn resolve_dir(&self, kind: LocationKind) -> Option<PathBuf> {
        let dir = match kind {
            LocationKind::Sibling => self.root.parent().map(|_| self.root.with_added_extension(SIBLING_EXTENSION))?,
            LocationKind::Data => {
                // Successive clones at one path have the same digest.
                let first_dir = find_data_home()?.join(DATA_SUBDIR).join(format_unique_name(&self.root));
                let numbered_dirs = (2..).map(|number: usize| first_dir.with_added_extension(number.to_string()));
                std::iter::once(first_dir.clone()).chain(numbered_dirs).find(|dir| !self.is_foreign_dir(dir))?
            }
        };
        Some(canonicalize_existing_prefix(&dir.join(&self.subdirectory)))
    }

    /// Whether `base_dir` or the project's subdirectory of it contains only worktrees of another repository.
    fn is_foreign_dir(&self, base_dir: &Path) -> bool {
        let is_foreign =
            |dir: &Path| self.paths.is_foreign_worktree_dir(&canonicalize_existing_prefix(dir), &self.code_dir);
        is_foreign(base_dir) || (self.subdirectory != Path::new("") && is_foreign(&base_dir.join(&self.subdirectory)))
    }

    /// Whether a recorded location had the path `dir` under another name of the checkout or another data directory.
    pub fn is_generated_dir(&self, dir: &Path) -> bool {
        let base_dir =
            dir.ancestors().nth(self.subdirectory.iter().count()).filter(|_| dir.ends_with(&self.subdirectory));
        base_dir.is_some_and(|base_dir| {
            self.recorded_kinds.iter().any(|kind| match kind {
                LocationKind::Sibling => base_dir.extension().is_some_and(|extension| extension == SIBLING_EXTENSION),
                LocationKind::Data => base_dir.parent().is_some_and(|parent| parent.ends_with(DATA_SUBDIR)),
            })
        })
    }

    /// The location for a new worktree, if it differs from the recorded or default one.
    pub fn select_location(&self) -> Result<Option<WorktreeLocation>> {
        let current_kind = self.recorded_kinds.first().copied();
        let manifest = if current_kind.is_some() { None } else { self.find_manifest()? };
        if current_kind.is_none() && manifest.is_none() {
            return Ok(None);
        }
        let kinds =
            LocationKind::ALL.into_iter().skip_while(|kind| current_kind.is_some_and(|current| current != *kind));
        let candidates: Vec<_> = kinds.filter_map(|kind| Some((kind, self.resolve_dir(kind)?))).collect();
        let is_available = |kind: LocationKind| {
            kind == LocationKind::Data || !self.is_foreign_dir(&self.root.with_added_extension(SIBLING_EXTENSION))
        };
        let Some((kind, path)) =
            candidates.iter().find(|(kind, path)| is_writable_dir(path) && is_available(*kind)).cloned()
        else {
            let paths: Vec<_> = candidates.iter().map(|(_, path)| path.display().to_string()).collect();
            return Err(Error::failed(format!(
                "the worktrees of {} belong outside it, but {} cannot be written or belongs to another repository",
                self.root.display(),
                paths.join(" and ")
            ))
            .with_hint("run this outside the sandbox, or choose a directory: `git config internos.worktreeDir PATH`"));
        };
        let record_path = self.paths.get_state_dir().join(kind.get_record_name());
        Ok((Some(kind) != current_kind).then_some(WorktreeLocation { path, manifest, record_path }))
    }

    /// The tracked file in the root that makes tools treat nested worktrees as part of this checkout.
    fn find_manifest(&self) -> Result<Option<&'static str>> {
        let is_cargo_workspace = || {
            let text = Dir::from_root(&self.root).read_lossy("Cargo.toml").unwrap_or_default();
            // A manifest with conflict markers cannot be parsed.
            text.parse::<toml_edit::DocumentMut>()
                .map_or_else(|_| text.contains("[workspace"), |manifest| manifest.contains_key("workspace"))
        };
        let mut names = vec!["package.json", "go.work", "Cargo.toml"];
        names.retain(|name| self.root.join(name).exists() && (*name != "Cargo.toml" || is_cargo_workspace()));
        if names.is_empty() {
            return Ok(None);
        }
        let index = Repo::from(self.paths.clone()).read_index()?;
        Ok(names.into_iter().find(|name| index.is_tracked((*name).into())))
    }
}

/// The name of the directory `root` with a digest of its path, for a directory that several projects share.
pub(super) fn format_unique_name(root: &Path) -> String {
    format!(
        "{}-{}",
        root.file_name().unwrap_or_default().to_string_lossy(),
        compute_hex_digest(git::as_bytes(root), DIGEST_LENGTH)
    )
}

/// Whether the name of `dir` has the form that [`format_unique_name`] produces.
pub(super) fn has_unique_name(dir: &Path) -> bool {
    let name = dir.file_name().unwrap_or_default().to_string_lossy();
    name.rsplit_once('-')
        .is_some_and(|(_, digest)| digest.len() == DIGEST_LENGTH && digest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// The path, relative to its checkout's root, of the project whose directory outside that checkout is `worktree_dir`.
pub(super) fn find_subproject_path(worktree_dir: &Path) -> Option<&Path> {
    worktree_dir.strip_prefix(worktree_dir.ancestors().find(|dir| dir.ends_with(SUBPROJECTS_DIR))?).ok()
}

fn find_data_home() -> Option<PathBuf> {
    let configured_dir = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    configured_dir.or_else(|| git::expand_home("~/.local/share").ok())
}

/// Whether `dir` is a writable directory, or can be created.
fn is_writable_dir(dir: &Path) -> bool {
    let existing_path = dir.ancestors().find(|path| path.symlink_metadata().is_ok());
    existing_path.is_some_and(|path| path.is_dir() && access(path, Access::WRITE_OK | Access::EXEC_OK).is_ok())
}
