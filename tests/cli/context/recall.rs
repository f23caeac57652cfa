use crate::sandbox::{TestEnvironment, create_in_tree_repo};

fn create_project(thread_id: &str) -> (TestEnvironment, TestEnvironment) {
    let repo = create_in_tree_repo();
    repo.run_internos(&format!("workstream create auth --thread-id {thread_id}")).assert_success();
    repo.write("AGENTS.md", "# AGENTS\n\nUse tabs.\n");
    repo.write("workstreams/other/STATUS.md", "Phase: someone else's secret\n");
    let workstream_dir = repo.with_dir("workstreams/auth");
    workstream_dir.write("BRIEF.md", format!("\u{feff}# BRIEF — auth\r\n\r\nthread_id: {thread_id}\r\n\r\n## Objective\r\n\r\nFix login <!-- hint -->\r\n\r\n## Scope\r\n"));
    workstream_dir.write("STATUS.md", "# STATUS — auth\n\nPhase: build\n");
    workstream_dir.write("SESSIONS.md", "# SESSIONS\n\nPreamble\n2027-01-01 09:00 · a\n2027-01-02 09:00 · b\n- 2027-01-03 09:00 · c\n\n2027-01-04 09:00 · d\n");
    for name in ["MEMORY", "DECISIONS", "STAKEHOLDERS", "RESOURCES"] {
        workstream_dir.write(format!("{name}.md"), format!("# {name}\n\nfrom {name}\n"));
    }
    workstream_dir.write("docs/design/plan.md", "never read out");
    workstream_dir.write("journals/2026.md", "never read out");
    (repo, workstream_dir)
}

