//! The order in which `tidy` moves text.

use super::tidy::{create_workstream, render_items};

#[test]
fn tidy_moves_finished_work_before_current_state() {
    let workstream_dir = create_workstream();
    let current_state = "## 🚧 Blocked\n\n- no key\n\n## Next up\n\n- renew it\n- deploy\n\n## Notes\n\nnote\n";
    workstream_dir
        .write("STATUS.md", format!("# Status\n\n## Finished\n\n{}\n{current_state}", render_items("part", 12)));
    workstream_dir.run_internos("tidy").assert_success().assert_contains("20 lines to 10");
    let link = "Earlier text is in [JOURNAL.md](JOURNAL.md).\n";
    assert_eq!(
        workstream_dir.read("STATUS.md"),
        format!("# Status\n\n## Finished\n\n- part 1\n\n{current_state}\n{link}")
    );
    workstream_dir
        .write("STATUS.md", format!("Blockers:\n{}Next:\n{}", render_items("wait", 9), render_items("step", 9)));
    workstream_dir.run_internos("tidy").assert_success();
    let expected = format!("Blockers:\n{}\nNext:\n{}\n{link}", render_items("wait", 4), render_items("step", 3));
    assert_eq!(workstream_dir.read("STATUS.md"), expected);
}

#[test]
fn tidy_retains_start_when_status_has_no_known_structure() {
    let workstream_dir = create_workstream();
    workstream_dir.write("STATUS.md", render_items("line", 30));
    workstream_dir.run_internos("tidy").assert_success();
    assert!(workstream_dir.read("STATUS.md").starts_with(&format!("{}\nEarlier", render_items("line", 9))));
    workstream_dir.write("STATUS.md", "word ".repeat(2000));
    workstream_dir.run_internos("tidy").assert_success();
    assert!(workstream_dir.read("STATUS.md").starts_with(&"word ".repeat(400)));
    assert!(workstream_dir.read("JOURNAL.md").contains(&"word ".repeat(2000)));
}

#[test]
fn tidy_retains_newest_entry_when_entries_are_appended_between_runs() {
    let workstream_dir = create_workstream();
    workstream_dir.write("STATUS.md", "# STATUS\n");
    for (day, phase) in [(5, "design"), (6, "build"), (6, "review")] {
        workstream_dir
            .write("STATUS.md", format!("{}\n## 2026-01-0{day}\nPhase: {phase}\n", workstream_dir.read("STATUS.md")));
        workstream_dir.run_internos("tidy").assert_success();
        assert_eq!(workstream_dir.run_internos("status --json").assert_success().parse_json()["phase"], phase);
        let status = workstream_dir.read("STATUS.md");
        assert_eq!([status.matches("Phase").count(), status.matches("Latest").count()], [1, 1], "{status}");
    }
}

#[test]
fn tidy_moves_oldest_memory_entry_first_when_written_in_either_order() {
    let workstream_dir = create_workstream();
    let formats = [
        "- DATE: note N.\n",
        "- note N. (DATE)\n",
        "## Session DATE\n\nnote N.\n\n",
        "**DATE** note N.\nmore\n",
        "## Session N\n\nnote N.\n\n",
        "- Session N: note N.\n",
    ];
    for (format, is_newest_first) in formats.into_iter().flat_map(|format| [(format, true), (format, false)]) {
        let format_entry =
            |number| format.replace('N', &format!("{number}")).replace("DATE", &format!("{}-03-09", 2000 + number));
        let mut entries: Vec<String> = (1..=60).map(format_entry).collect();
        if is_newest_first {
            entries.reverse();
        }
        let rules = "## Rules\n\n- Never force-push (since 1999-01-01)\n\n";
        workstream_dir
            .write("MEMORY.md", format!("# Memory\n\n{rules}## Notes\n\n{}\n## Stack\n\nRust\n", entries.concat()));
        workstream_dir.run_internos("tidy MEMORY.md").assert_success();
        let memory = workstream_dir.read("MEMORY.md");
        let is_retained: Vec<bool> = (1..=60).map(|number| memory.contains(&format!("note {number}."))).collect();
        assert!(is_retained.is_sorted() && is_retained[59] && !is_retained[0], "{memory}");
        assert!(memory.contains(rules) && memory.contains("Rust") && memory.lines().count() > 45, "{memory}");
    }
}

#[test]
fn tidy_retains_rules_and_start_when_memory_is_undated() {
    let workstream_dir = create_workstream();
    let memory =
        format!("# Memory\n\nUse tabs.\n\n## Facts\n\n{}\n## Conventions\n\n- No unsafe\n", render_items("fact", 90));
    workstream_dir.write("MEMORY.md", memory);
    workstream_dir.run_internos("tidy MEMORY.md").assert_success().assert_contains("lines to 50");
    let memory = workstream_dir.read("MEMORY.md");
    assert!(["Use tabs.", "- fact 1\n", "- No unsafe"].iter().all(|text| memory.contains(text)), "{memory}");
}
