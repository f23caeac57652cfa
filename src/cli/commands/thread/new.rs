use std::path::PathBuf;

use clap::{Args, ValueHint};

use crate::cli::arguments::{FormatArgs, ProjectArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::input::read_text;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::text::quote_for_shell;
use crate::thread::{NewThreadRequest, Slug, ThreadStore};

/// Create a thread, or resume the one with this slug, and print its directory
///
/// Creates `brief.md` with the verbatim request, a `thread.md` with no entries, and `PROTOCOL.md` with instructions for
/// the subagents. All worktrees share the directory, and it is excluded from `git status`. If the thread exists, any
/// text that its brief lacks is appended to the brief.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ThreadNewArgs {
    /// A slug, or a description; a description is the default request, and its first eight words form the slug
    #[arg(value_name = "SLUG", add = super::complete_slugs())]
    name: String,
    /// The slug to use with a description
    #[arg(long)]
    slug: Option<Slug>,
    /// The user's request, verbatim; - is standard input
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    request: Option<String>,
    /// Read the request from FILE; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "request", value_hint = ValueHint::FilePath)]
    request_file: Option<PathBuf>,
    /// Background information for the subagents
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    context: Option<String>,
    /// The expected outputs of the thread
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    outputs: Option<String>,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Create a thread from a description", "git internos thread new \"Find out why login is slow\""),
        ("Read the request from a file", "git internos thread new slow-login --request-file request.md"),
    ],
    exit_codes: &[(5, "Several threads have that slug, or a long description yields the slug of a different request.")],
    files: super::THREAD_FILES,
    ..HelpSections::EMPTY
};

impl RunCommand for ThreadNewArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let store = ThreadStore::from_project(self.project.load_environment(context)?.get_project()?)?;
        let request_file = self.request_file.as_deref().map(|path| context.find_input_path(path));
        let request = read_text(request_file.as_deref(), self.request)?;
        let options = NewThreadRequest {
            name: self.name,
            slug: self.slug,
            request,
            context: self.context,
            outputs: self.outputs,
        };
        let result = store.open_or_create_thread(&options, &context.get_local_time())?;
        let slug = quote_for_shell(&result.slug);
        if result.is_new {
            context.ui.print_note(format_args!(
                "Started {slug}. Next: git internos thread run {slug} --role ROLE --agent COMMAND"
            ));
        } else {
            context.ui.print_note(format_args!("Resumed {slug}. Next: git internos thread next {slug}"));
        }
        if result.is_brief_extended {
            context.ui.print_note("Appended the given text to brief.md");
        }
        context.ui.print_path_result(self.format.get_or_text(), &result, &result.path)?;
        Ok(ExitStatus::SUCCESS)
    }
}
