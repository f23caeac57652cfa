//! Property tests of the field parser and of in-place edits.

use git_internos::document::encoding::{decode_text, encode_text};
use git_internos::document::{fields, lines, sections};
use git_internos::workspace::status::{StatusFields, StatusUpdate};
use git_internos::workspace::{SharedInbox, brief};
use proptest::prelude::*;
use proptest::sample::select;

use crate::sandbox::create_seeded_config;

const STYLES: &[&str] = &[
    "KEY: VALUE",
    "KEY : VALUE",
    "KEY:\tVALUE  ",
    "  KEY: VALUE",
    "- KEY: VALUE",
    "1. KEY: VALUE",
    "> KEY: VALUE",
    "**KEY**: VALUE",
    "**KEY:** VALUE",
    "* __KEY:__ VALUE",
    "**KEY: VALUE**",
    "`KEY`: `VALUE`",
    "KEY: \"VALUE\"",
    "KEY: VALUE <!-- a hint -->",
    "KEY: <!-- a hint --> VALUE",
    "KEY: VALUE <!-- a hint\nover two lines -->",
];

/// Blocks that contain no field, although some resemble one.
const NON_FIELD_BLOCKS: &[&str] = &[
    "",
    "Some prose.",
    "Worktrees: too many of them",
    "## Notes",
    "- a bullet",
    "<!-- Phase: decoy -->",
    "<!--\nNext: decoy\n\nworktrees:\n  - dir: decoy\n-->",
    "```\nPhase: decoy\ndir: decoy\n```",
    "~~~yaml\nthread_id: discord:0\n~~~",
];

fn format_field(style: &str, key: &str, value: &str) -> String {
    style.replace("KEY", key).replace("VALUE", value)
}

fn generate_non_field_blocks() -> impl Strategy<Value = String> {
    prop::collection::vec(select(NON_FIELD_BLOCKS), 0..4)
        .prop_map(|blocks| blocks.iter().map(|block| format!("{block}\n\n")).collect())
}

