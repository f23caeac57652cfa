//! `knowledge query` compared with the minimum work for an up-to-date result: listing the files with their mtimes.

use std::fs;

use crate::measure::{Bench, Candidate, PerformanceTarget, write_file};

/// Returns a random word from a skewed distribution: as in prose, a few words occur in most facts and most are rare.
fn generate_word(random: &mut fastrand::Rng) -> String {
    format!("word{}", 20_000f64.powf(random.f64()) as u32)
}

pub fn run_suite(bench: &Bench) {
    let repo = bench.create_repo("repo");
    let root = bench.root.join("home/.knowledge");
    let mut random = fastrand::Rng::with_seed(1);
    let mut generate_words =
        |count: usize| (0..count).map(|_| generate_word(&mut random)).collect::<Vec<_>>().join(" ");
    let long_query = format!("git-internos knowledge query '{}' -n 8 --files", generate_words(25));
    let short_query = "git-internos knowledge query 'word40 word300'";
    let find_command = format!("find {}/facts -type f -printf '%p %T@\\n'", root.display());
    let build_peers =
        |target| vec![(Candidate::new("find -printf '%p %T@'", |_| bench.build_command(&repo, &find_command)), target)];
    for (numbers, size_label, target) in
        [(1..=100, "100", PerformanceTarget::None), (101..=10_000, "10,000", PerformanceTarget::MaxRatio(2.0))]
    {
        for number in numbers {
            let (title, statement) = (generate_words(6), generate_words(50));
            let front_matter = format!("id: FACT-{number:03}\ntitle: \"{title}\"\nconfidence: asserted\ntags: [bench]");
            let text = format!("---\n{front_matter}\n---\n\n## Statement\n\n{statement}\n");
            write_file(&root.join(format!("facts/FACT-{number:03}-a-claim.md")), text);
        }
        assert!(bench.run_setup(&repo, short_query).contains("FACT-") || size_label == "100");
        bench.compare_candidates(
            &format!("`knowledge query`, 2 words, {size_label} facts"),
            40,
            bench.build_candidate(&repo, short_query),
            build_peers(target),
        );
        bench.compare_candidates(
            &format!("`knowledge query`, 25 words, {size_label} facts"),
            40,
            bench.build_candidate(&repo, &long_query),
            build_peers(target),
        );
    }
    let query_after_edit = Candidate::new("query", |round| {
        write_file(&root.join("facts/FACT-001-a-claim.md"), format!("# Edit {round}\n"));
        bench.build_command(&repo, short_query)
    });
    bench.compare_candidates(
        "`knowledge query` after an edit, 10,000 facts",
        20,
        query_after_edit,
        build_peers(PerformanceTarget::MaxRatio(2.0)),
    );
    let query_without_index = Candidate::new("query", |_| {
        fs::remove_dir_all(root.join(".index")).unwrap();
        bench.build_command(&repo, short_query)
    });
    bench.compare_candidates(
        "`knowledge query` with no index yet, 10,000 facts",
        3,
        query_without_index,
        build_peers(PerformanceTarget::None),
    );
}
