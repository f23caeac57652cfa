//! The layouts and ids of internOS 1.1.2.

use crate::sandbox::create_in_tree_sandbox;

#[test]
fn archived_workstream_resolves_when_selected_by_directory_or_path_id() {
    let project = create_in_tree_sandbox().init_repo("work/projects/shop");
    let id = "devin:projects/shop/workstreams/archived/auth";
    project.write("workstreams/archived/auth/BRIEF.md", format!("thread_id: discord:42\nthread_id_devin: {id}\n"));
    project.write("workstreams/archived/auth/STATUS.md", "Phase: shipped\n");
    project.run_internos("workstream create auth").assert_success();
    let archived_dir = project.with_dir("workstreams/archived/auth");
    assert_eq!(
        archived_dir.create_dir("docs").run_internos("resolve").assert_success().trim_stdout(),
        archived_dir.as_str()
    );
    project.run_internos(&format!("recall --thread-id {id}")).assert_success().assert_contains("Phase: shipped");
    project.run_internos("resolve --thread-id discord:42").assert_exit_code(4);
    project.run_internos(&format!("resolve --thread-id {}", id.replace("shop", "blog"))).assert_exit_code(4);
    archived_dir.run_internos("worktree create fix").assert_success();
    assert!(!project.read("workstreams/auth/BRIEF.md").contains("worktrees"));
}

#[test]
fn code_repos_are_ignored_when_project_is_created_or_initialized() {
    let root = create_in_tree_sandbox();
    let workspace = root.create_dir("work/projects").with_dir("..");
    workspace.run_internos("project create shop").assert_success();
    let (created_project, cloned_project) = (workspace.with_dir("projects/shop"), root.init_repo("clone"));
    created_project.run_git("init -q");
    cloned_project.write(".gitignore", ".env");
    cloned_project.write("code/scripts/deploy.sh", "");
    for project in [&created_project, &cloned_project] {
        project.init_repo("code/api");
        project.write("code/README.md", "");
        project.run_internos("init").assert_success();
        project.run_internos("init").assert_success();
        assert_eq!(project.read(".gitignore").matches("code/*").count(), 1);
    }
    let list_visible_files = "ls-files --others --exclude-standard code";
    assert_eq!(created_project.run_git(list_visible_files), "code/README.md");
    assert_eq!(cloned_project.run_git(list_visible_files), "code/README.md\ncode/scripts/deploy.sh");

    let app_repo = workspace.init_repo("projects/app");
    app_repo.commit_file("Makefile", "");
    app_repo.run_internos("init").assert_success();
    assert!(!app_repo.exists(".gitignore"));
}
