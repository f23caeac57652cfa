//! Cards and sessions.

mod advance;
mod card;
mod properties;
mod session;
mod tmux;

use git_internos::cards::CardStore;

use crate::sandbox::{TestEnvironment, create_in_tree_repo};

const CARD_PATH: &str = "cards/001-fix-login.md";
const SESSION_PATH: &str = "sessions/001-api.md";

fn get_work_dir(test_env: &TestEnvironment) -> TestEnvironment {
    test_env.with_root_dir().with_dir("home/.work")
}

fn open_store(test_env: &TestEnvironment) -> CardStore {
    CardStore::new(&get_work_dir(test_env).path)
}

/// Creates a repository that is the worktree of session `001-api`, whose card has the tasks One, Two and Three.
fn create_session_repo() -> TestEnvironment {
    let repo = create_in_tree_repo();
    repo.run_internos(
        "card create --title 'Fix login' --objective 'Stay logged in' --task One --task Two --task Three",
    )
    .assert_success();
    repo.run_internos("session create --card 001 --repo api --branch main --worktree .").assert_success();
    repo
}

#[track_caller]
fn replace_in_file(test_env: &TestEnvironment, file: &str, from: &str, to: &str) {
    let text = get_work_dir(test_env).read(file);
    assert!(text.contains(from), "expected {from:?} in\n{text}");
    get_work_dir(test_env).write(file, text.replacen(from, to, 1));
}

/// Returns the session file's text from `## Current focus` to the end.
fn read_focus(test_env: &TestEnvironment) -> String {
    let text = get_work_dir(test_env).read(SESSION_PATH);
    text[text.find("## Current focus").unwrap()..].to_owned()
}

fn set_focus(test_env: &TestEnvironment, body: &str) {
    replace_in_file(test_env, SESSION_PATH, &read_focus(test_env), &format!("## Current focus\n{body}"));
}
