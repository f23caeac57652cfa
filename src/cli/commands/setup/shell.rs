use clap::{Args, ValueEnum};

use crate::cli::commands::completion::Shell;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::{Error, Result};

/// Print `icd`, a shell function that changes into a worktree by name
///
/// `icd NAME` changes into the worktree, and completes the names. `icd -c NAME` creates it first if it does not exist, and
/// passes further options to `worktree create`. On failure, the working directory does not change.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ShellArgs {
    /// Shell to print the function for [default: the value of SHELL]
    shell: Option<Shell>,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("In ~/.bashrc; in ~/.zshrc, replace bash with zsh", "eval \"$(git internos setup shell bash)\""),
        ("In ~/.config/fish/config.fish", "git internos setup shell fish | source"),
        ("Create a worktree and change into it", "icd -c login --workstream auth"),
    ],
    ..HelpSections::EMPTY
};

const POSIX_SCRIPT: &str = include_str!("../../../../shell/icd.sh");

impl RunCommand for ShellArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let get_login_shell = || Shell::from_str(context.get_path_var("SHELL")?.file_name()?.to_str()?, false).ok();
        let shell = self.shell.or_else(get_login_shell).ok_or_else(|| {
            let value = context.get_var("SHELL").unwrap_or_default();
            Error::usage(format!("SHELL: expected bash, zsh or fish, found `{value}`"))
                .with_hint("pass the shell as an argument: `git internos setup shell bash`")
        })?;
        let (script, line) = match shell {
            Shell::Fish => {
                (include_str!("../../../../shell/icd.fish"), "git internos setup shell fish | source".to_owned())
            }
            _ => (POSIX_SCRIPT, format!("eval \"$(git internos setup shell {})\"", shell.as_str())),
        };
        context.ui.print_text(script)?;
        if context.ui.is_terminal() {
            context.ui.print_hint(format_args!("to define `icd` in every shell, add to its startup file: {line}"));
        }
        Ok(ExitStatus::SUCCESS)
    }
}
