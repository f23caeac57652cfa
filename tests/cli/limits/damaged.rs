//! Files damaged by an editor, a paste or a bad merge.

use git_internos::document::front_matter::{FrontMatter, set_scalar, strip_front_matter};
use git_internos::workspace::status::StatusFields;

use super::{STATUS, create_project};

#[test]
fn commented_out_list_item_is_not_parsed_as_tag() {
    let repo = create_project();
    repo.write("TICK.md", "### TASK-001 · a\n```yaml\nstatus: todo\ntags:\n  #- old\n  - new\n```\n");
    assert_eq!(
        repo.run_internos("task show TASK-001 --json").assert_success().parse_json()["tags"],
        serde_json::json!(["new"])
    );
}

#[test]
fn task_description_is_preserved_when_history_is_added() {
    let repo = create_project();
    for prose in ["- [ ] one\n- [ ] two", "  indented"] {
        repo.write("TICK.md", format!("## TASK-001: a\n\n**Status:** todo\n\n{prose}\n"));
        for note in ["first", "second"] {
            repo.run_internos(&format!("task comment TASK-001 @a --note {note}")).assert_success();
        }
        let task = repo.run_internos("task show TASK-001 --json").assert_success().parse_json();
        assert_eq!((&task["description"], &task["history"][1]["note"]), (&prose.trim().into(), &"second".into()));
    }
}

#[test]
fn front_matter_is_parsed_when_opening_delimiter_is_doubled() {
    let text = "---\n---\ntitle: a\ntags: [x, y]\n---\nbody\n";
    assert_eq!(
        (FrontMatter::parse(text).unwrap().get_list("tags"), strip_front_matter(text)),
        (vec!["x", "y"], "body\n")
    );
    assert_eq!(set_scalar(text, "title", "b").unwrap(), text.replace(": a", ": b"));
    assert_eq!(strip_front_matter("---\n---\n# Title\n\n---\n"), "# Title\n\n---\n");
}

#[test]
fn prose_task_with_malformed_heading_is_reported() {
    let (repo, original_text) = (create_project(), include_str!("../tasks/prose.md"));
    for (heading, name) in [("TASK-002", "TASK-002"), ("# # TASK-002", "TASK-002"), ("## TASK 002", "a task")] {
        repo.write("TICK.md", original_text.replace("## TASK-002", heading));
        repo.run_internos("task list")
            .assert_success()
            .assert_contains("TICK.md:8")
            .assert_contains(&format!("{name} has no heading that can be read"));
    }
    repo.write("TICK.md", original_text.replace("Net, then tax.", "**Status:** half way"));
    repo.run_internos("task list").assert_success().assert_not_contains("no heading");
}

#[test]
fn no_break_spaces_are_trimmed_from_status_values() {
    let text = "Phase:~build~\nNext~step: **~go~**\n\n##~Blockers\n\n~none~\n".replace('~', "\u{a0}");
    let StatusFields { phase, next, blockers, .. } = StatusFields::parse(&text);
    assert_eq!([phase, next, blockers].map(Option::unwrap), ["build", "go", "none"]);
    let repo = create_project();
    repo.write(STATUS, "Phase:\u{a0}build\n");
    repo.run_internos("status --workstream w --phase ship").assert_success();
    assert_eq!(repo.read(STATUS), "Phase:\u{a0}ship\n");
}

#[test]
fn tidy_keeps_newest_fields_of_dated_log() {
    let repo = create_project();
    let entries =
        ["## 2026-01-01\nPhase: old\nNext: old\n", "## 2026-02-01\nNext: noon\n", "## 2026-02-01\nNext: new\n"];
    let reversed_entries: Vec<&str> = entries.into_iter().rev().collect();
    for log in [entries.concat(), reversed_entries.concat()] {
        repo.write(STATUS, format!("# STATUS\n\nOwner: ann\n{log}"));
        repo.run_internos(&format!("tidy {STATUS}")).assert_success();
        let expected = "# STATUS\n\nPhase: old\nUpdated: 2026-02-01\n\nOwner: ann\n\n## Latest\n\nNext: new\n";
        assert!(repo.read(STATUS).starts_with(expected), "{}", repo.read(STATUS));
        assert!(entries[..2].iter().all(|entry| repo.read("workstreams/w/JOURNAL.md").contains(entry)));
    }
}

#[test]
fn tidy_refuses_file_with_conflict_markers() {
    let repo = create_project();
    let text = format!("<<<<<<< HEAD\nNext: a\n=======\nNext: b\n>>>>>>> side\n{}", "note\n".repeat(20));
    repo.write(STATUS, &text);
    repo.run_internos(&format!("tidy {STATUS}")).assert_exit_code(5).assert_contains("STATUS.md:1: a merge conflict");
    assert_eq!(repo.read(STATUS), text);
}

#[test]
fn journal_is_preserved_by_checkout_stash_and_reset() {
    const JOURNAL: &str = "workstreams/w/JOURNAL.md";
    let repo = create_project();
    repo.commit_all();
    let run_tidy = || {
        repo.write(STATUS, "note\n".repeat(30));
        repo.run_internos(&format!("tidy {STATUS}")).assert_success();
        repo.read(JOURNAL)
    };
    let journal = run_tidy();
    repo.run_shell("git checkout .; git stash; git stash pop").assert_success();
    assert_eq!(repo.read(JOURNAL), journal);

    repo.run_git("reset --hard");
    repo.write(JOURNAL, "older\n");
    let journal = run_tidy();
    repo.run_git("reset --hard");
    assert_eq!(repo.read(JOURNAL), journal);
}
