//! A session's `## Current focus` section, which lists its tasks under Done, In progress and Next.

use std::ops::Range;

use serde::Serialize;

use super::checklist::{ListItem, TextEdits, format_open_task};
use crate::document::lines::{self, Line, LineKind};
use crate::document::{fields, insert_lines, sections};

pub(super) const FOCUS_HEADING: &str = "Current focus";

const SUBSECTION_HEADINGS: [&str; 3] = ["Done", "In progress", "Next"];
const DONE: usize = 0;
const IN_PROGRESS: usize = 1;
const NEXT: usize = 2;

/// The tasks and handoff line of a session's Current focus.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct SessionProgress {
    pub done: Vec<String>,
    pub in_progress: Option<String>,
    pub next: Vec<String>,
    pub handoff: Option<String>,
}

impl SessionProgress {
    pub fn iter_open_tasks(&self) -> impl Iterator<Item = &String> {
        self.in_progress.iter().chain(&self.next)
    }
}

#[derive(Clone, Debug, Default)]
struct Subsection {
    heading: Option<Range<usize>>,
    items: Vec<ListItem>,
    /// Lines such as `(none)`, which are removed when an item is added to the subsection.
    placeholders: Vec<Range<usize>>,
    has_notes: bool,
    /// The offset at which a new item is inserted.
    list_end: usize,
    /// The end offset of the subsection's last non-blank line.
    end: usize,
}

pub(super) struct FocusSection<'a> {
    source: &'a str,
    /// The byte range of the section, including its heading.
    span: Range<usize>,
    subsections: [Subsection; 3],
    /// The checkbox items outside the Done, In progress and Next subsections.
    ungrouped_items: Vec<ListItem>,
    handoffs: Vec<(Range<usize>, String)>,
}

/// The result of [`FocusSection::advance`].
pub(super) struct FocusUpdate {
    pub text: String,
    pub finished_task: Option<String>,
    /// Every task that was moved to Done.
    pub closed_tasks: Vec<String>,
}

impl<'a> FocusSection<'a> {
    pub fn parse(source: &'a str) -> Option<Self> {
        let mut lines = lines::scan_lines(source);
        let is_title =
            |line: &Line| line.parse_heading().is_some_and(|(_, text)| text.eq_ignore_ascii_case(FOCUS_HEADING));
        let title = lines.find(is_title)?;
        let (level, _) = title.parse_heading()?;
        let span = title.span.start..source.len();
        let mut focus =
            Self { source, span, subsections: Default::default(), ungrouped_items: Vec::new(), handoffs: Vec::new() };
        let mut bodies: [Vec<Line>; 3] = Default::default();
        let mut current_subsection: Option<(usize, u8)> = None;
        let mut is_under_heading = false;
        for line in lines {
            let depth = line.parse_heading().map(|(depth, _)| depth);
            // Users may write the Done, In progress and Next headings at the same level as the focus heading.
            let is_new = |index: &usize| focus.subsections[*index].heading.is_none();
            // Under a Markdown heading, `- Next:` is a task.
            let is_task = line.parse_list_item().is_some() && is_under_heading;
            if let Some(index) = match_subsection_heading(&line).filter(is_new).filter(|_| !is_task) {
                is_under_heading = depth.is_some();
                focus.subsections[index].heading = Some(line.span);
                current_subsection = Some((index, depth.unwrap_or(level + 1)));
            } else if depth.is_some_and(|depth| depth <= level) {
                focus.span.end = line.span.start;
                break;
            } else if depth
                .is_some_and(|depth| current_subsection.is_some_and(|(_, subsection_depth)| depth <= subsection_depth))
            {
                current_subsection = None;
            } else if let Some((index, _)) = current_subsection {
                bodies[index].push(line);
            } else if line.kind == LineKind::Text {
                focus.ungrouped_items.extend(
                    Some(ListItem::from_line(&line))
                        .filter(|item| item.checkbox_span.is_some() && !item.text.is_empty()),
                );
            }
        }
        for (index, body) in bodies.iter().enumerate() {
            focus.parse_subsection(index, body);
        }
        Some(focus)
    }

