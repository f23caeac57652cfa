//! The public representation of a task. The JSON uses tick's keys.

use serde::Serialize;
use serde_json::Value as Json;

use super::entries::{TaskKey, iterate_lines};
use super::parser::{TaskBlock, TaskSyntax};
use super::{Priority, TaskId, TaskStatus, values};

/// The fields needed for listings and transitions, which are read without the YAML parser.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Task {
    pub id: TaskId,
    pub title: String,
    pub status: TaskStatus,
    pub priority: Priority,
    pub assigned_to: Option<String>,
    pub claimed_by: Option<String>,
    pub tags: Vec<String>,
    pub depends_on: Vec<TaskId>,
    pub blocks: Vec<TaskId>,
    /// The line number of the task's heading.
    #[serde(skip)]
    pub line: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct TaskDetail {
    #[serde(flatten)]
    pub task: Task,
    /// The task's dependencies that are not done.
    pub waiting_on: Vec<TaskId>,
    pub created_by: Option<String>,
    pub created_at: Option<String>,
    pub updated_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_date: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_hours: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actual_hours: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail_file: Option<String>,
    pub description: String,
    /// The history entries, with all of their keys. Text that is not a YAML list becomes one string.
    pub history: Vec<Json>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deliverables: Vec<Json>,
}

impl Task {
    pub(super) fn from_block(source: &str, block: &TaskBlock) -> Self {
        let get_string = |key| block.get_text(key).map(String::from);
        let get_ids = |key| {
            let items = block.get_list(key);
            items.iter().flat_map(|item| item.split(|c| !TaskId::is_id_char(c))).filter_map(TaskId::parse).collect()
        };
        let title = match &source[block.title.clone()] {
            "" => get_string(TaskKey::Title)
                .or_else(|| Some(extract_description(source, block).lines().next()?.to_owned())),
            title => Some(values::unescape_headings(title)),
        };
        let status = parse_status(block).unwrap_or_default();
        // tick treats the owner of a prose task as having claimed it.
        let owner_is_claimant = block.syntax == TaskSyntax::Prose && block.find_entry(TaskKey::ClaimedBy).is_none();
        Self {
            id: block.id.clone(),
            title: title.unwrap_or_default(),
            status,
            priority: block
                .get_text(TaskKey::Priority)
                .and_then(|text| Priority::parse_lenient(&text))
                .unwrap_or_default(),
            assigned_to: get_string(TaskKey::AssignedTo),
            claimed_by: get_string(if owner_is_claimant { TaskKey::AssignedTo } else { TaskKey::ClaimedBy }),
            tags: block.get_list(TaskKey::Tags),
            depends_on: get_ids(TaskKey::DependsOn),
            blocks: get_ids(TaskKey::Blocks),
            line: block.line,
        }
    }

    pub fn is_open(&self) -> bool {
        self.status != TaskStatus::Done
    }

    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags.iter().any(|candidate| candidate == tag)
    }
}

/// Returns `None` if the status is not recognized.
pub(super) fn parse_status(block: &TaskBlock) -> Option<TaskStatus> {
    let parse_status_entry =
        || block.get_text(TaskKey::Status).map_or(Some(TaskStatus::Backlog), |text| TaskStatus::parse_lenient(&text));
    block.marker.as_ref().map(|(status, _)| *status).or_else(parse_status_entry)
}

impl TaskDetail {
    pub(super) fn from_block(source: &str, block: &TaskBlock, task: Task, waiting_on: Vec<TaskId>) -> Self {
        let get_string = |key| block.get_text(key).map(String::from);
        let get_hours = |key| get_string(key).map(|text| text.parse().map_or(Json::String(text), Json::Number));
        let get_records =
            |key| match block.find_entry(key).map(|entry| (values::parse_yaml(entry.raw_value), entry.raw_value)) {
                Some((Some(Json::Array(items)), _)) => items,
                None | Some((Some(Json::Null), _)) => Vec::new(),
                Some((_, raw_value)) => vec![raw_value.trim().into()],
            };
        Self {
            task,
            waiting_on,
            created_by: get_string(TaskKey::CreatedBy),
            created_at: get_string(TaskKey::CreatedAt),
            updated_at: get_string(TaskKey::UpdatedAt),
            due_date: get_string(TaskKey::DueDate),
            estimated_hours: get_hours(TaskKey::EstimatedHours),
            actual_hours: get_hours(TaskKey::ActualHours),
            detail_file: get_string(TaskKey::DetailFile),
            description: extract_description(source, block),
            history: get_records(TaskKey::History),
            deliverables: get_records(TaskKey::Deliverables),
        }
    }
}

/// Yields the start offset and text of each line of `block` outside its fence or, without a fence, its known entries.
pub(super) fn iterate_prose_lines<'a>(source: &'a str, block: &TaskBlock) -> impl Iterator<Item = (usize, &'a str)> {
    let key_spans: Vec<_> = match &block.fence {
        Some(fence) => vec![fence.outer_span.clone()],
        None => block.entries.iter().filter(|entry| entry.key.is_some()).map(|entry| entry.span.clone()).collect(),
    };
    iterate_lines(source, block.body_span.clone()).filter(move |(start, _)| {
        key_spans.get(key_spans.partition_point(|span| span.end <= *start)).is_none_or(|span| !span.contains(start))
    })
}

pub(super) fn extract_description(source: &str, block: &TaskBlock) -> String {
    let mut text = String::new();
    for (_, line) in iterate_prose_lines(source, block).filter(|(_, line)| line.trim() != "---") {
        let quote_text = line.trim_start().strip_prefix('>').map(|rest| rest.strip_prefix(' ').unwrap_or(rest));
        let line = quote_text.unwrap_or(line).trim_end();
        if !(line.is_empty() && text.ends_with("\n\n")) {
            text.extend([line, "\n"]);
        }
    }
    values::unescape_headings(text.trim())
}
