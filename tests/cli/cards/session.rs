use serde_json::json;

use super::{
    CARD_PATH, SESSION_PATH, create_session_repo, get_work_dir, open_store, read_focus, replace_in_file, set_focus,
};
use crate::sandbox::{create_in_tree_repo, create_in_tree_sandbox};

#[test]
fn create_loads_open_tasks_and_links_card() {
    let repo = create_in_tree_repo();
    repo.run_internos("card create --title 'Fix login'").assert_success();
    let create_args = "session create --card 001 --repo api --branch fix --worktree .";
    repo.run_internos(create_args).assert_exit_code(1).assert_contains("no `- [ ]` task").assert_contains("--task");
    let tasks =
        "## Tasks\n* [X] Old\n1. [ ] One that\n   wraps\n   - [] Nested\n<!--\n- [ ] Hidden\n-->\n- [link](x)\n";
    replace_in_file(&repo, CARD_PATH, "## Tasks\n", tasks);
    repo.run_internos("session create --card 001 --worktree gone")
        .assert_exit_code(1)
        .assert_contains("does not exist");
    repo.run_internos("session create --card 001 --repo ../x --worktree .").assert_exit_code(2);
    repo.run_internos("session create --card 002 --worktree .").assert_exit_code(1).assert_contains("no card 002");
    let path = get_work_dir(&repo).join(SESSION_PATH);
    assert_eq!(
        repo.run_internos(create_args).assert_success().parse_json(),
        json!({"id": "001-api", "card": "001", "repo": "api", "branch": "fix", "worktree": repo.path,
               "tmux-session": "001-api", "path": path, "tasks_loaded": 2})
    );
    assert_eq!(
        read_focus(&repo),
        "## Current focus\n\n### Done\n\n### In progress\n- [ ] One that wraps\n\n### Next\n- [ ] Nested\n"
    );
    assert_eq!(repo.run_internos("card list").assert_success().parse_json()[0]["sessions"], json!([path]));
    repo.run_internos(create_args).assert_exit_code(1).assert_contains("already exists");
    let default_output = repo.run_internos("session create 001 --worktree .").assert_success().parse_json();
    assert_eq!([&default_output["id"], &default_output["branch"]], ["001-repo", "main"]);
}

#[test]
fn handoff_replaces_last_line_of_in_progress() {
    let repo = create_session_repo();
    repo.run_internos("session handoff 'first try'").assert_success();
    let output =
        repo.create_dir("src").run_internos("session handoff 'see a.rs:3 <!-- here'").assert_success().parse_json();
    assert_eq!(output["in_progress"], "One");
    assert!(read_focus(&repo).contains("### In progress\n- [ ] One\nHandoff: see a.rs:3 <\\!-- here\n\n### Next\n"));
    repo.run_internos("session handoff ''").assert_exit_code(2);
    repo.with_root_dir().run_internos("session handoff x").assert_exit_code(4).assert_contains("--session");
    repo.with_root_dir().run_internos("session handoff x --session 001-ap").assert_exit_code(1);
}

#[test]
fn session_lookup_selects_innermost_worktree() {
    let repo = create_session_repo();
    repo.run_git("worktree add -q -b inner nested");
    let nested_worktree = repo.with_dir("nested");
    nested_worktree.run_internos("session advance").assert_exit_code(4);
    std::os::unix::fs::symlink(&nested_worktree.path, repo.with_root_dir().join("home/link")).unwrap();
    get_work_dir(&repo)
        .write("sessions/000-inner.md", "---\ncard: 1\nworktree: ~/link/\n---\n## Current focus\n### Next\n- Two\n");
    assert_eq!(
        nested_worktree.create_dir("deep").run_internos("session handoff x").assert_success().parse_json()["id"],
        "000-inner"
    );
    assert_eq!(
        repo.create_dir("nested-not").run_internos("session handoff x").assert_success().parse_json()["id"],
        "001-api"
    );
}

