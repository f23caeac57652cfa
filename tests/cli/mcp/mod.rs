//! Tests of the MCP server over real pipes.

pub mod client;

use std::io::BufRead;

use serde_json::{Value, json};

use self::client::Client;
use crate::sandbox::{STATE_HOME, TestEnvironment, create_default_repo, create_in_tree_repo};

fn connect_as(environment: &TestEnvironment, name: &str) -> Client {
    let mut command = environment.build_command("git");
    command.args(["internos", "mcp"]);
    Client::start(command, name)
}

fn connect_client(environment: &TestEnvironment) -> Client {
    connect_as(environment, "test")
}

fn register_agent(environment: &TestEnvironment, name: &str) -> TestEnvironment {
    let environment = environment.with_env("INTERN_SESSION_ID", name);
    environment.run_internos(&format!("register {name}")).assert_success();
    environment
}

impl Client {
    #[track_caller]
    fn call_json(&mut self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.call_tool(tool, arguments).unwrap()).unwrap()
    }
}

#[test]
fn task_add_creates_home_and_reports_it() {
    let repo = create_default_repo();
    let mut client = connect_client(&repo);
    assert_eq!(client.call_json("task", json!({"action": "list"})), json!([]));
    client.call_tool("task", json!({"action": "add"})).unwrap_err();
    assert!(!repo.exists("code"));
    let response =
        client.request("tools/call", json!({"name": "task", "arguments": {"action": "add", "title": "One"}}));
    assert!(
        response["result"]["content"][1]["text"].as_str().unwrap().starts_with("Created the branch internos-state")
    );
    assert!(repo.with_dir(STATE_HOME).read("TICK.md").contains("One"));
    assert_eq!(repo.run_git("status --porcelain"), "");
}

#[test]
fn tool_list_is_small_and_has_single_type_arguments() {
    let response = connect_client(&create_in_tree_repo()).request("tools/list", json!({}));
    let tools = response["result"]["tools"].as_array().unwrap();
    let names: Vec<_> = tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["recall", "status", "checkpoint", "task", "mail", "claim", "thread", "worktree"]);
    assert!(response.to_string().len() < 7000, "{response}");
    for tool in tools {
        assert!((20..140).contains(&tool["description"].as_str().unwrap().len()), "{tool}");
        let arguments = tool["inputSchema"]["properties"].as_object().unwrap();
        assert!(arguments.values().all(|argument| argument["type"].is_string()), "{tool}");
    }
}

#[test]
fn worktree_list_recovers_interrupted_creation() {
    let repo = create_in_tree_repo();
    repo.run_git("branch feat/w");
    let (journal_path, start_commit) = (".git/internos-worktrees/pending/w.json", repo.run_git("rev-parse HEAD"));
    let path = format!("{}/code/.worktrees/w", repo.run_git("rev-parse --show-toplevel"));
    let journal = json!({"create": {"path": path, "branch": "feat/w", "start": start_commit, "declared": null}});
    repo.write(journal_path, journal.to_string());
    assert_eq!(connect_client(&repo).call_json("worktree", json!({"action": "list"})), json!([]));
    assert!(!repo.exists(journal_path));
    assert_eq!(repo.run_git("branch --list feat/w"), "");
}

#[test]
fn worktree_create_adds_notices_when_recovery_and_harness_settings_fail() {
    let repo = create_in_tree_repo();
    let start_commit = repo.run_git("rev-parse HEAD");
    let journal = json!({"create": {"path": "..", "branch": "feat/other", "start": start_commit, "declared": null}});
    repo.write(".git/internos-worktrees/pending/other.json", journal.to_string());
    repo.write(".git/hooks/internos-claude.json", "{");
    let parameters = json!({"name": "worktree", "arguments": {"action": "create", "name": "w"}});
    let response = connect_client(&repo).request("tools/call", parameters);
    let get_text = |index: usize| response["result"]["content"][index]["text"].as_str().unwrap_or_default();
    assert!(get_text(1).starts_with("warning: ") && get_text(1).contains("other"), "{response}");
    assert!(get_text(2).contains("is not a valid setup record"), "{response}");
}

