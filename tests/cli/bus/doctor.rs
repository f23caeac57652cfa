use super::*;
use crate::sandbox::{create_in_tree_repo, create_in_tree_sandbox};

fn list_finding_topics(test_env: &TestEnvironment) -> Vec<String> {
    let findings = &run_json(test_env, "doctor")["findings"];
    assert!(collect_field(findings, "remedy").iter().all(|hint| !hint.is_empty()));
    collect_field(findings, "topic")
}

#[test]
fn doctor_reports_caller_without_modifying_files() {
    let agent = register_agent(&create_in_tree_repo(), "a");
    agent.run_internos("send a 'only in the log so far'").assert_success();
    let checksum_files = || {
        agent
            .with_root_dir()
            .run_shell("find . -type f -exec cksum {} + | sort; find . | sort")
            .assert_success()
            .stdout
            .clone()
    };
    for step in ["true", "rm .git/internos/bus.db-shm"] {
        agent.run_shell(step).assert_success();
        let initial_checksums = checksum_files();
        let report = run_json(&agent, "doctor");
        assert!(join_keys(&report).starts_with(
            "daemon_running socket workspace cwd harness session_id db_path db_size_bytes agents warnings"
        ));
        assert_eq!((&report["harness"], &report["session_id"]), (&"claude-code".into(), &"a".into()));
        assert_eq!((&report["layout"], &report["agents"][0]["pending"]), (&"repository".into(), &1.into()));
        assert_eq!(checksum_files(), initial_checksums);
    }
    agent.run_internos("doctor --format text").assert_success().assert_contains("valid").assert_contains("session a");
}

#[test]
fn doctor_reports_unknown_harness_missing_worktree_and_invalid_setting() {
    let repo = create_in_tree_repo();
    let has_finding = |test_env: &TestEnvironment, topic: &str| {
        list_finding_topics(test_env).iter().any(|actual_topic| actual_topic == topic)
    };
    assert!(has_finding(&repo, "harness") && !has_finding(&create_session(&repo, "a"), "harness"));
    assert!(has_finding(&create_in_tree_sandbox(), "layout") && !has_finding(&repo, "layout"));
    std::fs::remove_dir_all(&add_worktree(&repo, "lost").path).unwrap();
    repo.run_internos("doctor").assert_success().assert_contains("worktree repair");
    repo.run_git("config internos.sharedPaths '[a'");
    repo.run_internos("doctor").assert_success().assert_contains("internos.sharedPaths");
}

#[test]
fn hook_and_man_page_hints_resolve_findings() {
    let repo = create_in_tree_repo();
    let test_env = create_session(&repo, "a").with_env("MANPATH", repo.with_root_dir().join("man"));
    assert_eq!(list_finding_topics(&test_env), ["hooks", "man page"]);
    test_env
        .run_internos("doctor")
        .assert_success()
        .assert_contains("git internos hooks install")
        .assert_contains("git internos setup man");
    test_env.run_internos("hooks install").assert_success();
    test_env.run_internos("setup man --dir ../man").assert_success();
    test_env.run_internos("doctor --format text").assert_success().assert_contains("No problems found");
}
