//! The worktree commands.

mod create;
mod land;
mod ledger;
mod list;
mod overlap;
mod path;
mod prune;
mod remove;
mod repair;
mod restore;
mod trash;

use clap::{Args, Subcommand};
use clap_complete::ArgValueCandidates;

pub(super) use create::{create_with_progress, print_create_result};
pub(super) use list::build_verdict_cell;
pub(super) use overlap::build_files_table;

use crate::cli::arguments::{ProjectArgs, complete_names};
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::git;
use crate::operations::worktrees;
use crate::text::quote_for_shell;
use crate::workspace::{Environment, files};
use crate::worktree::{RemoveResult, Worktree, WorktreeManager, WorktreeScope};

/// Create, list, land and remove worktrees
///
/// Worktrees are created in the project's `code/.worktrees/`, which is excluded from `git status`, or in
/// `../REPO.worktrees/` if the checkout's root tracks package.json, go.work or a Cargo workspace. These commands need
/// no `init`, and cover every worktree there, whichever program created it. git-internos-worktrees(5) defines the
/// worktree directory, the verdicts, landing and the trash.
#[derive(Args, Debug)]
#[command(arg_required_else_help = true)]
pub struct WorktreeCommand {
    #[command(subcommand)]
    action: WorktreeSubcommand,
}

#[derive(Subcommand, Debug)]
enum WorktreeSubcommand {
    Create(create::CreateArgs),
    List(list::ListArgs),
    Path(path::PathArgs),
    Overlap(overlap::OverlapArgs),
    Land(land::LandArgs),
    Prune(prune::PruneArgs),
    Remove(remove::RemoveArgs),
    Restore(restore::RestoreArgs),
    Trash(trash::TrashArgs),
    Repair(repair::RepairArgs),
    Ledger(ledger::LedgerArgs),
}

impl RunCommand for WorktreeCommand {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        match self.action {
            WorktreeSubcommand::Create(args) => args.run(context),
            WorktreeSubcommand::List(args) => args.run(context),
            WorktreeSubcommand::Path(args) => args.run(context),
            WorktreeSubcommand::Overlap(args) => args.run(context),
            WorktreeSubcommand::Land(args) => args.run(context),
            WorktreeSubcommand::Prune(args) => args.run(context),
            WorktreeSubcommand::Remove(args) => args.run(context),
            WorktreeSubcommand::Restore(args) => args.run(context),
            WorktreeSubcommand::Trash(args) => args.run(context),
            WorktreeSubcommand::Repair(args) => args.run(context),
            WorktreeSubcommand::Ledger(args) => args.run(context),
        }
    }
}

#[derive(Args, Debug)]
struct RepoScopeArgs {
    /// Only this code repo, by the name of its directory in code/
    #[arg(long, value_name = "NAME", add = complete_repo_names(), display_order = 899)]
    repo: Option<String>,
    #[command(flatten)]
    project: ProjectArgs,
}

impl RepoScopeArgs {
    fn for_all_repos(project: ProjectArgs) -> Self {
        Self { repo: None, project }
    }

    /// Opens the manager, and prints the result of recovering each interrupted operation.
    fn open_manager(&self, context: &Context) -> Result<(Environment, WorktreeManager)> {
        let environment = self.project.load_environment(context)?;
        let (manager, recovery_results) = worktrees::open_manager(&environment, self.repo.as_deref())?;
        for result in recovery_results {
            match result {
                Ok(outcome) => context.ui.print_note(format_args!("Recovered: {outcome}")),
                Err(error) => context.ui.print_error_as_warning(&error),
            }
        }
        Ok((environment, manager))
    }
}

/// The options that select which worktrees get a verdict, and whether remotes are fetched first.
#[derive(Args, Debug)]
struct StatusScopeArgs {
    /// Include the repository's worktrees outside the worktree directory
    #[arg(long)]
    all: bool,
    /// Fetch the target's remote first, and the 500 newest pull requests
    #[arg(long)]
    fetch: bool,
    #[command(flatten)]
    repo_scope: RepoScopeArgs,
}

impl StatusScopeArgs {
    fn get_scope(&self) -> WorktreeScope {
        if self.all { WorktreeScope::All } else { WorktreeScope::Managed }
    }

    fn open_manager(&self, context: &Context) -> Result<(Environment, WorktreeManager)> {
        let (environment, manager) = self.repo_scope.open_manager(context)?;
        if self.fetch {
            manager.fetch_destinations(self.get_scope())?;
        }
        Ok((environment, manager))
    }
}

/// Finds the worktree `name`, which may also be a path relative to the working directory.
fn find_worktree(context: &Context, manager: &WorktreeManager, name: &str) -> Result<Worktree> {
    let find_by_path = || manager.find_worktree(context.get_cwd().ok()?.join(name).canonicalize().ok()?.to_str()?).ok();
    manager.find_worktree(name).or_else(|error| find_by_path().filter(|_| !name.is_empty()).ok_or(error))
}

/// Prints a hint for committing the tracked BRIEF.md files that the removals modified. Until they are committed, those
/// changes block `git pull --rebase`.
fn print_brief_commit_hints<'a>(
    context: &Context,
    manager: &WorktreeManager,
    removals: impl IntoIterator<Item = &'a RemoveResult>,
) {
    let workstreams_dir = manager.project.root().join("workstreams");
    let workstream_names = removals.into_iter().flat_map(|removal| &removal.undeclared_workstreams);
    let briefs: Vec<_> = workstream_names.map(|name| workstreams_dir.join(name).join(files::BRIEF)).collect();
    let home = manager.project.discover_home().ok().flatten().filter(|_| !briefs.is_empty());
    let changes = home.and_then(|home| git::state_commit::list_changed_files(&home, &briefs).ok()).unwrap_or_default();
    for path in changes.iter().filter(|file| !file.is_untracked).map(|file| &file.path) {
        let name = quote_for_shell(path.parent().and_then(std::path::Path::file_name).unwrap_or_default());
        let git_command = format!("git -C {}", quote_for_shell(&manager.project.layout_root));
        context.ui.print_hint(format_args!(
            "commit the BRIEF with `{git_command} internos checkpoint --workstream {name} --commit`"
        ));
    }
}

pub(super) fn complete_repo_names() -> ArgValueCandidates {
    complete_names(|environment| {
        Ok(environment.get_project()?.list_code_repos()?.into_iter().map(|code_repo| code_repo.name).collect())
    })
}

pub(super) fn complete_worktree_names() -> ArgValueCandidates {
    complete_names(|environment| {
        let manager = WorktreeManager::from_environment(environment, None)?;
        Ok(manager.list_worktrees(WorktreeScope::All)?.iter().map(Worktree::get_name).collect())
    })
}
