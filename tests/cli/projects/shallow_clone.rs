//! A clone that does not fetch every branch never creates a second, unrelated state branch.

use super::default_home::assert_no_home;
use super::get_json_column;
use crate::sandbox::{STATE_HOME, TestEnvironment, create_default_repo};

fn create_clone(source: &TestEnvironment, options: &str) -> TestEnvironment {
    source
        .with_root_dir()
        .run_shell(&format!("rm -rf clone; git clone -q {options} 'file://{}' clone", source.as_str()))
        .assert_success();
    source.with_root_dir().with_dir("clone")
}

#[test]
fn write_fetches_remote_state_branch_with_any_name() {
    for branch in ["internos-state", "team/state"] {
        let source = create_default_repo();
        source.commit_file("second", "");
        source
            .run_shell(&format!("git internos init --state-branch {branch}; git internos task add Shared --commit"))
            .assert_success();
        source.run_git("config uploadpack.allowFilter true");
        for options in [
            "--depth 1",
            "--single-branch",
            "--depth 1 --bare",
            "--single-branch --filter=blob:none",
            "--filter=blob:none",
            "--filter=tree:0",
        ] {
            let clone = create_clone(&source, options);
            let commit_count = clone.run_git("rev-list --count main");
            clone
                .run_internos("task add Local --commit")
                .assert_success()
                .assert_contains("Checked out the project's files");
            assert_eq!(get_json_column(&clone, "task list", "title"), ["Shared", "Local"], "{options}");
            assert_eq!(clone.run_git("rev-list --count main"), commit_count);
            clone.run_git(&format!("push -q origin {branch}:refs/scratch/pushed --force"));
        }
    }
}

#[test]
fn read_fetches_and_reports_remote_state_branch() {
    let source = create_default_repo();
    source.run_internos("task add Shared --commit").assert_success();
    let clone = create_clone(&source, "--depth 1");
    clone
        .run_internos("task list")
        .assert_success()
        .assert_contains("Shared")
        .assert_contains("Checked out the project's files");
    source.run_internos("task add Later --commit").assert_success();
    clone.with_dir(STATE_HOME).run_git("pull -q");
    assert_eq!(get_json_column(&clone, "task list", "title"), ["Shared", "Later"]);
}

#[test]
fn write_creates_state_branch_when_remote_has_none() {
    let clone = create_clone(&create_default_repo(), "--depth 1");
    clone.run_internos("task add First").assert_success().assert_contains("Created the branch internos-state");
}

#[test]
fn write_is_refused_when_remote_default_branch_has_state() {
    let source = create_default_repo();
    source.run_shell("git branch old; git internos init --in-tree").assert_success();
    source.commit_all();
    let clone = create_clone(&source, "--depth 1 --branch old");
    clone.run_internos("task add Local").assert_exit_code(5).assert_contains("has state files that this clone lacks");
    assert_no_home(&clone);
}

#[test]
fn write_requires_explicit_state_branch_when_remote_is_unreachable() {
    let clone = create_clone(&create_default_repo(), "--depth 1");
    clone.run_git("remote set-url origin ../missing");
    for command in ["init", "init --in-tree", "task add a", "start a", "workstream create a", "setup claude"] {
        clone
            .run_internos(command)
            .assert_exit_code(5)
            .assert_contains("cannot check `origin`")
            .assert_contains("init --state-branch internos-state");
        assert_no_home(&clone);
        assert_eq!(clone.run_git("status --porcelain --ignored"), "");
    }
    clone.run_internos("task list").assert_success().assert_contains("cannot check `origin`");
    clone.run_internos("init --state-branch internos-state").assert_success().assert_contains("cannot check `origin`");
    clone.run_internos("task add a").assert_success();
}

#[test]
fn remote_query_times_out_and_disables_prompts() {
    let clone = create_clone(&create_default_repo(), "--depth 1");
    clone.with_root_dir().write_script("bin/git-remote-silent", "#!/bin/sh\nenv >\"$HOME/env\"\nexec sleep 600\n");
    clone.run_shell("git remote set-url origin silent::repo; git config internos.remoteTimeout 3").assert_success();
    clone.run_internos("task add a").assert_exit_code(5).assert_contains("timed out after 3 s");
    assert!(clone.with_root_dir().read("home/env").contains("GIT_TERMINAL_PROMPT=0"));
    assert_no_home(&clone);
}

