//! Finds the ancestor process that outlives the command, skipping git, wrappers and shells run with `-c`.

use crate::harness_table::HARNESSES;
use crate::process::liveness::{Ancestor, Process};

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "mksh", "ash", "fish", "csh", "tcsh", "nu", "busybox"];

/// Programs that exit when the command that they run exits.
const WRAPPERS: &[&str] = &[
    "git",
    "git-internos",
    "env",
    "timeout",
    "gtimeout",
    "time",
    "nice",
    "ionice",
    "nohup",
    "setsid",
    "stdbuf",
    "xargs",
    "find",
    "parallel",
    "flock",
    "sudo",
    "doas",
    "su",
    "runuser",
    "strace",
    "ltrace",
    "perf",
    "make",
    "gmake",
    "just",
    "unshare",
    "nsenter",
    "bwrap",
    "firejail",
    "sandbox-exec",
];

/// Programs to which orphan processes are reparented. Such an ancestor does not identify the caller.
const INIT_PROGRAMS: &[&str] = &["init", "systemd", "launchd", "tini", "docker-init", "dumb-init"];

fn get_program_name(argument: &str) -> &str {
    // A login shell's name starts with a dash.
    argument.rsplit('/').next().unwrap_or(argument).trim_start_matches('-')
}

fn is_one_of(programs: &[&str], ancestor: &Ancestor) -> bool {
    ancestor.arguments.first().is_some_and(|executable| programs.contains(&get_program_name(executable)))
}

/// Whether the options of `shell` include `-c`.
fn has_command_option(shell: &Ancestor) -> bool {
    let mut takes_value = false;
    for argument in shell.arguments.iter().skip(1) {
        if std::mem::take(&mut takes_value) || SHELLS.contains(&argument.as_str()) {
            continue;
        }
        match argument.strip_prefix(['-', '+']) {
            None => return false,
            Some("-command") => return true,
            Some(long_option) if long_option.starts_with('-') => {
                takes_value = matches!(long_option, "-rcfile" | "-init-file")
            }
            Some(short_options) if short_options.contains('c') => return true,
            Some(short_options) => takes_value = short_options.ends_with(['o', 'O']),
        }
    }
    false
}

/// Whether `ancestor` is a forked shell or a shell run with `-c`.
pub fn is_subshell(ancestor: &Ancestor) -> bool {
    is_one_of(SHELLS, ancestor) && (ancestor.is_fork || has_command_option(ancestor))
}

fn is_short_lived(ancestor: &Ancestor) -> bool {
    is_one_of(WRAPPERS, ancestor)
        || is_subshell(ancestor)
        || HARNESSES.iter().any(|descriptor| is_one_of(descriptor.sandbox_programs, ancestor))
}

fn is_below_init(ancestor: &Ancestor) -> bool {
    !is_one_of(INIT_PROGRAMS, ancestor)
}

/// The nearest long-lived ancestor.
pub fn find_long_lived_ancestor(ancestors: impl Iterator<Item = Ancestor>) -> Option<Process> {
    ancestors.take_while(is_below_init).find(|ancestor| !is_short_lived(ancestor)).map(|ancestor| ancestor.process)
}

/// The number of ancestors below the git process that spawned the caller, or 0 if there is no such process. Those
/// ancestors are scripts and their runners, which exit with the git process.
pub fn count_ancestors_below_git(mut ancestors: impl Iterator<Item = Ancestor>) -> usize {
    let is_other_git_command = |ancestor: Ancestor| {
        is_one_of(&["git"], &ancestor) && ancestor.arguments.get(1).is_none_or(|subcommand| subcommand != "internos")
    };
    ancestors.position(is_other_git_command).unwrap_or(0)
}

/// The nearest ancestor that runs the program `name`, directly or under an interpreter such as node.
pub fn find_ancestor_by_program(name: &str, mut ancestors: impl Iterator<Item = Ancestor>) -> Option<Process> {
    let is_named =
        |ancestor: &Ancestor| ancestor.arguments.iter().take(2).any(|argument| get_program_name(argument) == name);
    ancestors.find(|ancestor| is_named(ancestor) && !is_short_lived(ancestor)).map(|ancestor| ancestor.process)
}

/// The outermost ancestor below init. It is the fallback if no ancestor is long-lived, since all commands of one
/// command line share it.
pub fn find_outermost_ancestor(ancestors: impl Iterator<Item = Ancestor>) -> Option<Process> {
    ancestors.take_while(is_below_init).last().map(|ancestor| ancestor.process)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Builds an ancestor for each command line. Its pid is the line's index.
    fn build_ancestors(command_lines: &[&str]) -> impl Iterator<Item = Ancestor> {
        command_lines.iter().enumerate().map(|(pid, line)| Ancestor {
            process: format!("{pid}:1::").parse().unwrap(),
            arguments: shlex::split(line).unwrap(),
            is_fork: false,
        })
    }

    #[test]
    fn short_lived_ancestors_are_skipped() {
        let find_pid = |lines: &[&str]| find_long_lived_ancestor(build_ancestors(lines)).map(|process| process.pid);
        assert_eq!(find_pid(&["git internos claim", "timeout 5 git", "/bin/bash -lc x", "-zsh"]), Some(3));
        assert_eq!(find_pid(&["bash -euo pipefail -c x", "busybox sh -c x", "node agent.js"]), Some(2));
        assert_eq!(find_pid(&["bash --norc build.sh -c", "zsh"]), Some(0));
        assert_eq!(find_pid(&["sh -c x", "/sbin/init"]), None);
    }

    #[test]
    fn ancestors_below_git_are_counted() {
        let ancestors = build_ancestors(&["git internos hooks", "python pre-commit", "git commit", "bash"]);
        assert_eq!(count_ancestors_below_git(ancestors), 2);
        assert_eq!(count_ancestors_below_git(build_ancestors(&["git internos claim", "bash"])), 0);
    }
}
