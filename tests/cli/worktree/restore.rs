//! Restoring a worktree after other tools have run, and the size of the trash.

use std::os::unix::fs::MetadataExt;

use super::trash::{TRASH_ENTRY_ID, write_trash_fixture};
use super::{create_clone, create_project};
use crate::sandbox::TestEnvironment;

/// A script that leaves a resolve-undo entry for a blob that is in no commit.
const RESOLVE_CONFLICT_SCRIPT: &str =
    "echo stashed >b; git stash -q; echo committed >b; git commit -qam b; git stash pop || true
    git checkout --ours b; git add b; git stash drop";

#[test]
fn git_worktree_prune_keeps_entry_during_remove_and_restore() {
    let repo = create_project();
    let worktree = repo.create_landed_worktree("w");
    // The backup ref and the restored branch are written while the worktree's path is absent.
    let hook = "#!/bin/sh\nunset GIT_DIR\n[ -e code/.worktrees/w ] || echo absent >>../calls\ngit worktree prune\n";
    repo.write_script(".git/hooks/reference-transaction", hook);
    for command in ["worktree prune --yes", "worktree restore w"] {
        repo.with_root_dir().write("calls", "");
        repo.run_internos(command).assert_success().assert_not_contains("warning");
        assert!(repo.with_root_dir().read("calls").contains("absent"), "{command}");
    }
    assert_eq!(worktree.run_git("status --porcelain --branch"), "## feat/w");
    assert!(!repo.run_git("worktree list --porcelain").contains("locked"));
}

#[test]
fn restore_preserves_lock_with_other_reason() {
    let repo = create_project();
    write_trash_fixture(&repo).write("git/locked", "on a removable disk");
    repo.run_internos("worktree restore login").assert_success();
    assert_eq!(repo.read(".git/worktrees/login/locked"), "on a removable disk");
}

#[test]
fn gc_preserves_objects_of_trashed_index() {
    let stage_script = "mkdir -p d/e; echo staged >d/e/file; git add d; git write-tree";
    for (script, flags) in [
        (stage_script.to_owned(), "--force"),
        (format!("{stage_script}; echo later >a; git add a"), "--force"),
        (format!("git update-index --split-index; {stage_script}"), "--force"),
        (format!("{stage_script}; git sparse-checkout set --sparse-index other"), "--force"),
        ("echo planned >new; git add -N new".to_owned(), "--force"),
        (RESOLVE_CONFLICT_SCRIPT.to_owned(), ""),
        (format!("git update-index --split-index; {RESOLVE_CONFLICT_SCRIPT}"), ""),
    ] {
        let repo = create_project();
        let worktree = repo.create_worktree("w");
        worktree.run_shell(&script).assert_success();
        let read_state =
            || (worktree.run_git("ls-files --stage --resolve-undo"), worktree.run_git("status --porcelain"));
        let expected = read_state();
        repo.run_internos(&format!("worktree remove {flags} w")).assert_success();
        repo.collect_garbage();
        let list_objects = || repo.run_git("cat-file --batch-all-objects --batch-check");
        let objects_after_gc = list_objects();
        repo.run_internos("worktree restore w").assert_success();
        assert_eq!(list_objects(), objects_after_gc, "{script}");
        assert_eq!(read_state(), expected, "{script}");
        worktree.run_shell("git fsck --no-dangling && git gc -q").assert_success().assert_not_contains("missing");
    }
}

#[test]
fn restore_repairs_index_when_gc_deleted_its_objects() {
    let cache_tree = "mkdir d; cp b d/b; git add d; git write-tree";
    for script in [
        cache_tree.to_owned(),
        format!("git update-index --split-index; {cache_tree}"),
        format!(
            "{cache_tree}; printf '100644 %s 2\\tunmerged\\n' $(git rev-parse HEAD:b) | git update-index --index-info"
        ),
        "echo planned >new; git add -N new".to_owned(),
        RESOLVE_CONFLICT_SCRIPT.to_owned(),
    ] {
        let repo = create_project();
        let worktree = repo.create_worktree("w");
        worktree.run_shell(&script).assert_success();
        let expected = worktree.run_git("status --porcelain");
        let remove_json = repo.run_internos("worktree remove --force w --json").assert_success().parse_json();
        repo.run_git(&format!("update-ref {} main", remove_json["trash"]["rescue_ref"].as_str().unwrap()));
        repo.collect_garbage();
        repo.run_internos("worktree restore w").assert_success();
        assert_eq!(worktree.run_git("status --porcelain"), expected, "{script}");
        worktree.run_shell("git fsck --no-dangling && git gc -q").assert_success();
    }
}

fn create_lfs_project() -> TestEnvironment {
    let repo = create_clone("");
    repo.run_shell("git lfs install --local; git lfs track '*.bin'; echo pushed >pushed.bin; git add -A; git commit -qm lfs; git push -q")
        .assert_success();
    repo
}

