use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{CARD_PATH, SESSION_PATH, create_session_repo, get_work_dir, replace_in_file};
use crate::sandbox::{TestEnvironment, create_in_tree_repo, create_in_tree_sandbox};

fn list_card_ids(test_env: &TestEnvironment, flags: &str) -> Vec<String> {
    let cards = test_env.run_internos(&format!("card list {flags}")).assert_success().parse_json();
    cards.as_array().unwrap().iter().map(|card| card["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn create_writes_all_sections_outside_repository() {
    let test_env = create_in_tree_sandbox();
    let create_output = test_env
        .run_internos("card create --title 'Fix login' --tags 'auth, bug,,auth' --task One")
        .assert_success()
        .parse_json();
    let path = get_work_dir(&test_env).join(CARD_PATH);
    assert_eq!(
        create_output,
        json!({"id": "001", "title": "Fix login", "status": "inbox", "tags": ["auth", "bug"], "path": path})
    );
    let today =
        test_env.run_internos("card show 1").assert_success().parse_json()["created"].as_str().unwrap().to_owned();
    insta::assert_snapshot!(get_work_dir(&test_env).read(CARD_PATH).replace(&today, "TODAY"), @r#"
    ---
    id: "001"
    title: "Fix login"
    status: inbox
    tags: [auth, bug]
    repo:
    sessions: []
    spikes: []
    facts: []
    created: TODAY
    updated: TODAY
    ---

    ## Objective

    <!-- The outcome that you want, in a sentence or two. -->

    ## Context

    <!-- What someone new to this needs to know. -->

    ## Tasks

    - [ ] One

    ## Current focus

    <!-- One line, kept by the agent. -->
    "#);
    assert_eq!(get_work_dir(&test_env).read(".counter"), "1");
}

#[test]
fn title_round_trips_with_special_characters() {
    let test_env = create_in_tree_sandbox();
    let long_title = "語".repeat(600);
    for title in
        ["a \"b\": c # d", "---", "../../x", "?!", "back\\slash", "*x", "[a", "null", "<!-- x", "$(id)", &long_title]
    {
        let args = ["internos", "card", "create", "--title", title, "--objective", title, "--task", "t"];
        let id = test_env.run("git", args).assert_success().parse_json()["id"].as_str().unwrap().to_owned();
        let card = test_env.run_internos(&format!("card show {id}")).assert_success().parse_json();
        assert_eq!((&card["title"], &card["tasks"]), (&json!(title), &json!([{"text": "t", "done": false}])));
        assert_eq!(
            std::path::Path::new(card["path"].as_str().unwrap()).parent(),
            Some(&*get_work_dir(&test_env).join("cards"))
        );
    }
    test_env.run_internos("card create --title 'two\nlines'").assert_exit_code(2).assert_contains("one line");
    test_env.run_internos("card create --title ' '").assert_exit_code(2).assert_contains("empty");
}

#[test]
fn concurrent_creates_allocate_distinct_ids() {
    let test_env = create_in_tree_sandbox();
    let create_output: BTreeSet<String> = std::thread::scope(|scope| {
        let create_card =
            || test_env.run_internos("card create --title Same").assert_success().parse_json()["id"].to_string();
        let runs: Vec<_> = (0..24).map(|_| scope.spawn(create_card)).collect();
        runs.into_iter().map(|run| run.join().unwrap()).collect()
    });
    assert_eq!((create_output.len(), list_card_ids(&test_env, "").len()), (24, 24));
}

#[test]
fn create_never_reuses_id() {
    let test_env = create_in_tree_sandbox();
    let create_next_card =
        || test_env.run_internos("card create --title Next").assert_success().parse_json()["id"].clone();
    get_work_dir(&test_env).write("cards/999-by-hand.md", "---\ntitle: By hand\nstatus: done\n---\n");
    get_work_dir(&test_env).write(".counter", "\u{feff}3\r\n");
    test_env.run_internos("card archive 999").assert_success();
    assert_eq!(create_next_card(), "1000");
    test_env.run_internos("card archive 1000 --force").assert_success();
    std::fs::remove_file(get_work_dir(&test_env).join(".counter")).unwrap();
    assert_eq!(create_next_card(), "1001");
    get_work_dir(&test_env).write("cards/200-old.md", "---\ntitle: Old\n---\n");
    assert_eq!(list_card_ids(&test_env, ""), ["200", "1001"]);
    get_work_dir(&test_env).write(".counter", "many");
    test_env
        .run_internos("card create --title Next")
        .assert_exit_code(1)
        .assert_contains(".counter")
        .assert_contains("delete it");
}

#[test]
fn list_filters_parses_block_lists_and_skips_invalid_card() {
    let test_env = create_in_tree_sandbox();
    assert_eq!(test_env.run_internos("card list").assert_success().parse_json(), json!([]));
    assert!(!get_work_dir(&test_env).exists(""));
    let manual_card = "\u{feff}---\r\nid: 010\r\nTitle: A --- b\r\nStatus: Not now\r\ntags:\r\n  - API\r\nrepo:\r\nsessions:\r\n  - /a.md\r\nsize: 3\r\n---\r\n";
    get_work_dir(&test_env).write("cards/010-a.md", manual_card);
    get_work_dir(&test_env).write("cards/011-b.md", "---\ntitle: B\nstatus: active\ntags: api, web\n---\n");
    get_work_dir(&test_env).write("cards/012-bad.md", b"\xff");
    get_work_dir(&test_env).write("cards/archive/013-old.md", b"\xff");
    let list_output = test_env
        .run_internos("card list --status not-now")
        .assert_success()
        .assert_contains("012-bad.md")
        .assert_not_contains("013")
        .parse_json();
    let path = get_work_dir(&test_env).join("cards/010-a.md");
    assert_eq!(
        list_output,
        json!([{"id": "010", "title": "A --- b", "status": "not-now", "tags": ["API"], "repo": "", "sessions": ["/a.md"],
                "size": "3", "spikes": [], "facts": [], "path": path}])
    );
    assert_eq!(list_card_ids(&test_env, "--tag api"), ["010", "011"]);
    assert_eq!(list_card_ids(&test_env, "--tag ap"), [""; 0]);
    test_env.run_internos("card list --format text").assert_success().assert_contains("011  active");
}

#[test]
fn set_changes_only_specified_fields() {
    let test_env = create_in_tree_sandbox();
    let card = "---\r\nid: \"001\"\r\ntitle: \"Old\"\r\nstatus: inbox # mine\r\nfacts:\r\n  - \"[[FACT-007-x]]\"\r\nupdated: 2020-01-01\r\n---\r\n\r\n## Objective\r\nKeep\r\n\r\n## Current focus\r\n";
    get_work_dir(&test_env).write(CARD_PATH, card);
    test_env.write("spike.md", "# Spike\n");
    ["007-x", "008-y"].iter().for_each(|name| test_env.write(format!("home/.knowledge/facts/FACT-{name}.md"), "# A\n"));
    let set_output = test_env
        .run_internos("card set --card 001-fix-login --status active --task 'A  b' --fact 7 --fact fact-8")
        .assert_success()
        .parse_json();
    let expected = card
        .replace("inbox", "active")
        .replace("2020-01-01", set_output["updated"].as_str().unwrap())
        .replace("]]\"\r\n", "]]\"\r\n  - FACT-008\r\n")
        .replace("## Current", "## Tasks\r\n\r\n- [ ] A b\r\n\r\n## Current");
    assert_ne!(set_output["updated"], "2020-01-01");
    assert_eq!(get_work_dir(&test_env).read(CARD_PATH), expected);
    let set_output = test_env
        .run_internos("card set 1 --spike spike.md --tags '' --title 'New: one' --focus '## Tasks'")
        .assert_success()
        .parse_json();
    assert_eq!(
        [&set_output["spikes"], &set_output["tags"], &set_output["title"]],
        [&json!([test_env.join("spike.md")]), &json!([]), &json!("New: one")]
    );
    test_env.run_internos("card set 1").assert_exit_code(2);
    test_env.run_internos("card set 1 --spike gone.md").assert_exit_code(1).assert_contains("does not exist");
    test_env.run_internos("card set 2 --status done").assert_exit_code(1).assert_contains("no card 2");
}

#[test]
fn card_lookup_requires_exact_match() {
    let repo = create_session_repo();
    repo.run_internos("card show 001-fix").assert_exit_code(1);
    repo.run_internos("card show ../cards/001-fix-login").assert_exit_code(2);
    get_work_dir(&repo).write("cards/001-twin.md", "---\ntitle: Twin\n---\n## Tasks\n- [ ] One\n");
    repo.run_internos("card show 001").assert_exit_code(5).assert_contains("001-fix-login, 001-twin");
    repo.run_internos("session advance").assert_success();
    assert!(
        get_work_dir(&repo).read(CARD_PATH).contains("- [x] One")
            && get_work_dir(&repo).read("cards/001-twin.md").contains("- [ ] One")
    );
    assert_eq!(
        repo.run_internos("card archive 001-twin --force").assert_success().parse_json()["sessions_archived"],
        json!([])
    );
}

#[test]
fn archive_requires_status_done_and_never_overwrites() {
    let repo = create_session_repo();
    repo.run_internos("card create --title Other --status done").assert_exit_code(2).assert_contains("card set");
    repo.run_internos("card archive --card 001")
        .assert_exit_code(1)
        .assert_contains("expected the status done, found inbox");
    repo.write("elsewhere.md", "mine\n");
    let external_path = repo.join("elsewhere.md");
    replace_in_file(&repo, CARD_PATH, "sessions: [", &format!("sessions: [{}, ", external_path.display()));
    get_work_dir(&repo).write("sessions/archive/001-api.md", "earlier\n");
    repo.run_internos("card set 001 --status done").assert_success().assert_contains("3 open tasks");
    let (card, session) = (get_work_dir(&repo).read(CARD_PATH), get_work_dir(&repo).read(SESSION_PATH));
    let archive_output: Value = repo.run_internos("card archive --card 001").assert_success().parse_json();
    let (card_path, session_path) = ("cards/archive/001-fix-login.md", "sessions/archive/001-api.2.md");
    assert_eq!(
        archive_output,
        json!({"id": "001", "status": "archived", "card": get_work_dir(&repo).join(card_path),
               "sessions_archived": [get_work_dir(&repo).join(session_path)], "sessions_skipped": [external_path]})
    );
    assert_eq!((get_work_dir(&repo).read(card_path), get_work_dir(&repo).read(session_path)), (card, session));
    assert_eq!(
        (get_work_dir(&repo).read("sessions/archive/001-api.md"), repo.read("elsewhere.md")),
        ("earlier\n".into(), "mine\n".into())
    );
    assert_eq!(
        (list_card_ids(&repo, "").len(), repo.run_internos("session list").assert_success().parse_json()),
        (0, json!([]))
    );
}

#[test]
fn work_dir_is_read_only_from_user_config() {
    let repo = create_in_tree_repo();
    repo.write(".internos", format!("[internos]\nworkDir = {}/theirs\n", repo.as_str()));
    repo.run_internos("card create --title A").assert_success().assert_contains("home/.work/cards/001-a.md");
    repo.run_git("config --global internos.workDir ~/engineering");
    repo.run_internos("card create --title B").assert_success().assert_contains("home/engineering/cards/001-b.md");
    repo.run_git("config --global internos.workDir relative");
    repo.run_internos("card list").assert_exit_code(1).assert_contains("an absolute path");
}

#[test]
fn create_requires_exactly_one_title() {
    let test_env = create_in_tree_sandbox();
    assert_eq!(test_env.run_internos("card create 'Fix login'").assert_success().parse_json()["title"], "Fix login");
    test_env.run_internos("card create One --title Two").assert_exit_code(2);
    test_env.run_internos("card create").assert_exit_code(2);
}
