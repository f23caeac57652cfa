//! Listing handoffs with the state of their replies.

use std::path::PathBuf;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use serde::Serialize;

use super::accept::{load_manifest, validate_reply};
use super::{HandoffId, list_handoff_ids};
use crate::document::paths::serialize_lossy;
use crate::error::{Error, PathContext, Result};
use crate::workspace::{Workstream, WorkstreamName};

#[derive(Clone, Debug, Serialize)]
pub struct HandoffSummary {
    pub id: HandoffId,
    pub workstream: WorkstreamName,
    /// The date that starts the id, else the local date of the manifest's mtime.
    #[serde(rename = "created")]
    pub creation_date: String,
    pub role: Option<String>,
    pub objective: Option<String>,
    pub has_reply: bool,
    /// The status that the reply reports.
    pub status: Option<&'static str>,
    #[serde(serialize_with = "serialize_lossy")]
    pub manifest: PathBuf,
    #[serde(serialize_with = "serialize_lossy")]
    pub reply: PathBuf,
}

#[derive(Clone, Debug, Default)]
pub struct HandoffListing {
    /// Newest first.
    pub handoffs: Vec<HandoffSummary>,
    /// The errors for the handoffs that are not listed.
    pub read_errors: Vec<Error>,
}

pub fn list_handoffs(workstreams: &[Workstream], time_zone: &TimeZone) -> HandoffListing {
    let (mut handoffs, mut read_errors) = (Vec::new(), Vec::new());
    for workstream in workstreams {
        let mut ids = list_handoff_ids(workstream).map_err(|error| read_errors.push(error)).unwrap_or_default();
        ids.dedup();
        for id in ids.iter().filter_map(|id| id.parse().ok()) {
            handoffs.extend(read_summary(workstream, id, time_zone).map_err(|error| read_errors.push(error)));
        }
    }
    handoffs.sort_by_key(|(times, _)| *times);
    HandoffListing { handoffs: handoffs.into_iter().rev().map(|(_, handoff)| handoff).collect(), read_errors }
}

/// Returns the handoff with its sort key: the creation time, then the manifest's mtime.
fn read_summary(
    workstream: &Workstream,
    id: HandoffId,
    time_zone: &TimeZone,
) -> Result<([DateTime; 2], HandoffSummary)> {
    let (manifest, path) = load_manifest(workstream, &id)?;
    let (reply_dir, reply_name) = manifest.resolve_reply_path(workstream.path())?;
    let (reply, reply_text) = (reply_dir.path().join(&reply_name), reply_dir.read(&reply_name)?);
    let mtime = path.metadata().and_then(|metadata| metadata.modified()).with_path("read", &path)?;
    let mtime = time_zone.to_datetime(mtime.try_into().unwrap_or_default());
    let creation_time = parse_id_time(id.as_str()).unwrap_or(mtime);
    let summary = HandoffSummary {
        id,
        workstream: workstream.name.clone(),
        creation_date: creation_time.date().to_string(),
        has_reply: reply_text.is_some(),
        status: reply_text.and_then(|text| validate_reply(&manifest, &text, &reply).0),
        role: manifest.role,
        objective: manifest.objective,
        manifest: path,
        reply,
    };
    Ok(([creation_time, mtime], summary))
}

/// Parses the `YYYY-MM-DD-HHMM` or `YYYY-MM-DD` that starts `id`.
fn parse_id_time(id: &str) -> Option<DateTime> {
    let date: Date = id.get(.."YYYY-MM-DD".len())?.parse().ok()?;
    let time = id.get(.."YYYY-MM-DD-HHMM".len()).and_then(|prefix| DateTime::strptime("%Y-%m-%d-%H%M", prefix).ok());
    Some(time.unwrap_or(date.into()))
}
