//! Which existing branch, local or remote, a new worktree continues.

use super::*;

/// A clone with a second remote, `upstream`, which alone has the branch `topic`. Returns the clone and that tip.
fn create_clone_with_upstream() -> (TestEnvironment, String) {
    let repo = create_clone("");
    let seed = repo.with_root_dir().with_dir("seed");
    seed.run_git("switch -qc topic");
    let tip = seed.commit_file("theirs", "x\n");
    repo.run_git("remote add -f upstream ../seed");
    (repo, tip)
}

#[test]
fn create_tracks_branch_when_only_second_remote_has_it() {
    let (repo, tip) = create_clone_with_upstream();
    repo.run_internos("worktree create w --branch topic").assert_success().assert_contains("from upstream/topic");
    assert_eq!(repo.run_git("rev-parse topic"), tip);
    assert_eq!(repo.run_git("rev-parse --abbrev-ref topic@{upstream}"), "upstream/topic");
}

#[test]
fn create_requires_default_remote_or_base_when_several_remotes_have_branch() {
    for (setup, option) in [("config checkout.defaultRemote upstream", ""), ("status", "--base upstream/topic")] {
        let (repo, tip) = create_clone_with_upstream();
        repo.run_git("push -q origin main:topic");
        let output = repo.run_internos("worktree create w --branch topic").assert_exit_code(5);
        output.assert_contains("origin/topic, upstream/topic").assert_contains("checkout.defaultRemote");
        repo.run_git(setup);
        let worktree = repo.create_worktree(&format!("w --branch topic {option}"));
        assert_eq!(worktree.run_git("rev-parse HEAD @{upstream}"), format!("{tip}\n{tip}"));
    }
}

#[test]
fn create_starts_from_target_when_old_branch_has_landed() {
    for removal in ["worktree prune --yes", "worktree remove w"] {
        let repo = create_clone("");
        let old_worktree = repo.create_worktree("w");
        let old_tip = old_worktree.commit_file("work", "x\n");
        old_worktree.run_git("push -qu origin HEAD");
        repo.squash_merge("feat/w");
        let target_tip = repo.commit_file("later", "x\n");
        repo.run_git("push -q");
        repo.run_internos(removal).assert_success();
        repo.run_internos("worktree create w").assert_success().assert_contains("does not continue origin/feat/w");
        assert_eq!(old_worktree.run_git("rev-parse HEAD"), target_tip);
        old_worktree.try_run_git("rev-parse @{upstream}").assert_exit_code(128);
        assert_eq!(repo.get_worktree_status("w")["verdict"], "fresh");
        assert_eq!(repo.run_git("rev-parse origin/feat/w"), old_tip);
    }
}

#[test]
fn create_replaces_empty_branch_and_keeps_commits_of_its_reflog() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    let dropped_commit = worktree.commit_file("dropped", "x\n");
    worktree.run_git("reset -q --hard main");
    repo.run_git("worktree remove code/.worktrees/w");
    let (old_tip, target_tip) = (repo.run_git("rev-parse main"), repo.commit_file("later", "x\n"));
    repo.run_git("config internos.setupCommand false");
    repo.run_internos("worktree create w").assert_exit_code(1);
    assert_eq!(repo.run_git("rev-parse feat/w"), old_tip);
    repo.run_git("config --unset internos.setupCommand");
    assert_eq!(repo.create_worktree("w").run_git("rev-parse HEAD"), target_tip);
    repo.collect_garbage();
    repo.run_git(&format!("cat-file -e {dropped_commit}"));
}

#[test]
fn create_continues_branch_when_it_has_commits_after_its_landing() {
    let repo = create_clone("");
    let worktree = repo.create_worktree("w");
    let landed_tip = worktree.commit_file("work", "x\n");
    repo.squash_merge("feat/w");
    let tip = worktree.commit_file("more", "x\n");
    worktree.run_git("push -q origin HEAD");
    for local_tip in [&tip, &landed_tip] {
        repo.run_git("worktree remove code/.worktrees/w");
        repo.run_git("branch -qD feat/w");
        repo.run_git(&format!("branch feat/w {local_tip}"));
        assert_eq!(repo.create_worktree("w").run_git("rev-parse HEAD"), tip);
    }
}

#[test]
fn create_keeps_landed_branch_when_user_names_it() {
    let repo = create_project();
    repo.run_git("branch v1");
    let tip = repo.run_git("rev-parse v1");
    repo.commit_file("later", "x\n");
    assert_eq!(repo.create_worktree("w --branch v1").run_git("rev-parse HEAD"), tip);
}

#[test]
fn start_follows_branch_when_it_was_renamed() {
    for removal in ["true", "git worktree remove code/.worktrees/auth", "git internos worktree remove auth"] {
        let repo = create_project();
        let worktree = repo.with_dir(repo.run_internos("start auth").assert_success().trim_stdout());
        let tip = worktree.commit_file("work", "x\n");
        worktree.run_shell("git branch -m first && git branch -m fix/login && git branch -c backup").assert_success();
        repo.run_shell(removal).assert_success();
        repo.run_internos("start auth").assert_success();
        assert_eq!(worktree.run_git("rev-parse HEAD --abbrev-ref HEAD"), format!("{tip}\nfix/login"), "{removal}");
        let brief = repo.read("workstreams/auth/BRIEF.md");
        assert!(brief.contains("fix/login") && !brief.contains("feat/auth"), "{brief}");
    }
}

/// A project whose branch `feat/w` has landed, and has a description but no worktree.
fn create_project_with_described_branch() -> TestEnvironment {
    let repo = create_project();
    let worktree = repo.create_landed_worktree("w");
    repo.run_git(&format!("worktree remove {}", worktree.as_str()));
    repo.run_git("config branch.feat/w.description notes");
    repo
}

#[test]
fn create_keeps_replaced_branch_and_description_when_killed() {
    let repo = create_project_with_described_branch();
    let old_tip = repo.run_git("rev-parse feat/w");
    crate::strace::kill_at_every_call(&repo, "worktree create w", |kill_point| {
        repo.run_shell("find .git -name 'w.lock' -delete -o -name packed-refs.lock -delete").assert_success();
        repo.run_internos("worktree list").assert_success();
        assert_eq!(repo.run_git("config branch.feat/w.description").trim(), "notes", "{kill_point}");
        if repo.exists("code/.worktrees/w") {
            repo.run_git("worktree remove --force code/.worktrees/w");
            repo.run_git(&format!("branch -f feat/w {}", old_tip.trim()));
        }
        assert_eq!(repo.run_git("rev-parse feat/w"), old_tip, "{kill_point}");
    });
}

#[test]
fn create_replaces_landed_branch_when_config_cannot_be_written() {
    let repo = create_project_with_described_branch();
    repo.write(".git/config.lock", "");
    repo.create_worktree("w");
    assert_eq!(repo.run_git("rev-parse feat/w"), repo.run_git("rev-parse main"));
}

#[test]
fn create_continues_remote_branch_when_its_merge_was_reverted() {
    let repo = create_project_with_described_branch();
    let old_tip = repo.run_git("rev-parse feat/w");
    let script = "git revert --no-edit -m 1 HEAD && git remote add origin ../remote &&
        git update-ref refs/remotes/origin/feat/w feat/w && git branch -D feat/w";
    repo.run_shell(script).assert_success();
    assert_eq!(repo.create_worktree("w").run_git("rev-parse HEAD"), old_tip);
}
