//! Detection of landed branches, and of branches that only appear to have landed.

use super::{LINES, create_clone, create_project, replace_lines};
use crate::sandbox::TestEnvironment;

/// Creates the worktree `w` with two commits: an edit of `a`, then a second edit and a new file.
fn create_two_commit_worktree(repo: &TestEnvironment) -> TestEnvironment {
    let worktree = repo.create_worktree("w");
    worktree.commit_file("a", &replace_lines(&[("2", "two")]));
    worktree.write("new", "one\ntwo\nthree\n");
    worktree.write("a", replace_lines(&[("2", "two"), ("6", "six")]));
    worktree.commit_all();
    worktree
}

type LandingCase = (&'static str, &'static str, &'static str);

/// For each merge method: the script that lands `feat/w`, the method's name, and the script that reverts it.
const LANDING_CASES: [LandingCase; 4] = [
    ("git merge -q --ff-only feat/w", "fast-forward", "git revert --no-edit HEAD HEAD~"),
    (
        "echo x >x; git add x; git commit -qm x; git merge -q --no-edit feat/w",
        "merge",
        "git revert --no-edit -m 1 HEAD",
    ),
    ("git merge -q --squash feat/w; git commit -qm squash", "squash", "git revert --no-edit HEAD"),
    ("echo x >x; git add x; git commit -qm x; git cherry-pick ..feat/w", "rebase", "git revert --no-edit HEAD HEAD~"),
];

fn run_after_each_landing(check: impl Fn(&TestEnvironment, &TestEnvironment, LandingCase)) {
    for landing in LANDING_CASES {
        let repo = create_project();
        let worktree = create_two_commit_worktree(&repo);
        repo.run_shell(landing.0).assert_success();
        check(&repo, &worktree, landing);
    }
}

#[test]
fn prune_detects_every_merge_method() {
    run_after_each_landing(|repo, worktree, (_, merge_method, _)| {
        repo.assert_pruned(worktree, merge_method);
        assert_eq!(repo.run_git("branch --list feat/w"), "");
    });
}

#[test]
fn landing_is_detected_after_later_edits_renames_and_deletions() {
    let later_changes = [
        "echo rewritten >a; echo rewritten >new",
        "mkdir d; git mv a new d",
        "git mv new old; echo four >>old; echo other >a",
        "git rm -q a new",
    ];
    for change in later_changes {
        run_after_each_landing(|repo, worktree, (_, merge_method, _)| {
            repo.run_shell(&format!("{change}; git commit -qam later")).assert_success();
            repo.assert_pruned(worktree, merge_method);
        });
    }
}

#[test]
fn squash_is_detected_after_3000_later_commits() {
    let repo = create_project();
    let worktree = create_two_commit_worktree(&repo);
    repo.squash_merge("feat/w");
    let format_commit = |number| {
        format!(
            "commit refs/heads/main\ncommitter T <t@example.com> {} +0000\ndata 0\n{}M 644 inline a\ndata 5\n{number:04}\n\n",
            2_000_000_000 + number,
            if number == 0 { "from refs/heads/main^0\n" } else { "" }
        )
    };
    repo.run_with_input("git", ["fast-import", "--quiet"], (0..3000).map(format_commit).collect::<String>())
        .assert_success();
    repo.assert_pruned(&worktree, "squash");
}

#[test]
fn squash_is_detected_when_target_first_edited_or_renamed_file() {
    for first_change in ["true", "git mv a moved"] {
        let repo = create_project();
        let worktree = create_two_commit_worktree(&repo);
        repo.write("a", replace_lines(&[("11", "eleven")]));
        repo.run_shell(&format!("git add a; {first_change}; git commit -qm first")).assert_success();
        repo.assert_kept(&worktree, "unmerged", "main lacks the change to a");
        repo.squash_merge("feat/w");
        repo.assert_pruned(&worktree, "squash");
    }
}

#[test]
fn cherry_picked_branch_is_landed_only_when_all_commits_are_picked() {
    let repo = create_project();
    let worktree = create_two_commit_worktree(&repo);
    repo.run_git("cherry-pick -x feat/w~");
    repo.assert_kept(&worktree, "unmerged", "lacks the change to a");
    repo.commit_file("a", &replace_lines(&[("2", "TWO")]));
    repo.run_git("cherry-pick feat/w");
    repo.assert_pruned(&worktree, "rebase");
}

#[test]
fn reverted_branch_is_unmerged_until_reapplied() {
    run_after_each_landing(|repo, worktree, (_, merge_method, revert_script)| {
        let landed_commit = repo.run_git("rev-parse HEAD");
        repo.run_shell(revert_script).assert_success();
        repo.assert_kept(worktree, "unmerged", "reverted");
        repo.commit_file("a", &replace_lines(&[("11", "eleven")]));
        repo.assert_kept(worktree, "unmerged", "reverted");
        repo.run_shell(&format!("git checkout -q {landed_commit} -- .; git commit -qm again")).assert_success();
        repo.assert_pruned(worktree, merge_method);
    });
}

#[test]
fn revert_is_detected_after_unrelated_edits() {
    let repo = create_project();
    let worktree = create_two_commit_worktree(&repo);
    repo.squash_merge("feat/w");
    repo.commit_file("a", &replace_lines(&[("2", "two"), ("6", "six"), ("11", "eleven")]));
    repo.run_git("revert --no-edit HEAD~");
    repo.assert_kept(&worktree, "unmerged", "reverted");
}

#[test]
fn branch_is_unmerged_when_merge_discards_its_changes() {
    let repo = create_project();
    let worktree = create_two_commit_worktree(&repo);
    repo.run_git("merge -q -s ours --no-edit feat/w");
    repo.assert_kept(&worktree, "unmerged", "reverted");
}

#[test]
fn branch_is_unmerged_when_whitespace_or_mode_differs() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    worktree.commit_file("a", &replace_lines(&[("2", "  two")]));
    repo.commit_file("a", &replace_lines(&[("2", "\ttwo")]));
    repo.assert_kept(&worktree, "unmerged", "lacks the change to a");
    repo.commit_file("a", &replace_lines(&[("2", "  two")]));
    worktree.run_shell("chmod +x b; git commit -qam mode").assert_success();
    repo.assert_kept(&worktree, "unmerged", "lacks the change to b");
}

