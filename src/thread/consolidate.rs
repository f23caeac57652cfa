//! Moving a side file, which is any extra file in a thread's directory, to a permanent path in the project.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::ZonedDateTime;
use serde::Serialize;

use super::framing::CloseScope;
use super::{BRIEF_FILE, LOG_FILE, NewEntryRequest, PROTOCOL_FILE, Role, Thread, ThreadLog};
use crate::document::paths::{compute_relative_path, display_relative, serialize_lossy};
use crate::document::{Dir, retry_on_conflict};
use crate::error::{Error, PathContext, Result};
use crate::text::{SingleLine, truncate_to_bytes};
use crate::workspace::Environment;
use crate::workspace::layout::canonicalize_existing_prefix;

#[derive(Clone, Debug)]
pub struct ConsolidateRequest {
    /// The side file's path, relative to the thread's directory or else to the working directory.
    pub file: PathBuf,
    /// The destination file, or a directory in which the file keeps its name, relative to the working directory. A path
    /// among the state files is resolved in home.
    pub destination: PathBuf,
    pub role: Role,
}

#[derive(Clone, Debug, Serialize)]
pub struct ConsolidateResult {
    #[serde(serialize_with = "serialize_lossy")]
    pub link: PathBuf,
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    /// The number of the entry that records the move.
    pub number: u64,
}

impl Thread {
    /// Copies the file, records the move, then replaces the file with a symlink, so a retry can resume the move.
    pub fn consolidate_file(
        &self,
        environment: &Environment,
        request: &ConsolidateRequest,
        now: &ZonedDateTime,
    ) -> Result<ConsolidateResult> {
        let (side_dir, name) = self.resolve_side_file(environment, &request.file)?;
        let link = side_dir.path().join(&name);
        let (destination_dir, new_name) = self.resolve_destination(environment, &request.destination, &name)?;
        let (_permit, lock) = (destination_dir.acquire_write_permit()?, self.dir.lock()?);
        // A concurrent consolidation may have replaced the file by a link.
        self.resolve_side_file(environment, &request.file)?;
        let path = destination_dir.path().join(&new_name);
        let body = format!(
            "Moved `{}` to `{}`. A link stands in its place.\n",
            display_relative(&link, self.path()),
            display_relative(&path, self.get_project_root())
        );
        let title: SingleLine = format!("Consolidate {}", truncate_to_bytes(&name, 200)).parse()?;
        let entry = NewEntryRequest {
            role: request.role.clone(),
            title,
            body,
            next_steps: vec!["Nothing to add → @done".parse()?],
            step: None,
        };
        let text = self.read_log_locked()?;

        let read_side_file =
            || side_dir.read_bytes(&name)?.ok_or(std::io::ErrorKind::NotFound).with_path("read", &link);
        let mut content = read_side_file()?;
        if path.symlink_metadata().is_err() {
            destination_dir.lock()?.replace_with_text_from(&link, &new_name, None, &content)?;
        } else if path.is_symlink() || destination_dir.read_bytes(&new_name)?.as_ref() != Some(&content) {
            return Err(Error::refused(format!("{} already exists with different content", path.display()))
                .with_hint("pass another path with --to"));
        }
        let number = match ThreadLog::parse(&text).entries.last().filter(|last_entry| last_entry.body == entry.body) {
            Some(existing_entry) => existing_entry.number,
            None => self.append_entry_locked(&lock, &entry, CloseScope::Nothing, now)?.number,
        };
        // The copy's directory entry must be on disk before the original is replaced.
        fs::File::open(destination_dir.path()).and_then(|dir| dir.sync_all()).with_path("write", &path)?;
        let target = compute_relative_path(side_dir.path(), &path);
        retry_on_conflict(|| {
            let current_content = read_side_file()?;
            if current_content != content {
                destination_dir.lock()?.replace_with_text_from(&link, &new_name, Some(&content), &current_content)?;
                content = current_content;
            }
            side_dir.lock()?.replace_with_link(&name, &content, &target)
        })?;
        Ok(ConsolidateResult { link, path, number })
    }

    fn get_project_root(&self) -> &Path {
        self.path().ancestors().nth(2).unwrap_or(self.path())
    }

    fn resolve_side_file(&self, environment: &Environment, file: &Path) -> Result<(Dir, String)> {
        let thread_dir = canonicalize_existing_prefix(self.path());
        let existing_path = [&thread_dir, &environment.cwd]
            .into_iter()
            .map(|base| base.join(file))
            .find(|path| path.symlink_metadata().is_ok());
        let Some((dir, name)) =
            existing_path.as_deref().and_then(split_canonical_path).filter(|(dir, _)| dir.starts_with(&thread_dir))
        else {
            return Err(Error::failed(format!("{} has no side file {}", thread_dir.display(), file.display()))
                .with_hint("pass the name of a file in that directory"));
        };
        let is_reserved_name =
            [BRIEF_FILE, LOG_FILE, PROTOCOL_FILE].iter().any(|reserved_name| reserved_name.eq_ignore_ascii_case(&name));
        if dir == thread_dir && is_reserved_name {
            return Err(Error::refused(format!("{name} is one of the thread's own files and cannot be moved"))
                .with_hint("copy the text to a new file in the thread's directory, and consolidate that file"));
        }
        if let Ok(target) = dir.join(&name).read_link() {
            return Err(Error::refused(format!("{name} is already a link to {}", target.display()))
                .with_hint("edit or move the target of the link instead"));
        }
        Ok((Dir::from_root(dir), name))
    }

    fn resolve_destination(&self, environment: &Environment, destination: &Path, name: &str) -> Result<(Dir, String)> {
        let mut path = environment.resolve_state_path(destination);
        if path.is_dir() || destination.as_os_str().as_encoded_bytes().ends_with(b"/") {
            path.push(name);
        }
        let checkout = environment.repo.as_ref().and_then(|repo| repo.work_dir.as_deref());
        let is_project_path = |dir: &Path, root: &Path| {
            let is_reserved_dir = |component: &std::ffi::OsStr| {
                [".git", ".work"].iter().any(|reserved_name| component.eq_ignore_ascii_case(reserved_name))
            };
            dir.strip_prefix(root).is_ok_and(|relative_path| !relative_path.iter().any(is_reserved_dir))
        };
        let is_valid_destination = |(dir, name): &(PathBuf, String)| {
            checkout.into_iter().chain([self.get_project_root()]).any(|root| is_project_path(&dir.join(name), root))
        };
        let (dir, name) = split_canonical_path(&path).filter(is_valid_destination).ok_or_else(|| {
            Error::refused(format!("{} is outside the project, or inside .git or .work", path.display()))
                .with_hint("pass a path in the project or in this checkout to --to")
        })?;
        let workstream_dir =
            environment.project.as_ref().and_then(|project| project.find_workstream_subdirectory(&dir));
        Ok((workstream_dir.unwrap_or_else(|| Ok(Dir::from_root(dir)))?, name))
    }
}

/// Splits `path` into its directory, with symlinks resolved, and its file name.
fn split_canonical_path(path: &Path) -> Option<(PathBuf, String)> {
    // Canonicalize twice, because the first pass does not resolve the symlink in `missing/../link`.
    Some((
        canonicalize_existing_prefix(&canonicalize_existing_prefix(path.parent()?)),
        path.file_name()?.to_str()?.to_owned(),
    ))
}
