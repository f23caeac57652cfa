//! Claim keys that name a position in a file, such as `src/a.rs:10`. A claim always covers the whole file.

use std::path::Path;

use crate::git::{self, Repo};

/// Every split of `key` into a path and a suffix that starts with `:` or `#`, longest path first.
fn list_splits(key: &str) -> impl Iterator<Item = (&str, &str)> {
    let splits = key.rmatch_indices([':', '#']).map(|(index, _)| key.split_at(index));
    splits.filter(|(path, suffix)| !path.is_empty() && !suffix.contains('/'))
}

/// Whether `suffix` has the form `:10`, `:10:5`, `:10-20`, `:10,20`, `#L10` or `#L10C5-L20`.
fn is_line_suffix(suffix: &str) -> bool {
    let position = suffix.strip_prefix("#L").or_else(|| suffix.strip_prefix(":L")).or_else(|| suffix.strip_prefix(':'));
    position.is_some_and(|position| {
        position.starts_with(|c: char| c.is_ascii_digit())
            && position.chars().all(|c| c.is_ascii_digit() || ":-,+LC".contains(c))
    })
}

/// The part of `key` before a line suffix, whether or not such a file exists.
pub(super) fn strip_line_suffix(key: &str) -> Option<&str> {
    list_splits(key).filter(|(_, suffix)| is_line_suffix(suffix)).last().map(|(path, _)| path)
}

/// The existing file whose path, relative to `base_dir`, is followed by a suffix in `key`.
pub(super) fn split_at_existing_file<'a>(base_dir: &Path, key: &'a str) -> Option<(&'a str, &'a str)> {
    list_splits(key).find(|(path, _)| base_dir.join(path).is_file())
}

/// The file in which `key` names a position. Returns `None` if `key` is itself a path, or a label.
pub(super) fn find_file<'a>(base_dir: &Path, key: &'a str) -> Option<&'a str> {
    if !key.contains([':', '#']) || base_dir.join(key).symlink_metadata().is_ok() {
        return None;
    }
    if let Some((path, suffix)) = split_at_existing_file(base_dir, key) {
        // `deploy:staging` is a label even if a script named `deploy` exists.
        let is_label = !path.contains(['/', '.']) && suffix.starts_with(':') && !is_line_suffix(suffix);
        return (!is_label).then_some(path);
    }
    strip_line_suffix(key).filter(|path| !path.contains(':') && is_new_file_name(base_dir, Path::new(path)))
}

/// Whether the nonexistent `path` has a directory part or the extension of a tracked file, unlike `host.example`.
fn is_new_file_name(base_dir: &Path, path: &Path) -> bool {
    let is_tracked_extension = |extension| {
        let index = Repo::discover(base_dir).ok().flatten().and_then(|repo| repo.read_index().ok());
        index.is_some_and(|index| {
            index.iter_entries().any(|(tracked_path, _)| git::as_path(tracked_path).extension() == Some(extension))
        })
    };
    path.components().count() > 1 || path.extension().is_some_and(is_tracked_extension)
}