    fn parse_subsection(&mut self, index: usize, body: &[Line]) {
        let subsection = &mut self.subsections[index];
        subsection.end = subsection.heading.as_ref().map_or(0, |heading| heading.end);
        let is_list_item =
            |line: &Line| line.parse_list_item().is_some() || ListItem::from_line(line).checkbox_span.is_some();
        let is_task = |line: &Line| line.kind == LineKind::Text && parse_handoff(line).is_none();
        // Plain lines are tasks, unless the subsection also contains a list or a placeholder such as `(none)`.
        let is_list_or_placeholder = |line: &Line| is_task(line) && (is_list_item(line) || is_placeholder(line.text));
        let allows_plain_tasks = index != DONE && !body.iter().any(is_list_or_placeholder);
        for line in body.iter().filter(|line| line.kind != LineKind::Blank) {
            let previous_end = std::mem::replace(&mut subsection.end, line.span.end);
            let open_handoff = self.handoffs.last_mut().filter(|(span, _)| span.end == line.span.start);
            let open_item = subsection.items.last_mut().filter(|item| item.span.end == previous_end);
            if let Some(text) = parse_handoff(line).filter(|_| index == IN_PROGRESS) {
                self.handoffs.push((line.span.clone(), text));
            } else if let Some((span, text)) = open_handoff.filter(|_| is_task(line) && !is_list_item(line)) {
                span.end = line.span.end;
                text.extend([" ", line.text.trim()]);
            } else if let Some(item) = open_item.filter(|item| is_nested(self.source, line, item)) {
                if !item.append_continuation(line) {
                    item.span.end = line.span.end;
                }
            } else if is_task(line) {
                let item = ListItem::from_line(line);
                if is_placeholder(&item.text) && item.checkbox_span.is_none() || item.text.is_empty() {
                    subsection.placeholders.push(item.span);
                } else if allows_plain_tasks || is_list_item(line) {
                    subsection.items.push(item);
                } else {
                    subsection.has_notes = true;
                }
            }
        }
        let first_handoff = self.handoffs.first().filter(|_| index == IN_PROGRESS).map(|(span, _)| span.start);
        subsection.list_end =
            subsection.items.last().map(|item| item.span.end).or(first_handoff).unwrap_or(subsection.end);
    }

    /// Returns the section's heading and visible text, or an empty string if it has no visible text.
    pub fn render_visible_text(&self) -> String {
        sections::extract_visible_text(&self.source[self.span.clone()])
    }

    fn iter_pending_items(&self) -> impl Iterator<Item = &ListItem> {
        self.subsections[IN_PROGRESS].items.iter().chain(&self.subsections[NEXT].items)
    }

    /// Iterates over the tasks that have not been moved to Done, including checked tasks.
    pub fn iter_pending_tasks(&self) -> impl Iterator<Item = &String> {
        self.iter_pending_items().map(|item| &item.text)
    }

    pub fn compute_progress(&self) -> SessionProgress {
        let clone_text = |item: &ListItem| item.text.clone();
        let iter_open =
            |index: usize| self.subsections[index].items.iter().filter(|item| !item.is_done).map(clone_text);
        let mut started_tasks = iter_open(IN_PROGRESS);
        SessionProgress {
            done: self.subsections[DONE]
                .items
                .iter()
                .chain(self.iter_pending_items().filter(|item| item.is_done))
                .map(clone_text)
                .collect(),
            in_progress: started_tasks.next(),
            next: started_tasks
                .chain(iter_open(NEXT))
                .chain(self.ungrouped_items.iter().filter(|item| !item.is_done).map(clone_text))
                .collect(),
            handoff: self.handoffs.last().map(|(_, text)| text.clone()),
        }
    }

