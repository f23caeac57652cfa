//! Removal can be undone.

use super::{create_clone, create_project};
use crate::sandbox::TestEnvironment;

#[test]
fn prune_trashes_ignored_files_unless_rebuildable() {
    let repo = create_project();
    repo.write(".git/info/exclude", ".next\n.turbo\ndist\nfake/\nsame.key\nedited.key\nrotated.key\n");
    repo.write(".worktreeinclude", "*.key\n");
    ["same.key", "edited.key", "rotated.key"].iter().for_each(|name| repo.write(name, "key"));
    repo.commit_file(".internos", "[internos]\ndisposable = .env\n");
    repo.run_git("config internos.disposable dist");
    let worktree = repo.create_landed_worktree("w");
    let preserved_paths = [
        ".env",
        "scratch/notes",
        "src/debug.log",
        ".venv/notes",
        "fake/CACHEDIR.TAG",
        "edited.key",
        "rotated.key",
        "same.key",
    ];
    let rebuildable_paths = [
        "node_modules/x/y",
        "scratch/node_modules/z",
        "src/__pycache__/x.pyc",
        ".next/x",
        ".turbo/x",
        "dist/x",
        "target/debug/x",
        ".venv/pyvenv.cfg",
        ".venv/lib/x",
        "env/pyvenv.cfg",
    ];
    preserved_paths[..6].iter().chain(&rebuildable_paths).for_each(|path| worktree.write(path, path));
    worktree.write("env/.gitignore", "*\n");
    worktree.write("target/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n");
    repo.write("rotated.key", "new key");

    repo.assert_pruned(&worktree, "merge");
    let trash_entry = &repo.run_internos("worktree trash --json").assert_success().parse_json()[0];
    let mut expected = preserved_paths.map(|path| format!("{path:?}"));
    expected.sort();
    assert_eq!(
        repo.with_dir(trash_entry["path"].as_str().unwrap()).read_files().into_keys().collect::<Vec<_>>(),
        expected
    );
    assert_eq!(trash_entry["files"], preserved_paths.len());

    assert_eq!(repo.run_internos("worktree restore w").assert_success().trim_stdout(), worktree.as_str());
    assert!(preserved_paths[..6].iter().all(|path| worktree.read(path) == *path));
    assert_eq!([worktree.read("same.key"), worktree.read("rotated.key")], ["key", "key"]);
    assert_eq!(worktree.run_git("status --porcelain --branch"), "## feat/w");
    assert_eq!(repo.run_internos("worktree trash --json").assert_success().trim_stdout(), "[]");
}

#[test]
fn remove_does_not_follow_symlinks() {
    let repo = create_project();
    repo.write("node_modules/shared/index.js", "x");
    repo.write("scratch/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n");
    repo.commit_file("dir/file", "x\n");
    let worktree = repo.create_worktree("w");
    worktree.run_shell("ln -s ../../../node_modules node_modules; ln -s ../../../scratch x.log; mkdir __pycache__; ln -s ../../../../dir __pycache__/l; rm -r dir; ln -s ../../../dir dir").assert_success();
    repo.run_internos("worktree remove --force w").assert_success();
    assert!(["node_modules/shared/index.js", "scratch/CACHEDIR.TAG", "dir/file"].iter().all(|path| repo.exists(path)));
    repo.write("dir/file", "edited in the primary checkout\n");
    repo.run_internos("worktree restore w").assert_success();
    assert!(worktree.join("node_modules").is_symlink() && worktree.join("dir").is_symlink());
    assert_eq!(repo.read("dir/file"), "edited in the primary checkout\n");
}

#[test]
fn prune_backs_up_commits_reachable_only_from_worktree() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    let amended_commit = worktree.commit_file("first", "x\n");
    worktree.run_git("commit -q --amend -m again");
    worktree.run_git("switch -q --detach");
    let detached_commit = worktree.commit_file("experiment", "x\n");
    let per_worktree_commit = worktree.run_git("commit-tree -m private HEAD^{tree}");
    worktree.run_git(&format!("update-ref refs/worktree/mine {per_worktree_commit}"));
    worktree.run_git("switch -q feat/w");
    let tip = worktree.run_git("rev-parse HEAD");
    repo.squash_merge("feat/w");
    repo.assert_pruned(&worktree, "squash");
    repo.collect_garbage();
    let backup_commits = repo.run_git("rev-list --glob=refs/internos/trash");
    assert!(
        [&amended_commit, &detached_commit, &per_worktree_commit, &tip]
            .iter()
            .all(|commit| backup_commits.contains(*commit))
    );
    repo.run_internos("worktree restore w").assert_success();
    assert!(worktree.run_git("reflog --format=%H").contains(&detached_commit));
    assert_eq!(worktree.run_git("rev-parse refs/worktree/mine"), per_worktree_commit);
    repo.assert_pruned(&worktree, "squash");
}

