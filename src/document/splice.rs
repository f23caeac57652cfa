//! Edits to one text, addressed by byte range and applied in one pass. Every other byte is preserved.

use std::ops::Range;

pub struct Splice {
    pub span: Range<usize>,
    pub text: String,
    /// Whether `text` must start on a line of its own.
    pub starts_new_line: bool,
}

impl Splice {
    pub fn new(span: Range<usize>, text: impl Into<String>) -> Self {
        Self { span, text: text.into(), starts_new_line: false }
    }
}

/// Returns `source` with the span of each of `splices` replaced. Splices with the same span keep their order.
pub fn apply_splices(source: &str, mut splices: Vec<Splice>) -> String {
    splices.sort_by_key(|splice| (splice.span.start, splice.span.end));
    let added_length: usize = splices.iter().map(|splice| splice.text.len() + 1).sum();
    let (mut text, mut copied_offset) = (String::with_capacity(source.len() + added_length), 0);
    for splice in splices {
        text.push_str(&source[copied_offset..splice.span.start.max(copied_offset)]);
        if splice.starts_new_line && !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text.push_str(&splice.text);
        copied_offset = copied_offset.max(splice.span.end);
    }
    text + &source[copied_offset..]
}

/// Returns `text` with `new_lines` inserted at `offset`, which is the start of a line or the end of `text`.
pub fn insert_lines(text: &str, offset: usize, new_lines: &str) -> String {
    let (text_before, text_after) = text.split_at(offset);
    let separator = if text_before.is_empty() || text_before.ends_with('\n') { "" } else { "\n" };
    [text_before, separator, new_lines, text_after].concat()
}
