//! Recognizes a tracked file that its directory lists in another letter case or Unicode normalization form.

use std::collections::HashMap;
use std::path::Path;

use gix::index::State;

use crate::git::repo::group_children;
use crate::git::{BStr, BString, ByteSlice, PathFolding, as_path};

/// Removes from `untracked_paths` the other spellings of tracked paths. Unlike git, it also requires the same inode: on
/// a filesystem that distinguishes the spellings, the untracked path is a file of its own.
pub(super) fn remove_aliases(root: &Path, index: &State, folding: PathFolding, untracked_paths: &mut Vec<BString>) {
    if folding == PathFolding::default() {
        return;
    }
    let fold_name = |name: &[u8]| folding.fold(&name.to_str_lossy()).into_owned();
    let read_identity =
        |path: &[u8]| rustix::fs::lstat(root.join(as_path(path))).ok().map(|stat| (stat.st_dev, stat.st_ino));
    let mut names_by_directory: HashMap<Vec<u8>, HashMap<String, &BStr>> = HashMap::new();
    untracked_paths.retain(|path| {
        let (prefix, name) = path.split_at(path.rfind_byte(b'/').map_or(0, |offset| offset + 1));
        let tracked_names = names_by_directory.entry(prefix.to_owned()).or_insert_with(|| {
            let entries = index.prefixed_entries(prefix.as_bstr()).unwrap_or_default();
            group_children(index, prefix.len(), entries).map(|child| (fold_name(child.name), child.name)).collect()
        });
        // An equal name is a file that has replaced a tracked directory.
        let Some(tracked_name) = tracked_names.get(&fold_name(name)).filter(|tracked_name| **tracked_name != name)
        else {
            return true;
        };
        read_identity(path).is_none_or(|identity| Some(identity) != read_identity(&[prefix, tracked_name].concat()))
    });
}
