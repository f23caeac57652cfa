//! Byte order marks and line endings in the files that commands read and write.

use git_internos::document::encoding::{decode_text, encode_text};
use git_internos::document::{Dir, insert_lines, lines};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::sandbox::{TestEnvironment, create_in_tree_repo, create_in_tree_sandbox, create_seeded_config};

const BOMS: &[&str] = &["", "\u{feff}", "\u{feff}\u{feff}"];
const ENDINGS: &[&str] = &["\n", "\r\n", "\r\r\n"];
const NATIVE_TASKS: &str = include_str!("tasks/native.md");

/// Generates raw text with repeated lines, mixed line endings, and an optional unterminated last line.
fn generate_raw_text() -> impl Strategy<Value = String> {
    let line = (select(&["", "a", "b", "é ", "a\rb"][..]), select(ENDINGS));
    (select(BOMS), prop::collection::vec(line, 0..12), select(&["", "a", "a\r"][..])).prop_map(|(bom, lines, last)| {
        let body: String = lines.into_iter().flat_map(<[&str; 2]>::from).collect();
        [bom, &body, last].concat()
    })
}

proptest! {
    #![proptest_config(create_seeded_config(2000))]

    #[test]
    fn encode_reverses_decode(raw in generate_raw_text()) {
        let text = decode_text(&raw);
        prop_assert!(!text.contains("\r\n") && !text.starts_with('\u{feff}'), "{:?}", text);
        prop_assert_eq!(encode_text(&text, &raw), &*raw);
    }

    #[test]
    fn encode_preserves_every_original_byte_when_lines_are_appended(raw in generate_raw_text(), addition in "([ab]?\n){1,4}") {
        let text = decode_text(&raw);
        let new_raw = encode_text(&insert_lines(&text, text.len(), &addition), &raw).into_owned();
        prop_assert!(new_raw.starts_with(&raw), "{:?}", new_raw);
    }

    #[test]
    fn encode_preserves_endings_of_other_lines_when_lines_are_edited(
        bom in select(BOMS),
        endings in prop::collection::vec(select(ENDINGS), 1..20),
        edits in prop::collection::vec((any::<Index>(), select(&["", "new\n", "new\n\nnew\n"][..]), any::<bool>()), 1..4),
    ) {
        let old_lines: Vec<String> = endings.iter().enumerate().map(|(index, ending)| format!("{index}{ending}")).collect();
        let raw = [bom, &old_lines.concat()].concat();
        let mut new_lines: Vec<String> = old_lines.iter().map(|line| decode_text(line).into_owned()).collect();
        for (index, insertion, keeps_line) in edits {
            let line = index.get_mut(&mut new_lines);
            *line = [insertion, if keeps_line { line } else { "" }].concat();
        }
        let text = new_lines.concat();
        let new_raw = encode_text(&text, &raw);
        prop_assert_eq!(decode_text(&*new_raw), &*text);
        for line in lines::split_lines(new_raw.strip_prefix(bom).unwrap()) {
            match line.trim_end().parse::<usize>() {
                Ok(index) => prop_assert_eq!(line, &old_lines[index]),
                Err(_) => prop_assert!(endings.contains(&line.trim_prefix("new")), "{:?}", line),
            }
        }
    }
}

fn create_workstream() -> TestEnvironment {
    let repo = create_in_tree_repo();
    repo.run_internos("workstream create auth").assert_success();
    repo.with_dir("workstreams/auth")
}

#[test]
fn status_preserves_mixed_endings_and_bare_cr() {
    let workstream_dir = create_workstream();
    workstream_dir.write("STATUS.md", "\u{feff}# STATUS\n\r\nPhase: old\r\n\n10%\r20%\nend");
    workstream_dir.run_internos("status --phase new --next test").assert_success();
    assert_eq!(workstream_dir.read("STATUS.md"), "\u{feff}# STATUS\n\r\nPhase: new\r\nNext: test\r\n\n10%\r20%\nend");
}

#[test]
fn edit_fails_and_preserves_file_when_changed_line_contains_cr() {
    let workstream_dir = create_workstream();
    for (path, raw, command) in [
        ("STATUS.md", "Phase: build\nNext: x\rBlockers: KEEP\nOwner: me\n", "status --next y"),
        ("BRIEF.md", "# BRIEF\nlast_updated: 2020-01-01\rowner: KEEP\n", "checkpoint --workstream auth"),
    ] {
        workstream_dir.write(path, raw);
        workstream_dir
            .run_internos(command)
            .assert_exit_code(1)
            .assert_contains("cannot change line 2 of")
            .assert_contains(path);
        assert_eq!(workstream_dir.read(path), raw);
        workstream_dir.write(path, "");
    }
}

#[test]
fn tidy_moves_lines_that_contain_cr() {
    let workstream_dir = create_workstream();
    workstream_dir.write("MEMORY.md", format!("# MEMORY\n\n{}", "- 10%\r20%\n".repeat(9000)));
    workstream_dir.run_internos("tidy MEMORY.md").assert_success();
    assert!(workstream_dir.read("MEMORY.md").len() < 45_000);
}

#[test]
fn append_uses_last_ending_when_last_line_is_unterminated() {
    let sandbox = create_in_tree_sandbox();
    for (old_text, expected) in
        [("a\nb\r\nc", "a\nb\r\nc\r\nd\r\n"), ("a\r\nb\n", "a\r\nb\nd\n"), ("a\rb", "a\rb\nd\n")]
    {
        sandbox.write("log", old_text);
        Dir::from_root(&sandbox.path).append("log", "header\n", "d\n").unwrap();
        assert_eq!(sandbox.read("log"), expected);
    }
}

#[test]
fn edit_fails_and_preserves_file_when_line_endings_are_cr() {
    let workstream_dir = create_workstream();
    let thread_dir = workstream_dir.run_internos("thread new t").assert_success().trim_stdout().to_owned();
    for (path, text, command) in [
        ("STATUS.md", "Phase: old\nNext: keep\n", "status --phase new"),
        ("BRIEF.md", "last_updated: 2020-01-01\nthread_id: slack:C1\n", "checkpoint --workstream auth"),
        ("MEMORY.md", &"- note\n".repeat(9000), "tidy MEMORY.md"),
        ("../../TICK.md", NATIVE_TASKS, "task add more"),
        (
            &format!("{thread_dir}/thread.md"),
            "# Thread\n\nnotes\n",
            "thread append t --role a --title b --body c --next 'c -> @d'",
        ),
    ] {
        let raw = text.replace('\n', "\r");
        workstream_dir.write(path, &raw);
        workstream_dir.run_internos(command).assert_exit_code(1).assert_contains("ends in CR; expected LF or CRLF");
        assert_eq!(workstream_dir.read(path), raw);
        workstream_dir.write(path, "");
    }
}

#[test]
fn task_commands_preserve_endings_of_unchanged_lines() {
    let repo = create_in_tree_repo();
    let add_cr = |line: &str| if line.contains(['|', '#']) { line.replace('\n', "\r\n") } else { line.to_owned() };
    let raw: String = lines::split_lines(NATIVE_TASKS).map(add_cr).collect();
    repo.write("TICK.md", &raw);
    repo.run_internos("task claim TASK-004 @bot").assert_success();
    let new_raw = repo.read("TICK.md");
    assert_eq!(new_raw, lines::split_lines(&decode_text(&new_raw)).map(add_cr).collect::<String>());
    assert!(new_raw.contains("| working | TASK-004 |"));
}
