use super::*;
use crate::sandbox::create_in_tree_repo;

#[test]
fn claim_persists_when_invoking_shell_exits() {
    let repo = create_in_tree_repo();
    let (first_session, second_session) =
        (repo.with_env("INTERN_SESSION_ID", "a"), repo.with_env("INTERN_SESSION_ID", "b"));
    run_in_shell(&first_session, "claim plain.rs").assert_success();
    first_session
        .run("bash", ["-c", "timeout 60 git internos claim wrapped.rs; x=$(git internos claim piped.rs | cat)"])
        .assert_success();
    assert_eq!(collect_field(&run_json(&second_session, "claims")["claims"], "status"), ["held"; 3]);
    for key in ["plain.rs", "wrapped.rs", "piped.rs"] {
        run_in_shell(&second_session, &format!("claim {key}")).assert_exit_code(5);
    }
}

#[test]
fn sessions_with_same_parent_process_are_distinct_owners() {
    let repo = create_in_tree_repo();
    let exec_internos =
        |id, args: &str| create_session(&repo, id).run("bash", ["-c", &format!("exec git internos {args}")]);
    exec_internos("a", "claim x.rs").assert_success();
    exec_internos("b", "claim x.rs").assert_exit_code(5);
    assert_eq!(exec_internos("a", "claim x.rs").assert_success().parse_json()["renewed"], true);
    exec_internos("a", "claim --as one y.rs").assert_success();
    exec_internos("a", "claim --as two y.rs").assert_exit_code(5).assert_contains("by one");
    if cfg!(target_os = "linux") {
        let detached_session = repo.with_env("INTERN_SESSION_ID", "c");
        detached_session
            .run_shell(
                "setsid -w git internos register c; setsid -w git internos claim z.rs; setsid -w git internos inbox",
            )
            .assert_success();
        exec_internos("b", "claim z.rs").assert_exit_code(5).assert_contains("by c");
    }
}

#[test]
fn name_and_mailbox_are_refused_when_owner_is_alive() {
    let repo = create_in_tree_repo();
    let (first_session, second_session) = (create_session(&repo, "a"), create_session(&repo, "b"));
    run_in_shell(&first_session, "register fe").assert_success();
    run_in_shell(&second_session, "send fe secret").assert_success();
    assert_eq!(get_agent_state(&repo, "fe"), "working");
    execute_sql(&repo, "UPDATE agents SET last_seen = last_seen - 86400000");
    for args in ["inbox --as fe", "register fe", "wait --as fe", "send fe x --as fe", "claim --as fe x"] {
        run_in_shell(&second_session, args).assert_exit_code(5).assert_contains("register fe-2");
    }
    assert_eq!(get_agent_state(&repo, "fe"), "quiet");
    assert_eq!(read_bodies(&first_session, "inbox"), ["secret"]);
}

#[test]
fn second_name_does_not_rename_first_agent() {
    let repo = create_in_tree_repo();
    let (first_session, second_session) = (register_agent(&repo, "fe"), register_agent(&repo, "be"));
    second_session.run_internos("send fe one").assert_success();
    first_session.run_internos("send be hello --as fee").assert_success();
    second_session.run_internos("send fe two").assert_success();
    second_session.run_internos("send fee three").assert_success();
    let inbox = run_json(&first_session, "inbox");
    assert_eq!(collect_field(&inbox["messages"], "body"), ["one", "two"]);
    assert_eq!(inbox["pending_elsewhere"]["fee"], 1);
}

#[test]
fn generated_name_is_stable_for_each_harness() {
    let repo = create_in_tree_repo();
    let harnesses = [
        ("CODEX_THREAD_ID", "codex"),
        ("CLAUDE_CODE_SESSION_ID", "claude-code"),
        ("GEMINI_SESSION_ID", "gemini-cli"),
        ("GEMINI_CLI", "gemini-cli"),
        ("COPILOT_HOME", "copilot-cli"),
        ("OPENCODE_SESSION_ID", "opencode"),
        ("AMP_THREAD_ID", "amp"),
        ("CURSOR_CONVERSATION_ID", "cursor"),
        ("NOTHING", "unknown"),
    ];
    for (variable, harness) in harnesses {
        let test_env = repo.with_env(variable, variable).with_env("INTERN_WORKSPACE", variable);
        let [first_registration, second_registration] =
            [(); 2].map(|()| run_in_shell(&test_env, "register").assert_success().parse_json());
        assert_eq!(
            (&first_registration["harness"], &first_registration["created"], &second_registration["created"]),
            (&harness.into(), &true.into(), &false.into())
        );
        assert_eq!(first_registration["name"], second_registration["name"]);
    }
}

