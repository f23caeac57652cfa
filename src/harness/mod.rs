//! The front end for agent hooks: it reads a harness's payload, runs the event's handler and writes the reply.

mod handlers;
mod hook;
mod payload;

pub use hook::HookInvocation;
