//! The entries that `setup` adds to and removes from a harness's settings, independent of the file format.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The subcommand that harnesses call. It identifies the hooks that `setup` has installed.
pub const HOOK_COMMAND: &str = "agent-hook";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SettingsEntry {
    /// An element of `hooks.EVENT`.
    Hook { event: String, definition: Value },
    /// Fields of a table. Its other keys are preserved, unless a table that we created is removed.
    Table { keys: Vec<String>, fields: serde_json::Map<String, Value> },
    /// A key that the file must contain. An existing value is not changed.
    Required { key: String, value: Value },
    /// Elements of a list. A list that `setup` creates overrides the user-level list, so it also includes `inherited`.
    Items { keys: Vec<String>, items: Vec<String>, inherited: Vec<String> },
    /// The complete text of the file.
    Text(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SettingsFile {
    /// The file's path: relative to the root of each checkout, or absolute for a user-level file.
    pub path: PathBuf,
    pub entries: Vec<SettingsEntry>,
}

impl SettingsEntry {
    pub(super) fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// Whether adding `new_entry` updates this entry in place.
    pub(super) fn is_updated_by(&self, new_entry: &Self) -> bool {
        match (self, new_entry) {
            (Self::Hook { event, .. }, Self::Hook { event: new_event, .. }) => event == new_event,
            (Self::Table { keys, .. }, Self::Table { keys: new_keys, .. }) => keys == new_keys,
            _ => self == new_entry,
        }
    }
}
