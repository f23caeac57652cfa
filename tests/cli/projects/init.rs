//! `init`.

use super::create_repo_with_workstream;
use crate::sandbox::{create_in_tree_repo, create_in_tree_sandbox};

#[test]
fn init_lists_written_files_and_is_idempotent() {
    let repo = create_in_tree_repo();
    let output = repo.run_internos("init").assert_success();
    for name in [
        "PROJECT.md",
        "AGENTS.md",
        "TICK.md",
        ".tick",
        ".gitattributes",
        "workstreams/.gitkeep",
        ".git/hooks/pre-commit",
    ] {
        assert!(repo.exists(name) && output.stdout.contains(&format!("Wrote {name}\n")), "{name}\n{}", *output);
    }
    assert!(repo.with_root_dir().exists("share/man/man1/git-internos.1") && output.stdout.contains(" man pages to "));
    assert!(output.stdout.contains("bash-completion/completions/git-internos\n"), "{}", *output);
    repo.commit_all();
    repo.create_dir("src").run_internos("init").assert_success().assert_contains("Nothing to write");
    assert_eq!(repo.run_git("status --porcelain"), "");
}

#[test]
fn init_preserves_existing_files() {
    let repo = create_in_tree_repo();
    let existing_files = ["PROJECT.md", "AGENTS.md", "TICK.md"];
    existing_files.iter().for_each(|name| repo.write(name, "mine"));
    repo.write(".gitattributes", "workstreams/**/JOURNAL.md merge=ours");
    repo.run_internos("init").assert_success().assert_not_contains("AGENTS.md");
    assert_eq!(existing_files.map(|name| repo.read(name)), ["mine"; 3]);
    insta::assert_snapshot!(repo.run_git("check-attr merge workstreams/a/JOURNAL.md workstreams/a/SESSIONS.md SESSIONS.md"), @r"
    workstreams/a/JOURNAL.md: merge: ours
    workstreams/a/SESSIONS.md: merge: union
    SESSIONS.md: merge: unspecified
    ");
}

#[test]
fn init_writes_no_project_files_in_workspace_or_plain_directory() {
    let root = create_in_tree_sandbox();
    root.create_dir("stray").run_internos("init").assert_exit_code(1).assert_contains("git init");
    let workspace = root.init_repo("ws");
    workspace.write("projects/a/PROJECT.md", "");
    workspace.run_internos("init").assert_success().assert_contains("A workspace gets no project files");
    assert!(!workspace.exists("PROJECT.md") && !root.exists("stray/PROJECT.md"));
}

#[test]
fn union_merge_of_logs_preserves_complete_entries() {
    let repo = create_repo_with_workstream();
    repo.run_internos("init").assert_success();
    repo.commit_all();
    repo.run_git("branch other");
    for branch in ["other", "main"] {
        repo.run_git(&format!("switch -q {branch}"));
        repo.run_internos(&format!("decide 'Use {branch}' --why 'it is {branch}' --workstream auth")).assert_success();
        repo.run_internos(&format!("checkpoint -m 'on {branch}' --commit --workstream auth")).assert_success();
    }
    repo.run_git("merge -q --no-edit other");
    let (decisions, sessions) = (repo.read("workstreams/auth/DECISIONS.md"), repo.read("workstreams/auth/SESSIONS.md"));
    for branch in ["other", "main"] {
        let entry =
            format!("— Use {branch}\n\n- decision: Use {branch}\n- status: active\n- rationale: it is {branch}\n");
        assert!(decisions.contains(&entry), "{decisions}");
        assert!(sessions.contains(&format!(" · on {branch}\n")), "{sessions}");
    }
}

#[test]
fn init_warns_and_continues_when_installation_fails() {
    let repo = create_in_tree_repo();
    for blocked_path in ["share", "home/.local"] {
        repo.with_root_dir().write(blocked_path, "a file in the way");
    }
    repo.run_internos("init")
        .assert_success()
        .assert_contains("no man pages were installed")
        .assert_contains("no completions were installed")
        .assert_contains("init` again");
    repo.write("workstreams/auth/MEMORY.md", "line\n".repeat(81));
    repo.run_git("add -A");
    repo.try_run_git("commit -m bloat").assert_exit_code(1).assert_contains("has 81 lines");
}

#[test]
fn init_installs_hooks_in_code_repos() {
    let project = create_in_tree_sandbox().create_dir("project");
    project.write("PROJECT.md", "");
    project.run_internos("init").assert_success().assert_contains("Wrote TICK.md");
    project.init_repo("code/app").run_internos("init").assert_success();
    assert!(project.exists("code/app/.git/hooks/pre-commit") && !project.exists("code/app/PROJECT.md"));
}