#[test]
fn restore_recovers_unpushed_lfs_objects_after_lfs_prune() {
    for storage in ["", "git config lfs.storage ../../storage; mv .git/lfs ../storage"] {
        let repo = create_lfs_project();
        repo.run_shell(storage).assert_success();
        let worktree = repo.create_worktree("w").with_env("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z");
        worktree.run_git("switch -q --detach");
        worktree.commit_file("model.bin", "first\n");
        worktree.commit_file("model.bin", "second\n");
        worktree.run_shell("echo staged >data.bin; git add data.bin; echo edited >data.bin").assert_success();
        let remove_json = repo.run_internos("worktree remove --force w --json").assert_success().parse_json();
        let entry =
            repo.with_dir(".git/internos-worktrees/trash").with_dir(remove_json["trash"]["id"].as_str().unwrap());
        assert_eq!(entry.with_dir("lfs").read_files().len(), 3);
        repo.run_git("lfs prune");
        repo.run_internos("worktree restore w").assert_success();
        assert_eq!([worktree.read("model.bin"), worktree.read("data.bin")], ["second\n", "edited\n"]);
        assert_eq!(worktree.run_git("cat-file --filters HEAD~:model.bin"), "first");
        assert_eq!(worktree.run_git("cat-file --filters :data.bin"), "staged");
    }
}

#[test]
fn remove_trashes_lfs_file_when_its_object_is_missing() {
    let repo = create_lfs_project();
    let worktree = repo.create_worktree("w");
    worktree.commit_file("model.bin", "weights\n");
    // With an old mtime, the status check uses the index entry, so the clean filter does not store the object again.
    worktree.run_shell("touch -t 202001010000 model.bin; git update-index --refresh").assert_success();
    repo.run_shell("rm -r .git/lfs").assert_success();
    repo.run_internos("worktree remove w").assert_success();
    repo.run_shell("rm -rf .git/lfs").assert_success();
    repo.run_internos("worktree restore w").assert_success();
    assert_eq!(worktree.read("model.bin"), "weights\n");
}

#[test]
fn restore_recovers_included_files_as_of_removal() {
    let repo = create_project();
    repo.commit_file(".worktreeinclude", ".env\n*.log\nnode_modules/\n");
    let copies = [".env", "deleted-there.log", "deleted-here.log", "node_modules/package/index.js"];
    copies.iter().for_each(|path| repo.write(path, "old"));
    let worktree = repo.create_worktree("w");
    worktree.run_shell("rm deleted-here.log").assert_success();
    let expected = worktree.read_files();
    worktree.write("node_modules/installed/index.js", "rebuildable");
    repo.run_internos("worktree remove w").assert_success();
    copies.iter().for_each(|path| repo.write(path, "new"));
    repo.run_shell("rm deleted-there.log").assert_success();
    repo.run_internos("worktree restore w").assert_success().assert_not_contains("warning");
    assert_eq!(worktree.read_files(), expected);
}

#[test]
fn identical_large_copies_are_stored_once_and_restored_separately() {
    let repo = create_project();
    let content = "x".repeat(1 << 20);
    repo.commit_file(".worktreeinclude", "*.log\n");
    repo.write("large.log", &content);
    let worktrees = ["one", "two", "edited"].map(|name| repo.create_worktree(name));
    let edited_content = content.replacen('x', "y", 1);
    worktrees[2].write("large.log", &edited_content);
    let total_mebibytes = ["one", "two", "edited"].map(|name| {
        repo.run_internos(&format!("worktree remove {name} --json")).assert_success().parse_json()["trash_bytes"]
            .as_u64()
            .unwrap()
            >> 20
    });
    assert_eq!(total_mebibytes, [1, 1, 2]);
    repo.run_internos("worktree restore one").assert_success();
    assert_eq!(worktrees[0].join("large.log").metadata().unwrap().nlink(), 1);
    worktrees[0].write("large.log", "overwritten in place");
    repo.write("large.log", "overwritten in place");
    repo.run_shell("git internos worktree restore two; git internos worktree restore edited").assert_success();
    assert!(worktrees[1].read("large.log") == content && worktrees[2].read("large.log") == edited_content);
}

/// Stores a format 1 trash entry whose removal deleted the copies `same.log`, `edited.log` and `replaced.log`.
fn store_entry_without_copies(repo: &TestEnvironment) -> TestEnvironment {
    ["same.log", "edited.log", "replaced.log", "other.log"].iter().for_each(|name| repo.write(name, "original"));
    let entry = write_trash_fixture(repo);
    let json = entry.read("entry.json").replace("2027-01-04T12:00:00Z", &jiff::Timestamp::now().to_string());
    entry.write("entry.json", json.replace("/moved/", &format!("{}/", repo.as_str())));
    entry.write("git/internos.json", include_str!("../../fixtures/worktree-v1.json"));
    // File timestamps have a granularity of up to 10 ms.
    std::thread::sleep(std::time::Duration::from_millis(30));
    entry
}

