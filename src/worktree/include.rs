//! The ignored files that a new worktree needs from the primary checkout.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::document::paths::normalize_lexically;
use crate::document::{Dir, file_tree, remove_tree};
use crate::error::{PathContext, Result};
use crate::git::{ByteSlice, Repo};
use crate::workspace::layout::canonicalize_existing_prefix;
use crate::workspace::{DEFAULT_WORKTREE_DIR, WorktreeDir};

const INCLUDE_FILE: &str = ".worktreeinclude";
const COMMON_IGNORED_PATHS: [&str; 7] = [".env", ".env.local", ".envrc", "node_modules", ".venv", "venv", "vendor"];
/// The entries that belong to a virtualenv, whose directory may also contain user files.
pub(super) const VIRTUALENV_ENTRIES: [&str; 9] =
    ["bin", "etc", "include", "lib", "lib64", "share", ".gitignore", ".lock", "pyvenv.cfg"];
const HOOK_PREFIXES: [&str; 6] = ["pre-", "post-", "prepare-", "commit-msg", "applypatch-", "reference-"];

/// The checkout that ignored files are copied from: the primary checkout, or in a bare layout the worktree of the
/// default branch.
pub(super) fn find_source_checkout(primary: &Repo) -> Result<Option<Repo>> {
    if primary.work_dir.is_some() {
        return Ok(Some(primary.clone()));
    }
    let default_checkout =
        primary.read_branch()?.map(|branch| primary.find_branch_checkout(&branch)).transpose()?.flatten();
    Ok(default_checkout.filter(|checkout| checkout.work_dir.as_deref().is_some_and(Path::is_dir)))
}

/// The ignored files and empty directories of `source` that `.worktreeinclude` matches, and the ignored files of a
/// relative hooks directory.
pub(super) fn list_included_files(source: &Repo, worktree_dir: &WorktreeDir) -> Result<Vec<PathBuf>> {
    let root = source.require_work_dir()?;
    let (mut paths, mut empty_dirs) = (Vec::new(), Vec::new());
    if Dir::from_root(root).read_bytes(INCLUDE_FILE)?.is_some() {
        paths = source.list_untracked_matches(INCLUDE_FILE)?;
        empty_dirs = list_empty_directories(source, worktree_dir)?;
    }
    if let Some(hooks_path) = source
        .read_config("core.hooksPath")?
        .filter(|hooks_path| Dir::from_root(root).resolve_child(hooks_path).is_ok_and(|dir| dir.exists()))
    {
        paths.extend(source.list_untracked_paths_below(Path::new(&hooks_path))?);
    }
    paths.retain(|path| worktree_dir.contains(root) || !worktree_dir.contains(&root.join(path)));
    paths.sort();
    paths.dedup();
    let files = if paths.is_empty() { paths } else { source.filter_ignored_paths(paths)? };
    Ok([files, empty_dirs].concat())
}

/// The empty, ignored directories of `source` that `.worktreeinclude` matches. Git's file listing omits them.
fn list_empty_directories(source: &Repo, worktree_dir: &WorktreeDir) -> Result<Vec<PathBuf>> {
    let root = source.require_work_dir()?;
    let (mut pending_dirs, mut empty_dirs) = (source.list_untracked_directory_matches(INCLUDE_FILE)?, Vec::new());
    while let Some(dir) = pending_dirs.pop() {
        let path = root.join(&dir);
        // Git also skips a directory that cannot be read.
        let Ok(entries) = file_tree::list_entries(&path) else { continue };
        let is_excluded = entries.iter().any(|(child, _)| child.ends_with(".git") || child.ends_with("pyvenv.cfg"))
            || (worktree_dir.contains(&path) && !worktree_dir.contains(root));
        if is_excluded {
            continue;
        }
        let subdirectories = entries.iter().filter(|(_, file_type)| file_type.is_dir());
        pending_dirs.extend(subdirectories.filter_map(|(child, _)| Some(dir.join(child.file_name()?))));
        empty_dirs.extend(entries.is_empty().then_some(dir));
    }
    empty_dirs.sort();
    empty_dirs.dedup();
    if empty_dirs.is_empty() { Ok(empty_dirs) } else { source.filter_ignored_directories(empty_dirs) }
}

