//! Checks out the submodules of a new worktree from the repositories that another checkout has for them.

mod clone;
mod links;

use std::fmt;
use std::path::{Component, Path, PathBuf};

use rayon::prelude::*;

pub(super) use self::links::relink_submodules;
use super::{BString, EntryKind, ObjectId, Repo, RepoPaths, abbreviate_id, as_bytes, as_path, checkout};
use crate::diagnostic::{Diagnostic, Reason};
use crate::document::{file_tree, remove_tree};
use crate::error::{Error, PathContext, Result};
use crate::text::quote_for_shell;

/// A submodule whose directory stays empty, although the source checkout has it.
#[derive(Clone, Debug)]
pub struct SubmoduleWarning {
    /// The root of the checkout whose `.gitmodules` declares the submodule.
    superproject: PathBuf,
    /// Relative to `superproject`. `None` if `.gitmodules` cannot be read.
    path: Option<PathBuf>,
    cause: Error,
}

impl fmt::Display for SubmoduleWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => write!(f, "the submodule {} is not checked out: {}", path.display(), self.cause.message),
            None => write!(f, "no submodule is checked out: {}", self.cause.message),
        }
    }
}

impl Reason for SubmoduleWarning {
    fn get_code(&self) -> &'static str {
        "submodule-not-checked-out"
    }

    fn format_hint(&self, _program: &str) -> Option<String> {
        let pathspec = self.path.as_ref().map_or_default(|path| format!(" -- {}", quote_for_shell(path)));
        Some(format!(
            "run `git -C {} submodule update --init --recursive{pathspec}`",
            quote_for_shell(&self.superproject)
        ))
    }
}

/// A section of `.gitmodules`.
struct Submodule {
    name: BString,
    path: PathBuf,
}

/// Checks out in `target`, a new checkout of `commit`, each submodule that is checked out in `source`, at any depth.
/// No remote is contacted.
pub fn check_out_submodules(
    source: &RepoPaths,
    target: &RepoPaths,
    commit: ObjectId,
) -> Vec<Diagnostic<SubmoduleWarning>> {
    let (Some(source_root), Some(root)) = (&source.work_dir, &target.work_dir) else { return Vec::new() };
    let build_warnings =
        |path, cause| vec![Diagnostic::new(SubmoduleWarning { superproject: root.clone(), path, cause })];
    let submodules = match read_submodules(root) {
        Ok(submodules) if submodules.is_empty() => return Vec::new(),
        Ok(submodules) => submodules,
        Err(cause) => return build_warnings(None, cause),
    };
    let source_submodules = read_submodules(source_root).unwrap_or_default();
    let check_out = |repo: &mut Repo, submodule: &Submodule| {
        // A submodule keeps its name when it is moved.
        let source_submodule = source_submodules.iter().find(|other| other.name == submodule.name).unwrap_or(submodule);
        let source_dir = source_root.join(&source_submodule.path);
        if !file_tree::path_exists(&source_dir.join(".git")) {
            return Vec::new();
        }
        validate_submodule(submodule, &submodules)
            .and_then(|()| check_out_submodule(&source_dir, repo, commit, submodule))
            .unwrap_or_else(|cause| build_warnings(Some(submodule.path.clone()), cause))
    };
    submodules.par_iter().map_with(Repo::from(target.clone()), check_out).flatten().collect()
}

/// The submodules that the checkout at `root` declares. A path that leads outside it is skipped.
fn read_submodules(root: &Path) -> Result<Vec<Submodule>> {
    let file = root.join(".gitmodules");
    if !file.is_file() {
        return Ok(Vec::new());
    }
    let config = gix::config::File::from_path_no_includes(file, gix::config::Source::Api)?;
    let mut submodules: Vec<Submodule> = Vec::new();
    for section in config.sections_by_name("submodule").into_iter().flatten() {
        let (Some(name), Some(path)) = (section.header().subsection_name(), section.value("path")) else { continue };
        let path = as_path(&path).to_owned();
        // As in git, the last declaration of a name or a path wins.
        submodules.retain(|other| other.name != name && other.path != path);
        submodules.extend(is_descendant_path(&path).then(|| Submodule { name: name.to_owned(), path }));
    }
    Ok(submodules)
}

fn is_descendant_path(path: &Path) -> bool {
    path.file_name().is_some() && path.components().all(|component| matches!(component, Component::Normal(_)))
}

/// Rejects a name whose git dir would be outside `modules/`, or inside that of another of `submodules`.
fn validate_submodule(submodule: &Submodule, submodules: &[Submodule]) -> Result<()> {
    let fold_name = |submodule: &Submodule| as_path(&submodule.name.to_ascii_lowercase()).to_owned();
    let name = fold_name(submodule);
    if !is_descendant_path(&name) {
        return Err(Error::failed(format!("its name {} is not a path below modules/", submodule.name)));
    }
    match submodules.iter().find(|other| other.name != submodule.name && name.starts_with(fold_name(other))) {
        Some(other) => Err(Error::failed(format!("its git dir would be inside that of the submodule {}", other.name))),
        None => Ok(()),
    }
}

/// Returns the warnings for its nested submodules. After an error, the submodule's directory is empty again.
fn check_out_submodule(
    source_dir: &Path,
    superproject: &Repo,
    commit: ObjectId,
    submodule: &Submodule,
) -> Result<Vec<Diagnostic<SubmoduleWarning>>> {
    let dir = superproject.require_work_dir()?.join(&submodule.path);
    let entry = superproject.find_tree_entry(superproject.read_tree_id(commit)?, as_bytes(&submodule.path))?;
    // A sparse checkout has no directory for a submodule that it excludes.
    let has_directory = dir.canonicalize().is_ok_and(|canonical_dir| canonical_dir == dir);
    let Some(gitlink) = entry.filter(|entry| entry.kind == EntryKind::Commit && has_directory) else {
        return Ok(Vec::new());
    };
    let source = RepoPaths::from_dir(&source_dir.canonicalize().with_path("follow", source_dir)?)?
        .ok_or_else(|| Error::failed(format!("{} is not a git repository", source_dir.display())))?;
    source.verify_owner()?;
    let source = Repo::from(source);
    if !clone::has_all_objects(&source, gitlink.id)? {
        let (source_dir, commit) = (source_dir.display(), abbreviate_id(gitlink.id));
        return Err(Error::failed(format!("{source_dir} does not have the objects of the commit {commit}")));
    }
    let git_dir = superproject.git_dir.join("modules").join(as_path(&submodule.name));
    let clone_result = clone::clone_submodule(&source, &git_dir, &dir, gitlink.id)
        .and_then(|repo| checkout::populate_worktree(&repo, gitlink.id).map(|()| repo));
    match clone_result {
        Ok(repo) => Ok(check_out_submodules(&source, &repo, gitlink.id)),
        Err(error) => {
            remove_tree(&git_dir)?;
            file_tree::list_entries(&dir)?.iter().try_for_each(|(path, _)| remove_tree(path))?;
            Err(error)
        }
    }
}
