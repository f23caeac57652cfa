//! Reduces JSON values to their schemas: sorted key paths with JSON types.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::sync::LazyLock;

use serde_json::Value;

use crate::mcp::client::Client;
use crate::sandbox::TestEnvironment;

/// Keys whose string values are enum variants. The schema includes their values.
const ENUM_KEYS: &[&str] = &[
    "action",
    "check",
    "code",
    "confidence",
    "decision",
    "event",
    "harness",
    "hookEventName",
    "kind",
    "landed_by",
    "layout",
    "level",
    "method",
    "mode",
    "outcome",
    "passed",
    "permission",
    "permissionDecision",
    "priority",
    "rule",
    "state",
    "status",
    "tmux-status",
    "type",
    "verdict",
];

static COMMAND_TREE: LazyLock<clap::Command> = LazyLock::new(build_command_tree);

/// Returns the command line definition with every subcommand's arguments defined.
pub fn build_command_tree() -> clap::Command {
    let mut command = git_internos::cli::build_command_tree();
    command.build();
    command
}

/// The types found at each key path.
type Schema = BTreeMap<String, BTreeSet<String>>;

/// The sections of one snapshot. Values recorded under the same section name are merged into one schema.
#[derive(Default)]
pub struct Recorder {
    schemas: BTreeMap<String, Schema>,
    texts: BTreeMap<String, String>,
}

impl Recorder {
    /// Runs `git internos ARGS --json`, which must succeed, and records and returns its output.
    #[track_caller]
    pub fn record_command(&mut self, dir: &TestEnvironment, args: &str) -> Value {
        self.record_failure(dir, args, 0)
    }

    /// As [`Self::record_command`], for a command that exits with `exit_code`.
    #[track_caller]
    pub fn record_failure(&mut self, dir: &TestEnvironment, args: &str, exit_code: i32) -> Value {
        let output = dir.run_internos(&format!("{args} --json")).assert_exit_code(exit_code).parse_json();
        let mut command = &*COMMAND_TREE;
        let names = args
            .split(' ')
            .take_while(|word| command.find_subcommand(word).map(|subcommand| command = subcommand).is_some());
        self.record_value(&names.collect::<Vec<_>>().join(" "), &output);
        output
    }

    /// Calls the MCP tool `tool`, which must succeed, and records its result.
    #[track_caller]
    pub fn record_tool(&mut self, client: &mut Client, tool: &str, arguments: Value) {
        let section = format!("MCP {tool} {}", arguments["action"].as_str().unwrap_or_default());
        let text = client.call_tool(tool, arguments).unwrap();
        self.record_value(section.trim_end(), &serde_json::from_str(&text).unwrap_or(Value::String(text)));
    }

    /// Records the JSON file `path`, relative to `dir`.
    #[track_caller]
    pub fn record_file(&mut self, section: &str, dir: &TestEnvironment, path: &str) {
        self.record_value(section, &serde_json::from_str(&dir.read(path)).unwrap());
    }

    pub fn record_value(&mut self, section: &str, value: &Value) {
        add_to_schema(self.schemas.entry(section.to_owned()).or_default(), "$", value);
    }

    /// Records `text` verbatim.
    pub fn record_text(&mut self, section: &str, text: &str) {
        self.texts.insert(section.to_owned(), text.trim_end().to_owned());
    }

    /// Compares all sections with `snapshots/NAME.snap`.
    #[track_caller]
    pub fn assert_snapshot(self, name: &str) {
        let mut snapshot = String::new();
        for (section, schema) in &self.schemas {
            writeln!(snapshot, "[{section}]").unwrap();
            for (path, types) in schema {
                writeln!(snapshot, "{path}: {}", Vec::from_iter(types.iter().cloned()).join(" | ")).unwrap();
            }
            snapshot.push('\n');
        }
        for (section, text) in &self.texts {
            writeln!(snapshot, "[{section}]\n{text}\n").unwrap();
        }
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, snapshot);
        });
    }
}

fn add_to_schema(schema: &mut Schema, path: &str, value: &Value) {
    let key = path.rsplit('.').next().unwrap().trim_end_matches("[]");
    // An agent's state depends on the time since its last command.
    let is_enum = ENUM_KEYS.contains(&key) && !path.ends_with("agents[].state");
    let type_name = match value {
        Value::Null => "null".to_owned(),
        Value::Bool(_) => "boolean".to_owned(),
        Value::Number(_) => "number".to_owned(),
        Value::String(_) if is_enum => value.to_string(),
        Value::String(_) => "string".to_owned(),
        Value::Array(items) => {
            items.iter().for_each(|item| add_to_schema(schema, &format!("{path}[]"), item));
            "array".to_owned()
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| add_to_schema(schema, &format!("{path}.{key}"), field));
            "object".to_owned()
        }
    };
    schema.entry(path.to_owned()).or_default().insert(type_name);
}

/// Replaces `man` and `zsh` with stubs that find no files, so that `setup` reports manual steps on every machine.
pub fn stub_man_and_zsh(dir: &TestEnvironment) {
    dir.with_root_dir().write_script("bin/man", "#!/bin/sh\nexit 1\n");
    dir.with_root_dir().write_script("bin/zsh", "#!/bin/sh\n");
}

pub fn start_mcp_client(dir: &TestEnvironment) -> Client {
    let mut command = dir.build_command("git-internos");
    command.arg("mcp");
    Client::start(command, "test")
}

/// Returns `dir` with the environment of the agent `name`.
pub fn with_agent(dir: &TestEnvironment, name: &str) -> TestEnvironment {
    dir.with_env("INTERN_SESSION_ID", name).with_env("INTERNOS_AGENT", name)
}

/// Replaces each run of at least 8 hexadecimal digits in `text` with `HEX`.
pub fn mask_hex_digits(text: &str) -> String {
    let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_hexdigit() == b.is_ascii_hexdigit());
    let masked_chars = runs.flat_map(|run| if run.len() >= 8 && run[0].is_ascii_hexdigit() { b"HEX" } else { run });
    String::from_utf8(masked_chars.copied().collect()).unwrap()
}

/// Lists the paths that `find FIND_ARGS` prints in `dir`, sorted and with hashes masked.
pub fn list_paths(dir: &TestEnvironment, find_args: &str) -> String {
    let output = dir.run_shell(&format!("find {find_args}")).assert_success();
    Vec::from_iter(output.stdout.lines().map(mask_hex_digits).collect::<BTreeSet<_>>()).join("\n")
}
