//! Validating, escaping and formatting user-supplied text for a message, a command line or a terminal.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use crate::error::Error;

/// Implements `as_str` and `Display` for newtypes around a `String`.
macro_rules! impl_string_display {
    ($($name:ident),+) => {$(
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.0)
            }
        }
    )+};
}
pub(crate) use impl_string_display;

/// Text for a field or a log line: trimmed, with no line break or other control character except tab.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct SingleLine(String);

impl_string_display!(SingleLine);

impl SingleLine {
    pub const MAX_BYTES: usize = 2000;
}

impl FromStr for SingleLine {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        if let Some(control) = text.chars().find(|c| c.is_control() && *c != '\t') {
            return Err(Error::usage(format!(
                "expected one line, found the line break or control character {control:?}"
            )));
        }
        if text.len() > Self::MAX_BYTES {
            return Err(Error::usage(format!(
                "the text has {} bytes, and the limit is {}; shorten it",
                text.len(),
                Self::MAX_BYTES
            )));
        }
        Ok(Self(text.to_owned()))
    }
}

/// Whether a terminal would interpret `c` as a control character or a bidirectional formatting character.
pub fn is_terminal_control(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn is_printable(text: &str) -> bool {
    // Only these bytes can start a character that matches `is_terminal_control`. The fold has no early exit, so that
    // the compiler can vectorize it.
    let may_start_control =
        |byte: u8| (byte < 0x20 && byte != b'\n' && byte != b'\t') | matches!(byte, 0x7f | 0xc2 | 0xe2);
    !text.bytes().fold(false, |has_match, byte| has_match | may_start_control(byte))
        || !text.contains(is_terminal_control)
}

/// Escapes the characters that match [`is_terminal_control`], and converts CRLF to LF.
pub fn escape_control_chars(text: &str) -> Cow<'_, str> {
    if is_printable(text) {
        return Cow::Borrowed(text);
    }
    let mut escaped_text = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_terminal_control(c) {
            escaped_text.extend(c.escape_unicode());
        } else {
            escaped_text.push(c);
        }
    }
    Cow::Owned(escaped_text)
}

/// Quotes `word` as one argument of a command that the user may paste into a shell.
pub fn quote_for_shell(word: impl AsRef<Path>) -> String {
    let word = word.as_ref().to_string_lossy().replace('\0', "");
    shlex::try_quote(&word).expect("only a NUL cannot be quoted").into_owned()
}

/// Whether `left` and `right` are the same tag, ignoring letter case and a leading `#`.
pub fn is_same_tag(left: &str, right: &str) -> bool {
    left.trim_start_matches('#').eq_ignore_ascii_case(right.trim_start_matches('#'))
}

/// Formats `count` with `noun`: "1 file", "3 files".
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Joins the first five `items` and counts the rest: "a, b, c, d, e and 4 more".
pub fn format_truncated_list(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let mut items = items.into_iter();
    let first_items: Vec<String> = items.by_ref().take(5).map(|item| item.to_string()).collect();
    match items.count() {
        0 => first_items.join(", "),
        omitted_count => format!("{} and {omitted_count} more", first_items.join(", ")),
    }
}

/// Prefixes each non-empty line of `text` with `indent`, and ends every line with LF.
pub fn indent_lines(text: &str, indent: &str) -> String {
    text.lines().flat_map(|line| [if line.is_empty() { "" } else { indent }, line, "\n"]).collect()
}

/// Returns the longest prefix of `text` that is at most `max_bytes` long and ends at a character boundary.
pub fn truncate_to_bytes(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

/// Formats `seconds` in the largest whole unit: "45s", "12m", "5h", "3d".
pub fn format_age(seconds: i64) -> String {
    match seconds.max(0) {
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m", s / 60),
        s @ ..86_400 => format!("{}h", s / 3600),
        s => format!("{}d", s / 86_400),
    }
}

/// Formats a unified diff from `old_text` to `new_text`, without file headers.
pub fn format_unified_diff(old_text: &str, new_text: &str, context_lines: usize) -> String {
    // After the timeout, `similar` returns a correct but longer diff.
    let timeout = std::time::Duration::from_secs(1);
    let diff = similar::TextDiff::configure().timeout(timeout).diff_lines(old_text, new_text);
    diff.unified_diff().context_radius(context_lines).to_string()
}
