use std::io::Read;

use super::*;
use crate::sandbox::create_in_tree_repo;

fn register_two_agents() -> (TestEnvironment, TestEnvironment) {
    let repo = create_in_tree_repo();
    (register_agent(&repo, "a"), register_agent(&repo, "b"))
}

#[test]
fn json_results_have_stable_keys() {
    let (first_agent, second_agent) = register_two_agents();
    assert_eq!(join_keys(&run_json(&first_agent, "register")), "address name harness created pending");
    assert_eq!(join_keys(&run_json(&first_agent, "send b hi")), "message_id recipient_state");
    assert_eq!(join_keys(&run_json(&first_agent, "send all hi")), "recipients delivered message_ids");
    assert_eq!(
        second_agent.run_internos("wait").assert_success().stdout,
        "{\n  \"pending\": 2,\n  \"timed_out\": false\n}\n"
    );
    let inbox = run_json(&second_agent, "inbox");
    assert_eq!(join_keys(&inbox), "messages cleared pending dropped");
    assert_eq!(
        join_keys(&inbox["messages"][0]),
        "id thread_id reply_to from to kind body created_at delivered_at acked_at"
    );
    assert_eq!(inbox["messages"][0]["from"], run_json(&first_agent, "register")["address"]);
    assert_eq!(inbox["messages"][0]["created_at"].as_str().unwrap().len(), "2030-01-01T00:00:00Z".len());
    assert_eq!(
        join_keys(&run_json(&first_agent, "ls")["agents"][0]),
        "address name workspace harness state state_source state_age_ms state_detail cwd pid pending dropped registered_at last_seen worktree mine"
    );
    let lease = run_json(&first_agent, "claim k --holder why");
    assert_eq!(join_keys(&lease), "lease_id holder expires_at claims");
    assert_eq!(lease["lease_id"].as_str().unwrap().len(), 32);
    assert_eq!(
        join_keys(&run_json(&first_agent, "claims")["claims"][0]),
        "workspace key owner_pid holder status leased_at expires_at owner worktree mine"
    );
    assert_eq!(run_json(&first_agent, "release k"), serde_json::json!({"released": ["k"]}));
    assert_eq!(
        first_agent.run_internos("version").assert_success().trim_stdout(),
        concat!("git-internos ", env!("CARGO_PKG_VERSION"))
    );
    assert_eq!(first_agent.run_git("status --porcelain"), "");
}

#[test]
fn reply_inherits_thread_id() {
    let (first_agent, second_agent) = register_two_agents();
    let get_id = |result: Value| result["message_id"].as_str().unwrap().to_owned();
    let question = get_id(run_json(&first_agent, "send b why --kind QUESTION"));
    let answer = get_id(run_json(&second_agent, &format!("send a because --kind answer --reply-to {question}")));
    first_agent
        .run_internos(&format!("send b thanks --kind handoff --reply-to {}", answer.to_lowercase()))
        .assert_success();
    let messages = &run_json(&second_agent, "inbox")["messages"];
    assert_eq!(collect_field(messages, "kind"), ["question", "handoff"]);
    assert_eq!(collect_field(messages, "thread_id"), [question.as_str(); 2]);
    assert_eq!(collect_field(messages, "reply_to"), ["", &answer]);
}

#[test]
fn inbox_supports_peek_replay_limit_and_ack() {
    let (first_agent, second_agent) = register_two_agents();
    insert_messages(&first_agent, "b", 60);
    let peek_result = run_json(&second_agent, "inbox --peek --limit 2");
    assert_eq!((&peek_result["cleared"], &peek_result["pending"]), (&0.into(), &60.into()));
    assert!(peek_result["messages"][0]["delivered_at"].is_string() && peek_result["messages"][0]["acked_at"].is_null());
    let second_id = &collect_field(&peek_result["messages"], "id")[1];
    first_agent.run_internos(&format!("inbox --ack {second_id}")).assert_exit_code(1);
    assert_eq!(run_json(&second_agent, &format!("inbox --ack {second_id}"))["cleared"], 1);
    assert_eq!(read_bodies(&second_agent, "inbox --limit 2"), ["1", "3"]);
    let drain_result = run_json(&second_agent, "inbox --limit 0");
    assert_eq!((&drain_result["cleared"], &drain_result["pending"]), (&50.into(), &7.into()));
    assert_eq!(read_bodies(&second_agent, "inbox --replay --limit 2"), ["52", "53"]);
}

