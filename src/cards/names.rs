//! Ids and names, validated when they are parsed.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};
use crate::text::{impl_string_display, truncate_to_bytes};

/// A card's number, displayed with at least three digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CardId(pub(super) u64);

impl CardId {
    pub(super) fn parse(text: &str) -> Option<Self> {
        text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok().map(Self))?
    }

    /// Parses the number at the start of `name`, the file name of a card or session.
    pub(super) fn from_file_name(name: &str) -> Option<Self> {
        Self::parse(name.split(['-', '_', '.', ' ']).next()?)
    }
}

impl fmt::Display for CardId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:03}", self.0)
    }
}

/// A user's reference to a card or session: its id, or its file name with or without `.md`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CardRef(String);

impl_string_display!(CardRef);

impl FromStr for CardRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let stem = text.trim().trim_suffix(".md");
        if !is_file_name(stem, 250) {
            return Err(Error::usage("expected an id such as 007 or 007-api: at most 250 bytes, with no slash"));
        }
        Ok(Self(stem.to_owned()))
    }
}

/// The part of a session id that follows the card id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RepoName(String);

impl_string_display!(RepoName);

impl FromStr for RepoName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if !is_file_name(text.trim(), 100) {
            return Err(Error::usage(format!(
                "expected a repository name such as `api`: at most 100 bytes, with no slash; found `{}`",
                truncate_to_bytes(text, 120)
            )));
        }
        Ok(Self(text.trim().to_owned()))
    }
}

fn is_file_name(text: &str, max_bytes: usize) -> bool {
    !text.trim_matches('.').is_empty()
        && text.len() <= max_bytes
        && !text.contains(|c: char| c.is_control() || matches!(c, '/' | '\\'))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CardStatus {
    Inbox,
    NotNow,
    Active,
    Done,
}

impl CardStatus {
    pub const ALL: [Self; 4] = [Self::Inbox, Self::NotNow, Self::Active, Self::Done];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Inbox => "inbox",
            Self::NotNow => "not-now",
            Self::Active => "active",
            Self::Done => "done",
        }
    }
}

impl FromStr for CardStatus {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let normalized =
            text.trim_matches(|c: char| !c.is_alphanumeric()).to_ascii_lowercase().replace([' ', '_'], "-");
        let matching_status = Self::ALL.into_iter().find(|status| status.as_str() == normalized);
        matching_status
            .ok_or_else(|| Error::usage(format!("expected the status inbox, not-now, active or done, found `{text}`")))
    }
}
