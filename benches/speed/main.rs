//! Benchmarks whole processes against comparable tools: `cargo bench`, or `cargo bench -- SUITE...`. An
//! argument that contains a slash is the path of a repository, and runs the suite `history` on a clone of it.
//!
//! Prints a Markdown table for each suite. A tool that is not on `PATH` is reported as missing, and is not estimated.

mod agents;
mod board;
mod bus;
mod cards;
mod checks;
#[path = "../../tests/cli/mcp/client.rs"]
mod client;
mod commands;
mod context;
mod history;
mod knowledge;
mod measure;
mod synthetic_repo;
mod tasks;
mod threads;
mod worktrees;

use measure::Bench;

type Suite = (&'static str, fn(&Bench));

const SUITES: &[Suite] = &[
    ("context", context::run_suite),
    ("worktrees", worktrees::run_suite),
    ("history", history::run_suite),
    ("many-worktrees", worktrees::run_many_worktrees),
    ("many-files", worktrees::run_many_files),
    ("bus", bus::run_suite),
    ("agents", agents::run_suite),
    ("board", board::run_suite),
    ("checks", checks::run_suite),
    ("tasks", tasks::run_suite),
    ("threads", threads::run_suite),
    ("cards", cards::run_suite),
    ("knowledge", knowledge::run_suite),
    ("commands", commands::run_suite),
];

fn main() {
    let filter: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    for (name, suite) in SUITES.iter().filter(|(name, _)| filter.is_empty() || filter.iter().any(|arg| arg == name)) {
        suite(&Bench::start(name));
    }
    for path in filter.iter().filter(|arg| arg.contains('/')) {
        let source = std::fs::canonicalize(path).unwrap_or_else(|error| panic!("{path}: {error}"));
        history::measure_repository(&Bench::start(path), &source);
    }
}