#[test]
fn merge_detection_ignores_drivers_diff_settings_and_replace_refs() {
    let repo = create_project();
    repo.run_shell("echo '* merge=ours -diff' >.gitattributes; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub; git add .gitattributes; git commit -qm rules; git config merge.ours.driver true; git config diff.ignoreSubmodules all").assert_success();
    let (text_worktree, submodule_worktree) = (repo.create_worktree("text"), repo.create_worktree("bump"));
    let tip = text_worktree.commit_file("a", &replace_lines(&[("2", "two")]));
    submodule_worktree.run_shell("git update-index --cacheinfo 160000,$(git rev-parse HEAD),sub; git -c diff.ignoreSubmodules=none commit -qm bump").assert_success();
    repo.commit_file("a", &replace_lines(&[("2", "TWO")]));
    repo.run_git(&format!("replace --graft HEAD {tip}"));
    repo.assert_kept(&text_worktree, "unmerged", "lacks the change to a");
    repo.assert_kept(&submodule_worktree, "unmerged", "lacks the change to sub");
}

#[test]
fn branch_is_unmerged_when_it_has_commits_after_landing() {
    let later_changes = [
        "echo more >more".to_owned(),
        "git rm -q new".to_owned(),
        "git checkout -q HEAD~ -- a".to_owned(),
        format!("printf '{LINES}' >a"),
    ];
    for change in later_changes {
        for (landing, ..) in &LANDING_CASES[2..] {
            let repo = create_project();
            let worktree = create_two_commit_worktree(&repo);
            repo.run_shell(landing).assert_success();
            worktree.run_shell(&change).assert_success();
            worktree.commit_all();
            repo.assert_kept(&worktree, "unmerged", "lacks the change");
        }
    }
}

#[test]
fn branch_is_unmerged_when_its_commits_have_empty_net_diff() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    worktree.commit_file("idea", "x\n");
    worktree.run_git("revert --no-edit HEAD");
    repo.assert_kept(&worktree, "unmerged", "2 commits");
}

#[test]
fn branch_remains_landed_after_merging_target() {
    run_after_each_landing(|repo, worktree, _| {
        repo.commit_file("later", "x\n");
        worktree.run_git("merge -q --no-edit main");
        assert_eq!(repo.get_worktree_status("w")["verdict"], "landed");
    });
}