#[test]
fn restore_recreates_branch_upstream_and_declaration() {
    let repo = create_clone("");
    repo.run_internos("workstream create auth").assert_success();
    let original_brief = repo.read("workstreams/auth/BRIEF.md");
    let worktree = repo.create_worktree("w --workstream auth");
    let declaring_brief = repo.read("workstreams/auth/BRIEF.md");
    let tip = worktree.commit_file("work", "x\n");
    worktree.run_git("push -q -u origin feat/w feat/w:main");
    let upstream = worktree.run_git("rev-parse --abbrev-ref @{upstream}");
    repo.assert_pruned(&worktree, "fast-forward");
    assert_eq!(repo.read("workstreams/auth/BRIEF.md"), original_brief);
    assert!(!repo.read(".git/config").contains("feat/w\"]"));
    repo.run_internos("worktree path w").assert_exit_code(4).assert_contains("worktree restore w");

    repo.run_internos("worktree restore w").assert_success().assert_contains("on feat/w");
    assert_eq!(repo.read("workstreams/auth/BRIEF.md"), declaring_brief);
    assert_eq!(
        [worktree.run_git("rev-parse feat/w"), worktree.run_git("rev-parse --abbrev-ref @{upstream}")],
        [tip, upstream]
    );
    repo.assert_pruned(&worktree, "fast-forward");
}

#[test]
fn prune_deletes_only_managed_branches_and_needs_all_for_external_worktrees() {
    let repo = create_project();
    repo.run_shell("git branch attached; git worktree add -q -b by-git code/.worktrees/by-git; git worktree add -q -b outside ../outside").assert_success();
    let worktrees = [
        repo.create_worktree("attached --branch attached"),
        repo.with_dir("code/.worktrees/by-git"),
        repo.with_root_dir().with_dir("outside"),
        repo.create_worktree("ours --branch ours"),
    ];
    for worktree in &worktrees {
        let branch = worktree.run_git("branch --show-current");
        worktree.commit_file(&branch, "x\n");
        repo.squash_merge(&branch);
    }
    repo.run_internos("worktree prune --yes --dry-run").assert_success().assert_contains("--yes removes 3 worktrees");
    repo.run_internos("worktree prune --yes").assert_success().assert_contains("Removed 3 worktrees");
    assert!(worktrees[2].exists("outside"));
    repo.run_internos("worktree prune --yes --all").assert_success().assert_contains("Removed 1 worktree");
    assert_eq!(repo.run_git("branch --format=%(refname:short)"), "attached\nby-git\nmain\noutside");
    assert_eq!(repo.run_internos("worktree restore outside").assert_success().trim_stdout(), worktrees[2].as_str());
}

#[test]
fn forced_remove_saves_files_and_index() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    worktree.commit_file("unmerged", "x\n");
    worktree.run_shell("echo staged >a; git add a; echo newer >a; rm b; echo x >untracked; echo y >planned; git add -N planned; git mv README.md READ.md; mkdir n; git -C n init -q").assert_success();
    let read_state =
        || (worktree.read_files(), worktree.run_git("status --porcelain"), worktree.run_git("diff --cached"));
    let state_before = read_state();
    repo.run_internos("worktree remove --force w").assert_success().assert_contains("kept feat/w");
    repo.collect_garbage();
    repo.run_internos("worktree restore w").assert_success();
    assert_eq!(read_state(), state_before);
}

#[test]
fn restore_does_not_overwrite_path_or_move_branch() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    let old_tip = worktree.commit_file("old", "x\n");
    worktree.write(".env", "first");
    let id = repo.run_internos("worktree remove w --json").assert_success().parse_json()["trash"]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    let new_tip = repo.create_worktree("w").commit_file("new", "x\n");
    repo.run_internos("worktree restore w").assert_exit_code(5).assert_contains("already exists");
    repo.run_internos("worktree remove w").assert_success();
    repo.run_internos(&format!("worktree restore {id}")).assert_success().assert_contains("feat/w has moved since");
    assert_eq!(
        [worktree.run_git("rev-parse HEAD"), repo.run_git("rev-parse feat/w"), worktree.read(".env")],
        [old_tip, new_tip, "first".to_owned()]
    );
    assert_eq!(worktree.run_git("status --porcelain"), "");
    repo.run_internos("worktree restore never").assert_exit_code(4).assert_contains("worktree trash");
}

