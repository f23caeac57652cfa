//! The board and `worktree overlap`.

mod overlap;
mod screen;
mod terminal;

use crate::sandbox::{TestEnvironment, create_in_tree_repo};

/// Returns twenty numbered lines, with the line at index `changed_index` replaced by `text`.
fn generate_lines(name: &str, changed_index: usize, text: &str) -> String {
    (0..20)
        .map(|index| if index == changed_index { format!("{text}\n") } else { format!("line {index} of {name}\n") })
        .collect()
}

/// Creates a repository with the files `a`, `b`, `lib/one` and `lib/two`.
fn create_fixture_repo() -> TestEnvironment {
    let repo = create_in_tree_repo();
    ["a", "b", "lib/one", "lib/two"].iter().for_each(|name| repo.write(name, generate_lines(name, 99, "")));
    repo.commit_all();
    repo
}

fn create_worktree(repo: &TestEnvironment, arguments: &str) -> TestEnvironment {
    repo.with_dir(repo.run_internos(&format!("worktree create {arguments}")).assert_success().trim_stdout())
}
