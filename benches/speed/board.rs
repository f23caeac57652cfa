//! The board and `worktree overlap` compared with worktrunk, and MCP calls compared with the equivalent commands.

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::json;

use crate::client::Client;
use crate::measure::{
    Bench, CacheState, PerformanceTarget, compute_median, find_program, print_missing_peer, print_row, write_file,
};
use crate::synthetic_repo::{add_worktrees, advance_main, create_source_repo, format_file_path, refresh_indexes};

pub fn run_suite(bench: &Bench) {
    measure_at_size(bench, 2, 200);
    let repo = &measure_at_size(bench, 20, 5_000);
    bench.run_setup(repo, "git-internos workstream create auth");
    let worktree = &PathBuf::from(bench.run_setup(repo, "git-internos worktree create auth --workstream auth"));
    write_file(&worktree.join(format_file_path(1)), "auth\n");
    bench.run_setup(repo, "git-internos worktree overlap");
    assert!(bench.run_setup(worktree, "git-internos recall").contains("conflicts with"));
    let build_peers = |target| vec![(bench.build_baseline(worktree), target)];
    bench.compare_candidates(
        "`recall` with overlaps",
        200,
        bench.build_candidate(worktree, "git-internos recall"),
        build_peers(PerformanceTarget::MaxRatio(2.5)),
    );
    bench.compare_candidates(
        "Startup, with MCP linked in",
        200,
        bench.build_candidate(worktree, "git-internos version"),
        build_peers(PerformanceTarget::None),
    );
    measure_mcp_calls(bench, worktree);
}

fn measure_at_size(bench: &Bench, worktree_count: usize, file_count: usize) -> PathBuf {
    let repo = create_source_repo(bench, &format!("repo-{worktree_count}"), file_count);
    let checkouts = add_worktrees(bench, &repo, worktree_count);
    advance_main(bench, &repo, file_count.min(210) / 8);
    refresh_indexes(bench, &[&checkouts[..], std::slice::from_ref(&repo)].concat());
    let size_label = format!("{worktree_count} worktrees of {file_count} files");
    compare_with_worktrunk(bench, &repo, &format!("{size_label}, no overlap"), CacheState::Warm);
    for (number, checkout) in checkouts.iter().enumerate() {
        write_file(&checkout.join(format_file_path(1)), format!("uncommitted {number}\n"));
    }
    for cache_state in [CacheState::Warm, CacheState::Cold] {
        compare_with_worktrunk(bench, &repo, &format!("{size_label}, every pair in conflict"), cache_state);
    }
    repo
}

fn compare_with_worktrunk(bench: &Bench, repo: &Path, state_label: &str, cache_state: CacheState) {
    if find_program("wt").is_none() {
        return print_missing_peer("wt");
    }
    for (label, command_line) in
        [("`worktree overlap`", "git-internos worktree overlap"), ("The board", "git-internos --format text")]
    {
        let label = format!("{label}, {state_label}, {}", cache_state.as_str());
        let peer = (bench.build_cache_candidate(repo, "wt list", cache_state), PerformanceTarget::MinSpeedup(1.0));
        bench.compare_candidates(&label, 5, bench.build_cache_candidate(repo, command_line, cache_state), vec![peer]);
    }
}

fn measure_mcp_calls(bench: &Bench, worktree: &Path) {
    bench.run_setup(worktree, "git-internos register bench");
    bench.run_setup(worktree, "git-internos task add Measure");
    let mut client = Client::start(bench.build_command(worktree, "git-internos mcp"), "bench");
    for (tool, arguments, command) in [
        ("recall", json!({}), "recall"),
        ("status", json!({"phase": "build"}), "status --phase build"),
        ("task", json!({"action": "list"}), "task list --open"),
        ("claim", json!({"action": "claim", "keys": ["README.md"]}), "claim README.md"),
        ("mail", json!({"action": "send", "to": "bench", "body": "hello"}), "send bench hello"),
    ] {
        let command = format!("git-internos {command}");
        let mut measure_round = |_| {
            let mut process = bench.build_command(worktree, &command);
            let start = Instant::now();
            client.call_tool(tool, arguments.clone()).unwrap();
            let call_time = start.elapsed();
            assert!(process.output().unwrap().status.success());
            (call_time, start.elapsed() - call_time)
        };
        let (call_times, command_times) = (0..100).map(&mut measure_round).unzip();
        print_row(
            &format!("MCP `{tool}`"),
            compute_median(call_times),
            None,
            (&command, compute_median(command_times)),
            PerformanceTarget::MinSpeedup(1.0),
        );
    }
    client.disconnect();
}
