//! Project discovery, resolution and the files of a workstream.

mod chat_threads;
mod discovery;
mod field_edits;
mod formatters;
mod internos_forms;
mod multi_user;
mod workstream;
