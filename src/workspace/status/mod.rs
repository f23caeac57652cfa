//! The five fields of STATUS.md. Every command that reads or edits them uses [`StatusDocument`].

pub mod dates;
mod edit;
pub mod keys;
mod labels;
pub mod outline;
mod scan;
mod value;

use serde::Serialize;

pub use self::edit::{StatusEdit, StatusUpdate, format_field_line};
use self::keys::LabelMatch;
pub use self::keys::StatusKey;
use self::outline::{Outline, SectionRelevance};
use self::value::ValueSyntax;
pub use self::value::{StatusValue, is_finished_item};

/// The template's line that keeps prettier from joining the fields below it into one paragraph.
pub const PRETTIER_IGNORE_LINE: &str = "<!-- prettier-ignore -->\n";

/// The part of the file that contains a value, in order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum ValueScope {
    /// A dated entry, outside a history section, that is not older than the date in `Updated:`.
    RecentEntry(usize),
    Undated,
    Entry(usize),
    History,
    /// A section whose values are never current.
    Inactive,
}

pub struct StatusDocument<'a> {
    pub outline: Outline<'a>,
    /// Every occurrence of a field, in the order of the file.
    pub values: Vec<StatusValue<'a>>,
    /// For each key, the index in `values` of its current value.
    current_indexes: [Option<usize>; 5],
}

impl<'a> StatusDocument<'a> {
    pub fn parse(status: &'a str) -> Self {
        let outline = Outline::parse(status);
        let values = scan::scan_values(&outline);
        let mut document = Self { outline, values, current_indexes: [None; 5] };
        document.current_indexes[StatusKey::Updated as usize] = document.select_value(StatusKey::Updated, None);
        let has_entries = document.outline.headings.iter().any(|heading| heading.is_dated);
        let updated_text = has_entries.then(|| document.parse_text(StatusKey::Updated)).flatten();
        let updated_day = updated_text.and_then(|text| dates::parse_day(&text));
        document.current_indexes = StatusKey::ALL.map(|key| document.select_value(key, updated_day));
        document
    }

    fn select_value(&self, key: StatusKey, updated_day: Option<dates::Day>) -> Option<usize> {
        let candidates = self.values.iter().enumerate().filter(|(_, value)| value.key == key);
        let ranked_candidates = candidates.filter_map(|(index, value)| {
            let (scope, is_related) = (self.get_scope(value, updated_day), value.label_match == LabelMatch::Related);
            let is_section = matches!(value.syntax, ValueSyntax::Section);
            let is_empty = is_section && value.spans.is_empty();
            (scope < ValueScope::History || scope == ValueScope::History && !is_related).then_some((
                is_empty,
                is_related,
                scope,
                is_section && !is_related,
                value.label_match,
                index,
            ))
        });
        ranked_candidates.min().map(|(.., index)| index)
    }

    fn get_scope(&self, value: &StatusValue, updated_day: Option<dates::Day>) -> ValueScope {
        let Some(heading) = self.outline.find_heading(value.line_indexes.start) else { return ValueScope::Undated };
        let is_recent = |day| updated_day.is_some_and(|updated_day| updated_day <= day) && !dates::is_future_day(day);
        // The date of the file is often its last line, under any heading.
        let is_state = value.key != StatusKey::Updated;
        match heading.entry_age {
            _ if heading.relevance == SectionRelevance::Inactive && is_state => ValueScope::Inactive,
            _ if heading.relevance != SectionRelevance::Normal => ValueScope::History,
            None if is_state && heading.is_history && keys::contains_any_word(heading.text, "history historical") => {
                ValueScope::Inactive
            }
            Some(age) if !heading.is_history && age.day.is_some_and(is_recent) => ValueScope::RecentEntry(age.rank),
            Some(age) => ValueScope::Entry(age.rank),
            None if heading.is_history => ValueScope::History,
            None => ValueScope::Undated,
        }
    }

    /// The current value of `key`.
    pub fn get_value(&self, key: StatusKey) -> Option<&StatusValue<'a>> {
        self.current_indexes[key as usize].map(|index| &self.values[index])
    }

    /// The text of the current value of `key`, unless it is empty.
    pub fn parse_text(&self, key: StatusKey) -> Option<String> {
        Some(self.get_value(key)?.parse_text(&self.outline)).filter(|text| !text.is_empty())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct StatusFields {
    pub phase: Option<String>,
    pub next: Option<String>,
    pub owner: Option<String>,
    pub blockers: Option<String>,
    pub updated: Option<String>,
}

impl StatusFields {
    pub fn parse(status: &str) -> Self {
        let [phase, next, owner, blockers, updated] = parse_texts(status);
        Self { phase, next, owner, blockers, updated }
    }
}

/// The current value of each of [`StatusKey::ALL`].
pub fn parse_texts(status: &str) -> [Option<String>; 5] {
    let document = StatusDocument::parse(status);
    StatusKey::ALL.map(|key| document.parse_text(key))
}
