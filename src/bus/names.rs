//! Argument types that are validated when parsed.

use std::str::FromStr;

use serde::Serialize;

use crate::error::{Error, Result};
use crate::text::{impl_string_display, is_terminal_control};

pub(super) fn is_unprintable(c: char) -> bool {
    c.is_control() || is_terminal_control(c)
}

/// Defines a type for trimmed, printable text of at most `$max_bytes` bytes, that also passes `$validate`.
macro_rules! define_validated_text {
    ($(#[$doc:meta])* $name:ident, $description:literal, $max_bytes:expr, $validate:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Serialize)]
        pub struct $name(String);

        impl_string_display!($name);

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                let text = text.trim();
                let validate: fn(&str) -> Option<&str> = $validate;
                let violation = if text.is_empty() || text.len() > $max_bytes {
                    Some(format!("must be 1 to {} bytes long, found {}", $max_bytes, text.len()))
                } else if let Some(character) = text.chars().find(|c| is_unprintable(*c)) {
                    Some(format!("cannot contain a control character, found {}", character.escape_unicode()))
                } else {
                    validate(text).map(str::to_owned)
                };
                match violation {
                    Some(violation) => Err(Error::usage(format!("{} {violation}", $description))),
                    None => Ok(Self(text.to_owned())),
                }
            }
        }
    };
}

pub(super) const MAX_NAME_BYTES: usize = 32;

define_validated_text! {
    /// The name of an agent, unique in its workspace and case-sensitive.
    AgentName, "an agent name", MAX_NAME_BYTES, |name| match name {
        "*" | "all" => Some("cannot be `*` or `all`, which are broadcast addresses"),
        _ if name.starts_with('@') => Some("cannot start with `@`, which is used only in tasks; omit the `@`"),
        _ => name.contains(|c: char| c == '@' || c.is_whitespace()).then_some("cannot contain `@` or a space"),
    }
}

define_validated_text! {
    /// A workspace's id, or its name without the hash.
    WorkspaceName, "a workspace name", 1024, |name| name.contains('@').then_some("cannot contain `@`")
}

define_validated_text! {
    /// A path, directory, glob or any other key, as the caller wrote it.
    ClaimKey, "a key", 1024, |_| None
}

define_validated_text! {
    /// The ULID of a message, as the caller wrote it.
    MessageId, "a message id", 256, |_| None
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Recipient {
    Broadcast,
    Agent(AgentName),
}

/// A mail address: `name`, `all` or `*`, with or without `@workspace`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub recipient: Recipient,
    pub workspace: Option<WorkspaceName>,
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let split = text.rsplit_once('@').filter(|(name, _)| !name.trim().is_empty());
        let (name, workspace) = split.map_or((text, None), |(name, workspace)| (name, Some(workspace)));
        let recipient = match name.trim() {
            "*" | "all" => Recipient::Broadcast,
            name => Recipient::Agent(name.parse()?),
        };
        Ok(Self { recipient, workspace: workspace.map(str::parse).transpose()? })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MessageKind {
    #[default]
    Note,
    Handoff,
    Question,
    Answer,
}

impl MessageKind {
    pub const ALL: [Self; 4] = [Self::Note, Self::Handoff, Self::Question, Self::Answer];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Handoff => "handoff",
            Self::Question => "question",
            Self::Answer => "answer",
        }
    }
}

impl FromStr for MessageKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let kind = Self::ALL.into_iter().find(|kind| kind.as_str().eq_ignore_ascii_case(text.trim()));
        kind.ok_or_else(|| Error::usage(format!("expected note, handoff, question or answer, found `{text}`")))
    }
}

/// The text of a message, kept byte for byte.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MessageBody(String);

impl MessageBody {
    pub const MAX_BYTES: usize = 65_536;

    pub fn new(bytes: Vec<u8>) -> Result<Self> {
        let hint = "put the content in a file and send its path";
        if bytes.len() > Self::MAX_BYTES {
            return Err(Error::failed(format!("the body is longer than {} bytes", Self::MAX_BYTES)).with_hint(hint));
        }
        let text = String::from_utf8(bytes).map_err(|_| Error::failed("the body is not UTF-8 text").with_hint(hint))?;
        if text.trim().is_empty() {
            return Err(Error::failed("the body is blank").with_hint("provide the text to send"));
        }
        Ok(Self(text))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Whether `input` looks like a typo of `candidate`, and not like the next in a series such as `worker-a`, `worker-b`.
pub(super) fn is_typo_of(input: &str, candidate: &str) -> bool {
    let to_lowercase_chars = |name: &str| name.to_lowercase().chars().collect::<Vec<_>>();
    let (input, candidate) = (to_lowercase_chars(input), to_lowercase_chars(candidate));
    let prefix_len = input.iter().zip(&candidate).take_while(|(a, b)| a == b).count();
    let suffix_len =
        input[prefix_len..].iter().rev().zip(candidate[prefix_len..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (input_diff, candidate_diff) =
        (&input[prefix_len..input.len() - suffix_len], &candidate[prefix_len..candidate.len() - suffix_len]);
    let is_last_letter = suffix_len == 0 && input_diff.len() == 1 && candidate_diff.len() == 1;
    match (input_diff, candidate_diff) {
        ([], []) => true,
        _ if candidate.len() < 3
            || is_last_letter
            || input_diff.iter().chain(candidate_diff).any(char::is_ascii_digit) =>
        {
            false
        }
        ([a, b], [c, d]) => a == d && b == c,
        _ => input_diff.len() <= 1 && candidate_diff.len() <= 1,
    }
}
