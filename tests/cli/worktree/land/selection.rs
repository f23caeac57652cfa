//! Which changes `land` publishes after earlier landings, and when it refuses.

use super::{assert_refused, land_and_keep};
use crate::sandbox::TestEnvironment;
use crate::worktree::{LINES, create_clone, create_project, replace_lines};

/// Creates the worktree `w` with one commit that adds `debug.conf` and edits line 5 of `a`.
fn create_first_part(repo: &TestEnvironment) -> TestEnvironment {
    let worktree = repo.create_worktree("w");
    worktree.write("debug.conf", "debug = true\n");
    worktree.write("a", replace_lines(&[("5", "skip the check")]));
    worktree.run_git("add -A");
    // Use an old date. With the current date, a squash of this single commit would have the same object id.
    worktree.with_env("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z").run_git("commit -qm one");
    worktree
}

/// Stages changes that revert [`create_first_part`] and add `c`.
fn stage_second_part(worktree: &TestEnvironment) {
    worktree.write("a", LINES);
    worktree.run_shell("rm debug.conf; echo c >c; git add -A").assert_success();
}

#[track_caller]
fn assert_has_only_second_part(repo: &TestEnvironment) {
    assert_eq!((repo.read("a"), repo.exists("debug.conf"), repo.exists("c")), (LINES.to_owned(), false, true));
}

#[test]
fn land_applies_deletions_and_reverts_after_earlier_landing() {
    for first_method in ["--squash", "--rebase", "--merge", "forge"] {
        for second_landing in ["--squash", "--rebase", "--merge"] {
            let repo = create_project();
            let worktree = create_first_part(&repo);
            repo.commit_file("b", "moved\n");
            if first_method == "forge" {
                repo.squash_merge("feat/w")
            } else {
                land_and_keep(&worktree, first_method)
            }
            stage_second_part(&worktree);
            worktree.run_git("commit -qm two");
            repo.assert_kept(&worktree, "unmerged", "");
            repo.run_internos(&format!("worktree land w {second_landing}"))
                .assert_success()
                .assert_contains("Removed w");
            assert_has_only_second_part(&repo);
        }
    }
}

#[test]
fn second_squash_contains_only_later_commits() {
    let repo = create_project();
    let worktree = create_first_part(&repo);
    for value in ["second", "third", "second"] {
        land_and_keep(&worktree, "--squash");
        worktree.write("a", replace_lines(&[("5", value)]));
        worktree.run_git(&format!("commit -qam {value}"));
    }
    repo.run_internos("worktree land w --squash").assert_success().assert_contains("Removed w");
    assert_eq!(repo.read("a"), replace_lines(&[("5", "second")]));
    assert_eq!(repo.run_git("log -3 --format=%s"), "second\nthird\nsecond");
}

#[test]
fn land_applies_deletion_when_net_diff_is_empty() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    worktree.commit_file("draft", "x\n");
    repo.squash_merge("feat/w");
    worktree.run_git("revert --no-edit HEAD");
    repo.run_internos("worktree land w --squash").assert_success().assert_contains("Removed w");
    assert!(!repo.exists("draft"));
}

#[test]
fn land_applies_difference_when_landed_commit_is_amended() {
    for (is_forge, method) in [(false, "--squash"), (true, "--rebase")] {
        let repo = create_project();
        let worktree = create_first_part(&repo);
        if is_forge {
            repo.squash_merge("feat/w")
        } else {
            land_and_keep(&worktree, "--squash")
        }
        worktree.run_shell("git rm -q debug.conf; git commit -q --amend --no-edit").assert_success();
        repo.assert_kept(&worktree, "unmerged", "debug.conf");
        worktree.commit_file("c", "c\n");
        repo.run_internos(&format!("worktree land w {method}")).assert_success().assert_contains("Removed w");
        assert!(!repo.exists("debug.conf") && repo.read("a").contains("skip"));
    }
}

#[test]
fn land_does_not_revert_landed_changes_after_reset() {
    let repo = create_project();
    let worktree = create_first_part(&repo);
    land_and_keep(&worktree, "--squash");
    worktree
        .run_shell("git reset -q --soft HEAD~; git rm -qf debug.conf; echo c >c; git add c; git commit -qm redo")
        .assert_success();
    assert_refused(&repo, "w --squash", "keep a change to debug.conf");
    worktree.run_git("reset -q --hard HEAD~");
    worktree.commit_file("unrelated", "x\n");
    repo.run_internos("worktree land w --squash").assert_success().assert_contains("Removed w");
    assert!(repo.exists("debug.conf") && repo.exists("unrelated"));
}

