//! Finding the project and its home in every layout.

use std::os::unix::fs::symlink;

use crate::sandbox::{TestEnvironment, create_in_tree_repo, create_in_tree_sandbox};

const LOGIN_DECLARATION: &str = "worktrees:\n  - repo: app\n    dir: code/.worktrees/login\n    branch: feat/login\n";

fn declare_login(project: &TestEnvironment) {
    let path = "workstreams/auth/BRIEF.md";
    project.write(path, project.read(path) + LOGIN_DECLARATION);
}

#[track_caller]
fn assert_resolves(cwd: &TestEnvironment, flags: &str, home: &TestEnvironment) {
    assert_eq!(
        cwd.run_internos(&format!("resolve {flags}")).assert_success().trim_stdout(),
        home.with_dir("workstreams/auth").as_str()
    );
}

#[test]
fn resolve_finds_plain_repo_from_any_checkout() {
    let repo = create_in_tree_sandbox().init_repo("my répo");
    repo.create_dir("src/deep").run_internos("workstream create auth").assert_success();
    declare_login(&repo);
    repo.commit_all();
    repo.run_git("worktree add -q --detach code/.worktrees/login");
    repo.run_git("worktree add -q -b feat/login ../elsewhere");
    symlink(repo.join("code/.worktrees/login"), repo.join("../link")).unwrap();
    for cwd in ["workstreams/auth/docs", "code/.worktrees/login", "../link/src", "../elsewhere/workstreams/auth"] {
        assert_resolves(&repo.create_dir(cwd), "", &repo);
    }
    assert_resolves(&repo.with_dir(".git/refs"), "--thread-id 'claude-code:projects/my répo/workstreams/auth'", &repo);
    repo.run_internos("resolve").assert_exit_code(4).assert_contains("--workstream: auth");

    let external_worktree = repo.with_dir("../elsewhere");
    external_worktree.run_internos("status --phase build").assert_success();
    assert!(repo.read("workstreams/auth/STATUS.md").contains("Phase: build\n"));
    assert_eq!(external_worktree.run_git("status --porcelain"), "");
}

#[test]
fn resolve_finds_project_from_code_repos_and_their_worktrees() {
    for path in ["project", "work space/projects/group/café"] {
        for is_git_repo in [true, false] {
            let project = if is_git_repo {
                create_in_tree_sandbox().init_repo(path)
            } else {
                create_in_tree_sandbox().create_dir(path)
            };
            project.write("PROJECT.md", "");
            let (app_repo, api_repo) = (project.init_repo("code/app"), project.init_repo("code/api"));
            app_repo.run_internos("workstream create auth").assert_success();
            declare_login(&project);
            app_repo.run_git("worktree add -q --detach ../.worktrees/login");
            assert_resolves(&project.create_dir("code/.worktrees/login/src"), "", &project);
            app_repo.run_git("switch -qc feat/login");
            api_repo.run_git("switch -qc feat/login");
            assert_resolves(&app_repo, "", &project);
            api_repo.run_internos("resolve").assert_exit_code(4);
            app_repo.run_git(&format!("worktree add -qf '{}/far' feat/login", project.with_root_dir().as_str()));
            assert_resolves(&project.with_root_dir().with_dir("far"), "", &project);
        }
    }
}

#[test]
fn home_is_primary_checkout_when_workspace_is_repo() {
    let workspace = create_in_tree_repo();
    let (parent, child) = (workspace.with_dir("projects/a"), workspace.with_dir("projects/a/b"));
    for project in [&parent, &child] {
        project.write("PROJECT.md", "");
        project.run_internos("workstream create auth").assert_success();
    }
    assert!(child.read("workstreams/auth/BRIEF.md").contains("thread_id: claude-code:projects/a/b/workstreams/auth\n"));
    workspace
        .run_internos("workstream create stray")
        .assert_exit_code(5)
        .assert_contains("is a workspace")
        .assert_contains("a, a/b");
    declare_login(&child);
    workspace.commit_all();
    child.run_git("worktree add -q --detach code/.worktrees/login");
    assert_resolves(&child.with_dir("code/.worktrees/login"), "", &child);
    assert_resolves(&child.with_dir("code/.worktrees/login/projects/a"), "--workstream auth", &parent);
}

