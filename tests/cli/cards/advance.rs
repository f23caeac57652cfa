use serde_json::{Value, json};

use super::{CARD_PATH, SESSION_PATH, create_session_repo, get_work_dir, read_focus, replace_in_file, set_focus};
use crate::sandbox::TestEnvironment;

fn advance_session(test_env: &TestEnvironment) -> Value {
    test_env.run_internos("session advance").assert_success().parse_json()
}

fn read_done_flags(test_env: &TestEnvironment) -> Vec<bool> {
    let card = test_env.run_internos("card show 1").assert_success().parse_json();
    card["tasks"].as_array().unwrap().iter().map(|task| task["done"].as_bool().unwrap()).collect()
}

#[test]
fn advance_reaches_review_without_setting_status_done() {
    let repo = create_session_repo();
    replace_in_file(&repo, CARD_PATH, "## Context\n", "## Context\n- [ ] One\n  odd   spacing  \n");
    let today = repo.run_internos("card show 1").assert_success().parse_json()["updated"].as_str().unwrap().to_owned();
    let original_text = get_work_dir(&repo).read(CARD_PATH);
    replace_in_file(&repo, CARD_PATH, &format!("updated: {today}"), "updated: 2020-01-01");
    repo.run_internos("session handoff halfway").assert_success();
    insta::assert_snapshot!(repo.run_internos("session advance --format text"), @r"
    Done: One
    Removed handoff: halfway
    In progress: Two
    Next: Three
    --- exit 0
    ");
    assert_eq!(
        read_focus(&repo),
        "## Current focus\n\n### Done\n- [x] One\n\n### In progress\n- [ ] Two\n\n### Next\n- [ ] Three\n"
    );
    assert_eq!(
        get_work_dir(&repo).read(CARD_PATH),
        original_text.replace("- [ ] One\n- [ ] Two", "- [x] One\n- [ ] Two") + "Two\n"
    );
    assert_eq!(advance_session(&repo)["ready_for_review"], false);
    assert_eq!(
        repo.run_internos("session advance").assert_success().assert_contains("ready for review").parse_json()["ready_for_review"],
        true
    );
    let card = repo.run_internos("card show 1").assert_success().parse_json();
    assert_eq!([&card["status"], &card["focus"]], ["inbox", "All tasks are done; ready for review."]);
    let files = (get_work_dir(&repo).read(CARD_PATH), get_work_dir(&repo).read(SESSION_PATH));
    assert_eq!(advance_session(&repo)["finished"], Value::Null);
    assert_eq!((get_work_dir(&repo).read(CARD_PATH), get_work_dir(&repo).read(SESSION_PATH)), files);
}

#[test]
fn advance_follows_card_when_its_tasks_change() {
    let repo = create_session_repo();
    replace_in_file(&repo, CARD_PATH, "- [ ] Two\n", "- [x] Two\n- [ ] New\n");
    let result = advance_session(&repo);
    assert_eq!(
        [&result["done"], &result["in_progress"], &result["next"]],
        [&json!(["One", "Two"]), &json!("Three"), &json!(["New"])]
    );
    replace_in_file(&repo, CARD_PATH, "- [x] One", "- [ ] One");
    assert_eq!(advance_session(&repo)["added"], json!(["One"]));
    assert_eq!(read_done_flags(&repo), [false, true, false, true]);
}

#[test]
fn advance_checks_no_task_when_text_differs() {
    let repo = create_session_repo();
    replace_in_file(&repo, CARD_PATH, "- [ ] One", "- [ ] One and more");
    repo.run_internos("session advance").assert_success().assert_contains("no task \"One\" to check");
    assert_eq!(read_done_flags(&repo), [false; 3]);
}

#[test]
fn advance_matches_task_when_only_typography_differs() {
    let repo = create_session_repo();
    replace_in_file(&repo, CARD_PATH, "- [ ] One", "- [ ] Fix the user’s “cookie” — now.");
    replace_in_file(&repo, SESSION_PATH, "- [ ] One", "- [ ] fix the user's\u{a0}\"cookie\" -- now");
    assert_eq!(advance_session(&repo)["added"], json!([]));
    assert_eq!(read_done_flags(&repo), [true, false, false]);
}

#[test]
fn advance_is_idempotent_when_killed_between_writes() {
    let repo = create_session_repo();
    replace_in_file(&repo, CARD_PATH, "- [ ] Two", "- [ ] One");
    replace_in_file(&repo, SESSION_PATH, "- [ ] Two", "- [ ] One");
    let session = get_work_dir(&repo).read(SESSION_PATH);
    let first_result = advance_session(&repo);
    get_work_dir(&repo).write(SESSION_PATH, session);
    assert_eq!(advance_session(&repo), first_result);
    assert_eq!(read_done_flags(&repo), [true, false, false]);
}

#[test]
fn advance_skips_tasks_of_other_sessions() {
    let repo = create_session_repo();
    let web_repo = repo.with_root_dir().init_repo("web");
    web_repo.run_internos("session create 1 --worktree .").assert_success();
    set_focus(&repo, "### In progress\n- [ ] One\n");
    repo.run_internos("session advance --format text")
        .assert_success()
        .assert_contains("2 open tasks in its other sessions")
        .assert_not_contains("review");
    assert_eq!(advance_session(&web_repo)["in_progress"], "Two");
}

#[test]
fn advance_preserves_notes_and_other_sections() {
    let repo = create_session_repo();
    set_focus(
        &repo,
        "Preamble\n\n**In Progress**\n* One\n  - detail\nA note\n\n**Next:**\n1. Two\n2. Three\n\nLater, maybe\n\n## Traversal\n- [ ] mine",
    );
    advance_session(&repo);
    insta::assert_snapshot!(read_focus(&repo), @r"
    ## Current focus
    Preamble

    ### Done
    - [x] One
      - detail

    **In Progress**
    - [ ] Two
    A note

    **Next:**
    1. Three

    Later, maybe

    ## Traversal
    - [ ] mine
    ");
    advance_session(&repo);
    assert_eq!(advance_session(&repo)["ready_for_review"], true);
    assert!(read_focus(&repo).contains("(none)\nA note\n") && read_focus(&repo).contains("Later, maybe"));
}

#[test]
fn advance_finishes_manually_checked_task() {
    let repo = create_session_repo();
    replace_in_file(&repo, SESSION_PATH, "- [ ] One", "- [x] One");
    assert_eq!(advance_session(&repo)["in_progress"], "Two");
    assert_eq!(read_done_flags(&repo), [true, false, false]);
}

#[test]
fn advance_preserves_bom_and_crlf() {
    let repo = create_session_repo();
    for file in [CARD_PATH, SESSION_PATH] {
        get_work_dir(&repo)
            .write(file, format!("\u{feff}{}", get_work_dir(&repo).read(file).trim_end().replace('\n', "\r\n")));
    }
    assert_eq!([advance_session(&repo), advance_session(&repo)][1]["done"], json!(["One", "Two"]));
    for text in [get_work_dir(&repo).read(CARD_PATH), get_work_dir(&repo).read(SESSION_PATH)] {
        assert!(text.starts_with('\u{feff}') && !text.replace("\r\n", "").contains(['\r', '\n']), "{text:?}");
    }
}

#[test]
fn concurrent_advances_finish_distinct_tasks() {
    let repo = create_session_repo();
    let mut finished_tasks: Vec<String> = std::thread::scope(|scope| {
        let runs: Vec<_> =
            (0..3).map(|_| scope.spawn(|| advance_session(&repo)["finished"].as_str().unwrap().to_owned())).collect();
        runs.into_iter().map(|run| run.join().unwrap()).collect()
    });
    finished_tasks.sort();
    assert_eq!(finished_tasks, ["One", "Three", "Two"]);
    assert_eq!(read_done_flags(&repo), [true; 3]);
}

#[test]
fn advance_fails_without_writing_when_card_is_missing() {
    let repo = create_session_repo();
    std::fs::remove_file(get_work_dir(&repo).join(CARD_PATH)).unwrap();
    let original_text = read_focus(&repo);
    repo.run_internos("session advance").assert_exit_code(1).assert_contains("card 001");
    assert_eq!(read_focus(&repo), original_text);
}

#[test]
fn advance_parses_task_when_text_resembles_heading() {
    for marker in ["- [ ] ", "- "] {
        let repo = create_session_repo();
        replace_in_file(&repo, CARD_PATH, "- [ ] One", "- [ ] Next:");
        replace_in_file(&repo, SESSION_PATH, "- [ ] One", &format!("{marker}Next:"));
        let result = advance_session(&repo);
        assert_eq!(
            [&result["done"], &result["in_progress"], &result["next"]],
            [&json!(["Next:"]), &json!("Two"), &json!(["Three"])]
        );
        assert_eq!(read_done_flags(&repo), [true, false, false]);
    }
}

#[test]
fn advance_checks_task_when_card_has_added_markup() {
    for task in ["**One**", "_One_", "`One`", "[One](https://example.com)", "~~One~~", "[[One]]"] {
        let repo = create_session_repo();
        replace_in_file(&repo, CARD_PATH, "[ ] One", &format!("[ ] {task}"));
        repo.with_root_dir().run_internos("session advance 001-api").assert_success();
        assert!(get_work_dir(&repo).read(CARD_PATH).contains(&format!("[x] {task}\n")), "{task}");
        assert!(!read_focus(&repo).contains(task), "{task}");
    }
}

#[test]
fn advance_replaces_whole_focus_line_when_wrapped() {
    for (focus, expected_notes) in [
        ("Fixing the login of the\nJSON API, which\n  is slow", ""),
        ("Fixing the\nlogin\n- a note", "\n- a note"),
        ("One\nAsk Ana first", "\nAsk Ana first"),
        ("Fixing it.\nAsk Ana first", "\nAsk Ana first"),
    ] {
        let repo = create_session_repo();
        replace_in_file(&repo, CARD_PATH, "<!-- One line, kept by the agent. -->", focus);
        repo.run_internos("session advance").assert_success();
        let card = get_work_dir(&repo).read(CARD_PATH);
        assert!(card.ends_with(&format!("## Current focus\n\nTwo{expected_notes}\n")), "{card}");
    }
}

#[test]
fn session_create_adds_no_link_when_card_has_home_relative_one() {
    let repo = create_session_repo();
    replace_in_file(&repo, CARD_PATH, "sessions: [", "sessions: [~/.work/sessions/001-web.md, ");
    repo.run_internos("session create --card 001 --repo web --branch main --worktree .").assert_success();
    assert_eq!(get_work_dir(&repo).read(CARD_PATH).matches("001-web").count(), 1);
}

#[test]
fn card_list_reports_no_match_when_filter_excludes_every_card() {
    let output = create_session_repo().run_internos("card list --status done --format text").assert_success();
    output.assert_contains("No card matches").assert_not_contains("No cards");
}
