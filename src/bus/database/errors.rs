//! Converts I/O and SQLite failures to errors with hints.

use std::io;
use std::path::Path;

use rusqlite::ErrorCode;

use super::append_suffix;
use crate::error::{Error, ErrorKind, FULL_DISK_HINT};
use crate::harness_table::Integration;
use crate::text::quote_for_shell;

pub fn build_foreign_file_error(path: &Path) -> Error {
    Error::unavailable(format!("{} is not a bus store of git-internos; it was not modified", path.display()))
        .with_hint("move the file, or set INTERN_DB to another path")
}

pub fn build_corruption_error(path: &Path, cause: &str) -> Error {
    let quoted_path = quote_for_shell(path);
    Error::unavailable(format!("the bus store {} is damaged: {cause}", path.display()))
        .with_hint(format!("`sqlite3 {quoted_path} .recover` prints the recoverable rows"))
        .with_hint(format!(
            "to start an empty store, stop the agents and run `mv {quoted_path} {}`",
            quote_for_shell(append_suffix(path, ".damaged"))
        ))
}

fn format_write_access_hint(path: &Path) -> String {
    let settings: Vec<String> = Integration::iter()
        .filter_map(|integration| Some(format!("`{}` ({})", integration.find_grants_keys()?, integration.display_name)))
        .collect();
    format!(
        "allow writing to {}; in a sandbox, add it to the harness's setting: {}",
        path.parent().unwrap_or(path).display(),
        settings.join(", ")
    )
}

pub fn build_io_error(path: &Path, verb: &str, cause: io::Error) -> Error {
    let is_denied = matches!(cause.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem);
    let error = Error::from_io(&format!("{verb} the bus store"), path, cause);
    let hints = if is_denied || error.hints.is_empty() { vec![format_write_access_hint(path)] } else { error.hints };
    Error { kind: ErrorKind::Unavailable, hints, ..error }
}

pub fn convert_sqlite_error(path: &Path, cause: &rusqlite::Error) -> Error {
    let error = Error::unavailable(format!("cannot use the bus store {}: {cause}", path.display()));
    let is_full = || fs2::available_space(path.parent().unwrap_or(path)).is_ok_and(|free_bytes| free_bytes < 1 << 16);
    match cause.sqlite_error().map(|error| error.code) {
        Some(ErrorCode::DiskFull) => error.with_hint(FULL_DISK_HINT),
        Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen) if is_full() => error.with_hint(FULL_DISK_HINT),
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
            error.with_hint(format_write_access_hint(path))
        }
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::FileLockingProtocolFailed) => {
            error.with_hint("another process holds its lock: resume or terminate that process, then retry")
        }
        // The statements and column types match a valid store, so any other failure indicates corruption.
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => {
            build_corruption_error(path, &cause.to_string())
        }
        Some(_) => error.with_hint("check the disk and the file size limit (`ulimit -f`), then retry"),
    }
}
