//! The claim and mail bus.

mod claims;
mod doctor;
mod enforcement;
mod identity;
mod library_api;
mod load;
mod mail;
mod properties;
mod source_locations;
mod store;
mod subshells;
mod waiting;
mod workspaces;

use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::sandbox::{BINARY, CommandOutput, TestEnvironment};

const STORE_PATH: &str = ".git/internos/bus.db";

/// A child process that is killed when the test ends.
struct ChildGuard(Child);

impl ChildGuard {
    fn kill(&mut self) {
        let _ = self.0.kill();
        self.0.wait().unwrap();
    }

    fn wait_for_exit_code(&mut self) -> Option<i32> {
        self.0.wait().unwrap().code()
    }
}

impl Drop for ChildGuard {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Spawns the binary directly, so that killing the child kills the command.
fn spawn_internos(test_env: &TestEnvironment, args: &str) -> ChildGuard {
    ChildGuard(test_env.build_command(BINARY).args(shlex::split(args).unwrap()).stdout(Stdio::piped()).spawn().unwrap())
}

/// Returns the environment of a Claude Code session whose harness is this test process.
fn create_session(test_env: &TestEnvironment, id: &str) -> TestEnvironment {
    test_env.with_env("CLAUDE_CODE_SESSION_ID", id).with_env("CLAUDE_PID", std::process::id().to_string())
}

/// Returns a session that is registered as `name`, which is also its id.
fn register_agent(test_env: &TestEnvironment, name: &str) -> TestEnvironment {
    let agent = create_session(test_env, name);
    agent.run_internos(&format!("register {name}")).assert_success();
    agent
}

/// Returns a session and its dedicated harness process.
fn spawn_session(test_env: &TestEnvironment, id: &str) -> (TestEnvironment, ChildGuard) {
    let harness = ChildGuard(test_env.build_command("sleep").arg("600").spawn().unwrap());
    (create_session(test_env, id).with_env("CLAUDE_PID", harness.0.id().to_string()), harness)
}

/// Runs `args` as harnesses do: in a shell that exits immediately afterwards.
fn run_in_shell(test_env: &TestEnvironment, args: &str) -> CommandOutput {
    test_env.run("bash", ["-c", &format!("git internos {args}; exit $?")])
}

#[track_caller]
fn run_json(test_env: &TestEnvironment, args: &str) -> Value {
    test_env.run_internos(args).assert_success().parse_json()
}

/// Returns `field` of each object in `list`.
fn collect_field(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn read_bodies(test_env: &TestEnvironment, args: &str) -> Vec<String> {
    collect_field(&run_json(test_env, args)["messages"], "body")
}

fn join_keys(object: &Value) -> String {
    object.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
}

fn get_agent_state(test_env: &TestEnvironment, name: &str) -> String {
    let listing = run_json(test_env, "ls");
    let agent = listing["agents"].as_array().unwrap().iter().find(|agent| agent["name"] == name);
    agent.map_or("absent", |agent| agent["state"].as_str().unwrap()).to_owned()
}

fn open_database(repo: &TestEnvironment) -> rusqlite::Connection {
    rusqlite::Connection::open(repo.join(STORE_PATH)).unwrap()
}

fn execute_sql(repo: &TestEnvironment, script: &str) {
    open_database(repo).execute_batch(script).unwrap();
}

fn count_rows(repo: &TestEnvironment, table: &str) -> i64 {
    open_database(repo).query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
}

/// Inserts `message_count` old unread messages into the mailbox of `name`, which is faster than sending them.
fn insert_messages(repo: &TestEnvironment, name: &str, message_count: usize) {
    execute_sql(
        repo,
        &format!(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {message_count})
         INSERT INTO messages SELECT NULL, printf('%026d', i), id, NULL, NULL, 0, 'thread', NULL, 'past', 'handoff', i
         FROM n, agents WHERE name = '{name}'"
        ),
    );
}

#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "the condition was not met within 120 s");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn add_worktree(repo: &TestEnvironment, name: &str) -> TestEnvironment {
    repo.run_git(&format!("worktree add -q ../{name}"));
    repo.with_root_dir().with_dir(name)
}

/// Runs `script` in new user, mount and PID namespaces. Returns `None` if the system does not allow those.
fn run_in_namespaces(test_env: &TestEnvironment, script: &str) -> Option<CommandOutput> {
    let run = |script: &str| test_env.run("sh", ["-c", "unshare -Urmpf --mount-proc sh -ec \"$0\"", script]);
    if run("true").exit_code != 0 {
        eprintln!("skipped: this system does not allow user namespaces");
        return None;
    }
    Some(run(script))
}
