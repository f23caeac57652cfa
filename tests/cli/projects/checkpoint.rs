//! `checkpoint` and `decide`.

use super::create_repo_with_workstream;
use crate::sandbox::{TestEnvironment, create_in_tree_sandbox};

fn show_last_commit(repo: &TestEnvironment) -> String {
    repo.run_git("show --name-status --format=%s")
}

#[test]
fn checkpoint_updates_dates_and_appends_session_entry() {
    let workstream_dir = create_repo_with_workstream().with_dir("workstreams/auth");
    workstream_dir.write("BRIEF.md", "thread_id: discord:1\r\ncreated: 2020-01-01\r\n\r\nProse\r\n");
    workstream_dir.write("STATUS.md", "Phase: old\n");
    let output = workstream_dir
        .with_env("CODEX_THREAD_ID", "s1")
        .run_internos("checkpoint -m 'did it' --phase build --json")
        .assert_success()
        .parse_json();
    let today = output["status"]["updated"].as_str().unwrap();
    assert_eq!(workstream_dir.read("STATUS.md"), format!("Phase: build\nUpdated: {today}\n"));
    assert_eq!(
        workstream_dir.read("BRIEF.md"),
        format!("thread_id: discord:1\r\ncreated: 2020-01-01\r\nlast_updated: {today}\r\n\r\nProse\r\n")
    );
    workstream_dir.run_internos("checkpoint").assert_success();
    let log = workstream_dir.read("SESSIONS.md");
    let entries: Vec<_> = log.lines().filter(|line| line.starts_with("20")).map(|line| &line[16..]).collect();
    assert_eq!(entries, [" · s1 · did it", " · Tester"]);
    assert_eq!(workstream_dir.run_git("rev-list --count HEAD"), "2");
}

