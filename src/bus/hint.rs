//! The next steps that bus errors suggest. Each front end formats them with its own command names.

/// Formats a hint for the caller's interface.
pub type HintFormatter = fn(Hint) -> String;

/// A bus operation that may resolve an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint<'a> {
    /// Specify one of the session's names.
    SelectName,
    /// Act as `name`, another name of the caller's session.
    ActAs {
        name: &'a str,
    },
    /// Register `name`, which is unused, instead of the requested name.
    RegisterAlternative {
        name: &'a str,
    },
    /// Register `name` before reading its mail.
    RegisterReader {
        name: &'a str,
    },
    /// The recipient has to register `name` before it can receive mail.
    RegisterRecipient {
        name: &'a str,
    },
    /// Read the mail of `name`, whose mailbox is full.
    DrainMailbox {
        name: &'a str,
    },
    ListWorkspaces,
    ListClaims,
    ListUnreadMessages,
    /// List the read messages, to find the id to reply to.
    ListReadMessages,
    /// Release `key` as its owner, without a lease id.
    ReleaseAsOwner {
        key: &'a str,
    },
    /// Ask the agent at `address` for permission to change `key`.
    AskOwner {
        address: &'a str,
        key: &'a str,
    },
    /// Wait for the claim on `key`, or force its release. `workspace` is `None` for the caller's workspace.
    WaitOrForceRelease {
        key: &'a str,
        workspace: Option<&'a str>,
    },
}
