//! `project create`, `project list` and `workstream list`.

use super::get_json_column;
use crate::sandbox::create_in_tree_sandbox;

#[test]
fn project_create_writes_files_and_registers_agent() {
    let workspace = create_in_tree_sandbox().create_dir("ws");
    let output = workspace.run_internos(
        "project create web/shop --owner Ana --objective 'Sell {things}' --agent @bot --thread-id discord:9",
    );
    insta::assert_snapshot!(output, @r"
    Project web/shop starts in this thread.
    Objective: Sell {things}
    Owner: Ana
    Success: TBD
    Archive when: TBD
    Each line of work gets a thread of its own: git internos workstream create NAME --project $ROOT/ws/projects/web/shop
    --- stderr
    Created $ROOT/ws/projects/web/shop
    --- exit 0
    ");
    let shop_project = workspace.with_dir("projects/web/shop");
    assert!(shop_project.exists("AGENTS.md") && shop_project.exists(".tick/config.yml"));
    assert!(shop_project.read("TICK.md").contains("| @bot | bot |"));
    assert_eq!(
        workspace.run_internos("resolve --thread-id discord:9").assert_success().trim_stdout(),
        shop_project.as_str()
    );
    workspace.run_internos("project create other --thread-id discord:9").assert_exit_code(5);
    workspace.run_internos("project create web/shop").assert_exit_code(1).assert_contains("already a project");
    shop_project.run_internos("project create web/shop/code/x").assert_exit_code(5);
    for name in ["../x", "/x", "a//b", "archived/x", ".git"] {
        workspace.run_internos(&format!("project create {name}")).assert_exit_code(2);
    }
    shop_project.run_internos("project create web/shop/cart").assert_success();
    shop_project.run_internos("project create web").assert_success();
    assert_eq!(get_json_column(&shop_project, "project list", "project"), ["web", "web/shop", "web/shop/cart"]);
}

#[test]
fn project_create_prompts_for_missing_fields_on_terminal() {
    let workspace = create_in_tree_sandbox().create_dir("ws");
    let script = "import pty,sys; sys.exit(pty.spawn(['git','internos','project','create','shop','--owner','Ana']))";
    let output = workspace.run_with_input("python3", ["-c", script], "Sell\n\nin May\n");
    output.assert_success().assert_contains("objective?").assert_not_contains("Who owns");
    let text = workspace.read("projects/shop/PROJECT.md");
    for line in ["owner: Ana", "objective: Sell", "success_criteria: TBD", "archive_condition: in May"] {
        assert!(text.lines().any(|actual_line| actual_line == line), "{line} in {text}");
    }
}

#[test]
fn project_create_requires_workspace_flag_in_container() {
    let root = create_in_tree_sandbox();
    let container = root.create_dir("all");
    let workspace = container.create_dir("one/projects").with_dir("..");
    container.create_dir("two/projects");
    let outside_dir = root.with_dir("home").with_env("INTERNOS_WORKSPACE", container.as_str());
    for cwd in [&container, &outside_dir] {
        cwd.run_internos("project create shop").assert_exit_code(5).assert_contains("--workspace: one, two");
    }
    container.run_internos("project create shop --workspace three").assert_exit_code(1);
    workspace.run_internos("project create shop").assert_success();
    outside_dir.run_internos("project create shop --workspace two").assert_success();
    container.with_dir("one/projects/shop").run_internos("workstream create a --thread-id discord:1").assert_success();
    container.write("two/projects/shop/workstreams/b/STATUS.md", b"\xff");
    container.write("two/projects/shop/workstreams/c/STATUS.md", "Phase: \x1b[2J\n");
    assert_eq!(get_json_column(&workspace, "workstream list", "workstream"), ["a"]);
    assert_eq!(get_json_column(&workspace, "workstream list --all", "workstream"), ["a", "b", "c"]);
    assert_eq!(get_json_column(&outside_dir, "workstream list", "thread_id"), ["discord:1", "-", "-"]);
    container
        .run_internos("workstream list")
        .assert_success()
        .assert_contains("b/STATUS.md:1 is not UTF-8")
        .assert_contains("WORKSPACE")
        .assert_not_contains("\x1b");
    insta::assert_snapshot!(container.run_internos("project list"), @r"
    WORKSPACE  PROJECT  STATUS     OWNER  WORKSTREAMS  OBJECTIVE
    one        shop     discovery  TBD    1            TBD
    two        shop     discovery  TBD    2            TBD
    --- exit 0
    ");
    container.run_internos("project archive shop").assert_exit_code(5).assert_contains("several projects");
}

#[test]
fn project_create_ignores_projects_dir_above_repo() {
    let home = create_in_tree_sandbox().with_dir("home");
    home.create_dir("projects");
    home.init_repo("src/work").run_internos("project create shop").assert_success();
    assert!(home.exists("src/work/projects/shop/PROJECT.md"));
}

#[test]
fn project_list_ignores_symlink_outside_repo() {
    let repo = crate::sandbox::create_in_tree_repo();
    repo.with_root_dir().write("elsewhere/projects/secret/PROJECT.md", "# Project: secret\n");
    std::os::unix::fs::symlink(repo.with_root_dir().join("elsewhere/projects"), repo.join("projects")).unwrap();
    repo.commit_all();
    repo.run_internos("project list").assert_success().assert_not_contains("secret");
}
