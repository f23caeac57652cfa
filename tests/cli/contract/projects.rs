use serde_json::json;

use super::recorder::{Recorder, list_paths, start_mcp_client, stub_man_and_zsh, with_agent};
use crate::sandbox::{STATE_HOME, TestEnvironment, create_default_repo, create_in_tree_repo, create_in_tree_sandbox};

/// Appends a dated heading and enough lines to the STATUS.md in `workstream` to exceed its size limit.
fn exceed_status_limit(workstream: &TestEnvironment) {
    workstream.write("STATUS.md", workstream.read("STATUS.md") + "\n## 2027-01-01\n" + &"- note\n".repeat(40));
}

#[test]
fn workstream_keys_match_snapshot() {
    let (repo, mut recorder) = (with_agent(&create_default_repo(), "alice"), Recorder::default());
    stub_man_and_zsh(&repo);
    repo.write_script(".git/hooks/pre-commit", "#!/bin/sh\n");
    recorder.record_command(&repo.with_env("SHELL", "zsh"), "init");
    recorder.record_command(&repo, "workstream create docs --thread-id discord:2 --goal Write --owner Ana");
    recorder.record_command(&repo, "start auth --goal Login --thread-id discord:1 --owner Ana");
    let worktree = repo.with_dir("code/.worktrees/auth");
    for args in [
        "start auth",
        "workstream bind auth --thread-id slack:C1/1.1 --also",
        "resolve",
        "status --phase build --next test --blockers none",
        "decide Cookies --why Simple",
        "checkpoint -m Done --commit",
        "recall --tier 3",
        "workstream list",
    ] {
        recorder.record_command(&worktree, args);
    }
    let mut client = start_mcp_client(&worktree);
    recorder.record_tool(&mut client, "recall", json!({}));
    recorder.record_tool(&mut client, "status", json!({"phase": "review"}));
    recorder.record_tool(&mut client, "checkpoint", json!({"message": "Done", "commit": true}));
    client.disconnect();
    repo.run_internos("task add Write --tags docs").assert_success();
    recorder.record_command(&repo, "workstream archive docs -m Shipped --commit");
    recorder.record_text("stored paths", &list_paths(&repo.with_dir(".git"), ". -path '*/internos*' -name '*state*'"));
    // Make TICK.md unreadable, so that `warnings` is not empty.
    repo.with_dir(STATE_HOME).write("TICK.md", b"\xff");
    recorder.record_command(&worktree, "recall");
    recorder.assert_snapshot("workstreams");
}

#[test]
fn project_keys_match_snapshot() {
    let (workspace, mut recorder) = (create_in_tree_sandbox().create_dir("workspace"), Recorder::default());
    workspace.create_dir("projects");
    recorder.record_command(&workspace, "project create shop --owner Ana --objective Sell");
    workspace.with_dir("projects/shop").run_internos("workstream create auth").assert_success();
    recorder.record_command(&workspace, "project list");
    recorder.record_failure(&workspace, "registry --check", 1);
    recorder.record_command(&workspace, "registry");
    workspace.run_internos("project create blog --owner Ana").assert_success();
    recorder.record_command(&workspace, "project archive blog -m Closed");
    recorder.assert_snapshot("projects");
}

#[test]
fn check_keys_match_snapshot() {
    let (repo, mut recorder) = (create_in_tree_repo(), Recorder::default());
    repo.run_internos("workstream create auth --thread-id discord:1").assert_success();
    repo.run_internos("workstream create unbound").assert_success();
    repo.commit_all();
    let workstream = repo.with_dir("workstreams/auth");
    exceed_status_limit(&workstream);
    repo.write("workstreams/copy/BRIEF.md", workstream.read("BRIEF.md"));
    recorder.record_failure(&repo, "check --rollout", 1);
    repo.run_git("add -A");
    with_agent(&repo, "alice").run_internos("claim workstreams/copy/BRIEF.md").assert_success();
    recorder.record_failure(&with_agent(&repo, "bob"), "check --staged", 1);
    recorder.record_failure(&workstream, "checkpoint -m Done", 1);
    recorder.record_command(&workstream, "tidy");
    recorder.assert_snapshot("checks");
}
