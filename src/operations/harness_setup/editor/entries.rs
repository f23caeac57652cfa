//! The operations common to JSON and TOML documents, and the effect of each kind of [`SettingsEntry`] on them.

use std::fmt::Display;

use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::operations::harness_setup::entry::{HOOK_COMMAND, SettingsEntry};

const HOOKS_KEY: &str = "hooks";

/// A parsed settings file that preserves comments and formatting. `keys` is the path from the root object to a value;
/// an array element's key is its index. An edit of a path that does not exist does nothing.
pub(super) trait SettingsDocument {
    fn get(&self, keys: &[String]) -> Option<Value>;

    fn contains_comment(&self, keys: &[String]) -> bool;

    /// Adds or replaces the member `key` of the object at `parent_keys`.
    fn insert(&mut self, parent_keys: &[String], key: &str, value: &Value) -> Result<()>;

    /// Adds `elements` to the array at `keys`.
    fn extend(&mut self, keys: &[String], elements: &[Value]);

    /// Removes the member `key` of the object or array at `parent_keys`, and keeps the comments next to it.
    fn remove(&mut self, parent_keys: &[String], key: &str) -> Result<()>;

    fn render(&self) -> String;

    /// Returns the format's term for an object, with its article.
    fn get_object_term(&self) -> &'static str;

    /// Whether a nested object can be written without declaring its parent. A declared parent is then the user's.
    fn has_implicit_parents(&self) -> bool;
}

pub(super) fn build_content_error(cause: impl Display) -> Error {
    Error::failed(cause.to_string()).with_hint("correct the file and run the command again; it was not changed")
}

/// Prefixes `cause` with the number of the line that contains byte `offset` of `text`.
pub(super) fn build_syntax_error(text: &str, offset: usize, cause: impl Display) -> Error {
    let line_number = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
    build_content_error(format_args!("line {line_number}: {cause}"))
}

pub(super) fn format_value_type(value: &Value, object_term: &'static str) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "an array",
        Value::Object(_) => object_term,
    }
}

pub(super) fn add_entry(document: &mut dyn SettingsDocument, entry: &SettingsEntry) -> Result<()> {
    let keys = &get_entry_keys(entry);
    match entry {
        SettingsEntry::Hook { definition, .. } => {
            // The user may have changed the hook's timeout, or added a hook to its group.
            let is_equivalent = |group: &Value| {
                group["matcher"] == definition["matcher"]
                    && iter_commands(definition).all(|expected| iter_commands(group).any(|command| command == expected))
            };
            if !read_array(document, keys, &json!({}))?.iter().flatten().any(is_equivalent) {
                remove_hooks(document, keys)?;
                add_elements(document, keys, vec![definition.clone()])?;
            }
        }
        SettingsEntry::Table { fields, .. } => {
            validate_objects(document, keys)?;
            fields.iter().try_for_each(|(key, value)| set_value(document, &join_keys(keys, key), value))?;
        }
        SettingsEntry::Required { value, .. } => match document.get(keys) {
            Some(current_value) => validate_type(document, keys, &current_value, value)?,
            None => set_value(document, keys, value)?,
        },
        SettingsEntry::Items { items, inherited: inherited_items, .. } => {
            let current_items = read_array(document, keys, &json!(""))?;
            let inherited_items =
                inherited_items.iter().filter(|item| current_items.is_none() && !items.contains(item));
            let mut missing_items: Vec<Value> = inherited_items.chain(items).map(|item| json!(item)).collect();
            missing_items.retain(|item| !current_items.iter().flatten().any(|current_item| current_item == item));
            add_elements(document, keys, missing_items)?;
        }
        SettingsEntry::Text(_) => {}
    }
    Ok(())
}

