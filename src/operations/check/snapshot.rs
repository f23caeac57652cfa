//! A snapshot of a workstream's files, used by both `check` and the registry.

use crate::document::fields;
use crate::error::Result;
use crate::workspace::reflow::split_joined_fields;
use crate::workspace::{ThreadId, Workstream, brief, files};

const IDENTITY_FIELDS: [&str; 4] = ["project", "workstream", "owner", "created"];

pub(super) struct WorkstreamSnapshot {
    /// The text of BRIEF.md, or `None` if the file is missing.
    pub brief: Result<Option<String>>,
    pub status: Result<Option<String>>,
    /// The files of `files::EXPECTED` that do not exist.
    pub missing_files: Vec<&'static str>,
    /// The thread ids as written in BRIEF.md, with the primary id first.
    pub thread_ids: Vec<String>,
    pub owner: Option<String>,
    /// The identity fields that are missing or empty.
    pub missing_fields: Vec<&'static str>,
}

impl WorkstreamSnapshot {
    pub fn read(workstream: &Workstream) -> Self {
        let (brief, status) = (workstream.dir.read(files::BRIEF), workstream.dir.read(files::STATUS));
        let is_missing = |file: &&str| match *file {
            files::BRIEF => matches!(brief, Ok(None)),
            files::STATUS => matches!(status, Ok(None)),
            _ => !workstream.path().join(file).try_exists().unwrap_or(true),
        };
        let missing_files = files::EXPECTED.into_iter().filter(is_missing).collect();
        let text = &*split_joined_fields(get_text_or_empty(&brief));
        let mut thread_ids = brief::parse_thread_ids(text);
        if thread_ids.len() > 1 {
            let primary_id = brief::parse_thread_id(text);
            thread_ids.sort_by_key(|id| Some(id) != primary_id.as_ref());
        }
        let values = IDENTITY_FIELDS.map(|key| fields::find_value(text, key));
        let missing_fields =
            IDENTITY_FIELDS.into_iter().zip(&values).filter(|(_, value)| value.is_none()).map(|(key, _)| key).collect();
        let [_, _, owner, _] = values;
        Self { brief, status, missing_files, thread_ids, owner, missing_fields }
    }

    /// Whether the first of `thread_ids` is a valid `ThreadId`.
    pub fn is_bound(&self) -> bool {
        self.thread_ids.first().is_some_and(|id| id.parse::<ThreadId>().is_ok())
    }
}

/// Returns the text of `file`, or an empty string if it is missing or unreadable.
pub(super) fn get_text_or_empty(file: &Result<Option<String>>) -> &str {
    file.as_ref().ok().and_then(Option::as_deref).unwrap_or_default()
}
