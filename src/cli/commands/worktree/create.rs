use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use indicatif::ProgressBar;

use super::RepoScopeArgs;
use crate::cli::arguments::{FormatArgs, complete_workstream_names};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::git::{BranchName, abbreviate_id};
use crate::operations::worktrees;
use crate::text::{format_count, format_truncated_list, quote_for_shell};
use crate::workspace::{Environment, WORKTREE_DIR, WorkstreamName, WorktreeName};
use crate::worktree::{
    CreateProgress, CreateRequest, CreateResult, PROTECT_SETTING, SETUP_COMMAND, TARGET, WorktreeManager,
};

/// Create a worktree and print its path
///
/// A new branch starts from `internos.target` if set, else from the branch that the primary checkout is on, and
/// has no upstream. If its base is ahead of its own upstream only by changes to workstreams, TICK.md and PROJECT.md, as
/// after checkpoints, it starts from the merge base of the two, which keeps those out of a pull request; `--base`
/// includes them. A branch that exists is checked out as it is; one that exists only on a remote is continued and
/// tracked, and `checkout.defaultRemote` chooses among several remotes. Without `--branch`, an old `feat/NAME` that has
/// landed or is empty is not continued.
///
/// The worktree is created in `code/.worktrees/`, or in `../REPO.worktrees/` if the checkout's root tracks package.json,
/// go.work or a Cargo workspace.
///
/// Ignored files that `.worktreeinclude` names are copied from the primary checkout, and so is an ignored hooks
/// directory such as husky's, but never a virtualenv. The submodules that the primary checkout has are checked out from
/// its objects. Then the repository's post-checkout hook runs, and `internos.setupCommand`; their background jobs are
/// not waited for. If any step fails, the creation is rolled back, but a missing submodule is only a warning.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct CreateArgs {
    /// Worktree directory name: lower-case letters, digits, dots, dashes and underscores
    name: WorktreeName,
    /// The branch to create or check out [default: feat/NAME]
    #[arg(long, value_name = "BRANCH")]
    branch: Option<BranchName>,
    /// Start point of the new branch; a protected branch also becomes its destination
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Fetch, and start from the base's upstream
    #[arg(long)]
    fetch: bool,
    /// Declare the worktree in this workstream's BRIEF [default: the workstream that contains the working directory]
    #[arg(long, value_name = "NAME", add = complete_workstream_names())]
    workstream: Option<WorkstreamName>,
    #[command(flatten)]
    repo_scope: RepoScopeArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        (
            "Create a worktree for a workstream and change to its directory",
            "cd \"$(git internos worktree create login --workstream auth)\"",
        ),
        (
            "Start a fix from the remote's newest commit",
            "git internos worktree create crash --branch fix/crash --fetch",
        ),
    ],
    exit_codes: &[
        (1, "The path exists, or the checkout, a hook or the set-up command failed."),
        (4, "There is no such workstream."),
        (5, "The branch is checked out elsewhere or on several remotes, --base would reset it, or --repo is needed."),
    ],
    files: &[
        ("code/.worktrees/NAME/, ../REPO.worktrees/NAME/", "The worktree."),
        (".worktreeinclude", "In the code repo's root: the ignored files to copy, by the rules of gitignore(5)."),
    ],
    settings: &[&WORKTREE_DIR, &SETUP_COMMAND, &TARGET, &PROTECT_SETTING],
    ..HelpSections::EMPTY
};

impl RunCommand for CreateArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let (environment, manager) = RepoScopeArgs::for_all_repos(self.repo_scope.project).open_manager(context)?;
        let workstream = worktrees::select_workstream(&environment, self.workstream.as_ref())?;
        let request = CreateRequest {
            name: self.name,
            repo: self.repo_scope.repo,
            branch: self.branch,
            default_branch: None,
            base: self.base,
            fetch: self.fetch,
            workstream,
        };
        let result = create_with_progress(&environment, &manager, &request)?;
        print_create_result(context, &result);
        context.ui.print_path_result(self.format.get_or_text(), &result, &result.path)?;
        Ok(ExitStatus::SUCCESS)
    }
}

/// Creates the worktree, and shows a progress spinner if the output is a terminal.
pub fn create_with_progress(
    environment: &Environment,
    manager: &WorktreeManager,
    request: &CreateRequest,
) -> Result<CreateResult> {
    let spinner = ProgressBar::new_spinner();
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
    let result = worktrees::create_worktree(environment, manager, request, &|step| match step {
        CreateProgress::SetupCommand => spinner.finish_and_clear(),
        CreateProgress::Fetch => spinner.set_message("Fetching"),
        CreateProgress::Checkout => spinner.set_message("Checking out"),
        CreateProgress::CopyIncludedFiles => spinner.set_message("Copying ignored files"),
        CreateProgress::PostCheckoutHook => spinner.set_message("Running the post-checkout hook"),
    });
    spinner.finish_and_clear();
    result
}

