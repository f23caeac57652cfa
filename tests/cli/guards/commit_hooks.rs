//! Hooks that run during a commit of state files neither roll back a write nor deadlock.

use super::{assert_no_temporary_files, create_in_tree_project};
use crate::sandbox::{TestEnvironment, create_in_tree_repo};

/// Installs a pre-commit hook that stashes unstaged changes while `script` runs, as the pre-commit framework does.
fn install_stashing_hook(repo: &TestEnvironment, script: &str) {
    let hook = format!(
        r#"#!/bin/sh
patch=$HOME/unstaged.patch
git diff --binary >"$patch"
[ ! -s "$patch" ] || git checkout -q -- .
{script}
[ ! -s "$patch" ] || git apply "$patch" || {{ git checkout -q -- . && git apply "$patch"; }}
"#
    );
    repo.write_script(".git/hooks/pre-commit", &hook);
}

/// Returns two pairs of a repository and its home: one with in-tree state, and one with a state branch.
fn create_both_layouts() -> [(TestEnvironment, TestEnvironment); 2] {
    let (in_tree_repo, code_repo) = (create_in_tree_project(), create_in_tree_repo());
    let home = code_repo.with_dir(
        code_repo.run_internos("init --state-branch state --json").assert_success().parse_json()["home"]
            .as_str()
            .unwrap(),
    );
    code_repo.run_shell("git internos workstream create auth; git internos workstream create docs").assert_success();
    home.commit_all();
    [(in_tree_repo.clone(), in_tree_repo), (code_repo, home)]
}

#[test]
fn unlocked_write_is_preserved_during_stashing_hook() {
    for (repo, home) in create_both_layouts() {
        install_stashing_hook(&repo, "echo SECOND >>workstreams/docs/MEMORY.md");
        home.run_shell("echo FIRST >>workstreams/docs/MEMORY.md").assert_success();
        repo.run_internos("checkpoint --workstream auth --commit").assert_success().assert_contains("Committed");
        assert!(home.read("workstreams/docs/MEMORY.md").ends_with("FIRST\nSECOND\n"));
        assert_eq!(home.run_git("status --porcelain"), " M workstreams/docs/MEMORY.md");
        assert_eq!(home.run_git("ls-files -t workstreams/docs/MEMORY.md"), "H workstreams/docs/MEMORY.md");
        assert_no_temporary_files(&repo, "");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn concurrent_write_blocks_until_commit_finishes() {
    for (repo, home) in create_both_layouts() {
        // The hook ends with a rollback, once the writer has either finished or is blocked on the lock.
        let hook = r#"#!/bin/sh
            touch ~/in-hook
            inode=$(stat -c %i "$(git rev-parse --git-common-dir)")
            until [ -e ~/written ] || grep -q -- "-> FLOCK.*:$inode " /proc/locks; do sleep 0.01; done
            git checkout -q -- ."#;
        repo.write_script(".git/hooks/pre-commit", hook);
        let script = "git internos checkpoint --workstream auth --commit & commit=$!
            until [ -e ~/in-hook ]; do kill -0 $commit; sleep 0.01; done
            git internos decide KEEP --why x --workstream docs; touch ~/written; wait $commit";
        repo.run_shell(script).assert_success();
        assert!(home.read("workstreams/docs/DECISIONS.md").contains("KEEP"));
    }
}

#[test]
fn hook_can_write_state_but_cannot_commit() {
    for (repo, home) in create_both_layouts() {
        let hook = "#!/bin/sh\ngit internos decide FROM-HOOK --why x --workstream docs && git internos task add Hook";
        repo.write_script(".git/hooks/pre-commit", hook);
        repo.write_script(".git/hooks/post-commit", "#!/bin/sh\ngit internos task add Nested --commit 2>~/nested");
        repo.run_internos("checkpoint --workstream auth --commit").assert_success();
        repo.run_internos("workstream archive auth --commit").assert_success();
        assert_eq!(home.read("workstreams/docs/DECISIONS.md").matches("— FROM-HOOK").count(), 2);
        assert!(repo.with_root_dir().read("home/nested").contains("omit --commit"));
    }
}

#[test]
fn failed_commit_preserves_unrelated_changes() {
    let repo = create_in_tree_project();
    repo.run_shell(
        "echo staged >README.md; git add README.md; echo newer >README.md; git internos workstream archive docs",
    )
    .assert_success();
    repo.run_internos("checkpoint --workstream auth").assert_success();
    let status_before = repo.run_git("status --porcelain");
    install_stashing_hook(&repo, "exit 1");
    repo.run_internos("checkpoint --workstream auth --commit").assert_exit_code(1);
    assert_eq!(repo.run_git("status --porcelain"), status_before);
    assert_eq!([repo.read("README.md"), repo.with_root_dir().read("home/unstaged.patch")], ["newer\n", ""]);
    assert_no_temporary_files(&repo, "");
}

#[test]
#[cfg(target_os = "linux")]
fn write_to_former_home_is_refused_during_migration() {
    let repo = create_in_tree_project();
    // The hook pauses the move until the writer has either finished or is blocked on the home lock.
    let hook = r#"#!/bin/sh
        touch ~/in-hook
        inode=$(stat -c %i "$(git rev-parse --git-common-dir)")
        until [ -e ~/written ] || grep -q -- "-> FLOCK.*:$inode " /proc/locks; do sleep 0.01; done"#;
    repo.write_script(".git/hooks/reference-transaction", hook);
    let script = "git internos init --state-branch internos-state & init=$!
        until [ -e ~/in-hook ]; do kill -0 $init; sleep 0.01; done
        git internos task add Concurrent || echo status=$?; touch ~/written; wait $init";
    repo.run_shell(script).assert_success().assert_contains("status=5").assert_contains("they have moved to");
    assert!(!repo.read("TICK.md").contains("Concurrent"));
    repo.run_shell("git internos task add Concurrent; git internos task list")
        .assert_success()
        .assert_contains("TASK-002");
}
