//! Computes the open steps and the prompts for their subagents.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use serde::Serialize;

use super::ThreadEntry;
use super::framing::CloseScope;
use super::{BRIEF_FILE, LOG_FILE, PROTOCOL_FILE, Role, StepId, Thread, ThreadDiagnostic, ThreadLog, ThreadStep};
use crate::document::paths::serialize_lossy;
use crate::error::Result;
use crate::text::quote_for_shell;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ThreadState {
    /// No entry has been written yet, other than consolidation records.
    Empty,
    /// A subagent has an open step.
    Ready,
    /// Only the user has open steps.
    Waiting,
    Done,
}

impl ThreadState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::Ready => "ready",
            Self::Waiting => "waiting",
            Self::Done => "done",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct OpenStep {
    pub id: StepId,
    pub role: Role,
    pub text: String,
    /// The subagent's prompt. `None` for the user's steps.
    pub prompt: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ThreadStatus {
    pub slug: String,
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    pub state: ThreadState,
    pub steps: Vec<OpenStep>,
    pub findings: Vec<ThreadDiagnostic>,
}

/// The result of `thread show`.
#[derive(Clone, Debug, Serialize)]
pub struct ThreadOutput<'a> {
    #[serde(flatten)]
    pub status: ThreadStatus,
    pub brief: &'a str,
    pub entries: Vec<&'a ThreadEntry<'a>>,
}

/// One row of `thread list`.
#[derive(Clone, Debug, Serialize)]
pub struct ThreadSummary {
    pub slug: String,
    #[serde(rename = "stamp")]
    pub timestamp: String,
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    pub state: ThreadState,
    #[serde(rename = "entries")]
    pub entry_count: usize,
    /// The role of each open step.
    #[serde(rename = "open")]
    pub open_roles: Vec<Role>,
    pub findings: Vec<ThreadDiagnostic>,
}

impl ThreadLog<'_> {
    /// The steps that no later entry has closed, oldest first.
    pub(super) fn list_open_steps(&self) -> Vec<(StepId, &ThreadStep)> {
        // The map contains only the roles that have an open step.
        let mut steps_by_role: BTreeMap<&str, BTreeMap<StepId, &ThreadStep>> = BTreeMap::new();
        // Two plain entries may have the same number. The second entry's step indexes then follow those of the first.
        let mut step_counts: HashMap<u64, usize> = HashMap::with_capacity(self.entries.len());
        for entry in &self.entries {
            let role = entry.role.as_str();
            match entry.close_scope {
                CloseScope::Nothing => {}
                CloseScope::One(id) => {
                    steps_by_role.get_mut(role).and_then(|role_steps| role_steps.remove(&id));
                    if steps_by_role.get(role).is_some_and(BTreeMap::is_empty) {
                        steps_by_role.remove(role);
                    }
                }
                CloseScope::All if steps_by_role.contains_key(role) => drop(steps_by_role.remove(role)),
                // If only the user has open steps, an entry from a role without a step implies that the user answered.
                CloseScope::All if steps_by_role.keys().all(|role| *role == "user") => steps_by_role.clear(),
                CloseScope::All => {}
            }
            let count = step_counts.entry(entry.number).or_default();
            for step in &entry.steps {
                *count += 1;
                if !step.role.is_done() {
                    let id = StepId { entry: entry.number, index: *count };
                    steps_by_role.entry(step.role.as_str()).or_default().insert(id, step);
                }
            }
        }
        let mut steps: Vec<_> = steps_by_role.into_values().flatten().collect();
        steps.sort_by_key(|(id, _)| *id);
        steps
    }

    fn compute_state(&self, open_steps: &[(StepId, &ThreadStep)]) -> ThreadState {
        if open_steps.iter().any(|(_, step)| !step.role.is_user()) {
            ThreadState::Ready
        } else if !open_steps.is_empty() {
            ThreadState::Waiting
        } else if self.entries.iter().all(|entry| entry.close_scope == CloseScope::Nothing) {
            ThreadState::Empty
        } else {
            ThreadState::Done
        }
    }
}

impl Thread {
    pub fn read_status(&self) -> Result<ThreadStatus> {
        self.ensure_support_files();
        Ok(self.compute_status(&ThreadLog::parse(&self.read_log()?)))
    }

    pub fn compute_status(&self, log: &ThreadLog) -> ThreadStatus {
        let open_steps = log.list_open_steps();
        let build_open_step = |(id, step): &(StepId, &ThreadStep)| OpenStep {
            id: *id,
            role: step.role.clone(),
            text: step.text.clone(),
            prompt: (!step.role.is_user()).then(|| self.build_prompt(Some(*id), step)),
        };
        ThreadStatus {
            slug: self.get_slug().to_owned(),
            path: self.path().to_owned(),
            state: log.compute_state(&open_steps),
            steps: open_steps.iter().map(build_open_step).collect(),
            findings: log.findings.clone(),
        }
    }

    pub fn read_summary(&self) -> Result<ThreadSummary> {
        let text = self.read_log()?;
        let log = ThreadLog::parse(&text);
        let open_steps = log.list_open_steps();
        Ok(ThreadSummary {
            slug: self.get_slug().to_owned(),
            timestamp: self.get_timestamp().to_owned(),
            path: self.path().to_owned(),
            state: log.compute_state(&open_steps),
            entry_count: log.entries.len(),
            open_roles: open_steps.iter().map(|(_, step)| step.role.clone()).collect(),
            findings: log.findings.clone(),
        })
    }

    /// Builds a prompt with the directory and `step`. It omits the thread's content, which the subagent reads itself.
    pub(super) fn build_prompt(&self, id: Option<StepId>, step: &ThreadStep) -> String {
        let step_flag = id.map_or_default(|id| format!(" --step {id}"));
        format!(
            "You are {role} in the relay thread at {path}\n\
             Read {PROTOCOL_FILE}, {BRIEF_FILE} and {LOG_FILE} there, each in full.\n\
             Your step: {text}\n\
             Do only that step, then add one entry, with its body on standard input:\n\
             git internos thread append {quoted_path} --role {name}{step_flag} --title TITLE --body-file - --next 'STEP -> @ROLE'\n",
            role = step.role,
            path = self.path().display(),
            text = step.text,
            quoted_path = quote_for_shell(self.path()),
            name = step.role.as_str(),
        )
    }
}
