//! Slugs, roles and steps, validated when parsed.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::document::slug;
use crate::error::{Error, Result};
use crate::text::SingleLine;

/// Emphasis and quote characters that may surround a name.
pub(super) const MARKUP_CHARS: [char; 6] = ['*', '_', '`', '"', '\'', ' '];

/// The part of a thread's directory name after the timestamp.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slug(pub(super) String);

impl FromStr for Slug {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if !is_valid_name(text, "-_.") {
            return Err(Error::usage(
                "expected a slug such as `fix-login`: at most 80 bytes of letters, digits, `-`, `_` and `.`",
            ));
        }
        Ok(Self(text.to_owned()))
    }
}

fn is_valid_name(text: &str, punctuation: &str) -> bool {
    text.len() <= slug::MAX_BYTES
        && text.starts_with(char::is_alphanumeric)
        && text.chars().all(|c| c.is_alphanumeric() || punctuation.contains(c))
}

/// The author of an entry or the assignee of a step, in lower case and without the `@`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Role(String);

impl Role {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_user(&self) -> bool {
        self.0 == "user"
    }

    pub fn is_done(&self) -> bool {
        self.0 == "done"
    }
}

impl FromStr for Role {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim_prefix('@').to_lowercase();
        if !is_valid_name(&name, "-_.:/") || !name.ends_with(char::is_alphanumeric) {
            return Err(Error::usage(
                "expected a role such as `reviewer`: at most 80 bytes of letters and digits, with `-_.:/` allowed between them",
            ));
        }
        Ok(Self(name))
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{}", self.0)
    }
}

/// One item under "Next steps".
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ThreadStep {
    pub text: String,
    pub role: Role,
}

impl ThreadStep {
    /// Parses `text → @role`. The last arrow is the delimiter, so the text may contain others.
    pub(super) fn from_list_item(item: &str) -> Option<Self> {
        const ARROWS: [&str; 8] = ["→", "-->", "->", "–>", "—>", "=>", "⇒", "⟶"];
        let (prefix, name) = item.rsplit_once('@')?;
        let prefix = prefix.trim_end_matches(|c: char| c.is_whitespace() || MARKUP_CHARS.contains(&c));
        let text = ARROWS.iter().find_map(|arrow| prefix.strip_suffix(arrow))?;
        let role =
            name.trim_end_matches(|c: char| c.is_whitespace() || MARKUP_CHARS.contains(&c) || ".,;!".contains(c));
        Some(Self { text: text.trim().to_owned(), role: role.parse().ok()? })
    }
}

impl FromStr for ThreadStep {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::from_list_item(text.parse::<SingleLine>()?.as_str()).ok_or_else(|| {
            Error::usage("expected a step that ends with an arrow and one role, such as `review it -> @reviewer`, `-> @user` or `-> @done`")
        })
    }
}

impl fmt::Display for ThreadStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}→ {}", self.text, if self.text.is_empty() { "" } else { " " }, self.role)
    }
}

/// Identifies a step. `3.2` is the second step of entry 3.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StepId {
    pub entry: u64,
    pub index: usize,
}

impl FromStr for StepId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.split_once('.').and_then(|(entry, index)| entry.parse().ok().zip(index.parse().ok()));
        let (entry, index) = parts.ok_or_else(|| {
            Error::usage("expected a step id such as `3.1`; `git internos thread next` lists the open steps")
        })?;
        Ok(Self { entry, index })
    }
}

impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.entry, self.index)
    }
}

impl Serialize for StepId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
