//! Writes a workstream's STATUS.md within its size limits, and moves replaced text to the journal.

use std::path::PathBuf;

use jiff::civil::Date;
use serde::Serialize;

use super::tidy;
use crate::document::paths::serialize_lossy;
use crate::error::{Error, Result};
use crate::settings::Settings;
use crate::workspace::status::{StatusEdit, StatusFields, StatusUpdate};
use crate::workspace::{Environment, Workstream, WorkstreamName, ensure_no_conflict_markers, files, size};

/// The current content of a workstream's STATUS.md.
#[derive(Clone, Debug, Serialize)]
pub struct StatusResult {
    pub workstream: WorkstreamName,
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    #[serde(flatten)]
    pub fields: StatusFields,
    /// The journal, if the update removed more than a single-line value.
    #[serde(serialize_with = "serialize_lossy", skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<PathBuf>,
    #[serde(skip)]
    pub text: String,
}

impl StatusResult {
    fn new(workstream: &Workstream, text: String, moved_to: Option<PathBuf>) -> Self {
        let path = workstream.path().join(files::STATUS);
        Self { workstream: workstream.name.clone(), path, fields: StatusFields::parse(&text), moved_to, text }
    }
}

/// Applies `update`, which may be empty, and returns the resulting STATUS.md. Fails if the update would take the file
/// over its byte limit.
pub fn update_status(
    environment: &Environment,
    workstream: &Workstream,
    update: &StatusUpdate,
    get_today: impl FnOnce() -> Date,
) -> Result<StatusResult> {
    if update.is_empty() {
        return Ok(StatusResult::new(workstream, workstream.read_text(files::STATUS)?, None));
    }
    let today = get_today();
    edit_status(workstream, environment.load_settings()?, today, |status| update.apply(status, today))
}

/// As [`update_status`], and adds a missing date if the result is within the line limit.
pub(super) fn update_status_and_date(
    workstream: &Workstream,
    update: &StatusUpdate,
    today: Date,
    settings: &Settings,
) -> Result<StatusResult> {
    workstream.ensure_no_conflict()?;
    let max_lines = settings.get_number(&size::STATUS_MAX_LINES)?;
    edit_status(workstream, settings, today, |status| {
        let edit = update.apply(status, today)?;
        let dated_edit = edit.set_date(today);
        Ok(if size::LimitedFileKind::Status.count_lines(&dated_edit.text) <= max_lines { dated_edit } else { edit })
    })
}

fn edit_status(
    workstream: &Workstream,
    settings: &Settings,
    today: Date,
    change: impl Fn(&str) -> Result<StatusEdit>,
) -> Result<StatusResult> {
    let max_bytes = settings.get_number(&size::STATUS_MAX_BYTES)?;
    let (mut new_text, mut moved_to) = (String::new(), None);
    workstream.dir.edit(files::STATUS, |old_text| {
        ensure_no_conflict_markers(&workstream.path().join(files::STATUS), old_text.unwrap_or_default())?;
        let initial_text = format!("# STATUS — {}\n\nUpdated:\n", workstream.name);
        let edit = change(old_text.filter(|old_text| !old_text.trim().is_empty()).unwrap_or(&initial_text))?;
        let byte_count = edit.text.len();
        if old_text.map_or(0, str::len) <= max_bytes && byte_count > max_bytes {
            return Err(Error::failed(format!(
                "STATUS.md would grow to {byte_count} bytes, and its limit is {max_bytes}"
            ))
            .with_hint("shorten the text, and move the details to the workstream's docs/"));
        }
        // The journal is written first, so a kill leaves the old value in both files.
        if !edit.removed_text.is_empty() {
            moved_to = Some(tidy::append_to_journal(workstream, &edit, today)?);
        }
        new_text = edit.text;
        Ok(new_text.clone())
    })?;
    Ok(StatusResult::new(workstream, new_text, moved_to))
}
