//! The id by which cards and facts refer to a fact.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FactId(pub u64);

impl FactId {
    /// Parses `FACT-007` or `7`, with no other text.
    pub fn parse_exact(text: &str) -> Option<Self> {
        strip_fact_prefix(text).unwrap_or(text).parse().ok().map(Self)
    }

    /// The id that a file name such as `FACT-007-slug.md` starts with.
    pub fn from_file_name(name: &str) -> Option<Self> {
        parse_leading_number(strip_fact_prefix(name)?).map(Self)
    }

    /// Every id that `text` mentions.
    pub fn find_citations(text: &str) -> impl Iterator<Item = Self> {
        text.match_indices(['F', 'f']).filter_map(|(offset, _)| {
            Self::from_file_name(&text[offset..]).filter(|_| !text[..offset].ends_with(char::is_alphanumeric))
        })
    }
}

fn strip_fact_prefix(text: &str) -> Option<&str> {
    text.split_at_checked("FACT-".len())
        .filter(|(prefix, _)| prefix.eq_ignore_ascii_case("FACT-"))
        .map(|(_, rest)| rest)
}

pub fn parse_leading_number(text: &str) -> Option<u64> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok().map(u64::from)
}

impl FromStr for FactId {
    type Err = Error;

    /// Parses an id, a fact's file name or a wiki link to a fact.
    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim().trim_matches(['[', ']']);
        Self::parse_exact(text)
            .or_else(|| Self::from_file_name(text))
            .ok_or_else(|| Error::usage("expected a fact id such as `FACT-007`"))
    }
}

impl fmt::Display for FactId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FACT-{:03}", self.0)
    }
}

impl Serialize for FactId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
