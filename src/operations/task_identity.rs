//! The defaults of task commands that depend on the caller: its agent name and its workstream's tag.

use super::bus_hints::format_shell_hint;
use crate::bus::{Bus, CallerIdentity};
use crate::error::{Error, Result};
use crate::tasks::{self, AgentName, Label};
use crate::workspace::Environment;

/// Returns the caller's name in TICK.md, if the caller is an agent. `get_var` reads the caller's environment variables.
pub fn resolve_caller_name(
    environment: &Environment,
    get_var: impl Fn(&str) -> Option<String>,
) -> Result<Option<AgentName>> {
    if let Some(name) = get_var("TICK_AGENT") {
        return name.parse().map(Some).map_err(|error: Error| error.with_context("TICK_AGENT"));
    }
    let bus_name = match get_var("INTERNOS_AGENT") {
        // An unavailable bus must not fail a task command.
        None => CallerIdentity::from_env(get_var, format_shell_hint)
            .and_then(|identity| Bus::new(environment, identity))
            .map_or(Ok(None), |bus| bus.resolve_agent_name())?,
        name => name,
    };
    bus_name.as_deref().map(convert_bus_name).transpose()
}

/// Returns the caller's name in TICK.md, whether it is an agent or a person.
pub fn resolve_default_name(
    environment: &Environment,
    get_var: impl Fn(&str) -> Option<String>,
) -> Result<Option<AgentName>> {
    let agent_name = resolve_caller_name(environment, &get_var)?;
    if agent_name.is_some() { Ok(agent_name) } else { resolve_user_name(environment, get_var) }
}

/// Returns the name in TICK.md of a caller that is not an agent: git's `user.name`, else `$USER`.
pub fn resolve_user_name(
    environment: &Environment,
    get_var: impl Fn(&str) -> Option<String>,
) -> Result<Option<AgentName>> {
    Ok(AgentName::from_git_user(environment)?.or_else(|| AgentName::from_user_name(&get_var("USER")?)))
}

/// Returns the name of the caller's workstream as a tag. If resolving it fails, returns no tag, so that the task is
/// still added.
pub fn find_default_tags(environment: &Environment) -> Vec<Label> {
    environment.find_bound_workstream().ok().flatten().iter().map(|workstream| Label::from(&workstream.name)).collect()
}

pub fn convert_bus_name(name: &str) -> Result<AgentName> {
    AgentName::from_user_name(name).ok_or_else(|| {
        Error::usage(format!("`{name}` cannot be a name in {}", tasks::TASK_FILE))
            .with_hint("set TICK_AGENT to one that can, or name the agent in the call")
    })
}
