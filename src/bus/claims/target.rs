//! Resolves a key argument to a canonical key, a workspace and a worktree.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::key::{CanonicalKey, KeyKind, OPAQUE_PREFIX, WILDCARDS, parse_glob};
use super::source_location;
use crate::bus::database::{Database, WriteTransaction};
use crate::bus::names::ClaimKey;
use crate::bus::workspace::{WorkspaceRoot, WorktreeId};
use crate::bus::{Bus, Workspace, WorkspaceStore};
use crate::diagnostic::{Diagnostic, JsonShape, Reason};
use crate::error::{Error, Result};
use crate::git::RepoPaths;
use crate::workspace::layout::canonicalize_existing_prefix;

const MAX_KEYS: usize = 10_000;
const MAX_WILDCARDS: usize = 32;

/// A key with the workspace and worktree in which it is claimed.
#[derive(Clone, Debug)]
pub(super) struct ClaimTarget {
    pub workspace: Workspace,
    pub worktree: WorktreeId,
    pub key: CanonicalKey,
}

/// Targets that are changed atomically, and the open stores of their workspaces.
pub(super) struct ClaimBatch {
    /// Sorted by store path, so that every command locks them in the same order.
    stores: Vec<WorkspaceStore>,
    targets: Vec<ClaimTarget>,
}

impl ClaimBatch {
    pub fn new(
        mut targets: Vec<ClaimTarget>,
        open_store: impl Fn(&ClaimTarget) -> Result<WorkspaceStore>,
    ) -> Result<Self> {
        let mut stores: Vec<WorkspaceStore> = Vec::new();
        for target in &targets {
            if stores.iter().all(|store| store.workspace.id() != target.workspace.id()) {
                stores.push(open_store(target)?);
            }
        }
        stores.sort_by(|a, b| a.database.path().cmp(b.database.path()));
        let mut seen_keys = HashSet::new();
        targets.retain(|target| {
            seen_keys.insert((target.workspace.id().to_owned(), target.worktree.0.clone(), target.key.text.clone()))
        });
        Ok(Self { stores, targets })
    }

    pub fn iter(&self) -> impl Iterator<Item = (&WorkspaceStore, &ClaimTarget)> {
        let find_store =
            |target: &ClaimTarget| self.stores.iter().find(|store| store.workspace.id() == target.workspace.id());
        self.targets.iter().filter_map(move |target| Some((find_store(target)?, target)))
    }

    pub fn list_databases(&self) -> Vec<&Rc<Database>> {
        let mut databases: Vec<_> = self.stores.iter().map(|store| &store.database).collect();
        databases.dedup_by(|a, b| a.path() == b.path());
        databases
    }

    pub fn begin_transactions(&self) -> Result<Vec<WriteTransaction<'_>>> {
        self.stores.iter().for_each(WorkspaceStore::clear_caches);
        self.list_databases().into_iter().map(|database| database.begin_write()).collect()
    }
}

/// A warning that the opaque `key`, such as `Makefile:build`, starts with the name of `file` but does not cover it.
#[derive(Clone, Debug)]
pub struct UncoveredFile {
    pub key: String,
    pub file: String,
}

impl fmt::Display for UncoveredFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, file } = self;
        write!(f, "{key} is a label and does not cover the file {file}")
    }
}

impl Reason for UncoveredFile {
    const JSON_SHAPE: JsonShape = JsonShape::SingleLine;

    fn get_code(&self) -> &'static str {
        "claim-file-uncovered"
    }

    fn format_hint(&self, _program: &str) -> Option<String> {
        Some(format!("claim {} to cover it", self.file))
    }
}

/// Canonicalizes the absolute `path` for use in claims, resolving symlinks. It need not exist.
pub fn canonicalize_claim_path(path: &Path) -> PathBuf {
    let canonical_path = canonicalize_existing_prefix(path);
    // A second pass resolves symlinks that the first missed because of a `..` after a missing directory.
    if path.iter().any(|name| name == "..") { canonicalize_existing_prefix(&canonical_path) } else { canonical_path }
}

/// Applies `core.precomposeUnicode` to `text`. The config is not read for an ASCII key.
fn precompose_key(workspace: &Workspace, text: String) -> String {
    if text.is_ascii() { text } else { workspace.read_path_folding().precompose(&text).into_owned() }
}

fn join_stem(stem: &str, pattern: &str) -> String {
    if stem.is_empty() { pattern.to_owned() } else { format!("{}/{pattern}", stem.trim_end_matches('/')) }
}

