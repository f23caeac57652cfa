//! `thread append` and `thread next`, on a long thread and on one a hundred times as long.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::measure::{Bench, Candidate, PerformanceTarget, write_file};

pub fn run_suite(bench: &Bench) {
    let repo = bench.create_repo("repo");
    let body = "The handler reads the session twice; see src/auth/session.rs:42 for the second read.\n".repeat(12);
    write_file(&repo.join("body.md"), &body);
    let [small_log, large_log] = [100, 10_000].map(|entry_count| create_thread(bench, &repo, entry_count, &body));
    let build_append = |entry_count: usize, (log, length): &(PathBuf, u64)| {
        let command_line = format!(
            "git-internos thread append t{entry_count} --role dev --title T --body-file body.md --next 'on -> @dev'"
        );
        let (log, length, repo) = (File::options().write(true).open(log).unwrap(), *length, &repo);
        Candidate::new(&format!("thread append, {entry_count} entries"), move |_| {
            log.set_len(length).and_then(|()| log.sync_all()).unwrap();
            bench.build_command(repo, &command_line)
        })
    };
    let build_next = |entry_count: usize| {
        let (command_line, repo) = (format!("git-internos thread next t{entry_count}"), &repo);
        Candidate::new(&format!("thread next, {entry_count} entries"), move |_| {
            bench.build_command(repo, &command_line)
        })
    };
    let build_peers = || vec![(bench.build_baseline(&repo), PerformanceTarget::MaxRatio(3.0))];
    bench.compare_candidates("`thread next`, 100 entries of 1 KB", 200, build_next(100), build_peers());
    bench.compare_candidates(
        "`thread next`, 10,000 entries",
        20,
        build_next(10_000),
        vec![(build_next(100), PerformanceTarget::MaxRatio(100.0))],
    );
    bench.compare_candidates("`thread append`, 100 entries of 1 KB", 200, build_append(100, &small_log), build_peers());
    let linear_peers = vec![(build_append(100, &small_log), PerformanceTarget::MaxRatio(100.0))];
    bench.compare_candidates("`thread append`, 10,000 entries", 20, build_append(10_000, &large_log), linear_peers);
}

/// Writes entries directly in the format of git-internos-thread(5), since appending one at a time is quadratic.
fn create_thread(bench: &Bench, repo: &Path, entry_count: usize, body: &str) -> (PathBuf, u64) {
    let log = Path::new(&bench.run_setup(repo, &format!("git-internos thread new t{entry_count}"))).join("thread.md");
    let steps = "\n### Next steps\n\n- Carry on → @dev\n";
    let fields = format!("body={} steps={}", body.len(), steps.len());
    let render_entry = |number: usize| {
        let heading = format!("## {number} — Findings · @dev · 20270104-120000");
        let digest = Sha256::digest(format!("{heading}\n{fields}\n{body}{steps}"));
        let hash: String = digest.iter().take(16).map(|byte| format!("{byte:02x}")).collect();
        format!("\n{heading}\n<!-- internos {fields} sha256={hash} -->\n{body}{steps}<!-- end {hash} -->\n")
    };
    write_file(&log, (1..=entry_count).map(render_entry).collect::<String>());
    let output = bench.run_setup(repo, &format!("git-internos thread next t{entry_count} --json"));
    assert!(output.contains(&format!("\"{entry_count}.1\"")) && output.contains("\"findings\": []"), "{output}");
    let length = fs::metadata(&log).unwrap().len();
    (log, length)
}
