use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint};

use crate::bus::{Address, MessageBody, MessageId, MessageKind, SendRequest, SendResult};
use crate::cli::bus_arguments::{
    AgentNameArgs, BusArgs, ENVIRONMENT, EXIT_STORE_UNAVAILABLE, FILES, complete_agent_names,
};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand, input};
use crate::error::{Error, PathContext, Result};
use crate::text::{SingleLine, format_truncated_list};

/// Send a message to one agent or to all
///
/// Exit status 0 means that the message is synced to disk. The message is kept until it is read. A broadcast is
/// delivered to every other agent of the workspace, or to none if one of them has 10,000 unread messages.
///
/// The body is UTF-8 text of up to 65,536 bytes, and is stored unchanged.
#[derive(Args, Debug)]
#[command(after_long_help = NOTES)]
pub struct SendArgs {
    /// Recipient: NAME, or `all` or `*` to broadcast; add @WORKSPACE for another workspace
    #[arg(add = complete_agent_names())]
    to: Address,
    /// Message body, or `-` for standard input; put it after `--` if it looks like a flag
    #[arg(required_unless_present_any = ["body_file", "message"], allow_hyphen_values = true)]
    body: Option<OsString>,
    /// Extra positional arguments, parsed so that `check_body` can report an unquoted body
    #[arg(hide = true)]
    extra_arguments: Vec<OsString>,
    /// The body, as an alternative to the positional argument
    #[arg(short, long, value_name = "TEXT", conflicts_with_all = ["body", "body_file"], allow_hyphen_values = true)]
    message: Option<OsString>,
    /// Read the body from this file, or from standard input for `-`
    #[arg(long, value_name = "FILE", conflicts_with = "body", value_hint = ValueHint::FilePath)]
    body_file: Option<PathBuf>,
    /// The kind of message
    #[arg(long, default_value = "note", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(MessageKind::ALL.map(MessageKind::as_str)).try_map(|kind| kind.parse::<MessageKind>()))]
    kind: MessageKind,
    /// Reply to the message with this id, in its thread
    #[arg(long, value_name = "ID")]
    reply_to: Option<MessageId>,
    /// Deduplicate retries: for 7 days, the same message with this key is sent only once
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<SingleLine>,
    #[command(flatten)]
    caller: AgentNameArgs,
    #[command(flatten)]
    bus: BusArgs,
}

const NOTES: HelpSections = HelpSections {
    examples: &[
        ("Ask another agent", "git internos send backend --kind question \"Is /users paginated?\""),
        ("Broadcast to a sibling repository", "git internos send all@api \"I am renaming the User type\""),
        (
            "Send a file's content, safe to retry",
            "git internos send reviewer --kind handoff --body-file notes.md --idempotency-key review-1",
        ),
    ],
    exit_codes: &[
        (1, "The body is blank, too long, unreadable or not UTF-8, or the message to reply to is unknown."),
        EXIT_STORE_UNAVAILABLE,
        (4, "No such agent or workspace."),
        (5, "The sender's name is in use or ambiguous, a mailbox is full, or the key was used for another message."),
    ],
    files: FILES,
    environment: ENVIRONMENT,
    ..HelpSections::EMPTY
};

impl SendArgs {
    /// Rejects a body that looks like a mistyped flag. Other bodies may start with a dash, as a Markdown list does.
    fn check_body(&self) -> Result<()> {
        let text = self.body.as_deref().unwrap_or_default().to_string_lossy();
        let is_flag = text.starts_with('-') && text.trim_start_matches('-').starts_with(char::is_alphabetic);
        if is_flag && !std::env::args_os().any(|argument| argument == "--") {
            return Err(Error::usage(format!("`send` has no flag {text}"))
                .with_hint("`git internos send -h` lists the flags; to send this as text, put `--` before it"));
        }
        if !self.extra_arguments.is_empty() {
            return Err(Error::usage(format!("expected one body argument, found {}", self.extra_arguments.len() + 1))
                .with_hint("put the body in quotes"));
        }
        Ok(())
    }
}

impl RunCommand for SendArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        self.check_body()?;
        let text = self.body.or(self.message).unwrap_or_default();
        let body_file = self.body_file.as_deref().map(|path| context.find_input_path(path));
        let body = match input::select_file(body_file.as_deref(), &text) {
            Some(path) => input::read_bytes(path, MessageBody::MAX_BYTES).with_path("read the body from", path)?,
            None => text.into_encoded_bytes(),
        };
        // An empty key comes from an unset shell variable, and must not deduplicate different messages.
        let idempotency_key = self.idempotency_key.filter(|key| !key.as_str().is_empty());
        let request = SendRequest {
            to: self.to,
            kind: self.kind,
            body: MessageBody::new(body)?,
            reply_to: self.reply_to,
            idempotency_key,
        };
        let environment = context.discover_environment()?;
        let (bus, format) = self.bus.open_bus(context, &environment, self.caller.name)?;
        let result = bus.send_message(&request)?;
        if result.message_id.is_none() && result.recipients.is_empty() {
            context.ui.print_warning("nothing was sent: the workspace has no other agent");
        }
        context.ui.print_result(format, &result, render_send_result)?;
        Ok(ExitStatus::SUCCESS)
    }
}

fn render_send_result(result: &SendResult) -> String {
    let verb = if result.is_duplicate { "Already sent" } else { "Sent" };
    match (&result.message_id, result.recipient_state) {
        (Some(id), Some(state)) => format!("{verb} {id}; the recipient is {}.", state.as_str()),
        _ if result.recipients.is_empty() => String::new(),
        _ => format!("{verb} to {}.", format_truncated_list(&result.recipients)),
    }
}
