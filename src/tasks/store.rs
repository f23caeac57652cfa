//! One change of TICK.md as a transaction: lock, read, edit, validate, rename.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::claim_list::{self, ClaimChange, ClaimList};
use super::edit_buffer::EditBuffer;
use super::file::{check_heading_count, create_not_task_file_error, diagnose_conflict};
use super::graph::TaskGraph;
use super::header::TaskFileHeader;
use super::issued_ids::IssuedIds;
use super::parser::{Outline, TaskBlock, is_blank};
use super::write_lock::TickWriteLock;
use super::{AgentName, TASK_FILE, TICK_DIR, Task, TaskId, TaskWarning, values};
use crate::document::{DirLock, find_exceeded_limit};
use crate::error::{Error, Result};
use crate::workspace::Project;

/// Creates TICK.md and `.tick/` if they are missing. Returns whether TICK.md was created.
pub fn init_task_file(project: &Project, now: Timestamp) -> Result<bool> {
    claim_list::create_tick_files(&project.dir)?;
    project
        .dir
        .write_new(TASK_FILE, TaskFileHeader::format_new_file(&project.get_name(), &values::format_timestamp(now), 1))
}

/// An open TICK.md, with its locks held.
pub struct TaskStore<'a> {
    project: &'a Project,
    /// tick's write lock. It relies on `lock`, so it must be dropped first.
    _tick_lock: Option<TickWriteLock>,
    lock: DirLock<'a>,
    /// TICK.md as it was read; `None` when it was missing.
    original_text: Option<String>,
    /// The text after the edit steps so far, if it differs from `original_text`.
    edited_text: Option<String>,
    /// The id prefix and the next task number after the last step.
    next_id: Option<(String, u64)>,
    is_new: bool,
    claims: Option<ClaimList>,
    is_changed: bool,
    now: String,
}

/// One edit against one parse of the file.
pub struct EditStep<'a> {
    pub project: &'a Project,
    pub buffer: EditBuffer<'a>,
    pub graph: TaskGraph,
    pub agent: &'a AgentName,
    pub warnings: Vec<TaskWarning>,
    /// Tasks that this step blocked or unblocked.
    pub moved_tasks: Vec<TaskId>,
    pub claim_changes: Vec<ClaimChange>,
    pub added_count: usize,
}

impl<'a> EditStep<'a> {
    pub fn get_block(&self, index: usize) -> Result<&'a TaskBlock<'a>> {
        let block = &self.buffer.outline.blocks[index];
        if block.fence.as_ref().is_some_and(|fence| !fence.is_closed) {
            return Err(Error::failed(format!(
                "{TASK_FILE}:{}: the YAML fence of {} is never closed",
                block.line, block.id
            ))
            .with_hint("end it with a line of three backticks"));
        }
        Ok(block)
    }
}

pub struct StepResult {
    /// The task at the index that the step returned.
    pub task: Option<Task>,
    pub is_changed: bool,
    pub moved_tasks: Vec<TaskId>,
    pub warnings: Vec<TaskWarning>,
}

impl<'a> TaskStore<'a> {
    /// Locks and reads TICK.md. A missing or blank file is treated as a new file, which is written only if a step
    /// changes it.
    pub fn open(project: &'a Project, now: Timestamp) -> Result<Self> {
        let lock = project.dir.lock()?;
        let _tick_lock = TickWriteLock::acquire(&project.dir)?;
        let now = values::format_timestamp(now);
        let original_text = read_stable_text(project)?;
        let is_new = original_text.as_deref().is_none_or(is_blank);
        let edited_text = is_new.then(|| TaskFileHeader::format_new_file(&project.get_name(), &now, 1));
        Ok(Self {
            project,
            _tick_lock,
            lock,
            original_text,
            edited_text,
            next_id: None,
            is_new,
            claims: None,
            is_changed: false,
            now,
        })
    }

