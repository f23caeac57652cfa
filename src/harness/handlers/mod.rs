//! The harness-independent logic of agent hooks.

mod end;
mod mail;
mod session_state;
mod start;
mod tool_use;
mod worktree;

use std::cell::RefCell;

use crate::bus::{Bus, CallerIdentity};
use crate::error::{Error, Result};
use crate::workspace::Environment;

/// Sends text to the agent. The text counts as delivered only if this succeeds.
pub type ReplyWriter<'a> = &'a dyn Fn(&str) -> Result<()>;

/// The agent for which a hook runs.
pub struct HookContext<'a> {
    environment: &'a Environment,
    identity: CallerIdentity,
    bus: Bus<'a>,
    warnings: RefCell<Vec<Error>>,
}

impl<'a> HookContext<'a> {
    pub fn new(environment: &'a Environment, identity: CallerIdentity) -> Result<Self> {
        Ok(Self { environment, bus: Bus::new(environment, identity.clone())?, identity, warnings: RefCell::default() })
    }

    /// Returns and clears the errors of the steps that failed without aborting the hook.
    pub fn take_warnings(&self) -> Vec<Error> {
        self.warnings.take()
    }

    fn record_warning<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.warnings.borrow_mut().push(error)).ok()
    }
}
