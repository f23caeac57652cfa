use clap::{Args, ValueEnum};

use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

impl Shell {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Bash => "bash",
            Self::Zsh => "zsh",
            Self::Fish => "fish",
        }
    }

    /// Returns this shell's completion script. It only forwards its arguments to the binary, so it is independent of
    /// the command definitions.
    pub fn get_script(self) -> &'static str {
        match self {
            Self::Bash => include_str!("../../../completions/git-internos.bash"),
            Self::Zsh => include_str!("../../../completions/_git-internos"),
            Self::Fish => include_str!("../../../completions/git-internos.fish"),
        }
    }
}

/// Print the completion script for a shell
///
/// The script completes the arguments of `git internos` and `git-internos`, including the current project's worktrees
/// and workstreams. `setup completions` installs the script.
#[derive(Args, Debug)]
#[command(after_long_help = HelpSections { examples: &[("Load it into the current bash", "source <(git internos completion bash)")], ..HelpSections::EMPTY })]
pub struct CompletionArgs {
    /// Shell to print the script for
    shell: Shell,
}

impl RunCommand for CompletionArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        context.ui.print_text(self.shell.get_script()).map(|()| ExitStatus::SUCCESS)
    }
}
