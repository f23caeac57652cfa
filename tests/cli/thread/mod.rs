//! Relay threads.

mod append;
mod consolidate;
mod new;
mod plain_entry;
mod run;

use serde_json::Value;

use crate::sandbox::{CommandOutput, TestEnvironment, create_in_tree_repo};

/// Creates a repository with the thread `t`. Returns the repository and the thread's directory.
fn create_thread_repo() -> (TestEnvironment, TestEnvironment) {
    let repo = create_in_tree_repo();
    let dir = repo.with_dir(repo.run_internos("thread new t --request 'the request'").assert_success().trim_stdout());
    (repo, dir)
}

fn append_entry(repo: &TestEnvironment, role: &str, body: &str, next_steps: &[&str]) -> CommandOutput {
    let args = ["thread", "append", "t", "--role", role, "--title", "Title", "--body-file", "-"];
    repo.run_with_input(
        "git-internos",
        args.into_iter().chain(next_steps.iter().flat_map(|step| ["--next", step])),
        body,
    )
}

fn read_status(repo: &TestEnvironment) -> Value {
    repo.run_internos("thread next t --json").assert_success().parse_json()
}

/// Returns each open step, formatted as `id role text`.
fn list_open_steps(repo: &TestEnvironment) -> Vec<String> {
    let format_step = |step: &Value| ["id", "role", "text"].map(|key| step[key].as_str().unwrap()).join(" ");
    read_status(repo)["steps"].as_array().unwrap().iter().map(format_step).collect()
}

fn append_raw_text(dir: &TestEnvironment, text: &str) {
    dir.write("thread.md", dir.read("thread.md") + text);
}
