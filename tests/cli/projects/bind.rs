//! `workstream bind`.

use super::create_repo_with_workstream;

#[test]
fn bind_replaces_chat_thread_and_preserves_path_id() {
    let repo = create_repo_with_workstream();
    let run_bind = |args: &str| repo.run_internos(&format!("workstream bind auth --thread-id {args}"));
    run_bind("discord:1").assert_success().assert_not_contains("replacing");
    run_bind("discord:2").assert_success().assert_contains("replacing discord:1");
    run_bind("devin:x").assert_success();
    run_bind("slack:C/1 --also").assert_success();
    let original_brief = repo.read("workstreams/auth/BRIEF.md");
    run_bind("'discord:3 # x'").assert_exit_code(2);
    let ids = run_bind("discord:2 --json").assert_success().parse_json()["thread_ids"].to_string();
    assert_eq!(ids, r#"["discord:2","slack:C/1","devin:x","claude-code:projects/repo/workstreams/auth"]"#);
    assert_eq!(repo.read("workstreams/auth/BRIEF.md"), original_brief);
    repo.run_internos("workstream create other --thread-id discord:1").assert_success();
    run_bind("discord:1").assert_exit_code(5).assert_contains("workstreams/other");
}

#[test]
fn bind_declares_worktree_or_branch_in_one_workstream_only() {
    let repo = create_repo_with_workstream();
    repo.run_internos("workstream create other").assert_success();
    repo.run_git("worktree add -q --detach '../far away'");
    repo.run_git("worktree add -q code/.worktrees/near");
    repo.run_git("switch -qc topic");
    repo.with_dir("../far away").run_internos("workstream bind auth").assert_success();
    repo.run_internos("workstream bind auth --worktree near").assert_success();
    repo.run_internos("workstream bind auth --worktree nea").assert_exit_code(4);
    repo.run_internos("workstream bind auth").assert_success().assert_contains("the branch topic");
    let brief = repo.read("workstreams/auth/BRIEF.md");
    assert!(brief.contains("\n  dir: code/.worktrees/near\n"), "{brief}");
    for cwd in [repo.with_dir("../far away"), repo.with_dir("code/.worktrees/near"), repo.clone()] {
        assert_eq!(
            cwd.run_internos("resolve").assert_success().trim_stdout(),
            repo.with_dir("workstreams/auth").as_str()
        );
        cwd.run_internos("workstream bind auth").assert_success();
        cwd.run_internos("workstream bind other").assert_exit_code(5).assert_contains("already bound to `auth`");
    }
    assert_eq!(repo.read("workstreams/auth/BRIEF.md"), brief);
}

#[test]
fn workstream_is_not_recreated_when_missing_from_home_branch() {
    let repo = create_repo_with_workstream();
    repo.run_git("worktree add -q ../tree");
    let worktree = repo.with_dir("../tree");
    worktree.run_internos("workstream bind auth").assert_success();
    repo.commit_all();
    repo.run_git("switch -qc old HEAD~2");
    for command in ["status --phase x", "checkpoint", "workstream create auth"] {
        worktree.run_internos(command).assert_exit_code(4).assert_contains("is on `old`, which lacks it");
    }
    assert!(!repo.exists("workstreams"));
}
