//! Benchmarks of frequent commands on a fresh clone with a long history, just after a commit on the target.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use crate::measure::PerformanceTarget::MinSpeedup;
use crate::measure::{Bench, CacheState, Candidate, find_program, print_missing_peer, write_file};
use crate::synthetic_repo::{create_long_history, refresh_indexes};

/// How many first-parent commits of the target each listed worktree is behind.
const FORK_DEPTHS: [usize; 8] = [0, 0, 1, 2, 5, 10, 20, 50];
const COMMITS_PER_WORKTREE: usize = 3;
const ROUND_COUNT: usize = 5;
const PRUNE_PLAN_PEER: &str = "wt step prune --dry-run --min-age 0s";

pub fn run_suite(bench: &Bench) {
    measure_repository(bench, &create_long_history(bench, 100_000));
}

/// Measures a clone of the repository at `source`, which is not changed.
pub fn measure_repository(bench: &Bench, source: &Path) {
    if find_program("wt").is_none() {
        return print_missing_peer("wt");
    }
    let scenario = Scenario::create(bench, source);
    let [commit_count, files] = ["git rev-list --count HEAD", "git ls-files"].map(|command| scenario.run(command));
    println!("{commit_count} commits, {} files\n", files.lines().count());
    scenario.measure_create();
    let worktrees = FORK_DEPTHS.map(|depth| scenario.add_worktree(&format!("{}~{depth}", scenario.target)));
    refresh_indexes(bench, &[&worktrees[..], std::slice::from_ref(&scenario.repo)].concat());
    scenario.measure_history_commands("no commit-graph");
    scenario.run("git commit-graph write --reachable");
    scenario.measure_history_commands("commit-graph");
}

struct Scenario<'a> {
    bench: &'a Bench,
    repo: PathBuf,
    target: String,
    /// The last number used in the name of a worktree or a file.
    last_number: Cell<usize>,
}

impl<'a> Scenario<'a> {
    fn create(bench: &'a Bench, source: &Path) -> Self {
        // The `--shared` clone receives the pushes instead of `source`. The local clone copies the packs unchanged.
        let source = shlex::try_quote(source.to_str().unwrap()).unwrap();
        bench.run_setup(&bench.root, &format!("git clone -q --bare --shared --single-branch {source} origin.git"));
        bench.run_setup(&bench.root, &format!("git clone -q --single-branch {source} clone"));
        let repo = bench.root.join("clone");
        let _ = fs::remove_file(repo.join(".git/objects/info/commit-graph"));
        let _ = fs::remove_dir_all(repo.join(".git/objects/info/commit-graphs"));
        bench.run_setup(&repo, "git remote set-url origin ../origin.git");
        let target = bench.run_setup(&repo, "git branch --show-current");
        Self { bench, repo, target, last_number: Cell::new(0) }
    }

    fn run(&self, command_line: &str) -> String {
        self.bench.run_setup(&self.repo, command_line)
    }

    fn generate_name(&self) -> String {
        self.last_number.update(|number| number + 1);
        format!("bench{}", self.last_number.get())
    }

    /// Commits a new file in `checkout`.
    fn add_commit(&self, checkout: &Path) {
        let name = self.generate_name();
        write_file(&checkout.join(&name), format!("{name}\n"));
        self.bench.run_setup(checkout, &format!("git add -f {name}"));
        self.bench.run_setup(checkout, &format!("git commit -qm {name}"));
    }

    fn advance_target(&self) {
        self.add_commit(&self.repo);
        self.run("git push -q");
    }

    fn add_worktree(&self, base: &str) -> PathBuf {
        let path = self.run(&format!("git-internos worktree create {} --base {base}", self.generate_name()));
        (0..COMMITS_PER_WORKTREE).for_each(|_| self.add_commit(Path::new(&path)));
        path.into()
    }

    fn measure_create(&self) {
        let build_candidate = |label: &str, template: &'static str| {
            Candidate::new(label, move |_| {
                self.run("sync");
                self.bench.build_command(&self.repo, &template.replace("NAME", &self.generate_name()))
            })
        };
        let peers = vec![
            (build_candidate("git worktree add", "git worktree add -q -b NAME ../NAME"), MinSpeedup(2.0)),
            (build_candidate("wt switch --create", "wt switch --create --no-cd NAME"), MinSpeedup(2.0)),
        ];
        let candidate = build_candidate("ours", "git-internos worktree create NAME");
        self.bench.compare_candidates("`worktree create`", ROUND_COUNT, candidate, peers);
        for path in self.run("git worktree list --porcelain").lines().filter_map(|line| line.strip_prefix("worktree "))
        {
            if Path::new(path) != self.repo {
                fs::remove_dir_all(path).unwrap();
            }
        }
        self.run("git worktree prune");
        self.run("sh -c 'git branch -qD $(git branch --list --format=\"%(refname:short)\" \"*bench*\")'");
    }

    fn measure_history_commands(&self, graph_label: &str) {
        for cache_state in [CacheState::Cold, CacheState::Warm] {
            for (label, command_line, peer, speedup) in [
                ("`worktree list`", "git-internos worktree list", "wt list", 2.0),
                ("Prune plan", "git-internos worktree prune", PRUNE_PLAN_PEER, 2.0),
                ("`worktree overlap`", "git-internos worktree overlap", "wt list", 1.0),
                ("The board", "git-internos board", "wt list", 1.0),
            ] {
                let build_candidate = |command_line: &'static str| {
                    Candidate::new(command_line, move |_| {
                        self.advance_target();
                        cache_state.apply(&self.repo);
                        self.bench.build_command(&self.repo, command_line)
                    })
                };
                self.bench.compare_candidates(
                    &format!("{label}, {graph_label}, {}", cache_state.as_str()),
                    ROUND_COUNT,
                    build_candidate(command_line),
                    vec![(build_candidate(peer), MinSpeedup(speedup))],
                );
            }
        }
        self.measure_land(graph_label);
    }

    /// Both tools squash the worktree's commits onto a target that has moved, and remove the worktree.
    fn measure_land(&self, graph_label: &str) {
        let prepare_worktree = || {
            let worktree = self.add_worktree(&self.target);
            self.add_commit(&self.repo);
            // The wait in `refresh_indexes` also lets the previous run's background deletion finish.
            refresh_indexes(self.bench, &[worktree.clone(), self.repo.clone()]);
            worktree
        };
        let candidate = Candidate::new("ours", |_| {
            let name = prepare_worktree().file_name().unwrap().to_str().unwrap().to_owned();
            self.bench.build_command(&self.repo, &format!("git-internos worktree land {name} --squash"))
        });
        let peer = Candidate::new("wt merge", |_| {
            self.bench.build_command(&prepare_worktree(), &format!("wt merge {} --yes", self.target))
        });
        // Without an upstream, a local landing is final, so that both tools remove the worktree.
        self.run("git remote remove origin");
        let label = format!("`worktree land --squash`, {graph_label}");
        self.bench.compare_candidates(&label, ROUND_COUNT, candidate, vec![(peer, MinSpeedup(2.0))]);
        self.run("git remote add origin ../origin.git");
        self.run("git push -qu origin HEAD");
        assert_eq!(self.run("git-internos worktree list --count"), FORK_DEPTHS.len().to_string());
    }
}
