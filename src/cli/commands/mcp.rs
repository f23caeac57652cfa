//! The `mcp` command, which runs the MCP server.

use clap::Args;

use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::mcp;

/// Run an MCP server for agents on standard input and output
///
/// An agent's harness starts this Model Context Protocol server; `git internos setup` registers it. There are eight
/// tools: `recall`, `status`, `checkpoint`, `task`, `mail`, `claim`, `thread` and `worktree`. Each runs the matching
/// command and returns the JSON of its `--json`; `recall` returns text. A failure is a tool error with a hint.
///
/// Every call rereads the files. It runs in the server's working directory, or in its `cwd` argument, which an agent
/// passes after changing to another worktree. The server has the same agent identity as the commands and hooks of its
/// harness. Tasks are claimed in that agent's name, unless the call or TICK_AGENT specifies another.
///
/// Mail is marked as read only after the response has been flushed, so a cancelled or interrupted call loses no
/// message. No tool pushes, removes a worktree or force-releases another agent's claim, so a worktree still exists
/// after the `land` action. A request may be up to 16 MiB. The server opens no port, and exits at the end of its input.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct McpArgs {}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[(
        "Register the server manually, in a client's JSON settings",
        "{\"mcpServers\": {\"internos\":\n  {\"command\": \"git-internos\", \"args\": [\"mcp\"]}}}",
    )],
    exit_codes: &[(1, "The client did not initialize the session as the protocol requires.")],
    environment: &[
        ("INTERNOS_AGENT", "The agent's name, if the call has no `as` argument."),
        ("TICK_AGENT", "The agent's name in TICK.md, if the call has no `as` argument."),
    ],
    ..HelpSections::EMPTY
};

impl RunCommand for McpArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        if std::io::IsTerminal::is_terminal(&std::io::stdin()) {
            context.ui.print_note("Waiting for an MCP client on standard input; Ctrl-D ends it.");
        }
        mcp::serve_stdio(context.read_environment_options()?).map(|()| ExitStatus::SUCCESS)
    }
}
