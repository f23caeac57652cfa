//! Tasks in TICK.md.

mod commands;
mod contention;
mod forms;
mod properties;

use serde_json::Value;

use crate::sandbox::{TestEnvironment, create_in_tree_repo};

/// A file in tick's format, with user additions: a comment, custom keys and custom sections.
const NATIVE: &str = include_str!("native.md");
const LOOKALIKE: &str = include_str!("lookalike.md");
const PROSE: &str = include_str!("prose.md");

fn create_task_repo(text: &str) -> TestEnvironment {
    let repo = create_in_tree_repo();
    repo.write("TICK.md", text);
    repo
}

#[track_caller]
fn show_task(environment: &TestEnvironment, id: &str) -> Value {
    environment.run_internos(&format!("task show {id} --json")).assert_success().parse_json()
}

#[track_caller]
fn list_task_ids(environment: &TestEnvironment, filters: &str) -> String {
    environment.run_internos(&format!("task list -f ids {filters}")).assert_success().trim_stdout().replace('\n', " ")
}

/// Returns `text` with every timestamp in tick's format replaced by `NOW`.
fn redact_timestamps(text: &str) -> String {
    let is_timestamp = |word: &str| word.len() == 24 && word.parse::<jiff::Timestamp>().is_ok();
    let words = text.split_inclusive(char::is_whitespace);
    words
        .map(|word| if is_timestamp(word.trim_end()) { format!("NOW{}", &word[24..]) } else { word.to_owned() })
        .collect()
}

/// Returns the lines that differ between `old` and `new`, prefixed with `-` and `+`.
fn diff_lines(old: &str, new: &str) -> String {
    let diff = git_internos::text::format_unified_diff(&redact_timestamps(old), &redact_timestamps(new), 0);
    diff.lines().filter(|line| !line.starts_with("@@")).flat_map(|line| [line, "\n"]).collect()
}
