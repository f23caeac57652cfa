//! Tokenization shared by the index and queries.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

const MAX_PHRASES: usize = 256;

/// English stop words, which do not identify a subject.
const STOP_WORDS: &str = "a about above after again against all also always am an and any are aren as at be because been \
    before being below between both but by can cannot could d did didn do does doesn doing don down during each \
    either else even ever every few for from further had has have having he her here him his how i if in instead \
    into is isn it its itself just let ll m many may me might more most much must my never no nor not now of off on \
    once one only onto or other our out over own per re s same shall she should since so some still such t than that \
    the their them then there these they this those through to too under until up upon us ve very via was we were \
    what when where whether which while who whom whose why will with within without won would yet you your";

/// Words that are common in task descriptions. They are searched only if the query has no other words.
const TASK_WORDS: &str =
    "add fact find fix get gets give make makes need needs new please see use used uses using want way";

/// Whether `c` is in a script without spaces between words. Each such character is indexed alone, and a query searches
/// for pairs.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}')
}

pub fn separate_unspaced_chars(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unspaced) {
        return text.into();
    }
    text.chars().flat_map(|c| if is_unspaced(c) { vec![' ', c, ' '] } else { vec![c] }).collect::<String>().into()
}

/// Returns the camelCase `name` with a space between its words, or `None` if it is one word. An acronym is a word, with
/// its plural `s`: `parseHTTPHeaders`, `listURLs`. A single capital is not: `OAuth`.
fn split_camel_case(name: &str) -> Option<String> {
    name.chars().skip(1).find(|c| c.is_uppercase())?;
    let chars: Vec<char> = name.chars().collect();
    let is_lowercase = |index: usize| chars.get(index).is_some_and(|c| c.is_lowercase());
    let (mut words, mut word_start) = (String::new(), 0);
    for (index, c) in chars.iter().enumerate() {
        let is_plural = chars.get(index + 1) == Some(&'s') && !is_lowercase(index + 2);
        let ends_acronym = index - word_start > 1 && is_lowercase(index + 1) && !is_plural;
        if index > 0 && c.is_uppercase() && (!chars[index - 1].is_uppercase() || ends_acronym) {
            words.push(' ');
            word_start = index;
        }
        words.push(*c);
    }
    (word_start > 0).then_some(words)
}

/// Yields each camelCase name in `text` with its words.
fn iter_camel_case_names(text: &str) -> impl Iterator<Item = (&str, String)> {
    text.split(|c: char| !c.is_alphanumeric()).filter_map(|name| Some((name, split_camel_case(name)?)))
}

/// Returns `text` followed by the words of its camelCase names, so that both are indexed.
pub fn append_name_words(text: &str) -> String {
    iter_camel_case_names(text).fold(text.to_owned(), |text, (_, words)| text + "\n" + &words)
}

/// Maps the phrase of each camelCase name in `query` to the phrase of its words, which matches too.
pub fn extract_name_phrases(query: &str) -> HashMap<String, String> {
    iter_camel_case_names(query).map(|(name, words)| (name.to_lowercase(), words.to_lowercase())).collect()
}

/// Returns the search phrases of `query`. They contain only letters, digits and spaces, so none is parsed as FTS5
/// syntax.
pub fn extract_phrases(query: &str) -> Vec<String> {
    let mut seen_phrases: HashSet<String> = STOP_WORDS.split(' ').map(str::to_owned).collect();
    let unique_phrases = split_phrases(query).filter(|phrase| seen_phrases.insert(phrase.clone())).take(MAX_PHRASES);
    let (generic_phrases, specific_phrases): (Vec<_>, Vec<_>) =
        unique_phrases.partition(|phrase| TASK_WORDS.split(' ').any(|word| word == phrase));
    if specific_phrases.is_empty() { generic_phrases } else { specific_phrases }
}

fn split_phrases(query: &str) -> impl Iterator<Item = String> {
    let is_accent = |c: char| matches!(c, '\u{300}'..='\u{36f}');
    query.split(move |c: char| !c.is_alphanumeric() && !is_accent(c)).flat_map(|word| {
        let chars: Vec<char> = word.to_lowercase().chars().collect();
        let runs = chars.chunk_by(|a, b| is_unspaced(*a) == is_unspaced(*b));
        let phrases = runs.flat_map(|run| match run {
            [first, _, ..] if is_unspaced(*first) => {
                run.windows(2).map(|pair| format!("{} {}", pair[0], pair[1])).collect()
            }
            _ => vec![String::from_iter(run)],
        });
        phrases.collect::<Vec<_>>()
    })
}