#[test]
fn branch_is_landed_after_rebase_and_fast_forward() {
    let repo = create_project();
    let worktree = create_two_commit_worktree(&repo);
    repo.commit_file("later", "x\n");
    worktree.run_git("rebase -q main");
    repo.run_git("merge -q --ff-only feat/w");
    assert_eq!(repo.get_worktree_status("w")["verdict"], "landed");
    repo.run_git("revert --no-edit HEAD HEAD~");
    repo.assert_kept(&worktree, "unmerged", "reverted");
}

#[test]
fn branch_is_fresh_when_it_has_no_own_commits() {
    let repo = create_project();
    repo.run_git("worktree add -q -b by-git code/.worktrees/by-git");
    repo.run_git("worktree add -q --detach code/.worktrees/detached");
    repo.run_git("branch attached");
    let feature_worktree = create_two_commit_worktree(&repo);
    let fresh_worktrees = [
        repo.create_worktree("ours"),
        repo.with_dir("code/.worktrees/by-git"),
        repo.with_dir("code/.worktrees/detached"),
        repo.create_worktree("attached --branch attached"),
        repo.create_worktree("stacked --base feat/w"),
    ];
    let assert_all_kept =
        || fresh_worktrees.iter().for_each(|worktree| repo.assert_kept(worktree, "fresh", "no commit of its own"));
    assert_all_kept();
    repo.run_git("merge -q --no-ff --no-edit feat/w");
    repo.assert_pruned(&feature_worktree, "merge");
    assert_all_kept();
    for (worktree, update_command) in
        fresh_worktrees.iter().zip(["merge -q main", "rebase -q main", "reset -q --hard main", "pull -q .. main"])
    {
        worktree.run_git(&update_command.replace("..", repo.as_str()));
    }
    assert_all_kept();
    repo.collect_garbage();
    fresh_worktrees[..4].iter().for_each(|worktree| repo.assert_kept(worktree, "fresh", ""));
}

#[test]
fn branch_is_unmerged_when_only_pushed_or_merged_into_other_branch() {
    let repo = create_clone("");
    let worktree = create_two_commit_worktree(&repo);
    worktree.run_git("push -q -u origin feat/w");
    repo.run_shell("git switch -qc side; git merge -q --no-ff --no-edit feat/w; git push -q origin side :feat/w")
        .assert_success();
    repo.assert_kept(&worktree, "unmerged", "origin/main lacks");
}

#[test]
fn prune_requires_changes_in_target_upstream() {
    let repo = create_clone("");
    let worktree = create_two_commit_worktree(&repo);
    repo.squash_merge("feat/w");
    repo.assert_kept(&worktree, "unpushed", "squashed into main, but not yet in origin/main");
    // Simulate another user landing the branch, with the local main behind its upstream.
    repo.run_shell("git push -q ../origin.git main; git reset -q --hard origin/main").assert_success();
    repo.assert_kept(&worktree, "unmerged", "");
    repo.run_internos("worktree prune --fetch").assert_success().assert_contains("squashed into origin/main");
    repo.assert_pruned(&worktree, "squash");
}

#[test]
fn squash_with_review_commit_is_detected_via_remote_branch_or_pull_request() {
    for (remote_ref, name) in [
        ("refs/heads/feat/w", "origin/feat/w"),
        ("refs/pull/7/head", "pull request 7"),
        ("refs/merge-requests/7/head", "pull request 7"),
    ] {
        let repo = create_clone("");
        let worktree = create_two_commit_worktree(&repo);
        let reviewer = repo.with_root_dir().with_dir("seed");
        reviewer.run_shell(&format!(
            "git push -q ../origin.git HEAD:refs/pull/1/head; git fetch -q ../repo feat/w:pr; git switch -q pr; echo better >new; git commit -qam review
             git switch -q main; git merge -q --squash pr; git commit -qm squash; git push -q ../origin.git main pr:{remote_ref}"
        ))
        .assert_success();
        repo.assert_kept(&worktree, "unmerged", "");
        repo.run_internos("worktree prune --fetch").assert_success().assert_contains(&format!("as part of {name}"));
        assert!(!repo.run_git("for-each-ref").contains("requests/1"));
        worktree.commit_file("after", "x\n");
        repo.assert_kept(&worktree, "unmerged", "");
        worktree.run_git("reset -q --hard HEAD~");
        repo.assert_pruned(&worktree, "squash");
    }
}

