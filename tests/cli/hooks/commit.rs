use super::{MEMORY_PATH, STATUS_PATH, create_project, create_project_with_hooks, generate_lines};
use crate::sandbox::TestEnvironment;

#[track_caller]
fn try_commit_file(repo: &TestEnvironment, path: &str, text: &str) -> crate::sandbox::CommandOutput {
    repo.write(path, text);
    repo.run("git", ["add", "--", path]).assert_success();
    let output = repo.try_run_git("commit -qm change");
    if output.exit_code != 0 {
        repo.run_git("reset -q --hard");
    }
    output
}

#[test]
fn size_violation_shows_count_added_lines_and_working_fix() {
    let repo = create_project_with_hooks();
    repo.write(STATUS_PATH, repo.read(STATUS_PATH) + "\n## 2027-01-04\n" + &generate_lines(9));
    insta::assert_snapshot!(repo.try_run_git("commit -qam bloat"), @r#"
    --- stderr
    git internos refuses this commit.
    $ROOT/repo/workstreams/auth/STATUS.md has 15 lines; the limit is 10
    $ROOT/repo/workstreams/auth/STATUS.md has the dated heading "2027-01-04" on line 10; history belongs in JOURNAL.md
        +## 2027-01-04
        +note 1
        +note 2
        +note 3
        +note 4
        +note 5
        +note 6
        +note 7
        and 2 more added lines
      move the excess text to another file with: git internos tidy $ROOT/repo/workstreams/auth/STATUS.md
      then stage the result with: git add $ROOT/repo/workstreams/auth
    --- exit 1
    "#);
    repo.with_root_dir().run_internos(&format!("tidy {}", repo.with_dir(STATUS_PATH).as_str())).assert_success();
    repo.run_git("commit -qam tidied");
    assert!(repo.run_git("show HEAD:workstreams/auth/JOURNAL.md").ends_with("note 9"));
}

#[test]
fn size_limits_are_exact_with_bom_crlf_and_comments() {
    let repo = create_project_with_hooks();
    let build_padded_status = |lines| {
        format!("\u{feff}# STATUS\n\n<!-- a\nlong\ncomment -->\n{}\n\n", generate_lines(lines)).replace('\n', "\r\n")
    };
    try_commit_file(&repo, STATUS_PATH, &build_padded_status(11))
        .assert_exit_code(1)
        .assert_contains("has 11 lines; the limit is 10");
    try_commit_file(&repo, STATUS_PATH, &build_padded_status(10)).assert_success().assert_not_contains("internos");
    try_commit_file(&repo, STATUS_PATH, &"x".repeat(4097))
        .assert_exit_code(1)
        .assert_contains("has 4097 bytes; the limit is 4096");
    try_commit_file(&repo, STATUS_PATH, &"x".repeat(4096)).assert_success();
    for heading in
        ["## 2027-01-04", "### Session 4.1.2027", "## Monday, January 4", "## 4th of Jan", "## Update 1/4/27"]
    {
        try_commit_file(&repo, STATUS_PATH, &format!("# STATUS\n{heading}\n"))
            .assert_exit_code(1)
            .assert_contains("dated heading");
    }
    try_commit_file(&repo, STATUS_PATH, "# STATUS 2027-01-04\n## Release 1.2.3\n```\n## 2027-01-04\n```\n")
        .assert_success();
    try_commit_file(&repo, MEMORY_PATH, &generate_lines(50)).assert_success().assert_not_contains("notice");
    try_commit_file(&repo, MEMORY_PATH, &generate_lines(81))
        .assert_exit_code(1)
        .assert_contains("has 81 lines; the limit is 80");
    try_commit_file(&repo, MEMORY_PATH, &generate_lines(80))
        .assert_success()
        .assert_contains("notice")
        .assert_contains("aim for 50");
    try_commit_file(&repo, MEMORY_PATH, &"x".repeat(16385)).assert_exit_code(1).assert_contains("the limit is 16384");
}

#[test]
fn user_limit_settings_override_team_settings() {
    let repo = create_project_with_hooks();
    repo.commit_file(".internos", "[internos]\n\tstatusMaxLines = 12\n\thygieneGlob = notes/*.md\n");
    try_commit_file(&repo, STATUS_PATH, &generate_lines(12)).assert_success();
    try_commit_file(&repo, "notes/now.md", &generate_lines(13)).assert_exit_code(1).assert_contains("the limit is 12");
    repo.run_git("config internos.statusMaxLines 13");
    try_commit_file(&repo, STATUS_PATH, &generate_lines(13)).assert_success();
    repo.write(STATUS_PATH, generate_lines(14));
    repo.run_git("-c internos.statusMaxLines=14 commit -qam once");
    repo.run_git("config internos.statusMaxLines many");
    try_commit_file(&repo, STATUS_PATH, "x").assert_exit_code(1).assert_contains("internos.statusMaxLines is `many`");
}

#[test]
fn pre_commit_checks_only_workstream_and_project_files() {
    let repo = create_project_with_hooks();
    repo.commit_file("team/BRIEF.md", "brief\n");
    repo.commit_file("projects/p/PROJECT.md", "project\n");
    for path in
        ["workstreams/new/STATUS.md", "deep/workstreams/ü x/status.md", "team/STATUS.md", "projects/p/STATUS.md"]
    {
        try_commit_file(&repo, path, &generate_lines(11)).assert_exit_code(1).assert_contains(path);
    }
    for path in [
        "docs/STATUS.md",
        "STATUS.md",
        "workstreams/auth/docs/STATUS.md",
        "workstreams/archived/old/STATUS.md",
        "projects/archived/p/workstreams/w/STATUS.md",
    ] {
        try_commit_file(&repo, path, &generate_lines(11)).assert_success();
    }
}

#[test]
fn pre_commit_passes_when_existing_violation_does_not_grow() {
    let repo = create_project();
    let build_oversized_status = |lines| format!("## 2026-12-01\n{}", generate_lines(lines));
    repo.commit_file(STATUS_PATH, &build_oversized_status(30));
    repo.run_internos("hooks install").assert_success();
    try_commit_file(&repo, "code.rs", "x").assert_success();
    try_commit_file(&repo, STATUS_PATH, &build_oversized_status(30).replace("note 1\n", "edited\n")).assert_success();
    try_commit_file(&repo, STATUS_PATH, &build_oversized_status(20)).assert_success();
    try_commit_file(&repo, STATUS_PATH, &build_oversized_status(21)).assert_exit_code(1);
    repo.run_shell("git mv workstreams/auth workstreams/login; git commit -qm rename").assert_success();
}

#[test]
fn pre_commit_checks_commit_index_without_modifying_worktree() {
    let repo = create_project_with_hooks();
    repo.run_shell("echo stashed >README.md; git stash -q").assert_success();
    let valid_status = repo.read(STATUS_PATH);
    repo.write(STATUS_PATH, generate_lines(11));
    repo.try_run_git("commit -qam all").assert_exit_code(1);
    repo.with_dir("workstreams").try_run_git("commit -qm path auth/STATUS.md").assert_exit_code(1);
    repo.run_internos("hooks run pre-commit").assert_success();
    repo.commit_file("unstaged-bloat-is-not-judged", "x");
    repo.run_git(&format!("add {STATUS_PATH}"));
    repo.write(STATUS_PATH, &valid_status);
    repo.try_run_git("commit -qm staged").assert_exit_code(1);
    repo.write("README.md", "only this\n");
    repo.run_git("commit -qm path README.md");
    assert_eq!(
        [repo.run_git("status --porcelain"), repo.read(STATUS_PATH)],
        [format!("MM {STATUS_PATH}"), valid_status]
    );
    assert_eq!(repo.run_git("stash list").lines().count(), 1);
}

#[test]
fn merge_check_covers_only_files_that_differ_from_all_parents() {
    let repo = create_project_with_hooks();
    let build_status = |top_line_count: usize, bottom_line_count: usize| {
        format!(
            "{}Phase: a\nNext: b\nOwner: c\n{}",
            "top\n".repeat(top_line_count),
            "bottom\n".repeat(bottom_line_count)
        )
    };
    repo.commit_file(STATUS_PATH, &build_status(0, 0));
    for (branch, text) in
        [("bloated", build_status(20, 0)), ("top", build_status(4, 0)), ("bottom", build_status(0, 4))]
    {
        repo.run_git(&format!("switch -qc {branch} main"));
        repo.write(STATUS_PATH, text);
        repo.write("README.md", if branch == "bloated" { "theirs\n" } else { "readme\n" });
        repo.run_git("commit -q --no-verify -am change");
    }
    repo.try_run_git("merge --no-edit top").assert_exit_code(1).assert_contains("has 11 lines");
    repo.try_run_git("commit --no-edit").assert_exit_code(1).assert_contains("has 11 lines");
    repo.run_shell(
        "git merge --abort; git switch -q main; git merge -q --no-ff --no-edit bloated; git reset -q --hard HEAD~",
    )
    .assert_success();
    repo.commit_file("README.md", "ours\n");
    repo.try_run_git("merge bloated").assert_exit_code(1).assert_contains("CONFLICT");
    repo.run_git("commit -qa --no-edit");
}

#[test]
fn pre_commit_checks_live_files_when_worktree_is_bound() {
    let repo = create_project_with_hooks();
    let (bound_worktree, unbound_worktree) =
        (repo.create_worktree("login --workstream auth"), repo.create_worktree("other"));
    repo.write(MEMORY_PATH, generate_lines(90));
    try_commit_file(&unbound_worktree, "code.rs", "x").assert_success();
    let live_file = repo.with_dir(MEMORY_PATH);
    try_commit_file(&bound_worktree, "code.rs", "x")
        .assert_exit_code(1)
        .assert_contains(&format!("the live file {} has 90 lines", live_file.as_str()))
        .assert_contains(&format!("tidy {}", live_file.as_str()))
        .assert_not_contains("git add");
    repo.run_git("commit -q --no-verify -am adopted");
    try_commit_file(&bound_worktree, "code.rs", "x").assert_success();
    try_commit_file(&bound_worktree, STATUS_PATH, &generate_lines(11))
        .assert_exit_code(1)
        .assert_contains(&format!("tidy {}", bound_worktree.with_dir(STATUS_PATH).as_str()));
}

#[test]
fn pre_commit_rejects_new_malformed_or_duplicate_thread_id() {
    let repo = create_project();
    repo.commit_file("workstreams/old/BRIEF.md", "thread_id: broken\n");
    repo.run_internos("hooks install").assert_success();
    try_commit_file(&repo, "workstreams/old/BRIEF.md", "thread_id: broken\nowner: x\n").assert_success();
    try_commit_file(&repo, "workstreams/new/BRIEF.md", "thread_id: 42\n")
        .assert_exit_code(1)
        .assert_contains("malformed thread id `42`");
    try_commit_file(&repo, "workstreams/new/BRIEF.md", "- **Thread ID:** discord:42\n")
        .assert_exit_code(1)
        .assert_contains("workstreams/auth [thread-id-duplicate]");
    try_commit_file(&repo.create_worktree("w"), "workstreams/new/BRIEF.md", "thread_id: discord:42\n")
        .assert_exit_code(1)
        .assert_contains("is already bound to");
    try_commit_file(&repo, "workstreams/archived/new/BRIEF.md", "thread_id: discord:42\n").assert_success();
    repo.commit_file("PROJECT.md", "shared_thread_ids: true\nshared_thread_platforms: telegram\n");
    try_commit_file(&repo, "workstreams/one/BRIEF.md", "thread_id: telegram:7\n").assert_success();
    try_commit_file(&repo, "workstreams/two/BRIEF.md", "thread_id: telegram:7\n").assert_success();
}

#[test]
fn pre_commit_checks_root_commit_and_sparse_index() {
    let empty_repo = crate::sandbox::create_in_tree_sandbox().create_dir("first");
    empty_repo.run_git("init -q");
    empty_repo.run_internos("hooks install").assert_success();
    try_commit_file(&empty_repo, STATUS_PATH, &generate_lines(11)).assert_exit_code(1);

    let repo = create_project_with_hooks();
    repo.commit_file("src/lib.rs", "x");
    repo.run_git("sparse-checkout set --sparse-index src");
    try_commit_file(&repo, "src/lib.rs", "y").assert_success();
    let blob = repo.run_with_input("git", ["hash-object", "-w", "--stdin"], generate_lines(11)).assert_success();
    repo.run_git(&format!(
        "-c index.sparse=false update-index --add --cacheinfo 100644,{},{STATUS_PATH}",
        blob.trim_stdout()
    ));
    repo.run_git("sparse-checkout reapply");
    repo.try_run_git("commit -qm hidden").assert_exit_code(1).assert_contains("has 11 lines");
}
