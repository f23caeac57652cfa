use serde_json::{Value, json};

use super::{HARNESSES, HarnessSession, assert_contains_all};
use crate::sandbox::{TestEnvironment, create_in_tree_repo, create_in_tree_sandbox};

const HOOK_FILES: [&str; 4] =
    [".claude/settings.local.json", ".codex/hooks.json", ".gemini/settings.json", ".cursor/hooks.json"];

/// Lists every file outside the git dir with its checksum, and the ignore rules.
pub(super) fn take_snapshot(repo: &TestEnvironment) -> String {
    let script =
        "find . -name .git -prune -o -type f -exec cksum {} + -o -print | sort; cat .git/info/exclude; ls .git/hooks";
    repo.run_shell(script).assert_success().stdout.replace("/.work/\n", "")
}

fn read_json(environment: &TestEnvironment, file: &str) -> Value {
    serde_json::from_str(&environment.read(file)).unwrap()
}

#[test]
fn setup_is_idempotent_and_remove_restores_original_bytes() {
    let repo = create_in_tree_repo();
    let user_hook = r#"{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}"#;
    let claude_settings =
        format!("{{\r\n\t\"big\": 12345678901234567890123.10,\r\n\t\"hooks\": {{\"PreToolUse\": [{user_hook}]}}\r\n}}");
    repo.write(HOOK_FILES[0], claude_settings);
    repo.write(HOOK_FILES[2], "\u{feff}// mine\n{\n    \"url\": \"http://x\" /* why */ // more\n}\n");
    repo.write(".mcp.json", r#"{"mcpServers":{"db":{"command":"db"}}}"#);
    let toml = "# mine\nnote = '''\n[mcp_servers.internos]\n'''\n\n[sandbox_workspace_write]\nwritable_roots = [\n  '/data', # big\n]\n";
    repo.write(".codex/config.toml", toml);
    let original_snapshot = take_snapshot(&repo);
    for harness in HARNESSES {
        repo.run_internos(&format!("setup {harness} --dry-run"))
            .assert_success()
            .assert_contains("Would ")
            .assert_contains("agent-hook");
    }
    assert_eq!(take_snapshot(&repo), original_snapshot);
    for harness in HARNESSES {
        repo.run_internos(&format!("setup {harness}")).assert_success();
        let installed_snapshot = take_snapshot(&repo);
        repo.run_internos(&format!("setup {harness}")).assert_success().assert_contains("up to date");
        repo.run_internos(&format!("setup {harness} --remove --dry-run")).assert_success().assert_contains("Would ");
        assert_eq!(take_snapshot(&repo), installed_snapshot);
    }
    let hooks = read_json(&repo, HOOK_FILES[0])["hooks"]["PreToolUse"].clone();
    assert_eq!(
        (&hooks[0]["matcher"], &hooks[1]["matcher"]),
        (&json!("Bash"), &json!("Edit|Write|MultiEdit|NotebookEdit"))
    );
    assert_eq!(read_json(&repo, ".mcp.json")["mcpServers"]["internos"]["args"], json!(["mcp"]));
    assert_eq!(read_json(&repo, HOOK_FILES[3])["version"], 1);
    assert_contains_all(&repo.read(".codex/config.toml"), &["'/data', # big", "/.git/internos\",", "args = [\"mcp\"]"]);
    assert_eq!(repo.run_git("status --porcelain"), "");
    for harness in HARNESSES {
        assert!(repo.exists(".agents/skills/git-internos/SKILL.md"));
        repo.run_internos(&format!("setup {harness} --remove")).assert_success();
        repo.run_internos(&format!("setup {harness} --remove"))
            .assert_success()
            .assert_contains("contain no git-internos entries");
    }
    assert_eq!(take_snapshot(&repo), original_snapshot);
}

#[test]
fn setup_configures_every_worktree_and_keeps_status_clean() {
    let repo = create_in_tree_repo();
    repo.run_git("worktree add -q ../early");
    for harness in HARNESSES {
        repo.run_internos(&format!("setup {harness}")).assert_success();
    }
    let later_worktree = repo.with_dir(repo.run_internos("worktree create later").assert_success().trim_stdout());
    repo.run_git("worktree add -q ../plain");
    let git_worktree = repo.with_root_dir().with_dir("plain");
    repo.run_internos("doctor").assert_success().assert_contains("are missing from");
    HarnessSession::new(&git_worktree, "claude", "a").start();
    let worktrees = [repo.with_root_dir().with_dir("early"), later_worktree, git_worktree];
    for worktree in &worktrees {
        HOOK_FILES.iter().for_each(|file| assert_eq!(worktree.read(file), repo.read(file)));
        assert_eq!(worktree.run_git("status --porcelain"), "");
    }
    repo.run_internos("doctor").assert_success().assert_not_contains("agent hooks");
    repo.run_internos("worktree remove later").assert_success();
    repo.run_internos("worktree restore later").assert_success();
    worktrees[1].run_internos("setup codex --remove").assert_success();
    assert!(
        worktrees
            .iter()
            .chain([&repo])
            .all(|environment| !environment.exists(".codex") && environment.exists(".gemini"))
    );
    assert!(!repo.with_dir(repo.run_internos("worktree create last").assert_success().trim_stdout()).exists(".codex"));
}

#[test]
fn setup_configures_code_repos_cloned_later() {
    let project = create_in_tree_repo();
    project.commit_file("PROJECT.md", "# Shop\n");
    let api_repo = project.init_repo("code/api");
    project.run_internos("setup gemini").assert_success();
    project.init_repo("code/web");
    let worktree =
        project.with_dir(project.run_internos("worktree create one --repo web").assert_success().trim_stdout());
    assert!(api_repo.exists(HOOK_FILES[2]) && worktree.exists(HOOK_FILES[2]));
    assert_eq!(api_repo.run_git("status --porcelain") + &worktree.run_git("status --porcelain"), "");
}

#[test]
fn setup_uses_project_scoped_user_settings_when_file_is_tracked() {
    let root = create_in_tree_sandbox();
    let [first_worktree, second_worktree, third_worktree] =
        ["first", "second", "third"].map(|name| root.init_repo(name));
    first_worktree.commit_file(HOOK_FILES[2], "{}\n");
    second_worktree.commit_file(".gitignore", "!.gemini/**\n");
    root.write("dotfiles/gemini.json", "{\"theme\": \"dark\"}\n");
    root.run_shell("mkdir home/.gemini; ln -s ../../dotfiles/gemini.json home/.gemini/settings.json").assert_success();
    for repo in [&first_worktree, &second_worktree] {
        repo.run_internos("setup gemini").assert_success().assert_contains("go to your home directory");
        assert_eq!(repo.run_git("status --porcelain"), "");
    }
    third_worktree.run_internos("setup gemini").assert_success();
    let command = read_json(&root, "dotfiles/gemini.json")["hooks"]["SessionStart"][0]["hooks"][0]["command"].clone();
    let is_hook_active = |repo: &TestEnvironment| {
        !repo.run_with_input("sh", ["-c", command.as_str().unwrap()], "{}").assert_success().stdout.is_empty()
    };
    assert_eq!(
        [&first_worktree, &second_worktree, &third_worktree, &root].map(is_hook_active),
        [true, true, false, false]
    );
    first_worktree.run_internos("setup gemini --remove").assert_success();
    assert_eq!([&first_worktree, &second_worktree].map(is_hook_active), [false, true]);
    let remaining_text = root.read("dotfiles/gemini.json");
    assert!(
        remaining_text.contains("agent-hook")
            && remaining_text.contains("/second/")
            && !remaining_text.contains("/first/")
    );
    second_worktree.run_internos("setup gemini --remove").assert_success();
    assert_eq!(root.read("home/.gemini/settings.json"), "{\"theme\": \"dark\"}\n");
}

#[test]
fn setup_moves_entries_to_user_settings_when_file_becomes_tracked() {
    let repo = create_in_tree_repo();
    let worktree = repo.with_dir(repo.run_internos("worktree create team").assert_success().trim_stdout());
    repo.run_internos("setup claude").assert_success();
    worktree.write(".mcp.json", "{}\n");
    worktree.run_shell("git add -f .mcp.json; git commit -qm Share").assert_success();
    repo.with_root_dir().run_shell("echo {} >kept.json; ln -s ../kept.json home/.claude.json").assert_success();
    repo.run_internos("setup claude").assert_success();
    assert_eq!(repo.run_git("status --porcelain") + &worktree.run_git("status --porcelain"), "");
    assert_contains_all(&repo.with_root_dir().read("home/.claude.json"), &["internos"]);
    repo.run_internos("setup claude --remove").assert_success();
    assert_eq!(repo.with_root_dir().read("home/.claude.json"), "{}\n");
}

#[test]
fn setup_copies_user_list_into_overriding_list() {
    let repo = create_in_tree_repo();
    repo.with_root_dir().write("home/.codex/config.toml", "sandbox_workspace_write.writable_roots = [\"/cache\"]\n");
    repo.run_internos("setup codex").assert_success();
    let config = repo.read(".codex/config.toml");
    assert!(config.contains("\"/cache\"") && !config.contains("TICK.md"), "{config}");
    repo.run_internos("setup codex --remove").assert_success();
    assert!(!repo.exists(".codex"));
}

#[test]
fn remove_keeps_user_additions() {
    let repo = create_in_tree_repo();
    repo.run_internos("setup claude").assert_success();
    let mut settings = read_json(&repo, HOOK_FILES[0]);
    settings["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap().push(json!({ "command": "ring" }));
    repo.write(HOOK_FILES[0], settings.to_string());
    repo.write(".claude/skills/git-internos/SKILL.md", "my own words");
    repo.run_internos("setup claude").assert_success().assert_contains("up to date");
    repo.run_internos("setup claude --remove").assert_success();
    assert_eq!(read_json(&repo, HOOK_FILES[0]), json!({ "hooks": { "Stop": [{ "hooks": [{ "command": "ring" }] }] } }));
    assert_eq!(repo.read(".claude/skills/git-internos/SKILL.md"), "my own words");
}

#[test]
fn setup_does_not_follow_or_grant_tracked_symlinks() {
    let repo = create_in_tree_repo();
    let outside_dir = repo.with_root_dir().create_dir("outside");
    repo.run_shell("for name in .claude workstreams .work; do ln -s ../outside $name; done").assert_success();
    repo.commit_all();
    repo.run_internos("setup claude").assert_success();
    assert_eq!(outside_dir.run_shell("ls -A").assert_success().trim_stdout(), "");
    let settings = repo.with_root_dir().read("home/.claude/settings.json");
    assert!(!settings.contains("workstreams") && !settings.contains("WorktreeCreate"), "{settings}");
}
