use serde_json::json;

use super::recorder::{Recorder, start_mcp_client, with_agent};
use crate::sandbox::create_in_tree_repo;

#[test]
fn task_keys_match_snapshot() {
    let (repo, mut recorder) = (with_agent(&create_in_tree_repo(), "alice"), Recorder::default());
    for args in [
        "task add First --tags auth --assigned-to @alice --description Text --estimated-hours 2 --due-date 2030-01-01",
        "task add Second --tags auth --depends-on TASK-001",
        "task add Third --tags auth --depends-on TASK-002",
        "task agent register @bob --type bot --roles developer",
        "task claim TASK-001",
        "task agent list",
        "task comment TASK-001 --note Note",
        "task edit TASK-001 --actual-hours 1.5 --priority high",
        "task list",
        "task show TASK-001",
        "task show TASK-002",
        "task release TASK-001",
        "task done TASK-001",
        "task reopen TASK-001",
    ] {
        recorder.record_command(&repo, args);
    }
    let mut client = start_mcp_client(&repo);
    let new_task = json!({"action": "add", "title": "Fourth", "tags": ["auth"], "depends_on": ["1"]});
    recorder.record_tool(&mut client, "task", new_task);
    for action in ["ready", "claim", "list", "comment", "show", "release", "done"] {
        recorder.record_tool(&mut client, "task", json!({"action": action, "id": "1", "text": "Note"}));
    }
    client.disconnect();
    recorder.assert_snapshot("tasks");
}

#[test]
fn handoff_keys_match_snapshot() {
    let (repo, mut recorder) = (create_in_tree_repo(), Recorder::default());
    repo.run_internos("workstream create auth --thread-id discord:1").assert_success();
    let workstream = repo.with_dir("workstreams/auth");
    recorder
        .record_command(&workstream, "handoff create --id job --objective Review --success Reviewed --stop Blocked");
    let manifest = workstream.read("handoffs/job.yml");
    recorder.record_value("handoff manifest", &serde_yaml::from_str(&manifest).unwrap());
    recorder.record_command(&workstream, "handoff verify handoffs/job.yml");
    workstream.write("handoffs/job.md", "# Reply\n");
    recorder.record_failure(&workstream, "handoff accept job", 1);
    workstream.write("handoffs/job.md", "status: aborted-binding-mismatch\n");
    recorder.record_command(&workstream, "handoff accept job");
    recorder.record_command(&workstream, "handoff list");
    workstream.write("BRIEF.md", workstream.read("BRIEF.md").replace("discord:1", "discord:2"));
    recorder.record_failure(&workstream, "handoff verify handoffs/job.yml", 3);
    recorder.assert_snapshot("handoff");
}
