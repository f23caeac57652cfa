//! Ranking. A score measures how much of the query a note matches, and is comparable across queries.
//!
//! FTS5's BM25 cannot be compared with a threshold: it grows with the query's length, and it gives a word zero weight
//! once half the notes contain it, which in a small collection is every word. So FTS5 only finds the notes for each
//! word, and this module sums the weights.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::index::SearchIndex;
use super::{KnowledgeStore, Note, NoteKind, tokenizer};
use crate::error::{Error, Result};

/// The default score threshold, tuned on the `tune` set of tests/cli/knowledge/relevance.json.
pub const DEFAULT_MIN_SCORE: f64 = 0.5;

/// The weight of a match in the body, relative to 1 for a match in the title or tags.
const BODY_WEIGHT: f64 = 0.7;
/// A body with more words than this has more coincidental matches, so its weight is reduced.
const TYPICAL_BODY_WORDS: f64 = 150.0;
/// Added to the note count, so that a small collection does not make every word appear common.
const SMOOTHING_NOTE_COUNT: f64 = 30.0;
/// The query coverage at which the score is 0.5.
const HALF_SCORE_COVERAGE: f64 = 0.5;

#[derive(Clone, Copy, Debug)]
pub struct SearchRequest<'a> {
    pub text: &'a str,
    pub limit: usize,
    pub min_score: f64,
    pub kind: Option<NoteKind>,
    pub includes_invalidated: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct SearchHit {
    /// The relevance score from 0 to 1, with two decimal places.
    pub score: f64,
    #[serde(flatten)]
    pub note: Note,
}

#[derive(Clone, Debug, Default)]
pub struct SearchResult {
    /// The matching notes, in descending order of score.
    pub hits: Vec<SearchHit>,
    /// The errors of the unreadable files, which were not searched.
    pub read_errors: Vec<Error>,
}

impl KnowledgeStore {
    pub fn search_notes(&self, query: &SearchRequest) -> Result<SearchResult> {
        let phrases = tokenizer::extract_phrases(query.text);
        if phrases.is_empty() {
            return Ok(SearchResult::default());
        }
        let name_phrases = tokenizer::extract_name_phrases(query.text);
        self.with_index(|index| {
            let mut candidates: Vec<_> =
                compute_coverage(index, &phrases, &name_phrases)?.into_iter().zip(&index.notes).collect();
            candidates.retain(|(coverage, note)| {
                *coverage > 0.0
                    && compute_score(*coverage) >= query.min_score
                    && query.kind.is_none_or(|kind| kind == note.kind)
                    && (query.includes_invalidated || !note.is_invalidated)
            });
            candidates.sort_unstable_by(|(a_coverage, a), (b_coverage, b)| {
                b_coverage
                    .total_cmp(a_coverage)
                    .then_with(|| (a.word_count, a.kind, a.name).cmp(&(b.word_count, b.kind, b.name)))
            });
            let mut result = SearchResult { hits: Vec::new(), read_errors: index.read_errors.clone() };
            for (coverage, indexed_note) in candidates.into_iter().take(query.limit) {
                match self.read_note(indexed_note.kind, indexed_note.name) {
                    Ok((note, _)) => result.hits.push(SearchHit { score: compute_score(coverage), note }),
                    Err(error) => result.read_errors.push(error),
                }
            }
            Ok(result)
        })
    }

    /// Returns the non-invalidated facts relevant to a card's `title` and `objective`. Creates nothing if there are no
    /// notes.
    pub fn find_relevant_facts(&self, title: &str, objective: &str) -> Result<Vec<SearchHit>> {
        let text = &format!("{title}\n{objective}");
        let query = SearchRequest {
            text,
            limit: 8,
            min_score: DEFAULT_MIN_SCORE,
            kind: Some(NoteKind::Fact),
            includes_invalidated: false,
        };
        Ok(self.search_notes(&query)?.hits)
    }

    /// Returns the other facts that may duplicate `fact`.
    pub fn find_similar_facts(&self, fact: &Note) -> Result<Vec<SearchHit>> {
        let query = SearchRequest {
            text: &fact.title,
            limit: 5,
            min_score: 0.65,
            kind: Some(NoteKind::Fact),
            includes_invalidated: true,
        };
        Ok(self.search_notes(&query)?.hits.into_iter().filter(|hit| hit.note.path != fact.path).collect())
    }
}

fn compute_score(coverage: f64) -> f64 {
    (100.0 * coverage / (coverage + HALF_SCORE_COVERAGE)).round() / 100.0
}

/// Returns for each note the total weight of the `phrases` that it contains, divided by the expected weight of a good
/// match.
fn compute_coverage(
    index: &SearchIndex,
    phrases: &[String],
    name_phrases: &HashMap<String, String>,
) -> rusqlite::Result<Vec<f64>> {
    let compute_idf =
        |note_count: usize| ((index.notes.len() as f64 + SMOOTHING_NOTE_COUNT) / note_count.max(1) as f64).ln();
    let compute_body_weight = |note_index: usize| {
        BODY_WEIGHT * (TYPICAL_BODY_WORDS / f64::from(index.notes[note_index].word_count)).min(1.0).sqrt().sqrt()
    };
    let mut matched_weights = vec![0.0; index.notes.len()];
    let (mut query_weight, mut stems) = (0.0, HashSet::new());
    for (phrase, stem) in phrases.iter().zip(index.compute_stems(phrases)?) {
        if stem.is_empty() || !stems.insert(stem) {
            continue;
        }
        let alternative = name_phrases.get(phrase).map_or_default(|words| format!(" OR \"{words}\""));
        let expression = format!("(\"{phrase}\"{alternative})");
        let matches = index.find_matches(&expression)?;
        let title_matches =
            if matches.is_empty() { Vec::new() } else { index.find_matches(&format!("title: {expression}"))? };
        let weight = compute_idf(matches.len()) / compute_idf(1);
        query_weight += weight;
        for note_index in matches {
            matched_weights[note_index] += weight
                * if title_matches.binary_search(&note_index).is_ok() { 1.0 } else { compute_body_weight(note_index) };
        }
    }
    // A short query should match in full. A long one has several topics, and a note need only cover one.
    let expected_weight = f64::min(query_weight, 2.0 * (query_weight / 2.0).cbrt());
    Ok(matched_weights.into_iter().map(|weight| weight / expected_weight).collect())
}