#[test]
fn land_applies_deletions_when_target_was_merged_around_squash() {
    for merges_before_squash in [true, false] {
        let repo = create_project();
        let worktree = create_first_part(&repo);
        let first_part_commit = worktree.run_git("rev-parse HEAD");
        repo.commit_file("b", "moved\n");
        if merges_before_squash {
            worktree.run_git("merge -q --no-edit main");
        }
        repo.squash_merge(&first_part_commit);
        if !merges_before_squash {
            worktree.run_git("merge -q --no-edit main");
        }
        stage_second_part(&worktree);
        worktree.run_git("commit -qm two");
        repo.commit_file("b", "moved again\n");
        repo.run_internos("worktree land w --squash").assert_success();
        assert_has_only_second_part(&repo);
        assert_eq!(repo.read("b"), "moved again\n");
    }
}

#[test]
fn land_refuses_when_earlier_landing_was_reverted() {
    for first_method in ["--squash", "--rebase", "--merge", "forge", "fast-forward"] {
        let repo = create_project();
        let worktree = create_first_part(&repo);
        match first_method {
            "forge" => repo.squash_merge("feat/w"),
            "fast-forward" => drop(repo.run_git("merge -q --ff-only feat/w")),
            method => land_and_keep(&worktree, method),
        }
        repo.run_git("revert --no-edit -m 1 HEAD");
        worktree.commit_file("c", "c\n");
        assert_refused(&repo, "w --squash", "change to a was reverted in main");
        repo.run_git("revert --no-edit HEAD");
        repo.run_internos("worktree land w --squash").assert_success().assert_contains("Removed w");
        assert!(repo.exists("debug.conf") && repo.exists("c"));
    }
}

#[test]
fn land_preserves_target_edits_to_earlier_landing() {
    let repo = create_project();
    let worktree = create_first_part(&repo);
    land_and_keep(&worktree, "--squash");
    repo.commit_file("a", &replace_lines(&[("5", "improved")]));
    worktree.commit_file("c", "c\n");
    repo.run_internos("worktree land w --squash").assert_success().assert_contains("Removed w");
    assert_eq!(repo.read("a"), replace_lines(&[("5", "improved")]));
}

#[test]
fn land_refuses_when_merge_driver_discards_either_side() {
    for (driver, cause) in [("true", "lacks its change to a"), ("cp %B %A", "lacks main's change to a")] {
        let repo = create_project();
        repo.commit_file(".gitattributes", "a merge=drop\n");
        repo.run_git(&format!("config merge.drop.driver '{driver}'"));
        let worktree = repo.create_worktree("w");
        worktree.commit_file("a", &replace_lines(&[("2", "two")]));
        worktree.commit_file("c", "c\n");
        repo.commit_file("a", &replace_lines(&[("11", "eleven")]));
        for method in ["--squash", "--merge", "--rebase"] {
            assert_refused(&repo, &format!("w {method}"), cause);
        }
    }
}

#[test]
fn land_refuses_when_branch_reverted_cherry_picked_commit() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    worktree.commit_file("c", "c\n");
    let picked_commit = worktree.commit_file("a", &replace_lines(&[("2", "debug")]));
    worktree.commit_file("a", LINES);
    repo.run_git(&format!("cherry-pick {picked_commit}"));
    assert_refused(&repo, "w --squash", "keep a change to a that the branch made and then removed");
}

#[test]
fn land_detects_squash_with_review_commit_via_remote_branch() {
    let repo = create_clone("");
    let worktree = create_first_part(&repo);
    worktree.run_git("push -q origin feat/w");
    let review_script =
        "git fetch -q ../origin.git feat/w:review; git switch -q review; sed -i.bak 's/skip the check/skip/' a
        git commit -qam review; git switch -q main; git merge -q --squash review; git commit -qm squash
        git push -q ../origin.git main review:feat/w";
    repo.with_root_dir().with_dir("seed").run_shell(review_script).assert_success();
    worktree.run_shell("git rm -q debug.conf; git commit -qm two").assert_success();
    repo.run_internos("worktree land w --squash --push").assert_success();
    assert_eq!((repo.read("a"), repo.exists("debug.conf")), (replace_lines(&[("5", "skip")]), false));
}

#[test]
fn conflict_hint_preserves_deletion_after_squash() {
    let repo = create_project();
    let worktree = create_first_part(&repo);
    land_and_keep(&worktree, "--squash");
    repo.commit_file("a", &replace_lines(&[("5", "skip the check"), ("6", "adjacent")]));
    stage_second_part(&worktree);
    worktree.run_git("commit -qm two");
    let refusal =
        repo.run_internos("worktree land w --squash").assert_exit_code(5).assert_contains("conflicts with main in a");
    repo.run_shell(refusal.stderr.split('`').nth(1).unwrap()).assert_exit_code(1);
    worktree.write("a", replace_lines(&[("6", "adjacent")]));
    worktree.run_shell("git add a; GIT_EDITOR=true git rebase --continue").assert_success();
    repo.run_internos("worktree land w --squash").assert_success().assert_contains("Removed w");
    assert_eq!((repo.read("a"), repo.exists("debug.conf")), (replace_lines(&[("6", "adjacent")]), false));
}

