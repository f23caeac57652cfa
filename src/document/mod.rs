//! Files that users also edit: read within size limits, changed by minimal edits, and written under a lock.

mod digest;
mod dir;
pub mod encoding;
pub mod fact_id;
pub mod fields;
pub mod file_tree;
mod files;
pub mod front_matter;
mod journal;
pub mod lines;
mod lock;
pub mod paths;
pub mod sections;
pub mod sharing;
pub mod slug;
pub mod splice;
mod staged_file;
mod table;
mod write;
pub mod yaml;

pub use digest::compute_hex_digest;
pub use dir::{Dir, MAX_FILE_BYTES, MAX_FILE_LINES, WriteGuard, find_exceeded_limit};
pub use files::{get_file_age, remove_file_if_present, remove_tree, write_cache_file};
pub use journal::Journal;
pub use lock::{FileLock, PARENT_LOCK_VARIABLE};
pub use splice::insert_lines;
pub use staged_file::{is_temporary_name, replace_file};
pub use table::{escape_table_cell, format_code_cell};
pub use write::{DirLock, retry_on_conflict};
