//! Guards that protect state files from git operations, hooks, editors and killed processes.

mod commit_hooks;
mod commit_messages;
#[cfg(target_os = "linux")]
mod concurrent_writes;
#[cfg(target_os = "linux")]
mod crash_recovery;
mod state_branch_hooks;
mod task_ids;
mod tidy_permissions;
mod write_guard;

use crate::sandbox::{TestEnvironment, create_in_tree_repo};

/// Creates a repository with in-tree state files and the committed workstreams `auth` and `docs`.
fn create_in_tree_project() -> TestEnvironment {
    let repo = create_in_tree_repo();
    repo.commit_file("workstreams/.gitkeep", "");
    repo.commit_file("PROJECT.md", "# Project\n");
    repo.run_shell(
        "git internos workstream create auth; git internos workstream create docs; git internos task add One",
    )
    .assert_success();
    repo.commit_all();
    repo
}

/// Returns `line_count` distinct Markdown list items.
fn format_notes(line_count: usize) -> String {
    (1..=line_count).map(|number| format!("- note {number}.\n")).collect()
}

#[track_caller]
fn assert_no_temporary_files(cwd: &TestEnvironment, context: &str) {
    let output = cwd
        .with_root_dir()
        .run_shell("find . -name '.internos-*' -o -name write.lock -o -name 'internos-commit-*'")
        .assert_success();
    assert_eq!(output.trim_stdout(), "", "{context}");
}