/// The outcome of [`copy_included_files`]. Paths are relative to the checkout's root.
#[derive(Default)]
pub(super) struct IncludedCopies {
    pub copied_paths: Vec<PathBuf>,
    /// Omitted because the worktree's branch does not ignore them, so that `git add -A` would stage them.
    pub unignored_paths: Vec<PathBuf>,
    /// Omitted because their scripts and editable installs contain the paths of the source checkout.
    pub virtualenvs: Vec<PathBuf>,
    /// The copied symlinks that were pointed at a path that the worktree lacks.
    pub dangling_links: Vec<PathBuf>,
}

/// Copies `paths` from the checkout at `source` with their modes and modification times, overwriting nothing.
pub(super) fn copy_included_files(source: &Path, worktree: &Repo, paths: &[PathBuf]) -> Result<IncludedCopies> {
    let root = worktree.require_work_dir()?;
    let (mut copies, mut created_dirs) = (IncludedCopies::default(), BTreeSet::new());
    let mut empty_dirs = HashSet::new();
    for siblings in paths.chunk_by(|first, second| first.parent() == second.parent()) {
        let parent = siblings[0].parent().unwrap_or(Path::new(""));
        let enclosing_virtualenv = parent.ancestors().find(|dir| is_virtualenv(source, dir));
        // The branch may have a symlink or a file where `source` has a directory.
        let is_reachable =
            parent.ancestors().all(|dir| root.join(dir).symlink_metadata().map_or(true, |metadata| metadata.is_dir()));
        for path in siblings {
            let (original_path, copy) = (source.join(path), root.join(path));
            if let Some(virtualenv) = enclosing_virtualenv.or(is_virtualenv(source, path).then_some(path)) {
                if copies.virtualenvs.last().is_none_or(|last_virtualenv| last_virtualenv != virtualenv) {
                    copies.virtualenvs.push(virtualenv.to_owned());
                }
            } else if is_reachable
                && let Ok(metadata) = original_path.symlink_metadata()
                && !file_tree::path_exists(&copy)
            {
                if metadata.is_dir() {
                    create_private_dirs(root, path, &mut created_dirs)?;
                    empty_dirs.insert(path);
                    continue;
                }
                create_private_dirs(root, parent, &mut created_dirs)?;
                match compute_link_target(source, root, path) {
                    Some(target) => {
                        std::os::unix::fs::symlink(&target, &copy).with_path("create", &copy)?;
                        file_tree::copy_attributes(&original_path, &copy)?;
                        copies.dangling_links.extend(original_path.exists().then(|| path.clone()));
                    }
                    None => file_tree::copy_file(&original_path, &copy)?,
                }
                copies.copied_paths.push(path.clone());
            }
        }
    }
    if copies.copied_paths.is_empty() && empty_dirs.is_empty() {
        return Ok(copies);
    }
    // Check after copying, since a copied `.gitignore` may contain the rule that matches a copy.
    let ignored_paths: HashSet<PathBuf> =
        worktree.filter_ignored_paths(copies.copied_paths.clone())?.into_iter().collect();
    copies.unignored_paths = copies.copied_paths.extract_if(.., |path| !ignored_paths.contains(path)).collect();
    copies.unignored_paths.iter().try_for_each(|path| remove_tree(&root.join(path)))?;
    copies.dangling_links.retain(|link| ignored_paths.contains(link) && !root.join(link).exists());
    // Children come first, since removing one changes the modification time of its parent.
    for dir in created_dirs.iter().rev() {
        if empty_dirs.contains(dir) || fs::remove_dir(root.join(dir)).is_err() {
            file_tree::copy_attributes(&source.join(dir), &root.join(dir))?;
        }
    }
    Ok(copies)
}

/// Creates `dir` and its ancestors in `root`. Only the owner can read them until they get their original modes.
fn create_private_dirs(root: &Path, dir: &Path, created_dirs: &mut BTreeSet<PathBuf>) -> Result<()> {
    if !created_dirs.contains(dir) {
        created_dirs.extend(dir.ancestors().take_while(|dir| !root.join(dir).exists()).map(Path::to_owned));
        let path = root.join(dir);
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&path).with_path("create", &path)?;
    }
    Ok(())
}

/// Whether `path` in the checkout `root` is a virtualenv or a conda environment, a link to one, or a part of one that
/// was created in `root` itself.
fn is_virtualenv(root: &Path, path: &Path) -> bool {
    let is_environment =
        |dir: &Path| dir.is_dir() && (dir.join("pyvenv.cfg").is_file() || dir.join("conda-meta").is_dir());
    path != Path::new("")
        && (is_environment(&root.join(path))
            || (VIRTUALENV_ENTRIES.iter().any(|name| path == Path::new(name)) && is_environment(root)))
}

