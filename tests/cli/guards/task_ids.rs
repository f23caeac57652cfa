//! A task id is never reused, even if git changes TICK.md.

use super::create_in_tree_project;
use crate::sandbox::TestEnvironment;

fn add_task(repo: &TestEnvironment) -> String {
    repo.run_internos("task add Title --json").assert_success().parse_json()["id"].as_str().unwrap().to_owned()
}

#[test]
fn task_id_is_not_reused_after_task_file_rollback() {
    let repo = create_in_tree_project();
    assert_eq!(add_task(&repo), "TASK-002");
    let rollbacks = [
        "git stash -u",
        "git reset --hard; git clean -ffdx",
        "git commit -qam tasks; git switch -c old HEAD~",
        "rm TICK.md",
    ];
    for (number, rollback) in (3..).zip(rollbacks) {
        repo.run_shell(rollback).assert_success();
        assert_eq!(add_task(&repo), format!("TASK-00{number}"), "{rollback}");
    }
}

#[test]
fn next_task_id_comes_from_branches_and_stash_when_record_is_missing() {
    let repo = create_in_tree_project();
    repo.run_shell("git switch -qc side; git internos task add Two; git commit -qam two; git switch -q main")
        .assert_success();
    repo.run_shell("rm -r .git/internos/task-ids").assert_success();
    assert_eq!(add_task(&repo), "TASK-003");
    repo.run_shell("git stash; for record in .git/internos/task-ids/*; do echo damaged >$record; done")
        .assert_success();
    assert_eq!(add_task(&repo), "TASK-004");
}

#[test]
fn task_ids_are_numbered_per_project_and_prefix() {
    let repo = create_in_tree_project();
    repo.write("nested/PROJECT.md", "# Nested\n");
    assert_eq!(add_task(&repo.with_dir("nested")), "TASK-001");
    repo.write("TICK.md", "---\nid_prefix: BUG\nnext_id: 1\n---\n");
    assert_eq!(add_task(&repo), "BUG-001");
}
