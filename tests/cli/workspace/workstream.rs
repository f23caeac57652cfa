//! `workstream create`, `status` and `resolve`.

use crate::sandbox::create_in_tree_repo;

#[test]
fn workstream_create_prints_opening_message() {
    let repo = create_in_tree_repo();
    insta::assert_snapshot!(repo.run_internos("workstream create auth --thread-id discord:42 --goal 'Fix login'"), @r"
    Workstream auth of repo starts in this thread.
    Goal: Fix login
    Owner: Tester
    Agents load its context with: git internos recall --thread-id discord:42
    --- stderr
    Created $ROOT/repo/workstreams/auth
    hint: `git internos start auth` creates its worktree and task
    --- exit 0
    ");
}

#[test]
fn workstream_create_writes_nothing_when_input_is_invalid() {
    let repo = create_in_tree_repo();
    for args in ["../up", ".hidden", "archived", "a --thread-id 42", "a --thread-id 'discord:1 # x'", "a --goal 'x\ny'"]
    {
        repo.run_internos(&format!("workstream create {args}")).assert_exit_code(2);
    }
    assert_eq!(repo.run_git("status --porcelain"), "");
    repo.run_internos("workstream create a").assert_success();
    repo.write("workstreams/a/MEMORY.md", "mine\n");
    repo.run_internos("workstream create a").assert_exit_code(1).assert_contains("already exists");
    assert_eq!(repo.read("workstreams/a/MEMORY.md"), "mine\n");
}

#[test]
fn workstream_create_escapes_binding_fields_in_goal() {
    let repo = create_in_tree_repo();
    repo.run_internos("workstream create a --goal 'branch: main'").assert_success();
    repo.run_internos("workstream create b --goal 'thread_id_x: discord:7'").assert_success();
    repo.run_internos("resolve").assert_exit_code(4);
    repo.run_internos("resolve --thread-id discord:7").assert_exit_code(4);
}

#[test]
fn status_preserves_existing_field_style() {
    let repo = create_in_tree_repo();
    let workstream_dir = repo.create_dir("workstreams/auth");
    let cases = [
        ("- **Phase:** old\r\n", "- **Phase:** build\r\n- **Next:** test\r\n"),
        ("## Current phase\n\nold\n\n## Next\n\n- old\n", "## Current phase\n\nbuild\n\n## Next\n\n- test\n"),
        ("---\nphase: old\nnext_action: \"old\"\n---\n", "---\nphase: build\nnext_action: test\n---\n"),
    ];
    for (old_text, new_text) in cases {
        workstream_dir.write("STATUS.md", old_text);
        let output =
            workstream_dir.run_internos("status --phase build --next test --json").assert_success().parse_json();
        assert_eq!((&output["phase"], &output["next"]), (&"build".into(), &"test".into()));
        assert_eq!(workstream_dir.read("STATUS.md"), new_text);
    }
}

#[test]
fn concurrent_status_updates_are_all_applied() {
    let repo = create_in_tree_repo();
    repo.run_internos("workstream create auth").assert_success();
    let workstream_dir = &repo.with_dir("workstreams/auth");
    let keys = ["phase", "next", "owner", "blockers"];
    std::thread::scope(|scope| {
        for key in keys {
            scope.spawn(move || workstream_dir.run_internos(&format!("status --{key} new-{key}")).assert_success());
        }
    });
    let output = workstream_dir.run_internos("status --json").assert_success().parse_json();
    assert_eq!(keys.map(|key| output[key].as_str().unwrap().to_owned()), keys.map(|key| format!("new-{key}")));
}

#[test]
fn field_update_preserves_notes_below_date_or_id() {
    let workstream_dir = create_in_tree_repo().create_dir("workstreams/auth");
    workstream_dir.write("STATUS.md", "Next:\n- one\n- two\nUpdated:\n- a note\n");
    workstream_dir.write("BRIEF.md", "thread_id: discord:1\n  (the old channel)\nlast_updated:\n- a note\n");
    workstream_dir.run_internos("resolve --thread-id discord:1").assert_success();
    workstream_dir.run_internos("workstream bind --thread-id discord:2").assert_success();
    let today =
        workstream_dir.run_internos("checkpoint --next three --json").assert_success().parse_json()["status"]["updated"].take();
    let today = today.as_str().unwrap();
    assert_eq!(workstream_dir.read("STATUS.md"), format!("Next: three\nUpdated: {today}\n- a note\n"));
    assert_eq!(
        workstream_dir.read("BRIEF.md"),
        format!("thread_id: discord:2\n  (the old channel)\nlast_updated: {today}\n- a note\n")
    );
}

#[test]
fn end_hook_logs_session_only_when_directory_has_workstream_files() {
    let repo = create_in_tree_repo();
    repo.commit_file("workstreams/api/mod.rs", "");
    repo.write("workstreams/auth/STATUS.md", "Phase: build\n");
    for (name, is_logged) in [("api", false), ("auth", true)] {
        let payload = serde_json::json!({"session_id": name, "cwd": repo.join("workstreams").join(name)}).to_string();
        repo.run_with_input("git-internos", ["agent-hook", "claude", "end"], payload).assert_success();
        assert_eq!(repo.exists(format!("workstreams/{name}/SESSIONS.md")), is_logged, "{name}");
    }
}
