//! Destinations, stacks and inherited commits.

use super::{assert_refused, land_and_keep};
use crate::sandbox::TestEnvironment;
use crate::worktree::{create_clone, create_project};

fn create_release_branch(repo: &TestEnvironment) {
    repo.run_git("switch -qc release/1");
    repo.commit_file("version", "1.0\n");
    repo.run_git("switch -q main");
}

/// Creates the worktree `lower`, which adds `draft`, and the worktree `upper`, which is stacked on it and adds `final`.
fn create_stack(repo: &TestEnvironment) -> (TestEnvironment, TestEnvironment) {
    let parent_worktree = repo.create_worktree("lower");
    parent_worktree.commit_file("draft", "draft\n");
    let stacked_worktree = repo.create_worktree("upper --base feat/lower");
    stacked_worktree.commit_file("final", "final\n");
    (parent_worktree, stacked_worktree)
}

#[test]
fn protected_base_is_destination_of_land_list_and_prune() {
    let repo = create_project();
    create_release_branch(&repo);
    let (fix_worktree, other_worktree) =
        (repo.create_worktree("fix --base release/1"), repo.create_worktree("other --base release/1"));
    fix_worktree.commit_file("fix", "x\n");
    other_worktree.commit_file("other", "x\n");
    let status = repo.get_worktree_status("fix");
    assert!(status["target"] == "release/1" && status["ahead"] == 1, "{status}");
    repo.run_internos("worktree land fix")
        .assert_success()
        .assert_contains("Landed fix in release/1")
        .assert_contains("Removed fix");
    assert!(!repo.exists("version") && !repo.exists("fix"));
    repo.run_shell("git switch -q release/1; git merge -q --no-edit feat/other; git switch -q main").assert_success();
    repo.assert_pruned(&other_worktree, "merge");
}

#[test]
fn remote_base_is_destination_unless_it_is_target_upstream() {
    let repo = create_clone("");
    create_release_branch(&repo);
    repo.run_shell("git push -q origin release/1; git branch -qD release/1").assert_success();
    for (name, base, destination) in [("fix", "origin/release/1", "release/1"), ("work", "origin/main", "main")] {
        repo.create_worktree(&format!("{name} --base {base}")).commit_file(name, "x\n");
        repo.run_internos(&format!("worktree land {name} --push"))
            .assert_success()
            .assert_contains(&format!("in {destination}"))
            .assert_contains("Removed");
        repo.with_root_dir().with_dir("origin.git").run_git(&format!("cat-file -e {destination}:{name}"));
    }
    assert!(!repo.exists("version"));
}

#[test]
fn target_on_second_remote_is_base_and_push_destination() {
    let repo = create_clone("");
    repo.run_shell("git clone -q --bare . ../upstream.git; git remote add upstream ../upstream.git").assert_success();
    repo.with_root_dir()
        .with_dir("seed")
        .run_shell("echo x >theirs; git add .; git commit -qm theirs; git push -q ../upstream.git main")
        .assert_success();
    repo.run_shell("git fetch -q upstream; git config internos.target upstream/main; git switch -qc side")
        .assert_success();
    repo.commit_file("side", "x\n");
    let worktree = repo.create_worktree("w");
    assert!(worktree.exists("theirs") && !worktree.exists("side"));
    worktree.commit_file("work", "x\n");
    repo.run_internos("worktree land w --push").assert_success().assert_contains("Removed w");
    assert_eq!(repo.with_root_dir().with_dir("upstream.git").run_git("rev-parse main"), repo.run_git("rev-parse main"));
    assert_ne!(repo.with_root_dir().with_dir("origin.git").run_git("rev-parse main"), repo.run_git("rev-parse main"));
}

