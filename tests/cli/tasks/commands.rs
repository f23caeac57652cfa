use serde_json::json;

use super::{NATIVE, create_task_repo, diff_lines, list_task_ids, redact_timestamps, show_task};
use crate::sandbox::create_in_tree_repo;

#[test]
fn add_creates_file_in_tick_format() {
    let repo = create_in_tree_repo();
    repo.run_internos("task list").assert_success().assert_contains("no tasks yet");
    repo.run_internos("task claim TASK-001").assert_exit_code(4);
    assert!(!repo.exists("TICK.md") && !repo.exists(".tick"));
    repo.run_internos(
        "task add 'Price it' -p high -t 'basket, 2026' -a @bot -d 'Net.\n\nThen tax.' --estimated-hours 2.5",
    )
    .assert_success()
    .assert_contains("TASK-001 added");
    repo.run_internos("task agent register @bot -t bot -r engineer,docs").assert_success();
    repo.run_internos("task agent register BOT").assert_exit_code(1).assert_contains("already registered");
    insta::assert_snapshot!(redact_timestamps(&repo.read("TICK.md")), @r#"
    ---
    project: repo
    schema_version: "1.0"
    created: NOW
    updated: NOW
    default_workflow: [backlog, todo, in_progress, review, done]
    id_prefix: TASK
    next_id: 2
    ---

    ## Agents

    | Agent | Type | Role | Status | Working On | Last Active | Trust Level |
    |-------|------|------|--------|------------|-------------|-------------|
    | @bot | bot | engineer, docs | idle | - | NOW | trusted |

    ---

    ## Tasks

    ### TASK-001 · Price it

    ```yaml
    id: TASK-001
    status: backlog
    priority: high
    assigned_to: "@bot"
    claimed_by: null
    created_by: "@tester"
    created_at: NOW
    updated_at: NOW
    tags:
      - basket
      - "2026"
    estimated_hours: 2.5
    history:
      - ts: NOW
        who: "@tester"
        action: created
    ```

    > Net.
    >
    > Then tax.
    "#);
    assert_eq!(repo.run_git("status --short -uall"), "?? .tick/.gitignore\n?? .tick/config.yml\n?? TICK.md");
}

#[test]
fn list_applies_filters_and_show_parses_folded_notes() {
    let repo = create_task_repo(NATIVE);
    insta::assert_snapshot!(repo.run_internos("task list"), @"
    ID        STATUS       PRIORITY  AGENT      TAGS          TITLE
    TASK-001  in_progress  high      @bot       basket, 2026  Price the basket
    TASK-002  blocked      medium    for @lead  basket, docs  Größe · #2: 日本語
    TASK-004  todo         low       -          mail          Send receipts
    --- exit 0
    ");
    for (filters, expected) in [
        ("-t basket", "TASK-001 TASK-002"),
        ("-t basket -t docs", "TASK-002"),
        ("-t bask", ""),
        ("-b", "TASK-002"),
        ("-s in-progress -p high -c bot", "TASK-001"),
        ("-a @lead", "TASK-002"),
        ("--ready", "TASK-004"),
    ] {
        assert_eq!(list_task_ids(&repo, filters), expected, "{filters}");
    }
    assert_eq!(
        repo.run_internos("task list -f oneline -t mail").assert_success().trim_stdout(),
        "TASK-004\ttodo\tlow\tSend receipts"
    );
    let task = show_task(&repo, "task-1");
    assert_eq!(task["history"][1]["note"], "Tried this:\n```\nstatus: done\n```");
    assert!(task["history"][2]["note"].as_str().unwrap().ends_with("the line would pass eighty columns."));
    assert_eq!((&task["description"], &task["estimated_hours"]), (&json!("Totals: net, then tax."), &json!(1.5)));
    assert_eq!(repo.run_internos("task list --json").assert_success().parse_json()[0], task);
    repo.run_internos("task show TASK-002")
        .assert_success()
        .assert_contains("Waiting on: TASK-001")
        .assert_contains("@lead created");
    repo.run_internos("task agent list -s working")
        .assert_success()
        .assert_contains("@bot")
        .assert_not_contains("@lead");
}

#[test]
fn done_unblocks_dependents_and_preserves_other_lines() {
    let repo = create_task_repo(NATIVE);
    repo.write(".tick/lock", "TASK-001\t@bot\t1\tthen\nTASK-009\t@other\t2\tthen\n");
    repo.run_internos("task done TASK-001 @lead")
        .assert_success()
        .assert_contains("was claimed by @bot")
        .assert_contains("unblocked TASK-002");
    insta::assert_snapshot!(diff_lines(NATIVE, &repo.read("TICK.md")), @r#"
    -| @bot | bot | engineer | working | TASK-001 | NOW | trusted |
    +| @bot | bot | engineer | idle | - | NOW | trusted |
    -status: in_progress
    +status: done
    -claimed_by: "@bot"
    +claimed_by: null
    +  - ts: NOW
    +    who: "@lead"
    +    action: completed
    +    from: in_progress
    +    to: done
    -status: blocked # until prices exist
    +status: todo # until prices exist
    +  - ts: NOW
    +    who: "@lead"
    +    action: unblocked
    +    note: "Dependencies completed: TASK-001"
    +    from: blocked
    +    to: todo
    "#);
    assert_eq!(repo.read(".tick/lock"), "TASK-009\t@other\t2\tthen\n");
    let text = repo.read("TICK.md");
    assert!(!text.contains("updated: 2026-12-02"));
    repo.run_internos("task done TASK-001 @lead").assert_success().assert_contains("already done");
    repo.run_internos("task claim TASK-001 @lead").assert_exit_code(1).assert_contains("task reopen");
    assert_eq!(repo.read("TICK.md"), text);

    repo.run_internos("task reopen TASK-001 @lead -s done").assert_exit_code(2);
    repo.run_internos("task reopen TASK-001 @lead -n 'No tax'").assert_success().assert_contains("blocked TASK-002");
    assert_eq!(
        (list_task_ids(&repo, "-s reopened"), list_task_ids(&repo, "-b")),
        ("TASK-001".into(), "TASK-002".into())
    );
    repo.run_internos("task reopen TASK-001 @lead").assert_exit_code(1).assert_contains("is not done");
}

#[test]
fn claim_is_exclusive_and_requires_completed_dependencies() {
    let repo = create_task_repo(NATIVE);
    repo.run_internos("task claim TASK-001 @bot").assert_exit_code(5).assert_contains("already claimed by @bot");
    repo.run_internos("task claim TASK-002 @lead")
        .assert_exit_code(5)
        .assert_contains("incomplete dependencies: TASK-001 (in_progress)");
    repo.run_internos("task release TASK-001 @lead").assert_exit_code(5);
    repo.run_internos("task release TASK-004 @lead").assert_exit_code(1);
    assert_eq!(repo.read("TICK.md"), NATIVE);

    repo.write(".tick/lock", "TASK-004\t@gone\t1\tthen\n");
    repo.with_env("TICK_AGENT", "@bot")
        .run_internos("task claim TASK-004")
        .assert_success()
        .assert_contains("claimed by @bot");
    let lock = redact_timestamps(&repo.read(".tick/lock"));
    assert!(lock.starts_with("TASK-004\t@bot\t") && lock.ends_with("\tNOW\n") && lock.lines().count() == 1, "{lock}");
    assert!(repo.read("TICK.md").contains("| working | TASK-004 |"));
    repo.run_internos("task release TASK-004 bot").assert_success().assert_contains("its status is todo");
    assert!(repo.read("TICK.md").contains("| working | TASK-001 |"), "the agent still has another claimed task");
    assert_eq!(repo.read(".tick/lock"), "");

    repo.run_internos("task add Templates --blocks TASK-004").assert_success().assert_contains("TASK-007");
    repo.run_internos("task claim TASK-004").assert_exit_code(5).assert_contains("incomplete dependencies: TASK-007");
    assert_eq!(list_task_ids(&repo, "--ready"), "TASK-007");
    assert!(repo.read("TICK.md").ends_with("action: created\n```\n\n## Squad Log\n\n- The demo is on Friday.\n"));
    assert_eq!(repo.run_git("rev-list --count HEAD"), "1");
}

#[test]
fn edit_sets_and_clears_fields() {
    let repo = create_task_repo(NATIVE);
    repo.run_internos(
        "task edit TASK-002 @x -s review -t docs,tax -a '' --depends-on '' --due-date 2027-02-01 --title New -d Why",
    )
    .assert_success();
    insta::assert_snapshot!(diff_lines(NATIVE, &repo.read("TICK.md")), @r#"
    -### TASK-002 · Größe · #2: 日本語
    +### TASK-002 · New
    -status: blocked # until prices exist
    +status: review # until prices exist
    -assigned_to: "@lead"
    +assigned_to: null
    +due_date: 2027-02-01
    -  - basket
    -depends_on:
    -  - TASK-001
    +  - tax
    +  - ts: NOW
    +    who: "@x"
    +    action: edited
    +    note: "status: blocked → review; assigned_to: @lead → none; tags: [basket, docs] → [docs, tax]; depends_on: [TASK-001] → []; due_date: none → 2027-02-01; title: \"Größe · #2: 日本語\" → \"New\"; description updated"
    +> Why
    +
    "#);
    repo.run_internos("task edit TASK-002 -s review").assert_success().assert_contains("already");
}

#[test]
fn invalid_arguments_leave_file_unchanged() {
    let repo = create_task_repo(NATIVE);
    for (command, code, cause) in [
        ("add ' '", 2, "title is empty"),
        ("add 'a\nb'", 2, "one line"),
        ("add a -p soon", 2, "urgent, high"),
        ("add a --estimated-hours NaN", 2, "hours"),
        ("add a --depends-on TASK-099", 4, "no task TASK-099"),
        ("add a --depends-on TASK-002 --blocks TASK-001", 5, "cycle"),
        ("edit TASK-001 --depends-on TASK-002", 5, "TASK-001 → TASK-002 → TASK-001"),
        ("edit TASK-001 --blocks TASK-001", 5, "cycle"),
        ("edit TASK-001 --due-date 01/02/2027", 2, "YYYY-MM-DD"),
        ("edit TASK-001", 2, "--status"),
        ("comment TASK-001 -n ''", 2, "empty"),
        ("claim ../x", 2, "task id"),
        ("agent register 'a|b'", 2, "without `|`"),
    ] {
        repo.run_internos(&format!("task {command}")).assert_exit_code(code).assert_contains(cause);
    }
    assert_eq!(repo.read("TICK.md"), NATIVE);
}

#[test]
fn linked_worktree_uses_task_file_in_home() {
    let repo = create_task_repo(NATIVE);
    repo.commit_all();
    repo.run_git("worktree add -q ../side");
    let side_worktree = repo.with_root_dir().with_dir("side");
    side_worktree.create_dir("deep").run_internos("task claim TASK-004 @bot").assert_success();
    assert_eq!(list_task_ids(&repo, "-c @bot"), "TASK-001 TASK-004");
    assert_eq!(side_worktree.run_git("status --short"), "");
}

#[test]
fn write_is_refused_when_symlink_resolves_outside_project() {
    let repo = create_task_repo(NATIVE);
    let outside_dir = repo.with_root_dir().create_dir("outside");
    repo.run_shell("ln -s ../outside .tick").assert_success();
    repo.run_internos("task claim TASK-004 @bot").assert_exit_code(5).assert_contains("resolves outside");
    assert_eq!(repo.read("TICK.md"), NATIVE);
    repo.run_shell("mv TICK.md ../outside && ln -s ../outside/TICK.md .").assert_success();
    repo.run_internos("task add a").assert_exit_code(5).assert_contains("resolves outside");
    assert_eq!(outside_dir.run_shell("ls -A").assert_success().trim_stdout(), "TICK.md");
    assert_eq!(outside_dir.read("TICK.md"), NATIVE);
}

#[test]
fn commit_flag_commits_only_task_file() {
    let repo = create_task_repo(NATIVE);
    repo.write("staged.txt", "mine\n");
    repo.run_git("add staged.txt");
    repo.run_internos("task claim TASK-004 @bot --commit").assert_success();
    assert_eq!(
        repo.run_git("show --name-only --format=%s"),
        "chore(internos): tasks: TASK-004 claimed by @bot: Send receipts\n\nTICK.md"
    );
    repo.run_internos("task add a --commit --no-commit").assert_success();
    assert_eq!(repo.run_git("status --short -uno"), " M TICK.md\nA  staged.txt");
    repo.run_git("switch -q --detach");
    repo.run_internos("task add b --commit").assert_exit_code(5).assert_contains("detached HEAD");
    assert_eq!(list_task_ids(&repo, "-s backlog"), "TASK-007");
}

#[test]
fn add_uses_tick_file_outside_marked_project() {
    let repo = create_in_tree_repo();
    for environment in [repo.create_dir("app"), repo.with_root_dir().create_dir("no-git")] {
        environment.write("TICK.md", NATIVE);
        environment.write(".tick/lock", "");
        environment.with_env("USER", "ana").run_internos("task add a").assert_success().assert_contains("TASK-007");
    }
    assert!(!repo.exists("TICK.md"));
    repo.create_dir("workstreams");
    repo.with_dir("app").run_internos("task add a").assert_success().assert_contains("TASK-001");
}

#[test]
fn agent_name_comes_from_environment_before_git_user() {
    let repo = create_in_tree_repo();
    let with_agent = |name| repo.with_env("INTERNOS_AGENT", name);
    repo.run_internos("task add One --as lead").assert_success();
    with_agent("api").run_internos("task claim TASK-001").assert_success().assert_contains("claimed by @api");
    with_agent("web").run_internos("task claim TASK-001").assert_exit_code(5).assert_contains("@api");
    with_agent("web")
        .with_env("TICK_AGENT", "@qa")
        .run_internos("task comment TASK-001 -m seen")
        .assert_success()
        .assert_contains("by @qa");
    with_agent("web").run_internos("task release TASK-001 --as @api").assert_success();
    with_agent("a|b").run_internos("task claim TASK-001").assert_exit_code(2).assert_contains("set TICK_AGENT");
}

#[test]
fn task_number_resolves_when_unique() {
    let repo = create_in_tree_repo();
    repo.run_shell("git internos task add One; git internos task add Two").assert_success();
    assert_eq!(show_task(&repo, "2")["title"], "Two");
    repo.run_internos("task claim 001").assert_success().assert_contains("TASK-001 claimed");
    repo.run_internos("task done 3").assert_exit_code(4).assert_contains("no task with the number 3");
    repo.write("TICK.md", repo.read("TICK.md").replace("TASK-002", "BUG-001"));
    repo.run_internos("task done 1").assert_exit_code(5).assert_contains("TASK-001, BUG-001");
}

#[test]
fn add_tags_task_with_bound_workstream() {
    let repo = create_in_tree_repo();
    let auth_worktree = repo.with_dir(repo.run_internos("start auth").assert_success().trim_stdout());
    let add_and_get_tags = |environment: &crate::sandbox::TestEnvironment, flags| {
        environment.run_internos(&format!("task add More {flags}")).assert_success();
        show_task(environment, list_task_ids(environment, "").rsplit(' ').next().unwrap())["tags"].clone()
    };
    assert_eq!(add_and_get_tags(&auth_worktree, ""), json!(["auth"]));
    assert_eq!(add_and_get_tags(&auth_worktree, "--tags docs"), json!(["docs"]));
    assert_eq!(add_and_get_tags(&auth_worktree, "--tags ''"), json!([]));
    assert_eq!(add_and_get_tags(&repo, ""), json!([]));
    assert_eq!(add_and_get_tags(&repo, "--workstream auth"), json!(["auth"]));
}

#[test]
fn task_number_is_parsed_in_every_argument_position() {
    let repo = crate::sandbox::create_in_tree_repo();
    repo.run_shell(
        "git internos task add A; git internos task add B; git internos task add C --depends-on 1 --blocks 2",
    )
    .assert_success();
    assert_eq!(show_task(&repo, "3")["depends_on"][0], "TASK-001");
    repo.run_internos("task edit 3 --depends-on 2,TASK-001 --blocks ''").assert_success();
    assert_eq!(show_task(&repo, "3")["depends_on"], serde_json::json!(["TASK-001", "TASK-002"]));
    let tasks_before = repo.read("TICK.md");
    repo.run_internos("task add D --depends-on 9").assert_exit_code(4);
    for arguments in ["claim 1 2", "done 1 2", "release 1 task-2", "comment TASK-001 TASK-002 -n x", "edit 1 2 -p low"]
    {
        repo.run_internos(&format!("task {arguments}")).assert_exit_code(2).assert_contains("one task at a time");
    }
    repo.run_internos("task comment 1 hello").assert_exit_code(2).assert_contains("--note <TEXT> <ID> [AGENT]");
    assert_eq!(repo.read("TICK.md"), tasks_before);
    for agent in ["agent-2", "@2", "--as 2"] {
        repo.run_internos(&format!("task comment 1 {agent} -n x")).assert_success();
    }
}
