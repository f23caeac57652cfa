//! A single-pass parser that locates the tasks and sections of a TICK.md.
//!
//! Where tick differs from Markdown, this parser matches tick: an indented fence inside a note does not close the
//! block, and neither an unclosed fence nor a `<!--` in a title hides the tasks after it.

use std::ops::Range;

use super::entries::{self, EntrySyntax, TaskEntry, TaskKey, iterate_lines, measure_indent};
use super::header::TaskFileHeader;
use super::values;
use super::{TASK_FILE, TaskId, TaskStatus};
use crate::document::{encoding, lines};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskSyntax {
    /// `### ID · title` and a YAML fence.
    Native,
    /// `## ID: title` and `**Key:** value` lines, which tick reads too.
    Prose,
    /// Any other syntax. tick erases such tasks.
    Lookalike,
}

#[derive(Clone, Debug)]
pub struct Fence {
    pub outer_span: Range<usize>,
    pub inner_span: Range<usize>,
    pub is_closed: bool,
}

/// The byte ranges and entries of one task.
#[derive(Clone, Debug)]
pub struct TaskBlock<'a> {
    pub id: TaskId,
    pub syntax: TaskSyntax,
    pub line: usize,
    /// The level of the task's heading.
    pub level: usize,
    pub title: Range<usize>,
    /// A status in the heading, such as ` ✅ DONE`, and its byte range.
    pub marker: Option<(TaskStatus, Range<usize>)>,
    /// The byte range from the line after the heading to the next task or section.
    pub body_span: Range<usize>,
    pub fence: Option<Fence>,
    pub entries: Vec<TaskEntry<'a>>,
}

impl<'a> TaskBlock<'a> {
    pub fn find_entry(&self, key: TaskKey) -> Option<&TaskEntry<'a>> {
        self.entries.iter().find(|entry| entry.key == Some(key))
    }

    pub fn get_text(&self, key: TaskKey) -> Option<std::borrow::Cow<'a, str>> {
        values::parse_scalar(self.find_entry(key)?.raw_value)
    }

    pub fn get_list(&self, key: TaskKey) -> Vec<String> {
        self.find_entry(key).map(|entry| values::parse_list(entry.raw_value)).unwrap_or_default()
    }
}

#[derive(Clone, Debug)]
pub struct Outline<'a> {
    pub source: &'a str,
    pub header: TaskFileHeader,
    pub blocks: Vec<TaskBlock<'a>>,
    /// The byte range of the text under `## Agents`.
    pub agents_span: Option<Range<usize>>,
    /// The byte range of `## Tasks`, from its heading through its last task.
    pub tasks_span: Option<Range<usize>>,
    /// The line number of the first merge conflict marker.
    pub conflict_line: Option<usize>,
    /// The id and line number of each `id:` line in a YAML fence that has no task heading.
    pub orphan_ids: Vec<(TaskId, usize)>,
    /// The line number and text of the line above each group of keys, outside fences, that includes a status or a
    /// priority.
    pub lines_above_keys: Vec<(usize, &'a str)>,
}

struct Heading<'a> {
    level: usize,
    line: usize,
    span: Range<usize>,
    text: &'a str,
    text_start: usize,
    /// The first fence before the next heading, and its language.
    fence: Option<(Fence, &'a str)>,
}

impl<'a> Outline<'a> {
    pub fn parse(source: &'a str) -> Self {
        let header = TaskFileHeader::parse(source);
        let ScanResult { headings, conflict_line, orphan_ids, lines_above_keys } =
            scan_headings(source, header.body_start);
        let mut outline = Self {
            source,
            header,
            blocks: Vec::new(),
            agents_span: None,
            tasks_span: None,
            conflict_line,
            orphan_ids,
            lines_above_keys,
        };
        // The levels of the task and of the Tasks section that the next heading may still belong to.
        let (mut task_level, mut section_level) = (None, None);
        for (index, heading) in headings.iter().enumerate() {
            let end = headings.get(index + 1).map_or(source.len(), |next| next.span.start);
            let has_title =
                |name: &str| heading.text.trim_matches(|c: char| !c.is_alphanumeric()).eq_ignore_ascii_case(name);
            if let Some(block) = parse_task_block(source, heading, end, &outline.header) {
                outline.blocks.push(block);
                task_level = Some(heading.level);
            } else if let Some(last) =
                outline.blocks.last_mut().filter(|_| task_level.is_some_and(|level| heading.level > level))
            {
                last.body_span.end = end;
            } else {
                task_level = None;
                section_level = section_level.filter(|level| heading.level > *level);
                if has_title("agents") && outline.agents_span.is_none() {
                    outline.agents_span = Some(heading.span.end..end);
                } else if has_title("tasks") && heading.level > 1 && outline.tasks_span.is_none() {
                    outline.tasks_span = Some(heading.span.start..end);
                    section_level = Some(heading.level);
                }
            }
            if let Some(section) = outline.tasks_span.as_mut().filter(|_| section_level.is_some()) {
                section.end = end;
            }
        }
        outline
    }

