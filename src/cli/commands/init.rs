use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;

use super::hooks;
use super::setup::{InstallResult, completions, man};
use crate::cli::arguments::{FormatArgs, ProjectArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::document::paths::serialize_lossy;
use crate::error::Result;
use crate::git::BranchName;
use crate::git_hooks::HookChanges;
use crate::operations::home;
use crate::operations::init;
use crate::text::quote_for_shell;
use crate::workspace::{HomeChoice, IN_TREE, Project, ProjectFields, REMOTE_TIMEOUT, WORKTREE_DIR};

/// Set up a project's state files, git hooks, man pages and completions
///
/// The state files are PROJECT.md, TICK.md, `.tick/` and `workstreams/`. The checkout that contains them is the
/// project's home.
///
/// In a repository that has no state files yet, it creates the state branch `internos-state`, which shares no history
/// with the code, and checks it out in a locked worktree that becomes home. The code checkout stays clean, and git
/// commands there cannot change the state. After you push that branch, a clone finds it without any flag. `setup
/// HARNESS` and the first command that writes state also create it.
///
/// A project stays in-tree, with the primary checkout as home, if PROJECT.md, a workstream or TICK.md is in that
/// checkout, on a local branch, in a stash or on the target branch, or if it has repositories in `code/`.
/// --state-branch migrates such a project: its state files are copied to the branch.
///
/// In home it writes whichever of the state files and AGENTS.md are missing, and adds `merge=union` rules for the
/// append-only logs to .gitattributes. It commits them only on a new state branch. It overwrites nothing, lists what it
/// wrote, and is safe to run again. At the root of a workspace it writes no project files.
///
/// In a project repository, which has code repos in `code/` or is in a workspace and tracks no code, it adds `code/*` to
/// .gitignore.
///
/// It then installs the hooks in the project's repository and its code repos, and the man pages and completions for
/// this binary. If one of these steps fails, it prints a warning and continues.
///
/// A shallow or single-branch clone first queries its remote for a state branch, and fetches it. If the remote is
/// unreachable, a new state branch is created only with --state-branch.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct InitArgs {
    /// Store the state files in the primary checkout, and set internos.inTree
    #[arg(long, conflicts_with = "state_branch")]
    in_tree: bool,
    /// Store the state files on this branch [default for a new project: internos-state]
    #[arg(long, value_name = "BRANCH")]
    state_branch: Option<BranchName>,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Set up the current repository", "git internos init"),
        ("Share the state with other clones", "git push -u origin internos-state"),
        ("Track the state files on the same branches as the code", "git internos init --in-tree"),
        ("Migrate an in-tree project to a state branch", "git internos init --state-branch internos-state"),
    ],
    exit_codes: &[(
        5,
        "The branch exists and is not a state branch, the project already has another state branch, or the remote of a shallow or single-branch clone is unreachable.",
    )],
    files: &[("PROJECT.md, AGENTS.md, TICK.md, .gitattributes", "See git-internos-project-files(5).")],
    settings: &[&IN_TREE, &REMOTE_TIMEOUT, &WORKTREE_DIR],
    ..HelpSections::EMPTY
};

#[derive(Default, Serialize)]
struct InitOutput {
    #[serde(serialize_with = "serialize_lossy")]
    home: PathBuf,
    state_branch: Option<BranchName>,
    /// The project files that were written.
    #[serde(serialize_with = "serialize_lossy")]
    #[serde(rename = "written")]
    written_paths: Vec<PathBuf>,
    hooks: HookChanges,
    #[serde(rename = "man")]
    man_pages: InstallResult,
    completions: InstallResult,
    /// The errors of the failed steps, with their hints.
    warnings: Vec<String>,
}

