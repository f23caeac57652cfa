//! The JSON and TOML editors, called as a library.

use git_internos::harness_table::JsonDialect;
use git_internos::operations::harness_setup::{SettingsEntry, SettingsFormat, SettingsUpdate};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::sandbox::create_seeded_config;

const JSON: SettingsFormat = SettingsFormat::Json(JsonDialect::CommentsAndTrailingCommas);
const TOML: SettingsFormat = SettingsFormat::Toml;
const COMMAND: &str = "/é\"\\/git-internos";
const GRANTS: [&str; 2] = ["/one", "/t\"wo"];

fn split_keys(dotted_keys: &str) -> Vec<String> {
    dotted_keys.split('.').map(str::to_owned).collect()
}

fn build_entries(format: SettingsFormat) -> Vec<SettingsEntry> {
    let fields = json!({ "command": COMMAND, "args": ["mcp"] }).as_object().unwrap().clone();
    let mut entries = vec![
        SettingsEntry::Table { keys: split_keys("servers.internos"), fields },
        SettingsEntry::Items { keys: split_keys("box.roots"), items: GRANTS.map(Into::into).into(), inherited: vec![] },
    ];
    if format != TOML {
        let definition = json!({ "hooks": [{ "command": "git-internos agent-hook a b" }] });
        entries.push(SettingsEntry::Hook { event: "Stop".into(), definition });
    }
    entries
}

fn build_installation(format: SettingsFormat) -> SettingsUpdate {
    SettingsUpdate { format, old_entries: Vec::new(), new_entries: build_entries(format) }
}

fn parse_value(format: SettingsFormat, text: &str) -> Value {
    fn convert_item(item: &toml_edit::Item) -> Value {
        match (item.as_table_like(), item.as_str()) {
            (Some(table), _) => table.iter().map(|(key, item)| (key, convert_item(item))).collect(),
            (_, Some(text)) => text.into(),
            _ if item.is_array() || item.is_array_of_tables() => {
                (0_usize..).map_while(|index| item.get(index)).map(convert_item).collect()
            }
            _ => item.to_string().split('#').next().unwrap().trim().into(),
        }
    }
    if format == TOML {
        return convert_item(text.parse::<toml_edit::DocumentMut>().unwrap().as_item());
    }
    let root = jsonc_parser::cst::CstRootNode::parse(text, &jsonc_parser::ParseOptions::default()).unwrap();
    root.to_serde_value().unwrap_or_else(|| json!({}))
}

/// Installs the entries in `original_text` and removes them, with and without an edit by the user in between. Asserts
/// that the values and comments are restored, and returns the text without the edit.
#[track_caller]
fn run_round_trip(format: SettingsFormat, original_text: &str) -> String {
    let installation = build_installation(format);
    let baseline = installation.capture_baseline(original_text).unwrap();
    assert!(!serde_json::to_string(&baseline).unwrap().contains("NOTE"), "{baseline:?}");
    let installed_text = installation.apply(Some(original_text), None).unwrap().unwrap();
    let installed_value = parse_value(format, &installed_text);
    assert_eq!(installed_value["servers"]["internos"]["command"], COMMAND, "{installed_text}");
    for grant in GRANTS {
        let roots = installed_value["box"]["roots"].as_array().unwrap();
        assert_eq!(roots.iter().filter(|root| *root == grant).count(), 1, "{installed_text}");
    }
    let repetition = SettingsUpdate { old_entries: build_entries(format), ..installation };
    assert_eq!(repetition.apply(Some(&installed_text), Some(&baseline)).unwrap().unwrap(), installed_text);

    let removal = SettingsUpdate { new_entries: Vec::new(), ..repetition };
    let uninstall = |text: &str| removal.apply(Some(text), Some(&baseline)).unwrap().unwrap();

    let comment = if format == TOML { "# edited\n" } else { "// edited\n" };
    let uninstalled_text = uninstall(&format!("{comment}{installed_text}"));
    assert_eq!(parse_value(format, &uninstalled_text), parse_value(format, original_text), "{uninstalled_text}");
    assert_eq!(uninstalled_text.matches("NOTE").count(), original_text.matches("NOTE").count(), "{uninstalled_text}");
    assert!(uninstalled_text.contains(comment.trim()), "{uninstalled_text}");
    let restored_text = uninstall(&installed_text);
    assert_eq!(parse_value(format, &restored_text), parse_value(format, original_text), "{restored_text}");
    restored_text
}