#[test]
fn invalid_arguments_fail_without_writing() {
    let (first_agent, _) = register_two_agents();
    first_agent.write("long", "x".repeat(65_537));
    first_agent.write("binary", b"\xff\xfe");
    let cases = [
        ("send b", 2, "BODY"),
        ("send b x --body-file long", 2, "cannot be used"),
        ("send b x --kind gossip", 2, "handoff"),
        ("send b@ x", 2, "workspace"),
        ("send @w x", 2, "name"),
        ("send b ' '", 1, "blank"),
        ("send b --body-file long", 1, "65536"),
        ("send b --body-file /dev/zero", 1, "65536"),
        ("send b --body-file binary", 1, "UTF-8"),
        ("send b --body-file missing", 1, "missing"),
        ("send b x --reply-to nonsense", 1, "nonsense"),
        ("send bb x --as new", 4, "registered agents: a, b"),
        ("inbox --limit 501", 2, "500"),
        ("inbox --peek --replay", 2, "cannot be used"),
        ("wait --timeout 30", 2, "unit"),
        ("wait --timeout 25h", 2, "24h"),
        ("wait --timeout 0s", 2, "above zero"),
        ("register all", 2, "broadcast"),
        ("register 'a b'", 2, "space"),
        ("register ééééééééééééééééé", 2, "32 bytes"),
        ("claim ''", 2, "1024"),
        ("claim 'src/[a'", 1, "glob"),
        ("claim '*/../x'", 1, "`..`"),
    ];
    for (args, code, cause) in cases {
        first_agent.run_internos(args).assert_exit_code(code).assert_contains(cause);
    }
    assert_eq!(["agents", "messages", "claims"].map(|table| count_rows(&first_agent, table)), [2, 0, 0]);
}

#[test]
fn body_is_stored_verbatim_and_printed_escaped() {
    let (first_agent, second_agent) = register_two_agents();
    let body = "\u{feff} it's \"\0\u{1b}[2J\u{9b}\u{7f}\u{202e}\r\n\tend\r\n\n";
    first_agent.write("body", body);
    first_agent.run_internos("send b --body-file body").assert_success();
    first_agent.run_with_input("git", ["internos", "send", "b", "--body-file", "-"], body).assert_success();
    for format in ["text", "json"] {
        let output = second_agent
            .run_internos(&format!("inbox --peek --format {format}"))
            .assert_success()
            .assert_contains("[2J");
        assert!(!output.stdout.contains(['\0', '\u{1b}', '\u{9b}', '\u{7f}', '\u{202e}', '\r']));
    }
    assert_eq!(read_bodies(&second_agent, "inbox"), [body; 2]);
}

#[test]
fn inbox_leaves_mail_unread_when_output_fails() {
    let (first_agent, second_agent) = register_two_agents();
    let id = run_json(&first_agent, "send b precious")["message_id"].clone();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    // Another test's child may briefly keep the read end open, between its fork and its exec.
    wait_until(|| std::io::Write::write(&mut &writer, b" ").is_err());
    second_agent.build_command(BINARY).arg("inbox").stdout(writer).status().unwrap();
    if first_agent.exists("/dev/full") {
        second_agent.run_shell("git internos inbox >/dev/full").assert_exit_code(1);
    }
    assert_eq!(run_json(&second_agent, "inbox")["messages"][0]["id"], id);
}

#[test]
fn inbox_limits_output_size_and_reports_pending_count() {
    let (first_agent, second_agent) = register_two_agents();
    for body in std::iter::once("x".repeat(65_536)).chain(std::iter::repeat_n("\u{1}\"".repeat(500), 10)) {
        first_agent.run("git", ["internos", "send", "b", &body]).assert_success();
    }
    let first_inbox = run_json(&second_agent, "inbox");
    assert_eq!((&first_inbox["cleared"], &first_inbox["pending"]), (&1.into(), &10.into()));
    let second_output = second_agent.run_internos("inbox").assert_success();
    assert!((20_000..24_500).contains(&second_output.stdout.len()), "{}", second_output.stdout.len());
    assert_eq!(second_output.parse_json()["pending"], 5);
    assert_eq!(run_json(&second_agent, "inbox --max-bytes 1")["cleared"], 1);
}

#[test]
fn stalled_reader_neither_blocks_commands_nor_loses_mail() {
    let (first_agent, second_agent) = register_two_agents();
    first_agent.write("big", "x".repeat(65_536));
    (0..4).for_each(|_| drop(first_agent.run_internos("send b --body-file big").assert_success()));
    let mut stalled_reader = spawn_internos(&second_agent, "inbox --limit 4");
    stalled_reader.0.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    first_agent.run_internos("send b meanwhile").assert_success();
    assert_eq!(read_bodies(&second_agent, "inbox --limit 9"), ["meanwhile"]);
    stalled_reader.kill();
    assert_eq!(read_bodies(&second_agent, "inbox --limit 9").len(), 4);
}

