use proptest::prelude::*;

use crate::sandbox::{TestEnvironment, create_in_tree_repo, create_seeded_config};

const LINK: &str = "Earlier text is in [JOURNAL.md](JOURNAL.md).";

pub(super) fn create_workstream() -> TestEnvironment {
    let repo = create_in_tree_repo();
    repo.run_internos("workstream create auth").assert_success();
    repo.commit_all();
    repo.with_dir("workstreams/auth")
}

pub(super) fn render_items(word: &str, count: usize) -> String {
    (1..=count).map(|number| format!("- {word} {number}\n")).collect()
}

#[test]
fn tidy_retains_status_fields_and_moves_other_text_verbatim() {
    let auth_dir = create_workstream();
    let fields = "\u{feff}# STATUS — auth\r\n\r\n**Phase:** build\r\n- next: test\r\n";
    let history = format!(
        "## 2027-01-03\r\nPhase: old  \r\n\r\n```\r\n\tcode\r\n```\r\n{}",
        render_items("step", 9).replace('\n', "\r\n")
    );
    auth_dir.write("STATUS.md", format!("{fields}\r\n{history}"));
    auth_dir.write("JOURNAL.md", "earlier");
    let files_before = auth_dir.read_files();
    auth_dir
        .run_internos("tidy --dry-run")
        .assert_success()
        .assert_contains("\n-- step 9")
        .assert_contains("\n+- step 9");
    assert_eq!(auth_dir.read_files(), files_before);
    auth_dir.run_internos("tidy").assert_success().assert_contains("shrank from 16 lines to 3");
    let retained_text = format!("{fields}\r\n{LINK}\r\n");
    assert_eq!(auth_dir.read("STATUS.md"), retained_text);
    let journal = auth_dir.read("JOURNAL.md");
    assert!(journal.starts_with("earlier\r\n") && journal.contains(history.trim_end()));
    auth_dir.run_internos("tidy").assert_success().assert_contains("nothing to move");
    // Simulate a `tidy` that was killed between its two writes.
    auth_dir.write("STATUS.md", format!("{fields}\r\n{history}"));
    auth_dir.run_internos("tidy").assert_success();
    assert_eq!([auth_dir.read("STATUS.md"), auth_dir.read("JOURNAL.md")], [retained_text, journal]);
}

#[test]
fn tidy_preserves_section_front_matter_and_oversized_fields() {
    let auth_dir = create_workstream();
    auth_dir.write(
        "STATUS.md",
        format!(
            "---\nnext_action: \"ship\"\n---\n# Status\n\n## Current phase\n\nreview\n\n## Log\n{}",
            render_items("did", 20)
        ),
    );
    auth_dir.run_internos("tidy STATUS.md").assert_success();
    let head = "---\nnext_action: \"ship\"\n---\n# Status\n\n## Current phase\n\nreview\n\n## Log\n";
    assert_eq!(auth_dir.read("STATUS.md"), format!("{head}{}\n{LINK}\n", render_items("did", 5)));
    let long_value = "word ".repeat(2000);
    auth_dir.write(
        "STATUS.md",
        format!("# STATUS\nPhase: build\nNext:\n{}Blockers: {long_value}\n", render_items("step", 12)),
    );
    auth_dir.run_internos("tidy").assert_success();
    auth_dir
        .run_internos("status")
        .assert_success()
        .assert_contains("Phase: build")
        .assert_contains("Next:\n- step 1\n- step 2\n")
        .assert_contains("(the rest is in JOURNAL.md)");
    assert!(auth_dir.read("JOURNAL.md").contains(&long_value));
}

#[test]
fn tidy_moves_oldest_memory_items_except_durable_context() {
    let auth_dir = create_workstream();
    let render_memory = |durable_count| {
        format!(
            "# MEMORY\n\n## Durable context\n\n{}\n## Key learnings\n\n- wrapped\n  item\n{}\n## Open threads\n\n- open\n",
            render_items("fact", durable_count),
            render_items("lesson", 80)
        )
    };
    auth_dir.write("MEMORY.md", render_memory(10));
    auth_dir.run_internos("tidy").assert_success().assert_contains("lines to 50");
    let (retained_text, archive) = (auth_dir.read("MEMORY.md"), auth_dir.read("docs/memory-archive.md"));
    assert!(
        [&render_items("fact", 10), "- lesson 80\n", "- open\n", "(docs/memory-archive.md)"]
            .iter()
            .all(|text| retained_text.contains(*text)),
        "{retained_text}"
    );
    assert!(
        archive.contains("## Key learnings\n\n- wrapped\n  item\n- lesson 1\n") && !archive.contains("fact"),
        "{archive}"
    );
    auth_dir.write("MEMORY.md", render_memory(90));
    auth_dir.run_internos("tidy").assert_exit_code(1).assert_contains("shorten the Durable context");
    assert!(auth_dir.read("MEMORY.md").contains(&render_items("fact", 90)));
}