#[test]
fn prune_fails_when_target_is_ambiguous_or_missing() {
    let repo = create_project();
    let worktree = repo.create_landed_worktree("w");
    repo.run_git("branch master HEAD~");
    repo.run_internos("worktree prune --yes")
        .assert_exit_code(1)
        .assert_contains("the candidates are main, master")
        .assert_contains("git config internos.target");
    assert_eq!(repo.run_internos("worktree list --json").assert_success().parse_json()[0]["verdict"], "unknown");
    repo.run_shell("git remote add origin .; git fetch -q origin; git remote set-head origin master").assert_success();
    repo.assert_kept(&worktree, "unmerged", "origin/master");
    repo.run_git("remote set-head origin main");
    assert_eq!(repo.get_worktree_status("w")["verdict"], "landed");
    repo.run_git("config internos.target origin/master");
    // A tag with the same name as a branch does not shadow the branch.
    repo.run_git("tag master main");
    repo.run_git("tag feat/w master~");
    repo.assert_kept(&worktree, "unmerged", "origin/master");
    repo.run_git("config internos.target gone");
    repo.run_internos("worktree prune").assert_exit_code(1).assert_contains("`gone` does not exist");
}

#[test]
fn prune_keeps_long_lived_branches() {
    let repo = create_project();
    repo.run_git("config internos.target main");
    for (name, branch) in [("dev", "develop"), ("rel", "release/1")] {
        let worktree = repo.create_worktree(&format!("{name} --branch {branch}"));
        worktree.commit_file(name, "x\n");
        repo.run_git(&format!("merge -q --no-ff --no-edit {branch}"));
        repo.assert_kept(&worktree, "locked", "long-lived");
    }
}

#[test]
fn verdict_is_unknown_and_uncached_when_history_is_shallow() {
    let repo = create_clone("--depth 1");
    let worktree = create_two_commit_worktree(&repo);
    let seed = repo.with_root_dir().with_dir("seed");
    seed.run_shell("git pull -q --no-rebase ../repo feat/w; echo x >a; git commit -qam later; echo y >a; git commit -qam later; git push -q ../origin.git main").assert_success();
    repo.run_git("fetch -q --depth 1");
    repo.assert_kept(&worktree, "unknown", "--unshallow");
    repo.run_git("fetch -q --unshallow");
    repo.assert_pruned(&worktree, "fast-forward");
}

