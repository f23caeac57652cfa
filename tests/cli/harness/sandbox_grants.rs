//! The sandbox write grants, tested in a mount namespace in which everything else is read-only.

use crate::sandbox::{TestEnvironment, create_default_repo, create_in_tree_repo};

const SANDBOX_SCRIPT: &str = r#"
root=$1 script=$2; shift 2
mount --bind "$root" "$root"
for path; do [ ! -e "$path" ] || mount --bind "$path" "$path"; done
mount -o remount,bind,ro "$root"
cd "$PWD"
exec sh -exc "$script"
"#;

/// Runs `script` in `worktree` with the write access that `setup` grants. Returns false if mount namespaces are
/// unavailable.
fn run_sandboxed(worktree: &TestEnvironment, script: &str) -> bool {
    if worktree.run_shell("unshare -rm true").exit_code != 0 {
        return false;
    }
    worktree.run_internos("setup claude").assert_success();
    let settings: serde_json::Value = serde_json::from_str(&worktree.read(".claude/settings.local.json")).unwrap();
    let grants = settings["sandbox"]["filesystem"]["allowWrite"].as_array().unwrap();
    let root = worktree.with_root_dir();
    let args = ["-rm", "sh", "-ec", SANDBOX_SCRIPT, "sh", root.as_str(), script, worktree.as_str()];
    worktree.run("unshare", args.into_iter().chain(grants.iter().filter_map(|path| path.as_str()))).assert_success();
    true
}

#[test]
fn grants_allow_task_changes_with_state_branch() {
    let home = create_in_tree_repo();
    home.run_internos("init --state-branch state").assert_success();
    let worktree = home.with_dir(home.run_internos("start login").assert_success().trim_stdout());
    let script = "
        for path in ../../../README.md ../state/.git ../state/.husky ../../../.git/internos-worktrees/pending/new; do
            if touch $path; then exit 1; fi
        done
        git internos task add Confined; git internos worktree list";
    if run_sandboxed(&worktree, script) {
        home.run_internos("task list").assert_success().assert_contains("Confined");
    }
}

#[test]
fn grants_suffice_when_other_paths_are_read_only() {
    let script = "
        for path in ../../../README.md ../../../.git/config ../../../.git/hooks/new ~/new; do
            if touch $path; then exit 1; fi
        done
        git internos register worker; git internos claim a.rs; git internos send worker hello; git internos inbox
        git internos status --next Sandboxed; git internos decide Title --why Reason; git internos checkpoint -m Saved
        git internos handoff create --objective Review --success Read
        git internos thread new review; git internos thread append review --role user --title Hi --body Text --next 'Read -> @coder'
        git internos task add Confined; git internos task claim TASK-002; git internos task list; git internos recall";
    for home in [create_in_tree_repo(), create_default_repo()] {
        let worktree = home.with_dir(home.run_internos("start login").assert_success().trim_stdout());
        home.run_internos("init").assert_success();
        if run_sandboxed(&worktree, script) {
            home.run_internos("status --workstream login").assert_success().assert_contains("Sandboxed");
            home.run_internos("task list").assert_success().assert_contains("Confined").assert_contains("@worker");
        }
    }
}

#[test]
fn home_pointer_is_ignored_when_worktree_is_unregistered() {
    let home = create_in_tree_repo();
    home.run_internos("workstream create auth").assert_success();
    let other_repo = home.init_repo(".git/internos/other");
    other_repo.write(".git/gitdir", format!("{}/.git\n", other_repo.as_str()));
    other_repo.write(".git/internos-home", "");
    other_repo.create_dir("workstreams/theirs");
    home.write(".git/internos/state-branch", format!("main\n{}/.git\n", other_repo.as_str()));
    home.run_internos("workstream list").assert_success().assert_contains("auth").assert_not_contains("theirs");
}
