use serde_json::json;

use super::{HARNESSES, HarnessSession, as_other_agent, assert_contains_all, create_bound_worktree};
use crate::sandbox::create_default_repo;

#[test]
fn before_edit_hook_denies_only_paths_claimed_by_other_agent() {
    let (home, worktree) = create_bound_worktree();
    as_other_agent(&home).run_internos("claim src/auth/ Cargo.lock --holder 'new login'").assert_success();
    worktree.create_dir("src/auth");
    worktree.run_shell("ln -s src/auth link").assert_success();
    for harness in HARNESSES {
        let session = HarnessSession::new(&worktree, harness, harness);
        for path in ["src/auth/new/a.rs", "link/a.rs", "missing/../src/auth/a.rs", "../../../src/auth/a.rs"] {
            assert_contains_all(
                &session.get_edit_denial(path),
                &["claimed", "by other (new login)", "git internos send other"],
            );
        }
        for path in ["src/author.rs", "Cargo.lock", "../../../../outside.txt"] {
            assert_eq!(session.get_edit_denial(path), "", "{harness} {path}");
        }
        session.run_command(&format!("claim own/{harness}.rs"));
        assert_eq!(session.get_edit_denial(&format!("own/{harness}.rs")), "");
    }
    let read_payload = json!({ "tool_name": "Read", "tool_input": { "file_path": worktree.join("src/auth/a.rs") } });
    assert_eq!(HarnessSession::new(&worktree, "claude", "a").get_hook_message("before-edit", read_payload), "");
    let outside_session = HarnessSession::new(&home.with_root_dir(), "claude", "a");
    assert_contains_all(&outside_session.get_edit_denial("repo/src/auth/a.rs"), &["by other"]);
}

#[test]
fn before_edit_hook_checks_patch_headers_and_ignores_context_lines() {
    let repo = create_default_repo();
    as_other_agent(&repo).run_internos("claim taken.rs").assert_success();
    let is_denied = |body: &str| {
        let command = format!("*** Begin Patch\n{body}\n*** End Patch");
        let payload = json!({ "tool_name": "apply_patch", "tool_input": { "command": command } });
        !HarnessSession::new(&repo, "codex", "a").get_hook_message("before-edit", payload).is_empty()
    };
    assert!(is_denied("*** Add File: free.rs\n+x\n  *** Delete File: taken.rs\r"));
    assert!(is_denied("*** Update File: free.rs\n*** Move to: taken.rs\n@@\n+x"));
    assert!(!is_denied("*** Update File: free.rs\n@@\n *** Add File: taken.rs\n+*** Add File: taken.rs"));
}

#[test]
fn before_edit_hook_claims_file_when_claim_on_edit_is_set() {
    let repo = create_default_repo();
    let (first_session, second_session) =
        (HarnessSession::new(&repo, "claude", "a"), HarnessSession::new(&repo, "gemini", "b"));
    let name = first_session.start();
    assert_eq!(
        first_session.get_edit_denial("a.rs")
            + &first_session.get_hook_message("after-tool", first_session.build_edit_payload("a.rs"))
            + &second_session.get_edit_denial("a.rs"),
        ""
    );
    first_session.run_command("claims").assert_not_contains("a.rs");
    repo.run_git("config internos.claimOnEdit true");
    assert_eq!(first_session.get_edit_denial("a.rs") + &first_session.get_edit_denial("a.rs"), "");
    assert_contains_all(&second_session.get_edit_denial("a.rs"), &[&name]);
}

#[test]
fn after_tool_hook_renews_only_covering_claim() {
    let repo = create_default_repo();
    let session = HarnessSession::new(&repo, "claude", "a");
    session.run_command("claim src/ docs/ --ttl 1m");
    as_other_agent(&repo).run_internos("claim theirs.rs --ttl 1m").assert_success();
    let read_expiries = || {
        let store = rusqlite::Connection::open(repo.join(".git/internos/bus.db")).unwrap();
        let mut query = store.prepare("SELECT expires_at FROM claims ORDER BY key").unwrap();
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect::<Vec<i64>>()
    };
    let expiries_before = read_expiries();
    for path in ["src/a.rs", "theirs.rs"] {
        assert_eq!(session.get_hook_message("after-tool", session.build_edit_payload(path)), "");
    }
    let is_extended: Vec<bool> =
        read_expiries().iter().zip(expiries_before).map(|(now, expiries_before)| *now > expiries_before).collect();
    assert_eq!(is_extended, [false, true, false]);
}