#[test]
fn tidy_keeps_text_tracked_when_destination_is_ignored() {
    for ignore_rules in ["JOURNAL.md\n!**/docs/*\n", "JOURNAL.md\ndocs/\n"] {
        let auth_dir = create_workstream();
        auth_dir.write("STATUS.md", render_items("history", 20));
        auth_dir.write("MEMORY.md", render_items("lesson", 90));
        auth_dir.write("../../.gitignore", ignore_rules);
        auth_dir.run_git("commit -qam bloat");
        auth_dir.run_internos("tidy").assert_success();
        auth_dir.run_git("commit -qam tidied");
        assert_eq!(
            auth_dir.run_git("grep -l -e 'history 20$' -e 'lesson 90$' HEAD"),
            "HEAD:docs/JOURNAL.md\nHEAD:docs/memory-archive.md"
        );
    }
}

#[test]
fn tidy_edits_exact_path_and_changes_nothing_on_invalid_input() {
    let auth_dir = create_workstream();
    let worktree_copy = auth_dir.create_worktree("w").with_dir("workstreams/auth");
    for workstream_dir in [&auth_dir, &worktree_copy] {
        workstream_dir.write("STATUS.md", render_items("history", 20));
    }
    worktree_copy.run_internos("tidy STATUS.md").assert_success();
    assert!(worktree_copy.exists("JOURNAL.md") && !auth_dir.exists("JOURNAL.md"));
    auth_dir.with_root_dir().write("outside", "theirs\n");
    auth_dir.run_shell("ln -s ../../../outside JOURNAL.md").assert_success();
    auth_dir.write("MEMORY.md", b"\xff");
    let files_before = auth_dir.with_root_dir().read_files();
    auth_dir.run_internos("tidy STATUS.md").assert_exit_code(5).assert_contains("resolves outside");
    auth_dir.run_internos("tidy MEMORY.md").assert_exit_code(1).assert_contains("UTF-8");
    auth_dir.run_internos("tidy BRIEF.md").assert_exit_code(1).assert_contains("expected a STATUS.md, a MEMORY.md");
    auth_dir.run_internos("tidy missing/STATUS.md").assert_exit_code(1).assert_contains("cannot find");
    assert_eq!(auth_dir.with_root_dir().read_files(), files_before);
}

#[test]
fn tidy_rewrites_relative_links_in_moved_text() {
    let auth_dir = create_workstream();
    let render_links = |prefix: &str| {
        format!(
            "- [plan]({prefix}docs/plan.md#top), ![é](<{prefix}a b.png> \"t\"), <img src=\"{prefix}./c.png\">, [the spec][Spec]\n\
             - [web](https://example.com/a), [here](#top), [root](/a.md), `[code](a.md)`, [`x`]({prefix}../x.rs)\n\
             - call handlers[name](request.body), not [this](gone.md) or [that](../../../../../../../../etc)\n\
             \x20 ```\n  [fenced](a.md)\n  ```\n"
        )
    };
    ["docs/plan.md", "a b.png", "c.png", "../x.rs", "SPEC.md", "a.md"]
        .iter()
        .for_each(|file| auth_dir.write(file, "x"));
    let memory = format!("# MEMORY\n\n[spec]: SPEC.md\n\n- [spec]\n{}{}", render_items("lesson", 90), render_links(""));
    auth_dir.write("MEMORY.md", memory);
    auth_dir.run_internos("tidy").assert_success();
    let archive = auth_dir.read("docs/memory-archive.md");
    assert!(archive.contains(&render_links("../")) && archive.ends_with("\n\n[spec]: ../SPEC.md\n"), "{archive}");
    assert!(auth_dir.read("MEMORY.md").contains("\n[spec]: SPEC.md\n"));
    auth_dir.write("STATUS.md", format!("{}{}", render_items("history", 20), render_links("")));
    auth_dir.run_internos("tidy").assert_success();
    assert!(auth_dir.read("JOURNAL.md").contains(&render_links("")));
}

