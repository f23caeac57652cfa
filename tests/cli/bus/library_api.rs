//! The bus calls of git hooks, agent hooks, prune and recall, tested on data stored by real commands.

use git_internos::bus::{Bus, CallerIdentity, SessionOverride};
use git_internos::harness_table::Harness;
use git_internos::workspace::Environment;

use super::*;
use crate::mcp::client::Client;
use crate::sandbox::create_in_tree_repo;

pub fn build_identity(id: &str) -> CallerIdentity {
    let pid = std::process::id().to_string();
    let variables = [("CLAUDE_CODE_SESSION_ID", id), ("CLAUDE_PID", &pid)];
    CallerIdentity::from_env(
        |name| variables.iter().find(|(variable, _)| *variable == name).map(|(_, value)| value.to_string()),
        |hint| format!("{hint:?}"),
    )
    .unwrap()
}

fn build_hook_identity(id: &str, subagent: Option<&str>) -> CallerIdentity {
    let payload = SessionOverride {
        harness: Harness::ClaudeCode,
        session_id: Some(id.into()),
        subagent: subagent.map(Into::into),
    };
    build_identity("stale").with_session_override(payload)
}

pub fn with_bus<T>(
    test_env: &TestEnvironment,
    identity: CallerIdentity,
    operation: impl FnOnce(&Bus) -> git_internos::error::Result<T>,
) -> T {
    operation(&Bus::new(&Environment::from_dir(&test_env.path).unwrap(), identity).unwrap()).unwrap()
}

fn list_blocked_paths(test_env: &TestEnvironment, id: &str, paths: &[&str]) -> Vec<String> {
    with_bus(test_env, build_identity(id), |bus| bus.find_blocked_paths(paths))
        .map(|blocked| blocked.paths)
        .unwrap_or_default()
}

#[test]
fn hook_and_query_calls_create_no_store() {
    let repo = create_in_tree_repo();
    let environment = Environment::from_dir(&repo.path).unwrap();
    let bus = Bus::new(&environment, build_hook_identity("a", None)).unwrap();
    assert!(bus.find_blocked_paths(["x"]).unwrap().is_none() && bus.renew_claim("x".as_ref()).unwrap().is_none());
    assert!(
        bus.list_worktree_usage(&[(**environment.get_repo().unwrap()).clone()]).unwrap()[0].agents.is_empty()
            && bus.end_session().unwrap().keys.is_empty()
    );
    assert_eq!(bus.read_summary().unwrap().unread_count, 0);
    assert!(!repo.exists(".git/internos"));
}

#[test]
fn claimed_paths_are_blocked_unless_shared() {
    let repo = create_in_tree_repo();
    register_agent(&repo, "a").run_internos("claim src/ 'docs/*.md' port:1").assert_success();
    let paths = ["src/x.rs", "src/Cargo.lock", "docs/a.md", "docs/a.txt", "src2", "port:1"];
    assert_eq!(list_blocked_paths(&repo, "a", &paths), [""; 0]);
    assert_eq!(list_blocked_paths(&repo, "b", &paths), ["src/x.rs", "docs/a.md"]);
    assert_eq!(list_blocked_paths(&add_worktree(&repo, "other"), "a", &paths), ["src/x.rs", "docs/a.md"]);
    assert_eq!(list_blocked_paths(&repo, "b", &[&["other"; 600][..], &paths].concat()), ["src/x.rs", "docs/a.md"]);
    repo.write(".internos", "[internos]\nsharedPaths = docs/\n");
    assert_eq!(list_blocked_paths(&repo, "b", &paths), ["src/x.rs", "src/Cargo.lock"]);
    execute_sql(&repo, "UPDATE claims SET expires_at = 0");
    assert_eq!(list_blocked_paths(&repo, "b", &paths), [""; 0]);
}

