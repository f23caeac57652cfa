//! Input over a limit is rejected with a reason. Within the limits, no input takes quadratic time: those tests use
//! sizes at which a quadratic algorithm would take many minutes.

use std::fs::{self, File};

use git_internos::document::{MAX_FILE_LINES, fields};

use super::{BRIEF, MANIFEST, MEMORY, STATUS, THREAD, create_project};

const APPEND_COMMAND: &str = "thread append t --role a --title x --next '-> @done' --body-file body";

#[test]
fn oversized_or_special_file_is_refused_with_cause() {
    let repo = create_project();
    for (file, command) in [
        (STATUS, "status --workstream w --next n"),
        (MEMORY, "tidy workstreams/w/MEMORY.md"),
        ("TICK.md", "task list"),
        (THREAD, "thread next t"),
        (MANIFEST, "handoff accept h --workstream w"),
        (".worktreeinclude", "worktree create x"),
        (".internos", "worktree list"),
    ] {
        let assert_refused = |cause: &str| {
            let output = repo.run_internos(command);
            assert!(output.exit_code == 1 && output.stderr.contains(cause), "{command}: {output}");
            fs::remove_file(repo.join(file)).unwrap();
        };
        File::create(repo.join(file)).unwrap().set_len(1 << 30).unwrap();
        assert_refused("larger than the limit of 64 MiB");
        repo.write(file, "\n".repeat(MAX_FILE_LINES + 1));
        assert_refused("larger than the limit of 2 million lines");
        repo.run("mkfifo", [file]).assert_success();
        assert_refused("is not a regular file");
        std::os::unix::fs::symlink(repo.join(file), repo.join(file)).unwrap();
        assert_refused("cannot follow the link");
    }
    repo.run("mkfifo", ["workstreams/w/DECISIONS.md"]).assert_success();
    repo.run_internos("decide d --why y --workstream w").assert_exit_code(1).assert_contains("is not a regular file");
}

#[test]
fn thread_append_is_refused_when_line_limit_is_exceeded() {
    let repo = create_project();
    repo.write("body", "\n".repeat(MAX_FILE_LINES));
    repo.run_internos(APPEND_COMMAND)
        .assert_exit_code(1)
        .assert_contains("it would exceed the limit of 2 million lines");
    assert_eq!(repo.read(THREAD), "# Thread: t\n");
}

#[test]
fn task_file_over_heading_limit_is_refused() {
    let repo = create_project();
    repo.write("TICK.md", "## TASK-1: t\n".repeat(200_001));
    for command in ["task list", "task add t"] {
        repo.run_internos(command).assert_exit_code(1).assert_contains("at most 200000 headings");
    }
}

#[test]
fn team_settings_over_size_limit_are_refused() {
    let repo = create_project();
    repo.write(".internos", (0..100_000).fold("[internos]\n".to_owned(), |text, n| text + &format!("k{n} = v\n")));
    repo.run_internos("worktree list").assert_exit_code(1).assert_contains("larger than the limit of 64 KiB");
}

#[test]
fn yaml_alias_bomb_is_not_expanded() {
    let format_level = |n: usize| format!("a{n}: &a{n} [{}]", vec![format!("*a{}", n - 1); 9].join(", "));
    let levels: Vec<String> = std::iter::once("a0: &a0 [x]".to_owned()).chain((1..12).map(format_level)).collect();
    let nested_yaml = format!("\n  {}\n", levels.join("\n  "));
    let repo = create_project();
    repo.write(MANIFEST, levels.join("\n"));
    repo.run_internos(&format!("handoff verify {MANIFEST}")).assert_exit_code(2).assert_contains("limit");
    repo.with_root_dir().write("home/.work/cards/001-a.md", format!("---\ntags:{nested_yaml}---\n"));
    repo.run_internos("card show 1").assert_exit_code(1).assert_contains("limit");
    repo.write("TICK.md", format!("### TASK-001 · a\n```yaml\nstatus: todo\nhistory:{nested_yaml}```\n"));
    assert!(repo.run_internos("task show TASK-001 --json").assert_success().stdout.len() < 4000);
}

#[test]
fn brackets_after_quoted_value_are_parsed_as_text() {
    let value = format!("\"a\": {}", "[".repeat(400_000));
    let repo = create_project();
    repo.write(STATUS, format!("---\nphase: {value}\n---\n"));
    assert!(repo.run_internos("status --workstream w --json").assert_success().parse_json()["phase"] == value.as_str());
    repo.write(BRIEF, format!("---\nthread_id: {value}\n---\n"));
    repo.run_internos("resolve --thread-id slack:C1").assert_exit_code(4);
    for (source, expected) in [("'it''s' # n", "it's"), (r#""a \" # b" # n"#, "a \" # b"), (r#""a\\" # n"#, "a\\")] {
        assert_eq!(fields::find_value(&format!("---\nk: {source}\n---\n"), "k").as_deref(), Some(expected));
    }
}

#[test]
fn card_task_with_100000_continuation_lines_is_one_task() {
    let repo = create_project();
    let card = format!("---\ntitle: a\n---\n## Tasks\n- [ ] a\n{}", "  b\n".repeat(100_000));
    repo.with_root_dir().write("home/.work/cards/001-a.md", card);
    let card_json = repo.run_internos("card show 1 --json").assert_success().parse_json();
    assert_eq!(card_json["tasks"][0]["text"].as_str().map(str::len), Some(200_001));
}

#[test]
fn thread_with_20000_roles_is_routed() {
    let repo = create_project();
    let format_entry = |n| format!("## {n} — t · @from{n} · 1\n### Next steps\n- x → @to{n}\n");
    repo.write(THREAD, (1..=20_000).map(format_entry).collect::<String>());
    let output = repo.run_internos("thread list --json").assert_success();
    assert_eq!(output.stdout.matches("to20000").count(), 1);
}

#[test]
fn thread_parsing_stops_after_100_damaged_entries() {
    let repo = create_project();
    repo.write(THREAD, "<!-- internos body=0 steps=0 sha256=a -->\n".repeat(200_000));
    assert!(repo.run_internos("thread next t").to_string().contains("over 100 entries are damaged"));
    repo.write("body", "b");
    repo.run_internos(APPEND_COMMAND).assert_exit_code(1).assert_contains("100 corrupt entries");
}
