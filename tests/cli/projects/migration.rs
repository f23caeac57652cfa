//! Moving an in-tree project to a state branch, and the ignore rules that the branch gets.

use super::default_home::assert_no_home;
use super::get_json_column;
use crate::sandbox::{STATE_HOME, TestEnvironment, create_default_repo};

const MIGRATE_COMMAND: &str = "init --state-branch internos-state";

/// Creates an in-tree project. The branch `before` lacks the project, and the branch `stale` lacks the last task.
fn create_in_tree_repo() -> TestEnvironment {
    let repo = create_default_repo();
    repo.run_shell("git branch before; git internos init --in-tree; git internos workstream create auth")
        .assert_success();
    repo.commit_all();
    repo.run_shell("git branch stale; git internos task add Newer --commit").assert_success();
    repo
}

#[test]
fn migration_is_refused_when_checkout_lacks_current_state() {
    let repo = create_in_tree_repo();
    for (setup, cause) in [
        ("git switch before", "which lacks them"),
        ("git switch stale", "changes to TICK.md that HEAD lacks"),
        ("git switch main; GIT_SEQUENCE_EDITOR='echo break >' git rebase -i stale", "in the middle of"),
    ] {
        repo.run_shell(setup).assert_success();
        repo.run_internos(MIGRATE_COMMAND).assert_exit_code(5).assert_contains(cause);
        assert_no_home(&repo);
    }
    repo.run_shell("git rebase --abort; git switch -c newer; git internos task add Newest --commit").assert_success();
    repo.run_internos(MIGRATE_COMMAND).assert_success();
    assert_eq!(get_json_column(&repo, "task list", "title"), ["Newer", "Newest"]);
}

#[test]
fn reads_report_cause_when_branch_lacks_project() {
    let repo = create_in_tree_repo();
    repo.run_git("switch -q before");
    for (command, code) in
        [("task list", 5), ("recall --workstream auth", 4), ("decide A --why b --workstream auth", 4)]
    {
        repo.run_internos(command)
            .assert_exit_code(code)
            .assert_contains("which lacks them")
            .assert_not_contains("workstream create");
    }
}

#[test]
fn old_copies_are_reported_and_can_only_be_deleted() {
    let repo = create_in_tree_repo();
    repo.run_shell("git internos task add Uncommitted; git internos workstream create untracked").assert_success();
    let output = repo.run_shell(&format!("git internos {MIGRATE_COMMAND} 2>&1 | grep '^Delete them'")).assert_success();
    let removal_command = output.trim_stdout().split('`').nth(1).unwrap();
    repo.run_shell("git internos doctor; true")
        .assert_success()
        .assert_contains("old copies")
        .assert_contains(removal_command);
    repo.run_internos("").assert_success().assert_contains("old copies");
    repo.run_shell("echo note >>workstreams/auth/MEMORY.md; git commit -m edit workstreams/auth")
        .assert_exit_code(1)
        .assert_contains(&format!("{STATE_HOME}/workstreams/auth/MEMORY.md"));
    repo.run_shell(&format!("{removal_command} && git commit -m remove")).assert_success();
    assert!(["PROJECT.md", "TICK.md", ".tick", "workstreams"].iter().all(|name| !repo.exists(name)));
    repo.commit_file("workstreams/mod.rs", "");
    repo.run_shell("git internos doctor; git internos").assert_success().assert_not_contains("old copies");
}

#[test]
fn ignore_rules_are_copied_and_negated_only_for_state_files() {
    for rules in ["TICK.md", "PROJECT.md\nTICK.md\nworkstreams/", "*.md", "workstreams/**", "*"] {
        for setup in ["true", "git internos init --in-tree"] {
            let repo = create_default_repo();
            repo.write(".gitignore", format!(".env\n{rules}"));
            repo.run_shell(&format!("{setup}; git internos {MIGRATE_COMMAND}; git internos workstream create auth"))
                .assert_success();
            repo.with_dir(STATE_HOME).write("workstreams/auth/.env", "secret");
            repo.run_internos("checkpoint --workstream auth --commit").assert_success();
            let tracked_files = repo.run_shell("git ls-tree -r --name-only internos-state").assert_success();
            tracked_files
                .assert_contains("PROJECT.md")
                .assert_contains("TICK.md")
                .assert_contains("auth/STATUS.md")
                .assert_contains("auth/MEMORY.md")
                .assert_not_contains(".env");
        }
    }
}

#[test]
fn checkpoint_error_names_ignored_status_file() {
    let repo = create_default_repo();
    repo.run_shell("git internos workstream create auth; echo STATUS.md >>.git/info/exclude").assert_success();
    repo.run_internos("checkpoint --workstream auth --commit")
        .assert_exit_code(1)
        .assert_contains("workstreams/auth/STATUS.md");
}

#[test]
fn removal_command_preserves_source_code_in_workstreams() {
    let repo = create_default_repo();
    for path in ["workstreams/mod.rs", "workstreams/api/mod.rs"] {
        repo.write(path, "code\n");
    }
    repo.run_shell("git internos init; git internos workstream create 'a*'; git internos workstream create old")
        .assert_success();
    repo.run_internos("workstream archive old").assert_success();
    repo.commit_all();
    repo.write("workstreams/api/untracked.rs", "code\n");
    let output = repo.run_shell(&format!("git internos {MIGRATE_COMMAND} 2>&1 | grep '^Delete them'")).assert_success();
    let removal_command = output.stdout.split('`').nth(1).unwrap();
    repo.run_shell("echo edit >>workstreams/api/mod.rs; git commit -m edit workstreams/api/mod.rs").assert_success();
    repo.run_shell(&format!("{removal_command} && git commit -m remove")).assert_success();
    let remaining_files = repo.run_shell("find workstreams -type f | sort").assert_success();
    assert_eq!(remaining_files.stdout, "workstreams/api/mod.rs\nworkstreams/api/untracked.rs\nworkstreams/mod.rs\n");
    assert!(!repo.exists("TICK.md"));
}
