use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::Args;

use super::InstallResult;
use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand, render_man_pages};
use crate::error::Result;
use crate::text::{format_count, quote_for_shell};

/// Install the man pages, which `git internos --help` opens
///
/// The pages are written to `../share/man` relative to the binary's directory, which man searches by default, or to
/// `~/.local/share/man` if that is not writable. `init` also installs them. Run this again after an upgrade.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ManArgs {
    /// Install into DIR/man1 and DIR/man5
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    dir: Option<PathBuf>,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Install the pages for the current user", "git internos setup man")],
    files: &[("~/.cargo/share/man/", "The default directory after `cargo install`.")],
    ..HelpSections::EMPTY
};

impl RunCommand for ManArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let result = self.dir.map_or_else(|| install_pages(context), |dir| write_pages(&dir))?;
        context.ui.print_result(self.format.get_or_text(), &result, format_summary)?;
        result.steps.iter().for_each(|step| context.ui.print_hint(step));
        Ok(ExitStatus::SUCCESS)
    }
}

pub fn format_summary(result: &InstallResult) -> String {
    match result.written_paths.first().and_then(|page| page.ancestors().nth(2)) {
        Some(dir) => format!("Wrote {} to {}", format_count(result.written_paths.len(), "man page"), dir.display()),
        None => "The man pages are up to date".to_owned(),
    }
}

pub fn install_pages(context: &Context) -> Result<InstallResult> {
    let mut dir = context.find_share_dir()?.join("man");
    let mut result = write_pages(&dir).or_else(|_| {
        dir = context.get_data_home()?.join("man");
        write_pages(&dir)
    })?;
    match is_page_found() {
        Some(true) => {}
        Some(false) => result.steps.push(format!(
            "man does not search that directory; add to your shell's profile: export MANPATH={}:\"$MANPATH\"",
            quote_for_shell(&dir)
        )),
        None => result.steps.push(
            "man is not installed; `git internos help` and `git internos COMMAND --help` work without it".to_owned(),
        ),
    }
    Ok(result)
}

/// Returns whether `man` finds the guide, or `None` if `man` cannot be run.
pub fn is_page_found() -> Option<bool> {
    let output = Command::new("man").args(["-w", "git-internos"]).stdin(Stdio::null()).output().ok()?;
    Some(output.status.success())
}

fn write_pages(dir: &Path) -> Result<InstallResult> {
    let mut result = InstallResult::default();
    for (name, roff) in render_man_pages() {
        result.write_file(&dir.join(format!("man{}", &name[name.len() - 1..])).join(name), &roff)?;
    }
    Ok(result)
}
