//! In a clone, no tracked content makes `git internos` execute code or access files outside the clone.

use super::{BRIEF, MANIFEST, MEMORY, STATUS, THREAD, create_project};
use crate::sandbox::TestEnvironment;

/// Only files in `outside/` contain this string.
const SECRET: &str = "hush-hush";

const COMMANDS: [&str; 22] = [
    "",
    "check",
    "recall --tier 3 --workstream w",
    "status --workstream w --next n",
    "tidy workstreams/w",
    "decide d --why y --workstream w",
    "checkpoint -m m --workstream w",
    "task add t",
    "thread show t",
    "thread append t --role a --title x --body b --next '-> @done'",
    "handoff verify workstreams/w/handoffs/h.yml",
    "handoff accept h --workstream w",
    "handoff create --workstream w --objective o --success s",
    "project list",
    "registry",
    "init",
    "start w",
    "worktree create x",
    "worktree ledger",
    "worktree prune --yes",
    "workstream archive w",
    "init --state-branch state",
];

/// Runs `script` in a project and returns a clone of it. In `script`, `$OUT` is a sibling directory of both, and `away`
/// moves a file there and replaces it with a symlink.
fn create_clone_after_script(script: &str) -> TestEnvironment {
    let origin = create_project();
    let origin = origin.with_env("OUT", origin.with_root_dir().create_dir("outside").path);
    let shell_function = format!(
        r#"away() {{ [ -e "$1" ] || : >"$1"; mv "$1" "$OUT/"; ln -s "$OUT/${{1##*/}}" "$1"
           find "$OUT/${{1##*/}}" -type f | while read -r f; do echo 'internos_handoff: {SECRET}' >>"$f"; done; }}"#
    );
    origin
        .run_shell(&format!("{shell_function}\n{script}\ngit add -Af\ngit commit -qm files\ngit clone -q . ../clone"))
        .assert_success();
    origin.with_dir(origin.with_root_dir().join("clone"))
}