#[test]
fn session_lookup_uses_branch_when_worktree_is_shared() {
    let repo = create_session_repo();
    repo.run_internos("session create 001 --repo web --branch other --worktree .").assert_success();
    assert_eq!(repo.run_internos("session handoff x").assert_success().parse_json()["id"], "001-api");
    repo.run_git("switch -qc other");
    assert_eq!(repo.run_internos("session handoff x").assert_success().parse_json()["id"], "001-web");
    repo.run_git("switch -qc third");
    repo.run_internos("session advance").assert_exit_code(5).assert_contains("001-api, 001-web");
}

#[test]
fn recall_returns_focus_and_card_fields() {
    let empty_sandbox = create_in_tree_sandbox();
    assert!(
        open_store(&empty_sandbox).recall_session(&empty_sandbox.path).unwrap().is_none()
            && !get_work_dir(&empty_sandbox).exists("")
    );
    let repo = create_session_repo();
    set_focus(
        &repo,
        "<!-- hint -->\n### Done\n- [x] One\n### In progress\n- [ ] Two\nHandoff: h\n## Traversal\nnot this\n",
    );
    let recall = open_store(&repo).recall_session(&repo.create_dir("a/b").path).unwrap().unwrap();
    assert_eq!([recall.id, recall.title, recall.objective], ["001-api", "Fix login", "Stay logged in"]);
    assert_eq!(recall.focus, "## Current focus\n### Done\n- [x] One\n### In progress\n- [ ] Two\nHandoff: h");
    assert!(open_store(&repo).recall_session(&repo.with_root_dir().path).unwrap().is_none());
}

#[test]
fn open_tasks_are_counted_when_session_is_malformed() {
    let repo = create_session_repo();
    let count_open_tasks =
        || open_store(&repo).list_open_sessions().unwrap().get(&repo.path).map(|sessions| sessions[0].open_task_count);
    assert_eq!(count_open_tasks(), Some(3));
    set_focus(&repo, "- [ ] Under no heading\n");
    assert_eq!(count_open_tasks(), Some(1));
    set_focus(&repo, "### Done\n- [x] One\n### In progress\n(none)\n### Next\n_Nothing._\n");
    assert_eq!(count_open_tasks(), None);
    set_focus(&repo, "### Next\nTwo\n");
    replace_in_file(&repo, SESSION_PATH, "repo: api", "repo: api\nrepo: twice");
    get_work_dir(&repo).write(SESSION_PATH, [get_work_dir(&repo).read(SESSION_PATH).as_bytes(), b"Caf\xe9\n"].concat());
    assert_eq!(count_open_tasks(), Some(2));
}

#[test]
fn create_adds_worktree_when_flag_is_omitted() {
    let repo = create_in_tree_sandbox().init_repo("My App");
    repo.run_internos("card create --title 'Fix login'").assert_success();
    repo.run_internos("session create --card 001").assert_exit_code(1).assert_contains("no `- [ ]` task");
    repo.run_internos("card set 1 --task One").assert_success();
    repo.with_root_dir().run_internos("session create --card 001").assert_exit_code(1).assert_contains("--worktree");
    assert!(!repo.exists("code"));
    let output = repo.run_internos("session create --card 001").assert_success().parse_json();
    let worktree = repo.with_dir("code/.worktrees/001-my-app");
    assert_eq!(
        [&output["id"], &output["branch"], &output["worktree"]],
        ["001-My App", "feat/001-fix-login", worktree.as_str()]
    );
    assert_eq!(worktree.run_internos("session advance").assert_success().parse_json()["ready_for_review"], true);
    repo.run_internos("card set 1 --task Two").assert_success();
    repo.run_internos("session create --card 001 --branch other")
        .assert_exit_code(1)
        .assert_contains("session 001-My App already exists");
    assert_eq!((repo.run_git("branch --list other"), repo.run_git("status --short")), (String::new(), String::new()));
}