impl RunCommand for InitArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let choice = match self.state_branch {
            Some(branch) => HomeChoice::StateBranch(branch),
            None if self.in_tree => HomeChoice::InTree,
            None => HomeChoice::Default,
        };
        let repo = self.project.discover_environment(context)?.find_state_branch_repo()?;
        let _writers_lock = repo.as_ref().map(home::lock_home_writers).transpose()?;
        // Discover the environment again, since home may have been deleted while waiting for the lock.
        let environment = self.project.discover_environment(context)?;
        let environment = home::ensure_home(environment, &choice, &context.get_home_listener())?;
        let home = environment.project.as_ref().map_or(environment.cwd.as_path(), Project::root);
        let mut output = InitOutput { home: home.to_owned(), ..InitOutput::default() };
        if environment.is_workspace_root() {
            context
                .ui
                .print_note("A workspace gets no project files; `git internos project create NAME` adds a project.");
        } else {
            let project = environment.get_writable_project()?;
            let project_fields = ProjectFields { owner: environment.read_git_user_name()?, ..ProjectFields::default() };
            output.written_paths = init::write_project_files(project, &project_fields, &context.get_local_time())?;
            if project.has_code_repo_layout()? {
                output.written_paths.extend(project.ignore_code_repos()?);
            }
            output.state_branch = project.get_state_branch();
            if self.in_tree {
                environment.save_in_tree_setting()?;
            }
        }
        let commit =
            output.state_branch.is_some().then(|| environment.get_project().and_then(init::commit_first_state));
        let commit = output
            .unwrap_or_warn(context, "the project's files are not committed", commit.transpose())
            .unwrap_or_default();
        context.report_skipped_hooks(&commit.skipped_hooks);
        output.hooks = output.unwrap_or_warn(
            context,
            "no hooks were installed",
            hooks::install_project_hooks(context, &environment),
        );
        output.man_pages = output.unwrap_or_warn(context, "no man pages were installed", man::install_pages(context));
        output.completions = output.unwrap_or_warn(
            context,
            "no completions were installed",
            completions::install_completions(context, &[]),
        );

        context.ui.print_result(self.format.get_or_text(), &output, |output| output.render_text(&environment.cwd))?;
        output.hooks.manual_steps.iter().for_each(|step| context.ui.print_diagnostic(step));
        let steps = [&output.man_pages.steps, &output.completions.steps];
        steps.into_iter().flatten().for_each(|step| context.ui.print_hint(step));
        match &output.state_branch {
            Some(branch) if commit.id.is_some() => context.ui.print_hint(format_args!(
                "`git push -u origin {}` shares the state files with other clones",
                quote_for_shell(branch.as_str())
            )),
            None if !output.written_paths.is_empty() => {
                context
                    .ui
                    .print_hint("commit the project's files; then `git internos start NAME` creates a workstream");
            }
            _ => {}
        }
        Ok(ExitStatus::SUCCESS)
    }
}

impl InitOutput {
    /// Returns the value of `result`. On an error, prints and records a warning and returns `T::default()`.
    fn unwrap_or_warn<T: Default>(&mut self, context: &Context, consequence: &str, result: Result<T>) -> T {
        result.unwrap_or_else(|error| {
            let error = error.with_context(consequence).with_hint("then run `git internos init` again");
            context.ui.print_error_as_warning(&error);
            self.warnings.push(error.to_single_line());
            T::default()
        })
    }

    fn render_text(&self, cwd: &Path) -> String {
        let format_written = |path: &PathBuf| format!("Wrote {}", path.strip_prefix(cwd).unwrap_or(path).display());
        let mut lines: Vec<String> =
            self.written_paths.iter().chain(&self.hooks.changed_paths).map(format_written).collect();
        lines.extend((!self.man_pages.written_paths.is_empty()).then(|| man::format_summary(&self.man_pages)));
        lines.extend(self.completions.written_paths.iter().map(format_written));
        lines.extend(self.hooks.notes.iter().map(|note| format!("Note: {note}")));
        if lines.is_empty() { format!("Nothing to write in {}", self.home.display()) } else { lines.join("\n") }
    }
}