/// The target for a copy in `root` of the symlink `path` in `source`. `None` if the original's target is also right for
/// the copy, or `path` is not a symlink.
fn compute_link_target(source: &Path, root: &Path, path: &Path) -> Option<PathBuf> {
    let target = fs::read_link(source.join(path)).ok()?;
    let link_dir = path.parent()?;
    let compute_depth =
        |depth: usize, name| if name == ".." { depth.checked_sub(1) } else { Some(depth + usize::from(name != ".")) };
    if target.is_relative() && target.iter().try_fold(link_dir.iter().count(), compute_depth).is_some() {
        return None;
    }
    // A relative target that leaves the checkout would resolve differently from the worktree.
    let absolute_target =
        if target.is_relative() { normalize_lexically(&source.join(link_dir).join(&target)) } else { target.clone() };
    // The target may reach the checkout through a symlink, such as /tmp on macOS.
    let source_alias = absolute_target.ancestors().filter(|dir| canonicalize_existing_prefix(dir) == source).last();
    let path_in_source = source_alias.and_then(|alias| absolute_target.strip_prefix(alias).ok()).filter(|path| {
        // The git dir and nested worktrees have no counterpart in the worktree.
        !path.starts_with(".git") && !path.starts_with(DEFAULT_WORKTREE_DIR)
    });
    Some(path_in_source.map_or(absolute_target.clone(), |path| root.iter().chain(path).collect()))
        .filter(|new_target| *new_target != target)
}

/// The virtualenvs of `source` that `worktree` lacks: `included_virtualenvs`, and those with a common name.
pub(super) fn list_missing_virtualenvs(
    source: &Repo,
    worktree: &Path,
    included_virtualenvs: &[PathBuf],
) -> Result<Vec<PathBuf>> {
    let root = source.require_work_dir()?;
    let common_paths = COMMON_IGNORED_PATHS
        .into_iter()
        .map(Path::new)
        .filter(|path| path.ends_with(".venv") || path.ends_with("venv") || is_virtualenv(root, path));
    let paths: BTreeSet<_> = common_paths.chain(included_virtualenvs.iter().map(PathBuf::as_path)).collect();
    Ok(paths
        .into_iter()
        .filter(|path| root.join(path).exists() && !worktree.join(path).exists())
        .map(Path::to_owned)
        .collect())
}

/// The environment files and installed dependencies that `source` has and `worktree` lacks.
pub(super) fn list_missing_files(source: &Repo, worktree: &Path) -> Result<Vec<String>> {
    let root = source.require_work_dir()?;
    let mut missing_names = Vec::new();
    for name in COMMON_IGNORED_PATHS
        .into_iter()
        .filter(|name| file_tree::path_exists(&root.join(name)) && !file_tree::path_exists(&worktree.join(name)))
    {
        if name != "vendor" || source.is_ignored(&root.join(name))? {
            missing_names.push(name.to_owned());
        }
    }
    Ok(missing_names)
}

/// The scripts of a relative hooks directory that are missing from `worktree`, or that lack the shim call there.
pub(super) fn list_missing_hooks(source: &Repo, worktree: &Path) -> Result<Vec<PathBuf>> {
    let root = source.require_work_dir()?;
    let Some(hooks_path) = source.read_config("core.hooksPath")?.map(PathBuf::from) else { return Ok(Vec::new()) };
    let scripts = crate::git::get_hook_scripts_dir(&hooks_path);
    let Ok(source_hooks) = Dir::from_root(root).resolve_child(scripts) else { return Ok(Vec::new()) };
    let worktree_hooks = Dir::from_root(worktree).resolve_child(scripts).ok();
    let calls_internos = |dir: &Dir, name: &str| Some(dir.read_bytes(name).ok()??.contains_str("internos"));
    let is_hook = |name: &String| !name.contains('.') && HOOK_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    let names = source_hooks.list_entries().unwrap_or_default().into_iter().map(|(name, _)| name).filter(is_hook);
    let is_incomplete = |name: &String| {
        worktree_hooks.as_ref().and_then(|worktree_hooks| calls_internos(worktree_hooks, name))
            < calls_internos(&source_hooks, name)
    };
    Ok(names.filter(is_incomplete).map(|name| scripts.join(name)).collect())
}
