//! Moving an in-tree project to a state branch: the preconditions, the copy, and the files that remain in the code.

use std::path::{Path, PathBuf};

use super::in_tree::has_state_files;
use crate::document::{Dir, file_tree};
use crate::error::{Error, Result};
use crate::git::{self, ObjectId};
use crate::text::quote_for_shell;
use crate::workspace::layout::{ARCHIVE_DIR, STATE_FILES, TASK_DIR, TASK_FILE};
use crate::workspace::{Project, files};

/// Whether the state files have uncommitted, ignored or unpushed content, which the creator of the state branch cannot
/// have copied.
pub(super) fn has_unshared_state(project: &Project) -> Result<bool> {
    let Some(home) = project.discover_home()?.filter(|home| home.work_dir.is_some() && has_state_files(project.root()))
    else {
        return Ok(false);
    };
    Ok(!git::state_commit::list_changed_files(&home, &STATE_FILES.map(|name| project.root().join(name)))?.is_empty()
        || !home.list_ignored_paths(&project.root().join("workstreams"))?.is_empty()
        || (!home.list_remotes()?.is_empty() && !home.is_linked() && home.has_unpushed_commits(&STATE_FILES)?))
}

/// Fails unless the checkout has the current version of the state files, since only the checkout's files are copied.
pub(super) fn ensure_current_state(project: &Project, target_tips: &[ObjectId]) -> Result<()> {
    project.dir.acquire_write_permit()?;
    let Some(home) = project.discover_home()?.filter(|home| home.work_dir.is_some()) else { return Ok(()) };
    let Some(head) = home.read_head()?.id else { return Ok(()) };
    for &tip in target_tips {
        let base = home.find_merge_base(head, tip)?;
        for name in STATE_FILES {
            let find_id = |commit| {
                home.find_tree_entry(home.read_tree_id(commit)?, name.into()).map(|entry| entry.map(|entry| entry.id))
            };
            let target_id = find_id(tip)?;
            if target_id != find_id(head)? && target_id != base.map(find_id).transpose()?.flatten() {
                let tip = git::abbreviate_id(tip);
                return Err(Error::refused(format!(
                    "cannot move the project's files: the target, at {tip}, has changes to {name} that HEAD lacks"
                ))
                .with_hint(format!(
                    "switch to the up-to-date target, or run `git merge {tip}`, then run the command again"
                )));
            }
        }
    }
    Ok(())
}

/// Copies from `source` the state files that `home` lacks. Each file is created atomically.
pub(super) fn copy_state_files(source: &Path, home: &Path) -> Result<()> {
    // Also copy `.gitignore`, so that commits in `home` exclude the same private files.
    STATE_FILES
        .into_iter()
        .chain([".gitignore"])
        .try_for_each(|name| file_tree::copy_missing(&source.join(name), &home.join(name)))
}

/// The state files that a code checkout still has after the project has moved to a state branch.
#[derive(Clone, Debug)]
pub struct OldCopies {
    pub checkout: PathBuf,
    /// Files and directories, relative to `checkout`. Never empty.
    pub paths: Vec<PathBuf>,
}

impl OldCopies {
    /// Finds the old copies in `checkout`. A PROJECT.md without other state files does not count as a copy.
    pub fn find(checkout: &Path) -> Option<Self> {
        let workstream_paths = list_workstream_copies(checkout);
        if workstream_paths.is_empty() && !checkout.join(TASK_FILE).is_file() {
            return None;
        }
        let names = [Project::FILE, TASK_FILE, TASK_DIR].into_iter().filter(|name| checkout.join(name).exists());
        Some(Self { checkout: checkout.to_owned(), paths: names.map(PathBuf::from).chain(workstream_paths).collect() })
    }

    /// Whether `path`, relative to the checkout, is one of the copies or is below one.
    pub fn contains(&self, path: &Path) -> bool {
        self.paths.iter().any(|copy| path.starts_with(copy))
    }

    /// The shell command that deletes the copies, whether they are modified, untracked or ignored.
    pub fn format_removal_command(&self) -> String {
        let format_pathspec = |path: &PathBuf| {
            // The name of a workstream may contain wildcards.
            let pathspec_magic =
                if path.starts_with("workstreams") && path != "workstreams" { ":(literal)" } else { "" };
            quote_for_shell(format!("{pathspec_magic}{}", path.display()))
        };
        let pathspecs = self.paths.iter().map(format_pathspec).collect::<Vec<_>>().join(" ");
        let git = format!("git -C {}", quote_for_shell(&self.checkout));
        format!("{git} rm -rfq --ignore-unmatch {pathspecs} && {git} clean -fdxq {pathspecs}")
    }
}

/// The state in `workstreams/`, relative to `checkout`: the whole directory, or only its workstreams, archive and
/// `.gitkeep` if it has other entries, which may be source code.
fn list_workstream_copies(checkout: &Path) -> Vec<PathBuf> {
    let dir = Dir::from_root(checkout.join("workstreams"));
    let has_brief = |name: &String| dir.path().join(name).join(files::BRIEF).is_file();
    let names = dir.list_entries().unwrap_or_default().into_iter().map(|(name, _)| name);
    let (mut state_names, other_names): (Vec<_>, Vec<_>) = names.partition(has_brief);
    state_names.extend(dir.path().join(".gitkeep").is_file().then(|| ".gitkeep".to_owned()));
    if state_names.is_empty() {
        return Vec::new();
    }
    if other_names.iter().all(|name| name == ARCHIVE_DIR) {
        return vec![PathBuf::from("workstreams")];
    }
    state_names.extend(other_names.into_iter().filter(|name| name == ARCHIVE_DIR));
    state_names.iter().map(|name| Path::new("workstreams").join(name)).collect()
}

impl Project {
    /// The copies in the code checkout, if home is on a state branch.
    pub fn find_old_copies(&self) -> Option<OldCopies> {
        self.get_state_branch()?;
        OldCopies::find(self.find_code_checkout()?.path())
    }
}
