//! `.tick/lock`: tick's list of claimed tasks. It is kept in sync for tick; only TICK.md determines a task's holder.

use super::{AgentName, TICK_DIR, TaskId};
use crate::document::Dir;
use crate::error::Result;

const FILE_NAME: &str = "lock";
const TICK_CONFIG: &str = "\
# Read by the tick tool only. With auto_commit on, it commits everything that is staged.
git:
  auto_commit: false
  commit_prefix: \"[tick]\"
  push_on_sync: false
locking:
  enabled: true
  timeout: 300
agents:
  default_trust: trusted
  require_registration: false
";

pub enum ClaimChange {
    Claimed(TaskId),
    Released(TaskId),
}

/// The entries of `.tick/lock`. Use this only under the lock of the project's directory.
pub struct ClaimList {
    dir: Dir,
    old_text: String,
    new_text: String,
}

/// Creates tick's files in `project` if they are missing.
pub fn create_tick_files(project: &Dir) -> Result<()> {
    let dir = project.resolve_child(TICK_DIR)?;
    if !dir.exists() {
        let lock = project.lock()?;
        if !dir.exists() {
            // Make git ignore the claim list: it contains this machine's process ids, and every claim would cause a
            // merge conflict.
            let rules = "*\n!.gitignore\n!config.yml\n";
            lock.create_subdirectory(TICK_DIR, |staging| staging.write_new(".gitignore", rules).map(drop))?;
        }
    }
    dir.write_new("config.yml", TICK_CONFIG)?;
    dir.write_new(FILE_NAME, "").map(drop)
}

impl ClaimList {
    pub fn read(project: &Dir) -> Result<Self> {
        let dir = project.resolve_child(TICK_DIR)?;
        let old_text = dir.read(FILE_NAME)?.unwrap_or_default();
        Ok(Self { dir, new_text: old_text.clone(), old_text })
    }

    pub fn remove(&mut self, id: &TaskId) {
        let is_other = |line: &&str| line.split_whitespace().next().and_then(TaskId::parse).as_ref() != Some(id);
        self.new_text = self.new_text.split_inclusive('\n').filter(is_other).collect();
    }

    pub fn add(&mut self, id: &TaskId, agent: &AgentName, now: &str) {
        self.remove(id);
        let other_lines = self.new_text.trim();
        let separator = if other_lines.is_empty() { "" } else { "\n" };
        self.new_text = format!("{other_lines}{separator}{id}\t{agent}\t{}\t{now}\n", std::process::id());
    }

    pub fn write(&self, project: &Dir) -> Result<()> {
        if self.new_text == self.old_text {
            return Ok(());
        }
        if !self.dir.exists() {
            create_tick_files(project)?;
        }
        self.dir.lock()?.write(FILE_NAME, &self.new_text)
    }
}