/// A file's encoding: whether it has a byte order mark, its line ending, and whether the last line is unterminated.
type FileEncoding = (bool, &'static str, bool);

fn generate_encodings() -> impl Strategy<Value = FileEncoding> {
    (any::<bool>(), select(&["\n", "\r\n"][..]), any::<bool>())
}

fn apply_encoding(text: &str, (has_bom, ending, is_unterminated): FileEncoding) -> String {
    let text = if is_unterminated { text.trim_end_matches('\n') } else { text };
    format!("{}{}", if has_bom { "\u{feff}" } else { "" }, text.replace('\n', ending))
}

/// Decodes `raw`, applies `edit` and restores the encoding, as a command does for a file.
fn edit_raw(raw: &str, edit: impl Fn(&str) -> String) -> String {
    encode_text(&edit(&decode_text(raw)), raw).into_owned()
}

fn generate_malformed_text() -> impl Strategy<Value = String> {
    let pieces = "\n|\n|\r\n|\r| |  |- |---\n|<!--|-->|```|`|**|_|\"|'|:|: |#|# |## |é|\u{a0}|\u{feff}|>|[]|Phase|next|\
        Updated|thread_id|worktrees:|dir: |repo: |branch: |x|shared_thread_platforms";
    prop::collection::vec(select(pieces.split('|').collect::<Vec<_>>()), 0..40).prop_map(|pieces| pieces.concat())
}

fn build_next_update(value: &str) -> StatusUpdate {
    StatusUpdate { next: Some(value.parse().unwrap()), ..StatusUpdate::default() }
}

const TODAY: jiff::civil::Date = jiff::civil::date(2027, 1, 4);
const DIR: &str = "code/.worktrees/login";

proptest! {
    #![proptest_config(create_seeded_config(1000))]

    #[test]
    fn field_is_parsed_in_any_style(
        style in select(STYLES), key in select(&["phase", "Phase", "PHASE"][..]), value in "[a-zé][a-z :/#]{0,12}[a-z]",
        prefix in generate_non_field_blocks(),
        suffix in generate_non_field_blocks(), encoding in generate_encodings(),
    ) {
        let text = apply_encoding(&format!("{prefix}{}\n\n{suffix}", format_field(style, key, &value)), encoding);
        prop_assert_eq!(fields::find_value(&decode_text(&text), "phase"), Some(value));
        prop_assert_eq!(fields::find_value(&decode_text(&text), "next"), None);
    }

    #[test]
    fn status_update_changes_only_the_value(
        style in select(STYLES), value in "[a-z][ -;=-~é]{0,20}[a-z]",
        prefix in generate_non_field_blocks(), suffix in generate_non_field_blocks(), encoding in generate_encodings(),
    ) {
        let build_file = |style: &str, value: &str| {
            let fields = [format_field(style, "Phase", "build"), format_field(style, "Next", value), format_field(style, "Owner", "ana")];
            apply_encoding(&format!("# STATUS\n\n{prefix}{}\n\n{suffix}", fields.join("\n")), encoding)
        };
        // A field that is nested in a list item describes that item.
        prop_assume!(!(prefix.contains("- a bullet") && style.starts_with([' ', '\t'])));
        let new_text = edit_raw(&build_file(style, "old"), |text| build_next_update(&value).apply(text, TODAY).unwrap().text);
        let template = build_file(style, "@@").replace("\"@@\"", "@@").replace("`@@`", "@@");
        prop_assert_eq!(&new_text, &template.replace("@@", &value));
        prop_assert_eq!(StatusFields::parse(&decode_text(&new_text)).next, Some(value));
    }

    #[test]
    fn status_update_inserts_parsable_field_when_missing(
        style in select(STYLES), has_phase: bool, prefix in generate_non_field_blocks(),
        suffix in generate_non_field_blocks(), encoding in generate_encodings(),
    ) {
        let phase = if has_phase { format_field(style, "Phase", "build") } else { String::new() };
        let old = decode_text(apply_encoding(&format!("# STATUS\n\n{prefix}{phase}\n\n{suffix}"), encoding));
        let new = build_next_update("added").apply(&old, TODAY).unwrap().text;
        prop_assert_eq!(StatusFields::parse(&new), StatusFields { next: Some("added".into()), ..StatusFields::parse(&old) });
        prop_assert_eq!(lines::split_lines(&new).filter(|line| !line.contains("added")).map(str::trim_end).collect::<Vec<_>>(), lines::split_lines(&old).map(str::trim_end).collect::<Vec<_>>());
    }

    #[test]
    fn status_update_keeps_front_matter_valid_yaml(
        old in select(&["old", "", "old # note", "# note", "'a # b' # note", "|\n  one: two\n\n  three", "\n  - a\n  - b"][..]),
        value in "[!-~é]([ -~]{0,12}[!-~])?",
    ) {
        let new_text = build_next_update(&value).apply(&format!("---\nnext_action: {old}\nowner: ana\n---\nBody\n"), TODAY).unwrap().text;
        let yaml: std::collections::BTreeMap<String, String> =
            serde_yaml::from_str(&new_text[lines::find_front_matter(&new_text).unwrap()]).unwrap();
        prop_assert_eq!(yaml.into_values().collect::<Vec<_>>(), [value.as_str(), "ana"]);
        prop_assert_eq!(StatusFields::parse(&new_text).next, Some(value));
        prop_assert_eq!(new_text.contains(" # note\n"), old.contains("note"));
    }

    #[test]
    fn remove_declaration_restores_original_bytes(
        style in select(STYLES), shape in 0..4,
        suffix in generate_non_field_blocks(), encoding in generate_encodings(),
        list in select(&["", "\nworktrees:\n", "worktrees:\n  - dir: other\n", "worktrees:\n- repo: app\n  dir: other\n", "worktrees:\n  - dir: other\n    note: mine\n"][..]),
        branch in prop::option::of("(feat/)?[a-z0-9][a-z0-9#@'\"]{0,5}"),
    ) {
        let identity = [format_field(style, "thread_id", "discord:1"), format_field(style, "owner", "ana"), format_field(style, "task", "T")].join("\n");
        let raw = apply_encoding(&match shape {
            0 => format!("# BRIEF\n\n{identity}\n{list}\n{suffix}"),
            1 => format!("---\nthread_id: discord:1\n{}---\n{suffix}", if list.len() > 20 { list } else { "" }),
            2 => format!("# BRIEF\n\n{suffix}"),
            _ => suffix,
        }, encoding);
        let new_raw = edit_raw(&raw, |text| brief::add_declaration(text, "app", DIR, branch.as_deref()));
        let (original, new_brief) = (decode_text(&raw), decode_text(&new_raw));
        let entries = brief::parse_declarations(&new_brief);
        let last_entry = entries.last().unwrap();
        prop_assert_eq!((last_entry.repo.as_deref(), last_entry.dir.as_deref(), &last_entry.branch), (Some("app"), Some(DIR), &branch));
        prop_assert_eq!(entries.len(), brief::parse_declarations(&original).len() + 1);
        prop_assert_eq!(brief::parse_thread_ids(&new_brief), brief::parse_thread_ids(&original));
        prop_assert_eq!(&brief::add_declaration(&new_brief, "app", DIR, branch.as_deref()), &new_brief);
        prop_assert_eq!(&edit_raw(&new_raw, |text| brief::remove_declaration(text, DIR)), &raw);
    }

    #[test]
    fn edits_apply_to_malformed_text(text in generate_malformed_text()) {
        let _ = (sections::extract_visible_text(&text), brief::parse_thread_ids(&text), SharedInbox::parse(&text));
        prop_assert_eq!(StatusFields::parse(&build_next_update("added").apply(&text, TODAY).unwrap().text).next, Some("added".into()));
        let new_brief = brief::add_declaration(&text, "app", DIR, Some("feat/login"));
        let has_entry = |text: &str| brief::parse_declarations(text).iter().any(|entry| entry.dir.as_deref() == Some(DIR));
        prop_assert!(has_entry(&new_brief));
        prop_assert!(!has_entry(&brief::remove_declaration(&new_brief, DIR)));
    }
}

#[test]
fn declaration_with_notes_is_retained_and_restored_unchanged() {
    let other_entry = "  - repo: app\n    dir: other\n    branch: feat/other\n";
    for notes in ["  # PR 12, do not rebase\n", " <!-- PR 12 -->\n", "\n    purpose: PR 12\n"] {
        let entry = format!("  - repo: app\n    dir: {DIR}\n    branch: feat/f{notes}");
        for list in [format!("{entry}{other_entry}"), format!("{other_entry}{entry}"), entry.clone()] {
            let original_brief = format!("# BRIEF\n\nowner: ana\nworktrees:\n{list}\n## Objective\n");
            let brief_after_removal = brief::remove_declaration(&original_brief, DIR);
            assert_eq!(brief_after_removal.replace("_removed:", ":"), original_brief);
            let branches: Vec<_> =
                brief::parse_declarations(&brief_after_removal).into_iter().filter_map(|entry| entry.branch).collect();
            assert_eq!(branches, Vec::from_iter(list.contains(other_entry).then_some("feat/other")));
            assert_eq!(brief::add_declaration(&brief_after_removal, "app", DIR, Some("feat/f")), original_brief);
            let redeclared_brief = brief::add_declaration(&brief_after_removal, "app", DIR, Some("feat/g"));
            assert_eq!(brief::remove_declaration(&redeclared_brief, DIR), brief_after_removal);
        }
    }
}
