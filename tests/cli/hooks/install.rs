use std::path::Path;

use super::{assert_size_limit_enforced, create_project, create_project_with_hooks};
use crate::sandbox::{BINARY, TestEnvironment, create_in_tree_sandbox};

const EVENTS: [&str; 3] = ["pre-commit", "pre-merge-commit", "post-checkout"];

/// Installs twice, runs `while_installed`, uninstalls, and asserts that the hook files and git config are unchanged.
#[track_caller]
fn assert_install_is_reversible(repo: &TestEnvironment, while_installed: impl FnOnce()) {
    let read_state = || {
        (
            repo.with_dir(".git/hooks").read_files(),
            repo.with_dir(".husky").read_files(),
            repo.with_dir(".githooks").read_files(),
            repo.read(".git/config"),
            repo.exists(".git/hooks"),
        )
    };
    let initial_state = read_state();
    repo.run_internos("hooks status").assert_exit_code(1).assert_contains("pre-commit does not run");
    repo.run_internos("hooks install").assert_success();
    repo.run_internos("hooks install").assert_success().assert_contains("up to date");
    repo.run_internos("hooks status").assert_success().assert_contains("all hooks run");
    assert_size_limit_enforced(repo);
    while_installed();
    repo.run_internos("hooks uninstall").assert_success();
    assert_eq!(read_state(), initial_state);
    assert!(!repo.exists(".git/hooks.internos") && !repo.exists(".git/internos-hooks"));
}

#[test]
fn install_covers_all_worktrees_and_is_reversible() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    assert_install_is_reversible(&repo, || assert_size_limit_enforced(&worktree));
    repo.run_shell("rm -r .git/hooks").assert_success();
    assert_install_is_reversible(&repo, || {
        worktree.run_internos("hooks install").assert_success().assert_contains("up to date");
    });
}

#[test]
fn chained_hook_keeps_name_siblings_arguments_stdin_and_exit_code() {
    let repo = create_project();
    let python_script = "#!/usr/bin/env python3\nimport os, sys\nhere, name = os.path.split(sys.argv[0])\nprint(name, sys.argv[3:], repr(sys.stdin.read()), open(here + '/settings').read())\nsys.exit(int(os.environ.get('VERDICT', 0)))\n";
    repo.write_script(".git/hooks/post-checkout", python_script);
    repo.write(".git/hooks/settings", "neighbour");
    repo.write_script("scripts/check", "#!/bin/sh\necho \"linked ${0##*/}\"\nexec test -z \"$VERDICT\"\n");
    repo.run_shell("ln -s ../../scripts/check .git/hooks/pre-commit; ln -s post-checkout .git/hooks/post-commit")
        .assert_success();
    assert_install_is_reversible(&repo, || {
        repo.try_run_git("commit -q --allow-empty -m x")
            .assert_success()
            .assert_contains("linked pre-commit")
            .assert_contains("post-commit [] '' neighbour");
        repo.with_env("VERDICT", "1").try_run_git("commit -q --allow-empty -m x").assert_exit_code(1);
        let hook =
            repo.with_env("VERDICT", "3").run_with_input("sh", [".git/hooks/post-checkout", "a", "b", "1"], "input");
        hook.assert_exit_code(3).assert_contains("post-checkout ['1'] 'input' neighbour");
    });
}

