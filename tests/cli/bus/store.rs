use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::sandbox::create_in_tree_repo;

const COMMANDS: [&str; 6] = ["register a", "send a x", "inbox", "claim k", "ls", "doctor"];

#[test]
fn format_v1_store_opens_without_data_loss() {
    let repo = create_in_tree_repo();
    repo.write(STORE_PATH, include_bytes!("../../fixtures/bus-v1.db"));
    assert_eq!(run_json(&repo, "doctor")["daemon_running"], true);
    assert_eq!(collect_field(&run_json(&repo, "ls")["agents"], "name"), ["backend", "frontend"]);
    let claims = &run_json(&repo, "claims")["claims"];
    assert_eq!(collect_field(claims, "key"), ["README.md", "deploy", "docs/**/*.md", "port:3000", "src"]);
    assert_eq!(collect_field(claims, "holder"), ["new login flow"; 5]);
    let (frontend_session, backend_session) = (create_session(&repo, "one"), create_session(&repo, "two"));
    for key in ["README.md", "deploy", "docs/a/b.md", "port:3000", "src/x.rs"] {
        backend_session.run_internos(&format!("claim {key}")).assert_exit_code(5).assert_contains("by frontend");
    }
    let (question, answer) = (
        &run_json(&backend_session, "inbox --replay")["messages"][0],
        &run_json(&frontend_session, "inbox")["messages"][0],
    );
    assert_eq!((&question["kind"], &question["body"]), (&"question".into(), &"Is /users paginated?".into()));
    assert_eq!((&answer["reply_to"], &answer["body"]), (&question["id"], &"Yes: 50 à page.\n".into()));
    let retry_result =
        run_json(&frontend_session, "send backend 'Is /users paginated?' --kind question --idempotency-key ask-1");
    assert_eq!(retry_result["message_id"], question["id"]);
}

#[test]
fn newer_or_foreign_database_is_rejected_unmodified() {
    let cases = [
        ("PRAGMA application_id = 0x69427573; PRAGMA user_version = 2", "upgrade"),
        ("PRAGMA journal_mode = WAL; PRAGMA user_version = 1; CREATE TABLE agents (name)", "not a bus store"),
    ];
    for (script, cause) in cases {
        let repo = create_in_tree_repo();
        repo.create_dir(".git/internos");
        execute_sql(&repo, script);
        let original_bytes = fs::read(repo.join(STORE_PATH)).unwrap();
        COMMANDS.iter().for_each(|args| drop(repo.run_internos(args).assert_exit_code(3).assert_contains(cause)));
        assert_eq!(fs::read(repo.join(STORE_PATH)).unwrap(), original_bytes);
        assert_eq!(fs::read_dir(repo.join(".git/internos")).unwrap().count(), 1);
    }
}

#[test]
fn newer_version_is_detected_when_only_in_wal() {
    let agent = register_agent(&create_in_tree_repo(), "a");
    let connection = open_database(&agent);
    connection.execute_batch("PRAGMA user_version = 2").unwrap();
    COMMANDS.iter().for_each(|args| drop(agent.run_internos(args).assert_exit_code(3).assert_contains("upgrade")));
}

#[test]
fn corrupt_store_error_has_working_hint() {
    let corruptions: [fn(&mut Vec<u8>); 3] =
        [|bytes| bytes[4096..].fill(0xaa), |bytes| bytes[..16].fill(0), |bytes| bytes.truncate(5000)];
    for corrupt_store in corruptions {
        let agent = register_agent(&create_in_tree_repo(), "a");
        execute_sql(&agent, "PRAGMA wal_checkpoint(TRUNCATE)");
        let mut bytes = fs::read(agent.join(STORE_PATH)).unwrap();
        corrupt_store(&mut bytes);
        agent.write(STORE_PATH, &bytes);
        COMMANDS.iter().for_each(|args| {
            drop(
                agent
                    .run_internos(args)
                    .assert_exit_code(3)
                    .assert_contains("is damaged")
                    .assert_contains("bus.db.damaged"),
            )
        });
        assert_eq!(fs::read(agent.join(STORE_PATH)).unwrap(), bytes);
        agent.run_shell(&format!("mv {STORE_PATH} {STORE_PATH}.damaged")).assert_success();
        assert_eq!(run_json(&agent, "register a")["created"], true);
    }
}

#[test]
fn orphaned_wal_is_not_replayed_into_new_store() {
    let agent = register_agent(&create_in_tree_repo(), "a");
    agent.write(STORE_PATH, "");
    agent.run_internos("ls").assert_exit_code(3).assert_contains("is damaged");
    fs::remove_file(agent.join(STORE_PATH)).unwrap();
    assert_eq!(run_json(&agent, "register a")["created"], true);
}

