//! Repair of the `git internos` hooks after a hook manager or Git LFS replaces them.

use super::{create_project, create_project_with_hooks};
use crate::sandbox::{TestEnvironment, create_in_tree_repo};

const HOOK_PATH: &str = ".git/hooks/pre-commit";
/// A script that simulates lefthook: it renames a foreign hook to `.old`, and fails if that name is in use.
const RENAME_AND_WRITE: &str = "h=.git/hooks/pre-commit; o=$h.ol; [ ! -e ${o}d ] && mv $h ${o}d && cp ../manager $h";
const OVERWRITE: &str = "cat ../manager >.git/hooks/pre-commit";

/// Writes a hook manager's script that runs `rewrite_script` if `REWRITE` is set, and exits with `STATUS`.
fn write_manager(repo: &TestEnvironment, rewrite_script: &str) {
    let filler = "# filler\n".repeat(2000);
    let script = format!(
        "#!/bin/sh\necho manager\n[ -z \"$REWRITE\" ] || {{ {rewrite_script}; }} || echo rewrite failed\nexit ${{STATUS:-0}}\n{filler}exit 9\n"
    );
    repo.with_root_dir().write_script("manager", &script);
}

fn claim_readme_as_other(repo: &TestEnvironment) {
    repo.with_env("INTERN_SESSION_ID", "other").run_internos("claim README.md --as other").assert_success();
    repo.write("README.md", "edited\n");
}

#[track_caller]
fn assert_claim_enforced(repo: &TestEnvironment) {
    let output = repo
        .try_run_git("commit -qam edit")
        .assert_exit_code(1)
        .assert_contains("is claimed by other")
        .assert_not_contains("rewrite failed");
    assert_eq!(output.stderr.matches("manager\n").count(), 1, "{}", *output);
}

#[test]
fn hook_replaced_while_it_runs_is_restored() {
    for rewrite_script in [RENAME_AND_WRITE, OVERWRITE] {
        let repo = create_in_tree_repo();
        write_manager(&repo, rewrite_script);
        repo.run_shell(&format!("cp ../manager {HOOK_PATH}; git internos hooks install")).assert_success();
        claim_readme_as_other(&repo);
        let rewrite_env = repo.with_env("REWRITE", "1");
        assert_claim_enforced(&rewrite_env);
        rewrite_env
            .with_env("STATUS", "3")
            .try_run_git("commit -qam edit")
            .assert_exit_code(1)
            .assert_not_contains("is claimed");
        assert_claim_enforced(&rewrite_env);
        assert_claim_enforced(&repo);
        repo.run_internos("hooks uninstall").assert_success();
        assert_eq!(repo.read(HOOK_PATH), repo.read("../manager"));
    }
}

#[test]
fn hook_replaced_between_commits_is_restored_by_a_claim() {
    for rewrite_script in [RENAME_AND_WRITE, OVERWRITE] {
        let repo = create_project_with_hooks();
        write_manager(&repo, rewrite_script);
        repo.run_shell(rewrite_script).assert_success();
        claim_readme_as_other(&repo);
        assert_claim_enforced(&repo);
    }
}

#[test]
fn hook_is_restored_before_commit_when_lefthook_installs_after_claim() {
    let repo = create_in_tree_repo();
    repo.commit_file("lefthook.yml", "");
    repo.run_internos("hooks install").assert_success();
    repo.write_script(HOOK_PATH, &(repo.read(HOOK_PATH) + "echo added line\n"));
    write_manager(&repo, RENAME_AND_WRITE);
    claim_readme_as_other(&repo);
    for _ in 0..2 {
        repo.run_shell(RENAME_AND_WRITE).assert_success();
        assert_claim_enforced(&repo);
    }
    // Refresh the index first, so that git commits without writing the index.
    repo.run_shell(&format!(
        "touch -t 202001010000 README.md lefthook.yml; git add -A; git write-tree; {RENAME_AND_WRITE}"
    ))
    .assert_success();
    repo.try_run_git("commit -qm edit").assert_exit_code(1).assert_contains("is claimed by other");
    assert!(repo.read(HOOK_PATH).ends_with("echo added line\n"));
    repo.run_internos("hooks uninstall").assert_success();
    assert!(!repo.exists(".git/hooks/post-index-change") && !repo.exists(".git/hooks/commit-msg"));
}

#[test]
fn repair_skips_deleted_uninstalled_and_wrapped_hooks() {
    let wrapper = "#!/bin/sh\nexec \"$0.local\"\n";
    for setup in [
        format!("rm {HOOK_PATH}"),
        "git internos hooks uninstall; cp ../wrapper .git/hooks/pre-commit".to_owned(),
        format!("mv {HOOK_PATH} {HOOK_PATH}.local; cp ../wrapper {HOOK_PATH}"),
    ] {
        let repo = create_project_with_hooks();
        repo.with_root_dir().write_script("wrapper", wrapper);
        repo.run_shell(&setup).assert_success();
        repo.run_internos("claim README.md").assert_success();
        assert_eq!(
            repo.exists(HOOK_PATH).then(|| repo.read(HOOK_PATH)).as_deref(),
            setup.contains("wrapper").then_some(wrapper)
        );
    }
}

#[test]
fn shim_of_the_first_release_is_upgraded_without_a_note() {
    let repo = create_in_tree_repo();
    for event in ["pre-commit", "pre-merge-commit", "post-checkout"] {
        let shim = include_str!("../../fixtures/shim-v1.sh").replace("@EVENT@", event).replace("@BINARY@", "''");
        repo.write_script(&format!(".git/hooks/{event}"), &shim);
    }
    repo.run_internos("hooks install").assert_success().assert_contains("Wrote").assert_not_contains("Note");
    assert!(repo.read(HOOK_PATH).contains("--repair"));
}

#[test]
fn git_lfs_installs_before_and_after_hooks_install() {
    for first_command in ["git lfs install --local", "true"] {
        let repo = create_project();
        repo.run_shell(&format!(
            "{first_command}; git internos hooks install; git lfs install --local; git internos claim a.rs"
        ))
        .assert_success();
        repo.run_shell("git lfs install --local; git lfs update; git internos hooks status").assert_success();
        repo.run_internos("worktree create w --workstream auth").assert_success().assert_contains("Fix login");
        repo.run_internos("hooks uninstall").assert_success();
        assert!(repo.read(".git/hooks/post-checkout").ends_with("git lfs post-checkout \"$@\"\n"));
    }
}

#[test]
fn git_lfs_cannot_overwrite_added_lines_once_the_hook_has_run() {
    let (repo, hook) = (create_project_with_hooks(), ".git/hooks/post-checkout");
    repo.write_script(hook, &(repo.read(hook) + "echo added line\n"));
    repo.try_run_git("switch -qc topic").assert_success().assert_contains("added line");
    repo.try_run_git("lfs install --local").assert_exit_code(2);
    assert!(repo.read(hook).ends_with("echo added line\n"));
}

#[test]
fn existing_lefthook_backup_does_not_block_lefthook_install() {
    let (repo, backup) = (create_in_tree_repo(), ".git/hooks/pre-commit.old");
    repo.write(backup, "earlier hook\n");
    repo.write_script(HOOK_PATH, "#!/bin/sh\ncall_lefthook() { :; }\n");
    repo.run_internos("hooks install").assert_success();
    assert!(!repo.exists(backup));
    repo.run_internos("hooks uninstall").assert_success();
    assert_eq!(repo.read(backup), "earlier hook\n");
}
