//! Ignore rules.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use gix::worktree::stack::state::ignore::Source;

use super::Repo;
use super::index::Index;
use crate::document::Dir;
use crate::document::paths::build_ignore_pattern;
use crate::error::{Error, Result};
use crate::git::command::{build_literal_pathspec, join_with_nul, split_records};
use crate::git::{ByteSlice, as_bytes, as_path};

/// Whether a path is a directory. Ignore patterns with a trailing slash match only directories.
#[derive(Clone, Copy)]
pub(in crate::git) enum PathKind {
    File,
    Directory,
}

impl From<std::fs::FileType> for PathKind {
    fn from(file_type: std::fs::FileType) -> Self {
        if file_type.is_dir() { Self::Directory } else { Self::File }
    }
}

/// A checkout's ignore rules. Queries are fastest in path order.
pub(in crate::git) struct IgnoreMatcher<'a> {
    stack: gix::AttributeStack<'a>,
    precomposes_unicode: bool,
}

impl IgnoreMatcher<'_> {
    pub fn matches(&mut self, relative_path: &Path, kind: PathKind) -> Result<bool> {
        let mode = match kind {
            PathKind::File => gix::index::entry::Mode::FILE,
            PathKind::Directory => gix::index::entry::Mode::DIR,
        };
        let path = relative_path.into();
        let path = if self.precomposes_unicode { gix::utils::str::precompose_path(path) } else { path };
        Ok(self.stack.at_path(path, Some(mode))?.is_excluded())
    }
}

impl Repo {
    pub(in crate::git) fn build_ignore_matcher(&self, index: &Index) -> Result<IgnoreMatcher<'_>> {
        Ok(IgnoreMatcher {
            stack: self.get_gix()?.excludes(&index.0, None, Source::WorktreeThenIdMappingIfNotSkipped)?,
            // Git precomposes the names that it lists only on macOS.
            precomposes_unicode: cfg!(target_os = "macos") && self.read_path_folding()?.precomposes_unicode,
        })
    }

    /// Whether `git add` would ignore the absolute `path`, which need not exist.
    pub fn is_ignored(&self, path: &Path) -> Result<bool> {
        let Some(relative_path) = self.to_relative_path(path) else { return Ok(false) };
        let index = self.read_index()?;
        let kind = if path.is_dir() { PathKind::Directory } else { PathKind::File };
        Ok(!index.is_tracked(as_bytes(relative_path))
            && self.build_ignore_matcher(&index)?.matches(relative_path, kind)?)
    }

    /// The subset of `paths`, files relative to the checkout's root, that the ignore rules match.
    pub fn filter_ignored_paths(&self, paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        self.filter_ignored_as(paths, PathKind::File)
    }

    /// As [`Self::filter_ignored_paths`], for directories.
    pub fn filter_ignored_directories(&self, paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        self.filter_ignored_as(paths, PathKind::Directory)
    }

    fn filter_ignored_as(&self, paths: Vec<PathBuf>, kind: PathKind) -> Result<Vec<PathBuf>> {
        let index = self.read_index()?;
        let mut matcher = self.build_ignore_matcher(&index)?;
        let mut ignored_paths = Vec::new();
        for path in paths {
            if matcher.matches(&path, kind)? {
                ignored_paths.push(path);
            }
        }
        Ok(ignored_paths)
    }

    /// The subset of the absolute `paths` that the ignore rules match, tracked or not. The paths need not exist.
    pub fn match_ignore_rules(&self, paths: &[PathBuf]) -> Result<HashSet<PathBuf>> {
        let mut command =
            self.build_command().args(["check-ignore", "--no-index", "-z", "--stdin"]).with_input(join_with_nul(paths));
        let output = command.capture_output()?;
        if !matches!(output.status.code(), Some(0 | 1)) {
            return Err(command.build_error(&output));
        }
        Ok(split_records(&output.stdout).map(|path| as_path(path).to_owned()).collect())
    }

    /// The subset of the relative `paths` whose last matching ignore rule is a negation (`!PATTERN`). A path that git
    /// rejects, such as one in a submodule, ends the check.
    pub fn match_negated_ignore_rules(&self, paths: &[&PathBuf]) -> Result<Vec<PathBuf>> {
        let command = self.build_command().args(["check-ignore", "--verbose", "-z", "--stdin"]);
        let stdout = command.with_input(join_with_nul(paths)).capture_output()?.stdout;
        let fields: Vec<&[u8]> = stdout.split(|byte| *byte == 0).collect();
        let matches = fields.as_chunks().0.iter().map(|&[_source, _line_number, pattern, path]| (pattern, path));
        Ok(matches.filter(|(pattern, _)| pattern.starts_with(b"!")).map(|(_, path)| as_path(path).to_owned()).collect())
    }

    /// The absolute paths of the ignored files and directories below `dir`.
    pub fn list_ignored_paths(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        self.list_files(dir, &["--others", "--ignored", "--exclude-standard", "--directory"])
    }

    /// The relative paths of the untracked files that match `pattern_file`, a file in gitignore syntax in the root.
    pub fn list_untracked_matches(&self, pattern_file: &str) -> Result<Vec<PathBuf>> {
        self.list_untracked_files(&["--ignored".into(), format!("--exclude-from={pattern_file}").into()])
    }

    /// The relative paths of the untracked files below `dir`, ignored or not.
    pub fn list_untracked_paths_below(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        self.list_untracked_files(&["--".into(), build_literal_pathspec(dir)])
    }

    /// The relative paths of the untracked directories that match `pattern_file` as a whole.
    pub fn list_untracked_directory_matches(&self, pattern_file: &str) -> Result<Vec<PathBuf>> {
        let command = self.build_command().args(["ls-files", "-z", "--others", "--ignored", "--directory"]);
        let stdout = command.arg(format!("--exclude-from={pattern_file}")).run()?;
        Ok(split_records(&stdout).filter_map(|name| Some(as_path(name.strip_suffix(b"/")?).to_owned())).collect())
    }

    fn list_untracked_files(&self, arguments: &[std::ffi::OsString]) -> Result<Vec<PathBuf>> {
        let stdout = self.build_command().args(["ls-files", "-z", "--others"]).args(arguments).run()?;
        // A name with a trailing slash is a nested repository.
        Ok(split_records(&stdout).filter(|name| !name.ends_with(b"/")).map(|name| as_path(name).to_owned()).collect())
    }

    /// Excludes the absolute path `dir` from `git status` through `info/exclude`, which is not tracked.
    pub fn exclude_directory(&self, dir: &Path) -> Result<()> {
        let Some(relative_path) = self.to_relative_path(dir) else { return Ok(()) };
        let Some(relative_path) = relative_path.to_str().filter(|text| !text.contains('\n')) else {
            return Err(Error::failed(format!(
                "cannot add {} to info/exclude: the path contains a newline or invalid UTF-8",
                dir.display()
            ))
            .with_hint("rename the directory"));
        };
        let pattern = build_ignore_pattern(Path::new(relative_path)) + "/";
        let info_dir = Dir::from_root(self.common_dir.join("info"));
        let is_listed = || {
            Ok::<_, Error>(
                info_dir
                    .read_bytes("exclude")?
                    .is_some_and(|rules| ByteSlice::lines(&*rules).any(|rule| rule == pattern.as_bytes())),
            )
        };
        if !is_listed()? {
            let lock = info_dir.lock()?;
            if !is_listed()? {
                lock.append("exclude", "", &format!("{pattern}\n"))?;
            }
        }
        Ok(())
    }
}
