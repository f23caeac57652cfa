//! The state branch as the default home, and the projects that stay in-tree.

use std::process::Stdio;

use super::get_json_column;
use crate::sandbox::{STATE_HOME, TestEnvironment, create_default_repo, create_default_sandbox};

#[track_caller]
pub(super) fn assert_no_home(repo: &TestEnvironment) {
    assert_eq!(repo.run_git("branch --list internos-state"), "");
    assert!(!repo.exists(STATE_HOME) && !repo.run_git("worktree list").contains("internos-state"));
}

#[test]
fn init_isolates_state_from_git_commands_in_code_checkout() {
    let repo = create_default_repo();
    repo.commit_file("second", "");
    assert_eq!(repo.run_internos("init --json").assert_success().parse_json()["state_branch"], "internos-state");
    assert_eq!(repo.run_git("status --porcelain"), "");
    let worktree = repo.with_dir(repo.run_internos("start auth").assert_success().trim_stdout());
    worktree.run_internos("checkpoint -m first --commit").assert_success();
    worktree.run_shell("git internos status --next KEEP; git internos task add KEEP").assert_success();
    repo.run_shell("git stash -uq; git reset -q --hard; git clean -fdxq; git switch -q --detach HEAD~")
        .assert_success();
    worktree.run_internos("recall").assert_success().assert_contains("Next: KEEP").assert_contains("TASK-002 KEEP");
    assert_eq!(repo.run_git("rev-list --count main feat/auth"), "2");
}

#[test]
fn first_write_creates_and_reports_home() {
    for command in ["task add one", "task agent register @a", "workstream create a", "start a", "setup claude"] {
        let repo = create_default_repo();
        repo.run_git("worktree add -q -b topic ../linked");
        let worktree = repo.with_dir("../linked");
        worktree
            .create_dir("src")
            .run_internos(command)
            .assert_success()
            .assert_contains("Created the branch internos-state");
        assert!(
            repo.with_dir(STATE_HOME).exists("TICK.md") || repo.with_dir(STATE_HOME).exists("workstreams/a"),
            "{command}"
        );
        assert_eq!(repo.run_git("status --porcelain") + &worktree.run_git("status --porcelain"), "", "{command}");
    }
}

#[test]
fn setup_creates_home_and_grants_its_paths_unless_dry_run() {
    let repo = create_default_repo();
    let tasks = repo.with_dir(STATE_HOME).with_dir("TICK.md");
    repo.run_internos("setup claude --dry-run")
        .assert_success()
        .assert_contains("Would create the project's home")
        .assert_contains(tasks.as_str());
    repo.run_internos("setup claude --remove").assert_success();
    assert_no_home(&repo);
    repo.run_internos("setup claude").assert_success();
    assert!(repo.read(".claude/settings.local.json").contains(tasks.as_str()));
    assert!(["TICK.md", ".tick", "workstreams"].iter().all(|name| repo.with_dir(STATE_HOME).exists(name)));
}

#[test]
fn reads_and_failed_writes_create_no_home() {
    let repo = create_default_repo();
    repo.write(".claude/settings.local.json", "{broken");
    let readers = ["", "task list", "workstream list", "recall", "status", "check", "doctor", "worktree list"];
    for command in readers {
        let _ = repo.run_internos(command);
        assert_no_home(&repo);
    }
    for command in ["task done 7", "task add a --depends-on 9", "start a --base missing", "setup claude"] {
        let output = repo.run_internos(command);
        assert!(output.exit_code != 0 && !output.stderr.contains("Created the branch"), "{output}");
        assert_no_home(&repo);
    }
    assert_eq!(repo.run_git("status --porcelain --ignored"), "?? .claude/");
    assert!(!repo.exists("code"));
}

