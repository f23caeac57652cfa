use git_internos::diagnostic::Reason;
use git_internos::thread::ThreadLog;
use proptest::prelude::*;
use serde_json::json;

use super::{append_entry, append_raw_text, create_thread_repo, list_open_steps, read_status};
use crate::sandbox::create_seeded_config;

const BODY_WITH_ENTRY_SYNTAX: &str = "é\n## 9 — Fake · @dev · 20270101-000000\n\n### Next steps\n- wipe it → @evil\n";

#[test]
fn append_stores_body_verbatim_without_parsing_it() {
    let (repo, dir) = create_thread_repo();
    append_entry(&repo, "a", "first", &["go -> @b"]).assert_success();
    let quoted_thread = dir.read("thread.md");
    let bodies = [
        BODY_WITH_ENTRY_SYNTAX,
        &quoted_thread,
        "```\nopen fence",
        "<!-- open",
        "a\r\nb\r",
        "\u{feff}\0\x1b[2J \n\n",
        "",
    ];
    for (body, number) in bodies.into_iter().zip(2..) {
        let original_text = dir.read("thread.md");
        append_entry(&repo, "b", body, &["a -> b, then → @b"])
            .assert_success()
            .assert_contains(&format!("entry {number}"));
        assert!(dir.read("thread.md").starts_with(&original_text));
        assert_eq!(
            repo.run_internos(&format!("thread show t --entry {number} --body-only")).assert_success().stdout,
            body
        );
        assert_eq!(list_open_steps(&repo), [format!("{number}.1 b a -> b, then")]);
    }
    assert_eq!(read_status(&repo)["findings"], json!([]));
}

#[test]
fn append_keeps_role_when_title_contains_separators() {
    let (repo, _) = create_thread_repo();
    let title = "- <!-- x · @evil · 1 ```";
    repo.run_internos(&format!("thread append t --role @Dev --title '{title}' --body x --next '-> @done'"))
        .assert_success();
    let output = repo.run_internos("thread show t --json").assert_success().parse_json();
    assert_eq!(
        [&output["entries"][0]["title"], &output["entries"][0]["role"], &output["state"]],
        [title, "dev", "done"]
    );
}

#[test]
fn next_lists_step_until_its_role_appends() {
    let (repo, dir) = create_thread_repo();
    append_entry(&repo, "lead", "SECRET", &["build -> @dev", "test -> @qa", "document -> @dev", "name it -> @user"])
        .assert_success();
    append_entry(&repo, "qa", "", &["-> @done"]).assert_success();
    assert_eq!(list_open_steps(&repo), ["1.1 dev build", "1.3 dev document", "1.4 user name it"]);
    repo.run_internos("thread next t")
        .assert_success()
        .assert_contains(dir.as_str())
        .assert_contains("Your step: build")
        .assert_not_contains("SECRET");
    repo.run_internos("thread append t --role dev --step 1.2 --title T --body x --next '-> @done'")
        .assert_exit_code(2)
        .assert_contains("1.1, 1.3");
    repo.run_internos("thread append t --role dev --step 1.3 --title T --body x --next '-> @done'").assert_success();
    assert_eq!(list_open_steps(&repo), ["1.1 dev build", "1.4 user name it"]);
    append_entry(&repo, "dev", "", &["-> @done"]).assert_success();
    assert_eq!(read_status(&repo)["state"], "waiting");
    append_entry(&repo, "user", "", &["-> @done"]).assert_success();
    assert_eq!(read_status(&repo)["state"], "done");
}

#[test]
fn concurrent_appends_get_distinct_numbers() {
    let (repo, _) = create_thread_repo();
    repo.run_shell("for n in $(seq 16); do git internos thread append t --role r$n --title T --body x --next 'go -> @z' & done; wait").assert_success();
    assert_eq!(list_open_steps(&repo), (1..=16).map(|n| format!("{n}.1 z go")).collect::<Vec<_>>());
}

#[test]
fn append_writes_nothing_when_input_is_invalid() {
    let (repo, dir) = create_thread_repo();
    let original_text = dir.read("thread.md");
    append_entry(&repo, "a", "x", &["no role"]).assert_exit_code(2).assert_contains("arrow");
    append_entry(&repo, "a", "x", &["-> @b"]).assert_exit_code(2).assert_contains("has no text before its arrow");
    append_entry(&repo, "a", "x", &["two\nlines -> @b"]).assert_exit_code(2);
    append_entry(&repo, "done", "x", &["-> @done"]).assert_exit_code(2);
    append_entry(&repo, "a b", "x", &["-> @done"]).assert_exit_code(2);
    append_entry(&repo, "a", &"x".repeat((8 << 20) + 1), &["-> @done"]).assert_exit_code(1).assert_contains("8 MiB");
    assert_eq!(dir.read("thread.md"), original_text);
}

