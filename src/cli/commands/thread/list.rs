use clap::Args;

use crate::cli::arguments::{FormatArgs, ProjectArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::table::Table;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::text::format_truncated_list;
use crate::thread::ThreadStore;

/// List the project's threads, oldest first, with the roles that have an open step
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ThreadListArgs {
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Find the threads with an open step for @user", "git internos thread list")],
    exit_codes: &[(1, "A thread cannot be read. The others are listed.")],
    files: super::THREAD_FILES,
    ..HelpSections::EMPTY
};

impl RunCommand for ThreadListArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let threads =
            ThreadStore::from_project(self.project.load_environment(context)?.get_project()?)?.list_threads()?;
        let readable_summaries = threads.iter().filter_map(|thread| {
            thread.read_summary().inspect_err(|error| context.ui.print_error_as_warning(error)).ok()
        });
        let summaries: Vec<_> = readable_summaries.collect();
        let mut table = Table::new(&["SLUG", "CREATED", "ENTRIES", "STATE", "OPEN"]);
        for row in &summaries {
            row.findings.iter().for_each(|diagnostic| {
                context.ui.print_warning(format_args!(
                    "{}: {}",
                    row.slug,
                    diagnostic.clone().with_path(crate::thread::LOG_FILE)
                ))
            });
            table.add_row([
                &row.slug,
                &row.timestamp,
                &row.entry_count.to_string(),
                row.state.as_str(),
                &format_truncated_list(&row.open_roles),
            ]);
        }
        let empty_message = "No threads. `git internos thread new SLUG` creates one.";
        context.ui.print_list(self.format.get_or_text(), &summaries, empty_message, |_| table)?;
        Ok(if summaries.len() == threads.len() { ExitStatus::SUCCESS } else { ExitStatus::FINDINGS })
    }
}
