//! One checkout of a repository, opened lazily with gix. Each submodule adds the basic operations on one kind of data.

mod commits;
mod config;
mod diff;
mod head;
mod ignore;
mod index;
mod objects;
mod refs;
mod remotes;

use std::cell::OnceCell;
use std::ops::Deref;
use std::path::Path;

pub use self::commits::{Author, Commit, CommitMetadata, MessageParts};
pub use self::diff::PathChange;
pub use self::head::{GitOperation, Head};
pub(super) use self::ignore::IgnoreMatcher;
pub use self::index::Index;
pub(super) use self::index::{IndexChild, group_children};
pub use self::objects::TreeEntry;
pub(super) use self::objects::check_depth;
pub use self::refs::ReflogEntry;
pub use self::remotes::Upstream;
use super::RepoPaths;
use super::command::GitCommand;
use crate::error::{Error, Result};

/// A handle to one checkout. It is cheap to clone, and each thread needs its own clone.
#[derive(Clone, Debug)]
pub struct Repo {
    paths: RepoPaths,
    gix: OnceCell<gix::Repository>,
}

impl Deref for Repo {
    type Target = RepoPaths;

    fn deref(&self) -> &RepoPaths {
        &self.paths
    }
}

impl From<RepoPaths> for Repo {
    fn from(paths: RepoPaths) -> Self {
        Self { paths, gix: OnceCell::new() }
    }
}

impl Repo {
    /// The innermost repository that contains the canonical path `start`.
    pub fn discover(start: &Path) -> Result<Option<Self>> {
        Ok(RepoPaths::discover(start)?.map(Self::from))
    }

    /// The checkout's root, or an error in a bare repository.
    pub fn require_work_dir(&self) -> Result<&Path> {
        self.work_dir.as_deref().ok_or_else(|| {
            Error::failed(format!("{} is a bare repository", self.git_dir.display()))
                .with_hint("run this in one of its worktrees")
        })
    }

    /// `path` relative to the root of this checkout, or `None` if it is not below the root.
    pub fn to_relative_path<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.strip_prefix(self.work_dir.as_ref()?).ok().filter(|relative_path| *relative_path != Path::new(""))
    }

    /// Clones this handle and adds an object cache, for operations that read the same trees repeatedly.
    pub fn with_object_cache(&self) -> Result<Self> {
        let mut repo = self.get_gix()?.clone();
        repo.object_cache_size(8 << 20);
        Ok(Self { paths: self.paths.clone(), gix: repo.into() })
    }

    /// A git command that acts on this checkout.
    pub(super) fn build_command(&self) -> GitCommand {
        match &self.work_dir {
            Some(dir) if dir.join(".git").exists() => GitCommand::in_dir(dir),
            Some(dir) if dir.is_dir() => {
                GitCommand::in_dir(dir).env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", dir)
            }
            _ => GitCommand::in_dir(&self.git_dir).env("GIT_DIR", &self.git_dir),
        }
    }

    pub(super) fn get_gix(&self) -> Result<&gix::Repository> {
        if let Some(repo) = self.gix.get() {
            return Ok(repo);
        }
        let repo = self.open_gix(gix::open::Permissions::default())?;
        Ok(self.gix.get_or_init(|| repo))
    }
}
