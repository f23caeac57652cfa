//! Writes a new fact or spike.

use std::path::Path;

use jiff::civil::Date;

use super::note::{self, SPIKE_SECTIONS};
use super::{Confidence, KnowledgeStore, Note, NoteKind};
use crate::document::fact_id::{FactId, parse_leading_number};
use crate::document::front_matter::format_inline_list;
use crate::document::yaml::quote_scalar;
use crate::document::{encoding, fields, lines, slug};
use crate::error::{Error, Result};
use crate::text::SingleLine;

const SLUG_WORDS: usize = 5;

#[derive(Clone, Debug)]
pub struct NewFact {
    pub title: SingleLine,
    /// The fact's statement. Defaults to `title`.
    pub statement: Option<String>,
    pub evidence: Option<String>,
    pub is_validated: bool,
    pub tags: Vec<SingleLine>,
    pub depends_on: Vec<FactId>,
    pub cards: Vec<SingleLine>,
    pub commits: Vec<SingleLine>,
    pub spikes: Vec<Note>,
}

#[derive(Clone, Debug)]
pub struct NewSpike {
    pub title: SingleLine,
    pub question: Option<SingleLine>,
    /// The text of the spike's first section. It may also contain the later sections, with their headings.
    pub answer: Option<String>,
    pub cards: Vec<SingleLine>,
}

impl KnowledgeStore {
    pub fn add_fact(&self, fact: &NewFact, today: Date) -> Result<Note> {
        let mut depends_on = String::new();
        for id in &fact.depends_on {
            let dependency = self.find_note(&id.to_string(), Path::new(""))?;
            if dependency.is_invalidated() {
                return Err(Error::refused(format!("{id} is invalidated, so a new fact cannot depend on it"))
                    .with_hint(format!("`git internos knowledge show {id}` prints the reason")));
            }
            depends_on.push_str(&format!("- {id}\n"));
        }
        let spikes = fact.spikes.iter().map(|spike| ("spike", spike.path.display().to_string()));
        let cards = fact.cards.iter().map(|card| ("card", card.to_string()));
        let refs = spikes.chain(cards).chain(fact.commits.iter().map(|commit| ("commit", commit.to_string())));
        let refs: String = refs.map(|(key, value)| format!("\n  - {key}: {}", quote_scalar(&value))).collect();
        let (confidence, confirmed_date) = match fact.is_validated {
            true => (Confidence::Validated, format!(" {today}")),
            false => (Confidence::Asserted, String::new()),
        };
        let front_matter_text = format!(
            "title: {}\nconfidence: {}\ncreated: {today}\nconfirmed:{confirmed_date}\ntags: {}\nrefs:{}\n",
            quote_scalar(fact.title.as_str()),
            confidence.as_str(),
            format_inline_list(fact.tags.iter().map(SingleLine::as_str).filter(|tag| !tag.is_empty())),
            if refs.is_empty() { " []" } else { &refs },
        );
        let statement = fact.statement.as_deref().unwrap_or(fact.title.as_str());
        let texts = [statement, fact.evidence.as_deref().unwrap_or_default(), &depends_on];
        let body: String =
            note::FACT_SECTIONS.iter().zip(texts).map(|(title, text)| render_section(title, text)).collect();
        self.write_note(NoteKind::Fact, &fact.title, |number| {
            format!("---\nid: {}\n{front_matter_text}---\n{body}", FactId(number))
        })
    }

    pub fn add_spike(&self, spike: &NewSpike, today: Date) -> Result<Note> {
        let question = fields::escape_value(spike.question.as_ref().unwrap_or(&spike.title).as_str());
        let cards: Vec<&str> = spike.cards.iter().map(SingleLine::as_str).collect();
        let card = format!("**Card:** {}", fields::escape_value(&cards.join(", ")));
        let title = fields::escape_value(spike.title.as_str());
        let mut text =
            format!("# {title}\n\n**Central question:** {question}\n**Date:** {today}\n{}\n", card.trim_end());
        let answer = &*encoding::decode_text(spike.answer.as_deref().unwrap_or_default());
        let answer_headings: Vec<&str> =
            lines::scan_lines(answer).filter_map(|line| Some(line.parse_heading()?.1)).collect();
        let is_missing = |title: &&str| !answer_headings.iter().any(|heading| heading.eq_ignore_ascii_case(title));
        let [first_title, other_titles @ ..] = SPIKE_SECTIONS;
        text.push_str(&if is_missing(&first_title) {
            render_section(first_title, answer)
        } else {
            format!("\n{}\n", answer.trim_end())
        });
        text.extend(other_titles.into_iter().filter(is_missing).map(|title| render_section(title, "")));
        self.write_note(NoteKind::Spike, &spike.title, |_| text)
    }

    /// Writes the note under the directory's lock. Its number is one more than the highest existing number of `kind`.
    fn write_note(&self, kind: NoteKind, title: &SingleLine, text: impl FnOnce(u64) -> String) -> Result<Note> {
        if title.as_str().is_empty() {
            return Err(
                Error::usage("the title is empty").with_hint("pass the fact's claim or the spike's subject as TITLE")
            );
        }
        let dir = self.get_dir(kind)?;
        let _lock = dir.lock()?;
        let parse_number = |name: &String| match kind {
            NoteKind::Fact => FactId::from_file_name(name).map(|id| id.0),
            NoteKind::Spike => parse_leading_number(name),
        };
        let number = self.list_file_names(kind)?.iter().filter_map(parse_number).max().unwrap_or(0) + 1;
        let prefix = if kind == NoteKind::Fact { FactId(number).to_string() } else { format!("{number:03}") };
        let slug = slug::create_short_slug(title.as_str(), SLUG_WORDS);
        let name = format!("{prefix}-{}.md", if slug.is_empty() { "untitled" } else { &slug });
        let text = text(number);
        if text.len() > note::MAX_BYTES {
            return Err(note::create_size_error());
        }
        let note = Note::parse(kind, self.get_note_path(kind, &name), &text)?;
        if !dir.write_new(&name, text)? {
            return Err(Error::refused(format!("{} already exists", note.path.display()))
                .with_hint("move it, then run the command again"));
        }
        Ok(note)
    }
}

fn render_section(title: &str, text: &str) -> String {
    match encoding::decode_text(text).trim_end() {
        "" => format!("\n## {title}\n"),
        text => format!("\n## {title}\n\n{text}\n"),
    }
}
