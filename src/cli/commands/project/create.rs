use std::io::{IsTerminal, stderr, stdin};

use clap::Args;
use serde_json::json;

use super::WorkspaceArgs;
use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::{HelpSections, WORKSPACE_VARIABLE};
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::document::fields;
use crate::error::{Error, Result};
use crate::operations::create_project::NewProjectPath;
use crate::operations::task_identity::{resolve_caller_name, resolve_default_name};
use crate::tasks::{AgentKind, AgentName};
use crate::text::{SingleLine, quote_for_shell};
use crate::workspace::{Project, ProjectFields, ProjectName, ThreadId};

/// Create a project and print the opening message for its chat thread
///
/// Writes PROJECT.md, AGENTS.md, TICK.md, `.tick/` and `workstreams/` in `projects/NAME/`, and registers an agent in
/// TICK.md. It adds `code/*` to .gitignore, for the code repos, and commits nothing. If the directory exists, its files
/// are preserved.
///
/// On a terminal it prompts for each of the owner, objective, success criteria and archive condition that no flag sets.
/// A missing value is written as TBD.
///
/// In a container, --workspace is required. Outside any workspace, the current directory or repository becomes one.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ProjectCreateArgs {
    /// Path of the project under projects/, such as shop or web/shop
    name: ProjectName,
    /// Owner of the project
    #[arg(long, value_name = "TEXT")]
    owner: Option<SingleLine>,
    /// Objective of the project
    #[arg(long, visible_alias = "goal", value_name = "TEXT", allow_hyphen_values = true)]
    objective: Option<SingleLine>,
    /// Criteria for the project's success
    #[arg(long, visible_alias = "success", value_name = "TEXT", allow_hyphen_values = true)]
    success_criteria: Option<SingleLine>,
    /// Condition for archiving the project
    #[arg(long, visible_alias = "archive-when", value_name = "TEXT", allow_hyphen_values = true)]
    archive_condition: Option<SingleLine>,
    /// Chat thread of the project, as platform:id
    #[arg(long, value_name = "ID")]
    thread_id: Option<ThreadId>,
    /// Agent to register, as a bot [default: TICK_AGENT, else your agent name, else git's user.name as a human]
    #[arg(long, visible_alias = "as", value_name = "AGENT")]
    agent: Option<AgentName>,
    #[command(flatten)]
    workspace: WorkspaceArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Create a project interactively", "git internos project create shop"),
        (
            "Create a nested project from a script, in a container",
            "git internos project create web/shop --workspace acme --owner Ana --objective \"Sell online\"",
        ),
    ],
    exit_codes: &[
        (1, "The project exists, or its files cannot be written."),
        (5, "--workspace is missing in a container, or the thread id is already bound."),
    ],
    files: &[("projects/NAME/", "See git-internos-project-files(5).")],
    environment: &[WORKSPACE_VARIABLE, ("TICK_AGENT, INTERNOS_AGENT", "The default of --agent.")],
    ..HelpSections::EMPTY
};

impl RunCommand for ProjectCreateArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let environment = context.discover_environment()?;
        let project_path = NewProjectPath::resolve(
            &environment,
            self.workspace.workspace.as_deref(),
            &self.name,
            self.thread_id.as_ref(),
        )?;
        let is_bot = self.agent.is_some() || resolve_caller_name(&environment, |name| context.get_var(name))?.is_some();
        let agent = if self.agent.is_some() {
            self.agent
        } else {
            resolve_default_name(&environment, |name| context.get_var(name))?
        };
        let project_fields = ProjectFields {
            owner: prompt_if_missing(context, self.owner, "Who owns the project?")?,
            objective: prompt_if_missing(context, self.objective, "What is its objective?")?,
            success_criteria: prompt_if_missing(
                context,
                self.success_criteria,
                "How will you know that it has succeeded?",
            )?,
            archive_condition: prompt_if_missing(context, self.archive_condition, "When should it be archived?")?,
            thread_id: self.thread_id,
        };
        let agent = agent.map(|name| (name, if is_bot { AgentKind::Bot } else { AgentKind::Human }));
        let project = project_path.create_project(&project_fields, agent, &context.get_local_time())?;
        let message = format_opening_message(&project)?;
        context.ui.print_note(format_args!("Created {}", project.root().display()));
        let output =
            json!({ "project": project.get_name(), "path": project.root().to_string_lossy(), "message": message });
        context.ui.print_result(self.format.get_or_text(), &output, |_| message.clone())?;
        Ok(ExitStatus::SUCCESS)
    }
}

/// Returns `value` if it is set, else prompts with `question` when running on a terminal.
fn prompt_if_missing(context: &Context, value: Option<SingleLine>, question: &str) -> Result<Option<SingleLine>> {
    if value.is_some() || !stdin().is_terminal() || !stderr().is_terminal() {
        return Ok(value);
    }
    loop {
        context.ui.print_note(format_args!("{question} (Enter leaves it TBD)"));
        let mut line = String::new();
        stdin().read_line(&mut line).map_err(|cause| {
            Error::failed(format!("cannot read from standard input: {cause}")).with_hint("pass the values as flags")
        })?;
        match line.parse() {
            Ok(text) => return Ok(Some(text)),
            Err(error) => context.ui.print_error_as_warning(&error),
        }
    }
}

fn format_opening_message(project: &Project) -> Result<String> {
    let text = project.read_text(Project::FILE)?;
    let [objective, owner, success_criteria, archive_condition] =
        ["objective", "owner", "success_criteria", "archive_condition"]
            .map(|key| fields::find_value(&text, key).unwrap_or_default());
    Ok(format!(
        "Project {} starts in this thread.\nObjective: {objective}\nOwner: {owner}\nSuccess: {success_criteria}\nArchive when: {archive_condition}\nEach line of work gets a thread of its own: git internos workstream create NAME --project {}",
        project.get_name(),
        quote_for_shell(project.root()),
    ))
}
