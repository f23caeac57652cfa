use super::{CREATE_COMMAND, create_workstream};
use crate::sandbox::TestEnvironment;

const REPLY: &str = "# Reply\n\n## Objective\nReview.\n\n## Work\nRead it.\n\n## Findings\nNone.\n\n## Open questions\n\n## Status\n\ndone\n";

fn create_answered_handoff() -> TestEnvironment {
    let workstream_dir = create_workstream();
    workstream_dir.write("MEMORY.md", "# MEMORY\n\n- Tokens last an hour.");
    workstream_dir.run_internos(&format!("{CREATE_COMMAND} --id job --memory-lines 2")).assert_success();
    workstream_dir.write("handoffs/job.md", REPLY);
    workstream_dir
}

#[track_caller]
fn get_finding_codes(workstream_dir: &TestEnvironment) -> String {
    let outcome = workstream_dir.run_internos("handoff accept job --json");
    let json: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
    let codes: Vec<&str> =
        json["findings"].as_array().unwrap().iter().map(|finding| finding["code"].as_str().unwrap()).collect();
    assert_eq!(outcome.exit_code, i32::from(!codes.is_empty()));
    codes.join(" ")
}

#[test]
fn accept_succeeds_when_writes_are_in_scope_and_repo_has_moved() {
    let workstream_dir = create_answered_handoff();
    workstream_dir.write("MEMORY.md", "# MEMORY\r\n\r\n- Tokens last an hour.\r\n\r\n- One.\r\n- Two.\r\n");
    workstream_dir.write("handoffs/job/notes.txt", "scratch\n");
    workstream_dir.write("BRIEF.md", workstream_dir.read("BRIEF.md").replace("last_updated: 2", "last_updated: 3"));
    workstream_dir
        .run_internos("handoff accept job")
        .assert_success()
        .assert_contains("job accepted with the status done");
    workstream_dir.with_root_dir().run_shell("mv repo moved").assert_success();
    workstream_dir
        .with_root_dir()
        .run_internos("handoff accept moved/workstreams/auth/handoffs/job.yml")
        .assert_success();
    workstream_dir
        .with_root_dir()
        .with_dir("moved")
        .run_internos("handoff accept other --workstream auth")
        .assert_exit_code(4)
        .assert_contains("its handoffs: job");
}

#[test]
fn accept_requires_sections_and_status() {
    let workstream_dir = create_answered_handoff();
    for (reply, expected) in [
        (REPLY.replace("## Findings", "<!-- ## Findings -->"), "section-missing"),
        (REPLY.replace("## Work\n", "```\n## Work\n```\n"), "section-missing"),
        (REPLY.replace("done", "not done"), "status-unknown"),
        (REPLY.replace("done\n", ""), "status-unknown"),
        (REPLY.replace("## Status\n\ndone", "**Status:** `blocked` on access"), ""),
        (REPLY.replace("## Status\n\ndone", "### 5. STATUS — ✅ Done."), ""),
        (REPLY.replace("## Work\n", "Work\n----\nStatus: 404 at first\n").replace("## Findings", "**Findings**"), ""),
        ("status: aborted-binding-mismatch\n".to_owned(), ""),
    ] {
        workstream_dir.write("handoffs/job.md", &reply);
        assert_eq!(get_finding_codes(&workstream_dir), expected, "{reply}");
    }
    workstream_dir.run_shell("rm handoffs/job.md").assert_success();
    assert_eq!(get_finding_codes(&workstream_dir), "reply-missing");
}

#[test]
fn accept_reports_each_write_outside_scope() {
    for (change, expected) in [
        ("echo more >>BRIEF.md; echo more >>STATUS.md; rm DECISIONS.md", "file-changed file-changed file-changed"),
        ("printf '\\na\\nb\\nc\\n' >>MEMORY.md", "memory-over-bound"),
        ("printf ' Or two.\\n' >>MEMORY.md", "memory-rewritten"),
        (": >MEMORY.md", "memory-rewritten"),
        ("printf '\\377' >BRIEF.md; echo more >>RESOURCES.md", "unreadable file-changed"),
        ("git internos checkpoint --next wait; git internos decide A --why B; git internos status --phase review", ""),
        ("echo more >>STATUS.md; git internos checkpoint --next wait", "file-changed"),
        ("git internos checkpoint --next wait; echo more >>STATUS.md", "file-changed"),
        ("INTERN_SESSION_ID=specialist git internos checkpoint --next mine", "file-changed"),
    ] {
        let workstream_dir = create_answered_handoff();
        workstream_dir.run_shell(change).assert_success();
        assert_eq!(get_finding_codes(&workstream_dir), expected, "{change}");
    }
}

#[test]
fn accept_allows_checkpoint_when_made_by_creating_session() {
    let workstream_dir = create_workstream();
    let coordinator = workstream_dir.with_env("INTERN_SESSION_ID", "coordinator");
    coordinator.run_internos(&format!("{CREATE_COMMAND} --id job")).assert_success();
    coordinator.run_internos("checkpoint --session label --next wait --commit").assert_success();
    workstream_dir.write("handoffs/job.md", REPLY);
    assert_eq!(get_finding_codes(&workstream_dir), "");
}

#[test]
fn accept_compares_with_head_when_manifest_has_no_baseline() {
    let workstream_dir = create_answered_handoff();
    workstream_dir.commit_all();
    workstream_dir
        .run_shell(
            "echo earlier >>RESOURCES.md; touch -t 202001010000 *.md
         sed '/^baseline/,$d' handoffs/job.yml >t; mv t handoffs/job.yml; touch -t 202101010000 handoffs/job.yml
         git internos checkpoint --next wait; printf '\\na\\nb\\nc\\n' >>MEMORY.md",
        )
        .assert_success();
    let output = workstream_dir.run_internos("handoff accept job").assert_success();
    output.assert_contains("[baseline-missing]").assert_contains("[memory-over-bound]");
    workstream_dir.write("STAKEHOLDERS.md", "changed\n");
    workstream_dir.write("handoffs/job.md", REPLY.replace("## Work", ""));
    assert_eq!(get_finding_codes(&workstream_dir), "section-missing file-changed");
}

#[test]
fn list_shows_newest_handoff_first_with_reply_status() {
    let workstream_dir = create_workstream();
    workstream_dir.run_internos("handoff list").assert_success().assert_contains("No handoffs in auth");
    for id in ["2020-01-02-0900-b", "2020-01-02-1000-a", "2020-01-01-c"] {
        workstream_dir.run_internos(&format!("{CREATE_COMMAND} --id {id} --role reviewer")).assert_success();
    }
    workstream_dir.write("handoffs/2020-01-02-0900-b.md", REPLY);
    workstream_dir.write("handoffs/2020-01-01-c.md", "Still reading.\n");
    workstream_dir.write("handoffs/malformed.yml", "[");
    let output =
        workstream_dir.with_dir("../..").run_internos("handoff list").assert_success().assert_contains("malformed.yml");
    insta::assert_snapshot!(output.stdout, @r#"
    ID                 WORKSTREAM  CREATED     STATUS   ROLE      OBJECTIVE
    2020-01-02-1000-a  auth        2020-01-02  open     reviewer  Review: the "token" code
    2020-01-02-0900-b  auth        2020-01-02  done     reviewer  Review: the "token" code
    2020-01-01-c       auth        2020-01-01  replied  reviewer  Review: the "token" code
    "#);
}
