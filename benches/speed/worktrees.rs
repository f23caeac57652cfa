//! Creating, listing and pruning worktrees, compared with git and worktrunk.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rayon::prelude::*;
use rustix::fs::AtFlags;

use crate::measure::{
    Bench, CacheState, Candidate, PerformanceTarget, compute_median, find_program, measure_duration,
    print_missing_peer, print_row,
};
use crate::synthetic_repo::{add_worktrees, advance_main, create_source_repo, refresh_indexes};

pub fn run_suite(bench: &Bench) {
    measure_at_size(bench, 20, 5_000, 7);
}

/// This suite and `run_many_files` need about 12 GB each.
pub fn run_many_worktrees(bench: &Bench) {
    measure_at_size(bench, 200, 5_000, 3);
}

pub fn run_many_files(bench: &Bench) {
    measure_at_size(bench, 20, 50_000, 3);
}

fn measure_at_size(bench: &Bench, worktree_count: usize, file_count: usize, round_count: usize) {
    let has_wt = find_program("wt").is_some();
    if !has_wt {
        print_missing_peer("wt");
    }
    let repo = &create_source_repo(bench, &format!("repo-{worktree_count}-{file_count}"), file_count);
    let size_label = format!("{worktree_count} worktrees of {file_count} files");
    if worktree_count <= 20 {
        measure_create(bench, repo, file_count, round_count);
    }
    let checkouts = add_worktrees(bench, repo, worktree_count);
    advance_main(bench, repo, 30);
    refresh_indexes(bench, &[&checkouts[..], std::slice::from_ref(repo)].concat());
    if has_wt {
        measure_list(bench, repo, &size_label, round_count);
    }
    compare_with_stat_calls(bench, repo, &checkouts, &size_label, round_count);
    for number in 0..worktree_count {
        bench.run_setup(repo, &format!("git merge -q --squash feat/w{number}"));
        bench.run_setup(repo, &format!("git commit -qm 'Squash {number}'"));
    }
    bench.run_setup(repo, "git push -q");
    if has_wt {
        measure_prune_plan(bench, repo, &format!("{size_label}, all landed"), round_count, CacheState::Warm);
    }
    measure_prune(bench, repo, &size_label, worktree_count, if round_count > 3 { 3 } else { 1 });
    fs::remove_dir_all(repo).unwrap();
}

fn measure_create(bench: &Bench, repo: &Path, file_count: usize, round_count: usize) {
    // Sync first, so that no candidate starts while the writes of another candidate are pending.
    let build_candidate = |label: &str, format_command: fn(usize) -> String| {
        Candidate::new(label, move |round| {
            bench.run_setup(repo, "sync");
            bench.build_command(repo, &format_command(round))
        })
    };
    let candidate = build_candidate("ours", |round| format!("git-internos worktree create new{round}"));
    let mut peers = vec![(
        build_candidate("git worktree add", |round| format!("git worktree add -q -b git{round} ../git{round}")),
        PerformanceTarget::MinSpeedup(2.0),
    )];
    peers.extend(find_program("wt").map(|_| {
        (
            build_candidate("wt switch --create", |round| format!("wt switch --create --no-cd wt{round}")),
            PerformanceTarget::MinSpeedup(2.0),
        )
    }));
    bench.compare_candidates(&format!("`worktree create`, {file_count} files"), round_count, candidate, peers);
    let worktree_list = bench.run_setup(repo, "git worktree list --porcelain");
    for path in worktree_list.lines().filter_map(|line| line.strip_prefix("worktree ")).skip(1) {
        fs::remove_dir_all(path).unwrap();
    }
    bench.run_setup(repo, "git worktree prune");
    let branches = bench.run_setup(repo, "git branch --format=%(refname:short)");
    bench.run_setup(
        repo,
        &format!(
            "git branch -qD {}",
            branches.lines().filter(|branch| *branch != "main").collect::<Vec<_>>().join(" ")
        ),
    );
}

