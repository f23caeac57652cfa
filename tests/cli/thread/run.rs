use super::{append_entry, create_thread_repo, list_open_steps, read_status};
use crate::sandbox::TestEnvironment;

/// Writes the script `agent`. `cases` has one branch of a shell `case` for each role.
fn write_agent_script(repo: &TestEnvironment, cases: &str) {
    let prelude = r#"#!/bin/sh -e
append() { git internos thread append "$INTERNOS_THREAD" --role "$INTERNOS_ROLE" --title T --body-file - "$@"; }
wait_for_file() { n=0; until [ -e "$1" ]; do n=$((n + 1)); [ $n -lt 3000 ]; sleep 0.02; done; }
echo "$INTERNOS_ROLE" >>started
"#;
    repo.write_script("agent", &format!("{prelude}case $INTERNOS_ROLE in\n{cases}\nesac\n"));
}

#[test]
fn run_executes_steps_concurrently_and_waits_for_user() {
    let (repo, dir) = create_thread_repo();
    write_agent_script(
        &repo,
        r#"lead) append --next 'left $(touch injected) -> @left' --next 'right -> @right' ;;
           left) touch l; wait_for_file r; append --next '-> @done' ;;
           right) touch r; wait_for_file l; append --next 'which? -> @user' ;;
           last) append --next '-> @done' ;;"#,
    );
    repo.run_internos("thread run t --agent ./agent").assert_exit_code(2).assert_contains("--role");
    assert_eq!(
        repo.run_internos("thread run t --role lead --agent ./agent --json").assert_success().parse_json()["state"],
        "waiting"
    );
    assert!(dir.read("thread.md").contains("Your step: left $(touch injected)\n") && !repo.exists("injected"));
    append_entry(&repo, "user", "that one", &["finish -> @last"]).assert_success();
    assert_eq!(
        repo.run_internos("thread run t --role lead --agent ./agent").assert_success().trim_stdout(),
        "t is done."
    );
    assert_eq!(repo.read("started").lines().count(), 4);
}

#[test]
fn run_stops_on_failure_and_retries_only_failed_step() {
    let (repo, _) = create_thread_repo();
    append_entry(&repo, "lead", "", &["easy -> @dev", "hard -> @dev"]).assert_success();
    write_agent_script(
        &repo,
        r#"dev) [ "$INTERNOS_STEP" = easy ] || [ -e fixed ] || exit 7; append --next '-> @done' ;;"#,
    );
    repo.run_internos("thread run t --agent ./agent")
        .assert_exit_code(1)
        .assert_contains("@dev failed (exit status: 7) on the step: hard");
    assert_eq!(list_open_steps(&repo), ["1.2 dev hard"]);
    repo.run_internos("thread run t --agent true").assert_exit_code(1).assert_contains("appended no entry");
    repo.write("fixed", "");
    repo.run_internos("thread run t --agent ./agent").assert_success().assert_contains("is done");
    assert_eq!(repo.read("started").lines().count(), 3);
}

#[test]
fn run_stops_at_step_limit_or_when_entry_is_rewritten() {
    let (repo, _) = create_thread_repo();
    write_agent_script(&repo, "a) append --next 'again -> @a' ;;");
    repo.run_internos("thread run t --role a --agent ./agent --max-steps 3")
        .assert_exit_code(1)
        .assert_contains("limit of 3 steps");
    assert_eq!(list_open_steps(&repo), ["3.1 a again"]);
    let rewrite_command = r#"f=$INTERNOS_THREAD/thread.md; sed s/request/changed/ "$f" >copy; cp copy "$f"; ./agent"#;
    repo.run_internos(&format!("thread run t --agent '{rewrite_command}'"))
        .assert_exit_code(1)
        .assert_contains("earlier entry was changed");
}

#[test]
fn run_resumes_after_interrupt() {
    let (repo, _) = create_thread_repo();
    append_entry(&repo, "lead", "", &["go -> @dev"]).assert_success();
    repo.run_internos("thread run t --agent 'kill -TERM $PPID; exec sleep 60'")
        .assert_exit_code(1)
        .assert_contains("interrupted");
    write_agent_script(&repo, "dev) append --next '-> @done' ;;");
    repo.run_internos("thread run t --agent ./agent").assert_success().assert_contains("is done");
}

#[test]
fn run_refuses_when_orphaned_agent_is_running() {
    let (repo, _) = create_thread_repo();
    append_entry(&repo, "lead", "", &["go -> @dev"]).assert_success();
    write_agent_script(
        &repo,
        "dev) exec >/dev/null 2>&1; kill -KILL $RUN; wait_for_file go; append --next '-> @done'; touch finished ;;",
    );
    let output = repo.run("git-internos", ["thread", "run", "t", "--agent", "RUN=$PPID exec ./agent"]);
    assert_ne!(output.exit_code, 0);
    repo.run_internos("thread run t --agent ./agent").assert_exit_code(5).assert_contains("still running");
    repo.run_shell("touch go; for n in $(seq 3000); do [ -e finished ] && exit; sleep 0.02; done; false")
        .assert_success();
    assert_eq!(read_status(&repo)["state"], "done");
}

#[test]
fn run_warns_when_agent_closes_unassigned_step() {
    for (append_command, expects_warning, expected_start_count) in
        [("append", false, 3), ("INTERNOS_STEP_ID= append", true, 2)]
    {
        let (repo, _) = create_thread_repo();
        append_entry(&repo, "lead", "", &["build -> @dev", "test -> @qa"]).assert_success();
        write_agent_script(
            &repo,
            &format!(
                "qa) append --next 'fix -> @dev'; touch q ;; dev) wait_for_file q; {append_command} --next '-> @done' ;;"
            ),
        );
        let output = repo.run_internos("thread run t --agent ./agent").assert_success();
        assert_eq!(output.stderr.contains("before an agent was started on it: fix"), expects_warning);
        assert_eq!(repo.read("started").lines().count(), expected_start_count);
    }
}
