use clap::Args;
use serde_json::json;

use super::worktree::{complete_repo_names, create_with_progress, print_create_result};
use crate::cli::arguments::{FormatArgs, ProjectArgs, complete_workstream_names};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::{Error, Result};
use crate::git::BranchName;
use crate::operations::start::{StartRequest, StartResult};
use crate::operations::task_identity::{resolve_caller_name, resolve_user_name};
use crate::tasks::{AgentName, TaskChangeResult};
use crate::text::{SingleLine, format_count, quote_for_shell};
use crate::workspace::status::StatusFields;
use crate::workspace::{NewWorkstream, ThreadId, WORKTREE_DIR, Workstream, WorkstreamName, files};
use crate::worktree::SETUP_COMMAND;

/// Create or resume a workstream, and print its worktree's path
///
/// A workstream is the directory `workstreams/NAME/`, whose files describe one unit of work. This command creates
/// whichever of these is missing: the workstream, its chat thread binding, a worktree that its BRIEF.md declares, and a
/// task in TICK.md that is tagged with its name. It claims the workstream's next unclaimed task for you, and creates
/// the agent's mailbox. It never reassigns a claimed task, and commits nothing.
///
/// When run again, the command prints the same path and the next step from STATUS.md. It then adds a task only if the
/// workstream has none, and claims one only if all are still in the backlog. --goal and --owner update BRIEF.md: the
/// goal replaces a one-line objective, and is inserted above a longer one.
///
/// With --repo it adds a worktree of another code repo to the same workstream. In a project with no repository it
/// prints the workstream's directory.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS, override_usage = "git internos start [OPTIONS] <NAME>")]
pub struct StartArgs {
    /// Name of the workstream and of its worktree
    #[arg(add = complete_workstream_names())]
    name: Option<WorkstreamName>,
    /// One-line objective for BRIEF.md, and the title of a new task
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    goal: Option<SingleLine>,
    /// Chat thread to bind, as platform:id [default: claude-code:projects/PROJECT/workstreams/NAME]
    #[arg(long, value_name = "ID")]
    thread_id: Option<ThreadId>,
    /// Owner of the workstream [default for a new workstream: git's user.name]
    #[arg(long, value_name = "TEXT")]
    owner: Option<SingleLine>,
    /// Agent that claims the task [default: TICK_AGENT, else your agent name, else git's user.name]
    #[arg(long, visible_alias = "as", value_name = "AGENT")]
    agent: Option<AgentName>,
    /// Code repo, by the name of its directory in code/
    #[arg(long, value_name = "NAME", add = complete_repo_names())]
    repo: Option<String>,
    /// Branch of the worktree [default: feat/NAME]
    #[arg(long, value_name = "BRANCH")]
    branch: Option<BranchName>,
    /// Start point of a new branch
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Fetch, and start a new branch from the base's upstream
    #[arg(long)]
    fetch: bool,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Create a workstream and change into its worktree", "cd \"$(git internos start auth --goal \"Fix login\")\""),
        ("Resume it", "cd \"$(git internos start auth)\""),
    ],
    exit_codes: &[
        (4, "The workstream is archived, or the branch that home is on lacks it."),
        (
            5,
            "The thread id or the worktree is bound to another workstream, the worktree is on another branch or has moved, or --repo is needed.",
        ),
    ],
    files: &[
        ("workstreams/NAME/", "See git-internos-workstream-files(5)."),
        ("code/.worktrees/NAME/, ../REPO.worktrees/NAME/", "The worktree."),
        ("TICK.md", "The task."),
    ],
    environment: &[(
        "TICK_AGENT, INTERNOS_AGENT",
        "The default of --agent. Without them, the session's registered agent name is used.",
    )],
    settings: &[&WORKTREE_DIR, &SETUP_COMMAND],
};

