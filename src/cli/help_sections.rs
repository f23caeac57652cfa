//! The trailing sections of a command's long help and man page: examples, exit codes, files and settings.

use clap::builder::{IntoResettable, Resettable, StyledStr};

use crate::settings::SettingKey;

/// The help sections of one command, passed to clap as `after_long_help`. The man page is generated from the same text.
#[derive(Clone, Copy)]
pub struct HelpSections {
    /// The description and the command lines of each example.
    pub examples: &'static [(&'static str, &'static str)],
    /// The exit codes other than 0 and 2, and any exit code with a command-specific meaning.
    pub exit_codes: &'static [(u8, &'static str)],
    pub files: &'static [(&'static str, &'static str)],
    pub environment: &'static [(&'static str, &'static str)],
    pub settings: &'static [&'static SettingKey],
}

impl HelpSections {
    pub const EMPTY: Self = Self { examples: &[], exit_codes: &[], files: &[], environment: &[], settings: &[] };
}

pub const WORKSPACE_VARIABLE: (&str, &str) =
    ("INTERNOS_WORKSPACE", "Additional workspaces or containers to search, separated by colons.");

pub const TERM_INDENT: &str = "  ";
pub const BODY_INDENT: &str = "      ";

impl IntoResettable<StyledStr> for HelpSections {
    fn into_resettable(self) -> Resettable<StyledStr> {
        let default_codes = [(0, "Success."), (1, "Failure."), (2, "Usage error.")];
        let mut codes: Vec<_> = default_codes
            .iter()
            .filter(|(code, _)| self.exit_codes.iter().all(|(custom_code, _)| custom_code != code))
            .chain(self.exit_codes)
            .collect();
        codes.sort_unstable();
        let to_owned_items =
            |pairs: &[(&str, &str)]| pairs.iter().map(|(term, body)| (term.to_string(), body.to_string())).collect();
        let sections: [(&str, Vec<(String, String)>); 5] = [
            ("Examples", to_owned_items(self.examples)),
            (
                "Exit status",
                codes.iter().map(|(code, description)| (code.to_string(), description.to_string())).collect(),
            ),
            ("Files", to_owned_items(self.files)),
            ("Environment", to_owned_items(self.environment)),
            ("Settings", self.settings.iter().map(|key| (key.name.to_owned(), describe_setting(key))).collect()),
        ];
        let mut text = String::new();
        for (heading, items) in sections.iter().filter(|(_, items)| !items.is_empty()) {
            text.extend([if text.is_empty() { "" } else { "\n" }, heading, ":\n"]);
            for (term, body) in items {
                text.extend([TERM_INDENT, term, "\n"]);
                text.extend(body.lines().flat_map(|line| [BODY_INDENT, line, "\n"]));
            }
        }
        Resettable::Value(text.into())
    }
}

fn describe_setting(key: &SettingKey) -> String {
    let default = if key.default.is_empty() { String::new() } else { format!(" Default: {}.", key.default) };
    let scope = if key.is_user_only { " Read only from git config, never from .internos." } else { "" };
    format!("{}{default}{scope}", key.description)
}
