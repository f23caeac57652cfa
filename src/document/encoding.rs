//! Conversion between raw text, as it is stored, and decoded text, which has LF line endings and no byte order mark
//! (BOM). Parsers and editors receive decoded text.
//!
//! A line ending is an LF with the CRs directly before it. Any other CR is an ordinary character.

use std::borrow::Cow;
use std::path::Path;

use similar::{Algorithm, DiffTag};

use crate::error::{Error, Result};

pub fn strip_bom(raw_text: &str) -> &str {
    raw_text.trim_start_matches('\u{feff}')
}

/// Converts `raw_text` to decoded text. Makes no copy if `raw_text` has neither a BOM nor a CR.
pub fn decode_text<'a>(raw_text: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
    let raw_text = raw_text.into();
    let body = strip_bom(&raw_text);
    if body.len() == raw_text.len() && memchr::memchr(b'\r', body.as_bytes()).is_none() {
        return raw_text;
    }
    split_endings(body).flat_map(|(content, ending)| [content, if ending.is_empty() { "" } else { "\n" }]).collect()
}

/// As [`decode_text`], with U+FFFD in place of invalid UTF-8.
pub fn decode_text_lossy(bytes: Vec<u8>) -> String {
    decode_text(String::from_utf8_lossy_owned(bytes)).into_owned()
}

/// Converts `text`, an edited version of the decoded `original_text`, to raw text with the BOM of `original_text`. An unchanged
/// or replaced line keeps its ending, and an inserted line gets the ending of the preceding line.
pub fn encode_text<'a>(text: &'a str, original_text: &str) -> Cow<'a, str> {
    let body = strip_bom(original_text);
    let bom = &original_text[..original_text.len() - body.len()];
    if memchr::memchr(b'\r', body.as_bytes()).is_none() {
        return if bom.is_empty() { text.into() } else { [bom, text].concat().into() };
    }
    let (old_lines, old_endings): (Vec<_>, Vec<_>) = split_endings(body).unzip();
    let (new_lines, new_endings): (Vec<_>, Vec<_>) = split_endings(text).unzip();
    // If every line has the same ending, that ending applies to all new lines, and no diff is needed.
    let is_mixed = old_endings.iter().any(|ending| !ending.is_empty() && *ending != old_endings[0]);
    let old_indexes = if is_mixed { match_lines(&old_lines, &new_lines) } else { vec![None; new_lines.len()] };

    let mut raw_text = String::with_capacity(bom.len() + text.len() + new_lines.len());
    raw_text.push_str(bom);
    let mut default_ending = if old_endings[0].is_empty() { "\n" } else { old_endings[0] };
    for ((content, ending), old_index) in new_lines.into_iter().zip(new_endings).zip(old_indexes) {
        if let Some(old_ending) = old_index.map(|index| old_endings[index]).filter(|ending| !ending.is_empty()) {
            default_ending = old_ending;
        }
        raw_text.extend([content, if ending == "\n" { default_ending } else { ending }]);
    }
    raw_text.into()
}

/// Converts `lines` to CRLF if `preceding_bytes`, the raw text to which they are appended, has CRLF as its last line ending.
pub fn encode_appended_lines<'a>(lines: &'a str, preceding_bytes: &[u8]) -> Cow<'a, str> {
    if !memchr::memrchr(b'\n', preceding_bytes).is_some_and(|offset| preceding_bytes[..offset].ends_with(b"\r")) {
        return lines.into();
    }
    split_endings(lines).flat_map(|(content, ending)| [content, if ending == "\n" { "\r\n" } else { ending }]).collect()
}

/// Fails if the first line of `text`, the content of `path`, contains a CR. Such a file was saved with CR line endings:
/// it would be parsed as one line, and an edit of that line would replace the whole file.
pub fn reject_cr_endings(path: &Path, text: &str) -> Result<()> {
    if split_endings(text).next().is_some_and(|(content, _)| content.trim_end().contains('\r')) {
        return Err(Error::failed(format!("line 1 of {} ends in CR; expected LF or CRLF", path.display()))
            .with_hint("save the file with LF or CRLF line endings"));
    }
    Ok(())
}

/// Fails if `new_text` lacks a line of `old_text` that contains a CR. An editor may display that CR as a line break, so
/// a change to the line would also delete what the user sees as the next one. Both texts are decoded.
pub fn reject_cr_line_change(path: &Path, old_text: &str, new_text: &str) -> Result<()> {
    if !old_text.contains('\r') {
        return Ok(());
    }
    let mut new_lines = new_text.lines().map(str::trim);
    let mut cr_lines = (1..).zip(old_text.lines().map(str::trim)).filter(|(_, line)| line.contains('\r'));
    let Some((line_number, _)) = cr_lines.find(|(_, line)| !new_lines.any(|new_line| new_line == *line)) else {
        return Ok(());
    };
    let path = path.display();
    Err(Error::failed(format!("cannot change line {line_number} of {path}: it contains a CR; expected LF or CRLF"))
        .with_hint("replace the CR with a line break, and run the command again"))
}

/// Yields the content and the ending of each line. The last ending is empty if `raw_text` does not end in LF.
fn split_endings(raw_text: &str) -> impl Iterator<Item = (&str, &str)> {
    super::lines::split_lines(raw_text)
        .map(|line| line.split_at(line.strip_suffix('\n').map_or(line, |content| content.trim_end_matches('\r')).len()))
}

/// For each of `new_lines`, the index of the element of `old_lines` that it equals or replaces.
fn match_lines(old_lines: &[&str], new_lines: &[&str]) -> Vec<Option<usize>> {
    let mut old_indexes = vec![None; new_lines.len()];
    for operation in similar::capture_diff_slices(Algorithm::Myers, old_lines, new_lines) {
        if let (DiffTag::Equal | DiffTag::Replace, old_range, new_range) = operation.as_tag_tuple() {
            new_range.zip(old_range).for_each(|(new_index, old_index)| old_indexes[new_index] = Some(old_index));
        }
    }
    old_indexes
}
