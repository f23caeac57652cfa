//! A copied repository never changes its original, and a moved one keeps working.

use super::create_project;
use crate::sandbox::{TestEnvironment, create_default_repo};

/// Returns the checksum of each file in `repo` and in its git directory.
fn read_all_files(repo: &TestEnvironment) -> String {
    repo.run_shell("find . -type f -exec cksum {} + | sort").assert_success().trim_stdout().to_owned()
}

fn copy_repository(repo: &TestEnvironment) -> TestEnvironment {
    repo.run_shell("cp -a . ../copy").assert_success();
    repo.with_root_dir().with_dir("copy")
}

fn create_project_with_workstream() -> TestEnvironment {
    let repo = create_project();
    repo.commit_file("workstreams/.gitkeep", "");
    repo.run_internos("workstream create auth").assert_success();
    repo
}

#[test]
fn restore_in_copied_repo_does_not_modify_original() {
    let repo = create_project_with_workstream();
    repo.create_worktree("w --workstream auth").write(".env", "precious");
    repo.run_internos("worktree remove w").assert_success();
    let (copy, expected) = (copy_repository(&repo), read_all_files(&repo));
    let worktree = copy.with_dir(copy.run_internos("worktree restore w").assert_success().trim_stdout());
    assert_eq!(worktree.path, copy.join("code/.worktrees/w"));
    assert_eq!(
        worktree.run_internos("resolve").assert_success().trim_stdout(),
        copy.with_dir("workstreams/auth").as_str()
    );
    assert_eq!(read_all_files(&repo), expected);
}

#[test]
fn copied_repo_with_state_branch_modifies_only_own_worktrees() {
    let repo = create_default_repo();
    repo.run_shell(
        "git internos init; git internos start auth; git internos start billing; git internos worktree remove auth",
    )
    .assert_success();
    let (copy, expected) = (copy_repository(&repo), read_all_files(&repo));
    let worktree = copy.with_dir(copy.run_internos("worktree restore auth").assert_success().trim_stdout());
    assert!(worktree.run_internos("resolve").assert_success().trim_stdout().starts_with(copy.as_str()));
    copy.run_shell("git internos worktree repair; git internos worktree remove billing").assert_success();
    assert_eq!(read_all_files(&repo), expected);
}

#[test]
fn commands_and_repair_in_copied_repo_do_not_modify_original() {
    let repo = create_project();
    repo.create_landed_worktree("w");
    repo.create_worktree("unmerged").commit_file("work", "x\n");
    repo.run_git("worktree add -q -b outside ../outside");
    let (copy, expected) = (copy_repository(&repo), (read_all_files(&repo), repo.with_root_dir().read("outside/.git")));
    let worktree = copy.with_dir("code/.worktrees/w");
    copy.run_internos("worktree list --all").assert_success().assert_contains("missing");
    copy.run_internos("worktree remove --force w").assert_exit_code(5);
    copy.run_internos("worktree land unmerged").assert_exit_code(5);
    copy.run_internos("setup claude").assert_success();
    copy.run_internos("doctor")
        .assert_success()
        .assert_contains("internos worktree repair")
        .assert_not_contains("git worktree");
    worktree.run_internos("workstream create auth").assert_exit_code(5).assert_contains("is a copy of the worktree");
    copy.run_internos(&format!("worktree repair {}", repo.with_dir("code/.worktrees/w").as_str())).assert_exit_code(5);

    let plan = copy.run_internos("worktree prune --yes --json").assert_success().parse_json();
    let reasons = plan[1]["reasons"][0].as_str().unwrap();
    copy.with_root_dir()
        .run_shell(reasons.split('`').nth(1).unwrap())
        .assert_success()
        .assert_contains(worktree.as_str());
    assert_eq!(worktree.run_git("rev-parse --absolute-git-dir"), copy.with_dir(".git/worktrees/w").as_str());
    copy.assert_pruned(&worktree, "merge");
    copy.run_internos("worktree remove --force outside").assert_success();
    assert_eq!(
        copy.run_internos("worktree restore outside").assert_success().trim_stdout(),
        copy.with_dir("code/.worktrees/outside").as_str()
    );
    assert_eq!((read_all_files(&repo), repo.with_root_dir().read("outside/.git")), expected);
}

