//! The ignored files that are provably rebuildable. All others are moved to the trash.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{WorktreeManager, include};
use crate::document::{file_tree, remove_tree};
use crate::error::Result;
use crate::git::{self, BString, ByteSlice, WorkingTreeStatus};
use crate::settings::SettingKey;
use crate::workspace::CodeRepo;

pub const DISPOSABLE_SETTING: SettingKey = SettingKey::new(
    "internos.disposable",
    "",
    "Ignored files and directories to delete with a worktree, not keep in the trash, as globs; repeatable.",
)
.with_user_only_scope();

const BUILD_DIRECTORIES: [&str; 4] = ["node_modules", "__pycache__", ".next", ".turbo"];
/// From the Cache Directory Tagging Specification.
const CACHE_SIGNATURE: &[u8; 43] = b"Signature: 8a477f597d28d172789f06886806bc55";

pub(super) struct DisposableFiles {
    globs: globset::GlobSet,
    /// The checkout from which ignored files were copied.
    source: Option<PathBuf>,
}

impl DisposableFiles {
    pub fn from_settings(manager: &WorktreeManager, code_repo: &CodeRepo) -> Result<Self> {
        let source = include::find_source_checkout(&code_repo.repo)?.and_then(|source| source.work_dir.clone());
        Ok(Self { globs: manager.read_settings(&code_repo.repo)?.get_globs(&DISPOSABLE_SETTING)?, source })
    }

    /// Deletes from the scanned checkout at `root` all files that git or a build can recreate, and those of `copies`
    /// that equal their originals. The files in `preserved_files` are kept, unless they are ignored and
    /// `internos.disposable` matches them.
    pub fn delete_reproducible_files(
        &self,
        root: &Path,
        tree_status: &WorkingTreeStatus,
        copies: &[PathBuf],
        preserved_files: &[BString],
    ) {
        self.delete_ignored_files(root, tree_status, copies, preserved_files);
        let paths = tree_status.list_unchanged_paths(preserved_files);
        file_tree::delete_listed_files(root, &Vec::from_iter(paths.iter().map(|path| path.as_bytes())), None);
    }

    /// As [`Self::delete_reproducible_files`], but keeps all tracked files.
    pub fn delete_ignored_files(
        &self,
        root: &Path,
        tree_status: &WorkingTreeStatus,
        copies: &[PathBuf],
        preserved_files: &[BString],
    ) {
        let copies = copies.iter().map(PathBuf::as_path).collect();
        let preserved_paths = preserved_files.iter().flat_map(|path| git::as_path(path).ancestors()).collect();
        tree_status
            .ignored_paths
            .par_iter()
            .for_each(|path| self.delete_rebuildable_files(root, git::as_path(path), &copies, &preserved_paths));
    }

    /// Deletes the rebuildable files at or below the ignored path `relative_path`, ignoring errors. `preserved_files`
    /// contains the files to keep and their parent directories.
    fn delete_rebuildable_files(
        &self,
        root: &Path,
        relative_path: &Path,
        copies: &HashSet<&Path>,
        preserved_files: &HashSet<&Path>,
    ) {
        let path = root.join(relative_path);
        if self.globs.is_match(relative_path)
            || (copies.contains(relative_path) && self.equals_original(&path, relative_path))
        {
            let _ = remove_tree(&path);
            return;
        }
        let is_dir = path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
        let is_build = is_dir && (BUILD_DIRECTORIES.iter().any(|name| path.ends_with(name)) || is_tagged_cache(&path));
        if is_build {
            return self.delete_unpreserved_files(root, relative_path, preserved_files);
        }
        let entries = file_tree::list_entries(&path).unwrap_or_default();
        let is_virtualenv = is_dir && path.join("pyvenv.cfg").is_file();
        for (child, _) in &entries {
            let child = relative_path.join(child.file_name().unwrap_or_default());
            if is_virtualenv && include::VIRTUALENV_ENTRIES.iter().any(|part| child.ends_with(part)) {
                self.delete_unpreserved_files(root, &child, preserved_files);
            } else {
                self.delete_rebuildable_files(root, &child, copies, preserved_files);
            }
        }
        if !entries.is_empty() {
            let _ = fs::remove_dir(&path);
        }
    }

    /// Deletes everything at or below the rebuildable path `relative_path`, except the paths in `preserved_files`.
    fn delete_unpreserved_files(&self, root: &Path, relative_path: &Path, preserved_files: &HashSet<&Path>) {
        let path = root.join(relative_path);
        if !preserved_files.contains(relative_path) || self.globs.is_match(relative_path) {
            let _ = remove_tree(&path);
            return;
        }
        for (child, _) in file_tree::list_entries(&path).unwrap_or_default() {
            self.delete_unpreserved_files(
                root,
                &relative_path.join(child.file_name().unwrap_or_default()),
                preserved_files,
            );
        }
        let _ = fs::remove_dir(&path);
    }

    /// Whether the copy at `path` equals its original. If the original has since been changed or deleted, `path` has
    /// the only remaining copy of the content.
    fn equals_original(&self, path: &Path, relative_path: &Path) -> bool {
        self.source
            .as_ref()
            .is_some_and(|source| file_tree::is_identical(path, &source.join(relative_path)).unwrap_or(false))
    }
}

fn is_tagged_cache(dir: &Path) -> bool {
    let (tag, mut signature) = (dir.join("CACHEDIR.TAG"), [0; CACHE_SIGNATURE.len()]);
    tag.is_file()
        && File::open(tag).and_then(|mut tag| tag.read_exact(&mut signature)).is_ok()
        && signature == *CACHE_SIGNATURE
}
