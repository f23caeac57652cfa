//! Task files with the formatting variations that users and editors produce.

use serde_json::json;

use super::{LOOKALIKE, NATIVE, PROSE, create_task_repo, diff_lines, list_task_ids, redact_timestamps, show_task};

#[test]
fn edit_preserves_lookalike_syntax() {
    let repo = create_task_repo(LOOKALIKE);
    repo.run_internos("task list")
        .assert_success()
        .assert_contains("Price the basket")
        .assert_contains("TICK.md:16: the tick tool cannot read 2 tasks");
    assert_eq!(list_task_ids(&repo, "-t docs -c @bot"), "TASK-001");
    repo.run_internos("task done TASK-001 @bot").assert_success();
    repo.run_internos("task edit TASK-002 @bot -t 'basket,a: b' -n Retagged").assert_success();
    insta::assert_snapshot!(diff_lines(LOOKALIKE, &repo.read("TICK.md")), @r#"
    -| bot | engineer | working | basket |
    +| bot | engineer | idle | - |
    -status: in_progress
    +status: done
    -claimed_by: @bot
    +claimed_by: null
    +history:
    +  - ts: NOW
    +    who: "@bot"
    +    action: completed
    +    from: in_progress
    +    to: done
    -tags: [basket]
    +tags: [basket, "a: b"]
    +history:
    +  - ts: NOW
    +    who: "@bot"
    +    action: edited
    +    note: Retagged
    "#);
    repo.run_internos("task add Third").assert_success();
    assert_eq!(list_task_ids(&repo, ""), "TASK-001 TASK-002 TASK-003");
    assert!(repo.read("TICK.md").contains("next_id: 4\n---\n\n# Tasks of the shop\n"));
}

#[test]
fn prose_tasks_are_parsed_and_edited() {
    let repo = create_task_repo(PROSE);
    assert_eq!(
        repo.run_internos("task list -f oneline").assert_success().assert_not_contains("warning").trim_stdout(),
        "TASK-001\tdone\turgent\tPrice the basket\nTASK-002\ttodo\thigh\tShow the total\nTASK-003\tin_progress\tmedium\tSend receipts"
    );
    assert_eq!(show_task(&repo, "TASK-002")["description"], "### Objective\n\nNet, then tax.");
    repo.run_internos("task claim TASK-002 @lead").assert_success();
    repo.run_internos("task release TASK-003 @bot").assert_success();
    repo.run_internos("task edit TASK-001 --tags='- a'").assert_success();
    assert_eq!(show_task(&repo, "TASK-001")["tags"], json!(["- a"]));
    let text = repo.read("TICK.md");
    assert!(
        text.contains("Show the total\n\n**Status:** in_progress\n**Priority:** High\n**Claimed by:** @lead\n"),
        "{text}"
    );
    let released_task = show_task(&repo, "TASK-003");
    assert_eq!((&released_task["claimed_by"], &released_task["assigned_to"]), (&json!(null), &json!("@bot")));
    assert_eq!(released_task["history"][0]["action"], "released");
}

#[test]
fn formatting_variants_give_same_result() {
    let variants: [fn(&str) -> String; 9] = [
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "  \n"),
        |text| text.trim_end().to_owned(),
        |text| text.replace("\"@bot\"", "@bot").replace("\"@lead\"", "@lead"),
        |text| text.replace("\nstatus: in_progress", "\nStatus: In Progress").replace("claimed_by", "Claimed By"),
        |text| text.replace("\npriority:", "\n**priority:**").replace("\nclaimed_by:", "\n- claimed_by:"),
        |text| text.replace("tags:\n  - mail", "tags: [ mail ] # one").replace("depends_on:\n  - ", "depends_on:\n- "),
        |text| text.replace("```yaml", "```YML").replace("## Agents\n\n", "## AGENTS\n"),
    ];
    let run_commands = |text: &str| {
        let repo = create_task_repo(text);
        for command in
            ["done TASK-001 @bot", "claim TASK-002 @lead", "add New -t mail", "edit TASK-004 -t a --blocks TASK-007"]
        {
            repo.run_internos(&format!("task {command}")).assert_success();
        }
        let mut lists = [
            repo.run_internos("task list --json").assert_success().parse_json(),
            repo.run_internos("task agent list --json").assert_success().parse_json(),
        ];
        // Exclude the note, since trailing whitespace is significant in a literal note.
        lists[0][0]["history"][1]["note"].take();
        (redact_timestamps(&format!("{:#}", json!(lists)).replace('"', " ")), repo.read("TICK.md"))
    };
    let (expected_result, _) = run_commands(NATIVE);
    for (index, apply_variant) in variants.iter().enumerate() {
        let (result, text) = run_commands(&apply_variant(NATIVE));
        assert_eq!(result, expected_result, "respelling {index}");
        assert_eq!(text.matches("\r\n").count(), if index == 0 { text.matches('\n').count() } else { 0 });
        assert_eq!(text.starts_with('\u{feff}'), index == 1);
    }
}