    pub fn run_step(
        &mut self,
        agent: &AgentName,
        edit: impl FnOnce(&mut EditStep) -> Result<Option<usize>>,
    ) -> Result<StepResult> {
        let path = self.project.root().join(TASK_FILE);
        let current_text = self.edited_text.as_deref().or(self.original_text.as_deref()).unwrap_or_default();
        check_heading_count(&path, current_text)?;
        let outline = Outline::parse(current_text);
        if !outline.is_task_file() {
            return Err(create_not_task_file_error(&path));
        }
        if let Some(diagnostic) = diagnose_conflict(&outline) {
            let diagnostic = diagnostic.with_path(&path);
            return Err(Error::refused(diagnostic.to_string()).with_hint(diagnostic.format_hint().unwrap_or_default()));
        }
        let mut step = EditStep {
            project: self.project,
            buffer: EditBuffer::new(&outline, &self.now),
            graph: TaskGraph::from_outline(&outline),
            agent,
            warnings: Vec::new(),
            moved_tasks: Vec::new(),
            claim_changes: Vec::new(),
            added_count: 0,
        };
        let task_index = edit(&mut step)?;
        let EditStep { buffer, mut graph, warnings, moved_tasks, claim_changes, added_count, .. } = step;
        let expected_count = outline.blocks.len() + added_count;
        let Some(text) = buffer.finish() else {
            self.next_id = read_next_id(&outline);
            return Ok(StepResult {
                task: task_index.map(|index| graph.tasks.swap_remove(index)),
                is_changed: false,
                moved_tasks,
                warnings,
            });
        };
        drop(graph);
        drop(outline);

        check_heading_count(&path, &text)?;
        let outline = Outline::parse(&text);
        if outline.blocks.len() != expected_count {
            return Err(Error::failed(format!(
                "the change would alter how the other tasks of {} are parsed",
                path.display()
            ))
            .with_hint("close any unclosed code fence or HTML comment in the file"));
        }
        if let Some(limit) = find_exceeded_limit(&[text.as_bytes()]) {
            return Err(Error::failed(format!("{} would exceed the limit of {limit}", path.display()))
                .with_hint("move completed tasks into another file"));
        }
        let task = task_index.map(|index| Task::from_block(&text, &outline.blocks[index]));
        for change in claim_changes {
            let list = match &mut self.claims {
                Some(list) => list,
                empty_slot => empty_slot.insert(ClaimList::read(&self.project.dir)?),
            };
            match change {
                ClaimChange::Claimed(id) => list.add(&id, agent, &self.now),
                ClaimChange::Released(id) => list.remove(&id),
            }
        }
        self.next_id = read_next_id(&outline);
        (self.edited_text, self.is_changed) = (Some(text), true);
        Ok(StepResult { task, is_changed: true, moved_tasks, warnings })
    }

    /// Writes the result of the edit steps. A failure after TICK.md has been written is returned as a warning.
    pub fn save(self) -> Result<Vec<TaskWarning>> {
        let directory = &self.project.dir;
        if let Some(text) = self.edited_text.as_deref().filter(|_| self.is_changed) {
            if self.is_new {
                claim_list::create_tick_files(directory)?;
            }
            self.lock.replace_or_overwrite(
                TASK_FILE,
                self.original_text.as_deref(),
                text,
                &directory.resolve_child(TICK_DIR)?,
            )?;
        }
        // Record the number even if nothing changed, since the previous run may have been killed before recording it.
        let record_result = self.next_id.map_or(Ok(()), |(prefix, number)| {
            IssuedIds::find(self.project, &prefix)?.map_or(Ok(()), |issued_ids| issued_ids.record_next_number(number))
        });
        let claims_result = self.claims.map_or(Ok(()), |claims| claims.write(directory));
        let warnings = [
            record_result.map_err(TaskWarning::IdCounterNotSaved),
            claims_result.map_err(TaskWarning::ClaimListNotSaved),
        ];
        Ok(warnings.into_iter().filter_map(Result::err).collect())
    }
}

fn read_next_id(outline: &Outline) -> Option<(String, u64)> {
    Some((outline.header.prefix.clone(), outline.compute_next_number().ok()?))
}

/// Reads TICK.md. tick truncates the file before writing it, so a recently emptied file is polled for up to 1 s.
fn read_stable_text(project: &Project) -> Result<Option<String>> {
    const TRUNCATION_TIMEOUT: Duration = Duration::from_secs(1);
    let start_time = Instant::now();
    loop {
        let text = project.dir.read(TASK_FILE)?;
        let get_age = || project.root().join(TASK_FILE).metadata().ok()?.modified().ok()?.elapsed().ok();
        if text.as_deref() != Some("")
            || start_time.elapsed() > TRUNCATION_TIMEOUT
            || get_age().is_some_and(|age| age > TRUNCATION_TIMEOUT)
        {
            return Ok(text);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
