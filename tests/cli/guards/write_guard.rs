//! Writes are refused while git could discard or duplicate them.

use serde_json::json;

use super::{create_in_tree_project, format_notes};
use crate::sandbox::{TestEnvironment, create_in_tree_repo};

const WRITE_COMMANDS: [&str; 13] = [
    "decide Title --why Reason --workstream auth",
    "status --workstream auth --phase build",
    "checkpoint --workstream auth",
    "task add Two",
    "task claim 1",
    "task agent register @other",
    "workstream create new",
    "workstream bind auth --thread-id discord:1",
    "workstream archive docs",
    "handoff create --workstream auth --objective Review --success Read",
    "start new",
    "worktree create new --workstream auth",
    "tidy workstreams/docs/MEMORY.md",
];

fn get_snapshot(repo: &TestEnvironment) -> String {
    repo.run_shell("git status --porcelain -uall; git diff; git branch; git worktree list")
        .assert_success()
        .stdout
        .clone()
}

/// Creates a project whose branches `main` and `theirs` conflict in README.md.
fn create_diverged_project() -> TestEnvironment {
    let repo = create_in_tree_project();
    repo.commit_file("workstreams/docs/MEMORY.md", &format_notes(100));
    repo.run_git("switch -qc theirs");
    repo.commit_file("README.md", "theirs\n");
    repo.run_git("switch -q main");
    repo.commit_file("README.md", "ours\n");
    repo
}

#[test]
fn write_commands_are_refused_during_rebase() {
    let repo = create_diverged_project();
    repo.try_run_git("rebase theirs").assert_exit_code(1);
    let snapshot_before = get_snapshot(&repo);
    for writer in WRITE_COMMANDS {
        repo.run_internos(writer).assert_exit_code(5).assert_contains("in the middle of a rebase");
        assert_eq!(get_snapshot(&repo), snapshot_before, "{writer}");
    }
    for reader in ["status --workstream auth", "task list", "recall --workstream auth", "tidy -n workstreams/docs"] {
        repo.run_internos(reader).assert_success();
    }
    repo.run_git("rebase --abort");
    WRITE_COMMANDS.iter().take(11).for_each(|writer| drop(repo.run_internos(writer).assert_success()));
}

#[test]
fn write_is_refused_until_git_operation_is_aborted() {
    let repo = create_diverged_project();
    let operations = [
        ("git merge theirs", "a merge", "merge --abort"),
        ("git rebase --apply theirs", "a rebase", "rebase --abort"),
        ("git format-patch -1 --stdout theirs | git am", "git am", "am --abort"),
        ("git cherry-pick theirs", "a cherry-pick", "cherry-pick --abort"),
        ("git revert --no-edit theirs", "a revert", "revert --abort"),
        ("git bisect start", "a bisect", "bisect reset"),
    ];
    for (start, operation, abort) in operations {
        repo.run_shell(&format!("{start} || true")).assert_success();
        repo.run_internos(WRITE_COMMANDS[0]).assert_exit_code(5).assert_contains(operation);
        repo.run_git(abort);
    }
    repo.run_internos(WRITE_COMMANDS[0]).assert_success();
}

#[test]
fn write_guard_applies_to_mcp_agent_hooks_and_worktree_remove() {
    let repo = create_diverged_project();
    let worktree = repo.with_dir(repo.run_internos("start auth").assert_success().trim_stdout());
    repo.commit_all();
    repo.try_run_git("merge theirs").assert_exit_code(1);
    let snapshot_before = get_snapshot(&repo);
    let client =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    let call = json!({"name": "status", "arguments": {"phase": "build"}});
    let messages = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call}),
    ];
    let input = messages.map(|message| format!("{message}\n")).concat();
    // Standard input stays open until the reply has been written.
    let script = r#"{ cat; until grep -qs '"id":2' ~/replies; do sleep 0.01; done; } | git-internos mcp >~/replies"#;
    worktree.run_with_input("sh", ["-c", script], input).assert_success();
    assert!(repo.with_root_dir().read("home/replies").contains("in the middle of a merge"));
    let payload = json!({"session_id": "one", "cwd": worktree.as_str()}).to_string();
    worktree.run_with_input("git-internos", ["agent-hook", "claude", "end"], payload).assert_success();
    repo.run_internos("worktree remove --force auth").assert_exit_code(5).assert_contains("in the middle of a merge");
    assert_eq!(get_snapshot(&repo), snapshot_before);
}

#[test]
fn tidy_runs_during_merge_when_merged_file_is_oversized() {
    let repo = create_in_tree_project();
    repo.run_git("switch -qc theirs");
    repo.commit_file("workstreams/auth/MEMORY.md", &format_notes(100));
    repo.run_git("switch -q main");
    repo.run_git("merge -q --no-ff --no-commit theirs");
    repo.run_internos("tidy workstreams/auth/MEMORY.md").assert_success();
    repo.run_git("commit -qam merge");
    assert!(repo.run_git("show HEAD:workstreams/auth/docs/memory-archive.md").contains("- note 90.\n"));
}

#[test]
fn write_is_refused_when_home_branch_lacks_project() {
    let repo = create_in_tree_project();
    let worktree = repo.with_dir(repo.run_internos("start auth").assert_success().trim_stdout());
    repo.commit_all();
    // This untracked file keeps the workstream's directory on the other branch.
    repo.write("workstreams/auth/SESSIONS.md", "");
    let first_commit = repo.run_git("rev-list --max-parents=0 HEAD");
    for destination in ["-c old", "--detach"] {
        repo.run_git(&format!("switch -q {destination} {first_commit}"));
        let snapshot_before = get_snapshot(&repo);
        for writer in ["task add Other", "workstream create new", "decide Title --why Reason --workstream auth"] {
            worktree
                .run_internos(writer)
                .assert_exit_code(5)
                .assert_contains("which lacks them")
                .assert_contains("switch main");
        }
        assert_eq!(get_snapshot(&repo), snapshot_before);
    }
    repo.write("PROJECT.md", "# Another project\n");
    repo.run_internos("task add Other").assert_success();
}

#[test]
fn uncommitted_project_is_writable_when_other_branch_has_copy() {
    let repo = create_in_tree_repo();
    repo.write("workstreams/.gitkeep", "");
    repo.run_internos("task add One").assert_success();
    repo.run_git("worktree add -q ../copy");
    repo.with_dir("../copy").commit_file("TICK.md", &repo.read("TICK.md"));
    repo.with_dir("../copy").commit_file("workstreams/source.rs", "");
    repo.run_internos("task add Two").assert_success();
}

#[test]
fn board_and_doctor_suggest_state_branch_migration() {
    let command = "git internos init --state-branch internos-state";
    let repo = create_in_tree_project();
    repo.commit_file("src/main.rs", "");
    repo.run_internos("").assert_success().assert_not_contains("--state-branch");
    repo.run_git("config --global --unset internos.inTree");
    for reader in ["", "doctor"] {
        repo.run_internos(reader).assert_success().assert_contains("init --state-branch internos-state");
    }
    repo.run_shell(command).assert_success();
    let notes = repo.with_root_dir().create_dir("notes");
    notes
        .run_shell("git init -q; mkdir workstreams; git internos init; git add -A; git commit -qm project")
        .assert_success();
    for reader in ["", "doctor"] {
        repo.run_internos(reader).assert_success().assert_not_contains("--state-branch");
        notes.run_internos(reader).assert_success().assert_not_contains("--state-branch");
    }
}
