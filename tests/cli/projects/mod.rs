//! The lifecycle of projects and workstreams.

mod archive;
mod bind;
mod checkpoint;
mod default_home;
mod home_recovery;
mod init;
mod migration;
mod project;
mod shallow_clone;
mod start;
mod state_branch;

use crate::sandbox::{TestEnvironment, create_in_tree_repo};

/// Creates a repository with the committed workstream `auth`.
fn create_repo_with_workstream() -> TestEnvironment {
    let repo = create_in_tree_repo();
    repo.run_internos("workstream create auth").assert_success();
    repo.commit_all();
    repo
}

/// Runs `command` with `--json`, and returns the value of `key` in every row.
#[track_caller]
fn get_json_column(cwd: &TestEnvironment, command: &str, key: &str) -> Vec<String> {
    let rows = cwd.run_internos(&format!("{command} --json")).assert_success().parse_json();
    rows.as_array().unwrap().iter().map(|row| row[key].as_str().unwrap_or("-").to_owned()).collect()
}
