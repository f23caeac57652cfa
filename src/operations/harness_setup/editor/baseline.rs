//! The properties of a settings file's original text that cannot be derived from its text after `setup`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::document::compute_hex_digest;

/// The default value is the baseline of a file that did not exist.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// The original containers and values at the keys that `setup` writes. A removal keeps or restores them.
    values: Value,
    patch: Option<DelimiterPatch>,
}

/// Reverts the whitespace, commas, braces and quotes that the editors normalize. It stores no other character, since a
/// settings file may contain credentials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct DelimiterPatch {
    /// The digest of the only text to which the patch applies.
    digest: String,
    /// The byte offsets of the content that a removal leaves behind, such as a required key or a table header.
    added_offsets: BTreeSet<usize>,
    /// The original delimiters, by the number of content characters that precede them.
    delimiters: BTreeMap<usize, String>,
}

impl Baseline {
    pub(super) fn new(values: Value) -> Self {
        Self { values, patch: None }
    }

    pub(super) fn values(&self) -> &Value {
        &self.values
    }

    pub(super) fn is_for_existing_file(&self) -> bool {
        !self.values.is_null()
    }

    /// Adds no patch unless the content of `original_text` is a subsequence of that of `uninstalled_text`.
    pub(super) fn with_patch(self, uninstalled_text: &str, original_text: &str) -> Self {
        let mut original_content = original_text.matches(is_content).peekable();
        let added_offsets = uninstalled_text
            .match_indices(is_content)
            .filter_map(|(offset, content)| original_content.next_if_eq(&content).is_none().then_some(offset))
            .collect();
        let text = delete_characters(uninstalled_text, &added_offsets);
        let pairs = text.split(is_content).zip(original_text.split(is_content)).enumerate();
        let differences = pairs.filter(|(_, (normalized, original))| normalized != original);
        let patch = original_content.peek().is_none().then(|| DelimiterPatch {
            digest: compute_digest(uninstalled_text),
            added_offsets,
            delimiters: differences.map(|(index, (_, original))| (index, original.to_owned())).collect(),
        });
        Self { patch, ..self }
    }

    /// Returns the original text if `text` differs from it only by the parser's normalization, and otherwise `text`.
    pub(super) fn restore_formatting(&self, text: String) -> String {
        let Some(patch) = self.patch.as_ref().filter(|patch| patch.digest == compute_digest(&text)) else {
            return text;
        };
        let text = delete_characters(&text, &patch.added_offsets);
        let pairs = text.split(is_content).zip(text.matches(is_content).chain([""])).enumerate();
        pairs
            .flat_map(|(index, (delimiters, content))| {
                [patch.delimiters.get(&index).map_or(delimiters, String::as_str), content]
            })
            .collect()
    }
}

fn delete_characters(text: &str, offsets: &BTreeSet<usize>) -> String {
    text.char_indices().filter(|(offset, _)| !offsets.contains(offset)).map(|(_, character)| character).collect()
}

fn is_content(character: char) -> bool {
    !character.is_whitespace() && !matches!(character, ',' | '{' | '}' | '"' | '\'')
}

fn compute_digest(text: &str) -> String {
    compute_hex_digest(text, 32)
}
