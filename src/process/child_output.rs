//! Reads a child's output until the child exits, not until its pipes are closed. A hook may leave a background job that
//! inherits them.

use std::io::{self, PipeReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Output, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;

/// How often to check for the child's exit while a pipe is open and idle.
const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

/// As [`Child::wait_with_output`], but returns when `child` exits.
pub fn wait_with_output(mut child: Child) -> io::Result<Output> {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let mut streams: Vec<(PipeReader, &mut dyn Write)> = Vec::new();
    if let Some(pipe) = child.stdout.take() {
        streams.push((OwnedFd::from(pipe).into(), &mut stdout));
    }
    if let Some(pipe) = child.stderr.take() {
        streams.push((OwnedFd::from(pipe).into(), &mut stderr));
    }
    let status = copy_until_exit(&mut child, streams)?;
    Ok(Output { status, stdout, stderr })
}

/// Runs `command` with its stdout and stderr on this process's stderr. Unless that is a terminal, the output is relayed
/// through a pipe, so that a background job cannot block a caller that reads stderr to its end.
pub fn run_with_output_on_stderr(mut command: Command) -> io::Result<ExitStatus> {
    if io::IsTerminal::is_terminal(&io::stderr()) {
        return command.stdout(io::stderr()).status();
    }
    let (reader, writer) = io::pipe()?;
    let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    // Close this process's copies of the write end.
    drop(command);
    copy_until_exit(&mut child, vec![(reader, &mut io::stderr())])
}

fn copy_until_exit(child: &mut Child, mut streams: Vec<(PipeReader, &mut dyn Write)>) -> io::Result<ExitStatus> {
    let mut buffer = vec![0; 64 << 10];
    while !streams.is_empty() {
        if let Some(status) = child.try_wait()? {
            for (pipe, sink) in streams {
                let pending_bytes = rustix::io::ioctl_fionread(&pipe)?;
                let _ = io::copy(&mut (&pipe).take(pending_bytes), sink);
                discard_later_output(pipe);
            }
            return Ok(status);
        }
        let mut poll_fds: Vec<_> = streams.iter().map(|(pipe, _)| PollFd::new(pipe, PollFlags::IN)).collect();
        match rustix::event::poll(&mut poll_fds, Some(&POLL_INTERVAL)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(errno) => return Err(errno.into()),
        }
        let ready_indexes: Vec<_> =
            (0..poll_fds.len()).filter(|index| !poll_fds[*index].revents().is_empty()).collect();
        for index in ready_indexes.into_iter().rev() {
            let (pipe, sink) = &mut streams[index];
            match pipe.read(&mut buffer)? {
                0 => drop(streams.remove(index)),
                // Ignore a closed sink: the child must still run to its end.
                byte_count => drop(sink.write_all(&buffer[..byte_count])),
            }
        }
    }
    child.wait()
}

/// If a background job still has `pipe` open, starts a reader that ends with the job. Without one, the job's next write
/// would kill it with SIGPIPE.
fn discard_later_output(pipe: PipeReader) {
    let mut poll_fds = [PollFd::new(&pipe, PollFlags::IN)];
    if rustix::event::poll(&mut poll_fds, Some(&Timespec::default())).is_ok()
        && poll_fds[0].revents().contains(PollFlags::HUP)
    {
        return;
    }
    let mut command = Command::new("cat");
    // In the caller's working directory, it would keep a worktree busy.
    command.stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null()).current_dir("/").process_group(0);
    if let Ok(mut reader) = command.spawn() {
        std::thread::spawn(move || reader.wait());
    }
}
