//! Invalid states that `check` reports, and that the affected commands reject.

use super::{NO_FINDINGS, create_project, list_findings, replace_in_file};
use crate::sandbox::{TestEnvironment, create_in_tree_repo, create_in_tree_sandbox};

const CONFLICT: &str = "<<<<<<< HEAD\nPhase: a\n=======\nPhase: b\n>>>>>>> x\n";

fn create_started_repo() -> TestEnvironment {
    let repo = create_in_tree_repo();
    repo.run_internos("init").assert_success();
    repo.run_internos("start x").assert_success();
    repo.commit_all();
    repo
}

#[test]
fn project_primary_thread_cannot_be_bound_twice() {
    let root = create_in_tree_sandbox().create_dir("container");
    let (shop_project, other_project) =
        (create_project(&root, "acme/projects/shop", &["a"]), create_project(&root, "beta/projects/other", &["b"]));
    shop_project.write("PROJECT.md", "primary_thread: discord:1\n");
    for command in ["workstream create w", "workstream bind b", "start w"] {
        other_project
            .run_internos(&format!("{command} --thread-id discord:1"))
            .assert_exit_code(5)
            .assert_contains(shop_project.as_str());
    }
    shop_project.run_internos("workstream bind a --thread-id discord:1").assert_exit_code(5);
    assert_eq!(list_findings(&root, ""), NO_FINDINGS);

    replace_in_file(&other_project, "workstreams/b/BRIEF.md", "discord:b", "discord:1");
    assert_eq!(list_findings(&other_project, ""), ["workstreams/b/BRIEF.md:3 thread-id-duplicate"]);
    shop_project.run_internos("resolve --thread-id discord:1").assert_exit_code(5).assert_contains("bound to both");
    other_project.run_git("init -q");
    other_project.run_git("add -A");
    other_project.run_internos("check --staged").assert_exit_code(1).assert_contains("binds discord:1");

    replace_in_file(&other_project, "workstreams/b/BRIEF.md", "discord:1", "discord:b");
    other_project.write("PROJECT.md", "primary_thread: discord:1\n");
    assert_eq!(list_findings(&root, ""), ["beta/projects/other/PROJECT.md:1 thread-id-duplicate"]);

    shop_project.write("PROJECT.md", "primary_thread: sms:1\nshared_thread_ids: true\nshared_thread_platforms: sms\n");
    shop_project.run_internos("workstream bind a --thread-id sms:1").assert_success();
}

#[test]
fn conflict_markers_are_reported_and_block_commits() {
    let repo = create_started_repo();
    let head = repo.run_git("rev-parse HEAD");
    for file in ["STATUS.md", "BRIEF.md", "MEMORY.md", "DECISIONS.md"].map(|name| format!("workstreams/x/{name}")) {
        let text = repo.read(&file) + CONFLICT;
        repo.write(&file, &text);
        assert_eq!(list_findings(&repo, ""), [format!("{file}:{} merge-conflict", text.lines().count() - 4)]);
        repo.run_internos("checkpoint --workstream x -m c --phase c --commit")
            .assert_exit_code(5)
            .assert_contains("merge conflict");
        repo.try_run_git("commit -am c").assert_exit_code(1).assert_contains("merge conflict");
        assert_eq!(repo.read(&file), text);
        repo.run_git("checkout .");
    }
    for file in ["TICK.md", "PROJECT.md"] {
        repo.write(file, repo.read(file) + CONFLICT);
        repo.run_internos("check").assert_exit_code(1).assert_contains("merge conflict");
        repo.try_run_git("commit -am c").assert_exit_code(1).assert_contains("merge conflict");
        repo.run_git("checkout .");
    }
    assert_eq!(repo.run_git("rev-parse HEAD"), head);

    repo.write("workstreams/x/STATUS.md", CONFLICT.replace('\n', "\r\n"));
    repo.run_internos("status x --phase c").assert_exit_code(5);
    repo.run_internos("--format text").assert_success().assert_contains("conflict markers in x/STATUS.md");
    repo.run_git("checkout .");
    repo.write("workstreams/x/MEMORY.md", format!("Git marks them so:\n```\n{CONFLICT}```\n"));
    repo.run_internos("checkpoint --workstream x --commit").assert_success();
}

