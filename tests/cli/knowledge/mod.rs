//! Facts, spikes and their search.

mod front_matter;
mod notes;
mod query;
mod relevance;

use crate::sandbox::{TestEnvironment, create_in_tree_sandbox};

/// Returns a new home directory outside any repository, and the knowledge directory in it.
fn create_home() -> (TestEnvironment, TestEnvironment) {
    let home = create_in_tree_sandbox().with_dir("home");
    let knowledge = home.with_dir(".knowledge");
    (home, knowledge)
}

/// Returns the titles that the query `args` matches, highest ranked first.
fn query_titles(environment: &TestEnvironment, args: &str) -> Vec<String> {
    let hits = environment.run_internos(&format!("knowledge query {args} --json")).assert_success().parse_json();
    hits.as_array().unwrap().iter().map(|hit| hit["title"].as_str().unwrap().to_owned()).collect()
}
