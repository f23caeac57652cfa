use clap::Args;

use super::super::shared::{READ_HELP, join_with_commas, read_task_file};
use crate::cli::arguments::{FormatArgs, ProjectArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::table::Table;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;

/// List the agents in TICK.md
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ListArgs {
    /// Only agents with this status: working, idle or offline
    #[arg(short, long)]
    status: Option<String>,
    /// Only agents of this type: human or bot
    #[arg(short = 't', long = "type", value_name = "TYPE")]
    kind: Option<String>,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("List the working agents", "git internos task agent list -s working")],
    exit_codes: &[(5, "TICK.md is not a task file.")],
    ..READ_HELP
};

impl RunCommand for ListArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let mut agents = read_task_file(context, &self.project)?.parse_task_file()?.list_agents();
        let matches_filter = |expected: &Option<String>, actual: &str| {
            expected.as_ref().is_none_or(|expected| expected.eq_ignore_ascii_case(actual))
        };
        agents.retain(|agent| matches_filter(&self.status, &agent.status) && matches_filter(&self.kind, &agent.kind));
        let empty_message = "No agent matches. `git internos task agent register NAME` adds one.";
        context.ui.print_list(self.format.get_or_text(), &agents, empty_message, |agents| {
            let mut table = Table::new(&["AGENT", "TYPE", "ROLES", "STATUS", "WORKING ON", "LAST ACTIVE"]);
            for agent in agents {
                let (roles, task) = (join_with_commas(&agent.roles), agent.working_on.as_deref().unwrap_or("-"));
                table.add_row([agent.name.as_str(), &agent.kind, &roles, &agent.status, task, &agent.last_active]);
            }
            table
        })?;
        Ok(ExitStatus::SUCCESS)
    }
}
