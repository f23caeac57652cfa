//! A synthetic repository with worktrees, identical on every run.

use std::fmt::Write;
use std::fs::File;
use std::path::{Path, PathBuf};

use crate::measure::{Bench, write_file};

/// Creates a packed clone of a repository with `file_count` source-like files of 6 KB on average, about 20 per
/// directory.
pub fn create_source_repo(bench: &Bench, name: &str, file_count: usize) -> PathBuf {
    let origin = bench.create_repo(&format!("{name}-origin"));
    let mut random = fastrand::Rng::with_seed(file_count as u64);
    let vocabulary: Vec<String> =
        (0..2000).map(|_| (0..random.usize(2..11)).map(|_| random.lowercase()).collect()).collect();
    for number in 0..file_count {
        let generate_line = |random: &mut fastrand::Rng| {
            (0..random.usize(1..12))
                .map(|_| vocabulary[random.usize(..2000) * random.usize(..2000) / 2000].as_str())
                .collect::<Vec<_>>()
                .join(" ")
                + "\n"
        };
        let line_count = 5 + random.usize(..24).pow(3) / 24;
        write_file(
            &origin.join(format_file_path(number)),
            (0..line_count).map(|_| generate_line(&mut random)).collect::<String>(),
        );
    }
    write_file(&origin.join(".gitignore"), "*.log\n");
    for step in ["git add .", "git commit -qm files", "git repack -adq", "git config receive.denyCurrentBranch ignore"]
    {
        bench.run_setup(&origin, step);
    }
    bench.run_setup(&bench.root, &format!("git clone -q {name}-origin {name}"));
    bench.root.join(name)
}

/// Creates a repository of 2,000 files and `commit_count` commits. Every fourth commit merges a topic branch of three
/// commits that forked up to 20 merges earlier.
pub fn create_long_history(bench: &Bench, commit_count: usize) -> PathBuf {
    const FILE_COUNT: usize = 2000;
    let mut random = fastrand::Rng::with_seed(commit_count as u64);
    let format_edit = |file_number: usize, mark: usize| {
        let content = format!("file {file_number}, version {mark}\n").repeat(40);
        format!("M 100644 inline {}\ndata {}\n{content}\n", format_file_path(file_number), content.len())
    };
    let mut stream = String::new();
    let mut add_commit = |mark: usize, parents: &[usize], edits: &str| {
        let time = 1_500_000_000 + 600 * mark;
        writeln!(stream, "commit refs/heads/main\nmark :{mark}\ncommitter Bench <bench@example.com> {time} +0000")
            .unwrap();
        writeln!(stream, "data <<END\nCommit {mark}\nEND").unwrap();
        for (keyword, parent) in ["from", "merge"].iter().zip(parents) {
            writeln!(stream, "{keyword} :{parent}").unwrap();
        }
        stream += edits;
    };
    add_commit(1, &[], &(0..FILE_COUNT).map(|number| format_edit(number, 1)).collect::<String>());
    for tip in (1..commit_count).step_by(4) {
        let (mut parent, mut topic_edits) = (tip.saturating_sub(4 * random.usize(..=20)).max(1), String::new());
        for mark in tip + 1..tip + 4 {
            let edit = format_edit(random.usize(..FILE_COUNT), mark);
            add_commit(mark, &[parent], &edit);
            topic_edits += &edit;
            parent = mark;
        }
        add_commit(tip + 4, &[tip, parent], &topic_edits);
    }
    let stream_path = bench.root.join("history.stream");
    write_file(&stream_path, stream);
    bench.run_setup(&bench.root, "git init -q --bare history.git");
    let repo = bench.root.join("history.git");
    let mut import = bench.build_command(&repo, "git fast-import --quiet");
    assert!(import.stdin(File::open(stream_path).unwrap()).status().unwrap().success());
    repo
}

pub fn format_file_path(number: usize) -> String {
    format!("area{}/module{}/file{number}.txt", number / 400, number / 20)
}

/// Creates `count` worktrees, numbered from `w0`. Each has one commit that changes a different file.
pub fn add_worktrees(bench: &Bench, repo: &Path, count: usize) -> Vec<PathBuf> {
    let add_worktree = |number: usize| {
        let worktree = PathBuf::from(bench.run_setup(repo, &format!("git-internos worktree create w{number}")));
        write_file(&worktree.join(format_file_path(number * 7)), format!("work {number}\n"));
        bench.run_setup(&worktree, &format!("git commit -qam 'Work {number}'"));
        worktree
    };
    (0..count).map(add_worktree).collect()
}

/// Adds `commit_count` commits to main that change none of the worktrees' files, and pushes it.
pub fn advance_main(bench: &Bench, repo: &Path, commit_count: usize) {
    for number in 0..commit_count {
        write_file(&repo.join(format_file_path(number * 7 + 3)), format!("main {number}\n"));
        bench.run_setup(repo, &format!("git commit -qam 'Main {number}'"));
    }
    bench.run_setup(repo, "git push -q");
}

/// Waits until the clock passes the index mtimes and has git refresh the indexes, as in worktrees that have been in
/// use.
pub fn refresh_indexes(bench: &Bench, checkouts: &[PathBuf]) {
    std::thread::sleep(std::time::Duration::from_millis(1100));
    for checkout in checkouts {
        bench.run_setup(checkout, "git status --porcelain");
    }
    bench.run_setup(&bench.root, "sync");
}