#[test]
fn name_precedence_is_flag_then_variable_then_session() {
    let repo = create_in_tree_repo();
    let first_session = register_agent(&repo, "registered");
    let register_name =
        |test_env: &TestEnvironment, args: &str| run_json(test_env, &format!("register {args}"))["name"].clone();
    assert_eq!(register_name(&first_session, ""), "registered");
    let session_with_variable = first_session.with_env("INTERNOS_AGENT", "variable");
    assert_eq!(register_name(&session_with_variable, ""), "variable");
    assert_eq!(register_name(&session_with_variable, "--as flag"), "flag");
    assert_eq!(register_name(&session_with_variable, "positional --as flag"), "positional");
    first_session.run_internos("inbox").assert_exit_code(5).assert_contains("several names").assert_contains("--as");
    first_session
        .with_env("INTERNOS_AGENT", "a b")
        .run_internos("inbox")
        .assert_exit_code(1)
        .assert_contains("INTERNOS_AGENT");
}

#[test]
fn session_names_are_disambiguated_by_worktree() {
    let repo = create_in_tree_repo();
    let (primary_session, linked_session) =
        (create_session(&repo, "s"), create_session(&add_worktree(&repo, "right"), "s"));
    primary_session.run_internos("register left").assert_success();
    assert_eq!(run_json(&linked_session, "register")["name"], "left");
    linked_session.run_internos("register right").assert_success();
    primary_session.run_internos("send right hello").assert_success();
    assert_eq!(read_bodies(&primary_session, "inbox"), [""; 0]);
    assert_eq!(read_bodies(&linked_session, "inbox"), ["hello"]);
}

#[test]
fn restarted_agent_recovers_name_and_mail() {
    let repo = create_in_tree_repo();
    let (original_session, mut harness) = spawn_session(&repo, "first");
    original_session.run_internos("register fe").assert_success();
    harness.kill();
    assert_eq!(run_json(&register_agent(&repo, "be"), "send fe later")["recipient_state"], "gone");
    let restarted_session = create_session(&repo, "second");
    assert_eq!(run_json(&restarted_session, "register fe")["created"], false);
    assert_eq!(read_bodies(&restarted_session, "inbox"), ["later"]);
}

#[test]
fn script_claims_end_when_script_exits() {
    let repo = create_in_tree_repo();
    repo.write("job.sh", "x=$(git internos claim a.rs | cat)\nsh -c 'git internos claim a.rs; true'\necho pid $$\n");
    let job_output = repo.run("bash", ["job.sh"]).assert_success().assert_contains("\"renewed\": true");
    let claim = &run_json(&repo, "claims")["claims"][0];
    assert_eq!(claim["status"], "gone");
    job_output.assert_contains(&format!("pid {}", claim["owner_pid"]));
}

#[test]
fn script_does_not_replace_session_process() {
    let repo = create_in_tree_repo();
    let first_session = repo.with_env("INTERN_SESSION_ID", "a");
    first_session.run_internos("register fe").assert_success();
    first_session.write("job.sh", "git internos claim a.rs\ntrue\n");
    first_session.run("bash", ["job.sh"]).assert_success();
    create_session(&repo, "b").run_internos("claim a.rs").assert_exit_code(5).assert_contains("by fe");
}

#[test]
fn owner_in_other_pid_namespace_is_alive_until_lease_expires() {
    let repo = create_in_tree_repo();
    let (sandboxed_session, host_session) = (repo.with_env("CODEX_THREAD_ID", "t"), register_agent(&repo, "outside"));
    host_session.run_internos("claim theirs.rs").assert_success();
    let Some(claim_output) =
        run_in_namespaces(&sandboxed_session, "git internos register boxed; git internos claim ours.rs")
    else {
        return;
    };
    claim_output.assert_success();
    run_in_namespaces(&sandboxed_session, "git internos claim ours.rs")
        .unwrap()
        .assert_success()
        .assert_contains("renewed");
    run_in_namespaces(&sandboxed_session, "git internos claim theirs.rs").unwrap().assert_exit_code(5);
    run_in_namespaces(&repo.with_env("CODEX_THREAD_ID", "u"), "git internos claim ours.rs")
        .unwrap()
        .assert_exit_code(5);
    host_session.run_internos("claim ours.rs").assert_exit_code(5);
    execute_sql(&repo, "UPDATE agents SET last_seen = 0");
    host_session.run_internos("register boxed").assert_exit_code(5);
    execute_sql(&repo, "UPDATE claims SET expires_at = 0");
    host_session.run_internos("claim ours.rs").assert_success();
    host_session.run_internos("register boxed").assert_success();
}