#[test]
fn subagent_edit_claims_allow_session_commits() {
    let repo = create_in_tree_repo();
    let agent = register_agent(&repo, "a");
    let try_edit = |identity, path: &str| with_bus(&repo, identity, |bus| bus.renew_claim(&repo.join(path))).is_none();
    assert!(
        try_edit(build_hook_identity("a", Some("one")), "x.rs")
            && try_edit(build_hook_identity("a", Some("one")), "x.rs")
    );
    assert!(
        !try_edit(build_hook_identity("a", Some("two")), "x.rs") && !try_edit(build_hook_identity("b", None), "x.rs")
    );
    assert_eq!(list_blocked_paths(&repo, "a", &["x.rs"]), [""; 0]);

    let lease = run_json(&agent, "claim y.rs --ttl 2h --holder mine");
    assert!(try_edit(build_hook_identity("a", None), "y.rs") && try_edit(build_hook_identity("a", None), "Cargo.lock"));
    assert_eq!(with_bus(&repo, build_hook_identity("a", Some("one")), |bus| bus.end_session()).keys, ["x.rs"]);
    let claims = &run_json(&agent, "claims")["claims"];
    assert_eq!(
        (collect_field(claims, "holder"), &claims[0]["expires_at"]),
        (vec!["mine".to_owned()], &lease["expires_at"])
    );
}

#[test]
fn end_session_releases_claims_and_names_and_retains_mail() {
    let repo = create_in_tree_repo();
    let other_worktree = add_worktree(&repo, "other");
    let agent = register_agent(&other_worktree, "a");
    agent.run_internos("claim x.rs").assert_success();
    agent.run_internos("send a unread").assert_success();
    let count_usage = |test_env: &TestEnvironment| {
        let usage = with_bus(&repo, build_identity("b"), |bus| {
            bus.list_worktree_usage(&[(**Environment::from_dir(&test_env.path)?.get_repo()?).clone()])
        })
        .remove(0);
        (usage.agents.len(), usage.claims.len())
    };
    assert_eq!((count_usage(&other_worktree), count_usage(&repo)), ((1, 1), (0, 0)));
    let summary = with_bus(&repo, build_identity("a"), |bus| bus.read_summary());
    let name = with_bus(&repo, build_identity("a"), |bus| bus.find_unique_name());
    assert_eq!((name.as_deref(), summary.unread_count, summary.claims.len()), (Some("a"), 1, 1));
    with_bus(&repo, build_hook_identity("a", None), |bus| bus.end_session());
    assert_eq!(count_usage(&other_worktree), (0, 0));
    assert_eq!(read_bodies(&create_session(&repo, "cleared"), "inbox --as a"), ["unread"]);
}

#[test]
fn error_hints_come_from_caller_formatter() {
    let repo = create_in_tree_repo();
    register_agent(&repo, "a").run_internos("claim x.rs").assert_success();
    let blocked = with_bus(&repo, build_identity("b"), |bus| bus.find_blocked_paths(["x.rs"])).unwrap();
    assert_eq!(
        blocked.error.hints,
        [r#"AskOwner { address: "a", key: "x.rs" }"#, r#"WaitOrForceRelease { key: "x.rs", workspace: None }"#]
    );
}

#[test]
fn mcp_and_command_line_share_release_result_and_differ_in_hints() {
    let repo = create_in_tree_repo();
    let mut command = repo.build_command("git");
    command.args(["internos", "mcp"]);
    let mut client = Client::start(command, "test");
    let build_arguments = |action: &str| serde_json::json!({"action": action, "keys": ["x.rs"]});
    let owner = register_agent(&repo, "owner");
    owner.run_internos("claim x.rs").assert_success();
    let error = client.call_tool("claim", build_arguments("claim")).unwrap_err();
    assert!(error.contains("call `mail`") && !error.contains("git internos send"), "{error}");
    let cli_result = run_json(&owner, "release x.rs");
    client.call_tool("claim", build_arguments("claim")).unwrap();
    assert_eq!(client.call_tool("claim", build_arguments("release")).unwrap(), cli_result.to_string());
    client.disconnect();
}
