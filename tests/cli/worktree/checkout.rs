//! The files of a new worktree and their status, compared with git's, and background jobs of hooks.

use super::create_project;
use crate::sandbox::TestEnvironment;

/// Asserts that `create` and `git worktree add` write the same files and index. Both branch names start with `feat/`.
#[track_caller]
fn assert_checkout_matches_git(repo: &TestEnvironment, name: &str) -> TestEnvironment {
    let worktree = repo.create_worktree(name);
    repo.run_git(&format!("worktree add -q -b feat/git-{name} ../git-{name}"));
    let expected = repo.with_root_dir().with_dir(format!("git-{name}"));
    assert_eq!(worktree.read_files(), expected.read_files(), "{name}");
    // `diff-files` does not refresh the index, so it reports wrong stat data.
    for command in ["diff-files", "ls-files --stage", "write-tree", "status --porcelain"] {
        assert_eq!(worktree.run_git(command), expected.run_git(command), "{name}: {command}");
    }
    worktree
}

fn create_attribute_project() -> TestEnvironment {
    let repo = create_project();
    for path in ["x.up", "x.none", "x.crlf", "x.id", "x.bin", "dir/y.up", "dir/z.crlf", "dir/UPPER.CRLF", "run"] {
        repo.write(path, "text $Id$\nline\n");
    }
    repo.write("empty", "");
    repo.write("x.utf16", b"h\0i\0\n\0");
    repo.write(
        ".gitattributes",
        "[attr]upper filter=up\n*.up upper\n*.none filter=none\n*.crlf eol=crlf\n*.id ident\n*.bin binary\n\
         *.utf16 working-tree-encoding=UTF-16LE\n",
    );
    repo.write("dir/.gitattributes", "y.up -filter\n");
    repo.run_shell("chmod +x run x.up && ln -s dir/y.up link.up").assert_success();
    repo.commit_all();
    repo
}

#[test]
fn create_matches_git_for_each_setting() {
    let repo = create_attribute_project();
    repo.run_git("config filter.up.smudge 'tr t T'");
    repo.run_git("config filter.up.clean 'tr T t'");
    assert_eq!(assert_checkout_matches_git(&repo, "loose").read("x.up"), "TexT $Id$\nline\n");
    repo.run_git("repack -adq");
    let settings = [
        ("core.fileMode", "false"),
        ("core.symlinks", "false"),
        ("core.autocrlf", "true"),
        ("core.eol", "crlf"),
        ("core.ignoreCase", "true"),
        ("core.precomposeUnicode", "true"),
        ("attr.tree", "HEAD~"),
    ];
    for (key, value) in settings {
        let config = repo.read(".git/config");
        repo.run_git(&format!("config {key} {value}"));
        assert_checkout_matches_git(&repo, &key.to_lowercase());
        repo.write(".git/config", config);
    }
}

#[test]
fn create_applies_conditional_includes_of_new_worktree() {
    let repo = create_attribute_project();
    repo.write(".git/included", "[core]\nautocrlf = true\n[filter \"up\"]\nsmudge = tr t T\nclean = tr T t\n");
    let config = repo.read(".git/config");
    let conditions = [
        ("onbranch:feat/", true),
        ("onbranch:main", false),
        ("gitdir:**/worktrees/", true),
        ("gitdir:**/elsewhere/", false),
    ];
    for (index, (condition, is_included)) in conditions.into_iter().enumerate() {
        repo.write(".git/config", format!("{config}[includeIf \"{condition}\"]\npath = included\n"));
        let name = format!("w{index}");
        let worktree = assert_checkout_matches_git(&repo, &name);
        assert_eq!(worktree.read("b") == "b\r\n", is_included, "{condition}");
        worktree.write("b", "b\r\n");
        worktree.write("x.up", "TexT $Id$\nline\n");
        assert_eq!(repo.get_worktree_status(&name)["dirty"], !is_included, "{condition}");
    }
}

#[test]
fn create_passes_only_filtered_paths_to_git() {
    let repo = create_project();
    repo.write(".gitattributes", "a filter=log\nb filter=none\n");
    repo.commit_all();
    let trace_path = repo.join(".git/trace");
    repo.with_env("GIT_TRACE", &trace_path).create_worktree("no-driver");
    assert!(!repo.read(&trace_path).contains("checkout-index"));
    repo.run_git("config filter.log.smudge 'cat b -'");
    let worktree = repo.with_env("GIT_TRACE", &trace_path).create_worktree("driver");
    assert!(worktree.read("a").starts_with("b\n1\n"));
    assert!(!repo.read(&trace_path).contains("git reset"));

    repo.run_git("config filter.none.smudge false");
    repo.run_git("config filter.none.required true");
    repo.run_internos("worktree create required").assert_exit_code(1).assert_contains("filter none failed");
}