#[test]
fn send_fails_and_unread_mail_is_retained_when_mailbox_is_full() {
    let (first_agent, second_agent) = register_two_agents();
    let third_agent = register_agent(&first_agent, "c");
    insert_messages(&first_agent, "b", 9_999);
    first_agent.run_internos("send b last").assert_success();
    first_agent.run_internos("send b 'one too many'").assert_exit_code(5).assert_contains("inbox --as b");
    first_agent.run_internos("send all everyone").assert_exit_code(5).assert_contains("nothing was sent");
    assert_eq!(read_bodies(&third_agent, "inbox"), [""; 0]);
    execute_sql(&first_agent, "UPDATE upkeep SET swept_at = 0");
    (0..30).for_each(|_| drop(first_agent.run_internos("send c traffic").assert_success()));
    assert_eq!(count_rows(&first_agent, "upkeep WHERE swept_at > 0"), 1);
    let inbox = run_json(&second_agent, "inbox --limit 1");
    assert_eq!((&inbox["messages"][0]["body"], &inbox["pending"]), (&"1".into(), &9_999.into()));
}

#[test]
fn send_deduplicates_by_idempotency_key() {
    let (first_agent, second_agent) = register_two_agents();
    let first_result = run_json(&first_agent, "send b once --idempotency-key k");
    assert_eq!(read_bodies(&second_agent, "inbox"), ["once"]);
    let retry_result = run_json(&first_agent, "send b once --idempotency-key k");
    assert_eq!((&retry_result["message_id"], &retry_result["duplicate"]), (&first_result["message_id"], &true.into()));
    first_agent
        .run_internos("send b other --idempotency-key k")
        .assert_exit_code(5)
        .assert_contains("different message");
    second_agent.run_internos("send a other --idempotency-key k").assert_success();
    assert_eq!(
        run_json(&first_agent, "send '*' all --idempotency-key l")["message_ids"],
        run_json(&first_agent, "send all all --idempotency-key l")["message_ids"]
    );
    assert_eq!(read_bodies(&second_agent, "inbox"), ["all"]);
}

#[test]
fn typo_in_workspace_or_agent_name_is_rejected() {
    let repo = create_in_tree_repo();
    repo.run_internos("register frontend").assert_success();
    assert_eq!(repo.run_internos("send all anyone").assert_success().assert_contains("no other agent").stdout, "{}\n");
    repo.run_internos("send all@rpeo x").assert_exit_code(4).assert_contains("rpeo");
    repo.run_internos("send all x --workspace rpeo").assert_exit_code(4).assert_contains("rpeo");
    repo.run_internos("inbox --as other").assert_exit_code(4).assert_contains("register other");
    let other_session = create_session(&repo, "stranger");
    for typo in ["frontnd", "Frontend", "fronetnd"] {
        other_session
            .run_internos(&format!("inbox --as {typo}"))
            .assert_exit_code(4)
            .assert_contains("registered agents: frontend");
        other_session
            .run_internos(&format!("wait --as {typo}"))
            .assert_exit_code(4)
            .assert_contains("registered agents: frontend");
    }
    for new_name in ["worker-a", "worker-b", "agent1", "agent12"] {
        assert_eq!(run_json(&other_session, &format!("inbox --as {new_name}"))["registered"], new_name);
    }
}

#[test]
fn send_accepts_dash_bodies_and_rejects_malformed_arguments() {
    let repo = create_in_tree_repo();
    let (first_agent, second_agent) = (register_agent(&repo, "a"), register_agent(&repo, "bob"));
    for args in ["bob hi", "bob '- item one' --kind note", "bob -m -x", "bob -- --flag", "bob -1"] {
        first_agent.run_internos(&format!("send {args}")).assert_success();
    }
    for typo in ["--urgent", "--knid=note", "-x", "--knid note hi"] {
        first_agent
            .run_internos(&format!("send bob {typo}"))
            .assert_exit_code(2)
            .assert_contains(typo.split(' ').next().unwrap());
    }
    first_agent.run_internos("send bob two words").assert_exit_code(2).assert_contains("in quotes");
    for args in ["send @bob hi", "send @bob@repo hi", "inbox --as @a", "register @c"] {
        first_agent.run_internos(args).assert_exit_code(2).assert_contains("omit the `@`");
    }
    first_agent
        .run_internos("send Bob hi")
        .assert_exit_code(4)
        .assert_contains("did you mean `bob`")
        .assert_not_contains("internos register");
    assert_eq!(read_bodies(&second_agent, "inbox"), ["hi", "- item one", "-x", "--flag", "-1"]);
}

#[test]
fn dash_body_reads_standard_input() {
    let repo = create_in_tree_repo();
    let (reader, writer) = (register_agent(&repo, "reader"), register_agent(&repo, "writer"));
    for arguments in ["-", "- --kind handoff", "-m -", "-- -"] {
        writer
            .run_shell(&format!("printf 'one\\ntwo' | git internos send reader {arguments}"))
            .assert_success()
            .assert_not_contains("warning");
        assert_eq!(read_bodies(&reader, "inbox"), ["one\ntwo"]);
    }
    writer.run_internos("send reader -").assert_exit_code(1);
    writer.run_shell("printf - | git internos send reader -").assert_success();
    assert_eq!(read_bodies(&reader, "inbox"), ["-"]);
}
