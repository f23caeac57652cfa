//! Parses `thread.md`: framed entries by their lengths, plain ones by their headings.

use serde::Serialize;

use super::framing::{self, CloseScope, FrameHeader};
use super::plain_entry::{self, EntryHeading};
use super::problem::{LogProblem, ThreadDiagnostic};
use super::{Role, ThreadStep};
use crate::document::encoding;
use crate::document::lines::{self, LineKind};
use crate::text::truncate_to_bytes;

/// The search for the end of an edited entry covers twice its recorded length plus this number of bytes.
const MAX_GROWTH_BYTES: usize = 64 << 10;
/// The maximum number of corrupt entries. Each truncated entry costs a search of the text after it.
pub(super) const MAX_CORRUPT_ENTRIES: usize = 100;

/// A complete entry. A truncated entry is only reported as a [`ThreadDiagnostic`].
#[derive(Clone, Debug, Serialize)]
pub struct ThreadEntry<'a> {
    pub number: u64,
    pub title: &'a str,
    pub role: Role,
    #[serde(rename = "stamp")]
    pub timestamp: &'a str,
    /// Whether `append` wrote the entry.
    #[serde(rename = "sealed")]
    pub is_framed: bool,
    pub body: &'a str,
    pub steps: Vec<ThreadStep>,
    #[serde(skip)]
    pub(super) close_scope: CloseScope,
}

#[derive(Debug, Default)]
pub struct ThreadLog<'a> {
    pub entries: Vec<ThreadEntry<'a>>,
    pub findings: Vec<ThreadDiagnostic>,
    source: &'a str,
    /// The highest entry number in use, including incomplete entries.
    pub(super) last_number: u64,
    /// The start offset of the plain entries that no frame header covers yet.
    plain_entries_start: Option<usize>,
    /// The terminator of a truncated entry or an unclosed code block, which must be written before the next entry.
    pub(super) pending_terminator: String,
    /// The last reported offset and its line index, cached so that lines are counted once.
    line_cursor: (usize, usize),
    /// The number of framed entries that are far shorter than their recorded length, or have no end marker.
    corrupt_entry_count: usize,
}

/// A plain entry whose end is not known yet.
#[derive(Default)]
struct PartialEntry<'a> {
    heading: Option<EntryHeading<'a>>,
    start: usize,
    body_start: usize,
    step_list_offsets: Vec<usize>,
}

impl<'a> ThreadLog<'a> {
    /// Parses `source`, which must be raw text: a frame's recorded length includes the body's original line endings.
    pub fn parse(source: &'a str) -> Self {
        let source = encoding::strip_bom(source);
        let mut log = Self { source, ..Self::default() };
        let mut offset = 0;
        while let Some(end_offset) = log.parse_through_next_frame(offset) {
            offset = end_offset;
            if log.exceeds_corruption_limit() {
                log.add_diagnostic(offset, LogProblem::TooManyCorruptEntries { limit: MAX_CORRUPT_ENTRIES });
                break;
            }
        }
        log
    }

    pub(super) fn exceeds_corruption_limit(&self) -> bool {
        self.corrupt_entry_count > MAX_CORRUPT_ENTRIES
    }

    /// Returns the hash that the next frame header records for the preceding plain entries.
    pub(super) fn hash_plain_entries(&self) -> Option<String> {
        self.plain_entries_start.map(|start| {
            framing::compute_normalized_hash(&[&self.source[start..], "\n", &self.pending_terminator].concat())
        })
    }

    /// Parses from `start_offset` through the next framed entry, and returns that entry's end offset.
    fn parse_through_next_frame(&mut self, start_offset: usize) -> Option<usize> {
        let source = self.source;
        let (mut previous_span, mut code_start) = (start_offset..start_offset, None);
        for line in lines::scan_lines(&source[start_offset..]).filter(|line| line.kind != LineKind::Blank) {
            let span = start_offset + line.span.start..start_offset + line.span.end;
            code_start = (line.kind == LineKind::Code).then(|| code_start.unwrap_or(span.start));
            if let Some(header) = FrameHeader::parse(&source[span.clone()]).filter(|_| line.kind != LineKind::Code) {
                self.parse_plain_entries(start_offset, previous_span.start);
                return Some(self.parse_framed_entry(previous_span.start, &source[previous_span], header, span.end));
            }
            previous_span = span;
        }
        self.parse_plain_entries(start_offset, source.len());
        if let Some(start) = code_start
            && let Some(fence) = find_missing_fence(&source[start..])
        {
            self.add_diagnostic(start, LogProblem::UnclosedCodeBlock);
            self.pending_terminator = fence;
        }
        None
    }

