//! The paths of a repository, discovered from the filesystem alone to keep start-up fast.

mod shared_repository;
mod trust;

use std::path::{Path, PathBuf};

use gix::discover::path::{from_gitdir_file, from_plain_file};

use super::as_path;
use super::config::{read_core_bare, read_core_worktree};
use crate::document::Dir;
use crate::document::paths::normalize_lexically;
use crate::error::{Error, PathContext, Result};

/// The canonical paths of a checkout or a bare repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RepoPaths {
    /// The root of the working tree. `None` in a bare repository.
    pub work_dir: Option<PathBuf>,
    pub git_dir: PathBuf,
    /// The git dir that all worktrees share. It identifies the workspace.
    pub common_dir: PathBuf,
}

impl RepoPaths {
    /// The innermost repository that contains the canonical path `start_dir`, which need not exist. Fails if git rejects
    /// that repository because of its owner, or if `start_dir` is in a copy of a linked worktree.
    pub fn discover(start_dir: &Path) -> Result<Option<Self>> {
        let paths = start_dir.ancestors().find_map(|dir| Self::from_dir(dir).transpose()).transpose()?;
        paths.as_ref().map(Self::verify_owner).transpose()?;
        paths.as_ref().map(Self::ensure_not_copied).transpose()?;
        Ok(paths)
    }

    /// The repository whose checkout or git dir is the canonical path `dir`, regardless of its owner.
    pub fn from_dir(dir: &Path) -> Result<Option<Self>> {
        let dot_git = dir.join(".git");
        let git_dir = match dot_git.symlink_metadata() {
            Ok(metadata) if metadata.is_dir() => dot_git,
            Ok(_) => resolve_git_link(&dot_git)?,
            Err(_) if is_git_dir(dir) && dir.join("objects").is_dir() => {
                if is_embedded_repository(dir)? {
                    return Ok(None);
                }
                let work_dir = find_enclosing_checkout(dir).map(Path::to_owned);
                return Self::new(dir.to_owned(), work_dir).map(Some);
            }
            Err(_) => return Ok(None),
        };
        if !is_git_dir(&git_dir) {
            return Ok(None);
        }
        let mut paths = Self::new(git_dir, Some(dir.to_owned()))?;
        if !paths.is_linked() && is_bare(&paths.git_dir) {
            paths.work_dir = None;
        }
        Ok(Some(paths))
    }

    /// The repository with the canonical path `git_dir`.
    pub fn new(git_dir: PathBuf, work_dir: Option<PathBuf>) -> Result<Self> {
        let commondir_file = git_dir.join("commondir");
        let common_dir = match from_plain_file(&commondir_file) {
            Some(relative_path) => git_dir
                .join(relative_path.with_path("read", &commondir_file)?)
                .canonicalize()
                .with_path("follow", &commondir_file)?,
            None => git_dir.clone(),
        };
        let paths = Self { work_dir, git_dir, common_dir };
        paths.register_shared_root(&paths.common_dir);
        Ok(paths)
    }

    /// Whether this is a linked worktree, not the primary checkout.
    pub fn is_linked(&self) -> bool {
        self.git_dir != self.common_dir
    }

    /// The repository's primary checkout, or its bare git dir.
    pub fn get_primary(&self) -> Self {
        if !self.is_linked() {
            return self.clone();
        }
        let common_dir = self.common_dir.clone();
        let work_dir =
            find_enclosing_checkout(&common_dir).map(Path::to_owned).or_else(|| read_core_worktree(&common_dir));
        Self { work_dir, git_dir: common_dir.clone(), common_dir }
    }

    /// The top-level directory: the primary checkout, else the bare git dir, or the parent of a hidden bare git dir.
    pub fn get_top_dir(&self) -> PathBuf {
        let is_hidden = self.common_dir.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let top_dir = self.common_dir.parent().filter(|_| is_hidden).unwrap_or(&self.common_dir);
        self.get_primary().work_dir.unwrap_or_else(|| top_dir.to_owned())
    }

    /// The directory in which this program stores its state.
    pub fn get_state_dir(&self) -> PathBuf {
        self.common_dir.join("internos")
    }

    /// The directory that commits and updates of home lock exclusively, and that every writer of state files locks in
    /// shared mode. It is the common git dir, which exists and can be locked even if it is read-only.
    pub fn get_home_lock_dir(&self) -> Dir {
        Dir::from_root(&self.common_dir)
    }