pub fn print_create_result(context: &Context, result: &CreateResult) {
    let (ui, head) = (&context.ui, &result.head[..9]);
    print_location(context, result);
    match &result.base {
        None => {
            ui.print_note(format_args!("Created {} on the existing branch {} at {head}", result.name, result.branch))
        }
        Some(base) => {
            ui.print_note(format_args!("Created {} on {}, from {} at {head}", result.name, result.branch, base.name));
            if let Some(destination) = &base.destination {
                ui.print_note(format_args!("It will land in {destination}"));
            }
            let upstream = base.upstream.as_deref().unwrap_or_default();
            if base.behind_count > 0 {
                ui.print_warning(format_args!(
                    "{} is {} behind {upstream}; --fetch starts from the upstream",
                    base.name,
                    format_count(base.behind_count, "commit")
                ));
            }
            if base.omitted_count > 0 {
                ui.print_note(format_args!(
                    "It omits {} of {}, with changes to state files only",
                    format_count(base.omitted_count, "unpushed commit"),
                    base.name
                ));
            }
            if base.ahead_count > 0 {
                ui.print_warning(format_args!(
                    "{} has {}, not in {upstream}, which this branch now contains too",
                    base.name,
                    format_count(base.ahead_count, "unpushed commit")
                ));
            }
        }
    }
    print_branch_notes(context, result);
    print_file_notes(context, result);
    result.submodule_warnings.iter().for_each(|warning| ui.print_warning(warning.to_single_line()));
    if !result.hook_output.is_empty() {
        ui.print_note(&result.hook_output);
    }
    if let Some(error) = &result.harness_settings_error {
        ui.print_note(format_args!("The harness settings were not installed in it: {error}"));
    }
}

fn print_location(context: &Context, result: &CreateResult) {
    if let Some(location) = &result.new_location {
        let reason = location.manifest.map_or(
            "the previous directory is read-only or belongs to another repository".to_owned(),
            |manifest| {
                format!("this checkout tracks {manifest}, and its tools would treat nested worktrees as part of it")
            },
        );
        context.ui.print_note(format_args!(
            "New worktrees are created in {}: {reason}. {} overrides this",
            location.path.display(),
            WORKTREE_DIR.name
        ));
    }
    if !result.alternative_repos.is_empty() {
        let options = result.alternative_repos.iter().map(|name| format!("--repo {}", quote_for_shell(name)));
        context.ui.print_note(format_args!(
            "Using the repository {}; for another, pass {}",
            result.repo,
            format_truncated_list(options)
        ));
    }
}

fn print_branch_notes(context: &Context, result: &CreateResult) {
    let (ui, branch) = (&context.ui, &result.branch);
    if let Some(replaced_branch) = &result.replaced_branch {
        let tip = abbreviate_id(replaced_branch.tip);
        ui.print_note(format_args!("It replaces the old {branch} at {tip}, which had landed or was empty"));
    }
    for name in result.base.iter().flat_map(|base| &base.obsolete_remote_branches) {
        ui.print_note(format_args!(
            "It does not continue {name}, which has landed or is empty; a push may need to replace that branch"
        ));
    }
    if result.has_landed {
        ui.print_warning(format_args!("{branch} has already landed; for new work, choose a new branch"));
    }
    if let Some(error) = &result.upstream_error {
        ui.print_warning(format_args!("{branch} has no upstream: {error}"));
    }
}

fn print_file_notes(context: &Context, result: &CreateResult) {
    let ui = &context.ui;
    let format_paths = |paths: &[PathBuf]| format_truncated_list(paths.iter().map(|path| path.display()));
    if !result.copied_files.is_empty() {
        ui.print_note(format_args!("Copied {}", format_paths(&result.copied_files)));
    }
    if !result.skipped_files.is_empty() {
        let paths = format_paths(&result.skipped_files);
        ui.print_warning(format_args!("not copied, since {} does not ignore them: {paths}", result.branch));
    }
    if !result.dangling_links.is_empty() {
        ui.print_warning(format_args!(
            "these symlinks now point into the worktree, which lacks their targets: {}; list the targets in .worktreeinclude",
            format_paths(&result.dangling_links)
        ));
    }
    let is_copyable = |name: &&String| !result.virtualenvs.iter().any(|virtualenv| virtualenv == Path::new(name));
    let missing_files: Vec<_> = result.missing_files.iter().filter(is_copyable).map(String::as_str).collect();
    if !missing_files.is_empty() {
        ui.print_note(format_args!(
            "Only the primary checkout has {}: list files in .worktreeinclude, or set {}",
            missing_files.join(", "),
            SETUP_COMMAND.name
        ));
    }
    if !result.virtualenvs.is_empty() {
        ui.print_note(format_args!(
            "The worktree needs its own {}, since a virtualenv runs the code of the checkout that it was created in: \
             create it with {}",
            format_paths(&result.virtualenvs),
            SETUP_COMMAND.name
        ));
    }
    if !result.missing_hooks.is_empty() {
        ui.print_note(format_args!(
            "Hooks that will not run in this worktree as they do in the primary checkout: {}. Commit them there and \
             merge that into {}",
            format_paths(&result.missing_hooks),
            result.branch
        ));
    }
}