#[test]
fn trash_persists_after_repo_move_until_emptied() {
    let repo = create_project();
    for name in ["one", "two"] {
        repo.create_landed_worktree(name).write(".env", "x".repeat(3000));
    }
    repo.run_internos("worktree prune --yes").assert_success();
    repo.with_root_dir().run_shell("mv repo moved").assert_success();
    let repo = repo.with_root_dir().with_dir("moved");
    assert_eq!(
        repo.with_dir(repo.run_internos("worktree restore two").assert_success().trim_stdout())
            .run_git("status --porcelain --branch"),
        "## feat/two"
    );
    repo.run_internos("worktree trash").assert_success().assert_contains("feat/one").assert_contains("KiB");
    repo.run_internos("worktree trash --empty --older-than 1d").assert_success().assert_contains("Deleted 0 worktrees");
    repo.run_internos("worktree trash --empty --older-than 30").assert_exit_code(2).assert_contains("such as 30d");
    repo.run_internos("worktree trash --empty").assert_success().assert_contains("Deleted 1 worktree");
    assert!(
        repo.run_git("for-each-ref refs/internos").is_empty()
            && repo.with_dir(".git/internos-worktrees/trash").read_files().is_empty()
    );
}

#[test]
fn restore_preserves_content_stripped_by_clean_filter() {
    let repo = create_project();
    repo.run_git("config filter.strip.clean 'grep -v output'");
    repo.commit_file(".gitattributes", "*.nb filter=strip\n");
    let worktree = repo.create_worktree("w");
    worktree.commit_file("run.nb", "code\noutput of a week's work\n");
    repo.run_git("merge -q feat/w");
    repo.assert_pruned(&worktree, "fast-forward");
    repo.run_internos("worktree restore w").assert_success();
    assert_eq!(worktree.read("run.nb"), "code\noutput of a week's work\n");
}

#[cfg(target_os = "linux")]
#[test]
fn remove_and_restore_work_across_filesystems() {
    let repo = create_project();
    repo.run_git("config internos.worktreeDir ../other/park");
    repo.with_root_dir().create_dir("other");
    let script = "mount -t tmpfs none ../other; w=$(git internos worktree create w); mkdir $w/scratch; echo kept >$w/scratch/x; ln -s x $w/scratch/l
        git internos worktree remove w >&2; ls -A ../other/park; git internos worktree restore w >&2; cat $w/scratch/l; git -C $w status --porcelain";
    assert_eq!(repo.run_in_mount_namespace(script).assert_success().trim_stdout(), "kept");
}

pub(super) const TRASH_ENTRY_ID: &str = "login-20270104-120000-0001";

/// Stores the fixture as a trash entry, and returns its directory.
pub(super) fn write_trash_fixture(repo: &TestEnvironment) -> TestEnvironment {
    let (entry, tip) =
        (repo.with_dir(".git/internos-worktrees/trash").with_dir(TRASH_ENTRY_ID), repo.run_git("rev-parse HEAD"));
    entry.write("entry.json", include_str!("../../fixtures/trash-v1.json").replace("TIP", &tip));
    entry.write("files/.env", "precious");
    entry.write("git/HEAD", "ref: refs/heads/feat/login\n");
    entry.write("git/commondir", "../..\n");
    entry.write("git/gitdir", "/moved/code/.worktrees/login/.git\n");
    entry.write("git/index", std::fs::read(repo.join(".git/index")).unwrap());
    entry
}

#[test]
fn restore_reads_format_v1_entry() {
    let repo = create_project();
    repo.run_internos("workstream create auth").assert_success();
    write_trash_fixture(&repo);
    let worktree = repo.with_dir(repo.run_internos("worktree restore login").assert_success().trim_stdout());
    assert_eq!(
        [worktree.run_git("status --porcelain --branch"), worktree.read(".env")],
        ["## feat/login\n D b", "precious"]
    );
    assert_eq!(repo.run_git("config branch.feat/login.description"), "Fix login");
    assert_eq!(
        worktree.run_internos("resolve").assert_success().trim_stdout(),
        repo.with_dir("workstreams/auth").as_str()
    );
}

#[test]
fn trash_empty_deletes_only_listed_entries() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    let amended_commit = worktree.commit_file("first", "x\n");
    worktree.run_git("commit -q --amend -m again");
    repo.run_shell("git internos worktree remove w; git internos worktree restore w").assert_success();
    repo.run_internos("worktree trash --empty").assert_success().assert_contains("Deleted 0 worktrees");
    assert!(repo.run_git("rev-list --glob=refs/internos/restored").contains(&amended_commit));
}

#[test]
fn remove_refuses_when_branch_name_is_not_restorable() {
    let repo = create_project();
    let worktree = repo.create_worktree("w");
    worktree.run_shell("git update-ref refs/heads/-x HEAD; git symbolic-ref HEAD refs/heads/-x").assert_success();
    repo.run_internos("worktree remove w").assert_exit_code(5).assert_contains("git branch -m");
    worktree.run_git("branch -m plain");
    repo.run_shell("git internos worktree remove w && git internos worktree restore w").assert_success();
}

