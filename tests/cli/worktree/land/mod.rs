//! `worktree land`.

mod destinations;
mod histories;
mod methods;
mod model;
mod publishing;
mod selection;

use super::{create_clone, create_project, replace_lines};
use crate::sandbox::TestEnvironment;

/// Runs `land` from a shell in `worktree`, which prevents the worktree from being pruned.
#[track_caller]
fn land_and_keep(worktree: &TestEnvironment, options: &str) {
    worktree
        .run_shell(&format!("git internos worktree land {options}; true"))
        .assert_success()
        .assert_contains("Landed")
        .assert_contains("Kept");
}

/// Asserts exit code 5 with `cause`, and that no ref or file has changed.
#[track_caller]
fn assert_refused(repo: &TestEnvironment, arguments: &str, cause: &str) {
    let get_state = || (repo.read_files(), repo.run_git("for-each-ref"), repo.run_git("status --porcelain"));
    let state_before = get_state();
    repo.run_internos(&format!("worktree land {arguments}")).assert_exit_code(5).assert_contains(cause);
    assert_eq!(get_state(), state_before);
}

#[test]
fn land_merges_preserves_unrelated_changes_and_prunes() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    let tip = worktree.commit_file("work", "x\n");
    repo.run_shell("echo staged >a; git add a; echo unstaged >b").assert_success();
    repo.run_internos("worktree land w")
        .assert_success()
        .assert_contains("Landed w in main")
        .assert_contains("Removed w and deleted feat/w");
    assert_eq!(
        [repo.run_git("rev-parse HEAD^2"), repo.run_git("status --porcelain"), repo.read("work")],
        [&tip, "M  a\n M b", "x\n"]
    );
    assert_eq!(repo.run_git("log -1 --format=%s"), "Merge branch 'feat/w'");
}

#[test]
fn land_squashes_when_target_is_not_checked_out() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    worktree.commit_file("one", "x\n");
    worktree.commit_file("two", "x\n");
    repo.run_git("switch -qc elsewhere");
    assert_eq!(
        repo.run_internos("worktree land w --squash --json").assert_success().parse_json()["removed"]["branch_deleted"],
        true
    );
    assert_eq!(repo.run_git("log --format=%B elsewhere..main"), "Squash branch 'feat/w'\n\n* Change one\n* Change two");
    assert!(!repo.exists("one"));
}

#[test]
fn land_modifies_no_checkout_when_refused() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    let assert_land_refused = |cause: &str| assert_refused(&repo, "w", cause);
    assert_land_refused("no commit of its own");
    worktree.commit_file("a", &replace_lines(&[("2", "two")]));
    worktree.write("b", "uncommitted");
    assert_land_refused("modified: b");
    worktree.run_shell("git checkout -q b; echo theirs >.env; git add -f .env; git commit -qm env").assert_success();
    repo.write(".env", "ours, and ignored");
    assert_land_refused(".env");
    repo.run_shell("rm .env; git config merge.autoStash true").assert_success();
    repo.write("a", replace_lines(&[("2", "TWO")]));
    assert_land_refused("would be overwritten");
    repo.run_git("commit -qam clash");
    assert_land_refused("conflicts with main in a");
}

#[test]
fn land_prunes_only_when_target_is_pushed() {
    let repo = create_clone("");
    let worktree = repo.create_worktree("w");
    worktree.commit_file("work", "x\n");
    repo.run_internos("worktree land w --squash -m 'Add work'").assert_success().assert_contains("w is unpushed");
    repo.with_root_dir().write_script("origin.git/hooks/pre-receive", "#!/bin/sh\necho protected; exit 1\n");
    repo.run_internos("worktree land w --push")
        .assert_exit_code(1)
        .assert_contains("protected")
        .assert_contains("w is in main, but that is not pushed");
    repo.with_root_dir().run_shell("rm origin.git/hooks/pre-receive").assert_success();
    repo.run_internos("worktree land w --push")
        .assert_success()
        .assert_contains("had already landed in main, and pushed")
        .assert_contains("Removed w");
    assert_eq!(repo.with_root_dir().with_dir("origin.git").run_git("log -1 --format=%s"), "Add work");

    repo.create_worktree("second").commit_file("second", "x\n");
    repo.with_root_dir().with_dir("seed").run_shell("git pull -q ../origin.git main; echo x >theirs; git add .; git commit -qm theirs; git push -q ../origin.git main").assert_success();
    repo.run_internos("worktree land second --push").assert_success().assert_contains("Removed second");
    assert!(repo.exists("theirs") && repo.exists("second"));
}

#[test]
fn land_refuses_when_merge_exceeds_size_limit() {
    let repo = create_project();
    let format_status =
        |prefix: &str, suffix: &str| format!("{prefix}Phase: a\nNext: b\nOwner: c\nBlockers: d\n{suffix}");
    repo.commit_file("workstreams/auth/STATUS.md", &format_status("", ""));
    repo.create_worktree("w").commit_file("workstreams/auth/STATUS.md", &format_status(&"top\n".repeat(4), ""));
    repo.commit_file("workstreams/auth/STATUS.md", &format_status("", &"bottom\n".repeat(4)));
    repo.run_internos("worktree land w").assert_exit_code(5).assert_contains("STATUS.md has 12 lines");
}

#[test]
fn recorded_squash_is_landed_when_merge_driver_changed_content() {
    let repo = create_project();
    repo.commit_file(".gitattributes", "b merge=union\n");
    let worktree = repo.create_worktree("w");
    worktree.with_env("GIT_AUTHOR_NAME", "Another").commit_file("b", "b\ntheirs\n");
    repo.commit_file("b", "b\nours\n");
    worktree
        .run_shell("git internos worktree land --squash; true")
        .assert_success()
        .assert_contains("Landed w")
        .assert_contains("must leave it first");
    assert_eq!(repo.run_git("log -1 --format=%an"), "Another");
    repo.run_git("revert --no-edit HEAD");
    repo.assert_kept(&worktree, "unmerged", "reverted");
    repo.run_git("reset -q --hard HEAD~");
    repo.assert_pruned(&worktree, "squash");
}

#[test]
fn mcp_land_does_not_remove_worktree() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    worktree.commit_file("work", "x\n");
    let mut command = worktree.build_command("git");
    command.args(["internos", "mcp"]);
    let mut client = crate::mcp::client::Client::start(command, "test");
    let mut call_land = |method| {
        client.call_tool("worktree", serde_json::json!({"action": "land", "method": method, "message": "Add work"}))
    };
    assert!(call_land("octopus").unwrap_err().contains("expected merge, squash or rebase"));
    assert!(call_land("squash").unwrap().contains(r#""landed_by":"squash""#));
    assert_eq!(repo.run_git("log -1 --format=%s"), "Add work");
    assert!(repo.exists("work") && worktree.exists("work"));
}
