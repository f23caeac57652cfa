//! YAML front matter: parsed within size limits, and edited one key at a time with every other byte preserved.
//!
//! Each top-level key is parsed separately, so an alias cannot refer to another key's value. Scalars remain strings:
//! `007` and `1.10` are not numbers. Keys match case-insensitively, and `-` matches `_`.

use std::fmt;
use std::ops::Range;

use serde_json::{Map, Value};

use super::yaml::string_tree::parse_string_tree;
use super::yaml::{self, YamlLimits, quote_scalar};
use super::{insert_lines, lines};
use crate::error::{Error, Result};
use crate::text::truncate_to_bytes;

/// The keys in file order. A value is null, a string, or a list or map of such values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FrontMatter(Vec<(String, Value)>);

impl FrontMatter {
    /// Returns an empty value if `source` has no front matter. Add the file's path to an error with `with_context`.
    pub fn parse(source: &str) -> Result<Self> {
        let parse_entry = |entry: &FrontMatterEntry| Ok((entry.key.to_owned(), entry.parse_value(source)?));
        parse_entries(source)?.iter().map(parse_entry).collect::<Result<_>>().map(Self)
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|(name, _)| is_same_key(name, key)).map(|(_, value)| value)
    }

    /// The scalar value of `key`. `None` if the value is missing or blank.
    pub fn get_text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str().map(str::trim).filter(|text| !text.is_empty())
    }

    /// The scalars of the list `key`, in either YAML style. A single scalar is treated as a one-item list.
    pub fn get_list(&self, key: &str) -> Vec<&str> {
        match self.get(key) {
            Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
            _ => self.get_text(key).into_iter().collect(),
        }
    }

    /// Every key, in lower case, with its value.
    pub fn into_map(self) -> Map<String, Value> {
        self.0.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect()
    }
}

/// The text after the front matter, or all of `source` if it has none.
pub fn strip_front_matter(source: &str) -> &str {
    match lines::find_front_matter(source) {
        Some(yaml) => &source[yaml.end + lines::split_lines(&source[yaml.end..]).next().map_or(0, str::len)..],
        None => source,
    }
}

/// Formats `items` as `[a, b]`, with quotes only where they are needed.
pub fn format_inline_list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("[{}]", items.into_iter().map(|item| format_list_item(item.as_ref())).collect::<Vec<_>>().join(", "))
}

/// Returns `source` with `key` set to the scalar `value`. Quotes and a comment are preserved; a missing key is
/// appended.
pub fn set_scalar(source: &str, key: &str, value: &str) -> Result<String> {
    let entries = parse_entries(source)?;
    let was_quoted = find_entry(&entries, key).is_some_and(|entry| source[entry.value_span.clone()].starts_with('"'));
    Ok(set_raw_value(source, &entries, key, &if was_quoted { quote_scalar(value) } else { format_scalar(value) }))
}

/// Returns `source` with `key` set to an inline list of `items`.
pub fn set_list(source: &str, key: &str, items: &[impl AsRef<str>]) -> Result<String> {
    Ok(set_raw_value(source, &parse_entries(source)?, key, &format_inline_list(items)))
}

/// Returns `source` with `item` appended to the list `key` in the list's existing style, unless `item` is in the list.
pub fn add_to_list(source: &str, key: &str, item: &str) -> Result<String> {
    let entries = parse_entries(source)?;
    let Some(entry) = find_entry(&entries, key) else {
        return Ok(set_raw_value(source, &entries, key, &format_inline_list([item])));
    };
    let mut items = match entry.parse_value(source)? {
        Value::Null => Vec::new(),
        Value::Array(items) => items,
        scalar_value => vec![scalar_value],
    };
    if items.iter().any(|existing_item| existing_item == item) {
        return Ok(source.to_owned());
    }
    items.push(item.into());
    let raw_value = &source[entry.find_uncommented_span(source)];
    let first_item_line =
        lines::split_lines(&source[entry.span.clone()]).skip(1).find(|line| line.trim_start().starts_with('-'));
    let new_text = if let Some(list_prefix) =
        raw_value.strip_suffix(']').filter(|_| raw_value.starts_with('[')).map(str::trim_end)
    {
        let separator = if list_prefix == "[" {
            ""
        } else if list_prefix.ends_with(',') {
            " "
        } else {
            ", "
        };
        let (text_before, text_after) = source.split_at(entry.value_span.start + list_prefix.len());
        [text_before, separator, &format_list_item(item), text_after].concat()
    } else if let Some(line) = first_item_line {
        let indent = &line[..line.len() - line.trim_start().len()];
        insert_lines(source, entry.span.end, &format!("{indent}- {}\n", format_scalar(item)))
    } else {
        set_raw_value(source, &entries, key, &format_inline_list(items.iter().filter_map(Value::as_str)))
    };
    if FrontMatter::parse(&new_text).is_ok_and(|front_matter| front_matter.get(key) == Some(&Value::Array(items))) {
        return Ok(new_text);
    }
    Err(create_line_error(
        source,
        entry.span.start,
        format_args!("cannot append to `{key}`: its list syntax is not supported"),
    )
    .with_hint(format!("write it as `{key}: [a, b]`")))
}

