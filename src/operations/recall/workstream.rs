//! The sections that come from a workstream's files.

use super::budget::BudgetPriority;
use super::{RecallResult, RecallSection};
use crate::document::lines::{self, LineKind};
use crate::document::{Dir, sections};
use crate::error::Result;
use crate::operations::tidy;
use crate::workspace::size::{self, SizeLimit};
use crate::workspace::status::{StatusDocument, StatusKey, format_field_line};
use crate::workspace::{Project, Workstream, files};

const STATUS_LIMIT: SizeLimit = SizeLimit { max_lines: 40, max_bytes: 4096 };
const MEMORY_LINES: usize = 80;
const SESSION_LINES: usize = 3;
/// The size limit for each file of tiers 2 and 3.
const LATER_TIER_BYTES: usize = 32_000;
const MAX_NAMES: usize = 200;

/// Reads the file `name`. A symlink must not resolve outside the workstream's directory. Invalid UTF-8 is replaced.
pub(super) fn read_workstream_file(workstream: &Workstream, name: &str) -> Result<String> {
    Dir::from_root(workstream.path()).read_lossy(name)
}

/// Returns `text` without comments, empty sections and the title, which only repeats the file's name.
fn extract_body(text: &str) -> String {
    let visible_text = sections::extract_visible_text(text);
    size::find_title(&visible_text).map_or(visible_text.clone(), |title| {
        [&visible_text[..title.span.start], visible_text[title.span.end..].trim_start()].concat()
    })
}

/// As [`extract_body`], after a line for each value in a heading that it omits.
fn extract_status(text: &str) -> String {
    let (body, document) = (extract_body(text), StatusDocument::parse(text));
    let format_omitted_value = |key: StatusKey| {
        let heading = document.outline.get_heading(document.get_value(key)?.line_indexes.start)?;
        Some(format_field_line(key, &document.parse_text(key).filter(|_| !body.contains(heading.text))?))
    };
    let omitted_lines: String = StatusKey::ALL.into_iter().filter_map(format_omitted_value).collect();
    if omitted_lines.is_empty() { body } else { format!("{omitted_lines}\n{body}") }
}

fn get_last_lines(text: &str, count: usize) -> &str {
    text.trim_end().rmatch_indices('\n').nth(count - 1).map_or(text, |(index, _)| &text[index + 1..])
}

fn extract_recent_sessions(sessions: &str) -> String {
    let starts_with_year = |text: &str| {
        text.as_bytes()
            .get(..5)
            .is_some_and(|start| start[..4].iter().all(u8::is_ascii_digit) && !start[4].is_ascii_digit())
    };
    let entries = lines::scan_lines(sessions).filter_map(|line| match line.kind {
        LineKind::Text => Some(line.parse_list_item().unwrap_or(line.text.trim()))
            .filter(|text| starts_with_year(text.trim_start_matches('*'))),
        LineKind::Heading(2..) => line.parse_heading().map(|(_, title)| title),
        _ => None,
    });
    let entries: Vec<&str> = entries.collect();
    entries[entries.len().saturating_sub(SESSION_LINES)..].join("\n")
}

impl RecallResult {
    /// Adds a section with the result of `extract` for the file `name`. An unreadable file produces a note, not an
    /// error.
    fn add_file(&mut self, workstream: &Workstream, name: &str, priority: BudgetPriority, extract: fn(&str) -> String) {
        match read_workstream_file(workstream, name) {
            Ok(text) => self.add_section(name, name, &extract(&text), priority),
            Err(error) => self.add_section(name, name, &format!("[not read: {error}]"), priority),
        }
    }

    /// Adds STATUS.md. If it exceeds [`STATUS_LIMIT`], adds only its current state, in at most `initial_bytes`.
    fn add_status(&mut self, workstream: &Workstream, initial_bytes: usize) {
        let index = self.sections.len();
        self.add_file(workstream, files::STATUS, BudgetPriority::retain_start(0, initial_bytes), extract_status);
        let Some(section) = self.sections.get_mut(index) else { return };
        let line_count = section.text.lines().count();
        if line_count > STATUS_LIMIT.max_lines || section.text.len() > STATUS_LIMIT.max_bytes {
            let excerpt =
                tidy::extract_current_state(&section.text, SizeLimit { max_bytes: initial_bytes, ..STATUS_LIMIT });
            section.text = excerpt.trim_end().to_owned();
            section.truncated_line_count = line_count.saturating_sub(section.text.lines().count()).max(1);
        }
    }

