use git_internos::document::front_matter::{FrontMatter, add_to_list, set_list, set_scalar, strip_front_matter};
use proptest::prelude::*;
use serde_json::json;

use crate::sandbox::create_seeded_config;

const CARD: &str = "---\nid: 007\nTitle: \"A # b\" # why\nstatus: inbox  # note\ntags: [a, 1.10]\nrepo:\nsessions:\n  - /a\n# end\nrefs:\n- commit: 12e345\n---\nbody\n---\n";

fn parse_yaml(yaml: &str) -> Result<serde_json::Value, String> {
    let parsed_front_matter = FrontMatter::parse(&format!("---\n{yaml}\n---\n"));
    parsed_front_matter.map(|front_matter| front_matter.into_map().into()).map_err(|error| error.message)
}

#[test]
fn front_matter_parses_scalars_verbatim() {
    let expected = json!({"id": "007", "title": "A # b", "status": "inbox", "tags": ["a", "1.10"], "repo": null,
        "sessions": ["/a"], "refs": [{"commit": "12e345"}]});
    assert_eq!(json!(FrontMatter::parse(CARD).unwrap().into_map()), expected);
    assert_eq!(strip_front_matter(CARD), "body\n---\n");
    assert_eq!(parse_yaml("tags:\n\t- a"), Ok(json!({"tags": ["a"]})));
    for unclosed_text in ["---\ntitle: a\n\nbody\n", "\n---\ntitle: a"] {
        assert!(FrontMatter::parse(unclosed_text).unwrap_err().message.contains("never closed"));
    }
    for title in ["Fix: login", "[WIP] login", "`x` fails", "*very* odd"] {
        assert_eq!(parse_yaml(&format!("title: {title}")), Ok(json!({"title": title})));
    }
    assert_eq!(parse_yaml(r#"title: "Say "hi"""#), Ok(json!({"title": "Say \"hi\""})));
}

#[test]
fn front_matter_edits_preserve_other_bytes() {
    assert_eq!(set_scalar(CARD, "status", "done").unwrap(), CARD.replace("inbox", "done"));
    assert_eq!(set_scalar(CARD, "title", "c").unwrap(), CARD.replace("A # b", "c"));
    assert_eq!(set_scalar(CARD, "repo", "api").unwrap(), CARD.replace("repo:", "repo: api"));
    assert_eq!(set_scalar(CARD, "new", "x").unwrap(), CARD.replace("345\n", "345\nnew: x\n"));
    assert_eq!(set_list(CARD, "sessions", &["b"]).unwrap(), CARD.replace("\n  - /a", " [b]"));
    assert_eq!(add_to_list(CARD, "tags", "b,c").unwrap(), CARD.replace("1.10]", "1.10, \"b,c\"]"));
    assert_eq!(add_to_list(CARD, "sessions", "/b").unwrap(), CARD.replace("/a\n", "/a\n  - /b\n"));
    assert_eq!(add_to_list(CARD, "sessions", "/a").unwrap(), CARD);
    assert_eq!(set_scalar("text\n", "a", "b").unwrap(), "---\na: b\n---\ntext\n");
}

#[test]
fn front_matter_rejects_input_over_limits() {
    let alias_expansion: String =
        (1..12).map(|n| format!("\n  a{n}: &a{n} [{}]", format!("*a{},", n - 1).repeat(9))).collect();
    for (yaml, cause) in [
        (format!("x:\n  a0: &a0 lol{alias_expansion}"), "limit"),
        ("a: &a [x]\nb: [*a, *a]".into(), "line 3"),
        (format!("a: {}", "[".repeat(60_000)), "nested"),
        (format!("a: {}", "x".repeat(70_000)), "64 KiB"),
        ("a: 1\nA: 2".into(), "twice"),
    ] {
        let message = parse_yaml(&yaml).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

proptest! {
    #![proptest_config(create_seeded_config(300))]

    #[test]
    fn front_matter_round_trips_any_text_as_valid_yaml(text in "(?s).{0,12}|[ -~]{0,8}", key in "title|status|repo|sessions|new") {
        let edited_text = add_to_list(&set_scalar(CARD, &key, &text).unwrap(), "tags", &text).unwrap();
        let front_matter = FrontMatter::parse(&edited_text).unwrap();
        prop_assert_eq!(front_matter.get(&key), Some(&json!(text)));
        prop_assert!(front_matter.get_list("tags").contains(&text.as_str()));
        let yaml = &edited_text[git_internos::document::lines::find_front_matter(&edited_text).unwrap()];
        let reference_value: serde_yaml::Value = serde_yaml::from_str(yaml).unwrap();
        prop_assert_eq!(reference_value[if key == "title" { "Title" } else { &key }].as_str(), Some(text.as_str()));
    }

    #[test]
    fn front_matter_parses_or_rejects_corrupted_input(offset in 0..CARD.len(), insertion in "[-:#\\[\\]{}&*\"'|> \né]{1,5}") {
        let corrupted_text = [&CARD[..offset], &insertion, &CARD[offset..]].concat();
        if let (Ok(_), Ok(edited_text)) = (FrontMatter::parse(&corrupted_text), set_scalar(&corrupted_text, "status", "done")) {
            let front_matter = FrontMatter::parse(&edited_text).unwrap();
            prop_assert_eq!(front_matter.get_text("status"), Some("done"));
        }
    }
}
