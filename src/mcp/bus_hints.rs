//! Formats bus hints as MCP tool calls.

use crate::bus::Hint;
use crate::operations::bus_hints::format_shell_hint;

/// Formats `hint` as a tool call, or as a shell command if no tool provides the step.
pub fn format_hint(hint: Hint) -> String {
    let format_register = |name: &str| format!("`mail` with action `register` and `as` set to `{name}`");
    match hint {
        Hint::SelectName => "select one with the `as` argument".to_owned(),
        Hint::ActAs { name } => format!("if you are {name}, set `as` to `{name}`"),
        Hint::RegisterAlternative { name } => format!("to use another name, call {}", format_register(name)),
        Hint::RegisterReader { name } => format!("if it is a new agent, first call {}", format_register(name)),
        Hint::ListClaims => "`claim` with action `list` lists the claims".to_owned(),
        Hint::ListReadMessages => {
            "`mail` with action `replay` shows the ids of read messages; or omit `reply_to`".to_owned()
        }
        Hint::AskOwner { address, key } => format!(
            "ask the owner about {key}: call `mail` with action `send`, `to` set to `{address}` and kind `question`"
        ),
        _ => format_shell_hint(hint),
    }
}
