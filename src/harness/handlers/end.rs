//! The hooks for the end of a turn and the end of a session.

use jiff::ZonedDateTime;

use super::session_state::HookSessionState;
use super::{HookContext, ReplyWriter};
use crate::error::Result;
use crate::operations::commit_check;
use crate::operations::commit_check::SizeViolation;
use crate::text::{SingleLine, truncate_to_bytes};
use crate::workspace::{Workstream, files};

const SESSION_END_SUMMARY: &str = "session ended";

impl HookContext<'_> {
    /// Reports the reasons for the agent to continue its turn. Each reason is reported once.
    pub fn handle_turn_end(&self, write_reply: ReplyWriter) -> Result<()> {
        let (state, files) = (self.read_state(), self.record_warning(self.find_size_violations()).unwrap_or_default());
        let format_path = |file: &SizeViolation| file.path.to_string_lossy().into_owned();
        let unreported_files = files.iter().filter(|file| !state.oversized_paths.contains(&format_path(file)));
        let mut reasons: Vec<String> = unreported_files
            .map(|file| {
                format!("git internos: {} {}. `{}` fixes it.", format_path(file), file.violations[0], file.hint)
            })
            .collect();
        if self.record_warning(self.bus.has_unread_request()) == Some(true) {
            reasons.push("git internos: another agent has sent you a question or a handoff.".to_owned());
        }
        if !reasons.is_empty() {
            self.send_with_mail(&reasons.join("\n"), write_reply)?;
        }
        let oversized_paths: Vec<String> = files.iter().map(format_path).collect();
        if oversized_paths == state.oversized_paths {
            Ok(())
        } else {
            self.write_state(&HookSessionState { oversized_paths, ..state })
        }
    }

    fn find_size_violations(&self) -> Result<Vec<SizeViolation>> {
        // Ignore a binding error, since the start hook has already reported it.
        let Ok(Some(workstream)) = self.environment.find_bound_workstream() else { return Ok(Vec::new()) };
        Ok(commit_check::check_live_files(self.environment, &workstream)?
            .into_iter()
            .filter(SizeViolation::is_blocking)
            .collect())
    }

    /// Releases the agent's claims and name. For a session, but not a subagent, also appends a line to SESSIONS.md.
    pub fn handle_end(&self, now: &ZonedDateTime) -> Result<()> {
        self.record_warning(self.bus.end_session());
        self.delete_state();
        let bound_workstream = self.environment.find_bound_workstream().ok().flatten().filter(Workstream::has_files);
        let Some(workstream) = bound_workstream.filter(|_| self.identity.subagent().is_none()) else { return Ok(()) };
        let session = self.bus.get_session();
        let id: SingleLine = truncate_to_bytes(&session.id, 100).parse()?;
        let summary: SingleLine = format!("{} {SESSION_END_SUMMARY}", session.harness.as_str()).parse()?;
        // A harness may send the end event twice.
        let (log, today) = (workstream.read_text(files::SESSIONS).unwrap_or_default(), now.date().to_string());
        let last_line = log.lines().next_back().unwrap_or_default();
        if !(last_line.starts_with(&today) && last_line.ends_with(&format!(" {id} · {summary}"))) {
            workstream.log_session(now, Some(&id), Some(&summary))?;
        }
        Ok(())
    }
}
