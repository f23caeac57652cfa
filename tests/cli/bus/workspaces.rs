use super::*;
use crate::sandbox::{create_in_tree_repo, create_in_tree_sandbox};

#[test]
fn store_persists_when_remote_changes_and_repo_moves() {
    let repo = create_in_tree_repo();
    let first_agent = register_agent(&repo, "a");
    first_agent.run_internos("send a kept").assert_success();
    first_agent.run_internos("claim x.rs").assert_success();
    repo.run_git("remote add origin ../elsewhere");
    std::fs::rename(&repo.path, repo.with_root_dir().join("re@named")).unwrap();
    let moved_repo = repo.with_root_dir().with_dir("re@named");
    register_agent(&moved_repo, "b")
        .run_internos("claim x.rs")
        .assert_exit_code(5)
        .assert_contains(moved_repo.as_str());
    assert_eq!(run_json(&create_session(&moved_repo, "a"), "claim x.rs")["renewed"], true);
    let message = &run_json(&create_session(&moved_repo, "a"), "inbox")["messages"][0];
    assert_eq!(message["body"], "kept");
    create_session(&moved_repo, "b").run_internos(&format!("send {} again", message["from"])).assert_success();
}

#[test]
fn store_is_shared_by_worktrees_but_not_same_named_repos() {
    let root = create_in_tree_repo().with_root_dir();
    root.run_shell("git clone -q --bare repo bare.git; git -C bare.git worktree add -q ../w1; git -C bare.git worktree add -q ../w2").assert_success();
    register_agent(&root.with_dir("w1"), "a").run_internos("claim x.rs").assert_success();
    register_agent(&root.with_dir("w2"), "b").run_internos("claim x.rs").assert_exit_code(5);
    root.run_shell("git clone -q repo one/app; git clone -q repo two/app; mkdir -p one/plain two/plain")
        .assert_success();
    for dir in ["one/app", "two/app", "one/plain", "two/plain"] {
        let test_env = create_session(&root.with_dir(dir), dir);
        test_env.run_internos("register same").assert_success();
        test_env.run_internos("claim x.rs").assert_success();
    }
    create_session(&root.with_dir("one/plain"), "second").run_internos("claim ./x.rs").assert_exit_code(5);
    assert_eq!(std::fs::read_dir(root.join("one/plain")).unwrap().count(), 0);
    root.with_dir("repo")
        .run_internos("send same@app hi")
        .assert_exit_code(5)
        .assert_contains("one/app")
        .assert_contains("two/app");
}

#[test]
fn known_workspace_is_addressable_by_name() {
    let root = create_in_tree_sandbox();
    let (first_agent, second_agent) =
        (register_agent(&root.init_repo("x/shop"), "a"), register_agent(&root.init_repo("y/api"), "b"));
    first_agent.run_internos("send b@api ping").assert_success();
    let ping_message = &run_json(&second_agent, "inbox")["messages"][0];
    second_agent
        .run_internos(&format!("send {} pong --reply-to {}", ping_message["from"], ping_message["id"]))
        .assert_success();
    assert_eq!(run_json(&first_agent, "inbox")["messages"][0]["thread_id"], ping_message["id"]);
    assert_eq!(run_json(&first_agent, "send all@api everyone")["delivered"], 1);
    assert_eq!(collect_field(&run_json(&first_agent, "ls --all")["agents"], "name"), ["b", "a"]);
    assert_eq!(collect_field(&run_json(&first_agent, "ls --workspace api")["agents"], "name"), ["b"]);
    first_agent.run_internos("claim --workspace api lib.rs").assert_success();
    second_agent.run_internos("claim lib.rs").assert_exit_code(5);
    assert_eq!(collect_field(&run_json(&first_agent, "claims --all")["claims"], "key"), ["lib.rs"]);
}

#[test]
fn sibling_code_repos_resolve_without_home_directory() {
    let project = create_in_tree_repo();
    project.write("PROJECT.md", "# Shop\n");
    let register_without_home =
        |name: &str| register_agent(&project.init_repo(&format!("code/{name}")).with_env("HOME", "/dev/null"), name);
    let (web_agent, api_agent) = (register_without_home("web"), register_without_home("api"));
    web_agent.run_internos("send api@api hello").assert_success();
    let received_message = &run_json(&api_agent, "inbox")["messages"][0];
    api_agent.run_internos(&format!("send {} back", received_message["from"])).assert_success();
    assert_eq!(read_bodies(&web_agent, "inbox"), ["back"]);
    project
        .with_root_dir()
        .with_env("HOME", "")
        .run_internos("register x")
        .assert_exit_code(3)
        .assert_contains("INTERN_DB");
}

#[test]
fn repositories_share_store_when_label_matches() {
    let root = create_in_tree_sandbox().with_env("INTERN_WORKSPACE", "team");
    let (first_agent, second_agent) =
        (register_agent(&root.init_repo("one"), "a"), register_agent(&root.init_repo("two"), "b"));
    first_agent.run_internos("send b hi").assert_success();
    assert_eq!(run_json(&second_agent, "inbox")["messages"][0]["from"], "a@team");
    first_agent.run_internos("claim lock").assert_success();
    second_agent.run_internos("claim lock").assert_exit_code(5);
    second_agent.run_internos("claim lock --workspace other").assert_success();
}

#[test]
fn workspaces_are_isolated_in_shared_database() {
    let root = create_in_tree_sandbox();
    root.write("shared.db", "");
    let root = root.with_env("INTERN_DB", root.join("shared.db")).with_env("XDG_STATE_HOME", "/dev/null");
    let sessions = ["one", "two"].map(|name| create_session(&root.init_repo(name), name));
    for test_env in &sessions {
        test_env.run_internos("register same").assert_success();
        test_env.run_internos("claim x.rs").assert_success();
        assert!(!test_env.exists(STORE_PATH));
    }
    let [first_session, second_session] = &sessions;
    first_session.run_internos("send same@two hi").assert_success();
    first_session.run_internos("claim y.rs ../two/y.rs").assert_success();
    assert_eq!((read_bodies(first_session, "inbox").len(), read_bodies(second_session, "inbox").len()), (0, 1));
    assert_eq!(run_json(first_session, "claims --all")["claims"].as_array().unwrap().len(), 4);
}
