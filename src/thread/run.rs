//! The orchestrator's loop. All its state is in `thread.md`, so a later run resumes an interrupted one.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process};

use super::{
    BRIEF_FILE, Role, StepId, Thread, ThreadDiagnostic, ThreadEntry, ThreadLog, ThreadState, ThreadStatus, ThreadStep,
    variables,
};
use crate::error::{Error, PathContext, Result};
use crate::text::{format_count, quote_for_shell};

const RUN_LOCK_FILE: &str = ".run.lock";
const RESUME_HINT: &str = "run the same command again to resume from the open steps";

pub struct ThreadRunner<'a> {
    /// The shell command that starts an agent. The step is passed as data, and is never interpolated into the command.
    pub agent_command: &'a str,
    pub cwd: &'a Path,
    /// The role that starts an empty thread.
    pub first_role: Option<Role>,
    pub max_steps: usize,
    /// The maximum number of concurrent agents.
    pub max_jobs: usize,
    /// Set by the handler for SIGINT and SIGTERM.
    pub interrupt_flag: &'a AtomicBool,
}

pub enum RunnerEvent<'a> {
    AgentStarted(&'a ThreadStep),
    Diagnostic(&'a ThreadDiagnostic),
    /// A step that was opened and closed within one round, by an agent that was started for a different step.
    StepClosedEarly(&'a ThreadStep),
}

/// A step for which an agent is started. The first step of a thread has no id.
type Assignment = (Option<StepId>, ThreadStep);

impl ThreadRunner<'_> {
    /// Runs agents, one round of open steps at a time, until only the user has open steps or none remain.
    pub fn run(&self, thread: &Thread, on_event: impl FnMut(RunnerEvent)) -> Result<ThreadStatus> {
        let lock = acquire_run_lock(thread)?;
        let result = self.run_rounds(thread, on_event);
        // After an interruption, any surviving agent process keeps the lock.
        if !self.is_interrupted() {
            fs2::FileExt::unlock(&lock).with_path("unlock", thread.path())?;
        }
        result
    }

    fn run_rounds(&self, thread: &Thread, mut on_event: impl FnMut(RunnerEvent)) -> Result<ThreadStatus> {
        thread.ensure_support_files();
        let mut text = thread.read_log()?;
        ThreadLog::parse(&text).findings.iter().for_each(|diagnostic| on_event(RunnerEvent::Diagnostic(diagnostic)));
        let mut remaining_steps = self.max_steps;
        loop {
            let old_log = ThreadLog::parse(&text);
            let status = thread.compute_status(&old_log);
            let mut assignments = self.list_assignments(&status)?;
            if assignments.is_empty() {
                return Ok(status);
            }
            if remaining_steps == 0 {
                let (limit, open_count) =
                    (format_count(self.max_steps, "step"), format_count(assignments.len(), "step"));
                return Err(Error::failed(format!("stopped at the limit of {limit}, with {open_count} still open"))
                    .with_hint(format!("{RESUME_HINT}, or increase --max-steps")));
            }
            assignments.truncate(remaining_steps);
            remaining_steps -= assignments.len();
            self.run_agents(thread, &assignments, &mut on_event)?;

            let new_text = thread.read_log()?;
            let new_log = ThreadLog::parse(&new_text);
            let new_diagnostics = new_log.findings.iter().filter(|diagnostic| {
                !old_log.findings.iter().any(|old_diagnostic| old_diagnostic.reason == diagnostic.reason)
            });
            new_diagnostics.for_each(|diagnostic| on_event(RunnerEvent::Diagnostic(diagnostic)));
            if !preserves_entries(&old_log, &new_log) {
                return Err(Error::failed("an earlier entry was changed while the agents were running")
                    .with_hint(format!("read {}, then {RESUME_HINT}", thread.path().join(super::LOG_FILE).display())));
            }
            list_steps_closed_early(&old_log, &new_log).for_each(|step| on_event(RunnerEvent::StepClosedEarly(step)));
            ensure_steps_answered(&assignments, &old_log, &new_log)?;
            text = new_text;
        }
    }

    fn list_assignments(&self, status: &ThreadStatus) -> Result<Vec<Assignment>> {
        if status.state != ThreadState::Empty {
            let agent_steps = status.steps.iter().filter(|step| !step.role.is_user());
            return Ok(agent_steps
                .map(|step| (Some(step.id), ThreadStep { text: step.text.clone(), role: step.role.clone() }))
                .collect());
        }
        let role = self.first_role.clone().filter(|role| !role.is_user() && !role.is_done()).ok_or_else(|| {
            Error::usage("the thread has no entry, so no step is open")
                .with_hint("pass the first agent's role with --role ROLE")
        })?;
        Ok(vec![(None, ThreadStep { text: format!("Start on the request in {BRIEF_FILE}."), role })])
    }

    /// Runs `assignments` concurrently. After a failure no more are started, and running agents may finish.
    fn run_agents(
        &self,
        thread: &Thread,
        assignments: &[Assignment],
        on_event: &mut impl FnMut(RunnerEvent),
    ) -> Result<()> {
        let mut queue = assignments.iter();
        let mut children: Vec<(&ThreadStep, Child)> = Vec::new();
        let mut failure = None;
        loop {
            if self.interrupt_flag.swap(false, Ordering::Relaxed) {
                for (_, child) in &children {
                    // The process may have exited already.
                    let _ = kill_process(Pid::from_child(child), Signal::TERM);
                }
                failure = Some(StopReason::Interrupted);
            }
            while failure.is_none() && children.len() < self.max_jobs.max(1) {
                let Some((id, step)) = queue.next() else { break };
                on_event(RunnerEvent::AgentStarted(step));
                match self.spawn_agent(thread, *id, step) {
                    Ok(child) => children.push((step, child)),
                    Err(cause) => failure = Some(StopReason::from_agent_exit(step, Err(cause))),
                }
            }
            if children.is_empty() {
                break;
            }
            std::thread::sleep(Duration::from_millis(10));
            children.retain_mut(|(step, child)| {
                let Some(exit_status) = child.try_wait().transpose() else { return true };
                if !exit_status.as_ref().is_ok_and(ExitStatus::success) {
                    failure.get_or_insert(StopReason::from_agent_exit(step, exit_status));
                }
                false
            });
        }
        match failure {
            None => Ok(()),
            Some(StopReason::Failed(error)) => Err(error),
            Some(StopReason::Interrupted) => {
                self.interrupt_flag.store(true, Ordering::Relaxed);
                Err(Error::failed("interrupted").with_hint(RESUME_HINT))
            }
        }
    }

    fn spawn_agent(&self, thread: &Thread, id: Option<StepId>, step: &ThreadStep) -> io::Result<Child> {
        let prompt = thread.build_prompt(id, step);
        // A file, not a pipe, so that an agent that never reads stdin cannot block this process.
        let mut stdin_file = tempfile::tempfile_in(thread.path())?;
        stdin_file.write_all(prompt.as_bytes())?;
        stdin_file.rewind()?;
        Command::new("sh")
            .args(["-c", self.agent_command, "agent", &prompt])
            .current_dir(self.cwd)
            .env(variables::THREAD, thread.path())
            .env(variables::ROLE, step.role.as_str())
            .env(variables::STEP_ID, id.map_or_default(|id| id.to_string()))
            .env(variables::STEP, &step.text)
            .env(variables::PROMPT, &prompt)
            .stdin(stdin_file)
            .stdout(io::stderr())
            .spawn()
    }

    fn is_interrupted(&self) -> bool {
        self.interrupt_flag.load(Ordering::Relaxed)
    }
}

enum StopReason {
    Interrupted,
    Failed(Error),
}

impl StopReason {
    fn from_agent_exit(step: &ThreadStep, exit_status: io::Result<ExitStatus>) -> Self {
        let cause = exit_status.map_or_else(|cause| cause.to_string(), |status| status.to_string());
        let message = format!("the agent for {} failed ({cause}) on the step: {}", step.role, step.text);
        Self::Failed(Error::failed(message).with_hint(format!("fix the cause, then {RESUME_HINT}")))
    }
}

/// Whether every entry of `old_log` is unchanged in `new_log`.
fn preserves_entries(old_log: &ThreadLog, new_log: &ThreadLog) -> bool {
    let is_unchanged = |(old_entry, new_entry): (&ThreadEntry, &ThreadEntry)| {
        old_entry.title == new_entry.title
            && old_entry.steps == new_entry.steps
            && old_entry.body.trim().lines().eq(new_entry.body.trim().lines())
    };
    old_log.entries.len() <= new_log.entries.len() && old_log.entries.iter().zip(&new_log.entries).all(is_unchanged)
}

fn list_steps_closed_early<'a>(old_log: &ThreadLog, new_log: &'a ThreadLog) -> impl Iterator<Item = &'a ThreadStep> {
    let open_steps = new_log.list_open_steps();
    let added_steps = new_log.entries[old_log.entries.len()..].iter().flat_map(|entry| &entry.steps);
    added_steps.filter(move |step| !step.role.is_done() && !open_steps.iter().any(|(_, open_step)| open_step == step))
}