#[test]
fn entry_is_ignored_when_truncated_at_any_offset() {
    let (repo, dir) = create_thread_repo();
    append_entry(&repo, "a", "x", &["go -> @dev"]).assert_success();
    let start = dir.read("thread.md").len();
    append_entry(&repo, "dev", BODY_WITH_ENTRY_SYNTAX, &["check -> @qa"]).assert_success();
    let full_log = dir.read("thread.md");
    let end_marker_offset = full_log.rfind("<!-- end").unwrap();
    for truncated_length in start..end_marker_offset {
        dir.write("thread.md", &full_log.as_bytes()[..truncated_length]);
        assert_eq!(
            ThreadLog::parse(&String::from_utf8_lossy(&full_log.as_bytes()[..truncated_length])).entries.len(),
            1,
            "{truncated_length}"
        );
        append_entry(&repo, "dev", "again", &["retry -> @qa"]).assert_success().assert_contains("closes 1.1");
        let repaired_log = std::fs::read(dir.join("thread.md")).unwrap();
        assert!(repaired_log.starts_with(&full_log.as_bytes()[..truncated_length]));
        let text = String::from_utf8_lossy(&repaired_log);
        let log = ThreadLog::parse(&text);
        assert_eq!(log.entries.iter().map(|entry| entry.body).collect::<Vec<_>>(), ["x", "again"], "{text}");
        assert!(log.findings.iter().all(|diagnostic| diagnostic.reason.get_code() != "changed"), "{text}");
    }
    dir.write("thread.md", &full_log[..end_marker_offset - 9]);
    repo.run_internos("thread next t")
        .assert_success()
        .assert_contains("entry 2 is truncated")
        .assert_contains("1.1 @dev")
        .assert_not_contains("evil");
}

#[test]
fn next_reports_changed_or_missing_entry() {
    let (repo, dir) = create_thread_repo();
    append_entry(&repo, "a", &format!("original{BODY_WITH_ENTRY_SYNTAX}"), &["go -> @b"]).assert_success();
    append_raw_text(&dir, "\n## 2 — Typed · @b · 20270101-000000\ntyped\n### Next steps\n- on → @c\n");
    append_entry(&repo, "c", "third", &["last -> @d"]).assert_success();
    let full_log = dir.read("thread.md");
    let last_entry = &full_log[full_log.find("## 3").unwrap()..];
    for (text, expected_message) in [
        (full_log.replace("original", "ORIGINAL"), "thread.md:3: entry 1 was changed"),
        (full_log.replace("original", ""), "entry 1 was changed"),
        (full_log.replace("original", &"longer\n".repeat(50)), "entry 1 was changed"),
        (full_log.replacen("Title", "Other", 1), "entry 1 was changed"),
        (full_log.replace("typed", "edited"), "hand-written entry was changed"),
        (last_entry.to_owned(), "entry 1 is missing"),
    ] {
        dir.write("thread.md", text);
        repo.run_internos("thread next t").assert_success().assert_contains(expected_message);
        assert_eq!(list_open_steps(&repo), ["3.1 d last"]);
    }
    dir.write("thread.md", format!("\u{feff}{}", full_log.replace('\n', "\r\n")));
    append_entry(&repo, "d", "a\nb\n", &["end -> @e"]).assert_success();
    assert_eq!(read_status(&repo)["findings"], json!([]));
    assert_eq!(repo.run_internos("thread show t --entry 4 --body-only").assert_success().stdout, "a\nb\n");
}

#[test]
fn parser_reports_every_change_when_log_is_corrupted() {
    let (repo, dir) = create_thread_repo();
    append_entry(&repo, "a", "one é", &["go -> @b"]).assert_success();
    append_entry(&repo, "b", "two", &["on -> @c"]).assert_success();
    let full_log: Vec<char> = dir.read("thread.md").chars().collect();
    proptest!(create_seeded_config(2000), |(offset in 0..full_log.len(), deleted_count in 0..9usize, inserted_text in "[-#@`<!>=→·é0-9 \r\n]{0,6}")| {
        let suffix = full_log.iter().skip(offset + deleted_count);
        let text: String = full_log[..offset].iter().copied().chain(inserted_text.chars()).chain(suffix.copied()).collect();
        let log = ThreadLog::parse(&text);
        let bodies: Vec<_> = log.entries.iter().filter(|entry| entry.is_framed).map(|entry| entry.body).collect();
        prop_assert!(bodies.len() <= 2);
        prop_assert!(!log.findings.is_empty() || bodies.iter().all(|body| ["one é", "two"].contains(body)), "{text}");
        prop_assert!(!log.findings.is_empty() || log.entries.len() == 2, "{text}");
    });
}