#[test]
fn checkpoint_commits_only_workstream_and_task_file() {
    let repo = create_repo_with_workstream();
    repo.run_internos("workstream create 'a*'").assert_success();
    repo.write("TICK.md", "tasks\n");
    repo.write("README.md", "staged\n");
    repo.run_git("add README.md");
    repo.write("README.md", "unstaged\n");
    repo.write("workstreams/auth/MEMORY.md", "another workstream\n");
    repo.write(".git/info/exclude", "private\n");
    repo.write("workstreams/a*/private", "");
    repo.run_internos("checkpoint --workstream 'a*' -m '#1 done' --commit")
        .assert_success()
        .assert_contains("git ignores them");
    insta::assert_snapshot!(show_last_commit(&repo), @r"
    chore(internos): a*: #1 done

    A	TICK.md
    A	workstreams/a*/BRIEF.md
    A	workstreams/a*/DECISIONS.md
    A	workstreams/a*/MEMORY.md
    A	workstreams/a*/RESOURCES.md
    A	workstreams/a*/SESSIONS.md
    A	workstreams/a*/STAKEHOLDERS.md
    A	workstreams/a*/STATUS.md
    A	workstreams/a*/docs/.gitkeep
    ");
    assert_eq!(repo.run_git("status --porcelain"), "MM README.md\n M workstreams/auth/MEMORY.md");
    assert_eq!(repo.run_git("show :README.md"), "staged");

    repo.run_git("mv workstreams/auth/RESOURCES.md workstreams/auth/docs/moved.md");
    repo.run_internos("checkpoint --workstream auth --commit").assert_success();
    assert_eq!(repo.run_git("status --porcelain"), "MM README.md");
}

#[test]
fn checkpoint_commits_when_head_is_unborn() {
    let repo = create_in_tree_sandbox().create_dir("repo");
    repo.run_git("init -q");
    repo.run_internos("workstream create auth").assert_success();
    repo.run_internos("checkpoint --workstream auth --commit").assert_success();
    assert_eq!(repo.run_git("status --porcelain"), "");
}

#[test]
fn checkpoint_blocks_commit_only_for_new_size_violations() {
    let workstream_dir = create_repo_with_workstream().with_dir("workstreams/auth");
    workstream_dir.write("MEMORY.md", "line\n".repeat(81));
    workstream_dir
        .run_internos("checkpoint -m kept --commit")
        .assert_exit_code(1)
        .assert_contains("has 81 lines")
        .assert_contains("git internos tidy");
    assert!(workstream_dir.read("SESSIONS.md").ends_with("kept\n"));
    assert_eq!(workstream_dir.run_git("rev-list --count HEAD"), "2");
    workstream_dir.commit_all();
    workstream_dir.run_internos("checkpoint --commit").assert_success().assert_contains("Committed");
}

#[test]
fn checkpoint_leaves_index_unchanged_when_hook_fails() {
    let repo = create_repo_with_workstream();
    repo.write_script(".git/hooks/pre-commit", "#!/bin/sh\necho no way >&2\nexit 1\n");
    repo.run_internos("checkpoint --workstream auth --commit")
        .assert_exit_code(1)
        .assert_contains("no way")
        .assert_contains("saved, but not committed");
    assert_eq!(repo.run_git("status --porcelain"), "?? workstreams/auth/SESSIONS.md");
}

#[test]
fn checkpoint_writes_nothing_when_commit_is_impossible() {
    let repo = create_repo_with_workstream();
    repo.run_git("switch -q --detach");
    repo.run_internos("checkpoint --workstream auth --commit").assert_exit_code(5).assert_contains("detached HEAD");
    repo.run_git("switch -q main");
    repo.run_git("switch -qc side");
    repo.commit_file("side", "");
    repo.run_git("switch -q main");
    repo.run_git("merge -q --no-ff --no-commit side");
    repo.run_internos("checkpoint --workstream auth --commit").assert_exit_code(5).assert_contains("a merge");
    assert!(!repo.exists("workstreams/auth/SESSIONS.md"));
    repo.run_git("merge --abort");
    repo.write(".gitignore", "/workstreams/new/\n");
    repo.run_internos("workstream create new").assert_success();
    repo.run_internos("checkpoint --workstream new --commit").assert_exit_code(1).assert_contains("git ignores");
}

#[test]
fn concurrent_checkpoints_from_worktree_are_all_committed_in_home() {
    let repo = &create_repo_with_workstream();
    repo.run_git("worktree add -q ../tree");
    (0..3).for_each(|index| drop(repo.run_internos(&format!("workstream create w{index}")).assert_success()));
    std::thread::scope(|scope| {
        for index in 0..9 {
            scope.spawn(move || {
                repo.with_dir("../tree")
                    .run_internos(&format!("checkpoint --workstream w{} -m run-{index} --commit", index % 3))
                    .assert_success()
            });
        }
    });
    assert_eq!(repo.run_git("grep run- main").lines().count(), 9);
    assert_eq!(repo.run_git("status --porcelain"), "");
    assert_eq!(repo.run_git("rev-list --count tree"), "2");
}

#[test]
fn decide_appends_without_changing_existing_entries() {
    let workstream_dir = create_repo_with_workstream().with_dir("workstreams/auth");
    workstream_dir.write("DECISIONS.md", "# Ours\r\n- old\r\n");
    workstream_dir.run_internos("decide '' --why x").assert_exit_code(2);
    workstream_dir.run_internos("decide Cookies --why 'no <!-- store' --impact small").assert_success();
    let text = workstream_dir.read("DECISIONS.md");
    assert!(text.starts_with("# Ours\r\n- old\r\n\r\n## 20"), "{text}");
    assert!(text.ends_with("- rationale: no <\\!-- store\r\n- impact: small\r\n"), "{text}");
}

#[test]
fn commit_succeeds_when_only_index_differs_from_head() {
    let repo = create_repo_with_workstream();
    repo.run_shell("git internos task add One; git internos task done 1").assert_success();
    repo.commit_all();
    let tasks = repo.read("TICK.md");
    repo.write("TICK.md", "earlier\n");
    repo.run_git("add TICK.md");
    repo.write("TICK.md", tasks);
    repo.run_internos("task done 1 --commit").assert_success();
    assert_eq!(repo.run_git("status --porcelain"), "");
}

#[test]
fn checkpoint_logs_once_when_retried_after_failed_commit() {
    let workstream_dir = create_repo_with_workstream().with_dir("workstreams/auth");
    let count_entries = || workstream_dir.read("SESSIONS.md").matches(" · Tester · a · b\n").count();
    let checkpoint = || workstream_dir.run_internos("checkpoint -m 'a · b' --commit");
    workstream_dir.run_internos("checkpoint 'a · b'").assert_exit_code(2).assert_contains("with -m");
    workstream_dir.write("MEMORY.md", "line\n".repeat(81));
    checkpoint().assert_exit_code(1);
    workstream_dir.write("MEMORY.md", "");
    workstream_dir.write_script("../../.git/hooks/pre-commit", "#!/bin/sh\nexit 1\n");
    workstream_dir.run_internos("checkpoint --session other -m between").assert_success();
    checkpoint().assert_exit_code(1);
    workstream_dir.run_shell("rm ../../.git/hooks/pre-commit").assert_success();
    checkpoint().assert_success().assert_contains("Committed");
    assert_eq!(count_entries(), 1);
    checkpoint().assert_success().assert_contains("Committed");
    assert_eq!(count_entries(), 2);
    workstream_dir.write("SESSIONS.md", workstream_dir.read("SESSIONS.md") + "2020-01-01 10:00 · Tester · a · b\n");
    checkpoint().assert_success();
    assert_eq!(count_entries(), 4);
}

#[test]
fn checkpoint_commit_is_blocked_only_by_other_agents_claim_in_home() {
    let home = create_repo_with_workstream();
    home.run_internos("hooks install").assert_success();
    let worktree = home.with_dir(home.run_internos("start auth").assert_success().trim_stdout());
    let with_agent =
        |cwd: &TestEnvironment, name| cwd.with_env("INTERN_SESSION_ID", name).with_env("INTERNOS_AGENT", name);
    let (first_agent, second_agent) = (with_agent(&worktree, "al"), with_agent(&home, "bo"));
    first_agent.run_internos("claim workstreams/auth/STATUS.md").assert_success();
    second_agent.run_internos("claim TICK.md").assert_success();
    first_agent.run_internos("checkpoint --phase p --commit").assert_success().assert_contains("Committed");
    first_agent.run_internos("task add More --commit").assert_success();
    second_agent
        .run_internos("checkpoint --workstream auth --phase q --commit")
        .assert_success()
        .assert_contains("Committed");
    // The claims are still enforced for a direct `git commit`.
    home.run_shell("echo >>TICK.md").assert_success();
    with_agent(&home, "al").try_run_git("commit -qam edit").assert_exit_code(1).assert_contains("claimed by bo");

    second_agent.run_internos("claim workstreams/auth/MEMORY.md").assert_success();
    home.write("workstreams/auth/MEMORY.md", "half a thou");
    first_agent.run_internos("checkpoint -m last --commit").assert_exit_code(1).assert_contains("claimed by bo");
    second_agent.run_internos("checkpoint --workstream auth --commit").assert_success().assert_contains("Committed");
}