impl RunCommand for StartArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let name = self.name.ok_or_else(|| {
            Error::usage("`start` needs the name of a workstream; there is no daemon to start")
                .with_hint("messages and claims need no daemon: `git internos register NAME` registers an agent")
                .with_hint("`git internos start NAME` creates or resumes a workstream")
        })?;
        let (environment, agent, result) = self.project.write_state(context, |environment| {
            let agent = if self.agent.is_some() {
                self.agent
            } else {
                resolve_caller_name(environment, |name| context.get_var(name))?
            };
            let request = StartRequest {
                workstream: NewWorkstream { name, thread_id: self.thread_id, goal: self.goal, owner: self.owner },
                agent: if agent.is_some() {
                    agent.clone()
                } else {
                    resolve_user_name(environment, |name| context.get_var(name))?
                },
                repo: self.repo,
                branch: self.branch,
                base: self.base,
                should_fetch: self.fetch,
            };
            let result = request.run(environment, &context.get_local_time(), &|manager, new_worktree| {
                create_with_progress(environment, manager, new_worktree)
            })?;
            Ok((environment.clone(), agent, result))
        })?;
        report_start(context, &result);
        report_task(context, &result);
        if let Some(Err(error)) = agent.map(|agent| result.open_mailbox(&context.open_bus(&environment)?, &agent)) {
            context.ui.print_error_as_warning(&error.with_context("cannot create the agent's mailbox"));
        }
        let output = json!({
            "workstream": result.workstream.name,
            "path": result.path.to_string_lossy(),
            "workstream_path": result.workstream.path().to_string_lossy(),
            "created_workstream": result.is_new,
            "created_worktree": result.created_worktree.is_some(),
            "task": result.task.as_ref().ok().map(|change| &change.task),
        });
        context.ui.print_path_result(self.format.get_or_text(), &output, &result.path)?;
        Ok(ExitStatus::SUCCESS)
    }
}

fn report_start(context: &Context, result: &StartResult) {
    let ui = &context.ui;
    let verb = if result.is_new { "Created" } else { "Resumed" };
    ui.print_note(format_args!(
        "{verb} the workstream {} in {}",
        result.workstream.name,
        result.workstream.path().display()
    ));
    if let Some(old_id) = &result.replaced_thread_id {
        ui.print_note(format_args!("It is no longer bound to {old_id}"));
    }
    if let Some(created_worktree) = &result.created_worktree {
        print_create_result(context, created_worktree);
    } else if !result.is_new {
        report_next_step(context, &result.workstream);
    }
    if let Some(trash_entry) = &result.trash_entry {
        ui.print_warning(format_args!(
            "the trash contains {} of the removed worktree {}, in {}",
            format_count(trash_entry.file_count, "file"),
            trash_entry.name,
            trash_entry.path.display()
        ));
        ui.print_hint(format_args!(
            "to restore that worktree, run `git internos worktree remove {}`, then `git internos worktree restore {}`",
            quote_for_shell(&trash_entry.name),
            quote_for_shell(&trash_entry.id)
        ));
    }
    if let Some(problem) = &result.hook_problem {
        ui.print_warning(format_args!("no claim or size limit is enforced at commit: {}", problem.to_single_line()));
    }
    if let Some(change) = &result.objective_change {
        let previous_note = change.replaced_line.as_ref().map_or_default(|line| format!("; it was: {line}"));
        ui.print_note(format_args!("Set the objective in {}{previous_note}", files::BRIEF));
    }
}

fn report_task(context: &Context, result: &StartResult) {
    let ui = &context.ui;
    let TaskChangeResult { task, warnings, .. } = match &result.task {
        Ok(task_change) => task_change,
        Err(error) => return ui.print_error_as_warning(&error.clone().with_context("no task was claimed")),
    };
    let state = match &task.claimed_by {
        _ if !task.is_open() => "done".to_owned(),
        Some(agent) => format!("claimed by {agent}"),
        None => "unclaimed".to_owned(),
    };
    ui.print_note(format_args!("{} is {state}: {}", task.id, task.title));
    warnings.iter().for_each(|warning| ui.print_warning(warning));
    match &task.claimed_by {
        None if task.is_open() && warnings.is_empty() => {
            ui.print_hint(format_args!("`git internos task claim {}` claims it", task.id));
        }
        Some(_) if !warnings.is_empty() => {
            if let Some(name) = context
                .read_caller_identity()
                .ok()
                .and_then(|identity| result.find_ended_task_owner(identity))
                .map(quote_for_shell)
            {
                ui.print_hint(format_args!(
                    "that agent has ended; `git internos register {name}` takes over its name, tasks and messages"
                ));
            }
        }
        _ => {}
    }
}

/// Prints the workstream's next step, as the post-checkout hook does for a new worktree. Ignores read errors, which
/// `recall` reports.
fn report_next_step(context: &Context, workstream: &Workstream) {
    if let Some(next) = workstream.read_text(files::STATUS).ok().and_then(|text| StatusFields::parse(&text).next) {
        context.ui.print_note(format_args!("Next: {next}"));
    }
}