#[test]
fn tidy_takes_fields_from_newest_entry_in_any_date_format() {
    let auth_dir = create_workstream();
    for (headings, phase) in [
        (["**2026-12-30**", "**2027-01-03:**"], "second"),
        (["2026-12-30\n---", "3 January 2027\n==="], "second"),
        (["## 30.12.2026", "## 3.1.2027"], "second"),
        (["## 12/30/26", "## 1/3/27"], "second"),
        (["## 01/02/2027", "## 01/03/2027"], "second"),
        (["__Dec 30, 2026__", "**Jan 3 2027 10:30**"], "second"),
        (["## 20261230", "## 20270103"], "second"),
        (["## Jan 3rd, 2027", "## 30 Dec 2026"], "first"),
        // The date order is ambiguous, so the phase that `status` showed is kept.
        (["## 01/02/2027", "## 02/01/2027"], "first"),
    ] {
        let log = format!("{}\nPhase: first\n\n{}\nPhase: second\n", headings[0], headings[1]);
        auth_dir.write("STATUS.md", format!("# STATUS\n\n{log}"));
        auth_dir.run_internos("tidy").assert_success();
        assert!(auth_dir.read("STATUS.md").ends_with(&format!("## Latest\n\nPhase: {phase}\n\n{LINK}\n")), "{log}");
        assert!(headings.iter().all(|heading| auth_dir.read("JOURNAL.md").contains(heading)), "{log}");
    }
    for undated_status in [
        "# STATUS\n**Next: ship on Jan 4**\nUpdated: 2027-01-03\n---\n",
        "# STATUS\n## Updated\n**2027-01-03**\n",
        "Status 2027-01-03\n===\n**Phase:** due 2027-01-09, **firm**\n",
    ] {
        auth_dir.write("STATUS.md", undated_status);
        auth_dir.run_internos("tidy STATUS.md").assert_success().assert_contains("nothing to move");
    }
}

#[test]
fn tidy_prints_hint_when_journal_is_untracked() {
    let auth_dir = create_workstream();
    auth_dir.write("JOURNAL.md", "private\n");
    auth_dir.write("STATUS.md", render_items("history", 20));
    auth_dir.run_internos("tidy").assert_success().assert_contains("git add -f");
    assert_eq!(auth_dir.run_git("ls-files JOURNAL.md"), "");
    auth_dir.run_git("add JOURNAL.md");
    auth_dir.write("STATUS.md", render_items("more", 20));
    auth_dir.run_internos("tidy").assert_success().assert_not_contains("git add");
}

#[test]
fn tidy_ignores_repository_nested_in_workstream() {
    let auth_dir = create_workstream();
    auth_dir.write("STATUS.md", render_items("history", 20));
    auth_dir.run_shell("git init -q; git add STATUS.md; git config core.fsmonitor 'touch ran'").assert_success();
    let project = auth_dir.with_dir("../..");
    project.run_internos("tidy --workstream auth").assert_success();
    assert!(!auth_dir.exists("ran") && project.run_git("ls-files").contains("JOURNAL.md"));
}

#[test]
fn status_does_not_parse_title_as_field() {
    let auth_dir = create_workstream();
    auth_dir.write("STATUS.md", "# Blocker\n");
    assert!(auth_dir.run_internos("status --phase build --json").assert_success().parse_json()["blockers"].is_null());
    let status = auth_dir.run_internos("status --blockers none --json").assert_success().parse_json();
    assert_eq!([&status["phase"], &status["blockers"]], ["build", "none"]);
    auth_dir.write("STATUS.md", "# Blocker\n\n## Phase\nbuild\n\n## Blockers\nthe key\nOwner: Ana\n");
    assert_eq!(auth_dir.run_internos("status --json").assert_success().parse_json()["blockers"], "the key");
}

const LINE_TEMPLATES: [&str; 16] = [
    "",
    "# Title @",
    "## Durable context",
    "## Key learnings",
    "## 2027-01-04 @",
    "### Part @",
    "- item @",
    "  more @",
    "text @",
    "Phase: @",
    "Next:",
    "```",
    "<!-- note @",
    "@ -->",
    "| cell @ |",
    "---",
];

proptest! {
    #![proptest_config(create_seeded_config(48))]

    #[test]
    fn tidy_preserves_every_line(templates in prop::collection::vec(prop::sample::select(&LINE_TEMPLATES[..]), 0..160), ending in "\r?\n") {
        let dir = crate::sandbox::create_in_tree_sandbox().create_dir("w");
        let lines: Vec<String> = templates.iter().enumerate().map(|(number, template)| template.replace('@', &format!("n{number}n"))).collect();
        for (name, archive) in [("STATUS.md", "JOURNAL.md"), ("MEMORY.md", "docs/memory-archive.md")] {
            dir.write(name, lines.join(&ending));
            let output = dir.run_internos(&format!("tidy {name}"));
            prop_assert!(output.exit_code == 0 || (name == "MEMORY.md" && output.stderr.contains("Durable context")), "{}", output);
            let combined_text = dir.read(name) + "\n" + &if dir.exists(archive) { dir.read(archive) } else { String::new() };
            for line in lines.iter().filter(|line| !line.is_empty()) {
                let count_matches = |candidates: &mut dyn Iterator<Item = &str>| candidates.filter(|candidate| candidate == line).count();
                prop_assert!(count_matches(&mut combined_text.lines()) >= count_matches(&mut lines.iter().map(String::as_str)), "{:?} is missing from {}", line, name);
            }
        }
    }
}