#[test]
fn restore_copies_only_unchanged_originals_when_entry_has_no_copies() {
    let repo = create_project();
    store_entry_without_copies(&repo);
    repo.run_shell("echo newer >edited.log; mv other.log replaced.log").assert_success();
    let restore_output =
        repo.run_internos("worktree restore login").assert_success().assert_contains("edited.log, replaced.log");
    let worktree = repo.with_dir(restore_output.trim_stdout());
    assert_eq!(worktree.read("same.log"), "original");
    assert!(!worktree.exists("edited.log") && !worktree.exists("replaced.log"));
}

#[test]
fn recovery_recopies_file_truncated_by_killed_restore() {
    let repo = create_project();
    let entry = store_entry_without_copies(&repo);
    let worktree = repo.with_dir("code/.worktrees/login");
    let journal = include_str!("../../fixtures/journal-restore-v1.json").replace("ENTRY", &entry.read("entry.json"));
    repo.write(
        format!(".git/internos-worktrees/pending/{TRASH_ENTRY_ID}.json"),
        journal.replace("/moved/", &format!("{}/", repo.as_str())),
    );
    repo.run_shell(&format!(
        "git worktree add -q -b feat/login {0}; mv {1}/git/internos.json .git/worktrees/login; rm -r {1}/git {1}/files",
        worktree.as_str(),
        entry.as_str()
    ))
    .assert_success();
    worktree.write("same.log", "orig");
    repo.run_internos("worktree list").assert_success().assert_contains("finished restoring login");
    assert_eq!([worktree.read("same.log"), worktree.read("edited.log")], ["original", "original"]);
}

#[test]
fn remove_board_and_doctor_report_trash_size() {
    let repo = create_project();
    let read_sizes = || {
        ["--json", "doctor --json"]
            .map(|command| repo.run_internos(command).assert_success().parse_json()["trash_bytes"].clone())
    };
    assert_eq!(read_sizes(), [0, 0]);
    repo.create_worktree("one").write(".env", "x".repeat(3 << 20));
    repo.run_internos("worktree remove one").assert_success().assert_contains("The trash contains 3.00 MiB");
    repo.create_landed_worktree("two").write(".env", "x".repeat(2 << 20));
    repo.run_internos("worktree prune --yes").assert_success().assert_contains("The trash contains 5.00 MiB");
    let entries = repo.run_internos("worktree trash --json").assert_success().parse_json();
    let expected: u64 = entries.as_array().unwrap().iter().map(|entry| entry["bytes"].as_u64().unwrap()).sum();
    assert_eq!(read_sizes(), [expected, expected]);
    repo.write(".git/internos-worktrees/trash-sizes.json", "damaged");
    for command in ["doctor --format text", "--format text"] {
        repo.run_internos(command).assert_success().assert_contains("5.00 MiB");
    }
    repo.run_internos("worktree restore one").assert_success();
    assert_eq!(read_sizes()[0], entries[1]["bytes"]);
    repo.run_internos("worktree trash --empty").assert_success();
    assert_eq!(read_sizes(), [0, 0]);
}

#[cfg(target_os = "linux")]
#[test]
fn read_only_directories_are_deleted() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    worktree
        .run_shell("for d in scratch node_modules; do mkdir -p $d/a/b; touch $d/a/b/file; chmod 555 $d/a/b $d/a; done")
        .assert_success();
    // Root ignores file modes unless it loses this capability.
    let prefix = if rustix::process::geteuid().is_root() { "setpriv --bounding-set=-dac_override" } else { "" };
    assert_eq!(
        repo.run_shell(&format!("{prefix} git internos worktree remove w --json")).assert_success().parse_json()["trash"]
            ["files"],
        1
    );
    repo.run_shell(&format!("{prefix} git internos worktree trash --empty")).assert_success();
    assert_eq!(repo.run_shell("ls -A .git/internos-worktrees/trash").assert_success().trim_stdout(), "");
}

#[test]
fn relative_pattern_files_resolve_from_worktree_root() {
    let repo = create_project();
    repo.run_shell("git config core.excludesFile .ignores; git config core.attributesFile .attributes")
        .assert_success();
    repo.write(".ignores", "*.precious\n");
    let worktree = repo.create_worktree("w");
    worktree.commit_file(".ignores", "*.tmp\n");
    worktree.commit_file(".attributes", "*.txt text\n");
    worktree.commit_file("crlf.txt", "line\r\n");
    worktree.run_shell("touch crlf.txt run.tmp notes.precious").assert_success();
    assert_eq!(worktree.run_git("status --porcelain"), "?? notes.precious");
    for directory in [repo.clone(), repo.create_dir("subdirectory")] {
        directory
            .run_internos("worktree remove w")
            .assert_exit_code(5)
            .assert_contains("dirty: untracked: notes.precious\n");
    }
    worktree.run_shell("rm notes.precious").assert_success();
    repo.with_dir("subdirectory").run_internos("worktree remove w").assert_success();
}
