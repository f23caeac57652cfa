use super::{create_clone, create_project};
use crate::sandbox::{TestEnvironment, create_in_tree_sandbox};

/// Returns the refs, worktree entries and files: everything that a failed `create` could leave behind.
fn read_repo_state(repo: &TestEnvironment) -> String {
    format!(
        "{}\n{}\n{:?}\n{}",
        repo.run_git("for-each-ref"),
        repo.run_git("worktree list"),
        repo.read_files(),
        repo.exists("code")
    )
}

#[test]
fn create_needs_no_init_and_leaves_status_clean() {
    let repo = create_clone("");
    let create_output = repo.run_internos("worktree create login").assert_success();
    assert_eq!(create_output.trim_stdout(), repo.with_dir("code/.worktrees/login").as_str());
    let worktree = repo.with_dir(
        create_output
            .assert_contains(&format!("on feat/login, from main at {}", repo.run_git("rev-parse --short=9 HEAD")))
            .trim_stdout(),
    );
    assert_eq!(repo.run_git("status --porcelain -uall") + &worktree.run_git("status --porcelain"), "");
    worktree.try_run_git("rev-parse @{upstream}").assert_exit_code(128).assert_contains("no upstream");
    repo.run_git("fsck --strict");
    assert_eq!(worktree.run_git("write-tree"), repo.run_git("rev-parse HEAD^{tree}"));
    assert_eq!(
        worktree.create_dir("sub").run_internos("worktree path login").assert_success().trim_stdout(),
        worktree.as_str()
    );
    // A worktree created from a linked worktree is its sibling, and starts from the primary checkout's branch.
    worktree.commit_file("only-here", "x\n");
    let second_worktree = worktree.create_worktree("second");
    assert!(second_worktree.path == repo.join("code/.worktrees/second") && !second_worktree.exists("only-here"));
}

#[test]
fn create_reports_base_divergence_and_fetches_on_request() {
    let repo = create_clone("");
    let seed = repo.with_root_dir().with_dir("seed");
    seed.commit_file("theirs", "x\n");
    seed.run_git("push -q ../origin.git main");
    repo.commit_file("ours", "x\n");
    repo.run_internos("worktree create stale")
        .assert_success()
        .assert_contains("main has 1 unpushed commit")
        .assert_not_contains("behind");
    let fetched_worktree = repo.with_dir(
        repo.run_internos("worktree create fresh --fetch")
            .assert_success()
            .assert_contains("from origin/main")
            .trim_stdout(),
    );
    assert!(fetched_worktree.exists("theirs") && !fetched_worktree.exists("ours"));
    fetched_worktree.try_run_git("rev-parse @{upstream}").assert_exit_code(128);
    repo.run_internos("worktree create late").assert_success().assert_contains("main is 1 commit behind origin/main");
}

#[test]
fn create_does_not_reset_branch_when_name_is_reused() {
    let repo = create_project();
    let tip = repo.create_worktree("w").commit_file("work", "x\n");
    repo.run_internos("worktree create w").assert_exit_code(1).assert_contains("already exists");
    repo.run_internos("worktree create other --branch feat/w").assert_exit_code(5).assert_contains("is checked out in");
    repo.run_internos("worktree remove w").assert_success();
    repo.run_internos("worktree create w --base main").assert_exit_code(5).assert_contains("would reset it");
    assert_eq!(
        repo.with_dir(
            repo.run_internos("worktree create w").assert_success().assert_contains("existing branch").trim_stdout()
        )
        .run_git("rev-parse HEAD"),
        tip
    );
}

#[test]
fn create_checks_out_remote_only_branch() {
    let repo = create_clone("");
    let seed = repo.with_root_dir().with_dir("seed");
    let tip = seed.commit_file("theirs", "x\n");
    seed.run_git("push -q ../origin.git HEAD:feat/w");
    let worktree = repo.create_worktree("w --fetch");
    assert_eq!(worktree.run_git("rev-parse HEAD"), tip);
    repo.assert_kept(&worktree, "unmerged", "theirs");
}

