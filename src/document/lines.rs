//! Markdown lines with their byte offsets, so that an edit can preserve all other bytes.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    Blank,
    /// A line that contains only an HTML comment, or part of one.
    Comment,
    /// A code fence or a line inside one.
    Code,
    /// The `---` that opens or closes the front matter.
    FrontMatterDelimiter,
    FrontMatter,
    Heading(u8),
    Text,
}

#[derive(Clone, Debug)]
pub struct Line<'a> {
    /// The 1-based line number.
    pub number: usize,
    /// The byte range of the whole line, including its line ending.
    pub span: Range<usize>,
    /// The line's first segment outside comments, with its indentation and without trailing whitespace.
    pub text: &'a str,
    /// The offset of `text` in the document.
    pub text_start: usize,
    pub kind: LineKind,
}

impl<'a> Line<'a> {
    /// A heading's level and text, without `#`, emphasis or a trailing colon.
    pub fn parse_heading(&self) -> Option<(u8, &'a str)> {
        let LineKind::Heading(level) = self.kind else { return None };
        Some((level, self.text.trim_matches(['#', ' ', '\t', '\u{a0}']).trim_matches(['*', '_', ':', ' ', '\u{a0}'])))
    }

    pub fn get_indent(&self) -> usize {
        self.text.len() - self.text.trim_start().len()
    }

    /// The text after a list marker, if the line has one.
    pub fn parse_list_item(&self) -> Option<&'a str> {
        strip_list_marker(self.text.trim_start())
    }
}

pub fn strip_list_marker(text: &str) -> Option<&str> {
    let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let markers: &[char] = if after_number.len() < text.len() { &['.', ')'] } else { &['-', '*', '+', '•'] };
    let rest = after_number.strip_prefix(markers)?;
    rest.starts_with(char::is_whitespace).then(|| rest.trim_start())
}

/// As `text.split_inclusive('\n')`, with a vectorized search.
pub fn split_lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = memchr::memchr(b'\n', text.as_bytes()).map_or(text.len(), |offset| offset + 1);
        let line;
        (line, text) = text.split_at(end);
        Some(line).filter(|line| !line.is_empty())
    })
}

/// The lines of `source`, lazily.
pub fn scan_lines(source: &str) -> LineScanner<'_> {
    LineScanner {
        source,
        offset: 0,
        line_number: 0,
        front_matter: find_front_matter(source),
        fence: None,
        comment_end: 0,
        has_comment_terminator: true,
    }
}

/// The offset of the first line start at or after `offset` that is outside an HTML comment.
pub fn find_line_outside_comment(source: &str, offset: usize) -> usize {
    let mut lines = scan_lines(source);
    while (lines.offset < offset || lines.offset < lines.comment_end) && lines.next().is_some() {}
    lines.offset
}

/// The byte range of the YAML between the `---` lines at the start of `source`.
pub fn find_front_matter(source: &str) -> Option<Range<usize>> {
    let body = source.trim_start();
    let yaml_span = find_yaml_block(source, source.len() - body.len())?;
    // Two consecutive opening `---` lines count as one delimiter if keys and a closing line follow.
    let has_key = |inner_span: &Range<usize>| {
        let first_line = split_lines(&source[inner_span.clone()]).next();
        first_line.is_some_and(|line| line.starts_with(char::is_alphabetic) && line.contains(':'))
    };
    let span_after_duplicate =
        source[yaml_span.clone()].trim().is_empty().then(|| find_yaml_block(source, yaml_span.end).filter(has_key));
    span_after_duplicate.flatten().or(Some(yaml_span))
}

/// The byte range between the `---` line at `offset` and the matching closing line.
fn find_yaml_block(source: &str, offset: usize) -> Option<Range<usize>> {
    let mut lines = split_lines(&source[offset..]);
    let start = offset + lines.next().filter(|line| line.trim_end() == "---")?.len();
    let mut end = start;
    for line in lines {
        if matches!(line.trim_end(), "---" | "...") {
            return Some(start..end);
        }
        end += line.len();
    }
    None
}

#[derive(Clone)]
pub struct LineScanner<'a> {
    source: &'a str,
    offset: usize,
    line_number: usize,
    front_matter: Option<Range<usize>>,
    fence: Option<&'a str>,
    comment_end: usize,
    /// False once a search has found no later `-->`, which keeps the scan linear.
    has_comment_terminator: bool,
}

impl<'a> Iterator for LineScanner<'a> {
    type Item = Line<'a>;