fn ensure_steps_answered(assignments: &[Assignment], old_log: &ThreadLog, new_log: &ThreadLog) -> Result<()> {
    let open_steps = new_log.list_open_steps();
    let added_entries = &new_log.entries[old_log.entries.len()..];
    let unanswered_assignment =
        assignments.iter().find(|(id, _)| open_steps.iter().any(|(open_id, _)| Some(*open_id) == *id)).or_else(|| {
            assignments.iter().find(|(_, step)| {
                let assigned_count = assignments.iter().filter(|(_, other)| other.role == step.role).count();
                added_entries.iter().filter(|entry| entry.role == step.role).count() < assigned_count
            })
        });
    let Some((_, ThreadStep { role, text })) = unanswered_assignment else { return Ok(()) };
    Err(Error::failed(format!("the agent for {role} exited but appended no entry as {role} for the step: {text}"))
        .with_hint(format!(
            "check that it reads its prompt and is permitted to run `git internos thread append`, then {RESUME_HINT}"
        )))
}

impl Thread {
    /// Returns the step that a [`ThreadRunner`] assigned through environment variables, if it is for this thread and
    /// `role`.
    pub fn get_assigned_step<T: AsRef<OsStr>>(
        &self,
        role: &Role,
        get_variable: impl Fn(&str) -> Option<T>,
    ) -> Option<StepId> {
        let matches_assignment = Path::new(&get_variable(variables::THREAD)?) == self.path()
            && get_variable(variables::ROLE)?.as_ref() == role.as_str();
        get_variable(variables::STEP_ID).filter(|_| matches_assignment)?.as_ref().to_str()?.parse().ok()
    }
}

/// Acquires the thread's run lock. Agents inherit the lock, so a second run cannot repeat a step that an orphaned agent
/// of a killed run is still executing.
fn acquire_run_lock(thread: &Thread) -> Result<File> {
    let path = thread.path().join(RUN_LOCK_FILE);
    let flags = OFlags::RDONLY | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let lock = File::from(rustix::fs::open(&path, flags, Mode::from_raw_mode(0o666)).with_path("open", &path)?);
    match fs2::FileExt::try_lock_exclusive(&lock) {
        Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Err(Error::refused(format!(
            "another run of `{}`, or an agent that it started, is still running",
            thread.get_slug()
        ))
        .with_hint(format!(
            "wait for it to exit; if only an orphaned background process holds the lock, run `rm {}`",
            quote_for_shell(&path)
        ))),
        lock_result => lock_result.map(|()| lock).with_path("lock", &path),
    }
}
