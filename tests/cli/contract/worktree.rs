use serde_json::json;

use super::recorder::{Recorder, list_paths, start_mcp_client, with_agent};
use crate::sandbox::{TestEnvironment, create_default_sandbox};

/// Returns a clone with the workstream `auth` and an ignored file that new worktrees copy.
fn create_clone() -> TestEnvironment {
    let root = create_default_sandbox();
    let seed = root.init_repo("seed");
    seed.write(".gitignore", "*.env\nnode_modules\n");
    seed.write(".worktreeinclude", "*.env\n");
    seed.commit_all();
    root.run_shell("git clone -q --bare seed origin.git; git clone -q origin.git repo").assert_success();
    let repo = root.with_dir("repo");
    repo.write("local.env", "KEY=1\n");
    repo.write("node_modules/package.js", "");
    repo.run_internos("workstream create auth --thread-id discord:1").assert_success();
    repo
}

fn create_worktree(recorder: &mut Recorder, repo: &TestEnvironment, name: &str) -> TestEnvironment {
    let output = recorder.record_command(repo, &format!("worktree create {name} --workstream auth"));
    repo.with_dir(output["path"].as_str().unwrap())
}

#[test]
fn worktree_and_board_keys_match_snapshot() {
    let (repo, mut recorder) = (create_clone(), Recorder::default());
    let [first_worktree, second_worktree] = ["first", "second"].map(|name| create_worktree(&mut recorder, &repo, name));
    first_worktree.commit_file("README.md", "first\n");
    second_worktree.write("README.md", "second\n");
    let agent = with_agent(&second_worktree, "alice");
    agent.run_shell("git internos register; git internos claim a.rs --holder tests").assert_success();
    agent.run_internos("status --phase build --next test --blockers review --owner Ana").assert_success();
    for args in ["worktree list --count", "worktree path first", "worktree overlap", "worktree ledger", "board"] {
        recorder.record_command(&repo, args);
    }
    let mut client = start_mcp_client(&repo);
    recorder.record_tool(&mut client, "worktree", json!({"action": "list"}));
    recorder.record_tool(&mut client, "worktree", json!({"action": "overlap"}));
    recorder.record_tool(&mut client, "worktree", json!({"action": "create", "name": "third", "workstream": "auth"}));
    repo.with_dir("code/.worktrees/third").commit_file("third.txt", "third\n");
    recorder.record_tool(&mut client, "worktree", json!({"action": "land", "name": "third"}));
    client.disconnect();

    // Git's own removal leaves the declaration in BRIEF.md, which `ledger` reports.
    repo.run_git("worktree remove --force code/.worktrees/first");
    recorder.record_command(&repo, "worktree ledger");
    // Configure a missing target branch, so that `warnings` is not empty.
    repo.run_git("config internos.target missing");
    recorder.record_failure(&repo, "worktree overlap", 1);
    recorder.record_failure(&repo, "board", 1);
    repo.run_git("config --unset internos.target");
    std::fs::rename(&repo.path, repo.with_root_dir().join("moved")).unwrap();
    recorder.record_command(&repo.with_root_dir().with_dir("moved"), "worktree repair");
    recorder.assert_snapshot("worktrees");
}

#[test]
fn land_and_trash_keys_match_snapshot() {
    let (repo, mut recorder) = (create_clone(), Recorder::default());
    let [first_worktree, second_worktree] = ["first", "second"].map(|name| {
        let worktree = repo.with_dir(
            repo.run_internos(&format!("worktree create {name} --workstream auth")).assert_success().trim_stdout(),
        );
        worktree.commit_file(name, name);
        worktree
    });
    recorder.record_command(&repo, "worktree land second --push");
    assert!(!second_worktree.exists(""));
    // A locked worktree is kept after it lands.
    repo.run_git("worktree lock code/.worktrees/first");
    recorder.record_command(&repo, "worktree land first --squash --push");
    recorder.record_file("internos.json", &repo, ".git/worktrees/first/internos.json");
    repo.run_git("worktree unlock code/.worktrees/first");
    recorder.record_command(&repo, "worktree prune --dry-run");

    first_worktree
        .run_shell("git config branch.feat/first.description Text; echo staged >staged; git add staged")
        .assert_success();
    let trash_id = recorder.record_command(&repo, "worktree remove first --force")["trash"]["id"].clone();
    let trash_id = trash_id.as_str().unwrap();
    recorder.record_file("entry.json", &repo, &format!(".git/internos-worktrees/trash/{trash_id}/entry.json"));
    recorder.record_command(&repo, "worktree trash");
    let find_args = format!("internos-worktrees -maxdepth 3 ! -path '*/second-*' | sed s/{trash_id}/ID/");
    recorder.record_text("stored paths", &list_paths(&repo.with_dir(".git"), &find_args));
    let list_refs =
        || repo.run_git("for-each-ref --format=%(refname) 'refs/internos/*/first-*'").replace(trash_id, "ID");
    recorder.record_text("refs after remove", &list_refs());
    // Delete the source of a copied file, so that `warnings` is not empty.
    std::fs::remove_file(repo.join("local.env")).unwrap();
    recorder.record_command(&repo, "worktree restore first");
    recorder.record_text("refs after restore", &list_refs());

    first_worktree.run_git("reset -q --hard");
    recorder.record_command(&repo, "worktree prune --yes");
    recorder.record_command(&repo, "worktree trash --empty");
    recorder.assert_snapshot("land_and_trash");
}

#[test]
fn pull_request_ref_name_matches_snapshot() {
    let (repo, mut recorder) = (create_clone(), Recorder::default());
    let worktree = repo.with_dir(repo.run_internos("worktree create first").assert_success().trim_stdout());
    worktree.commit_file("first", "first\n");
    worktree.run_git("push -q origin HEAD:refs/pull/7/head");
    repo.run_internos("worktree list --fetch").assert_success();
    recorder.record_text("refs after fetch", &repo.run_git("for-each-ref --format=%(refname) refs/internos"));
    recorder.assert_snapshot("pull_request_refs");
}
