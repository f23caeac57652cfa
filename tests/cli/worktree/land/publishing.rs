//! Updating the destination branch, its checkout and its remote: failures, hooks and concurrent landings.

use crate::sandbox::{BINARY, TestEnvironment};
use crate::worktree::{create_clone, create_project};

fn get_state(repo: &TestEnvironment) -> String {
    let files = repo.read_files().into_iter().filter(|(path, _)| !path.contains("code/")).collect::<Vec<_>>();
    format!("{files:?}\n{}\n{}", repo.run_git("for-each-ref"), repo.run_git("status --porcelain"))
}

/// Creates a worktree that edits, adds and deletes files, and replaces a file with a directory.
fn create_worktree_with_changes(repo: &TestEnvironment) {
    repo.commit_file("z", "old\n");
    repo.commit_file("gone", "old\n");
    let changes =
        "echo more >>a; rm b gone; mkdir b; echo x >b/file; ln -s a link; echo new >z; git add -A; git commit -qm work";
    repo.create_worktree("w").run_shell(changes).assert_success();
    repo.run_shell("echo staged >staged; git add staged; echo unstaged >>README.md").assert_success();
}

#[test]
fn land_rolls_back_checkout_when_update_fails() {
    let causes = [
        "echo 'z filter=broken' >.git/info/attributes; git config filter.broken.clean cat
         git config filter.broken.smudge false; git config filter.broken.required true",
        "printf '#!/bin/sh\\n! grep -q refs/heads/main\\n' >.git/hooks/reference-transaction; chmod +x .git/hooks/reference-transaction",
    ];
    for cause in causes {
        let repo = create_project();
        create_worktree_with_changes(&repo);
        repo.run_shell(cause).assert_success();
        let state_before = get_state(&repo);
        repo.run_internos("worktree land w").assert_exit_code(1).assert_contains("which is unchanged");
        assert_eq!(get_state(&repo), state_before);
        repo.run_shell("rm -f .git/info/attributes .git/hooks/reference-transaction").assert_success();
        repo.run_internos("worktree land w").assert_success().assert_contains("Removed w");
        assert_eq!(
            (repo.read("z"), repo.run_git("status --porcelain")),
            ("new\n".into(), " M README.md\nA  staged".into())
        );
    }
}

#[test]
fn land_does_not_overwrite_ignored_files() {
    for (ignored_path, landed_path) in [("scratch/notes", "scratch"), ("x.log", "x.log/file"), ("d/y.log", "d")] {
        let repo = create_project();
        repo.commit_file("d/tracked", "x\n");
        let worktree = repo.create_worktree("w");
        worktree
            .run_shell(&format!(
                "rm -r d; mkdir -p $(dirname {landed_path}); echo x >{landed_path}; git add -Af; git commit -qm work"
            ))
            .assert_success();
        repo.write(ignored_path, "precious");
        repo.run_internos("worktree land w").assert_exit_code(5).assert_contains("nothing was changed");
        assert_eq!(repo.read(ignored_path), "precious");
    }
}

#[test]
fn land_changes_nothing_when_push_is_rejected_or_checkout_is_blocked() {
    let repo = create_clone("");
    repo.create_worktree("w").commit_file("work", "x\n");
    let origin = repo.with_root_dir().with_dir("origin.git");
    let state_before = (get_state(&repo), origin.run_git("for-each-ref"));
    repo.write("work", "untracked");
    repo.run_internos("worktree land w --push").assert_exit_code(5).assert_contains("would be overwritten");
    repo.run_shell("rm work").assert_success();
    origin.write_script("hooks/pre-receive", "#!/bin/sh\necho protected; exit 1\n");
    repo.run_internos("worktree land w --push")
        .assert_exit_code(1)
        .assert_contains("protected")
        .assert_contains("main is unchanged");
    assert_eq!((get_state(&repo), origin.run_git("for-each-ref")), state_before);
}

#[test]
fn land_updates_local_branch_on_rerun_when_only_push_succeeded() {
    for option in ["--push", ""] {
        let repo = create_clone("");
        repo.create_worktree("w").commit_file("work", "x\n");
        repo.write_script(
            ".git/hooks/pre-push",
            &format!("#!/bin/sh\ntest -e work && echo untracked >{}/work\n", repo.as_str()),
        );
        repo.run_internos("worktree land w --push")
            .assert_exit_code(1)
            .assert_contains("has landed on the remote, but the local main was not updated");
        let pushed_commit = repo.with_root_dir().with_dir("origin.git").run_git("rev-parse main");
        assert_ne!(repo.run_git("rev-parse main"), pushed_commit);
        repo.run_shell("rm work .git/hooks/pre-push").assert_success();
        repo.run_internos(&format!("worktree land w {option}")).assert_success().assert_contains("Removed w");
        assert_eq!((repo.run_git("rev-parse main"), repo.read("work")), (pushed_commit, "x\n".to_owned()));
    }
}

