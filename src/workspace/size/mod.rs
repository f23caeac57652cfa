//! The size rules for STATUS.md and MEMORY.md, shared by the hooks, `check` and `tidy`.

use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use serde::Serialize;

use super::files;
use super::status::outline::{find_dated_headings, is_content};
use crate::document::lines::{self, Line, LineKind};
use crate::error::Result;
use crate::settings::{SettingKey, Settings};

pub const STATUS_MAX_LINES: SettingKey = SettingKey::new(
    "internos.statusMaxLines",
    "10",
    "Content lines allowed in STATUS.md. Blank lines, comments and the title do not count.",
);
pub const STATUS_MAX_BYTES: SettingKey =
    SettingKey::new("internos.statusMaxBytes", "4k", "Bytes allowed in STATUS.md.");
pub const STATUS_DATED_HEADINGS: SettingKey = SettingKey::new(
    "internos.statusDatedHeadings",
    "false",
    "Whether STATUS.md may gain headings that contain a date.",
);
pub const MEMORY_MAX_LINES: SettingKey =
    SettingKey::new("internos.memoryMaxLines", "80", "Lines allowed in MEMORY.md.");
pub const MEMORY_NOTICE_LINES: SettingKey = SettingKey::new(
    "internos.memoryNoticeLines",
    "50",
    "Lines of MEMORY.md above which a commit prints a notice, and to which `tidy` reduces it.",
);
pub const MEMORY_MAX_BYTES: SettingKey =
    SettingKey::new("internos.memoryMaxBytes", "16k", "Bytes allowed in MEMORY.md.");