#[test]
fn create_defaults_to_card_repo() {
    let project = create_in_tree_sandbox().create_dir("project");
    project.write("PROJECT.md", "# Project\n");
    let (_, web_repo) = (project.init_repo("code/api"), project.init_repo("code/web"));
    project.run_internos("card create --title Both --task One").assert_success();
    project.run_internos("session create 1").assert_exit_code(5).assert_contains("api, web");
    project.run_internos("card set 1 --repo web").assert_success();
    assert_eq!(project.run_internos("session create 1 --branch fix/it").assert_success().parse_json()["id"], "001-web");
    assert!(web_repo.run_git("worktree list").contains("[fix/it]"));
    assert_eq!(project.run_internos("session create 1 --repo api").assert_success().parse_json()["id"], "001-api");
}

#[test]
fn prune_keeps_worktree_when_session_has_open_tasks() {
    let repo = create_in_tree_repo();
    repo.run_internos("card create --title 'Fix login' --task One --task Two").assert_success();
    repo.run_internos("session create 1").assert_success();
    let worktree = repo.with_dir("code/.worktrees/001-repo");
    worktree.commit_file("fix.txt", "fix\n");
    repo.run_git("merge -q feat/001-fix-login");
    worktree.run_internos("session advance").assert_success();
    worktree
        .run_internos("recall")
        .assert_success()
        .assert_contains("- [x] One")
        .assert_contains("- [ ] Two")
        .assert_contains("Fix login");
    repo.run_internos("worktree prune --yes").assert_success().assert_contains("001-repo");
    assert!(worktree.exists(""));
    worktree.run_internos("session advance").assert_success();
    repo.run_internos("worktree prune --yes").assert_success();
    assert!(!worktree.exists(""));
}

#[test]
fn session_with_cr_line_endings_is_reported_and_preserved() {
    let repo = create_session_repo();
    let text = get_work_dir(&repo).read(SESSION_PATH).replace('\n', "\r");
    get_work_dir(&repo).write(SESSION_PATH, &text);
    assert!(open_store(&repo).list_open_sessions().unwrap_err().message.contains("ends in CR"));
    repo.run_internos("session advance").assert_exit_code(4).assert_contains("ends in CR");
    assert_eq!(get_work_dir(&repo).read(SESSION_PATH), text);
}

#[test]
fn session_lookup_excludes_nested_linked_worktree() {
    let repo = create_session_repo();
    repo.run_internos("init").assert_success();
    let other_worktree =
        repo.with_dir(repo.run_internos("start other").assert_success().assert_not_contains("Session").trim_stdout());
    other_worktree.create_dir("src").run_internos("recall").assert_success().assert_not_contains("Session");
    other_worktree.run_internos("session advance").assert_exit_code(4);
    repo.create_dir("src").run_internos("recall").assert_success().assert_contains("Session 001-api");
}

#[test]
fn card_id_resolves_to_session_when_unique() {
    let repo = create_session_repo();
    repo.run_internos("session handoff --session 1 later").assert_success();
    assert!(get_work_dir(&repo).read(SESSION_PATH).contains("later"));
    repo.run_internos("session create 1 --repo web --worktree .").assert_success();
    repo.run_internos("session handoff --session 1 later").assert_exit_code(5).assert_contains("001-api, 001-web");
}

#[test]
fn unknown_fact_and_missing_work_dir_are_reported() {
    let repo = create_session_repo();
    let card = get_work_dir(&repo).read(CARD_PATH);
    repo.run_internos("card set 1 --fact 99").assert_exit_code(4).assert_contains("has no fact or spike `FACT-099`");
    assert_eq!(get_work_dir(&repo).read(CARD_PATH), card);
    repo.run_internos("session create 1 --repo web --branch b --worktree .")
        .assert_success()
        .assert_contains("is on main; switch it to b");
    repo.run_git("config internos.workDir '~/typo'");
    repo.run_internos("card list --format text").assert_success().assert_contains("home/typo/cards");
}
