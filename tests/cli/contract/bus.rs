use serde_json::json;

use super::recorder::{Recorder, list_paths, start_mcp_client, with_agent};
use crate::sandbox::{TestEnvironment, create_in_tree_repo};

#[test]
fn bus_keys_match_snapshot() {
    let (repo, mut recorder) = (create_in_tree_repo(), Recorder::default());
    let (first_agent, second_agent) = (with_agent(&repo, "alice"), with_agent(&repo, "bob"));
    recorder.record_command(&repo, "version");
    recorder.record_command(&first_agent, "register alice");
    recorder.record_command(&second_agent, "inbox");
    record_mail(&mut recorder, &first_agent, &second_agent);
    record_claims(&mut recorder, &first_agent, &second_agent);
    record_tools(&mut recorder, &first_agent, &second_agent);
    recorder.record_command(&first_agent, "ls");
    recorder.record_command(&first_agent, "doctor");
    record_store(&mut recorder, &repo);
    recorder.assert_snapshot("bus");
}

fn record_mail(recorder: &mut Recorder, first_agent: &TestEnvironment, second_agent: &TestEnvironment) {
    recorder.record_failure(second_agent, "wait --timeout 1ms", 4);
    let question = "send bob Why --kind question --idempotency-key first";
    let message_id = recorder.record_command(first_agent, question)["message_id"].as_str().unwrap().to_owned();
    recorder.record_command(first_agent, question);
    recorder.record_command(first_agent, "send all Hello");
    recorder.record_command(second_agent, "wait");
    recorder.record_command(second_agent, &format!("send alice Because --kind answer --reply-to {message_id}"));
    for args in ["inbox --peek", "inbox", "inbox --replay"] {
        recorder.record_command(second_agent, args);
    }
    recorder.record_command(first_agent, "inbox");
}

fn record_claims(recorder: &mut Recorder, first_agent: &TestEnvironment, second_agent: &TestEnvironment) {
    recorder.record_command(first_agent, "claim a.rs 'src/*.rs' docs/ port:3000 --holder refactoring");
    recorder.record_command(first_agent, "claim a.rs --holder refactoring");
    recorder.record_command(first_agent, "claims");
    recorder.record_command(second_agent, "release a.rs --force");
    recorder.record_command(second_agent, "claim b.rs README.md");
    recorder.record_command(second_agent, "release --all");
}

fn record_tools(recorder: &mut Recorder, first_agent: &TestEnvironment, second_agent: &TestEnvironment) {
    let mut client = start_mcp_client(second_agent);
    first_agent.run_internos("send bob Hello").assert_success();
    recorder.record_tool(&mut client, "mail", json!({"action": "send", "to": "alice", "body": "Hello"}));
    for action in ["register", "agents", "peek", "inbox", "replay"] {
        recorder.record_tool(&mut client, "mail", json!({"action": action}));
    }
    recorder.record_tool(&mut client, "claim", json!({"action": "claim", "keys": ["c", "d"], "holder": "tests"}));
    recorder.record_tool(&mut client, "claim", json!({"action": "list"}));
    recorder.record_tool(&mut client, "claim", json!({"action": "release", "keys": ["c"]}));
    recorder.record_tool(&mut client, "claim", json!({"action": "release_all"}));
    client.disconnect();
}

fn record_store(recorder: &mut Recorder, repo: &TestEnvironment) {
    recorder
        .record_text("stored paths", &list_paths(&repo.with_dir(".git"), "internos ! -name '*-wal' ! -name '*-shm'"));
    let connection = rusqlite::Connection::open(repo.join(".git/internos/bus.db")).unwrap();
    let query_lines = |sql: &str| {
        let mut statement = connection.prepare(sql).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect::<Vec<String>>().join("\n")
    };
    for (section, sql) in [
        ("version", "SELECT 'user_version ' || user_version FROM pragma_user_version"),
        ("schema", "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY name"),
        ("agents", "SELECT concat_ws(' ', name, 'origin', origin, 'harness', harness) FROM agents ORDER BY name"),
        (
            "claims",
            "SELECT concat_ws(' ', key, 'stem', stem, 'shape', shape, 'tenure', tenure) FROM claims ORDER BY key",
        ),
        ("message kinds", "SELECT DISTINCT kind FROM messages ORDER BY kind"),
    ] {
        recorder.record_text(&format!("bus.db {section}"), &query_lines(sql));
    }
    let receipt = query_lines("SELECT result FROM receipts");
    recorder.record_value("bus.db receipts.result", &serde_json::from_str(&receipt).unwrap());
}