/// `original_values` is the result of [`select_values`] before `entry` was added, or `None` if it is unknown.
pub(super) fn remove_entry(
    document: &mut dyn SettingsDocument,
    entry: &SettingsEntry,
    original_values: Option<&Value>,
) -> Result<()> {
    let keys = &get_entry_keys(entry);
    let (has_baseline, original_values) = (original_values.is_some(), original_values.unwrap_or(&Value::Null));
    let original_value = find_value(original_values, keys);
    let is_obsolete = match entry {
        SettingsEntry::Hook { .. } => remove_hooks(document, keys)? && is_empty_container(document, keys),
        SettingsEntry::Table { fields, .. } => {
            let is_unchanged =
                |(key, value): &(&String, &Value)| document.get(&join_keys(keys, key)).as_ref() == Some(*value);
            let unchanged_fields: Vec<_> = fields.iter().filter(is_unchanged).collect();
            // A harness rejects a server without a command, so a table that we created is removed with any added keys.
            let is_owned = has_baseline && original_value.is_none() && unchanged_fields.len() == fields.len();
            for (key, _) in unchanged_fields.iter().filter(|_| !is_owned) {
                match original_value.and_then(|table| table.get(key)) {
                    Some(original_field) => set_value(document, &join_keys(keys, key), original_field)?,
                    None => document.remove(keys, key)?,
                }
            }
            is_owned || (!unchanged_fields.is_empty() && document.get(keys) == Some(json!({})))
        }
        SettingsEntry::Required { key, value } => document.get(&[]) == Some(json!({ key: value })),
        SettingsEntry::Items { items, inherited: inherited_items, .. } => {
            let original_items = original_value.and_then(Value::as_array).map_or_default(Vec::as_slice);
            let is_added =
                |item: &Value| items.iter().any(|added_item| item == added_item) && !original_items.contains(item);
            let inherited_items: Value = inherited_items.iter().filter(|item| !items.contains(item)).cloned().collect();
            remove_elements(document, keys, is_added)?
                && !document.contains_comment(keys)
                && document.get(keys).is_some_and(|list| list == json!([]) || list == inherited_items)
        }
        SettingsEntry::Text(_) => false,
    };
    match (entry, keys.split_last()) {
        _ if !is_obsolete || original_value.is_some() => Ok(()),
        (SettingsEntry::Table { .. }, Some((key, parent_keys))) if document.has_implicit_parents() => {
            document.remove(parent_keys, key)
        }
        _ => remove_with_empty_parents(document, keys, original_values),
    }
}

/// Returns the existing values in `document` that could be mistaken for `entries` after those are added: the containers
/// on the entries' key paths, the fields that the entries overwrite, and the list items that the entries also contain.
pub(super) fn select_values(document: &dyn SettingsDocument, entries: &[SettingsEntry]) -> Value {
    let mut selection = json!({});
    for entry in entries {
        let keys = get_entry_keys(entry);
        let depth = count_existing_keys(document, &keys);
        let target = keys[..depth].iter().fold(&mut selection, |parent, key| &mut parent[key]);
        match (entry, document.get(&keys)) {
            (SettingsEntry::Table { fields, .. }, Some(Value::Object(mut table))) => {
                table.retain(|key, _| fields.contains_key(key));
                *target = table.into();
            }
            (SettingsEntry::Items { items, .. }, Some(Value::Array(mut list))) => {
                list.retain(|element| items.iter().any(|item| element == item));
                *target = list.into();
            }
            // Indexing has inserted null, which records that the key exists.
            _ => {}
        }
    }
    selection
}

fn get_entry_keys(entry: &SettingsEntry) -> Vec<String> {
    match entry {
        SettingsEntry::Hook { event, .. } => vec![HOOKS_KEY.to_owned(), event.clone()],
        SettingsEntry::Table { keys, .. } | SettingsEntry::Items { keys, .. } => keys.clone(),
        SettingsEntry::Required { key, .. } => vec![key.clone()],
        SettingsEntry::Text(_) => Vec::new(),
    }
}

fn validate_type(document: &dyn SettingsDocument, keys: &[String], value: &Value, example: &Value) -> Result<()> {
    let [expected, actual] = [example, value].map(|value| format_value_type(value, document.get_object_term()));
    if expected == actual {
        return Ok(());
    }
    Err(build_content_error(format_args!("`{}`: expected {expected}, found {actual}", keys.join("."))))
}

/// Fails unless every existing prefix of `keys` is an object.
fn validate_objects(document: &dyn SettingsDocument, keys: &[String]) -> Result<()> {
    let mut values = (1..=keys.len()).filter_map(|depth| Some((&keys[..depth], document.get(&keys[..depth])?)));
    values.try_for_each(|(prefix, value)| validate_type(document, prefix, &value, &json!({})))
}

/// Returns the array at `keys`, if it exists. Fails unless its elements have the type of `example`.
fn read_array(document: &dyn SettingsDocument, keys: &[String], example: &Value) -> Result<Option<Vec<Value>>> {
    validate_objects(document, &keys[..keys.len().saturating_sub(1)])?;
    let Some(value) = document.get(keys) else { return Ok(None) };
    validate_type(document, keys, &value, &json!([]))?;
    for (index, element) in value.as_array().into_iter().flatten().enumerate() {
        validate_type(document, &join_keys(keys, &index.to_string()), element, example)?;
    }
    Ok(value.as_array().cloned())
}

