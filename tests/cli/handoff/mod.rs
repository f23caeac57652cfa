//! Handoffs.

mod accept;
mod manifests;

use crate::sandbox::{TestEnvironment, create_in_tree_repo};

/// Creates a workstream, and returns its directory.
fn create_workstream() -> TestEnvironment {
    let repo = create_in_tree_repo();
    repo.run_internos("workstream create auth --thread-id discord:42").assert_success();
    repo.with_dir("workstreams/auth")
}

const CREATE_COMMAND: &str = "handoff create --objective 'Review: the \"token\" code' --success 'Faults are listed'";
