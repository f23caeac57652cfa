//! The external contract: the keys of all JSON output and of stored files, read through the real binary.
//!
//! A key that is added to a snapshot extends the contract. A key that is removed or changed breaks users' scripts or
//! their stored data.

mod bus;
mod cards;
mod harness;
mod projects;
mod recorder;
mod serialized_names;
mod tasks;
mod thread;
mod worktree;

use std::fs;
use std::path::Path;

/// Returns the full names of the subcommands of `command` that accept `--json`, each prefixed with `prefix`.
fn list_json_commands(command: &clap::Command, prefix: &str) -> Vec<String> {
    let mut names = Vec::new();
    for subcommand in command.get_subcommands() {
        let name = format!("{prefix}{}", subcommand.get_name());
        names.extend(list_json_commands(subcommand, &format!("{name} ")));
        if subcommand.get_arguments().any(|argument| argument.get_long() == Some("json")) {
            names.push(name);
        }
    }
    names
}

#[test]
fn every_json_command_has_snapshot() {
    let snapshot_dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/contract/snapshots");
    let paths = fs::read_dir(snapshot_dir).unwrap().map(|entry| entry.unwrap().path());
    let snapshots: String = paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "snap"))
        .map(|path| fs::read_to_string(path).unwrap())
        .collect();
    let mut commands = list_json_commands(&recorder::build_command_tree(), "");
    assert!(commands.iter().any(|name| name == "task agent list"), "expected nested commands in {commands:?}");
    commands.retain(|name| !snapshots.contains(&format!("\n[{name}]\n")));
    assert!(commands.is_empty(), "expected a snapshot in tests/cli/contract for each of {commands:?}");
}