    /// Finishes the task in progress and starts the next. Tasks for which `is_closed` returns true also move to Done.
    /// The source must be a result of [`add_missing_headings`].
    pub fn advance(&self, mut is_closed: impl FnMut(&str) -> bool) -> FocusUpdate {
        let mut edits = TextEdits::new(self.source);
        let started_items = &self.subsections[IN_PROGRESS].items;
        // If a task in progress was checked manually, finish that one.
        let finished_item = started_items.iter().find(|item| item.is_done).or(started_items.first());
        let (mut closed_tasks, mut open_items) = (Vec::new(), Vec::new());
        for item in self.iter_pending_items() {
            let is_finished = finished_item.is_some_and(|finished_item| finished_item.span == item.span);
            if item.is_done || is_closed(&item.text) || is_finished {
                self.move_item(&mut edits, item, DONE);
                closed_tasks.push(item.text.clone());
            } else {
                open_items.push(item);
            }
        }
        let is_next = |item: &&ListItem| {
            item.span.start > started_items.last().map_or(0, |last| last.span.start)
                || item.span.start < started_items.first().map_or(0, |first| first.span.start)
        };
        let is_all_done = open_items.is_empty();
        if let Some(first) = open_items.first().copied().filter(is_next) {
            self.move_item(&mut edits, first, IN_PROGRESS);
            open_items.remove(0);
        }
        open_items.retain(is_next);
        for (subsection, is_emptied) in
            [(&self.subsections[IN_PROGRESS], is_all_done), (&self.subsections[NEXT], open_items.is_empty())]
        {
            if is_emptied && subsection.has_notes && subsection.placeholders.is_empty() {
                edits.insert_lines(subsection.list_end, "(none)\n");
            }
        }
        for (number, item) in (1..).zip(open_items) {
            let start = item.span.start + item.indent;
            let marker = self.source.get(start..item.text_start).unwrap_or_default();
            let digit_count = marker.bytes().take_while(u8::is_ascii_digit).count();
            if digit_count > 0 {
                edits.replace(start..start + digit_count, format!("{number}"));
            }
        }
        if finished_item.is_some() {
            self.handoffs.iter().for_each(|(span, _)| edits.replace(span.clone(), ""));
        }
        FocusUpdate { text: edits.apply(), finished_task: finished_item.map(|item| item.text.clone()), closed_tasks }
    }

    fn move_item(&self, edits: &mut TextEdits, item: &ListItem, subsection_index: usize) {
        let mark = if subsection_index == DONE { 'x' } else { ' ' };
        let text = self.source[item.text_start..item.span.end].trim_end_matches('\n');
        edits.replace(item.span.clone(), "");
        self.add_lines(edits, subsection_index, &format!("- [{mark}] {text}\n"));
    }

    fn add_lines(&self, edits: &mut TextEdits, index: usize, lines: &str) {
        self.subsections[index].placeholders.iter().for_each(|span| edits.replace(span.clone(), ""));
        edits.insert_lines(self.subsections[index].list_end, lines);
    }

    /// Returns the source with `tasks` appended to Next.
    pub fn append_tasks(&self, tasks: &[&str]) -> String {
        let mut edits = TextEdits::new(self.source);
        let has_number = |item: &ListItem| self.source[item.span.clone()].starts_with(|c: char| c.is_ascii_digit());
        let is_numbered = self.subsections[NEXT].items.last().is_some_and(has_number);
        let is_plain = |item: &&ListItem| item.text_start == item.span.start + item.indent;
        // Once the subsection contains a list, a plain line would no longer be parsed as a task.
        for item in self.subsections[NEXT].items.iter().filter(is_plain).filter(|_| !tasks.is_empty()) {
            edits.replace(item.text_start..item.text_start, "- [ ] ");
        }
        for task in tasks {
            let line = format_open_task(task);
            self.add_lines(&mut edits, NEXT, &if is_numbered { line.replacen('-', "1.", 1) } else { line });
        }
        edits.apply()
    }

