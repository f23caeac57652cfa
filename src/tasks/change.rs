//! Adding a task, and editing a task's fields.

use super::edit_buffer::{FieldValue, HistoryEvent, format_block_quote, format_list_lines};
use super::entries::TaskKey;
use super::graph::TaskGraph;
use super::issued_ids::IssuedIds;
use super::parser::Outline;
use super::store::EditStep;
use super::task::{extract_description, parse_status};
use super::{AgentName, DueDate, Hours, Label, Priority, TASK_FILE, Task, TaskId, TaskStatus, values};
use crate::error::{Error, Result};
use crate::text::SingleLine;
use crate::workspace::Project;

#[derive(Clone, Debug)]
pub struct NewTask {
    pub title: SingleLine,
    pub description: String,
    pub priority: Priority,
    pub assigned_to: Option<AgentName>,
    pub tags: Vec<Label>,
    pub depends_on: Vec<TaskId>,
    pub blocks: Vec<TaskId>,
    pub estimated_hours: Option<Hours>,
    pub due_date: Option<DueDate>,
}

impl NewTask {
    pub fn from_title(title: SingleLine) -> Self {
        Self {
            title,
            description: String::new(),
            priority: Priority::default(),
            assigned_to: None,
            tags: Vec::new(),
            depends_on: Vec::new(),
            blocks: Vec::new(),
            estimated_hours: None,
            due_date: None,
        }
    }
}

/// The changes to a task's fields. `None` leaves a field unchanged. An empty list, an empty description or `Some(None)`
/// clears the field.
#[derive(Clone, Debug, Default)]
pub struct TaskEdit {
    pub status: Option<TaskStatus>,
    pub priority: Option<Priority>,
    pub title: Option<SingleLine>,
    pub description: Option<String>,
    pub assigned_to: Option<Option<AgentName>>,
    pub tags: Option<Vec<Label>>,
    pub depends_on: Option<Vec<TaskId>>,
    pub blocks: Option<Vec<TaskId>>,
    pub estimated_hours: Option<Option<Hours>>,
    pub actual_hours: Option<Option<Hours>>,
    pub due_date: Option<Option<DueDate>>,
    /// The note of the history entry. It replaces the default list of changes.
    pub note: Option<String>,
}

