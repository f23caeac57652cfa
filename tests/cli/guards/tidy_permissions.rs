//! Text that `tidy` moves keeps the ignore status and the permissions of its source file.

use std::os::unix::fs::PermissionsExt;

use super::{create_in_tree_project, format_notes};
use crate::sandbox::TestEnvironment;

fn get_mode(directory: &TestEnvironment, name: &str) -> u32 {
    directory.join(name).metadata().unwrap().permissions().mode() & 0o777
}

/// Creates the workstream `auth`, whose STATUS.md and MEMORY.md are oversized, ignored and not world-readable.
fn create_private_workstream() -> TestEnvironment {
    let repo = create_in_tree_project();
    repo.write(".gitignore", "/workstreams/auth/MEMORY.md\n/workstreams/auth/STATUS.md\n");
    let workstream_dir = repo.with_dir("workstreams/auth");
    workstream_dir
        .run_shell("git rm -q --cached MEMORY.md STATUS.md; chmod 600 MEMORY.md; chmod 640 STATUS.md")
        .assert_success();
    workstream_dir.write("MEMORY.md", format_notes(100));
    workstream_dir.write("STATUS.md", format_notes(100));
    workstream_dir
}

#[test]
fn tidy_gives_new_destination_ignore_status_and_mode_of_source() {
    let workstream_dir = create_private_workstream();
    workstream_dir.run_internos("tidy").assert_success();
    assert_eq!(
        [get_mode(&workstream_dir, "docs/memory-archive.md"), get_mode(&workstream_dir, "JOURNAL.md")],
        [0o600, 0o640]
    );
    let repo = workstream_dir.with_root_dir().with_dir("repo");
    repo.commit_all();
    repo.run_internos("workstream archive auth").assert_success();
    repo.commit_all();
    assert_eq!(repo.run_git("log --oneline -S'- note 100.'"), "");
    assert!(repo.read("workstreams/archived/auth/JOURNAL.md").contains("- note 100.\n"));
}

#[test]
fn tidy_writes_no_ignored_text_to_tracked_destination() {
    let workstream_dir = create_private_workstream();
    workstream_dir.write("JOURNAL.md", "public\n");
    workstream_dir.write("docs/memory-archive.md", "public\n");
    workstream_dir.commit_all();
    workstream_dir.run_internos("tidy").assert_success();
    workstream_dir.commit_all();
    assert_eq!(workstream_dir.run_git("log --oneline -S'- note 100.'"), "");
    for name in ["JOURNAL.private.md", "docs/memory-archive.private.md"] {
        assert!(workstream_dir.read(name).contains("- note 100.\n"));
    }
    assert!(workstream_dir.read("MEMORY.md").contains("(docs/memory-archive.private.md)"));
}

#[test]
fn tidy_restricts_existing_destination_to_source_permissions() {
    let workstream_dir = create_in_tree_project().with_dir("workstreams/auth");
    workstream_dir.write("STATUS.md", format_notes(100));
    workstream_dir.run_shell("echo older >JOURNAL.md; chmod 664 JOURNAL.md; chmod 640 STATUS.md").assert_success();
    workstream_dir.run_internos("tidy STATUS.md").assert_success();
    assert_eq!([get_mode(&workstream_dir, "STATUS.md"), get_mode(&workstream_dir, "JOURNAL.md")], [0o640, 0o640]);
}
