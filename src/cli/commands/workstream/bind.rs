use clap::Args;
use serde_json::json;

use crate::cli::arguments::{FormatArgs, ProjectArgs, complete_names, complete_workstream_names};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::{Error, Result};
use crate::git::{Repo, WorktreeEntry};
use crate::text::format_truncated_list;
use crate::workspace::{Environment, ThreadId, ThreadIdField, WorkstreamName, WorkstreamSelector, brief, files};

/// Bind a chat thread, a worktree or a branch to a workstream
///
/// A binding is an entry in BRIEF.md by which commands find the workstream. With no flag this binds the current
/// worktree or, in the primary checkout, its branch.
///
/// A thread id replaces the `thread_id` field. A path id (one that starts with claude-code: or devin:) and a chat
/// thread do not replace each other: the chat thread is stored in `thread_id`, and the path id in a `thread_id_*`
/// field.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct WorkstreamBindArgs {
    /// Name of the workstream [default: the one bound to the current directory, worktree or branch]
    #[arg(add = complete_workstream_names(), required_unless_present_any = ["thread_id", "worktree"])]
    name: Option<WorkstreamName>,
    /// Chat thread to bind, as platform:id
    #[arg(long, value_name = "ID")]
    thread_id: Option<ThreadId>,
    /// Keep the existing thread_id, and store the new id in thread_id_PLATFORM
    #[arg(long, requires = "thread_id")]
    also: bool,
    /// Name of the worktree to bind
    #[arg(long, value_name = "NAME", conflicts_with = "thread_id", add = complete_names(list_worktree_names))]
    worktree: Option<String>,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Move a workstream to another thread", "git internos workstream bind auth --thread-id slack:C01/1700000000.1"),
        ("Bind the current worktree", "git internos workstream bind auth"),
    ],
    exit_codes: &[
        (4, "There is no such workstream or worktree."),
        (5, "The thread id, worktree or branch is bound to another workstream."),
    ],
    files: &[("workstreams/NAME/BRIEF.md", "See git-internos-workstream-files(5).")],
    ..HelpSections::EMPTY
};

impl RunCommand for WorkstreamBindArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let environment = self.project.load_environment_with_state(context)?;
        let workstream =
            environment.resolve_workstream(&WorkstreamSelector { workstream: self.name, thread_id: None })?;
        let (binding, replaced_id) = if let Some(id) = &self.thread_id {
            let field = if self.also { ThreadIdField::Secondary } else { ThreadIdField::Primary };
            (id.to_string(), workstream.bind_thread(&environment, id, field)?)
        } else {
            let worktree = self.worktree.map(|name| find_worktree_by_name(&environment, &name)).transpose()?;
            let checkout = worktree.as_ref().map_or_else(|| environment.get_repo(), Ok)?;
            (workstream.bind_checkout(&environment, checkout)?.to_string(), None)
        };
        let text = workstream.read_text(files::BRIEF)?;
        let output = json!({
            "workstream": workstream.name,
            "thread_ids": brief::parse_thread_ids(&text),
            "worktrees": brief::parse_declarations(&text).into_iter().filter_map(|entry| entry.dir).collect::<Vec<_>>(),
            "replaced": replaced_id,
        });
        let suffix = replaced_id.map_or_default(|old_id| format!(", replacing {old_id}"));
        context.ui.print_result(self.format.get_or_text(), &output, |_| {
            format!("Bound {binding} to {}{suffix}", workstream.name)
        })?;
        Ok(ExitStatus::SUCCESS)
    }
}

fn list_worktree_names(environment: &Environment) -> Result<Vec<String>> {
    Ok(environment.get_project()?.list_worktrees()?.iter().map(WorktreeEntry::get_name).collect())
}

fn find_worktree_by_name(environment: &Environment, name: &str) -> Result<Repo> {
    let mut matches = environment.get_project()?.list_worktrees()?;
    matches.retain(|worktree| worktree.get_name() == name);
    match matches.as_slice() {
        [worktree] => Ok(worktree.to_repo()),
        [] => Err(Error::not_found(format!("there is no worktree `{name}`"))
            .with_hint("`git internos worktree list` lists the worktrees")),
        candidates => {
            let paths = format_truncated_list(candidates.iter().map(|worktree| worktree.path.display()));
            Err(Error::refused(format!("several worktrees are named `{name}`: {paths}"))
                .with_hint("change into one of them, and omit --worktree"))
        }
    }
}
