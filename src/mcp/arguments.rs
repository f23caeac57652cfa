//! Parses the string arguments of a tool with the command line's parsers.

use std::fmt::Display;
use std::str::FromStr;

use crate::error::{Error, Result};

/// Parses `text`, the value of the argument `name`.
fn parse_argument<T: FromStr<Err: Display>>(name: &str, text: &str) -> Result<T> {
    text.parse().map_err(|cause| Error::usage(format!("invalid `{name}`: {cause}")))
}

pub fn parse_optional<T: FromStr<Err: Display>>(name: &str, text: Option<String>) -> Result<Option<T>> {
    text.map(|text| parse_argument(name, &text)).transpose()
}

pub fn parse_required<T: FromStr<Err: Display>>(name: &str, text: Option<String>) -> Result<T> {
    parse_optional(name, text)?.ok_or_else(|| build_missing_argument_error(name))
}

pub fn parse_list<T: FromStr<Err: Display>>(name: &str, texts: Option<Vec<String>>) -> Result<Vec<T>> {
    texts.iter().flatten().map(|text| parse_argument(name, text)).collect()
}

/// Like [`parse_list`], but fails if `texts` is missing or empty.
pub fn parse_nonempty_list<T: FromStr<Err: Display>>(name: &str, texts: Option<Vec<String>>) -> Result<Vec<T>> {
    parse_list(name, Some(texts.filter(|texts| !texts.is_empty()).ok_or_else(|| build_missing_argument_error(name))?))
}

fn build_missing_argument_error(name: &str) -> Error {
    Error::usage(format!("missing argument `{name}`")).with_hint("repeat the call with that argument")
}
