//! `core.sharedRepository` and `safe.directory`. The tests that need a second user are skipped unless run as root.

use std::os::unix::fs::MetadataExt;

use crate::sandbox::{BINARY, CommandOutput, TestEnvironment, create_default_sandbox, create_in_tree_repo};

const GROUP_ID: u32 = 61_000;
const FIRST_USER_ID: u32 = 61_001;
const SECOND_USER_ID: u32 = 61_002;

fn can_change_user() -> bool {
    let is_possible = cfg!(target_os = "linux") && rustix::process::geteuid().is_root();
    if !is_possible {
        eprintln!("skipped: changing the user needs root on Linux");
    }
    is_possible
}

fn get_mode(repo: &TestEnvironment, path: &str) -> u32 {
    repo.join(path).metadata().unwrap().mode() & 0o7777
}

/// Runs `script` with umask 022 as a user whose supplementary group is [`GROUP_ID`].
fn run_as_user(directory: &TestEnvironment, user_id: u32, script: &str) -> CommandOutput {
    let identity = [format!("--reuid={user_id}"), format!("--regid={user_id}"), format!("--groups={GROUP_ID}")];
    let command = ["sh".to_owned(), "-ec".to_owned(), format!("umask 022; {script}")];
    directory.with_env("INTERN_SESSION_ID", user_id.to_string()).run("setpriv", identity.into_iter().chain(command))
}

#[test]
fn created_paths_match_git_modes_in_shared_repo() {
    for (setting, umask) in [("group", "022"), ("true", "077"), ("all", "077"), ("0640", "022"), ("0660", "002")] {
        let repo = create_default_sandbox().create_dir("repo");
        repo.run_shell(&format!(
            "umask {umask}; git init -q --shared={setting}; mkdir src; echo a >src/a; git add .; git commit -qm base
            git internos init; git internos start kept; git internos register me; git internos send me text
            git internos inbox; git internos wait --timeout 10ms || true; git internos worktree create removed
            git internos worktree list; git internos worktree remove removed; git internos worktree overlap"
        ))
        .assert_success();
        let (directory_mode, file_mode) = (get_mode(&repo, ".git/refs/heads"), get_mode(&repo, ".git/index"));
        let paths =
            repo.run_shell("find .git/internos* .git/worktrees/*/internos* .git/worktrees/kept/index").assert_success();
        for path in paths
            .assert_contains("bus.db-wal")
            .assert_contains("bus.db-shm")
            .assert_contains("bus.db-live/")
            .assert_contains("entry.json")
            .trim_stdout()
            .lines()
        {
            let expected = if repo.join(path).is_dir() { directory_mode } else { file_mode };
            assert_eq!(format!("{:o}", get_mode(&repo, path)), format!("{expected:o}"), "{path} with {setting}");
        }
        assert_eq!(get_mode(&repo, ".git/hooks/pre-commit") & 0o770, directory_mode & 0o770, "{setting}");
    }
}

#[test]
fn state_dir_follows_umask_until_hooks_install_applies_shared_mode() {
    let repo = create_in_tree_repo();
    repo.run_shell("umask 022; chmod 755 .git; git config core.sharedRepository umask; git internos claim a")
        .assert_success();
    let get_modes = || [".git/internos", ".git/internos/bus.db"].map(|path| get_mode(&repo, path));
    assert_eq!(get_modes(), [0o755, 0o644]);
    repo.run_shell("git config core.sharedRepository group; git internos hooks install").assert_success();
    assert_eq!(get_modes(), [0o2775, 0o664]);
}

