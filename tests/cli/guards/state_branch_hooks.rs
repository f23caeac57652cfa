//! Hooks that need files from the code checkout do not block commits on the state branch. All other hooks still apply.

use super::{assert_no_temporary_files, create_in_tree_project, format_notes};
use crate::sandbox::{STATE_HOME, TestEnvironment, create_default_repo};

const LINT_HOOK: &str = "#!/bin/sh\n./scripts/lint.sh\n";
const CHECKPOINT: &str = "checkpoint --workstream auth --commit";

/// Creates a repository with the workstream `auth` on a state branch, and installs `script` as the git hook `hook`.
/// Returns the repository and its home.
fn create_project_with_hook(hook: &str, script: &str) -> (TestEnvironment, TestEnvironment) {
    let repo = create_default_repo();
    repo.write_script("scripts/lint.sh", "#!/bin/sh\n");
    repo.commit_all();
    repo.write_script(&format!(".git/hooks/{hook}"), script);
    repo.run_internos("init").assert_success().assert_not_contains("not committed");
    let home = repo.with_dir(STATE_HOME);
    assert_eq!(home.run_git("status --porcelain"), "");
    repo.run_internos("workstream create auth").assert_success();
    (repo, home)
}

#[test]
fn hook_is_skipped_and_reported_when_it_requires_code() {
    for hook in ["pre-commit", "commit-msg"] {
        let (repo, home) = create_project_with_hook(hook, LINT_HOOK);
        home.run_shell("echo unrelated >>AGENTS.md").assert_success();
        for command in [CHECKPOINT, "task add One --commit", "workstream archive auth --commit"] {
            repo.run_internos(command).assert_success().assert_contains(&format!("Committed without the {hook} hook"));
        }
        assert_eq!(home.run_git("status --porcelain"), " M AGENTS.md");
        assert_eq!(home.run_git("log -1 --format=%s"), "chore(internos): auth: archive");
        assert_no_temporary_files(&repo, hook);
    }
}

#[test]
fn secret_scanner_hook_blocks_state_commit() {
    for scanner in [
        "! git diff --cached | grep SECRET",
        "! grep -r SECRET .",
        "! git diff --cached | grep SECRET || exit 1\n./scripts/lint.sh",
    ] {
        let (repo, home) = create_project_with_hook("pre-commit", &format!("#!/bin/sh\n{scanner}\n"));
        repo.write_script(".git/hooks/commit-msg", LINT_HOOK);
        home.write("workstreams/auth/notes.md", "SECRET\n");
        let head = home.run_git("rev-parse HEAD");
        repo.run_internos(CHECKPOINT).assert_exit_code(1).assert_contains("SECRET");
        assert_eq!(home.run_git("rev-parse HEAD"), head, "{scanner}");
    }
}

#[test]
fn commit_msg_hook_runs_when_pre_commit_is_skipped() {
    let (repo, home) = create_project_with_hook("pre-commit", LINT_HOOK);
    repo.write_script(
        ".git/hooks/commit-msg",
        "#!/bin/sh\n! grep SECRET \"$1\" && printf '\\nChange-Id: 1\\n' >>\"$1\"\n",
    );
    repo.run_internos(&format!("{CHECKPOINT} -m SECRET")).assert_exit_code(1);
    repo.run_internos(CHECKPOINT).assert_success().assert_not_contains("commit-msg");
    assert_eq!(home.run_git("log -1 --format=%b").trim(), "Change-Id: 1");
    repo.write_script(".git/hooks/commit-msg", LINT_HOOK);
    repo.run_internos("task add One --commit")
        .assert_success()
        .assert_contains("the pre-commit hook and the commit-msg hook");
}

#[test]
fn size_check_runs_when_pre_commit_is_skipped() {
    let repo = create_default_repo();
    repo.write_script(".git/hooks/pre-commit", LINT_HOOK);
    repo.run_internos("workstream create auth").assert_success();
    let home = repo.with_dir(STATE_HOME);
    home.write("workstreams/auth/MEMORY.md", format_notes(500));
    repo.run_internos("init").assert_success().assert_contains("not committed").assert_contains("git internos tidy");
    assert_eq!(home.run_git("rev-list --count HEAD"), "1");
}

#[test]
fn no_hook_is_skipped_in_tree() {
    let repo = create_in_tree_project();
    repo.write_script(".git/hooks/pre-commit", LINT_HOOK);
    repo.run_internos(CHECKPOINT).assert_exit_code(1).assert_contains("lint.sh");
}
