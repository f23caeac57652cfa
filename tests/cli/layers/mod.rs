//! The dependency rules of docs/architecture.md.

mod module_graph;

use std::fs;
use std::path::{Path, PathBuf};

use self::module_graph::ModuleGraph;

const FEATURES: &[&str] = &["worktree", "bus", "tasks", "handoff", "thread", "cards", "knowledge", "git_hooks"];
/// The top-level modules, highest layer first.
const LAYERS: &[&[&str]] = &[
    &["main"],
    &["cli"],
    &["mcp"],
    &["harness"],
    &["operations"],
    FEATURES,
    &["workspace"],
    &["git"],
    &["document"],
    &["process"],
    &["diagnostic", "error", "harness_table", "settings", "text"],
];
const NO_VIOLATIONS: [&str; 0] = [];

pub fn list_source_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| list_source_files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter((path.extension() == Some("rs".as_ref())).then(|| path.to_owned())),
    }
}

fn parse_crate() -> ModuleGraph {
    let source_dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    ModuleGraph::parse(list_source_files(&source_dir).into_iter().map(|file| {
        (file.strip_prefix(&source_dir).unwrap().display().to_string(), fs::read_to_string(&file).unwrap())
    }))
}

fn find_layer_index(module: &str) -> usize {
    LAYERS.iter().position(|layer| layer.contains(&module)).unwrap_or_else(|| panic!("add `{module}` to LAYERS"))
}

fn list_layer_violations(graph: &ModuleGraph) -> Vec<String> {
    let mut violations = Vec::new();
    for (source, target, _) in graph.list_references() {
        let (Some(source_root), Some(target_root)) = (source.first(), target.first()) else { continue };
        let (source_index, target_index) = (find_layer_index(source_root), find_layer_index(target_root));
        let is_other_feature = source_root != target_root && LAYERS[source_index] == FEATURES;
        if target_index < source_index || (target_index == source_index && is_other_feature) {
            violations.push(format!("{} imports {}", source.join("::"), target.join("::")));
        }
    }
    violations
}

fn list_git_access_violations(graph: &ModuleGraph) -> Vec<String> {
    let mut violations = Vec::new();
    for (path, module) in &graph.modules {
        let name = path.join("::");
        if name != "git::command" && module.programs.iter().any(|program| Path::new(program).ends_with("git")) {
            violations.push(format!("{name} runs git"));
        }
        if path.first().is_some_and(|root| root == "git") {
            continue;
        }
        for forbidden_name in ["gix", "GitCommand"] {
            if module.paths.iter().flatten().any(|segment| segment == forbidden_name) {
                violations.push(format!("{name} uses {forbidden_name}"));
            }
        }
    }
    violations
}

#[test]
fn imports_refer_only_to_lower_layers() {
    assert_eq!(list_layer_violations(&parse_crate()), NO_VIOLATIONS);
}

#[test]
fn sibling_modules_have_no_import_cycles() {
    let references = parse_crate().list_cycle_references();
    assert!(references.is_empty(), "these imports form cycles:\n{}", references.join("\n"));
}

#[test]
fn only_git_module_runs_git_or_uses_gix() {
    assert_eq!(list_git_access_violations(&parse_crate()), NO_VIOLATIONS);
    // With this visibility, the compiler rejects any method that returns a `GitCommand` to another layer.
    assert!(include_str!("../../../src/git/command.rs").contains("\npub(super) struct GitCommand"));
}

#[test]
fn repo_methods_are_defined_only_in_repo_module() {
    for (path, module) in parse_crate().modules {
        let is_allowed = path.starts_with(&["git", "repo"].map(String::from));
        assert!(is_allowed || !module.impl_types.contains(&"Repo".to_owned()), "`impl Repo` in {}", path.join("::"));
    }
}

#[test]
fn cycle_check_follows_reexports_nested_modules_and_macro_arguments() {
    let graph = ModuleGraph::parse([
        ("bus/mod.rs", "pub use self::store::Store as Database; pub use claims::{acquire::Lease}; pub struct Bus;"),
        ("bus/store.rs", r#"use crate::bus; fn log() { println!("{}", bus::Lease::MAX); }"#),
        ("bus/claims/mod.rs", "use super::Bus;"),
        ("bus/claims/acquire.rs", "use crate::bus::Database;"),
        ("bus/mail.rs", "use super::{Database, Lease}; mod tests { use super::*; }"),
    ]);
    assert_eq!(
        graph.list_cycle_references(),
        ["bus::claims::acquire imports bus::store::Store", "bus::store imports bus::claims::acquire::Lease"]
    );
}

#[test]
fn layer_checks_report_upward_imports_and_git_access() {
    let graph = ModuleGraph::parse([
        ("mcp.rs", "use crate::{bus, harness::Reply};"),
        ("harness.rs", "use super::{bus::Bus, mcp::Server}; use crate::git::GitCommand;"),
        ("bus.rs", r#"fn run() { crate::tasks::load(); std::process::Command::new("/usr/bin/git"); }"#),
        ("tasks.rs", "use gix::Repository;"),
        ("git.rs", "use gix::Repository;"),
    ]);
    assert_eq!(list_layer_violations(&graph), ["bus imports tasks", "harness imports mcp"]);
    assert_eq!(list_git_access_violations(&graph), ["bus runs git", "harness uses GitCommand", "tasks uses gix"]);
}