fn set_raw_value(source: &str, entries: &[FrontMatterEntry], key: &str, raw_value: &str) -> String {
    if let Some(entry) = find_entry(entries, key) {
        let Range { start, end } = entry.find_uncommented_span(source);
        let left_padding = if source[..start].ends_with([' ', '\t']) { "" } else { " " };
        let right_padding = if source[end..].starts_with('#') { " " } else { "" };
        return [&source[..start], left_padding, raw_value, right_padding, &source[end..]].concat();
    }
    match lines::find_front_matter(source) {
        Some(yaml) => insert_lines(source, yaml.end, &format!("{key}: {raw_value}\n")),
        None => insert_lines(source, 0, &format!("---\n{key}: {raw_value}\n---\n")),
    }
}

fn format_scalar(text: &str) -> String {
    if is_plain(text) { yaml::format_scalar(text) } else { quote_scalar(text) }
}

fn format_list_item(text: &str) -> String {
    if text.contains(',') { quote_scalar(text) } else { format_scalar(text) }
}

/// Whether `text` is a plain YAML scalar that parses to itself.
fn is_plain(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphanumeric() || c == '/')
        && text.chars().all(|c| c.is_alphanumeric() || " _-./,()+@~".contains(c))
        && !text.ends_with(' ')
        && !matches!(text, "null" | "Null" | "NULL")
}

fn is_same_key(a: &str, b: &str) -> bool {
    let normalize_byte = |byte: u8| if matches!(byte, b'-' | b' ') { b'_' } else { byte.to_ascii_lowercase() };
    a.len() == b.len() && a.bytes().map(normalize_byte).eq(b.bytes().map(normalize_byte))
}

fn find_entry<'a>(entries: &'a [FrontMatterEntry<'a>], key: &str) -> Option<&'a FrontMatterEntry<'a>> {
    entries.iter().find(|entry| is_same_key(entry.key, key))
}

fn create_line_error(source: &str, offset: usize, message: impl fmt::Display) -> Error {
    Error::failed(format!("line {} of the front matter: {message}", lines::split_lines(&source[..offset]).count() + 1))
}

/// One top-level key of the front matter, with the byte range of its value.
struct FrontMatterEntry<'a> {
    key: &'a str,
    span: Range<usize>,
    /// The byte range of the raw value, including any trailing comment.
    value_span: Range<usize>,
}

fn parse_entries(source: &str) -> Result<Vec<FrontMatterEntry<'_>>> {
    const MAX_KEYS: usize = 500;
    let Some(yaml) = lines::find_front_matter(source) else {
        return reject_unclosed_front_matter(source).map(|()| Vec::new());
    };
    let create_size_error = |cause: String| {
        Error::failed(format!("the front matter is too large: {cause}")).with_hint("move long values into the body")
    };
    YamlLimits::FRONT_MATTER.check_size(yaml.len()).map_err(|cause| create_size_error(cause.to_string()))?;
    let mut entries: Vec<FrontMatterEntry> = Vec::with_capacity(16);
    let (mut end, mut top_level_indent) = (yaml.start, None);
    for line in lines::split_lines(&source[yaml]) {
        let start = end;
        end += line.len();
        let (text, text_end) = (line.trim(), start + line.trim_end().len());
        if text.is_empty() || text.starts_with('#') {
            continue;
        }
        let indent = text_end - start - text.len();
        let starts_entry = indent <= *top_level_indent.get_or_insert(indent) && !text.starts_with(['-', ']', '}']);
        match (text.split_once(':').filter(|_| starts_entry), entries.last_mut()) {
            (Some((key, raw_value)), _) => {
                let key = key.trim_end().trim_matches(['"', '\'', '*']);
                if find_entry(&entries, key).is_some() {
                    return Err(create_line_error(source, start, format_args!("the key `{key}` is defined twice"))
                        .with_hint("delete one of the definitions"));
                }
                if entries.len() == MAX_KEYS {
                    return Err(create_size_error(format!("its keys exceed the limit of {MAX_KEYS}")));
                }
                entries.push(FrontMatterEntry {
                    key,
                    span: start..end,
                    value_span: text_end - raw_value.trim_start().len()..text_end,
                });
            }
            (None, Some(last)) => (last.span.end, last.value_span.end) = (end, text_end),
            (None, None) => {
                let message = format!("expected `key: value`, found `{}`", truncate_to_bytes(text, 80));
                return Err(create_line_error(source, start, message).with_hint("add the key, or delete the line"));
            }
        }
    }
    Ok(entries)
}