#[test]
fn write_is_refused_when_file_is_invalid() {
    let duplicate_id_text = NATIVE.replace("TASK-002", "TASK-004");
    let conflict_text = NATIVE.replace("next_id: 7", "<<<<<<< HEAD\nnext_id: 7\n=======\nnext_id: 8\n>>>>>>> side");
    let unclosed_fence_text = NATIVE.replace("eighty columns.\n```", "eighty columns.");
    for (text, command, code, cause) in [
        ("# Deploying\n\n## UTF-8 notes\n\nRun it.\n", "add a", 5, "not a task file"),
        ("---\ntitle: Deploying\n---\n", "agent register @a", 5, "not a task file"),
        ("Run it.\n", "list", 5, "not a task file"),
        (&duplicate_id_text, "claim TASK-004", 5, "two tasks have the id TASK-004"),
        (&conflict_text, "add a", 5, "TICK.md:8: a merge conflict"),
        (&unclosed_fence_text, "done TASK-001", 1, "never closed"),
        (&NATIVE.replace("next_id: 7", "next_id: soon"), "add a", 1, "`soon`"),
    ] {
        let repo = create_task_repo(text);
        repo.run_internos(&format!("task {command}")).assert_exit_code(code).assert_contains(cause);
        assert_eq!(repo.read("TICK.md"), text);
        assert!(!repo.exists(".tick"));
    }
    assert_eq!(list_task_ids(&create_task_repo(&unclosed_fence_text), ""), "TASK-001 TASK-002 TASK-004");
}

#[test]
fn unknown_status_is_reported_and_not_ready() {
    let repo = create_task_repo(&NATIVE.replace("status: todo", "status: cancelled"));
    repo.run_internos("task list").assert_success().assert_contains("TASK-004 has the unknown status `cancelled`");
    assert_eq!(list_task_ids(&repo, "--ready"), "");
}

#[test]
fn add_skips_used_ids_when_counter_is_stale() {
    create_task_repo(&NATIVE.replace("next_id: 7", "next_id: 2"))
        .run_internos("task add a")
        .assert_success()
        .assert_contains("TASK-005");
}

#[test]
fn history_append_supports_yaml_styles_without_expanding_aliases() {
    for (history, index) in
        [("[]", 0), ("", 0), ("[{who: a, action: created}]", 1), ("\n- who: @a\n  action: created", 1)]
    {
        let repo = create_task_repo(&format!("### TASK-001 · A\n```yaml\nstatus: todo\nhistory: {history}\n```\n"));
        repo.run_internos("task comment TASK-001 @b -n 'x, y]'").assert_success();
        assert_eq!(show_task(&repo, "TASK-001")["history"][index]["note"], "x, y]", "{}", repo.read("TICK.md"));
    }
    let alias_bomb: String = (1..40).map(|index| format!("  - &a{index} [*a{0}, *a{0}]\n", index - 1)).collect();
    let repo =
        create_task_repo(&format!("### TASK-001 · A\n```yaml\nstatus: todo\nhistory:\n  - &a0 x\n{alias_bomb}```\n"));
    assert!(show_task(&repo, "TASK-001")["history"][0].is_string());
}

#[test]
fn edit_preserves_comments_and_prose_around_value() {
    let fenced_task = "### TASK-001 · A\n```yaml\nstatus: todo\n  # why\nclaimed_by: \"@bot\" # \"the\" bot\ntags: [\"a #1\"] # c\n```\n";
    let unfenced_task = "### TASK-001\nstatus: todo\n  as agreed\nclaimed_by: @bot\ntags: [\"a #1\"]\n";
    for text in [fenced_task, unfenced_task] {
        let repo = create_task_repo(text);
        assert_eq!(list_task_ids(&repo, "-s todo -c bot -t 'a #1'"), "TASK-001");
        repo.run_internos("task edit TASK-001 -t b").assert_success();
        repo.run_internos("task done TASK-001 @bot").assert_success();
        let expected =
            text.replace("todo", "done").replace("\"@bot\"", "null").replace("@bot", "null").replace("\"a #1\"", "b");
        let new_text = repo.read("TICK.md");
        assert!(expected.lines().all(|line| new_text.lines().any(|actual_line| actual_line == line)), "{new_text}");
    }
}

#[test]
fn list_reports_task_with_invalid_heading() {
    let repo = create_task_repo(&NATIVE.replace("### TASK-004", "TASK-004"));
    repo.run_internos("task list").assert_success().assert_contains("TASK-004 has no heading that can be read");
}

#[test]
fn status_marker_is_recognized_anywhere_in_heading() {
    let repo = create_task_repo(&PROSE.replace("✅ DONE", "✅ DONE on Monday"));
    assert_eq!(list_task_ids(&repo, "-s done"), "TASK-001");
    repo.run_internos("task reopen TASK-001").assert_success();
    assert!(repo.read("TICK.md").contains("## TASK-001: Price the basket on Monday\n\n**Status:** reopened\n"));
}