    /// Parses the text between two framed entries in isolation, so that an unclosed comment cannot hide the next entry.
    fn parse_plain_entries(&mut self, start_offset: usize, end_offset: usize) {
        let text = &self.source[start_offset..end_offset];
        let mut partial_entry = PartialEntry::default();
        for line in lines::scan_lines(text)
            .filter(|line| !matches!(line.kind, LineKind::Code | LineKind::Comment | LineKind::Blank))
        {
            let (start, body_start) = (start_offset + line.span.start, start_offset + line.span.end);
            if let Some(heading) = plain_entry::parse_heading(&text[line.span]) {
                let next_entry =
                    PartialEntry { heading: Some(heading), start, body_start, step_list_offsets: Vec::new() };
                self.finish_plain_entry(std::mem::replace(&mut partial_entry, next_entry), start);
            } else if plain_entry::is_steps_heading(line.text) {
                partial_entry.step_list_offsets.push(start);
            }
        }
        self.finish_plain_entry(partial_entry, end_offset);
    }

    fn finish_plain_entry(&mut self, mut partial_entry: PartialEntry<'a>, end: usize) {
        let last_list_offset = partial_entry.heading.as_ref().and_then(|_| partial_entry.step_list_offsets.pop());
        for (index, start) in partial_entry.step_list_offsets.iter().enumerate() {
            let end = partial_entry.step_list_offsets.get(index + 1).copied().or(last_list_offset).unwrap_or(end);
            if !plain_entry::parse_steps(&self.source[*start..end]).0.is_empty() {
                self.add_diagnostic(*start, LogProblem::StepsOutsideEntry);
            }
        }
        let Some(heading) = partial_entry.heading else { return };
        let number = heading.number;
        self.last_number = self.last_number.max(number);
        self.plain_entries_start.get_or_insert(partial_entry.start);
        let list_start = last_list_offset.unwrap_or(end);
        let (steps, unrouted_items) = plain_entry::parse_steps(&self.source[list_start..end]);
        if steps.is_empty() {
            return self.add_diagnostic(partial_entry.start, LogProblem::NoSteps(number));
        }
        for item in unrouted_items {
            self.add_diagnostic(list_start, LogProblem::StepWithoutRole { entry_number: number, text: item });
        }
        self.push_entry(heading, self.source[partial_entry.body_start..list_start].trim(), steps, None);
    }

