//! The table under `## Agents`.

use std::ops::Range;

use serde::Serialize;

use super::edit_buffer::EditBuffer;
use super::parser::Outline;
use super::{AgentName, Label, TaskId, values};
use crate::document::lines::{self, Line, LineKind};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct AgentRecord {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub roles: Vec<String>,
    pub status: String,
    pub working_on: Option<String>,
    pub last_active: String,
    pub trust_level: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AgentKind {
    #[default]
    Human,
    Bot,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AgentState {
    Working,
    #[default]
    Idle,
    Offline,
}

impl AgentState {
    fn as_str(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::Idle => "idle",
            Self::Offline => "offline",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct NewAgent {
    pub kind: AgentKind,
    /// The agent's roles. If empty, the role is `developer`.
    pub roles: Vec<Label>,
    pub state: AgentState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Column {
    Name,
    Kind,
    Roles,
    Status,
    WorkingOn,
    LastActive,
    Trust,
}

const COLUMNS: [Column; 7] =
    [Column::Name, Column::Kind, Column::Roles, Column::Status, Column::WorkingOn, Column::LastActive, Column::Trust];
const TABLE_HEADER: &str = "| Agent | Type | Role | Status | Working On | Last Active | Trust Level |\n\
                    |-------|------|------|--------|------------|-------------|-------------|\n";

impl Column {
    fn from_heading(heading: &str) -> Option<Self> {
        let letters: String = heading.chars().filter(char::is_ascii_alphabetic).collect();
        Some(match letters.to_ascii_lowercase().as_str() {
            "agent" | "name" => Self::Name,
            "type" => Self::Kind,
            "role" | "roles" => Self::Roles,
            "status" => Self::Status,
            "workingon" => Self::WorkingOn,
            "lastactive" => Self::LastActive,
            "trustlevel" | "trust" => Self::Trust,
            _ => return None,
        })
    }
}

/// The byte ranges of a row's cells, without their padding.
type Row = Vec<Range<usize>>;

pub(super) struct AgentTable<'a> {
    source: &'a str,
    columns: Vec<Option<Column>>,
    rows: Vec<Row>,
    end: usize,
}

impl<'a> AgentTable<'a> {
    pub fn parse(outline: &Outline<'a>) -> Option<Self> {
        let source = outline.source;
        let section = outline.agents_span.clone()?;
        let text_lines = lines::scan_lines(&source[section.clone()]).filter(|line| line.kind == LineKind::Text);
        let is_row = |line: &Line| line.text.contains('|');
        let mut rows = text_lines.skip_while(|line| !is_row(line)).take_while(is_row);
        let split_row = |line: &Line| split_cells(section.start + line.text_start, line.text);
        let header_line = rows.next()?;
        let columns = split_row(&header_line).into_iter().map(|cell| Column::from_heading(&source[cell])).collect();
        let mut table = Self { source, columns, rows: Vec::new(), end: section.start + header_line.span.end };
        for line in rows {
            table.end = section.start + line.span.end;
            if line.text.contains(char::is_alphanumeric) {
                table.rows.push(split_row(&line));
            }
        }
        table.columns.contains(&Some(Column::Name)).then_some(table)
    }

    fn find_cell(&self, row: &Row, column: Column) -> Option<Range<usize>> {
        row.get(self.columns.iter().position(|candidate| *candidate == Some(column))?).cloned()
    }

    fn get_cell_text(&self, row: &Row, column: Column) -> String {
        self.find_cell(row, column)
            .and_then(|cell| values::parse_scalar(&self.source[cell]))
            .unwrap_or_default()
            .into_owned()
    }

    fn find_row(&self, name: &AgentName) -> Option<&Row> {
        self.rows.iter().find(|row| name.matches(&self.get_cell_text(row, Column::Name)))
    }

    pub fn has_agent(&self, name: &AgentName) -> bool {
        self.find_row(name).is_some()
    }

    pub fn list_agents(&self) -> Vec<AgentRecord> {
        let parse_row = |row| AgentRecord {
            name: self.get_cell_text(row, Column::Name),
            kind: self.get_cell_text(row, Column::Kind).to_lowercase(),
            roles: values::parse_list(&self.get_cell_text(row, Column::Roles)),
            status: self.get_cell_text(row, Column::Status).to_lowercase(),
            working_on: Some(self.get_cell_text(row, Column::WorkingOn)).filter(|text| !text.is_empty()),
            last_active: self.get_cell_text(row, Column::LastActive),
            trust_level: self.get_cell_text(row, Column::Trust).to_lowercase(),
        };
        self.rows.iter().map(parse_row).collect()
    }
}

fn split_cells(start: usize, line: &str) -> Row {
    let line = line.trim_end();
    let separators =
        line.match_indices('|').map(|(offset, _)| offset).filter(|offset| !line[..*offset].ends_with('\\'));
    let mut cells = Row::new();
    let mut from = 0;
    for to in separators.chain((!line.ends_with('|')).then_some(line.len())) {
        let cell = &line[from..to];
        if from > 0 || !cell.trim().is_empty() {
            let cell_start = start + to - cell.trim_start().len();
            cells.push(cell_start..cell_start + cell.trim().len());
        }
        from = to + 1;
    }
    cells
}

impl EditBuffer<'_> {
    /// Marks the agent as working on `task`, or as idle for `None`.
    pub(super) fn set_current_task(&mut self, name: &AgentName, task: Option<&TaskId>) {
        let (state, text) = task.map_or((AgentState::Idle, "-"), |id| (AgentState::Working, id.as_str()));
        self.set_agent_cells(name, &[(Column::Status, state.as_str()), (Column::WorkingOn, text)]);
    }

    pub(super) fn set_last_active(&mut self, name: &AgentName) {
        self.set_agent_cells(name, &[(Column::LastActive, self.now)]);
    }

    /// Sets `cells` in the row of the agent `name`. Does nothing if there is no such row, and skips missing columns.
    fn set_agent_cells(&mut self, name: &AgentName, cells: &[(Column, &str)]) {
        let Some(table) = AgentTable::parse(self.outline) else { return };
        let Some(row) = table.find_row(name) else { return };
        for (column, text) in cells {
            if let Some(span) = table.find_cell(row, *column) {
                self.replace(span, *text);
            }
        }
    }

    pub(super) fn add_agent(&mut self, name: &AgentName, new_agent: &NewAgent) {
        let roles: Vec<&str> = new_agent.roles.iter().map(Label::as_str).collect();
        let roles = if roles.is_empty() { "developer".to_owned() } else { roles.join(", ") };
        let now = self.now;
        let get_cell = |column: &Option<Column>| match column {
            Some(Column::Name) => name.as_str(),
            Some(Column::Kind) if new_agent.kind == AgentKind::Bot => "bot",
            Some(Column::Kind) => "human",
            Some(Column::Roles) => &roles,
            Some(Column::Status) => new_agent.state.as_str(),
            Some(Column::LastActive) => now,
            Some(Column::Trust) => "trusted",
            Some(Column::WorkingOn) | None => "-",
        };
        let format_row = |columns: &[Option<Column>]| {
            format!("| {} |\n", columns.iter().map(get_cell).collect::<Vec<_>>().join(" | "))
        };
        let outline = self.outline;
        let new_table = format!("{TABLE_HEADER}{}", format_row(&COLUMNS.map(Some)));
        match (AgentTable::parse(outline), &outline.agents_span) {
            (Some(table), _) => self.insert_lines(table.end, format_row(&table.columns)),
            (None, Some(section)) => self.insert_paragraph(section.start, &new_table),
            (None, None) => {
                let first_task = outline
                    .blocks
                    .first()
                    .map(|block| outline.source[..block.title.start].rfind('\n').map_or(0, |offset| offset + 1));
                let tasks_start = outline.tasks_span.as_ref().map(|section| section.start).or(first_task);
                self.insert_paragraph(
                    tasks_start.unwrap_or(outline.source.len()),
                    &format!("## Agents\n\n{new_table}\n---\n"),
                );
            }
        }
    }
}