pub const EXTRA_FILES: SettingKey = SettingKey::new(
    "internos.hygieneGlob",
    "",
    "Additional files to check, as a glob relative to the repository's root; repeatable. A file whose name contains \"memory\" has the limits of MEMORY.md, any other those of STATUS.md.",
);
pub const KEYS: [&SettingKey; 7] = [
    &STATUS_MAX_LINES,
    &STATUS_MAX_BYTES,
    &STATUS_DATED_HEADINGS,
    &MEMORY_MAX_LINES,
    &MEMORY_NOTICE_LINES,
    &MEMORY_MAX_BYTES,
    &EXTRA_FILES,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LimitedFileKind {
    Status,
    Memory,
}

impl LimitedFileKind {
    pub const ALL: [Self; 2] = [Self::Status, Self::Memory];

    pub fn get_file_name(self) -> &'static str {
        match self {
            Self::Status => files::STATUS,
            Self::Memory => files::MEMORY,
        }
    }

    /// The kind of a file named STATUS.md or MEMORY.md, in any letter case.
    pub fn from_file_name(path: &Path) -> Option<Self> {
        let name = path.file_name()?;
        Self::ALL.into_iter().find(|kind| name.eq_ignore_ascii_case(kind.get_file_name()))
    }

    /// The kind of a file that matches [`EXTRA_FILES`].
    pub fn from_extra_file(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if name.contains("memory") { Self::Memory } else { Self::Status }
    }

    /// Returns the number of lines of `text` that count against the limit.
    pub fn count_lines(self, text: &str) -> usize {
        match self {
            Self::Status => scan_content_lines(text).count(),
            Self::Memory => lines::split_lines(text).count(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SizeLimit {
    pub max_lines: usize,
    pub max_bytes: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct SizeLimits {
    pub status: SizeLimit,
    pub memory: SizeLimit,
    pub memory_notice_lines: usize,
    pub allows_dated_headings: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "rule", rename_all = "snake_case")]
pub enum LimitViolation {
    Lines {
        count: usize,
        limit: usize,
    },
    Bytes {
        count: usize,
        limit: usize,
    },
    DatedHeading {
        line: usize,
        heading: String,
    },
    /// Only a notice: MEMORY.md is within `limit` but exceeds `target`.
    Growing {
        count: usize,
        target: usize,
        limit: usize,
    },
}

impl LimitViolation {
    pub fn is_blocking(&self) -> bool {
        !matches!(self, Self::Growing { .. })
    }
}

impl fmt::Display for LimitViolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lines { count, limit } => write!(f, "has {count} lines; the limit is {limit}"),
            Self::Bytes { count, limit } => write!(f, "has {count} bytes; the limit is {limit}"),
            Self::DatedHeading { line, heading } => {
                write!(
                    f,
                    "has the dated heading \"{}\" on line {line}; history belongs in JOURNAL.md",
                    crate::text::truncate_to_bytes(heading, 80)
                )
            }
            Self::Growing { count, target, limit } => {
                write!(f, "has {count} lines; aim for {target}, the limit is {limit}")
            }
        }
    }
}

impl SizeLimits {
    pub fn from_settings(settings: &Settings) -> Result<Self> {
        Ok(Self {
            status: SizeLimit {
                max_lines: settings.get_number(&STATUS_MAX_LINES)?,
                max_bytes: settings.get_number(&STATUS_MAX_BYTES)?,
            },
            memory: SizeLimit {
                max_lines: settings.get_number(&MEMORY_MAX_LINES)?,
                max_bytes: settings.get_number(&MEMORY_MAX_BYTES)?,
            },
            memory_notice_lines: settings.get_number(&MEMORY_NOTICE_LINES)?,
            allows_dated_headings: settings.get_bool(&STATUS_DATED_HEADINGS)?,
        })
    }

    pub fn get_limit(&self, kind: LimitedFileKind) -> SizeLimit {
        match kind {
            LimitedFileKind::Status => self.status,
            LimitedFileKind::Memory => self.memory,
        }
    }

    /// The rules that `text` violates by a larger amount than each of `previous_versions` does.
    pub fn find_violations(
        &self,
        kind: LimitedFileKind,
        text: &str,
        previous_versions: &[&str],
    ) -> Vec<LimitViolation> {
        let limit = self.get_limit(kind);
        let find_growth = |limit: usize, measure: &dyn Fn(&str) -> usize| {
            Some(measure(text)).filter(|count| {
                *count > limit && previous_versions.iter().all(|previous_text| *count > measure(previous_text))
            })
        };
        let count_lines = |text: &str| kind.count_lines(text);
        let mut violations = Vec::new();
        violations.extend(
            find_growth(limit.max_lines, &count_lines)
                .map(|count| LimitViolation::Lines { count, limit: limit.max_lines }),
        );
        violations.extend(
            find_growth(limit.max_bytes, &str::len)
                .map(|count| LimitViolation::Bytes { count, limit: limit.max_bytes }),
        );
        if kind == LimitedFileKind::Status && !self.allows_dated_headings {
            let previous_headings: HashSet<&str> = previous_versions
                .iter()
                .flat_map(|previous_text| find_dated_headings(previous_text))
                .map(|heading| heading.text)
                .collect();
            let new_heading = find_dated_headings(text).find(|heading| !previous_headings.contains(heading.text));
            violations.extend(new_heading.map(|new_heading| LimitViolation::DatedHeading {
                line: new_heading.line_index + 1,
                heading: new_heading.text.to_owned(),
            }));
        }
        if kind == LimitedFileKind::Memory && violations.is_empty() && count_lines(text) > self.memory_notice_lines {
            violations.push(LimitViolation::Growing {
                count: count_lines(text),
                target: self.memory_notice_lines,
                limit: limit.max_lines,
            });
        }
        violations
    }
}

/// The first-level heading that comes before any other content.
pub fn find_title(status: &str) -> Option<Line<'_>> {
    lines::scan_lines(status)
        .find(|line| matches!(line.kind, LineKind::Heading(_) | LineKind::Text | LineKind::Code))
        .filter(|line| line.kind == LineKind::Heading(1))
}

fn scan_content_lines(status: &str) -> impl Iterator<Item = Line<'_>> {
    let title_line_number = find_title(status).map(|line| line.number);
    lines::scan_lines(status).filter(move |line| is_content(line) && Some(line.number) != title_line_number)
}
