//! Checks out the files of a worktree on all cores. Git writes only the files that need a filter program, an encoding
//! or `ident`, and the whole tree if it is sparse or partial.

mod conversion;
mod delta;
mod pack_reader;
mod tree_walk;
mod writer;

use std::fs;
use std::path::Path;

use gix::index::State;
use gix::index::extension::Tree as CachedTree;
use gix::worktree::stack::state::attributes::Source;

use self::writer::FileWriter;
use super::command::join_with_nul;
use super::{BString, ObjectId, Repo, as_path};
use crate::document::sharing;
use crate::error::{ErrorKind, PathContext, Result};

/// A checkout that lacks its index file and the files that git must convert.
struct PendingCheckout {
    index: State,
    cached_tree: CachedTree,
    /// The positions in `index` of the files that git must write.
    delegated_positions: Vec<usize>,
}

/// Checks out `commit`, which must be HEAD, into the worktree `repo`, which must be empty.
pub fn populate_worktree(repo: &Repo, commit: ObjectId) -> Result<()> {
    let result = match write_files(repo, commit) {
        Ok(Some(checkout)) => checkout.finish(repo),
        Err(error) if error.kind == ErrorKind::DiskFull => Err(error),
        // After any other failure, such as a collision of two paths, git either succeeds or reports the cause.
        Ok(None) | Err(_) => {
            let workers = repo.read_config("checkout.workers")?.unwrap_or_else(|| "0".to_owned());
            let git = repo.build_command().args(["-c", &format!("checkout.workers={workers}")]);
            git.args(["reset", "--hard", "--quiet", "--no-recurse-submodules"]).run().map(drop)
        }
    };
    result.map_err(|error| {
        // Git does not always report the cause of a failed write.
        let is_full = |dir| fs2::available_space(dir).is_ok_and(|free_bytes| free_bytes < 1 << 20);
        if repo.work_dir.as_ref().is_some_and(is_full) { error.into_disk_full() } else { error }
    })
}

/// Returns `None` if git must do the whole checkout.
fn write_files(repo: &Repo, commit: ObjectId) -> Result<Option<PendingCheckout>> {
    if repo.uses_reftable()
        || repo.is_partial_clone()?
        || repo.read_config_flag("core.sparseCheckout")? == Some(true)
        || repo.has_attribute_tree()?
    {
        return Ok(None);
    }
    let paths = (**repo).clone();
    let (walk_result, gix_repo) = std::thread::scope(|scope| {
        // With `git_binary`, gix runs git for the path of the system config, so open it during the walk.
        let mut permissions = gix::open::Permissions::default();
        permissions.config.git_binary = true;
        let opener = scope.spawn(move || paths.open_gix(permissions));
        let walk_result = tree_walk::create_directories(repo, commit);
        (walk_result, opener.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let ((mut index, cached_tree), mut gix_repo) = (walk_result?, gix_repo?);
    // Share the object store, so that no pack is mapped twice.
    gix_repo.objects = repo.get_gix()?.objects.clone();
    let options = gix_repo.checkout_options(Source::IdMapping)?;
    let writer = FileWriter::new(repo.require_work_dir()?, &index, &options)?;
    let Some(outcome) = writer.write_files(gix_repo)? else { return Ok(None) };
    for (position, stat) in outcome.stats {
        index.entries_mut()[position].stat = stat;
    }
    Ok(Some(PendingCheckout { index, cached_tree, delegated_positions: outcome.delegated_positions }))
}

impl PendingCheckout {
    /// Git runs last, because a filter may need tracked files such as `.lfsconfig` or its own script.
    fn finish(mut self, repo: &Repo) -> Result<()> {
        self.write_index(repo)?;
        if self.delegated_positions.is_empty() {
            return Ok(());
        }
        let get_path = |position: &usize| as_path(self.index.entries()[*position].path(&self.index)).to_owned();
        let paths: Vec<_> = self.delegated_positions.iter().map(get_path).collect();
        // With `--index`, git would hash every file that was written in the same second as the index.
        let git = repo.build_command().args(["checkout-index", "--force", "-z", "--stdin"]);
        git.with_input(join_with_nul(&paths)).run()?;
        for (position, path) in self.delegated_positions.iter().zip(paths) {
            let path = repo.require_work_dir()?.join(path);
            let stat = rustix::fs::lstat(&path).with_path("read", &path)?;
            self.index.entries_mut()[*position].stat = writer::to_index_stat(&stat);
        }
        self.write_index(repo)
    }

    /// Writes the index with git's cache-tree extension, which gix cannot add. Without it, every later status would
    /// read all trees.
    fn write_index(&self, repo: &Repo) -> Result<()> {
        let path: &Path = &repo.git_dir.join("index");
        let mut bytes = Vec::new();
        self.index.write_to(
            &mut bytes,
            gix::index::write::Options { extensions: gix::index::write::Extensions::None, ..Default::default() },
        )?;
        self.cached_tree.write_to(&mut bytes).with_path("write", path)?;
        let mut hasher = gix::hash::hasher(self.index.object_hash());
        hasher.update(&bytes);
        bytes.extend(hasher.try_finalize()?.as_bytes());
        fs::write(path, bytes).and_then(|()| sharing::share_path(path)).with_path("write", path)
    }
}

/// The paths in the index that are expected in the working tree but missing.
pub fn list_missing_files(repo: &Repo) -> Result<Vec<BString>> {
    let (root, index) = (repo.require_work_dir()?, repo.read_index()?);
    let flags = gix::index::entry::Flags::SKIP_WORKTREE | gix::index::entry::Flags::INTENT_TO_ADD;
    let expected_entries =
        index.0.entries().iter().filter(|entry| entry.stage_raw() == 0 && !entry.flags.intersects(flags));
    let paths = expected_entries.map(|entry| entry.path(&index.0));
    Ok(paths.filter(|path| root.join(as_path(path)).symlink_metadata().is_err()).map(ToOwned::to_owned).collect())
}

/// Checks out the NUL-terminated `paths` from the index, applying git's filters.
pub fn check_out_files(repo: &Repo, paths: Vec<u8>) -> Result<()> {
    let git = repo.build_command().args([
        "-c",
        "checkout.workers=0",
        "checkout-index",
        "--force",
        "--index",
        "-z",
        "--stdin",
    ]);
    git.with_input(paths).run().map(drop)
}
