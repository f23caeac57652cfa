//! Identifies the caller. A harness passes fewer environment variables to its servers than to its shells, and only at
//! startup, so the missing values come from the protocol.

use rmcp::RoleServer;
use rmcp::service::RequestContext;

use crate::harness_table::{HARNESSES, McpVariable};

pub struct McpClient {
    /// The variables that replace those of the server's environment. A `None` value is an unset variable.
    variables: Vec<(&'static str, Option<String>)>,
}

impl McpClient {
    pub fn from_request(request: &RequestContext<RoleServer>) -> Self {
        let client_name = request.client_info().map_or_default(|client| client.name.to_lowercase());
        let descriptor = HARNESSES.iter().find(|descriptor| client_name.starts_with(descriptor.name));
        let resolve_variable = |&(name, source): &(&'static str, McpVariable)| match source {
            McpVariable::Unset => Some((name, None)),
            McpVariable::Constant(value) => Some((name, Some(value.to_owned()))),
            McpVariable::RequestMetadata(key) => Some((name, Some(request.meta.get(key)?.as_str()?.to_owned()))),
        };
        let sources = descriptor.map_or_default(|descriptor| descriptor.mcp_variables);
        Self { variables: sources.iter().filter_map(resolve_variable).collect() }
    }

    /// Returns the best available estimate of the current value of the variable `name` in a shell of this client.
    pub fn get_variable(&self, name: &str) -> Option<String> {
        match self.variables.iter().find(|(candidate, _)| *candidate == name) {
            Some((_, value)) => value.clone(),
            None => std::env::var(name).ok().filter(|value| !value.is_empty()),
        }
    }
}
