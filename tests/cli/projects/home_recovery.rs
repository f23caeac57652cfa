//! A home whose creation was interrupted, or that was deleted, moved or copied.

use super::default_home::assert_no_home;
use super::get_json_column;
use crate::sandbox::{STATE_HOME, TestEnvironment, create_default_repo};

/// Creates a repository whose state branch has the committed task `Shared` and the workstream `auth`.
fn create_project() -> TestEnvironment {
    let repo = create_default_repo();
    repo.run_shell("git internos init; git internos task add Shared; git internos workstream create auth")
        .assert_success();
    repo.with_dir(STATE_HOME).commit_all();
    repo
}

/// Returns a clone of [`create_project`] in which git runs `command` when it checks out TICK.md.
fn clone_with_smudge_filter(command: &str) -> TestEnvironment {
    let root = create_project().with_root_dir();
    root.run_git("clone -q repo clone");
    let clone = root.with_dir("clone");
    clone.write(".git/info/attributes", "TICK.md filter=test\n");
    clone.run_git(&format!("config filter.test.smudge '{command}'"));
    clone.run_git("config filter.test.required true");
    clone
}

#[track_caller]
fn assert_init_completes_home(clone: &TestEnvironment) {
    clone.write(".git/info/attributes", "");
    clone.run_internos("init").assert_success();
    assert_eq!(clone.run_git("rev-parse internos-state"), clone.run_git("rev-parse origin/internos-state"));
    assert_eq!(clone.with_dir(STATE_HOME).run_git("status --porcelain"), "");
    assert_eq!(get_json_column(clone, "task list", "title"), ["Shared"]);
}

#[test]
fn home_checkout_is_repeated_after_kill() {
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    let clone = clone_with_smudge_filter("kill -9 0");
    assert_eq!(
        clone.build_command("git-internos").arg("init").process_group(0).output().unwrap().status.signal(),
        Some(9)
    );
    assert!(clone.with_dir(STATE_HOME).exists("PROJECT.md") && !clone.with_dir(STATE_HOME).exists("workstreams"));
    assert_init_completes_home(&clone);
}

#[test]
fn home_checkout_is_deleted_and_repeated_after_failure() {
    let clone = clone_with_smudge_filter("false");
    clone.run_internos("task add Local").assert_exit_code(1).assert_contains("cannot create the home");
    assert!(!clone.exists("code"));
    assert_init_completes_home(&clone);
}

#[test]
fn incomplete_home_of_version_0_1_is_backed_up_and_recreated() {
    for corruption_script in ["rm -r workstreams \"$(git rev-parse --git-path index)\"", "echo >TICK.md"] {
        let clone = clone_with_smudge_filter("cat");
        clone.run_git(&format!("worktree add -q --lock {STATE_HOME} internos-state"));
        clone.with_dir(STATE_HOME).run_shell(&format!("echo mine >notes; {corruption_script}")).assert_success();
        assert_init_completes_home(&clone);
        assert_eq!(clone.read(format!("{STATE_HOME}.incomplete-1/notes")), "mine\n");
    }
}

#[test]
fn state_copy_is_repeated_after_exceeding_file_size_limit() {
    let content = "a line of the journal\n".repeat(50_000);
    // With an empty `signal_setup`, SIGXFSZ kills the process. With the `trap`, the write returns an error.
    for signal_setup in ["", "trap '' XFSZ;"] {
        let repo = create_default_repo();
        repo.run_shell("git internos init --in-tree; git internos workstream create auth").assert_success();
        repo.write("workstreams/auth/JOURNAL.md", &content);
        let output =
            repo.run_shell(&format!("{signal_setup} ulimit -f 200; git internos init --state-branch internos-state"));
        assert_ne!(output.exit_code, 0, "{output}");
        if !signal_setup.is_empty() {
            assert_no_home(&repo);
        }
        assert_eq!(
            repo.run_internos("resolve --workstream auth").assert_success().trim_stdout(),
            repo.with_dir("workstreams/auth").as_str()
        );
        repo.run_internos("init --state-branch internos-state").assert_success();
        assert!(repo.with_dir(STATE_HOME).read("workstreams/auth/JOURNAL.md") == content);
        assert_eq!(repo.with_dir(STATE_HOME).run_git("status --porcelain"), "");
    }
}

#[test]
fn user_created_state_worktree_becomes_home_with_its_changes() {
    let clone = clone_with_smudge_filter("cat");
    clone.run_git("worktree add -q ../own internos-state");
    clone.with_dir("../own").write("workstreams/auth/STATUS.md", "Phase: mine\n");
    clone.run_internos("status --workstream auth").assert_success().assert_contains("Phase: mine");
}

#[test]
fn deleted_home_is_recreated_and_reported() {
    let repo = create_project();
    repo.run_git("clean -ffdxq");
    repo.run_internos("task list").assert_success().assert_contains("Shared").assert_contains("Home was missing");
    repo.run_git("clean -ffdxq");
    let payload = format!(r#"{{"session_id":"s","cwd":"{}"}}"#, repo.as_str());
    repo.run_with_input("git-internos", ["agent-hook", "claude", "start"], payload)
        .assert_success()
        .assert_contains("Home was missing");
}

#[test]
fn uncommitted_state_is_preserved_when_home_pointer_is_deleted() {
    let repo = create_project();
    repo.run_shell("git internos task add Uncommitted; rm -r .git/internos").assert_success();
    assert_eq!(get_json_column(&repo, "task list", "title"), ["Shared", "Uncommitted"]);
}

#[test]
fn copied_repo_uses_own_home_and_leaves_original_unchanged() {
    let repo = create_project();
    repo.run_shell("git internos start auth; git internos task add Uncommitted; cp -a . ../copy; cp -a . ../snapshot")
        .assert_success();
    let copy = repo.with_root_dir().with_dir("copy");
    copy.run_internos("task add Copied --commit")
        .assert_success()
        .assert_contains("moved or copied")
        .assert_not_contains("git worktree repair");
    assert!(copy.run_git("show internos-state:TICK.md").contains("Uncommitted"));
    repo.with_root_dir().run_shell("diff -r repo snapshot").assert_success();
}

#[test]
fn copied_repo_refuses_original_home_in_shared_worktree_dir() {
    let repo = create_default_repo();
    repo.run_git(&format!("config internos.worktreeDir {}", repo.with_root_dir().with_dir("trees").as_str()));
    repo.run_shell("git internos task add Original; cp -a . ../copy; cp -a ../trees ../snapshot").assert_success();
    repo.with_root_dir()
        .with_dir("copy")
        .run_internos("task add Copied")
        .assert_exit_code(5)
        .assert_contains("internos.worktreeDir");
    repo.with_root_dir().run_shell("diff -r trees snapshot").assert_success();
}
