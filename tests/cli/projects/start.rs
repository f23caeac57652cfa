//! `start`.

use crate::sandbox::{TestEnvironment, create_in_tree_repo, create_in_tree_sandbox};

#[track_caller]
fn run_start(cwd: &TestEnvironment, args: &str) -> TestEnvironment {
    cwd.with_dir(cwd.run_internos(&format!("start {args}")).assert_success().trim_stdout())
}

#[test]
fn start_creates_workstream_worktree_and_task_then_resumes() {
    let repo = create_in_tree_repo();
    let worktree = run_start(&repo, "auth --goal 'Fix login' --thread-id discord:42");
    assert_eq!(worktree.path, repo.join("code/.worktrees/auth"));
    assert_eq!(worktree.run_git("branch --show-current"), "feat/auth");
    assert_eq!(worktree.run_internos("resolve --json").assert_success().parse_json()["thread_id"], "discord:42");
    repo.commit_all();
    let second_output = worktree.run_internos("start auth --json").assert_success().parse_json();
    assert_eq!(second_output["path"], worktree.as_str());
    let task =
        ["id", "title", "status", "claimed_by", "tags"].map(|key| second_output["task"][key].to_string()).join(" ");
    assert_eq!(task, r#""TASK-001" "Fix login" "in_progress" "@tester" ["auth"]"#);
    repo.run_internos("start auth --agent @other").assert_success().assert_contains("claimed by @tester");
    assert_eq!(repo.run_git("status --porcelain"), "");
}

#[test]
fn start_reports_no_daemon_when_name_is_missing() {
    create_in_tree_repo().run_internos("start").assert_exit_code(2).assert_contains("no daemon to start");
}

#[test]
fn start_reuses_existing_workstream_worktree_and_branch() {
    let repo = create_in_tree_repo();
    repo.create_dir("workstreams/hand made");
    repo.run_git("worktree add -q code/.worktrees/hand-made");
    assert_eq!(
        run_start(&repo, "'hand made'").run_internos("resolve --json").assert_success().parse_json()["thread_id"],
        "claude-code:projects/repo/workstreams/hand made"
    );
    repo.run_internos("start hand-made").assert_exit_code(5).assert_contains("already bound to `hand made`");
    assert!(!repo.exists("workstreams/hand-made"));
    assert_ne!(run_start(&repo, "認証").path, run_start(&repo, "検索").path);

    repo.run_internos("workstream create auth --goal 'Fix login'").assert_success();
    repo.run_internos("worktree create login --workstream auth --branch fix/login").assert_success();
    let login_worktree = run_start(&repo, "auth");
    assert_eq!(login_worktree.path, repo.join("code/.worktrees/login"));
    assert!(repo.read("TICK.md").contains("· Fix login\n"));
    let commit_id = login_worktree.commit_file("work", "");
    repo.commit_all();
    repo.run_git("clone -q . ../clone");
    let clone_worktree = run_start(&repo.with_dir("../clone"), "auth");
    assert!(clone_worktree.path.ends_with("clone/code/.worktrees/login"));
    assert_eq!(clone_worktree.run_git("rev-parse HEAD"), commit_id);
}

#[test]
fn start_rolls_back_unmodified_workstream_on_failure() {
    let repo = create_in_tree_repo();
    repo.run_internos("start auth --base nowhere").assert_exit_code(1);
    repo.run_internos("start auth --repo nowhere").assert_exit_code(1);
    repo.run_git("config internos.setupCommand false");
    repo.run_internos("start auth").assert_exit_code(1);
    assert!(!repo.exists("workstreams") && !repo.exists("TICK.md"));
    repo.run_git("config internos.setupCommand 'echo mine >>\"$INTERNOS_PRIMARY/workstreams/auth/MEMORY.md\"; false'");
    repo.run_internos("start auth").assert_exit_code(1);
    assert!(repo.read("workstreams/auth/MEMORY.md").ends_with("mine\n"));
}

#[test]
fn start_creates_one_worktree_per_code_repo() {
    let project = create_in_tree_sandbox().create_dir("project");
    project.write("PROJECT.md", "");
    project.write("TICK.md", "Deployment notes\n");
    project
        .run_internos("start plan")
        .assert_success()
        .assert_contains("no task was claimed")
        .assert_contains("workstreams/plan\n");
    assert_eq!(project.read("TICK.md"), "Deployment notes\n");
    project.init_repo("code/api");
    project.init_repo("code/web");
    project.run_internos("start auth").assert_exit_code(5).assert_contains("--repo: api, web");
    assert!(!project.exists("workstreams/auth"));
    let worktree_paths =
        ["api", "web", "api", "web"].map(|repo| run_start(&project, &format!("auth --repo {repo}")).path);
    assert_eq!(
        worktree_paths,
        ["auth", "auth-web", "auth", "auth-web"].map(|name| project.join("code/.worktrees").join(name))
    );
    assert_eq!(run_start(&project, "auth").path, worktree_paths[0]);
}

#[test]
fn concurrent_starts_return_same_worktree() {
    let repo = &create_in_tree_repo();
    std::thread::scope(|scope| {
        for name in ["a", "b", "a", "b", "a", "b"] {
            scope.spawn(move || assert_eq!(run_start(repo, name).path, repo.join("code/.worktrees").join(name)));
        }
    });
    assert_eq!(repo.read("TICK.md").matches("### TASK").count(), 2);
}

#[test]
fn start_refuses_when_workstream_is_archived_or_on_other_branch() {
    let repo = create_in_tree_repo();
    run_start(&repo, "auth");
    repo.commit_all();
    repo.run_git("switch -qc old HEAD~");
    repo.run_internos("start auth").assert_exit_code(4).assert_contains("lacks it");
    repo.create_dir("workstreams/archived/done");
    repo.run_internos("start done").assert_exit_code(4).assert_contains("is archived");
    assert!(!repo.exists("workstreams/auth") && !repo.exists("workstreams/done"));
}

#[test]
fn prune_preserves_state_branch_worktree() {
    let repo = create_in_tree_repo();
    repo.run_internos("init --state-branch state").assert_success();
    run_start(&repo, "auth").run_internos("checkpoint --commit").assert_success();
    repo.run_internos("start state").assert_exit_code(1);
    repo.run_git("worktree unlock code/.worktrees/state");
    repo.run_git("merge -q --allow-unrelated-histories --no-edit state");
    repo.run_internos("worktree prune --yes --all").assert_success();
    assert!(repo.exists("code/.worktrees/state/workstreams/auth/BRIEF.md"));
}

#[test]
fn start_reports_next_step_and_trash_entry_when_resuming() {
    let repo = create_in_tree_repo();
    let auth_worktree = run_start(&repo, "auth");
    auth_worktree.run_internos("status --next 'write the test'").assert_success();
    repo.run_internos("start auth")
        .assert_success()
        .assert_contains("Next: write the test")
        .assert_not_contains("trash");
    auth_worktree.write("notes.txt", "mine\n");
    repo.run_internos("worktree remove auth --force").assert_success();
    let second_output = repo
        .run_internos("start auth")
        .assert_success()
        .assert_contains("the trash contains 1 file of the removed worktree auth");
    let hint = second_output.stderr.lines().find(|line| line.contains("to restore that worktree")).unwrap();
    for command in hint.split('`').skip(1).step_by(2) {
        repo.run_shell(command).assert_success();
    }
    assert_eq!(auth_worktree.read("notes.txt"), "mine\n");
}

#[test]
fn start_derives_distinct_worktree_name_from_any_name() {
    let repo = create_in_tree_repo();
    let start_and_get_worktree = |name: &str| {
        let path = repo.run("git-internos", ["start", name]).assert_success().trim_stdout().to_owned();
        path.rsplit('/').next().unwrap().to_owned()
    };
    assert_eq!(
        ["v1.2", "Fix Login", "a..b", "x.lock"].map(start_and_get_worktree),
        ["v1.2", "fix-login", "a-b", "x-lock"]
    );
    let long_prefix = "word ".repeat(18);
    let distinct_names = ["語", "鍵", "!!", "café", "cafè", &format!("{long_prefix}a"), &format!("{long_prefix}b")]
        .map(start_and_get_worktree);
    assert_eq!(std::collections::BTreeSet::from(distinct_names).len(), 7);
}

#[test]
fn start_leaves_tasks_unchanged_when_resuming() {
    let repo = create_in_tree_repo();
    let agent = repo.with_env("INTERNOS_AGENT", "a");
    run_start(&agent, "x --goal G");
    repo.run_internos("task add later -t x").assert_success();
    let assert_tasks_unchanged = |cwd: &TestEnvironment, expected_text: &str| {
        let tasks_before = repo.read("TICK.md");
        cwd.run_internos("start x --goal G")
            .assert_success()
            .assert_contains(expected_text)
            .assert_not_contains("--goal");
        assert_eq!(repo.read("TICK.md"), tasks_before);
    };
    assert_tasks_unchanged(&repo, "TASK-002 is unclaimed");
    agent.run_internos("task done 1").assert_success();
    assert_tasks_unchanged(&agent, "`git internos task claim TASK-002`");
    agent.run_internos("task done 2").assert_success();
    assert_tasks_unchanged(&agent, "TASK-002 is done");
    repo.run_internos("worktree remove x").assert_success();
    assert_tasks_unchanged(&agent, "TASK-002 is done");

    repo.run_shell("git internos workstream create y; git internos worktree create y --workstream y").assert_success();
    repo.run_internos("task add planned -t y").assert_success();
    agent.run_internos("start y").assert_success().assert_contains("TASK-003 is claimed by @a");
}

#[test]
fn start_opens_mailbox_without_assigning_name_to_launcher() {
    let repo = create_in_tree_repo();
    run_start(&repo, "mine");
    run_start(&repo.with_env("INTERNOS_AGENT", "Al"), "x");
    run_start(&repo, "y --agent @bo");
    repo.run_internos("send --as c tester hi").assert_exit_code(4);
    for name in ["Al", "bo"] {
        repo.run_internos(&format!("send --as c {name} hi")).assert_success();
        let agent_session = repo.with_env("CLAUDE_CODE_SESSION_ID", name).with_env("INTERNOS_AGENT", name);
        assert_eq!(agent_session.run_internos("inbox").assert_success().parse_json()["messages"][0]["body"], "hi");
        run_start(&agent_session, "x");
        repo.run_internos(&format!("inbox --as {name}")).assert_exit_code(5);
    }
}

#[test]
fn start_reports_conflicting_branch_or_worktree_binding() {
    let repo = create_in_tree_repo();
    run_start(&repo, "x --goal G");
    repo.run_internos("start x --branch other")
        .assert_exit_code(5)
        .assert_contains("is not on other")
        .assert_contains("--workstream x --branch other");
    repo.run_internos("worktree create extra --workstream x --branch other").assert_success();
    for args in ["extra", "Extra --branch third"] {
        repo.run_internos(&format!("start {args}"))
            .assert_exit_code(5)
            .assert_contains("`git internos start x`")
            .assert_not_contains("delete");
    }
}

#[test]
fn start_warns_when_clone_lacks_hooks() {
    let repo = create_in_tree_repo();
    repo.run_internos("init").assert_success();
    repo.commit_all();
    repo.run_internos("start x").assert_success().assert_not_contains("hooks install");
    repo.run_git("clone -q . ../clone");
    let clone = repo.with_dir("../clone");
    clone.run_internos("start y").assert_success().assert_contains("run `git internos hooks install`");
    assert_eq!(clone.run_git("status --porcelain -- .tick"), "");
    clone.run_internos("hooks install").assert_success();
    clone.run_internos("start z").assert_success().assert_not_contains("hooks install");
}

#[test]
fn start_hint_repairs_worktree_when_repo_was_moved() {
    let repo = create_in_tree_repo();
    run_start(&repo, "x").write("unsaved", "mine");
    repo.with_root_dir().run_shell("mv repo moved").assert_success();
    let moved_repo = repo.with_root_dir().with_dir("moved");
    let output = moved_repo.run_internos("start x").assert_exit_code(5).assert_not_contains("move it away");
    moved_repo.run_shell(output.stderr.split('`').nth(1).unwrap()).assert_success();
    assert_eq!(run_start(&moved_repo, "x").read("unsaved"), "mine");
}

#[test]
fn start_adds_task_when_only_done_task_has_workstream_tag() {
    let repo = create_in_tree_repo();
    repo.run_shell("git internos task add Old -t docs && git internos task done 1").assert_success();
    repo.run_internos("start docs --goal 'Write the manual'")
        .assert_success()
        .assert_contains("TASK-002 is claimed by @tester: Write the manual");
}

#[test]
fn start_preserves_agent_name_in_code_repo() {
    for launcher in [None, Some("shell")] {
        let project = create_in_tree_sandbox().create_dir("project");
        project.write("PROJECT.md", "");
        project.init_repo("code/app");
        let agent = project.with_env("CLAUDE_CODE_SESSION_ID", "s");
        agent.run_internos("register Api").assert_success();
        let worktree = match launcher {
            None => run_start(&agent, "x"),
            Some(id) => {
                let shell = project.with_env("INTERN_SESSION_ID", id).with_env("INTERNOS_AGENT", "Api");
                let worktree = agent.with_dir(run_start(&shell, "x").path);
                agent.run_internos(&format!("claim {}/a.rs", worktree.as_str())).assert_success();
                worktree
            }
        };
        worktree.run_internos("task release 1").assert_success();
        assert_eq!(worktree.run_internos("register").assert_success().parse_json()["name"], "Api");
    }
}

#[test]
fn start_lists_agent_as_quiet_until_first_command() {
    let repo = create_in_tree_repo();
    run_start(&repo, "y --agent bo");
    let agent = &repo.run_internos("ls").assert_success().parse_json()["agents"][0];
    assert_eq!([&agent["state"], &agent["state_detail"]], ["quiet", "has not run a command yet"]);
}

#[test]
fn start_updates_goal_and_owner_of_existing_workstream() {
    let repo = create_in_tree_repo();
    run_start(&repo, "x --goal First");
    let directory = repo.with_dir(repo.run_internos("resolve --workstream x").assert_success().trim_stdout());
    let original_brief = directory.read("BRIEF.md");
    repo.run_internos("start x --goal Second --owner Team").assert_success().assert_contains("it was: First");
    assert_eq!(directory.read("BRIEF.md"), original_brief.replace("First", "Second").replace("Tester", "Team"));
    let header = &original_brief[..original_brief.find("## Objective").unwrap()];
    for (body_before, body_after) in [
        ("## Objective\n\nTBD <!-- note -->\n", "## Objective\n\nNew <!-- note -->\n"),
        ("## Objective\n\nline one\nline two\n", "## Objective\n\nNew\n\nline one\nline two\n"),
        ("## Objective\n- item\n", "## Objective\n\nNew\n\n- item\n"),
        ("## Scope\n", "## Scope\n\n## Objective\n\nNew\n"),
    ] {
        for ending in ["\n", "\r\n"] {
            let format_brief = |body: &str| format!("{header}{body}").replace('\n', ending);
            directory.write("BRIEF.md", format_brief(body_before));
            repo.run_internos("start x --goal New")
                .assert_success()
                .assert_contains("Set the objective")
                .assert_not_contains("it was");
            repo.run_internos("start x --goal New").assert_success().assert_not_contains("Set the objective");
            assert_eq!(directory.read("BRIEF.md"), format_brief(body_after));
        }
    }
}
