//! `workstream archive` and `project archive`.

use super::{create_repo_with_workstream, get_json_column};
use crate::sandbox::{create_in_tree_repo, create_in_tree_sandbox};

#[test]
fn workstream_archive_moves_directory_when_no_worktree_remains() {
    let repo = create_repo_with_workstream();
    repo.run_git("worktree add -q ../tree");
    repo.run_internos("workstream bind auth --worktree tree").assert_success();
    repo.run_internos("workstream archive auth").assert_exit_code(5).assert_contains("still has worktrees");
    repo.run_git("worktree remove ../tree");
    repo.write("workstreams/auth/docs/draft.md", "untracked\n");
    repo.write("PROJECT.md", "# Ours\n\n## Archived workstreams\n\n- older\n\n## Notes\n");
    repo.run_internos("workstream archive auth -m shipped").assert_success().assert_contains("is staged");
    assert_eq!(repo.read("workstreams/archived/auth/docs/draft.md"), "untracked\n");
    let record = repo.read("PROJECT.md");
    assert!(
        record.contains("- older\n- 20") && record.ends_with("— auth, in phase start: shipped\n\n## Notes\n"),
        "{record}"
    );
    repo.run_git("commit -qam archive");
    repo.run_git("cat-file -e HEAD:workstreams/archived/auth/MEMORY.md");
    repo.run_internos("status --workstream auth").assert_exit_code(4).assert_contains("is archived");

    repo.run_internos("workstream create auth").assert_success();
    repo.run_internos("workstream archive auth").assert_success();
    assert_eq!(get_json_column(&repo, "workstream list --archived", "workstream"), ["auth", "auth-2"]);
    assert!(get_json_column(&repo, "workstream list", "workstream").is_empty());
}

#[test]
fn workstream_archive_preserves_tracked_and_ignored_status() {
    let repo = create_repo_with_workstream();
    let allowlist = "/workstreams/*/*\n!/workstreams/*/*.md\n!/workstreams/*/docs/\n";
    repo.write(".gitignore", allowlist);
    repo.write("workstreams/auth/handoffs/private", "");
    repo.write("workstreams/auth/a [key]", "");
    let lines = "`!/workstreams/archived/` and `!/workstreams/archived/**`";
    repo.run_internos("workstream archive auth").assert_exit_code(5).assert_contains("BRIEF.md").assert_contains(lines);
    assert_eq!(repo.run_git("status --porcelain"), "?? .gitignore");
    repo.write(".gitignore", format!("{allowlist}!/workstreams/archived/\n!/workstreams/archived/**\n"));
    repo.run_internos("workstream archive auth").assert_success();
    repo.commit_all();
    let tracked_files = repo.run_git("ls-files workstreams/archived");
    assert!(
        tracked_files.contains("auth/BRIEF.md") && !tracked_files.contains("private") && !tracked_files.contains("key"),
        "{tracked_files}"
    );
    assert!(repo.exists("workstreams/archived/auth/handoffs/private"));
}

#[test]
fn project_archive_refuses_when_workstreams_subprojects_or_worktrees_exist() {
    let workspace = create_in_tree_sandbox().create_dir("ws");
    workspace.run_internos("project create web/shop").assert_success();
    workspace.run_internos("project create web/shop/cart").assert_success();
    let shop_project = workspace.with_dir("projects/web/shop");
    let app_repo = shop_project.init_repo("code/app");
    app_repo.run_git("worktree add -q ../.worktrees/login");
    shop_project.run_internos("workstream create auth").assert_success();
    let archive = || workspace.run_internos("project archive web/shop -m launched");
    archive().assert_exit_code(5).assert_contains("workstreams: auth");
    shop_project.run_internos("workstream archive auth").assert_success();
    archive().assert_exit_code(5).assert_contains("nested projects: web/shop/cart");
    workspace.run_internos("project archive web/shop/cart").assert_success();
    archive().assert_exit_code(5).assert_contains(".worktrees/login");
    app_repo.run_git("worktree remove ../.worktrees/login");
    archive().assert_success();
    archive().assert_exit_code(4);
    let archived_project = workspace.with_dir("projects/archived/web/shop");
    let record = archived_project.read("PROJECT.md");
    assert!(record.contains("status: archived\narchived: 20") && record.contains("outcome: launched\n"), "{record}");
    assert!(archived_project.exists("archived/cart/PROJECT.md") && archived_project.exists("code/app/README.md"));
    assert!(get_json_column(&workspace, "project list", "project").is_empty());
}

#[test]
fn project_archive_preserves_ignored_status_in_workspace_repo() {
    let workspace = create_in_tree_repo();
    workspace.write(".gitignore", "/projects/private/\n");
    for name in ["private", "public"] {
        workspace.run_internos(&format!("project create {name}")).assert_success();
    }
    workspace.commit_all();
    for name in ["private", "public"] {
        workspace.run_internos(&format!("project archive {name}")).assert_success();
    }
    workspace.commit_all();
    assert_eq!(workspace.run_git("ls-files '*PROJECT.md'"), "projects/archived/public/PROJECT.md");
}

#[test]
fn workstream_archive_commit_excludes_unrelated_changes() {
    let repo = create_repo_with_workstream();
    repo.run_internos("status --workstream auth --phase shipped").assert_success();
    repo.write("staged.txt", "mine\n");
    repo.run_git("add staged.txt");
    repo.run_git("switch -q --detach");
    repo.run_internos("workstream archive auth --commit").assert_exit_code(5);
    assert!(repo.exists("workstreams/auth"));
    repo.run_git("switch -q main");
    repo.run_internos("workstream archive auth --commit")
        .assert_success()
        .assert_contains("Committed")
        .assert_not_contains("staged");
    assert_eq!(repo.run_git("status --porcelain"), "A  staged.txt");
    assert!(repo.run_git("show HEAD:workstreams/archived/auth/STATUS.md").contains("Phase: shipped"));
}