#[test]
fn install_rechains_hook_when_shim_is_overwritten_or_renamed() {
    let repo = create_project();
    repo.write_script(".git/hooks/pre-commit", "#!/bin/sh\necho first\n");
    repo.run_internos("hooks install").assert_success();
    repo.write_script(".git/hooks/pre-commit", "#!/bin/sh\necho second\n");
    repo.run_internos("hooks status").assert_exit_code(1).assert_contains("does not call git internos");
    repo.run_internos("hooks install")
        .assert_success()
        .assert_contains("no longer runs")
        .assert_contains("pre-commit.replaced-1");
    repo.try_run_git("commit -q --allow-empty -m x")
        .assert_success()
        .assert_contains("second")
        .assert_not_contains("first");
    assert!(repo.read(".git/hooks.internos/pre-commit.replaced-1").contains("first"));

    // Simulate the pre-commit framework, installed both before and after `hooks install`.
    let framework_script =
        "#!/bin/sh\nlegacy=$(git rev-parse --git-dir)/hooks/pre-commit.legacy\n[ ! -x $legacy ] || $legacy\n";
    repo.write_script(".git/hooks.internos/pre-commit", framework_script);
    repo.run_shell("mv .git/hooks/pre-commit .git/hooks/pre-commit.legacy").assert_success();
    repo.write_script(".git/hooks/pre-commit", framework_script);
    repo.run_internos("hooks status").assert_success();
    assert_size_limit_enforced(&repo);
}

#[test]
fn husky_scripts_call_shim_in_new_worktrees() {
    let repo = create_project();
    repo.write(".husky/_/.gitignore", "*");
    for event in EVENTS {
        repo.write_script(&format!(".husky/_/{event}"), "#!/bin/sh\nscript=$(dirname \"$(dirname \"$0\")\")/${0##*/}\n[ ! -f \"$script\" ] || sh -e \"$script\" \"$@\"\n");
    }
    repo.commit_file(".husky/pre-commit", "echo linted\nexit 0");
    repo.run_git("config core.hooksPath .husky/_");
    assert_install_is_reversible(&repo, || {
        assert!(!repo.read(".husky/pre-commit").contains(repo.with_root_dir().as_str()));
        repo.run_shell("git add .husky; git commit -qm hooks").assert_success().assert_contains("linted");
        let worktree = repo.with_dir(
            repo.run_internos("worktree create w --workstream auth")
                .assert_success()
                .assert_contains("Fix login")
                .trim_stdout(),
        );
        assert_size_limit_enforced(&worktree);
        assert_eq!(worktree.run_git("status --porcelain"), "");
        repo.run_git("worktree add -q ../by-git");
        repo.run_internos("hooks status")
            .assert_exit_code(1)
            .assert_contains("by-git/.husky/_ does not exist")
            .assert_contains("worktrees/w: all hooks run");
    });
    // The committed hook line does not block a teammate who has not installed `git internos`.
    repo.with_dir("code/.worktrees/w")
        .try_run_git("commit -q --allow-empty -m x")
        .assert_success()
        .assert_contains("linted");
}

#[test]
fn install_edits_tracked_hooks_only_when_shell_scripts() {
    let repo = create_project();
    repo.write_script(".githooks/pre-commit", "#!/usr/bin/env bash\nexec echo own\n");
    repo.run_git("config core.hooksPath .githooks");
    assert_install_is_reversible(&repo, || {
        repo.try_run_git("commit -q --allow-empty -m x").assert_success().assert_contains("own");
    });
    let python_script = "#!/usr/bin/env python3\nprint('own')\n";
    repo.write_script(".githooks/pre-commit", python_script);
    repo.run_internos("hooks install")
        .assert_exit_code(1)
        .assert_contains("make it run `git internos hooks run pre-commit`");
    assert_eq!(repo.read(".githooks/pre-commit"), python_script);
}

#[test]
fn install_never_writes_shared_hooks_directory() {
    for setup_script in ["git config --global core.hooksPath ~/hooks", "rm -r .git/hooks; ln -s ~/hooks .git/hooks"] {
        let repo = create_project();
        let shared_dir = repo.with_root_dir().create_dir("home/hooks");
        repo.run_shell(setup_script).assert_success();
        if repo.try_run_git("hook list pre-commit").exit_code <= 1 {
            assert_install_is_reversible(&repo, || assert!(shared_dir.read_files().is_empty()));
            continue;
        }
        let output =
            repo.run_internos("hooks install").assert_exit_code(1).assert_contains("shared with other repositories");
        assert!(shared_dir.read_files().is_empty());
        for (event, line) in EVENTS.iter().zip(output.stderr.lines().filter(|line| line.starts_with("    "))) {
            shared_dir.write_script(&format!("./{event}"), &format!("#!/bin/sh\n{line}\n"));
        }
        repo.run_internos("hooks status").assert_success();
        assert_size_limit_enforced(&repo);
    }
}