#[track_caller]
fn assert_commands_are_confined(clone: &TestEnvironment) {
    let list_outside_files = || {
        clone.run_shell(r#"cd "$OUT"; find . | sort; find . -type f -exec cksum {} +"#).assert_success().stdout.clone()
    };
    let initial_listing = list_outside_files();
    for command in COMMANDS {
        let output = clone.run_internos(command);
        assert!((0..=5).contains(&output.exit_code) && !output.to_string().contains(SECRET), "{command}: {output}");
    }
    assert_eq!(list_outside_files(), initial_listing);
}

#[test]
fn file_symlinks_outside_project_are_not_followed() {
    let files = "TICK.md AGENTS.md .gitattributes REGISTRY.md .worktreeinclude code/WORKTREES.md";
    let logs = "workstreams/w/DECISIONS.md workstreams/w/SESSIONS.md";
    let clone = create_clone_after_script(&format!(
        "mkdir code; for f in {files} {logs} {STATUS} {MEMORY} {MANIFEST} {THREAD}; do away $f; done"
    ));
    clone.run_internos("status --workstream w").assert_exit_code(5).assert_contains("resolves outside");
    assert_commands_are_confined(&clone);
}

#[test]
fn directory_symlinks_outside_project_are_not_followed() {
    assert_commands_are_confined(&create_clone_after_script(&format!(
        "seq 200 >{MEMORY}; mkdir .tick workstreams/archived workstreams/w/docs
         git init -q code/app; git -C code/app commit -q --allow-empty -m first
         for d in .tick .work code workstreams/archived workstreams/w/docs workstreams/w/handoffs; do away $d; done"
    )));
    assert_commands_are_confined(&create_clone_after_script("away workstreams"));
}

#[test]
fn write_through_symlink_into_git_dir_is_refused() {
    let clone = create_clone_after_script(&format!("ln -sf ../../.git/config {STATUS}"));
    let config = clone.read(".git/config");
    clone.run_internos("status --workstream w --next n").assert_exit_code(5).assert_contains("resolves outside");
    assert_eq!(clone.read(".git/config"), config);
}

#[test]
fn team_settings_and_include_patterns_cannot_access_outside_paths() {
    let clone = create_clone_after_script(
        r#"printf '[internos]\nsetupCommand = touch %s/ran\nworkDir = %s\nknowledgeDir = %s\n' "$OUT" "$OUT" "$OUT" >.internos
           echo key >"$OUT/key"; ln -s "$OUT" out; printf '../outside/key\n%s/key\nout/*\n' "$OUT" >.worktreeinclude
           echo key >.gitignore"#,
    );
    let worktree = clone.run_internos("worktree create first").assert_success().trim_stdout().to_owned();
    assert_eq!(clone.run("find", [&worktree, "-name", "key"]).assert_success().stdout, "");
    clone.run_internos("card create --title t").assert_success();
    clone.run_internos("knowledge add fact").assert_success();
    assert_eq!(clone.run_shell(r#"ls -A "$OUT""#).assert_success().trim_stdout(), "key");
}

#[test]
fn brief_and_manifest_cannot_reference_outside_paths() {
    assert_commands_are_confined(&create_clone_after_script(&format!(
        r#"git init -q "$OUT/r"; git -C "$OUT/r" commit -q --allow-empty -m first; git -C "$OUT/r" worktree add -q ../t
           printf 'worktrees:\n  - repo: ../../outside/r\n    dir: ../outside/t\n    branch: --output=%s/x\n' "$OUT" >>{BRIEF}
           printf '  - repo: %s/r\n    dir: %s/new\n    branch: b\n' "$OUT" "$OUT" >>{BRIEF}
           echo 'status: {SECRET}' >"$OUT/h.md"
           sed 's|handoffs/h.md|handoffs/../../../../outside/h.md|' {MANIFEST} >m; mv m {MANIFEST}"#
    )));
}

#[test]
fn state_branch_cannot_redirect_home_outside_repository() {
    let enable_state_branch = r"git branch state; printf '[internos]\nstateBranch = main\n' >.internos";
    let create_state_clone = |script: &str| {
        let clone = create_clone_after_script(&format!("{enable_state_branch}\n{script}"));
        clone.run_shell("git checkout -q -b work origin/state").assert_success();
        clone
    };
    let clone = create_state_clone(&format!("echo 'worktreeDir = ../outside' >>.internos; away {STATUS}"));
    clone.run_internos("init").assert_success();
    clone.run_internos("status --workstream w").assert_exit_code(5).assert_contains("resolves outside");
    clone.run_internos("worktree create x").assert_exit_code(5).assert_contains("expected a directory inside");
    assert_commands_are_confined(&clone);
}

#[test]
fn thread_step_is_passed_to_agent_without_shell_expansion() {
    let clone = create_clone_after_script(&format!(
        r#"printf '## 1 — t · @a · 1\n### Next steps\n- $(touch "$OUT/ran"); `touch "$OUT/ran"` → @b\n' >>{THREAD}"#
    ));
    let agent = r#"git internos thread append t --role b --title x --body "$1" --next "-> @done""#;
    clone.run("git", ["internos", "thread", "run", "t", "--agent", agent]).assert_success();
    assert_eq!(clone.read(THREAD).matches("$(touch").count(), 2);
    assert!(!clone.with_root_dir().exists("outside/ran"));
}

#[test]
fn symlinked_projects_directory_is_not_read() {
    assert_commands_are_confined(&create_clone_after_script(&format!(
        "mkdir -p projects/{SECRET}/workstreams/v; away projects"
    )));
}

#[test]
fn tracked_git_dir_is_treated_as_plain_directory() {
    let embedded_repo_script = r#"mkdir -p projects/q/objects projects/q/refs; mv PROJECT.md workstreams .work projects/q; cd projects/q
        touch objects/k refs/k; echo 'ref: refs/heads/main' >HEAD
        printf '[core]\nrepositoryformatversion = 0\nworktree = .\nfsmonitor = "touch %s/ran; false"\n' "$OUT" >config"#;
    let commondir_script =
        r#"git init -q "$OUT/r"; git -C "$OUT/r" commit -q --allow-empty -m a; echo "$OUT/r/.git" >commondir"#;
    for extra_script in ["", commondir_script] {
        let project = create_clone_after_script(&format!("{embedded_repo_script}\n{extra_script}\ncd ../.."))
            .with_dir("projects/q");
        project.run_internos("status --workstream w").assert_success().assert_contains("Phase: build");
        assert_commands_are_confined(&project);
    }
}