#[test]
fn mail_commands_with_as_flag_do_not_change_agent_worktree() {
    let repo = create_in_tree_repo();
    let (own_worktree, other_worktree) = (add_worktree(&repo, "own"), add_worktree(&repo, "other"));
    let get_agent_worktree =
        || run_json(&create_session(&repo, "s"), "ls --as worker")["agents"][0]["worktree"].clone();
    let (worker, mut harness) = spawn_session(&own_worktree, "w");
    worker.run_internos("register worker").assert_success();
    worker
        .with_dir(&other_worktree.path)
        .run_shell("git internos inbox --as worker; git internos send worker hi --as worker")
        .assert_success();
    assert_eq!(get_agent_worktree(), own_worktree.as_str());
    harness.kill();
    let new_session = create_session(&other_worktree, "s");
    assert_eq!(read_bodies(&new_session, "inbox --as worker"), ["hi"]);
    assert_eq!(get_agent_worktree(), "");
    new_session.run_internos("claim a.rs --as worker").assert_success();
    assert_eq!(get_agent_worktree(), other_worktree.as_str());
    assert_eq!(run_json(&new_session, "claims --as other")["claims"][0]["mine"], false);
}

#[test]
fn task_agent_name_is_stable_after_bus_registration() {
    for (variable, name) in [("NO_MARK", "@tester"), ("COPILOT_HOME", "@tester"), ("GEMINI_CLI", "@gemini-cli-")] {
        let caller = create_in_tree_repo().with_env(variable, "1");
        caller.run_internos("task add T").assert_success();
        caller.run_internos("task claim 1").assert_success().assert_contains(name);
        caller.run_internos("claim a.rs").assert_success();
        let generated_name = run_json(&caller, "register")["name"].clone();
        caller.run_internos(&format!("inbox --as {generated_name}")).assert_success();
        caller.run_internos("task release 1").assert_success();
    }
}

#[test]
fn project_create_requires_as_flag_when_session_has_two_names() {
    let caller = create_session(&crate::sandbox::create_in_tree_sandbox().create_dir("workspace"), "s");
    caller.run_shell("git internos register one && git internos register two").assert_success();
    caller.run_internos("project create p").assert_exit_code(5).assert_contains("--as NAME");
    caller.run_internos("project create p --as one").assert_success();
}

#[test]
fn claim_succeeds_after_two_registrations() {
    let repo = create_in_tree_repo();
    repo.run_shell("git internos hooks install; git internos register frontend; git internos register backend")
        .assert_success();
    assert_eq!(run_json(&repo, "claim README.md")["claims"][0]["owner"], "backend");
    assert_eq!(run_json(&repo, "claim README.md")["renewed"], true);
    create_session(&repo, "other").run_internos("claim README.md").assert_exit_code(5).assert_contains("by backend");
    repo.commit_file("README.md", "edited\n");
    repo.run_internos("release README.md").assert_success();
    repo.run_internos("claim README.md --as backend").assert_success();
    repo.run_internos("claim README.md").assert_exit_code(5).assert_contains("INTERNOS_AGENT=backend");
}

#[test]
fn harness_session_with_two_names_is_granted_a_path_only_once() {
    let caller = create_session(&create_in_tree_repo(), "shared");
    caller.run_shell("git internos register one; git internos register two").assert_success();
    caller.run_internos("claim src/").assert_success();
    for key in ["src/", "src/a.rs"] {
        caller
            .run_internos(&format!("claim {key}"))
            .assert_exit_code(5)
            .assert_contains("already claimed")
            .assert_contains("--as NAME");
    }
    caller.run_internos("release src/").assert_success();
}
