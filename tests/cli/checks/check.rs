use super::{NO_FINDINGS, create_project, list_findings, render_task, replace_in_file};
use crate::sandbox::{create_in_tree_repo, create_in_tree_sandbox};

#[test]
fn check_prints_location_code_and_hint_for_each_finding() {
    let workspace = create_in_tree_sandbox().create_dir("ws");
    let project = create_project(&workspace, "projects/app", &["auth", "pay"]);
    insta::assert_snapshot!(workspace.run_internos("check"), @r"
    Checked 2 workstreams in 1 project: 0 warnings, 0 notices.
    --- exit 0
    ");
    replace_in_file(&project, "workstreams/auth/BRIEF.md", "discord:auth", "");
    replace_in_file(&project, "workstreams/pay/BRIEF.md", "ana", "");
    replace_in_file(&project, "TICK.md", "\"pay\"", "payments");
    insta::assert_snapshot!(workspace.run_internos("check --rollout"), @r"
    projects/app/TICK.md:19: notice: open tasks have no workstream tag: TASK-002 [task-untagged]
      remedy: complete each task, or run `git -C $ROOT/ws/projects/app internos task edit ID --tags WORKSTREAM`
    projects/app/workstreams/auth/BRIEF.md:3: warning: no thread id is bound [thread-id-missing]
      remedy: run `git -C $ROOT/ws/projects/app internos workstream bind auth --thread-id PLATFORM:ID`
    projects/app/workstreams/pay/BRIEF.md:1: warning: no task in TICK.md is tagged `pay` [task-tag-missing]
      remedy: run `git -C $ROOT/ws/projects/app internos task add TITLE --tags pay`
    projects/app/workstreams/pay/BRIEF.md:6: notice: identity fields are missing or empty: owner [identity-missing]
      remedy: add each below the title, as `owner: VALUE`

    Unbound:
      1. app/auth

    Incomplete identity:
      1. app/pay

    Missing tags:
      1. app/pay

    Checked 2 workstreams in 1 project: 2 warnings, 2 notices.
    --- exit 1
    ");
    project.run_internos("check").assert_exit_code(1).assert_contains("`git internos task add");
}

#[test]
fn check_discovers_nested_projects_and_skips_archives_and_code() {
    let container = create_in_tree_sandbox().create_dir("all");
    create_project(&container, "a/projects/parent", &[]);
    let child_project = create_project(&container, "a/projects/parent/child", &["one"]);
    child_project.write("workstreams/archived/old/BRIEF.md", "");
    child_project.write("TICK.md", child_project.read("TICK.md") + &render_task(2, "old"));
    child_project.write("code/api/workstreams/x/BRIEF.md", "");
    container.write("a/projects/archived/gone/workstreams/x/BRIEF.md", "");
    container.create_dir("b/projects/bare");
    assert_eq!(
        list_findings(&container, ""),
        [
            "a/projects/parent/child/TICK.md:19 (task-tag-archived)",
            "a/projects/parent/child/workstreams/archived:1 (archive-skipped)",
            "b/projects/bare/AGENTS.md:1 (agents-file-missing)",
            "b/projects/bare/PROJECT.md:1 project-file-missing",
            "b/projects/bare/TICK.md:1 task-file-missing",
            "b/projects/bare/workstreams:1 workstreams-missing",
        ]
    );
    container.run_internos("check a").assert_success().assert_contains("1 workstream in 2 projects");
    container.run_internos("check a/projects/parent").assert_success().assert_contains("in 2 projects");
    child_project.run_internos("check").assert_success().assert_contains("in 1 project");
    let outside_dir = container.with_root_dir().create_dir("elsewhere");
    outside_dir.run_internos("check").assert_exit_code(2).assert_contains("not in a project, workspace or container");
    outside_dir.run_internos("check missing").assert_exit_code(2).assert_contains("not a directory");
    outside_dir
        .with_env("INTERNOS_WORKSPACE", container.join("a"))
        .run_internos("check")
        .assert_success()
        .assert_contains("in 2 projects");
}

#[test]
fn check_validates_all_thread_id_fields_across_container() {
    let container = create_in_tree_sandbox().create_dir("all");
    let first_project = create_project(&container, "a/projects/p", &["a", "b", "c", "d", "e"]);
    let second_project = create_project(&container, "b/projects/p", &["z"]);
    replace_in_file(&first_project, "workstreams/b/BRIEF.md", "discord:b", "TBD");
    replace_in_file(&first_project, "workstreams/c/BRIEF.md", "discord:c", "TBD");
    replace_in_file(&first_project, "workstreams/d/BRIEF.md", "discord:d", "slack:C1");
    replace_in_file(
        &first_project,
        "workstreams/e/BRIEF.md",
        "thread_id: discord:e",
        "- **Thread ID:** `claude-code:e`",
    );
    replace_in_file(&second_project, "workstreams/z/BRIEF.md", "owner", "thread_id_devin: discord:a\nowner");
    assert_eq!(
        list_findings(&container, ""),
        [
            "a/projects/p/workstreams/b/BRIEF.md:3 thread-id-malformed",
            "a/projects/p/workstreams/c/BRIEF.md:3 thread-id-malformed",
            "a/projects/p/workstreams/d/BRIEF.md:3 thread-id-slack",
            "b/projects/p/workstreams/z/BRIEF.md:6 thread-id-duplicate",
        ]
    );
    assert_eq!(list_findings(&first_project, "--workstream a"), ["workstreams/a/BRIEF.md:3 thread-id-duplicate"]);
    assert_eq!(list_findings(&container, "b"), ["b/projects/p/workstreams/z/BRIEF.md:6 thread-id-duplicate"]);
}

#[test]
fn check_allows_duplicate_ids_only_on_shared_inbox_platforms() {
    let project = create_project(&create_in_tree_sandbox(), "p", &["a", "b", "c", "d"]);
    for (name, id) in [("a", "telegram:1"), ("b", "telegram:1"), ("d", "discord:c")] {
        replace_in_file(&project, &format!("workstreams/{name}/BRIEF.md"), &format!("discord:{name}"), id);
    }
    let duplicate_finding = "workstreams/d/BRIEF.md:3 thread-id-duplicate";
    project.write("PROJECT.md", "# P\nshared_thread_ids: true\n");
    assert_eq!(
        list_findings(&project, ""),
        ["PROJECT.md:2 shared-inbox-incomplete", "workstreams/b/BRIEF.md:3 thread-id-duplicate", duplicate_finding]
    );
    project.write("PROJECT.md", "# P\nshared_thread_ids: true\nshared_thread_platforms: Telegram, discord\n");
    assert_eq!(
        list_findings(&project, ""),
        ["PROJECT.md:2 (shared-inbox)", "workstreams/b/BRIEF.md:3 (thread-id-shared)", duplicate_finding]
    );
}

#[test]
fn check_applies_commit_hook_size_limits_and_settings() {
    let project = create_project(&create_in_tree_repo().with_root_dir(), "repo", &["a", "b"]);
    project.write("workstreams/a/STATUS.md", format!("# STATUS\n<!--\nhint\n-->\n{}", "line\n".repeat(10)));
    project.write("workstreams/a/MEMORY.md", "line\n".repeat(51));
    project.commit_all();
    assert_eq!(list_findings(&project, ""), ["workstreams/a/MEMORY.md:51 (memory-growing)"]);
    project.run_internos("check --staged").assert_success();
    project.write("workstreams/b/STATUS.md", format!("# STATUS\n## 2027-01-04\n{}", "line\n".repeat(10)));
    project.write("workstreams/b/MEMORY.md", "line\n".repeat(81));
    assert_eq!(
        list_findings(&project, "--workstream b"),
        [
            "workstreams/b/MEMORY.md:81 memory-too-long",
            "workstreams/b/STATUS.md:1 status-too-long",
            "workstreams/b/STATUS.md:2 status-dated-heading"
        ]
    );
    project.run_internos("check --staged").assert_success();
    project.run_git("add -A");
    project
        .run_internos("check --staged")
        .assert_exit_code(1)
        .assert_contains("has 11 lines")
        .assert_contains("git internos tidy");
    assert_eq!(
        project.run_internos("check --staged --json").assert_exit_code(1).parse_json()["bloat"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    project.run_git("reset -q --hard");
    project.write("MEMORY.md", "line\n".repeat(81));
    assert_eq!(list_findings(&project, "")[0], "MEMORY.md:81 memory-too-long");
    project.write("MEMORY.md", "");
    project.write(".internos", "[internos]\nmemoryNoticeLines = 60\nhygieneGlob = docs/*.md\n");
    project.commit_file("docs/now.md", &"x".repeat(5000));
    assert_eq!(list_findings(&project, ""), ["docs/now.md:1 status-too-large"]);
    project.write(".internos", "[internos]\nmemoryNoticeLines = many\n");
    assert_eq!(
        list_findings(&project, ""),
        [".internos:1 setting-invalid", "workstreams/a/MEMORY.md:51 (memory-growing)"]
    );
}

#[test]
fn check_reports_one_finding_per_unreadable_file() {
    let project = create_project(&create_in_tree_sandbox(), "p", &["a", "b", "c", "d"]);
    project.write("workstreams/a/BRIEF.md", b"# BRIEF\ncaf\xe9\n");
    project
        .run_shell(
            "cd workstreams; rm b/STATUS.md c/MEMORY.md d/RESOURCES.md; mkfifo b/STATUS.md; mv d/STATUS.md d/status.md",
        )
        .assert_success();
    std::os::unix::fs::symlink(
        project.with_root_dir().join("home/.gitconfig"),
        project.join("workstreams/c/MEMORY.md"),
    )
    .unwrap();
    assert_eq!(
        list_findings(&project, ""),
        [
            "workstreams/a/BRIEF.md:2 file-unreadable",
            "workstreams/b/STATUS.md:1 file-unreadable",
            "workstreams/c/MEMORY.md:1 file-unreadable",
            "workstreams/d/STATUS.md:1 workstream-file-missing",
        ]
    );
    project
        .run_internos("check")
        .assert_exit_code(1)
        .assert_contains("rename status.md to STATUS.md, create RESOURCES.md");
    project.write("workstreams/a/BRIEF.md", "# BRIEF\r\nthread_id: discord:a\r\n");
    project.run_internos("check --workstream a").assert_success().assert_contains("0 warnings");
}

#[test]
fn check_selects_workstream_by_name_or_directory() {
    let project = create_project(&create_in_tree_sandbox(), "p", &["a", "b"]);
    project.write("TICK.md", "Deployment notes\n");
    replace_in_file(&project, "workstreams/b/BRIEF.md", "discord:b", "");
    assert_eq!(list_findings(&project, "")[0], "TICK.md:1 task-file-foreign");
    for arguments in ["--workstream a", "--workstream workstreams/a/", "workstreams/a"] {
        assert_eq!(list_findings(&project, arguments), NO_FINDINGS);
    }
    assert_eq!(
        list_findings(&project.with_root_dir(), "--workstream p/workstreams/b"),
        ["p/workstreams/b/BRIEF.md:3 thread-id-missing"]
    );
    project.run_internos("check --workstream c").assert_exit_code(4);
    project.run_internos("check --workstream ./workstreams").assert_exit_code(2);
    project.run_internos("check --workstream a --rollout").assert_exit_code(2);
}

#[test]
fn check_compares_declarations_with_git_from_any_worktree() {
    let project = create_project(&create_in_tree_sandbox(), "p", &["a", "b"]);
    project.run_git("init -q");
    project.commit_all();
    project.run_internos("worktree create one --workstream a").assert_success();
    assert_eq!(list_findings(&project, ""), NO_FINDINGS);
    project.run_internos("worktree create two").assert_success();
    project.with_dir("code/.worktrees/one").run_git("switch -qc other");
    project.write(
        "workstreams/b/BRIEF.md",
        project.read("workstreams/b/BRIEF.md") + "worktrees:\n  - dir: code/.worktrees/gone\n",
    );
    let missing_finding = "workstreams/b/BRIEF.md:9 worktree-missing";
    assert_eq!(
        list_findings(&project, ""),
        ["code/.worktrees/two:1 (worktree-undeclared)", "workstreams/a/BRIEF.md:10 worktree-branch", missing_finding]
    );
    assert_eq!(list_findings(&project, "code/.worktrees/two"), list_findings(&project, ""));
    assert_eq!(list_findings(&project, "--workstream b"), [missing_finding]);
}