#[test]
fn check_hint_repairs_worktree_when_repository_moved() {
    let repo = create_started_repo();
    repo.write("code/.worktrees/x/unsaved", "work\n");
    repo.with_root_dir().run_shell("mv repo moved").assert_success();
    let moved_repo = repo.with_root_dir().with_dir("moved");
    moved_repo.run_internos("worktree create x").assert_exit_code(5).assert_contains("worktree repair");
    let report = moved_repo.run_internos("check --json").assert_exit_code(1).parse_json();
    assert_eq!(
        (report["findings"].as_array().unwrap().len(), &report["findings"][0]["code"]),
        (1, &"worktree-moved".into())
    );
    repo.with_root_dir()
        .run_shell(report["findings"][0]["remedy"].as_str().unwrap().split('`').nth(1).unwrap())
        .assert_success();
    assert_eq!(list_findings(&moved_repo, ""), NO_FINDINGS);
    assert_eq!(
        moved_repo.with_dir(moved_repo.run_internos("start x").assert_success().trim_stdout()).read("unsaved"),
        "work\n"
    );
}

#[test]
fn checkpoint_rejects_task_file_conflict_when_hooks_are_uninstalled() {
    let repo = create_started_repo();
    repo.run_internos("hooks uninstall").assert_success();
    repo.write("TICK.md", repo.read("TICK.md") + CONFLICT);
    repo.run_internos("checkpoint --workstream x -m Done --commit").assert_exit_code(5).assert_contains("TICK.md:");
    assert_eq!(repo.run_git("status --porcelain").trim(), "M TICK.md");
}

#[test]
fn start_resumes_workstream_when_thread_id_equals_primary_thread() {
    let repo = create_in_tree_repo();
    repo.run_internos("start x --thread-id discord:1").assert_success();
    repo.write("PROJECT.md", "primary_thread: discord:1\n");
    repo.run_internos("start x --thread-id discord:1").assert_success();
    repo.run_internos("start y --thread-id discord:1").assert_exit_code(5);
}

#[test]
fn check_reports_config_file_when_setting_is_invalid() {
    let repo = create_started_repo();
    repo.run_git("config internos.statusMaxLines ten");
    assert_eq!(list_findings(&repo, ""), [".git/config:1 setting-invalid"]);
    repo.run_internos("doctor").assert_success().assert_contains("is `ten`");
    repo.run_git("config --unset internos.statusMaxLines");
    repo.write(".internos", "[internos]\nstatusMaxLine = 5\nworkDir = /x\nmemoryMaxLines = many\n");
    assert_eq!(list_findings(&repo, ""), [".internos:1 setting-invalid"]);
    let doctor_output = repo.run_internos("doctor").assert_success();
    doctor_output
        .assert_contains("statusmaxline in .internos is not a known setting")
        .assert_contains("workDir is never read from .internos");
}

#[test]
fn doctor_accepts_every_documented_setting() {
    let repo = create_in_tree_repo();
    let pages = repo
        .with_dir(env!("CARGO_MANIFEST_DIR"))
        .run_shell(r"sed -n 's/^.fB\(internos\.[a-zA-Z]*\).fR$/\1/p' man/*.1 | sort -u")
        .assert_success();
    assert!(pages.stdout.lines().count() > 15, "{}", pages.stdout);
    pages.stdout.lines().for_each(|key| drop(repo.run_git(&format!("config {key} 1"))));
    repo.run_internos("doctor").assert_success().assert_not_contains("is not a known setting");
}

#[test]
fn board_reports_missing_hooks_in_clone() {
    let repo = create_started_repo();
    repo.run_internos("--format text").assert_success().assert_not_contains("hooks install");
    repo.with_root_dir().run_git("clone -q repo clone");
    let clone = repo.with_root_dir().with_dir("clone");
    clone
        .run_internos("--format text")
        .assert_success()
        .assert_contains("no hook checks commits in clone")
        .assert_contains("hooks install");
    clone.run_internos("hooks install").assert_success();
    clone.run_internos("--format text").assert_success().assert_not_contains("hooks install");
}
