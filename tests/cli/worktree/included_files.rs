//! The attributes, symlinks and virtualenvs among the files that `.worktreeinclude` names.

use std::os::unix::fs::MetadataExt;

use proptest::prelude::*;

use super::*;
use crate::sandbox::create_seeded_config;

fn create_project_with_includes() -> TestEnvironment {
    let repo = create_project();
    repo.write(".worktreeinclude", "scratch/\n.env\n.venv\n");
    repo
}

fn read_attributes(checkout: &TestEnvironment, path: &str) -> (u32, i64, i64) {
    let metadata = checkout.join(path).symlink_metadata().unwrap();
    (metadata.mode(), metadata.mtime(), metadata.mtime_nsec())
}

#[test]
fn copies_keep_modes_and_mtimes_when_created_and_restored() {
    let repo = create_project_with_includes();
    repo.write("scratch/private/key", "x");
    let script = "cd scratch; ln -s private/key link; ln -s \"$PWD/private\" absolute; chmod 400 private/key
        chmod 700 private; chmod 750 .; touch -ht 202601010000 . private private/key link absolute";
    repo.run_shell(script).assert_success();
    let worktree = repo.create_worktree("w");
    for command in ["true", "git internos worktree remove w && git internos worktree restore w"] {
        repo.run_shell(command).assert_success();
        for path in ["scratch", "scratch/private", "scratch/private/key", "scratch/link", "scratch/absolute"] {
            assert_eq!(read_attributes(&worktree, path), read_attributes(&repo, path), "{path} after {command}");
        }
    }
}

#[test]
fn create_warns_when_worktree_lacks_target_of_symlink() {
    let repo = create_project_with_includes();
    repo.write("secret.log", "x");
    repo.run_shell("ln -s \"$PWD/secret.log\" .env").assert_success();
    repo.run_internos("worktree create w").assert_success().assert_contains("lacks their targets: .env");
}

#[test]
fn create_copies_no_virtualenv_and_suggests_setup_command() {
    let repo = create_project_with_includes();
    for path in [".venv/pyvenv.cfg", ".venv/bin/tool", "scratch/env/conda-meta/history", "../shared/pyvenv.cfg"] {
        repo.write(path, "x");
    }
    repo.write("scratch/data", "x");
    repo.run_shell("ln -s ../../shared scratch/linked").assert_success();
    let output = repo.run_internos("worktree create w").assert_success().assert_not_contains(".worktreeinclude");
    let output = output.assert_contains("its own .venv, scratch/env, scratch/linked");
    let worktree = repo.with_dir(output.trim_stdout());
    assert!(!worktree.exists(".venv"));
    assert_eq!(worktree.run_shell("ls scratch").assert_success().trim_stdout(), "data");
}

proptest! {
    #![proptest_config(create_seeded_config(3))]

    #[test]
    fn symlink_resolves_into_worktree_when_its_target_is_in_primary_checkout(
        links in prop::collection::vec((0..4_usize, 0..7_usize), 12),
    ) {
        let repo = create_project_with_includes();
        let root = repo.with_root_dir();
        root.write("repo-data/a", "x");
        root.run_shell("ln -s repo alias").assert_success();
        let mut expected_targets = Vec::new();
        for (index, (depth, kind)) in links.into_iter().enumerate() {
            let (dir, up) = (format!("scratch{}", "/d".repeat(depth)), "../".repeat(depth + 1));
            let (target, expected) = [
                (format!("{}/a", repo.as_str()), "repo/code/.worktrees/w/a"),
                (format!("{}/alias/a", root.as_str()), "repo/code/.worktrees/w/a"),
                (repo.as_str().to_owned(), "repo/code/.worktrees/w"),
                (format!("{up}a"), "repo/code/.worktrees/w/a"),
                (format!("{up}../repo/a"), "repo/code/.worktrees/w/a"),
                (format!("{up}../repo-data/a"), "repo-data/a"),
                (format!("{}-data/a", repo.as_str()), "repo-data/a"),
            ][kind].clone();
            std::os::unix::fs::symlink(target, repo.create_dir(&dir).join(index.to_string())).unwrap();
            expected_targets.push((format!("{dir}/{index}"), root.join(expected)));
        }
        let worktree = repo.create_worktree("w");
        for (link, expected) in expected_targets {
            prop_assert_eq!(worktree.join(link).canonicalize().unwrap(), expected);
        }
    }
}

#[test]
fn create_copies_empty_directories_when_they_are_included() {
    let repo = create_project_with_includes();
    repo.write("scratch/file", "x");
    repo.run_shell("mkdir -p scratch/cache/empty unrelated; chmod 750 scratch/cache/empty").assert_success();
    let worktree = repo.create_landed_worktree("w");
    for path in ["scratch", "scratch/cache", "scratch/cache/empty"] {
        assert_eq!(read_attributes(&worktree, path), read_attributes(&repo, path), "{path}");
    }
    assert!(!worktree.exists("unrelated"));
    repo.run_internos("worktree prune --yes").assert_success();
    assert!(!worktree.exists(""));
}
