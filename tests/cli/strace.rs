//! Signals that strace delivers to the binary at chosen system calls.

use std::process::Stdio;

use crate::sandbox::{BINARY, TestEnvironment};

const SYSCALL_SETS: [&str; 7] =
    ["?rename,?renameat", "renameat2", "?unlink", "unlinkat", "?mkdir,?mkdirat", "write", "?clone3,?vfork"];

/// Kills `args` at the first, second, ... system call of each kind until it succeeds. Calls `check` after every run.
/// Returns the number of kills.
pub fn kill_at_every_call(repo: &TestEnvironment, args: &str, check: impl Fn(&str)) -> usize {
    let mut kill_count = 0;
    for syscalls in SYSCALL_SETS {
        for call_number in 1.. {
            let strace = format!(
                "-f -b execve -o /dev/null -e trace={syscalls} -e inject={syscalls}:signal=KILL:when={call_number}"
            );
            let output = repo
                .with_env("RAYON_NUM_THREADS", "1")
                .run("strace", strace.split(' ').chain([BINARY]).chain(args.split(' ')));
            check(&format!("{syscalls} #{call_number}: {output}"));
            if output.exit_code == 0 {
                break;
            }
            assert_eq!(output.exit_code, -1, "{output}");
            kill_count += 1;
        }
    }
    assert!(kill_count >= 6, "only {kill_count} kills");
    kill_count
}

/// Runs `args` under strace with `options`, which inject SIGSTOP, and calls `on_stop` at each stop. Returns the exit
/// code and stderr.
pub fn run_with_stops(
    environment: &TestEnvironment,
    options: &str,
    args: &str,
    mut on_stop: impl FnMut(),
) -> (i32, String) {
    let root = environment.with_root_dir();
    root.write("trace", "");
    let mut command = environment.build_command("strace");
    command.arg("-o").arg(root.join("trace")).args(shlex::split(options).unwrap());
    command.args(["sh", "-c", r#"echo $$ >"$0"; exec "$@""#]).arg(root.join("pid")).arg(BINARY);
    let mut child =
        command.args(shlex::split(args).unwrap()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stop_count = 0;
    while child.try_wait().unwrap().is_none() {
        if root.read("trace").matches("stopped by SIGSTOP").count() > stop_count {
            stop_count += 1;
            on_stop();
            root.run_shell("kill -CONT $(cat pid)").assert_success();
        }
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    let output = child.wait_with_output().unwrap();
    (output.status.code().unwrap(), String::from_utf8_lossy(&output.stderr).into_owned())
}