#[test]
fn second_group_member_can_modify_state_of_first() {
    if !can_change_user() {
        return;
    }
    let (root, repo) = (create_default_sandbox(), "repo");
    root.run_git("config --global safe.directory *");
    // The build directory may be inaccessible to other users.
    root.run_shell(&format!(
        "chmod 755 .; chmod 777 home; rm bin/git-internos; cp {BINARY} bin; install -d -m 2775 -g {GROUP_ID} {repo}"
    ))
    .assert_success();
    let repo = root.with_dir(repo);
    let first_user_script = "git init -q --shared=group; echo a >a; git add a; git commit -qm base; git internos init
        git internos register one; git internos start auth; git internos claim a; git internos send one text
        git internos inbox; git internos checkpoint --workstream auth -m first --commit; git internos
        git internos worktree create old; mkdir code/.worktrees/old/notes; echo text >code/.worktrees/old/notes/draft
        git internos worktree remove old --force";
    run_as_user(&repo, FIRST_USER_ID, first_user_script).assert_success();
    run_as_user(&repo, SECOND_USER_ID, "git internos claim a").assert_exit_code(5).assert_contains("by one");
    let second_user_script = "export XDG_DATA_HOME=~/two XDG_CONFIG_HOME=~/two XDG_STATE_HOME=~/two
        git internos register two; git internos send one text; git internos send two text
        git internos wait; git internos inbox; git internos claim b; git internos hooks install; git internos start search
        git internos task add Title; git internos checkpoint --workstream auth -m second --commit; git internos
        git internos worktree restore old; test -f code/.worktrees/old/notes/draft
        git internos worktree create new; git internos worktree remove new; git internos worktree remove auth
        git internos init; git internos setup codex; cd code/.worktrees/search; echo c >c; git add c; git commit -qm c
        cd -; git internos worktree land search; git internos worktree prune --yes";
    run_as_user(&repo, SECOND_USER_ID, second_user_script).assert_success().assert_not_contains("denied");
    run_as_user(&repo, FIRST_USER_ID, "git internos inbox; git internos worktree restore new")
        .assert_success()
        .assert_contains("two");
    run_as_user(&repo, FIRST_USER_ID, "git internos worktree trash --empty").assert_success();
    assert_eq!(repo.run_shell("ls .git/internos-worktrees/trash").assert_success().stdout, "");
}

#[test]
fn commands_write_nothing_when_git_rejects_repo_owner() {
    if !can_change_user() {
        return;
    }
    for (checkout, foreign_path) in
        [("repo", "."), ("repo", ".git"), ("linked", ".git"), ("linked", "../repo/.git/worktrees/linked")]
    {
        let repo = create_in_tree_repo();
        repo.run_git("worktree add -q ../linked");
        repo.run_git("config safe.directory *");
        let checkout = repo.with_root_dir().with_dir(checkout);
        checkout.run_shell(&format!("chown {FIRST_USER_ID} {foreign_path}")).assert_success();
        checkout.try_run_git("status").assert_exit_code(128);
        let list_paths = || repo.with_root_dir().run_shell("find . | sort").assert_success().stdout.clone();
        let paths_before = list_paths();
        for command in ["", "claim a", "register me", "init", "start auth", "hooks install", "task add Title"] {
            let expected_hint = format!("git config --global --add safe.directory {}", checkout.as_str());
            checkout.run_internos(command).assert_exit_code(5).assert_contains(&expected_hint);
        }
        repo.with_root_dir()
            .run_internos(&format!("claim {}/a", checkout.as_str()))
            .assert_exit_code(5)
            .assert_contains("safe.directory");
        assert_eq!(list_paths(), paths_before);
    }
}

#[test]
fn ownership_check_matches_git_safe_directory() {
    if !can_change_user() {
        return;
    }
    let repo = create_in_tree_repo();
    repo.run_git("config internos.statusMaxLines invalid");
    repo.run_shell(&format!("chown -R {FIRST_USER_ID} .")).assert_success();
    let parent_pattern = format!("-c safe.directory={}/*", repo.with_root_dir().as_str());
    let exact_path = format!("-c safe.directory={}", repo.as_str());
    let sudo = repo.with_env("SUDO_UID", FIRST_USER_ID.to_string());
    let reset_options = "-c safe.directory=* -c safe.directory=";
    for (caller, options) in [
        (&repo, "-c safe.directory=*"),
        (&repo, &exact_path),
        (&repo, &parent_pattern),
        (&repo, reset_options),
        (&sudo, ""),
    ] {
        let is_accepted = caller.try_run_git(&format!("{options} status")).exit_code == 0;
        caller.try_run_git(&format!("{options} internos claims")).assert_exit_code(if is_accepted { 0 } else { 5 });
        let check_output = caller.try_run_git(&format!("{options} internos check --staged"));
        assert_eq!(check_output.stderr.contains("statusMaxLines"), is_accepted, "{options}: {check_output}");
    }
}

#[test]
fn workspace_search_writes_nothing_when_git_rejects_repo_owner() {
    if !can_change_user() {
        return;
    }
    let root = create_default_sandbox();
    let workspace = root.init_repo("workspace");
    workspace.write("projects/shop/PROJECT.md", "# Shop\n");
    workspace.with_dir("projects/shop").run_internos("workstream create auth --thread-id discord:1").assert_success();
    workspace.run_shell(&format!("chown -R {FIRST_USER_ID} .")).assert_success();
    let caller = root.create_dir("outside").with_env("INTERNOS_WORKSPACE", workspace.as_str());
    for command in ["status --thread-id discord:1 --phase review", "registry"] {
        caller.run_internos(command).assert_exit_code(5).assert_contains("safe.directory");
    }
    assert_eq!(workspace.run_shell("find . -user 0").assert_success().stdout, "");
}