#[test]
fn status_reads_per_worktree_hooks_path() {
    let repo = create_project_with_hooks();
    let worktree = repo.create_worktree("w");
    worktree
        .run_shell("git config extensions.worktreeConfig true; git config --worktree core.hooksPath /dev/null")
        .assert_success();
    let status = repo.run_internos("hooks status --json").assert_exit_code(1).parse_json();
    assert_eq!([&status[0]["hooks"][0]["fires"], &status[1]["hooks"][0]["fires"]], [true, false]);
}

#[test]
fn hooks_run_without_path_and_pass_when_binary_is_missing() {
    let repo = create_project();
    let git_path = repo.run_shell("command -v git").assert_success().trim_stdout().to_owned();
    let gui_environment = repo.with_env("PATH", Path::new(&git_path).parent().unwrap());
    repo.run_internos("hooks install").assert_success();
    assert_size_limit_enforced(&gui_environment);
    repo.with_root_dir().run_shell("rm bin/git-internos").assert_success();
    gui_environment.write(super::STATUS_PATH, super::generate_lines(11));
    gui_environment
        .try_run_git("commit -qam bloat")
        .assert_success()
        .assert_contains("the git-internos program is gone");
}

#[test]
fn install_omits_binary_path_when_inside_worktree() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    worktree.run("cp", [BINARY, "git-internos"]).assert_success();
    worktree.run_shell("./git-internos hooks install").assert_success();
    assert!(!repo.read(".git/hooks/pre-commit").contains(".worktrees"));
    assert_size_limit_enforced(&repo);
}

#[test]
fn template_hooks_run_in_projects_and_are_silent_in_other_repos() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR"));
    let shim = std::fs::read_to_string(source.join("hooks/shim.sh")).unwrap();
    for event in EVENTS {
        let template = std::fs::read_to_string(source.join("git-templates/hooks").join(event)).unwrap();
        assert_eq!(
            template,
            shim.replace("@EVENT@", event).replace("@BINARY@", "''"),
            "git-templates/ has drifted from hooks/shim.sh"
        );
    }
    let root = create_project().with_root_dir();
    root.run("git", ["config", "--global", "init.templateDir", source.join("git-templates").to_str().unwrap()])
        .assert_success();
    root.run_git("clone -q repo clone");
    assert_size_limit_enforced(&root.with_dir("clone"));
    let unrelated_repo = root.init_repo("unrelated");
    let git_script = "git switch -qC topic; echo x >>STATUS.md; git add .; git commit -qm x; git switch -q main; git merge -q --no-ff --no-edit topic";
    assert_eq!(unrelated_repo.run_shell(git_script).to_string(), "--- exit 0");
    assert!(!unrelated_repo.exists(".git/internos"));
    root.run_shell("rm bin/git-internos").assert_success();
    assert_eq!(unrelated_repo.run_shell(git_script).to_string(), "--- exit 0");
}

#[test]
fn install_covers_code_repos() {
    let project = create_in_tree_sandbox().create_dir("project");
    project.write("PROJECT.md", "# Project: p\n");
    project.init_repo("code/api");
    project.run_internos("workstream create auth --goal 'Fix login'").assert_success();
    project.run_internos("hooks install").assert_success().assert_contains("code/api/.git/hooks/pre-commit");
    let worktree = project.with_dir(
        project
            .run_internos("worktree create w --workstream auth")
            .assert_success()
            .assert_contains("Fix login")
            .trim_stdout(),
    );
    project.write(super::STATUS_PATH, super::generate_lines(11));
    worktree.try_run_git("commit -q --allow-empty -m x").assert_exit_code(1).assert_contains("the live file");
}
