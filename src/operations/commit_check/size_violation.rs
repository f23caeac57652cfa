//! A file that exceeds a size limit by more than it did in every parent commit.

use std::fmt;
use std::path::PathBuf;

use serde::{Serialize, Serializer};

use crate::document::paths::serialize_lossy;
use crate::text::{self, quote_for_shell};
use crate::workspace::size::{LimitViolation, LimitedFileKind, SizeLimits};

const MAX_REPORTED_LINES: usize = 8;

#[derive(Clone, Debug, Serialize)]
pub struct SizeViolation {
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    /// Whether the violation is in a staged file. False for a file in home of the workstream bound to this checkout.
    #[serde(rename = "staged")]
    pub is_staged: bool,
    #[serde(rename = "breaches")]
    pub violations: Vec<LimitViolation>,
    /// The first lines that this version adds. `omitted_line_count` counts the rest.
    #[serde(rename = "added")]
    pub added_lines: Vec<String>,
    #[serde(rename = "more_added")]
    pub omitted_line_count: usize,
    #[serde(rename = "remedy")]
    pub hint: TidyCommand,
}

impl SizeViolation {
    pub fn is_blocking(&self) -> bool {
        self.violations.iter().any(LimitViolation::is_blocking)
    }

    pub(super) fn detect(
        limits: &SizeLimits,
        kind: LimitedFileKind,
        path: PathBuf,
        text: &str,
        parent_texts: &[String],
    ) -> Option<Self> {
        let parent_texts: Vec<&str> = parent_texts.iter().map(String::as_str).collect();
        let violations = limits.find_violations(kind, text, &parent_texts);
        let is_blocking = violations.iter().any(LimitViolation::is_blocking);
        let diff = if is_blocking {
            text::format_unified_diff(parent_texts.first().unwrap_or(&""), text, 0)
        } else {
            String::new()
        };
        let mut added_lines =
            diff.lines().filter_map(|line| line.strip_prefix('+')).filter(|line| !line.trim().is_empty());
        let reported_lines = added_lines
            .by_ref()
            .take(MAX_REPORTED_LINES)
            .map(|line| text::truncate_to_bytes(line, 120).to_owned())
            .collect();
        let hint = TidyCommand(path.clone());
        (!violations.is_empty()).then(|| Self {
            path,
            is_staged: true,
            violations,
            added_lines: reported_lines,
            omitted_line_count: added_lines.count(),
            hint,
        })
    }
}

/// The command that shrinks the file at this path.
#[derive(Clone, Debug)]
pub struct TidyCommand(PathBuf);

impl fmt::Display for TidyCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "git internos tidy {}", quote_for_shell(&self.0))
    }
}

impl Serialize for TidyCommand {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
