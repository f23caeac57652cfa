use serde_json::{Value, json};

use super::recorder::{Recorder, list_paths, start_mcp_client, stub_man_and_zsh, with_agent};
use crate::sandbox::{TestEnvironment, create_default_repo, create_in_tree_repo};

const HARNESSES: [&str; 4] = ["claude", "codex", "gemini", "cursor"];

#[test]
fn setup_keys_match_snapshot() {
    let (repo, mut recorder) = (create_default_repo(), Recorder::default());
    stub_man_and_zsh(&repo);
    repo.write_script(".git/hooks/pre-commit", "#!/bin/sh\n");
    for args in ["hooks install", "hooks status", "hooks uninstall", "setup man", "setup completions zsh"] {
        recorder.record_command(&repo, args);
    }
    recorder.record_failure(&repo, "hooks status", 1);
    for harness in HARNESSES {
        recorder.record_command(&repo, &format!("setup {harness}"));
        recorder.record_file(&format!("{harness} setup record"), &repo, &format!(".git/hooks/internos-{harness}.json"));
        recorder.record_command(&repo, &format!("setup {harness} --remove"));
    }
    // Disable the git hooks, so that `steps` is not empty.
    repo.run_git("config core.hooksPath /dev/null");
    recorder.record_failure(&repo, "hooks install", 1);
    recorder.assert_snapshot("setup");
}

#[test]
fn mcp_tool_list_matches_snapshot() {
    let mut recorder = Recorder::default();
    let mut client = start_mcp_client(&create_in_tree_repo());
    for tool in client.request("tools/list", json!({}))["result"]["tools"].as_array().unwrap() {
        let (name, schema) = (tool["name"].as_str().unwrap(), &tool["inputSchema"]);
        let mut lines =
            vec![format!("annotations: {}", tool["annotations"]), format!("required: {}", schema["required"])];
        for (argument, definition) in schema["properties"].as_object().unwrap() {
            let mut definition = definition.clone();
            definition.as_object_mut().unwrap().shift_remove("description");
            lines.push(format!("$.{argument}: {definition}"));
        }
        lines.sort();
        recorder.record_text(name, &lines.join("\n"));
    }
    client.disconnect();
    recorder.assert_snapshot("mcp_tools");
}

/// Runs the hook for `event`, with `harness` as the session id, and records its reply, or null if it prints none.
#[track_caller]
fn record_hook(recorder: &mut Recorder, dir: &TestEnvironment, harness: &str, event: &str, mut payload: Value) {
    if harness == "cursor" {
        (payload["conversation_id"], payload["cursor_version"]) = (harness.into(), "3.7.21".into());
    }
    (payload["session_id"], payload["cwd"]) = (harness.into(), dir.as_str().into());
    let output =
        dir.run_with_input("git-internos", ["agent-hook", harness, event], payload.to_string()).assert_success();
    assert_eq!(output.stderr, "", "{harness} {event}");
    let reply = if output.stdout.is_empty() { Value::Null } else { output.parse_json() };
    recorder.record_value(&format!("{harness} {event}"), &reply);
}

fn build_edit_payload(harness: &str, path: &str) -> Value {
    match harness {
        "codex" => json!({"tool_name": "apply_patch", "tool_input": {"command": format!("*** Update File: {path}")}}),
        "gemini" => json!({"tool_name": "replace", "tool_input": {"file_path": path}}),
        _ => json!({"tool_name": "Write", "tool_input": {"file_path": path}}),
    }
}

#[test]
fn hook_replies_match_snapshot() {
    let (repo, mut recorder) = (create_default_repo(), Recorder::default());
    let other_agent = with_agent(&repo, "other");
    other_agent.run_internos("claim claimed.rs").assert_success();
    for harness in HARNESSES {
        let agent = repo.with_env("INTERNOS_AGENT", format!("{harness}-agent"));
        let mut record_event = |event, payload| record_hook(&mut recorder, &agent, harness, event, payload);
        let send_question =
            || other_agent.run_internos(&format!("send {harness}-agent Why --kind question")).assert_success();
        record_event("start", json!({}));
        record_event("before-edit", build_edit_payload(harness, "claimed.rs"));
        record_event("before-edit", build_edit_payload(harness, "unclaimed.rs"));
        send_question();
        record_event("after-tool", json!({}));
        send_question();
        record_event("turn-end", json!({}));
        record_event("compact", json!({}));
        if matches!(harness, "claude" | "codex") {
            record_event("subagent-start", json!({"agent_id": "subagent"}));
            record_event("subagent-end", json!({"agent_id": "subagent"}));
        }
        if harness == "claude" {
            let state_file = repo.run_shell("cat .git/internos/agents/told-*").assert_success();
            recorder.record_value("hook session state", &state_file.parse_json());
            repo.run_with_input("git-internos", ["agent-hook", harness, "start"], "invalid").assert_success();
            recorder.record_text("stored paths", &list_paths(&repo.with_dir(".git"), "internos/agents"));
        }
        record_hook(&mut recorder, &agent, harness, "end", json!({}));
    }
    recorder.assert_snapshot("agent_hooks");
}
