//! The choice of the worktree directory, and the worktrees of earlier choices.

use super::*;
use crate::sandbox::{STATE_HOME, create_default_repo};

const NOTICE: &str = "New worktrees are created in";

fn list_names(repo: &TestEnvironment) -> Vec<String> {
    let rows = repo.run_internos("worktree list --json").assert_success().parse_json();
    rows.as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_bound(worktree: &TestEnvironment, workstream: &str) {
    // Without a branch, only the `dir:` value can bind the worktree.
    worktree.run_git("switch -q --detach");
    worktree.run_internos("resolve").assert_success().assert_contains(&format!("workstreams/{workstream}"));
    worktree.run_git("switch -q -");
}

#[test]
fn create_uses_sibling_directory_when_root_tracks_workspace_manifest() {
    for (name, content, expected_dir) in [
        ("package.json", "{}", "repo.worktrees"),
        ("go.work", "go 1.26\n", "repo.worktrees"),
        ("Cargo.toml", "\u{feff}[workspace.package]\r\nversion = '1'\r\n", "repo.worktrees"),
        ("Cargo.toml", "# [workspace]\n[package]\nname = 'a'\n", "repo/code/.worktrees"),
        ("web/package.json", "{}", "repo/code/.worktrees"),
    ] {
        let repo = create_in_tree_repo();
        repo.commit_file(name, content);
        repo.write("package.json", "{}");
        assert_eq!(repo.create_worktree("w").path, repo.with_root_dir().join(expected_dir).join("w"), "{content}");
    }
}

#[test]
fn create_announces_directory_once_and_keeps_it_when_manifest_is_deleted() {
    let repo = create_default_repo();
    repo.commit_file("package.json", "{}");
    repo.run_internos("init").assert_success();
    assert!(repo.exists("../repo.worktrees/internos-state/PROJECT.md") && !repo.exists("code"));
    repo.run_internos("start auth").assert_success().assert_contains(NOTICE).assert_contains("package.json");
    repo.run_git("rm -q package.json");
    repo.run_internos("worktree create second").assert_success().assert_not_contains(NOTICE);
    assert_bound(&repo.with_dir("../repo.worktrees/auth"), "auth");
    assert!(repo.exists("../repo.worktrees/second/package.json"));
    repo.run_git("config internos.worktreeDir code/.worktrees");
    assert_eq!(repo.create_worktree("third").path, repo.join("code/.worktrees/third"));
    assert_eq!(list_names(&repo).len(), 3);
}

#[test]
fn create_records_nothing_when_it_fails() {
    let repo = create_project();
    repo.commit_file("package.json", "{}");
    repo.run_git("config internos.setupCommand false");
    repo.run_internos("worktree create w").assert_exit_code(1);
    assert!(!repo.exists("../repo.worktrees"));
    repo.run_git("config --unset internos.setupCommand");
    repo.run_internos("worktree create w").assert_success().assert_contains(NOTICE);
}

#[test]
fn nested_worktrees_stay_managed_when_directory_moves() {
    let repo = create_default_repo();
    repo.run_internos("start old").assert_success();
    let (old_worktree, landed_worktree) = (repo.with_dir("code/.worktrees/old"), repo.create_landed_worktree("done"));
    repo.commit_file("package.json", "{}");
    repo.run_internos("worktree create old --branch other").assert_exit_code(1).assert_contains("already exists");
    repo.run_internos("start new").assert_success().assert_contains("repo.worktrees/new");
    assert!(repo.exists(format!("{STATE_HOME}/workstreams/new")));
    assert_eq!(list_names(&repo), ["done", "old", "new"]);
    assert_bound(&old_worktree, "old");
    assert_eq!(repo.run_internos("start old").assert_success().trim_stdout(), old_worktree.as_str());
    repo.run_internos("worktree prune --yes").assert_success();
    assert!(!landed_worktree.exists(""));
    old_worktree.write("notes", "kept");
    repo.run_internos("worktree remove --force old").assert_success();
    repo.run_internos("worktree restore old").assert_success();
    assert_eq!(old_worktree.read("notes"), "kept");
    assert_bound(&old_worktree, "old");
    repo.create_worktree("done");
    repo.run_internos("worktree restore done").assert_exit_code(5).assert_contains("repo.worktrees/done");
}

#[test]
fn copied_repo_gets_own_directory_and_renamed_repo_keeps_its_worktrees() {
    let repo = create_default_repo();
    repo.commit_file("package.json", "{}");
    repo.run_internos("start auth").assert_success();
    repo.run_internos("checkpoint --workstream auth").assert_success();
    let root = repo.with_root_dir();
    root.run_shell("cp -a repo copy; cp -a repo.worktrees snapshot").assert_success();
    let copy = root.with_dir("copy");
    copy.run_internos("start other").assert_success().assert_contains("copy.worktrees/other");
    assert_eq!(list_names(&copy), ["other"]);
    root.run_shell("diff -r repo.worktrees snapshot && mv repo renamed").assert_success();
    let renamed_repo = root.with_dir("renamed");
    renamed_repo.run_internos("worktree repair").assert_success();
    assert_eq!(renamed_repo.create_worktree("next").path, root.join("renamed.worktrees/next"));
    assert_eq!(list_names(&renamed_repo), ["next", "auth"]);
    assert_bound(&root.with_dir("repo.worktrees/auth"), "auth");
}

#[test]
fn sibling_directory_is_unmanaged_when_it_is_not_recorded() {
    let repo = create_project();
    repo.run_git("worktree add -q ../repo.worktrees/theirs");
    repo.create_worktree("w");
    assert_eq!(list_names(&repo), ["w"]);
}

#[test]
fn create_uses_data_directory_when_sibling_cannot_be_written() {
    let repo = create_project();
    repo.commit_file("package.json", "{}");
    let root = repo.with_root_dir();
    root.write("repo.worktrees", "");
    root.write("file", "");
    let blocked_repo = repo.with_env("XDG_DATA_HOME", root.join("file"));
    blocked_repo.run_internos("worktree create w").assert_exit_code(1).assert_contains("internos.worktreeDir");
    assert!(repo.create_worktree("w").path.starts_with(root.join("home/.local/share/internos/worktrees")));
    assert_eq!(list_names(&blocked_repo), ["w"]);
}

#[test]
fn subprojects_get_separate_directories_when_checkout_tracks_manifest() {
    let repo = create_project();
    repo.write("apps/web/PROJECT.md", "# Web\n");
    repo.write("package.json", "{}");
    repo.commit_all();
    let subproject = repo.with_dir("apps/web");
    let worktree = subproject.with_dir(subproject.run_internos("start auth").assert_success().trim_stdout());
    assert_eq!(worktree.path, repo.with_root_dir().join("repo.worktrees/.projects/apps/web/auth"));
    assert_bound(&worktree, "auth");
    repo.create_worktree("w");
    assert_eq!((list_names(&repo), list_names(&subproject)), (vec!["w".to_owned()], vec!["auth".to_owned()]));
}

#[test]
fn global_directory_serves_repos_with_same_name_and_keeps_direct_worktrees() {
    let root = create_in_tree_sandbox();
    let (first_repo, second_repo) = (root.init_repo("a/app"), root.init_repo("b/app"));
    first_repo.run_git("config internos.worktreeDir ../../trees");
    first_repo.run_internos("start old").assert_success();
    first_repo.run_git("config --unset internos.worktreeDir");
    root.run_git(&format!("config --global internos.worktreeDir {}/trees", root.as_str()));
    assert_ne!(first_repo.create_worktree("fix").path, second_repo.create_worktree("fix").path);
    assert_bound(&second_repo.with_dir(second_repo.run_internos("start old").assert_success().trim_stdout()), "old");
    assert_bound(&root.with_dir("trees/old"), "old");
    assert_eq!(list_names(&first_repo), ["fix", "old"]);
    let worktree = second_repo.with_dir(second_repo.run_internos("worktree path old").assert_success().trim_stdout());
    root.run_shell("mv b/app b/renamed && git -C b/renamed internos worktree repair").assert_success();
    assert_bound(&worktree, "old");
}

#[test]
fn project_list_omits_archived_project_when_its_home_is_in_sibling_directory() {
    let root = crate::sandbox::create_default_sandbox();
    let project = root.init_repo("projects/shop");
    project.commit_file("package.json", "{}");
    project.run_internos("init").assert_success();
    root.run_internos("project list").assert_success().assert_contains("shop");
    root.run_internos("project archive shop").assert_success();
    root.run_internos("project list").assert_success().assert_not_contains("shop");
}

#[test]
fn create_selects_own_repo_when_code_repo_ignores_clone() {
    for rule in ["code/", "code/*", "/code/library"] {
        let repo = create_default_repo();
        repo.write(".gitignore", rule);
        repo.write("main.c", "");
        repo.commit_all();
        repo.init_repo("code/library");
        let output = repo.run_internos("start w").assert_success().assert_contains("--repo library");
        assert!(repo.with_dir(output.trim_stdout()).exists("main.c") && repo.exists(STATE_HOME), "{rule}");
        assert!(!repo.create_worktree("second --repo library").exists("main.c"));
    }
}

#[test]
fn create_selects_clone_when_project_repo_ignores_it() {
    let project = create_default_repo();
    project.write(".gitignore", "code/*\n");
    project.write("PROJECT.md", "# Project\n");
    project.write("scripts/deploy", "");
    project.commit_all();
    project.init_repo("code/app").commit_file("main.c", "");
    let output = project.run_internos("worktree create w").assert_success().assert_contains("Using the repository app");
    assert!(project.with_dir(output.trim_stdout()).exists("main.c"));
}

/// A repository with the worktree `s` and an uncommitted next step `LIVE`, both in the sibling directory.
fn create_repo_with_sibling_home() -> TestEnvironment {
    let repo = create_default_repo();
    repo.commit_file("package.json", "{}");
    for command in ["start s", "checkpoint --workstream s --commit", "status s --next LIVE"] {
        repo.run_internos(command).assert_success();
    }
    repo
}

#[test]
fn copy_does_not_adopt_sibling_worktrees_when_original_was_renamed() {
    let root = create_repo_with_sibling_home().with_root_dir();
    root.run_shell("cp -a repo backup; cp -a repo.worktrees snapshot; mv repo renamed").assert_success();
    let (backup, renamed_repo) = (root.with_dir("backup"), root.with_dir("renamed"));
    backup.run_internos("status s").assert_success().assert_contains("LIVE");
    for command in ["status s --next OTHER", "worktree repair", "worktree remove --force s"] {
        backup.run_internos(command).assert_success();
    }
    root.run_shell("diff -r repo.worktrees snapshot").assert_success();
    renamed_repo.run_internos("status s").assert_success().assert_contains("LIVE");
    renamed_repo.run_internos("worktree repair").assert_success();
    assert_eq!(list_names(&renamed_repo), ["s"]);
}

#[test]
fn copy_refuses_shared_home_when_original_was_renamed() {
    let repo = create_default_repo();
    repo.run_git("config internos.worktreeDir ../trees");
    repo.run_internos("start s").assert_success();
    let root = repo.with_root_dir();
    root.run_shell("cp -a repo moved; rm -rf repo").assert_success();
    let moved = root.with_dir("moved");
    moved.run_internos("status s").assert_exit_code(5).assert_contains("git worktree repair");
    moved.run_git("worktree repair");
    moved.run_internos("status s").assert_success();
}

#[test]
fn clone_uses_other_directory_when_previous_repo_owns_sibling() {
    let repo = create_repo_with_sibling_home();
    let root = repo.with_root_dir();
    root.run_shell("cp -a repo.worktrees snapshot; mv repo old").assert_success();
    let mut worktree_paths = std::collections::BTreeSet::new();
    for _ in 0..3 {
        root.run_shell("rm -rf repo; git clone -q old repo").assert_success();
        repo.run_internos("worktree list").assert_success();
        assert!(worktree_paths.insert(repo.create_worktree("w").path));
        assert_eq!(list_names(&repo), ["w"]);
    }
    root.run_shell("diff -r repo.worktrees snapshot").assert_success();
    root.with_dir("old").run_internos("status s").assert_success().assert_contains("LIVE");
}

#[test]
fn manual_worktree_is_unmanaged_when_its_parent_has_sibling_extension() {
    let repo = create_repo_with_sibling_home();
    repo.run_git("worktree add -q ../elsewhere/foo.worktrees/x");
    assert_eq!(list_names(&repo), ["s"]);
}