#[test]
fn tool_results_match_command_json() {
    let repo = register_agent(&create_in_tree_repo(), "alice");
    repo.run_internos("workstream create auth").assert_success();
    repo.run_git("config internos.setupCommand echo");
    let mut client = connect_client(&repo);
    let worktree = client.call_json("worktree", json!({"action": "create", "name": "login", "workstream": "auth"}));
    let (cwd, login_worktree) = (&worktree["path"], repo.with_dir(worktree["path"].as_str().unwrap()));
    client.call_json("status", json!({"cwd": cwd, "phase": "build", "owner": null}));
    client.call_json("checkpoint", json!({"cwd": cwd, "message": "began", "next": "test it", "commit": true}));
    assert_eq!(repo.run_git("log -1 --format=%s"), "chore(internos): auth: began");
    login_worktree.run_internos("checkpoint -m began").assert_success();
    assert_eq!(repo.read("workstreams/auth/SESSIONS.md").matches(" · alice · began\n").count(), 2);
    let task = json!({"cwd": cwd, "action": "add", "title": "Rotate keys", "priority": "high"});
    assert_eq!(client.call_json("task", task)["tags"], json!(["auth"]));
    assert_eq!(client.call_json("task", json!({"action": "claim", "id": "TASK-001"}))["claimed_by"], "@alice");
    client.call_json("task", json!({"action": "comment", "id": "TASK-001", "text": "two\nlines"}));
    client.call_json("claim", json!({"cwd": cwd, "action": "claim", "keys": ["README.md"], "holder": "typos"}));
    client.call_json("thread", json!({"action": "new", "slug": "slow", "body": "Why is it slow?"}));
    let entry = json!({"action": "append", "slug": "slow", "role": "scout", "title": "T", "body": "B", "next": ["fix -> @dev"]});
    client.call_json("thread", entry);
    assert_eq!(client.call_json("thread", json!({"action": "show", "slug": "slow"}))["entries"][0]["body"], "B");
    for (tool, mut arguments, command) in [
        ("status", json!({}), "status"),
        ("task", json!({"action": "show", "id": "TASK-001"}), "task show TASK-001"),
        ("claim", json!({"action": "list"}), "claims"),
        ("thread", json!({"action": "next", "slug": "slow"}), "thread next slow"),
        ("thread", json!({"action": "show", "slug": "slow"}), "thread show slow"),
        ("thread", json!({"action": "list"}), "thread list"),
        ("worktree", json!({"action": "overlap"}), "worktree overlap"),
    ] {
        arguments["cwd"] = cwd.clone();
        assert_eq!(
            client.call_json(tool, arguments),
            login_worktree.run_internos(&format!("{command} --json")).assert_success().parse_json(),
            "{command}"
        );
    }
    assert_eq!(
        client.call_json("worktree", json!({"action": "list"})),
        repo.run_internos("worktree list --json").assert_success().parse_json()
    );
    assert_eq!(
        client.call_tool("recall", json!({"cwd": cwd})).unwrap(),
        login_worktree.run_internos("recall").assert_success().stdout
    );
    client.call_json("task", json!({"action": "done", "id": "TASK-001"}));
    assert_eq!(client.call_json("task", json!({"action": "list"})), json!([]));
    client.disconnect();
}

#[test]
fn claims_and_tasks_are_exclusive_between_clients() {
    let repo = create_in_tree_repo();
    let [mut alice_client, mut bob_client] = ["alice", "bob"].map(|name| connect_client(&register_agent(&repo, name)));
    alice_client.call_json("task", json!({"action": "add", "title": "One"}));
    for (tool, arguments) in
        [("claim", json!({"action": "claim", "keys": ["src"]})), ("task", json!({"action": "claim", "id": "TASK-001"}))]
    {
        alice_client.call_json(tool, arguments.clone());
        assert!(bob_client.call_tool(tool, arguments).unwrap_err().contains("alice"));
    }
    assert!(bob_client.call_tool("claim", json!({"action": "release", "keys": ["src"]})).is_err());
    assert_eq!(alice_client.call_json("claim", json!({"action": "release_all"})), json!({"released": ["src"]}));
    alice_client.call_json("mail", json!({"action": "send", "to": "bob", "kind": "question", "body": "yours?"}));
    let inbox = bob_client.call_json("mail", json!({"action": "inbox"}));
    assert_eq!((&inbox["messages"][0]["body"], inbox["notice"].is_string()), (&json!("yours?"), true));
    assert_eq!(bob_client.call_json("mail", json!({"action": "peek"}))["pending"], 0);
}

