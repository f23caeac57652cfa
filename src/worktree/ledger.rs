//! `code/WORKTREES.md`, a human-readable table. It is never parsed.

use std::path::PathBuf;

use super::{WorktreeManager, WorktreeStatus};
use crate::document::{Dir, escape_table_cell, format_code_cell};
use crate::error::Result;
use crate::git;

pub const LEDGER_FILE: &str = "WORKTREES.md";

impl WorktreeManager {
    /// Writes `code/WORKTREES.md` for `statuses`. Returns the file's path, and whether its content changed.
    pub fn write_ledger(&self, statuses: &[WorktreeStatus]) -> Result<(PathBuf, bool)> {
        let title = self.project.layout_root.file_name().unwrap_or_default().to_string_lossy();
        let mut text = format!(
            "# Worktree Ledger — {}\n\n> Written by `git internos worktree ledger`, which overwrites edits.\n\n",
            escape_table_cell(&title)
        );
        if statuses.is_empty() {
            text.push_str("_No active worktrees._\n");
        } else {
            text.push_str("| Repo | Worktree | Branch | HEAD | State | Ahead | Workstream | Verdict |\n|---|---|---|---|---|---|---|---|\n");
            text.extend(statuses.iter().map(format_row));
        }
        let code_dir = Dir::from_root(self.project.root()).resolve_child("code")?;
        Ok((code_dir.path().join(LEDGER_FILE), code_dir.edit(LEDGER_FILE, |_| Ok(text.clone()))?))
    }
}

fn format_row(status: &WorktreeStatus) -> String {
    let cells = [
        escape_table_cell(&status.repo),
        format_code_cell(&status.name),
        format_code_cell(status.branch.as_ref().map_or("(detached)", |branch| branch.as_str())),
        format_code_cell(&status.head.map_or("?".to_owned(), git::abbreviate_id)),
        status.is_dirty.map_or("?", |is_dirty| if is_dirty { "dirty" } else { "clean" }).to_owned(),
        status.ahead_count.map_or("?".to_owned(), |ahead_count| ahead_count.to_string()),
        status.workstream.as_ref().map_or("—".to_owned(), |name| escape_table_cell(name.as_str())),
        status.verdict.to_string(),
    ];
    format!("| {} |\n", cells.join(" | "))
}
