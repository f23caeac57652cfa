//! Rerunning `archive`, `start` or `tidy` after a kill completes the operation.

use super::{assert_no_temporary_files, create_in_tree_project, format_notes};
use crate::sandbox::{TestEnvironment, create_in_tree_repo};
use crate::strace::kill_at_every_call;

/// Kills the command `args` at each system call that writes, each time from the same initial files, and reruns the
/// command before calling `check`. The rerun may report that the operation is already complete.
fn kill_and_rerun_command(cwd: &TestEnvironment, args: &str, check: impl Fn(&str)) {
    let root = cwd.with_root_dir();
    root.run_shell("mkdir backup; cp -a repo home backup").assert_success();
    kill_at_every_call(cwd, args, |kill_point| {
        // A git process spawned by the killed run may still be running.
        root.run_shell("while [ -e repo/.git/index.lock ]; do sleep 0.01; done").assert_success();
        let output = cwd.run_internos(args);
        let is_already_done =
            ["is archived", "there is no project", "has no card"].map(|text| output.stderr.contains(text));
        assert!(output.exit_code == 0 || is_already_done.contains(&true), "{kill_point}\n{output}");
        assert_no_temporary_files(cwd, kill_point);
        check(kill_point);
        root.run_shell("rm -rf repo home; cp -a backup/repo backup/home .").assert_success();
    });
}

#[test]
fn workstream_archive_completes_when_rerun_after_kill() {
    let repo = create_in_tree_project();
    repo.commit_file(".gitignore", "/workstreams/auth/secret\n");
    repo.write("workstreams/auth/secret", "key");
    kill_and_rerun_command(&repo, "workstream archive auth -m shipped --commit", |kill_point| {
        assert_eq!(repo.run_git("status --porcelain"), "", "{kill_point}");
        assert_eq!(repo.run_git("ls-files workstreams/auth '*secret'"), "", "{kill_point}");
        assert_eq!(repo.read("workstreams/archived/auth/secret"), "key", "{kill_point}");
        assert_eq!(repo.read("PROJECT.md").matches("— auth, in phase start: shipped").count(), 1, "{kill_point}");
    });
}

#[test]
fn project_archive_completes_when_rerun_after_kill() {
    let workspace = create_in_tree_repo();
    let project_repo = workspace.init_repo("projects/shop");
    project_repo.run_internos("init --state-branch state").assert_success();
    kill_and_rerun_command(&workspace, "project archive shop -m launched", |kill_point| {
        assert!(!workspace.exists("projects/shop"), "{kill_point}");
        let home = workspace.with_dir("projects/archived/shop/code/.worktrees/state");
        assert_eq!(home.run_git("status --porcelain"), " M PROJECT.md", "{kill_point}");
        let text = home.read("PROJECT.md");
        assert!(text.contains("status: archived") && text.matches("launched").count() == 1, "{kill_point}");
    });
}

#[test]
fn card_archive_completes_when_rerun_after_kill() {
    let repo = create_in_tree_repo();
    let setup = "git internos card create --title Login --objective Works --task One
        git internos session create --card 001 --repo api --branch main --worktree .
        rm ~/.work/.counter";
    repo.run_shell(setup).assert_success();
    kill_and_rerun_command(&repo, "card archive 1 --force", |kill_point| {
        let files = repo.run_shell("cd ~/.work; find . -name '*.md' | sort").assert_success();
        assert_eq!(files.trim_stdout(), "./cards/archive/001-login.md\n./sessions/archive/001-api.md", "{kill_point}");
    });
}

#[test]
fn tidy_preserves_each_line_once_when_rerun_after_kill() {
    let repo = create_in_tree_project();
    repo.commit_file("workstreams/auth/STATUS.md", &format_notes(30));
    repo.commit_file("workstreams/auth/MEMORY.md", &format_notes(100));
    kill_and_rerun_command(&repo, "tidy workstreams/auth", |kill_point| {
        // `git grep` searches tracked files only.
        assert_eq!(repo.run_git("grep -h '^- note '").lines().count(), 130, "{kill_point}");
    });
}

#[test]
fn tidy_duplicates_no_line_when_source_grows_after_kill() {
    let workstream_dir = create_in_tree_project().with_dir("workstreams/auth");
    workstream_dir.write("STATUS.md", format_notes(30));
    kill_at_every_call(&workstream_dir, "tidy STATUS.md", |kill_point| {
        workstream_dir.run_shell("echo '- note added.' >>STATUS.md; git internos tidy STATUS.md").assert_success();
        assert_eq!(
            (workstream_dir.read("STATUS.md") + &workstream_dir.read("JOURNAL.md")).matches("- note ").count(),
            31,
            "{kill_point}"
        );
        workstream_dir.run_shell("git rm -qf --ignore-unmatch JOURNAL.md; rm -f JOURNAL.md").assert_success();
        workstream_dir.write("STATUS.md", format_notes(30));
    });
}

#[test]
fn start_completes_when_rerun_after_kill() {
    let repo = create_in_tree_repo();
    repo.commit_file("workstreams/.gitkeep", "");
    repo.run_git("config checkout.workers 1");
    kill_and_rerun_command(&repo, "start login --agent @worker", |kill_point| {
        assert_eq!(
            repo.read("workstreams/login/BRIEF.md").matches("dir: code/.worktrees/login").count(),
            1,
            "{kill_point}"
        );
        assert_eq!(
            repo.with_dir("code/.worktrees/login").run_git("status --porcelain --branch"),
            "## feat/login",
            "{kill_point}"
        );
        let tasks = repo.run_internos("task list --json").assert_success().parse_json();
        assert!(tasks.as_array().unwrap().len() == 1 && tasks[0]["claimed_by"] == "@worker", "{kill_point}: {tasks}");
        assert_eq!(repo.run_git("ls-files --others --exclude-standard").lines().count(), 10, "{kill_point}");
    });
}