#[test]
fn removal_bypasses_merge_status_cache() {
    let repo = create_project();
    let worktree = create_two_commit_worktree(&repo);
    repo.run_internos("worktree list").assert_success();
    let cache_path = format!(".git/internos/cache/history-{}.json", env!("CARGO_PKG_VERSION"));
    repo.write(&cache_path, repo.read(&cache_path).replace(r#"{"Lacks":"a"}"#, r#"{"Landed":"squash"}"#));
    assert_eq!(repo.run_internos("worktree prune --yes --json").assert_success().parse_json()[0]["action"], "keep");
    repo.write(&cache_path, "damaged");
    repo.assert_kept(&worktree, "unmerged", "");
}

#[test]
fn branch_is_unmerged_when_only_older_side_branch_has_same_content() {
    let repo = create_project();
    repo.run_git("branch side");
    repo.commit_file("a", &replace_lines(&[("2", "bug")]));
    let worktree = repo.create_worktree("w");
    worktree.commit_file("a", LINES);
    repo.run_git("switch -q side");
    repo.commit_file("a", &replace_lines(&[("11", "eleven")]));
    repo.run_shell("git switch -q main; git merge -q --no-edit side").assert_success();
    repo.assert_kept(&worktree, "unmerged", "lacks the change to a");
}

#[test]
fn side_branch_landing_counts_only_when_target_retains_changes() {
    let (edit, discard_option) = ("sed s/11/eleven/ a >n; mv n a; git commit -qam edit", "-s ours");
    let histories = [
        (format!("git branch side; git revert --no-edit HEAD; git switch -q side; {edit}; git switch -q main; git merge -q --no-edit side"), "unmerged"),
        (format!("git branch side; git reset -q --hard HEAD~; {edit}; git merge -q --no-edit {discard_option} side"), "unmerged"),
        ("echo x >a; echo x >new; git commit -qam edit; git branch side; git reset -q --hard HEAD~2; git merge -q --no-ff --no-edit side".to_owned(), "landed"),
    ];
    for (history, verdict) in histories {
        let repo = create_project();
        create_two_commit_worktree(&repo);
        repo.squash_merge("feat/w");
        repo.run_shell(&history).assert_success();
        assert_eq!(repo.get_worktree_status("w")["verdict"], verdict, "{history}");
    }
}

#[test]
fn squash_is_detected_when_branch_renames_file_edited_in_target() {
    for text in [LINES.to_owned(), replace_lines(&[("2", "two")])] {
        let repo = create_project();
        let worktree = repo.create_worktree("w");
        worktree.run_git("mv a c");
        worktree.commit_file("c", &text);
        repo.commit_file("a", &replace_lines(&[("11", "eleven")]));
        repo.run_shell("git switch -qc wrong; git rm -q a; echo other >c; git add c; git commit -qm other; git config internos.target wrong").assert_success();
        repo.assert_kept(&worktree, "unmerged", "lacks the change to c");
        repo.run_shell("git switch -q main; git config internos.target main").assert_success();
        repo.squash_merge("feat/w");
        repo.assert_pruned(&worktree, "squash");
    }
}

#[test]
fn branch_is_fresh_when_it_only_merged_other_branches() {
    let repo = create_project();
    let (merging_worktree, fast_forward_worktree, feature_worktree) =
        (repo.create_worktree("merger"), repo.create_worktree("follower"), create_two_commit_worktree(&repo));
    fast_forward_worktree.run_git("merge -q feat/w");
    repo.run_git("merge -q --no-ff --no-edit feat/w");
    merging_worktree.run_git("merge -q --no-ff --no-edit main");
    repo.assert_kept(&merging_worktree, "fresh", "");
    repo.assert_kept(&fast_forward_worktree, "fresh", "");
    assert!(!feature_worktree.exists(""));
}

#[test]
fn branch_reset_to_target_is_landed_only_when_squashed_before() {
    let repo = create_project();
    let (worktree, abandoned_worktree) = (create_two_commit_worktree(&repo), repo.create_worktree("abandoned"));
    abandoned_worktree.commit_file("idea", "x\n");
    repo.squash_merge("feat/w");
    for checkout in [&worktree, &abandoned_worktree] {
        checkout.run_git("reset -q --hard main");
    }
    repo.assert_pruned(&worktree, "squash");
    repo.assert_kept(&abandoned_worktree, "fresh", "");
}

#[test]
fn verdict_is_unmerged_when_shallow_history_includes_merge_base() {
    let repo = create_clone("--depth 1");
    let worktree = create_two_commit_worktree(&repo);
    repo.assert_kept(&worktree, "unmerged", "lacks the change to a");
    repo.with_root_dir()
        .with_dir("seed")
        .run_shell("for n in 1 2; do echo $n >b; git commit -qam $n; done; git push -q ../origin.git main")
        .assert_success();
    repo.run_git("fetch -q");
    repo.assert_kept(&worktree, "unmerged", "lacks the change to a");
    repo.run_git("fetch -q --depth 1");
    repo.assert_kept(&worktree, "unknown", "--unshallow");
}

#[test]
fn attached_branch_is_unmerged_when_target_drops_its_commits() {
    let repo = create_clone("");
    create_two_commit_worktree(&repo);
    repo.run_shell("git merge -q --no-ff --no-edit feat/w; git worktree remove code/.worktrees/w").assert_success();
    let worktree = repo.create_worktree("w --branch feat/w");
    repo.assert_kept(&worktree, "fresh", "no commit of its own");
    repo.run_git("reset -q --hard origin/main");
    repo.assert_kept(&worktree, "unmerged", "2 commits");
}

#[test]
fn attached_landed_branch_is_fresh_until_next_commit() {
    for (landing, _, _) in LANDING_CASES {
        for is_local in [true, false] {
            let repo = create_clone("");
            create_two_commit_worktree(&repo);
            repo.run_shell(&format!(
                "{landing}; git push -q origin main feat/w; git worktree remove code/.worktrees/w"
            ))
            .assert_success();
            if !is_local {
                repo.run_git("branch -qD feat/w");
            }
            let worktree = repo.create_worktree("w");
            repo.assert_kept(&worktree, "fresh", "no commit of its own");
            repo.run_shell("echo later >b; git commit -qam later; git push -q").assert_success();
            worktree.run_git("merge -q --no-edit main");
            repo.assert_kept(&worktree, "fresh", "no commit of its own");
            worktree.commit_file("more", "x\n");
            repo.assert_kept(&worktree, "unmerged", "more");
            repo.run_shell("git merge -q --squash feat/w; git commit -qm again; git push -q").assert_success();
            repo.assert_pruned(&worktree, "squash");
        }
    }
}
