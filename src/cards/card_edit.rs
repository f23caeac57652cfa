//! Creating and editing cards.

use std::path::PathBuf;

use jiff::civil::Date;

use super::card::{CONTEXT_HEADING, OBJECTIVE_HEADING, TASKS_HEADING, parse_task_items};
use super::checklist::{TextEdits, collapse_whitespace, format_open_task, normalize_task_text};
use super::store::{self, ARCHIVE_DIR, CardStore};
use super::{Card, CardId, CardRef, CardStatus, focus};
use crate::document::fact_id::FactId;
use crate::document::front_matter::{self, format_inline_list};
use crate::document::lines::{self, Line, LineKind};
use crate::document::yaml::quote_scalar;
use crate::document::{Dir, DirLock, fields, insert_lines, retry_on_conflict, sections, slug};
use crate::error::{Error, Result};
use crate::git::expand_home;
use crate::text::SingleLine;

const COUNTER_FILE: &str = ".counter";
const SECTION_HEADINGS: [&str; 4] = [OBJECTIVE_HEADING, CONTEXT_HEADING, TASKS_HEADING, focus::FOCUS_HEADING];

#[derive(Clone, Debug)]
pub struct NewCardRequest {
    pub title: SingleLine,
    pub status: CardStatus,
    pub tags: Vec<SingleLine>,
    pub objective: Option<SingleLine>,
    pub context: Option<SingleLine>,
    pub tasks: Vec<SingleLine>,
}

#[derive(Clone, Debug, Default)]
pub struct CardUpdate {
    pub title: Option<SingleLine>,
    pub status: Option<CardStatus>,
    pub tags: Option<Vec<SingleLine>>,
    pub repo: Option<SingleLine>,
    pub focus: Option<SingleLine>,
    /// `tasks`, `facts` and `spikes` are appended to the card's existing entries.
    pub tasks: Vec<SingleLine>,
    pub facts: Vec<FactId>,
    pub spikes: Vec<PathBuf>,
}

impl CardStore {
    pub fn create_card(&self, request: &NewCardRequest, today: Date) -> Result<Card> {
        require_title(&request.title)?;
        if request.status == CardStatus::Done {
            return Err(Error::usage("a new card cannot have the status done")
                .with_hint("create it, then run `git internos card set ID --status done`"));
        }
        let lock = self.root.lock()?;
        let slug = Some(slug::create_slug(request.title.as_str())).filter(|slug| !slug.is_empty());
        loop {
            let id = self.find_last_id()?.0.checked_add(1).map(CardId).ok_or_else(|| self.build_counter_error())?;
            // Write the counter first, so that a crash skips a number and never allocates one twice.
            lock.write(COUNTER_FILE, id.0.to_string())?;
            let file_name = format!("{id}-{}.md", slug.as_deref().unwrap_or("card"));
            let card = Card::parse(self, &file_name, render_new_card(id, request, today))?;
            // An editor or script that acquires no lock may have just created `file_name`.
            if self.cards.write_new(&file_name, &card.text)? {
                return Ok(card);
            }
        }
    }

    /// Returns the highest id allocated so far. The id of a manually created card may exceed the counter.
    fn find_last_id(&self) -> Result<CardId> {
        let find_highest_id = |dir: &Dir| -> Result<_> {
            Ok(store::list_markdown_files(dir)?.iter().filter_map(|name| CardId::from_file_name(name)).max())
        };
        // If the counter is missing, only the archive's file names record which ids were used.
        let allocated_id =
            self.read_counter()?.or_else(|| find_highest_id(&self.cards.resolve_child(ARCHIVE_DIR).ok()?).ok()?);
        Ok(allocated_id.max(find_highest_id(&self.cards)?).unwrap_or(CardId(0)))
    }

    fn read_counter(&self) -> Result<Option<CardId>> {
        let text = self.root.read(COUNTER_FILE)?.unwrap_or_default();
        let digits = Some(text.trim()).filter(|digits| !digits.is_empty());
        digits.map(|digits| CardId::parse(digits).ok_or_else(|| self.build_counter_error())).transpose()
    }

    fn build_counter_error(&self) -> Error {
        Error::failed(format!(
            "{} is invalid: expected the last allocated card number",
            self.root.path().join(COUNTER_FILE).display()
        ))
        .with_hint("delete it; numbering then continues from the highest card id")
    }

    /// Advances the counter so that `id` is never allocated to a later card.
    pub(super) fn reserve_id(&self, root_lock: &DirLock, id: CardId) -> Result<()> {
        if self.read_counter()? < Some(id) {
            root_lock.write(COUNTER_FILE, self.find_last_id()?.max(id).0.to_string())?;
        }
        Ok(())
    }

