//! Edits JSON settings files through the concrete syntax tree of `jsonc-parser`.

use std::collections::HashSet;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstLeafNode, CstNode, CstRootNode};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::entries::{SettingsDocument, build_content_error, build_syntax_error, format_value_type};
use crate::error::Result;
use crate::harness_table::JsonDialect;

const OBJECT_TERM: &str = "an object";

pub(super) struct JsonDocument {
    root: CstRootNode,
    dialect: JsonDialect,
}

impl JsonDocument {
    pub fn parse(text: &str, dialect: JsonDialect) -> Result<Self> {
        let options = ParseOptions {
            allow_comments: true,
            allow_trailing_commas: dialect == JsonDialect::CommentsAndTrailingCommas,
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        let root = CstRootNode::parse(text, &options).map_err(|cause| {
            build_syntax_error(text, cause.range().start, format_args!("invalid JSON: {}", cause.kind()))
        })?;
        root.children().iter().try_for_each(|node| validate_node(text, node))?;
        if root.object_value_or_create().is_none() {
            let actual_type = format_value_type(&root.to_serde_value().unwrap_or_default(), OBJECT_TERM);
            return Err(build_content_error(format_args!("expected a JSON object, found {actual_type}")));
        }
        Ok(Self { root, dialect })
    }

    fn find_value(&self, keys: &[String]) -> Option<CstNode> {
        keys.iter().try_fold(self.root.value()?, |parent, key| {
            let member = find_member(&parent, key)?;
            member.as_object_prop().map_or(Some(member), |property| property.value())
        })
    }
}

impl SettingsDocument for JsonDocument {
    fn get(&self, keys: &[String]) -> Option<Value> {
        self.find_value(keys)?.to_serde_value()
    }

    fn contains_comment(&self, keys: &[String]) -> bool {
        self.find_value(keys).is_some_and(|node| node.children().iter().any(CstNode::is_comment))
    }

    fn insert(&mut self, parent_keys: &[String], key: &str, value: &Value) -> Result<()> {
        if let Some(object) = self.find_value(parent_keys).and_then(|node| node.as_object()) {
            match object.get(key) {
                Some(property) => property.set_value(convert_value(value)),
                None => drop(object.append(key, convert_value(value))),
            }
        }
        Ok(())
    }

    fn extend(&mut self, keys: &[String], elements: &[Value]) {
        if let Some(array) = self.find_value(keys).and_then(|node| node.as_array()) {
            elements.iter().for_each(|element| drop(array.append(convert_value(element))));
        }
    }

    fn remove(&mut self, parent_keys: &[String], key: &str) -> Result<()> {
        let Some(member) = self.find_value(parent_keys).and_then(|parent| find_member(&parent, key)) else {
            return Ok(());
        };
        if !self.contains_comment(parent_keys) {
            member.remove();
            return Ok(());
        }
        // `CstNode::remove` would also delete the comments on the member's first and last lines.
        let previous_comma = member.previous_siblings().find(|node| !node.is_trivia()).filter(CstNode::is_comma);
        let is_blank = |node: &CstNode| node.is_whitespace() || node.is_newline();
        let blanks: Vec<CstNode> = member.previous_siblings().take_while(is_blank).collect();
        let previous_comment = member.previous_siblings().nth(blanks.len()).and_then(|node| node.as_comment());
        let ends_line = member.next_siblings().find(|node| !node.is_whitespace() && !node.is_comma());
        // Remove the line break after a `//` comment only if another line break follows the member.
        if previous_comment.is_none_or(|comment| !comment.is_line_comment())
            || ends_line.is_some_and(|node| node.is_newline())
        {
            blanks.into_iter().for_each(CstNode::remove);
        }
        member.trailing_comma().map(CstNode::from).or(previous_comma).into_iter().for_each(CstNode::remove);
        let (mut text, start) = (self.render(), compute_offset(&member));
        text.replace_range(start..start + member.to_string().len(), "");
        *self = Self::parse(&text, self.dialect)?;
        Ok(())
    }

    fn render(&self) -> String {
        self.root.to_string()
    }

    fn get_object_term(&self) -> &'static str {
        OBJECT_TERM
    }

    fn has_implicit_parents(&self) -> bool {
        false
    }
}

/// Returns a property of an object, or an element of an array.
fn find_member(parent: &CstNode, key: &str) -> Option<CstNode> {
    match parent.as_object() {
        Some(object) => object.get(key).map(CstNode::from),
        None => parent.as_array()?.elements().into_iter().nth(key.parse().ok()?),
    }
}

/// Rejects duplicate keys, control characters in strings and non-ASCII whitespace, which `ParseOptions` cannot forbid.
fn validate_node(text: &str, node: &CstNode) -> Result<()> {
    let is_valid = match node {
        CstNode::Leaf(CstLeafNode::StringLit(_) | CstLeafNode::NumberLit(_)) => {
            serde_json::from_str::<IgnoredAny>(&node.to_string()).is_ok()
        }
        CstNode::Leaf(CstLeafNode::Whitespace(space)) => space.value().chars().all(|c| matches!(c, ' ' | '\t' | '\r')),
        _ => true,
    };
    if !is_valid {
        let cause = format_args!("invalid JSON: unexpected character in {:?}", node.to_string());
        return Err(build_syntax_error(text, compute_offset(node), cause));
    }
    let mut names = HashSet::new();
    for child in node.children() {
        if let Some(name) = child.as_object_prop().and_then(|property| property.decoded_name())
            && let Some(name) = names.replace(name)
        {
            return Err(build_syntax_error(text, compute_offset(&child), format_args!("duplicate key `{name}`")));
        }
        validate_node(text, &child)?;
    }
    Ok(())
}

/// Returns the byte offset of `node` in the document's text.
fn compute_offset(node: &CstNode) -> usize {
    let nodes = node.ancestors().map(CstNode::from).chain([node.clone()]);
    nodes.map(|node| node.previous_siblings().map(|sibling| sibling.to_string().len()).sum::<usize>()).sum()
}

fn convert_value(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(elements) => CstInputValue::Array(elements.iter().map(convert_value).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), convert_value(value))).collect())
        }
    }
}
