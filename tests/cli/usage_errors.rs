//! Common usage errors on the command line.

use crate::sandbox::create_default_repo;

#[test]
fn unknown_command_suggests_synonym_or_nested_command() {
    let repo = create_default_repo();
    for (args, suggestion) in [
        ("worktree add z", "exists: 'create'"),
        ("worktree rm z", "exists: 'remove'"),
        ("land x", "exists: 'worktree land'"),
        ("prune", "exists: 'worktree prune'"),
        ("done 1", "exists: 'task done'"),
        ("task create", "exists: 'add'"),
        ("task agent ls", "exists: 'list'"),
        ("workstream new", "exists: 'create'"),
        ("thread create", "exists: 'new'"),
        ("card add", "exists: 'create'"),
        ("mail", "exists: 'inbox'"),
        ("unclaim a", "exists: 'release'"),
        ("recal", "'recall'"),
        ("worktree prune q", "worktree remove NAME"),
        ("worktree prune --force", "`--yes` removes"),
        ("--project . claims", "git -C DIR internos claims"),
    ] {
        repo.run_internos(args)
            .assert_exit_code(2)
            .assert_contains(suggestion)
            .assert_not_contains(": 'land'")
            .assert_not_contains("--format");
    }
}

#[test]
fn shared_options_are_accepted_before_subcommand() {
    let repo = create_default_repo();
    assert_eq!(repo.run_internos("--json worktree create q").assert_success().parse_json()["name"], "q");
    let sandbox = repo.with_root_dir();
    assert_eq!(
        sandbox.run_internos("--project repo --format=json worktree path q").assert_success().parse_json()["name"],
        "q"
    );
    repo.run_internos("init").assert_success();
    assert_eq!(sandbox.run_internos("--project repo --json check").assert_success().parse_json()["projects"], 1);
    sandbox.run_internos("--project repo --json --json").assert_exit_code(2);
    sandbox.run_internos("--json nonsense").assert_exit_code(2);
}

#[test]
fn worktree_path_resolves_name_path_and_branch() {
    let repo = create_default_repo();
    let path = repo.run_internos("worktree create q").assert_success().trim_stdout().to_owned();
    for name in ["q/", "code/.worktrees/q", "./code/.worktrees/q/", "feat/q"] {
        assert_eq!(repo.run_internos(&format!("worktree path {name}")).assert_success().trim_stdout(), path);
    }
    assert_eq!(repo.with_dir(&path).run_internos("worktree path .").assert_success().trim_stdout(), path);
    for name in ["Q", "''", ".", "feat", "other/q"] {
        repo.run_internos(&format!("worktree path {name}")).assert_exit_code(4);
    }
    repo.run_internos("worktree remove feat/q").assert_success().assert_contains("Removed q");
    let start_output = repo.run_internos("start 認証").assert_success();
    assert_eq!(repo.run_internos("worktree path 認証").assert_success().trim_stdout(), start_output.trim_stdout());
}

#[test]
fn short_help_groups_commands_and_omits_internal_ones() {
    let help = create_default_repo().run_internos("-h").assert_success().stdout.clone();
    let is_listed = |name: &str| help.contains(&format!("\n  {name} "));
    let command_tree = git_internos::cli::build_command_tree();
    let names = command_tree.get_subcommands().map(clap::Command::get_name);
    assert_eq!(
        Vec::from_iter(names.filter(|name| !is_listed(name))),
        ["agent-hook", "mcp", "complete-words", "delete-trashed-files"]
    );
    assert_eq!(help.lines().find(|line| line.ends_with(':')), Some("Daily work:"));
    assert!(help.lines().all(|line| line.chars().count() <= 100), "{help}");
}
