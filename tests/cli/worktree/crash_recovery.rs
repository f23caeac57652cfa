//! SIGKILL, injected by strace, at every system call that modifies state.

use super::create_project;
use crate::sandbox::TestEnvironment;
use crate::strace::kill_at_every_call;

/// As [`kill_at_every_call`], and asserts at least 15 kills, since a worktree command has many steps.
pub(super) fn kill_at_every_step(repo: &TestEnvironment, args: &str, check: impl Fn(&str)) {
    let kill_count = kill_at_every_call(repo, args, check);
    assert!(kill_count >= 15, "only {kill_count} kills");
}

fn read_state(repo: &TestEnvironment, worktree: &TestEnvironment) -> String {
    let (status, brief) = (worktree.run_git("status --porcelain --branch"), repo.read("workstreams/auth/BRIEF.md"));
    format!("{:?}\n{status}\n{}\n{brief}", worktree.read_files(), worktree.run_git("diff --cached main"))
}

/// Asserts that after `git worktree prune` and the next run, the worktree is intact or can be fully restored.
fn assert_recoverable(repo: &TestEnvironment, kill_point: &str) {
    repo.run_git("worktree prune");
    let list_output = repo.run_internos("worktree list --count").assert_success().assert_not_contains("warning");
    if list_output.trim_stdout() == "0" {
        assert!(!repo.read("workstreams/auth/BRIEF.md").contains("dir:"), "{kill_point}");
        repo.run_internos("worktree restore w").assert_success();
    }
    let directory_names: Vec<_> =
        std::fs::read_dir(repo.join("code/.worktrees")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(directory_names, ["w"], "{kill_point}");
    assert!(!repo.exists(".git/worktrees/w/locked"), "{kill_point}");
    assert_eq!(repo.run_internos("worktree trash --json").assert_success().trim_stdout(), "[]", "{kill_point}");
}

fn create_landed_fixture() -> (TestEnvironment, TestEnvironment) {
    let repo = create_project();
    repo.run_internos("workstream create auth").assert_success();
    let worktree = repo.create_worktree("w --workstream auth");
    worktree.commit_file("dir/work", "x\n");
    repo.squash_merge("feat/w");
    worktree.write(".env", "precious");
    (repo, worktree)
}

#[test]
fn prune_loses_no_data_when_killed() {
    let (repo, worktree) = create_landed_fixture();
    let state_before = read_state(&repo, &worktree);
    kill_at_every_step(&repo, "worktree prune --yes", |kill_point| {
        assert_recoverable(&repo, kill_point);
        assert_eq!(read_state(&repo, &worktree), state_before, "{kill_point}");
    });
}

#[test]
fn forced_remove_loses_no_data_when_killed() {
    let (repo, worktree) = create_landed_fixture();
    worktree.run_shell("echo staged >a; git add a; echo newer >a; rm b; echo x >untracked").assert_success();
    let state_before = read_state(&repo, &worktree);
    kill_at_every_step(&repo, "worktree remove --force w", |kill_point| {
        assert_recoverable(&repo, kill_point);
        assert_eq!(read_state(&repo, &worktree), state_before, "{kill_point}");
    });
}

#[test]
fn restore_is_resumed_when_killed() {
    let (repo, worktree) = create_landed_fixture();
    let state_before = read_state(&repo, &worktree);
    repo.run_internos("worktree prune --yes").assert_success();
    kill_at_every_step(&repo, "worktree restore w", |kill_point| {
        assert_recoverable(&repo, kill_point);
        assert_eq!(read_state(&repo, &worktree), state_before, "{kill_point}");
        repo.run_internos("worktree prune --yes").assert_success().assert_contains("Removed 1");
    });
}

#[test]
fn create_is_atomic_when_killed() {
    let repo = create_project();
    // strace counts calls per thread, so a single thread makes the kill points deterministic.
    repo.run_git("config checkout.workers 1");
    repo.commit_file("deep/er/file", "x\n");
    kill_at_every_step(&repo, "worktree create w", |kill_point| {
        if repo.run_internos("worktree list --count").assert_success().assert_not_contains("warning").trim_stdout()
            == "0"
        {
            assert!(
                repo.run_git("branch --list feat/w").is_empty() && !repo.exists("code/.worktrees/w"),
                "{kill_point}"
            );
        } else {
            assert_eq!(
                repo.with_dir("code/.worktrees/w").run_git("status --porcelain --branch"),
                "## feat/w",
                "{kill_point}"
            );
            repo.run_shell("git worktree remove code/.worktrees/w; git branch -qD feat/w").assert_success();
        }
    });
}