    /// Returns the greater of `next_id`, which covers archived tasks, and the highest number in use plus one, which
    /// covers manually added tasks.
    pub fn compute_next_number(&self) -> Result<u64> {
        let counter: u64 = match self.header.next_id.as_ref().map(|(text, _)| text).filter(|text| !text.is_empty()) {
            Some(text) => text.parse().map_err(|_| {
                Error::failed(format!("the next_id of {TASK_FILE} is `{text}`; expected a non-negative integer"))
                    .with_hint("set it to the number of the next task")
            })?,
            None => 1,
        };
        let ids = self.blocks.iter().map(|block| &block.id).filter(|id| id.prefix() == self.header.prefix);
        Ok(ids.map(|id| id.number() + 1).fold(counter, u64::max))
    }

    /// Whether the file is a task file, and so may be modified. A blank file counts as a task file.
    pub fn is_task_file(&self) -> bool {
        let has_status = |block: &TaskBlock| {
            block.fence.is_some() || block.marker.is_some() || block.find_entry(TaskKey::Status).is_some()
        };
        self.header.has_tick_keys || self.blocks.iter().any(has_status) || is_blank(self.source)
    }
}

pub fn is_blank(source: &str) -> bool {
    source.trim_start().is_empty()
}

struct ScanResult<'a> {
    headings: Vec<Heading<'a>>,
    conflict_line: Option<usize>,
    orphan_ids: Vec<(TaskId, usize)>,
    lines_above_keys: Vec<(usize, &'a str)>,
}

fn scan_headings(source: &str, body_start: usize) -> ScanResult<'_> {
    let (mut orphan_ids, mut lines_above_keys, mut previous_line) = (Vec::new(), Vec::new(), None);
    let mut headings: Vec<Heading> = Vec::new();
    let mut conflict_line = None;
    let last_comment_end = memchr::memmem::rfind(source.as_bytes(), b"-->");
    let mut skip_to = body_start;
    // The open fence's delimiter and indentation, and whether it is the first under its heading.
    let mut fence: Option<(&str, usize, bool)> = None;
    for (index, (start, line)) in iterate_lines(source, 0..source.len()).enumerate() {
        let span = start..start + line.len();
        // Concatenating files can leave a byte order mark at the start of any line.
        let text = encoding::strip_bom(line).trim_start_matches([' ', '\t']);
        if line.starts_with("<<<<<<< ") {
            conflict_line = conflict_line.or(Some(index + 1));
        }
        if span.end <= skip_to {
            continue;
        }
        if let Some((delimiter, indent, is_first)) = fence {
            let closes_fence = text.starts_with(delimiter)
                && measure_indent(line) <= indent + 1
                && text.trim_matches(['`', '~']).trim().trim_matches(['`', '~']).is_empty();
            let starts_next_task = delimiter == "```"
                && line.starts_with("### ")
                && line.contains('·')
                && split_task_id(line[4..].trim()).is_some();
            if !starts_next_task {
                if let Some((heading_fence, _)) =
                    headings.last_mut().and_then(|heading| heading.fence.as_mut()).filter(|_| is_first)
                {
                    heading_fence.inner_span.end = if closes_fence { span.start } else { span.end };
                    (heading_fence.outer_span.end, heading_fence.is_closed) = (span.end, closes_fence);
                }
                let has_task_heading =
                    || is_first && headings.last().is_some_and(|heading| split_task_id(heading.text).is_some());
                if let Some(id) = line.strip_prefix("id:").filter(|_| delimiter == "```" && !has_task_heading()) {
                    orphan_ids.extend(TaskId::parse(id.trim()).map(|id| (id, index + 1)));
                }
                fence = fence.filter(|_| !closes_fence);
                continue;
            }
            fence = None;
        }
        match entries::find_prose_key(line) {
            Some(TaskKey::Status | TaskKey::Priority) => lines_above_keys.extend(previous_line.take()),
            None if !text.trim_end().is_empty() => previous_line = Some((index + 1, text)),
            _ => {}
        }
        match text.as_bytes().first() {
            Some(b'#') => headings.extend(parse_heading(text, span, index + 1).filter(|_| measure_indent(line) < 4)),
            Some(mark @ (b'`' | b'~')) => {
                let (delimiter, language) = text.split_at(text.bytes().take_while(|byte| byte == mark).count());
                if delimiter.len() >= 3 && !language.contains('`') {
                    let owner = headings.last_mut().filter(|heading| heading.fence.is_none());
                    fence = Some((delimiter, measure_indent(line), owner.is_some()));
                    if let Some(heading) = owner {
                        heading.fence = Some((
                            Fence { inner_span: span.end..span.end, outer_span: span, is_closed: false },
                            language.trim(),
                        ));
                    }
                }
            }
            Some(b'<') if text.starts_with("<!--") && last_comment_end.is_some_and(|last| last > start) => {
                let end = start + source[start..].find("-->").unwrap_or_default();
                skip_to = end + lines::split_lines(&source[end..]).next().map_or(0, str::len);
            }
            _ => {}
        }
    }
    ScanResult { headings, conflict_line, orphan_ids, lines_above_keys }
}

