//! The ids, names and enumerated values of a task, validated when parsed.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use jiff::civil::Date;
use serde::{Serialize, Serializer};

use crate::error::{Error, Result};
use crate::workspace::Environment;

/// Implements `Display` and `Serialize` for each type through its `as_str`.
macro_rules! impl_display_and_serialize {
    ($($name:ident),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }
    )*};
}

impl_display_and_serialize!(TaskId, AgentName, Label, TaskStatus, Priority);

/// A task id of the form `PREFIX-NUMBER`. Comparison ignores case and leading zeros.
#[derive(Clone, Debug)]
pub struct TaskId {
    text: String,
    prefix_len: usize,
    number: u64,
}

impl TaskId {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub(super) fn prefix(&self) -> &str {
        &self.text[..self.prefix_len]
    }

    pub(super) fn number(&self) -> u64 {
        self.number
    }

    pub(super) fn is_id_char(c: char) -> bool {
        c.is_ascii_alphanumeric() || matches!(c, '-' | '_')
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (prefix, digits) = text.rsplit_once('-')?;
        let is_valid = prefix.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.chars().all(Self::is_id_char)
            && prefix.len() <= 40
            && digits.len() <= 15;
        let number = digits.parse().ok().filter(|_| is_valid)?;
        Some(Self { text: text.to_ascii_uppercase(), prefix_len: prefix.len(), number })
    }
}

impl PartialEq for TaskId {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number && self.prefix() == other.prefix()
    }
}

impl Eq for TaskId {}

impl Hash for TaskId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.prefix(), self.number).hash(state);
    }
}

impl FromStr for TaskId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text.trim())
            .ok_or_else(|| Error::usage("expected a task id: a prefix and a number, such as `TASK-001`"))
    }
}

/// Validates that `text` can be stored in a table cell, a list item and a line of `.tick/lock`.
fn validate_short_name(text: &str, description: &str, example: &str) -> Result<String> {
    let text = text.trim();
    let is_empty = super::values::is_null_placeholder(text.trim_start_matches('@'));
    if is_empty || text.len() > 100 || text.contains(|c: char| c.is_control() || c == '|') {
        return Err(Error::usage(format!(
            "expected {description} of 1 to 100 bytes on one line, without `|`, such as `{example}`"
        )));
    }
    Ok(text.to_owned())
}

/// An agent's name, stored verbatim because tick compares names exactly. [`Self::matches`] ignores case and a leading
/// `@`.
#[derive(Clone, Debug)]
pub struct AgentName(String);

impl AgentName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn matches(&self, other: &str) -> bool {
        self.0.trim_start_matches('@').eq_ignore_ascii_case(other.trim_start_matches('@'))
    }

    /// Returns the default agent name, derived from git's `user.name` by the same rule as in tick.
    pub fn from_git_user(environment: &Environment) -> Result<Option<Self>> {
        Ok(environment.read_git_user_name()?.and_then(|name| Self::from_user_name(name.as_str())))
    }

    /// Converts `Ana Lee` to `@ana-lee`.
    pub fn from_user_name(name: &str) -> Option<Self> {
        let words: Vec<&str> = name.trim_start_matches('@').split_whitespace().collect();
        format!("@{}", words.join("-").to_lowercase()).parse().ok()
    }
}

impl FromStr for AgentName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        validate_short_name(text, "an agent name", "@builder").map(Self)
    }
}

/// A tag or a role.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label(String);

impl Label {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&crate::workspace::WorkstreamName> for Label {
    fn from(name: &crate::workspace::WorkstreamName) -> Self {
        Self(name.to_string())
    }
}

impl FromStr for Label {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        validate_short_name(text, "a tag or role", "backend").map(Self)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TaskStatus {
    #[default]
    Backlog,
    Todo,
    InProgress,
    Review,
    Done,
    Blocked,
    Reopened,
}

impl TaskStatus {
    pub const ALL: [Self; 7] =
        [Self::Backlog, Self::Todo, Self::InProgress, Self::Review, Self::Done, Self::Blocked, Self::Reopened];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Backlog => "backlog",
            Self::Todo => "todo",
            Self::InProgress => "in_progress",
            Self::Review => "review",
            Self::Done => "done",
            Self::Blocked => "blocked",
            Self::Reopened => "reopened",
        }
    }

    /// Parses a free-form status, such as `In Progress` or `✅ Complete (2027-01-04)`.
    pub(super) fn parse_lenient(text: &str) -> Option<Self> {
        let words = text.split('(').next()?.chars().filter(char::is_ascii_alphabetic);
        Some(match words.map(|c| c.to_ascii_lowercase()).collect::<String>().as_str() {
            "backlog" => Self::Backlog,
            "todo" | "pending" | "notstarted" => Self::Todo,
            "inprogress" | "wip" | "working" => Self::InProgress,
            "review" | "inreview" => Self::Review,
            "done" | "complete" | "completed" => Self::Done,
            "blocked" | "waiting" => Self::Blocked,
            "reopened" | "reopen" => Self::Reopened,
            _ => return None,
        })
    }
}

impl FromStr for TaskStatus {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let list_statuses = || Self::ALL.map(Self::as_str).join(", ");
        Self::parse_lenient(text)
            .ok_or_else(|| Error::usage(format!("expected one of the statuses {}", list_statuses())))
    }
}

/// A task's priority. The variants are ordered from highest to lowest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Urgent,
    High,
    #[default]
    Medium,
    Low,
}

impl Priority {
    pub const ALL: [Self; 4] = [Self::Urgent, Self::High, Self::Medium, Self::Low];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Urgent => "urgent",
            Self::High => "high",
            Self::Medium => "medium",
            Self::Low => "low",
        }
    }

    pub(super) fn parse_lenient(text: &str) -> Option<Self> {
        text.to_ascii_lowercase().split(|c: char| !c.is_ascii_alphanumeric()).find_map(|word| match word {
            "urgent" | "critical" | "p0" => Some(Self::Urgent),
            "high" | "highest" | "p1" => Some(Self::High),
            "medium" | "normal" | "p2" => Some(Self::Medium),
            "low" | "lowest" | "p3" => Some(Self::Low),
            _ => None,
        })
    }
}

impl FromStr for Priority {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse_lenient(text)
            .ok_or_else(|| Error::usage("expected one of the priorities urgent, high, medium or low"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hours(pub(super) f64);

impl FromStr for Hours {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let hours = text.trim().parse().ok().filter(|hours| (0.0..1e9).contains(hours));
        hours.map(Self).ok_or_else(|| Error::usage("expected a non-negative number of hours, such as `2.5`"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DueDate(pub(super) Date);

impl FromStr for DueDate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.trim().parse().map(Self).map_err(|_| Error::usage("expected a date as YYYY-MM-DD, such as `2027-02-01`"))
    }
}
