//! Reading cards.

use std::borrow::Cow;
use std::path::PathBuf;

use serde::Serialize;
use serde::ser::SerializeMap;
use serde_json::Value;

use super::checklist::ListItem;
use super::store::{self, ARCHIVE_DIR, CardStore, Listing};
use super::{CardId, CardRef, CardStatus};
use crate::document::front_matter::FrontMatter;
use crate::document::lines::{self, LineKind};
use crate::document::sections;
use crate::error::{Error, Result};
use crate::text::is_same_tag;
use crate::text::{format_truncated_list, quote_for_shell};

pub(super) const OBJECTIVE_HEADING: &str = "Objective";
pub(super) const CONTEXT_HEADING: &str = "Context";
pub(super) const TASKS_HEADING: &str = "Tasks";

const LIST_KEYS: [&str; 4] = ["tags", "sessions", "spikes", "facts"];

#[derive(Clone, Debug)]
pub struct Card {
    pub path: PathBuf,
    pub text: String,
    pub(super) file_name: String,
    pub(super) front_matter: FrontMatter,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CardTask {
    pub text: String,
    #[serde(rename = "done")]
    pub is_done: bool,
}

/// The entries of a card's front matter, followed by the card's `path`.
#[derive(Clone, Debug)]
pub struct CardSummary(Vec<(Cow<'static, str>, Value)>);

impl CardSummary {
    pub fn get_text(&self, key: &str) -> &str {
        self.get_value(key).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn get_list(&self, key: &str) -> Vec<&str> {
        self.get_value(key).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).collect()
    }

    fn get_value(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|(name, _)| **name == *key).map(|(_, value)| value)
    }
}

impl Serialize for CardSummary {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.0.len()))?;
        self.0.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        map.end()
    }
}

impl Card {
    pub(super) fn parse(store: &CardStore, file_name: &str, text: String) -> Result<Self> {
        let path = store.cards.path().join(file_name);
        let front_matter = store::require_front_matter(&path, &text, "`id:`, `title:` and `status:`")?;
        Ok(Self { path, text, file_name: file_name.to_owned(), front_matter })
    }

    /// Returns the number in the card's file name, by which commands look up the card.
    pub fn get_id(&self) -> String {
        CardId::from_file_name(&self.file_name).map_or_else(|| self.get_file_stem().to_owned(), |id| id.to_string())
    }

    pub fn get_file_stem(&self) -> &str {
        store::get_file_stem(&self.file_name)
    }

    pub fn get_title(&self) -> &str {
        self.front_matter.get_text("title").unwrap_or(self.get_file_stem())
    }

    /// Returns `None` if `status` is missing or is not a valid [`CardStatus`].
    pub fn get_status(&self) -> Option<CardStatus> {
        self.front_matter.get_text("status")?.parse().ok()
    }

    pub fn get_repo(&self) -> Option<&str> {
        self.front_matter.get_text("repo")
    }

    pub fn get_tags(&self) -> Vec<&str> {
        self.get_list("tags")
    }

    /// Returns the list at `key`, in YAML block or flow style. `tags` and `facts` may also be written as `a, b`.
    pub(super) fn get_list(&self, key: &str) -> Vec<&str> {
        match self.front_matter.get_text(key).filter(|_| matches!(key, "tags" | "facts")) {
            Some(line) => line.split([',', ';']).map(str::trim).filter(|item| !item.is_empty()).collect(),
            None => self.front_matter.get_list(key),
        }
    }

    pub fn get_objective(&self) -> String {
        self.get_section_text(OBJECTIVE_HEADING)
    }

    pub fn get_context(&self) -> String {
        self.get_section_text(CONTEXT_HEADING)
    }

    pub fn get_focus(&self) -> String {
        self.get_section_text(super::focus::FOCUS_HEADING)
    }

    fn get_section_text(&self, title: &str) -> String {
        sections::find_section(&self.text, title)
            .map_or_default(|section| sections::extract_visible_text(&self.text[section.body]))
    }

    pub fn list_tasks(&self) -> Vec<CardTask> {
        parse_task_items(&self.text)
            .into_iter()
            .map(|item| CardTask { text: item.text, is_done: item.is_done })
            .collect()
    }

    /// Returns the card's open tasks, which become the tasks of a new session. Fails if there are none.
    pub fn require_open_tasks(&self) -> Result<Vec<String>> {
        let tasks = self.list_tasks();
        let problem = if tasks.is_empty() { "no `- [ ]` task under `## Tasks`" } else { "no open task" };
        let open_tasks: Vec<String> = tasks.into_iter().filter(|task| !task.is_done).map(|task| task.text).collect();
        if open_tasks.is_empty() {
            return Err(Error::failed(format!("card {} has {problem}", self.get_id())).with_hint(format!(
                "add one with `git internos card set {} --task TEXT`, or edit {}",
                quote_for_shell(self.get_id()),
                self.path.display()
            )));
        }
        Ok(open_tasks)
    }

