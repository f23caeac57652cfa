//! Settings: git config keys under `internos.*`, which override a team's tracked `.internos` file.
//!
//! Each feature defines its own [`SettingKey`]s beside the code that reads them.

use crate::error::{Error, Result};

pub const TEAM_SETTINGS_FILE: &str = ".internos";

#[derive(Clone, Copy, Debug)]
pub struct SettingKey {
    /// The full name, including the section: `internos.target`.
    pub name: &'static str,
    /// The default value. Empty if the key has no default.
    pub default: &'static str,
    pub description: &'static str,
    /// If true, the key is never read from [`TEAM_SETTINGS_FILE`], so that a cloned repository cannot run a command or
    /// access paths outside the project.
    pub is_user_only: bool,
}

impl SettingKey {
    pub const fn new(name: &'static str, default: &'static str, description: &'static str) -> Self {
        Self { name, default, description, is_user_only: false }
    }

    #[must_use]
    pub const fn with_user_only_scope(self) -> Self {
        Self { is_user_only: true, ..self }
    }
}

/// Keys and values in the order of the files, later ones overriding earlier ones.
pub type ConfigEntries = Vec<(String, String)>;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub user_entries: ConfigEntries,
    pub team_entries: ConfigEntries,
}

impl Settings {
    /// Returns every value of the repeatable `key`: the user's, else the team's, else the default split at whitespace.
    pub fn get_list(&self, key: &SettingKey) -> Vec<&str> {
        let values = self.get_configured_values(key);
        if values.is_empty() {
            return key.default.split_whitespace().collect();
        }
        values.into_iter().filter(|value| !value.is_empty()).collect()
    }

    pub fn get_string(&self, key: &SettingKey) -> Option<&str> {
        Some(self.get_configured_values(key).pop().unwrap_or(key.default)).filter(|value| !value.is_empty())
    }

    /// Whether the value comes from the user's own config.
    pub fn is_set_by_user(&self, key: &SettingKey) -> bool {
        !find_values(&self.user_entries, key).is_empty()
    }

    /// Returns the value of `key` as a count, which may end in `k` or `m` as in git.
    pub fn get_number(&self, key: &SettingKey) -> Result<usize> {
        let text = self.get_string(key).unwrap_or(key.default);
        let (digits, unit) = match text.as_bytes().last() {
            Some(b'k' | b'K') => (&text[..text.len() - 1], 1 << 10),
            Some(b'm' | b'M') => (&text[..text.len() - 1], 1 << 20),
            _ => (text, 1),
        };
        let number = digits.parse::<usize>().ok().and_then(|count| count.checked_mul(unit));
        number.ok_or_else(|| self.invalid_value_error(key, text, "a whole number"))
    }

    pub fn get_bool(&self, key: &SettingKey) -> Result<bool> {
        let text = self.get_string(key).unwrap_or("false");
        match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(self.invalid_value_error(key, text, "true or false")),
        }
    }

    /// Compiles the patterns of `key`. As in gitignore, a pattern without a slash matches at any depth.
    pub fn get_globs(&self, key: &SettingKey) -> Result<globset::GlobSet> {
        let mut builder = globset::GlobSetBuilder::new();
        for pattern in self.get_list(key) {
            let trimmed_pattern = pattern.trim_end_matches('/');
            let anchored_pattern = match trimmed_pattern.strip_prefix('/') {
                Some(relative_pattern) => relative_pattern.to_owned(),
                None if trimmed_pattern.contains('/') => trimmed_pattern.to_owned(),
                None => format!("**/{trimmed_pattern}"),
            };
            let glob = globset::GlobBuilder::new(&anchored_pattern).literal_separator(true).build();
            builder.add(glob.map_err(|_| self.invalid_value_error(key, pattern, "a glob"))?);
        }
        builder.build().map_err(|_| self.invalid_value_error(key, "…", "a valid set of globs"))
    }

    pub fn invalid_value_error(&self, key: &SettingKey, value: &str, expected: &str) -> Error {
        let hint = if self.is_set_by_user(key) {
            format!("correct it with `git config {} VALUE`", key.name)
        } else {
            format!("correct it in the project's {TEAM_SETTINGS_FILE} file")
        };
        Error::failed(format!("the setting {} is `{value}`, which is not {expected}", key.name)).with_hint(hint)
    }

    fn get_configured_values(&self, key: &SettingKey) -> Vec<&str> {
        let user_values = find_values(&self.user_entries, key);
        if user_values.is_empty() && !key.is_user_only { find_values(&self.team_entries, key) } else { user_values }
    }
}

fn find_values<'a>(entries: &'a ConfigEntries, key: &SettingKey) -> Vec<&'a str> {
    let matching_entries = entries.iter().filter(|(name, _)| name.eq_ignore_ascii_case(key.name));
    matching_entries.map(|(_, value)| value.as_str()).collect()
}