    pub(super) fn add_project(&mut self, project: &Project) {
        let code_text = project.find_code_checkout().as_ref().map_or_default(read_agents_file);
        let home_text = read_agents_file(&project.dir);
        self.add_section(
            Project::AGENTS_FILE,
            "the repository's AGENTS.md",
            &code_text,
            BudgetPriority::retain_start(7, 0),
        );
        if code_text.trim().is_empty() {
            self.add_section(
                Project::AGENTS_FILE,
                "the project's AGENTS.md",
                &home_text,
                BudgetPriority::retain_start(7, 0),
            );
        } else if home_text != code_text {
            self.add_section(
                "AGENTS.md of the state branch",
                "the AGENTS.md in home",
                &home_text,
                BudgetPriority::retain_start(9, 0),
            );
        }
    }

    pub(super) fn add_tier_one_files(&mut self, workstream: &Workstream) {
        self.add_project(&workstream.project);
        self.add_file(workstream, files::BRIEF, BudgetPriority::retain_start(1, 2500), extract_body);
        self.add_status(workstream, 3000);
        self.add_file(workstream, files::SESSIONS, BudgetPriority::retain_end(4, 500), extract_recent_sessions);
    }

    pub(super) fn add_tier_one_memory(&mut self, workstream: &Workstream) {
        self.add_file(workstream, files::MEMORY, BudgetPriority::retain_end(8, 0), extract_recent_memory);
    }

    pub(super) fn add_summary(&mut self, workstream: &Workstream) {
        let extract_objective = |brief: &str| match sections::find_section(brief, "Objective") {
            Some(section) => sections::extract_visible_text(&brief[section.body]),
            None => extract_body(brief),
        };
        self.add_file(workstream, files::BRIEF, BudgetPriority::retain_start(1, 800), extract_objective);
        self.add_status(workstream, 1200);
    }

    pub(super) fn add_later_tiers(&mut self, workstream: &Workstream, tier: u8) {
        let start = self.sections.len();
        if tier >= 2 {
            self.add_file(workstream, files::DECISIONS, BudgetPriority::retain_end(0, 0), extract_body);
            self.add_file(workstream, files::STAKEHOLDERS, BudgetPriority::retain_start(0, 0), extract_body);
        }
        if tier >= 3 {
            self.add_file(workstream, files::MEMORY, BudgetPriority::retain_end(0, 0), extract_recent_memory);
            self.add_file(workstream, files::RESOURCES, BudgetPriority::retain_start(0, 0), extract_body);
            for dir in ["docs", "journals"] {
                let names = Dir::from_root(workstream.path())
                    .resolve_child(dir)
                    .and_then(|dir| list_file_names(&dir, ""))
                    .unwrap_or_default();
                self.add_section(
                    &format!("{dir}/"),
                    &format!("{dir}/"),
                    &names.join("\n"),
                    BudgetPriority::retain_start(0, 0),
                );
            }
        }
        self.sections[start..].iter_mut().for_each(|section: &mut RecallSection| section.truncate(LATER_TIER_BYTES));
    }
}

/// Returns the body of the AGENTS.md in `dir`, or an empty string if it is a symlink into a workstream.
fn read_agents_file(dir: &Dir) -> String {
    let path = dir.path().join(Project::AGENTS_FILE);
    if path.is_symlink()
        && path.canonicalize().is_ok_and(|canonical_path| canonical_path.starts_with(dir.path().join("workstreams")))
    {
        return String::new();
    }
    dir.read_lossy(Project::AGENTS_FILE).map_or_else(|error| format!("[not read: {error}]"), |text| extract_body(&text))
}

/// Limits `memory` to [`MEMORY_LINES`]: the text that `tidy` would retain, or the last lines if it has no sections.
fn extract_recent_memory(memory: &str) -> String {
    let has_sections = || lines::scan_lines(memory).any(|line| matches!(line.kind, LineKind::Heading(2..)));
    let limit = SizeLimit { max_lines: MEMORY_LINES, max_bytes: LATER_TIER_BYTES };
    if memory.trim_end().lines().count() > MEMORY_LINES
        && has_sections()
        && let Some(excerpt) = tidy::extract_retained_memory(memory, limit, "[more lines are in MEMORY.md]")
    {
        return extract_body(&excerpt);
    }
    let (line_count, recent_text) =
        (memory.trim_end().lines().count(), extract_body(get_last_lines(memory, MEMORY_LINES)));
    if line_count <= MEMORY_LINES {
        recent_text
    } else {
        format!("[{} earlier lines are in MEMORY.md]\n{recent_text}", line_count - MEMORY_LINES)
    }
}

/// Lists the file names under `dir`. Recurses only while `names` and `prefix` are both shorter than `MAX_NAMES`.
fn list_file_names(dir: &Dir, prefix: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for (name, kind) in dir.list_entries()? {
        match kind.is_dir() {
            true if names.len() < MAX_NAMES && prefix.len() < MAX_NAMES => {
                names.extend(list_file_names(&dir.resolve_child(&name)?, &format!("{prefix}{name}/"))?)
            }
            is_dir => names.push(format!("{prefix}{name}{}", if is_dir { "/" } else { "" })),
        }
    }
    Ok(names)
}
