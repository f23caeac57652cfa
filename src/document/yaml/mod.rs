//! Limits for parsing YAML, and formatting of one-line scalars.

mod limits;
pub(super) mod string_tree;

pub use limits::YamlLimits;

/// Formats `text` as a scalar, quoted only if necessary.
pub fn format_scalar(text: &str) -> String {
    if needs_quotes(text) { quote_scalar(text) } else { text.to_owned() }
}

pub fn needs_quotes(text: &str) -> bool {
    text.is_empty() || !serde_yaml::to_string(text).is_ok_and(|yaml| yaml.trim_end() == text)
}

/// Formats `text` as a double-quoted scalar, escaping it as needed.
pub fn quote_scalar(text: &str) -> String {
    let mut scalar = String::with_capacity(text.len() + 2);
    // A JSON string is valid YAML, except for the characters that YAML forbids or treats as line breaks.
    for c in serde_json::Value::from(text).to_string().chars() {
        if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') {
            scalar.push_str(&format!("\\u{:04x}", c as u32));
        } else {
            scalar.push(c);
        }
    }
    scalar
}