    fn next(&mut self) -> Option<Line<'a>> {
        let raw_line = split_lines(&self.source[self.offset..]).next()?;
        let span = self.offset..self.offset + raw_line.len();
        self.offset = span.end;
        self.line_number += 1;
        let content_span = span.start..span.start + raw_line.trim_end().len();
        let (kind, visible_span) = match self.classify_block_line(&span, raw_line.trim()) {
            Some(kind) => (kind, content_span),
            None => match self.find_visible_span(content_span.clone()) {
                Some(visible_span) => (
                    parse_heading_level(&self.source[visible_span.clone()]).map_or(LineKind::Text, LineKind::Heading),
                    visible_span,
                ),
                None => (LineKind::Comment, content_span.start..content_span.start),
            },
        };
        Some(Line {
            number: self.line_number,
            span,
            text: self.source[visible_span.clone()].trim_end(),
            text_start: visible_span.start,
            kind,
        })
    }
}

impl<'a> LineScanner<'a> {
    /// The kind of a line in which comment syntax does not apply.
    fn classify_block_line(&mut self, span: &Range<usize>, trimmed_line: &'a str) -> Option<LineKind> {
        if let Some(front_matter_span) = &self.front_matter {
            if (span.end <= front_matter_span.start && !trimmed_line.is_empty()) || span.start == front_matter_span.end
            {
                return Some(LineKind::FrontMatterDelimiter);
            }
            if front_matter_span.contains(&span.start) && !trimmed_line.is_empty() {
                return Some(LineKind::FrontMatter);
            }
        }
        if span.start < self.comment_end {
            return None;
        }
        if let Some(fence) = self.fence {
            if trimmed_line.starts_with(fence) && trimmed_line.bytes().all(|byte| byte == fence.as_bytes()[0]) {
                self.fence = None;
            }
            return Some(LineKind::Code);
        }
        self.fence = parse_opening_fence(trimmed_line);
        if self.fence.is_some() { Some(LineKind::Code) } else { trimmed_line.is_empty().then_some(LineKind::Blank) }
    }

    fn find_visible_span(&mut self, line: Range<usize>) -> Option<Range<usize>> {
        let mut visible_span = None;
        let mut start_offset = line.start.max(self.comment_end);
        while start_offset < line.end {
            let end_offset = self.find_next_comment(start_offset..line.end).unwrap_or(line.end);
            if visible_span.is_none() && !self.source[start_offset..end_offset].trim().is_empty() {
                visible_span = Some(start_offset..end_offset);
            }
            start_offset = end_offset.max(self.comment_end);
        }
        visible_span
    }

    /// The offset of the first comment that opens in `span`, outside inline code. An unclosed comment is plain text.
    fn find_next_comment(&mut self, span: Range<usize>) -> Option<usize> {
        let text = &self.source[span.clone()];
        if !self.has_comment_terminator || !text.as_bytes().contains(&b'<') {
            return None;
        }
        let mut in_code = false;
        let (offset, _) = text.match_indices(['`', '<']).find(|(offset, mark)| {
            // An unmatched backtick does not open a code span.
            in_code ^= *mark == "`" && (in_code || text[offset + 1..].contains('`'));
            !in_code && text[*offset..].starts_with("<!--")
        })?;
        let start = span.start + offset;
        let length = self.source[start..].find("-->");
        self.has_comment_terminator = length.is_some();
        self.comment_end = start + length? + "-->".len();
        Some(start)
    }
}

fn parse_opening_fence(trimmed_line: &str) -> Option<&str> {
    let trimmed_line = strip_list_marker(trimmed_line).unwrap_or(trimmed_line);
    let mark = trimmed_line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let (fence, info) = trimmed_line.split_at(trimmed_line.len() - trimmed_line.trim_start_matches(mark).len());
    (fence.len() >= 3 && !info.contains(mark)).then_some(fence)
}

fn parse_heading_level(text: &str) -> Option<u8> {
    let text = text.trim_start_matches(' ');
    let title = text.trim_start_matches('#');
    let level = text.len() - title.len();
    ((1..=6).contains(&level) && (title.is_empty() || title.starts_with(char::is_whitespace))).then_some(level as u8)
}

/// The number of the line that opens a merge conflict. An opening marker in a code block is ignored.
pub fn find_conflict_line(source: &str) -> Option<usize> {
    memchr::memmem::find(source.as_bytes(), b"<<<<<<<")?;
    let mut lines = scan_lines(source);
    let opening_line =
        lines.find(|line| line.kind != LineKind::Code && source[line.span.clone()].starts_with("<<<<<<<"))?;
    lines.any(|line| source[line.span].starts_with(">>>>>>>")).then_some(opening_line.number)
}