    /// Returns the source with `handoff` as its only handoff line, at the end of In progress.
    pub fn replace_handoff(&self, handoff: &str) -> String {
        let mut edits = TextEdits::new(self.source);
        self.handoffs.iter().for_each(|(span, _)| edits.replace(span.clone(), ""));
        edits.insert_lines(self.subsections[IN_PROGRESS].end, &format!("Handoff: {}\n", fields::escape_value(handoff)));
        edits.apply()
    }
}

/// Returns `source` with the focus heading and its three subheadings added where missing. `None` if they cannot be
/// added, as after an unclosed code fence.
pub(super) fn add_missing_headings(source: &str) -> Option<String> {
    let has_all_headings =
        |focus: FocusSection| focus.subsections.iter().all(|subsection| subsection.heading.is_some());
    let mut text = source.to_owned();
    if FocusSection::parse(&text).is_some_and(has_all_headings) {
        return Some(text);
    }
    if FocusSection::parse(&text).is_none() {
        text = insert_lines(&text, text.len(), &format!("\n## {FOCUS_HEADING}\n"));
    }
    for (index, heading) in SUBSECTION_HEADINGS.iter().enumerate() {
        let focus = FocusSection::parse(&text)?;
        if focus.subsections[index].heading.is_none() {
            let next_heading = focus.subsections[index..].iter().find_map(|subsection| subsection.heading.as_ref());
            let offset = next_heading.map_or(focus.span.end, |heading| heading.start);
            let prefix = if text[..offset].trim_end_matches('\n').len() + 2 > offset { "\n" } else { "" };
            let suffix = if offset < text.len() { "\n" } else { "" };
            text = insert_lines(&text, offset, &format!("{prefix}### {heading}\n{suffix}"));
        }
    }
    has_all_headings(FocusSection::parse(&text)?).then_some(text)
}

/// Formats a new focus section, with the first of `tasks` in progress and the rest under Next.
pub(super) fn render_new_focus(tasks: &[&str]) -> String {
    let format_list = |tasks: &[&str]| tasks.iter().map(|task| format_open_task(task)).collect::<String>();
    let (first, rest) = tasks.split_at(tasks.len().min(1));
    format!(
        "## {FOCUS_HEADING}\n\n### Done\n\n### In progress\n{}\n### Next\n{}",
        format_list(first),
        format_list(rest)
    )
}

/// Returns the index of the subsection that `line` starts, either as a Markdown heading or as a line that contains only
/// the subsection's name.
fn match_subsection_heading(line: &Line) -> Option<usize> {
    let text = match line.parse_heading() {
        Some((_, text)) => text,
        None if ListItem::from_line(line).checkbox_span.is_some() => return None,
        None if line.kind == LineKind::Text && line.get_indent() == 0 && line.text.ends_with(['*', '_', ':']) => {
            line.text
        }
        None => return None,
    };
    let text = text.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase().replace(['-', '_'], " ");
    match text.as_str() {
        "done" | "completed" => Some(DONE),
        "in progress" => Some(IN_PROGRESS),
        "next" | "next steps" | "next up" | "up next" => Some(NEXT),
        _ => None,
    }
}

fn parse_handoff(line: &Line) -> Option<String> {
    let field = fields::parse_field_line(line).filter(|field| field.has_key("handoff") || field.has_key("hand_off"))?;
    Some(field.parse_value().into_owned())
}

/// Whether `line` is nested in `item`, and so moves with `item`.
fn is_nested(source: &str, line: &Line, item: &ListItem) -> bool {
    match line.kind {
        LineKind::Comment => !source[line.span.clone()].starts_with("<!--") && line.span.start == item.span.end,
        _ => line.get_indent() > item.indent + usize::from(line.parse_list_item().is_some()),
    }
}

fn is_placeholder(text: &str) -> bool {
    let normalized = text.trim_matches(|c: char| c.is_ascii_punctuation() || "—–… ".contains(c)).to_lowercase();
    !text.is_empty()
        && matches!(normalized.as_str(), "" | "none" | "none yet" | "nothing" | "nothing yet" | "empty" | "n/a")
}