#[test]
fn create_changes_nothing_when_input_is_invalid() {
    let repo = create_project();
    repo.run_git("branch feat/taken/below");
    let state_before = read_repo_state(&repo);
    for name in ["../up", "a/b", "Upper", ".hidden", "''", "x..y", "x.lock", "ok --branch 'a b'", "ok --branch=-f"] {
        repo.run_internos(&format!("worktree create {name}")).assert_exit_code(2);
    }
    repo.run_internos("worktree create w --base nowhere")
        .assert_exit_code(1)
        .assert_contains("`nowhere` does not resolve to a commit");
    repo.run_internos("worktree create w --base=--help")
        .assert_exit_code(1)
        .assert_contains("does not resolve to a commit");
    repo.run_internos("worktree create w --workstream none")
        .assert_exit_code(4)
        .assert_contains("workstream create none");
    repo.run_internos("worktree create w --fetch").assert_exit_code(1).assert_contains("no remote");
    repo.run_internos("worktree create w --branch main/below").assert_exit_code(1).assert_contains("--branch");
    repo.run_internos("worktree create taken").assert_exit_code(1).assert_contains("feat/taken/below");
    assert_eq!(read_repo_state(&repo), state_before);
    let empty_repo = create_in_tree_sandbox().create_dir("empty");
    empty_repo.run_git("init -q");
    empty_repo.run_internos("worktree create w").assert_exit_code(1).assert_contains("main has no commit yet");
}

#[test]
fn worktreeinclude_uses_gitignore_syntax() {
    let repo = create_project();
    repo.write(".gitignore", ".env\n*.key\nscratch/\nlink\n*-local/\n");
    repo.write(
        ".worktreeinclude",
        "\u{feff}# secrets\r\n.env\r\n**/x/*-local/\r\n*.key\r\n!public.key\r\nscratch/keep\r\nlink\r\napp/\r\n",
    );
    repo.write("app/tracked", "tracked\n");
    repo.commit_all();
    let included_paths = [".env", "app/.env", "deep/x/dev-local/conf", "secret.key", "scratch/keep"];
    let excluded_paths = ["public.key", "scratch/other", "app/untracked", "y/dev-local/conf"];
    included_paths.iter().chain(&excluded_paths).for_each(|path| repo.write(path, path));
    repo.write("app/tracked", "edited\n");
    repo.run_shell("ln -s /nowhere link; chmod 600 .env").assert_success();
    repo.create_worktree("first");
    let worktree = repo.create_worktree("second");
    assert!(
        included_paths.iter().all(|path| worktree.read(path) == *path)
            && !excluded_paths.iter().any(|path| worktree.exists(path))
    );
    assert_eq!(worktree.read("app/tracked"), "tracked\n");
    assert!(!worktree.exists("code"), "other worktrees are not a source");
    assert_eq!(worktree.read_files()["\"link\""], repo.read_files()["\"link\""]);
    assert_eq!(worktree.read_files()["\".env\""], "100600 .env");
}

#[test]
fn worktreeinclude_skips_unignored_paths_and_symlinked_directories() {
    let repo = create_project();
    let external_dir = repo.with_root_dir().create_dir("outside");
    repo.run_shell("git switch -qc other; ln -s ../../../../outside scratch; git rm -q .gitignore; git add scratch; git commit -qm x; git switch -q main").assert_success();
    repo.write(".worktreeinclude", ".env\nscratch/\n");
    repo.write(".env", "secret");
    repo.write("scratch/file", "x");
    let worktree = repo.with_dir(
        repo.run_internos("worktree create w --branch other")
            .assert_success()
            .assert_contains("other does not ignore them: .env")
            .trim_stdout(),
    );
    assert_eq!(worktree.run_git("status --porcelain"), "");
    assert!(external_dir.read_files().is_empty());
}

#[test]
fn create_reports_ignored_files_missing_from_worktree() {
    let repo = create_project();
    repo.run_internos("worktree create before").assert_success().assert_not_contains("Only the primary");
    repo.write(".env", "x");
    repo.write("node_modules/x/index.js", "x");
    repo.run_internos("worktree create after")
        .assert_success()
        .assert_contains("Only the primary checkout has .env, node_modules:");
}

