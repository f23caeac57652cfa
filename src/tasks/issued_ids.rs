//! The next unused task number, stored in the git dir, where no stash, reset or switch rolls it back with TICK.md.

use std::path::{Path, PathBuf};

use super::parser::Outline;
use super::{TASK_FILE, TaskId};
use crate::document::{Dir, compute_hex_digest, encoding};
use crate::error::Result;
use crate::git::{self, ObjectId, Repo};
use crate::workspace::Project;

/// The counter of issued task ids. Use it only under the lock of the project's directory.
pub struct IssuedIds {
    home: Repo,
    /// The path of TICK.md, relative to the checkout. It is the same before and after a move to a state branch.
    task_file: PathBuf,
    prefix: String,
}

impl IssuedIds {
    /// Returns the counter for the ids with `prefix`, or `None` for a project outside git.
    pub fn find(project: &Project, prefix: &str) -> Result<Option<Self>> {
        Ok(project.discover_home()?.map(|home| {
            let task_file = home.to_relative_path(project.root()).unwrap_or(Path::new("")).join(TASK_FILE);
            Self { home, task_file, prefix: prefix.to_owned() }
        }))
    }

    /// Returns the recorded next task number. Without a record, returns a number above all those in the local branches
    /// and the stash.
    pub fn get_next_number(&self) -> Result<u64> {
        if let Some(number) = self.read_record() {
            return Ok(number);
        }
        let branches = self.home.list_refs("refs/heads/").unwrap_or_default().into_iter().map(|(_, tip)| tip);
        let stashes = self.home.read_reflog("refs/stash").unwrap_or_default().into_iter().map(|entry| entry.id);
        let mut blobs: Vec<_> = branches.chain(stashes).filter_map(|commit| self.find_blob(commit)).collect();
        blobs.sort_unstable();
        blobs.dedup();
        Ok(blobs.into_iter().filter_map(|blob| self.read_next_number(blob)).max().unwrap_or(1))
    }

    /// Records that the numbers below `next_number` are used.
    pub fn record_next_number(&self, next_number: u64) -> Result<()> {
        self.get_directory().remove_interrupted_write();
        match self.read_record() {
            Some(recorded_number) if recorded_number >= next_number => Ok(()),
            _ => {
                let next_number = next_number.max(self.get_next_number()?);
                self.get_directory().lock()?.write(&self.get_file_name(), format!("{next_number}\n"))
            }
        }
    }

    fn get_directory(&self) -> Dir {
        Dir::from_root(self.home.get_state_dir().join("task-ids"))
    }

    fn get_file_name(&self) -> String {
        compute_hex_digest([git::as_bytes(&self.task_file), b"\0".as_slice(), self.prefix.as_bytes()].concat(), 16)
    }

    /// Reads the recorded number. Returns `None` for a corrupt record, which is then replaced.
    fn read_record(&self) -> Option<u64> {
        let text = self.get_directory().read(&self.get_file_name()).ok()??;
        TaskId::parse(&format!("{}-{}", self.prefix, text.trim())).map(|id| id.number())
    }

    fn find_blob(&self, commit: ObjectId) -> Option<ObjectId> {
        let entry =
            self.home.find_tree_entry(self.home.read_tree_id(commit).ok()?, git::as_bytes(&self.task_file)).ok()??;
        entry.is_file().then_some(entry.id)
    }

    fn read_next_number(&self, blob: ObjectId) -> Option<u64> {
        let text = encoding::decode_text_lossy(self.home.read_blob(blob).ok()?);
        let outline = Outline::parse(&text);
        (outline.header.prefix == self.prefix).then(|| outline.compute_next_number().ok())?
    }
}