/// Rejects unclosed front matter. If it were treated as absent, its keys would be silently ignored.
fn reject_unclosed_front_matter(source: &str) -> Result<()> {
    let mut first_lines = source.trim_start().lines().filter(|line| !line.is_empty());
    if first_lines.next().map(str::trim_end) == Some("---") && first_lines.next().is_some_and(|line| line.contains(':'))
    {
        return Err(Error::failed("the front matter is never closed").with_hint("end it with a `---` line"));
    }
    Ok(())
}

impl FrontMatterEntry<'_> {
    fn parse_value(&self, source: &str) -> Result<Value> {
        let raw_value = &source[self.value_span.clone()];
        if let Some(value) = parse_simple_value(raw_value) {
            return Ok(value);
        }
        // A block scalar keeps its last line break.
        parse_yaml_value(&source[self.value_span.start..self.span.end]).or_else(|cause| {
            parse_lenient_string(raw_value).map(Value::from).ok_or_else(|| {
                create_line_error(source, self.span.start, format_args!("cannot parse `{}`: {cause}", self.key))
                    .with_hint("write the value as valid YAML, with strings in double quotes and without aliases")
            })
        })
    }

    /// The byte range of the value, without a trailing comment.
    fn find_uncommented_span(&self, source: &str) -> Range<usize> {
        let raw_value = &source[self.value_span.clone()];
        let candidates = raw_value.match_indices('#').map(|(offset, _)| raw_value[..offset].trim_end()).take(8);
        let full_value = raw_value.contains('#').then(|| parse_yaml_value(raw_value).ok()).flatten();
        let is_value =
            |prefix: &&str| !raw_value[prefix.len()..].contains('\n') && parse_yaml_value(prefix).ok() == full_value;
        let bare_value = candidates.filter(|_| full_value.is_some()).find(is_value).unwrap_or(raw_value);
        self.value_span.start..self.value_span.start + bare_value.len()
    }
}

/// Parses `raw_value` if it needs no YAML parser. This fast path handles nearly all values.
fn parse_simple_value(raw_value: &str) -> Option<Value> {
    let parse_scalar = |text: &str| match text.strip_circumfix('"', '"') {
        Some(inner_text) => {
            (!inner_text.contains(|c: char| matches!(c, '"' | '\\') || c.is_control())).then(|| inner_text.into())
        }
        None => is_plain(text).then(|| Value::from(text)),
    };
    match raw_value.strip_circumfix('[', ']') {
        Some("") => Some(Value::Array(Vec::new())),
        Some(items) => items.split(',').map(|item| parse_scalar(item.trim_matches(' '))).collect(),
        None if raw_value.is_empty() => Some(Value::Null),
        None => parse_scalar(raw_value),
    }
}

/// Accepts one line of text that is invalid YAML, such as `Fix: the "login" bug` with or without enclosing quotes.
fn parse_lenient_string(raw_value: &str) -> Option<&str> {
    let is_alias = raw_value.starts_with('*') && !raw_value[1..].contains(['*', ' ']);
    let is_list = raw_value.starts_with('[') && (raw_value.ends_with(']') || !raw_value.contains(']'));
    let is_text = !is_alias && !is_list && !raw_value.contains('\n') && !raw_value.starts_with(['{', '&']);
    is_text.then(|| raw_value.strip_circumfix('"', '"').unwrap_or(raw_value))
}

/// Parses the text after a key's colon. The error is the cause, without a position.
fn parse_yaml_value(raw_value: &str) -> Result<Value, String> {
    // YAML forbids tab indentation, but users write it anyway.
    let yaml = format!("k: {raw_value}").replace("\n\t", "\n  ");
    let result = YamlLimits::FRONT_MATTER.check_structure(&yaml).and_then(|()| parse_string_tree(&yaml));
    result.map(|mut tree| tree["k"].take()).map_err(|cause| {
        // The parser's key path and line number refer to `yaml`, not to the file.
        let message = cause.to_string();
        message.split(" at line ").next().unwrap_or_default().rsplit(": ").next().unwrap_or_default().to_owned()
    })
}
