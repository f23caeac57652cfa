use std::process::Stdio;

use git_internos::tasks::{StartTrigger, TaskEditor, TaskFile};
use git_internos::workspace::Project;

use super::{NATIVE, create_task_repo, list_task_ids};
use crate::sandbox::{BINARY, TestEnvironment, create_in_tree_repo};

/// Spawns `count` commands before waiting for any, and returns their exit codes.
fn run_concurrently(environment: &TestEnvironment, count: usize, build_args: impl Fn(usize) -> String) -> Vec<i32> {
    let spawn_command = |index| {
        environment
            .build_command(BINARY)
            .args(build_args(index).split(' '))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let children: Vec<_> = (1..=count).map(spawn_command).collect();
    children.into_iter().map(|mut child| child.wait().unwrap().code().unwrap()).collect()
}

#[test]
fn concurrent_adds_and_claims_are_serialized() {
    let repo = create_in_tree_repo();
    assert_eq!(run_concurrently(&repo, 80, |index| format!("task add job{index}")), [0; 80]);
    let tasks = repo.run_internos("task list --json").assert_success().parse_json();
    let count_distinct = |key: &str| {
        tasks
            .as_array()
            .unwrap()
            .iter()
            .map(|task| task[key].to_string())
            .collect::<std::collections::HashSet<_>>()
            .len()
    };
    assert_eq!((count_distinct("id"), count_distinct("title")), (80, 80));

    assert_eq!(run_concurrently(&repo, 20, |index| format!("task claim TASK-{index} @agent{index}")), [0; 20]);
    assert_eq!(list_task_ids(&repo, "-s in_progress").split(' ').count(), 20);
    assert_eq!(repo.read(".tick/lock").lines().count(), 20);

    let mut codes = run_concurrently(&repo, 8, |index| format!("task claim TASK-080 @agent{index}"));
    codes.sort_unstable();
    assert_eq!(codes, [0, 5, 5, 5, 5, 5, 5, 5]);
}

#[test]
fn start_resumes_claims_or_adds_one_task() {
    let repo = create_task_repo(NATIVE);
    let project = Project::from_root(&repo.path);
    let start = |agent: &str, workstream: &str| {
        let editor = TaskEditor { project: &project, agent: agent.parse().unwrap(), now: jiff::Timestamp::now() };
        let result = editor
            .start_task(&workstream.parse().unwrap(), &"Begin".parse().unwrap(), StartTrigger::NewWorktree)
            .unwrap();
        format!("{} {} {}", result.task.id, result.task.claimed_by.unwrap(), result.is_changed)
    };
    assert_eq!(start("@bot", "basket"), "TASK-001 @bot false");
    assert_eq!(start("@other", "basket"), "TASK-001 @bot false");
    assert_eq!(start("@other", "mail"), "TASK-004 @other true");
    let mut results: Vec<String> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..4).map(|_| scope.spawn(|| start("@new", "none"))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    results.sort();
    assert_eq!(results, ["TASK-007 @new false", "TASK-007 @new false", "TASK-007 @new false", "TASK-007 @new true"]);
    let open_tasks = TaskFile::read(&project).unwrap().unwrap().list_open_tasks(&"basket".parse().unwrap());
    assert_eq!(open_tasks.iter().map(|task| task.id.as_str()).collect::<Vec<_>>(), ["TASK-001", "TASK-002"]);
}

#[test]
fn add_waits_for_tick_lock_and_removes_stale_lock() {
    let repo = create_task_repo(NATIVE);
    repo.write(".tick/write.lock", r#"{"pid":1,"host":"here"}"#);
    let mut child = repo.build_command(BINARY).args(["task", "add", "ours"]).stdout(Stdio::null()).spawn().unwrap();
    std::thread::sleep(std::time::Duration::from_millis(200));
    repo.write("TICK.md", NATIVE.replace("next_id: 7", "next_id: 20"));
    repo.run_shell("rm .tick/write.lock").assert_success();
    assert!(child.wait().unwrap().success());
    assert_eq!(list_task_ids(&repo, "-s backlog"), "TASK-020");

    for stale_lock_command in ["touch -t 202001010000", r#"echo '{"pid":1,"command":"git internos"}' >"#] {
        repo.run_shell(&format!("{stale_lock_command} .tick/write.lock")).assert_success();
        repo.run_internos("task add more").assert_success();
        assert!(!repo.exists(".tick/write.lock"));
    }
}
