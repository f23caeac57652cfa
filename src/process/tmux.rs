//! The only interface to tmux. Arguments are passed by argv, and session names are matched exactly.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde::Serialize;

use crate::error::{Error, Result};
use crate::text::impl_string_display;

/// A session name that tmux stores unchanged.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct TmuxName(String);

impl_string_display!(TmuxName);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartResult {
    Started,
    AlreadyRunning,
}

impl TmuxName {
    /// Replaces each character of `name` that tmux treats specially with `_`: tmux converts `.` and `:`, expands `#`,
    /// escapes `\` and `$`, and ends a command at `;`.
    pub fn new(name: &str) -> Self {
        Self(name.replace(|c: char| c.is_control() || ".:#\\$;".contains(c), "_"))
    }

    /// Formats the name as a tmux target. Without the `=` prefix, tmux would also match a session name by prefix.
    fn format_target(&self) -> String {
        format!("={}", self.0)
    }

    pub fn is_running(&self) -> Result<bool> {
        Ok(capture_output(Command::new("tmux").args(["has-session", "-t", &self.format_target()]))?.status.success())
    }

    /// Starts a detached session with one shell in `dir`. If that starts a tmux server, `excluded_variables` are
    /// removed from the server's environment, which every later shell inherits.
    pub fn start_session(&self, dir: &Path, excluded_variables: &[&str]) -> Result<StartResult> {
        let mut command = Command::new("tmux");
        for variable in excluded_variables {
            command.env_remove(variable);
        }
        // Run in `/`: a new server keeps its initial working directory, which would mark a worktree as in use.
        command.current_dir("/").args(["new-session", "-d", "-s", &self.0, "-c"]).arg(escape_tmux_format(dir));
        let output = capture_output(&mut command)?;
        // tmux exits with 0 when it cannot start its server.
        if !self.is_running()? {
            let stderr = String::from_utf8_lossy(&output.stderr);
            return Err(Error::failed(format!("tmux did not start the session {}: {}", self.0, stderr.trim()))
                .with_hint("check that `tmux new-session` works in a terminal"));
        }
        Ok(if output.status.success() { StartResult::Started } else { StartResult::AlreadyRunning })
    }

    /// Replaces this process with a tmux client that attaches the terminal to this session. Returns only on failure.
    pub fn attach_terminal(&self) -> Error {
        self.exec_client("attach-session")
    }

    /// As [`Self::attach_terminal`], for a caller inside tmux: switches the existing client to this session.
    pub fn switch_client(&self) -> Error {
        self.exec_client("switch-client")
    }

    fn exec_client(&self, subcommand: &str) -> Error {
        build_spawn_error(&Command::new("tmux").args([subcommand, "-t", &self.format_target()]).exec())
    }
}

/// Returns the sessions of the caller's tmux server, or an empty set if no server is running.
pub fn list_running_sessions() -> Result<HashSet<TmuxName>> {
    // Without `-u`, a client in the C locale prints `_` for non-ASCII characters.
    let output = capture_output(Command::new("tmux").args(["-u", "list-sessions", "-F", "#{session_name}"]))?;
    Ok(String::from_utf8_lossy(&output.stdout).lines().map(|name| TmuxName(name.to_owned())).collect())
}

fn build_spawn_error(cause: &io::Error) -> Error {
    if cause.kind() == io::ErrorKind::NotFound {
        return Error::failed("tmux is not installed, or not on PATH")
            .with_hint("install it, for example with `apt install tmux` or `brew install tmux`");
    }
    Error::from_cause(cause).with_context("cannot run tmux")
}

fn capture_output(command: &mut Command) -> Result<Output> {
    command.stdin(Stdio::null()).output().map_err(|cause| build_spawn_error(&cause))
}

/// Escapes `dir` as a tmux format that expands to itself. `#` is doubled, except in a run before `[`, which tmux does
/// not expand.
fn escape_tmux_format(dir: &Path) -> OsString {
    let mut format = Vec::new();
    let mut runs = dir.as_os_str().as_encoded_bytes().chunk_by(|a, b| (*a == b'#') == (*b == b'#')).peekable();
    while let Some(run) = runs.next() {
        let is_doubled = run[0] == b'#' && runs.peek().is_none_or(|next| next[0] != b'[');
        format.extend(run.repeat(1 + usize::from(is_doubled)));
    }
    if format.ends_with(b";") {
        format.push(b'/');
    }
    OsString::from_vec(format)
}
