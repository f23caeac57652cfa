//! Lexical operations on paths and file names. Nothing here accesses the file system.

use std::path::{Component, Path, PathBuf};

use serde::{Serialize, Serializer};

/// Displays `path` relative to `cwd` if it is below `cwd`, else unchanged.
pub fn display_relative<'a>(path: &'a Path, cwd: &Path) -> std::path::Display<'a> {
    path.strip_prefix(cwd).unwrap_or(path).display()
}

/// The relative path from the directory `from` to `to`, which stays valid if the whole project is moved.
pub fn compute_relative_path(from: &Path, to: &Path) -> PathBuf {
    let common_count = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    from.iter().skip(common_count).map(|_| "..".as_ref()).chain(to.iter().skip(common_count)).collect()
}

/// Whether `name` ends in `.md`, in any letter case, and is not hidden.
pub fn is_markdown(name: &str) -> bool {
    !name.starts_with('.') && name.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("md"))
}

/// Resolves each `..` in `path` lexically, ignoring symlinks.
pub fn normalize_lexically(path: &Path) -> PathBuf {
    let mut normalized_path = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            normalized_path.pop();
        } else {
            normalized_path.push(component);
        }
    }
    normalized_path
}

/// The ignore pattern for exactly this relative path.
pub fn build_ignore_pattern(path: &Path) -> String {
    let mut pattern = String::from("/");
    for c in path.to_string_lossy().trim_end_matches('/').chars() {
        match c {
            '\\' | '*' | '?' | '[' | ' ' => pattern.extend(['\\', c]),
            '\n' | '\r' => pattern.push('?'),
            _ => pattern.push(c),
        }
    }
    pattern
}

/// For `#[serde(serialize_with)]`. JSON cannot represent a non-UTF-8 path, which must not fail the whole result.
pub fn serialize_lossy<S: Serializer>(paths: &impl LossyPath, serializer: S) -> Result<S::Ok, S::Error> {
    paths.as_text().serialize(serializer)
}

/// A path, an optional path or a list of paths.
pub trait LossyPath {
    fn as_text(&self) -> impl Serialize;
}

impl LossyPath for &Path {
    fn as_text(&self) -> impl Serialize {
        self.to_string_lossy()
    }
}

impl LossyPath for PathBuf {
    fn as_text(&self) -> impl Serialize {
        self.to_string_lossy()
    }
}

impl LossyPath for Option<PathBuf> {
    fn as_text(&self) -> impl Serialize {
        self.as_ref().map(LossyPath::as_text)
    }
}

impl LossyPath for Vec<PathBuf> {
    fn as_text(&self) -> impl Serialize {
        self.iter().map(LossyPath::as_text).collect::<Vec<_>>()
    }
}
