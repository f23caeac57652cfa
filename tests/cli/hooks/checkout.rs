use super::{STATUS_PATH, create_project_with_hooks};

#[test]
fn post_checkout_prints_recall_on_switch_or_new_worktree() {
    let repo = create_project_with_hooks();
    let worktree = repo.with_dir(
        repo.run_internos("worktree create login --workstream auth")
            .assert_success()
            .assert_contains("Fix login")
            .trim_stdout(),
    );
    repo.write(STATUS_PATH, "# STATUS\n\nPhase: build\nNext: write the test\n");
    insta::assert_snapshot!(worktree.try_run_git("checkout -q feat/login"), @r"
    --- stderr
    Workstream auth of repo
    Home: $ROOT/repo/workstreams/auth

    == BRIEF.md ==
    Fix login

    == STATUS.md ==
    Phase: build
    Next: write the test
    --- exit 0
    ");
    worktree.run_git("switch -qc other");
    repo.try_run_git("switch -q feat/login").assert_success().assert_contains("Phase: build");
    repo.run_git("switch -q main");
    repo.try_run_git("worktree add -q ../by-git feat/login").assert_success().assert_contains("Phase: build");
}

#[test]
fn post_checkout_is_silent_for_unbound_branch_file_checkout_and_rebase() {
    let repo = create_project_with_hooks();
    let worktree = repo.create_worktree("login --workstream auth");
    worktree.commit_file("work", "x\n");
    repo.commit_file("later", "x\n");
    assert_eq!(repo.try_run_git("switch -qc unbound").to_string(), "--- exit 0");
    for command in [
        "checkout -q -- README.md",
        "rebase -q main",
        "rebase -q --apply --force-rebase main~",
        "-c sequence.editor=true rebase -qi main",
    ] {
        worktree.try_run_git(command).assert_success().assert_not_contains("Workstream");
    }
}

#[test]
fn post_checkout_exits_0_on_errors() {
    let repo = create_project_with_hooks();
    let worktree = repo.create_worktree("login --workstream auth");
    repo.write("workstreams/twin/BRIEF.md", "worktrees:\n  - dir: code/.worktrees/login\n");
    worktree
        .try_run_git("switch -qc one")
        .assert_success()
        .assert_contains("bound in several briefs")
        .assert_not_contains("Fix login");
    repo.write(".internos", "[broken");
    worktree.try_run_git("switch -qc two").assert_success().assert_contains(".internos");
    repo.with_root_dir().run("git-internos", ["hooks", "run", "post-checkout", "--odd"]).assert_success();
}

#[test]
fn post_checkout_installs_harness_settings_in_new_worktree() {
    let repo = create_project_with_hooks();
    repo.run_internos("setup codex").assert_success();
    repo.run_git("worktree add -q ../by-git");
    let worktree = repo.with_root_dir().with_dir("by-git");
    assert_eq!(worktree.read(".codex/hooks.json"), repo.read(".codex/hooks.json"));
    assert_eq!(worktree.run_git("status --porcelain"), "");
}
