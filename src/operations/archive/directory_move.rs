//! Moves a directory so that tracked files stay tracked and ignored files stay ignored.

use std::path::{Path, PathBuf};

use crate::document::Dir;
use crate::document::paths::build_ignore_pattern;
use crate::error::{Error, PathContext, Result};
use crate::git::{self, Repo};
use crate::text::format_truncated_list;

/// A move that has been validated but not yet performed.
pub(super) struct DirectoryMove {
    pub source: PathBuf,
    pub destination: PathBuf,
    /// The checkout that tracks files in the directory.
    tracking_repo: Option<Repo>,
    /// Paths inside the directory that git ignores under `source` but would not ignore under `destination`.
    unignored_paths: Vec<PathBuf>,
}

impl DirectoryMove {
    /// Plans to move `source` into `archive`, with a numeric suffix if its name exists there.
    pub fn plan(source: &Path, archive: &Dir) -> Result<Self> {
        if source.is_symlink() {
            return Err(Error::refused(format!("{} is a symbolic link, expected a directory", source.display()))
                .with_hint("move or delete the link manually"));
        }
        let name = Dir::from_root(source).get_name();
        let names = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}-{number}")));
        let mut candidates = names.map(|name| archive.path().join(name));
        let destination =
            candidates.find(|candidate| candidate.symlink_metadata().is_err()).expect("the range is unbounded");
        let directory_move =
            Self { source: source.to_owned(), destination, tracking_repo: None, unignored_paths: Vec::new() };
        let Some(repo) = Repo::discover(source.parent().unwrap_or(source))?.filter(|repo| repo.work_dir.is_some())
        else {
            return Ok(directory_move);
        };
        let (tracked_paths, ignored_paths) = (repo.list_tracked_files(source)?, repo.list_ignored_paths(source)?);
        let destination_paths: Vec<_> =
            tracked_paths.iter().chain(&ignored_paths).map(|path| directory_move.map_to_destination(path)).collect();
        let ignored_at_destination = repo.match_ignore_rules(&destination_paths)?;
        // A tracked file that already matches an ignore rule does not block the move.
        let ignored_at_source = repo.match_ignore_rules(&tracked_paths)?;
        let becomes_ignored = |path: &&PathBuf| {
            ignored_at_destination.contains(&directory_move.map_to_destination(path))
                && !ignored_at_source.contains(*path)
        };
        let newly_ignored_paths: Vec<_> =
            tracked_paths.iter().filter(becomes_ignored).filter_map(|path| path.strip_prefix(source).ok()).collect();
        if !newly_ignored_paths.is_empty() {
            let pattern = build_ignore_pattern(repo.to_relative_path(archive.path()).unwrap_or(archive.path()));
            let files = format_truncated_list(newly_ignored_paths.iter().map(|path| path.display()));
            return Err(Error::refused(format!(
                "git would ignore these tracked files in {}: {files}",
                directory_move.destination.display()
            ))
            .with_hint(format!(
                "add the lines `!{pattern}/` and `!{pattern}/**` to {}/.gitignore",
                repo.require_work_dir()?.display()
            )));
        }
        let unignored_paths = ignored_paths
            .iter()
            .filter(|path| !ignored_at_destination.contains(&directory_move.map_to_destination(path)));
        let unignored_paths =
            unignored_paths.filter_map(|path| Some(path.strip_prefix(source).ok()?.to_owned())).collect();
        Ok(Self { unignored_paths, tracking_repo: (!tracked_paths.is_empty()).then_some(repo), ..directory_move })
    }

    /// Maps `path` to its location after the move, preserving the trailing slash that marks a directory for git.
    fn map_to_destination(&self, path: &Path) -> PathBuf {
        let relative_path = path.strip_prefix(&self.source).unwrap_or(Path::new(""));
        let new_path: PathBuf = self.destination.iter().chain(relative_path).collect();
        if path.is_dir() && !path.is_symlink() && path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            new_path.join("")
        } else {
            new_path
        }
    }

    /// Performs the move. Writes the ignore rules first, so that ignored files stay ignored if the process is killed.
    pub fn execute(&self) -> Result<()> {
        let (source, archive) =
            (Dir::from_root(&self.source), Dir::from_root(self.destination.parent().unwrap_or(&self.destination)));
        archive.create()?;
        // A writer that blocks on these locks finds the directory missing once it acquires them.
        let home_lock = self.tracking_repo.as_ref().map(|home| home.get_home_lock_dir());
        let _locks = (home_lock.as_ref().map(Dir::lock).transpose()?, source.lock()?);
        if self.unignored_paths.iter().any(|path| path.as_os_str().is_empty()) {
            // The directory itself must be ignored. Its own .gitignore may be an allowlist or belong to a nested
            // repository, so add the rule in `archive`.
            add_ignore_rules(&archive, &[Dir::from_root(&self.destination).get_name().into()])?;
        } else {
            add_ignore_rules(&source, &self.unignored_paths)?;
        }
        match &self.tracking_repo {
            Some(repo) => git::state_commit::move_tracked_directory(repo, &self.source, &self.destination),
            None => std::fs::rename(&self.source, &self.destination).with_path("move", &self.source),
        }
    }

    /// Whether git tracks files in the directory, so that the move is staged.
    pub fn is_tracked(&self) -> bool {
        self.tracking_repo.is_some()
    }
}

/// Adds a rule for each of the relative `paths` that the .gitignore of `dir` does not list.
fn add_ignore_rules(dir: &Dir, paths: &[PathBuf]) -> Result<()> {
    let existing_rules = dir.read(".gitignore").ok().flatten().unwrap_or_default();
    let rules = paths
        .iter()
        .map(|path| build_ignore_pattern(path))
        .filter(|rule| existing_rules.lines().all(|line| line != rule));
    let rules: String = rules.map(|rule| rule + "\n").collect();
    if rules.is_empty() { Ok(()) } else { dir.append(".gitignore", "", &rules) }
}