#[test]
fn create_runs_post_checkout_hook_then_setup_command() {
    let repo = create_project();
    repo.write_script(".git/hooks/post-checkout", "#!/bin/sh\necho \"$* $(ls a)\" >hook.log; echo said\n");
    repo.commit_file(".internos", "[internos]\nsetupCommand = touch from-clone\n");
    let worktree =
        repo.with_dir(repo.run_internos("worktree create w").assert_success().assert_contains("said").trim_stdout());
    assert_eq!(worktree.read("hook.log"), format!("{} {} 1 a\n", "0".repeat(40), repo.run_git("rev-parse HEAD")));
    assert!(!worktree.exists("from-clone"));
    repo.run_git("config internos.setupCommand 'echo noise; echo $INTERNOS_WORKTREE $INTERNOS_PRIMARY >setup.log'");
    assert_eq!(repo.create_worktree("x").read("setup.log"), format!("x {}\n", repo.as_str()));
}

#[test]
fn create_rolls_back_on_failure() {
    let repo = create_project();
    repo.run_internos("workstream create auth").assert_success();
    repo.commit_file(".gitattributes", "a filter=crypt\n");
    repo.run_git("branch existing");
    let state_before = read_repo_state(&repo);
    let assert_fails = |config: &str, cause: &str| {
        for branch in ["new", "existing"] {
            repo.try_run_git(&format!("{config} internos worktree create w --workstream auth --branch {branch}"))
                .assert_exit_code(1)
                .assert_contains(cause);
            assert_eq!(read_repo_state(&repo), state_before);
        }
    };
    assert_fails("-c filter.crypt.smudge='echo no key >&2; false' -c filter.crypt.required=true", "no key");
    assert_fails("-c internos.setupCommand='touch x; exit 7'", "exit status: 7");
    repo.write_script(".git/hooks/post-checkout", "#!/bin/sh\necho broken; exit 3\n");
    assert_fails("", "broken");
}

#[test]
fn create_succeeds_in_sixteen_parallel_processes() {
    let repo = create_clone("");
    repo.run_internos("workstream create auth").assert_success();
    std::thread::scope(|scope| {
        for number in 0..16 {
            let repo = &repo;
            scope.spawn(move || repo.create_worktree(&format!("w{number} --base origin/main --workstream auth")));
        }
    });
    assert_eq!(repo.run_internos("worktree list --count").assert_success().trim_stdout(), "16");
    assert_eq!(repo.read("workstreams/auth/BRIEF.md").matches("dir: ").count(), 16);
    assert_eq!(repo.read(".git/info/exclude").matches("/code/.worktrees/").count(), 1);
    assert!(!repo.read(".git/config").contains("feat/"));
}

#[test]
fn create_succeeds_once_when_parallel_calls_share_name() {
    let repo = create_project();
    let run_create = || repo.run_internos("worktree create w").exit_code;
    let exit_codes: Vec<i32> = std::thread::scope(|scope| {
        [(); 6].map(|()| scope.spawn(run_create)).map(|thread| thread.join().unwrap()).to_vec()
    });
    assert_eq!(exit_codes.iter().filter(|code| **code == 0).count(), 1, "{exit_codes:?}");
    assert_eq!(repo.with_dir("code/.worktrees/w").run_git("status --porcelain --branch"), "## feat/w");
}

#[test]
fn create_retries_when_another_entry_is_partially_written() {
    let repo = create_project();
    repo.run_git("worktree add -q ../other");
    repo.write(".git/worktrees/other/commondir", "");
    // Simulate another tool that finishes creating its worktree just after the first `git worktree` call has failed.
    let real_git = repo.run_shell("command -v git").assert_success().trim_stdout().to_owned();
    let wrapper = format!(
        "#!/bin/sh\n{real_git} \"$@\" && exit\n[ \"$3\" != worktree ] || echo ../.. >\"$2\"/.git/worktrees/other/commondir\nexit 128\n"
    );
    repo.with_root_dir().write_script("bin/git", &wrapper);
    repo.run("git-internos", ["worktree", "create", "w"]).assert_success();
    assert_eq!(repo.run_internos("worktree list --all --count").assert_success().trim_stdout(), "2");
}

