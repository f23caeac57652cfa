//! Listing the notes.

use rayon::prelude::*;
use serde::Serialize;

use super::note::parse_creation_date;
use super::{KnowledgeStore, Note, NoteKind};
use crate::error::{Error, Result};

#[derive(Clone, Debug, Serialize)]
pub struct NoteSummary {
    #[serde(flatten)]
    pub note: Note,
    /// A fact's `created` or a spike's `Date`, as YYYY-MM-DD.
    #[serde(rename = "created")]
    pub creation_date: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct NoteListing {
    /// Newest first, then by descending number. Undated notes are last.
    pub notes: Vec<NoteSummary>,
    /// The errors for the files that are not listed.
    pub read_errors: Vec<Error>,
}

impl KnowledgeStore {
    pub fn list_notes(&self) -> Result<NoteListing> {
        /// The minimum number of files for each thread.
        const BATCH_SIZE: usize = 400;
        let mut listing = NoteListing::default();
        for kind in NoteKind::ALL {
            let read_summary = |name: &String| {
                let (note, text) = self.read_note(kind, name)?;
                Ok(NoteSummary { note, creation_date: parse_creation_date(&text).map(|date| date.to_string()) })
            };
            let names = self.list_file_names(kind)?;
            let results: Vec<Result<NoteSummary>> =
                names.par_iter().with_min_len(BATCH_SIZE).map(read_summary).collect();
            for result in results {
                listing.notes.extend(result.map_err(|error| listing.read_errors.push(error)));
            }
        }
        listing.notes.sort_by_cached_key(|NoteSummary { note, creation_date }| {
            let digit_count = note.get_file_name().trim_prefix("FACT-").bytes().take_while(u8::is_ascii_digit).count();
            std::cmp::Reverse((creation_date.clone(), note.kind, digit_count, note.path.clone()))
        });
        Ok(listing)
    }
}
