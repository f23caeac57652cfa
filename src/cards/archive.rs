//! Moving a finished card and its sessions to the archive.

use std::path::PathBuf;

use serde::Serialize;

use super::session::parse_link_stem;
use super::store::{self, ARCHIVE_DIR, CardStore};
use super::{CardId, CardRef, CardStatus};
use crate::document::Dir;
use crate::document::paths::serialize_lossy;
use crate::error::{Error, PathContext, Result};
use crate::text::quote_for_shell;

#[derive(Clone, Debug, Serialize)]
pub struct CardArchiveResult {
    pub id: String,
    /// Always `archived`.
    pub status: &'static str,
    /// The card's path in the archive. The paths in `archived_sessions` are also in the archive.
    #[serde(serialize_with = "serialize_lossy")]
    pub card: PathBuf,
    #[serde(rename = "sessions_archived", serialize_with = "serialize_lossy")]
    pub archived_sessions: Vec<PathBuf>,
    /// The entries of the card's `sessions` list that match none of its unarchived sessions.
    #[serde(rename = "sessions_skipped")]
    pub skipped_sessions: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArchiveMode {
    /// Fail unless the card's status is `done` and all its sessions are readable.
    RequireDone,
    /// Accept any status, and do not move unreadable sessions.
    Force,
}

impl CardStore {
    /// Moves the card and its sessions to the archive. The card is moved last, so that an interrupted run can be
    /// repeated.
    pub fn archive_card(&self, card_ref: &CardRef, mode: ArchiveMode) -> Result<CardArchiveResult> {
        self.find_card(card_ref)?;
        let (root_lock, _cards_lock, _sessions_lock) = (self.root.lock()?, self.cards.lock()?, self.sessions.lock()?);
        let card = self.find_card(card_ref)?;
        if card.get_status() != Some(CardStatus::Done) && mode == ArchiveMode::RequireDone {
            let status = card.front_matter.get_text("status").unwrap_or("none");
            return Err(Error::failed(format!(
                "cannot archive card {}: expected the status done, found {status}",
                card.get_id()
            ))
            .with_hint(format!(
                "run `git internos card set {} --status done` first, or pass --force",
                quote_for_shell(card_ref.as_str())
            )));
        }
        let sessions = self.list_card_sessions(&card)?;
        if let Some(error) = sessions.errors.into_iter().next().filter(|_| mode == ArchiveMode::RequireDone) {
            return Err(error.with_hint("or pass --force, which does not archive that session"));
        }
        CardId::from_file_name(&card.file_name).map(|id| self.reserve_id(&root_lock, id)).transpose()?;
        self.cards.resolve_child(ARCHIVE_DIR)?.create()?;
        let is_found = |session_link: &&str| {
            sessions.items.iter().any(|session| session.get_id() == parse_link_stem(session_link))
        };
        let skipped_links =
            card.front_matter.get_list("sessions").into_iter().filter(|session_link| !is_found(session_link));
        let archived_paths = sessions.items.iter().map(|session| move_to_archive(&self.sessions, &session.file_name));
        Ok(CardArchiveResult {
            id: card.get_id(),
            status: "archived",
            skipped_sessions: skipped_links.map(str::to_owned).collect(),
            archived_sessions: archived_paths.collect::<Result<_>>()?,
            card: move_to_archive(&self.cards, &card.file_name)?,
        })
    }
}

/// Moves `file_name` into the archive of `dir` under an unused name. The caller holds the lock of `dir`.
fn move_to_archive(dir: &Dir, file_name: &str) -> Result<PathBuf> {
    let archive_dir = dir.resolve_child(ARCHIVE_DIR)?;
    archive_dir.create()?;
    let mut target = archive_dir.path().join(file_name);
    let mut suffix = 1;
    while target.symlink_metadata().is_ok() {
        suffix += 1;
        target.set_file_name(format!("{}.{suffix}.md", store::get_file_stem(file_name)));
    }
    let source = dir.path().join(file_name);
    std::fs::rename(&source, &target).with_path("archive", &source)?;
    Ok(target)
}
