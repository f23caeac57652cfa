//! The files that `.worktreeinclude` copied into a worktree, while it is in the trash and when it is restored.
//!
//! They are kept because the originals may change, and are never hard-linked to the originals, which can be edited in
//! place.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::entry::{ENTRY_FILE, TrashEntry};
use super::size::LARGE_FILE_BYTES;
use crate::document::{Dir, file_tree, remove_tree};
use crate::error::Result;
use crate::git::Repo;
use crate::worktree::include;
use crate::worktree::metadata::WorktreeMetadata;
use crate::worktree::paths::get_trash_dir;

/// The large regular files among `copies` in `root`, with their link counts. Paths through a symlink are excluded.
fn list_large_copies<'a>(root: &Path, copies: &'a [PathBuf]) -> Vec<(&'a PathBuf, u64)> {
    let read_link_count = |copy: &Path| {
        let path = root.join(copy);
        let metadata = path
            .symlink_metadata()
            .ok()
            .filter(|file_metadata| file_metadata.is_file() && file_metadata.len() >= LARGE_FILE_BYTES)?;
        (!path.ancestors().take_while(|parent| *parent != root).any(Path::is_symlink)).then(|| metadata.nlink())
    };
    copies.iter().filter_map(|copy| Some((copy, read_link_count(copy)?))).collect()
}

/// Replaces each large copy in `entry` by a hard link to a copy in another entry with the same content, mode and
/// modification time.
pub fn deduplicate_copies(repo: &Repo, entry: &TrashEntry, copies: &[PathBuf]) -> Result<()> {
    let root = entry.get_files_dir(repo);
    let mut unshared_copies = list_large_copies(&root, copies);
    unshared_copies.retain(|(_, link_count)| *link_count == 1);
    if unshared_copies.is_empty() {
        return Ok(());
    }
    let trash = get_trash_dir(repo);
    // `unshare_copies` acquires the same lock, so no link is added to a file that a restore has already checked.
    let _lock = trash.lock()?;
    let other_entries =
        trash.list_subdirectories()?.into_iter().filter_map(|directory| TrashEntry::read(directory.path()));
    for other_entry in other_entries.filter(|other_entry| other_entry.id != entry.id) {
        let other_copies = WorktreeMetadata::read(&other_entry.get_git_dir(repo)).copies;
        let other_root = other_entry.get_files_dir(repo);
        for (copy, _) in list_large_copies(&other_root, &other_copies) {
            let Some(index) = unshared_copies.iter().position(|(own_copy, _)| *own_copy == copy) else { continue };
            let (path, candidate) = (root.join(copy), other_root.join(copy));
            let staging_path = entry.get_dir(repo).join("link");
            let read_mtime = |file: &Path| file.metadata().and_then(|metadata| metadata.modified()).ok();
            if read_mtime(&path) == read_mtime(&candidate)
                && file_tree::is_identical(&path, &candidate).unwrap_or(false)
                && std::fs::hard_link(&candidate, &staging_path).is_ok()
            {
                let _ = std::fs::rename(&staging_path, &path);
                remove_tree(&staging_path)?;
                unshared_copies.swap_remove(index);
            }
        }
        if unshared_copies.is_empty() {
            break;
        }
    }
    Ok(())
}

/// Gives each large copy in the restored `root` its own inode, so that editing it changes no trash entry.
pub fn unshare_copies(repo: &Repo, entry: &TrashEntry, root: &Path, copies: &[PathBuf]) -> Result<()> {
    let trash = get_trash_dir(repo);
    let _lock = trash.lock()?;
    // A file with several links was moved by rename, so the entry's directory is on the same filesystem.
    let staging_path = entry.get_dir(repo).join("link");
    let mut shared_copies = list_large_copies(root, copies).into_iter().filter(|(_, link_count)| *link_count > 1);
    shared_copies
        .try_for_each(|(copy, _)| file_tree::copy_atomically(&root.join(copy), &staging_path, &root.join(copy)))
}

/// Copies the unchanged originals again for an `entry` without `keeps_copies`, whose removal deleted the copies that
/// equaled their originals. Returns the copies that `checkout` still lacks.
pub fn recreate_copies(repo: &Repo, entry: &TrashEntry, checkout: &Repo, copies: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let root = checkout.require_work_dir()?;
    if let Some(source) = include::find_source_checkout(repo)? {
        let source_root = source.require_work_dir()?;
        let is_after_removal = |seconds, nanoseconds: i64| {
            Timestamp::new(seconds, nanoseconds as i32).map_or(true, |time| time > entry.removed_at)
        };
        // A renamed file keeps its mtime but gets a new ctime. Every file of a copied repository also has a new ctime.
        let is_unchanged = |metadata: std::fs::Metadata| {
            !is_after_removal(metadata.mtime(), metadata.mtime_nsec())
                && (entry.common_dir != repo.common_dir || !is_after_removal(metadata.ctime(), metadata.ctime_nsec()))
        };
        let mut unchanged_copies = copies.to_vec();
        unchanged_copies.retain(|copy| source_root.join(copy).symlink_metadata().is_ok_and(is_unchanged));
        // A restore that was killed while copying leaves a prefix of the original, newer than every kept file.
        let saved_at = entry.get_dir(repo).join(ENTRY_FILE).metadata().and_then(|file| file.modified());
        for copy in unchanged_copies
            .iter()
            .filter(|copy| Dir::from_root(root).resolve_child(copy.parent().unwrap_or(copy)).is_ok())
        {
            let path = root.join(copy);
            let is_new = path
                .symlink_metadata()
                .and_then(|file| file.modified())
                .is_ok_and(|time| saved_at.as_ref().is_ok_and(|saved_at| time > *saved_at));
            if is_new && file_tree::is_truncated_copy(&path, &source_root.join(copy)).unwrap_or(false) {
                remove_tree(&path)?;
            }
        }
        include::copy_included_files(source_root, checkout, &unchanged_copies)?;
    }
    Ok(copies.iter().filter(|copy| !file_tree::path_exists(&root.join(copy))).cloned().collect())
}
