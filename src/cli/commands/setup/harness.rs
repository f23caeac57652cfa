use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{ArgMatches, Args, Command, FromArgMatches, Subcommand};
use serde::Serialize;

use crate::cli::arguments::{FormatArgs, ProjectArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus};
use crate::document::paths::serialize_lossy;
use crate::error::Result;
use crate::harness_table::{Integration, SettingsContent, SettingsFileSpec};
use crate::operations::agent_hooks::CLAIM_ON_EDIT;
use crate::operations::harness_setup::{
    FileAction, FileChange, SettingsBuilder, SettingsScope, SetupAction, SetupPlan, SetupRequest,
};
use crate::operations::{home, init};
use crate::workspace::{Environment, ProjectFields};

// One subcommand of `setup` for each `Integration`.
#[derive(Debug)]
pub struct HarnessSubcommand {
    integration: &'static Integration,
    args: HarnessArgs,
}

#[derive(Args, Debug)]
struct HarnessArgs {
    /// Print the changes without applying them
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Remove the entries that `setup` added
    #[arg(long)]
    remove: bool,
    /// Write the harness's files in your home directory, and none in the checkouts
    #[arg(long)]
    user: bool,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const DESCRIPTION: &str = "\
This adds the agent hooks, the MCP server, the skill file (instructions for the agent), and write access for the \
sandbox to the message bus and to the workstream, task and thread files. Other settings are not changed, and a second \
run changes nothing. Run it again after moving the binary or the project. In a repository without state files it first \
creates the state branch and the project's files, as `init` does, since a sandboxed agent cannot.

Every checkout of the project gets the files, including worktrees that are created later. `info/exclude` hides them \
from `git status`. A file that git tracks is not changed: its entries are written to the harness's file in your home \
directory, and hooks there run only in the projects that you have set up. git-internos-agent-hook(1) describes the hooks.

`--remove` removes these entries and restores the values that they replaced. A file that you have not edited since \
also gets its original spacing back.";

const STATE_FILES: [(&str, &str); 3] = [
    ("GIT_COMMON_DIR/hooks/internos-HARNESS.json", "The installed entries, for later worktrees and for --remove."),
    (
        "GIT_COMMON_DIR/hooks/internos-HARNESS-baselines/",
        "The replaced values, empty keys and spacing that --remove restores.",
    ),
    ("~/.local/state/internos/settings-baselines/", "The same for settings files outside a repository."),
];

impl Subcommand for HarnessSubcommand {
    fn augment_subcommands(command: Command) -> Command {
        command.subcommands(Integration::iter().map(define_subcommand))
    }

    fn augment_subcommands_for_update(command: Command) -> Command {
        Self::augment_subcommands(command)
    }

    fn has_subcommand(name: &str) -> bool {
        Integration::find_by_name(name).is_some()
    }
}

impl FromArgMatches for HarnessSubcommand {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (integration, matches) = matches
            .subcommand()
            .and_then(|(name, matches)| Some((Integration::find_by_name(name)?, matches)))
            .ok_or_else(|| clap::Error::new(ErrorKind::InvalidSubcommand))?;
        Ok(Self { integration, args: HarnessArgs::from_arg_matches(matches)? })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|subcommand| *self = subcommand)
    }
}

fn define_subcommand(integration: &Integration) -> Command {
    let summary = format!("Configure {} to use git internos in this project", integration.display_name);
    // `HelpSections` holds static text, and the command definitions are built at most a few times per process.
    let format_example = |flags: &str| &*format!("git internos setup {}{flags}", integration.name).leak();
    let examples = [("Print the changes", " --dry-run"), ("Apply them", ""), ("Revert them", " --remove")];
    let files = integration.files.iter().map(|spec| (spec.path, &*format_contents(spec).leak()));
    let help_sections = HelpSections {
        examples: Vec::from(examples.map(|(description, flags)| (description, format_example(flags)))).leak(),
        exit_codes: &[(1, "A settings file is invalid; nothing was changed.")],
        files: Vec::from_iter(files.chain(STATE_FILES)).leak(),
        settings: &[&CLAIM_ON_EDIT],
        ..HelpSections::EMPTY
    };
    HarnessArgs::augment_args(Command::new(integration.name))
        .long_about(format!("{summary}\n\n{DESCRIPTION}"))
        .about(summary)
        .after_long_help(help_sections)
}

fn format_contents(spec: &SettingsFileSpec) -> String {
    let names = spec.contents.iter().filter_map(|content| match content {
        SettingsContent::Hooks => Some("the hooks"),
        SettingsContent::McpServer { .. } => Some("the MCP server"),
        SettingsContent::SandboxGrants { .. } => Some("the sandbox's writable paths"),
        SettingsContent::Skill => Some("the skill"),
        SettingsContent::McpApproval { .. } | SettingsContent::SchemaVersion(_) => None,
    });
    format!("Contains {}.", Vec::from_iter(names).join(", "))
}