#[test]
fn land_applies_stacked_deletion_when_parent_was_squashed() {
    for (is_forge, parent_continues) in [(false, false), (false, true), (true, false), (true, true)] {
        let repo = create_project();
        let (parent_worktree, stacked_worktree) = create_stack(&repo);
        stacked_worktree.run_shell("git rm -q b; git commit -qm delete").assert_success();
        if parent_continues {
            parent_worktree.commit_file("draft", "rewritten\n");
        } else {
            stacked_worktree.run_shell("git rm -q draft; git commit -qm delete").assert_success();
        }
        if is_forge {
            repo.squash_merge("feat/lower");
            repo.assert_pruned(&parent_worktree, "squash");
        } else {
            repo.run_internos("worktree land lower --squash").assert_success().assert_contains("Removed lower");
        }
        repo.run_internos("worktree land upper --squash").assert_success().assert_contains("Removed upper");
        assert!(repo.exists("final") && !repo.exists("b"));
        assert_eq!(
            repo.exists("draft").then(|| repo.read("draft")).as_deref(),
            parent_continues.then_some("rewritten\n")
        );
    }
}

#[test]
fn land_refuses_inherited_commits_and_into_excludes_them() {
    for (method, expected_method) in [("", "rebase"), ("--rebase", "rebase"), ("--squash", "squash")] {
        let repo = create_project();
        let (parent_worktree, stacked_worktree) = create_stack(&repo);
        let inherited_commit = parent_worktree.run_git("rev-parse HEAD");
        assert_refused(
            &repo,
            &format!("upper {method}"),
            &format!("feat/lower that main lacks: {} \"Change draft\"", &inherited_commit[..9]),
        );
        assert_refused(&repo, "upper --into main --merge", "--rebase or --squash");
        let land_json = repo
            .run_internos(&format!("worktree land upper --into main {method} --json"))
            .assert_success()
            .parse_json();
        assert!(
            land_json["landed_by"] == expected_method && land_json["excluded"][0] == inherited_commit.as_str(),
            "{land_json}"
        );
        assert!(repo.exists("final") && !repo.exists("draft") && !stacked_worktree.exists(""));
        repo.assert_kept(&parent_worktree, "unmerged", "draft");
        repo.run_internos("worktree land lower").assert_success();
        assert!(repo.exists("draft"));
    }
}

#[test]
fn land_excludes_inherited_commits_after_history_rewrites() {
    let histories = [
        "git rebase -q main",
        "git merge -q --no-edit main",
        "git -C ../lower commit -q --allow-empty -m more; git merge -q --no-edit feat/lower",
        "git -C ../lower commit -q --amend -m reworded; git rebase -q --onto feat/lower HEAD~",
        "git branch -m renamed",
        "git internos worktree land --into main --squash; echo more >>final; git commit -qam more",
    ];
    for history in histories {
        let repo = create_project();
        let (_, stacked_worktree) = create_stack(&repo);
        repo.commit_file("b", "moved\n");
        stacked_worktree.run_shell(&format!("{history}; true")).assert_success();
        assert_refused(&repo, "upper", "it inherits");
        repo.run_internos("worktree land upper --into main --squash").assert_success();
        assert!(repo.exists("final") && !repo.exists("draft"), "{history}");
    }
}

#[test]
fn land_detects_inherited_commits_without_explicit_base() {
    let repo = create_project();
    repo.run_git("switch -qc experiment");
    repo.commit_file("experiment", "x\n");
    repo.create_worktree("ours").commit_file("ours", "x\n");
    repo.run_git("worktree add -q -b plain code/.worktrees/plain experiment");
    repo.with_dir("code/.worktrees/plain").commit_file("plain", "x\n");
    for name in ["ours", "plain"] {
        assert_refused(&repo, name, "from experiment");
    }
}

#[test]
fn land_into_parent_changes_target_and_allows_later_landing_in_main() {
    let repo = create_project();
    let (parent_worktree, stacked_worktree) = create_stack(&repo);
    land_and_keep(&stacked_worktree, "--into feat/lower");
    assert!(parent_worktree.exists("final") && !repo.exists("final"));
    let status = repo.get_worktree_status("upper");
    assert!(status["verdict"] == "landed" && status["target"] == "feat/lower", "{status}");
    repo.run_internos("worktree land upper --into main").assert_success();
    assert!(repo.exists("final") && !repo.exists("draft"));
}

