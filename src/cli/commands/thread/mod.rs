//! Relay threads.

mod append;
mod consolidate;
mod list;
mod new;
mod next;
mod run;
mod show;

use clap::{Args, Subcommand};
use clap_complete::ArgValueCandidates;

use crate::cli::arguments::{ProjectArgs, complete_names};
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::thread::{LOG_FILE, Thread, ThreadDiagnostic, ThreadStore};
use crate::workspace::Environment;

/// Pass work between subagents through an append-only log
///
/// A thread is a directory, `.work/TIMESTAMP-SLUG/`, where the slug is its short name. `brief.md` contains the request,
/// and `thread.md` contains the log of entries. Each entry ends with next steps, each assigned to a role such as
/// `@reviewer`. A subagent reads both files, performs one step and appends an entry. The orchestrator, which starts the
/// subagents, passes on only the steps, so no detail is lost in a summary.
#[derive(Args, Debug)]
#[command(arg_required_else_help = true)]
pub struct ThreadCommand {
    #[command(subcommand)]
    action: ThreadSubcommand,
}

#[derive(Subcommand, Debug)]
enum ThreadSubcommand {
    New(new::ThreadNewArgs),
    List(list::ThreadListArgs),
    Show(show::ThreadShowArgs),
    Append(append::ThreadAppendArgs),
    Next(next::ThreadNextArgs),
    Run(run::ThreadRunArgs),
    Consolidate(consolidate::ThreadConsolidateArgs),
}

impl RunCommand for ThreadCommand {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        match self.action {
            ThreadSubcommand::New(args) => args.run(context),
            ThreadSubcommand::List(args) => args.run(context),
            ThreadSubcommand::Show(args) => args.run(context),
            ThreadSubcommand::Append(args) => args.run(context),
            ThreadSubcommand::Next(args) => args.run(context),
            ThreadSubcommand::Run(args) => args.run(context),
            ThreadSubcommand::Consolidate(args) => args.run(context),
        }
    }
}

#[derive(Args, Debug)]
struct ThreadArgs {
    /// Exact slug of the thread, or the name or path of its directory
    #[arg(value_name = "SLUG", add = complete_slugs())]
    thread: String,
    #[command(flatten)]
    project: ProjectArgs,
}

impl ThreadArgs {
    fn find_thread(&self, context: &Context) -> Result<(Environment, Thread)> {
        let environment = self.project.load_environment(context)?;
        let thread = Thread::find_by_name(&environment, &self.thread)?;
        Ok((environment, thread))
    }
}

fn complete_slugs() -> ArgValueCandidates {
    complete_names(|environment| {
        Ok(ThreadStore::from_project(environment.get_project()?)?
            .list_threads()?
            .iter()
            .map(|thread| thread.get_slug().to_owned())
            .collect())
    })
}

const NOT_FOUND_EXIT_CODE: (u8, &str) = (4, "No thread has that slug.");
const AMBIGUOUS_EXIT_CODE: (u8, &str) = (5, "Several threads have that slug.");
const THREAD_FILES: &[(&str, &str)] = &[(".work/TIMESTAMP-SLUG/", "See git-internos-thread(5).")];

fn print_diagnostics(context: &Context, diagnostics: &[ThreadDiagnostic]) {
    diagnostics.iter().for_each(|diagnostic| context.ui.print_diagnostic(&diagnostic.clone().with_path(LOG_FILE)));
}
