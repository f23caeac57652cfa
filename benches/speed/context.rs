//! Benchmarks of the git hooks and of `recall`.

use std::path::Path;

use crate::measure::{Bench, Candidate, PerformanceTarget, find_program, print_missing_peer, write_file};
use crate::synthetic_repo::{create_source_repo, format_file_path};

const PREK_CONFIG: &str = "repos:\n- repo: local\n  hooks:\n  - {id: nothing, name: nothing, entry: 'true', language: system, always_run: true, pass_filenames: false}\n";

pub fn run_suite(bench: &Bench) {
    measure_at_size(
        bench,
        &bench.create_repo("project"),
        "a project of 10 workstreams",
        10,
        PerformanceTarget::MaxRatio(2.5),
    );
    measure_at_size(
        bench,
        &create_source_repo(bench, "large", 5_000),
        "100 workstreams among 5,000 files",
        100,
        PerformanceTarget::None,
    );
}

fn measure_at_size(bench: &Bench, home: &Path, size_label: &str, workstream_count: usize, target: PerformanceTarget) {
    // The hook in home is measured with staged in-tree state files.
    bench.run_setup(home, "git config internos.inTree true");
    for number in 0..workstream_count {
        bench.run_setup(home, &format!("git-internos workstream create stream{number} --goal 'Goal {number}'"));
    }
    write_file(&home.join("AGENTS.md"), "# AGENTS\n\n".to_owned() + &"A convention of this project.\n".repeat(40));
    write_file(&home.join(".pre-commit-config.yaml"), PREK_CONFIG);
    for step in ["git add .", "git commit -qm workstreams", "git-internos hooks install"] {
        bench.run_setup(home, step);
    }
    let worktree = bench.run_setup(home, "git-internos worktree create work --workstream stream0");
    let worktree = Path::new(&worktree);
    bench.run_setup(worktree, "git-internos status --phase build --next 'write the test'");
    bench.run_setup(home, "git add workstreams");
    write_file(&worktree.join(format_file_path(0)), "changed\n");
    bench.run_setup(worktree, "git add .");

    let compare_with_baseline = |label: &str, dir: &Path, command_line: &str| {
        bench.compare_candidates(
            &format!("{label}, {size_label}"),
            200,
            bench.build_candidate(dir, command_line),
            vec![(bench.build_baseline(dir), target)],
        );
    };
    compare_with_baseline("`hooks run pre-commit` in home", home, "git-internos hooks run pre-commit");
    compare_with_baseline("`hooks run pre-commit` in a bound worktree", worktree, "git-internos hooks run pre-commit");
    compare_with_baseline("`recall` in a bound worktree", worktree, "git-internos recall");
    compare_with_baseline("`hooks run post-checkout`", worktree, "git-internos hooks run post-checkout 0 0 1");
    if find_program("prek").is_none() {
        return print_missing_peer("prek");
    }
    bench.run_setup(home, "git add -A");
    bench.run_setup(home, "cp .git/hooks/pre-commit .git/hooks/ours");
    bench.run_setup(home, "prek install --overwrite");
    let build_hook_command = |name: &'static str| {
        move |_| bench.build_command(home, &home.join(".git/hooks").join(name).display().to_string())
    };
    let prek_candidate = Candidate::new("prek's hook, running a no-op", build_hook_command("pre-commit"));
    bench.compare_candidates(
        &format!("The installed pre-commit hook, {size_label}"),
        100,
        Candidate::new("ours", build_hook_command("ours")),
        vec![(prek_candidate, PerformanceTarget::MinSpeedup(3.0))],
    );
}