#[test]
fn read_skips_remote_query_when_state_is_in_tree() {
    let source = create_default_repo();
    source.run_shell("git internos init --in-tree; git internos task add Shared").assert_success();
    source.commit_all();
    let clone = create_clone(&source, "--depth 1");
    clone.run_git("remote set-url origin ../missing");
    clone.run_internos("task list").assert_success().assert_contains("Shared").assert_not_contains("cannot check");
}

#[test]
fn in_tree_setting_applies_only_to_new_projects() {
    let source = create_default_repo();
    let clone = create_clone(&source, "--depth 1");
    source.run_git("config --global internos.inTree true");
    clone.run_internos("task add First").assert_success();
    assert!(clone.exists("TICK.md"));
    assert_no_home(&clone);
    source
        .run_shell("git internos init --state-branch internos-state; git internos task add Shared --commit")
        .assert_success();
    for command in ["task add Local", "init", "task list"] {
        let clone = create_clone(&source, "--depth 1");
        clone.run_internos(command).assert_success();
        assert_eq!(get_json_column(&clone, "task list", "title")[0], "Shared", "{command}");
        assert!(!clone.exists("TICK.md"), "{command}");
    }
}

#[test]
fn added_refspec_is_reported_and_tolerates_deleted_remote_branch() {
    let source = create_default_repo();
    source.run_internos("task add Shared --commit").assert_success();
    let clone = create_clone(&source, "--single-branch");
    clone.run_internos("task list").assert_success().assert_contains("to remote.origin.fetch");
    source.run_git("branch -m internos-state renamed");
    source.commit_file("later", "");
    clone.run_git("pull -q");
    assert!(clone.exists("later"));
}

#[test]
fn doctor_and_board_report_state_branches_without_merge_base() {
    let source = create_default_repo();
    let clone = create_clone(&source, "");
    source
        .with_env("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        .run_internos("workstream create theirs")
        .assert_success();
    source.with_dir(STATE_HOME).commit_all();
    clone.run_internos("task add Local --commit").assert_success();
    clone.run_git("fetch -q");
    let merge = "merge --allow-unrelated-histories origin/internos-state";
    clone
        .run_shell("git internos doctor; true")
        .assert_success()
        .assert_contains("no merge base")
        .assert_contains(merge);
    clone.run_internos("").assert_success().assert_contains("no merge base");
    clone.with_dir(STATE_HOME).run_git(&format!("{merge} --no-edit"));
    clone.run_shell("git internos doctor; git internos").assert_success().assert_not_contains("no merge base");
}

#[test]
fn failed_query_warns_on_every_read_until_next_fetch() {
    let source = create_default_repo();
    let clone = create_clone(&source, "--depth 1");
    let url = clone.run_git("remote get-url origin");
    clone.run_git("remote set-url origin ../missing");
    for _ in 0..2 {
        clone.run_internos("task list").assert_success().assert_contains("cannot check `origin`");
    }
    clone.run_shell(&format!("git remote set-url origin '{url}'; git fetch")).assert_success();
    clone.run_internos("task list").assert_success().assert_not_contains("cannot check");
    source.run_internos("task add Shared --commit").assert_success();
    clone.run_git("fetch -q");
    clone.run_internos("task list").assert_success().assert_contains("Shared");
}

#[test]
fn fork_uses_state_branch_of_target_remote() {
    let source = create_default_repo();
    source.run_git("clone -q --bare . ../fork.git");
    source.run_internos("task add Shared --commit").assert_success();
    for (clone_options, remote_options) in [("", ""), ("--depth 1", "-t main")] {
        let clone = create_clone(&source.with_root_dir().with_dir("fork.git"), clone_options);
        clone.run_git(&format!("remote add -f {remote_options} upstream '{}'", source.as_str()));
        clone.run_git("config internos.target upstream/main");
        clone.run_internos("task add Local").assert_success();
        assert_eq!(get_json_column(&clone, "task list", "title"), ["Shared", "Local"]);
        assert_eq!(clone.run_git("config branch.internos-state.remote"), "upstream");
    }
}
