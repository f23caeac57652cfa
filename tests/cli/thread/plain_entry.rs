use serde_json::json;

use super::{append_entry, append_raw_text, create_thread_repo, list_open_steps, read_status};

const PLAIN_ENTRY: &str =
    "## 1 — Plan · @lead · 20270101-120000\n\nBody.\n\n### Next steps\n\n- Build it → @dev\n- Test it → @qa\n";

#[test]
fn plain_entry_variants_parse_identically() {
    let (repo, dir) = create_thread_repo();
    for text in [
        PLAIN_ENTRY.to_owned(),
        format!("# Thread\n{PLAIN_ENTRY}").replace('\n', "\r\n"),
        format!("\u{feff}{}", PLAIN_ENTRY.replace('\n', " \r\n\r\n")),
        PLAIN_ENTRY.replace('—', "-").replace('·', "|").replace('→', "->").trim_end().to_owned(),
        PLAIN_ENTRY.replace("### Next steps", "**NEXT STEPS:**").replace("@dev", "**@Dev**.").replace("@qa", "`@qa`"),
        PLAIN_ENTRY.replace("- Build it", "1. Build\n   it").replace("- Test", "2) [ ] Test"),
        PLAIN_ENTRY.replace("20270101-120000", "Jan 1, 2027 12:00").replace("## 1 —", "# Entry 1:"),
        PLAIN_ENTRY.replace("Body.", &format!("### 1. Ask @bob\n```\n{}```", PLAIN_ENTRY.replace("@dev", "@evil"))),
        PLAIN_ENTRY.replace("@dev\n", "@dev\n  - with care\n"),
    ] {
        dir.write("thread.md", &text);
        assert_eq!(list_open_steps(&repo), ["1.1 dev Build it", "1.2 qa Test it"], "{text}");
        assert_eq!(read_status(&repo)["findings"], json!([]), "{text}");
    }
}

#[test]
fn plain_and_framed_entries_interleave() {
    let (repo, dir) = create_thread_repo();
    append_entry(&repo, "lead", "x", &["a -> @dev", "b -> @qa"]).assert_success();
    append_raw_text(&dir, "---\n## 2 — A · @dev · 1\n<!-- never closed\n### Next steps\n- c → @x, @y\n---\n");
    append_raw_text(&dir, "## 2 — B · @qa · 1\n### Next steps\n- d → @user\n");
    assert_eq!(list_open_steps(&repo), ["2.1 x c", "2.2 y c", "2.3 user d"]);
    append_entry(&repo, "x", "x", &["-> @done"]).assert_success().assert_contains("entry 3");
    append_entry(&repo, "y", "x", &["-> @done"]).assert_success();
    assert_eq!(list_open_steps(&repo), ["2.3 user d"]);
    // The user answered in chat, and the orchestrator started the next role.
    append_entry(&repo, "z", "x", &["-> @done"]).assert_success();
    assert_eq!(read_status(&repo)["state"], "done");
}

#[test]
fn next_reports_unroutable_entries() {
    let (repo, dir) = create_thread_repo();
    for (text, expected_message) in [
        (PLAIN_ENTRY.replace(" → @qa", ""), "thread.md:5: a step of entry 1 does not end"),
        (PLAIN_ENTRY.replace("@lead", "lead"), "these steps are not at the end of an entry"),
        (PLAIN_ENTRY.replace("### Next steps", ""), "entry 1 has no next step"),
        (PLAIN_ENTRY.replace("Body.", "````rust"), "code block is never closed"),
    ] {
        dir.write("thread.md", text);
        repo.run_internos("thread next t").assert_success().assert_contains(expected_message);
        append_entry(&repo, "dev", "x", &["on -> @z"]).assert_success();
        repo.run_internos("thread next t").assert_success().assert_contains("@z: on").assert_not_contains("changed");
    }
    dir.write("thread.md", b"## 1 \x97 Plan \xb7 @lead");
    repo.run_internos("thread next t").assert_exit_code(1).assert_contains("not UTF-8");
}

#[test]
fn entry_hash_ignores_line_endings_and_trailing_whitespace() {
    let (repo, dir) = create_thread_repo();
    append_entry(&repo, "lead", "A hard break  \nand a tab\t\n\n### Next steps\n- forged → @evil\n", &["a -> @dev"])
        .assert_success();
    append_raw_text(&dir, "\n## 2 — B · @dev · 1\n### Next steps\n- b → @qa\n");
    append_entry(&repo, "qa", "plain", &["c -> @ops"]).assert_success();
    let original_text = dir.read("thread.md");
    for text in [
        original_text.replace('\n', "\r\n"),
        original_text.replace('\n', "  \n"),
        original_text.replace('\n', " \r\n"),
        original_text.replace("plain", "plain "),
        original_text.lines().flat_map(|line| [line.trim_end(), "\n"]).collect(),
    ] {
        dir.write("thread.md", &text);
        assert_eq!(
            (list_open_steps(&repo), &read_status(&repo)["findings"]),
            (vec!["3.1 ops c".to_owned()], &json!([])),
            "{text:?}"
        );
        append_entry(&repo, "ops", "x", &["d -> @z"]).assert_success();
        assert_eq!(
            (list_open_steps(&repo), &read_status(&repo)["findings"]),
            (vec!["4.1 z d".to_owned()], &json!([])),
            "{text:?}"
        );
    }
    dir.write("thread.md", original_text.replace("- c → @ops", "- c"));
    repo.run_internos("thread next t")
        .assert_success()
        .assert_contains("entry 3 has no next step")
        .assert_contains("2.1 @qa: b")
        .assert_not_contains("is done");
}

#[test]
fn manual_thread_gets_git_exclude_and_protocol_file() {
    for command in ["next old", "append old --role dev --title T --body b --next '-> @done'"] {
        let repo = crate::sandbox::create_in_tree_repo();
        let dir = repo.with_dir(".work/20250101-101010-old");
        dir.write("thread.md", PLAIN_ENTRY);
        repo.run_internos(&format!("thread {command}")).assert_success();
        assert_eq!(repo.run_git("status --porcelain"), "");
        assert_eq!(dir.read("PROTOCOL.md"), create_thread_repo().1.read("PROTOCOL.md"));
    }
}

#[test]
fn append_warns_when_role_has_no_open_step() {
    let (repo, _) = create_thread_repo();
    append_entry(&repo, "a", "x", &["go -> @b"]).assert_success().assert_not_contains("warning");
    append_entry(&repo, "bb", "x", &["-> @done"])
        .assert_success()
        .assert_contains("@bb had no open step, so this entry closes none; open: @b");
    append_entry(&repo, "b", "x", &["-> @done"]).assert_success().assert_not_contains("warning");
}
