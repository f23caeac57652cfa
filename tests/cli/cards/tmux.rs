use std::time::Duration;

use serde_json::json;

use super::{create_session_repo, get_work_dir};
use crate::sandbox::{BINARY, TestEnvironment};

/// A tmux server private to the sandbox, which is stopped when the test ends.
struct TmuxServer(TestEnvironment);

impl TmuxServer {
    fn new(test_env: &TestEnvironment, name: &str) -> Self {
        Self(
            test_env
                .with_env("TMUX_TMPDIR", test_env.with_root_dir().create_dir(name).as_str())
                .with_env("SHELL", "/bin/sh"),
        )
    }

    fn run_tmux(&self, args: &[&str]) -> String {
        self.0.run("tmux", args).assert_success().trim_stdout().to_owned()
    }

    fn wait_for_client(&self, session: &str) {
        for _ in 0..1200 {
            if self.0.run("tmux", ["list-clients", "-F", "#{client_session}"]).stdout.trim() == session {
                return;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        panic!("timed out waiting for a client to attach to {session}");
    }
}

impl Drop for TmuxServer {
    fn drop(&mut self) {
        let _ = self.0.run("tmux", ["kill-server"]);
    }
}

#[test]
fn restore_uses_exact_names_and_literal_paths() {
    let repo = create_session_repo();
    let server = TmuxServer::new(&repo, "t");
    let special_char_dir = repo.with_root_dir().create_dir("a #S #{x} #(false) ##[b];");
    for name in ["next.js", "next_js"] {
        special_char_dir.run_internos(&format!("session create 1 --repo {name} --worktree .")).assert_success();
    }
    server.run_tmux(&["new-session", "-d", "-s", "001-api-v2"]);
    let test_env = server.0.with_env("GIT_DIR", repo.join(".git"));
    assert_eq!(
        test_env.run_internos("session attach --session 001-api --dry-run").assert_success().parse_json(),
        json!({"session": "001-api", "worktree": repo.path, "tmux-status": "dead", "session-file": get_work_dir(&repo).join(super::SESSION_PATH)})
    );
    server.run_tmux(&["kill-session", "-t", "=001-api-v2"]);
    let restore_output = test_env.run_internos("session restore --all").assert_success().parse_json();
    assert_eq!(
        restore_output[1],
        json!({"id": "001-next.js", "status": "restored", "tmux-session": "001-next_js", "worktree": special_char_dir.path})
    );
    assert_eq!(
        server.run_tmux(&["list-sessions", "-F", "#{session_name} #{session_path}"]),
        format!("001-api {}\n001-next_js {odd}/\n001-next_js_ {odd}/", repo.as_str(), odd = special_char_dir.as_str())
    );
    assert!(!server.run_tmux(&["show-environment", "-g"]).contains("GIT_DIR"));
    let second_output = test_env.run_internos("session restore --session 001-next.js").assert_success().parse_json();
    assert_eq!(second_output, json!([{"id": "001-next.js", "status": "skipped", "reason": "already running"}]));
    assert_eq!(test_env.run_internos("session list").assert_success().parse_json()[2]["tmux-status"], "alive");
}

#[test]
fn restore_continues_and_exits_1_when_one_session_fails() {
    let repo = create_session_repo();
    let server = TmuxServer::new(&repo, "t");
    get_work_dir(&repo).write("sessions/000-gone.md", format!("---\nworktree: {}/gone\n---\n", repo.as_str()));
    get_work_dir(&repo).write("sessions/000-junk.md", b"\xff");
    let restore_output = server
        .0
        .run_internos("session restore --all")
        .assert_exit_code(1)
        .assert_contains("does not exist")
        .parse_json();
    assert_eq!([0, 1, 2].map(|index| restore_output[index]["status"].clone()), ["error", "error", "restored"]);
    server.0.run_internos("session restore").assert_exit_code(2);
    server.0.run_internos("session restore --all --session 001-api").assert_exit_code(2);
}

#[test]
fn attach_connects_from_outside_and_inside_tmux() {
    let repo = create_session_repo();
    repo.run_internos("session create 1 --repo api-v2 --worktree .").assert_success();
    // A pane of the `terminal` server is the terminal that attaches to `server`.
    let (server, terminal) = (TmuxServer::new(&repo, "t"), TmuxServer::new(&repo, "u"));
    let tmpdir = format!("TMUX_TMPDIR={}", repo.with_root_dir().join("t").display());
    let attach_argv = ["env", "-u", "TMUX", &tmpdir, "git", "internos", "session", "attach", "001-api-v2"];
    terminal.run_tmux(&[&["new-session", "-d"], &attach_argv[..]].concat());
    server.wait_for_client("001-api-v2");
    server.run_tmux(&["new-window", "-t", "=001-api-v2:", BINARY, "session", "attach", "--session", "001-api"]);
    server.wait_for_client("001-api");
    server
        .0
        .run_internos("session attach 001-api")
        .assert_exit_code(1)
        .assert_contains("standard input is not a terminal");
}

#[test]
fn commands_report_missing_tmux() {
    let repo = create_session_repo();
    let repo_without_tmux = repo.with_env("PATH", repo.with_root_dir().join("bin"));
    repo_without_tmux
        .run(BINARY, ["session", "restore", "--all"])
        .assert_exit_code(1)
        .assert_contains("tmux is not installed");
    repo_without_tmux
        .run(BINARY, ["session", "attach", "001-api"])
        .assert_exit_code(1)
        .assert_contains("tmux is not installed");
    assert_eq!(
        repo_without_tmux.run(BINARY, ["session", "list"]).assert_success().parse_json()[0]["tmux-status"],
        "unknown"
    );
}