impl EditStep<'_> {
    /// Adds `new_task`, and returns the index that it will have in the edited file.
    pub(super) fn add_task(&mut self, new_task: &NewTask) -> Result<usize> {
        ensure_title(&new_task.title)?;
        let outline = self.buffer.outline;
        let id = allocate_task_id(self.project, outline)?;
        let task = Task {
            id: id.clone(),
            title: new_task.title.to_string(),
            status: TaskStatus::Backlog,
            priority: new_task.priority,
            assigned_to: new_task.assigned_to.as_ref().map(AgentName::to_string),
            claimed_by: None,
            tags: deduplicate(&new_task.tags),
            depends_on: self.resolve_ids(&new_task.depends_on, &[])?,
            blocks: self.resolve_ids(&new_task.blocks, &[])?,
            line: 0,
        };
        let text = self.format_task(&task, new_task);
        if !task.depends_on.is_empty() || !task.blocks.is_empty() {
            let tasks: Vec<Task> = self.graph.tasks.iter().cloned().chain([task]).collect();
            ensure_acyclic(tasks, self.graph.tasks.len())?;
        }
        let tasks_end = outline
            .tasks_span
            .as_ref()
            .map(|section| section.end)
            .or(outline.blocks.last().map(|last| last.body_span.end));
        self.buffer.set_next_id(&self.project.get_name(), id.number() + 1);
        self.added_count += 1;
        let Some(end) = tasks_end else {
            self.buffer.insert_paragraph(outline.source.len(), &format!("## Tasks\n\n{text}"));
            return Ok(0);
        };
        // Insert before a `---` rule that closes the section, so that the rule stays last.
        let text_before_rule = outline.source[..end].trim_end().strip_suffix("---");
        let text_before_rule = text_before_rule.filter(|prefix| prefix.ends_with('\n') && end < outline.source.len());
        self.buffer.insert_paragraph(text_before_rule.map_or(end, str::len), &text);
        Ok(outline.blocks.partition_point(|block| block.body_span.start <= end))
    }

    fn format_task(&self, task: &Task, new_task: &NewTask) -> String {
        let (id, now, agent) = (&task.id, self.buffer.now, self.agent.as_str());
        let mut text = format!(
            "### {id} · {}\n\n```yaml\nid: {id}\nstatus: {}\npriority: {}\nassigned_to: {}\nclaimed_by: null\n\
             created_by: {}\ncreated_at: {now}\nupdated_at: {now}\n",
            values::escape_headings(&task.title),
            task.status,
            task.priority,
            task.assigned_to.as_deref().map_or("null".into(), values::format_scalar),
            values::format_scalar(agent),
        );
        text.extend(new_task.due_date.map(|due_date| format!("due_date: {}\n", due_date.0)));
        let lists = [
            (TaskKey::Tags, task.tags.clone()),
            (TaskKey::DependsOn, deduplicate(&task.depends_on)),
            (TaskKey::Blocks, deduplicate(&task.blocks)),
        ];
        for (key, items) in lists.iter().filter(|(_, items)| !items.is_empty()) {
            text.extend([key.as_str(), ":\n", &format_list_lines(items, "  ")]);
        }
        text.extend(new_task.estimated_hours.map(|hours| format!("estimated_hours: {}\n", hours.0)));
        let creation_event = HistoryEvent { agent, action: "created", note: None, transition: None };
        text.extend(["history:\n", &creation_event.format_block_item(now, "  "), "```\n"]);
        if !new_task.description.trim().is_empty() {
            text.extend(["\n", &format_block_quote(&new_task.description)]);
        }
        text
    }

    pub(super) fn edit_task(&mut self, index: usize, edit: &TaskEdit) -> Result<()> {
        let block = self.get_block(index)?;
        let old_task = self.graph.tasks[index].clone();
        let mut new_task = old_task.clone();
        if let Some(ids) = &edit.depends_on {
            new_task.depends_on = self.resolve_ids(ids, &old_task.depends_on)?;
        }
        if let Some(ids) = &edit.blocks {
            new_task.blocks = self.resolve_ids(ids, &old_task.blocks)?;
        }
        let has_additions = |new_ids: &[TaskId], old_ids: &[TaskId]| new_ids.iter().any(|id| !old_ids.contains(id));
        if has_additions(&new_task.depends_on, &old_task.depends_on)
            || has_additions(&new_task.blocks, &old_task.blocks)
        {
            let mut tasks = self.graph.tasks.clone();
            tasks[index] = new_task.clone();
            ensure_acyclic(tasks, index)?;
        }

        let to_literal = |text: Option<String>| text.map_or(FieldValue::Absent, FieldValue::Literal);
        let to_list = |items: Vec<String>| if items.is_empty() { FieldValue::Absent } else { FieldValue::List(items) };
        let to_text = |text: Option<String>| text.map_or(FieldValue::Absent, FieldValue::Text);
        let to_hours = |hours: Option<Hours>| to_literal(hours.map(|hours| hours.0.to_string()));
        let get_literal = |key| to_literal(block.get_text(key).map(String::from));
        let status = parse_status(block)
            .map_or_else(|| get_literal(TaskKey::Status), |status| FieldValue::Literal(status.to_string()));
        let fields = [
            (TaskKey::Status, status, edit.status.map(|status| FieldValue::Literal(status.to_string()))),
            (
                TaskKey::Priority,
                get_literal(TaskKey::Priority),
                edit.priority.map(|priority| FieldValue::Literal(priority.to_string())),
            ),
            (
                TaskKey::AssignedTo,
                to_text(old_task.assigned_to),
                edit.assigned_to.as_ref().map(|name| to_text(name.as_ref().map(AgentName::to_string))),
            ),
            (TaskKey::Tags, to_list(old_task.tags), edit.tags.as_ref().map(|tags| to_list(deduplicate(tags)))),
            (
                TaskKey::DependsOn,
                to_list(deduplicate(&old_task.depends_on)),
                Some(to_list(deduplicate(&new_task.depends_on))),
            ),
            (TaskKey::Blocks, to_list(deduplicate(&old_task.blocks)), Some(to_list(deduplicate(&new_task.blocks)))),
            (TaskKey::EstimatedHours, get_literal(TaskKey::EstimatedHours), edit.estimated_hours.map(to_hours)),
            (TaskKey::ActualHours, get_literal(TaskKey::ActualHours), edit.actual_hours.map(to_hours)),
            (
                TaskKey::DueDate,
                get_literal(TaskKey::DueDate),
                edit.due_date.map(|due_date| to_literal(due_date.map(|due_date| due_date.0.to_string()))),
            ),
        ];
        let (mut changes, mut summary) = (Vec::new(), Vec::new());
        for (key, from, to) in fields {
            if let Some(to) = to.filter(|to| *to != from) {
                summary.push(format!(
                    "{}: {} → {}",
                    key.as_str(),
                    format_summary_value(key, &from),
                    format_summary_value(key, &to)
                ));
                changes.push((key, to));
            }
        }
        if let Some(title) = edit.title.as_ref().filter(|title| title.as_str() != old_task.title) {
            ensure_title(title)?;
            summary.push(format!("title: \"{}\" → \"{title}\"", old_task.title));
            match block.find_entry(TaskKey::Title).filter(|_| block.title.is_empty()) {
                Some(_) => changes.push((TaskKey::Title, FieldValue::Text(title.to_string()))),
                None => self.buffer.set_title(block, title.as_str()),
            }
        }
        let description = edit
            .description
            .as_ref()
            .filter(|text| text.trim() != extract_description(self.buffer.outline.source, block));
        summary.extend(description.map(|_| "description updated".to_owned()));
        if summary.is_empty() && edit.note.is_none() {
            return Ok(());
        }
        let note = edit.note.clone().unwrap_or_else(|| summary.join("; "));
        self.buffer.update_task(
            block,
            changes,
            &HistoryEvent { agent: self.agent.as_str(), action: "edited", note: Some(&note), transition: None },
        );
        if let Some(text) = description {
            self.buffer.set_description(block, text);
        }
        self.buffer.set_last_active(self.agent);
        Ok(())
    }

    /// Returns `ids` as they are written in TICK.md. `existing_ids` are not looked up, since their tasks may have been
    /// archived.
    fn resolve_ids(&self, ids: &[TaskId], existing_ids: &[TaskId]) -> Result<Vec<TaskId>> {
        let resolve_id = |id: &TaskId| match existing_ids.iter().find(|existing_id| *existing_id == id) {
            Some(existing_id) => Ok(existing_id.clone()),
            None => Ok(self.graph.tasks[self.graph.find_unique_index(id)?].id.clone()),
        };
        ids.iter().map(resolve_id).collect()
    }
}

