//! The git hooks, invoked by real git.

mod checkout;
mod commit;
mod embedded_git_dirs;
mod hook_managers;
mod install;
mod repair;

use crate::sandbox::{TestEnvironment, create_in_tree_repo};

const STATUS_PATH: &str = "workstreams/auth/STATUS.md";
const MEMORY_PATH: &str = "workstreams/auth/MEMORY.md";

/// Creates a repository with the committed workstream `auth` and no hooks.
fn create_project() -> TestEnvironment {
    let repo = create_in_tree_repo();
    repo.run_internos("workstream create auth --thread-id discord:42 --goal 'Fix login'").assert_success();
    repo.commit_all();
    repo
}

fn create_project_with_hooks() -> TestEnvironment {
    let repo = create_project();
    repo.run_internos("hooks install").assert_success();
    repo
}

fn generate_lines(line_count: usize) -> String {
    (1..=line_count).map(|number| format!("note {number}\n")).collect()
}

/// Asserts that the installed pre-commit hook rejects an oversized STATUS.md in `checkout`, and then restores that
/// file.
#[track_caller]
fn assert_size_limit_enforced(checkout: &TestEnvironment) {
    checkout.write(STATUS_PATH, generate_lines(11));
    checkout
        .try_run_git(&format!("commit -qm bloat {STATUS_PATH}"))
        .assert_exit_code(1)
        .assert_contains("has 11 lines");
    checkout.run_git(&format!("checkout -q -- {STATUS_PATH}"));
}
