//! A worktree's submodules: their checkout and restore, and commits that only their reflogs refer to.

use super::create_project;
use crate::sandbox::TestEnvironment;

/// Creates a repository with the submodule `sub`, whose remote has the branches `main` and `side`.
fn create_superproject() -> TestEnvironment {
    let repo = create_project();
    let library_repo = repo.with_root_dir().init_repo("library");
    library_repo.run_git("switch -qc side");
    library_repo.commit_file("side", "x\n");
    library_repo.run_git("switch -q main");
    library_repo.commit_file("main", "x\n");
    repo.run_git("submodule -q add ../library sub");
    repo.commit_all();
    repo
}

#[test]
fn prune_keeps_worktree_when_submodule_update_abandons_local_commit() {
    let repo = create_superproject();
    let command_lists: [&[&str]; 5] = [
        &["cherry-pick origin/side"],
        &["revert --no-edit HEAD"],
        &["merge -q --no-edit origin/side"],
        &["rebase -q origin/side"],
        &["commit -q --allow-empty -m one", "commit -q --allow-empty -m two", "reset -q HEAD~"],
    ];
    for (index, commands) in command_lists.into_iter().enumerate() {
        let worktree = repo.create_landed_worktree(&format!("w{index}"));
        worktree.run_git("submodule -q update --init");
        let submodule = worktree.with_dir("sub");
        commands.iter().for_each(|command| drop(submodule.run_git(command)));
        let abandoned_commit = submodule.run_git("rev-parse --short=9 HEAD");
        worktree.run_git("submodule -q update");
        repo.assert_kept(&worktree, "dirty", &abandoned_commit);
    }
}

#[test]
fn prune_removes_worktree_when_submodule_only_checked_out_fetched_commit() {
    let repo = create_superproject();
    let worktree = repo.create_landed_worktree("w");
    worktree.run_git("submodule -q update --init");
    let library_repo = repo.with_root_dir().with_dir("library");
    let commit = library_repo.run_git("commit-tree -p HEAD -m review HEAD^{tree}");
    library_repo.run_git(&format!("update-ref refs/pull/1/head {commit}"));
    for command in ["fetch -q origin refs/pull/1/head", "checkout -q FETCH_HEAD", "reset -q HEAD"] {
        worktree.with_dir("sub").run_git(command);
    }
    worktree.run_git("submodule -q update");
    repo.assert_pruned(&worktree, "merge");
}

/// As [`create_superproject`], with the submodule `inner` in `sub`.
fn create_nested_superproject() -> TestEnvironment {
    let repo = create_superproject();
    repo.with_root_dir().init_repo("inner").commit_file("file", "inner\n");
    let submodule = repo.with_dir("sub");
    submodule.run_git("submodule -q add ../inner inner");
    submodule.commit_all();
    submodule.run_git("push -q origin HEAD:refs/heads/nested");
    repo.commit_all();
    repo
}

#[test]
fn create_checks_out_nested_submodules_when_remotes_are_unavailable() {
    let repo = create_nested_superproject();
    let expected_status = repo.run_git("submodule status --recursive --cached");
    repo.with_root_dir().run_shell("rm -rf library inner").assert_success();
    repo.with_dir("sub").commit_file("unpushed", "x\n");
    let worktree = repo.create_worktree("w");
    assert_eq!(worktree.read("sub/inner/file"), "inner\n");
    assert!(!worktree.exists("sub/unpushed"));
    let list_commits = |status: &str| {
        status
            .split_whitespace()
            .filter(|word| word.len() >= 40)
            .map(|word| word.trim_start_matches('+').to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(list_commits(&worktree.run_git("submodule status --recursive")), list_commits(&expected_status));
    for (path, command) in ["sub", "sub/inner"].into_iter().flat_map(|path| [(path, "remote -v"), (path, "branch -r")])
    {
        assert_eq!(worktree.with_dir(path).run_git(command), repo.with_dir(path).run_git(command));
    }
    assert_eq!(repo.get_worktree_status("w")["dirty"], false);
    repo.run_shell("rm -rf sub .git/modules").assert_success();
    worktree.run_git("submodule -q foreach --recursive git fsck");
    assert_eq!(worktree.run_git("status --porcelain"), "");
}

#[test]
fn restore_relinks_submodules_when_git_dir_name_is_taken() {
    let repo = create_nested_superproject();
    let worktree = repo.create_landed_worktree("w");
    worktree.with_dir("sub/inner").run_git("tag local-tag");
    repo.assert_pruned(&worktree, "merge");
    repo.run_git("worktree add -q --detach ../other/w");
    repo.run_git("worktree move ../other/w ../other/renamed");
    repo.run_internos("worktree restore w").assert_success();
    assert_eq!(worktree.run_git("status --porcelain"), "");
    let inner_submodule = worktree.with_dir("sub/inner");
    assert_eq!(inner_submodule.run_git("tag"), "local-tag");
    assert_eq!(inner_submodule.run_git("rev-parse --show-toplevel"), inner_submodule.as_str());
    inner_submodule.write("file", "edited\n");
    repo.assert_kept(&worktree, "dirty", "sub/inner/file");
}

#[test]
fn prune_removes_worktree_when_primary_submodule_has_embedded_git_dir() {
    let repo = create_project();
    repo.init_repo("sub").commit_file("file", "x\n");
    repo.run_git("submodule -q add ../unpublished sub");
    repo.commit_all();
    let worktree = repo.create_landed_worktree("w");
    assert_eq!(worktree.read("sub/file"), "x\n");
    repo.assert_pruned(&worktree, "merge");
}

#[test]
fn create_warns_when_submodule_cannot_be_checked_out() {
    let repo = create_superproject();
    let commit = repo.with_root_dir().with_dir("library").commit_file("new", "x\n");
    repo.run_git(&format!("update-index --cacheinfo 160000,{commit},sub"));
    repo.run_git("commit -qm bump");
    repo.run_internos("worktree create w")
        .assert_success()
        .assert_contains("the submodule sub is not checked out")
        .assert_contains("submodule update --init --recursive -- sub");
    assert_eq!(repo.get_worktree_status("w")["dirty"], false);

    repo.run_git("config -f .gitmodules --rename-section submodule.sub submodule.../outside");
    repo.commit_all();
    repo.run_internos("worktree create x").assert_success().assert_contains("is not a path below modules/");
    assert!(!repo.exists(".git/worktrees/x/outside"));
}

#[test]
fn create_skips_submodule_when_primary_checkout_lacks_it() {
    let repo = create_superproject();
    repo.run_git("submodule -q deinit sub");
    repo.run_internos("worktree create w").assert_success().assert_not_contains("submodule");
    assert!(!repo.exists(".git/worktrees/w/modules"));
}
