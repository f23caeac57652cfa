//! A workstream's directory, and looking it up by name in its project.

use std::path::Path;

use super::layout::{ARCHIVE_DIR, files};
use super::{Project, ThreadId, WorkstreamName};
use crate::document::{Dir, lines};
use crate::error::{Error, ErrorKind, Result};
use crate::git::RepoPaths;
use crate::text::{format_truncated_list, quote_for_shell};

#[derive(Clone, Debug)]
pub struct Workstream {
    pub name: WorkstreamName,
    pub dir: Dir,
    pub project: Project,
}

impl Workstream {
    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// The text of the file `file_name`. Empty if the file is missing.
    pub fn read_text(&self, file_name: &str) -> Result<String> {
        Ok(self.dir.read(file_name)?.unwrap_or_default())
    }

    /// Whether any of [`files::ALL`] exists. A directory without these files may be source code in `workstreams/`.
    pub fn has_files(&self) -> bool {
        files::ALL.iter().any(|name| self.path().join(name).exists())
    }

    /// Each of `names` that contains a merge conflict, with its error. Unreadable files are skipped.
    pub fn find_conflicts<'a>(&'a self, names: &'a [&'a str]) -> impl Iterator<Item = (&'a str, Error)> {
        names.iter().filter_map(|name| {
            Some((*name, ensure_no_conflict_markers(&self.path().join(name), &self.dir.read(name).ok()??).err()?))
        })
    }

    pub fn ensure_no_conflict(&self) -> Result<()> {
        self.find_conflicts(&files::ALL).next().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// The id that binds a workstream by its path, with no chat thread.
    pub fn build_path_id(project: &Project, name: &WorkstreamName) -> Result<ThreadId> {
        format!("claude-code:projects/{}/workstreams/{name}", project.get_name()).parse()
    }
}

impl Project {
    /// The workstreams, sorted by name, excluding archived ones.
    pub fn list_workstreams(&self) -> Result<Vec<Workstream>> {
        let dirs = self.dir.resolve_child("workstreams")?.list_subdirectories()?;
        Ok(dirs
            .into_iter()
            .filter_map(|dir| Some(Workstream { name: dir.get_name().parse().ok()?, dir, project: self.clone() }))
            .collect())
    }

    /// The workstream with exactly this name.
    pub fn get_workstream(&self, name: &WorkstreamName) -> Result<Workstream> {
        let workstreams_dir = self.dir.resolve_child("workstreams")?;
        let dir = workstreams_dir.resolve_child(name.as_str())?;
        if dir.exists() {
            return Ok(Workstream { name: name.clone(), dir, project: self.clone() });
        }
        if self.has_archived_workstream(name) {
            let error = Error::not_found(format!("the workstream `{name}` is archived"));
            return Err(error.with_hint(format!(
                "to restore it, move it out of {}",
                workstreams_dir.path().join(ARCHIVE_DIR).display()
            )));
        }
        self.ensure_files_present().map_err(|error| Error { kind: ErrorKind::NotFound, ..error })?;
        let mut error = Error::not_found(format!("{} has no workstream `{name}`", self.root().display()));
        let workstreams = self.list_workstreams()?;
        if !workstreams.is_empty() {
            error = error.with_hint(format!(
                "existing workstreams: {}",
                format_truncated_list(workstreams.iter().map(|workstream| &workstream.name))
            ));
        }
        Err(error.with_hint(format!("`git internos workstream create {}` creates it", quote_for_shell(name.as_str()))))
    }

    pub fn has_archived_workstream(&self, name: &WorkstreamName) -> bool {
        self.root().join("workstreams").join(ARCHIVE_DIR).join(name.as_str()).is_dir()
    }

    /// Fails if `checkout` was created for the workstream `name` and home's current branch lacks that workstream.
    pub fn ensure_workstream_in_home(&self, name: &WorkstreamName, checkout: &RepoPaths) -> Result<()> {
        let is_created_for_name = checkout.read_workstream_name().as_deref() == Some(name.as_str());
        if is_created_for_name && !self.has_archived_workstream(name) {
            get_home_workstream(self, name).map(drop)
        } else {
            Ok(())
        }
    }
}

/// The workstream `name` in home. If it is missing, the error names the branch that home is on.
pub(super) fn get_home_workstream(project: &Project, name: &WorkstreamName) -> Result<Workstream> {
    project.get_workstream(name).map_err(|error| {
        let branch = project.discover_home().ok().flatten().and_then(|home| home.find_working_branch());
        match branch {
            Some(branch) if error.kind == ErrorKind::NotFound => {
                let home = project.root().display();
                Error::not_found(format!(
                    "the current directory is bound to the workstream `{name}`, but home ({home}) is on `{branch}`, which lacks it"
                ))
                .with_hint("switch home to the branch that has the workstream, or merge that branch into it")
                .with_hint("if it was deleted, `git internos workstream bind OTHER` binds this worktree to another workstream")
            }
            _ => error,
        }
    })
}

/// Fails if `text`, the content of `path`, contains a merge conflict. Parsing it would return the first side's fields.
pub fn ensure_no_conflict_markers(path: &Path, text: &str) -> Result<()> {
    let Some(line) = lines::find_conflict_line(text) else { return Ok(()) };
    Err(Error::refused(format!("{}:{line}: a merge conflict is not resolved", path.display()))
        .with_line(line)
        .with_hint("edit the file to resolve it, and delete the <<<<<<<, ======= and >>>>>>> lines"))
}
