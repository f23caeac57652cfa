//! `setup` and `setup --remove` on settings files that already exist.

use serde_json::{Map, Value, json};

use super::HARNESSES;
use super::setup::take_snapshot;
use crate::sandbox::{TestEnvironment, create_in_tree_repo, create_in_tree_sandbox};

const CLAUDE_SETTINGS: &str = ".claude/settings.local.json";
const CODEX_CONFIG: &str = ".codex/config.toml";
const CURSOR_HOOKS: &str = ".cursor/hooks.json";
const GEMINI_SETTINGS: &str = ".gemini/settings.json";

fn read_baselines(environment: &TestEnvironment) -> String {
    let script = "find ~ .git -path '*-baselines/*' -type f -exec cat {} +";
    environment.run_shell(script).assert_success().stdout.clone()
}

#[test]
fn remove_restores_every_valid_spelling() {
    let repo = create_in_tree_repo();
    for (harness, path, text) in [
        ("claude", CLAUDE_SETTINGS, "{\"model\": \"x\", \"hooks\": {\"SessionStart\": []}}\n"),
        ("claude", CLAUDE_SETTINGS, r#"{"sandbox": {"filesystem": {}}, "enabledMcpjsonServers": ["internos"]}"#),
        ("claude", CLAUDE_SETTINGS, "{}"),
        ("claude", ".mcp.json", ""),
        ("claude", ".mcp.json", r#"{"mcpServers": {"internos": {"command": "git-internos", "env": {"A": "1"}}}}"#),
        ("gemini", GEMINI_SETTINGS, "\u{feff}"),
        ("gemini", GEMINI_SETTINGS, "\u{feff}{\r\n\r\n\t\"hooks\": {\r\n\t}\r\n\r\n}"),
        ("gemini", GEMINI_SETTINGS, "{\r\n  \"a\": 1,\n  \"b\": 2\n}\r\n"),
        ("cursor", CURSOR_HOOKS, "{\n  \"version\": 1\n}\n"),
        ("cursor", CURSOR_HOOKS, "{\n  \"hooks\": {\n    \"stop\": [{\"command\": \"x\"},],\n  },\n}\n"),
        ("codex", CODEX_CONFIG, ""),
        ("codex", CODEX_CONFIG, "mcp_servers = { other = { command = \"x\" } }\n"),
        ("codex", CODEX_CONFIG, "\u{feff}a.b = 1\r\na.d = 3\r\nc = 2\r\n[mcp_servers]\r\n# end"),
        ("codex", CODEX_CONFIG, "a = 1\r\n[\"sandbox_workspace_write\"]\n\twritable_roots = []\n"),
    ] {
        repo.write(path, text);
        repo.run_internos(&format!("setup {harness}")).assert_success();
        assert!(repo.read(path).contains("/git-internos"), "{path} has no entry: {}", repo.read(path));
        repo.run_internos(&format!("setup {harness}")).assert_success().assert_contains("up to date");
        for expected in ["Updated", "no git-internos entries"] {
            repo.run_internos(&format!("setup {harness} --remove")).assert_success().assert_contains(expected);
            assert_eq!(repo.read(path), text);
        }
        std::fs::remove_file(repo.join(path)).unwrap();
    }
    assert_eq!(read_baselines(&repo), "");
}

#[test]
fn remove_keeps_original_empty_keys_when_file_was_rewritten() {
    let repo = create_in_tree_repo();
    repo.write(CLAUDE_SETTINGS, r#"{"hooks": {"Stop": []}, "sandbox": {}}"#);
    repo.run_internos("setup claude --dry-run").assert_success();
    assert_eq!(read_baselines(&repo), "");
    repo.run_internos("setup claude").assert_success();
    let mut settings: Value = serde_json::from_str(&repo.read(CLAUDE_SETTINGS)).unwrap();
    settings["model"] = "x".into();
    repo.write(CLAUDE_SETTINGS, format!("{settings:#}"));
    repo.run_internos("setup claude --remove").assert_success();
    let expected = json!({ "hooks": { "Stop": [] }, "sandbox": {}, "model": "x" });
    assert_eq!(repo.read(CLAUDE_SETTINGS), format!("{expected:#}"));
}

#[test]
fn baseline_omits_credentials_and_is_deleted_when_settings_file_is_missing() {
    let repo = create_in_tree_repo();
    let text = r#"{"a":[1,2],"mcpServers":{"db":{"env":{"TOKEN":"s3cret"}},"internos":{"command":"mine"}},"b":{}}"#;
    for (flag, path) in [("", repo.join(".mcp.json")), ("--user", repo.with_root_dir().join("home/.claude.json"))] {
        std::fs::write(&path, text).unwrap();
        repo.run_internos(&format!("setup claude {flag}")).assert_success();
        let baselines = read_baselines(&repo);
        assert!(baselines.contains("mine") && !baselines.contains("s3cret"), "{baselines}");
        std::fs::remove_file(&path).unwrap();
        repo.run_internos(&format!("setup claude {flag} --remove")).assert_success();
        assert_eq!(read_baselines(&repo), "");
    }
}

#[test]
fn remove_restores_own_server_when_repository_was_moved() {
    let repo = create_in_tree_repo();
    let text = "[mcp_servers.internos]\ncommand = 'mine'\nenv = { A = \"1\" }\n";
    repo.write(CODEX_CONFIG, text);
    repo.run_internos("setup codex").assert_success();
    let moved_repo = repo.with_root_dir().with_dir("moved");
    std::fs::rename(repo.as_str(), moved_repo.as_str()).unwrap();
    moved_repo.run_internos("setup codex --remove").assert_success();
    assert_eq!(moved_repo.read(CODEX_CONFIG), text);
}

#[test]
fn remove_keeps_user_keys_when_baseline_is_missing() {
    let repo = create_in_tree_repo();
    for text in ["[mcp_servers.internos]\nenv = { A = \"1\" }\n", "[mcp_servers]\n"] {
        repo.write(CODEX_CONFIG, text);
        repo.run_internos("setup codex").assert_success();
        std::fs::remove_dir_all(repo.join(".git/hooks/internos-codex-baselines")).unwrap();
        repo.run_internos("setup codex --remove").assert_success();
        assert_eq!(repo.read(CODEX_CONFIG), text);
    }
}

#[test]
fn remove_deletes_whole_server_when_setup_created_it() {
    let repo = create_in_tree_repo();
    repo.run_internos("setup codex").assert_success();
    repo.write(CODEX_CONFIG, repo.read(CODEX_CONFIG).replace("args = ", "enabled = true\nargs = "));
    repo.run_internos("setup codex --remove").assert_success();
    assert!(!repo.exists(CODEX_CONFIG));
}

#[test]
fn setup_keeps_one_exclude_block_when_file_has_crlf() {
    let (repo, path) = (create_in_tree_repo(), ".git/info/exclude");
    repo.write(path, "*.log\r\n");
    repo.run_internos("setup codex").assert_success();
    let installed_text = repo.read(path);
    repo.run_internos("setup codex").assert_success();
    assert_eq!(repo.read(path), installed_text);
    repo.write(path, installed_text.repeat(2));
    repo.run_internos("setup codex --remove").assert_success();
    let text = repo.read(path);
    assert!(text.matches("*.log\r\n").count() == 2 && !text.contains("codex"), "{text}");
}

#[test]
fn remove_deletes_entries_when_record_is_missing() {
    let repo = create_in_tree_repo();
    repo.run_internos("setup claude").assert_success();
    std::fs::remove_file(repo.join(".git/hooks/internos-claude.json")).unwrap();
    repo.run_internos("setup claude --remove").assert_success();
    assert!(!repo.exists(".claude") && !repo.exists(".mcp.json"));
}

#[test]
fn remove_restores_user_level_files_when_run_in_every_project() {
    let root = create_in_tree_sandbox();
    let repos = ["first", "second"].map(|name| root.init_repo(name));
    let (path, text) = ("home/.codex/config.toml", "[mcp_servers]\n[sandbox_workspace_write]\nwritable_roots = [ ]");
    root.write(path, text);
    for arguments in ["setup codex --user", "setup codex --user --remove"] {
        for repo in &repos {
            repo.run_internos(arguments).assert_success();
        }
    }
    assert_eq!(root.read(path), text);
    assert!(!root.exists("home/.codex/hooks.json") && !root.exists("home/.agents"));
}

#[test]
fn setup_changes_nothing_when_settings_file_is_invalid() {
    let repo = create_in_tree_repo();
    for (harness, path, text, cause) in [
        ("claude", ".mcp.json", "{\"a\": 1,}", "line 1: invalid JSON: Trailing commas"),
        ("claude", ".mcp.json", "{\"a\": {\"b\": 1,\n\"\\u0062\": 2}}", "line 2: duplicate key `b`"),
        ("claude", ".mcp.json", "{\"a\": \"\t\"}", "line 1: invalid JSON"),
        ("claude", ".mcp.json", "{\"a\":\u{a0}1}", "line 1: invalid JSON"),
        ("claude", ".mcp.json", "{a: 1}", "line 1: invalid JSON"),
        ("claude", ".mcp.json", &"[".repeat(100_000), "nesting depth"),
        ("claude", ".mcp.json", "[]", "expected a JSON object, found an array"),
        ("claude", ".mcp.json", "{\"mcpServers\": {\"internos\": null}}", "expected an object, found null"),
        ("cursor", CURSOR_HOOKS, "{\"hooks\": []}", "`hooks`: expected an object, found an array"),
        ("cursor", CURSOR_HOOKS, "{\"version\": \"1\"}", "`version`: expected a number, found a string"),
        ("gemini", GEMINI_SETTINGS, "{\"hooks\": {\"AfterTool\": 1}}", "expected an array, found a number"),
        ("codex", CODEX_CONFIG, "a = 1\nb = \"open\n", "line 2"),
        ("codex", CODEX_CONFIG, "a = 1\rb = 2\r", "line 1"),
        ("codex", CODEX_CONFIG, "a = 1\na = 2\n", "line 2: invalid TOML at `a`: duplicate key"),
        ("codex", CODEX_CONFIG, "[a]\n[a]\n", "duplicate key"),
        ("codex", CODEX_CONFIG, "[[mcp_servers]]\n", "`mcp_servers`: expected a table, found an array"),
        ("codex", CODEX_CONFIG, "sandbox_workspace_write.writable_roots = [1]\n", "expected a string, found a number"),
    ] {
        repo.write(path, text);
        let snapshot = take_snapshot(&repo);
        repo.run_internos(&format!("setup {harness}")).assert_exit_code(1).assert_contains(path).assert_contains(cause);
        assert_eq!(take_snapshot(&repo), snapshot);
    }
}

/// The fixture holds the files that version 0.1.0 wrote, with placeholders for the root directory and the skill text.
#[test]
fn remove_restores_files_when_setup_has_format_version_1() {
    let files: Map<String, Value> = serde_json::from_str(include_str!("../../fixtures/setup-v1.json")).unwrap();
    for flag_sequence in [&["--remove"][..], &["", "--remove"]] {
        let repo = create_in_tree_repo();
        for (path, texts) in &files {
            repo.write(path, texts["installed"].as_str().unwrap().replace("@ROOT@", repo.with_root_dir().as_str()));
        }
        for flag in flag_sequence {
            for harness in HARNESSES {
                repo.run_internos(&format!("setup {harness} {flag}")).assert_success();
            }
        }
        for (path, texts) in &files {
            let text = repo.exists(path).then(|| repo.read(path));
            assert_eq!(text.as_deref(), texts["original"].as_str(), "{path} after {flag_sequence:?}");
        }
    }
}