#[test]
fn create_matches_git_when_blobs_are_deltas() {
    let (repo, mut random) = (create_project(), fastrand::Rng::with_seed(1));
    let mut lines: Vec<String> = (0..5000).map(|_| format!("{}\n", random.u64(..))).collect();
    for _ in 0..6 {
        for _ in 0..20 {
            let line_index = random.usize(..lines.len());
            lines[line_index] = format!("{}\n", random.u64(..));
            repo.write(format!("d{}/f{}", random.u8(..4), random.u8(..10)), lines.concat());
        }
        repo.write("duplicate", lines.concat());
        repo.commit_all();
    }
    for (name, option) in [("offsets", "repack.useDeltaBaseOffset=true"), ("ids", "repack.useDeltaBaseOffset=false")] {
        repo.run_git(&format!("-c {option} repack -adfq"));
        assert_checkout_matches_git(&repo, name);
    }
}

#[test]
fn create_fails_when_tree_has_invalid_path() {
    let repo = create_project();
    for name in ["..", ".git", ".GIT"] {
        let script = format!(
            "printf '040000 tree %s\\t{name}\\n' $(git rev-parse HEAD:) | git mktree | xargs git commit-tree -m x"
        );
        let commit = repo.run_shell(&script).assert_success().trim_stdout().to_owned();
        repo.run_internos(&format!("worktree create w --base {commit}"))
            .assert_exit_code(1)
            .assert_contains("invalid path");
        assert!(!repo.exists("code/.worktrees/a"));
    }
}

#[test]
fn status_matches_git_when_attributes_are_untracked_or_in_tree() {
    let repo = create_project();
    repo.write(".gitattributes", "b text\n");
    repo.commit_all();
    let worktree = repo.create_worktree("w");
    let assert_status_matches_git = || {
        let is_dirty = worktree.run_git("hash-object b") != worktree.run_git("rev-parse :b");
        assert_eq!(repo.get_worktree_status("w")["dirty"], is_dirty);
    };
    worktree.write("b", "b\r\n");
    assert_status_matches_git();
    repo.run_git("config attr.tree HEAD~");
    assert_status_matches_git();
}

#[test]
fn remove_keeps_file_when_untracked_attributes_name_lossy_filter() {
    let repo = create_project();
    repo.commit_file("dir/notebook", "code\n");
    repo.write(".git/info/exclude", ".gitattributes\n");
    repo.run_git("config filter.strip.clean 'grep -v output'");
    let worktree = repo.create_worktree("w");
    worktree.write("dir/.gitattributes", "notebook filter=strip\n");
    worktree.write("dir/notebook", "code\noutput\n");
    repo.run_internos("worktree remove w").assert_success();
    repo.run_internos("worktree restore w").assert_success();
    assert_eq!(worktree.read("dir/notebook"), "code\noutput\n");
}

#[test]
fn status_ignores_executable_bit_only_when_file_mode_is_false() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    worktree.run_shell("chmod +x b").assert_success();
    assert_eq!(repo.get_worktree_status("w")["dirty"], true);
    repo.run_git("config core.fileMode false");
    assert_eq!(repo.get_worktree_status("w")["dirty"], false);
    worktree.write("b", "c\n");
    assert_eq!(repo.get_worktree_status("w")["dirty"], true);
}

/// A hard link stands for the second spelling that a case-insensitive filesystem gives a file.
#[cfg(target_os = "linux")]
#[test]
fn status_ignores_other_spelling_only_when_it_is_same_file() {
    let repo = create_project();
    repo.commit_file("dir/caf\u{e9}", "text\n");
    let worktree = repo.create_worktree("w");
    for (setting, spelling) in [("core.ignoreCase", "dir/CAF\u{e9}"), ("core.precomposeUnicode", "dir/cafe\u{301}")] {
        std::fs::hard_link(worktree.join("dir/caf\u{e9}"), worktree.join(spelling)).unwrap();
        assert_eq!(repo.get_worktree_status("w")["dirty"], true);
        repo.run_git(&format!("config {setting} true"));
        assert_eq!(repo.get_worktree_status("w")["dirty"], false);
        std::fs::remove_file(worktree.join(spelling)).unwrap();
        worktree.write(spelling, "new work\n");
        assert_eq!(repo.get_worktree_status("w")["dirty"], true);
        std::fs::remove_file(worktree.join(spelling)).unwrap();
    }
}

#[test]
fn create_returns_when_hook_and_setup_command_leave_background_jobs() {
    let repo = create_project();
    // Each job waits for a file that is written after `create` has returned, then writes to its inherited output.
    repo.write_script(
        "../bin/start-job",
        "#!/bin/sh\necho \"$1 started\"\ncd \"$HOME\"\n\
         (for _ in $(seq 600); do [ -e returned ] && echo late && echo late >&2 && \
         touch \"$1\" && break; sleep 0.1; done) &\n",
    );
    repo.write_script(".git/hooks/post-checkout", "#!/bin/sh\nstart-job hook\n");
    repo.run_git("config internos.setupCommand 'start-job setup'");
    repo.run_shell(
        "output=$(git internos worktree create w 2>&1) && echo \"$output\" && cd && touch returned && \
         for _ in $(seq 300); do [ -e hook ] && [ -e setup ] && exit; sleep 0.1; done; false",
    )
    .assert_success()
    .assert_contains("hook started")
    .assert_contains("setup started");
}
