//! Races in which an unlocked write or an `archive` occurs between a command's read and its write.

use super::{assert_no_temporary_files, create_in_tree_project, format_notes};
use crate::sandbox::{TestEnvironment, create_in_tree_sandbox};
use crate::strace::run_with_stops;

/// Runs `args` repeatedly, and in run `nth` appends a distinct line to `file` when the command closes it for the `nth`
/// time. One of these closes follows the last comparison before the rename.
#[track_caller]
fn append_during_command(
    cwd: &TestEnvironment,
    file: &TestEnvironment,
    args: &str,
    reset_files: impl Fn(),
    get_text: impl Fn() -> String,
) {
    for call_number in 1.. {
        reset_files();
        let (options, mut has_stopped) =
            (format!("-P {} -e inject=close:signal=STOP:when={call_number}", file.as_str()), false);
        let line = format!("LATE {args} {call_number}.");
        let (code, stderr) = run_with_stops(cwd, &options, args, || {
            has_stopped = true;
            cwd.run("sh", ["-c", r#"echo "$1" >>"$0""#, file.as_str(), &line]).assert_success();
        });
        assert_eq!(code, 0, "{args} #{call_number}: {stderr}");
        assert_no_temporary_files(cwd, args);
        if !has_stopped {
            return assert!(call_number > 2, "{args} closed its file only {} times", call_number - 1);
        }
        assert_eq!(get_text().matches(&line).count(), 1, "{args} #{call_number}");
    }
}

#[test]
fn edits_preserve_concurrent_unlocked_write() {
    let repo = create_in_tree_project();
    let setup = "git internos card create --title Login --objective Works --task One --task Two
        git internos session create --card 001 --repo api --branch main --worktree .
        git internos knowledge add Fact";
    repo.run_shell(setup).assert_success();
    let (card, session) = ("../home/.work/cards/001-login.md", "../home/.work/sessions/001-api.md");
    let edits = [
        ("status --workstream auth --phase edited", "workstreams/auth/STATUS.md", "edited"),
        ("workstream bind auth --thread-id discord:1", "workstreams/auth/BRIEF.md", "discord:1"),
        ("task add Edited", "TICK.md", "· Edited"),
        ("card set 1 --title Edited", card, "Edited"),
        ("session handoff Edited", session, "Edited"),
        ("session advance", session, "[x] One"),
        ("knowledge invalidate 1 --reason Edited", "../home/.knowledge/facts/FACT-001-fact.md", "Edited"),
    ];
    for (args, path, expected) in edits {
        let (file, original_text) = (repo.with_dir(repo.join(path).canonicalize().unwrap()), repo.read(path));
        append_during_command(
            &repo,
            &file,
            args,
            || repo.write(path, &original_text),
            || {
                let text = repo.read(path);
                let original_lines = text.lines().filter(|line| !line.starts_with("LATE"));
                assert_eq!(original_lines.filter(|line| line.contains(expected)).count(), 1, "{args}: {text}");
                text
            },
        );
        repo.write(path, &original_text);
    }
}

#[test]
fn tidy_preserves_concurrent_write_without_duplicating_lines() {
    let workstream_dir = create_in_tree_project().with_dir("workstreams/auth");
    for (source, destination) in [("STATUS.md", "JOURNAL.md"), ("MEMORY.md", "docs/memory-archive.md")] {
        let reset_files = || {
            workstream_dir.write(source, format_notes(100));
            workstream_dir.write(destination, "older\n");
        };
        append_during_command(
            &workstream_dir,
            &workstream_dir.with_dir(source),
            &format!("tidy {source}"),
            reset_files,
            || {
                let text = workstream_dir.read(source) + &workstream_dir.read(destination);
                assert_eq!([text.matches("- note ").count(), text.matches("older\n").count()], [100, 1], "{text}");
                text
            },
        );
    }
}

#[test]
fn write_does_not_recreate_concurrently_archived_workstream() {
    let non_git_dir = create_in_tree_sandbox().create_dir("project");
    non_git_dir.write("PROJECT.md", "# Project\n");
    non_git_dir.run_internos("workstream create auth").assert_success();
    let writers =
        ["decide Title --why Reason", "status --phase build", "checkpoint", "handoff create --objective A --success B"];
    for project in [create_in_tree_project(), non_git_dir] {
        for writer in writers {
            // The first `flock` call fails with `EAGAIN`, after the workstream was resolved.
            let options = "-e trace=flock -e inject=flock:error=EAGAIN:signal=STOP:when=1";
            let archive_workstream = || drop(project.run_internos("workstream archive auth").assert_success());
            let (code, stderr) =
                run_with_stops(&project, options, &format!("{writer} --workstream auth"), archive_workstream);
            assert!(code == 4 && stderr.contains("was archived"), "{writer}: {code} {stderr}");
            assert!(!project.exists("workstreams/auth"), "{writer}");
            project.run_shell("mv workstreams/archived/auth workstreams; ! [ -d .git ] || git add -A").assert_success();
        }
    }
}
