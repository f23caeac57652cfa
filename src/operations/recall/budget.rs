//! Truncates sections of text to a byte budget, and reports what was omitted.

use serde::Serialize;

use crate::text::{escape_control_chars, format_count, truncate_to_bytes};

/// The bytes reserved for a section's truncation note, in addition to its `title` and `source`.
const NOTE_BYTES: usize = 64;

#[derive(Clone, Debug, Serialize)]
pub struct RecallSection {
    pub title: String,
    pub text: String,
    /// The number of lines that were removed, wholly or in part.
    #[serde(rename = "cut_lines")]
    pub truncated_line_count: usize,
    /// The file or command that provides the full text.
    pub source: String,
    #[serde(skip)]
    priority: BudgetPriority,
}

/// A section's priority in the byte budget.
#[derive(Clone, Copy, Debug)]
pub(super) struct BudgetPriority {
    /// Sections with a lower rank are allocated bytes first.
    pub rank: u8,
    /// The maximum number of bytes that the section receives in the first of the two allocation rounds.
    pub initial_bytes: usize,
    pub retained_part: RetainedPart,
}

/// The part of a section's text that remains after truncation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RetainedPart {
    Start,
    /// The end of the text, used for a log whose newest entries are last.
    End,
}

impl BudgetPriority {
    pub const fn retain_start(rank: u8, initial_bytes: usize) -> Self {
        Self { rank, initial_bytes, retained_part: RetainedPart::Start }
    }

    pub const fn retain_end(rank: u8, initial_bytes: usize) -> Self {
        Self { rank, initial_bytes, retained_part: RetainedPart::End }
    }
}

impl RecallSection {
    pub(super) fn new(title: &str, source: String, text: &str, priority: BudgetPriority) -> Self {
        // Measure the escaped text, in which a control character takes several bytes.
        let text = escape_control_chars(text).into_owned();
        Self {
            title: title.to_owned(),
            text,
            truncated_line_count: 0,
            source: escape_control_chars(&source).into_owned(),
            priority,
        }
    }

    pub fn render(&self) -> String {
        let (title, line_count) = (&self.title, self.truncated_line_count);
        let text = if self.text.is_empty() { String::new() } else { format!("{}\n", self.text) };
        let note = match line_count {
            0 => String::new(),
            _ => format!("[{} omitted; full text in {}]\n", format_count(line_count, "line"), self.source),
        };
        match self.priority.retained_part {
            RetainedPart::Start => format!("\n== {title} ==\n{text}{note}"),
            RetainedPart::End => format!("\n== {title} ==\n{note}{text}"),
        }
    }

    fn compute_overhead(&self) -> usize {
        self.title.len() + self.source.len() + NOTE_BYTES
    }

    /// Truncates the text to `available_bytes` bytes, at a line boundary if possible.
    pub(super) fn truncate(&mut self, available_bytes: usize) {
        if self.text.len() <= available_bytes {
            return;
        }
        let line_count = self.text.lines().count();
        let (retained_text, is_line_aligned) = if self.priority.retained_part == RetainedPart::End {
            let end = &self.text[self.text.ceil_char_boundary(self.text.len() - available_bytes)..];
            end.split_once('\n').map_or((end, false), |(_, lines)| (lines, true))
        } else {
            let start = truncate_to_bytes(&self.text, available_bytes);
            // Truncate mid-line if the last line boundary would leave half of `available_bytes` or more unused.
            start
                .rsplit_once('\n')
                .filter(|(lines, _)| lines.len() > available_bytes / 2)
                .map_or((start, false), |(lines, _)| (lines, true))
        };
        self.truncated_line_count +=
            (line_count - retained_text.lines().count().saturating_sub(usize::from(!is_line_aligned))).max(1);
        self.text = retained_text.to_owned();
    }
}

/// Truncates `sections` so that their rendered size is at most `max_bytes`.
pub(super) fn truncate_sections(sections: &mut [RecallSection], max_bytes: usize) {
    let mut available_bytes = max_bytes.saturating_sub(sections.iter().map(RecallSection::compute_overhead).sum());
    let mut order: Vec<usize> = (0..sections.len()).collect();
    order.sort_by_key(|index| sections[*index].priority.rank);
    let mut allocations = vec![0; sections.len()];
    for is_first_round in [true, false] {
        for &index in &order {
            let requested_bytes = sections[index].text.len() - allocations[index];
            let allocation = requested_bytes.min(available_bytes).min(if is_first_round {
                sections[index].priority.initial_bytes
            } else {
                usize::MAX
            });
            (allocations[index], available_bytes) = (allocations[index] + allocation, available_bytes - allocation);
        }
    }
    sections.iter_mut().zip(allocations).for_each(|(section, available_bytes)| section.truncate(available_bytes));
}
