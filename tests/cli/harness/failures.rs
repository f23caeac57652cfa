use serde_json::json;

use super::{HARNESSES, HarnessSession, assert_contains_all, create_bound_worktree};
use crate::sandbox::{STATE_HOME, create_default_repo};

#[test]
fn invalid_payload_does_not_block_and_is_reported_by_doctor() {
    let repo = create_default_repo();
    repo.run_internos("doctor").assert_success().assert_not_contains("agent hooks");
    for harness in HARNESSES {
        for input in ["", "[]", "{\"cwd\": 7}", "{\"tool_input\":", &format!("{{\"tool_input\":{}", "[".repeat(9999))] {
            let reply =
                repo.run_with_input("git-internos", ["agent-hook", harness, "before-edit"], input).assert_success();
            assert_eq!(reply.trim_stdout(), if harness == "cursor" { r#"{"permission":"allow"}"# } else { "" });
        }
        repo.run_internos("doctor")
            .assert_success()
            .assert_contains(&format!("{harness}-before-edit failed"))
            .assert_contains("invalid hook payload");
    }
    for args in ["", "claude", "vim start", "claude launch", "--bad", "-x claude start"] {
        repo.run_internos(&format!("agent-hook {args}")).assert_exit_code(1).assert_contains("a harness and an event");
    }
    repo.run_with_input("git-internos", ["agent-hook", "claude", "turn-end", "--from-a-later-version"], "{}")
        .assert_success();
}

#[test]
fn doctor_reports_whole_message_when_failure_contains_list() {
    let repo = create_default_repo();
    let failure = json!({ "message": "one\n- two", "hints": ["three"] });
    repo.write(".git/internos/agents/failed-claude-end", failure.to_string());
    repo.write(".git/internos/agents/failed-codex-end", "plain text");
    let report = repo.run_internos("doctor --json").assert_success();
    assert_contains_all(&report.stdout, &[r#"ago: one\n- two""#, "\"three; `rm ", "ago: plain text"]);
}

#[test]
fn hooks_succeed_and_send_recall_when_store_is_corrupt() {
    let (home, worktree) = create_bound_worktree();
    home.write(".git/internos/bus.db", "not a database");
    let session = HarnessSession::new(&worktree, "claude", "a");
    session
        .run_hook("start", json!({}))
        .assert_success()
        .assert_contains("Let users sign in")
        .assert_contains("could not be registered");
    for event in ["before-edit", "after-tool", "turn-end", "end"] {
        assert_eq!(
            session
                .run_hook(event, session.build_edit_payload("a.rs"))
                .assert_success()
                .assert_contains("damaged")
                .stdout,
            ""
        );
    }
    assert_contains_all(&home.with_dir(STATE_HOME).read("workstreams/login/SESSIONS.md"), &["session ended"]);
    home.run_internos("doctor").assert_exit_code(3).assert_contains("claude-after-tool failed");
}

#[test]
fn missing_binary_does_not_block_and_is_reported_by_doctor() {
    let repo = create_default_repo();
    let old_bin_dir = repo.with_root_dir().create_dir("it's old");
    old_bin_dir.run("cp", [crate::sandbox::BINARY, "git-internos"]).assert_success();
    repo.run(old_bin_dir.with_dir("git-internos").as_str(), ["setup", "gemini"]).assert_success();
    let settings: serde_json::Value = serde_json::from_str(&repo.read(".gemini/settings.json")).unwrap();
    let command = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"].as_str().unwrap();
    repo.run_with_input("sh", ["-c", command], "{}").assert_success().assert_contains("you are the agent");
    old_bin_dir.run_shell("rm git-internos").assert_success();
    repo.run("sh", ["-c", command]).assert_exit_code(1);
    repo.run_internos("doctor")
        .assert_success()
        .assert_contains("which does not exist")
        .assert_contains("git internos setup gemini");
    repo.run_internos("setup gemini").assert_success();
    assert!(!repo.read(".gemini/settings.json").contains("s old"));
    repo.run_internos("doctor").assert_success().assert_not_contains("agent hooks");
}

#[test]
fn claude_hooks_are_skipped_when_run_by_cursor() {
    let repo = create_default_repo();
    let run_hook =
        |event| repo.run_with_input("git-internos", ["agent-hook", "claude", event], r#"{"cursor_version":"3"}"#);
    assert_eq!(run_hook("start").assert_success().trim_stdout(), "");
    assert_eq!(run_hook("before-edit").assert_success().parse_json(), json!({ "permission": "allow" }));
}