fn measure_list(bench: &Bench, repo: &Path, size_label: &str, round_count: usize) {
    for cache_state in [CacheState::Cold, CacheState::Warm] {
        let label = format!("`worktree list`, {size_label}, {}", cache_state.as_str());
        let peer = (bench.build_cache_candidate(repo, "wt list", cache_state), PerformanceTarget::MinSpeedup(2.0));
        bench.compare_candidates(
            &label,
            round_count,
            bench.build_cache_candidate(repo, "git-internos worktree list", cache_state),
            vec![peer],
        );
        measure_prune_plan(bench, repo, &format!("{size_label}, none landed"), round_count, cache_state);
    }
}

fn measure_prune_plan(bench: &Bench, repo: &Path, size_label: &str, round_count: usize, cache_state: CacheState) {
    let label = format!("Prune plan, {size_label}, {}", cache_state.as_str());
    let peer = (
        bench.build_cache_candidate(repo, "wt step prune --dry-run --min-age 0s", cache_state),
        PerformanceTarget::MinSpeedup(2.0),
    );
    bench.compare_candidates(
        &label,
        round_count,
        bench.build_cache_candidate(repo, "git-internos worktree prune", cache_state),
        vec![peer],
    );
}

/// Compares with the minimum work for a verdict: `stat` calls on known paths, with no process startup.
fn compare_with_stat_calls(bench: &Bench, repo: &Path, checkouts: &[PathBuf], size_label: &str, round_count: usize) {
    let tracked_files = bench.run_setup(repo, "git ls-files");
    let mut directories: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (dir, name) in tracked_files.lines().map(|path| path.rsplit_once('/').unwrap_or(("", path))) {
        directories.entry(dir).or_default().push(name);
    }
    let stat_all = |checkout: &PathBuf| {
        directories.par_iter().for_each(|(dir, names)| {
            let dir = fs::File::open(checkout.join(dir)).unwrap();
            assert!(names.iter().all(|name| rustix::fs::statat(&dir, *name, AtFlags::SYMLINK_NOFOLLOW).is_ok()));
        });
    };
    let measure_round = |_| {
        let (list_time, start) =
            (measure_duration(bench.build_command(repo, "git-internos worktree list")), Instant::now());
        checkouts.par_iter().for_each(stat_all);
        (list_time, start.elapsed())
    };
    let (list_times, baseline_times) = (0..round_count).map(measure_round).unzip();
    let label = format!("`worktree list`, {size_label}, warm");
    print_row(
        &label,
        compute_median(list_times),
        None,
        ("one stat per file, on all cores", compute_median(baseline_times)),
        PerformanceTarget::None,
    );
}

/// Before each run, the worktrees are recreated with commits whose changes have landed.
fn measure_prune(bench: &Bench, repo: &Path, size_label: &str, worktree_count: usize, round_count: usize) {
    let tips: Vec<String> =
        (0..worktree_count).map(|number| bench.run_setup(repo, &format!("git rev-parse feat/w{number}"))).collect();
    let build_candidate = |label: &str, command_line: &'static str| {
        let tips = &tips;
        Candidate::new(label, move |_| {
            let get_path = |number| repo.join(format!("code/.worktrees/w{number}"));
            for (number, tip) in tips.iter().enumerate().filter(|(number, _)| !get_path(*number).exists()) {
                bench.run_setup(repo, &format!("git update-ref -d refs/heads/feat/w{number}"));
                bench.run_setup(repo, &format!("git-internos worktree create w{number} --base {tip}~"));
                bench.run_setup(&get_path(number), &format!("git cherry-pick {tip}"));
            }
            refresh_indexes(bench, &(0..tips.len()).map(get_path).collect::<Vec<_>>());
            bench.build_command(repo, command_line)
        })
    };
    let peer = build_candidate(
        "a loop of git worktree remove",
        "sh -ec 'for w in code/.worktrees/*; do git worktree remove $w; done'",
    );
    bench.compare_candidates(
        &format!("`prune --yes`, {size_label}"),
        round_count,
        build_candidate("ours", "git-internos worktree prune --yes"),
        vec![(peer, PerformanceTarget::MinSpeedup(1.5))],
    );
    assert_eq!(bench.run_setup(repo, "git-internos worktree list --count"), "0");
}