    pub fn update_card(&self, card_ref: &CardRef, update: &CardUpdate, today: Date) -> Result<Card> {
        update.title.as_ref().map(require_title).transpose()?;
        // Look up the card first, so that an unknown id does not create the directory.
        self.find_card(card_ref)?;
        self.edit_card(card_ref, today, |card| update.apply(card))
    }

    /// Replaces the card's text with the result of `edit`.
    pub(super) fn edit_card(
        &self,
        card_ref: &CardRef,
        today: Date,
        edit: impl Fn(&Card) -> Result<String>,
    ) -> Result<Card> {
        let lock = self.cards.lock()?;
        retry_on_conflict(|| {
            let card = self.find_card(card_ref)?;
            let text = edit(&card).map_err(|error| error.with_context(card.path.display()))?;
            self.save_card(&lock, card, text, today)
        })
    }

    /// Writes `text` with `updated` set to `today`, unless `text` equals the card's current text.
    pub(super) fn save_card(&self, lock: &DirLock, card: Card, text: String, today: Date) -> Result<Card> {
        if text == card.text {
            return Ok(card);
        }
        let saved_card =
            Card::parse(self, &card.file_name, front_matter::set_scalar(&text, "updated", &today.to_string())?)?;
        lock.replace(&saved_card.file_name, Some(&card.text), &saved_card.text)?;
        Ok(saved_card)
    }
}

fn require_title(title: &SingleLine) -> Result<()> {
    if title.as_str().is_empty() {
        return Err(Error::usage("the title is empty").with_hint("pass a short description of the card as its title"));
    }
    Ok(())
}

impl CardUpdate {
    fn apply(&self, card: &Card) -> Result<String> {
        let mut text = card.text.clone();
        let scalars = [
            ("title", self.title.as_ref().map(SingleLine::as_str)),
            ("status", self.status.map(CardStatus::as_str)),
            ("repo", self.repo.as_ref().map(SingleLine::as_str)),
        ];
        for (key, value) in scalars.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            text = front_matter::set_scalar(&text, key, value)?;
        }
        if let Some(tags) = &self.tags {
            text = front_matter::set_list(&text, "tags", &deduplicate_tags(tags))?;
        }
        let is_linked = |fact: &FactId| {
            card.get_list("facts").iter().any(|link| link.parse().is_ok_and(|linked_fact: FactId| linked_fact == *fact))
        };
        for fact in self.facts.iter().filter(|fact| !is_linked(fact)) {
            text = front_matter::add_to_list(&text, "facts", &fact.to_string())?;
        }
        let is_listed = |spike: &PathBuf| {
            card.get_list("spikes").iter().any(|link| expand_home(link).is_ok_and(|path| path == *spike))
        };
        for spike in self.spikes.iter().filter(|spike| !is_listed(spike)) {
            text = front_matter::add_to_list(&text, "spikes", &spike.to_string_lossy())?;
        }
        if !self.tasks.is_empty() {
            text = append_tasks(&text, &format_task_lines(&self.tasks))?;
        }
        match &self.focus {
            Some(line) => set_focus_line(&text, line.as_str()),
            None => Ok(text),
        }
    }
}

fn deduplicate_tags(tags: &[SingleLine]) -> Vec<&str> {
    let mut seen_tags = std::collections::HashSet::new();
    tags.iter().map(SingleLine::as_str).filter(|tag| !tag.is_empty() && seen_tags.insert(*tag)).collect()
}

fn format_task_lines(tasks: &[SingleLine]) -> String {
    tasks
        .iter()
        .filter(|task| !task.as_str().is_empty())
        .map(|task| format_open_task(&collapse_whitespace(task.as_str())))
        .collect()
}

fn render_new_card(id: CardId, request: &NewCardRequest, today: Date) -> String {
    let format_body =
        |text: &Option<SingleLine>| text.as_ref().map_or_default(|text| escape_markdown_line(text.as_str()) + "\n");
    let bodies = [
        (format_body(&request.objective), "The outcome that you want, in a sentence or two."),
        (format_body(&request.context), "What someone new to this needs to know."),
        (format_task_lines(&request.tasks), "One checkbox a line, in the order of the work."),
        (String::new(), "One line, kept by the agent."),
    ];
    let mut text = format!(
        "---\nid: \"{id}\"\ntitle: {}\nstatus: {}\ntags: {}\nrepo:\nsessions: []\nspikes: []\nfacts: []\n\
         created: {today}\nupdated: {today}\n---\n",
        quote_scalar(request.title.as_str()),
        request.status.as_str(),
        format_inline_list(deduplicate_tags(&request.tags)),
    );
    for (title, (body, placeholder)) in SECTION_HEADINGS.into_iter().zip(bodies) {
        let body = if body.trim().is_empty() { format!("<!-- {placeholder} -->\n") } else { body };
        text.push_str(&format!("\n## {title}\n\n{body}"));
    }
    text
}