#[test]
fn mail_stays_unread_when_response_is_not_flushed() {
    let bob_agent = register_agent(&create_in_tree_repo(), "bob");
    // After being escaped twice, this body exceeds the pipe's capacity.
    bob_agent.run("git", ["internos", "send", "bob", &"\"".repeat(60_000)]).assert_success();
    let inbox = json!({"name": "mail", "arguments": {"action": "inbox"}});
    let count_unread = || bob_agent.run_internos("inbox --peek").assert_success().parse_json()["pending"].clone();

    let mut client = connect_client(&bob_agent);
    client.send_request("tools/call", inbox.clone());
    assert!(!client.output.fill_buf().unwrap().is_empty());
    assert_eq!(count_unread(), 1);
    client.disconnect();
    assert_eq!(count_unread(), 1);

    let mut client = connect_client(&bob_agent);
    let request = json!({"jsonrpc": "2.0", "id": "dropped", "method": "tools/call", "params": inbox});
    let cancel_notification =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "dropped"}});
    client.write_line(&format!("{request}\n{cancel_notification}"));
    client.send_request("tools/call", inbox);
    let responses = (&mut client.output).lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    // The message is delivered whether or not the cancellation arrived in time.
    let mut is_delivered = false;
    for response in responses {
        is_delivered |= response.to_string().len() > 60_000;
        if response["id"] != "dropped" {
            break;
        }
    }
    client.disconnect();
    assert_eq!((is_delivered, count_unread()), (true, json!(0)));
}

#[test]
fn server_identity_follows_current_harness_session() {
    let repo = create_in_tree_repo();
    let claude_environment = repo.with_env("CLAUDE_PID", std::process::id().to_string());
    let mut client = connect_as(&claude_environment.with_env("CLAUDE_CODE_SESSION_ID", "before-clear"), "claude-code");
    let cleared_session = claude_environment.with_env("CLAUDE_CODE_SESSION_ID", "after-clear");
    cleared_session.run_internos("register alice").assert_success();
    assert_eq!(client.call_json("claim", json!({"action": "claim", "keys": ["a"]}))["claims"][0]["owner"], "alice");
    cleared_session.run_internos("release a").assert_success();

    repo.with_env("CODEX_THREAD_ID", "t1").run_internos("register bob").assert_success();
    let call = json!({"name": "mail", "arguments": {"action": "register"}, "_meta": {"threadId": "t1"}});
    assert!(connect_as(&repo, "codex-mcp-client").request("tools/call", call).to_string().contains("bob@"));
}

#[test]
fn invalid_calls_report_cause_and_server_continues() {
    let repo = create_in_tree_repo();
    let mut client = connect_client(&repo);
    for (tool, arguments, cause) in [
        ("recall", json!({}), "hint: "),
        ("recall", json!({"tier": 9}), "expected 1, 2 or 3, found 9"),
        ("recall", json!({"cwd": "nowhere"}), "nowhere"),
        ("status", json!({"phse": "x"}), "unknown field `phse`"),
        ("status", json!({"phase": "two\nlines"}), "invalid `phase`"),
        ("task", json!({"action": "burn"}), "expected one of"),
        ("task", json!({"action": "done"}), "missing argument `id`"),
        ("claim", json!({"action": "claim", "keys": []}), "missing argument `keys`"),
        ("mail", json!({"action": "send", "to": "x"}), "missing argument `body`"),
        ("worktree", json!({"action": "create", "name": "../out"}), "invalid `name`"),
    ] {
        let error = client.call_tool(tool, arguments).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    client.write_line("{not json");
    assert!(client.request("tools/call", json!({"name": "nope"}))["error"].to_string().contains("the tools are"));
    assert_eq!(repo.run_git("status --porcelain --ignored"), "");
    client.disconnect();
    assert_eq!(repo.run_internos("mcp").to_string(), "--- exit 0");
}

#[test]
#[ignore = "needs the `mcp` package from PyPI; .ci/run installs it and sets MCP_PYTHON"]
fn official_client_calls_every_tool() {
    let repo = create_in_tree_repo();
    repo.run_internos("workstream create auth").assert_success();
    let python_path = std::env::var("MCP_PYTHON").unwrap();
    repo.run(&python_path, ["-c", include_str!("official.py")])
        .assert_success()
        .assert_contains("legacy 2025-")
        .assert_contains("auto 2026-");
}

#[test]
fn task_accepts_numeric_id_and_checkpoint_logs_agent_name() {
    let repo = create_in_tree_repo();
    repo.run_internos("start auth").assert_success();
    let mut client = connect_client(&repo.with_env("INTERNOS_AGENT", "bo"));
    let task = client.call_json("task", json!({"action": "add", "title": "Two", "depends_on": ["1"]}));
    assert_eq!(task["depends_on"], json!(["TASK-001"]));
    assert_eq!(client.call_json("task", json!({"action": "show", "id": "2"}))["title"], "Two");
    let checkpoint_result = client.call_json("checkpoint", json!({"workstream": "auth", "message": "c"}));
    assert!(checkpoint_result["entry"].as_str().unwrap().ends_with(" · bo · c"), "{checkpoint_result}");
}
