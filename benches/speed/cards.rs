//! Benchmarks of listing cards, and of `session advance` with many sessions.

use std::path::Path;

use crate::measure::{Bench, Candidate, PerformanceTarget, write_file};

pub fn run_suite(bench: &Bench) {
    for (card_count, round_count, max_ratio) in [(100, 100, 3.0), (10_000, 10, 300.0)] {
        let repo = bench.create_repo(&format!("repo-{card_count}"));
        let work_dir = bench.root.join(format!("work-{card_count}"));
        bench.run_setup(&repo, &format!("git config internos.workDir {}", work_dir.display()));
        // One card in ten has a session, each in a separate directory.
        for number in 1..=card_count {
            write_file(&work_dir.join(format_card_path(number)), render_card(number));
            if number % 10 == 0 {
                let worktree = bench.root.join(format!("worktrees/{number}"));
                std::fs::create_dir_all(&worktree).unwrap();
                write_file(&work_dir.join(format_session_path(number)), render_session(number, &worktree));
            }
        }
        let build_peers = || vec![(bench.build_baseline(&repo), PerformanceTarget::MaxRatio(max_ratio))];
        bench.compare_candidates(
            &format!("`card list`, {card_count} cards"),
            round_count,
            bench.build_candidate(&repo, "git-internos card list"),
            build_peers(),
        );
        let advance_candidate = Candidate::new("advance", |_| {
            for (file, text) in
                [(format_card_path(1), render_card(1)), (format_session_path(1), render_session(1, &repo))]
            {
                write_file(&work_dir.join(&file), text);
                // Flush now, so that the timed command does not include this flush.
                std::fs::File::open(work_dir.join(file)).unwrap().sync_all().unwrap();
            }
            bench.build_command(&repo, "git-internos session advance")
        });
        bench.compare_candidates(
            &format!("`session advance`, {card_count} cards, {} sessions", card_count / 10 + 1),
            round_count,
            advance_candidate,
            build_peers(),
        );
    }
}

pub fn format_card_path(number: usize) -> String {
    format!("cards/{number:03}-make-thing-{number}-work.md")
}

fn format_session_path(number: usize) -> String {
    format!("sessions/{number:03}-api.md")
}

fn render_tasks(steps: std::ops::Range<usize>) -> String {
    steps.map(|step| format!("- [ ] Carry out step {step} of the plan\n")).collect()
}

pub fn render_card(number: usize) -> String {
    format!(
        "---\nid: \"{number:03}\"\ntitle: \"Make thing {number} work\"\nstatus: active\ntags: [api, perf]\nrepo:\n\
         sessions:\n  - /home/me/.work/sessions/{number:03}-api.md\nspikes: []\nfacts: [FACT-007]\ncreated: 2027-01-01\n\
         updated: 2027-01-02\n---\n\n## Objective\nThe thing works for everyone.\n\n## Context\n{}\n\n## Tasks\n{}\n\
         ## Current focus\nStep 0\n",
        "It has been slow since the last release. ".repeat(8),
        render_tasks(0..8)
    )
}

fn render_session(number: usize, worktree: &Path) -> String {
    format!(
        "---\nid: {number:03}-api\ncard: \"{number:03}\"\nrepo: api\nbranch: main\nworktree: {}\ntmux-session: {number:03}-api\n\
         ---\n\n## Current focus\n\n### Done\n\n### In progress\n{}\n### Next\n{}",
        worktree.display(),
        render_tasks(0..1),
        render_tasks(1..8)
    )
}