/// Escapes `line` so that it cannot open a section, a code fence or a comment.
fn escape_markdown_line(line: &str) -> String {
    let line = fields::escape_value(line);
    if lines::scan_lines(&line).all(|line| line.kind == LineKind::Text) { line } else { format!("\\{line}") }
}

/// Returns `card` and its section `title`. A missing section is inserted in the order of [`SECTION_HEADINGS`].
fn ensure_section(card: &str, title: &str) -> Result<(String, sections::Section)> {
    let mut text = card.to_owned();
    if sections::find_section(card, title).is_none() {
        let next_section = SECTION_HEADINGS
            .iter()
            .skip_while(|heading| **heading != title)
            .find_map(|heading| sections::find_section(card, heading));
        text = match next_section {
            Some(next_section) => insert_lines(card, next_section.heading.start, &format!("## {title}\n\n")),
            None => insert_lines(card, card.len(), &format!("\n## {title}\n")),
        };
    }
    let section = sections::find_section(&text, title).ok_or_else(|| {
        Error::failed(format!("cannot add `## {title}`: a code fence is not closed")).with_hint("close the fence")
    })?;
    Ok((text, section))
}

/// Returns `card` with `new_lines` inserted after the last non-blank line of `section`.
fn append_to_section(card: &str, section: &sections::Section, new_lines: &str) -> String {
    let body = lines::scan_lines(card).skip(section.line).take_while(|line| line.span.start < section.body.end);
    match body.filter(|line| line.kind != LineKind::Blank).last() {
        Some(last_line) => insert_lines(card, last_line.span.end, new_lines),
        None => insert_lines(card, section.heading.end, &format!("\n{new_lines}")),
    }
}

fn append_tasks(card: &str, task_lines: &str) -> Result<String> {
    let (text, section) = ensure_section(card, TASKS_HEADING)?;
    Ok(append_to_section(&text, &section, task_lines))
}

/// Returns `card` with the first line of its Current focus, and the lines that it wraps onto, replaced by `line`.
pub(super) fn set_focus_line(card: &str, line: &str) -> Result<String> {
    let (text, section) = ensure_section(card, focus::FOCUS_HEADING)?;
    let body = lines::scan_lines(&text).skip(section.line).take_while(|line| line.span.start < section.body.end);
    let mut section_lines = body.take_while(|line| line.parse_heading().is_none());
    Ok(match section_lines.find(|line| line.kind == LineKind::Text) {
        Some(old_line) => {
            let end = find_wrapped_line_end(&text, &old_line, section_lines);
            [&text[..old_line.text_start], &escape_markdown_line(line), &text[end..]].concat()
        }
        None if sections::extract_visible_text(&text[section.body.clone()]).is_empty() => {
            append_to_section(&text, &section, &(escape_markdown_line(line) + "\n"))
        }
        None => insert_lines(&text, section.heading.end, &format!("\n{}\n", escape_markdown_line(line))),
    })
}

/// The end offset of the text that starts on `first_line` and wraps onto `next_lines`. A list item, a field, and a new
/// sentence after a task of `card` or after a short sentence are separate notes.
fn find_wrapped_line_end<'a>(card: &str, first_line: &Line<'a>, next_lines: impl Iterator<Item = Line<'a>>) -> usize {
    /// No editor or formatter wraps a line that is shorter than this.
    const MIN_WRAP_WIDTH: usize = 60;
    let (mut last_line, mut end) = (first_line.text, first_line.text_start + first_line.text.len());
    for line in next_lines.take_while(|line| line.kind == LineKind::Text && line.parse_list_item().is_none()) {
        let is_task = || {
            let focus = normalize_task_text(&card[first_line.text_start..end]);
            parse_task_items(card).iter().any(|item| normalize_task_text(&item.text) == focus)
        };
        let is_short_sentence = last_line.len() < MIN_WRAP_WIDTH && last_line.ends_with(['.', '!', '?']);
        let starts_note = line.get_indent() <= first_line.get_indent()
            && !line.text.trim_start().starts_with(char::is_lowercase)
            && (is_short_sentence || fields::parse_field_line(&line).is_some() || is_task());
        if starts_note || !card[end..line.text_start].trim().is_empty() {
            break;
        }
        (last_line, end) = (line.text, line.text_start + line.text.len());
    }
    end
}

/// Returns `card` with `[x]` in each open task for which `is_finished` returns true.
pub(super) fn check_tasks(card: &str, mut is_finished: impl FnMut(&str) -> bool) -> String {
    let mut edits = TextEdits::new(card);
    let finished_items = parse_task_items(card).into_iter().filter(|item| !item.is_done && is_finished(&item.text));
    finished_items.filter_map(|item| item.checkbox_span).for_each(|span| edits.replace(span, "x"));
    edits.apply()
}
