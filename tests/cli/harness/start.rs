use serde_json::json;

use super::{HARNESSES, HarnessSession, as_other_agent, assert_contains_all, create_bound_worktree};
use crate::sandbox::{STATE_HOME, TestEnvironment, create_default_repo};

#[test]
fn start_hook_registers_agent_and_recalls_only_bound_workstream() {
    let (home, worktree) = create_bound_worktree();
    home.run_internos("workstream create secret --goal 'Not for others'").assert_success();
    home.with_dir(STATE_HOME).write("workstreams/login/MEMORY.md", "A long line of memory. ".repeat(9000));
    for harness in HARNESSES {
        let session = HarnessSession::new(&worktree, harness, harness);
        let name = session.start();
        for source in ["resume", "compact"] {
            let text = session.get_hook_message("start", json!({ "source": source }));
            assert_contains_all(&text, &[&name, "Workstream login", "Let users sign in"]);
            assert!(text.len() < 9000 && !text.contains("Not for others"));
        }
        assert_eq!(session.run_command("register").parse_json()["name"], *name);
    }
    assert_eq!(home.run_internos("ls").assert_success().stdout.matches("\"address\"").count(), 4);
}

#[test]
fn start_hook_distinguishes_broken_binding_from_no_binding() {
    let (home, worktree) = create_bound_worktree();
    let unbound_message = HarnessSession::new(&home, "claude", "a").get_hook_message("start", json!({}));
    assert!(unbound_message.contains("No workstream is bound here") && !unbound_message.contains("Stop and ask"));
    let session = HarnessSession::new(&worktree, "claude", "b");
    home.with_dir(STATE_HOME)
        .write("workstreams/twin/BRIEF.md", home.with_dir(STATE_HOME).read("workstreams/login/BRIEF.md"));
    assert_contains_all(&session.get_hook_message("start", json!({})), &["several briefs", "Stop and ask"]);
    home.with_dir(STATE_HOME).run_shell("rm -r workstreams/twin workstreams/login").assert_success();
    assert_contains_all(&session.get_hook_message("start", json!({})), &["`login`", "Stop and ask"]);
    assert!(!home.with_dir(STATE_HOME).exists("workstreams/login"));
}

#[test]
fn after_tool_hook_sends_recall_after_compaction() {
    let session = HarnessSession::new(&create_bound_worktree().1, "cursor", "a");
    session.start();
    assert_eq!(session.get_hook_message("compact", json!({})), "");
    assert_contains_all(&session.get_after_tool_message(), &["Workstream login"]);
    assert_eq!(session.get_after_tool_message(), "");
}

#[test]
fn subagent_has_separate_name_mail_and_claims() {
    let repo = create_default_repo();
    let parent = HarnessSession::new(&repo, "claude", "a");
    let (first_subagent, second_subagent) = (parent.with_subagent("one"), parent.with_subagent("two"));
    let (parent_name, name) = (parent.start(), first_subagent.start());
    assert!(name != parent_name && name != second_subagent.start());
    assert_eq!(parent.run_command("register").parse_json()["name"], *parent_name);

    as_other_agent(&repo).run_internos(&format!("send {name} for-the-child")).assert_success();
    as_other_agent(&repo).run_internos(&format!("send {parent_name} for-the-parent")).assert_success();
    assert_eq!(second_subagent.get_after_tool_message(), "");
    assert!(!parent.get_after_tool_message().contains("for-the-child"));
    assert_contains_all(&first_subagent.get_after_tool_message(), &["for-the-child"]);

    parent.run_command(&format!("claim --as {name} child.rs"));
    parent.run_command("claim parent.rs");
    assert_eq!(parent.run_command("register").parse_json()["name"], *parent_name);
    assert_contains_all(&second_subagent.get_edit_denial("child.rs"), &[&name]);
    assert_contains_all(&parent.get_edit_denial("child.rs"), &[&name]);
    assert_eq!(first_subagent.get_edit_denial("child.rs") + &first_subagent.get_edit_denial("parent.rs"), "");

    first_subagent.get_hook_message("subagent-end", json!({}));
    parent.run_hook("subagent-end", json!({})).assert_success().assert_contains("agent_id");
    parent.run_command("claims").assert_contains("parent.rs").assert_not_contains("child.rs");
    as_other_agent(&repo).run_internos(&format!("register {name}")).assert_success();
    as_other_agent(&repo).run_internos(&format!("register {parent_name}")).assert_exit_code(5);
}

#[test]
fn task_claim_uses_session_agent_name() {
    let repo = create_default_repo();
    let [first_session, second_session] = ["s1", "s9"].map(|id| HarnessSession::new(&repo, "claude", id));
    let claim_message = format!("TASK-001 is claimed by @{}", first_session.start());
    let name = second_session.start();
    first_session.run_command("start x").assert_contains(&claim_message);
    second_session.run_command("start x").assert_contains(&claim_message).assert_contains("no task was claimed");
    repo.run_internos("task add Two").assert_success();
    second_session.run_command("task claim 2").assert_contains(&format!("claimed by @{name}"));

    let session_without_hooks = HarnessSession::new(&repo, "codex", "c");
    repo.run_internos("task add Three").assert_success();
    let author = session_without_hooks.run_command("task claim 3 --json").parse_json()["claimed_by"].clone();
    assert_eq!(
        author,
        format!("@{}", session_without_hooks.run_command("register").parse_json()["name"].as_str().unwrap())
    );
    repo.run_internos("inbox").assert_success();
    repo.run_internos("task comment 3 -n mine").assert_success().assert_contains("by @tester");
    first_session.run_command("register one");
    first_session.run_command("register two");
    repo.with_env("CLAUDE_CODE_SESSION_ID", "s1")
        .run_internos("task claim 3")
        .assert_exit_code(5)
        .assert_contains("several names");
}