fn allocate_task_id(project: &Project, outline: &Outline) -> Result<TaskId> {
    let prefix = &outline.header.prefix;
    let min_unused_number =
        IssuedIds::find(project, prefix)?.map_or(Ok(1), |issued_ids| issued_ids.get_next_number())?;
    let text = format!("{prefix}-{:03}", outline.compute_next_number()?.max(min_unused_number));
    TaskId::parse(&text).ok_or_else(|| {
        Error::failed(format!("the id_prefix and next_id of {TASK_FILE} produce the invalid task id `{text}`"))
            .with_hint("use a prefix of letters, such as TASK, and a number of up to 15 digits")
    })
}

fn ensure_title(title: &SingleLine) -> Result<()> {
    if title.as_str().is_empty() {
        Err(Error::usage("the title is empty").with_hint("pass a title that describes the task"))
    } else {
        Ok(())
    }
}

fn ensure_acyclic(tasks: Vec<Task>, index: usize) -> Result<()> {
    let graph = TaskGraph::new(tasks);
    let Some(cycle) = graph.find_cycle(index) else { return Ok(()) };
    let chain: Vec<&str> = cycle.iter().map(|id| id.as_str()).collect();
    Err(Error::refused(format!("the dependencies would form a cycle: {}", chain.join(" → ")))
        .with_hint("remove one of these dependencies"))
}

fn deduplicate(items: &[impl ToString]) -> Vec<String> {
    let mut seen_items = std::collections::HashSet::new();
    items.iter().map(ToString::to_string).filter(|item| seen_items.insert(item.clone())).collect()
}

fn format_summary_value(key: TaskKey, value: &FieldValue) -> String {
    match value {
        FieldValue::Absent if matches!(key, TaskKey::Tags | TaskKey::DependsOn | TaskKey::Blocks) => "[]".into(),
        FieldValue::Absent => "none".into(),
        FieldValue::Literal(text) | FieldValue::Text(text) => text.clone(),
        FieldValue::List(items) => format!("[{}]", items.join(", ")),
    }
}
