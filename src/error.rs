//! The crate's error type: a kind that determines the exit code, a message, and hints for the next step.

use std::fmt;
use std::io;
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Failed,
    /// The file system has no free space, or the user's quota is exceeded.
    DiskFull,
    Usage,
    /// The bus store cannot be opened, or a handoff's binding check failed.
    Unavailable,
    /// A wait timed out, or a recipient or binding does not exist.
    NotFound,
    /// The resource has a live owner, or the request is ambiguous or unsafe.
    Refused,
    /// A program that acquires no lock wrote a file between this process's read and write of it.
    WriteConflict,
    /// The reader of the output closed the pipe.
    ClosedPipe,
}

impl ErrorKind {
    pub fn get_exit_code(self) -> u8 {
        match self {
            Self::ClosedPipe => 0,
            Self::Failed | Self::DiskFull => 1,
            Self::Usage => 2,
            Self::Unavailable => 3,
            Self::NotFound => 4,
            Self::Refused | Self::WriteConflict => 5,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// The user's next steps, one per entry.
    pub hints: Vec<String>,
    /// The 1-based line of the file that `message` names, if the cause is on one line.
    pub line: Option<usize>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hints: Vec::new(), line: None }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    #[must_use]
    pub fn with_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    /// Attributes the error to a full disk, replacing its kind and hints.
    #[must_use]
    pub fn into_disk_full(self) -> Self {
        Self { kind: ErrorKind::DiskFull, hints: vec![FULL_DISK_HINT.to_owned()], ..self }
    }

    /// Prefixes the message with `action`, the operation that failed.
    #[must_use]
    pub fn with_context(mut self, action: impl fmt::Display) -> Self {
        self.message = format!("{action}: {}", self.message);
        self
    }

    /// Joins the message and the hints, for a result that lists errors.
    pub fn to_single_line(&self) -> String {
        self.hints.iter().fold(self.message.clone(), |line, hint| format!("{line}; {hint}"))
    }

    /// Converts a library's error, including its whole `source` chain in the message.
    pub fn from_cause(cause: &(dyn std::error::Error + 'static)) -> Self {
        Self::from_causes(std::iter::successors(Some(cause), |cause| cause.source()))
    }

    /// An error with the message "cannot `verb` `path`: `cause`".
    pub fn from_io(verb: &str, path: &Path, cause: impl Into<io::Error>) -> Self {
        Self::from_cause(&cause.into()).with_context(format_args!("cannot {verb} {}", path.display()))
    }

    /// Joins the messages of `causes`, which must be ordered outermost first.
    pub fn from_causes<'a>(causes: impl Iterator<Item = &'a (dyn std::error::Error + 'static)>) -> Self {
        let mut error = Self::failed("");
        for cause in causes {
            let text = cause.to_string();
            if !error.message.contains(&text) {
                error.message.extend([if error.message.is_empty() { "" } else { ": " }, &text]);
            }
            if let Some(cause) = cause.downcast_ref::<io::Error>() {
                error = error.with_io_remedy(cause);
            }
        }
        error
    }

    fn with_io_remedy(self, cause: &io::Error) -> Self {
        use io::ErrorKind as Kind;
        let hint = match cause.kind() {
            Kind::StorageFull | Kind::QuotaExceeded => return self.into_disk_full(),
            Kind::PermissionDenied | Kind::ReadOnlyFilesystem => {
                "give this user, or the agent's sandbox, access to that path and run the command again"
            }
            Kind::NotFound | Kind::NotADirectory => "check the path and run the command again",
            _ => return self,
        };
        Self { hints: vec![hint.to_owned()], ..self }
    }
}

pub const FULL_DISK_HINT: &str = "the disk is full: free some space (`git internos worktree trash` shows what removed worktrees hold) and run the command again";

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Adds the affected path to an I/O error.
pub trait PathContext<T> {
    /// See [`Error::with_path`].
    fn with_path(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> PathContext<T> for Result<T, E> {
    fn with_path(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::from_io(verb, path, cause))
    }
}

/// Maps `NotFound` and `NotADirectory` to `None`, and returns every other error unchanged.
pub fn ignore_not_found<T>(result: Result<T, impl Into<io::Error>>) -> io::Result<Option<T>> {
    match result.map_err(Into::into) {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn from_io_has_disk_full_kind_when_storage_is_full() {
        let error = Error::from_io("write", Path::new("a"), io::ErrorKind::StorageFull);
        assert_eq!((error.kind, error.kind.get_exit_code()), (ErrorKind::DiskFull, 1));
        assert_eq!(error.hints, [FULL_DISK_HINT]);
    }
}
