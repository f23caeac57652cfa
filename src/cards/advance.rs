//! Advancing a session to its next task, and updating its card.

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::civil::Date;
use serde::Serialize;

use super::card_edit::{check_tasks, set_focus_line};
use super::checklist::normalize_task_text;
use super::focus::{self, FocusSection};
use super::{Card, CardStore, CardTask, Session, SessionProgress};
use crate::document::paths::serialize_lossy;
use crate::document::retry_on_conflict;
use crate::error::{Error, Result};
use crate::text::{SingleLine, format_count};

#[derive(Clone, Debug, Serialize)]
pub struct AdvanceResult {
    pub id: String,
    pub card: String,
    #[serde(rename = "finished")]
    pub finished_task: Option<String>,
    /// False when no task of the card matches the text of `finished_task`.
    #[serde(rename = "ticked")]
    pub is_checked_on_card: bool,
    #[serde(flatten)]
    pub progress: SessionProgress,
    /// The card's tasks that were in no session, and were added to this session's Next list.
    #[serde(rename = "added")]
    pub added_tasks: Vec<String>,
    /// The finished task's handoff line, which was removed from the session file.
    pub cleared_handoff: Option<String>,
    #[serde(rename = "card_tasks_open")]
    pub open_card_task_count: usize,
    /// Whether both the session and its card have no open task.
    pub ready_for_review: bool,
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
}

/// The number of occurrences of each task, keyed by [`normalize_task_text`]. A card may have duplicate tasks.
type TaskCounts = HashMap<String, usize>;

fn count_tasks<'a>(tasks: impl IntoIterator<Item = &'a String>) -> TaskCounts {
    let mut counts = TaskCounts::new();
    tasks.into_iter().for_each(|task| *counts.entry(normalize_task_text(task)).or_default() += 1);
    counts
}

/// Decrements the count of `task`. Returns false if it was already zero.
fn decrement_count(counts: &mut TaskCounts, task: &str) -> bool {
    counts.get_mut(&normalize_task_text(task)).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
}

fn iter_open_tasks(tasks: &[CardTask]) -> impl Iterator<Item = &String> {
    tasks.iter().filter(|task| !task.is_done).map(|task| &task.text)
}

impl CardStore {
    /// Finishes the session's task in progress and starts the next.
    ///
    /// The card is written first. If the process is killed before it writes the session, rerunning the command
    /// completes the same step.
    pub fn advance_session(&self, session: &Session, today: Date) -> Result<AdvanceResult> {
        retry_on_conflict(|| self.try_advance_session(session, today))
    }

    fn try_advance_session(&self, session: &Session, today: Date) -> Result<AdvanceResult> {
        let build_missing_card_error = || {
            Error::failed(format!(
                "the card {} of session {} is archived or missing",
                session.get_card_id(),
                session.get_id()
            ))
            .with_hint(format!("move it back into {}", self.cards.path().display()))
        };
        if !self.cards.exists() {
            return Err(build_missing_card_error());
        }
        let (card_lock, session_lock) = (self.cards.lock()?, self.sessions.lock()?);
        let session = self.reload_session(session)?;
        let card = self.find_session_card(&session)?.ok_or_else(build_missing_card_error)?;
        let (tasks, old_progress) = (card.list_tasks(), session.parse_progress());

        let text = build_editable_text(&session)?;
        let focus = parse_focus(&session, &text)?;
        let added_tasks =
            self.list_unassigned_tasks(&card, &tasks, &session, count_tasks(focus.iter_pending_tasks()))?;
        let text = focus.append_tasks(&added_tasks);
        let mut closed_counts = count_tasks_closed_on_card(&tasks, &old_progress);
        let update = parse_focus(&session, &text)?.advance(|task| decrement_count(&mut closed_counts, task));
        let new_progress = parse_focus(&session, &update.text)?.compute_progress();

        let mut counts_to_check = count_tasks_to_check(&tasks, &update.closed_tasks, &new_progress);
        let mut checked_count = 0;
        let card_text = check_tasks(&card.text, |task| {
            decrement_count(&mut counts_to_check, task).then(|| checked_count += 1).is_some()
        });
        let open_card_task_count = iter_open_tasks(&tasks).count() - checked_count;
        let focus_line = match &new_progress.in_progress {
            Some(task) => task.clone(),
            None if open_card_task_count == 0 => "All tasks are done; ready for review.".to_owned(),
            None => format!("{} is done; {} open.", session.get_id(), format_count(open_card_task_count, "task")),
        };
        let card_text =
            set_focus_line(&card_text, &focus_line).map_err(|error| error.with_context(card.path.display()))?;
        let card = self.save_card(&card_lock, card, card_text, today)?;
        if update.text != session.text {
            session_lock.replace(&session.file_name, Some(&session.text), &update.text)?;
        }
        Ok(AdvanceResult {
            id: session.get_id().to_owned(),
            card: card.get_id(),
            is_checked_on_card: update.finished_task.as_ref().is_some_and(|finished_task| {
                tasks.iter().any(|task| normalize_task_text(&task.text) == normalize_task_text(finished_task))
            }),
            finished_task: update.finished_task,
            added_tasks: added_tasks.into_iter().map(str::to_owned).collect(),
            cleared_handoff: old_progress.handoff.clone().filter(|_| new_progress.handoff.is_none()),
            open_card_task_count,
            ready_for_review: open_card_task_count == 0 && new_progress.iter_open_tasks().next().is_none(),
            progress: new_progress,
            path: session.path,
        })
    }