#[test]
fn repair_finds_worktrees_when_repo_has_moved() {
    let repo = create_project();
    repo.create_worktree("w");
    repo.run_shell("for path in nested/inside ../outside ../renamed; do git worktree add -q $path; done")
        .assert_success();
    repo.with_root_dir().run_shell("mv repo moved; mv renamed elsewhere").assert_success();
    let moved_repo = repo.with_root_dir().with_dir("moved");
    assert_eq!(
        moved_repo.run_internos("worktree repair --json").assert_success().parse_json().as_array().unwrap().len(),
        3
    );
    moved_repo.run_internos("worktree repair ../elsewhere").assert_success();
    moved_repo.run_internos("worktree list --all").assert_success().assert_not_contains("missing");
    moved_repo.run_internos("worktree repair").assert_success().assert_contains("No worktree to repair");
}

#[test]
fn copied_bare_layout_does_not_write_to_original_home() {
    let repo = create_project_with_workstream();
    let root = repo.with_root_dir();
    root.run_shell("git clone -q --bare repo original/.bare; echo 'gitdir: .bare' >original/.git; git -C original worktree add -q main; cp -a original copy").assert_success();
    let (copy, expected) = (root.with_dir("copy"), root.with_dir("original").read_files());
    copy.run_internos("workstream create billing").assert_exit_code(5).assert_contains("internos worktree repair");
    copy.run_internos("worktree repair").assert_success();
    copy.run_internos("workstream create billing").assert_success();
    assert_eq!(root.with_dir("original").read_files(), expected);
}

/// Kills `command` at each of its renames, and then recovers in a copy and in the moved original.
#[cfg(target_os = "linux")]
#[test]
fn journals_are_recovered_after_repo_copy_or_move() {
    let create_script = "git internos worktree create w --workstream auth; echo precious >code/.worktrees/w/.env";
    for (setup, command) in [
        (String::new(), "create w --workstream auth"),
        (create_script.to_owned(), "remove w"),
        (format!("{create_script}; git internos worktree remove w"), "restore w"),
    ] {
        for call_index in 1.. {
            let repo = create_project_with_workstream();
            repo.run_shell(&setup).assert_success();
            let calls = "?rename,?renameat,renameat2";
            let strace = format!("strace -b execve -o /dev/null -e inject={calls}:signal=KILL:when={call_index}");
            if repo.run_shell(&format!("{strace} git-internos worktree {command}")).exit_code == 0 {
                assert!(call_index > 1, "{command} was never killed");
                break;
            }
            let assert_recovers = |repo: &TestEnvironment| {
                repo.run_internos("worktree list").assert_success().assert_not_contains("cannot recover");
                repo.run_internos("worktree repair").assert_success();
                let worktree = repo.with_dir("code/.worktrees/w");
                if !worktree.exists("") {
                    repo.run_internos(if setup.is_empty() { "worktree create w" } else { "worktree restore w" })
                        .assert_success();
                }
                assert_eq!(
                    worktree.run_git("rev-parse --absolute-git-dir"),
                    repo.with_dir(".git/worktrees/w").as_str()
                );
                assert_eq!(worktree.run_git("status --porcelain"), "", "{command} #{call_index}");
                assert_eq!(worktree.exists(".env"), !setup.is_empty(), "{command} #{call_index}");
                assert!(!repo.exists(".git/worktrees/w/locked"), "{command} #{call_index}");
            };
            let (copy, expected) = (copy_repository(&repo), read_all_files(&repo));
            assert_recovers(&copy);
            assert_eq!(read_all_files(&repo), expected, "{command} #{call_index}");
            repo.with_root_dir().run_shell("mv repo moved").assert_success();
            assert_recovers(&repo.with_root_dir().with_dir("moved"));
        }
    }
}
