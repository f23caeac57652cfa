//! Landed worktrees that must not be pruned.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use super::create_project;
use crate::sandbox::TestEnvironment;

/// A process that has run `script` and keeps running until it is dropped.
struct BackgroundProcess(Child);

impl BackgroundProcess {
    fn start(directory: &TestEnvironment, script: &str) -> Self {
        let mut command = directory.build_command("sh");
        command.args(["-c", &format!("{script}; echo ready; read line")]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        Self(child)
    }
}

impl Drop for BackgroundProcess {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn prune_keeps_worktree_with_any_uncommitted_change() {
    let repo = create_project();
    repo.run_shell(
        "git config status.showUntrackedFiles no; git config core.trustctime false; git config core.checkStat minimal",
    )
    .assert_success();
    let changes = [
        ("echo x >>a", "modified: a"),
        ("echo x >>a; git add a; git show HEAD:a >a", "staged: a"),
        ("rm a", "deleted: a"),
        ("git rm -q --cached b", "staged: b"),
        ("chmod +x a", "modified: a"),
        ("rm b; ln -s a b", "modified: b"),
        ("rm b; mkdir b; echo x >b/c", "modified: b"),
        ("echo x >new", "untracked: new"),
        ("mkdir -p d/e; echo x >d/x.log; echo x >d/e/new", "untracked: d"),
        ("touch empty; git add -N empty", "staged: empty"),
        ("echo x >forced.log; git add -f forced.log", "staged: forced.log"),
        ("git update-index --assume-unchanged b; echo x >b", "modified: b"),
        ("git update-index --assume-unchanged b; rm b", "deleted: b"),
        ("git update-index --skip-worktree b; echo x >b", "modified: b"),
        ("touch -r b ../time; echo c >b; touch -r ../time b; rm ../time", "modified: b"),
        ("rm \"$(git rev-parse --git-path index)\"", "staged: "),
    ];
    for (index, (change, reason)) in changes.into_iter().enumerate() {
        let worktree = repo.create_landed_worktree(&format!("w{index}"));
        worktree.run_shell(change).assert_success();
        repo.assert_kept(&worktree, "dirty", reason);
        repo.run_internos(&format!("worktree remove w{index}"))
            .assert_exit_code(5)
            .assert_contains(reason)
            .assert_contains("--force");
    }
}

#[test]
fn prune_ignores_touched_and_sparse_files() {
    let repo = create_project();
    let worktree = repo.create_landed_worktree("w");
    worktree.run_shell("touch a; git update-index --skip-worktree b; rm b; mkdir -p empty/dir").assert_success();
    repo.assert_pruned(&worktree, "merge");
}

#[test]
fn prune_keeps_worktree_with_nested_repository_or_worktree() {
    let repo = create_project();
    for (index, nested_path) in ["scratch/deep/n", "node_modules/pkg"].into_iter().enumerate() {
        let worktree = repo.create_landed_worktree(&format!("clone{index}"));
        worktree.init_repo(nested_path);
        repo.assert_kept(&worktree, "dirty", "contains a nested repository");
    }
    let worktree = repo.create_landed_worktree("bare");
    worktree.run_git("init -q --bare scratch/backup.git");
    repo.assert_kept(&worktree, "dirty", "backup.git contains a nested repository");
    let worktree = repo.create_landed_worktree("outer");
    worktree.run_git("worktree add -q scratch/inner");
    repo.assert_kept(&worktree, "busy", "scratch/inner is inside it");
    repo.run_internos("worktree remove --force outer").assert_exit_code(5);
    let worktree = repo.create_landed_worktree("foreign");
    repo.with_root_dir().init_repo("other").run_git(&format!("worktree add -q {}/scratch/theirs", worktree.as_str()));
    repo.run_internos("worktree remove --force foreign").assert_exit_code(5).assert_contains("theirs");
}

#[test]
fn prune_keeps_worktree_when_git_operation_is_in_progress() {
    let repo = create_project();
    let operations = [
        ("GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD", "a rebase"),
        ("git merge -q --no-commit --no-ff -s ours main", "a merge"),
        ("git bisect start", "a bisect"),
        ("git cherry-pick HEAD || true", "a cherry-pick"),
        ("git revert -n HEAD; git checkout -q HEAD -- .", "a revert"),
        ("git format-patch -1 --stdout | git am || true", "git am"),
        ("touch \"$(git rev-parse --git-path index.lock)\"", "index.lock"),
    ];
    for (index, (script, reason)) in operations.into_iter().enumerate() {
        let worktree = repo.create_landed_worktree(&format!("w{index}"));
        worktree.run_shell(script).assert_success();
        repo.assert_kept(&worktree, "busy", reason);
        repo.run_internos(&format!("worktree remove --force w{index}")).assert_exit_code(5);
    }
    repo.run_internos("worktree create again --branch feat/w0")
        .assert_exit_code(5)
        .assert_contains("is checked out in");
}

#[test]
fn prune_keeps_worktree_when_in_use_or_locked() {
    let repo = create_project();
    let worktree = repo.create_landed_worktree("w");
    let shell = BackgroundProcess::start(&worktree.create_dir("scratch/deep"), "true");
    repo.assert_kept(&worktree, "busy", &format!("(pid {})", shell.0.id()));
    repo.run_internos("worktree remove --force w").assert_exit_code(5);
    drop(shell);
    let writer = BackgroundProcess::start(&repo, "exec 3>>code/.worktrees/w/a");
    repo.assert_kept(&worktree, "busy", "being written by");
    drop(writer);
    worktree
        .run_shell("git internos worktree prune --yes; true")
        .assert_success()
        .assert_contains("must leave it first");
    repo.run_git("worktree lock --reason 'on a stick' code/.worktrees/w");
    repo.assert_kept(&worktree, "locked", "on a stick");
    repo.run_internos("worktree remove --force w").assert_exit_code(5);
    repo.run_git("worktree unlock code/.worktrees/w");
    // Neither git nor the `prune` process itself makes the worktree busy.
    repo.run_git("-C code/.worktrees/w internos worktree prune --yes");
    assert!(!worktree.exists(""));
}

#[test]
fn prune_detects_writer_when_path_is_not_ascii() {
    let repo = create_project();
    repo.create_landed_worktree("w");
    repo.run_git("worktree move code/.worktrees/w code/.worktrees/認証");
    let _writer = BackgroundProcess::start(&repo, "exec 3<>code/.worktrees/認証/a");
    repo.assert_kept(&repo.with_dir("code/.worktrees/認証"), "busy", "being written by");
}

#[test]
fn prune_keeps_entry_when_worktree_directory_is_missing() {
    let repo = create_project();
    let (missing_worktree, landed_worktree) =
        (repo.create_landed_worktree("away"), repo.create_landed_worktree("landed"));
    missing_worktree.run_shell("echo staged >a; git add a").assert_success();
    repo.run_shell("mv code/.worktrees/away ../unmounted").assert_success();
    repo.assert_pruned(&landed_worktree, "merge");
    repo.assert_kept(&missing_worktree, "missing", "does not exist");
    repo.run_internos("worktree path away").assert_exit_code(1).assert_contains("internos worktree repair");
    repo.run_internos("worktree remove away").assert_exit_code(5).assert_contains("--force");
    repo.init_repo("code/.worktrees/away");
    repo.assert_kept(&missing_worktree, "missing", "no longer this worktree");
    repo.run_internos("worktree remove --force away").assert_exit_code(5);
    repo.run_shell("rm -rf code/.worktrees/away; mv ../unmounted code/.worktrees/away").assert_success();
    assert_eq!(missing_worktree.run_git("status --porcelain"), "M  a");
    repo.run_shell("rm -r code/.worktrees/away").assert_success();
    repo.run_internos("worktree remove --force away").assert_success();
    repo.run_internos("worktree restore away").assert_success();
    assert_eq!(missing_worktree.read("a"), "staged\n");
}

#[test]
fn prune_keeps_worktree_when_status_check_fails() {
    let repo = create_project();
    let worktree = repo.create_landed_worktree("w");
    repo.write(".git/worktrees/w/index", "DIRC damaged beyond any repair, and long enough");
    repo.assert_kept(&worktree, "unknown", "cannot check its files");
    repo.run_internos("worktree remove --force w").assert_exit_code(5);
}

#[test]
fn removal_aborts_when_worktree_changes_concurrently() {
    // Writing the backup ref runs this hook, between the checks and the deletion.
    let concurrent_changes = [
        (
            "unmerged",
            "git update-ref refs/heads/feat/w $(git commit-tree -p feat/w -m late $(git hash-object -t tree -w /dev/null))",
        ),
        ("locked", "git worktree unlock code/.worktrees/w && git worktree lock code/.worktrees/w"),
        ("busy", "touch .git/worktrees/w/BISECT_LOG"),
        ("dirty", "for aside in code/.worktrees/.internos-*; do echo late >>$aside/a; done"),
        ("dirty", "for aside in code/.worktrees/.internos-*; do echo late >$aside/new; done"),
        ("dirty", "for aside in code/.worktrees/.internos-*; do git init -q $aside/node_modules/n; done"),
    ];
    for (verdict, script) in concurrent_changes {
        let repo = create_project();
        let worktree = repo.create_landed_worktree("w");
        let hook =
            format!("#!/bin/sh\n[ $1 = committed ] && grep -q trash && rm $0 && unset GIT_DIR && {script}\nexit 0\n");
        repo.write_script(".git/hooks/reference-transaction", &hook);
        let outcome =
            repo.run_internos("worktree prune --yes --json").assert_success().assert_contains("changed during removal");
        assert_eq!(
            [&outcome.parse_json()[0]["action"], &outcome.parse_json()[0]["verdict"]],
            ["keep", verdict],
            "{script}"
        );
        assert_eq!(repo.exists(".git/worktrees/w/locked"), verdict == "locked", "{script}");
        assert!(worktree.exists("w.txt") && repo.run_git("for-each-ref refs/internos").is_empty(), "{script}");
        assert_ne!(repo.get_worktree_status("w")["verdict"], "landed");
    }
}

#[test]
fn prune_reports_and_preserves_stashes() {
    let repo = create_project();
    let worktree = repo.create_landed_worktree("w");
    worktree.run_shell("echo idea >a; git stash -q").assert_success();
    let stashes = repo.run_git("stash list --format=%H");
    repo.run_internos("worktree prune --yes").assert_success().assert_contains("`git stash list` keeps 1");
    assert_eq!(repo.run_git("stash list --format=%H"), stashes);
}

#[test]
fn read_only_commands_do_not_write_or_lock_index() {
    let repo = create_project();
    let worktree = repo.create_landed_worktree("w");
    worktree.run_shell("touch a b").assert_success();
    let read_mtimes =
        || ["", "index"].map(|name| repo.join(".git/worktrees/w").join(name).metadata().unwrap().modified().unwrap());
    let mtimes_before = read_mtimes();
    for command in ["list", "prune", "ledger"] {
        repo.run_internos(&format!("worktree {command}")).assert_success();
    }
    assert_eq!(read_mtimes(), mtimes_before);
}

#[cfg(target_os = "linux")]
#[test]
fn prune_keeps_worktree_that_contains_mount_point() {
    let repo = create_project();
    repo.create_landed_worktree("w").create_dir("node_modules");
    repo.with_root_dir().write("shared/package", "x");
    repo.run_in_mount_namespace(
        "mount --bind ../shared code/.worktrees/w/node_modules; git internos worktree prune --yes",
    )
    .assert_success()
    .assert_contains("is mounted at");
    assert_eq!(repo.with_root_dir().read("shared/package"), "x");
}

#[test]
fn prune_keeps_worktree_when_session_has_open_tasks() {
    let repo = create_project();
    let worktree = repo.create_landed_worktree("w");
    let format_session = |next_tasks: &str| {
        format!(
            "---\nid: 001-repo\ncard: \"001\"\nworktree: {}\n---\n\n## Current focus\n\n### Next\n{next_tasks}",
            worktree.as_str()
        )
    };
    repo.with_root_dir().write("home/.work/sessions/001-repo.md", format_session("- [ ] document it\n"));
    repo.assert_kept(&worktree, "busy", "the session 001-repo has 1 open task");
    repo.with_root_dir().write("home/.work/sessions/001-repo.md", format_session(""));
    repo.assert_pruned(&worktree, "merge");
}

#[test]
fn prune_prints_repair_command_when_project_has_moved() {
    let repo = create_project();
    repo.create_landed_worktree("w");
    repo.with_root_dir().run_shell("mv repo moved").assert_success();
    let repo = repo.with_root_dir().with_dir("moved");
    let worktree = repo.with_dir("code/.worktrees/w");
    let repair_command = format!("worktree repair {}", worktree.as_str());
    repo.run_internos("worktree prune --yes").assert_success().assert_contains(&repair_command);
    repo.run_internos("worktree remove --force w").assert_exit_code(5);
    repo.run_internos(&repair_command).assert_success();
    repo.assert_pruned(&worktree, "merge");
}

#[test]
fn list_detects_changes_when_untracked_cache_is_populated() {
    let repo = create_project();
    repo.commit_file("dir/file", "x\n");
    let changes = [
        "touch -r dir ../time; echo x >dir/new; touch -r ../time dir",
        "git rm -q --cached dir/file; git commit -qm forget",
        "echo y >dir/file",
    ];
    let worktrees = [0, 1, 2].map(|index| repo.create_worktree(&format!("w{index}")));
    // Only directories that have been unmodified for one to two seconds are cached.
    std::thread::sleep(std::time::Duration::from_millis(2100));
    repo.run_internos("worktree list").assert_success();
    assert_eq!(repo.with_dir(".git/internos/cache/listings").read_files().len(), 3);
    for (index, (worktree, change)) in worktrees.iter().zip(changes).enumerate() {
        worktree.run_shell(change).assert_success();
        assert_eq!(repo.get_worktree_status(&format!("w{index}"))["dirty"], true, "{change}");
    }
}
