//! The parts of a Markdown document under its headings.

use std::ops::Range;

use super::lines::{self, LineKind};

#[derive(Clone, Debug)]
pub struct Section {
    pub level: u8,
    pub line: usize,
    /// The byte range of the heading's line.
    pub heading: Range<usize>,
    /// The byte range of the body, which ends at the next heading of the same or a higher level.
    pub body: Range<usize>,
}

/// The first section whose heading is `title`, at any level and in any letter case.
pub fn find_section(source: &str, title: &str) -> Option<Section> {
    find_section_by(source, |heading_text| heading_text.eq_ignore_ascii_case(title))
}

/// The first section whose heading text satisfies `matches_title`. A match nested under a matching level-1 heading
/// takes precedence, since that heading is the document's title.
pub fn find_section_by(source: &str, matches_title: impl Fn(&str) -> bool) -> Option<Section> {
    let mut result: Option<Section> = None;
    for line in lines::scan_lines(source) {
        let Some((level, heading_text)) = line.parse_heading() else { continue };
        if let Some(section) = result.as_mut().filter(|section| level <= section.level) {
            section.body.end = line.span.start;
            break;
        }
        if result.as_ref().is_none_or(|section| section.level == 1) && matches_title(heading_text) {
            result = Some(Section { level, line: line.number, body: line.span.end..source.len(), heading: line.span });
        }
    }
    result
}

/// The visible text of `source` with LF endings: without comments, repeated blank lines or headings of empty sections.
pub fn extract_visible_text(source: &str) -> String {
    let mut text = String::new();
    // The level and offset of each heading that has no content yet.
    let mut empty_headings: Vec<(u8, usize)> = Vec::new();
    for line in lines::scan_lines(source) {
        match line.kind {
            LineKind::Comment => continue,
            LineKind::Blank if text.is_empty() || text.ends_with("\n\n") => continue,
            LineKind::Blank => {}
            LineKind::Heading(level) => {
                while let Some((_, start)) = empty_headings.pop_if(|(open_level, _)| *open_level >= level) {
                    text.truncate(start);
                }
                if level > 1 {
                    empty_headings.push((level, text.len()));
                }
            }
            _ => empty_headings.clear(),
        }
        text.push_str(&strip_comments(source, &line));
        text.push('\n');
    }
    text.truncate(empty_headings.first().map_or(text.len(), |(_, start)| *start));
    text.trim_end().to_owned()
}

/// The text of `line` without comments, including the text after an inline comment.
fn strip_comments<'a>(source: &'a str, line: &lines::Line<'a>) -> std::borrow::Cow<'a, str> {
    let rest = &source[line.text_start + line.text.len()..line.span.end];
    if rest.trim().is_empty() {
        return line.text.into();
    }
    let later_segments = rest.split("<!--").filter_map(|segment| Some(segment.split_once("-->")?.1.trim_end()));
    std::iter::once(line.text).chain(later_segments).collect::<String>().into()
}
