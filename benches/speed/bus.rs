//! The bus compared with git's startup time, with an empty store and with a very large one.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::measure::{Bench, Candidate, PerformanceTarget, compute_median, print_row};

const ROUND_COUNT: usize = 200;

pub fn run_suite(bench: &Bench) {
    for (size_label, is_full) in [("empty store", false), ("1,000,000 messages, 10,000 claims", true)] {
        let repo = bench.create_repo(if is_full { "full" } else { "empty" });
        let build_command = |command_line: &str| build_bus_command(bench, &repo, command_line);
        for step in ["register reader", "register writer", "claim --as writer first.rs"] {
            assert_success(build_command(step));
        }
        if is_full {
            populate_store(&repo);
        }
        let compare_with_baseline = |label: &str, candidate| {
            bench.compare_candidates(
                &format!("{label}, {size_label}"),
                ROUND_COUNT,
                candidate,
                vec![(bench.build_baseline(&repo), PerformanceTarget::MaxRatio(2.0))],
            );
        };
        compare_with_baseline(
            "`send`",
            Candidate::new("send", |_| build_command("send reader --as writer 'the build is green'")),
        );
        compare_with_baseline(
            "`inbox`, one message",
            Candidate::new("inbox", |_| build_command("inbox --as reader --limit 1")),
        );
        compare_with_baseline(
            "`claim`",
            Candidate::new("claim", |round| build_command(&format!("claim --as writer src/new/{round}.rs"))),
        );
        measure_wakeup_latency(bench, &repo, size_label);
    }
    measure_idle_cpu(bench);
}

fn build_bus_command(bench: &Bench, repo: &Path, command_line: &str) -> Command {
    let mut command = bench.build_agent_command(repo, &format!("git-internos {command_line}"));
    command.stdout(Stdio::null());
    command
}

fn assert_success(mut command: Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

/// Inserts 100 agents with 10,000 unread messages each, and 10,000 active claims.
fn populate_store(repo: &Path) {
    let format_sequence =
        |count| format!("WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {count})");
    let script = format!(
        "{} INSERT INTO agents SELECT 100 + i, workspace, 'idle-' || i, origin, 'other-' || i, harness, NULL, ended,
            worktree, last_worktree, cwd, registered_at, last_seen FROM n, agents WHERE name = 'writer';
         {} INSERT INTO messages SELECT NULL, printf('%026d', i), 100 + i % 100, NULL, NULL, 0, printf('%026d', i), NULL,
            'writer', 'note', 'a message of ordinary length, as agents send them' FROM n;
         {} INSERT INTO claims SELECT workspace, printf('src/%d/%d.rs', i % 100, i), printf('src/%d/%d.rs', i % 100, i),
            shape, 'idle-' || (i % 100), tenure, 'other', harness, process, subagent, worktree, holder, lease_id, leased_at,
            expires_at FROM n, claims WHERE key = 'first.rs';",
        format_sequence(100),
        format_sequence(1_000_000),
        format_sequence(10_000)
    );
    rusqlite::Connection::open(repo.join(".git/internos/bus.db")).unwrap().execute_batch(&script).unwrap();
}

fn spawn_waiter(bench: &Bench, repo: &Path) -> Child {
    let waiter = build_bus_command(bench, repo, "wait --as reader").spawn().unwrap();
    std::thread::sleep(Duration::from_millis(30));
    waiter
}

fn measure_wakeup_latency(bench: &Bench, repo: &Path, size_label: &str) {
    let (mut latencies, mut baseline_times) = (Vec::new(), Vec::new());
    for _ in 0..ROUND_COUNT / 2 {
        assert_success(build_bus_command(bench, repo, "inbox --as reader --limit 500"));
        let mut waiter = spawn_waiter(bench, repo);
        let (mut send_command, mut git_command) = (
            build_bus_command(bench, repo, "send reader --as writer ready"),
            bench.build_command(repo, "git rev-parse HEAD"),
        );
        let start = Instant::now();
        let mut sender = send_command.spawn().unwrap();
        assert!(waiter.wait().unwrap().success());
        latencies.push(start.elapsed());
        assert!(sender.wait().unwrap().success());
        let start = Instant::now();
        assert!(git_command.stdout(Stdio::null()).status().unwrap().success());
        baseline_times.push(start.elapsed());
    }
    let label = format!("From starting `send` to `wait` returning, {size_label}");
    print_row(
        &label,
        compute_median(latencies),
        None,
        ("git rev-parse HEAD", compute_median(baseline_times)),
        PerformanceTarget::MaxRatio(3.0),
    );
}

/// Reports the CPU time of a waiter that receives no mail, if `/proc` provides that measurement.
fn measure_idle_cpu(bench: &Bench) {
    let (repo, duration) = (bench.create_repo("idle"), Duration::from_secs(5));
    let mut waiter = spawn_waiter(bench, &repo);
    std::thread::sleep(Duration::from_millis(500));
    let read_proc_number = |file: &str, label: &str| {
        let text = std::fs::read_to_string(format!("/proc/{}/{file}", waiter.id())).ok()?;
        text.split_once(label)?.1.split_whitespace().next()?.parse::<u64>().ok()
    };
    let cpu_time_before = read_proc_number("schedstat", "");
    std::thread::sleep(duration);
    if let Some((cpu_time_before, cpu_time_after)) = cpu_time_before.zip(read_proc_number("schedstat", "")) {
        let megabytes = read_proc_number("status", "VmHWM:").map(|kilobytes| kilobytes as f64 / 1024.0);
        print_row(
            "CPU time of an idle `wait`",
            Duration::from_nanos(cpu_time_after - cpu_time_before),
            megabytes,
            ("the time it waited", duration),
            PerformanceTarget::MaxRatio(0.001),
        );
    }
    waiter.kill().unwrap();
    waiter.wait().unwrap();
}