impl Bus<'_> {
    /// Resolves `key` relative to [`Self::get_base_dir`].
    fn resolve_target(&self, key: &ClaimKey) -> Result<ClaimTarget> {
        self.parse_target(source_location::find_file(&self.get_base_dir(), key.as_str()).unwrap_or(key.as_str()))
    }

    pub(super) fn resolve_targets(&self, keys: &[ClaimKey]) -> Result<Vec<ClaimTarget>> {
        if keys.is_empty() || keys.len() > MAX_KEYS {
            return Err(Error::usage(format!("expected 1 to {MAX_KEYS} keys, found {}", keys.len()))
                .with_hint("use a directory or a glob to cover many paths"));
        }
        keys.iter().map(|key| self.resolve_target(key)).collect()
    }

    /// The targets that `key` may have had when it was claimed, before its file was created or deleted.
    pub(super) fn list_former_targets(&self, key: &ClaimKey) -> Vec<ClaimTarget> {
        let literal_target = self.parse_target(key.as_str());
        let file_target = source_location::strip_line_suffix(key.as_str())
            .map(|path| self.resolve_path_target(&self.get_base_dir().join(path)));
        [literal_target].into_iter().chain(file_target).flatten().collect()
    }

    fn parse_target(&self, text: &str) -> Result<ClaimTarget> {
        let base_dir = self.get_base_dir();
        let exists = |path: &str| base_dir.join(path).symlink_metadata().is_ok();
        if text
            .split('/')
            .next()
            .is_some_and(|first_component| first_component.contains(':') && !exists(first_component))
        {
            let key = CanonicalKey::new(text.to_owned(), format!("{OPAQUE_PREFIX}{text}"), KeyKind::Opaque);
            return Ok(ClaimTarget {
                workspace: self.workspace.clone(),
                worktree: self.get_current_worktree(&self.workspace),
                key,
            });
        }
        // The pattern starts at the first component that has a wildcard and does not exist under that literal name.
        let mut component_offset = 0;
        for component in text.split('/') {
            if component.contains(WILDCARDS) && !exists(&text[..component_offset + component.len()]) {
                return self.resolve_glob_target(&base_dir.join(&text[..component_offset]), &text[component_offset..]);
            }
            component_offset += component.len() + 1;
        }
        let mut target = self.resolve_path_target(&base_dir.join(text))?;
        if text.ends_with('/') {
            target.key.kind = KeyKind::Directory;
        } else if !text.contains(['/', '.']) && !exists(text) {
            target.key =
                CanonicalKey::new(precompose_key(&target.workspace, text.to_owned()), target.key.stem, KeyKind::Word);
        }
        Ok(target)
    }

    pub(super) fn find_uncovered_file(&self, key: &ClaimKey) -> Option<Diagnostic<UncoveredFile>> {
        let (key, base_dir) = (key.as_str(), self.get_base_dir());
        let (file, _) = source_location::split_at_existing_file(&base_dir, key)?;
        let is_label = source_location::find_file(&base_dir, key).is_none() && !base_dir.join(key).exists();
        is_label.then(|| Diagnostic::new(UncoveredFile { key: key.to_owned(), file: file.to_owned() }))
    }

    fn resolve_glob_target(&self, dir: &Path, pattern: &str) -> Result<ClaimTarget> {
        let components: Vec<&str> = pattern.split('/').filter(|component| !matches!(*component, "" | ".")).collect();
        let pattern = components.join("/");
        let reason = match parse_glob(&pattern) {
            _ if components.contains(&"..") => Some("`..` follows a wildcard".to_owned()),
            _ if pattern.matches(WILDCARDS).count() > MAX_WILDCARDS => {
                Some(format!("it has more than {MAX_WILDCARDS} wildcards"))
            }
            parse_result => parse_result.err().map(|cause| cause.kind().to_string()),
        };
        if let Some(reason) = reason {
            return Err(Error::failed(format!("invalid glob `{pattern}`: {reason}"))
                .with_hint("correct the glob; for a key that is not a path, use a prefix, as in `lock:NAME`"));
        }
        let target = self.resolve_path_target(dir)?;
        let pattern = precompose_key(&target.workspace, pattern);
        Ok(ClaimTarget {
            key: CanonicalKey::new(join_stem(&target.key.stem, &pattern), target.key.stem, KeyKind::Glob),
            ..target
        })
    }

    /// Resolves the absolute `path`, without glob expansion, in the repository that contains it.
    pub(super) fn resolve_path_target(&self, path: &Path) -> Result<ClaimTarget> {
        let path = canonicalize_claim_path(path);
        let checkout = RepoPaths::discover(&path)?;
        let workspace = match &checkout {
            Some(checkout) if !self.workspace.is_label() => Workspace::from_repository(checkout),
            _ => self.workspace.clone(),
        };
        let worktree = checkout
            .as_ref()
            .map_or_else(|| self.get_current_worktree(&workspace), |repo_paths| workspace.get_worktree_id(repo_paths));
        let root = match (&checkout, &workspace.root) {
            (Some(checkout), _) => checkout.work_dir.clone().unwrap_or_else(|| checkout.get_top_dir()),
            (None, WorkspaceRoot::Directory(dir)) => dir.clone(),
            (None, WorkspaceRoot::Label) => self.environment.cwd.clone(),
            (None, WorkspaceRoot::Repository(repo_paths)) => repo_paths.get_top_dir(),
        };
        let stem = path.strip_prefix(&root).unwrap_or(&path).to_string_lossy().into_owned();
        let stem = precompose_key(&workspace, stem);
        let text = if stem.is_empty() { ".".to_owned() } else { stem.clone() };
        let kind = if path.is_dir() { KeyKind::Directory } else { KeyKind::File };
        Ok(ClaimTarget { workspace, worktree, key: CanonicalKey::new(text, stem, kind) })
    }

    /// The base directory of relative keys: the working directory, or the root of another workspace if the caller
    /// selected one.
    fn get_base_dir(&self) -> PathBuf {
        let is_current_repo = |repo_paths: &RepoPaths| {
            self.environment.repo.as_ref().is_some_and(|repo| repo.common_dir == repo_paths.common_dir)
        };
        match &self.workspace.root {
            WorkspaceRoot::Repository(repo_paths) if !is_current_repo(repo_paths) => repo_paths.get_top_dir(),
            WorkspaceRoot::Directory(dir) if !self.environment.cwd.starts_with(dir) => dir.clone(),
            _ => self.environment.cwd.clone(),
        }
    }
}
