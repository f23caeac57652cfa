use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::{Args, ValueEnum};

use super::InstallResult;
use crate::cli::arguments::FormatArgs;
use crate::cli::commands::completion::Shell;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::text::quote_for_shell;

/// Install completions for bash, zsh and fish
///
/// Bash needs the bash-completion package, as git's own completion does. Zsh has no default directory for a user's
/// functions, so this may print a line that adds one to `fpath`. `init` also installs the completions.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct InstallCompletionsArgs {
    /// Install only for these shells [default: the shells on PATH]
    shells: Vec<Shell>,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Install completions for every shell on PATH", "git internos setup completions")],
    files: &[
        ("~/.local/share/bash-completion/completions/git-internos", "For bash."),
        (
            "~/.local/share/zsh/site-functions/_git-internos",
            "For zsh, unless `fpath` contains a writable directory in your home directory.",
        ),
        ("~/.config/fish/conf.d/git-internos.fish", "For fish."),
    ],
    ..HelpSections::EMPTY
};

impl RunCommand for InstallCompletionsArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let result = write_scripts(context, &self.shells)?;
        context.ui.print_result(self.format.get_or_text(), &result, format_summary)?;
        result.steps.iter().for_each(|step| context.ui.print_hint(step));
        Ok(ExitStatus::SUCCESS)
    }
}

pub fn format_summary(result: &InstallResult) -> String {
    let lines: Vec<String> = result.written_paths.iter().map(|path| format!("Wrote {}", path.display())).collect();
    if lines.is_empty() { "The completions are up to date".to_owned() } else { lines.join("\n") }
}

/// Installs completions as a step of another command. The `fpath` instruction is returned only if `$SHELL` is zsh and
/// the zsh script was written in this run.
pub fn install_completions(context: &Context, shells: &[Shell]) -> Result<InstallResult> {
    let mut result = write_scripts(context, shells)?;
    let uses_zsh = context.get_path_var("SHELL").is_some_and(|shell| shell.ends_with("zsh"));
    if !uses_zsh || !result.written_paths.iter().any(|path| path.ends_with("_git-internos")) {
        result.steps.clear();
    }
    Ok(result)
}

/// Writes the scripts for `shells`, or for all shells on `PATH` if `shells` is empty.
fn write_scripts(context: &Context, shells: &[Shell]) -> Result<InstallResult> {
    let is_selected = |shell: &&Shell| {
        if shells.is_empty() { context.find_program(shell.as_str()).is_some() } else { shells.contains(shell) }
    };
    let mut result = InstallResult::default();
    for shell in Shell::value_variants().iter().filter(is_selected) {
        let path = match shell {
            Shell::Bash => context.get_data_home()?.join("bash-completion/completions/git-internos"),
            Shell::Zsh => find_zsh_dir(context, &mut result.steps)?.join("_git-internos"),
            Shell::Fish => {
                // Fish 3.6.0 never loads a file in completions/ for a git subcommand.
                context.get_xdg_dir("XDG_CONFIG_HOME", ".config")?.join("fish/conf.d/git-internos.fish")
            }
        };
        result.write_file(&path, shell.get_script())?;
    }
    Ok(result)
}

/// Returns a writable `fpath` directory under the user's home directory or this binary's `share`. Otherwise returns a
/// default directory, and appends to `steps` the instruction for adding that directory to `fpath`.
fn find_zsh_dir(context: &Context, steps: &mut Vec<String>) -> Result<PathBuf> {
    let (home, share_dir) = (context.get_home_dir()?, context.find_share_dir()?);
    let fpath = Command::new("zsh").args(["-c", "print -l -- $fpath"]).stdin(Stdio::null()).output();
    let fpath = fpath.map(|output| String::from_utf8_lossy_owned(output.stdout)).unwrap_or_default();
    let is_candidate = |dir: &&Path| dir.starts_with(&home) || *dir == share_dir.join("zsh/site-functions");
    if let Some(dir) = fpath
        .lines()
        .map(Path::new)
        .filter(is_candidate)
        .find(|dir| rustix::fs::access(*dir, rustix::fs::Access::WRITE_OK).is_ok())
    {
        return Ok(dir.to_owned());
    }
    let dir = context.get_data_home()?.join("zsh/site-functions");
    let zshrc = context.get_path_var("ZDOTDIR").unwrap_or(home).join(".zshrc");
    if !std::fs::read_to_string(&zshrc).is_ok_and(|text| text.contains("share/zsh/site-functions")) {
        steps.push(format!(
            "for zsh, add this to {} before compinit: fpath+=({})",
            zshrc.display(),
            quote_for_shell(&dir)
        ));
    }
    Ok(dir)
}
