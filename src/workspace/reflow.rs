//! Restores one field per line in a paragraph that a Markdown formatter has joined or wrapped, as prettier does with
//! `proseWrap`. Only whitespace changes.

use std::borrow::Cow;

use crate::document::lines::{self, Line, LineKind};
use crate::document::splice::{Splice, apply_splices};

/// Sets of keys that are written on consecutive lines. `thread_id_*` keys belong to the first.
const KEY_GROUPS: [&[&str]; 5] = [
    &[
        "thread_id",
        "discord_thread_id",
        "name",
        "project",
        "workstream",
        "owner",
        "created",
        "last_updated",
        "worktrees",
    ],
    &["repo", "dir", "branch", "repo_removed", "dir_removed", "branch_removed"],
    &["success_criteria", "archive_condition"],
    &["status", "current_phase", "next_milestone", "blockers"],
    &["tick_file", "workstreams_dir", "primary_thread", "shared_thread_ids", "shared_thread_platforms"],
];

/// Returns `text` with each reflowed paragraph of fields split into lines. An ambiguous paragraph is left as it is.
pub fn split_joined_fields(text: &str) -> Cow<'_, str> {
    if !lines::split_lines(text).any(may_be_reflowed) {
        return text.into();
    }
    let text_lines: Vec<Line> = lines::scan_lines(text).filter(|line| line.kind == LineKind::Text).collect();
    let paragraphs =
        text_lines.chunk_by(|line, next| line.span.end == next.span.start && next.parse_list_item().is_none());
    let splices: Vec<Splice> = paragraphs.filter_map(|paragraph| split_paragraph(text, paragraph)).collect();
    if splices.is_empty() { text.into() } else { apply_splices(text, splices).into() }
}

/// A fast test that is true for at least one line of every reflowed paragraph.
fn may_be_reflowed(line: &str) -> bool {
    line.split_once(':').is_some_and(|(key, value)| {
        value.contains(": ") || value.trim_end().ends_with(':') || (value.trim().is_empty() && key != "worktrees")
    })
}

fn parse_key(word: &str) -> Option<&str> {
    word.strip_suffix(':').filter(|key| {
        key.starts_with(|c: char| c.is_ascii_lowercase()) && key.bytes().all(|b| b.is_ascii_lowercase() || b == b'_')
    })
}

fn find_key_group(word: &str) -> Option<usize> {
    let key = parse_key(word)?;
    KEY_GROUPS.iter().position(|keys| keys.contains(&key)).or(key.starts_with("thread_id_").then_some(0))
}

fn split_paragraph(text: &str, paragraph: &[Line]) -> Option<Splice> {
    let (first_line, span) = (&paragraph[0], paragraph[0].span.start..paragraph.last()?.span.end);
    let content = first_line.parse_list_item().unwrap_or(first_line.text.trim_start());
    let group = find_key_group(content.split_whitespace().next()?)?;
    let contents = std::iter::once(content).chain(paragraph[1..].iter().map(|line| line.text));
    let line_words: Vec<Vec<&str>> = contents.map(|line| line.split_whitespace().collect()).collect();
    let is_group_key = |word: &&str| find_key_group(word) == Some(group);
    let has_joined_keys = line_words.iter().any(|words| words.iter().skip(1).any(is_group_key));
    let has_wrapped_value = line_words.windows(2).any(|pair| {
        matches!((&pair[0][..], &pair[1][..]), ([key], [value]) if is_group_key(key) && !value.ends_with([':', '*']))
    });
    let words = line_words.concat();
    let mut seen_keys = std::collections::HashSet::new();
    // A key inside a comment, or a repeated key, may be part of a note.
    let is_ambiguous = text[span.clone()].contains("<!--")
        || words.contains(&"#")
        || !words.iter().copied().filter(is_group_key).all(|key| seen_keys.insert(key));
    if is_ambiguous || !(has_joined_keys || has_wrapped_value) {
        return None;
    }
    let prefix = &first_line.text[..first_line.text.len() - content.len()];
    let fields: Vec<String> =
        words.chunk_by(|_, next| parse_key(next).is_none()).map(|field| field.join(" ")).collect();
    let line_ending = if text[span.clone()].ends_with('\n') { "\n" } else { "" };
    Some(Splice::new(span, format!("{prefix}{}{line_ending}", fields.join(&format!("\n{:1$}", "", prefix.len())))))
}

/// Converts the ascending `offsets` in `split_text`, the result of [`split_joined_fields`], to line numbers in `text`.
pub(super) fn map_to_line_numbers(text: &str, split_text: &str, offsets: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut word_lines = text.lines().zip(1..).flat_map(|(line, number)| line.split_whitespace().map(move |_| number));
    let (mut previous_offset, mut consumed_count) = (0, 0);
    let find_line = |offset| {
        let word_count = split_text[std::mem::replace(&mut previous_offset, offset)..offset].split_whitespace().count();
        word_lines.nth(word_count.saturating_sub(std::mem::replace(&mut consumed_count, 1))).unwrap_or(1)
    };
    offsets.map(find_line).collect()
}