#[test]
fn recall_tier_one_prints_agents_brief_status_and_three_sessions() {
    let (repo, _) = create_project("discord:42");
    insta::assert_snapshot!(repo.run_internos("recall --thread-id discord:42"), @r"
    Workstream auth of repo
    Home: $ROOT/repo/workstreams/auth

    == AGENTS.md ==
    Use tabs.

    == BRIEF.md ==
    thread_id: discord:42

    ## Objective

    Fix login

    == STATUS.md ==
    Phase: build

    == SESSIONS.md ==
    2027-01-02 09:00 · b
    2027-01-03 09:00 · c
    2027-01-04 09:00 · d
    --- exit 0
    ");
    repo.run_internos("recall").assert_exit_code(4).assert_contains("--workstream");
    repo.run_internos("recall --workstream aut").assert_exit_code(4);
    repo.run_internos("recall --workstream auth --tier 4").assert_exit_code(2);
}

#[test]
fn recall_selects_files_by_tier_and_mode() {
    let list_titles = |workstream_dir: &TestEnvironment, flags: &str| {
        let recall = workstream_dir
            .run_internos(&format!("recall --json {flags}"))
            .assert_success()
            .assert_not_contains("secret")
            .assert_not_contains("never read out")
            .parse_json();
        recall["sections"]
            .as_array()
            .unwrap()
            .iter()
            .skip(4)
            .map(|section| section["title"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let ((_, slack_workstream), (_, telegram_workstream)) =
        (create_project("slack:C1/2"), create_project("telegram:7"));
    assert_eq!([list_titles(&slack_workstream, ""), list_titles(&slack_workstream, "--mode full")], ["", "MEMORY.md"]);
    assert_eq!(
        [list_titles(&telegram_workstream, ""), list_titles(&telegram_workstream, "--mode light")],
        ["MEMORY.md", ""]
    );
    assert_eq!(list_titles(&slack_workstream, "--tier 2"), "DECISIONS.md STAKEHOLDERS.md");
    assert_eq!(
        list_titles(&telegram_workstream, "--tier 3"),
        "DECISIONS.md STAKEHOLDERS.md MEMORY.md RESOURCES.md docs/ journals/"
    );
    slack_workstream.write("MEMORY.md", (1..=100).map(|number| format!("<{number}>\n")).collect::<String>());
    slack_workstream
        .run_internos("recall --tier 3")
        .assert_success()
        .assert_contains("[20 earlier lines are in MEMORY.md]\n<21>")
        .assert_contains("<100>")
        .assert_contains("design/plan.md");
}

#[test]
fn recall_tier_one_stays_under_8_kb_when_files_are_oversized() {
    let (repo, workstream_dir) = create_project("telegram:7");
    let fillers = [
        "a line of text\n".repeat(5000),
        "ü".repeat(50_000),
        "\u{1b}\u{9b}".repeat(20_000),
        "2027-01-04 ".repeat(9000),
    ];
    for filler in fillers {
        for name in ["STATUS.md", "BRIEF.md", "MEMORY.md", "SESSIONS.md", "../../AGENTS.md"] {
            workstream_dir.write(name, format!("start of {name}\n{filler}"));
        }
        let recall = workstream_dir
            .run_internos("recall")
            .assert_success()
            .assert_contains("start of STATUS.md")
            .assert_contains("start of BRIEF.md")
            .assert_not_contains("\u{1b}");
        assert!((6000..8000).contains(&recall.stdout.len()), "{} bytes", recall.stdout.len());
        recall
            .assert_contains("omitted; full text in STATUS.md")
            .assert_contains("omitted; full text in the project's AGENTS.md");
    }
    // A long AGENTS.md gets only the size budget that the other files do not use.
    workstream_dir.write("STATUS.md", "Phase: build\n");
    workstream_dir.write("BRIEF.md", "brief\n".repeat(900));
    repo.run_internos("recall --workstream auth").assert_success().assert_contains(&"brief\n".repeat(900));
}

#[test]
fn recall_prints_note_when_file_is_unreadable_or_external_symlink() {
    let (_, workstream_dir) = create_project("discord:42");
    workstream_dir.run_shell("rm STATUS.md; ln -s ../other/STATUS.md STATUS.md; ln -sf workstreams/other/STATUS.md ../../AGENTS.md; truncate -s 1G SESSIONS.md").assert_success();
    workstream_dir.write("BRIEF.md", b"caf\xe9 login\n");
    workstream_dir
        .run_internos("recall")
        .assert_success()
        .assert_not_contains("secret")
        .assert_contains("resolves outside")
        .assert_contains("larger than the limit")
        .assert_contains(" login");
}

#[test]
fn recall_reads_home_and_warns_when_worktree_copy_is_edited() {
    let (repo, workstream_dir) = create_project("discord:42");
    repo.commit_all();
    let worktree = repo.create_worktree("w --workstream auth");
    workstream_dir.write("STATUS.md", "Phase: live\n");
    worktree
        .run_internos("recall")
        .assert_success()
        .assert_contains("Phase: live")
        .assert_contains(&format!("Home: {}", workstream_dir.as_str()))
        .assert_not_contains("own copy");
    worktree.write("workstreams/auth/STATUS.md", "Phase: private\n");
    worktree
        .run_internos("recall")
        .assert_success()
        .assert_contains("own copy of STATUS.md has been edited")
        .assert_not_contains("private");
    worktree.commit_all();
    worktree.run_internos("recall").assert_success().assert_contains("own copy of STATUS.md");

    repo.run_internos("hooks install").assert_success();
    worktree.write("workstreams/auth/JOURNAL.md", "notes\n");
    worktree.write("TICK.md", "tasks\n");
    worktree.run_internos("recall").assert_success().assert_contains("own copy of STATUS.md, JOURNAL.md, TICK.md");
    worktree
        .run_shell("git add -A; git commit -qm notes")
        .assert_success()
        .assert_contains(&format!("{}/JOURNAL.md", workstream_dir.as_str()))
        .assert_contains("a copy");
    worktree
        .run_shell("mkdir -p src/workstreams; touch src/workstreams/a.md; git add -A; git commit -qm code")
        .assert_success()
        .assert_not_contains("a copy");
    repo.run_shell("git commit -qam live").assert_success().assert_not_contains("a copy");
}

#[test]
fn recall_includes_open_tasks_session_focus_and_matching_facts() {
    let (repo, _) = create_project("discord:42");
    repo.run_internos("task add 'Write the test' --tags auth").assert_success();
    repo.run_internos("task add 'Their task' --tags other").assert_success();
    repo.run_internos("recall --workstream auth")
        .assert_success()
        .assert_contains("TASK-001 Write the test (backlog)")
        .assert_not_contains("Their task");

    repo.run_internos("hooks install").assert_success();
    let (worktree, home) = (repo.create_worktree("unbound"), repo.with_root_dir().with_dir("home"));
    home.write(".work/cards/001-tokens.md", "---\nid: \"001\"\ntitle: Refresh tokens expire\nstatus: active\n---\n\n## Objective\n\nRefresh tokens expire\n");
    let focus = "### Done\n- [x] one\n\n### In progress\n- [ ] two\n\n### Next\n- [ ] three";
    home.write(
        ".work/sessions/001-repo.md",
        format!(
            "---\nid: 001-repo\ncard: \"001\"\nworktree: {}\n---\n\n## Current focus\n\n{focus}\n",
            worktree.as_str()
        ),
    );
    home.write(
        ".knowledge/facts/FACT-001-tokens.md",
        "---\nid: FACT-001\ntitle: Refresh tokens expire daily\n---\n\n## Statement\n\nRefresh tokens expire daily.\n",
    );
    worktree
        .create_dir("sub")
        .run_internos("recall")
        .assert_success()
        .assert_contains(focus)
        .assert_contains("FACT-001 Refresh tokens expire daily");
    worktree.try_run_git("switch -qc other").assert_success().assert_contains(focus);
    repo.run_internos("recall").assert_exit_code(4);
}

#[test]
fn recall_retains_rules_and_newest_entries_when_memory_is_oversized() {
    let (_repo, workstream_dir) = create_project("telegram:7");
    let sessions: String = (1..=40).map(|number| format!("## Session {number}\n\n<{number}>\n\n")).collect();
    workstream_dir.write("MEMORY.md", format!("# Memory\n\n## Rules\n\n- Never force-push\n\n{sessions}"));
    for command in ["recall --json", "recall --tier 3 --json"] {
        let recall = workstream_dir.run_internos(command).assert_success().parse_json().to_string();
        let is_present = ["Never force-push", "<40>", "more lines are in", "<1>"].map(|text| recall.contains(text));
        assert_eq!(is_present, [true, true, true, false], "{recall}");
    }
}
