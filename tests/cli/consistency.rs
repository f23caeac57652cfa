//! Flags and results are consistent across commands.

use std::collections::BTreeMap;

use git_internos::cli::build_command_tree;

use crate::sandbox::create_default_repo;

/// Returns every leaf command with its full name.
fn list_leaf_commands() -> Vec<(String, clap::Command)> {
    fn collect_leaf_commands(command: &clap::Command) -> Vec<(String, clap::Command)> {
        let full_name = command.get_bin_name().unwrap().trim_start_matches("git internos ").to_owned();
        let leaf = (!command.has_subcommands()).then(|| (full_name, command.clone()));
        command
            .get_subcommands()
            .filter(|subcommand| subcommand.get_name() != "help")
            .flat_map(collect_leaf_commands)
            .chain(leaf)
            .collect()
    }
    let mut root = build_command_tree();
    root.build();
    collect_leaf_commands(&root)
}

#[test]
fn commands_with_result_accept_format_and_json_flags() {
    let has_flag = |command: &clap::Command, flag| command.get_arguments().any(|arg| arg.get_long() == Some(flag));
    let commands_without_json = list_leaf_commands()
        .into_iter()
        .filter(|(_, command)| !has_flag(command, "format") || !has_flag(command, "json"));
    // These commands print a script or a file, or implement another program's protocol.
    assert_eq!(
        commands_without_json.map(|(full_name, _)| full_name).collect::<Vec<_>>(),
        [
            "setup skill",
            "setup shell",
            "hooks run",
            "completion",
            "agent-hook",
            "mcp",
            "complete-words",
            "delete-trashed-files"
        ]
    );
}

#[test]
fn flag_has_same_short_form_and_value_name_in_all_commands() {
    const EXEMPT_FLAGS: [(&str, &str); 6] = [
        // These flags match those of the tools that the commands replace.
        ("task list", "format"),
        ("session create", "worktree"),
        // These flags use the terms of the thread protocol and of a card's front matter.
        ("thread append", "next"),
        ("thread run", "agent"),
        ("card set", "spike"),
        // This flag takes free text, not the name of a thread's role.
        ("handoff create", "role"),
    ];
    let mut forms: BTreeMap<String, BTreeMap<String, String>> = BTreeMap::new();
    for (full_name, command) in list_leaf_commands() {
        for arg in command.get_arguments() {
            let Some(flag) = arg.get_long().filter(|flag| !EXEMPT_FLAGS.contains(&(&full_name, flag))) else {
                continue;
            };
            let value = arg.get_value_names().filter(|_| arg.get_action().takes_values());
            forms
                .entry(flag.to_owned())
                .or_default()
                .insert(format!("{:?} {value:?}", arg.get_short()), full_name.clone());
        }
    }
    forms.retain(|_, forms| forms.len() > 1);
    assert_eq!(forms, BTreeMap::new());
}

#[test]
fn workstream_is_selected_by_positional_argument_or_flag() {
    let repo = create_default_repo();
    repo.run_internos("workstream create auth").assert_success();
    for command in ["recall", "resolve", "status"] {
        let flag_output = repo.run_internos(&format!("{command} --workstream auth")).assert_success();
        assert_eq!(repo.run_internos(&format!("{command} auth")).assert_success().stdout, flag_output.stdout);
        repo.run_internos(&format!("{command} aut")).assert_exit_code(4);
        repo.run_internos(&format!("{command} auth --thread-id discord:1")).assert_exit_code(2);
    }
}

#[cfg(target_os = "linux")]
fn collect_keys(value: &serde_json::Value) -> Vec<String> {
    let object_keys = value
        .as_object()
        .into_iter()
        .flatten()
        .flat_map(|(key, child)| collect_keys(child).into_iter().chain([key.clone()]));
    object_keys.chain(value.as_array().into_iter().flatten().flat_map(collect_keys)).collect()
}

/// Runs only on Linux, since macOS does not allow non-UTF-8 file names.
#[cfg(target_os = "linux")]
#[test]
fn json_output_has_snake_case_keys_when_path_is_not_utf8() {
    use std::os::unix::ffi::OsStrExt;

    let root = create_default_repo().with_root_dir();
    let repo = root.with_dir(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    std::fs::rename(root.join("repo"), &repo.path).unwrap();
    repo.run_git("worktree add -q side");
    for command in [
        "workstream create auth",
        "workstream list",
        "resolve auth",
        "recall auth",
        "status auth",
        "tidy --workstream auth",
        "init",
        "hooks status",
        "check --staged",
        "worktree list --all",
        "worktree overlap",
        "worktree ledger",
        "decide Yes --why So --workstream auth",
        "checkpoint --workstream auth",
        "task add One",
        "check",
        "registry",
        "project list",
        "claim README.md",
        "doctor",
        "thread new slow",
        "thread append slow --role a --title T --body B --next 'go -> @b'",
        "thread show slow",
        "thread list",
        "board",
        "workstream archive auth",
    ] {
        let output = repo.run_internos(&format!("{command} --json"));
        let result = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{command}: {output}"));
        for key in collect_keys(&result) {
            assert!(key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_'), "{command}: {key}");
            assert!(!["problem", "problems", "remedies", "command"].contains(&key.as_str()), "{command}: {key}");
        }
    }
}
