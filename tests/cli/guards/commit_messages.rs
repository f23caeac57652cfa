//! The messages of state file commits under commitlint's conventional rules.

use super::create_in_tree_project;
use crate::sandbox::{TestEnvironment, create_in_tree_repo};

#[track_caller]
fn assert_conventional(repo: &TestEnvironment, range: &str, expected_count: usize) {
    let log = repo.run_git(&format!("log -z --format=%B {range}"));
    let messages: Vec<_> = log.split_terminator('\0').collect();
    assert_eq!(messages.len(), expected_count, "{log}");
    for message in messages {
        let subject = message.lines().next().unwrap().strip_prefix("chore(internos): ").expect(message);
        assert!(subject.starts_with(|c: char| c.is_ascii_lowercase()) && !subject.ends_with(['.', ' ']), "{message}");
        assert!(message.lines().all(|line| line.encode_utf16().count() <= 100), "{message}");
        assert!(message.lines().nth(1).is_none_or(str::is_empty), "{message}");
    }
}

#[test]
fn state_commits_follow_conventional_rules() {
    let repo = create_in_tree_project();
    repo.run_git("tag base");
    let summary = format!("{} {} end.", "word ".repeat(40), "🙂".repeat(120));
    repo.run_internos(&format!("checkpoint --workstream auth --commit -m '{summary}'")).assert_success();
    let body = repo.run_git("log -1 --format=%b");
    assert_eq!(body.replace([' ', '\n'], ""), format!("auth:{}", summary.replace(' ', "")));
    repo.run_internos("workstream create API").assert_success();
    for command in ["checkpoint --workstream API -m Done...", "task add 'Ship it.'", "workstream archive API"] {
        repo.run_internos(&format!("{command} --commit")).assert_success();
    }
    assert_conventional(&repo, "base..", 4);
    assert_eq!(repo.run_git("log -1 --format=%s HEAD~2"), "chore(internos): update API: Done");
}

#[test]
fn initial_state_branch_commits_follow_conventional_rules() {
    let repo = create_in_tree_repo();
    repo.run_internos("init --state-branch state").assert_success();
    assert_conventional(&repo, "state --", repo.run_git("rev-list --count state --").parse().unwrap());
}

#[test]
fn commit_prefix_is_configurable_and_may_be_empty() {
    let repo = create_in_tree_project();
    let get_subject = || {
        repo.run_internos("checkpoint --workstream auth -m done --commit").assert_success();
        repo.run_git("log -1 --format=%s")
    };
    repo.write(".internos", "[internos]\ncommitPrefix = docs: \n");
    assert_eq!(get_subject(), "docs: auth: done");
    repo.run_git("config internos.commitPrefix ''");
    assert_eq!(get_subject(), "auth: done");
    repo.run_internos("doctor").assert_success().assert_not_contains("is not a known setting");
}
