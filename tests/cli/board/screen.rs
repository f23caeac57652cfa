use serde_json::json;

use super::{create_fixture_repo, create_worktree};
use crate::sandbox::{create_in_tree_repo, create_in_tree_sandbox};

#[test]
fn empty_board_shows_quick_start_and_creates_no_state() {
    let empty_dir = create_in_tree_sandbox().create_dir("empty");
    empty_dir.run_internos("--format text").assert_success().assert_contains("git init ");
    empty_dir.run_git("init -q");
    empty_dir
        .run_internos("--format text")
        .assert_success()
        .assert_contains("first commit")
        .assert_contains("git internos start NAME")
        .assert_not_contains("git init ");
    assert_eq!(empty_dir.run_internos("").assert_success().parse_json()["agents"], json!([]));
    assert!(!empty_dir.exists(".git/internos"));
    empty_dir.run_internos("-h").assert_success().assert_contains("--watch").assert_contains("worktree");
    empty_dir.run_internos("wrktree").assert_exit_code(2);
}

#[test]
fn board_prints_json_matching_ls_when_piped() {
    let repo = create_fixture_repo();
    repo.run_internos("start auth").assert_success();
    repo.run_internos("register alice").assert_success();
    repo.run_internos("send alice hello").assert_success();
    repo.run_internos("claim a").assert_success();
    let (board, ls_json) =
        (repo.run_internos("").assert_success().parse_json(), repo.run_internos("ls").assert_success().parse_json());
    for key in ["address", "name", "workspace", "state", "pending", "registered_at"] {
        assert_eq!(board["agents"][0].get(key).unwrap(), &ls_json["agents"][0][key]);
    }
    assert_eq!(board["agents"][0]["pending"], 1);
    assert_eq!(board["claims"][0]["key"], "a");
    assert_eq!(board["workstreams"][0]["workstream"], "auth");
    assert_eq!(
        (&board["worktrees"][0]["workstream"], &board["worktrees"][0]["verdict"]),
        (&json!("auth"), &json!("fresh"))
    );
}

#[test]
fn alerts_are_sorted_by_priority_and_their_commands_succeed() {
    let repo = create_fixture_repo();
    let [first_worktree, second_worktree, landed_worktree, missing_worktree] =
        ["one", "two", "done", "lost"].map(|name| create_worktree(&repo, name));
    first_worktree.write("a", "one\n");
    second_worktree.write("a", "two\n");
    landed_worktree.commit_file("b", "done\n");
    repo.run_git("merge -q feat/done");
    std::fs::remove_dir_all(missing_worktree.path).unwrap();
    repo.run_internos("workstream create auth").assert_success();
    repo.run_internos("status --workstream auth --blockers 'no keys yet'").assert_success();
    repo.write("workstreams/auth/MEMORY.md", "a note\n".repeat(500));
    repo.run_internos("thread new ask").assert_success();
    repo.run_internos("thread append ask --role dev --title Q --body Why --next 'say -> @user'").assert_success();
    repo.run_internos("register me").assert_success();
    repo.run_internos("send me hello").assert_success();
    let board = repo.run_internos("").assert_success().parse_json();
    let alerts = board["attention"].as_array().unwrap();
    let kinds: Vec<_> = alerts.iter().map(|alert| alert["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["conflict", "blocked", "question", "mail", "missing", "bloat", "landed"]);
    for alert in alerts {
        repo.run_shell(alert["remedy"].as_str().unwrap()).assert_success();
    }
}

#[test]
fn mail_alert_command_names_recipient() {
    let project = create_in_tree_sandbox().with_env("INTERN_SESSION_ID", "one").create_dir("shop");
    project.write("PROJECT.md", "# Project\n");
    let app_repo = project.init_repo("code/app");
    app_repo
        .run_shell("git internos register api; git internos register web; git internos send --as web api hello")
        .assert_success();
    for test_env in [app_repo.with_env("INTERNOS_AGENT", "web"), project] {
        let board = test_env.run_internos("").assert_success().parse_json();
        test_env
            .run_shell(&format!("{} --peek", board["attention"][0]["remedy"].as_str().unwrap()))
            .assert_success()
            .assert_contains("hello");
    }
}

#[test]
fn blocked_alert_ignores_placeholder_values() {
    let repo = create_in_tree_repo();
    repo.run_internos("workstream create auth").assert_success();
    let placeholders = ["none", "None.", "**None**", "N/A", "-", "—", "(none yet)", "None currently", "no blockers"];
    let real_blockers = ["none of the keys work", "no keys yet", "鍵がない", "unknown"];
    for blockers in placeholders.iter().chain(&real_blockers) {
        repo.write("workstreams/auth/STATUS.md", format!("Phase: build\nBlockers: {blockers}\n"));
        assert_eq!(
            repo.run_internos("").assert_success().parse_json()["attention"][0]["kind"] == "blocked",
            real_blockers.contains(blockers),
            "{blockers}"
        );
    }
}

#[test]
fn board_renders_escaped_output_when_store_is_corrupt() {
    let repo = create_in_tree_repo();
    repo.run_internos("workstream create auth").assert_success();
    repo.write("workstreams/auth/STATUS.md", "Phase: \x1b[2Jbuild\n");
    repo.write(".git/internos/bus.db", "garbage".repeat(1000));
    repo.run_internos("--format text")
        .assert_exit_code(1)
        .assert_contains("auth")
        .assert_contains("doctor")
        .assert_contains("bus.db")
        .assert_not_contains("\x1b");
}

#[test]
fn board_covers_code_repos_and_workspace_projects() {
    let workspace = create_in_tree_sandbox().create_dir("work");
    for name in ["shop", "blog"] {
        let project = workspace.create_dir(format!("projects/{name}"));
        project.write("PROJECT.md", "# Project\n");
        project.init_repo("code/app").run_internos(&format!("register {name}-dev")).assert_success();
        project.run_internos("start launch").assert_success();
    }
    let board = workspace.run_internos("").assert_success().parse_json();
    for (list_key, key, expected) in [("worktrees", "project", "blog shop"), ("agents", "name", "blog-dev shop-dev")] {
        let actual: Vec<_> = board[list_key].as_array().unwrap().iter().map(|row| row[key].as_str().unwrap()).collect();
        assert_eq!(actual.join(" "), expected);
    }
    workspace
        .run_internos("--project projects/shop --format text")
        .assert_success()
        .assert_contains("shop-dev")
        .assert_not_contains("blog");
}
