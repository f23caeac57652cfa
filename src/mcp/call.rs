//! One tool call: its environment, caller and response.

use std::cell::{Cell, RefCell};
use std::fmt::Display;

use rmcp::model::{CallToolResult, ContentBlock};
use serde::Serialize;
use tokio::sync::oneshot;

use super::arguments::parse_optional;
use super::bus_hints::format_hint;
use super::client::McpClient;
use super::transport::FlushSignal;
use crate::bus::{Bus, CallerIdentity};
use crate::error::{Error, ErrorKind, Result};
use crate::workspace::Environment;

pub struct ToolCall<'a> {
    pub environment: Environment,
    pub client: McpClient,
    pub response_writer: &'a ResponseWriter,
}

impl ToolCall<'_> {
    pub fn get_identity(&self) -> Result<CallerIdentity> {
        CallerIdentity::from_env(|name| self.client.get_variable(name), format_hint)
            .map(CallerIdentity::with_session_ownership)
    }

    /// Returns the bus for the agent `name` (the `as` argument), or for the session's agent if `name` is `None`.
    pub fn open_bus(&self, name: Option<String>) -> Result<Bus<'_>> {
        Bus::new(&self.environment, self.get_identity()?.with_name(parse_optional("as", name)?))
    }
}

/// The response channel to the client. Only the first response is sent.
pub struct ResponseWriter {
    sender: Cell<Option<oneshot::Sender<CallToolResult>>>,
    flush_signal: FlushSignal,
    /// Messages that are appended to the response as additional text blocks.
    notices: RefCell<Vec<String>>,
}

impl ResponseWriter {
    pub fn new(sender: oneshot::Sender<CallToolResult>, flush_signal: FlushSignal) -> Self {
        Self { sender: Cell::new(Some(sender)), flush_signal, notices: RefCell::default() }
    }

    pub fn add_notice(&self, notice: impl Display) {
        self.notices.borrow_mut().push(notice.to_string());
    }

    pub fn send_text(&self, text: String) -> Result<()> {
        self.send(CallToolResult::success(vec![ContentBlock::text(text)]))
    }

    pub fn send_json(&self, value: &impl Serialize) -> Result<()> {
        self.send_text(to_json(value)?)
    }

    pub fn send_error(&self, error: &Error) -> Result<()> {
        let text = error.hints.iter().fold(error.message.clone(), |text, hint| format!("{text}\nhint: {hint}"));
        self.send(CallToolResult::error(vec![ContentBlock::text(text)]))
    }

    /// Blocks until the response has been written and flushed.
    pub fn wait_for_flush(&self) -> Result<()> {
        self.flush_signal.recv().map_err(|_| build_disconnect_error())
    }

    fn send(&self, mut result: CallToolResult) -> Result<()> {
        result.content.extend(self.notices.take().into_iter().map(ContentBlock::text));
        self.sender.take().ok_or_else(build_disconnect_error)?.send(result).map_err(|_| build_disconnect_error())
    }
}

fn build_disconnect_error() -> Error {
    Error::new(ErrorKind::ClosedPipe, "the client has disconnected or cancelled the request")
}

pub fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|cause| Error::failed(format!("cannot serialize the result as JSON: {cause}")))
}