/// Sends the message `left-behind` to `name`, ends `session`, and returns the command that registers `name`.
fn end_with_unread_mail(session: &HarnessSession, home: &TestEnvironment, name: &str) -> String {
    as_other_agent(home).run_internos(&format!("send {name} left-behind")).assert_success();
    session.get_hook_message("end", json!({}));
    format!("`git internos register {name}`")
}

#[test]
fn resumed_session_keeps_name_and_mail_after_intervening_session() {
    let (home, worktree) = create_bound_worktree();
    let [first_session, intervening_session] =
        ["first", "between"].map(|id| HarnessSession::new(&worktree, "claude", id));
    let name = first_session.start();
    first_session.run_command("task add Mine");
    first_session.run_command("task claim 2");
    end_with_unread_mail(&first_session, &home, &name);
    assert_ne!(intervening_session.start(), name);
    assert_eq!(intervening_session.get_after_tool_message(), "");
    assert_eq!(first_session.start(), name);
    assert_contains_all(&first_session.get_after_tool_message(), &["left-behind"]);
    first_session.run_command("task release 2");
}

#[test]
fn start_hook_lists_predecessor_only_in_its_worktree() {
    let (home, worktree) = create_bound_worktree();
    let other_worktree = home.with_dir(home.run_internos("worktree create visited").assert_success().trim_stdout());
    let [reviewer_session, moved_session] = [(&worktree, "reviewer"), (&home, "mover")].map(|(environment, id)| {
        let session = HarnessSession::new(environment, "claude", id);
        let name = session.start();
        HarnessSession::new(&other_worktree, "claude", id).run_command("inbox");
        end_with_unread_mail(&session, &home, &name)
    });
    let new_session = HarnessSession::new(&other_worktree, "claude", "stranger");
    let messages = new_session.get_hook_message("start", json!({})) + &new_session.get_after_tool_message();
    assert!(
        messages.contains(&moved_session) && !messages.contains(&reviewer_session) && !messages.contains("left-behind"),
        "{messages}"
    );
    assert_contains_all(
        &HarnessSession::new(&worktree, "claude", "next").get_hook_message("start", json!({})),
        &[&reviewer_session],
    );
}

#[test]
fn start_hook_omits_predecessor_when_worktree_was_recreated() {
    let home = create_default_repo();
    let spike_worktree = home.with_dir(home.run_internos("worktree create spike").assert_success().trim_stdout());
    let old_session = HarnessSession::new(&spike_worktree, "claude", "old");
    let name = old_session.start();
    end_with_unread_mail(&old_session, &home, &name);
    home.run_shell("git internos worktree remove spike && git internos worktree create spike --branch other")
        .assert_success();
    let new_session = HarnessSession::new(&spike_worktree, "claude", "new");
    let messages = new_session.get_hook_message("start", json!({})) + &new_session.get_after_tool_message();
    assert!(!messages.contains(&name) && !messages.contains("left-behind"), "{messages}");
}

#[test]
fn board_omits_subagent_inbox_hint_for_parent() {
    let repo = create_default_repo();
    let parent = HarnessSession::new(&repo, "claude", "a");
    let (parent_name, child_name) = (parent.start(), parent.with_subagent("one").start());
    as_other_agent(&repo).run_internos(&format!("send {child_name} hi")).assert_success();
    parent.run_command("").assert_not_contains("inbox --as");
    as_other_agent(&repo).run_internos(&format!("send {parent_name} hi")).assert_success();
    parent
        .run_command("")
        .assert_contains("you have 1 unread message")
        .assert_contains(&format!("inbox --as {parent_name}"));
}

#[test]
fn start_hook_skips_overlap_detection_when_cost_is_unbounded() {
    let reports_overlap_after = |script: &str| {
        let (home, worktree) = create_bound_worktree();
        home.commit_file("both.txt", "home\n");
        worktree.commit_file("both.txt", "worktree\n");
        home.run_shell(script).assert_success();
        HarnessSession::new(&worktree, "claude", "a").get_hook_message("start", json!({})).contains("both.txt")
    };
    let conflict_script =
        "git worktree add -q ../rival HEAD~ && cd ../rival && echo x >both.txt && git add . && git commit -qm x";
    assert!(reports_overlap_after(conflict_script));
    assert!(!reports_overlap_after(&format!("git config remote.origin.promisor true && {conflict_script}")));
    assert!(!reports_overlap_after(&format!(
        "for n in $(seq 30); do git worktree add -q ../w$n; done && {conflict_script}"
    )));
}

#[test]
fn start_hook_lists_ended_agent_with_unread_mail() {
    let (home, worktree) = create_bound_worktree();
    for (environment, first_session, second_session) in [(&home, "a1", "a2"), (&worktree, "b1", "b2")] {
        let (first_session, second_session) = (
            HarnessSession::new(environment, "claude", first_session),
            HarnessSession::new(environment, "claude", second_session),
        );
        let register_command = if environment.path == home.path { "register" } else { "register chosen" };
        let name = first_session.run_command(register_command).parse_json()["name"].as_str().unwrap().to_owned();
        first_session.run_command(&format!("start {}", first_session.id));
        let hint = end_with_unread_mail(&first_session, &home, &name);
        assert_contains_all(&second_session.get_hook_message("start", json!({})), &["1 unread message", &hint]);
        assert_eq!(second_session.get_after_tool_message(), "");
        second_session.run_command(&format!("start {}", first_session.id)).assert_contains(&hint);
        second_session.run_command(&format!("register {name}"));
        assert_contains_all(&second_session.get_after_tool_message(), &["left-behind"]);
    }
}
