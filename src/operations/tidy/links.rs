//! Keeps the links in moved text valid.

use std::collections::HashSet;

use crate::document::Dir;
use crate::document::lines::{self, Line, LineKind};
use crate::document::splice::{Splice, apply_splices};

const TARGET_PREFIXES: [&str; 5] = ["](", "href=\"", "href='", "src=\"", "src='"];

/// Returns `moved_text` with copies of the link definitions that it uses and that remain in `retained_text`.
pub(super) fn append_link_definitions(moved_text: &str, retained_text: &str) -> String {
    let lowercase_text = moved_text.to_lowercase();
    let mut undefined_labels: HashSet<&str> =
        lowercase_text.split('[').skip(1).filter_map(|rest| Some(rest.split_once(']')?.0)).collect();
    for (label, _) in lines::scan_lines(moved_text).filter_map(|line| parse_link_definition(&line)) {
        undefined_labels.remove(label.to_lowercase().as_str());
    }
    let is_needed = |line: &Line| {
        parse_link_definition(line).is_some_and(|(label, _)| undefined_labels.remove(&*label.to_lowercase()))
    };
    let copies: Vec<&str> = lines::scan_lines(retained_text).filter(is_needed).map(|line| line.text).collect();
    if copies.is_empty() {
        return moved_text.to_owned();
    }
    format!("{}\n\n{}", moved_text.trim_end_matches('\n'), copies.join("\n"))
}

/// Rewrites `moved_text` for a subdirectory of `source_dir`: prepends `../` to each link outside code whose target
/// exists. Text whose target does not exist may not be a link, such as `handlers[name](request)`.
pub(super) fn rewrite_links_for_subdirectory(moved_text: &str, source_dir: &Dir) -> String {
    let mut splices = Vec::new();
    // Prepend a line, so that the scan does not parse a leading horizontal rule as front matter.
    let text = format!(".\n{moved_text}");
    for line in lines::scan_lines(&text).filter(|line| !matches!(line.kind, LineKind::Code | LineKind::Comment)) {
        let raw_line = &text[line.text_start..line.span.end];
        let starts =
            parse_link_definition(&line).map_or_else(|| find_inline_targets(raw_line), |(_, start)| vec![start]);
        for start in starts {
            let target = raw_line[start..].trim_start_matches([' ', '\t', '<']);
            if is_relative(target)
                && let Some(range) = raw_line.substr_range(target)
                && source_dir.contains_existing_path(&parse_target_path(raw_line, range.start))
            {
                let offset = line.text_start + range.start - 2;
                splices.push(Splice::new(offset..offset, "../"));
            }
        }
    }
    apply_splices(moved_text, splices)
}

/// Returns the label of `[label]: target "title"`, and the offset of the target in `line.text`.
pub(super) fn parse_link_definition<'a>(line: &Line<'a>) -> Option<(&'a str, usize)> {
    let (label, rest) = line.text.trim_start().strip_prefix('[')?.split_once("]:")?;
    let mut words = rest.split_whitespace();
    let is_target =
        words.next()?.starts_with('<') || words.next().is_none_or(|next| next.starts_with(['"', '\'', '(']));
    let is_label = !label.starts_with('^') && !label.contains(']');
    (line.kind == LineKind::Text && is_label && is_target).then_some((label, line.text.substr_range(rest)?.start))
}

/// Returns the start offsets of the link and image targets in `line`, outside inline code.
fn find_inline_targets(line: &str) -> Vec<usize> {
    let (bytes, mut starts, mut offset) = (line.as_bytes(), Vec::new(), 0);
    let count_backticks = |offset: usize| bytes[offset..].iter().take_while(|byte| **byte == b'`').count();
    // After an unclosed run of backticks, stop searching for code spans, which keeps the running time linear.
    let mut may_close = true;
    while offset < bytes.len() {
        if let backtick_count @ 1.. = count_backticks(offset) {
            let close_offset = may_close
                .then(|| line[offset + backtick_count..].find(&line[offset..offset + backtick_count]))
                .flatten();
            may_close = close_offset.is_some();
            offset += backtick_count + close_offset.map_or(0, |close_offset| close_offset + backtick_count);
        } else if let Some(prefix) =
            TARGET_PREFIXES.iter().find(|prefix| bytes[offset..].starts_with(prefix.as_bytes()))
        {
            offset += prefix.len();
            starts.push(offset);
        } else {
            offset += if bytes[offset] == b'\\' { 2 } else { 1 };
        }
    }
    starts
}

/// Returns the path of the link target that starts at `offset` in `line`.
fn parse_target_path(line: &str, offset: usize) -> String {
    const MAX_PATH_CHARS: usize = 1024;
    let (target, is_bracketed) = (&line[offset..], line[..offset].ends_with('<'));
    let is_terminator = |c: &char| "#?>".contains(*c) || (!is_bracketed && (c.is_whitespace() || ")\"'".contains(*c)));
    target.chars().take(MAX_PATH_CHARS).take_while(|c| !is_terminator(c)).collect::<String>().replace("%20", " ")
}

fn is_relative(target: &str) -> bool {
    let after_scheme = target.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "+-".contains(c));
    target.starts_with(|c: char| !c.is_whitespace() && !"/#?~)>\"'".contains(c)) && !after_scheme.starts_with(':')
}
