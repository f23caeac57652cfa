//! A note, which is a fact or a spike, and the parser for the metadata in its file.

use std::path::PathBuf;
use std::str::FromStr;

use serde::Serialize;

use crate::document::fact_id::FactId;
use crate::document::front_matter::{self, FrontMatter};
use crate::document::paths::serialize_lossy;
use crate::document::{fields, lines, sections};
use crate::error::{Error, Result};

pub const MAX_BYTES: usize = 1 << 20;
const DEPENDS_ON_SECTION: &str = "Depends on";
pub const INVALIDATED_SECTION: &str = "Invalidated";
pub const FACT_SECTIONS: [&str; 4] = ["Statement", "Evidence", DEPENDS_ON_SECTION, "Notes"];
pub const SPIKE_SECTIONS: [&str; 7] = [
    "Answer",
    "Traversal map",
    "Affirmations",
    "Ignored scope",
    "Dynamic paths",
    "Facts promoted this session",
    "Open questions",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum NoteKind {
    Fact,
    Spike,
}

impl NoteKind {
    pub const ALL: [Self; 2] = [Self::Fact, Self::Spike];

    pub fn get_dir_name(self) -> &'static str {
        match self {
            Self::Fact => "facts",
            Self::Spike => "spikes",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    /// Stated without verification.
    Asserted,
    /// Checked in code or tests.
    Validated,
    Invalidated,
}

impl Confidence {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Asserted => "asserted",
            Self::Validated => "validated",
            Self::Invalidated => "invalidated",
        }
    }
}

impl FromStr for Confidence {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let word = text.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()).unwrap_or_default();
        let level = [Self::Asserted, Self::Validated, Self::Invalidated];
        level.into_iter().find(|level| word.eq_ignore_ascii_case(level.as_str())).ok_or_else(|| {
            Error::failed(format!("unknown confidence `{text}`"))
                .with_hint("set it to asserted, validated or invalidated")
        })
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Note {
    pub kind: NoteKind,
    /// The fact's id, parsed from the file name. `None` for a spike.
    pub id: Option<FactId>,
    pub title: String,
    /// For a spike, `None` unless it is invalidated.
    pub confidence: Option<Confidence>,
    pub tags: Vec<String>,
    pub depends_on: Vec<FactId>,
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
}

pub fn create_size_error() -> Error {
    Error::failed(format!("the note is larger than the limit of {} MiB", MAX_BYTES >> 20))
        .with_hint("move most of its content to another file, and link to that file")
}

impl Note {
    pub(super) fn parse(kind: NoteKind, path: PathBuf, text: &str) -> Result<Self> {
        let add_path = |error: Error| error.with_context(path.display());
        let metadata = FrontMatter::parse(text).map_err(add_path)?;
        let get_field =
            |key| metadata.get_text(key).map(str::to_owned).or_else(|| fields::find_value(get_preamble(text), key));
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let find_title =
            || lines::scan_lines(text).find_map(|line| line.parse_heading()).filter(|(level, _)| *level == 1);
        let title = get_field("title").or_else(|| Some(find_title()?.1.to_owned())).unwrap_or_else(|| stem.to_string());
        let confidence = match kind {
            NoteKind::Fact => {
                Some(get_field("confidence").map_or(Ok(Confidence::Asserted), |word| word.parse()).map_err(add_path)?)
            }
            NoteKind::Spike => find_section(text, INVALIDATED_SECTION)
                .filter(|body| fields::find_field(body, "reason").is_some())
                .map(|_| Confidence::Invalidated),
        };
        let tags =
            metadata.get_list("tags").into_iter().flat_map(|tags| tags.split(',')).map(|tag| tag.trim().to_owned());
        Ok(Self {
            kind,
            id: FactId::from_file_name(&stem).filter(|_| kind == NoteKind::Fact),
            title: title.split_whitespace().collect::<Vec<_>>().join(" "),
            confidence,
            tags: tags.collect(),
            depends_on: FactId::find_citations(find_section(text, DEPENDS_ON_SECTION).unwrap_or_default()).collect(),
            path,
        })
    }

    pub fn is_invalidated(&self) -> bool {
        self.confidence == Some(Confidence::Invalidated)
    }

    /// Returns the reference that cards use: a fact's id, or a spike's path.
    pub fn format_reference(&self) -> String {
        self.id.map_or_else(|| self.path.display().to_string(), |id| id.to_string())
    }

    /// A short reference that `knowledge show` accepts: a fact's id, or a path in the knowledge directory.
    pub fn format_short_name(&self) -> String {
        self.id.map_or_else(|| format!("{}/{}", self.kind.get_dir_name(), self.get_file_name()), |id| id.to_string())
    }

    pub fn get_file_name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }
}

/// Parses a fact's `created` or a spike's `Date`, which may be followed by a time.
pub(super) fn parse_creation_date(text: &str) -> Option<jiff::civil::Date> {
    let value = ["created", "date"].into_iter().find_map(|key| fields::find_value(get_preamble(text), key))?;
    value.get(.."YYYY-MM-DD".len())?.replace(['/', '.'], "-").parse().ok()
}

fn find_section<'a>(text: &'a str, title: &str) -> Option<&'a str> {
    sections::find_section(text, title).map(|section| &text[section.body])
}

/// Returns the part of `text` before the first section, which may contain the fields if there is no front matter.
fn get_preamble(text: &str) -> &str {
    let first_section = lines::scan_lines(text).find(|line| matches!(line.kind, lines::LineKind::Heading(2..)));
    &text[..first_section.map_or(text.len(), |line| line.span.start)]
}

/// Returns the body of `text` without the standard headings and labels, through which a query could match every note.
pub fn extract_indexable_text(text: &str) -> String {
    const LABELS: [&str; 6] = ["central_question", "date", "card", "reason", "cascade", "confidence"];
    let is_standard_heading = |title: &str| {
        FACT_SECTIONS
            .iter()
            .chain(&SPIKE_SECTIONS)
            .chain(&[INVALIDATED_SECTION])
            .any(|standard_title| standard_title.eq_ignore_ascii_case(title))
    };
    let mut indexable_text = String::new();
    for line in lines::scan_lines(front_matter::strip_front_matter(text)) {
        match fields::parse_field_line(&line).filter(|field| LABELS.iter().any(|label| field.has_key(label))) {
            Some(field) => indexable_text.push_str(&field.parse_value()),
            None if line.parse_heading().is_some_and(|(_, title)| is_standard_heading(title)) => {}
            None => indexable_text.push_str(line.text),
        }
        indexable_text.push('\n');
    }
    indexable_text
}