    /// Rejects a copy of a linked worktree, whose `.git` file would make every command use the original's repository.
    fn ensure_not_copied(&self) -> Result<()> {
        let Some(directory) = self.work_dir.as_deref().filter(|_| self.is_linked()) else { return Ok(()) };
        let Some(original_path) = read_registered_path(&self.git_dir).filter(|path| path != directory) else {
            return Ok(());
        };
        if is_same_file(&original_path, directory) || !is_checkout_of(&original_path, &self.git_dir) {
            return Ok(());
        }
        Err(Error::refused(format!(
            "{} is a copy of the worktree {}, and still links to that worktree's git directory",
            directory.display(),
            original_path.display()
        ))
        .with_hint(
            "if the repository was copied too, run `git internos worktree repair` in the copy's primary checkout",
        )
        .with_hint("otherwise create a worktree with `git internos worktree create NAME` and move the files there"))
    }
}

/// The checkout path that is recorded in the entry at `git_dir`.
pub(super) fn read_registered_path(git_dir: &Path) -> Option<PathBuf> {
    let dot_git = from_plain_file(&git_dir.join("gitdir"))?.ok()?;
    let path = git_dir.join(dot_git.parent().filter(|dir| *dir != Path::new(""))?);
    Some(path.canonicalize().unwrap_or_else(|_| normalize_lexically(&path)))
}

/// Whether `dir` is a checkout that links to `git_dir`.
pub(super) fn is_checkout_of(dir: &Path, git_dir: &Path) -> bool {
    RepoPaths::from_dir(dir).is_ok_and(|paths| paths.is_some_and(|paths| paths.git_dir == git_dir))
}

/// Whether `first_path` and `second_path` have the same device and inode. A bind mount gives one directory two canonical paths.
pub(super) fn is_same_file(first_path: &Path, second_path: &Path) -> bool {
    let read_identity = |path: &Path| rustix::fs::stat(path).ok().map(|stat| (stat.st_dev, stat.st_ino));
    read_identity(first_path).is_some_and(|identity| Some(identity) == read_identity(second_path))
}

fn is_git_dir(dir: &Path) -> bool {
    dir.join("HEAD").symlink_metadata().is_ok()
}

/// Whether `git_dir` consists of tracked files with the layout of a repository. The committer of those files controls
/// the config, which can specify commands, and `commondir`, which can point to any other repository.
fn is_embedded_repository(git_dir: &Path) -> Result<bool> {
    // Git never tracks a path named `.git`.
    if git_dir.ends_with(".git") {
        return Ok(false);
    }
    let git_dir = git_dir.canonicalize().with_path("follow", git_dir)?;
    let mut roots = git_dir.ancestors().skip(1).filter(|dir| dir.join(".git").exists());
    let Some(checkout) = roots.find_map(|root| RepoPaths::from_dir(root).transpose()).transpose()? else {
        return Ok(false);
    };
    let Some(root) = checkout.work_dir.clone() else { return Ok(false) };
    let (object_hash, skip_checksum) = (checkout.open_gix(Default::default())?.object_hash(), true);
    let index = gix::index::File::at_or_default(
        checkout.git_dir.join("index"),
        object_hash,
        skip_checksum,
        Default::default(),
    )?;
    // Compare canonical paths, since the filesystem may be case-insensitive.
    let is_embedded_head = |path: &Path| {
        path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("HEAD"))
            && root.join(path).parent().and_then(|dir| dir.canonicalize().ok()).is_some_and(|dir| dir == git_dir)
    };
    Ok(index.entries().iter().any(|entry| is_embedded_head(as_path(entry.path(&index)))))
}

fn is_bare(git_dir: &Path) -> bool {
    // A repository with an index is not bare. Testing that first avoids reading the config in the usual case.
    !git_dir.join("index").exists() && read_core_bare(git_dir)
}

fn find_enclosing_checkout(git_dir: &Path) -> Option<&Path> {
    git_dir.parent().filter(|_| git_dir.ends_with(".git") && !is_bare(git_dir))
}

fn resolve_git_link(dot_git: &Path) -> Result<PathBuf> {
    let target = if dot_git.is_dir() { Some(dot_git.to_owned()) } else { from_gitdir_file(dot_git).ok() };
    target.and_then(|target| target.canonicalize().ok()).ok_or_else(|| {
        Error::failed(format!("{} does not point to an existing git directory", dot_git.display()))
            .with_hint("if the repository has moved, run `git internos worktree repair` in its primary checkout")
    })
}
