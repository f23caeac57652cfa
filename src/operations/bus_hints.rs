//! Formats bus hints as shell commands, for the command line and for agents that have a shell.

use crate::bus::Hint;
use crate::text::quote_for_shell;

pub fn format_shell_hint(hint: Hint) -> String {
    let format_register = |name: &str| format!("`git internos register {}`", quote_for_shell(name));
    match hint {
        Hint::SelectName => "select one with --as NAME or INTERNOS_AGENT".to_owned(),
        Hint::ActAs { name } => format!("if you are {0}, set INTERNOS_AGENT={0}", quote_for_shell(name)),
        Hint::RegisterAlternative { name } => format!("register an unused name: {}", format_register(name)),
        Hint::RegisterReader { name } => format!("if it is a new agent, run {} first", format_register(name)),
        Hint::RegisterRecipient { name } => format!("the recipient must first run {}", format_register(name)),
        Hint::DrainMailbox { name } => {
            format!("retry after the messages are read with `git internos inbox --as {}`", quote_for_shell(name))
        }
        Hint::ListWorkspaces => "`git internos ls --all` lists the known workspaces and their agents".to_owned(),
        Hint::ListClaims => "`git internos claims` lists the claims".to_owned(),
        Hint::ListUnreadMessages => "`git internos inbox --peek` shows the ids of unread messages".to_owned(),
        Hint::ListReadMessages => {
            "`git internos inbox --replay` shows the ids of read messages; or omit --reply-to".to_owned()
        }
        Hint::ReleaseAsOwner { key } => {
            format!("the owner needs no lease id: `git internos release {}`", quote_for_shell(key))
        }
        Hint::AskOwner { address, key } => format!(
            "ask the owner: `git internos send {} --kind question {}`",
            quote_for_shell(address),
            quote_for_shell(format!("May I change {key}?"))
        ),
        Hint::WaitOrForceRelease { key, workspace } => {
            let flag = workspace.map_or_default(|id| format!(" --workspace {}", quote_for_shell(id)));
            let key = quote_for_shell(key);
            format!(
                "from the repository's root, `git internos claim{flag} --wait 10m {key}` waits for the claim to end, \
                 and `git internos release{flag} --force {key}` releases it and notifies the owner"
            )
        }
    }
}
