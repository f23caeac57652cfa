//! Names and ids, validated when they are parsed. No name can resolve to a path outside its directory.

use std::str::FromStr;

use serde::Serialize;

use crate::document::compute_hex_digest;
use crate::document::slug::create_slug;
use crate::error::{Error, Result};
use crate::git::BranchName;
use crate::text::impl_string_display;

const MAX_NAME_BYTES: usize = 100;

impl_string_display!(WorkstreamName, ProjectName, WorktreeName, ThreadId);

/// The name of a directory in `workstreams/`. Users also create these manually, so any plain file name is valid.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct WorkstreamName(String);

impl FromStr for WorkstreamName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let problem = if name.trim().is_empty() {
            "is empty"
        } else if name.contains(['/', '\\']) || name.contains(char::is_control) {
            "contains a slash or a control character"
        } else if name.starts_with('.') {
            "starts with a dot"
        } else if name.eq_ignore_ascii_case(super::layout::ARCHIVE_DIR) {
            "is reserved for the archive"
        } else if name.len() > MAX_NAME_BYTES {
            "is longer than 100 bytes"
        } else {
            return Ok(Self(name.to_owned()));
        };
        Err(Error::usage(format!("the workstream name {problem}; expected a file name such as `fix-login`")))
    }
}

/// A project's path under `projects/`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct ProjectName(String);

impl FromStr for ProjectName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let name = name.trim_suffix('/');
        // A nested `projects` directory would make its parent a workspace.
        let is_valid_component = |component: &str| {
            component.parse::<WorkstreamName>().is_ok() && !["projects", "node_modules"].contains(&component)
        };
        if name.len() > 500 || !name.split('/').all(is_valid_component) {
            return Err(Error::usage(
                "expected a project name such as `shop` or `web/shop`: a relative path of up to 500 bytes, with no component that is hidden, `archived`, `projects` or `node_modules`",
            ));
        }
        Ok(Self(name.to_owned()))
    }
}

/// The name of a new worktree: its directory name, and the suffix of its default branch name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct WorktreeName(String);

impl WorktreeName {
    /// Returns `text` if it is a valid worktree name and branch name, else a slug of its ASCII letters and digits.
    pub fn from_text(text: &str) -> Self {
        if let Some(name) = text.parse().ok().filter(|_| text.parse::<BranchName>().is_ok()) {
            return name;
        }
        let slug_text = create_slug(&text.replace(|c: char| !c.is_ascii_alphanumeric(), " "));
        let count_alphanumerics = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).count();
        // Append a digest, so that non-ASCII names and truncated names remain distinct.
        if slug_text.is_empty() || count_alphanumerics(&slug_text) < count_alphanumerics(text) {
            Self::with_digest(&slug_text, text)
        } else {
            Self(slug_text)
        }
    }

    /// As [`Self::from_text`], for callers that need a distinct name for each `text`.
    pub fn from_text_unique(text: &str) -> Self {
        let name = Self::from_text(text);
        if name.0 == text || name.0.ends_with(&compute_hex_digest(text, 4)) {
            name
        } else {
            Self::with_digest(&name.0, text)
        }
    }

    fn with_digest(prefix: &str, text: &str) -> Self {
        Self(format!("{prefix}-{}", compute_hex_digest(text, 4)).trim_start_matches('-').to_owned())
    }
}

impl FromStr for WorktreeName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let is_alphanumeric = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_valid = name.starts_with(is_alphanumeric)
            && name.chars().all(|c| is_alphanumeric(c) || matches!(c, '.' | '_' | '-'))
            && name.len() <= MAX_NAME_BYTES;
        if !is_valid {
            return Err(Error::usage(
                "expected a worktree name such as `fix-login`: up to 100 of the characters a-z, 0-9, `.`, `_` and `-`, starting with a letter or digit",
            ));
        }
        Ok(Self(name.to_owned()))
    }
}

/// The `platform:id` that binds a chat thread to one workstream.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct ThreadId(String);

impl ThreadId {
    pub fn get_platform(&self) -> &str {
        self.0.split(':').next().unwrap_or_default()
    }
}

impl FromStr for ThreadId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let (platform, id) = text.split_once(':').unwrap_or_default();
        let is_valid = !platform.is_empty()
            && platform.chars().all(|c| c.is_ascii_lowercase() || c == '-')
            && !id.is_empty()
            && !id.contains(char::is_control)
            && text.len() <= 1000;
        if !is_valid {
            return Err(Error::usage(
                "expected a thread id such as `discord:42`: `platform:id` with a lower-case platform, up to 1000 bytes",
            ));
        }
        Ok(Self(text.to_owned()))
    }
}
