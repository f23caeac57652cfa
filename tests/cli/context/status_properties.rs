//! Property tests of edits and of `tidy`, on documents that combine every form of field.

use git_internos::workspace::status::{StatusKey, StatusUpdate, parse_texts};
use proptest::prelude::*;
use proptest::sample::select;

use super::status_syntax::DOCUMENTS;
use crate::sandbox::{create_in_tree_sandbox, create_seeded_config};

/// Each `@` becomes a unique word.
const FRAGMENTS: &[&str] = &[
    "",
    "",
    "# Title @",
    "## Done @",
    "## Rules @",
    "## 2027-01-04 @",
    "**2026-12-30 @**",
    "### Part @",
    "## Next up",
    "## 🚧 Blocked",
    "## Phase: @",
    "## Status",
    "- item @",
    "- [x] item @",
    "- 2026-05-06: item @",
    "  - nested @",
    "text @ and",
    "Text @.",
    "Phase: @",
    "Owner: @ | Blockers: @ more",
    "Next: do @ and\nthen @",
    "Next:",
    "Updated: 2027-01-01",
    "| Key | Value |\n|---|---|\n| Owner | @ |\n| Size | @ |",
    "```\ncode @\n```",
    "<!-- note @\n@ -->",
    "---",
];

fn generate_document(max_fragments: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(FRAGMENTS), 0..max_fragments).prop_map(|fragments| {
        let text = format!("# STATUS\n\n{}\n", fragments.join("\n"));
        text.split('@')
            .enumerate()
            .map(|(number, part)| if number == 0 { part.into() } else { format!("w{number}w{part}") })
            .collect()
    })
}

fn build_update(key: StatusKey, value: &str) -> StatusUpdate {
    let get_value = |other: StatusKey| (other == key).then(|| value.parse().unwrap());
    StatusUpdate {
        phase: get_value(StatusKey::Phase),
        next: get_value(StatusKey::Next),
        owner: get_value(StatusKey::Owner),
        blockers: get_value(StatusKey::Blockers),
    }
}

proptest! {
    #![proptest_config(create_seeded_config(1500))]

    #[test]
    fn edit_changes_one_value_and_journals_other_removed_lines(
        document in prop_oneof![select(DOCUMENTS).prop_map(String::from), generate_document(14)],
        key in select(&StatusKey::ALL[..4]),
        value in select(&["new", "a new value", "new and", "a | Owner: b", "a | b", "a, Owner: b", "a — Blockers: b", "# a", "- a", "Phase: a", "a <!x"][..]),
    ) {
        let edit = build_update(key, value).apply(&document, jiff::civil::date(2027, 1, 8)).unwrap();
        let mut expected = parse_texts(&document);
        expected[key as usize] = Some(value.to_owned());
        prop_assert_eq!(&parse_texts(&edit.text)[..4], &expected[..4], "{}", edit.text);
        let is_lost = |line: &&str| !line.contains("Updated") && !edit.text.contains(line) && !edit.removed_text.contains(line);
        prop_assert!(document.lines().filter(is_lost).count() <= 1, "{}", edit.text);
    }
}

proptest! {
    #![proptest_config(create_seeded_config(60))]

    #[test]
    fn tidy_meets_limits_retains_values_and_is_idempotent(document in generate_document(90)) {
        let dir = create_in_tree_sandbox().create_dir("w");
        let files = [("STATUS.md", "JOURNAL.md"), ("MEMORY.md", "docs/memory-archive.md")];
        files.iter().for_each(|(name, _)| dir.write(name, &document));
        // Exit code 0 means that no limit is violated.
        dir.run_internos("tidy .").assert_success();
        for (name, archive) in files {
            let text = dir.read(name) + &if dir.exists(archive) { dir.read(archive) } else { String::new() };
            for line in document.lines().filter(|line| !line.is_empty()) {
                let count_copies = |text: &str| text.lines().filter(|other| *other == line).count();
                prop_assert!(count_copies(&text) >= count_copies(&document), "{:?} is lost from {}", line, name);
            }
        }
        let get_first_word = |text: Option<String>| text.map(|text| text.split([' ', ';']).next().unwrap().to_owned());
        for (old_text, new_text) in parse_texts(&document).into_iter().zip(parse_texts(&dir.read("STATUS.md"))) {
            prop_assert!(old_text.is_none() || get_first_word(old_text) == get_first_word(new_text), "{}", dir.read("STATUS.md"));
        }
        let files_before = dir.read_files();
        dir.run_internos("tidy .").assert_success();
        prop_assert_eq!(dir.read_files(), files_before);
    }
}