    pub fn into_summary(self) -> CardSummary {
        let status =
            self.get_status().map(CardStatus::as_str).or(self.front_matter.get_text("status")).unwrap_or_default();
        let mut values: Vec<(Cow<str>, Value)> = Vec::with_capacity(11);
        values.extend([("id".into(), self.get_id().into()), ("title".into(), self.get_title().into())]);
        values.push(("status".into(), status.into()));
        let is_string_list =
            |key| matches!(self.front_matter.get(key), Some(Value::Array(items)) if items.iter().all(Value::is_string));
        let mut normalized_lists =
            LIST_KEYS.map(|key| (key, (!is_string_list(key)).then(|| Value::from(self.get_list(key)))));
        for (key, value) in self.front_matter.into_map() {
            let normalized_list =
                normalized_lists.iter_mut().find(|(list_key, _)| *list_key == key).and_then(|(_, list)| list.take());
            if !matches!(key.as_str(), "id" | "title" | "status" | "path") {
                let standard_key =
                    LIST_KEYS.into_iter().chain(["repo", "created", "updated"]).find(|candidate| *candidate == key);
                let key = standard_key.map_or(Cow::Owned(key), Cow::Borrowed);
                values.push((key, normalized_list.unwrap_or(if value.is_null() { "".into() } else { value })));
            }
        }
        values.extend(normalized_lists.into_iter().filter_map(|(key, list)| Some((key.into(), list?))));
        values.push(("path".into(), self.path.to_string_lossy().into()));
        CardSummary(values)
    }
}

/// Returns every checkbox item under `## Tasks`, including nested items.
pub(super) fn parse_task_items(card: &str) -> Vec<ListItem> {
    let Some(section) = sections::find_section(card, TASKS_HEADING) else { return Vec::new() };
    let mut items: Vec<ListItem> = Vec::new();
    let body = lines::scan_lines(card).skip(section.line).take_while(|line| line.span.start < section.body.end);
    for line in body.filter(|line| line.kind == LineKind::Text) {
        let item = ListItem::from_line(&line);
        if item.checkbox_span.is_some() {
            items.push(item);
        } else if let Some(last_item) = items.last_mut() {
            last_item.append_continuation(&line);
        }
    }
    items.retain(|item| !item.text.is_empty());
    items
}

impl CardStore {
    /// Returns the unarchived cards that match `status` and `tag`, sorted by number.
    pub fn list_cards(&self, status: Option<CardStatus>, tag: Option<&str>) -> Result<Listing<CardSummary>> {
        let matches_filter = |card: &Card| {
            status.is_none_or(|status| card.get_status() == Some(status))
                && tag.is_none_or(|tag| card.get_tags().iter().any(|card_tag| is_same_tag(card_tag, tag)))
        };
        store::read_markdown_files(&self.cards, |name| {
            Ok(self.read_card(name)?.filter(matches_filter).map(Card::into_summary))
        })
    }

    pub fn find_card(&self, card_ref: &CardRef) -> Result<Card> {
        let candidates = self.list_card_files(card_ref.as_str())?;
        if candidates.len() > 1 {
            let stems = format_truncated_list(candidates.iter().map(|file_name| store::get_file_stem(file_name)));
            return Err(Error::refused(format!("several cards have the id {}: {stems}", card_ref.as_str()))
                .with_hint("pass the full file name of one, and renumber the others"));
        }
        let card = candidates.first().map(|file_name| self.read_card(file_name)).transpose()?.flatten();
        card.ok_or_else(|| {
            Error::failed(format!("{} has no card {}", self.cards.path().display(), card_ref.as_str()))
                .with_hint(format!("`git internos card list` lists the cards; archived cards are in {ARCHIVE_DIR}/"))
        })
    }

    /// Returns the names of the card files that match `name`: by id if `name` is a number, else by file stem.
    pub(super) fn list_card_files(&self, name: &str) -> Result<Vec<String>> {
        let mut names = store::list_markdown_files(&self.cards)?;
        match CardId::parse(name) {
            Some(id) => names.retain(|file_name| CardId::from_file_name(file_name) == Some(id)),
            None => names.retain(|file_name| store::get_file_stem(file_name) == name),
        }
        Ok(names)
    }

    pub(super) fn read_card(&self, file_name: &str) -> Result<Option<Card>> {
        self.cards.read(file_name)?.map(|text| Card::parse(self, file_name, text)).transpose()
    }
}