#[test]
fn land_retries_when_remote_advances_before_push() {
    let repo = create_clone("");
    repo.create_worktree("w").commit_file("work", "x\n");
    let race_hook = "#!/bin/sh\nrm \"$0\"; unset GIT_DIR; cd ../../../../seed; echo x >theirs; git add .; git commit -qm theirs; git push -q ../origin.git main\n";
    repo.write_script(".git/hooks/pre-push", race_hook);
    repo.run_internos("worktree land w --push --squash").assert_success().assert_contains("Removed w");
    assert_eq!(repo.with_root_dir().with_dir("origin.git").run_git("log -2 --format=%s main"), "Change work\ntheirs");
    assert!(repo.exists("theirs") && repo.exists("work"));
}

#[test]
fn hooks_can_commit_state_during_land() {
    let repo = create_project();
    repo.commit_file("workstreams/.gitkeep", "");
    repo.run_internos("workstream create auth").assert_success();
    repo.commit_all();
    repo.create_worktree("w").commit_file("work", "x\n");
    let post_merge = "#!/bin/sh\ngit diff --name-only ORIG_HEAD HEAD\ngit internos checkpoint --workstream auth -m merged --commit\n";
    repo.write_script(".git/hooks/post-merge", post_merge);
    repo.write_script(
        ".git/hooks/reference-transaction",
        "#!/bin/sh\nrm \"$0\"; git internos decide kept --why x --workstream auth\n",
    );
    assert!(repo.run_internos("worktree land w").assert_success().stderr.starts_with("work\n"));
    assert!(repo.run_git("log -1 --format=%s").ends_with("merged"));
    assert!(repo.read("workstreams/auth/DECISIONS.md").contains("kept"));
}

#[test]
fn concurrent_landings_all_succeed() {
    for option in ["--squash", "--push"] {
        let repo = create_clone("");
        let names = ["w1", "w2", "w3", "w4", "w5"];
        names.iter().for_each(|name| drop(repo.create_worktree(name).commit_file(name, "x\n")));
        std::thread::scope(|scope| {
            for name in names {
                let repo = &repo;
                scope.spawn(move || repo.run(BINARY, ["worktree", "land", name, option]).assert_success());
            }
        });
        assert!(names.iter().all(|name| repo.exists(name)));
        assert_eq!(repo.run_git("status --porcelain"), "");
        assert_eq!(repo.run_git("rev-parse main") == repo.run_git("rev-parse origin/main"), option == "--push");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn land_is_completed_or_rolled_back_when_killed() {
    let repo = create_project();
    create_worktree_with_changes(&repo);
    repo.run_git("worktree lock code/.worktrees/w");
    let (old_tip, status) = (repo.run_git("rev-parse main"), repo.run_git("status --porcelain"));
    crate::worktree::crash_recovery::kill_at_every_step(&repo, "worktree land w --squash", |kill_point| {
        repo.run_internos("worktree list --count").assert_success().assert_not_contains("warning");
        assert_eq!(repo.run_git("status --porcelain"), status, "{kill_point}");
        repo.run_git(&format!("reset -q --keep {old_tip}"));
        repo.run_git("add staged");
    });
}

#[test]
fn recovery_rolls_back_partial_update_and_keeps_later_edits() {
    let repo = create_project();
    create_worktree_with_changes(&repo);
    // The filter kills git after it has written the other files, and then git's parent.
    let filter = "#!/bin/sh\ngit=$(ps -o ppid= -p $PPID); kill -9 $(ps -o ppid= -p $git); kill $git\n";
    repo.with_root_dir().write_script("bin/fatal-filter", filter);
    repo.run_shell("echo 'z filter=fatal' >.git/info/attributes; git config filter.fatal.smudge 'fatal-filter; true'")
        .assert_success();
    let state_before = get_state(&repo);
    assert_eq!(repo.run(BINARY, ["worktree", "land", "w"]).exit_code, -1);
    repo.write("a", "edited after the crash\n");
    repo.run_internos("worktree list").assert_success().assert_contains("undid the interrupted landing");
    assert_eq!(repo.read("a"), "edited after the crash\n");
    repo.run_git("checkout -q a");
    assert_eq!(get_state(&repo), state_before);
}

#[test]
fn recovery_keeps_update_when_user_committed_it() {
    let repo = create_project();
    create_worktree_with_changes(&repo);
    let hook = "#!/bin/sh\nrm \"$0\"; kill -9 $(ps -o ppid= -p $PPID); exit 1\n";
    repo.write_script(".git/hooks/reference-transaction", hook);
    assert_eq!(repo.run(BINARY, ["worktree", "land", "w"]).exit_code, -1);
    repo.run_shell("for attempt in $(seq 100); do git commit -qam mine && break; sleep 0.1; done").assert_success();
    repo.run_internos("worktree list").assert_success().assert_contains("interrupted landing");
    assert_eq!((repo.run_git("status --porcelain"), repo.read("z")), (String::new(), "new\n".to_owned()));
}
