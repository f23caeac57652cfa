use clap::Args;

use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;

/// Print the version
#[derive(Args, Debug)]
#[command(after_long_help = HelpSections { examples: &[("Print it on one line", "git internos version")], ..HelpSections::EMPTY })]
pub struct VersionArgs {
    #[command(flatten)]
    format: FormatArgs,
}

impl RunCommand for VersionArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let version = env!("CARGO_PKG_VERSION");
        let result = serde_json::json!({ "version": version, "bus_format": crate::bus::FORMAT_VERSION });
        context.ui.print_result(self.format.get_or_text(), &result, |_| format!("git-internos {version}"))?;
        Ok(ExitStatus::SUCCESS)
    }
}