#[test]
fn resolve_finds_path_id_in_clone_outside_workspace() {
    let project = create_in_tree_sandbox().init_repo("ws/projects/app");
    project.run_internos("workstream create auth").assert_success();
    project.commit_all();
    project.with_root_dir().run_git("clone -q ws/projects/app other-name");
    let clone = project.with_root_dir().with_dir("other-name");
    assert_resolves(&clone, "--thread-id claude-code:projects/app/workstreams/auth", &clone);
}

#[test]
fn home_is_default_branch_worktree_in_bare_layout() {
    for (git_dir, repo_root) in [("app.git", "app.git"), ("app/.bare", "app"), ("app/.git", "app")] {
        let root = create_in_tree_repo().with_root_dir();
        root.run_git(&format!("clone -q --bare repo {git_dir}"));
        if git_dir.ends_with(".bare") {
            root.write("app/.git", "gitdir: ./.bare\n");
        }
        let (repo_root, home) = (root.with_dir(repo_root), root.with_dir("trees/main"));
        repo_root
            .run_internos("workstream create auth")
            .assert_exit_code(1)
            .assert_contains("no worktree of its default branch");
        repo_root.run_git("worktree add -q ../trees/main main");
        repo_root.run_git("worktree add -q -b feat/login ../trees/login");
        repo_root.run_git("worktree add -q --detach code/.worktrees/login");
        root.with_dir("trees/login")
            .run_internos("workstream create auth")
            .assert_success()
            .assert_contains("Workstream auth of app ");
        declare_login(&home);
        assert_resolves(&root.with_dir("trees/login"), "", &home);
        assert_resolves(&repo_root.with_dir("code/.worktrees/login"), "", &home);
        assert_resolves(&repo_root, "--workstream auth", &home);
    }
}

#[test]
fn home_is_primary_checkout_when_git_dir_is_separate() {
    let repo = create_in_tree_sandbox().create_dir("repo");
    repo.run_git("init -q --separate-git-dir ../store");
    repo.run_internos("workstream create auth").assert_success();
    declare_login(&repo);
    repo.commit_all();
    repo.run_git("worktree add -q -b feat/login code/.worktrees/login");
    assert_resolves(&repo.with_dir("code/.worktrees/login"), "", &repo);
}

#[test]
fn resolve_rejects_inexact_and_ambiguous_matches() {
    let repo = create_in_tree_repo();
    repo.run_internos("workstream create auth").assert_success();
    declare_login(&repo);
    repo.run_internos("resolve --workstream aut").assert_exit_code(4);
    repo.run_git("switch -qc feat/login-2");
    repo.run_internos("resolve").assert_exit_code(4);
    repo.run_git("switch -qc feat/login");
    repo.create_dir("workstreams/archived/old").run_internos("resolve").assert_exit_code(4);
    repo.write("workstreams/twin/BRIEF.md", LOGIN_DECLARATION);
    repo.run_internos("resolve").assert_exit_code(5).assert_contains("auth/BRIEF.md").assert_contains("twin/BRIEF.md");
    assert_resolves(&repo.with_dir("workstreams/auth"), "", &repo);
}

#[test]
fn status_refuses_symlinks_outside_project() {
    let repo = create_in_tree_repo();
    repo.with_root_dir().write("outside/STATUS.md", "Phase: secret\n");
    repo.create_dir("workstreams/auth");
    symlink("../../outside", repo.join("workstreams/linked")).unwrap();
    symlink("../../../outside/STATUS.md", repo.join("workstreams/auth/STATUS.md")).unwrap();
    for name in ["linked", "auth"] {
        repo.run_internos(&format!("status --workstream {name}")).assert_exit_code(5).assert_not_contains("secret");
        repo.run_internos(&format!("status --workstream {name} --phase x")).assert_exit_code(5);
    }
    assert_eq!(repo.read("../outside/STATUS.md"), "Phase: secret\n");
}

#[test]
fn code_repos_exclude_tracked_symlinks_and_bare_repos() {
    let project = create_in_tree_repo();
    project.with_root_dir().init_repo("neighbour");
    project.run_git("clone -q --bare . code/bare");
    symlink("../../neighbour", project.join("code/link")).unwrap();
    let count_repos = || git_internos::workspace::Project::from_root(&project.path).list_code_repos().unwrap().len();
    assert_eq!(count_repos(), 2);
    project.commit_all();
    assert_eq!(count_repos(), 0);
}