#[test]
fn external_worktree_dir_is_accepted_only_from_user_config() {
    let repo = create_project();
    repo.commit_file(".internos", "[internos]\nworktreeDir = ../out\n");
    repo.run_internos("worktree create w").assert_exit_code(5).assert_contains("expected a directory inside");
    repo.run_git("config internos.worktreeDir '../pärk ing'");
    repo.run_internos("workstream create auth").assert_success();
    let worktree = repo.create_worktree("w --workstream auth");
    assert_eq!(worktree.path, repo.with_root_dir().join("pärk ing/w"));
    assert_eq!(
        worktree.run_internos("resolve").assert_success().trim_stdout(),
        repo.with_dir("workstreams/auth").as_str()
    );
}

#[cfg(target_os = "linux")]
#[test]
fn create_reports_full_disk_and_rolls_back() {
    let repo = create_project();
    repo.commit_file("big", &"0123456789\n".repeat(40_000));
    repo.run_git("config internos.worktreeDir ../small/park");
    repo.with_root_dir().create_dir("small");
    let state_before = read_repo_state(&repo);
    let script = "mount -t tmpfs -o size=128k none ../small; git internos worktree create w || { echo exit $?; find ../small -type f; }";
    assert_eq!(
        repo.run_in_mount_namespace(script).assert_success().assert_contains("the disk is full").trim_stdout(),
        "exit 1"
    );
    assert_eq!(read_repo_state(&repo), state_before);
}

#[test]
fn create_trashes_new_files_and_keeps_declaration_when_setup_fails() {
    let repo = create_project();
    let brief = "worktrees:\n  - dir: code/.worktrees/w\n    branch: feat/w\n";
    repo.write("workstreams/auth/BRIEF.md", brief);
    repo.run_git("config internos.setupCommand 'mkdir node_modules; touch node_modules/x; echo precious >notes; echo edited >a; false'");
    repo.run_internos("worktree create w --workstream auth")
        .assert_exit_code(1)
        .assert_contains("the files written to the worktree");
    let trash_dir = repo.with_dir(
        repo.run_internos("worktree trash --json").assert_success().parse_json()[0]["path"].as_str().unwrap(),
    );
    assert_eq!(trash_dir.read_files().into_values().collect::<Vec<_>>(), ["100644 edited\\n", "100644 precious\\n"]);
    assert_eq!(repo.read("workstreams/auth/BRIEF.md"), brief);
}

#[test]
fn create_reports_uncommitted_hook_scripts() {
    let repo = create_project();
    repo.write(".husky/_/.gitignore", "*\n");
    repo.run_git("config core.hooksPath .husky/_");
    repo.commit_file(".husky/pre-commit", "npm test\n");
    repo.run_internos("worktree create before").assert_success().assert_not_contains("will not run");
    repo.write(".husky/pre-commit", "npm test\ngit internos hooks run pre-commit\n");
    repo.write(".husky/commit-msg", "commitlint\n");
    repo.run_internos("worktree create w")
        .assert_success()
        .assert_contains("will not run")
        .assert_contains(".husky/commit-msg, .husky/pre-commit");
    repo.commit_all();
    repo.run_internos("worktree create after").assert_success().assert_not_contains("will not run");
}

#[test]
fn create_writes_committed_content_when_primary_checkout_has_untracked_filter() {
    let repo = create_project();
    repo.commit_file("config", "key=XXXX\n");
    repo.write(".gitattributes", "config filter=mask\n");
    repo.run_git("config filter.mask.clean 'sed s/1234/XXXX/'");
    repo.run_git("config filter.mask.smudge 'sed s/XXXX/1234/'");
    // An old mtime makes the index entry of the smudged file valid.
    repo.run_shell("rm config; git checkout -q config; touch -t 202001010000 config; git update-index -q --refresh")
        .assert_success();
    assert_eq!([repo.read("config"), repo.create_worktree("w").read("config")], ["key=1234\n", "key=XXXX\n"]);
}