    /// Parses the entry whose content starts at `content_start`, and returns its end offset.
    fn parse_framed_entry(
        &mut self,
        start: usize,
        heading_line: &'a str,
        header: FrameHeader,
        content_start: usize,
    ) -> usize {
        let plain_start = self.plain_entries_start.take();
        if header.plain_entries_hash.is_some_and(|hash| {
            hash != framing::compute_normalized_hash(&self.source[plain_start.unwrap_or(start)..start])
        }) {
            self.add_diagnostic(plain_start.unwrap_or(start), LogProblem::PlainEntryModified);
        }
        let heading = plain_entry::parse_heading(heading_line);
        let number = heading.as_ref().map_or(self.last_number + 1, |heading| heading.number);
        if number > self.last_number + 1 {
            self.add_diagnostic(start, LogProblem::EntryMissing(self.last_number + 1));
        }
        self.last_number = self.last_number.max(number);

        let length = header.body_bytes + header.steps_bytes;
        let rest = &self.source[content_start..];
        let rest = truncate_to_bytes(rest, 2 * length + MAX_GROWTH_BYTES);
        // If only the final newline was truncated, the newline before the void marker makes the hash match. The entry
        // must still count as void.
        let intact_content = rest.get(..length).filter(|content| {
            header.matches_hash(heading_line, content) && !rest[length..].starts_with(framing::VOID_PREFIX)
        });
        let Some(content) = intact_content.or_else(|| rest.find(&header.format_end_marker()).map(|end| &rest[..end]))
        else {
            self.corrupt_entry_count += 1;
            return content_start + self.skip_truncated_entry(start, number, header, rest);
        };
        self.corrupt_entry_count += usize::from(length > 2 * content.len() + 256);
        if intact_content.is_none() && !header.matches_hash(heading_line, content) {
            self.add_diagnostic(start, LogProblem::EntryModified(number));
        }
        // `append` writes the steps last, so the last list is the steps and not part of the body.
        let mut list_offsets = memchr::memmem::rfind_iter(content.as_bytes(), "### Next steps");
        let list_start = list_offsets.find(|offset| content[..*offset].ends_with('\n')).unwrap_or(content.len());
        let body = intact_content
            .and_then(|content| content.get(..header.body_bytes))
            .unwrap_or(content[..list_start].trim_end());
        let steps: Vec<ThreadStep> = match intact_content {
            Some(_) => lines::split_lines(&content[list_start..])
                .filter_map(|line| ThreadStep::from_list_item(line.trim_end().strip_prefix("- ")?))
                .collect(),
            None => plain_entry::parse_steps(&content[list_start..]).0,
        };
        // Reject an entry without steps: it would close its role's step and open none, so the thread would appear done.
        if steps.is_empty() {
            self.add_diagnostic(start, LogProblem::NoSteps(number));
        } else if let Some(heading) = heading {
            self.push_entry(heading, body, steps, Some(header));
        }
        content_start + content.len()
    }

    /// Returns the number of bytes of `rest` that may belong to a truncated entry. They may be body text, so are not
    /// parsed.
    fn skip_truncated_entry(&mut self, start: usize, number: u64, header: FrameHeader, rest: &str) -> usize {
        if let Some(marker_offset) = rest.find(&header.format_void_marker()) {
            return marker_offset;
        }
        let length = header.body_bytes + header.steps_bytes;
        if rest.len() < length {
            self.pending_terminator = header.format_void_marker() + "\n";
        }
        self.add_diagnostic(start, LogProblem::EntryTruncated(number));
        rest.ceil_char_boundary(length)
    }

    fn push_entry(
        &mut self,
        EntryHeading { number, title, role, timestamp }: EntryHeading<'a>,
        body: &'a str,
        steps: Vec<ThreadStep>,
        header: Option<FrameHeader>,
    ) {
        let close_scope = header.map_or(CloseScope::All, |header| header.close_scope);
        self.entries.push(ThreadEntry {
            number,
            title,
            role,
            timestamp,
            is_framed: header.is_some(),
            body,
            steps,
            close_scope,
        });
    }

    fn add_diagnostic(&mut self, offset: usize, problem: LogProblem) {
        let count_newlines =
            |from: usize, to: usize| memchr::memchr_iter(b'\n', &self.source.as_bytes()[from..to]).count();
        let (cached_offset, cached_line) = self.line_cursor;
        self.line_cursor = (
            offset,
            if offset >= cached_offset {
                cached_line + count_newlines(cached_offset, offset)
            } else {
                cached_line - count_newlines(offset, cached_offset)
            },
        );
        self.findings.push(ThreadDiagnostic::new(problem).with_line(self.line_cursor.1 + 1));
    }
}

/// Returns the closing fence line for a code block that `code` leaves open.
fn find_missing_fence(code: &str) -> Option<String> {
    let is_open = |suffix: &str| {
        lines::scan_lines(&[code, "\n", suffix, "text"].concat()).last().is_some_and(|line| line.kind == LineKind::Code)
    };
    let find_longest_run = |mark: char| code.split(|c| c != mark).max_by_key(|run| run.len());
    let fences = ['`', '~'].into_iter().filter_map(find_longest_run).map(|fence| format!("{fence}\n"));
    fences.filter(|_| is_open("")).find(|fence| !is_open(fence))
}
