//! Runs all git commands: by argv, without the variables that bind a hook's child processes to its repository.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use super::as_bytes;
use crate::error::{Error, Result};
use crate::process::child_output::wait_with_output;

/// `git rev-parse --local-env-vars`, except the two variables that pass on the user's `-c` options.
pub const REPOSITORY_VARIABLES: [&str; 14] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

const TERMINATION_TIMEOUT: Duration = Duration::from_millis(500);

/// The number of attempts, 100 ms apart, while another git process has locked the index.
const MAX_INDEX_ATTEMPTS: u32 = 30;

#[must_use]
pub(super) struct GitCommand {
    command: Command,
    input: Option<Vec<u8>>,
    timeout: Option<Duration>,
}

impl GitCommand {
    pub fn in_dir(dir: &Path) -> Self {
        let mut command = Command::new("git");
        // With `current_dir`, std may fork instead of using `posix_spawn`, which is slow and stalls the other threads.
        command.arg("-C").arg(dir).env("GIT_OPTIONAL_LOCKS", "0");
        for variable in REPOSITORY_VARIABLES {
            command.env_remove(variable);
        }
        Self { command, input: None, timeout: None }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn with_input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = Some(input.into());
        self
    }

    /// Runs git in its own process group, so that a short write completes and leaves no lock file if this process is
    /// killed.
    pub fn with_own_process_group(mut self) -> Self {
        self.command.process_group(0);
        self
    }

    /// Disables the terminal prompts of git, ssh and Git Credential Manager, and kills git with its children after
    /// `timeout`.
    pub fn without_prompts(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self.command.envs([
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GCM_INTERACTIVE", "never"),
            ("SSH_ASKPASS", "false"),
            ("SSH_ASKPASS_REQUIRE", "force"),
        ]);
        self.command.process_group(0);
        self
    }

    /// Returns stdout, stderr and the exit status when git exits, even if a hook has left a background job. A nonzero
    /// status is not an error.
    pub fn capture_output(&mut self) -> Result<Output> {
        let build_spawn_error =
            |cause| Error::failed(format!("cannot run git: {cause}")).with_hint("install git and put it on PATH");
        let stdin = if self.input.is_some() { Stdio::piped() } else { Stdio::null() };
        let mut child = self
            .command
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(build_spawn_error)?;
        std::thread::scope(|scope| {
            if let (Some(mut stdin), Some(input)) = (child.stdin.take(), &self.input) {
                // Ignore write errors: if git stops reading, its exit status reports the failure.
                scope.spawn(move || stdin.write_all(input));
            }
            let Some(timeout) = self.timeout else { return wait_with_output(child).map_err(build_spawn_error) };
            let (process_group, (sender, receiver)) = (Pid::from_child(&child), mpsc::channel());
            // Detached, since a process that is blocked in the kernel may outlive SIGKILL.
            std::thread::spawn(move || sender.send(wait_with_output(child)));
            match receiver.recv_timeout(timeout) {
                Ok(output) => output.map_err(build_spawn_error),
                Err(_) => {
                    // SIGTERM lets git delete its lock files. A child that was stopped for reading the terminal needs
                    // SIGKILL.
                    let _ = kill_process_group(process_group, Signal::TERM);
                    let _ = receiver.recv_timeout(TERMINATION_TIMEOUT);
                    let _ = kill_process_group(process_group, Signal::KILL);
                    Err(Error::failed(format!("git timed out after {} s", timeout.as_secs())))
                }
            }
        })
    }

    /// Returns stdout, or an error that contains git's message.
    pub fn run(mut self) -> Result<Vec<u8>> {
        let output = self.capture_output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.build_error(&output)) }
    }

    /// Returns stdout without its trailing newline.
    pub fn read_stdout(self) -> Result<String> {
        Ok(decode_stdout(&self.run()?))
    }

    /// As [`Self::read_stdout`], but returns `None` for exit code 1, git's negative result.
    pub fn read_optional_stdout(mut self) -> Result<Option<String>> {
        let output = self.capture_output()?;
        match output.status.code() {
            Some(0) => Ok(Some(decode_stdout(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(self.build_error(&output)),
        }
    }

    pub fn build_error(&self, output: &Output) -> Error {
        let mut args = self.command.get_args().skip(2).map(OsStr::to_string_lossy);
        let subcommand = args.find(|arg| !arg.starts_with('-') && !arg.contains('=')).unwrap_or_default();
        let message = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
        let message = if message.is_empty() { output.status.to_string() } else { message.trim().to_owned() };
        let error = Error::failed(format!("git {subcommand} failed: {message}"));
        if message.contains("No space left") {
            error.into_disk_full()
        } else {
            error.with_hint("fix that error and run the command again")
        }
    }
}

/// Runs the command from `build_command`, and repeats it while another git process has locked the index.
pub(super) fn run_with_index_retry(build_command: impl Fn() -> GitCommand) -> Result<()> {
    for _ in 1..MAX_INDEX_ATTEMPTS {
        match build_command().run() {
            Err(error) if error.message.contains("index.lock") => std::thread::sleep(Duration::from_millis(100)),
            result => return result.map(drop),
        }
    }
    build_command().run().map(drop)
}

fn decode_stdout(stdout: &[u8]) -> String {
    String::from_utf8_lossy(stdout.trim_suffix(b"\n")).into_owned()
}

/// Splits `stdout`, the output of a git command with `-z`, into its records.
pub(super) fn split_records(stdout: &[u8]) -> impl Iterator<Item = &[u8]> {
    stdout.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

pub(super) fn join_with_nul(paths: &[impl AsRef<Path>]) -> Vec<u8> {
    paths.iter().flat_map(|path| as_bytes(path.as_ref()).iter().copied().chain([0])).collect()
}

/// A pathspec that matches `path` literally. Hooks would inherit `--literal-pathspecs`, which breaks their globs.
pub(super) fn build_literal_pathspec(path: &Path) -> OsString {
    [":(literal)".as_ref(), path.as_os_str()].into_iter().collect()
}

pub(super) fn add_pathspecs<'a>(git: GitCommand, paths: impl Iterator<Item = &'a PathBuf>) -> GitCommand {
    let input: Vec<u8> =
        paths.flat_map(|path| build_literal_pathspec(path).into_encoded_bytes().into_iter().chain([0])).collect();
    git.args(["--pathspec-from-file=-", "--pathspec-file-nul"]).with_input(input)
}
