//! Records a checkpoint: updates the status and dates, appends a log line, checks sizes and optionally commits.

use std::path::PathBuf;

use jiff::{SignedDuration, ZonedDateTime};
use serde::Serialize;

use super::commit_check::{self, SizeViolation};
use super::status_update::update_status_and_date;
use crate::bus::Bus;
use crate::document::paths::serialize_lossy;
use crate::error::Result;
use crate::git::{self, CommitHook, Repo};
use crate::handoff;
use crate::tasks;
use crate::text::SingleLine;
use crate::workspace::size::SizeLimits;
use crate::workspace::status::{StatusFields, StatusUpdate};
use crate::workspace::{Environment, Workstream, WorkstreamName, ensure_no_conflict_markers, files};

/// The interval after an uncommitted checkpoint in which an identical checkpoint counts as a retry.
const RETRY_WINDOW: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Debug, Default)]
pub struct CheckpointRequest {
    pub update: StatusUpdate,
    pub summary: Option<SingleLine>,
    /// The author of the log line; see [`get_session_name`]. Defaults to git's `user.name`.
    pub session: Option<SingleLine>,
    /// The session that open handoffs attribute the changes to. If `None`, they count as the coordinator's.
    pub caller: Option<SingleLine>,
    pub should_commit: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct CheckpointResult {
    pub workstream: WorkstreamName,
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    pub status: StatusFields,
    /// The journal, if the update replaced a value of several lines.
    #[serde(serialize_with = "serialize_lossy", skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<PathBuf>,
    /// The new line of SESSIONS.md.
    pub entry: String,
    pub findings: Vec<SizeViolation>,
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped_hooks: Vec<CommitHook>,
    /// Files of the workstream that the commit omits because git ignores them.
    #[serde(serialize_with = "serialize_lossy")]
    #[serde(rename = "ignored")]
    pub ignored_paths: Vec<PathBuf>,
}

impl CheckpointResult {
    /// Whether a file exceeds its size limit, in which case nothing was committed.
    pub fn exceeds_limits(&self) -> bool {
        self.findings.iter().any(SizeViolation::is_blocking)
    }
}

impl CheckpointRequest {
    pub fn record(
        &self,
        environment: &Environment,
        workstream: &Workstream,
        now: &ZonedDateTime,
    ) -> Result<CheckpointResult> {
        // A thread id may resolve to another project, which has its own limits.
        let is_other_project = environment.project.as_ref() != Some(&workstream.project);
        let project_environment =
            is_other_project.then(|| Environment::from_dir(workstream.project.root())).transpose()?;
        let environment = project_environment.as_ref().unwrap_or(environment);
        let home = workstream.project.discover_home()?.filter(|home| home.work_dir.is_some());
        // Validate all preconditions before the first write.
        let commit_repo = self.should_commit.then(|| workstream.ensure_committable(home.as_ref())).transpose()?;
        SizeLimits::from_settings(environment.load_settings()?)?;
        workstream.read_text(files::BRIEF)?;
        let task_file = workstream.project.root().join(tasks::TASK_FILE);
        if self.should_commit {
            ensure_no_conflict_markers(&task_file, &workstream.project.read_text(tasks::TASK_FILE)?)?;
        }
        let session =
            self.session.clone().map_or_else(|| environment.read_git_user_name(), |session| Ok(Some(session)))?;
        let retried_entry =
            commit_repo.and_then(|home| self.find_uncommitted_entry(home, workstream, session.as_ref(), now));

        // Any session may update the dates alone.
        let get_caller = || self.caller.clone().filter(|_| !self.update.is_empty());
        let status = handoff::track_changes(workstream, get_caller, || {
            let status = update_status_and_date(workstream, &self.update, now.date(), environment.load_settings()?)?;
            workstream.update_brief_date(now.date()).map(|()| status)
        })?;
        let mut result = CheckpointResult {
            workstream: workstream.name.clone(),
            path: workstream.path().to_owned(),
            status: status.fields,
            moved_to: status.moved_to,
            entry: retried_entry
                .map_or_else(|| workstream.log_session(now, session.as_ref(), self.summary.as_ref()), Ok)?,
            findings: commit_check::check_live_files(environment, workstream)?,
            commit: None,
            skipped_hooks: Vec::new(),
            ignored_paths: Vec::new(),
        };
        if let Some(home) = commit_repo.filter(|_| !result.exceeds_limits()) {
            let summary = self.summary.as_ref().map(SingleLine::as_str).filter(|summary| !summary.is_empty());
            let message = format!("{}: {}", workstream.name, summary.unwrap_or("checkpoint"));
            let paths = [workstream.path().to_owned(), task_file];
            let commit = (workstream.project.format_commit_message(home, &message))
                .and_then(|message| git::state_commit::commit_paths(home, &paths, &message))
                .map_err(|error| error.with_context("the checkpoint is saved, but not committed"))?;
            result.commit = commit.id.map(|id| id.to_string());
            result.skipped_hooks = commit.skipped_hooks;
            result.ignored_paths = home.list_ignored_paths(workstream.path())?;
        }
        Ok(result)
    }

    /// Returns the uncommitted log line that an identical checkpoint wrote within [`RETRY_WINDOW`].
    fn find_uncommitted_entry(
        &self,
        home: &Repo,
        workstream: &Workstream,
        session: Option<&SingleLine>,
        now: &ZonedDateTime,
    ) -> Option<String> {
        let entry = Workstream::format_session_entry(session, self.summary.as_ref());
        let window_start = now.checked_sub(RETRY_WINDOW).ok()?.strftime("%Y-%m-%d %H:%M").to_string();
        let is_same_entry =
            |line: &&str| line.split_once(" · ").is_some_and(|(time, rest)| *time >= *window_start && rest == entry);
        let log = workstream.read_text(files::SESSIONS).ok()?;
        let last_entry = log.lines().rfind(is_same_entry)?;
        let committed_log = commit_check::read_committed_text(home, &workstream.path().join(files::SESSIONS)).ok()?;
        let count_entries = |text: &str| text.lines().filter(is_same_entry).count();
        (count_entries(&log) > count_entries(&committed_log.unwrap_or_default())).then(|| last_entry.to_owned())
    }
}

/// Returns the caller's name in SESSIONS.md: the session id from its harness, else its agent name.
pub fn get_session_name(bus: &Bus) -> Option<SingleLine> {
    let id = bus.get_session().has_explicit_id().then(|| bus.get_session().id.clone());
    // A bus store error must not fail a checkpoint.
    id.or_else(|| bus.resolve_agent_name().ok()?)?.parse().ok()
}
