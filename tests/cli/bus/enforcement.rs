//! Claim enforcement in commit, prune and recall.

use super::*;
use crate::sandbox::create_default_repo;

fn create_repo_with_hooks() -> TestEnvironment {
    let repo = create_default_repo();
    repo.run_internos("hooks install").assert_success();
    repo
}

fn commit_change(test_env: &TestEnvironment, path: &str) -> CommandOutput {
    test_env.write(path, test_env.run_git("rev-parse HEAD"));
    test_env.run_shell(&format!("git add {path}; git commit -qm change {path}"))
}

#[test]
fn commit_is_refused_when_other_agent_claims_path() {
    let repo = create_repo_with_hooks();
    let ((first_agent, mut harness), second_agent) =
        (spawn_session(&repo, "a"), register_agent(&add_worktree(&repo, "other"), "b"));
    first_agent.run_internos("claim --as a src/ README.md").assert_success();
    commit_change(&first_agent, "src/x.rs").assert_success();
    commit_change(&second_agent, "src/Cargo.lock").assert_success();
    commit_change(&second_agent, "free.rs").assert_success();
    second_agent
        .run_shell("git mv README.md moved.md; git commit -qm move")
        .assert_exit_code(1)
        .assert_contains("README.md is claimed by a");
    second_agent.run_git("reset -q --hard");
    commit_change(&second_agent, "src/y.rs").assert_exit_code(1).assert_contains("git internos send a --kind question");
    harness.kill();
    commit_change(&second_agent, "src/y.rs").assert_success();
}

#[test]
fn merge_commit_checks_only_paths_that_differ_from_parents() {
    let repo = create_repo_with_hooks();
    let (first_agent, second_agent) = (register_agent(&repo, "a"), register_agent(&add_worktree(&repo, "other"), "b"));
    first_agent.run_internos("claim src/").assert_success();
    commit_change(&first_agent, "src/one.rs").assert_success();
    commit_change(&second_agent, "own.rs").assert_success();
    second_agent.run_git("merge -q --no-edit main");
    commit_change(&first_agent, "src/two.rs").assert_success();
    second_agent.run_git("merge -q --no-commit main");
    second_agent.write("src/extra.rs", "");
    second_agent
        .run_shell("git add src; git commit -qm merge")
        .assert_exit_code(1)
        .assert_contains("src/extra.rs")
        .assert_not_contains("src/two.rs");
    second_agent.run_shell("git rm -qf src/extra.rs; git commit -qm merge").assert_success();
}

#[test]
fn plain_shell_owns_claim_when_hook_runs_through_script() {
    let repo = create_default_repo();
    repo.write_script(".git/hooks/pre-commit", "#!/bin/sh\ngit internos hooks run pre-commit || exit\ntrue\n");
    repo.run_internos("claim x.rs").assert_success();
    commit_change(&repo, "x.rs").assert_success();
    commit_change(&create_session(&repo, "other"), "x.rs").assert_exit_code(1).assert_contains("is claimed");
}

#[test]
fn commit_requires_agent_variable_when_claim_uses_second_name() {
    let first_agent = register_agent(&create_repo_with_hooks(), "a");
    first_agent.run_internos("claim --as helper x.rs").assert_success();
    commit_change(&first_agent, "x.rs").assert_exit_code(1).assert_contains("INTERNOS_AGENT=helper");
    commit_change(&first_agent.with_env("INTERNOS_AGENT", "helper"), "x.rs").assert_success();
}

#[test]
fn prune_keeps_worktree_with_live_agent_or_claim() {
    let repo = create_default_repo();
    let [agent_worktree, claim_worktree] = ["agent", "claim"].map(|name| {
        let worktree =
            repo.with_dir(repo.run_internos(&format!("worktree create {name}")).assert_success().trim_stdout());
        worktree.commit_file(name, "work\n");
        repo.run_git(&format!("merge -q --no-ff --no-edit {}", worktree.run_git("branch --show-current")));
        worktree
    });
    let (owner, mut harness) = spawn_session(&repo, "owner");
    owner.with_dir(&agent_worktree.path).run_internos("register worker").assert_success();
    owner.with_dir(&repo.path).run_internos("register lead").assert_success();
    owner.run_internos(&format!("claim --as lead {}/x.rs", claim_worktree.as_str())).assert_success();
    repo.run_internos("worktree prune --yes").assert_success().assert_contains("worker").assert_contains("x.rs");
    assert!(agent_worktree.exists(".") && claim_worktree.exists("."));
    harness.kill();
    repo.run_internos("worktree prune --yes").assert_success();
    assert!(!agent_worktree.exists(".") && !claim_worktree.exists("."));
}

#[test]
fn recall_shows_unread_count_and_active_claims() {
    let repo = create_default_repo();
    repo.run_internos("workstream create auth").assert_success();
    let (first_agent, second_agent) = (register_agent(&repo, "a"), register_agent(&repo, "b"));
    for args in ["send a one", "send a two", "claim held.rs", "claim lapsed.rs --ttl 1ms"] {
        second_agent.run_internos(args).assert_success();
    }
    first_agent
        .run_internos("recall --workstream auth")
        .assert_success()
        .assert_contains("2 unread messages")
        .assert_contains("held.rs is claimed by b")
        .assert_not_contains("lapsed.rs");
}

#[test]
fn start_reports_no_daemon_when_name_is_missing() {
    create_default_repo().run_internos("start").assert_exit_code(2).assert_contains("daemon");
}
