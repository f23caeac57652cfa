use super::*;
use crate::sandbox::create_in_tree_repo;

fn spawn_waiter(test_env: &TestEnvironment, name: &str) -> ChildGuard {
    let waiter = spawn_internos(test_env, "wait --timeout 5m");
    wait_until(|| get_agent_state(test_env, name) == "blocked");
    waiter
}

#[test]
fn wait_prints_result_and_exits_4_on_timeout() {
    let result = register_agent(&create_in_tree_repo(), "a")
        .run_internos("wait --timeout 0.05s")
        .assert_exit_code(4)
        .parse_json();
    assert_eq!(result, serde_json::json!({ "pending": 0, "timed_out": true }));
}

#[test]
fn blocked_state_clears_when_waiter_is_killed() {
    let agent = register_agent(&create_in_tree_repo(), "a");
    spawn_waiter(&agent, "a").kill();
    assert_eq!(get_agent_state(&agent, "a"), "working");
    let mut next_waiter = spawn_waiter(&agent, "a");
    assert_eq!(run_json(&register_agent(&agent, "b"), "send a hi")["recipient_state"], "blocked");
    assert_eq!(next_waiter.wait_for_exit_code(), Some(0));
    assert_eq!(read_bodies(&agent, "inbox"), ["hi"]);
}

#[test]
fn send_wakes_waiters_when_environments_differ() {
    let repo = create_in_tree_repo();
    let agent = register_agent(&repo.with_env("XDG_RUNTIME_DIR", repo.with_root_dir().create_dir("one").as_str()), "a");
    let mut waiters = [spawn_waiter(&agent, "a"), spawn_waiter(&agent, "a")];
    let sender = add_worktree(&repo, "other")
        .with_env("XDG_RUNTIME_DIR", "")
        .with_env("HOME", repo.with_root_dir().create_dir("two").as_str());
    sender.run_internos("send a hi").assert_success();
    assert_eq!(waiters.each_mut().map(ChildGuard::wait_for_exit_code), [Some(0); 2]);
}

/// The test acts as the waiter, since a real waiter would also find the message by polling.
#[cfg(target_os = "linux")]
#[test]
fn send_wakes_waiter_when_socket_path_exceeds_limit() {
    use std::os::fd::AsRawFd;

    let repo = crate::sandbox::create_in_tree_sandbox().init_repo(&["a-rather-long-directory-name"; 8].join("/"));
    let agent = register_agent(&repo, "a");
    let socket_dir = repo.with_dir(".git/internos/bus.db-live");
    let mut waiter = spawn_waiter(&agent, "a");
    wait_until(|| socket_dir.exists("wait1.0.sock"));
    waiter.kill();
    std::fs::remove_file(socket_dir.join("wait1.0.sock")).unwrap();
    let (dir, slot) =
        (std::fs::File::open(&socket_dir.path).unwrap(), std::fs::File::open(socket_dir.join("wait1.0")).unwrap());
    slot.lock().unwrap();
    let socket =
        std::os::unix::net::UnixListener::bind(format!("/proc/self/fd/{}/wait1.0.sock", dir.as_raw_fd())).unwrap();
    socket.set_nonblocking(true).unwrap();
    agent.run_internos("send a hi").assert_success();
    socket.accept().unwrap();
}

#[test]
fn wait_polls_when_socket_is_unavailable() {
    let agent = register_agent(&create_in_tree_repo(), "a");
    let socket = ".git/internos/bus.db-live/wait1.0.sock";
    let mut unreachable_waiter = spawn_waiter(&agent, "a");
    wait_until(|| std::fs::remove_file(agent.join(socket)).is_ok());
    agent.run_internos("send a one").assert_success();
    assert_eq!(unreachable_waiter.wait_for_exit_code(), Some(0));
    agent.run_internos("inbox").assert_success();

    // Binding a socket fails if its path is a directory, which simulates a system that forbids sockets.
    agent.create_dir(socket);
    let mut unbound_waiter = spawn_waiter(&agent, "a");
    agent.run_internos("send a two").assert_success();
    assert_eq!(unbound_waiter.wait_for_exit_code(), Some(0));
}

#[test]
fn claim_wait_succeeds_on_release_expiry_or_owner_exit() {
    let repo = create_in_tree_repo();
    let ((owner, mut harness), next_owner) = (spawn_session(&repo, "owner"), register_agent(&repo, "next"));
    owner.run_internos("claim a.rs b.rs").assert_success();
    next_owner.run_internos("claim a.rs --wait 50ms").assert_exit_code(5).assert_contains("is claimed");
    let mut waiter = spawn_internos(&next_owner, "claim a.rs --wait 5m");
    owner.run_internos("release a.rs").assert_success();
    assert_eq!(waiter.wait_for_exit_code(), Some(0));
    owner.run_internos("claim c.rs --ttl 200ms").assert_success();
    next_owner.run_internos("claim c.rs --wait 5m").assert_success();
    let mut waiter = spawn_internos(&next_owner, "claim b.rs --wait 5m");
    wait_until(|| repo.exists(".git/internos/bus.db-live/claim.0.sock"));
    harness.kill();
    assert_eq!(waiter.wait_for_exit_code(), Some(0));
}
