//! The flags and help sections that the bus commands share.

use clap::Args;
use clap_complete::ArgValueCandidates;

use super::Context;
use super::arguments::{Format, FormatArgs, complete_names};
use crate::bus::{AgentName, Bus, WorkspaceName, WorkspaceScope};
use crate::error::Result;
use crate::workspace::Environment;

#[derive(Args, Clone, Debug)]
pub struct BusArgs {
    /// Use this workspace, by name or id [default: INTERN_WORKSPACE, else the repository or directory]
    #[arg(long, value_name = "NAME", display_order = 900, add = complete_workspace_names())]
    pub workspace: Option<WorkspaceName>,
    #[command(flatten)]
    pub format: FormatArgs,
}

#[derive(Args, Clone, Debug)]
pub struct AgentNameArgs {
    /// Act as this agent [default: INTERNOS_AGENT, else the name that this session registered]
    #[arg(long = "as", id = "as", value_name = "AGENT", display_order = 899, add = complete_agent_names())]
    pub name: Option<AgentName>,
}

impl BusArgs {
    pub fn open_bus<'a>(
        &self,
        context: &Context,
        environment: &'a Environment,
        name: Option<AgentName>,
    ) -> Result<(Bus<'a>, Format)> {
        let identity = context.read_caller_identity()?.with_name(name).with_workspace(self.workspace.clone());
        Ok((Bus::new(environment, identity)?, self.format.get_or_detect(context)))
    }
}

pub fn complete_agent_names() -> ArgValueCandidates {
    complete_names(|environment| {
        Ok(Context::from_process()
            .open_bus(environment)?
            .list_agents(WorkspaceScope::Current)?
            .into_iter()
            .map(|agent| agent.name)
            .collect())
    })
}

pub fn complete_workspace_names() -> ArgValueCandidates {
    complete_names(|environment| {
        Ok(Context::from_process()
            .open_bus(environment)?
            .list_known_workspaces()?
            .iter()
            .map(|workspace| workspace.id().to_owned())
            .collect())
    })
}

pub const FILES: &[(&str, &str)] = &[(
    "GIT_COMMON_DIR/internos/bus.db",
    "The bus store: an SQLite database of agents, mail and claims. See git-internos-bus(5).",
)];

pub const ENVIRONMENT: &[(&str, &str)] = &[
    ("INTERNOS_AGENT", "The agent name, if --as is not given."),
    ("INTERN_SESSION_ID", "The session id, if the harness (the program that runs the agent) sets none."),
    ("INTERN_WORKSPACE", "The workspace, if --workspace is not given."),
    ("INTERN_DB", "The path of one store for all workspaces."),
];

pub const EXIT_STORE_UNAVAILABLE: (u8, &str) = (3, "The store cannot be opened or written.");
pub const EXIT_NAME_REFUSED: (u8, &str) =
    (5, "The name is in use by a live agent, or the session has several names and none was specified.");
