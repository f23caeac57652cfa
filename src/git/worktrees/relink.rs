//! Reconnecting worktree entries and their directories after the repository was moved or copied.
//!
//! `git worktree repair` follows the stored paths, so in a copy it rewrites the links of the original. This module
//! writes only an entry of this repository and a directory that no other repository's entry refers to.

use std::fs;
use std::path::{Path, PathBuf};

use gix::discover::path::from_gitdir_file;

use super::WorktreeEntry;
use crate::document::paths::{compute_relative_path, normalize_lexically};
use crate::document::sharing;
use crate::error::{Error, PathContext, Result};
use crate::git::paths::{is_checkout_of, is_same_file, read_registered_path};
use crate::git::submodules::relink_submodules;
use crate::git::{RepoPaths, as_bytes};
use crate::text::quote_for_shell;

impl WorktreeEntry {
    /// Whether `path` is a linked worktree of another repository, as it is in a copy of that repository. It is also
    /// true if the link is broken and [`Self::may_belong_to_original`] is true.
    pub fn is_foreign(&self) -> bool {
        match RepoPaths::from_dir(&self.path) {
            Ok(Some(paths)) => paths.is_linked() && paths.common_dir != self.common_dir,
            _ => self.may_belong_to_original(),
        }
    }

    /// Whether `directory` can be linked to this entry: this entry's worktree is missing, `directory` links to an entry
    /// with the same id, and that entry does not register `directory` in another repository.
    pub fn can_adopt(&self, directory: &Path) -> bool {
        let Some(target) = read_link_target(directory) else { return false };
        let is_used_elsewhere = || {
            let target = target.canonicalize().ok().filter(|target| *target != self.git_dir);
            target.and_then(|target| read_registered_path(&target)).is_some_and(|path| is_same_file(&path, directory))
        };
        target.iter().rev().take(2).eq(self.git_dir.iter().rev().take(2)) && !self.is_present() && !is_used_elsewhere()
    }

    /// The directory that was moved or copied along with this entry. Its path relative to this entry equals that of
    /// `path` relative to the old entry, which the directory's `.git` file still names.
    pub fn find_relocated_path(&self) -> Option<PathBuf> {
        if self.is_present() {
            return None;
        }
        let list_suffixes = || self.path.ancestors().skip(1).filter_map(|prefix| self.path.strip_prefix(prefix).ok());
        let mut candidates =
            self.common_dir.ancestors().flat_map(|base| list_suffixes().map(|suffix| base.join(suffix)));
        candidates.find(|candidate| {
            read_link_target(candidate).is_some_and(|target| {
                compute_relative_path(&target, &self.path) == compute_relative_path(&self.git_dir, candidate)
            }) && self.can_adopt(candidate)
                && (*candidate != self.path || !self.may_belong_to_original())
        })
    }

    /// Links this entry and `directory` to each other. [`Self::can_adopt`] must be true for `directory`.
    pub fn relink(&self, directory: &Path) -> Result<()> {
        Self { path: directory.to_owned(), ..self.clone() }.link(directory)
    }

    /// Links the entry and the checkout, which is currently in `checkout_dir`, to each other, and likewise its
    /// submodules. Correct links of the entry are not rewritten.
    pub fn link(&self, checkout_dir: &Path) -> Result<()> {
        let (dot_git_file, gitdir_file) = (checkout_dir.join(".git"), self.git_dir.join("gitdir"));
        let write_link = |file: &Path, prefix: &[u8], target: &Path| {
            // Write by rename: `git worktree prune` deletes an entry whose `gitdir` is empty, and `cp -al` shares
            // inodes. The fixed name lets the next run reuse the staging file of a killed run.
            let staging_path = file.with_added_extension("internos-link");
            fs::write(&staging_path, [prefix, as_bytes(target), b"\n"].concat())
                .and_then(|()| sharing::share_path(&staging_path))
                .and_then(|()| fs::rename(&staging_path, file))
                .with_path("write", file)
        };
        if !is_checkout_of(checkout_dir, &self.git_dir) {
            let was_relative = fs::read(&gitdir_file).is_ok_and(|link| !link.starts_with(b"/"));
            write_link(
                &dot_git_file,
                b"gitdir: ",
                &if was_relative { compute_relative_path(&self.path, &self.git_dir) } else { self.git_dir.clone() },
            )?;
        }
        if read_registered_path(&self.git_dir).as_ref() != Some(&self.path) {
            write_link(&gitdir_file, b"", &self.path.join(".git"))?;
        }
        if self.read_owner_record().is_some() {
            self.write_owner_record()?;
        }
        relink_submodules(&self.to_repo(), checkout_dir)
    }

    /// The hint for an entry whose worktree is not at `path`.
    pub fn format_repair_hint(&self) -> String {
        let repository = self.to_repo();
        match self.find_relocated_path() {
            Some(path) => {
                format!("the repository has moved or been copied; run `{}`", repository.format_repair_command(&path))
            }
            None => format!(
                "if it has moved, run `{}`; if not, `git internos worktree remove --force {}` \
                 removes this repository's entry",
                repository.format_repair_command(Path::new("NEW_PATH")),
                quote_for_shell(self.get_name())
            ),
        }
    }

    /// The error for an operation that would otherwise change the directory of an entry that [`Self::is_foreign`].
    pub(in crate::git) fn build_foreign_error(&self) -> Error {
        let (entry, path) = (self.git_dir.display(), self.path.display());
        Error::refused(format!(
            "the worktree entry {entry} points to {path}, which is a worktree of another repository"
        ))
        .with_hint(self.format_repair_hint())
    }
}

impl RepoPaths {
    /// The command that links the worktree at `path` to this repository again.
    pub fn format_repair_command(&self, path: &Path) -> String {
        format!("git -C {} internos worktree repair {}", quote_for_shell(self.get_top_dir()), quote_for_shell(path))
    }
}

/// The git directory that the `.git` file of `directory` points to. It need not exist.
pub(super) fn read_link_target(directory: &Path) -> Option<PathBuf> {
    from_gitdir_file(&directory.join(".git")).ok().map(|target| normalize_lexically(&target))
}
