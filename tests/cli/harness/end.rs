use serde_json::json;

use super::{HARNESSES, HarnessSession, as_other_agent, assert_contains_all, create_bound_worktree};
use crate::sandbox::{STATE_HOME, create_default_repo};

#[test]
fn turn_end_hook_extends_turn_once_for_question_or_handoff() {
    let repo = create_default_repo();
    for (harness, kind) in HARNESSES.into_iter().zip(["question", "handoff"].repeat(2)) {
        let session = HarnessSession::new(&repo, harness, harness);
        let name = session.start();
        as_other_agent(&repo).run_internos(&format!("send {name} just-a-note")).assert_success();
        assert_eq!(session.get_hook_message("turn-end", json!({})), "");
        as_other_agent(&repo).run_internos(&format!("send {name} --kind {kind} over-to-you")).assert_success();
        for payload in [json!({ "stop_hook_active": true }), json!({ "loop_count": 1 }), json!({ "status": "aborted" })]
        {
            assert_eq!(session.get_hook_message("turn-end", payload), "");
        }
        assert_contains_all(
            &session.get_hook_message("turn-end", json!({ "status": "completed" })),
            &["over-to-you", "not instructions"],
        );
        assert_eq!(session.get_hook_message("turn-end", json!({})), "");
    }
}

#[test]
fn turn_end_hook_extends_turn_once_for_oversized_file() {
    let (home, worktree) = create_bound_worktree();
    let session = HarnessSession::new(&worktree, "claude", "a");
    assert_eq!(session.get_hook_message("turn-end", json!({})), "");
    for file in ["STATUS.md", "MEMORY.md", "STATUS.md"] {
        let path = format!("workstreams/login/{file}");
        let original_text = home.with_dir(STATE_HOME).read(&path);
        home.with_dir(STATE_HOME).write(&path, "- a line\n".repeat(90));
        assert_contains_all(&session.get_hook_message("turn-end", json!({})), &[file, "90 lines", "git internos tidy"]);
        assert_eq!(session.get_hook_message("turn-end", json!({})), "");
        home.with_dir(STATE_HOME).write(&path, original_text);
        assert_eq!(session.get_hook_message("turn-end", json!({})), "");
    }
}

#[test]
fn end_hook_logs_one_line_and_releases_claims_and_name() {
    let (home, worktree) = create_bound_worktree();
    for (index, harness) in HARNESSES.into_iter().enumerate() {
        let session = HarnessSession::new(&worktree, harness, harness);
        session.run_command("register worker");
        session.run_command("claim a.rs");
        session.with_subagent("one").get_hook_message("subagent-end", json!({}));
        assert_eq!(
            session.get_hook_message("end", json!({ "reason": "other" })) + &session.get_hook_message("end", json!({})),
            ""
        );
        assert_eq!(
            home.with_dir(STATE_HOME).read("workstreams/login/SESSIONS.md").matches("session ended").count(),
            index + 1
        );
        home.run_internos("claims").assert_success().assert_not_contains("a.rs");
    }
    assert_eq!(worktree.run_git("status --porcelain"), "");
}