/// Sets the value at `keys` to `value`, and creates any missing parent objects.
fn set_value(document: &mut dyn SettingsDocument, keys: &[String], value: &Value) -> Result<()> {
    let Some((key, parent_keys)) = keys.split_last() else { return Ok(()) };
    if count_existing_keys(document, parent_keys) < parent_keys.len() {
        set_value(document, parent_keys, &json!({ key: value }))
    } else if document.get(keys).as_ref() == Some(value) {
        Ok(())
    } else {
        document.insert(parent_keys, key, value)
    }
}

fn add_elements(document: &mut dyn SettingsDocument, keys: &[String], elements: Vec<Value>) -> Result<()> {
    if document.get(keys).is_some() {
        document.extend(keys, &elements);
    } else if !elements.is_empty() {
        set_value(document, keys, &elements.into())?;
    }
    Ok(())
}

/// Removes the `agent-hook` hooks from the array at `keys`, and keeps the hooks that the user has added to the same
/// group. Returns whether an element of that array was removed.
fn remove_hooks(document: &mut dyn SettingsDocument, keys: &[String]) -> Result<bool> {
    let is_internos_hook = |hook: &Value| {
        let command = hook["command"].as_str().unwrap_or_default();
        command.contains("internos") && command.contains(&format!(" {HOOK_COMMAND} "))
    };
    let is_internos_group = |group: &Value| {
        group[HOOKS_KEY].as_array().is_some_and(|hooks| !hooks.is_empty() && hooks.iter().all(is_internos_hook))
    };
    let is_changed = remove_elements(document, keys, |hook| is_internos_hook(hook) || is_internos_group(hook))?;
    for index in 0..document.get(keys).as_ref().and_then(Value::as_array).map_or_default(Vec::len) {
        remove_elements(document, &join_keys(&join_keys(keys, &index.to_string()), HOOKS_KEY), is_internos_hook)?;
    }
    Ok(is_changed)
}

/// Removes the elements of the array at `keys` that match `predicate`. Returns whether any matched.
fn remove_elements(
    document: &mut dyn SettingsDocument,
    keys: &[String],
    predicate: impl Fn(&Value) -> bool,
) -> Result<bool> {
    let Some(Value::Array(elements)) = document.get(keys) else { return Ok(false) };
    for (index, _) in elements.iter().enumerate().rev().filter(|(_, element)| predicate(element)) {
        document.remove(keys, &index.to_string())?;
    }
    Ok(elements.iter().any(predicate))
}

/// Removes the value at `keys`, then each parent that becomes empty. Stops at the first key that exists in
/// `original_values`.
fn remove_with_empty_parents(
    document: &mut dyn SettingsDocument,
    keys: &[String],
    original_values: &Value,
) -> Result<()> {
    if let Some((key, parent_keys)) = keys.split_last()
        && find_value(original_values, keys).is_none()
    {
        document.remove(parent_keys, key)?;
        if !parent_keys.is_empty() && is_empty_container(document, parent_keys) {
            remove_with_empty_parents(document, parent_keys, original_values)?;
        }
    }
    Ok(())
}

fn is_empty_container(document: &dyn SettingsDocument, keys: &[String]) -> bool {
    document.get(keys).is_some_and(|value| value == json!([]) || value == json!({})) && !document.contains_comment(keys)
}

/// Returns the length of the longest prefix of `keys` that exists in `document`.
fn count_existing_keys(document: &dyn SettingsDocument, keys: &[String]) -> usize {
    (1..=keys.len()).take_while(|depth| document.get(&keys[..*depth]).is_some()).count()
}

fn find_value<'a>(root: &'a Value, keys: &[String]) -> Option<&'a Value> {
    keys.iter().try_fold(root, |parent, key| parent.get(key))
}

/// Iterates over the commands of a hook or of a group of hooks.
fn iter_commands(definition: &Value) -> impl Iterator<Item = &Value> {
    definition[HOOKS_KEY].as_array().into_iter().flatten().chain([definition]).filter_map(|hook| hook.get("command"))
}

fn join_keys(keys: &[String], key: &str) -> Vec<String> {
    [keys, &[key.to_owned()]].concat()
}