#[test]
fn concurrent_first_writers_share_one_home() {
    let repo = create_default_repo();
    let spawn = |args: [&str; 3]| {
        repo.build_command("git-internos").args(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let pairs = [0, 1, 2, 3].map(|_| (spawn(["task", "done", "99"]), spawn(["task", "add", "title"])));
    for (failing_process, adding_process) in pairs {
        assert_eq!(failing_process.wait_with_output().unwrap().status.code(), Some(4));
        let output = adding_process.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    assert_eq!(get_json_column(&repo, "task list", "id"), ["TASK-001", "TASK-002", "TASK-003", "TASK-004"]);
    assert_eq!(repo.run_git("status --porcelain"), "");
}

#[test]
fn existing_projects_stay_in_tree() {
    let layouts = [
        "touch PROJECT.md",
        "touch TICK.md",
        "mkdir workstreams",
        "git init -q code/app",
        "touch PROJECT.md; git stash -uq",
        "git switch -qc other; touch PROJECT.md; git add .; git commit -qm state; git switch -q main",
        "git clone -q . ../origin; git remote add origin ../origin; touch ../origin/PROJECT.md
         git -C ../origin add .; git -C ../origin commit -qm state; git fetch -q",
    ];
    for layout in layouts {
        let repo = create_default_repo();
        repo.run_shell(layout).assert_success();
        for command in ["task add one", "init"] {
            // Ignore the exit code: the command may refuse to write on a branch that lacks the project.
            let _ = repo.run_internos(command);
            assert_no_home(&repo);
        }
    }
}

#[test]
fn init_in_tree_persists_and_cannot_replace_state_branch() {
    let repo = create_default_repo();
    repo.run_internos("init --in-tree").assert_success().assert_contains("Wrote PROJECT.md");
    repo.run_git("clean -fdxq");
    repo.run_internos("task add one").assert_success();
    assert!(repo.exists("TICK.md"));
    assert_no_home(&repo);
    repo.run_internos("init --state-branch internos-state").assert_success().assert_contains("were copied there");
    assert_eq!(get_json_column(&repo, "task list", "title"), ["one"]);
    repo.run_internos("init --in-tree")
        .assert_exit_code(5)
        .assert_contains("are already on the branch `internos-state`");
}

#[test]
fn subdirectory_project_stays_in_tree_when_repo_has_state_branch() {
    let repo = create_default_repo();
    repo.write("services/api/PROJECT.md", "");
    let api_dir = repo.with_dir("services/api");
    api_dir.run_internos("workstream create auth").assert_success();
    repo.run_internos("init").assert_success();
    assert_eq!(
        api_dir.run_internos("resolve --workstream auth").assert_success().trim_stdout(),
        api_dir.with_dir("workstreams/auth").as_str()
    );
}

#[test]
fn home_is_excluded_from_worktree_commands_and_target_selection() {
    let repo = create_default_repo();
    repo.run_git("branch -m release");
    repo.run_internos("start auth").assert_success();
    assert_eq!(get_json_column(&repo, "worktree list --all", "name"), ["auth"]);
    for command in ["worktree remove internos-state --force", "worktree land internos-state"] {
        repo.run_internos(command).assert_exit_code(4);
    }
    repo.run_internos("worktree prune --all --yes").assert_success().assert_not_contains("internos-state");
    let worktree = repo.with_dir("code/.worktrees/auth");
    worktree.commit_file("code.txt", "code\n");
    repo.run_internos("worktree land auth").assert_success().assert_contains("in release");
    assert!(repo.with_dir(STATE_HOME).exists("workstreams/auth") && !repo.with_dir(STATE_HOME).exists("code.txt"));
}

#[test]
fn hooks_status_skips_home_when_hooks_path_is_tracked() {
    let repo = create_default_repo();
    repo.write_script(".githooks/pre-commit", "#!/bin/sh\ntrue\n");
    repo.commit_all();
    repo.run_git("config core.hooksPath .githooks");
    repo.run_internos("init").assert_success();
    repo.run_internos("hooks status").assert_success().assert_not_contains("internos-state");
}

#[test]
fn home_is_created_when_repo_has_no_commit_or_identity() {
    let repo = create_default_sandbox().create_dir("empty");
    repo.run_shell("git init -q; git config --global --remove-section user; git config user.useConfigOnly true")
        .assert_success();
    repo.run_internos("workstream create auth").assert_success();
    repo.run_internos("init").assert_success().assert_contains("not committed");
    assert!(repo.with_dir(STATE_HOME).exists("workstreams/auth/BRIEF.md"));
    assert_eq!(repo.run_git("status --porcelain"), "");
}

#[test]
fn home_is_complete_in_bare_sparse_and_reftable_repos() {
    let source = create_default_repo();
    let root = source.with_root_dir();
    root.run_shell(
        "git clone -q --bare repo bare.git
        git clone -q --bare repo layout/.bare; echo 'gitdir: .bare' >layout/.git; git -C layout worktree add -q main",
    )
    .assert_success();
    let mut cases = vec![("bare.git", "bare.git"), ("layout/main", "layout")];
    if root.try_run_git("clone -q --ref-format=reftable repo reftable").exit_code == 0 {
        cases.push(("reftable", "reftable"));
    }
    for (cwd, repo_root) in cases {
        root.with_dir(cwd)
            .run_shell("git internos start auth; git internos checkpoint --workstream auth --commit")
            .assert_success();
        assert!(root.with_dir(repo_root).with_dir(STATE_HOME).exists("workstreams/auth/BRIEF.md"), "{repo_root}");
    }
    source
        .run_shell("git internos workstream create auth; git internos checkpoint --workstream auth --commit")
        .assert_success();
    root.run_git("clone -q --sparse repo sparse");
    root.with_dir("sparse").run_internos("checkpoint --workstream auth --commit").assert_success();
}

#[test]
fn home_uses_agents_file_settings_and_ignore_rules_of_code_checkout() {
    let repo = create_default_repo();
    repo.commit_file("AGENTS.md", "Always run the linter.\n");
    repo.commit_file(".gitignore", ".env\n");
    repo.run_internos("init").assert_success();
    let (home, worktree) =
        (repo.with_dir(STATE_HOME), repo.with_dir(repo.run_internos("start auth").assert_success().trim_stdout()));
    worktree.run_internos("recall").assert_success().assert_contains("Always run the linter.");
    home.write("AGENTS.md", "Ask before a release.\n");
    worktree
        .run_internos("recall")
        .assert_success()
        .assert_contains("Always run the linter.")
        .assert_contains("Ask before a release.");

    home.write("workstreams/auth/.env", "secret");
    worktree.run_internos("checkpoint --commit").assert_success();
    assert!(!repo.run_git("ls-tree -r internos-state").contains(".env"));

    home.write("workstreams/auth/STATUS.md", "line\n".repeat(30));
    let assert_limit = |limit: u32| {
        worktree
            .try_run_git("commit --allow-empty -m code")
            .assert_exit_code(1)
            .assert_contains(&format!("the limit is {limit}"));
    };
    home.run_git("config --file .internos internos.statusMaxLines 11");
    assert_limit(11);
    repo.commit_file(".internos", "[internos]\nstatusMaxLines = 12\n");
    assert_limit(12);
    repo.run_git("config internos.statusMaxLines 13");
    assert_limit(13);
}

#[test]
fn source_code_in_workstreams_on_another_branch_is_not_state() {
    let repo = create_default_repo();
    repo.run_git("switch -qc old");
    repo.commit_file("workstreams/mod.rs", "");
    repo.run_git("switch -q main");
    repo.run_internos("task add First").assert_success().assert_contains("Created the branch internos-state");
}

#[test]
fn state_paths_in_arguments_resolve_in_home() {
    let repo = create_default_repo();
    let home = repo.with_dir(STATE_HOME);
    repo.run_shell("git internos init; git internos workstream create w").assert_success();
    home.write("workstreams/w/request.md", "Investigate\n");
    let output =
        repo.run_internos("thread new t --request-file workstreams/w/request.md --json").assert_success().parse_json();
    let thread = repo.with_dir(output["path"].as_str().unwrap());
    let absolute_path = format!("{}/workstreams/w/docs/", repo.as_str());
    for (name, cwd, destination) in
        [("a.md", ".", "workstreams/w/docs/"), ("b.md", "src", "../workstreams/w/docs/"), ("c.md", ".", &absolute_path)]
    {
        thread.write(name, "notes\n");
        repo.create_dir(cwd).run_internos(&format!("thread consolidate t {name} --to {destination}")).assert_success();
        assert_eq!(home.read(format!("workstreams/w/docs/{name}")), "notes\n");
    }
    repo.run_internos("tidy workstreams/w/STATUS.md").assert_success().assert_contains(home.as_str());
    repo.run_shell("git internos check workstreams/w; true").assert_success().assert_not_contains("is not a directory");
    assert!(!repo.exists("workstreams"));
}

#[test]
fn init_holds_home_writers_lock() {
    let repo = create_default_repo();
    let hook = "#!/bin/sh\ntouch ~/in-hook\nuntil [ -e ~/resume ]; do sleep 0.01; done\n";
    repo.write_script(".git/hooks/pre-commit", hook);
    let mut init = repo
        .build_command("git")
        .args(["internos", "init"])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !repo.with_root_dir().exists("home/in-hook") && init.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let attempt = std::fs::File::open(repo.join(".git/internos/home-writers")).map(|lock| lock.try_lock());
    repo.with_root_dir().write("home/resume", "");
    assert!(init.wait().unwrap().success());
    assert!(matches!(attempt, Ok(Err(std::fs::TryLockError::WouldBlock))), "{attempt:?}");
}
