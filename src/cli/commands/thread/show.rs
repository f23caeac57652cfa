use clap::Args;

use super::ThreadArgs;
use crate::cli::arguments::{Format, FormatArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::{Error, Result};
use crate::thread::{ThreadEntry, ThreadLog, ThreadOutput};

/// Print a thread's brief and entries
///
/// Only complete entries are printed. A changed or truncated entry is reported on standard error.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ThreadShowArgs {
    #[command(flatten)]
    thread: ThreadArgs,
    /// Print only the entry with this number
    #[arg(long, value_name = "N")]
    entry: Option<u64>,
    /// Print only the body of --entry, byte for byte unless standard output is a terminal
    #[arg(long, requires = "entry", conflicts_with_all = ["json", "format"])]
    body_only: bool,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Read a thread", "git internos thread show slow-login"),
        ("Save the body of an entry", "git internos thread show slow-login --entry 2 --body-only > findings.md"),
    ],
    exit_codes: &[(4, "No thread has that slug, or no entry has that number."), super::AMBIGUOUS_EXIT_CODE],
    files: super::THREAD_FILES,
    ..HelpSections::EMPTY
};

impl RunCommand for ThreadShowArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let (_, thread) = self.thread.find_thread(context)?;
        let (brief, text) = (thread.read_brief()?, thread.read_log()?);
        let log = ThreadLog::parse(&text);
        super::print_diagnostics(context, &log.findings);
        let entries: Vec<_> =
            log.entries.iter().filter(|entry| self.entry.is_none_or(|number| number == entry.number)).collect();
        if let Some(number) = self.entry.filter(|_| entries.is_empty()) {
            return Err(Error::not_found(format!("`{}` has no entry {number}", thread.get_slug()))
                .with_hint("omit --entry to print all entries"));
        }

        if self.body_only {
            let body: String = entries.iter().map(|entry| entry.body).collect();
            if context.ui.is_terminal() {
                context.ui.print_text(&body)
            } else {
                context.ui.write_bytes(body.as_bytes())
            }?;
        } else if self.format.get_or_text() == Format::Json {
            context.ui.print_json(&ThreadOutput { status: thread.compute_status(&log), brief: &brief, entries })?;
        } else {
            let brief_text = self.entry.is_none().then(|| format!("{}\n", brief.trim_end()));
            context.ui.print_text(
                &brief_text.into_iter().chain(entries.into_iter().map(render_entry)).collect::<Vec<_>>().join("\n"),
            )?;
        }
        Ok(ExitStatus::SUCCESS)
    }
}

fn render_entry(ThreadEntry { number, title, role, timestamp, body, steps, .. }: &ThreadEntry) -> String {
    let steps: String = steps.iter().map(|step| format!("- {step}\n")).collect();
    format!("## {number} — {title} · {role} · {timestamp}\n\n{}\n\n### Next steps\n\n{steps}", body.trim_end())
}
