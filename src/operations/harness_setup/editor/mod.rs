//! Adds and removes [`SettingsEntry`] values in the text of a JSON or TOML settings file.

mod baseline;
mod entries;
mod json;
mod toml;

use std::path::Path;

pub use baseline::Baseline;

use self::entries::SettingsDocument;
use self::json::JsonDocument;
use self::toml::TomlDocument;
use super::entry::SettingsEntry;
use crate::error::Result;
use crate::harness_table::JsonDialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettingsFormat {
    Json(JsonDialect),
    Toml,
}

impl SettingsFormat {
    pub fn from_path(path: &Path, dialect: JsonDialect) -> Self {
        if path.extension().is_some_and(|extension| extension == "toml") { Self::Toml } else { Self::Json(dialect) }
    }

    /// Returns the strings in the array at `keys`, or an empty list if `text` is invalid or has no such array.
    pub fn read_string_list(self, text: &str, keys: &[String]) -> Vec<String> {
        let list = self.parse(text).ok().and_then(|document| document.get(keys));
        list.and_then(|list| serde_json::from_value(list).ok()).unwrap_or_default()
    }

    fn parse(self, text: &str) -> Result<Box<dyn SettingsDocument>> {
        Ok(match self {
            Self::Json(dialect) => Box::new(JsonDocument::parse(text, dialect)?),
            Self::Toml => Box::new(TomlDocument::parse(text)?),
        })
    }
}

/// Replaces the installed `old_entries` with `new_entries`. Either may be empty.
#[derive(Clone, Debug)]
pub struct SettingsUpdate {
    pub format: SettingsFormat,
    pub old_entries: Vec<SettingsEntry>,
    pub new_entries: Vec<SettingsEntry>,
}

impl SettingsUpdate {
    /// Returns the updated `text`, where `None` is a file that does not exist. Without a `baseline`, a removal
    /// deletes only the values that equal ours, and every container that this leaves empty, including the file.
    pub fn apply(&self, text: Option<&str>, baseline: Option<&Baseline>) -> Result<Option<String>> {
        let find_text = |entries: &[SettingsEntry]| entries.first()?.as_text().map(str::to_owned);
        let (old_text, new_text) = (find_text(&self.old_entries), find_text(&self.new_entries));
        if old_text.is_some() || new_text.is_some() {
            let is_unmodified = text.is_none() || text == old_text.as_deref();
            return Ok(if is_unmodified { new_text } else { text.map(str::to_owned) });
        }
        if self.new_entries.is_empty() && (text.is_none() || self.old_entries.is_empty()) {
            return Ok(text.map(str::to_owned));
        }
        let mut document = self.format.parse(text.unwrap_or_default())?;
        let unedited_text = document.render();
        let original_values = baseline.map(Baseline::values);
        // Reverse order, since a `SettingsEntry::Required` is removed only when no other key remains.
        for entry in self.old_entries.iter().rev() {
            if !self.new_entries.iter().any(|new_entry| entry.is_updated_by(new_entry)) {
                entries::remove_entry(&mut *document, entry, original_values)?;
            }
        }
        self.new_entries.iter().try_for_each(|entry| entries::add_entry(&mut *document, entry))?;
        let edited_text = document.render();
        if edited_text == unedited_text {
            return Ok(text.map(str::to_owned));
        }
        let is_empty = matches!(&*String::from_iter(edited_text.split_whitespace()), "" | "{}");
        Ok(match baseline.filter(|baseline| baseline.is_for_existing_file()) {
            Some(baseline) => Some(baseline.restore_formatting(edited_text)),
            None => (!is_empty).then_some(edited_text),
        })
    }

    /// Whether the entries are the file's whole text, which is then neither JSON nor TOML.
    pub fn is_whole_file(&self) -> bool {
        self.old_entries.iter().chain(&self.new_entries).any(|entry| entry.as_text().is_some())
    }

    /// Whether `text` contains one of `old_entries`, or a hook of any earlier installation.
    pub fn is_installed_in(&self, text: &str) -> Result<bool> {
        let old_entries = self.old_entries.iter().filter(|entry| !matches!(entry, SettingsEntry::Required { .. }));
        let hooks = self.new_entries.iter().filter(|entry| matches!(entry, SettingsEntry::Hook { .. }));
        let removal = self.build_removal(old_entries.chain(hooks).cloned().collect());
        Ok(removal.apply(Some(text), None)?.as_deref() != Some(text))
    }

    /// Returns what a later removal needs to restore `original_text`.
    pub fn capture_baseline(&self, original_text: &str) -> Result<Baseline> {
        let installed_text = self.apply(Some(original_text), None)?;
        let removal = self.build_removal(self.new_entries.clone());
        let baseline = Baseline::new(entries::select_values(&*self.format.parse(original_text)?, &self.new_entries));
        let uninstalled_text = removal.apply(installed_text.as_deref(), Some(&baseline))?.unwrap_or_default();
        Ok(baseline.with_patch(&uninstalled_text, original_text))
    }

    fn build_removal(&self, old_entries: Vec<SettingsEntry>) -> Self {
        Self { format: self.format, old_entries, new_entries: Vec::new() }
    }
}