#[test]
fn recovery_moves_nothing_when_journal_or_entry_has_external_path() {
    let repo = create_project();
    let external_dir = repo.with_root_dir().create_dir("elsewhere");
    external_dir.write("files/precious", "x");
    let entry_dir = write_trash_fixture(&repo);
    let entry = entry_dir.read("entry.json");
    let format_restore_journal = |path: &TestEnvironment, git_dir: &TestEnvironment| {
        format!(
            r#"{{"restore": {{"entry": {entry}, "path": "{}", "git_dir": "{}"}}}}"#,
            path.as_str(),
            git_dir.as_str()
        )
    };
    for (journal, expected_message) in [
        (
            format!(r#"{{"remove": {}}}"#, entry.replace(TRASH_ENTRY_ID, external_dir.as_str())),
            "has an invalid path, ref name or format version",
        ),
        (
            format_restore_journal(&repo.with_dir("code/.worktrees/login"), &external_dir.with_dir("git")),
            "has an invalid path, ref name or format version",
        ),
        (
            format_restore_journal(&repo.with_dir("code/.worktrees/.."), &repo.with_dir(".git/worktrees/login")),
            "has an invalid path, ref name or format version",
        ),
        (
            format_restore_journal(&external_dir.with_dir("login"), &repo.with_dir(".git/worktrees/login")),
            "had not begun",
        ),
    ] {
        let state_before = (external_dir.read_files(), entry_dir.read_files());
        repo.write(".git/internos/pending/login.json", &journal);
        repo.write(".git/internos-worktrees/pending/login.json", &journal);
        repo.run_internos("worktree list").assert_success().assert_contains(expected_message);
        assert_eq!((external_dir.read_files(), entry_dir.read_files()), state_before);
    }
    for (from, to) in [("branch.feat/login.description", "core.fsmonitor"), (r#"name": "login"#, r#"name": "../hooks"#)]
    {
        entry_dir.write("entry.json", entry.replace(from, to));
        repo.run_internos("worktree restore login").assert_exit_code(4);
    }
}

#[test]
fn remove_does_not_follow_symlink_in_cache_directory() {
    let repo = create_project();
    repo.create_worktree("w");
    repo.with_root_dir().write("elsewhere/w/precious", "x");
    repo.run_shell("mkdir -p .git/internos/cache; ln -s ../../../../elsewhere .git/internos/cache/listings")
        .assert_success();
    repo.run_internos("worktree remove w").assert_success();
    assert!(repo.with_root_dir().exists("elsewhere/w/precious"));
}

#[test]
fn large_worktree_is_restorable_during_and_after_deferred_deletion() {
    let repo = create_project();
    (0..1100).for_each(|number| repo.write(format!("bulk/{}/{number}", number % 7), number.to_string()));
    repo.write(".gitignore", "*.log\n");
    repo.commit_all();
    let worktree = repo.create_worktree("w");
    worktree.write("bulk/3/3", "edited");
    worktree.write("bulk/4/debug.log", "ignored");
    let expected_files = worktree.read_files();
    let remove_worktree = || {
        let result = repo.run_internos("worktree remove w --force --json").assert_success().parse_json();
        assert_eq!(result["trash"]["files"], 2);
        repo.with_dir(result["trash"]["path"].as_str().unwrap())
    };
    let restore_worktree = || {
        repo.run_internos("worktree restore w").assert_success();
        assert_eq!(worktree.read_files(), expected_files);
    };
    remove_worktree();
    restore_worktree();

    // A file that was written within the clock resolution before the removal would be kept.
    std::thread::sleep(std::time::Duration::from_millis(50));
    let files_dir = remove_worktree();
    let _ = std::fs::File::open(files_dir.join("../deletion")).and_then(|job_file| job_file.lock_shared());
    files_dir.run_shell("test ! -e ../deletion; test $(find . -type f | wc -l) = 2").assert_success();
    assert!(!repo.run_internos("doctor").stdout.contains("interrupted"));

    // An interrupted job is reported and then finished. It keeps a file that has changed since the removal.
    files_dir.write("../deletion", "bulk/3/3\0bulk/4/debug.log\0");
    files_dir.write("bulk/3/3", "edited");
    assert!(repo.run_internos("doctor").stdout.contains("deletion was interrupted"));
    repo.run_internos("worktree trash").assert_success();
    assert_eq!(
        ["../deletion", "bulk/3/3", "bulk/4/debug.log"].map(|path| files_dir.exists(path)),
        [false, true, false]
    );
    files_dir.write("bulk/4/debug.log", "ignored");
    restore_worktree();
}