#[test]
fn land_changes_nothing_when_destination_is_unknown_or_unrelated() {
    let repo = create_project();
    repo.create_worktree("w").commit_file("work", "x\n");
    repo.run_internos("worktree land w --into typo").assert_exit_code(1).assert_contains("`typo` does not exist");
    repo.run_shell("git branch orphan $(git commit-tree -m orphan HEAD^{tree})").assert_success();
    assert_refused(&repo, "w --into orphan", "no history in common");
    assert_refused(&repo, "w --into feat/w", "it is on the destination feat/w");
}

#[test]
fn pulled_or_reset_commits_are_inherited_unless_from_own_remote_branch() {
    for command in [
        "git pull -q --rebase origin feat/lower",
        "git reset -q --hard feat/lower",
        "git pull -q --rebase origin feat/w",
    ] {
        let repo = create_clone("");
        repo.create_worktree("lower").commit_file("draft", "x\n");
        let worktree = repo.create_worktree("w");
        repo.run_shell("git push -q origin feat/lower; git push -q origin $(git commit-tree -p main -m review main^{tree}):refs/heads/feat/w").assert_success();
        worktree.commit_file("first", "x\n");
        worktree.run_shell(command).assert_success();
        worktree.commit_file("second", "x\n");
        if command.ends_with("feat/w") {
            repo.run_internos("worktree land w").assert_success();
        } else {
            assert_refused(&repo, "w", "from feat/lower");
        }
    }
}

#[test]
fn land_into_refuses_when_branch_reverts_inherited_change() {
    let repo = create_project();
    let (_, stacked_worktree) = create_stack(&repo);
    stacked_worktree.run_shell("git rm -q draft; git commit -qm delete").assert_success();
    assert_refused(&repo, "upper --into main", "removes an inherited change to draft");
}

#[test]
fn land_includes_cherry_picks_and_keeps_last_ref_to_excluded_commit() {
    let repo = create_project();
    create_release_branch(&repo);
    repo.commit_file("fix", "x\n");
    let backport_worktree = repo.create_worktree("backport");
    backport_worktree.run_shell("git switch -qc picked release/1; git cherry-pick main").assert_success();
    repo.run_internos("worktree land backport --into release/1").assert_success();
    repo.run_git("cat-file -e release/1:fix");

    repo.commit_file("mistake", "x\n");
    let worktree = repo.create_worktree("w");
    repo.run_git("reset -q --hard HEAD~");
    worktree.commit_file("work", "x\n");
    repo.run_internos("worktree land w --into main")
        .assert_success()
        .assert_contains("Kept")
        .assert_contains("mistake");
    assert!(repo.exists("work") && worktree.exists("mistake"));
}

#[test]
fn land_refuses_to_push_fork_commits_upstream() {
    let repo = create_clone("");
    repo.run_shell(
        "git clone -q --bare . ../upstream.git; git remote add upstream ../upstream.git; git fetch -q upstream",
    )
    .assert_success();
    repo.commit_file("fork-only", "x\n");
    repo.run_shell("git push -q; git config internos.target upstream/main").assert_success();
    repo.create_worktree("w").commit_file("work", "x\n");
    assert_refused(&repo, "w --push", "main has commits of origin/main that a push would add to upstream/main");
}

#[test]
fn parent_is_landed_when_it_merged_target_after_squash() {
    let repo = create_project();
    let parent_worktree = repo.create_worktree("lower");
    parent_worktree.commit_file("draft", "draft\n");
    repo.commit_file("b", "moved\n");
    repo.squash_merge("feat/lower");
    parent_worktree.with_env("GIT_AUTHOR_DATE", "2090-01-01T00:00:00Z").run_git("merge -q --no-edit main");
    repo.create_worktree("upper --base feat/lower").commit_file("final", "final\n");
    repo.run_internos("worktree land upper --rebase").assert_success().assert_contains("Removed upper");
}
