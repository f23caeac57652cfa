//! The value of a binding (a thread id, a directory or a branch) as Markdown: the markup and notes that people add, and
//! the changes that formatters make.

use crate::document::fields::Field;

/// The opening and closing delimiters that may surround an id.
const DELIMITERS: [(&str, &str); 10] = [
    ("`", "`"),
    ("\"", "\""),
    ("'", "'"),
    ("“", "”"),
    ("**", "**"),
    ("__", "__"),
    ("*", "*"),
    ("_", "_"),
    ("<", ">"),
    ("[", "]"),
];

/// The text that starts a note after an id that may itself contain spaces.
const NOTE_SEPARATORS: [&str; 13] =
    [" (", " [", " — ", " – ", " - ", " -- ", " // ", " | ", " <-", " ←", " *", " _", "; "];

/// The platforms whose ids contain no spaces.
const SPACELESS_PLATFORMS: [&str; 3] = ["discord:", "slack:", "telegram:"];

/// Parses the thread id in `field`, with `prefix` prepended and without a note after it. `None` if the value is empty
/// or struck through.
pub(super) fn parse_id(field: &Field, prefix: &str) -> Option<String> {
    let token = field.parse_token();
    let id = match strip_delimiters(&token) {
        _ if token.is_empty() || token.starts_with("~~") => return None,
        Some(id) => format!("{prefix}{id}"),
        None if is_quoted(field) => format!("{prefix}{token}"),
        None => {
            let id = unescape_markup(strip_note(&format!("{prefix}{token}")));
            if id.contains("/workstreams/") { restore_underscores(id) } else { id }
        }
    };
    Some(id)
}

/// Whether the value of `field` is in quotes or a code span, and so is literal.
fn is_quoted(field: &Field) -> bool {
    field.get_raw_value().trim_start().starts_with(['`', '"', '\''])
}

/// The id between the delimiters that start `text`, which may be nested.
fn strip_delimiters(text: &str) -> Option<&str> {
    let (open, close) = DELIMITERS.into_iter().find(|(open, _)| text.starts_with(open))?;
    let rest = &text[open.len()..];
    let is_end = |offset: &usize| !rest[offset + close.len()..].starts_with(char::is_alphanumeric);
    let id = &rest[..rest.match_indices(close).map(|(offset, _)| offset).find(is_end)?];
    Some((id.len() <= 1000).then(|| strip_delimiters(id)).flatten().unwrap_or(id)).filter(|id| !id.is_empty())
}

/// Returns the thread id `text` without a note after it.
pub fn strip_note(text: &str) -> &str {
    if SPACELESS_PLATFORMS.iter().any(|platform| text.strip_prefix(platform).is_some_and(|id| !id.starts_with(' '))) {
        let end = text.find(|c: char| c.is_whitespace() || "(—–".contains(c)).unwrap_or(text.len());
        return text[..end].trim_end_matches([',', ';', '.']);
    }
    // In a path id, the project's name may contain a separator.
    let start = text.find("/workstreams/").unwrap_or(0);
    let note_offset = NOTE_SEPARATORS.iter().filter_map(|separator| text[start..].find(separator)).min();
    text[..note_offset.map_or(text.len(), |offset| start + offset)].trim_end()
}

/// Parses the `repo`, `dir` or `branch` value in `field`.
pub(super) fn parse_name(field: &Field) -> String {
    let token = field.parse_token();
    if is_quoted(field) || field.in_front_matter { token } else { restore_underscores(unescape_markup(&token)) }
}

/// Removes the backslashes that a formatter puts before Markdown's markup characters.
fn unescape_markup(text: &str) -> String {
    if !text.contains('\\') {
        return text.to_owned();
    }
    "_*[]<>&~#".chars().fold(text.to_owned(), |text, mark| text.replace(&format!("\\{mark}"), &mark.to_string()))
}

/// Reverts prettier's change of `__name__` to `**name**`, in a name that is not expected to contain asterisks.
fn restore_underscores(name: String) -> String {
    if name.contains("**") { name.replace("**", "__") } else { name }
}

/// Whether a formatter may rewrite `value` in a way that parsing does not revert.
pub(super) fn has_markup(value: &str) -> bool {
    let has_entity = value.contains('&') && value.contains(';');
    (value.contains(['*', '\\']) || value.contains("__") || value.contains("  ") || has_entity) && !value.contains('`')
}

/// Formats the thread id `id` for the body of a Markdown file: as a code span if it would not be parsed back otherwise.
pub(super) fn format_id(id: &str) -> String {
    let has_comment = id.contains(" #") || id.contains("<!--");
    let needs_code_span = has_markup(id) || strip_note(id) != id || id.contains(": ");
    if needs_code_span && !has_comment && !id.contains('`') { format!("`{id}`") } else { id.to_owned() }
}
