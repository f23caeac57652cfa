//! Bindings in BRIEFs that people have annotated or that a Markdown formatter has rewritten.

use git_internos::workspace::brief;
use proptest::prelude::*;

use crate::sandbox::{TestEnvironment, create_in_tree_repo, create_seeded_config};

const BRIEF_PATH: &str = "workstreams/auth/BRIEF.md";
const THREAD_ID: &str = "claude-code:projects/repo/workstreams/auth";

/// A BRIEF as version 0.1.0 wrote it.
const RELEASED_BRIEF: &str = "# BRIEF — auth\n\nthread_id: claude-code:projects/repo/workstreams/auth\nproject: repo\n\
    workstream: auth\nowner: Ana Lopez\ncreated: 2027-01-04\nlast_updated: 2027-01-04\nworktrees:\n  - repo: repo\n    \
    dir: code/.worktrees/auth\n    branch: feat/auth\n\n## Objective\n\nTBD\n";

/// Returns a repository with the workstream `auth`, and its worktree.
fn start_workstream() -> (TestEnvironment, TestEnvironment) {
    let repo = create_in_tree_repo();
    let worktree = repo.with_dir(repo.run_internos("start auth").assert_success().trim_stdout());
    (repo, worktree)
}

#[track_caller]
fn assert_bound(repo: &TestEnvironment, worktree: &TestEnvironment) {
    let expected = repo.with_dir("workstreams/auth");
    assert_eq!(worktree.run_internos("resolve").assert_success().trim_stdout(), expected.as_str());
    let resolve_output = repo.run_internos(&format!("resolve --thread-id {THREAD_ID}")).assert_success();
    assert_eq!(resolve_output.trim_stdout(), expected.as_str());
}

/// Wraps each paragraph and list item of `text` at `width`, as a formatter does.
fn reflow_text(text: &str, width: usize) -> String {
    let wrap_block = |block: &str| {
        let indent = if block.starts_with("- ") { "  " } else { "" };
        let mut lines: Vec<String> = Vec::new();
        for word in block.split_whitespace() {
            match lines.last_mut() {
                Some(line) if line.len() + word.len() < width => line.extend([" ", word]),
                Some(_) => lines.push(format!("{indent}{word}")),
                None => lines.push(word.to_owned()),
            }
        }
        lines.join("\n")
    };
    text.replace("\n  - ", "\n\n- ").split("\n\n").map(wrap_block).collect::<Vec<_>>().join("\n\n") + "\n"
}

proptest! {
    #![proptest_config(create_seeded_config(300))]

    #[test]
    fn brief_keeps_bindings_when_reflowed(width in 16..300usize, name in "[a-z][a-z0-9.-]{0,40}") {
        let original = RELEASED_BRIEF.replace("/auth", &format!("/{name}"));
        let (text, dir) = (reflow_text(&original, width), format!("code/.worktrees/{name}"));
        let list_entries = |text: &str| -> Vec<_> {
            brief::parse_declarations(text).into_iter().map(|entry| (entry.repo, entry.dir, entry.branch)).collect()
        };
        prop_assert_eq!(brief::parse_thread_ids(&text), brief::parse_thread_ids(&original));
        prop_assert_eq!(list_entries(&text), list_entries(&original));
        let entry_line = text.lines().position(|line| line.starts_with("- repo:")).unwrap() + 1;
        prop_assert_eq!(brief::parse_declarations(&text)[0].line, entry_line);
        prop_assert_eq!(list_entries(&brief::add_declaration(&text, "repo", "other", None)).len(), 2);
        let text_without_entry = brief::remove_declaration(&text, &dir);
        prop_assert!(!text_without_entry.contains("worktrees") && text_without_entry.contains("\nowner: Ana Lopez\n"));
    }
}

#[test]
fn thread_id_is_parsed_when_annotated() {
    let parse_ids = |line: &str| brief::parse_thread_ids(&format!("# BRIEF\n\n{line}\nowner: ana\n"));
    for value in [
        "discord:42 (launch thread)",
        "discord:42 — launch",
        "discord:42, launch",
        "discord:42 launch thread",
        "discord:42.",
        "`discord:42` (launch)",
        "**discord:42** - launch",
        "_discord:42_",
        "**`discord:42`** launch",
        "<discord:42>",
        "[discord:42](https://example.com/42)",
        "discord:42 # launch",
    ] {
        assert_eq!(parse_ids(&format!("thread_id: {value}")), ["discord:42"], "{value}");
    }
    for (line, expected) in [
        ("discord_thread_id: 42 (launch)", "discord:42"),
        ("thread_id_slack: slack:C1/1.2 (standup)", "slack:C1/1.2"),
        ("thread_id: imessage:Ana Lopez — personal", "imessage:Ana Lopez"),
        (
            "thread_id: devin:projects/p - q/workstreams/a (old)\nworkstream: a (old)",
            "devin:projects/p - q/workstreams/a (old)",
        ),
        ("thread_id: devin:projects/p/workstreams/a (old)\nworkstream: a", "devin:projects/p/workstreams/a"),
        ("thread_id: `internal:a (b)`", "internal:a (b)"),
        ("thread_id: devin:projects/p/workstreams/\\_a", "devin:projects/p/workstreams/_a"),
        ("thread_id: devin:projects/p/workstreams/**a**", "devin:projects/p/workstreams/__a__"),
    ] {
        assert_eq!(parse_ids(line), [expected]);
    }
}