#[test]
fn send_fails_without_data_loss_when_disk_is_full() {
    let repo = create_session(&create_in_tree_repo(), "a");
    repo.write("big", "x".repeat(60_000));
    let script = "mkdir .git/internos; mount -t tmpfs -o size=400k none .git/internos
        git internos register a; git internos send a before
        cat /dev/zero >.git/internos/filler 2>/dev/null || true
        git internos send a --body-file big || echo status $?
        rm .git/internos/filler; git internos inbox; git internos doctor";
    let Some(output) = run_in_namespaces(&repo, script) else { return };
    output
        .assert_success()
        .assert_contains("status 3")
        .assert_contains("the disk is full")
        .assert_contains("\"before\"")
        .assert_not_contains("xxx");
}

#[test]
fn writes_exit_3_when_git_dir_is_read_only() {
    let repo = create_session(&create_in_tree_repo(), "a");
    let run_read_only = |args: &str| {
        run_in_namespaces(&repo, &format!("mount --bind .git .git; mount -o remount,ro,bind .git; git internos {args}"))
    };
    let Some(output) = run_read_only("register a") else { return };
    output.assert_exit_code(3).assert_contains("writable_roots");
    assert!(!repo.with_root_dir().exists("home/.local"));
    repo.run_internos("claim --as a x.rs").assert_success();
    for args in ["send a hi", "claim y.rs", "doctor"] {
        run_read_only(args).unwrap().assert_exit_code(3).assert_contains("writable_roots");
    }
    run_read_only("claims").unwrap().assert_success().assert_contains("x.rs");
}

#[test]
fn store_inherits_git_dir_mode_and_queries_do_not_create_it() {
    let repo = create_in_tree_repo();
    ["ls", "claims", "doctor", "release --all"].iter().for_each(|args| drop(repo.run_internos(args).assert_success()));
    repo.run_internos("release k").assert_exit_code(1);
    assert!(!repo.exists(".git/internos"));
    fs::set_permissions(repo.join(".git"), fs::Permissions::from_mode(0o700)).unwrap();
    register_agent(&repo, "a").run_internos("wait --timeout 1ms").assert_exit_code(4);
    for (suffix, mode) in [("", 0o600), ("-wal", 0o600), ("-shm", 0o600), ("-live", 0o700)] {
        assert_eq!(
            fs::metadata(repo.join(format!("{STORE_PATH}{suffix}"))).unwrap().permissions().mode() & 0o777,
            mode
        );
    }
}

#[test]
fn cleanup_deletes_expired_rows_except_agents_with_mail() {
    let repo = create_in_tree_repo();
    let (old_session, mut harness) = spawn_session(&repo, "past");
    ["register idle", "register owed", "send owed unread --as idle --idempotency-key k", "claim x --as idle"]
        .iter()
        .for_each(|args| drop(old_session.run_internos(args).assert_success()));
    harness.kill();
    insert_messages(&repo, "idle", 5);
    execute_sql(
        &repo,
        "UPDATE messages SET acked_at = 1 WHERE sender = 'past'; UPDATE agents SET last_seen = 1;
        UPDATE claims SET expires_at = 1; UPDATE receipts SET created_at = 1; UPDATE upkeep SET swept_at = 1",
    );
    let agent = register_agent(&repo, "a");
    (0..30).for_each(|_| drop(agent.run_internos("send a traffic").assert_success()));
    assert_eq!(collect_field(&run_json(&agent, "ls")["agents"], "name"), ["a", "owed"]);
    assert_eq!(["messages", "claims", "receipts"].map(|table| count_rows(&repo, table)), [31, 0, 0]);
}

#[test]
fn send_and_retry_sync_wal_before_output() {
    let agent = register_agent(&create_in_tree_repo(), "a");
    if agent.run("sh", ["-c", "strace -o trace true"]).exit_code != 0 {
        return eprintln!("skipped: strace is missing or not allowed");
    }
    for _ in 0..2 {
        agent
            .run_shell("strace -y -o trace -e pwrite64,write,fsync,fdatasync git-internos send a x --idempotency-key k")
            .assert_success();
        let trace = agent.read("trace");
        let calls_before_output = trace.lines().take_while(|call| !call.starts_with("write(1"));
        let last_wal_call = calls_before_output.filter(|call| call.contains("bus.db-wal>")).last().unwrap();
        assert!(last_wal_call.starts_with("fdatasync("), "{trace}");
    }
}
