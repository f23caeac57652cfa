use serde_json::json;

use super::{HarnessSession, as_other_agent};
use crate::sandbox::create_default_repo;

#[test]
fn worktree_create_hook_creates_managed_worktree() {
    let repo = create_default_repo();
    repo.run_internos("setup claude").assert_success();
    let session = HarnessSession::new(&repo, "claude", "a");
    let run_create_hook =
        |payload| session.run_hook("worktree-create", payload).assert_success().trim_stdout().to_owned();
    let path = run_create_hook(json!({ "name": "bold-fox" }));
    assert_eq!(repo.with_dir("code/.worktrees/bold-fox").as_str(), path);
    assert!(repo.with_dir(&path).exists(".mcp.json"));
    assert_eq!(repo.with_dir(&path).run_git("status --porcelain") + &repo.run_git("status --porcelain"), "");
    assert_eq!(run_create_hook(json!({ "worktree_name": "bold-fox" })), path);
    let sanitized_paths =
        ["Fix/Login", "fix/login", "../..", "語"].map(|name| run_create_hook(json!({ "name": name })));
    assert!(
        sanitized_paths[0] != sanitized_paths[1]
            && sanitized_paths
                .iter()
                .all(|path| repo.with_dir(path).path.parent() == Some(&repo.join("code/.worktrees")))
    );
    assert_eq!(
        session
            .run_hook("worktree-create", json!({}))
            .assert_exit_code(1)
            .assert_contains("missing field `name`")
            .stdout,
        ""
    );
}

#[test]
fn worktree_remove_hook_refuses_when_dirty_or_in_use() {
    let repo = create_default_repo();
    let worktree = repo.with_dir(repo.run_internos("worktree create fox").assert_success().trim_stdout());
    let session = HarnessSession::new(&worktree, "claude", "a");
    session.start();
    session.run_command("claim a.rs");
    let run_remove_hook = || session.run_hook("worktree-remove", json!({ "worktree_path": worktree.as_str() }));
    worktree.write("unsaved.txt", "work");
    run_remove_hook().assert_exit_code(1).assert_contains("unsaved.txt");
    worktree.commit_all();
    as_other_agent(&worktree).run_internos("register").assert_success();
    run_remove_hook().assert_exit_code(1).assert_contains("the agent other");
    repo.run_internos("doctor").assert_success().assert_not_contains("agent hooks");
    as_other_agent(&repo).run_internos("register").assert_success();
    run_remove_hook().assert_success();
    assert!(!worktree.exists(""));
    assert_eq!(repo.run_git("show feat/fox:unsaved.txt"), "work");
    session.get_hook_message("end", json!({}));
    session.run_hook("worktree-remove", json!({ "worktree_path": repo.as_str() })).assert_exit_code(1);
    assert!(repo.exists("README.md"));
}

#[test]
fn start_hook_reports_current_overlaps() {
    let repo = create_default_repo();
    let [first_worktree, second_worktree] = ["one", "two"]
        .map(|name| repo.with_dir(repo.run_internos(&format!("start {name}")).assert_success().trim_stdout()));
    first_worktree.write("README.md", "one\n");
    second_worktree.write("README.md", "two\n");
    let start = || HarnessSession::new(&first_worktree, "claude", "a").get_hook_message("start", json!({}));
    assert!(start().contains("conflicts with two in README.md"));
    second_worktree.run_git("checkout README.md");
    assert!(!start().contains("Overlaps"));
}
