//! Evaluates the default score threshold on a small model-labelled data set. Tune the threshold only on the `tune` set.

use git_internos::knowledge::{KNOWLEDGE_DIR, KnowledgeStore};
use git_internos::settings::Settings;
use serde_json::Value;

use super::create_home;

#[derive(Debug, Default, PartialEq)]
struct RetrievalCounts {
    true_positives: usize,
    retrieved: usize,
    relevant: usize,
    unrelated_queries: usize,
    unrelated_queries_with_hits: usize,
}

#[test]
fn default_threshold_yields_expected_precision_and_recall() {
    let dataset: Value = serde_json::from_str(include_str!("relevance.json")).unwrap();
    let (home, dir) = create_home();
    for fact in dataset["facts"].as_array().unwrap() {
        let [title, tags, statement] = ["title", "tags", "statement"].map(|key| fact[key].as_str().unwrap());
        home.run("git-internos", ["knowledge", "add", title, "--tags", tags, "--statement", statement])
            .assert_success();
    }
    let settings =
        Settings { user_entries: vec![(KNOWLEDGE_DIR.name.into(), dir.as_str().into())], team_entries: Vec::new() };
    let knowledge = KnowledgeStore::from_settings(&settings).unwrap();
    let count_retrievals = |split: &str| {
        let mut counts = RetrievalCounts::default();
        for query in dataset[split].as_array().unwrap() {
            let relevant_ids: Vec<String> = query["relevant"]
                .as_array()
                .unwrap()
                .iter()
                .map(|n| format!("FACT-{:03}", n.as_u64().unwrap()))
                .collect();
            let hits = knowledge.find_relevant_facts(query["text"].as_str().unwrap(), "").unwrap();
            counts.true_positives +=
                hits.iter().filter(|hit| relevant_ids.contains(&hit.note.format_reference())).count();
            counts.retrieved += hits.len();
            counts.relevant += relevant_ids.len();
            counts.unrelated_queries += usize::from(relevant_ids.is_empty());
            counts.unrelated_queries_with_hits += usize::from(relevant_ids.is_empty() && !hits.is_empty());
        }
        counts
    };
    // Precision is `true_positives / retrieved`, and recall is `true_positives / relevant`.
    assert_eq!(
        count_retrievals("tune"),
        RetrievalCounts {
            true_positives: 21,
            retrieved: 23,
            relevant: 24,
            unrelated_queries: 11,
            unrelated_queries_with_hits: 1
        }
    );
    assert_eq!(
        count_retrievals("held_out"),
        RetrievalCounts {
            true_positives: 24,
            retrieved: 25,
            relevant: 25,
            unrelated_queries: 11,
            unrelated_queries_with_hits: 0
        }
    );
}
