//! The HTML comments that frame an entry written by `append`.
//!
//! The opening comment records the lengths of the body and the steps, so a reader skips the body and never parses it.
//! The closing comment repeats the entry's hash, which the body cannot contain, so the entry's end is found even after
//! an edit.

use sha2::{Digest, Sha256};

use super::StepId;

const HEADER_PREFIX: &str = "<!-- internos ";
pub const VOID_PREFIX: &str = "<!-- void ";

/// The open steps that an entry closes, among those of the entry's role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CloseScope {
    All,
    One(StepId),
    /// Closes no step. Used by the entry that records a consolidation.
    Nothing,
}

#[derive(Clone, Copy, Debug)]
pub struct FrameHeader<'a> {
    pub body_bytes: usize,
    pub steps_bytes: usize,
    pub close_scope: CloseScope,
    /// The hash of the plain entries since the last framed entry.
    pub plain_entries_hash: Option<&'a str>,
    pub hash: &'a str,
    /// The source text of all fields except the hash.
    fields: &'a str,
}

impl<'a> FrameHeader<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let content = line.trim().strip_circumfix(HEADER_PREFIX, " -->")?;
        let (fields, hash) = content.rsplit_once(" sha256=")?;
        let find_field = |name: &str| fields.split(' ').find_map(|field| field.strip_prefix(name));
        let parse_length = |name| find_field(name)?.parse::<u32>().ok().map(|length| length as usize);
        let close_scope = match find_field("closes=") {
            None => CloseScope::All,
            Some("none") => CloseScope::Nothing,
            Some(id) => CloseScope::One(id.parse().ok()?),
        };
        let (body_bytes, steps_bytes) = (parse_length("body=")?, parse_length("steps=")?);
        Some(Self { body_bytes, steps_bytes, close_scope, plain_entries_hash: find_field("before="), hash, fields })
    }

    /// Whether `heading` and `content` match the hash, ignoring line endings and trailing whitespace.
    pub fn matches_hash(&self, heading: &str, content: &str) -> bool {
        compute_entry_hash(heading, self.fields, content) == self.hash
    }

    pub fn format_end_marker(&self) -> String {
        format_end_marker(self.hash)
    }

    /// Formats the marker that terminates an entry truncated by a crash, so that parsing resumes after the marker.
    pub fn format_void_marker(&self) -> String {
        format!("{VOID_PREFIX}{} -->", self.hash)
    }
}

fn format_end_marker(hash: &str) -> String {
    format!("<!-- end {hash} -->")
}

/// Formats a complete entry. `steps` starts with the line breaks that separate it from `body`.
pub fn format_framed_entry(
    heading: &str,
    body: &str,
    steps: &str,
    close_scope: CloseScope,
    plain_entries_hash: Option<String>,
) -> String {
    let closes_field = match close_scope {
        CloseScope::All => String::new(),
        CloseScope::One(id) => format!(" closes={id}"),
        CloseScope::Nothing => " closes=none".to_owned(),
    };
    let before_field = plain_entries_hash.map_or_default(|hash| format!(" before={hash}"));
    let fields = format!("body={} steps={}{closes_field}{before_field}", body.len(), steps.len());
    let content = [body, steps].concat();
    let hash = compute_entry_hash(heading, &fields, &content);
    format!("{heading}\n{HEADER_PREFIX}{fields} sha256={hash} -->\n{content}{}\n", format_end_marker(&hash))
}

fn compute_entry_hash(heading: &str, fields: &str, content: &str) -> String {
    let parts = [heading.trim(), "\n", fields, "\n"].into_iter();
    let bytes = content.as_bytes();
    let ends_in_space = |offset: usize| matches!(bytes[..offset].last(), Some(b' ' | b'\t'));
    if memchr::memchr(b'\r', bytes).is_none() && !memchr::memchr_iter(b'\n', bytes).any(ends_in_space) {
        return compute_truncated_sha256(parts.chain([content]));
    }
    // A conversion of the file's line endings may turn a CRLF in the body into CR CR LF.
    let lines = content.split_inclusive('\n').flat_map(|chunk| match chunk.strip_suffix('\n') {
        Some(line) => line.trim_end_matches(['\r', ' ', '\t']).split('\r'),
        None => chunk.strip_suffix('\r').unwrap_or(chunk).split('\r'),
    });
    compute_truncated_sha256(parts.chain(lines.flat_map(|line| [line.trim_end_matches([' ', '\t']), "\n"])))
}

/// Hashes the `text` of plain entries, ignoring blank lines, line endings and whitespace around each line.
pub fn compute_normalized_hash(text: &str) -> String {
    compute_truncated_sha256(
        text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]),
    )
}

/// Returns the first 128 bits of the SHA-256 of `parts`, in hexadecimal.
fn compute_truncated_sha256<'a>(parts: impl Iterator<Item = &'a str>) -> String {
    let digest = parts.fold(Sha256::new(), Sha256::chain_update).finalize();
    let prefix = digest.iter().take(16).fold(0u128, |prefix, byte| prefix << 8 | u128::from(*byte));
    format!("{prefix:032x}")
}
