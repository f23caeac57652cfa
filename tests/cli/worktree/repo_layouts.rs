//! Every repository layout. Git's own checkout is the test oracle for the internos checkout.

use super::{add_fixture_files, create_clone, create_project};
use crate::sandbox::{TestEnvironment, create_in_tree_sandbox};

fn is_git_at_least(directory: &TestEnvironment, minor: u32) -> bool {
    directory.run_git("version").split('.').nth(1).unwrap().parse::<u32>().unwrap() >= minor
}

/// Creates a worktree, compares it with one that git creates, then lands, prunes and restores it. `main` is the
/// target's checkout.
#[track_caller]
fn assert_round_trip(main: &TestEnvironment) {
    let worktree = main.create_worktree("w");
    let oracle = main.with_root_dir().with_dir("oracle");
    main.run_git(&format!("worktree add -q --detach '{}'", oracle.as_str()));
    assert_eq!(worktree.read_files(), oracle.read_files());
    let read_index = |checkout: &TestEnvironment| {
        checkout.run_git("ls-files --stage -t") + &checkout.run_shell("find . -type d | sort").assert_success().stdout
    };
    assert_eq!(read_index(&worktree), read_index(&oracle));
    main.assert_kept(&worktree, "fresh", "");
    worktree.commit_file("work", "work\n");
    main.assert_kept(&worktree, "unmerged", "work");
    main.squash_merge("feat/w");
    if main.try_run_git("rev-parse @{upstream}").exit_code == 0 {
        main.run_git("push -q");
    }
    worktree.write("dirt", "x");
    main.assert_kept(&worktree, "dirty", "untracked: dirt");
    worktree.run_shell("mv dirt .env; rm work; git checkout -q work; find . -type f -exec touch {} +").assert_success();
    let state_before = (worktree.read_files(), read_index(&worktree));
    main.assert_pruned(&worktree, "squash");
    main.run_internos("worktree restore w").assert_success();
    assert_eq!((worktree.read_files(), read_index(&worktree)), state_before);
    assert_eq!(worktree.run_git("branch --show-current"), "feat/w");
    main.run_git("fsck --no-dangling");
}

fn add_edge_case_files(repo: TestEnvironment) -> TestEnvironment {
    repo.run_shell("mkdir -p 'sp ace/ü' d.x d/e; echo x >'sp ace/ü/ñ'; echo x >d.x/f; echo x >d/e/f; echo x >d-x; : >empty; printf '\\0\\r\\n' >binary
        printf 'a\\r\\nb\\n' >mixed; printf 'a\\r\\n' >crlf; printf 'a\\rb\\n' >cr; printf '$Id$\\n' >id; echo x >run; chmod +x run; ln -s d/e link; ln -s nowhere dangling
        echo x >\"$(printf 'new\\nline')\"; git add -A; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),gitlink; mkdir gitlink; git commit -qm odd")
        .assert_success();
    repo
}

#[test]
fn round_trip_preserves_special_names_modes_and_symlinks() {
    assert_round_trip(&add_edge_case_files(create_project()));
}

#[test]
fn checkout_matches_git_for_line_endings_and_conversions() {
    let setups = [
        "git config core.autocrlf true",
        "git config core.autocrlf input",
        "git config core.symlinks false; rm link dangling; git checkout -q .",
        "git config core.eol crlf; echo '* text=auto' >.gitattributes; git add .gitattributes; git commit -qm rules",
        "echo 'f text eol=crlf' >d/.gitattributes; echo 'id ident' >.gitattributes; git add .gitattributes d; git commit -qm rules",
        "echo 'a text eol=crlf' >.git/info/attributes",
        "git config core.splitIndex true; git config index.version 4; git config core.untrackedCache true",
    ];
    for setup in setups {
        let repo = add_edge_case_files(create_project());
        repo.run_shell(setup).assert_success();
        assert_round_trip(&repo);
    }
}

#[test]
fn file_is_clean_when_bytes_equal_stored_blob() {
    let repo = create_project();
    repo.commit_file("dos", "a\r\n");
    repo.commit_file(".gitattributes", "dos text eol=lf\n");
    let worktree = repo.create_worktree("w");
    worktree.commit_file("work", "x\n");
    worktree.run_shell("touch dos").assert_success();
    assert_eq!(worktree.run_git("status --porcelain"), " M dos");
    repo.run_git("update-ref refs/heads/main feat/w");
    repo.assert_pruned(&worktree, "fast-forward");
}

