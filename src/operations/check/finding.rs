//! A finding of `check`: a diagnostic with the project and workstream that it belongs to.

use std::path::{Path, PathBuf};

use super::problem::{CheckErrorKind, CheckProblem};
use crate::diagnostic::Diagnostic;
use crate::error::Error;
use crate::workspace::{Project, Workstream, WorkstreamName};

#[derive(Clone, Debug)]
pub struct CheckFinding {
    pub project: String,
    pub workstream: Option<WorkstreamName>,
    /// The diagnostic, which always has a path and a line. The line is 1 if the finding is about the whole file.
    pub diagnostic: Diagnostic<CheckProblem>,
}

impl CheckFinding {
    /// Sets the line, unless `line` is `None`.
    #[must_use]
    pub(super) fn with_line(mut self, line: Option<usize>) -> Self {
        self.diagnostic.line = line.or(self.diagnostic.line);
        self
    }
}

/// Creates the findings of one project.
#[derive(Clone, Debug)]
pub(super) struct FindingFactory {
    pub project_name: String,
    root: PathBuf,
    is_caller_inside: bool,
}

/// A file or directory that findings are about.
pub(super) struct FindingLocation<'a> {
    factory: &'a FindingFactory,
    workstream: Option<&'a Workstream>,
    file: &'a Path,
}

impl FindingFactory {
    /// `caller_root` is the root of the project that contains the caller's working directory.
    pub fn new(project: &Project, caller_root: Option<&Path>) -> Self {
        let root = project.root();
        Self { project_name: project.get_name(), root: root.to_owned(), is_caller_inside: caller_root == Some(root) }
    }

    /// Returns the location of `file`, which is absolute or relative to the project's root.
    pub fn for_project_file<'a>(&'a self, file: &'a (impl AsRef<Path> + ?Sized)) -> FindingLocation<'a> {
        FindingLocation { factory: self, workstream: None, file: file.as_ref() }
    }

    pub fn for_workstream_file<'a>(&'a self, workstream: &'a Workstream, file: &'a str) -> FindingLocation<'a> {
        FindingLocation { factory: self, workstream: Some(workstream), file: Path::new(file) }
    }
}

impl FindingLocation<'_> {
    pub fn get_path(&self) -> PathBuf {
        self.workstream.map_or(self.factory.root.as_path(), Workstream::path).join(self.file)
    }

    pub fn create_finding(&self, problem: CheckProblem) -> CheckFinding {
        let hint_dir = (!self.factory.is_caller_inside).then(|| self.factory.root.clone());
        CheckFinding {
            project: self.factory.project_name.clone(),
            workstream: self.workstream.map(|workstream| workstream.name.clone()),
            diagnostic: Diagnostic { hint_dir, ..Diagnostic::new(problem).with_path(self.get_path()).with_line(1) },
        }
    }

    pub fn convert_error(&self, kind: CheckErrorKind, error: &Error) -> CheckFinding {
        self.create_finding(CheckProblem::Error(kind, error.clone())).with_line(error.line)
    }

    pub fn convert_read_error(&self, error: &Error) -> CheckFinding {
        self.convert_error(CheckErrorKind::UnreadableFile, error)
    }
}
