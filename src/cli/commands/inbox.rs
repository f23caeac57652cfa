use clap::Args;

use crate::bus::{Inbox, InboxMode, InboxRequest, Message, MessageId};
use crate::cli::bus_arguments::{
    AgentNameArgs, BusArgs, ENVIRONMENT, EXIT_NAME_REFUSED, EXIT_STORE_UNAVAILABLE, FILES,
};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::text::{format_count, indent_lines, quote_for_shell};

/// Read your mail, oldest first
///
/// Messages are marked as read only after they have been written to stdout. If that fails, the next call returns them
/// again with the same ids. Concurrent readers never receive the same message.
///
/// By default this prints at most 50 messages and about 24 KB, and the number of unread messages that remain. The first
/// message is printed regardless of its size.
#[derive(Args, Debug)]
#[command(after_long_help = NOTES)]
pub struct InboxArgs {
    /// Print up to N messages, regardless of their size; at most 500, and 0 selects the default limits
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u16).range(..=500))]
    limit: Option<u16>,
    /// Approximate size limit of the output
    #[arg(long, value_name = "BYTES")]
    max_bytes: Option<usize>,
    /// Leave the messages unread
    #[arg(long)]
    peek: bool,
    /// Show the newest messages that were already read
    #[arg(long, conflicts_with = "peek")]
    replay: bool,
    /// Mark these messages as read, as after --peek, and show none
    #[arg(long, value_name = "ID", num_args = 1.., conflicts_with_all = ["peek", "replay", "limit", "max_bytes"])]
    ack: Vec<MessageId>,
    #[command(flatten)]
    caller: AgentNameArgs,
    #[command(flatten)]
    bus: BusArgs,
}

const NOTES: HelpSections = HelpSections {
    examples: &[
        ("Read the unread messages", "git internos inbox"),
        ("Show the last five read messages", "git internos inbox --replay --limit 5"),
    ],
    exit_codes: &[
        EXIT_STORE_UNAVAILABLE,
        (4, "--as is not a registered name and may be a typo; register it first."),
        EXIT_NAME_REFUSED,
    ],
    files: FILES,
    environment: ENVIRONMENT,
    ..HelpSections::EMPTY
};

impl RunCommand for InboxArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let mode = match (self.peek, self.replay) {
            (true, _) => InboxMode::Peek,
            (_, true) => InboxMode::Replay,
            _ if self.ack.is_empty() => InboxMode::Drain,
            _ => InboxMode::Acknowledge(self.ack),
        };
        let limit = self.limit.filter(|limit| *limit > 0).map(usize::from);
        let environment = context.discover_environment()?;
        let (bus, format) = self.bus.open_bus(context, &environment, self.caller.name)?;
        bus.read_inbox(&InboxRequest { mode, limit, max_bytes: self.max_bytes }, |inbox| {
            context.ui.print_result(format, inbox, render_inbox)
        })?;
        Ok(ExitStatus::SUCCESS)
    }
}

fn render_inbox(inbox: &Inbox) -> String {
    let mut lines: Vec<String> = inbox.messages.iter().map(render_message).collect();
    lines.extend(inbox.registered_name.as_ref().map(|name| format!("Registered the new name {name}.")));
    lines.push(match inbox.unread_count {
        0 => "No unread mail remains.".to_owned(),
        unread_count => format!("{} left.", format_count(unread_count, "unread message")),
    });
    lines.extend(inbox.unread_counts_by_agent.iter().map(|(name, unread_count)| {
        format!(
            "{} for your other name: `git internos inbox --as {}`",
            format_count(*unread_count, "unread message"),
            quote_for_shell(name)
        )
    }));
    lines.join("\n")
}

fn render_message(message: &Message) -> String {
    let Message { id, from, kind, created_at, .. } = message;
    let reply = if message.reply_to.is_empty() { String::new() } else { format!(", in reply to {}", message.reply_to) };
    // Indent the body so that it cannot be mistaken for another message's heading.
    let body = indent_lines(&message.body, "    ");
    format!("{kind} from {from}, {} ({id}{reply})\n{body}", created_at.format_relative())
}