#[test]
fn round_trip_supports_sha256_and_reftable() {
    for (flag, min_minor_version) in [("--object-format=sha256", 29), ("--ref-format=reftable", 45)] {
        let repo = create_in_tree_sandbox().create_dir("repo");
        if is_git_at_least(&repo, min_minor_version) {
            repo.run_git(&format!("init -q {flag}"));
            repo.run_internos("workstream create auth --goal 'Fix login'").assert_success();
            assert_round_trip(&add_edge_case_files(add_fixture_files(repo.clone())));
            repo.run_internos("hooks install").assert_success();
            let bound_worktree = repo.with_dir(
                repo.run_internos("worktree create bound --workstream auth")
                    .assert_success()
                    .assert_contains("Fix login")
                    .trim_stdout(),
            );
            bound_worktree.write("workstreams/auth/STATUS.md", "line\n".repeat(11));
            bound_worktree.try_run_git("commit -qam bloat").assert_exit_code(1).assert_contains("has 11 lines");
            bound_worktree.run_shell("git checkout -q .; git cherry-pick HEAD || true").assert_success();
            repo.assert_kept(&bound_worktree, "busy", "a cherry-pick");
        }
    }
}

#[test]
fn round_trip_supports_bare_layouts() {
    for (git_dir, has_gitfile) in [("p/.bare", true), ("p/.git", false), ("p.git", false)] {
        let root = create_clone("").with_root_dir();
        root.run_git(&format!("clone -q --bare origin.git {git_dir}"));
        if has_gitfile {
            root.write("p/.git", "gitdir: ./.bare\n");
        }
        let (bare_repo, main_worktree) = (root.with_dir(git_dir), root.with_dir("p/zz-main"));
        let early_worktree = bare_repo.create_worktree("early");
        bare_repo.run_git(&format!("worktree add -q {} main", main_worktree.as_str()));
        assert_round_trip(&main_worktree);
        bare_repo.assert_kept(&early_worktree, "fresh", "");
        bare_repo.assert_kept(&main_worktree, "locked", "long-lived");
        bare_repo.run_internos("worktree remove --force zz-main").assert_exit_code(5).assert_contains("home");
        early_worktree.commit_file("early", "x\n");
        bare_repo
            .run_internos("worktree land early --push")
            .assert_success()
            .assert_contains("pushed")
            .assert_contains("Removed early");
        assert_eq!(root.with_dir("origin.git").run_git("rev-parse main"), main_worktree.run_git("rev-parse HEAD"));
    }
}

#[test]
fn round_trip_supports_shallow_and_partial_clones() {
    let partial_clone = create_clone("--filter=blob:none");
    assert_round_trip(&partial_clone);
    let seed = partial_clone.with_root_dir().with_dir("seed");
    seed.commit_file("lazy", "not yet downloaded\n");
    seed.run_git("push -q ../origin.git HEAD:other");
    partial_clone.run_git("fetch -q");
    assert_eq!(partial_clone.create_worktree("lazy --base origin/other").read("lazy"), "not yet downloaded\n");

    let shallow_clone = create_clone("--depth 1");
    let worktree = shallow_clone.create_landed_worktree("w");
    shallow_clone.run_git("push -q");
    shallow_clone.assert_pruned(&worktree, "merge");
}

#[test]
fn create_copies_sparse_patterns_from_current_checkout() {
    for flags in ["--no-sparse-index", "--sparse-index"] {
        let repo = add_edge_case_files(create_project());
        repo.run_git(&format!("sparse-checkout set {flags} d"));
        assert_round_trip(&repo);
        let worktree = repo.with_dir("code/.worktrees/w");
        worktree.write("d.x/f", "edited outside the cone\n");
        repo.assert_kept(&worktree, "dirty", "d.x");
        worktree.run_git("sparse-checkout set d.x");
        let child = worktree.create_worktree("child");
        assert!(child.exists("d.x/f") && !child.exists("d"));
    }
}

#[test]
fn restore_preserves_relative_worktree_paths() {
    let repo = create_project();
    if is_git_at_least(&repo, 48) {
        repo.run_git("config worktree.useRelativePaths true");
        assert_round_trip(&repo);
    } else {
        repo.create_worktree("w").write(".git", "gitdir: ../../../.git/worktrees/w\n");
        repo.write(".git/worktrees/w/gitdir", "../../../code/.worktrees/w/.git\n");
        repo.run_internos("worktree remove w").assert_success();
        repo.run_internos("worktree restore w").assert_success();
        assert!(!repo.read(".git/config").contains("relative"));
    }
    assert!(
        repo.read("code/.worktrees/w/.git").starts_with("gitdir: ../")
            && repo.read(".git/worktrees/w/gitdir").starts_with("../")
    );
    repo.with_root_dir().run_shell("mv repo moved").assert_success();
    let moved_repo = repo.with_root_dir().with_dir("moved");
    assert_eq!(moved_repo.get_worktree_status("w")["path"], moved_repo.with_dir("code/.worktrees/w").as_str());
}

#[test]
fn round_trip_supports_git_lfs() {
    let repo = create_project();
    repo.run_shell(
        "git lfs install --local; git lfs track '*.bin'; echo payload >big.bin; git add -A; git commit -qm lfs",
    )
    .assert_success();
    repo.run_internos("hooks install").assert_success();
    assert_round_trip(&repo);
    let worktree = repo.with_dir("code/.worktrees/w");
    assert_eq!(worktree.read("big.bin"), "payload\n");
    worktree.write("big.bin", "changed\n");
    repo.assert_kept(&worktree, "dirty", "modified: big.bin");
}

