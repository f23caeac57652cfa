use clap::Args;

use crate::cli::arguments::{FormatArgs, ProjectArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::git::Repo;
use crate::git_hooks;
use crate::git_hooks::HookChanges;
use crate::workspace::Environment;

/// Install the git hooks in the project's repository and its code repos
///
/// One installation covers all worktrees of a repository. Each hook is a shim: a shell script that finds and runs this
/// program.
///
/// An existing hook, in any language, runs first with its arguments and standard input, and a nonzero exit status still
/// fails the operation. If `core.hooksPath` points to scripts inside the repository, as with husky, one line is added
/// to each script. A hooks directory that other repositories share is never modified: with git 2.54 or later the hooks
/// are defined in the repository's config, and with an older git this command prints the line to add.
///
/// If the pre-commit framework or prek is installed, the shim is named `EVENT.legacy`, which those tools run first.
/// Lines that you append to a shim also run, and are preserved.
///
/// When another tool replaces a shim, the shim is restored and runs that tool's hook first. This happens as soon as the
/// replaced hook returns, when another shim runs, on `claim`, and when an agent's session starts. In a repository that
/// uses lefthook, post-index-change and commit-msg hooks also restore the shim before a commit, unless those hooks
/// already exist. A deleted shim is not restored.
///
/// Git LFS accepts a post-checkout hook only if its first 1,024 bytes are blank or are the script of Git LFS. If
/// git-lfs is on PATH, the shim is padded accordingly, so that `git lfs install` works before or after this command.
///
/// A shim records the path of this program, so it works without PATH, as in a GUI client. If the program is missing,
/// the shim prints a warning and allows the commit.
#[derive(Args, Debug)]
#[command(after_long_help = INSTALL_NOTES)]
pub struct HooksInstallArgs {
    /// Only restore the hooks that another tool has replaced in this repository
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const FILES: &[(&str, &str)] = &[
    (".git/hooks/", "The three shims."),
    (".git/hooks.internos/", "The original hooks, and backups of replaced or edited hooks."),
    (".git/internos-hooks/", "The three shims, if core.hooksPath is set."),
];

const INSTALL_NOTES: HelpSections = HelpSections {
    examples: &[
        ("Install the hooks in this project", "git internos hooks install"),
        (
            "Install them in every new clone, from the source tree's template directory",
            "git config --global init.templateDir \"$PWD/git-templates\"",
        ),
    ],
    exit_codes: &[(1, "Failed, or a manual step is required.")],
    files: FILES,
    ..HelpSections::EMPTY
};

/// Remove the git hooks, and restore the hooks that they replaced
#[derive(Args, Debug)]
#[command(after_long_help = HelpSections { examples: &[("Undo `hooks install`", "git internos hooks uninstall")], files: FILES, ..HelpSections::EMPTY })]
pub struct HooksUninstallArgs {
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    format: FormatArgs,
}

impl RunCommand for HooksInstallArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let environment = self.project.load_environment(context)?;
        let changes = if self.repair {
            git_hooks::repair_hooks(environment.get_repo()?)?
        } else {
            install_project_hooks(context, &environment)?
        };
        context.ui.print_result(self.format.get_or_text(), &changes, render_install_result)?;
        changes.manual_steps.iter().for_each(|step| context.ui.print_diagnostic(step));
        Ok(if changes.manual_steps.is_empty() { ExitStatus::SUCCESS } else { ExitStatus::FINDINGS })
    }
}

impl RunCommand for HooksUninstallArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let changes = apply_to_each_repo(&self.project.load_environment(context)?, git_hooks::uninstall_hooks)?;
        context.ui.print_result(self.format.get_or_text(), &changes, |changes| {
            render_changes(changes, "Restored", "No hooks were installed")
        })?;
        Ok(ExitStatus::SUCCESS)
    }
}

pub fn install_project_hooks(context: &Context, environment: &Environment) -> Result<HookChanges> {
    let binary = context.find_binary()?;
    apply_to_each_repo(environment, |repo| git_hooks::install_hooks(repo, &binary))
}

/// Reinstalls the hooks that another tool has replaced. An error is printed as a warning and is not returned.
pub fn repair_hooks_or_warn(context: &Context, environment: &Environment) {
    report_hook_repair(context, crate::operations::claims::repair_hooks(environment));
}

pub fn report_hook_repair(context: &Context, result: Result<HookChanges>) {
    match result {
        Ok(changes) => {
            changes.notes.iter().for_each(|note| context.ui.print_note(format_args!("git internos: {note}")))
        }
        Err(error) => context.ui.print_error_as_warning(&error),
    }
}

fn render_install_result(changes: &HookChanges) -> String {
    render_changes(changes, "Wrote", if changes.manual_steps.is_empty() { "The hooks are up to date" } else { "" })
}

fn apply_to_each_repo(
    environment: &Environment,
    operation: impl Fn(&Repo) -> Result<HookChanges>,
) -> Result<HookChanges> {
    let mut combined_changes = HookChanges::default();
    for repo in super::list_repos(environment)? {
        combined_changes.append(operation(&repo)?);
    }
    Ok(combined_changes)
}

fn render_changes(changes: &HookChanges, verb: &str, empty_message: &str) -> String {
    let path_lines = changes
        .changed_paths
        .iter()
        .map(|path| format!("{} {}", if path.exists() { verb } else { "Removed" }, path.display()));
    let lines: Vec<String> = path_lines.chain(changes.notes.iter().map(|note| format!("Note: {note}"))).collect();
    if lines.is_empty() { empty_message.to_owned() } else { lines.join("\n") }
}
