//! `init --state-branch`.

use super::{create_repo_with_workstream, get_json_column};
use crate::sandbox::{TestEnvironment, create_default_repo, create_in_tree_sandbox};

const HOME: &str = "code/.worktrees/team-state";

fn init_state_branch(repo: TestEnvironment) -> TestEnvironment {
    repo.run_internos("init --state-branch team/state")
        .assert_success()
        .assert_contains("git push -u origin team/state");
    repo.run_internos("workstream create api --thread-id discord:1").assert_success();
    repo.run_internos("checkpoint --workstream api --phase build --commit").assert_success();
    repo
}

#[test]
fn checkpoint_commits_only_to_state_branch() {
    let repo = init_state_branch(create_default_repo());
    repo.run_git("worktree add -q -b feat/x ../tree");
    let worktree = repo.with_dir("../tree");
    worktree.run_internos("workstream bind api").assert_success();
    worktree.run_internos("checkpoint -m more --commit").assert_success();
    assert_eq!(
        worktree.run_internos("resolve").assert_success().trim_stdout(),
        repo.with_dir(HOME).with_dir("workstreams/api").as_str()
    );
    assert_eq!(repo.run_git("rev-list --count main feat/x"), "1");
    assert_eq!(repo.run_git("log -1 --format=%s team/state"), "chore(internos): api: more");
    for cwd in [&repo, &worktree, &repo.with_dir(HOME)] {
        assert_eq!(cwd.run_git("status --porcelain"), "");
        cwd.run_internos("init --state-branch team/state").assert_success().assert_contains("Nothing to write");
    }
    repo.run_internos("init --state-branch second").assert_exit_code(5).assert_contains("are already on");
    repo.with_dir(HOME).run_git("switch -qc stray");
    worktree.run_internos("checkpoint --commit").assert_exit_code(5).assert_contains("expected the state branch");
}

#[test]
fn new_clone_discovers_state_branch() {
    let root = init_state_branch(create_default_repo()).with_root_dir();
    for (index, command) in
        ["init", "status --thread-id discord:1", "workstream list", "workstream create new"].iter().enumerate()
    {
        root.run_git(&format!("clone -q repo clone{index}"));
        let clone = root.with_dir(format!("clone{index}"));
        clone.run_internos(command).assert_success();
        assert!(clone.with_dir(HOME).read("workstreams/api/STATUS.md").contains("Phase: build"));
        assert_eq!(clone.run_git("status --porcelain"), "");
        assert_eq!(clone.run_git("rev-parse --abbrev-ref team/state@{u}"), "origin/team/state");
    }
    root.run_git("clone -q --bare repo bare.git");
    root.with_dir("bare.git").run_internos("status --workstream api").assert_success().assert_contains("Phase: build");
    root.run_git("clone -q -b team/state repo only-state");
    let state_clone = root.with_dir("only-state");
    state_clone.run_internos("init").assert_success();
    assert_eq!(
        state_clone.run_internos("resolve --workstream api").assert_success().trim_stdout(),
        state_clone.with_dir("workstreams/api").as_str()
    );
}

#[test]
fn init_copies_state_files_and_existing_clone_migrates_after_fetch() {
    let repo = create_repo_with_workstream();
    repo.commit_file(".gitignore", ".env\n");
    repo.commit_file(".internos", "[internos]\nstatusMaxLines = 12\n");
    repo.run_git("clone -q . ../older");
    let old_clone = repo.with_dir("../older");
    old_clone.run_internos("status --workstream auth --phase mine").assert_success();
    repo.write("workstreams/auth/.env", "secret");
    let repo = init_state_branch(repo);
    assert_eq!(get_json_column(&repo, "workstream list", "workstream"), ["api", "auth"]);
    assert!(repo.exists("workstreams/auth/BRIEF.md") && !repo.run_git("ls-tree -r team/state").contains(".env"));

    old_clone.run_git("fetch -q");
    old_clone.run_internos("status --workstream api").assert_exit_code(5).assert_contains("uncommitted or unpushed");
    old_clone.commit_all();
    old_clone.run_internos("status --workstream api").assert_exit_code(5).assert_contains("uncommitted or unpushed");
    repo.run_git("clone -q . ../fresh");
    repo.with_dir("../fresh").run_internos("status --workstream api").assert_success();
    old_clone.run_internos("init").assert_success().assert_contains("no longer read");
    old_clone.run_internos("status --workstream api").assert_success();
    assert!(old_clone.read("workstreams/auth/STATUS.md").contains("Phase: mine"));
}

#[test]
fn home_is_recreated_when_deleted_and_relinked_when_moved() {
    let repo = init_state_branch(create_default_repo());
    std::fs::remove_dir_all(repo.join(HOME)).unwrap();
    repo.run_internos("status --workstream api").assert_success().assert_contains("Phase: build");
    std::fs::rename(&repo.path, repo.with_root_dir().join("moved")).unwrap();
    let moved_repo = repo.with_root_dir().with_dir("moved");
    moved_repo.run_internos("workstream create x").assert_success().assert_contains("moved or copied");
    moved_repo.run_internos("status --workstream api").assert_success();
}

#[test]
fn init_refuses_code_branch_as_state_branch() {
    let repo = create_default_repo();
    repo.run_git("branch topic");
    for branch in ["main", "topic"] {
        repo.run_internos(&format!("init --state-branch {branch}"))
            .assert_exit_code(5)
            .assert_contains("not a state branch");
    }
    assert!(!repo.exists("code") && !repo.exists("PROJECT.md"));
}

#[test]
fn state_branch_project_resolves_from_workspace_and_code_repos() {
    let project = init_state_branch(create_in_tree_sandbox().init_repo("ws/projects/shop"));
    let (workspace, api_repo) =
        (project.with_root_dir().with_dir("ws"), project.with_dir(HOME).with_dir("workstreams/api"));
    assert_eq!(
        workspace.run_internos("resolve --thread-id discord:1").assert_success().trim_stdout(),
        api_repo.as_str()
    );
    project.init_repo("code/app").run_git("worktree add -q ../.worktrees/login");
    let login_worktree = project.with_dir("code/.worktrees/login");
    login_worktree.run_internos("workstream bind api").assert_success();
    assert_eq!(login_worktree.run_internos("resolve").assert_success().trim_stdout(), api_repo.as_str());

    project.with_dir("code/app").run_git("worktree remove ../.worktrees/login");
    project.run_internos("workstream archive api").assert_success();
    workspace.run_internos("project archive shop").assert_success();
    workspace.with_dir("projects/archived/shop").with_dir(HOME).commit_all();
    assert!(
        workspace.with_dir("projects/archived/shop").run_git("show team/state:PROJECT.md").contains("status: archived")
    );
}