    /// Replaces the session's handoff line.
    pub fn set_handoff(&self, session: &Session, handoff: &SingleLine) -> Result<Session> {
        if handoff.as_str().is_empty() {
            return Err(
                Error::usage("the handoff text is empty").with_hint("describe the current state and the next step")
            );
        }
        let lock = self.sessions.lock()?;
        retry_on_conflict(|| {
            let session = self.reload_session(session)?;
            let text = parse_focus(&session, &build_editable_text(&session)?)?.replace_handoff(handoff.as_str());
            lock.replace(&session.file_name, Some(&session.text), &text)?;
            Session::parse(self, &session.file_name, text)
        })
    }

    fn reload_session(&self, session: &Session) -> Result<Session> {
        self.read_session(&session.file_name)?.ok_or_else(|| {
            Error::failed(format!("the session {} was archived or deleted by another process", session.get_id()))
                .with_hint("`git internos session list` lists the sessions that are not archived")
        })
    }

    /// Returns the card's open tasks that are pending in none of its sessions: new tasks, and those that a user has
    /// unchecked. `pending_counts` counts the pending tasks of `session`.
    fn list_unassigned_tasks<'a>(
        &self,
        card: &Card,
        tasks: &'a [CardTask],
        session: &Session,
        mut pending_counts: TaskCounts,
    ) -> Result<Vec<&'a str>> {
        let mut unassigned_tasks: Vec<&str> = iter_open_tasks(tasks)
            .map(String::as_str)
            .filter(|task| !decrement_count(&mut pending_counts, task))
            .collect();
        if !unassigned_tasks.is_empty() {
            let card_sessions = self.list_card_sessions(card)?.items;
            for other_session in card_sessions.iter().filter(|other| other.get_id() != session.get_id()) {
                let mut open_counts = count_tasks(other_session.parse_progress().iter_open_tasks());
                unassigned_tasks.retain(|task| !decrement_count(&mut open_counts, task));
            }
        }
        Ok(unassigned_tasks)
    }
}

/// Counts the open tasks in `progress` that a user or another session has checked in the card's `tasks`.
fn count_tasks_closed_on_card(tasks: &[CardTask], progress: &SessionProgress) -> TaskCounts {
    let (pending_counts, done_counts, open_counts) =
        (count_tasks(progress.iter_open_tasks()), count_tasks(&progress.done), count_tasks(iter_open_tasks(tasks)));
    let mut closed_counts = count_tasks(tasks.iter().filter(|task| task.is_done).map(|task| &task.text));
    for (text, checked_count) in &mut closed_counts {
        let get_count = |counts: &TaskCounts| counts.get(text).copied().unwrap_or(0);
        *checked_count = checked_count
            .saturating_sub(get_count(&done_counts))
            .min(get_count(&pending_counts).saturating_sub(get_count(&open_counts)));
    }
    closed_counts
}

/// Counts the card's open `tasks` that must be checked because they are in `closed_tasks`.
fn count_tasks_to_check(tasks: &[CardTask], closed_tasks: &[String], progress: &SessionProgress) -> TaskCounts {
    let (pending_counts, done_counts) = (count_tasks(progress.iter_open_tasks()), count_tasks(closed_tasks));
    let mut counts_to_check = count_tasks(iter_open_tasks(tasks));
    for (text, open_count) in &mut counts_to_check {
        let get_count = |counts: &TaskCounts| counts.get(text).copied().unwrap_or(0);
        *open_count = open_count.saturating_sub(get_count(&pending_counts)).min(get_count(&done_counts));
    }
    counts_to_check
}

fn build_editable_text(session: &Session) -> Result<String> {
    focus::add_missing_headings(&session.text).ok_or_else(|| build_missing_focus_error(session))
}

fn parse_focus<'a>(session: &Session, text: &'a str) -> Result<FocusSection<'a>> {
    FocusSection::parse(text).ok_or_else(|| build_missing_focus_error(session))
}

fn build_missing_focus_error(session: &Session) -> Error {
    Error::failed(format!("cannot parse `## Current focus` in {}", session.path.display()))
        .with_hint("close any open code fence, and add the headings `### Done`, `### In progress` and `### Next`")
}
