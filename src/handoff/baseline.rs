//! The state of a workstream's files when a handoff was created. Line endings and trailing whitespace are ignored.

use serde_yaml::Value;

use super::yaml::{get_text, get_value};
use crate::document::{compute_hex_digest, fields};
use crate::error::Result;
use crate::workspace::{Workstream, files};

/// The files that a specialist must not modify.
pub const PROTECTED_FILES: [&str; 5] =
    [files::BRIEF, files::STATUS, files::DECISIONS, files::STAKEHOLDERS, files::RESOURCES];

#[derive(Clone, Debug)]
pub struct Baseline {
    /// The digest of each file in [`PROTECTED_FILES`], in the same order.
    digests: Vec<String>,
    memory_digest: String,
    memory_line_count: usize,
}

impl Baseline {
    /// `read_text` returns the text of a workstream's file, given its name.
    pub fn from_texts(read_text: impl Fn(&str) -> Result<String>) -> Result<Self> {
        let read_lines = |file| read_text(file).map(|text| normalize_lines(file, text));
        let memory = read_lines(files::MEMORY)?;
        Ok(Self {
            digests: PROTECTED_FILES
                .into_iter()
                .map(|file| Ok(compute_digest(&read_lines(file)?)))
                .collect::<Result<_>>()?,
            memory_digest: compute_digest(&memory),
            memory_line_count: memory.len(),
        })
    }

    pub fn from_yaml(map: &Value) -> Option<Self> {
        Some(Self {
            digests: PROTECTED_FILES.iter().map(|file| get_text(get_value(map, file))).collect::<Option<_>>()?,
            memory_digest: get_text(get_value(map, files::MEMORY))?,
            memory_line_count: get_text(get_value(map, "memory_lines"))?.parse().ok()?,
        })
    }

    /// Formats the baseline as the YAML lines under a manifest's `baseline:` key.
    pub fn to_yaml(&self) -> String {
        let digests = PROTECTED_FILES.iter().zip(&self.digests).chain([(&files::MEMORY, &self.memory_digest)]);
        let digests: String = digests.map(|(file, digest)| format!("  {file}: {digest}\n")).collect();
        format!("{digests}  memory_lines: {}\n", self.memory_line_count)
    }

    /// The digest of `file`, which is one of [`PROTECTED_FILES`].
    pub fn get_digest(&self, file: &str) -> &str {
        PROTECTED_FILES.iter().position(|name| *name == file).map_or("", |index| &self.digests[index])
    }

    /// Returns the number of non-blank lines appended to MEMORY.md, or `None` if its earlier lines have changed.
    pub fn count_appended_lines(&self, workstream: &Workstream) -> Result<Option<usize>> {
        let memory = normalize_lines(files::MEMORY, workstream.read_text(files::MEMORY)?);
        let parts = memory
            .split_at_checked(self.memory_line_count)
            .filter(|(old_lines, _)| compute_digest(old_lines) == self.memory_digest);
        Ok(parts.map(|(_, new_lines)| new_lines.iter().filter(|line| !line.is_empty()).count()))
    }
}

pub fn compute_file_digest(workstream: &Workstream, file: &str) -> Result<String> {
    Ok(compute_digest(&normalize_lines(file, workstream.read_text(file)?)))
}

fn normalize_lines(file: &str, mut text: String) -> Vec<String> {
    // `last_updated` is set at the end of every agent session, including the specialist's, so exclude it.
    if let Some(timestamp_span) =
        fields::find_field(&text, "last_updated").filter(|_| file == files::BRIEF).map(|field| field.span)
    {
        let line_end = text[timestamp_span.clone()]
            .find('\n')
            .map_or(timestamp_span.end, |offset| timestamp_span.start + offset + 1);
        text.replace_range(timestamp_span.start..line_end, "");
    }
    text.trim_end().lines().map(|line| line.trim_end().to_owned()).collect()
}

fn compute_digest(lines: &[String]) -> String {
    format!("sha256:{}", compute_hex_digest(lines.join("\n"), 64))
}