#[track_caller]
fn assert_round_trip(format: SettingsFormat, original_text: &str) {
    assert_eq!(run_round_trip(format, original_text), original_text);
}

/// Generates JSON text in which `~` marks each position between two tokens, and `^` each optional trailing comma.
fn generate_json_template() -> impl Strategy<Value = String> {
    let join = |open: char, close: char, members: Vec<String>| {
        let trailing_comma = if members.is_empty() { "" } else { "^" };
        format!("{open}~{}{trailing_comma}~{close}", members.join("~,~"))
    };
    let generate_array = move |elements: &'static [&'static str]| {
        prop::sample::subsequence(elements, 0..=elements.len())
            .prop_map(move |elements| join('[', ']', elements.into_iter().map(Into::into).collect()))
            .boxed()
    };
    let generate_object = move |members: Vec<(&'static str, BoxedStrategy<String>)>| {
        let members: Vec<_> = members
            .into_iter()
            .map(|(key, value)| {
                prop::option::weighted(0.7, value.prop_map(move |value| format!("\"{key}\"~:~{value}")))
            })
            .collect();
        members.prop_shuffle().prop_map(move |members| join('{', '}', members.into_iter().flatten().collect())).boxed()
    };
    let generate_literal = |text: &str| Just(text.to_owned()).boxed();
    let generate_server =
        || generate_object(vec![("command", generate_literal("\"x\"")), ("env", generate_literal("{}"))]);
    let groups = generate_array(&[r#"{"hooks": []}"#, r#"{"hooks": [{"command": "lint"}]}"#]);
    generate_object(vec![
        ("é\\\"", generate_array(&["1.10", "12345678901234567890123", "null", r#""// /*""#])),
        ("servers", generate_object(vec![("db", generate_server()), ("internos", generate_server())])),
        ("b\\u006fx", generate_object(vec![("roots", generate_array(&["\"/a\"", "\"/one\""]))])),
        ("hooks", generate_object(vec![("Stop", groups), ("Other", generate_literal("[]"))])),
    ])
}

fn generate_json() -> impl Strategy<Value = String> {
    let gaps = ["", "", "", " ", " ", "\n", "\n\t", "\n    ", "\n\n", " /* NOTE */ ", " // NOTE\n", "\n// NOTE\n"];
    let gaps = prop::collection::vec(prop::sample::select(gaps.to_vec()), 1..24);
    (generate_json_template(), gaps, prop::sample::select(&["", ","][..])).prop_map(|(template, gaps, comma)| {
        let template = format!("~{}~", template.replace('^', comma));
        template.split('~').zip(gaps.iter().cycle()).flat_map(|(token, gap)| [token, gap]).collect()
    })
}

/// Alternative TOML forms of the tables `servers` and `box`. Each pair is the root table's lines and the `[header]`
/// sections.
const SERVER_SPELLINGS: &[(&str, &str)] = &[
    ("", ""),
    ("servers = {}\n", ""),
    ("servers = { db = { command = 'x' } } # NOTE\n", ""),
    ("servers = { db.command = 'x', internos.env.A = '1' }\n", ""),
    ("servers = {\n  db = {}, # NOTE\n}\n", ""),
    ("servers = { # NOTE\n}\n", ""),
    ("servers = {\n  db = {} # NOTE\n}\n", ""),
    ("servers.db.command = 'x'\ncount = 1\n\"servers\" . 'd.b'.command = 'y'\n", ""),
    ("servers.internos.command = 'x' # NOTE\n", ""),
    ("", "[servers]\n"),
    ("", "# NOTE\n[ \"servers\" ] # NOTE\n\tdb = { command = 'x' }\n"),
    ("", "[servers.'d.b']\nargs = [['['], \"\\\"\"] # NOTE ]\n"),
    ("", "[servers.internos]\n"),
    ("", "[servers.internos]\n# NOTE\ncommand = 'x'\n[servers.internos.env]\nA = '1'\n"),
];
const BOX_SPELLINGS: &[(&str, &str)] = &[
    ("", ""),
    ("box = {}\n", ""),
    ("box = { roots = [] }\n", ""),
    ("box.net = true\n", ""),
    ("'box'.\"roots\" = ['/one']\n", ""),
    ("", "[box]\n"),
    ("", "[box.inner]\nroots = []\n"),
    ("", "[box]\nroots = [ ]\n"),
    ("", "[box]\nroots = [ # NOTE\n]\n"),
    ("", "[box]\nroots = [ # NOTE\n\t'/a', # NOTE\n\t'/b' # NOTE\n]\n"),
];

fn generate_toml() -> impl Strategy<Value = String> {
    let other_lines = &["", "\n", "# NOTE\n", "long = '''\n[servers.internos]\n'''\n", "time = 1979-05-27\n"][..];
    let other_sections = &["", "\n\n", "# NOTE\n", "[[list]]\na = 1\n[[list]]\n", "[other.box]\nroots = []\n"][..];
    let other = (prop::sample::select(other_lines), prop::sample::select(other_sections));
    let parts = (prop::sample::select(SERVER_SPELLINGS), prop::sample::select(BOX_SPELLINGS), other);
    (parts.prop_map(|parts| Vec::from(<[_; 3]>::from(parts))).prop_shuffle(), any::<bool>()).prop_map(
        |(parts, has_final_newline)| {
            let (root_lines, sections): (String, String) = parts.into_iter().unzip();
            let text = root_lines + &sections;
            if has_final_newline { text } else { text.trim_end().to_owned() }
        },
    )
}

proptest! {
    #![proptest_config(create_seeded_config(500))]

    #[test]
    fn removal_restores_any_json_spelling(text in generate_json()) {
        assert_round_trip(JSON, &text);
    }

    #[test]
    fn removal_restores_any_toml_spelling(text in generate_toml()) {
        let restored_text = run_round_trip(TOML, &text);
        // `toml_edit` groups the dotted keys of one table, which moves the key `count`.
        let is_normalized = text.contains("count = 1");
        prop_assert!(restored_text == text || is_normalized, "{}", restored_text);
    }

    #[test]
    fn corrupted_settings_are_refused_or_restored(
        samples in (generate_json(), generate_toml()),
        offset in 0..120_usize,
        deleted_count in 0..4_usize,
        insertion in r#"[\[\]{}"'=,.#/*\\\né ]{0,3}"#,
    ) {
        for (format, sample) in [(JSON, &samples.0), (TOML, &samples.1)] {
            let mut characters: Vec<char> = sample.chars().collect();
            let range = offset.min(characters.len())..(offset + deleted_count).min(characters.len());
            characters.splice(range, insertion.chars());
            let text = String::from_iter(characters);
            if build_installation(format).apply(Some(&text), None).is_ok() {
                run_round_trip(format, &text);
            }
        }
    }
}

#[test]
fn removal_restores_file_without_values() {
    for text in ["", " \n", "{}", "{ }\n", "// NOTE", "/* NOTE */\n"] {
        assert_round_trip(JSON, text);
    }
    for text in ["", " \n", "# NOTE"] {
        assert_round_trip(TOML, text);
    }
}

#[test]
fn toml_tables_are_appended_below_trailing_comments() {
    let installed_text = build_installation(TOML).apply(Some("[a]\n# b = 1\n"), None).unwrap().unwrap();
    assert!(installed_text.starts_with("[a]\n# b = 1\n\n[servers.internos]\ncommand = "), "{installed_text}");
}

#[test]
fn removal_keeps_comments_added_next_to_entries() {
    for (format, edits) in [
        (JSON, [("\"internos\"", "/* NOTE */ \"internos\""), ("\"/one\",", "\"/one\", // NOTE\n")]),
        (TOML, [("[servers.internos]", "# NOTE\n[servers.internos]"), ("\"/one\",", "\"/one\", # NOTE\n")]),
    ] {
        let installed_text = build_installation(format).apply(None, None).unwrap().unwrap();
        let edited_text = edits.iter().fold(installed_text, |text, (old, new)| text.replace(old, new));
        let removal = SettingsUpdate { format, old_entries: build_entries(format), new_entries: Vec::new() };
        let text = removal.apply(Some(&edited_text), None).unwrap().unwrap();
        assert!(text.matches("NOTE").count() == 2 && !text.contains("internos") && !text.contains("/one"), "{text}");
    }
}