#[test]
fn thread_id_resolves_when_its_end_resembles_a_note() {
    let repo = create_in_tree_repo();
    repo.run_internos("workstream create new --thread-id 'internal:*a* (b)'").assert_success();
    repo.run_internos("resolve --thread-id 'internal:*a* (b)'").assert_success().assert_contains("workstreams/new");
    repo.write("workstreams/old/BRIEF.md", "thread_id: internal:c (d)\n");
    repo.run_internos("resolve --thread-id 'internal:c (d)'").assert_success().assert_contains("workstreams/old");
    repo.run_internos("resolve --thread-id 'internal:c (e)'").assert_exit_code(4);
    repo.write("PROJECT.md", "tick_file: TICK.md primary_thread: discord:7 (main)\n");
    assert_eq!(repo.run_internos("resolve --thread-id discord:7").assert_success().trim_stdout(), repo.as_str());
}

#[test]
fn commands_keep_other_fields_when_brief_is_reflowed() {
    let (repo, worktree) = start_workstream();
    for command in ["checkpoint -m done", "workstream bind auth --thread-id discord:42"] {
        repo.write(BRIEF_PATH, reflow_text(RELEASED_BRIEF, 999));
        assert_bound(&repo, &worktree);
        repo.run_internos("check --workstream auth").assert_success().assert_not_contains("BRIEF.md");
        worktree.run_internos(command).assert_success();
        assert_bound(&repo, &worktree);
        assert!(repo.read(BRIEF_PATH).contains("\nowner: Ana Lopez\ncreated: 2027-01-04\nlast_updated: "));
    }
}

#[test]
fn project_archive_keeps_other_fields_when_project_file_is_reflowed() {
    let workspace = crate::sandbox::create_in_tree_sandbox().create_dir("work");
    workspace
        .write("projects/shop/PROJECT.md", "# Project: shop\n\nstatus: active current_phase: beta blockers:\nnone\n");
    assert_eq!(workspace.run_internos("project list --json").assert_success().parse_json()[0]["status"], "active");
    workspace.run_internos("project archive shop").assert_success();
    assert!(workspace.read("projects/archived/shop/PROJECT.md").ends_with("\ncurrent_phase: beta\nblockers: none\n"));
}

#[test]
fn commit_is_refused_when_it_breaks_a_binding() {
    let (repo, worktree) = start_workstream();
    repo.commit_all();
    repo.run_internos("hooks install").assert_success();
    let (fields, _) = RELEASED_BRIEF.split_once("worktrees:").unwrap();
    let joined_entry = format!("{fields}\n- repo: repo # mine dir: code/.worktrees/auth branch: feat/auth\n");
    for (text, cause, repair_command) in [
        (joined_entry, "the worktree auth: its text is no longer", "--worktree auth".to_owned()),
        (fields.to_owned(), "the worktree auth: its entry was deleted", "--worktree auth".to_owned()),
        (
            RELEASED_BRIEF.replace("thread_id:", "See thread_id:"),
            "its text is no longer",
            format!("--thread-id {THREAD_ID}"),
        ),
    ] {
        repo.write(BRIEF_PATH, text);
        let command = format!("workstream bind auth {repair_command}");
        repo.try_run_git("commit -qam edit").assert_exit_code(1).assert_contains(cause).assert_contains(&command);
        repo.run_internos(&command).assert_success();
        repo.run_git("commit --allow-empty -qam edit");
        assert_bound(&repo, &worktree);
    }
    for (script, cause) in [("printf '\\351' >>", "no longer valid UTF-8"), ("rm ", "its entry was deleted")] {
        repo.run_shell(&format!("{script}{BRIEF_PATH}; git commit -qam edit"))
            .assert_exit_code(1)
            .assert_contains(cause);
    }
    repo.write(BRIEF_PATH, reflow_text(RELEASED_BRIEF, 80).replace(THREAD_ID, "internal:__a__"));
    repo.run_git("commit -qam 'reflow and rebind'");
    repo.write(BRIEF_PATH, repo.read(BRIEF_PATH).replace("__a__", "**a**"));
    repo.try_run_git("commit -qam format").assert_exit_code(1).assert_contains("reformatted to internal:**a**");
    repo.run_internos("workstream bind auth --thread-id internal:__a__").assert_success();
    repo.run_internos("worktree remove auth").assert_success();
    repo.run_git("commit -qam 'remove the worktree'");
}

#[test]
#[ignore = "needs prettier from npm; .ci/run installs it and sets PRETTIER"]
fn prettier_changes_no_generated_file_and_breaks_no_binding() {
    let prettier = std::env::var("PRETTIER").unwrap();
    let (repo, worktree) = start_workstream();
    for command in [
        "init",
        "worktree create second --workstream auth --branch feat/__init__",
        "workstream bind auth --also --thread-id 'internal:*a*'",
        "checkpoint --workstream auth -m one --next two",
        "checkpoint --workstream auth -m three",
        "decide Cookies --why simple --workstream auth",
    ] {
        repo.run_internos(command).assert_success();
    }
    let prose_wraps = ["preserve", "always", "never"];
    for prose_wrap in prose_wraps {
        let args = ["--check", "--prose-wrap", prose_wrap, "PROJECT.md", "AGENTS.md", "TICK.md", "workstreams"];
        repo.run(&prettier, args).assert_success();
    }
    for prose_wrap in prose_wraps {
        repo.write(BRIEF_PATH, RELEASED_BRIEF);
        repo.run(&prettier, ["--write", "--prose-wrap", prose_wrap, BRIEF_PATH]).assert_success();
        assert_ne!(repo.read(BRIEF_PATH), RELEASED_BRIEF);
        assert_bound(&repo, &worktree);
    }
}
