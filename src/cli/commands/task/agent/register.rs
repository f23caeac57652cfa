use clap::Args;
use serde::Serialize;

use super::super::shared::{CommaList, READ_HELP, WriteArgs, build_choice_parser};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::{Error, Result};
use crate::tasks::{AgentKind, AgentName, AgentState, Label, NewAgent, TaskEditor};

/// Add an agent to the table in TICK.md
///
/// The row then records the agent's current task and the time of the agent's last change. An agent can claim a task
/// without being registered.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct RegisterArgs {
    /// Agent name, such as @builder
    name: AgentName,
    /// Agent type
    #[arg(short = 't', long = "type", value_name = "TYPE", default_value = "human", value_parser = build_choice_parser(AGENT_KINDS))]
    kind: AgentKind,
    /// Comma-separated roles
    #[arg(short, long, alias = "role", default_value = "developer")]
    roles: Vec<CommaList<Label>>,
    /// Initial status
    #[arg(short, long, default_value = "idle", value_parser = build_choice_parser(AGENT_STATES))]
    status: AgentState,
    #[command(flatten)]
    write: WriteArgs,
}

const AGENT_KINDS: &[(&str, AgentKind)] = &[("human", AgentKind::Human), ("bot", AgentKind::Bot)];
const AGENT_STATES: &[(&str, AgentState)] =
    &[("working", AgentState::Working), ("idle", AgentState::Idle), ("offline", AgentState::Offline)];

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Register a coding agent", "git internos task agent register @builder -t bot -r engineer,docs")],
    exit_codes: &[
        (1, "The name is already registered."),
        (5, "TICK.md is not a task file, or contains a merge conflict."),
    ],
    ..READ_HELP
};

#[derive(Serialize)]
struct RegisterOutput {
    name: AgentName,
}

impl RunCommand for RegisterArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let new_agent = NewAgent { kind: self.kind, roles: CommaList::flatten(self.roles), state: self.status };
        let register_agent = |editor: &TaskEditor| match editor.register_agent(&new_agent)? {
            true => Ok(RegisterOutput { name: editor.agent.clone() }),
            false => Err(Error::failed(format!("{} is already registered", editor.agent))
                .with_hint("`git internos task agent list` shows the table")),
        };
        self.write.run(context, Some(self.name), register_agent, |output, _| format!("{} registered", output.name))
    }
}