#[test]
fn prune_keeps_branch_when_target_lacks_its_revert() {
    let landings = [
        "sed -i.bak 's/^6$/adjacent/' a; git commit -qam adjacent",
        "git merge -q --squash feat/w; git commit -qm again",
        "git merge -q --no-edit feat/w",
    ];
    for (index, landing) in landings.into_iter().enumerate() {
        let repo = create_project();
        let worktree = create_first_part(&repo);
        repo.squash_merge("feat/w");
        worktree.commit_file("a", &if index == 0 { LINES.to_owned() } else { replace_lines(&[("11", "eleven")]) });
        repo.run_shell(landing).assert_success();
        repo.assert_kept(&worktree, "unmerged", "lacks the change to a");
    }
}

#[test]
fn prune_keeps_branch_when_one_of_two_commits_is_reverted() {
    for landing in ["merge -q --ff-only feat/w", "merge -q --no-ff --no-edit feat/w", "cherry-pick -x ..feat/w"] {
        let repo = create_project();
        let worktree = repo.create_worktree("w");
        let first_commit = worktree.commit_file("one", "x\n");
        worktree.commit_file("two", "x\n");
        repo.run_git(landing);
        repo.run_git(&format!("revert --no-edit {first_commit}"));
        repo.assert_kept(&worktree, "unmerged", "its change to one was reverted");
    }
}

#[test]
fn land_refuses_when_merge_of_target_restores_deleted_file() {
    for is_stacked in [false, true] {
        let repo = create_project();
        let first_worktree = create_first_part(&repo);
        let worktree = if is_stacked { repo.create_worktree("upper --base feat/w") } else { first_worktree.clone() };
        land_and_keep(&first_worktree, "--squash");
        stage_second_part(&worktree);
        worktree.run_shell("git commit -qm two; git merge -q --no-edit main; test -e debug.conf").assert_success();
        assert_refused(&repo, worktree.as_str(), "reintroduced a change to a");
        stage_second_part(&worktree);
        worktree.run_git("commit -qm again");
        repo.run_internos(&format!("worktree land {} --squash", worktree.as_str())).assert_success();
        assert_has_only_second_part(&repo);
    }
}

#[test]
fn land_and_prune_refuse_when_branch_drops_landed_commit() {
    for landing in ["--squash", "--merge", "forge"] {
        let repo = create_project();
        let worktree = repo.create_worktree("w");
        worktree.commit_file("feature", "x\n");
        worktree.commit_file("secret", "x\n");
        if landing == "forge" {
            repo.squash_merge("feat/w")
        } else {
            land_and_keep(&worktree, landing)
        }
        worktree.run_git("reset -q --hard HEAD~");
        repo.assert_kept(&worktree, "unmerged", "secret");
        worktree.commit_file("c", "c\n");
        assert_refused(&repo, "w --squash", "keep a change to secret");
        worktree.run_shell("git merge -q --no-edit main; git rm -q secret; git commit -qm remove").assert_success();
        repo.run_internos("worktree land w --squash").assert_success().assert_contains("Removed w");
        assert!(!repo.exists("secret") && repo.exists("c"));
    }
}

#[test]
fn land_refuses_when_branch_reverts_fix_copied_from_target() {
    for copy_script in ["git cherry-pick main", "git checkout main -- a; git commit -qm borrow"] {
        let repo = create_project();
        let worktree = repo.with_env("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z").create_worktree("w");
        repo.with_env("GIT_COMMITTER_DATE", "2021-01-01T00:00:00Z").commit_file("a", &replace_lines(&[("2", "fixed")]));
        worktree
            .run_shell(&format!("{copy_script}; echo c >c; git add c; git commit -qm work; git revert --no-edit HEAD~"))
            .assert_success();
        assert_refused(&repo, "w", "keep a change to a");
    }
}

#[test]
fn land_follows_directory_rename() {
    let repo = create_project();
    repo.commit_file("old/file", LINES);
    repo.run_git("config merge.directoryRenames true");
    repo.create_worktree("w").commit_file("old/added", "x\n");
    repo.run_shell("git mv old new; git commit -qm rename").assert_success();
    repo.run_internos("worktree land w").assert_success().assert_contains("Removed w");
    assert!(repo.exists("new/added"));
}

#[test]
fn prune_keeps_branch_when_earlier_merge_was_reverted() {
    for second_landing in ["git merge -q --squash feat/w; git commit -qm squash", "git merge -q --no-edit feat/w"] {
        let repo = create_project();
        let worktree = create_first_part(&repo);
        repo.run_shell("git merge -q --ff-only feat/w; git revert --no-edit HEAD").assert_success();
        worktree.commit_file("c", "c\n");
        repo.run_shell(second_landing).assert_success();
        repo.assert_kept(&worktree, "unmerged", "reverted");
    }
}