#[test]
fn prune_keeps_worktree_when_submodule_has_unpushed_work() {
    let repo = create_project();
    repo.with_root_dir().init_repo("library");
    repo.run_shell("git submodule -q add ../library libs/sub; git config -f .gitmodules submodule.libs/sub.ignore all; git commit -qam sub").assert_success();
    let worktree = repo.create_landed_worktree("w");
    worktree.run_git("submodule -q update --init");
    let submodule = worktree.with_dir("libs/sub");
    for (change, reason) in [
        ("echo x >new", "untracked: libs/sub/new"),
        ("git add new", "staged: libs/sub/new"),
        ("git stash -q", "exist nowhere else"),
    ] {
        submodule.run_shell(change).assert_success();
        repo.assert_kept(&worktree, "dirty", reason);
    }
    submodule.run_shell("git stash pop -q; git commit -qm new; git checkout -q HEAD~").assert_success();
    repo.assert_kept(&worktree, "dirty", "exist nowhere else");
    submodule.run_git("checkout -q -");
    repo.assert_kept(&worktree, "dirty", "modified: libs/sub");
    worktree.run_shell("git update-index libs/sub; git commit -q --allow-empty -m bump").assert_success();
    repo.run_git("merge -q --no-edit feat/w");
    repo.assert_kept(&worktree, "dirty", "exist nowhere else");
    worktree.run_git("submodule -q deinit libs/sub");
    repo.assert_kept(&worktree, "dirty", "libs/sub has commits");
    worktree.run_git("submodule -q update --init");
    submodule.run_git("push -q origin HEAD:refs/heads/shared");
    repo.assert_pruned(&worktree, "merge");
    repo.run_internos("worktree restore w").assert_success();
    assert_eq!([submodule.run_git("status --porcelain"), submodule.read("new")], ["", "x\n"]);
}

#[test]
fn code_repos_share_one_worktree_dir() {
    let project = create_in_tree_sandbox().init_repo("pro ject");
    project.write("PROJECT.md", "# Project: p\n");
    let (api_repo, web_repo) =
        (add_fixture_files(project.init_repo("code/api")), add_fixture_files(project.init_repo("code/web")));
    project.run_internos("worktree create w").assert_exit_code(5).assert_contains("--repo: api, web");
    let (api_worktree, web_worktree) =
        (api_repo.create_landed_worktree("one"), project.create_worktree("two --repo web"));
    assert_eq!(
        [&api_worktree.path, &web_worktree.path],
        [&project.join("code/.worktrees/one"), &project.join("code/.worktrees/two")]
    );
    web_repo.run_internos("worktree create one").assert_exit_code(1).assert_contains("already exists");
    assert_eq!(web_worktree.get_worktree_status("one")["repo"], "api");
    assert_eq!(project.run_internos("worktree list --repo web --count").assert_success().trim_stdout(), "1");
    assert!(!project.run_git("status --porcelain -uall").contains(".worktrees"));
    project.assert_pruned(&api_worktree, "merge");
    project.run_internos("worktree restore one").assert_success();
    assert_eq!(api_repo.run_git("worktree list").lines().count(), 2);
}

#[test]
fn hook_variables_do_not_affect_other_checkouts() {
    let repo = create_project();
    let worktree = repo.create_landed_worktree("w");
    let hook_environment = repo
        .with_env("GIT_DIR", repo.join(".git"))
        .with_env("GIT_INDEX_FILE", repo.join(".git/index"))
        .with_env("GIT_WORK_TREE", repo.as_str());
    let index = repo.run_git("ls-files --stage");
    worktree.write("a", "dirty");
    hook_environment.assert_kept(&worktree, "dirty", "modified: a");
    hook_environment.run_internos("worktree remove --force w").assert_success();
    hook_environment.run_internos("worktree restore w").assert_success();
    hook_environment.create_worktree("other --base HEAD~");
    assert_eq!([repo.run_git("ls-files --stage"), worktree.run_git("status --porcelain")], [index, " M a".to_owned()]);
}

#[test]
fn create_ignores_local_changes_in_primary_checkout() {
    let repo = add_edge_case_files(create_project());
    repo.run_shell("git config core.trustctime false; git config core.checkStat minimal; git update-index --assume-unchanged d.x/f; echo y >d.x/f
        touch -r b ../time; echo c >b; touch -r ../time b; rm d-x; mkfifo d-x; rm -r d/e; ln -s ../d.x d/e
        printf 'readme\\r\\n' >README.md; git -c core.autocrlf=input add README.md; touch .git/index").assert_success();
    let oracle = repo.with_root_dir().with_dir("oracle");
    repo.run_git("worktree add -q --detach ../oracle");
    assert_eq!(repo.create_worktree("w").read_files(), oracle.read_files());
}