#[derive(Serialize)]
struct SetupOutput<'a> {
    harness: &'static str,
    dry_run: bool,
    changes: &'a [FileChange],
    #[serde(rename = "left_alone", serialize_with = "serialize_lossy")]
    redirected_paths: Vec<PathBuf>,
}

impl HarnessSubcommand {
    pub fn run(self, context: &Context) -> Result<ExitStatus> {
        let (request, args) = (self.build_request(context)?, &self.args);
        let plan = if args.dry_run || args.remove {
            let environment = args.project.load_environment(context)?;
            let project =
                if args.remove { environment.get_project()?.clone() } else { home::predict_project(&environment)? };
            let plan = SetupPlan::build(&project, &request)?;
            if !args.dry_run {
                plan.apply()?;
            } else if project != *environment.get_project()? {
                context.ui.print_note(format_args!("Would create the project's home in {}", project.root().display()));
            }
            plan
        } else {
            args.project.write_state(context, |environment| {
                let plan = SetupPlan::build(environment.get_project()?, &request)?;
                create_granted_files(context, environment)?;
                plan.apply().map(|()| plan)
            })?
        };
        let output = SetupOutput {
            harness: self.integration.name,
            dry_run: args.dry_run,
            changes: &plan.changes,
            redirected_paths: plan.redirected_paths.clone(),
        };
        context.ui.print_result(args.format.get_or_text(), &output, |output| format_output(output, request.action))?;
        if !args.remove && !plan.changes.is_empty() {
            for path in &plan.redirected_paths {
                context.ui.print_note(format_args!(
                    "{} is tracked, not ignored or behind a symlink, so its entries go to your home directory",
                    path.display()
                ));
            }
            if !args.dry_run {
                context.ui.print_hint(self.integration.activation_hint);
            }
        }
        Ok(ExitStatus::SUCCESS)
    }

    fn build_request(&self, context: &Context) -> Result<SetupRequest> {
        let config_dir = self.integration.config_dir_variable.and_then(|(variable, relative_dir)| {
            Some(context.get_path_var(variable).filter(|dir| dir.is_absolute())?.join(relative_dir))
        });
        Ok(SetupRequest {
            builder: SettingsBuilder {
                integration: self.integration,
                home_dir: context.get_home_dir()?,
                binary: context.find_binary()?,
                config_dir,
            },
            action: if self.args.remove { SetupAction::Remove } else { SetupAction::Install },
            scope: if self.args.user { SettingsScope::User } else { SettingsScope::Checkout },
            user_state_dir: context.get_xdg_dir("XDG_STATE_HOME", ".local/state")?.join("internos"),
        })
    }
}

/// Creates the state files if home is on a state branch. A sandbox can grant access only to existing paths, and a
/// sandboxed agent cannot create files in the root of home.
fn create_granted_files(context: &Context, environment: &Environment) -> Result<()> {
    let project = environment.get_project()?;
    if project.get_state_branch().is_some() {
        init::write_project_files(
            project,
            &ProjectFields { owner: environment.read_git_user_name()?, ..ProjectFields::default() },
            &context.get_local_time(),
        )?;
        match init::commit_first_state(project) {
            Ok(commit) => context.report_skipped_hooks(&commit.skipped_hooks),
            Err(error) => {
                context.ui.print_error_as_warning(&error.with_context("the project's files are not committed"))
            }
        }
    }
    Ok(())
}

fn format_output(output: &SetupOutput, action: SetupAction) -> String {
    let mut lines = Vec::new();
    let mut printed_diffs = Vec::new();
    for change in output.changes {
        let (infinitive, past_tense) = match change.action {
            FileAction::Create => ("create", "Created"),
            FileAction::Update => ("update", "Updated"),
            FileAction::Delete => ("delete", "Deleted"),
        };
        let verb = if output.dry_run { format!("Would {infinitive}") } else { past_tense.to_owned() };
        lines.push(format!("{verb} {}", change.path.display()));
        // Print each diff once, since worktrees share it. Omit the skill file's diff: `setup skill` prints that file.
        if output.dry_run && !change.path.ends_with("SKILL.md") && !printed_diffs.contains(&change.format_diff()) {
            lines.push(change.format_diff().trim_end().to_owned());
            printed_diffs.push(change.format_diff());
        }
    }
    match action {
        _ if !lines.is_empty() => lines.join("\n"),
        SetupAction::Remove => format!("The settings of {} contain no git-internos entries", output.harness),
        SetupAction::Install => format!("The settings of {} are up to date", output.harness),
    }
}