fn parse_heading(text: &str, span: Range<usize>, line: usize) -> Option<Heading<'_>> {
    let after_hashes = text.trim_start_matches('#');
    let level = text.len() - after_hashes.len();
    let title = after_hashes.trim_start();
    let has_separator = title.len() < after_hashes.len() || (level > 1 && split_task_id(title).is_some());
    let text_start = span.end - title.len();
    let title = title.trim_end();
    let title =
        title.strip_suffix(&text[..level]).filter(|rest| level > 1 && rest.ends_with(' ')).map_or(title, str::trim_end);
    (level <= 6 && has_separator && !title.is_empty()).then_some(Heading {
        level,
        line,
        span,
        text: title,
        text_start,
        fence: None,
    })
}

/// Splits a heading's `text` into the leading task id and the rest.
fn split_task_id(text: &str) -> Option<(TaskId, &str)> {
    let text = text.trim_start_matches(['*', '`', '[']);
    let id = text[..text.find(|c| !TaskId::is_id_char(c)).unwrap_or(text.len())].trim_end_matches('-');
    Some((TaskId::parse(id)?, text[id.len()..].trim_start_matches(['*', '`', ']'])))
}

fn parse_task_block<'a>(
    source: &'a str,
    heading: &Heading<'a>,
    end: usize,
    header: &TaskFileHeader,
) -> Option<TaskBlock<'a>> {
    let (id, rest) = split_task_id(heading.text)?;
    let separator = rest.trim_start().chars().next().filter(|c| matches!(c, '·' | ':' | '-' | '–' | '—' | '•' | '|'));
    let title = rest.trim_start()[separator.map_or(0, char::len_utf8)..].trim_start();
    let describes_task = |entries: &[TaskEntry]| {
        entries.iter().any(|entry| matches!(entry.key, Some(TaskKey::Status | TaskKey::Priority | TaskKey::Tags)))
    };

    let is_tick_heading = heading.text.starts_with(id.as_str()) && !title.is_empty();
    let is_native_heading = is_tick_heading && heading.level >= 3 && separator == Some('·');
    let prose_end = heading.fence.as_ref().map_or(end, |(fence, _)| fence.outer_span.start);
    let prose_entries = entries::parse_entries(source, heading.span.end..prose_end, EntrySyntax::Prose);
    let fenced_entries = heading.fence.as_ref().and_then(|(fence, language)| {
        let is_yaml = ["yaml", "yml", ""].iter().any(|name| language.eq_ignore_ascii_case(name));
        let entries = entries::parse_entries(source, fence.inner_span.clone(), EntrySyntax::Yaml);
        let is_native = is_native_heading && *language == "yaml";
        let has_task_keys = if describes_task(&entries) {
            is_native || !describes_task(&prose_entries)
        } else {
            is_native && !describes_task(&prose_entries)
        };
        (is_yaml && has_task_keys).then(|| (fence.clone(), entries, is_native))
    });
    let (fence, entries, syntax) = match fenced_entries {
        Some((fence, entries, is_native)) => {
            (Some(fence), entries, if is_native { TaskSyntax::Native } else { TaskSyntax::Lookalike })
        }
        None if is_tick_heading && heading.level == 2 && separator.is_some() => {
            (None, prose_entries, TaskSyntax::Prose)
        }
        None => (None, prose_entries, TaskSyntax::Lookalike),
    };

    let title_end = heading.text_start + heading.text.len();
    let title_start = title_end - title.len();
    let marker = fence.is_none().then(|| find_status_marker(title)).flatten();
    let marker = marker.map(|(status, span)| (status, title_start + span.start..title_start + span.end));
    let closing_marker = marker.as_ref().map(|(_, span)| span).filter(|span| span.end == title_end);
    if !(is_native_heading || marker.is_some() || describes_task(&entries) || id.prefix() == header.prefix) {
        return None;
    }
    let mut block = TaskBlock {
        id,
        syntax,
        line: heading.line,
        level: heading.level,
        title: title_start..closing_marker.map_or(title_end, |span| span.start),
        marker,
        body_span: heading.span.end..end,
        fence,
        entries,
    };
    if let Some(declared_id) = block.get_text(TaskKey::Id).and_then(|id| TaskId::parse(&id)) {
        block.id = declared_id;
    }
    Some(block)
}

/// Finds an emoji and a status in `title`. Returns the status and their byte range, including the preceding space.
fn find_status_marker(title: &str) -> Option<(TaskStatus, Range<usize>)> {
    title.match_indices(['✅', '🔲', '🔄', '⏸', '🔍', '📋', '🔁']).take(4).find_map(|(offset, _)| {
        let word_ends = title[offset..].match_indices(' ').map(|(end, _)| offset + end).take(3);
        let (status, end) = word_ends
            .chain([title.len()])
            .find_map(|end| Some((TaskStatus::parse_lenient(&title[offset..end])?, end)))?;
        Some((status, title[..offset].trim_end().len()..end))
    })
}
