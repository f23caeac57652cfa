//! Parsing a manifest's YAML, and looking up its values leniently.

use serde::Deserialize;
use serde::de::Error as _;
use serde_yaml::{Error, Value};

use crate::document::encoding;
use crate::document::yaml::YamlLimits;

/// Parses the only non-empty document of the raw `text`, and applies its merge keys.
pub fn parse_document(text: &str) -> Result<Value, Error> {
    let text = encoding::strip_bom(text);
    YamlLimits::HANDOFF_MANIFEST.check_size(text.len())?;
    YamlLimits::HANDOFF_MANIFEST.check_structure(text)?;
    let mut document = None;
    for deserializer in serde_yaml::Deserializer::from_str(text) {
        let mut value = Value::deserialize(deserializer)?;
        value.apply_merge()?;
        // A closing `---` opens an empty document.
        if !value.is_null() && document.replace(value).is_some() {
            return Err(Error::custom("expected one YAML document, found several"));
        }
    }
    Ok(document.unwrap_or_default())
}

/// Returns a hint for a typing or pasting error in `text` that the YAML parser's message would not identify.
pub fn find_typo_hint(text: &str) -> Option<String> {
    encoding::strip_bom(text).lines().zip(1..).find_map(|(line, number)| {
        let typo = if line.starts_with("```") {
            "is a Markdown fence: delete the fences"
        } else if line.trim_start_matches(' ').starts_with('\t') {
            "is indented with a tab: use spaces"
        } else if line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}') {
            "has a no-break space: use an ASCII space"
        } else {
            return None;
        };
        Some(format!("line {number} {typo}"))
    })
}

/// Returns the letters and digits of `text` in lower case. Keys and headings are compared in this form.
pub fn normalize_key(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Returns the value of `key` in `map`, or null if it is missing. Keys match regardless of letter case and punctuation.
pub fn get_value<'a>(map: &'a Value, key: &str) -> &'a Value {
    static NULL: Value = Value::Null;
    let find_normalized = || {
        let mut entries = map.as_mapping()?.iter();
        entries
            .find(|(name, _)| name.as_str().is_some_and(|name| normalize_key(name) == normalize_key(key)))
            .map(|(_, value)| value)
    };
    map.get(key).or_else(find_normalized).unwrap_or(&NULL)
}

/// Returns the scalar `value` as text, or `None` if it is blank.
pub fn get_text(value: &Value) -> Option<String> {
    let text = match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Number(number) => number.to_string(),
        Value::Bool(flag) => flag.to_string(),
        Value::Tagged(tagged) => get_text(&tagged.value)?,
        _ => return None,
    };
    Some(text).filter(|text| !text.is_empty())
}

/// Returns the items of the list `value`. Null counts as an empty list, and any other value as a one-item list.
pub fn get_items(value: &Value) -> &[Value] {
    match value.as_sequence() {
        Some(items) => items,
        None if value.is_null() => &[],
        None => std::slice::from_ref(value),
    }
}

/// Returns the scalars of the list `value`. An item such as `findings: what you saw` is a map, and yields its keys.
pub fn get_texts(value: &Value) -> Vec<String> {
    let list_names = |item: &Value| match item.as_mapping() {
        Some(map) => map.keys().filter_map(get_text).collect(),
        None => Vec::from_iter(get_text(item)),
    };
    get_items(value).iter().flat_map(list_names).collect()
}
