//! Parses and formats one value of a task. Common forms are parsed directly, and the rest by the YAML parser.

use std::borrow::Cow;

use jiff::Timestamp;
use serde_json::Value as Json;

use crate::document::lines;
use crate::document::yaml::{self, YamlLimits};

/// Whether `text` is a placeholder for "no value".
pub fn is_null_placeholder(text: &str) -> bool {
    ["", "null", "~", "-", "—", "none", "n/a", "unassigned"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// Returns a single-line `raw_value` without its trailing `# comment`.
pub fn strip_comment(raw_value: &str) -> &str {
    if raw_value.contains('\n') || !raw_value.contains('#') {
        return raw_value;
    }
    let (mut quote, mut is_escaped) = (None, false);
    for (offset, c) in raw_value.char_indices() {
        let prefix = &raw_value[..offset];
        match (quote, c) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some('"'), '\\') => is_escaped = true,
            (Some(open), _) => quote = quote.filter(|_| c != open),
            (None, '"' | '\'') if offset == 0 || prefix.trim_end().ends_with(['[', ',', '\'']) => quote = Some(c),
            (None, '#') if prefix.ends_with([' ', '\t']) || (offset == 0 && raw_value.starts_with("# ")) => {
                return prefix.trim_end();
            }
            _ => {}
        }
    }
    raw_value
}

pub fn parse_scalar(raw_value: &str) -> Option<Cow<'_, str>> {
    let raw_value = strip_comment(raw_value).trim();
    let needs_parser = raw_value.contains('\n')
        || raw_value.starts_with('\'')
        || (raw_value.starts_with('"') && raw_value.contains('\\'));
    if needs_parser && let Some(Json::String(text)) = parse_yaml(raw_value) {
        return Some(text.trim_end().to_owned().into()).filter(|text: &Cow<str>| !text.is_empty());
    }
    let raw_value = strip_comment(lines::split_lines(raw_value).next()?.trim_end());
    let pairs = [("\"", "\""), ("`", "`"), ("**", "**"), ("“", "”"), ("‘", "’")];
    match pairs.iter().find_map(|(open, close)| raw_value.strip_circumfix(open, close)) {
        Some(inner) => (!inner.is_empty()).then_some(inner.into()),
        None => (!is_null_placeholder(raw_value)).then_some(raw_value.into()),
    }
}

/// Parses `raw_value` as a block list, as `[a, b]` or as `a, b`, and returns the items.
pub fn parse_list(raw_value: &str) -> Vec<String> {
    let iter_lines =
        || lines::split_lines(raw_value).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("# "));
    if iter_lines().find(|line| !line.starts_with('#')).is_some_and(|line| strip_bullet(line).is_some()) {
        return iter_lines().filter_map(strip_bullet).filter_map(parse_scalar).map(Cow::into_owned).collect();
    }
    if raw_value.contains(['"', '\''])
        && let Some(Json::Array(items)) = parse_yaml(raw_value)
    {
        return items.iter().map(|item| item.as_str().map_or_else(|| item.to_string(), str::to_owned)).collect();
    }
    let items = iter_lines().flat_map(|line| strip_comment(line).trim_matches(['[', ']']).split([',', ';']));
    items.filter_map(parse_scalar).map(Cow::into_owned).collect()
}

pub fn strip_bullet(line: &str) -> Option<&str> {
    line.strip_prefix(['-', '*', '+', '•']).filter(|rest| rest.starts_with(char::is_whitespace)).map(str::trim_start)
}

/// Parses `raw_value`, the text after a key's colon, as YAML. An unquoted `@name`, which YAML forbids, is a string.
pub fn parse_yaml(raw_value: &str) -> Option<Json> {
    YamlLimits::TASK_VALUE.check_size(raw_value.len()).ok()?;
    YamlLimits::TASK_VALUE.check_structure(raw_value).ok()?;
    let parse = |value: &str| Some(serde_yaml::from_str::<Json>(&format!("v: {value}\n")).ok()?.get_mut("v")?.take());
    parse(raw_value).or_else(|| parse(&quote_agent_names(raw_value)))
}

fn quote_agent_names(raw_value: &str) -> String {
    let mut text = String::with_capacity(raw_value.len());
    for line in raw_value.lines() {
        let Some((key, name)) = line.split_once(": @") else {
            text.extend([line, "\n"]);
            continue;
        };
        let end = if key.contains('{') { name.find([',', '}']) } else { None };
        let (name, rest) = name.split_at(end.unwrap_or(name.len()));
        text.extend([key, ": ", &format_scalar(&format!("@{}", name.trim_end())), rest, "\n"]);
    }
    text
}

/// Formats `text` as a one-line YAML scalar that tick cannot mistake for a task heading or a closing fence.
pub fn format_scalar(text: &str) -> String {
    let needs_escaping = text.contains(char::is_control)
        || text.contains(['`', '*', '“', '‘'])
        || text.contains("###")
        || is_null_placeholder(text);
    if needs_escaping || yaml::needs_quotes(text) { quote_scalar(text) } else { text.to_owned() }
}

/// As [`format_scalar`], always in quotes.
pub fn quote_scalar(text: &str) -> String {
    yaml::quote_scalar(text).replace("```", "``\\u0060").replace("###", "##\\u0023")
}

/// Escapes `### ` in `prose`, since tick matches a task heading even in the middle of a line. The rendered text is
/// unchanged.
pub fn escape_headings(prose: &str) -> Cow<'_, str> {
    if prose.contains('·') { prose.replace("### ", "##\\# ").into() } else { prose.into() }
}

pub fn unescape_headings(prose: &str) -> String {
    prose.replace("##\\# ", "### ")
}

pub fn format_timestamp(time: Timestamp) -> String {
    format!("{time:.3}")
}
